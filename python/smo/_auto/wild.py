"""Wild values, such as 99999 for "unknown": a few that lie far beyond all the others.

A heavy tail has no such gap, and is left as it is.
"""

import numpy as np

from smo._auto.scores import auc_of
from smo._estimators.classifiers import SVC
from smo._types import Floats, Labels, Rows

#: One value in this many may be wild, if it is this many times as far out as any that is not.
FEW, FAR = 20, 10
#: A wild value is held at least this many times as far out as any other, so that it still shows.
_MARGIN = 1.25
#: This many wild targets are real if the columns rank them above this share of the other rows.
_LEAST_TO_EXPLAIN, _EXPLAINED = 6, 0.9


def reach_of(distances: Floats) -> float:
    """A distance beyond which only wild values lie, or infinity if none is wild.

    It is a power of two, which tells no row's own value.
    """
    # Where most values are equal, the wild ones must also be the lesser part of the rest.
    most = min(len(distances) // FEW, (int(np.count_nonzero(distances)) - 1) // 2)
    if most < 1:
        return np.inf
    tail = np.sort(np.partition(distances, -most - 1)[-most - 1 :])
    edges = tail[:-1][tail[1:] / FAR > tail[:-1]]
    return float(np.exp2(np.ceil(np.log2(_MARGIN * edges[0])))) if len(edges) else np.inf


def limits_of(values: Floats) -> tuple[float, float]:
    """Between which lie all that are neither wild nor missing."""
    values = values[~np.isnan(values)]
    median = float(np.partition(values, len(values) // 2)[len(values) // 2])
    reach = reach_of(np.abs(values - median))
    return median - reach, median + reach


def are_explained(rows: Rows, is_wild: Labels) -> bool:
    """Whether a classifier can tell which rows have wild targets, each half from the other."""
    if is_wild.sum() < _LEAST_TO_EXPLAIN:
        return False
    order = np.argsort(is_wild, kind="stable")
    halves, ranks = (order[::2], order[1::2]), np.empty(len(order))
    for train, test in (halves, halves[::-1]):
        model = SVC(class_weight="balanced").fit(rows[train], is_wild[train])
        ranks[test] = model.decision_function(rows[test])
    return auc_of(is_wild, ranks, np.ones(len(ranks))) > _EXPLAINED
