"""Whether the parts of a loaded estimator fit together, so that it fails now and not later."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from smo import kernels
from smo._auto.preparation import SparsePreparation, TablePreparation
from smo._engine.model import CallableModel, FeatureModel, Model
from smo._estimators.base import KernelMachine
from smo._incremental.update import AdaptiveMachine, Learning
from smo._validation.inputs import count_samples
from smo._validation.parameters import check_parameters


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"its {what} do not fit the rest")


def check(estimator: Any) -> None:
    check_parameters(estimator)
    _require(vars(estimator).get("index_base_", 0) in (0, 1), "feature indices")
    _check_attributes(vars(estimator))
    if isinstance(estimator, AdaptiveMachine):
        _check_learning(estimator, estimator._learning_)
        if not estimator.__sklearn_is_fitted__():
            return
    if isinstance(estimator, KernelMachine):
        _check_model(estimator, estimator._model_)
        return
    inner = (
        estimator.estimator_ if hasattr(estimator, "preparation_") else estimator.best_estimator_
    )
    _require(
        isinstance(inner, KernelMachine) and is_classifier(inner) == is_classifier(estimator),
        "models",
    )
    check(inner)
    if hasattr(estimator, "preparation_"):
        preparation = estimator.preparation_
        _require(isinstance(preparation, TablePreparation | SparsePreparation), "preparation steps")
        _require(type(preparation.checked_width()) is int, "prepared columns")
        _require(preparation.checked_width() == inner.n_features_in_, "prepared columns")
        _require(
            is_classifier(estimator)
            or np.isfinite(estimator.target_mean_ + estimator.target_scale_),
            "target scales",
        )
        _require(not is_classifier(estimator) or estimator.classes_.ndim == 1, "classes")
        estimator.summary()


def _check_attributes(state: dict[str, Any]) -> None:
    _require(
        type(state.get("n_features_in_", 0)) is int and 0 <= state.get("n_features_in_", 0) < 2**63,
        "features",
    )
    for name in ("feature_names_in_", "classes_"):
        labels = state.get(name, np.empty(0))
        _require(isinstance(labels, np.ndarray) and labels.ndim == 1, "names")
        _require(len(set(labels.tolist())) == len(labels), "names")
    target, place = state.get("target_name_", ("", 0))
    _require(
        isinstance(target, str)
        and type(place) is int
        and 0 <= place <= state.get("n_features_in_", 0),
        "target columns",
    )


def _check_model(estimator: Any, model: Model) -> None:
    _require(
        isinstance(model, Model) and model.formulation == estimator._formulation.name,
        "kinds of model",
    )
    size, classes = len(model.support), len(model.class_sizes)
    arrays = (
        model.support,
        model.class_sizes,
        model.coefficients,
        model.intercepts,
        model.sigmoids,
    )
    layouts = [(array.dtype.name, array.ndim) for array in arrays]
    _require(
        layouts == [("int64", 1), ("int64", 1), ("float64", 2), ("float64", 1), ("float64", 2)],
        "array types",
    )
    _require(model.coefficients.shape == (max(1, classes - 1), size), "coefficients")
    _require(model.sigmoids.shape[1] == 2 and np.isfinite(model.sigmoids).all(), "probabilities")
    if is_classifier(estimator):
        _require(estimator.classes_.ndim == 1 and len(estimator.classes_) > 0, "classes")
        _require(max(2, len(estimator.classes_)) == classes, "classes")
        _require(len(estimator.classes_) > 1 or (size == 0 and model.intercepts[0] > 0), "classes")
    model.expansion  # noqa: B018  Building it checks the counts against each other.
    if isinstance(model, CallableModel):
        _require(
            callable(model.function) and count_samples(model.samples) == size, "support vectors"
        )
    if isinstance(model, FeatureModel):
        _require(
            kernels._is_builtin(model.kernel) and model.vectors.dtype == np.float64,
            "kernel and vectors",
        )
        _require(model.vectors.shape == (size, estimator.n_features_in_), "support vectors")
        _require(
            len(getattr(estimator, "feature_names_in_", ())) in (0, estimator.n_features_in_),
            "feature names",
        )
        # With no vectors, nothing in the file bounds the width.
        _require(
            size > 0 or sp.issparse(model.vectors) or estimator.n_features_in_ < 2**27, "features"
        )
        model._predictor  # noqa: B018  Building it checks the kernel and every value.


def _check_learning(estimator: Any, learning: Learning) -> None:
    kept = learning.kept
    X, ids, targets, weights, margins, noise = kept.contents()
    _require(
        ids.dtype == np.int64
        and ids.ndim == 1
        and (np.diff(np.r_[-1, ids, learning.next_id]) > 0).all(),
        "ids",
    )
    _require(
        count_samples(X) == len(ids) and ids.shape == targets.shape == weights.shape, "kept samples"
    )
    _require(
        margins.ndim == 2 and margins.shape == noise.shape and len(margins) == len(ids), "margins"
    )
    numbers = (targets, weights, margins, learning.standings, X.data if sp.issparse(X) else X)
    _require(
        all(
            isinstance(a, list) or (a.dtype.kind in "biuf" and np.isfinite(a).all())
            for a in numbers
        ),
        "values",
    )
    _require(
        learning.standings.shape[1] == 3 and (noise >= 0).all() and (weights >= 0).all(), "values"
    )
    if is_classifier(estimator):
        counts = estimator._counts_
        _require(
            np.array_equal(estimator._labels_, estimator.classes_)
            and (targets < len(counts)).all(),
            "classes",
        )
        _require(
            np.array_equal(
                np.bincount(targets.astype(int), minlength=len(estimator.classes_)), counts
            ),
            "classes",
        )
    support: Any = np.sort(estimator._model_.support) if estimator.__sklearn_is_fitted__() else []
    _require(
        np.array_equal(support, learning.support) and np.isin(support, ids).all(), "support vectors"
    )
