"""The search that needs no grid: linear, RBF and polynomial kernels, over ranges from the data.

Candidates lie on a lattice of powers of two around values that suit the data's own scale. Several
kernels first climb C in coarse steps, each until that stops paying. Then the search walks from the
best point to better neighbours, coarse and then fine, which also carries it past any edge.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils.sparsefuncs import mean_variance_axis

from smo._search.trials import Trial, Trials
from smo._types import Rows
from smo._validation.inputs import occupied_columns

#: Simplest first.
_FAMILIES: list[dict[str, Any]] = [
    {"kernel": "linear"},
    {"kernel": "rbf"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0},
    {"kernel": "poly", "degree": 3, "coef0": 1.0},
]
_LINEAR, _RBF = 0, 1
_COARSE = 2
_FIRST_COST, _LEAST_CLIMB, _FURTHEST = -2, 4, 20
#: A gain below this share of the score is not worth a further step in C.
_WORTHWHILE = 5e-4
_MOST_WALKS = 8


class Point(NamedTuple):
    """Ordered from simple to complex. `cost` and `width` are powers of two."""

    family: int
    cost: int
    width: int


@dataclass(frozen=True)
class Scales:
    spread: float  #: The mean squared distance of a row from the mean.
    size: float  #: The mean squared length of a row.
    target: float | None  #: The targets' standard deviation, for regression.

    @classmethod
    def of(cls, X: Rows, y: Any | None) -> "Scales":
        if sp.issparse(X):
            means, variances = mean_variance_axis(occupied_columns(X)[1], 0)
        else:
            means, variances = X.mean(axis=0, dtype=float), X.var(axis=0, dtype=float)
        spread = float(variances.sum()) or 1.0
        return cls(
            spread, spread + float(means @ means), None if y is None else float(np.std(y)) or 1.0
        )

    def params(self, point: Point) -> dict[str, Any]:
        params = {**_FAMILIES[point.family], "C": 2.0**point.cost * (self.target or 1)}
        if point.family == _LINEAR:
            params["C"] /= self.spread
        else:
            params["gamma"] = 2.0**point.width / (
                self.spread if point.family == _RBF else self.size
            )
        if self.target:
            params["epsilon"] = 0.1 * self.target
        return params


class Explorer:
    def __init__(self, trials: Trials, scales: Scales) -> None:
        self._trials, self._scales = trials, scales
        self._tried: dict[Point, Trial] = {}

    def run(self) -> Trial | None:
        """The best trial, and the simplest among equals; None if time ran out before any."""
        self._climb()
        for stride in (_COARSE, 1):
            for _ in range(_MOST_WALKS):
                if (best := self._best()) is None:
                    return None
                self._try(self._neighbours(best, stride))
                if self._best() == best:
                    break
        best = self._best()
        return None if best is None else self._tried[best]

    def _try(self, points: Iterable[Point]) -> None:
        fresh = {p: Trial(self._scales.params(p)) for p in points if p not in self._tried}
        paths: dict[Hashable, list[Trial]] = {}
        for point, trial in fresh.items():
            paths.setdefault((point.family, point.width), []).append(trial)
        if not self._trials.out_of_time:
            self._trials.run(paths)
        self._tried.update(
            {p: t for p, t in fresh.items() if len(t.scores) == self._trials.fold_count}
        )

    def _best(self) -> Point | None:
        """A candidate that the solver gave up on can win only if all are such."""

        def merit(point: Point) -> tuple[bool, float]:
            trial = self._tried[point]
            return trial.converged, float(f"{trial.score:.10g}")  # Equal but for rounding is a tie.

        return max(sorted(self._tried), key=merit, default=None)

    def _climb(self) -> None:
        # The likeliest comes first, in case time is short. A wider kernel needs a larger C.
        starts = [Point(_RBF, _FIRST_COST + max(0, -width), width) for width in (0, -2, 2, -4)]
        starts += [
            Point(family, _FIRST_COST, 0) for family in range(len(_FAMILIES)) if family != _RBF
        ]
        histories: dict[Point, list[float]] = {start: [] for start in starts}
        while histories and not self._trials.out_of_time:
            points = {
                s: s._replace(cost=s.cost + _COARSE * len(seen)) for s, seen in histories.items()
            }
            self._try(points.values())
            for start, point in points.items():
                trial, seen = self._tried.get(point), histories[start]
                seen.append(trial.score if trial else -np.inf)
                # At first a small C may predict one class only, and show no gain for a while.
                risen = point.cost >= start.cost - _FIRST_COST + _LEAST_CLIMB
                before = max(seen[:-2], default=-np.inf)
                stale = risen and not max(seen[-2:]) > before + _WORTHWHILE * abs(before)
                if stale or not trial or not trial.converged or point.cost >= _FURTHEST:
                    del histories[start]

    def _neighbours(self, point: Point, stride: int) -> list[Point]:
        # Scores form a ridge along which C rises as gamma falls.
        moves = [(-1, 0), (1, 0)]
        if point.family != _LINEAR:
            moves += [(0, -1), (0, 1), (1, -1), (-1, 1)]
        around = [
            Point(point.family, point.cost + stride * c, point.width + stride * w) for c, w in moves
        ]
        return [p for p in around if max(abs(p.cost), abs(p.width)) <= _FURTHEST]
