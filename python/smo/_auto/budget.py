"""Fitting on as many rows as there is time for."""

import math
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from smo._types import Integers, Labels

#: This many rows are fitted whatever the time, since some model must come of the call.
_LEAST_ROWS = 2000
#: A fit's time is taken to grow with this power of its rows.
_GROWTH = 2.2
#: The share of the time left that the next fit is planned for, and that at which it is stopped.
_PLANNED, _ALLOWED = 0.6, 0.85
_LEAST_IN_A_CLASS = 10


def subsample(strata: Integers, present: Labels, size: int) -> Integers:
    """About `size` rows: each class's share, but enough for every fold where it has them."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(present))
    order = order[np.argsort(strata[order], kind="stable")]
    counts = np.bincount(strata[order])
    ranks = np.arange(len(order)) - (counts.cumsum() - counts)[strata[order]]
    shares = np.maximum(_LEAST_IN_A_CLASS, counts * size / len(order))
    return np.sort(order[ranks < shares[strata[order]]])


def fitted_in_time(fit: Callable[[int, float | None], Any], count: int, deadline: float) -> Any:
    """``fit(rows, seconds)`` on ever more rows; the last estimator that finished.

    Each fit tells how large the next can be, and is the answer if that one takes too long.
    """
    size = count if deadline == math.inf else min(count, _LEAST_ROWS)
    began = time.time()
    best = fit(size, None)
    while size < count:
        spent, began = time.time() - began, time.time()
        if (left := deadline - began) <= 0:
            break
        larger = min(count, int(size * min(4, (_PLANNED * left / spent) ** (1 / _GROWTH))))
        if larger < min(count, 1.1 * size):
            break
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".*\(max_time=", ConvergenceWarning)
            estimator = fit(larger, _ALLOWED * left)
        if estimator.fit_status_ and time.time() - began >= _ALLOWED * left:
            break
        best, size = estimator, larger
    return best
