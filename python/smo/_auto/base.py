"""Preparation, search and model as one estimator on raw rows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils.validation import check_is_fitted

from smo._auto.columns import given_roles
from smo._auto.preparation import (
    SparsePreparation,
    TablePreparation,
    preparation_from_state,
)
from smo._auto.summary import summary_of
from smo._auto.targets import targets_and_weights
from smo._estimators.base import KernelMachine
from smo._estimators.stateful import StatefulEstimator, Stored
from smo._incremental.estimators import IncrementalSVC, IncrementalSVR
from smo._search.estimators import SVCCV, SVRCV
from smo._state import require
from smo._tables.column import Column
from smo._tables.matching import Schema, Target
from smo._tables.sources import table_of
from smo._tables.table import Table, counted
from smo._threads import lock_of
from smo._types import Data, Floats, Integers, Labels, Rows, Same
from smo._validation.parameters import check_parameters

#: Giving any of these settles the model, so there is no search.
MODEL_PARAMETERS = {"kernel", "C", "gamma", "degree", "coef0", "epsilon"}
_FOLDS = 5


class Automatic(StatefulEstimator, ABC):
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
            require_target(present)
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


def require_rows(weights: Floats) -> None:
    """Those of the rows that have a target."""
    if len(weights) < 2:
        raise ValueError(f"At least 2 rows need a target; got {len(weights)} sample(s).")
    if not weights.any():
        raise ValueError("Invalid input - all samples have zero or negative weights.")


def require_target(present: Labels) -> None:
    if not present.any():
        raise ValueError("No row has a target.")


def _subsample(strata: Integers, present: Labels, size: int) -> Integers:
    """About `size` rows: each class's share, but enough for every fold where it has them."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(present))
    order = order[np.argsort(strata[order], kind="stable")]
    counts = np.bincount(strata[order])
    ranks = np.arange(len(order)) - (counts.cumsum() - counts)[strata[order]]
    return np.sort(order[ranks < np.maximum(2 * _FOLDS, counts * size / len(order))[strata[order]]])
