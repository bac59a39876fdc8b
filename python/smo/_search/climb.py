"""One task of a search: some values of C, rising, on one fold."""

import inspect
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, r2_score
from sklearn.utils.validation import validate_data

from smo import _core
from smo._engine.model import MatrixPart, Model
from smo._engine.training import (
    Targets,
    TrainingKernel,
    check_square,
    engine_parameters,
    record,
    settled_kernel,
    training_kernel,
)
from smo._types import Data, Floats, Integers, Labels
from smo._validation.inputs import NO_WEIGHTS, only_for, take_samples


class Scorer(NamedTuple):
    """The caller's ``scoring``."""

    function: Callable[..., float]
    gets_weights: bool
    config: dict[str, Any]  #: scikit-learn's, which other threads and processes do not inherit.

    @staticmethod
    def of(base: Any, scoring: Any, has_weights: bool) -> "Scorer | None":
        if scoring is None:
            return None
        if not (isinstance(scoring, str) or callable(scoring)):
            raise ValueError(
                f"The 'scoring' parameter must be one name or one scorer; got {scoring!r}."
            )
        function, config = check_scoring(base, scoring), get_config()
        if config["enable_metadata_routing"] and hasattr(function, "get_metadata_routing"):
            requests = function.get_metadata_routing().score.requests
            if requests.get("sample_weight") is False:
                return Scorer(function, False, config)
        # scikit-learn's scorers all take weights, and hand them to a metric that may not.
        parameters = inspect.signature(getattr(function, "_score_func", function)).parameters
        takes_weights = "sample_weight" in parameters or any(
            parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
        )
        if has_weights and not takes_weights:
            warnings.warn(
                f"The scoring {function} does not support sample_weight, so the weights apply to "
                "the fits alone and every held-out sample counts the same.",
                stacklevel=4,
            )
        return Scorer(function, has_weights and takes_weights, config)


#: What a model says of held-out rows, for a caller that scores them itself.
Reader: TypeAlias = Callable[[Model, Data, _core.Runner], Floats]
#: The share of their greatest sum beyond which the coefficients count as all at their bounds.
_ALL_BOUND = 0.98


@dataclass
class Outcome:
    score: float
    seconds: float
    converged: bool
    #: A classifier whose rows are all at their bounds is not. Its intercept hangs on the classes'
    #: exact balance, and one more row would move it across the data.
    is_stable: bool
    outputs: Floats | None


@dataclass
class Fold:
    """The rows of a fold are cut out once, and serve every candidate."""

    X: Data
    y: Labels
    weights: Floats
    raw: Data  #: X as the caller gave it, for a scorer.
    train: Integers
    test: Integers
    #: The weight of each row's class in the accuracy; empty for none.
    importance: Floats = field(default_factory=lambda: NO_WEIGHTS)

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


@dataclass
class Climb:
    estimator: Any  #: The task's own.
    fold: Fold
    table: Floats | None  #: Kernel values between all the rows.
    costs: list[float]
    start: Model | None
    scorer: Scorer | None
    reader: Reader | None
    deadline: float

    def run(self, run: _core.Runner) -> tuple[list[Outcome], Model | None]:
        fold, estimator, model = self.fold, self.estimator, self.start
        outcomes: list[Outcome] = []
        if time.time() >= self.deadline:
            return outcomes, model
        weights = fold.weights_of(fold.train)
        y = fold.y[fold.train]
        if is_classifier(estimator):
            if len(classes := np.unique(y)) < 2:
                raise ValueError(
                    "A fold has only 1 class to train on; each class needs at least 2 samples."
                )
            estimator.set_params(class_weight=only_for(classes, estimator.class_weight))
        targets = estimator._read_targets(y, len(y), weights)
        training, queries = self._kernel_and_queries(weights, run)
        began = time.time()
        estimator.C, estimator.max_time = self.costs[0], max(1e-9, self.deadline - began)
        factors = [1, *(cost / self.costs[0] for cost in self.costs[1:])]
        task = targets.task(engine_parameters(estimator), weights, run)
        start = model.expansion if model else None
        fits = _core.fit_path(training.samples, training.kernel, task, start, factors)
        seconds = (time.time() - began) / len(fits)
        for cost, fit in zip(self.costs, fits, strict=True):
            if fit.status == _core.Status.time_limit:
                break
            estimator.C = cost
            model = training.model_of(fit.expansion)
            outputs = self.reader and self.reader(model, queries, run)
            score = np.nan if self.reader else self._score(model, fit, queries, targets, run)
            converged = fit.status == _core.Status.converged
            is_stable = _is_stable(model, cost, targets, weights)
            outcomes.append(Outcome(score, seconds, converged, is_stable, outputs))
        return outcomes, model and model.without_vectors()

    @property
    def _weighs_scores(self) -> bool:
        return self.scorer is None or self.scorer.gets_weights

    def _kernel_and_queries(
        self, weights: Floats, run: _core.Runner
    ) -> tuple[TrainingKernel, Data]:
        fold = self.fold
        table = fold.X if self.estimator.kernel == "precomputed" else self.table
        if table is None:
            kernel = settled_kernel(self.estimator, fold.X_train, weights, run)
            return training_kernel(kernel, fold.X_train), fold.X_test
        check_square(table)
        training = training_kernel("precomputed", MatrixPart(table, fold.train, fold.train))
        if self.scorer is not None:  # Which needs an array.
            return training, table[np.ix_(fold.test, fold.train)]
        return training, MatrixPart(table, fold.test, fold.train)

    def _score(
        self, model: Model, fit: _core.Fit, X: Data, targets: Targets, run: _core.Runner
    ) -> float:
        y, weights = self.fold.y[self.fold.test], self.fold.weights_of(self.fold.test)
        weighted = {"sample_weight": weights} if len(weights) and self._weighs_scores else {}
        if weighted and not weights.any():
            raise ValueError("All the held-out samples of a fold have zero weight.")
        if self.scorer is not None:
            self.estimator._model_ = model
            record(self.estimator, fit)
            if hasattr(X, "shape") and len(X.shape) == 2:
                self.estimator.n_features_in_ = X.shape[1]
            self.estimator.shape_fit_ = (len(self.fold.train), *getattr(X, "shape", ())[1:])
            if hasattr(self.fold.raw, "columns") and self.estimator.kernel != "precomputed":
                X = take_samples(self.fold.raw, self.fold.test)
                validate_data(self.estimator, X, skip_check_array=True)
            with config_context(**self.scorer.config):
                return float(self.scorer.function(self.estimator, X, y, **weighted))
        if targets.classes is None:
            return float(r2_score(y, model.decide(X, run)[:, 0], **weighted))
        right = targets.classes[model.classify(X, run)] == y
        weights = weighted.get("sample_weight", np.ones(len(y)))
        if len(self.fold.importance):
            weights = weights * self.fold.importance[self.fold.test]
        return float(right @ weights / weights.sum()) if weights.any() else np.nan


def _is_stable(model: Model, cost: float, targets: Targets, weights: Floats) -> bool:
    if targets.classes is None:
        return True
    sizes = np.bincount(targets.values.astype(int), weights if len(weights) else None)
    greatest = cost * (sizes @ targets.class_weights) * (len(sizes) - 1)
    return bool(np.abs(model.coefficients).sum() < _ALL_BOUND * greatest)
