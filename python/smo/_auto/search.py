"""The search of ``smo.train``: two views of the rows race, and the better one is refined.

The *plain* view is the prepared rows, with the kernels of ``SVCCV``. It suits pixels, embeddings,
text and smooth laws. In the *learned* view each fold has a shaping of its own, learned from its
training rows alone, so the held-out rows judge that too. The final model gets their mean.
"""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import skew

from smo._auto.calibration import TargetScale, outputs_of
from smo._auto.judges import ClassJudge, Judge, Verdict
from smo._auto.likelihood import Pieces, learned_weights
from smo._auto.preparation import SIGNAL_WIDTH, TablePreparation, mean_and_scale
from smo._auto.shaping import Shaping
from smo._search.climb import Fold
from smo._search.explore import Explorer, Point, Scales, families_for, name_of
from smo._search.trials import Trial, Trials, cv_results
from smo._search.workers import results_of
from smo._threads import thread_count
from smo._types import Floats, Rows
from smo._validation.inputs import NO_WEIGHTS
from smo.kernels import Laplacian, Linear

#: Fewer rows cannot tell which columns matter.
_LEAST_TO_LEARN = 40
#: Beyond this many numbers a few hundred rows at a time cannot either.
_MOST_NUMBERS = 1000
#: Where each kernel is first tried: powers of two, of C and of gamma.
_PROBES = {"laplacian": [(1, -1)], "rbf": [(0, -1), (4, -2)], "linear": [(2, 0)]}
#: The plain view is searched in full if its first tries lose less than this times the other's.
_IN_THE_RACE = 0.97
#: The plain view has more candidates, so chance favours it; and the final shaping is better than
#: a fold's. So the learned view gets this much merit, but at most this share of what it lacks.
_BONUS, _BONUS_SHARE = 0.01, 0.15
#: An L1 distance between texts would mostly measure their lengths.
_FOR_TEXT = ("linear", "rbf")
#: A walk in the learned view ends with a step that gains less merit than this.
_LEAST_GAIN = 0.001
#: A share of the merit that the leader lacks.
_CLEAR_LEAD = 0.01
#: Over the root of the rows, about the standard error of a difference between classifiers' merits.
_CHANCE = 0.15
#: Targets as skewed as this, like prices, are learned as square roots.
_SKEWED = 0.75
#: Epsilon, as a share of the loss that a first candidate leaves, and its limits.
_TUBE, _TUBE_LIMITS = 0.35, (0.025, 0.3)


class _View(Trials):
    """Trials that a judge scores."""

    reader = staticmethod(outputs_of)

    def __init__(self, search: "Search", rows: Sequence[Rows], scale: TargetScale | None) -> None:
        judge, weights = search.judge, search.weights
        y = judge.y if scale is None else scale.encode(judge.y)
        weights = NO_WEIGHTS if (weights == 1).all() else weights
        folds = [Fold(X, y, weights, X, *part) for X, part in zip(rows, judge.splits, strict=True)]
        super().__init__(search.base, folds, None, search.deadline, search.bar)
        self.judge, self.scale = judge, scale
        self.shaping: Shaping | None = None

    def _conclude(self, trial: Trial) -> None:
        outputs = [trial.outputs.pop(k) for k in range(self.fold_count)]
        verdict = trial.verdict = self.judge.verdict(outputs, self.scale)
        trial.scores = dict(enumerate(verdict.fold_scores))

    def _cache_shares(self, keeps_rows: bool) -> int:
        """Most rows become support vectors, so a task gains from a cache of them all."""
        return super()._cache_shares(True)

    def loss(self) -> float:
        return min((1 - trial.verdict.fit for trial in self.done), default=np.inf)


@dataclass(frozen=True)
class _WithText(Scales):
    """Words are compared by the linear kernel, and the learned columns before them as ever."""

    columns: int = 0

    def params(self, family: dict[str, Any], point: Point) -> dict[str, Any]:
        params = super().params(family, point)
        table = Laplacian(params.pop("gamma")).on(slice(self.columns))
        return {**params, "kernel": table + Linear().on(slice(self.columns, None))}


@dataclass(frozen=True)
class Found:
    params: dict[str, Any]
    shaping: Shaping | None
    verdict: Verdict
    results: tuple[dict[str, Any], int]  #: ``cv_results_`` and ``best_index_``.


@dataclass
class Search:
    base: Any  #: A batch estimator with the parameters that all candidates share.
    rows: Rows
    weights: Floats  #: The samples' own.
    judge: Judge
    scale: TargetScale | None  #: For a regression.
    deadline: float
    bar: Any

    def try_only(self) -> Verdict | None:
        """The verdict on the base estimator as it is, if there is time."""
        trial = Trial({})
        self._plain_view().run({None: [trial]})
        verdict: Verdict | None = trial.verdict
        return verdict

    def try_costs(
        self, params: dict[str, Any], is_fixed: bool
    ) -> tuple[dict[str, Any], Verdict] | None:
        """The best of a candidate and its neighbours in C, or None if time ran out before it."""
        factors = [1] if is_fixed else [0.5, 1, 2]
        trials = {factor: Trial({**params, "C": factor * params["C"]}) for factor in factors}
        (view := self._plain_view()).run({None: list(trials.values())})
        if trials[1] not in view.done:
            return None
        best = max(view.done, key=lambda trial: (trial.is_usable, trial.merit))
        return best.params, best.verdict

    def run(
        self, preparation: Any, given: Mapping[str, Any], kernels: Any, composes: bool
    ) -> Found | None:
        """None if there was no time for one candidate. `composes` allows a sum of kernels."""
        is_table = isinstance(preparation, TablePreparation)
        families = suited = families_for(kernels, given)
        if is_table and preparation.named("text"):
            suited = [family for family in families if name_of(family) in _FOR_TEXT] or families
        # For pixels and embeddings the plain view is searched in full, and has the bonus.
        is_wide = is_table and len(preparation.means) >= SIGNAL_WIDTH
        is_signal = is_wide and not preparation.vocabularies
        view = self._plain_view()
        scales = self._scales(self.rows)
        plain = Explorer(view, scales, suited, given)
        _probe(plain)
        learned = self._learned(preparation, families, given, composes)
        if learned is None or is_signal or view.loss() < _IN_THE_RACE * learned[0].loss():
            plain.run()
        racers = [(view, plain)] if learned is None else [(view, plain), learned]

        finished = [
            (view, best)
            for view, explorer in racers
            if (best := explorer.best(self._slack if view.shaping else 0))
        ]
        if not finished:
            return None

        def standing(racer: tuple[_View, Trial]) -> tuple[bool, float]:
            view, trial = racer
            is_favoured = (view.shaping is None) == is_signal and self.judge.scorer is None
            bonus = min(_BONUS, _BONUS_SHARE * (1 - trial.merit)) if is_favoured else 0
            return trial.is_usable, trial.merit + bonus

        view, best = max(finished, key=standing)
        done = [trial for view, _ in racers for trial in view.done]
        results = cv_results(done)
        results["learned"] = np.array([v.shaping is not None for v, _ in racers for _ in v.done])
        return Found(best.params, view.shaping, best.verdict, (results, done.index(best)))

    @property
    def _slack(self) -> float:
        """The merit that chance alone may give to a classifier over its neighbour."""
        is_known = self.scale is None and self.judge.scorer is None
        return _CHANCE / math.sqrt(len(self.weights)) if is_known else 0

    def _scales(self, rows: Rows) -> Scales:
        if isinstance(self.judge, ClassJudge):
            return Scales.of(rows, None, self.weights, self.judge.factors[self.judge.y])
        return Scales.of(rows, 1.0, self.weights)

    def _plain_view(self) -> _View:
        return _View(self, [self.rows] * len(self.judge.splits), self.scale)

    def _learned(
        self, preparation: Any, families: list[Any], given: Mapping[str, Any], composes: bool
    ) -> tuple[_View, Explorer] | None:
        """The learned view after its search, if these rows and parameters allow one."""
        if not isinstance(preparation, TablePreparation) or time.time() >= self.deadline:
            return None
        widths = [preparation.vocabularies[name].width for name in preparation.named("category")]
        numbers, has_text = len(preparation.means), bool(preparation.named("text"))
        names = ["laplacian"] if has_text else ["laplacian", "rbf"]
        if has_text and not (composes and {"kernel": "linear"} in families):
            return None
        families = [family for family in families if family["kernel"] in names]
        is_enough = len(self.weights) >= _LEAST_TO_LEARN and numbers + len(widths) > 0
        if not (families and is_enough) or numbers > _MOST_NUMBERS or "gamma" in given:
            return None

        pieces, scale = Pieces.of(self.rows, numbers, widths), self._learned_scale(given)
        each = self._weights_by_fold(pieces, scale)
        shaped = [self._shaping(pieces, weights)(self.rows) for weights in each]
        view = _View(self, shaped, scale)
        view.shaping = self._shaping(pieces, np.exp(np.log(each).mean(axis=0)))
        scales = self._scales(pieces.without_text(shaped[0]))
        if has_text:
            scales = _WithText(**vars(scales), columns=numbers + sum(widths))
        if scale is not None and "epsilon" not in given:
            scales = replace(scales, tube=self._tube(view, 1 / scales.weight))
        # The weights were learned for the Laplacian, so another kernel must clearly beat it.
        families.sort(key=lambda family: family["kernel"] != "laplacian")
        leader, *rivals = (Explorer(view, scales, [family], given) for family in families)
        _probe(leader)
        leader.refine(_LEAST_GAIN)
        for rival in rivals:
            _probe(rival)
            if _leads(rival, leader, -_CLEAR_LEAD):
                rival.refine(_LEAST_GAIN)
            leader = rival if _leads(rival, leader, _CLEAR_LEAD) else leader
        return view, leader

    def _learned_scale(self, given: Mapping[str, Any]) -> TargetScale | None:
        y = self.judge.y
        if self.scale is None or "epsilon" in given or y.min() < 0 or y.min() == y.max():
            return self.scale
        if skew(self.scale.encode(y)) < _SKEWED:
            return self.scale
        return TargetScale(*mean_and_scale(np.sqrt(y), self.weights), is_root=True)

    def _weights_by_fold(self, pieces: Pieces, scale: TargetScale | None) -> list[Floats]:
        y = self.judge.y if scale is None else scale.encode(self.judge.y)
        # Half of the time that is left stays for the candidates.
        deadline = (time.time() + self.deadline) / 2
        tasks = [
            (pieces, (self.rows[train], y[train], self.weights[train]), scale is None, k, deadline)
            for k, (train, _) in enumerate(self.judge.splits)
        ]
        self.bar.total += len(tasks)
        found = []
        with results_of(learned_weights, tasks, thread_count(self.base.n_jobs), 64) as results:
            for weights in results:
                found.append(weights)
                self.bar.update()
        return found

    def _shaping(self, pieces: Pieces, weights: Floats) -> Shaping:
        """Rows lie 1 apart in the mean, so that one gamma suits all the folds and their mean."""
        return pieces.shaping(weights / pieces.mean_distance(self.rows, weights))

    def _tube(self, view: _View, C: float) -> float:
        """Errors that are small beside the noise are better ignored."""
        trial = Trial({"kernel": "laplacian", "gamma": 1.0, "C": C, "epsilon": 0.1})
        view.run({None: [trial]})
        view.done.clear()
        if trial.verdict is None:
            return 0.1
        return float(f"{np.clip(_TUBE * (1 - trial.verdict.fit), *_TUBE_LIMITS):.2g}")


def _probe(explorer: Explorer) -> None:
    explorer.visit(
        Point(number, *place)
        for number, family in enumerate(explorer.families)
        for place in _PROBES.get(name_of(family) or "", ())
    )


def _leads(rival: Explorer, leader: Explorer, share: float) -> bool:
    ours, theirs = rival.best(), leader.best()
    if ours is None or theirs is None:
        return ours is not None
    needed = theirs.merit + share * abs(1 - theirs.merit)
    return (ours.is_usable, ours.merit) > (theirs.is_usable, needed)
