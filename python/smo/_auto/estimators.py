"""Preparation, search and model as one estimator on raw rows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from smo._auto.columns import as_numbers
from smo._auto.preparation import SparsePreparation, TablePreparation, preparation_from_state
from smo._auto.targets import as_array, has_target
from smo._engine.model import indexable
from smo._estimators.base import KernelMachine
from smo._estimators.stateful import StatefulEstimator, Stored
from smo._incremental.estimators import IncrementalSVC, IncrementalSVR
from smo._search.estimators import SVCCV, SVRCV
from smo._state import require
from smo._threads import lock_of
from smo._types import Data, Floats, Integers, Labels, Same
from smo._validation.inputs import (
    checked_labels,
    checked_weights,
    count_samples,
    refuse_weights_as_classes,
    take_samples,
)
from smo._validation.parameters import check_parameters

#: Giving any of these settles the model, so there is no search.
MODEL_PARAMETERS = {"kernel", "C", "gamma", "degree", "coef0", "epsilon"}
_FOLDS = 5


class _Automatic(StatefulEstimator, ABC):
    """The parameters are ``smo.train``'s; with ``incremental``, ``partial_fit`` adds raw rows."""

    _stored: ClassVar[Stored] = {
        "preparation_": preparation_from_state,
        **dict.fromkeys(["estimator_", "search_", "rows_", "best_params_", "best_score_"]),
    }
    _search: ClassVar[type[SVCCV] | type[SVRCV]]
    _incremental: ClassVar[type[IncrementalSVC] | type[IncrementalSVR]]
    tune: bool
    incremental: bool
    params: Mapping[str, Any] | None
    search_rows: int
    max_time: float | None

    def __init__(
        self,
        *,
        tune: bool = True,
        params: Mapping[str, Any] | None = None,
        search_rows: int = 4000,
        max_time: float | None = None,
        incremental: bool = False,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in vars(self)

    def _check_state(self) -> None:
        super()._check_state()
        inner, width = self.estimator_, self.preparation_.checked_width()
        require(isinstance(inner, KernelMachine), "models")
        require(is_classifier(inner) == is_classifier(self), "models")
        inner._check_state()
        require(type(width) is int and width == inner.n_features_in_, "prepared columns")
        self.summary()

    def fit(self: Same, X: Data, y: Any, sample_weight: Any = None) -> Same:
        """Prepare the columns, search if asked, and fit on all rows that have a target."""
        check_parameters(self)
        with lock_of(self), self._refitting() as twin:
            twin._fit(indexable(X), y, sample_weight)
        return self

    def _add(self, X: Data, y: Any, sample_weight: Any) -> None:
        with lock_of(self):
            if not self.__sklearn_is_fitted__():
                self.fit(X, y, sample_weight)
                return
            X, y, weights, given = _with_targets(indexable(X), y, sample_weight)
            self.estimator_.partial_fit(self._prepared(X), self._encode(y), sample_weight=weights)
            self.rows_: tuple[int, int] = (self.rows_[0] + len(y), self.rows_[1] + given)

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)

    def summary(self) -> str:
        """Return a few lines on what was chosen, and how well it did."""
        check_is_fitted(self)
        used, given = self.rows_
        what = f"{len(self.estimator_.classes_)} classes" if is_classifier(self) else "regression"
        lines = [f"{type(self.estimator_).__name__} on {used:,} rows, {what}"]
        if used < given:
            lines.append(f"Left out {given - used:,} rows without a target")
        for kind, verb in [
            ("text", "Encoded text"),
            ("identifier", "Left out identifier"),
            ("constant", "Left out constant"),
        ]:
            if names := list(map(str, self.preparation_.named(kind))):  # type: ignore[arg-type]
                more = f" and {len(names) - 8} more" if len(names) > 8 else ""
                lines.append(f"{verb} columns: {', '.join(names[:8])}{more}")
        chosen = {"kernel": self.estimator_.kernel, "C": self.estimator_.C, **self.best_params_}
        shown = ", ".join(
            f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in chosen.items()
        )
        lines.append(f"Model: {shown}; {len(self.estimator_.support_):,} support vectors")
        if self.search_ is not None:
            measure = "accuracy" if is_classifier(self) else "R^2"
            lines.append(
                f"Cross-validated {measure}: {self.best_score_:.4f}, the best of "
                f"{len(self.search_.cv_results_['params'])} candidates "
                f"on {self.search_.best_estimator_.shape_fit_[0]:,} rows"
            )
        return "\n".join(lines)

    @abstractmethod
    def _learn_targets(self, y: Labels) -> Floats:
        """Settle how targets are encoded, and return them as plain numbers."""

    @abstractmethod
    def _encode(self, y: Labels) -> Labels:
        """The targets for the inner estimator."""

    def _inner_class(self) -> Any:
        return self._incremental if self.incremental else self._search._plain

    def _prepared(self, X: Data) -> Data:
        check_is_fitted(self)
        return self.preparation_.transform(X)

    def _fit(self, X: Data, y: Any, sample_weight: Any) -> None:
        X, y, weights, count = _with_targets(X, y, sample_weight)
        if len(y) < 2:
            raise ValueError(f"At least 2 rows need a target; got {len(y)} sample(s).")
        self.rows_ = (len(y), count)
        numbers = self._learn_targets(y)
        y = self._encode(y)
        self.preparation_ = (SparsePreparation if sp.issparse(X) else TablePreparation).of(
            X, numbers
        )
        self.n_features_in_ = X.shape[1] if hasattr(X, "shape") else len(X[0])
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.asarray(X.columns, object)
        rows = self.preparation_.transform(X)

        given = dict(self.params or {})
        self.estimator_: Any = self._inner_class()().set_params(**given)
        self.search_: Any = None
        self.best_params_, self.best_score_ = (
            {k: v for k, v in given.items() if k in MODEL_PARAMETERS},
            float("nan"),
        )
        if self.tune and not self.best_params_:
            self._tune(rows, y, numbers, weights, given)
        self.estimator_.set_params(**self.best_params_).fit(
            rows, y, None if sample_weight is None else weights
        )

    def _tune(
        self, rows: Data, y: Labels, numbers: Floats, weights: Floats, given: dict[str, Any]
    ) -> None:
        strata = numbers.astype(int) if is_classifier(self) else np.zeros(len(y), int)
        chosen = _subsample(strata, weights > 0, self.search_rows)
        sizes = np.sort(np.bincount(strata[chosen]))
        # Every fold must train on two classes, or be scored on two values.
        folds = min(_FOLDS, sizes[-2] if len(sizes) > 1 else sizes[0] // 2)
        if folds < 2 or (is_classifier(self) and len(sizes) < 2):
            return
        splitter = (StratifiedKFold if is_classifier(self) else KFold)(
            folds, shuffle=True, random_state=0
        )
        search = self._search(cv=splitter, max_time=self.max_time)
        search.set_params(
            **{k: v for k, v in given.items() if k in vars(search) and k != "probability"}
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            self.search_ = search.fit(rows[chosen], y[chosen], weights[chosen])
        self.best_params_, self.best_score_ = search.best_params_, search.best_score_


def _with_targets(X: Data, y: Any, sample_weight: Any) -> tuple[Data, Labels, Floats, int]:
    """The rows that have a target, their targets and weights, and how many rows there were."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y, count = column_or_1d(as_array(y), warn=True), count_samples(X)
    if len(y) != count:
        raise ValueError(f"X and y have inconsistent numbers of samples: {count} and {len(y)}.")
    weights = np.ones(count) if sample_weight is None else checked_weights(sample_weight, count)
    known = np.flatnonzero(has_target(y))
    if len(known) < count:
        X, y, weights = take_samples(X, known), y[known], weights[known]
    if y.dtype == object and len(y) and not isinstance(y[0], str):
        y = np.array(y.tolist())
        y = y.astype(str) if y.dtype == object else y  # Intervals and the like.
    return X, y, weights, count


def _subsample(strata: Integers, present: Labels, size: int) -> Integers:
    """About `size` rows: each class's share, but enough for every fold where it has them."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(present))
    order = order[np.argsort(strata[order], kind="stable")]
    counts = np.bincount(strata[order])
    ranks = np.arange(len(order)) - (counts.cumsum() - counts)[strata[order]]
    return np.sort(order[ranks < np.maximum(2 * _FOLDS, counts * size / len(order))[strata[order]]])


def _ordered_bits(bits: Labels) -> Labels:
    """Makes the bits of floats sort as the floats do. It is its own inverse."""
    return np.asarray(bits ^ ((bits >> 63) & np.iinfo(np.int64).max))


class AutoClassifier(ClassifierMixin, _Automatic):
    """What ``smo.train`` returns for classification."""

    __module__ = "smo"
    _stored: ClassVar[Stored] = {"_fractional_": None}
    _search = SVCCV
    _incremental = IncrementalSVC

    @available_if(lambda self: self.incremental)  # type: ignore[untyped-decorator]
    def partial_fit(
        self: Same, X: Data, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Same:
        """Add raw rows. The preparation and the parameters stay those of the first fit.

        ``classes`` is scikit-learn's convention, and not needed: a class may appear at any time.
        """
        refuse_weights_as_classes(classes, y, sample_weight)
        self._add(X, y, sample_weight)
        return self

    def _check_state(self) -> None:
        super()._check_state()
        require(self.classes_.ndim == 1, "classes")

    @property
    def classes_(self) -> Labels:
        return self._decode(self.estimator_.classes_)

    def _learn_targets(self, y: Labels) -> Floats:
        self._fractional_ = y.dtype.kind == "f" and bool((y % 1).any())
        return checked_labels(self._encode(y), len(y))[1].astype(np.float64)

    def _encode(self, y: Labels) -> Labels:
        """Classifiers refuse fractions as labels, so those go in as their bit patterns."""
        return _ordered_bits(y.astype(np.float64).view(np.int64)) if self._fractional_ else y

    def _decode(self, labels: Labels) -> Labels:
        return _ordered_bits(labels).view(np.float64) if self._fractional_ else labels

    def predict(self, X: Data) -> Labels:
        """Return the class of each raw row."""
        rows = self._prepared(X)
        return self._decode(self.estimator_.predict(rows))

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a target."""
        X, y, weights, _ = _with_targets(indexable(X), y, sample_weight)
        return float(np.average(self.predict(X) == y, weights=weights))

    def decision_function(self, X: Data) -> Floats:
        """Return the scores of each raw row, as ``SVC`` does."""
        rows = self._prepared(X)
        return np.asarray(self.estimator_.decision_function(rows))

    @available_if(lambda self: (self.params or {}).get("probability"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """Return the probability of each class, in the order of ``classes_``."""
        rows = self._prepared(X)
        return np.asarray(self.estimator_.predict_proba(rows))


def _quantities(y: Labels) -> Floats:
    try:
        values = as_numbers(y)
    except ValueError as error:
        raise ValueError(f"Regression needs a target of numbers: {error}.") from None
    if not np.isfinite(values).all():
        raise ValueError("y contains NaN or infinity.")
    return values


class AutoRegressor(RegressorMixin, _Automatic):
    """What ``smo.train`` returns for regression."""

    __module__ = "smo"
    _stored: ClassVar[Stored] = dict.fromkeys(["target_mean_", "target_scale_"])
    _search = SVRCV
    _incremental = IncrementalSVR

    @available_if(lambda self: self.incremental)  # type: ignore[untyped-decorator]
    def partial_fit(self: Same, X: Data, y: Any, sample_weight: Any = None) -> Same:
        """Add raw rows. The preparation and the parameters stay those of the first fit."""
        self._add(X, y, sample_weight)
        return self

    def _check_state(self) -> None:
        super()._check_state()
        require(np.isfinite(self.target_mean_ + self.target_scale_), "target scales")

    def _learn_targets(self, y: Labels) -> Floats:
        values = _quantities(y)
        self.target_mean_, self.target_scale_ = float(values.mean()), float(values.std()) or 1.0
        return values

    def _encode(self, y: Labels) -> Labels:
        return (_quantities(y) - self.target_mean_) / self.target_scale_

    def predict(self, X: Data) -> Floats:
        """Return the value for each raw row, in the target's own unit."""
        rows = self._prepared(X)
        return np.asarray(self.estimator_.predict(rows) * self.target_scale_ + self.target_mean_)
