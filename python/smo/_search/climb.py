"""One task of a search: some values of C, rising, on one fold."""

import inspect
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils.validation import validate_data

from smo import _core
from smo._engine.model import MatrixPart, Model, PrecomputedModel, StoredValues, fields_of
from smo._engine.training import (
    Targets,
    check_square,
    engine_parameters,
    record,
    settled_kernel,
    training_kernel,
)
from smo._search.sharing import Shared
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


class _Path(NamedTuple):
    """A fold as the engine takes it, and the way from a fit to a model and the held-out rows."""

    targets: Targets
    weights: Floats
    fit: Callable[..., list[_core.Fit]]
    meeting: Callable[[_core.Expansion], tuple[Model, Data]]


@dataclass
class Climb:
    estimator: Any  #: The task's own.
    fold: Fold
    shared: Shared | None
    costs: list[float]
    start: Model | None
    scorer: Scorer | None
    reader: Reader | None
    deadline: float

    def run(self, run: _core.Runner) -> tuple[list[Outcome], Model | None]:
        fold, estimator, start = self.fold, self.estimator, self.start
        outcomes: list[Outcome] = []
        if time.time() >= self.deadline:
            return outcomes, start
        weights = fold.weights_of(fold.train)
        y = fold.y[fold.train]
        if is_classifier(estimator):
            if len(classes := np.unique(y)) < 2:
                raise ValueError(
                    "A fold has only 1 class to train on; each class needs at least 2 samples."
                )
            estimator.set_params(class_weight=only_for(classes, estimator.class_weight))
        targets = estimator._read_targets(y, len(y), weights)
        path = (
            self._on_own_rows(targets, weights, run)
            if self.shared is None
            else self._on_all_rows(self.shared, targets, weights)
        )
        began = time.time()
        estimator.C, estimator.max_time = self.costs[0], max(1e-9, self.deadline - began)
        factors = [1, *(cost / self.costs[0] for cost in self.costs[1:])]
        task = path.targets.task(engine_parameters(estimator), path.weights, run)
        fits = path.fit(task, start.expansion if start else None, factors)
        seconds = (time.time() - began) / len(fits)
        for k, (cost, fit) in enumerate(zip(self.costs, fits, strict=True)):
            if fit.status == _core.Status.time_limit:
                break
            estimator.C = cost
            # Past some C the model stays as it is. The caller's scorer may look at C itself.
            if k == 0 or self.scorer is not None or not _are_same(fits[k - 1], fit):
                model, queries = path.meeting(fit.expansion)
                outputs = self.reader and self.reader(model, queries, run)
                score = np.nan if self.reader else self._score(model, fit, queries, targets, run)
            converged = fit.status == _core.Status.converged
            is_stable = _is_stable(model, cost, targets, weights)
            outcomes.append(Outcome(score, seconds, converged, is_stable, outputs))
        if outcomes:  # The coefficients alone are all that a warm start needs.
            parts = fields_of(fits[len(outcomes) - 1].expansion)
            start = PrecomputedModel(**parts, training_size=len(path.targets.values))
        return outcomes, start

    @property
    def _weighs_scores(self) -> bool:
        return self.scorer is None or self.scorer.gets_weights

    def _on_own_rows(self, targets: Targets, weights: Floats, run: _core.Runner) -> _Path:
        fold = self.fold
        if self.estimator.kernel != "precomputed":
            kernel = settled_kernel(self.estimator, fold.X_train, weights, run)
            training, queries = training_kernel(kernel, fold.X_train), fold.X_test
        else:
            check_square(fold.X)
            training = training_kernel("precomputed", MatrixPart(fold.X, fold.train, fold.train))
            queries = MatrixPart(fold.X, fold.test, fold.train)
            if self.scorer is not None:  # Which needs an array.
                queries = fold.X[np.ix_(fold.test, fold.train)]
        fit = partial(_core.fit_path, training.samples, training.kernel)
        return _Path(
            targets, weights, fit, lambda expansion: (training.model_of(expansion), queries)
        )

    def _on_all_rows(self, shared: Shared, targets: Targets, weights: Floats) -> _Path:
        """The held-out rows have no weight, and the target of some other row."""
        fold, count = self.fold, len(self.fold.y)
        places, spread = np.zeros(count, np.int64), np.zeros(count)
        places[fold.train] = np.arange(len(fold.train))
        spread[fold.train] = weights if len(weights) else 1

        def meeting(expansion: _core.Expansion) -> tuple[Model, Data]:
            values = shared.values(fold.test, expansion, self.estimator.tol)
            if self.scorer is None and values:  # The caller's scorer must get rows.
                stored = StoredValues(values, (len(fold.test), count))
                return PrecomputedModel(**fields_of(expansion), training_size=count), stored
            model = shared.training.model_of(expansion)
            return replace(model, support=places[model.support]), fold.X_test

        targets = replace(targets, values=targets.values[places])
        return _Path(targets, spread, shared.engine.fit_path, meeting)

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
            values = self.estimator._values(model.decide(X, run))
            return float(self.estimator._score(y, values, weighted.get("sample_weight")))
        right = targets.classes[model.classify(X, run)] == y
        right = right.all(axis=1) if model.has_tags else right
        weights = weighted.get("sample_weight", np.ones(len(y)))
        if len(self.fold.importance):
            weights = weights * self.fold.importance[self.fold.test]
        return float(right @ weights / weights.sum()) if weights.any() else np.nan


def _are_same(one: _core.Fit, other: _core.Fit) -> bool:
    return all(map(np.array_equal, one.expansion.arrays(), other.expansion.arrays()))


def _is_stable(model: Model, cost: float, targets: Targets, weights: Floats) -> bool:
    if targets.classes is None or model.has_tags:
        return True
    sizes = np.bincount(targets.values.astype(int), weights if len(weights) else None)
    greatest = cost * (sizes @ targets.class_weights) * (len(sizes) - 1)
    return bool(np.abs(model.coefficients).sum() < _ALL_BOUND * greatest)
