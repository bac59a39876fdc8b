"""What a model remembers of the data file that it came from. Estimators only keep these notes.

``index_base`` is the index that LIBSVM's format gives to X's first column. ``open_base`` says that
this is 1 only because no support vector showed otherwise, and ``table`` that the file was a table.
"""

from typing import Any

from smo._estimators.base import KernelMachine
from smo._state import require


def notes_of(estimator: Any) -> dict[str, Any]:
    return dict(getattr(estimator, "_file_notes_", {}))


def add_notes(estimator: Any, **notes: Any) -> None:
    """For a fitted estimator; the next ``fit`` drops them."""
    estimator._file_notes_ = notes_of(estimator) | notes
    if "index_base" in notes and isinstance(estimator, KernelMachine):
        estimator._any_width_ = True  # LIBSVM's files have no fixed number of features.


def check_notes(estimator: Any) -> None:
    require(isinstance(getattr(estimator, "_file_notes_", {}), dict), "notes")
    notes = notes_of(estimator)
    require(notes.get("index_base", 0) in (0, 1), "feature indices")
