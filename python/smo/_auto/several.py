"""Several targets of one table, each with the model that suits it."""

import time
from collections.abc import Hashable
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from smo._auto.supervised import Supervised
from smo._estimators.stateful import StatefulEstimator, Stored
from smo._state import require
from smo._tables.column import Column
from smo._tables.sources import table_of
from smo._tables.table import Table
from smo._types import Data, Labels, Same


class AutoMultiTarget(StatefulEstimator):
    """What ``smo.train`` returns for several targets: ``models_`` has a model for each."""

    __module__ = "smo"
    _stored: ClassVar[Stored] = dict.fromkeys(["models_", "targets_", "_places_"])
    models_: list[Any]
    targets_: list[Hashable]  #: Their names, or their numbers among the columns of y.
    _places_: list[int] | None = None  # Among the columns of X, if that held them.

    def __sklearn_is_fitted__(self) -> bool:
        return "models_" in vars(self)

    def _check_state(self) -> None:
        super()._check_state()
        require(type(self.models_) is list and type(self.targets_) is list, "targets")
        require(len(self.models_) == len(self.targets_) > 0, "targets")
        for model in self.models_:
            require(isinstance(model, Supervised), "models")
            model._check_state()
        if (places := self._places_) is not None:
            width = self.n_features_in_ + self.n_outputs_
            require(type(places) is list and len(places) == self.n_outputs_, "target columns")
            require(all(type(k) is int and 0 <= k < width for k in places), "target columns")

    def _for_workers(self) -> Self:
        twin = super()._for_workers()
        twin.models_ = [model._for_workers() for model in twin.models_]
        return twin

    def fit(self: Same, X: Data, y: Any, sample_weight: Any = None) -> Same:
        """Train again with the same options, on features X and a column of y for each target."""
        if not self.__sklearn_is_fitted__():
            raise ValueError("An AutoMultiTarget comes from smo.train(table, target=[...]).")
        began = time.time()
        X = X if sp.issparse(X) else table_of(X)
        with self._refitting(afresh=False) as twin:
            twin.models_ = [clone(model) for model in self.models_]
            for k, (model, own) in enumerate(zip(twin.models_, self._columns(y), strict=True)):
                model._fit_since(began, X, own, sample_weight, share=(k + 1) / self.n_outputs_)
            twin._places_ = None
        return self

    @property
    def n_outputs_(self) -> int:
        return len(self.models_)

    @property
    def n_features_in_(self) -> int:
        return int(self.models_[0].n_features_in_)

    @property
    def feature_names_in_(self) -> Labels:
        return np.asarray(self.models_[0].feature_names_in_)

    def predict(self, X: Data) -> Labels:
        """Return a column for each target: of objects, unless all have one kind of value."""
        check_is_fitted(self)
        each = zip(self.models_, self._views(X), strict=True)
        columns = [model.predict(view) for model, view in each]
        is_mixed = len({column.dtype.kind for column in columns}) > 1
        return np.column_stack([own.astype(object) if is_mixed else own for own in columns])

    def score(self, X: Data, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean of the models' scores. Without `y`, X has the targets' columns."""
        check_is_fitted(self)
        columns = [None] * self.n_outputs_ if y is None else self._columns(y)
        each = zip(self.models_, self._views(X), columns, strict=True)
        return float(np.mean([model.score(view, own, sample_weight) for model, view, own in each]))

    def summary(self) -> str:
        """Return the summary of each model."""
        check_is_fitted(self)
        return "\n\n".join(model.summary() for model in self.models_)

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)

    def _views(self, X: Data) -> list[Data]:
        """X for each model, which knows of no other target. A file or a stream is read once."""
        count, places = self.n_outputs_, self._places_
        if sp.issparse(X) or (places is None and hasattr(X, "shape")):
            return [X] * count
        schema = self.models_[0]._schema()
        table = schema.table_of(X)
        if places is None or (table.named and schema.by_name):
            return [table] * count
        names, width = table.columns, len(schema.names)
        filled = len(names) - len(table.spare_columns())
        if filled <= width + count <= len(names):
            return [table.without([names[k] for k in places if k != own]) for own in places]
        if filled > width:
            raise ValueError(
                f"X has {filled} columns, but the model takes {width}, or {width + count} with "
                "its targets."
            )
        return [table] * count

    def _columns(self, y: Any) -> list[Column]:
        """By name if y has the targets' names, and otherwise in the order of the targets."""
        found = targets_table(y)
        if len(found.columns) != self.n_outputs_:
            raise ValueError(f"y has {len(found.columns)} columns, for {self.n_outputs_} targets.")
        is_named = found.named and all(name in found.columns for name in self.targets_)
        return [found[name] for name in (self.targets_ if is_named else found.columns)]


def targets_table(y: Any) -> Table:
    return table_of(y.toarray() if hasattr(y, "toarray") else y)
