"""From format version 1 to version 2, for ``AutoClassifier`` and ``AutoRegressor``."""

from typing import Any

_KINDS = {"TablePreparation": "table", "SparsePreparation": "sparse"}


def migrate(parameters: dict[str, Any], state: dict[str, Any]) -> None:
    preparation = state["preparation"]
    preparation["kind"] = _KINDS[preparation.pop("class")]
