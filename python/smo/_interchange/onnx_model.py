"""A fitted estimator as an ONNX graph of plain tensor operators, in float64.

ONNX's own SVM operators are in float32, know four kernels, and couple probabilities roughly.
Voting and coupling follow ``voting.hpp`` and ``coupling.hpp`` in ``cpp/include/smo/model``.
"""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier, is_outlier_detector

from smo import kernels
from smo._engine.model import CallableModel, FeatureModel
from smo._estimators.base import KernelMachine
from smo._interchange.onnx_graph import (
    Graph,
    Tensor,
    UnexportableError,
    described,
    file_of,
    in_blocks,
)
from smo._interchange.onnx_kernels import kernel_values
from smo._types import Floats, Integers, Labels


def exportable(estimator: Any) -> Any:
    """The estimator that does the predicting, as it is now."""
    if type(estimator).__module__ != "smo":
        raise UnexportableError(f"{type(estimator).__name__} is a subclass, with code of its own")
    estimator = vars(estimator).get("best_estimator_", estimator)
    if not isinstance(estimator, KernelMachine):
        raise UnexportableError(
            "it has smo.train's preparation of the columns; prepare them in a scikit-learn "
            "pipeline, and convert that with skl2onnx"
        )
    now = estimator._snapshot()
    if not isinstance(now._model, FeatureModel):
        is_callable = isinstance(now._model, CallableModel)
        raise UnexportableError(f"its kernel is {'Python code' if is_callable else 'precomputed'}")
    if now._model.has_tags:
        raise UnexportableError("it predicts tags; fit a classifier for each")
    return now


def labels_of(estimator: Any) -> Labels:
    """The classes, in a type that ONNX has."""
    labels = estimator.classes_
    if labels.dtype.kind in "OU" and all(isinstance(label, str) for label in labels):
        return np.asarray(labels, object)
    labels = np.array(labels.tolist()) if labels.dtype.kind == "O" else labels
    if labels.dtype.kind not in "biuf":
        raise UnexportableError("its labels are neither numbers nor text")
    wide = np.uint64 if labels.dtype.kind == "u" and labels.max() >= 2**63 else np.int64
    return np.asarray(labels, {"b": bool, "f": np.float64}.get(labels.dtype.kind, wide))


def predictions(estimator: Any, X: Tensor) -> dict[str, Tensor]:
    """Matrices with a row for each of X's: "decision", and a classifier's "winner", which is a
    class's number, and "probabilities" if it has them."""
    model: FeatureModel = estimator._model
    width = model.vectors.shape[1]
    names: list[str] = []

    def work(block: Tensor) -> list[Tensor]:
        known, extra = _split(block, width) if estimator._any_width_ else (block, None)
        decisions = _decisions(model, known, extra)
        if np.ndim(vars(estimator).get("quantile_", 0)):  # As in predict, they never cross.
            rising, places = block.graph.new(), block.graph.new()
            outputs = [rising.name, places.name]
            block.graph.connect("TopK", [decisions, [model.columns]], outputs, largest=0)
            decisions = rising
        found = _classes(estimator, decisions) if is_classifier(estimator) else {}
        found = {"decision": decisions} | found
        names.extend(found)
        return list(found.values())

    results = in_blocks(X, width, work)
    return dict(zip(names, results, strict=True))


def label_of(winner: Tensor, labels: Labels) -> Tensor:
    return winner.graph.tensor(labels).take(winner.take(0, axis=1).astype(np.int64), axis=0)


def side_of(decision: Tensor) -> Tensor:
    """1 inside a one-class model's region, and -1 outside."""
    return decision.apply("GreaterOrEqual", 0.0).astype(np.int64) * 2 - 1


def content_of(estimator: Any) -> bytes:
    """A file whose outputs have the values and shapes of the estimator's methods."""
    estimator = exportable(estimator)
    graph, model = Graph("smo"), estimator._model
    found = predictions(estimator, Tensor(graph, "X"))
    outputs = []

    def give(name: str, value: Tensor, dtype: Any, *shape: int) -> None:
        graph.connect("Identity", [value], [name])
        outputs.append(described(name, dtype, ["rows", *shape]))

    classes, decision = len(model.class_sizes), found["decision"]
    if is_classifier(estimator):
        labels = labels_of(estimator)
        give("label", label_of(found["winner"], labels), labels.dtype)
    elif is_outlier_detector(estimator):
        give("label", side_of(decision.take(0, axis=1)), np.int64)
    if classes > 2:
        is_paired = estimator.decision_function_shape == "ovo"
        give("decision", decision, np.float64, len(model.intercepts) if is_paired else classes)
    elif model.columns > 1 or np.ndim(vars(estimator).get("quantile_", 0)):
        give("value", decision, np.float64, model.columns)
    else:
        give("decision" if outputs else "value", decision.take(0, axis=1), np.float64)
    if "probabilities" in found:
        give("probabilities", found["probabilities"], np.float64, classes)

    width = "columns" if estimator._any_width_ else model.vectors.shape[1]
    X = described("X", np.float64, ["rows", width])
    return file_of(graph.finished([X], outputs))


def _split(X: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """X's first ``width`` columns and the others. Zeros fill up the first and add one to the
    others, since runtimes differ on empty matrices."""
    lacking = (-X.apply("Shape") + np.array([0, width])).apply("Max", 0) + np.array([0, 1])
    padded = X.apply("Pad", X.graph.node("Concat", [0, 0], lacking, axis=0))
    return padded.between(0, width, axis=1), padded.between(width, sys.maxsize, axis=1)


def _decisions(model: FeatureModel, X: Tensor, extra: Tensor | None) -> Tensor:
    """One column for each decision function, with the engine's signs."""
    X.graph.expect_per_row(len(model.intercepts))
    if isinstance(model.kernel, kernels.Linear):
        return X @ X.graph.dense(model.linear_weights).T + model.intercepts
    vectors, coefficients, sizes = _without_empty_classes(model)
    values = kernel_values(model.kernel, X, vectors, extra)
    if len(sizes) <= 2:
        return values @ coefficients.T + model.intercepts
    # Each class's vectors give its share of the function against every other class.
    shares = [
        values.between(end - size, end, axis=1) @ coefficients[:, end - size : end].T
        for size, end in zip(sizes, sizes.cumsum(), strict=True)
    ]
    table, others = X.graph.node("Concat", *shares, axis=1), len(sizes) - 1
    first, second = np.triu_indices(len(sizes), 1)
    of_first = table.take(first * others + second - 1, axis=1)
    return of_first + table.take(second * others + first, axis=1) + model.intercepts


def _without_empty_classes(model: FeatureModel) -> tuple[Any, Floats, Integers]:
    """Each gets a vector with no weight, since runtimes differ on products of empty matrices."""
    sizes, vectors = model.class_sizes, model.vectors
    if sizes.all():
        return vectors, model.coefficients, sizes
    places = sizes.cumsum()[sizes == 0]
    vectors = sp.csr_array(vectors if sizes.any() else (1, vectors.shape[1]), dtype=np.float64)
    return (
        vectors[np.insert(np.arange(sizes.sum()), places, 0)],
        np.insert(model.coefficients, places, 0, axis=1),
        np.maximum(sizes, 1),
    )


def _classes(estimator: Any, decisions: Tensor) -> dict[str, Tensor]:
    model, graph = estimator._model, decisions.graph
    count = len(model.class_sizes)
    order = np.arange(count)
    ranks = order if model.vote_order is None else np.argsort(model.vote_order)
    found = {}
    if count == 2:
        found["decision"] = -decisions
        second_wins = "LessOrEqual" if ranks[1] else "Less"
        found["winner"] = decisions.apply(second_wins, 0.0).astype(np.float64)
    else:
        graph.expect_per_row(count * count)
        table = _by_classes(decisions, count)
        sums = table.sum(axis=2)
        scores = _votes(table, order) + sums / ((abs(sums) + 1.0) * 3.0)
        if estimator.decision_function_shape == "ovr":
            found["decision"] = scores
        merits = scores if estimator.break_ties else _votes(table, ranks) - ranks / count
        found["winner"] = merits.apply("ArgMax", axis=1).astype(np.float64)
    if len(model.sigmoids):
        slopes, offsets = model.sigmoids.T
        exponents = decisions * slopes + offsets
        found["probabilities"] = (
            _falling(exponents * [1.0, -1.0]).apply("Max", 1e-300)
            if count == 2
            else _coupled(_falling(exponents), count)
        )
    return found


def _by_classes(of_pairs: Tensor, count: int) -> Tensor:
    """Entry (i, j) of each row's table is the value of the pair, negated if i is its second."""
    first, second = np.triu_indices(count, 1)
    pairs = np.zeros((count, count), np.int64)
    pairs[first, second] = pairs[second, first] = np.arange(len(first))
    order = np.arange(count, dtype=np.float64)
    return of_pairs.take(pairs, axis=1) * np.sign(order - order[:, None])


def _votes(table: Tensor, ranks: Integers) -> Tensor:
    """A decision of 0 is a vote for the class of later rank."""
    wins_tie = table.apply("GreaterOrEqual", 0.0).apply("And", ranks[:, None] > ranks)
    return table.apply("Greater", 0.0).apply("Or", wins_tie).astype(np.float64).sum(axis=2)


def _falling(exponents: Tensor) -> Tensor:
    return exponents.graph.node("Div", 1.0, exponents.apply("Exp") + 1.0)


def _coupled(of_pairs: Tensor, count: int) -> Tensor:
    """Solves (Q + 11') p = 1 for every row at once, by Gauss-Jordan elimination."""
    least, identity = 1e-7, np.eye(count)
    r = _by_classes(of_pairs.apply("Max", least).apply("Min", 1 - least), count)
    r = r + np.tri(count, k=-1)
    diagonal = (r * r).sum(axis=1, keepdims=True) * identity
    system = diagonal - r * r.apply("Transpose", perm=[0, 2, 1])
    system = system.apply("Pad", [0, 0, 0, 0, 0, 1]) + 1.0  # The last column is the right side.
    for i in range(count):
        column = system.between(i, i + 1, axis=2)
        row = system.between(i, i + 1, axis=1) / column.between(i, i + 1, axis=1)
        system = system - (column - identity[:, [i]]) * row
    p = system.take(count, axis=2).apply("Max", least * least)
    return p / p.sum(axis=1, keepdims=True)
