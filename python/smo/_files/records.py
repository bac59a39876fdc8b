"""Which objects a model file can hold, and by which fields. ``docs/files.md`` gives the format.

These names are the format: a change here needs a new version and a migration in ``native.py``.
"""

import inspect
from dataclasses import fields
from typing import Any

from sklearn import model_selection

import smo
from smo import kernels
from smo._auto.preparation import SparsePreparation, TablePreparation
from smo._engine.model import CallableModel, FeatureModel, PrecomputedModel
from smo._incremental.update import Learning, Update

_PLAIN = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
_INCREMENTAL = ["IncrementalSVC", "IncrementalSVR", "IncrementalOneClassSVM"]
_WRAPPERS = ["SVCCV", "SVRCV", "AutoClassifier", "AutoRegressor"]
_SPLITTERS = [
    "KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "ShuffleSplit",
    "StratifiedShuffleSplit", "GroupShuffleSplit", "TimeSeriesSplit", "LeaveOneOut",
    "LeaveOneGroupOut",
]  # fmt: skip

ESTIMATORS: dict[str, Any] = {
    name: getattr(smo, name) for name in _PLAIN + _INCREMENTAL + _WRAPPERS
}

#: Each is rebuilt by calling it with its fields as keywords.
CLASSES: dict[str, Any] = {
    **ESTIMATORS,
    **{name: getattr(kernels, name) for name in kernels.__all__ if name != "Kernel"},
    **{name: getattr(model_selection, name) for name in _SPLITTERS},
    "FeatureModel": FeatureModel,
    "CallableModel": CallableModel,
    "PrecomputedModel": PrecomputedModel,
    "Learning": Learning,
    "Update": Update,
    "TablePreparation": TablePreparation,
    "SparsePreparation": SparsePreparation,
}

#: An estimator's fitted attributes, by their names in a file.
FITTED = {
    name.strip("_"): name
    for name in [
        "_model_", "classes_", "class_weight_", "n_features_in_", "feature_names_in_", "shape_fit_",
        "fit_status_", "kkt_gap_", "objective_", "n_iter_", "index_base_", "target_name_",
        "_learning_", "_labels_", "_counts_", "last_update_",
        "best_estimator_", "best_params_", "best_score_", "best_index_", "cv_results_", "n_splits_",
        "preparation_", "estimator_", "search_", "rows_", "target_mean_", "target_scale_",
        "_fractional_",
    ]
}  # fmt: skip


def field_names(cls: Any) -> list[str]:
    if hasattr(cls, "__dataclass_fields__"):
        return [field.name for field in fields(cls)]
    return list(inspect.signature(cls).parameters)
