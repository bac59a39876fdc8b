"""Preparation, search and model as one estimator on raw rows."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from smo._auto.budget import fitted_in_time, subsample
from smo._auto.columns import given_roles, judge
from smo._auto.importances import importances_of
from smo._auto.preparation import TablePreparation, preparation_from_state
from smo._auto.sparse import SparsePreparation
from smo._auto.streams import cells_as_text
from smo._auto.summary import summary_html, summary_of
from smo._auto.targets import targets_and_weights
from smo._device.rows import uses_torch
from smo._estimators.base import KernelMachine
from smo._estimators.stateful import StatefulEstimator, Stored
from smo._state import require
from smo._tables.column import Column
from smo._tables.matching import Schema, Target
from smo._tables.readings import Kind
from smo._tables.sources import column_of, table_of
from smo._tables.table import Table, counted
from smo._threads import lock_of
from smo._types import Data, Floats, Integers, Labels, Rows, Same
from smo._validation.parameters import check_parameters

#: With `verbose`, a fit of more rows than this shows its progress.
_LONG_FIT = 10_000


@dataclass(frozen=True)
class Examples:
    """The rows that have a target."""

    X: Table | Rows
    y: Labels  #: As they were given.
    numbers: Floats  #: Each one's value, or its class's number.
    weights: Floats
    strata: Integers  #: Class numbers, or zeros.
    present: Labels  #: Which of the given rows they are.
    groups: Labels | None  #: Numbered, for all the given rows.
    keys: Column | None  #: For all the given rows.


class Automatic(StatefulEstimator, ABC):
    """The parameters are ``smo.train``'s."""

    _stored: ClassVar[Stored] = {
        "preparation_": preparation_from_state,
        **dict.fromkeys(["estimator_", "rows_"]),
        "_notes_": None,  # For the summary: how the data was read, and what was left out.
        "_target_": None,  # Its name and place, if the target was a column of X.
    }
    _batch: ClassVar[Any]
    _incremental: ClassVar[Any]
    incremental: bool
    params: Mapping[str, Any] | None
    max_time: float | None
    ignore: Iterable[Hashable] | None
    kinds: Mapping[Hashable, str] | None
    key: Hashable | None
    verbose: bool
    groups: Hashable | None = None
    preparation_: TablePreparation | SparsePreparation
    estimator_: Any
    rows_: tuple[int, int]
    _target_: Target = None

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
        require(inner._formulation == self._batch._formulation, "models")
        inner._check_state()
        require(type(width) is int and width == inner.n_features_in_, "prepared columns")
        if self._target_ is not None:
            name, place = self._target_
            is_sound = isinstance(name, Hashable) and type(place) is int
            require(is_sound and 0 <= place <= self.n_features_in_, "target columns")
        require(len(self._schema().names) == self.n_features_in_, "columns")
        summary_of(self, with_importances=False)

    def fit(
        self: Same, X: Data, y: Any = None, sample_weight: Any = None, *, groups: Any = None
    ) -> Same:
        """Prepare the columns, search if asked, and fit on all rows that have a target."""
        self._fit_since(time.time(), X, y, sample_weight, groups)
        return self

    def _fit_since(
        self,
        began: float,
        X: Data,
        y: Any,
        sample_weight: Any,
        groups: Any = None,
        target: Target = None,
        share: float = 1,
    ) -> None:
        """It ends within that `share` of `max_time` from when the caller `began`."""
        check_parameters(self)
        with lock_of(self), self._refitting() as twin:
            X = X.tocsr() if sp.issparse(X) else table_of(X)
            twin._fit(X, y, sample_weight, groups, began + share * (self.max_time or math.inf))
            twin._target_ = target

    # What it says of itself.

    def summary(self) -> str:
        """Return a few lines on what was chosen, how well it did, and which columns matter."""
        check_is_fitted(self)
        return summary_of(self._snapshot())

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)

    def _repr_html_(self) -> str:
        return (
            summary_html(self._snapshot())
            if self.__sklearn_is_fitted__()
            else super()._repr_html_()
        )

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return dict(super()._repr_mimebundle_(**options))
        return {"text/plain": str(self), "text/html": self._repr_html_()}

    @property
    def feature_importances_(self) -> Floats:
        """For each column of X, its share in how far shuffling moves the decision values."""
        check_is_fitted(self)
        return importances_of(self._snapshot())

    # What depends on the task.

    @abstractmethod
    def _learn_targets(self, y: Column, weights: Floats) -> tuple[Labels, Labels, Floats]:
        """Settle how targets are read and encoded. Return `_read_targets`, and them as numbers."""

    @abstractmethod
    def _read_targets(self, y: Column) -> tuple[Labels, Labels]:
        """Which rows have a target, and those targets."""

    @abstractmethod
    def _encode(self, y: Labels) -> Labels:
        """The targets for the inner estimator."""

    def _screened(self, examples: Examples) -> Examples:
        """Without weight for any rows whose targets are mistakes. The preparation is ready."""
        return examples

    @abstractmethod
    def _choose(self, examples: Examples, deadline: float) -> dict[str, Any]:
        """The inner estimator's parameters. This may still change the preparation."""

    @abstractmethod
    def _after_fit(self, examples: Examples) -> None:
        """Learn what needs the fitted inner estimator."""

    def _given_targets(self, y: Any, sample_weight: Any, count: int) -> tuple[Column, Floats]:
        return targets_and_weights(y, sample_weight, count)

    # Reading.

    def _inner_class(self) -> Any:
        return self._incremental if self.incremental else self._batch

    def _schema(self) -> Schema:
        check_is_fitted(self)
        return self.preparation_.schema(self._target_)

    def _meeting(self, X: Data) -> tuple[Any, Rows]:
        """The model as it is now, whatever other threads do to it, and the prepared rows."""
        check_is_fitted(now := self._snapshot())
        if not now.estimator_.__sklearn_is_fitted__():
            raise NotFittedError("The model keeps no rows to predict from; add some first.")
        return now, now.preparation_.transform(X, now._target_)

    def _with_targets(self, X: Data, y: Any) -> tuple[Data, Any]:
        """With `y`, or else with X's own target column."""
        if y is None and self._target_ is not None and not is_outlier_detector(self):
            X = self._schema().table_of(X)
            if (y := self._schema().match(X)[1]) is None:
                raise ValueError(f"X lacks the target column {self._target_[0]!r}, and y is None.")
        return X, y

    # Fitting.

    def _fit(self, X: Data, y: Any, sample_weight: Any, groups: Any, deadline: float) -> None:
        self._notes_ = list(X.source.notes) if isinstance(X, Table) else []
        if self.key is not None and not self.incremental:
            raise ValueError("A 'key' is for forgetting rows, which needs incremental=True.")
        if uses_torch((self.params or {}).get("device", "cpu")):
            raise ValueError("smo.train cannot use a PyTorch device; SVC, SVCCV and the like can.")
        examples = self._examples(X, y, sample_weight, groups)
        self._prepare(examples)
        examples = self._screened(examples)
        is_weighted = sample_weight is not None or not examples.weights.all()
        params, count = self._choose(examples, deadline), len(examples.y)

        def fit(size: int, seconds: float | None) -> Any:
            X, y, weights = examples.X, examples.y, examples.weights
            if size < count:
                chosen = subsample(examples.strata, weights > 0, size)
                X, y, weights = X[chosen], y[chosen], weights[chosen]
            estimator = self._inner_class()().set_params(**params)
            passing = {"verbose": True} if self.verbose and size > _LONG_FIT else {}
            passing |= {} if seconds is None else {"max_time": seconds}  # type: ignore[dict-item]
            lasting = {name: vars(estimator)[name] for name in passing}
            fit_on = self.preparation_.transform(X), self._encode(y)
            estimator.set_params(**passing).fit(*fit_on, weights if is_weighted else None)
            return estimator.set_params(**lasting)

        # An incremental model must keep every row, however long that takes.
        self.estimator_ = fitted_in_time(fit, count, math.inf if self.incremental else deadline)
        fitted = count if self.incremental else self.estimator_.shape_fit_[0]
        if fitted < np.count_nonzero(examples.weights):
            self._notes_.append(f"Fitted {fitted:,} of the rows, as many as max_time allowed")
        self._after_fit(examples)

    def _examples(self, X: Data, y: Any, sample_weight: Any, groups: Any) -> Examples:
        column, weights = self._given_targets(y, sample_weight, X.shape[0])
        if not isinstance(X, Table):
            if self.ignore or self.kinds or (self.key, self.groups) != (None, None):
                raise ValueError(
                    "'ignore', 'kinds' and columns' names are for tables, and X is a sparse matrix."
                )
        elif self.groups is not None and groups is None:
            groups = X[X.name_of(self.groups)]
        if groups is not None:
            groups = np.unique(cells_as_text(column_of(groups)), return_inverse=True)[1]
            if len(groups) != len(column):
                raise ValueError(f"groups has {len(groups)} entries for {len(column)} rows.")
        keys = None if self.key is None else X[X.name_of(self.key)]
        present, y, numbers = self._learn_targets(column, weights)
        if not present.all():
            X, weights = X[np.flatnonzero(present)], weights[present]
        self.rows_ = (len(y), len(column))
        if absent := np.count_nonzero(weights == 0):
            self._notes_.append(f"Gave no weight to {counted(int(absent), 'row')}")
        X = X.without(X.spare_columns()) if isinstance(X, Table) else X
        strata = numbers.astype(int) if is_classifier(self) else np.zeros(len(y), int)
        return Examples(X, y, numbers, weights, strata, present, groups, keys)

    def _prepare(self, examples: Examples) -> None:
        """Rows without weight have no say in the preparation."""
        X, heavy = examples.X, np.flatnonzero(examples.weights)
        X = X if len(heavy) == X.shape[0] else X[heavy]
        self.n_features_in_ = X.shape[1]
        if not isinstance(X, Table):
            self.preparation_ = SparsePreparation.of(X, is_outlier_detector(self))
            return
        given = given_roles(X, self.ignore, self.kinds)
        for name, role in ((self.groups, "group"), (self.key, "key")):
            given |= {} if name is None else {X.name_of(name): role}
        # A stream leaves out a constant number, since nothing tells its scale.
        awaited: list[Kind] = ["category"] if self.incremental else []
        awaited += ["category", "number"] if is_outlier_detector(self) else []
        judged = judge(X, given, examples.numbers[heavy], is_classifier(self), awaited)
        self.preparation_ = TablePreparation.of(
            X, judged, examples.weights[heavy], is_outlier_detector(self)
        )
        if X.named:
            self.feature_names_in_ = np.fromiter(X.columns, object)


def require_rows(weights: Floats) -> None:
    """Those of the rows that have a target."""
    if len(weights) < 2:
        raise ValueError(f"At least 2 rows need a target; got {len(weights)} sample(s).")
    if not weights.any():
        raise ValueError("Invalid input - all samples have zero or negative weights.")


def require_target(present: Labels) -> None:
    if not present.any():
        raise ValueError("No row has a target.")
