"""Estimators that choose their kernel and its parameters by cross-validation."""

import math
import time
import warnings
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from smo._device.rows import placed_rows, uses_torch
from smo._engine.model import indexable, require_device_kernel
from smo._engine.training import takes_objects
from smo._estimators.classifiers import SVC
from smo._estimators.docstrings import documented
from smo._estimators.fit import BatchMachine
from smo._estimators.placed import PlacedEstimator
from smo._estimators.regressors import SVR
from smo._estimators.stateful import Stored
from smo._search.climb import Fold, Scorer
from smo._search.explore import Explorer, Scales, families_for, step_limit
from smo._search.trials import Trial, Trials, cv_results
from smo._state import require
from smo._types import Data, DeviceName, Floats, Labels, Same
from smo._validation.inputs import (
    NO_WEIGHTS,
    checked_columns,
    checked_labels,
    checked_tags,
    checked_values,
    checked_weights,
    class_weights_of,
    count_samples,
    has_columns,
    rows_of,
)
from smo._validation.parameters import check_parameters
from smo._validation.tensors import on_host

Grid = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]]

_ATTRIBUTES = """
best_params_, best_score_, best_index_, best_estimator_, cv_results_, n_splits_
    As in ``GridSearchCV``. The best estimator is fitted on all the data.
"""


class _Search(PlacedEstimator):
    _stored: ClassVar[Stored] = dict.fromkeys(
        [
            "best_estimator_",
            "best_params_",
            "best_score_",
            "best_index_",
            "cv_results_",
            "n_splits_",
        ]
    )
    _plain: ClassVar[type[BatchMachine]]
    param_grid: Grid | None
    kernels: Sequence[str] | None
    cv: Any
    scoring: Any
    max_time: float | None
    verbose: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not uses_torch(self.device)
        with suppress(TypeError, ValueError):  # fit will say what is wrong with a bad grid.
            kernels = [p.get("kernel") for p in ParameterGrid(self.param_grid)]
            tags.input_tags.pairwise = all(k == "precomputed" for k in kernels)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "best_estimator_" in vars(self)

    def _check_state(self) -> None:
        super()._check_state()
        best = self.best_estimator_
        require(type(best) is self._plain and best.__sklearn_is_fitted__(), "models")
        best._check_state()

    def fit(self: Same, X: Data, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Same:
        """Search, and fit the best candidate on all the data. ``groups`` goes to the splitter."""
        check_parameters(self)
        with self._refitting() as twin:
            twin._search(X, y, sample_weight, groups)
        return self

    def get_metadata_routing(self) -> Any:
        """What ``fit`` asks for under metadata routing: ``groups`` if its splitter does."""
        request = super().get_metadata_routing()  # Made anew for each call.
        if request.fit.requests.get("groups") is None:
            alias = get_routing_for_object(self.cv).split.requests.get("groups")
            request.fit.add_request(param="groups", alias=alias or False)
        return request

    def predict(self, X: Data) -> Labels:
        """Predict with the best estimator."""
        return np.asarray(self._best.predict(X))

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """Score the best estimator by ``scoring``."""
        best = self._best
        if self.scoring is None:
            return float(best.score(X, y, sample_weight))
        scorer = Scorer.of(best, self.scoring, sample_weight is not None)
        assert scorer is not None
        y, sample_weight = on_host(y), on_host(sample_weight)
        weighted = {"sample_weight": sample_weight} if scorer.gets_weights else {}
        return float(scorer.function(best, X, y, **weighted))

    @property
    def n_features_in_(self) -> int:
        return int(self._best.n_features_in_)

    @property
    def n_outputs_(self) -> int:
        return int(self._best.n_outputs_)

    @property
    def feature_names_in_(self) -> Labels:
        return np.asarray(self._best.feature_names_in_)

    @property
    def _best(self) -> Any:
        """The best estimator, on this one's device."""
        check_is_fitted(self)
        best = self.best_estimator_
        if best.device != self.device:
            best = best._twin(afresh=False)
            best.device = self.device
        return best

    def _base(self) -> Any:
        """The plain estimator, with the parameters that it shares with this one."""
        base = self._plain()
        shared = vars(base).keys() & vars(self).keys() - {"max_time", "verbose"}
        return base.set_params(**{name: vars(self)[name] for name in shared})

    def _search(self, X: Data, y: Any, sample_weight: Any, groups: Any) -> None:
        grid = None if self.param_grid is None else list(ParameterGrid(self.param_grid))
        if grid is not None and self.kernels is not None:
            raise ValueError("'kernels' is for a search without a grid; name them in 'param_grid'.")
        if grid == []:
            raise ValueError("The 'param_grid' parameter holds no candidates.")
        objects = grid is not None and all(takes_objects(p.get("kernel")) for p in grid)
        if any("device" in params for params in grid or ()):
            raise ValueError("'device' is a parameter of the search, and not of its candidates.")
        if uses_torch(self.device):
            for params in grid or ():
                require_device_kernel(params.get("kernel", "rbf"))
            rows = placed_rows(self, X, reset=None)
        else:
            rows = indexable(X) if objects else rows_of(X, finite=True)
        count = count_samples(rows)
        if has_columns(y):
            y = (checked_tags if is_classifier(self) else checked_columns)(y, count)
        elif is_classifier(self):
            classes, numbers = checked_labels(y, count)
            y = classes[numbers]
        else:
            y = checked_values(y, count)
        weights = checked_weights(sample_weight, count)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        splits = splitter.split(rows, y, on_host(groups))

        base, importance = self._base(), NO_WEIGHTS
        if not objects and hasattr(X, "columns"):
            base._names = np.asarray(X.columns, object)  # For kernels that choose columns by name.
        if is_classifier(self) and y.ndim == 1:
            # Folds pass over the classes that they lack, so this is checked here.
            factors = class_weights_of(base.class_weight, classes, numbers, weights)
            importance = NO_WEIGHTS if base.class_weight is None else factors[numbers]
        if is_classifier(self) and self.scoring is None:
            base.probability = False  # Accuracy has no use for them.
        if grid is None:
            base.max_iter = step_limit(count)
        scorer = Scorer.of(base, self.scoring, len(weights) > 0)
        with tqdm(total=0, desc=type(self).__name__, unit="fit", disable=not self.verbose) as bar:
            places = np.arange(count)
            folds = [Fold(rows, y, weights, X, places[a], places[b], importance) for a, b in splits]
            trials = Trials(base, folds, scorer, time.time() + (self.max_time or math.inf), bar)
            if grid is None:
                spread = None if is_classifier(self) else float(np.std(y, axis=0).mean()) or 1.0
                on_this_host = rows_of(rows, finite=uses_torch(self.device))
                scales = Scales.of(on_this_host, spread, weights, importance)
                best = Explorer(trials, scales, families_for(self.kernels, {}), {}).run()
                done = trials.done
            else:
                done = _run_grid(trials, grid)
                best = max(done, key=lambda t: t.score, default=None)
        if best is None:
            raise TimeoutError(
                f"max_time={self.max_time} ended the search before it had scored one candidate."
            )
        if best.score == -np.inf:
            raise ValueError(
                "No candidate has a defined score: the folds may be too small for this scoring."
            )
        self._report(done, best, len(grid or done))
        self.best_estimator_ = self._base().set_params(**clone(best.params, safe=False))
        self.best_estimator_.fit(X, y, sample_weight)

    def _report(self, done: list[Trial], best: Trial, planned: int) -> None:
        if len(done) < planned:
            warnings.warn(
                f"max_time={self.max_time} left time for {len(done)} of {planned} candidates.",
                stacklevel=4,
            )
        if self.param_grid is not None and (stopped := [t.params for t in done if not t.converged]):
            warnings.warn(
                f"{len(stopped)} candidates did not converge on some fold, first {stopped[0]}.",
                ConvergenceWarning,
                stacklevel=4,
            )
        self._take_results(cv_results(done), done.index(best))

    def _take_results(self, results: dict[str, Any], best: int) -> None:
        self.cv_results_, self.best_index_ = results, best
        self.best_params_ = results["params"][best]
        self.best_score_ = float(results["mean_test_score"][best])
        self.n_splits_ = sum(name.startswith("split") for name in results)


def _run_grid(trials: Trials, grid: list[dict[str, Any]]) -> list[Trial]:
    """The trials that there was time for, in the grid's order."""
    planned = [Trial(params) for params in grid]
    paths: dict[Hashable, list[Trial]] = {}
    for trial in planned:
        # Values that cannot be compared, such as kernels, are the same if they are the same object.
        key = tuple(
            (name, value if np.isscalar(value) else id(value))
            for name, value in trial.params.items()
            if name != "C"
        )
        on_path = trial.params.get("C", np.inf) != np.inf and "max_iter" not in trial.params
        paths.setdefault((key, None if on_path else id(trial)), []).append(trial)
    trials.run(paths)
    return [trial for trial in planned if len(trial.scores) == trials.fold_count]


@documented(
    """
    >>> from sklearn.datasets import make_circles
    >>> from smo import SVCCV
    >>> search = SVCCV().fit(*make_circles(noise=0.02, random_state=0))
    >>> search.best_params_["kernel"], search.best_score_
    ('rbf', 1.0)
""",
    _ATTRIBUTES,
)
class SVCCV(ClassifierMixin, _Search):
    """An SVC whose kernel and parameters are chosen by cross-validation."""

    __module__ = "smo"
    _plain = SVC
    score = _Search.score

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def __init__(
        self,
        param_grid: Grid | None = None,
        *,
        kernels: Sequence[str] | None = None,
        cv: Any = None,
        scoring: Any = None,
        class_weight: Mapping[Any, float] | str | None = None,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        device: DeviceName = "cpu",
    ) -> None:
        self._store(locals())

    @property
    def classes_(self) -> Labels:
        return np.asarray(self._best.classes_)

    def decision_function(self, X: Data) -> Floats:
        """The best estimator's scores."""
        return np.asarray(self._best.decision_function(X))

    def _offers_probabilities(self) -> bool:
        return hasattr(getattr(self, "best_estimator_", None) or self._base(), "predict_proba")

    @available_if(_offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """The best estimator's probabilities."""
        return np.asarray(self._best.predict_proba(X))


@documented(
    """
    >>> from smo import SVRCV
    >>> X = [[k % 7, k % 5] for k in range(70)]
    >>> SVRCV().fit(X, [a * b for a, b in X]).best_score_ > 0.98
    True
""",
    _ATTRIBUTES,
)
class SVRCV(RegressorMixin, _Search):
    """An SVR whose kernel and parameters are chosen by cross-validation."""

    __module__ = "smo"
    _plain = SVR
    score = _Search.score

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def __init__(
        self,
        param_grid: Grid | None = None,
        *,
        kernels: Sequence[str] | None = None,
        cv: Any = None,
        scoring: Any = None,
        quantile: float | Sequence[float] | None = None,
        tol: float = 1e-3,
        cache_size: float = 200,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        device: DeviceName = "cpu",
    ) -> None:
        self._store(locals())
