"""The stored state of fitted objects, which ``save`` and pickle share, and its migrations.

A state is a dict of plain values: numbers, text, containers, arrays, sparse matrices, the user's
own objects, and instances of smo's public classes. It holds no private class, so those can change
freely. Its keys are the model format: ``docs/package.md`` says how to change them.

``import smo`` imports this package, so it imports nothing slow.
"""

from typing import Any, TypeAlias

from smo._state import version_1

State: TypeAlias = dict[str, Any]

VERSION = 2
#: For each earlier version, what turns an estimator's parameters and state into the next one's.
_MIGRATIONS = {1: version_1.migrate}


class NewerVersionError(ValueError):
    """The state may be sound, but a later smo wrote it."""


def check_version(version: int) -> None:
    if version > VERSION:
        raise NewerVersionError(
            f"The model has format version {version}, and this smo reads versions up to "
            f"{VERSION}; upgrade smo."
        )
    if version != VERSION and version not in _MIGRATIONS:
        raise ValueError(f"there is no format version {version!r}")


def migrate(parameters: dict[str, Any], state: State, version: int) -> None:
    """Bring one estimator's values up to date, in place. Estimators inside it come first."""
    check_version(version)
    for earlier in range(version, VERSION):
        _MIGRATIONS[earlier](parameters, state)


def require(condition: Any, what: str) -> None:
    """For the checks of a state that comes from a file."""
    if not condition:
        raise ValueError(f"its {what} do not fit the rest")
