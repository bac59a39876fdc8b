"""Estimators from and to LIBSVM's model files, which the engine parses and formats."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

import smo
from smo import _core, kernels
from smo._engine.model import FeatureModel, Model, PrecomputedModel, fields_of
from smo._estimators.base import KernelMachine
from smo._files.notes import add_notes, notes_of
from smo._validation.inputs import view_of

_ESTIMATORS = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
}


def read(content: bytes) -> Any:
    expansion, name, parameters, labels, (values, indices, starts) = _core.parse_libsvm(content)
    parts = fields_of(expansion)
    name = "poly" if name == "polynomial" else name
    estimator = getattr(smo, _ESTIMATORS[parts["formulation"]])(kernel=name, **parameters)

    base = int(indices.min(initial=1))
    if name == "precomputed":
        width = int(parts["support"].max(initial=0)) + 1
        model: Model = PrecomputedModel(**parts, training_size=width)
    else:
        width = max(1, int(indices.max(initial=0)) + 1 - base)
        model = FeatureModel(
            **parts,
            kernel=kernels._named(name, estimator.gamma, estimator.degree, estimator.coef0),
            vectors=sp.csr_array((values, indices - base, starts), shape=(len(starts) - 1, width)),
        )
    if is_classifier(estimator):
        order = np.argsort(labels)
        estimator.classes_ = labels[order].astype(np.int64)
        estimator.class_weight_ = np.ones(len(labels))
        estimator.probability = len(model.sigmoids) > 0
        model = model.reordered(order) if len(labels) > 1 else model
    if isinstance(model, FeatureModel):
        model = replace(model, support=parts["support"])
    estimator._model_, estimator.n_features_in_ = model, width
    add_notes(estimator, index_base=base, open_base=base == 1)
    return estimator


def content_of(estimator: Any) -> bytes:
    try:
        return _content_of(vars(estimator).get("best_estimator_", estimator))
    except ValueError as reason:
        raise ValueError(
            f"This model cannot be written in LIBSVM's format: {reason}. Use smo's own format."
        ) from None


def _content_of(estimator: Any) -> bytes:
    if not isinstance(estimator, KernelMachine):
        raise ValueError("it has a preparation of the columns")
    model, order = estimator._model.as_voting, estimator._model.vote_order
    if not isinstance(model, FeatureModel | PrecomputedModel):
        raise ValueError("its kernel is not one of LIBSVM's")
    labels = getattr(estimator, "classes_", np.empty(0))
    if labels.dtype.kind not in "biuf":
        raise ValueError("its labels are not numbers")
    if len(labels) > 2 and getattr(estimator, "break_ties", False):
        raise ValueError("it breaks ties in its own way")
    return _core.format_libsvm(
        model.expansion,
        model.kernel._to_core() if isinstance(model, FeatureModel) else None,
        labels if order is None else labels[order],
        view_of(model.vectors if isinstance(model, FeatureModel) else np.empty((0, 1))),
        notes_of(estimator).get("index_base", 1),
    )
