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
class Order:
    """The same for every partition."""

    model: Model | None  #: Without one, every row that is looked at is wanted.
    epsilon: float
    classes: Labels | None
    class_weights: Floats
    shares: Floats  #: Of each class's rows, how many to look at. A greater share holds a lesser.
    spare: float  #: Rows near the margin that are wanted, at least, for each one looked at.
    quota: int  #: The most rows to return.


class Place(NamedTuple):
    """What the driver knows of one partition."""

    start: int
    fingerprint: int
    taken: Integers  #: Its rows that the driver has already.


@dataclass(frozen=True)
class Catch:
    violators: int  #: All that were found, returned or not.
    numbers: Integers  #: In the whole data, rising.
    X: Rows
    targets: Floats  #: Class numbers or values.
    weights: Floats
    violations: Floats

    def worst(self, count: int) -> "Catch":
        kept = _worst(self.violations, count)
        columns: tuple[Any, ...] = (
            self.numbers,
            self.X,
            self.targets,
            self.weights,
            self.violations,
        )
        return Catch(self.violators, *(column[kept] for column in columns))


def screen(partition: Partition, order: Order, place: Place) -> Catch | None:
    with partition.named_in_errors():
        found = partition.read(order.classes is not None)
        if (found.fingerprint() if found else 0) != place.fingerprint:
            raise ValueError(
                "its rows have changed since they were first read. Each round computes them "
                "again, so they must come out the same: write them to files, or persist the "
                "whole frame and then take X and y from it."
            )
        if found is None:
            return None
        rows, weights, kinds, targets = found.rows, found.weights, found.kinds, found.values
        if order.classes is not None:
            kinds = np.searchsorted(order.classes, found.labels)[kinds]
            targets = kinds.astype(np.float64)

        has_weight = order.class_weights[kinds] > 0
        # The first catch shows every class, also one that has no weight.
        looked_at = (weights > 0) & has_weight if order.model else (weights > 0) | ~has_weight
        if order.shares.min() < 1:
            draws = np.random.default_rng(partition.number).random(len(kinds))
            looked_at &= draws < order.shares[kinds]
        looked_at[place.taken] = False
        chosen = np.flatnonzero(looked_at)
        violations = _violations(order, rows, targets, chosen)

    violators = int(np.count_nonzero(violations > 0))
    # The more violators there are, the further the margin will move to meet them.
    near_margin = violators + int(order.spare * len(chosen)) + 1
    kept = _worst(violations, min(order.quota, violators + near_margin))
    chosen = chosen[kept]
    columns = (rows[chosen], targets[chosen], weights[chosen], violations[kept])
    return Catch(violators, place.start + chosen, *columns)


def _violations(order: Order, rows: Rows, targets: Floats, chosen: Integers) -> Floats:
    if order.model is None or len(chosen) == 0:
        return np.full(len(chosen), np.inf)
    if len(chosen) > _WORTH_A_COPY * len(targets):
        return order.model.violations(rows, targets, order.epsilon, runner(1))[chosen]
    return order.model.violations(rows[chosen], targets[chosen], order.epsilon, runner(1))


def merge(order: Order, *found: Catch | None) -> Catch | None:
    catches = [catch for catch in found if catch is not None]
    if not catches:
        return None
    blocks = [catch.X for catch in catches]
    is_sparse = any(map(sp.issparse, blocks))
    return Catch(
        sum(catch.violators for catch in catches),
        np.concatenate([catch.numbers for catch in catches]),
        sp.vstack(list(map(sp.csr_array, blocks)), "csr") if is_sparse else np.vstack(blocks),
        np.concatenate([catch.targets for catch in catches]),
        np.concatenate([catch.weights for catch in catches]),
        np.concatenate([catch.violations for catch in catches]),
    ).worst(order.quota)


def _worst(violations: Floats, count: int) -> Integers:
    if count >= len(violations):
        return np.arange(len(violations))
    return np.sort(np.argpartition(-violations, count)[:count])
