"""Cross-validated scores of many candidates, sharing what work they can.

Candidates that differ only in C form a *path*, which one fold climbs by warm starts. Each pair of
path and fold is a task for joblib. A fold never starts from another's solution, so its held-out
rows have no influence on it at all.
"""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier
from sklearn.metrics import r2_score
from sklearn.utils.validation import validate_data

from smo import _core
from smo._engine.model import Model
from smo._engine.training import (
    Targets,
    TrainingKernel,
    builtin_kernel,
    check_square,
    engine_parameters,
    record,
    settled_kernel,
    training_kernel,
    waits_for_data,
)
from smo._estimators.fit import BatchMachine
from smo._threads import thread_count
from smo._types import Data, Floats, Integers, Labels
from smo._validation.inputs import count_samples, only_for, take_samples
from smo._validation.parameters import check_parameter, check_parameters

#: With this many values in a row, looking a kernel value up is cheaper than computing it again.
_DEAR_ROW = 100


@dataclass
class Trial:
    """One candidate, and how it has done on each fold so far."""

    params: dict[str, Any]
    scores: dict[int, float] = field(default_factory=dict)
    seconds: float = 0.0
    converged: bool = True

    @property
    def score(self) -> float:
        """The mean, or minus infinity if that is undefined."""
        mean = float(np.mean(list(self.scores.values())))
        return -math.inf if math.isnan(mean) else mean


@dataclass
class _Outcome:
    score: float
    seconds: float
    converged: bool


@dataclass
class _Fold:
    """The rows of a fold are cut out once, and serve every candidate."""

    X: Data
    y: Labels
    weights: Floats
    raw: Data  #: X as the caller gave it, for a scorer.
    train: Integers
    test: Integers

    def weights_of(self, rows: Integers) -> Floats:
        return self.weights[rows] if len(self.weights) else self.weights

    def __sizeof__(self) -> int:
        """At least this. A cluster gets a large argument once, and not with every task."""
        return int(self.y.nbytes + self.train.nbytes + self.test.nbytes)

    @cached_property
    def X_train(self) -> Data:
        return take_samples(self.X, self.train)

    @cached_property
    def X_test(self) -> Data:
        return take_samples(self.X, self.test)


class _Cancelled(Exception):
    pass


@dataclass
class _Climb:
    """One task: some values of C, rising, on one fold."""

    estimator: BatchMachine
    fold: _Fold
    table: Floats | None  #: Kernel values between all the rows.
    costs: list[float]
    start: Model | None
    scorer: Callable[..., float] | None
    deadline: float

    def run(self, cancelled: Callable[[], bool]) -> tuple[list[_Outcome], Model | None]:
        def observe(solved: int, problems: int, gap: float) -> None:
            if cancelled():
                raise _Cancelled

        fold, estimator, model = self.fold, self.estimator, self.start
        outcomes: list[_Outcome] = []
        if cancelled() or time.time() >= self.deadline:
            return outcomes, model
        run = _core.Runner(thread_count(estimator.n_jobs), observe)
        weights = fold.weights_of(fold.train)
        y = fold.y[fold.train]
        if is_classifier(estimator):
            if len(classes := np.unique(y)) < 2:
                raise ValueError(
                    "A fold has only 1 class to train on; each class needs at least 2 samples."
                )
            estimator.set_params(class_weight=only_for(classes, vars(estimator)["class_weight"]))
        targets = estimator._read_targets(y, len(y), weights)
        training, queries = self._kernel_and_queries(weights, run)
        began = time.time()
        estimator.__dict__.update(C=self.costs[0], max_time=max(1e-9, self.deadline - began))
        factors = [1, *(cost / self.costs[0] for cost in self.costs[1:])]
        task, start = (
            targets.task(engine_parameters(estimator), weights, run),
            model.expansion if model else None,
        )
        fits = _core.fit_path(training.samples, training.kernel, task, start, factors)
        seconds = (time.time() - began) / len(fits)
        for cost, fit in zip(self.costs, fits, strict=True):
            if fit.status == _core.Status.time_limit:
                break
            estimator.__dict__.update(C=cost)
            model = training.model_of(fit.expansion)
            score = self._score(model, fit, queries, targets, run)
            outcomes.append(_Outcome(score, seconds, fit.status == _core.Status.converged))
        return outcomes, model

    def _kernel_and_queries(
        self, weights: Floats, run: _core.Runner
    ) -> tuple[TrainingKernel, Data]:
        fold = self.fold
        table = fold.X if self.estimator.kernel == "precomputed" else self.table
        if table is None:
            kernel = settled_kernel(self.estimator, fold.X_train, weights, run)
            return training_kernel(kernel, fold.X_train), fold.X_test
        check_square(table)
        columns = table.take(fold.train, axis=1)
        return training_kernel("precomputed", columns[fold.train]), columns[fold.test]

    def _score(
        self, model: Model, fit: _core.Fit, X: Data, targets: Targets, run: _core.Runner
    ) -> float:
        y, weights = self.fold.y[self.fold.test], self.fold.weights_of(self.fold.test)
        weighted = {"sample_weight": weights} if len(weights) else {}
        if weighted and not weights.any():
            raise ValueError("All the held-out samples of a fold have zero weight.")
        if self.scorer is not None:
            self.estimator._model_ = model
            record(self.estimator, fit)
            if hasattr(X, "shape") and len(X.shape) == 2:
                self.estimator.n_features_in_ = X.shape[1]
            if hasattr(self.fold.raw, "columns") and self.estimator.kernel != "precomputed":
                X = take_samples(self.fold.raw, self.fold.test)
                validate_data(self.estimator, X, skip_check_array=True)
            return float(self.scorer(self.estimator, X, y, **weighted))
        if targets.classes is None:
            return float(r2_score(y, model.decide(X, run)[:, 0], **weighted))
        right = targets.classes[model.classify(X, run)] == y
        return float(np.average(right, weights=weighted.get("sample_weight")))


class _Crew:
    """The threads of one task, and the signal for all to stop.

    Another process gets one thread, since its owner runs a task on each core, and no signal.
    """

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self.stop = threading.Event()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Crew, ()


class Trials:
    def __init__(
        self,
        base: BatchMachine,
        data: tuple[Data, Labels, Floats, Data],
        splits: Iterable[tuple[Integers, Integers]],
        scorer: Callable[..., float] | None,
        max_time: float | None,
        bar: Any,
    ) -> None:
        """`base` holds the parameters that candidates leave alone, and the search's threads."""
        self._base, self._scorer, self._bar = base, scorer, bar
        self._X = data[0]
        rows = np.arange(len(data[1]))
        self._folds = [_Fold(*data, rows[train], rows[test]) for train, test in splits]
        if not self._folds:
            raise ValueError("The 'cv' parameter gives no splits.")
        self._deadline = time.time() + (max_time or math.inf)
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
        tabulated = [key for key in paths if self._tabulates(estimators[key])]
        self._climb(
            {key: (estimators[key], paths[key], None) for key in paths if key not in tabulated}
        )
        for key in tabulated:  # One at a time, since each table may fill the cache.
            if not self.out_of_time:
                self._climb({key: (estimators[key], paths[key], self._table(estimators[key]))})
        self.done += [
            t for trials in paths.values() for t in trials if len(t.scores) == self.fold_count
        ]

    def _estimator(self, trials: list[Trial]) -> BatchMachine:
        estimator = self._base._twin()
        estimator.set_params(**clone(trials[0].params, safe=False))
        check_parameters(estimator)
        for trial in trials:
            check_parameter("C", trial.params.get("C", 1))
        return estimator

    def _tabulates(self, estimator: Any) -> bool:
        """Whether to compute every kernel value once, for all the folds and values of C."""
        X, kernel = self._X, builtin_kernel(estimator)
        if self._scorer is not None or estimator.kernel in ("precomputed", "linear"):
            return False  # A scorer of the caller's is owed the rows themselves.
        if 8 * count_samples(X) ** 2 > 2**20 * estimator.cache_size:
            return False
        if kernel is None:
            return True
        values = X.nnz / X.shape[0] if sp.issparse(X) else X.shape[1]
        return bool(values > _DEAR_ROW and not waits_for_data(kernel))

    def _table(self, estimator: Any) -> Floats:
        run = _core.Runner(thread_count(estimator.n_jobs), lambda *_: None)
        training = training_kernel(settled_kernel(estimator, self._X, np.empty(0), run), self._X)
        if isinstance(training.samples, int):
            assert isinstance(training.kernel, _core.KernelFunction)
            return training.kernel.matrix(training.samples, run)
        assert isinstance(training.kernel, _core.Kernel)
        return _core.kernel_matrix(training.kernel, training.samples, training.samples, run)

    def _climb(
        self, paths: dict[Hashable, tuple[BatchMachine, list[Trial], Floats | None]]
    ) -> None:
        tasks = []
        for key, (estimator, trials, table) in paths.items():
            trials = sorted(trials, key=lambda trial: trial.params.get("C", 0))
            costs = [trial.params.get("C", vars(estimator)["C"]) for trial in trials]
            for number, fold in enumerate(self._folds):
                start = self._last.get((key, number))
                climb = (estimator, fold, table, costs, start, self._scorer, self._deadline)
                tasks.append((key, number, trials, climb))
        if not tasks:
            return

        threads = thread_count(self._base.n_jobs)
        workers = min(threads, len(tasks))
        crew = _Crew(threads // workers)
        try:
            results = Parallel(workers, prefer="threads", return_as="generator", batch_size=1)(
                delayed(_run)(crew, *climb) for *_, climb in tasks
            )
            for (key, number, trials, _), (outcomes, model) in zip(tasks, results, strict=True):
                self._last[key, number] = model
                for trial, outcome in zip(trials, outcomes, strict=False):
                    trial.scores[number] = outcome.score
                    trial.seconds += outcome.seconds / self.fold_count
                    trial.converged &= outcome.converged
                self._bar.update(len(trials))
        finally:
            crew.stop.set()


def _run(crew: _Crew, estimator: BatchMachine, *rest: Any) -> tuple[list[_Outcome], Model | None]:
    """Takes the fields of a climb one by one, so that joblib sees the large ones."""
    own = estimator._twin()
    own.__dict__.update(n_jobs=crew.threads, cache_size=vars(own)["cache_size"] / 2)
    return _Climb(own, *rest).run(crew.stop.is_set)
