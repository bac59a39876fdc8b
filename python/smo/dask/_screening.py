"""What the workers do in a round: find the rows that the driver should have."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from smo._engine.model import Model
from smo._threads import runner
from smo._types import Floats, Integers, Labels, Rows
from smo.dask._partitions import Partition

#: Up to this share of a partition, the rows to screen are copied out; beyond it all are screened.
_WORTH_A_COPY = 0.9


@dataclass(frozen=True)
class ScreenRequest:
    """The same for every partition."""

    model: Model | None  #: Without one, every row that is looked at is wanted.
    epsilon: float
    classes: Labels | None
    class_weights: Floats
    shares: Floats  #: The share of each class to screen; it includes those of earlier rounds.
    spare: float  #: Rows near the margin that are wanted, at least, for each one looked at.
    quota: int  #: The most rows to return.


class PartitionState(NamedTuple):
    """What the driver knows of one partition."""

    start: int
    fingerprint: int
    taken: Integers  #: Its rows that the driver has already.


@dataclass(frozen=True)
class ScreenResult:
    violators: int  #: All that were found, returned or not.
    numbers: Integers  #: In the whole data, rising.
    X: Rows
    targets: Floats  #: Class numbers or values.
    weights: Floats
    violations: Floats

    def worst(self, count: int) -> "ScreenResult":
        kept = _worst(self.violations, count)
        columns: tuple[Any, ...] = (
            self.numbers,
            self.X,
            self.targets,
            self.weights,
            self.violations,
        )
        return ScreenResult(self.violators, *(column[kept] for column in columns))


def screen(
    partition: Partition, request: ScreenRequest, known: PartitionState
) -> ScreenResult | None:
    with partition.named_in_errors():
        found = partition.read(request.classes is not None)
        if (found.fingerprint() if found else 0) != known.fingerprint:
            raise ValueError(
                "its rows have changed since they were first read. Each round computes them "
                "again, so they must come out the same: write them to files, or persist the "
                "whole frame and then take X and y from it."
            )
        if found is None:
            return None
        rows, weights, kinds = found.rows, found.weights, found.kinds
        if request.classes is not None:
            kinds = np.searchsorted(request.classes, found.labels)[kinds]
        targets = kinds.astype(np.float64) if found.values is None else found.values

        has_weight = request.class_weights[kinds] > 0
        # The first round brings rows of every class, so that the learner has all of them, also
        # one without weight.
        looked_at = (weights > 0) & has_weight if request.model else (weights > 0) | ~has_weight
        if request.shares.min() < 1:
            draws = np.random.default_rng(partition.number).random(len(kinds))
            looked_at &= draws < request.shares[kinds]
        looked_at[known.taken] = False
        chosen = np.flatnonzero(looked_at)
        violations = _violations(request, rows, targets, chosen)

    violators = int(np.count_nonzero(violations > 0))
    # The more violators there are, the further the margin will move to meet them.
    near_margin = violators + int(request.spare * len(chosen)) + 1
    kept = _worst(violations, min(request.quota, violators + near_margin))
    chosen = chosen[kept]
    columns = (rows[chosen], targets[chosen], weights[chosen], violations[kept])
    return ScreenResult(violators, known.start + chosen, *columns)


def _violations(request: ScreenRequest, rows: Rows, targets: Floats, chosen: Integers) -> Floats:
    if request.model is None or len(chosen) == 0:
        return np.full(len(chosen), np.inf)
    if len(chosen) > _WORTH_A_COPY * len(targets):
        return request.model.violations(rows, targets, request.epsilon, runner(1))[chosen]
    return request.model.violations(rows[chosen], targets[chosen], request.epsilon, runner(1))


def merge(request: ScreenRequest, *found: ScreenResult | None) -> ScreenResult | None:
    results = [result for result in found if result is not None]
    if not results:
        return None
    blocks = [result.X for result in results]
    is_sparse = any(map(sp.issparse, blocks))
    return ScreenResult(
        sum(result.violators for result in results),
        np.concatenate([result.numbers for result in results]),
        sp.vstack(list(map(sp.csr_array, blocks)), "csr") if is_sparse else np.vstack(blocks),
        np.concatenate([result.targets for result in results]),
        np.concatenate([result.weights for result in results]),
        np.concatenate([result.violations for result in results]),
    ).worst(request.quota)


def _worst(violations: Floats, count: int) -> Integers:
    if count >= len(violations):
        return np.arange(len(violations))
    return np.sort(np.argpartition(-violations, count)[:count])
