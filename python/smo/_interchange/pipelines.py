"""Our estimators as steps that skl2onnx converts, with the outputs that it gives scikit-learn's.

Those are (label, probabilities) for a classifier, (label, scores) for a one-class model, and
columns of values for a regressor. Without probabilities a classifier gives decision values.
"""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, is_classifier, is_outlier_detector
from sklearn.multiclass import OneVsRestClassifier

import smo
from smo._estimators.stateful import StatefulEstimator
from smo._interchange import onnx_model
from smo._interchange.onnx_graph import OPSET, Graph, Tensor, UnexportableError
from smo._types import Labels

try:
    from skl2onnx import update_registered_converter
    from skl2onnx._parse import _parse_sklearn_classifier, _parse_sklearn_simple_model
    from skl2onnx.common import data_types
except ImportError as error:
    raise ImportError("This needs the skl2onnx package: install smo's extra 'onnx'.") from error

_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
}


def register() -> None:
    """Also those that cannot be exported, so that the error says why."""
    for name in smo.__all__:
        kind = getattr(smo, name)
        if isinstance(kind, type) and issubclass(kind, StatefulEstimator):
            classifies = issubclass(kind, ClassifierMixin)
            update_registered_converter(
                kind,
                f"Smo{name}",
                _set_shapes,
                _convert,
                parser=_parse_classifier if classifies else None,
                options=_CLASSIFIER_OPTIONS if classifies else None,
            )


def _parse_classifier(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """As for scikit-learn's SVC, only probabilities become a list of dicts."""
    wants_labels = scope.get_options(model, {"output_class_labels": False})["output_class_labels"]
    if len(onnx_model.exportable(model)._model.sigmoids) or wants_labels:
        return _parse_sklearn_classifier(scope, model, inputs, custom_parsers)
    return _parse_sklearn_simple_model(scope, model, inputs, custom_parsers)


def _labels(estimator: Any) -> Labels:
    """Text or int64, which are all that skl2onnx has."""
    labels = onnx_model.labels_of(estimator)
    if labels.dtype.kind == "O":
        return labels
    if labels.astype(np.int64).tolist() != labels.tolist():
        raise UnexportableError("skl2onnx needs labels that are text or whole numbers")
    return labels.astype(np.int64)


def _number_type(operator: Any) -> Any:
    is_double = isinstance(operator.inputs[0].type, data_types.DoubleTensorType)
    return data_types.DoubleTensorType if is_double else data_types.FloatTensorType


def _set_shapes(operator: Any) -> None:
    estimator = onnx_model.exportable(operator.raw_operator)
    rows = operator.inputs[0].get_first_dimension()
    width: int | None = estimator._model.columns
    if is_classifier(estimator):
        is_text = _labels(estimator).dtype.kind == "O"
        kind = data_types.StringTensorType if is_text else data_types.Int64TensorType
        operator.outputs[0].type = kind([rows])
        is_paired = estimator.decision_function_shape == "ovo"
        width = None if is_paired else len(estimator._model.class_sizes)
    elif is_outlier_detector(estimator):
        operator.outputs[0].type = data_types.Int64TensorType([rows, 1])
    operator.outputs[-1].type = _number_type(operator)([rows, width])


def _is_compared_with_half(scope: Any, estimator: Any) -> bool:
    """For two classes or for tags, skl2onnx's one-against-the-rest takes each score for a
    probability. A decision value between 0 and 0.5 would then get the wrong label."""
    return any(
        isinstance(owner, OneVsRestClassifier)
        and (owner.multilabel_ or len(owner.estimators_) == 1)
        and any(member is estimator for member in owner.estimators_)
        for owner in (operator.raw_operator for operator in scope.operators.values())
    )


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < OPSET:
        raise UnexportableError(f"it needs a target_opset of {OPSET} or more")
    estimator = onnx_model.exportable(operator.raw_operator)
    graph = Graph(scope.get_unique_variable_name("smo"))
    columns = [Tensor(graph, given.onnx_name).astype(np.float64) for given in operator.inputs]
    found = onnx_model.predictions(estimator, graph.node("Concat", *columns, axis=1))

    scores, results = found["decision"], []
    if is_classifier(estimator):
        results.append(onnx_model.label_of(found["winner"], _labels(estimator)))
        is_raw = container.get_options(operator.raw_operator, {"raw_scores": False})["raw_scores"]
        if "probabilities" in found and not is_raw:
            scores = found["probabilities"]
        elif len(estimator._model.class_sizes) == 2:
            scores = scores * [-1.0, 1.0]  # A column for each class.
            if not is_raw and _is_compared_with_half(scope, operator.raw_operator):
                scores = scores.apply("Sigmoid")
    elif is_outlier_detector(estimator):
        results.append(onnx_model.side_of(scores))
    results.append(scores.astype(data_types.guess_numpy_type(_number_type(operator)())))

    for result, output in zip(results, operator.outputs, strict=True):
        graph.connect("Identity", [result], [output.onnx_name])
    container.initializers.extend(graph.constants)
    container.nodes.extend(graph.nodes)
    container.node_domain_version_pair_sets.add(("", OPSET))
