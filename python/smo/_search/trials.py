"""Cross-validated scores of many candidates, sharing what work they can.

Candidates that differ only in C form a *path*, which one fold climbs by warm starts. Each pair of
path and fold is a task for joblib. A fold never starts from another's solution, so its held-out
rows have no influence on it at all. Where kernel values are expensive, the folds of a path share
a store of them.
"""

import math
import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone

from smo import _core
from smo._engine.model import Model
from smo._estimators.fit import BatchMachine
from smo._search.climb import Climb, Fold, Outcome, Reader, Scorer
from smo._search.sharing import MEGABYTE, Shared, Sharing, is_expensive
from smo._search.workers import results_of
from smo._threads import thread_count
from smo._types import Floats
from smo._validation.parameters import check_parameter, check_parameters

#: A task with cheaper kernel values gains little from a cache of more rows than this.
_CACHED_ROWS = 512
_LEAST_SHARES, _MOST_SHARES = 2, 64


@dataclass(eq=False)
class Trial:
    """One candidate, and how it has done on each fold so far."""

    params: dict[str, Any]
    scores: dict[int, float] = field(default_factory=dict)
    seconds: float = 0.0
    converged: bool = True
    is_stable: bool = True  #: See `Outcome`.
    outputs: dict[int, Floats] = field(default_factory=dict)  #: Of the trials' `reader`, by fold.
    verdict: Any = None  #: What was made of those. Its ``merit`` then takes the place of the score.

    @property
    def merit(self) -> float:
        return self.score if self.verdict is None else float(self.verdict.merit)

    @property
    def is_usable(self) -> bool:
        """Without a grid, any other can win only if all are such."""
        return self.converged and self.is_stable

    @property
    def score(self) -> float:
        """The mean, or minus infinity if that is undefined."""
        mean = float(np.mean(list(self.scores.values())))
        return -math.inf if math.isnan(mean) else mean


def cv_results(done: list[Trial]) -> dict[str, Any]:
    """In ``GridSearchCV``'s form."""
    folds = len(done[0].scores)
    scores = np.array([[trial.scores[k] for k in range(folds)] for trial in done])
    results: dict[str, Any] = {"params": [trial.params for trial in done]}
    for name in dict.fromkeys(name for trial in done for name in trial.params):
        column = results[f"param_{name}"] = np.ma.masked_all(len(done), object)  # type: ignore[no-untyped-call]
        for k, trial in enumerate(done):
            if name in trial.params:
                column[k] = trial.params[name]
    results |= {f"split{k}_test_score": scores[:, k] for k in range(folds)}
    return results | {
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata([-trial.merit for trial in done], "min").astype(np.int32),
        "mean_fit_time": np.array([trial.seconds for trial in done]),
        "converged": np.array([trial.converged for trial in done]),
    }


class Trials:
    #: A subclass that judges all of a trial's folds together has a reader, and a `_conclude`.
    reader: Reader | None = None

    def __init__(
        self,
        base: BatchMachine,
        folds: list[Fold],
        scorer: Scorer | None,
        deadline: float,
        bar: Any,
    ) -> None:
        """`base` holds the parameters that candidates leave alone, and the search's threads."""
        self._base, self._scorer, self._bar = base, scorer, bar
        if not folds:
            raise ValueError("The 'cv' parameter gives no splits.")
        self._X, self._folds, self._deadline = folds[0].X, folds, deadline
        self._last: dict[tuple[Hashable, int], Model | None] = {}
        # A row that a fold repeats cannot be told by its number alone.
        repeats = any(np.bincount(fold.train, minlength=1).max() > 1 for fold in folds)
        self._sharing = None if repeats else Sharing([fold.X for fold in folds], folds[0].y)
        self.done: list[Trial] = []

    @property
    def fold_count(self) -> int:
        return len(self._folds)

    @property
    def out_of_time(self) -> bool:
        return time.time() >= self._deadline

    def run(self, paths: dict[Hashable, list[Trial]]) -> None:
        """Score the trials of each path, going on from where that path last stood."""
        self._bar.total += sum(map(len, paths.values())) * self.fold_count
        estimators = {key: self._estimator(trials) for key, trials in paths.items()}
        expensive = {key for key in paths if is_expensive(estimators[key], self._X)}
        order = [key for key in paths if key in expensive]
        if (sharing := self._sharing) is not None:
            order.sort(key=lambda key: not sharing.has_distances(estimators[key]))
        # One at a time, since a store may fill the cache.
        done = {key for key in order if self._climb_on_a_store(key, estimators[key], paths[key])}
        if sharing is not None and expensive - done:
            sharing.release()
        plain = {key: (estimators[key], paths[key], None) for key in paths if key not in done}
        self._climb(plain, 1.0, self._cache_shares(bool(expensive - done)))
        for trial in chain.from_iterable(paths.values()):
            if len(trial.scores) == self.fold_count:
                self._conclude(trial)
                self.done.append(trial)

    def _conclude(self, trial: Trial) -> None:
        """Called once all its folds are in."""

    def _estimator(self, trials: list[Trial]) -> BatchMachine:
        estimator = self._base._twin()
        estimator.set_params(**clone(trials[0].params, safe=False))
        check_parameters(estimator)
        for trial in trials:
            check_parameter("C", trial.params.get("C", 1))
        return estimator

    def _climb_on_a_store(self, key: Hashable, estimator: Any, trials: list[Trial]) -> bool:
        """Returns False if the path can have none."""
        if self._sharing is None or self.out_of_time:
            return False
        if (stores := self._sharing.stores(estimator)) is None:
            return False
        taken = sum({id(store): store.megabytes for store in stores}.values())
        part = 1 - taken / estimator.cache_size
        shares = min(self.fold_count, self._cache_shares(True))
        self._climb({key: (estimator, trials, stores)}, part, shares)
        return True

    def _climb(
        self,
        paths: Mapping[Hashable, tuple[Any, list[Trial], list[Shared] | None]],
        part: float,
        shares: int,
    ) -> None:
        """The tasks divide that `part` of the cache into `shares`."""
        tasks = []
        for key, (estimator, trials, stores) in paths.items():
            trials = sorted(trials, key=lambda trial: trial.params.get("C", 0))
            costs = [trial.params.get("C", estimator.C) for trial in trials]
            for number, fold in enumerate(self._folds):
                start, shared = self._last.get((key, number)), stores[number] if stores else None
                climb = (estimator, fold, shared, costs, start, self._scorer, self.reader)
                tasks.append((key, number, trials, (*climb, self._deadline)))
        if not tasks:
            return

        arguments = [(part / shares, *climb) for *_, climb in tasks]
        with results_of(_run, arguments, thread_count(self._base.n_jobs), shares) as results:
            for (key, number, trials, _), (outcomes, model) in zip(tasks, results, strict=True):
                self._last[key, number] = model
                for trial, outcome in zip(trials, outcomes, strict=False):
                    trial.scores[number] = outcome.score
                    trial.seconds += outcome.seconds / self.fold_count
                    trial.converged &= outcome.converged
                    trial.is_stable &= outcome.is_stable
                    if outcome.outputs is not None:
                        trial.outputs[number] = outcome.outputs
                self._bar.update(len(trials))

    def _cache_shares(self, keeps_rows: bool) -> int:
        """Into how many equal shares the cache is cut, one for each running task.

        The number of threads has no say in it, since a solution depends on its cache's size.
        """
        count = len(self._folds[0].train)
        rows = count if keeps_rows else min(count, _CACHED_ROWS)
        wanted = self._base.cache_size * MEGABYTE // max(1, 8 * count * rows)
        return int(min(max(wanted, _LEAST_SHARES), _MOST_SHARES))


def _run(
    threads: int, run: _core.Runner, share: float, estimator: Any, *rest: Any
) -> tuple[list[Outcome], Model | None]:
    """Takes the fields of a climb one by one, so that joblib sees the large ones."""
    own = estimator._twin()
    own.n_jobs, own.cache_size = threads, share * own.cache_size
    return Climb(own, *rest).run(run)
