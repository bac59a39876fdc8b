"""One pass for what must come from the whole data: its size, its classes and its variance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from smo import _core
from smo._threads import runner
from smo._types import Floats, Labels, Rows
from smo._validation.inputs import NO_WEIGHTS, view_of
from smo.dask._partitions import Partition, Partitions
from smo.kernels import _Training


class SurveyRequest(NamedTuple):
    classes: bool
    #: Those whose entries' variance is wanted: all if empty, and None for no variance.
    columns: Sequence[int] | None


class Moments(NamedTuple):
    weight: float = 0.0
    mean: float = 0.0
    variance: float = 0.0

    def joined(self, other: "Moments") -> "Moments":
        if other.weight == 0:
            return self
        share, step = other.weight / (self.weight + other.weight), other.mean - self.mean
        variance = (1 - share) * (self.variance + share * step**2) + share * other.variance
        return Moments(self.weight + other.weight, self.mean + share * step, variance)


@dataclass(frozen=True)
class Survey:
    sizes: list[int]  #: Of each partition,
    fingerprints: list[int]  #: and what it looked like.
    example: Rows = None  #: One row, if there is any.
    row_bytes: float = 0.0  #: Of all the rows, in float64.
    moments: Moments = field(default_factory=Moments)
    #: Regression has the one class 0.
    classes: Labels = field(default_factory=lambda: np.empty(0))
    #: A column for each class: its rows, those of them with weight, and their weight.
    totals: Floats = field(default_factory=lambda: np.empty((3, 0)))


def survey(partitions: Partitions, request: SurveyRequest) -> Survey:
    found: Survey = partitions.gather(_survey_one, _merge, request)
    if found.example is None:
        raise ValueError("X has no samples.")
    return found


def _survey_one(partition: Partition, request: SurveyRequest, _: None) -> Survey:
    with partition.named_in_errors():
        if (found := partition.read(request.classes)) is None:
            return Survey([0], [0])
        rows, weights = found.rows, found.weights
        if request.columns is None:
            view_of(rows).require_finite()
        # The variance finds any NaN too.
        moments = Moments() if request.columns is None else _moments(rows, weights, request.columns)
    _refuse_too_many(found.labels)
    totals = np.array(
        [np.bincount(found.kinds, each) for each in (None, weights > 0, weights)], float
    )
    row_bytes = 8 * rows.size if isinstance(rows, np.ndarray) else 16 * rows.nnz
    own = ([len(weights)], [found.fingerprint()])
    return Survey(*own, rows[:1].copy(), row_bytes, moments, found.labels, totals)


def _moments(rows: Rows, weights: Floats, columns: Sequence[int]) -> Moments:
    variance = _core.entry_variance(view_of(rows), columns, weights, runner(1))
    if (weight := weights.sum()) == 0:
        return Moments()
    sums = weights @ (rows[:, columns] if columns else rows)
    return Moments(weight, sums.mean() / weight, variance)


def _merge(_: SurveyRequest, *surveys: Survey) -> Survey:
    sizes = [size for found in surveys for size in found.sizes]
    fingerprints = [mark for found in surveys for mark in found.fingerprints]
    filled = [found for found in surveys if found.example is not None]
    if not filled:
        return Survey(sizes, fingerprints)
    if len(widths := {found.example.shape[1] for found in filled}) > 1:
        raise ValueError(f"The partitions of X differ in their numbers of features: {widths}.")
    if len({isinstance(found.classes[0], str) for found in filled}) > 1:
        raise ValueError("y mixes text with numbers.")
    classes, numbers = np.unique(np.concatenate([s.classes for s in filled]), return_inverse=True)
    _refuse_too_many(classes)
    parts = np.hstack([found.totals for found in filled])
    totals, moments = np.array([np.bincount(numbers, part) for part in parts], float), Moments()
    for found in filled:
        moments = moments.joined(found.moments)
    row_bytes = sum(found.row_bytes for found in filled)
    return Survey(sizes, fingerprints, filled[0].example, row_bytes, moments, classes, totals)


def check_classes(parameters: _core.Parameters, weights: Floats, class_weights: Floats) -> None:
    """The engine's checks of a fit's classes, on one stand-in for each that has its `weights`."""
    numbers = np.arange(len(weights), dtype=np.float64)
    _core.Task(numbers, parameters, weights, class_weights, runner(1)).check()


def _refuse_too_many(classes: Labels) -> None:
    """At once, so that a column of quantities is not merged into one huge list of classes."""
    if len(classes) > _core.MOST_CLASSES:
        check_classes(_core.Parameters(), np.ones(len(classes)), NO_WEIGHTS)


@dataclass(frozen=True)
class WholeTraining(_Training):
    """Settles a kernel by all the partitions. Its rows are only an example."""

    variance_of: Callable[[Sequence[int]], float] = field(kw_only=True)

    def variance(self) -> float:
        return self.variance_of(self.columns)
