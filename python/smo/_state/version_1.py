"""From the files and pickles of smo 0.1.0, which are format version 1, to version 2.

Both hold records: objects of classes that were private. Here a record becomes a dict of its fields,
with its class's name under "class". The pickles also name the modules of that release, so importing
this file puts a stand-in for each into ``sys.modules``.
"""

import sys
from collections import namedtuple
from importlib import import_module
from types import ModuleType
from typing import Any

from smo._state import version_1_tables

#: ``smo._incremental`` and ``smo._search`` are not here, since they still have their estimators.
_MODULES = {
    "_classifiers": ["SVC", "NuSVC"],
    "_regressors": ["SVR", "NuSVR"],
    "_one_class": ["OneClassSVM"],
    "_automatic": ["AutoClassifier", "AutoRegressor"],
    "_model": ["FeatureModel", "PrecomputedModel", "CallableModel"],
    "_adaptive": ["Learning", "Update"],
    "_kept": ["Kept"],
    "_preparation": ["TablePreparation", "SparsePreparation"],
}
#: The attributes that were fitted state. A file has the same names, without the underscores.
_OF_ALL = ["n_features_in_", "feature_names_in_", "index_base_", "target_name_"]
_OF_MACHINES = [*_OF_ALL, "_model_", "fit_status_", "kkt_gap_", "objective_", "n_iter_"]
_OF_PLAIN = [*_OF_MACHINES, "shape_fit_"]
_OF_INCREMENTAL = [*_OF_MACHINES, "_learning_", "last_update_"]
_OF_CLASSES = ["classes_", "class_weight_"]
_OF_CHOOSERS = [*_OF_ALL, "best_params_", "best_score_"]
_OF_SEARCHES = [*_OF_CHOOSERS, "best_estimator_", "best_index_", "cv_results_", "n_splits_"]
_OF_AUTO = [*_OF_CHOOSERS, "preparation_", "estimator_", "search_", "rows_"]
#: By class, since a subclass may have an attribute of its own that is named like another class's.
_FITTED = {
    **dict.fromkeys(["SVC", "NuSVC"], _OF_PLAIN + _OF_CLASSES),
    **dict.fromkeys(["SVR", "NuSVR", "OneClassSVM"], _OF_PLAIN),
    "IncrementalSVC": [*_OF_INCREMENTAL, *_OF_CLASSES, "_labels_", "_counts_"],
    **dict.fromkeys(["IncrementalSVR", "IncrementalOneClassSVM"], _OF_INCREMENTAL),
    **dict.fromkeys(["SVCCV", "SVRCV"], _OF_SEARCHES),
    "AutoClassifier": [*_OF_AUTO, "_fractional_"],
    "AutoRegressor": [*_OF_AUTO, "target_mean_", "target_scale_"],
}
_MODEL_KINDS = {
    "FeatureModel": "features",
    "PrecomputedModel": "precomputed",
    "CallableModel": "callable",
}
#: A bound on rounding that makes the engine compute a decision value again before it relies on it.
_NO_BOUND = 1e300


def migrate(parameters: dict[str, Any], state: dict[str, Any]) -> None:
    if "model" in state:
        model = state["model"]
        model["kind"] = _MODEL_KINDS[model.pop("class")]
        if "function" in model:
            model["kernel"] = model.pop("function")
    if "learning" in state:
        _migrate_learning(state["learning"])
        del state["last_update"]["class"]
        for derived in ("labels", "counts"):
            state.pop(derived, None)
    if notes := {name: state.pop(name) for name in ("index_base", "target_name") if name in state}:
        state["file_notes"] = notes
    if "preparation" in state:
        version_1_tables.migrate(parameters, state)
    elif "index_base" in notes:
        state["any_width"] = True


def _migrate_learning(learning: dict[str, Any]) -> None:
    del learning["class"], learning["support"]
    learning["asked"] = learning.pop("kernel_asked")
    learning["is_final"], learning["estimated_at"] = learning.pop("kernel_is_final"), 0
    gaps, objectives, settled = learning["standings"].T
    learning["standings"] = {"gaps": gaps, "objectives": objectives, "settled": settled != 0}
    names = ("samples", "ids", "targets", "weights", "decisions", "bounds")
    kept = learning["kept"] = dict(zip(names, learning["kept"], strict=True))
    # That release's bounds took roundings to be independent, which they need not be.
    kept["bounds"] = kept["bounds"].clip(min=_NO_BOUND)


class _Kept:
    @staticmethod
    def of(*contents: Any) -> list[Any]:
        return list(contents)


#: Empty classes, whose instances pickle fills with the fields.
RECORDS: dict[str, Any] = {
    name: type(name, (), {})
    for name in [*_MODULES["_model"], *_MODULES["_preparation"], "Learning"]
}
RECORDS["Update"] = namedtuple(
    "Update", ["screened", "violated", "forgotten", "support_gained", "support_lost", "optimised"]
)


def take_state(attributes: dict[str, Any], public_class: str) -> dict[str, Any]:
    """Move the fitted state out of a pickled estimator's attributes, in the form of a file's."""

    def plain(value: Any) -> Any:
        if not isinstance(value, tuple(RECORDS.values())):
            return value
        fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
        return {"class": type(value).__name__, **fields}

    fitted = [name for name in _FITTED[public_class] if name in attributes]
    return {name.strip("_"): plain(attributes.pop(name)) for name in fitted}


def _stand_in(name: str, classes: list[str]) -> ModuleType:
    def find(wanted: str) -> Any:
        if wanted not in classes:
            raise AttributeError(f"module {name!r} has no attribute {wanted!r}")
        private = {**RECORDS, "Kept": _Kept}
        return private.get(wanted) or getattr(import_module("smo"), wanted)

    module = ModuleType(name, "Stands in for a module that the pickles of smo 0.1.0 name.")
    vars(module)["__getattr__"] = find
    return module


sys.modules.update(
    {f"smo.{name}": _stand_in(f"smo.{name}", classes) for name, classes in _MODULES.items()}
)
