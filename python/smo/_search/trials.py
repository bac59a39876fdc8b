"""Cross-validated scores of many candidates, sharing what work they can.

Candidates that differ only in C form a *path*, which one fold climbs by warm starts. Each pair of
path and fold is a task for joblib. A fold never starts from another's solution, so its held-out
rows have no influence on it at all.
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
from smo._engine.training import (
    builtin_kernel,
    settled_kernel,
    training_kernel,
    waits_for_data,
)
from smo._estimators.fit import BatchMachine
from smo._search.climb import Climb, Fold, Outcome, Reader, Scorer
from smo._search.workers import results_of
from smo._threads import runner, thread_count
from smo._types import Data, Floats
from smo._validation.inputs import NO_WEIGHTS, count_samples
from smo._validation.parameters import check_parameter, check_parameters

#: A task with cheaper kernel values gains little from a cache of more rows than this.
_CACHED_ROWS = 512
#: This many rows are enough to tell what a kernel value costs.
_ROWS_FOR_A_COST = 64
#: The tasks that read a table get the part of the cache that it leaves, and at least this part.
_LEAST_BESIDE_A_TABLE = 1 / 8
_LEAST_SHARES, _MOST_SHARES = 2, 64
_MEGABYTE = 2**20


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
        expensive = {key for key in paths if self._is_expensive(estimators[key])}
        tabulated = [k for k in paths if k in expensive and self._tabulates(estimators[k])]
        plain = {key: (estimators[key], paths[key], None) for key in paths if key not in tabulated}
        self._climb(plain, 1.0, self._cache_shares(1.0, bool(expensive & plain.keys())))
        for key in tabulated:  # One at a time, since each table may fill the cache.
            if not self.out_of_time:
                self._climb_table(key, estimators[key], paths[key])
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

    def _is_expensive(self, estimator: Any) -> bool:
        """Whether looking a kernel value up is much cheaper than computing it again."""
        if builtin_kernel(estimator) is None:
            return callable(estimator.kernel)
        some = self._X[:: max(1, count_samples(self._X) // _ROWS_FOR_A_COST)]
        run = runner(1)
        training = training_kernel(settled_kernel(estimator, some, NO_WEIGHTS, run), some)
        assert isinstance(training.kernel, _core.Kernel) and not isinstance(training.samples, int)
        return _core.has_expensive_rows(training.kernel, training.samples, run)

    def _tabulates(self, estimator: Any) -> bool:
        """Whether all the folds and values of C can share one table of kernel values."""
        kernel = builtin_kernel(estimator)
        return (
            self._scorer is None  # The caller's scorer must get rows, not kernel values.
            and (kernel is None or not waits_for_data(kernel))  # Each fold has its own "scale".
            and self._table_part(estimator) <= 1
        )

    def _table_part(self, estimator: Any) -> float:
        """What part of the cache a table takes."""
        return float(8 * count_samples(self._X) ** 2 / (estimator.cache_size * _MEGABYTE))

    def _climb_table(self, key: Hashable, estimator: BatchMachine, trials: list[Trial]) -> None:
        part = max(1 - self._table_part(estimator), _LEAST_BESIDE_A_TABLE)
        path = (estimator, trials, self._tables(estimator))
        self._climb({key: path}, part, self._cache_shares(part, False))

    def _tables(self, estimator: Any) -> list[Floats]:
        """One for each fold. A subclass whose folds have rows of their own must override this."""
        return [self._table(estimator, self._X)] * self.fold_count

    def _table(self, estimator: Any, X: Data) -> Floats:
        run = _core.Runner(thread_count(estimator.n_jobs), lambda *_: None)
        training = training_kernel(settled_kernel(estimator, X, NO_WEIGHTS, run), X)
        if isinstance(training.samples, int):
            assert isinstance(training.kernel, _core.KernelFunction)
            return training.kernel.matrix(training.samples, run)
        assert isinstance(training.kernel, _core.Kernel)
        return _core.kernel_matrix(training.kernel, training.samples, training.samples, run)

    def _climb(
        self,
        paths: Mapping[Hashable, tuple[Any, list[Trial], list[Floats] | None]],
        part: float,
        shares: int,
    ) -> None:
        """The tasks divide that `part` of the cache into `shares`."""
        tasks = []
        for key, (estimator, trials, tables) in paths.items():
            trials = sorted(trials, key=lambda trial: trial.params.get("C", 0))
            costs = [trial.params.get("C", estimator.C) for trial in trials]
            for number, fold in enumerate(self._folds):
                start, table = self._last.get((key, number)), tables[number] if tables else None
                climb = (estimator, fold, table, costs, start, self._scorer, self.reader)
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

    def _cache_shares(self, part: float, is_expensive: bool) -> int:
        """Into how many equal shares that part of the cache is cut, one for each running task.

        The number of threads has no say in it, since a solution depends on its cache's size.
        """
        count = len(self._folds[0].train)
        rows = count if is_expensive else min(count, _CACHED_ROWS)
        wanted = part * self._base.cache_size * _MEGABYTE // max(1, 8 * count * rows)
        return int(min(max(wanted, _LEAST_SHARES), _MOST_SHARES))


def _run(
    threads: int, run: _core.Runner, share: float, estimator: Any, *rest: Any
) -> tuple[list[Outcome], Model | None]:
    """Takes the fields of a climb one by one, so that joblib sees the large ones."""
    own = estimator._twin()
    own.n_jobs, own.cache_size = threads, share * own.cache_size
    return Climb(own, *rest).run(run)
