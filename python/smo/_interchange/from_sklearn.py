"""Copies of scikit-learn's fitted SVMs that predict with our engine."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError

import smo
from smo import kernels
from smo._engine.model import CallableModel, FeatureModel, Model, PrecomputedModel, indexable
from smo._interchange.patch_sklearn import ORIGINALS
from smo._validation.inputs import take_samples

_KEPT = (
    "classes_", "class_weight_", "feature_names_in_", "n_features_in_", "shape_fit_",
    "fit_status_", "n_iter_",
)  # fmt: skip


def from_sklearn(fitted: Any) -> Any:
    """Return a copy of a fitted scikit-learn SVM that makes the same decisions with smo's engine.

    Parameters
    ----------
    fitted : estimator
        An ``SVC``, ``NuSVC``, ``SVR``, ``NuSVR`` or ``OneClassSVM``; or a pipeline, search or
        ensemble, in whose copy each of those is replaced. Nothing is trained again.
    """
    found = list(_machines_in(fitted, set()))
    if not found:
        name = type(fitted).__name__
        if type(fitted).__module__ == "smo":
            raise TypeError(f"This {name} is already smo's.")
        raise TypeError(
            f"{name} is not, and does not hold, one of scikit-learn's {', '.join(ORIGINALS)}."
        )
    if not any(hasattr(theirs, "support_") for theirs in found):
        raise NotFittedError(f"This {type(fitted).__name__} has no fitted SVM to copy.")
    # deepcopy takes what is in its memo as the copy of the object with that id.
    return copy.deepcopy(fitted, {id(theirs): _ours_for(theirs) for theirs in found})


def _machines_in(value: Any, seen: set[int]) -> Iterator[Any]:
    if id(value) in seen:
        return
    seen.add(id(value))
    parts: Any = ()
    if isinstance(value, tuple(ORIGINALS.values())):
        yield value
    elif isinstance(value, dict):
        parts = value.values()
    elif isinstance(value, list | tuple):
        parts = value
    elif isinstance(value, np.ndarray):
        parts = value.flat if value.dtype == object else ()
    elif isinstance(value, BaseEstimator) or type(value).__module__.startswith("sklearn."):
        parts = getattr(value, "__dict__", {}).values()
    for part in parts:
        yield from _machines_in(part, seen)


def _ours_for(theirs: Any) -> Any:
    name = type(theirs).__name__
    if type(theirs) not in ORIGINALS.values():
        raise TypeError(f"{name} is a subclass of scikit-learn's, whose own code would be lost.")
    parameters = copy.deepcopy(theirs.get_params(deep=False))
    if parameters.get("probability") == "deprecated":
        parameters["probability"] = False
    ours = getattr(smo, name)(**parameters)
    if not hasattr(theirs, "support_"):  # Such as the pattern that a search clones.
        return ours
    if is_classifier(theirs) and len(theirs.n_support_) != len(theirs.classes_):
        raise ValueError(
            f"This {name} has lost a class whose samples had no weight, and so mislabels the "
            "others. Fit it again with smo."
        )
    vars(ours).update({k: copy.deepcopy(v) for k, v in vars(theirs).items() if k in _KEPT})
    if not is_classifier(theirs):
        vars(ours).pop("class_weight_", None)
    ours._model_ = _model_of(theirs, ours)
    ours._check_state()
    return ours


def _model_of(theirs: Any, ours: Any) -> Model:
    """The private attributes have LIBSVM's signs and layout, which are the engine's."""
    support = theirs.support_.astype(np.int64)
    sizes = np.array(theirs.n_support_ if is_classifier(theirs) else [len(support)], np.int64)
    coefficients = theirs._dual_coef_
    coefficients = coefficients.toarray() if sp.issparse(coefficients) else coefficients.copy()
    parts = {
        "formulation": ours._formulation.name,
        "support": support,
        "class_sizes": sizes,
        "coefficients": coefficients.reshape(max(1, len(sizes) - 1), len(support)),
        "intercepts": theirs._intercept_.copy(),
        "sigmoids": np.column_stack([theirs._probA, theirs._probB]),
    }
    if callable(ours.kernel):
        training = indexable(theirs._BaseLibSVM__Xfit)
        if kernels._is_builtin(ours.kernel):
            raise ValueError("A kernel from smo.kernels cannot be taken over. Fit it with smo.")
        return CallableModel(**parts, kernel=ours.kernel, samples=take_samples(training, support))
    if ours.kernel == "precomputed":
        return PrecomputedModel(**parts, training_size=theirs.shape_fit_[0])
    vectors = theirs.support_vectors_
    return FeatureModel(
        **parts,
        kernel=kernels._named(ours.kernel, float(theirs._gamma), ours.degree, ours.coef0),
        vectors=sp.csr_array(vectors, copy=True) if sp.issparse(vectors) else vectors.copy(),
    )
