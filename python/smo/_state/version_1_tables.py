"""From format version 1 to version 2, for ``AutoClassifier`` and ``AutoRegressor``."""

from typing import Any

#: Version 1 did not record whether a column of quantities held numbers, dates or durations,
#: and it took every point for a decimal mark.
_ANY_QUANTITY = (None, "1234.5", "")


def migrate(parameters: dict[str, Any], state: dict[str, Any]) -> None:
    import numpy as np  # ``import smo`` reads this file, and must stay quick.

    state["notes"] = []
    state["register"], state["scores"], state["results"] = {}, None, None
    if parameters.get("tune"):  # Given parameters skipped the search, as they now do by default.
        parameters["tune"] = None
    if (search := state.pop("search")) is not None:  # Its own model holds copies of rows.
        state["results"] = (search.cv_results_, search.best_index_)
    if "target_mean" in state:
        state["target_reading"] = _ANY_QUANTITY
        state["scale"] = {"mean": state.pop("target_mean"), "scale": state.pop("target_scale")}
    notes = state.get("file_notes", {})
    if "target_name" in notes:
        state["target"], notes["table"] = notes.pop("target_name"), True
    preparation = state["preparation"]
    if preparation.pop("class") == "SparsePreparation":
        preparation["kind"] = "sparse"
        return
    kinds = preparation.pop("kinds")
    texts = [name for name, kind in kinds.items() if kind == "text"]
    preparation.update(
        kind="table",
        roles=kinds | dict.fromkeys(texts, "category"),
        readings={name: _ANY_QUANTITY for name, kind in kinds.items() if kind == "number"},
        vocabularies={
            name: {"keys": keys, "heights": np.ones(len(keys))}
            for name, keys in zip(texts, preparation.pop("categories"), strict=True)
        },
        derived=[],
        curves=None,
        sparse=False,
    )
    if "target" in state:  # The columns of a file without a header had their places for names.
        names = list(kinds)
        names.insert(state["target"][1], state["target"][0])
        preparation["by_name"] = names != [str(place + 1) for place in range(len(names))]
