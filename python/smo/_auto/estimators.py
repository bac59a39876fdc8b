"""Preparation, search and model as one estimator on raw rows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import astuple, replace
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from smo._auto.columns import given_roles
from smo._auto.preparation import (
    SparsePreparation,
    TablePreparation,
    mean_and_scale,
    preparation_from_state,
)
from smo._auto.summary import summary_of
from smo._auto.targets import hits_of, targets_and_weights
from smo._estimators.base import KernelMachine
from smo._estimators.stateful import StatefulEstimator, Stored
from smo._incremental.estimators import IncrementalSVC, IncrementalSVR
from smo._search.estimators import SVCCV, SVRCV
from smo._state import require
from smo._tables.categories import places_of
from smo._tables.column import Column, cells_of
from smo._tables.labels import classes_of, label_text
from smo._tables.matching import Schema, Target
from smo._tables.numbers import look_like_numbers
from smo._tables.readings import Reading, kind_of, quantities_of
from smo._tables.sources import table_of
from smo._tables.table import Table, counted
from smo._threads import lock_of
from smo._types import Data, Floats, Integers, Labels, Rows, Same
from smo._validation.inputs import refuse_weights_as_classes
from smo._validation.parameters import check_parameters

#: Giving any of these settles the model, so there is no search.
MODEL_PARAMETERS = {"kernel", "C", "gamma", "degree", "coef0", "epsilon"}
_FOLDS = 5


class _Automatic(StatefulEstimator, ABC):
    """The parameters are ``smo.train``'s; with ``incremental``, ``partial_fit`` adds raw rows."""

    _stored: ClassVar[Stored] = {
        "preparation_": preparation_from_state,
        **dict.fromkeys(["estimator_", "search_", "rows_", "best_params_", "best_score_"]),
        "_notes_": None,  # For the summary: how the data was read, and what was left out.
        "_target_": None,  # Its name and place, if the target was a column of X.
    }
    _search: ClassVar[type[SVCCV] | type[SVRCV]]
    _incremental: ClassVar[type[IncrementalSVC] | type[IncrementalSVR]]
    tune: bool
    incremental: bool
    params: Mapping[str, Any] | None
    search_rows: int
    max_time: float | None
    ignore: Iterable[Hashable] | None
    kinds: Mapping[Hashable, str] | None
    preparation_: TablePreparation | SparsePreparation
    _target_: Target = None

    def __init__(
        self,
        *,
        tune: bool = True,
        params: Mapping[str, Any] | None = None,
        search_rows: int = 4000,
        max_time: float | None = None,
        incremental: bool = False,
        ignore: Iterable[Hashable] | None = None,
        kinds: Mapping[Hashable, str] | None = None,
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
        if self._target_ is not None:
            name, place = self._target_
            is_sound = isinstance(name, Hashable) and type(place) is int
            require(is_sound and 0 <= place <= self.n_features_in_, "target columns")
        require(len(self._schema().names) == self.n_features_in_, "columns")
        self.summary()

    def fit(self: Same, X: Data, y: Any, sample_weight: Any = None) -> Same:
        """Prepare the columns, search if asked, and fit on all rows that have a target."""
        check_parameters(self)
        with lock_of(self), self._refitting() as twin:
            twin._fit(X.tocsr() if sp.issparse(X) else table_of(X), y, sample_weight)
        return self

    def _add(self, X: Data, y: Any, sample_weight: Any) -> None:
        with lock_of(self):
            if not self.__sklearn_is_fitted__():
                self.fit(X, y, sample_weight)
                return
            rows, column, weights = self._labelled(X, y, sample_weight)
            present, targets = self._read_targets(column)
            _require_target(present)
            if not present.all():
                rows, weights = rows[np.flatnonzero(present)], weights[present]
            self.estimator_.partial_fit(rows, self._encode(targets), sample_weight=weights)
            self.rows_: tuple[int, int] = (
                self.rows_[0] + len(targets),
                self.rows_[1] + len(column),
            )

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)

    def summary(self) -> str:
        """Return a few lines on what was chosen, and how well it did."""
        check_is_fitted(self)
        return summary_of(self._snapshot())

    @abstractmethod
    def _learn_targets(self, y: Column, weights: Floats) -> tuple[Labels, Labels, Floats]:
        """Settle how targets are read and encoded. Return `_read_targets`, and them as numbers."""

    @abstractmethod
    def _read_targets(self, y: Column) -> tuple[Labels, Labels]:
        """Which rows have a target, and those targets."""

    @abstractmethod
    def _encode(self, y: Labels) -> Labels:
        """The targets for the inner estimator."""

    def _inner_class(self) -> Any:
        return self._incremental if self.incremental else self._search._plain

    def _inner_parameters(self, y: Labels) -> dict[str, Any]:
        return dict(self.params or {})

    def _schema(self) -> Schema:
        check_is_fitted(self)
        return self.preparation_.schema(self._target_)

    def _prepared(self, X: Data) -> Rows:
        check_is_fitted(self)
        return self.preparation_.transform(X, self._target_)

    def _labelled(self, X: Data, y: Any, sample_weight: Any) -> tuple[Rows, Column, Floats]:
        """Prepared rows, with their weights and with `y`, or else with X's own target column."""
        if y is None and self._target_ is not None:
            X = self._schema().table_of(X)
            if (y := self._schema().match(X)[1]) is None:
                raise ValueError(f"X lacks the target column {self._target_[0]!r}, and y is None.")
        rows = self._prepared(X)
        return rows, *targets_and_weights(y, sample_weight, rows.shape[0])

    def _fit(self, X: Table | Rows, y: Any, sample_weight: Any) -> None:
        column, weights = targets_and_weights(y, sample_weight, X.shape[0])
        present, y, numbers = self._learn_targets(column, weights)
        if not present.all():
            X, weights = X[np.flatnonzero(present)], weights[present]
        self.rows_ = (len(y), len(column))
        self._notes_ = list(X.source.notes) if isinstance(X, Table) else []
        if absent := np.count_nonzero(weights == 0):
            self._notes_.append(f"Gave no weight to {counted(int(absent), 'row')}")
        rows = self._prepare(X, numbers, weights)
        given = self._inner_parameters(y)
        y = self._encode(y)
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

    def _prepare(self, X: Table | Rows, numbers: Floats, weights: Floats) -> Rows:
        """Rows without weight have no say in the preparation."""
        heavy = np.flatnonzero(weights)
        if not isinstance(X, Table):
            if self.ignore or self.kinds:
                raise ValueError("'ignore' and 'kinds' are for tables, and X is a sparse matrix.")
            self.preparation_ = SparsePreparation.of(X if weights.all() else X[heavy])
            self.n_features_in_ = X.shape[1]
            return self.preparation_.transform(X)
        X = X.without(X.spare_columns())
        self.preparation_ = TablePreparation.of(
            X if weights.all() else X[heavy],
            given_roles(X, self.ignore, self.kinds),
            numbers[heavy],
            is_classifier(self),
            weights[heavy],
        )
        self.n_features_in_ = X.shape[1]
        if X.named:
            self.feature_names_in_ = np.fromiter(X.columns, object)
        return self.preparation_.transform(X)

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


def _require_rows(weights: Floats) -> None:
    """Those of the rows that have a target."""
    if len(weights) < 2:
        raise ValueError(f"At least 2 rows need a target; got {len(weights)} sample(s).")
    if not weights.any():
        raise ValueError("Invalid input - all samples have zero or negative weights.")


def _require_target(present: Labels) -> None:
    if not present.any():
        raise ValueError("No row has a target.")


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
        self: Same, X: Data, y: Any = None, classes: Any = None, sample_weight: Any = None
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

    def _learn_targets(self, y: Column, weights: Floats) -> tuple[Labels, Labels, Floats]:
        found = classes_of(y)
        present = found.numbers >= 0
        _require_rows(weights[present])
        if found.labels.dtype.kind == "f" and np.isinf(found.labels).any():
            raise ValueError("y contains NaN or infinity.")
        self._fractional_ = found.labels.dtype.kind == "f" and bool((found.labels % 1).any())
        numbers = found.numbers[present]
        return present, found.labels[numbers], numbers.astype(np.float64)

    def _read_targets(self, y: Column) -> tuple[Labels, Labels]:
        classes = self.classes_
        found = classes_of(y, classes)
        if len(classes) and (found.labels.dtype.kind in "OU") != (classes.dtype.kind in "OU"):
            words = np.delete(found.labels, found.known)
            word = words[look_like_numbers(cells_of(words)).argmin()]
            raise ValueError(f"The label {word!r} is no number, and the model's labels are.")
        present = found.numbers >= 0
        return present, found.labels[found.numbers[present]]

    def _inner_parameters(self, y: Labels) -> dict[str, Any]:
        """The keys of `class_weight` are matched to the classes as the labels of new rows are."""
        given = super()._inner_parameters(y)
        if isinstance(weights := given.get("class_weight"), Mapping):
            classes = np.array(list(set(y.tolist())), y.dtype)
            names = [label_text(label) for label in classes.tolist()]
            places = places_of([label_text(key) for key in weights], names).tolist()
            keys = [
                key if k < 0 else classes.tolist()[k]
                for key, k in zip(weights, places, strict=True)
            ]
            if self._fractional_:
                if unknown := [key for key, k in zip(weights, places, strict=True) if k < 0]:
                    raise ValueError(
                        f"class_weight has the label {unknown[0]!r}, which no row has."
                    )
                keys = self._encode(np.array(keys)).tolist()
            given["class_weight"] = dict(zip(keys, weights.values(), strict=True))
        return given

    def _encode(self, y: Labels) -> Labels:
        """Classifiers refuse fractions as labels, so those go in as their bit patterns."""
        return _ordered_bits(y.astype(np.float64).view(np.int64)) if self._fractional_ else y

    def _decode(self, labels: Labels) -> Labels:
        return _ordered_bits(labels).view(np.float64) if self._fractional_ else labels

    def predict(self, X: Data) -> Labels:
        """Return the class of each raw row."""
        rows = self._prepared(X)
        return self._decode(self.estimator_.predict(rows))

    def score(self, X: Data, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a target, which may be a column of X."""
        rows, column, weights = self._labelled(X, y, sample_weight)
        present, hits = hits_of(column, self.classes_, self._decode(self.estimator_.predict(rows)))
        _require_target(present)
        return float(np.average(hits[present], weights=weights[present]))

    def decision_function(self, X: Data) -> Floats:
        """Return the scores of each raw row, as ``SVC`` does."""
        rows = self._prepared(X)
        return np.asarray(self.estimator_.decision_function(rows))

    @available_if(lambda self: (self.params or {}).get("probability"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """Return the probability of each class, in the order of ``classes_``."""
        rows = self._prepared(X)
        return np.asarray(self.estimator_.predict_proba(rows))


class AutoRegressor(RegressorMixin, _Automatic):
    """What ``smo.train`` returns for regression."""

    __module__ = "smo"
    _stored: ClassVar[Stored] = dict.fromkeys(["target_mean_", "target_scale_", "_target_reading_"])
    _search = SVRCV
    _incremental = IncrementalSVR

    @available_if(lambda self: self.incremental)  # type: ignore[untyped-decorator]
    def partial_fit(self: Same, X: Data, y: Any = None, sample_weight: Any = None) -> Same:
        """Add raw rows. The preparation and the parameters stay those of the first fit."""
        self._add(X, y, sample_weight)
        return self

    def _check_state(self) -> None:
        super()._check_state()
        require(np.isfinite(self.target_mean_ + self.target_scale_), "target scales")
        Reading(*self._target_reading_)

    def _learn_targets(self, y: Column, weights: Floats) -> tuple[Labels, Labels, Floats]:
        y = replace(y, categorical=False)
        kind = kind_of(y)
        try:
            reading, values = quantities_of(y, "number" if kind == "category" else kind)
        except ValueError as error:
            raise ValueError(f"Regression needs a target of numbers. {error}") from None
        present = ~np.isnan(values)
        values, weights = values[present], weights[present]
        _require_rows(weights)
        self._target_reading_ = astuple(reading)
        heavy = weights > 0
        self.target_mean_, self.target_scale_ = mean_and_scale(values[heavy], weights[heavy])
        return present, values, values

    def _read_targets(self, y: Column) -> tuple[Labels, Labels]:
        values = Reading(*self._target_reading_).values(y)
        present = ~np.isnan(values)
        return present, values[present]

    def _encode(self, y: Labels) -> Labels:
        return (y - self.target_mean_) / self.target_scale_

    def _decode(self, values: Floats) -> Floats:
        return np.asarray(values * self.target_scale_ + self.target_mean_)

    def score(self, X: Data, y: Any = None, sample_weight: Any = None) -> float:
        """Return R^2 on the rows that have a target, which may be a column of X."""
        rows, column, weights = self._labelled(X, y, sample_weight)
        present, values = self._read_targets(column)
        _require_target(present)
        predicted = self._decode(self.estimator_.predict(rows))[present]
        return float(r2_score(values, predicted, sample_weight=weights[present]))

    def predict(self, X: Data) -> Floats:
        """Return the value for each raw row, in the target's own unit."""
        rows = self._prepared(X)
        return self._decode(self.estimator_.predict(rows))
