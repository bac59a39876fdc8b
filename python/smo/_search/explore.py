"""The search that needs no grid: several kernels, over ranges from the data.

Candidates lie on a lattice of powers of two around values that suit the data's own scale. Several
kernels first climb C in coarse steps, each until that stops paying. Then the search walks from the
best point to better neighbours, coarse and then fine, which also carries it past any edge.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.utils.sparsefuncs import mean_variance_axis

from smo._search.trials import Trial, Trials
from smo._types import Floats, Rows
from smo._validation.inputs import occupied_columns

#: A kernel's parameters, but for gamma.
Family: TypeAlias = dict[str, Any]

#: Simplest first.
_FAMILIES: list[Family] = [
    {"kernel": "linear"},
    {"kernel": "rbf"},
    {"kernel": "laplacian"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0},
    {"kernel": "poly", "degree": 3, "coef0": 1.0},
]
#: Which of the data's scales each kernel's gamma goes by.
_SCALE_OF = {
    "rbf": "spread",
    "laplacian": "distance",
    "chi2": "distance",
    "poly": "size",
    "sigmoid": "size",
}
#: Where the climbs start. The likeliest comes first, in case time is short.
_FIRST_WIDTHS = {"rbf": (0, -2, 2, -4), "laplacian": (0, -2)}
COARSE = 2
_FIRST_COST, _LEAST_CLIMB, _FURTHEST = -2, 4, 20
#: A gain below this share of the score is not worth a further step in C.
_WORTHWHILE = 5e-4
_MOST_WALKS = 8
#: Steps in C and in gamma: along C, and along the scores' ridge, where C rises as gamma falls.
_LINES = [(1, 0), (1, -1)]
_PAIRS_FOR_A_DISTANCE = 1000


def step_limit(rows: int) -> int:
    """A candidate that needs more pair steps than this is given up."""
    return 50 * rows + 10_000


def families_for(kernels: Iterable[str] | None, given: Mapping[str, Any]) -> list[Family]:
    """Those among the `kernels` that the `given` parameters leave open."""
    if "kernel" in given:
        kernels = [given["kernel"]]
    elif kernels is None and "gamma" in given:
        kernels = ["rbf"]  # The default kernel's gamma would mean something else to another.
    found = [family for family in _FAMILIES if kernels is None or family["kernel"] in kernels]
    if "degree" in given:
        found = [family for family in found if family.get("degree", 2) == 2]
    return found or [{"kernel": given["kernel"]}]


def name_of(family: Family) -> str | None:
    return family["kernel"] if isinstance(family["kernel"], str) else None


class Point(NamedTuple):
    """`cost` and `width` are powers of two."""

    family: int
    cost: int
    width: int

    def moved(self, line: tuple[int, int], steps: int) -> "Point":
        return Point(self.family, self.cost + steps * line[0], self.width + steps * line[1])


@dataclass(frozen=True)
class Scales:
    spread: float  #: The mean squared distance of a row from the mean.
    size: float  #: The mean squared length of a row.
    distance: float  #: The mean L1 distance between two rows.
    target: float | None  #: The targets' standard deviation, for regression.
    tube: float = 0.1  #: Epsilon, in units of that.
    weight: float = 1.0  #: About the mean weight of a row, by which its C is multiplied.

    @classmethod
    def of(cls, X: Rows, target: float | None, *weights: Floats) -> "Scales":
        """A row's weight is the product of its `weights`, of which any may be empty."""
        if sp.issparse(X):
            X = occupied_columns(X)[1]
            means, variances = mean_variance_axis(X, 0)
        else:
            means, variances = X.mean(axis=0, dtype=float), X.var(axis=0, dtype=float)
        spread = float(variances.sum()) or 1.0
        each = np.atleast_1d(np.prod([part for part in weights if len(part)], axis=0))
        weight = float(np.exp2(np.log2(each[each > 0].mean()).round())) if each.any() else 1.0
        return cls(spread, spread + float(means @ means), mean_distance(X), target, weight=weight)

    def params(self, family: Family, point: Point) -> dict[str, Any]:
        params = {**family, "C": 2.0**point.cost * (self.target or 1) / self.weight}
        if (name := name_of(family)) == "linear":
            params["C"] /= self.spread
        elif name in _SCALE_OF:
            params["gamma"] = 2.0**point.width / getattr(self, _SCALE_OF[name])
        if self.target:
            params["epsilon"] = self.tube * self.target
        return params


def mean_distance(X: Rows) -> float:
    """In the L1 norm, between some random pairs of rows; 1 if those are all equal."""
    some = X[np.random.default_rng(0).permutation(X.shape[0])[:_PAIRS_FOR_A_DISTANCE]]
    some = some.astype(np.float64)
    return float(abs(some[1:] - some[:-1]).sum() / max(1, some.shape[0] - 1)) or 1.0


class Explorer:
    def __init__(
        self, trials: Trials, scales: Scales, families: list[Family], given: Mapping[str, Any]
    ) -> None:
        """The `given` parameters hold for every candidate."""
        self._trials, self._scales, self._given = trials, scales, given
        self.families = families
        self._tried: dict[Point, Trial] = {}

    def run(self) -> Trial | None:
        """The best trial, and the simplest among equals; None if time ran out before any."""
        self._climb()
        self._walk(COARSE)
        self._walk(1)
        return self.best()

    def best(self, slack: float = 0) -> Trial | None:
        """With a `slack`, the smoothest of those whose merit is that near to the greatest."""
        if (point := self._best_point()) is None:
            return None
        is_usable, merit = self._standing(point)
        near = [p for p in self._tried if self._standing(p) > (is_usable, merit - slack)]
        point = max(near, key=lambda p: (-p.cost - p.width, self._standing(p)), default=point)
        return self._tried[point]

    def visit(self, points: Iterable[Point]) -> None:
        fresh = {
            p: Trial({**self._scales.params(self.families[p.family], p), **self._given})
            for p in map(self._allowed, points)
            if p not in self._tried
        }
        paths: dict[Hashable, list[Trial]] = {}
        for point, trial in fresh.items():
            paths.setdefault((point.family, point.width), []).append(trial)
        if not self._trials.out_of_time:
            self._trials.run(paths)
        self._tried.update(
            {p: t for p, t in fresh.items() if len(t.scores) == self._trials.fold_count}
        )

    def _walk(self, stride: int) -> None:
        """From the best point to better neighbours."""
        for _ in range(_MOST_WALKS):
            if (point := self._best_point()) is None:
                return
            around = [point.moved(line, s) for line in [*_LINES, (0, 1)] for s in (-stride, stride)]
            self.visit(p for p in around if max(abs(p.cost), abs(p.width)) <= _FURTHEST)
            if self._best_point() == point:
                return

    def refine(self, least_gain: float) -> None:
        """A walk with half the candidates, for scores that are smooth.

        It takes coarse steps along C and along the ridge in turn, while they gain `least_gain`.
        Last, it tries a fine step on each of those lines, towards the better neighbour.
        """
        if (point := self._best_point()) is None:
            return
        leanings, idle = {}, 0
        for line in _LINES * _MOST_WALKS:
            ends = [point.moved(line, -COARSE), point.moved(line, COARSE)]
            self.visit(ends)
            way = 1 if self._standing(ends[1]) > self._standing(ends[0]) else -1
            before, point = self._tried[point], self._best_point() or point
            leanings[line] = -way if point in ends else way
            gained = not before.is_usable or self._tried[point].merit - before.merit >= least_gain
            if (idle := 0 if gained else idle + 1) == len(_LINES):
                break
        self.visit(point.moved(line, way) for line, way in leanings.items())

    def _allowed(self, point: Point) -> Point:
        """With 0 for each coordinate that is given, or that its kernel lacks."""
        has_width = name_of(self.families[point.family]) in _SCALE_OF and "gamma" not in self._given
        return Point(point.family, point.cost * ("C" not in self._given), point.width * has_width)

    def _best_point(self) -> Point | None:
        """Among equals, the first kernel and then the parameters nearest to the data's own."""
        order = sorted(self._tried, key=lambda p: (p.family, abs(p.cost), abs(p.width), p))
        return max(order, key=self._standing, default=None)

    def _standing(self, point: Point) -> tuple[bool, float]:
        if (trial := self._tried.get(self._allowed(point))) is None:
            return False, -np.inf
        return trial.is_usable, float(f"{trial.merit:.10g}")  # Equal but for rounding is a tie.

    def _climb(self) -> None:
        # A wider kernel needs a larger C.
        names = [name_of(family) or "" for family in self.families]
        starts = [
            self._allowed(Point(number, _FIRST_COST + max(0, -width), width))
            for number in sorted(range(len(names)), key=lambda k: names[k] not in _FIRST_WIDTHS)
            for width in _FIRST_WIDTHS.get(names[number], [0])
        ]
        histories: dict[Point, list[float]] = {start: [] for start in starts}
        while histories and not self._trials.out_of_time:
            points = {
                s: s._replace(cost=s.cost + COARSE * len(seen)) for s, seen in histories.items()
            }
            self.visit(points.values())
            for start, point in points.items():
                trial, seen = self._tried.get(point), histories[start]
                seen.append(trial.merit if trial else -np.inf)
                # At first a small C may predict one class only, and show no gain for a while.
                risen = point.cost >= start.cost - _FIRST_COST + _LEAST_CLIMB
                before = max(seen[:-2], default=-np.inf)
                stale = risen and not max(seen[-2:]) > before + _WORTHWHILE * abs(before)
                if stale or not trial or not trial.converged or point.cost >= _FURTHEST:
                    del histories[start]
