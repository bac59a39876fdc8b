"""Adding rows to a table model, and forgetting them."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from smo._auto.base import Automatic, Examples, require_target
from smo._auto.preparation import TablePreparation
from smo._auto.streams import Register, with_new_values, without_lost_values
from smo._estimators.stateful import Stored
from smo._state import require
from smo._tables.matching import column_in
from smo._threads import lock_of
from smo._types import Data, Integers, Same


class Updatable(Automatic):
    """With ``incremental``, rows can be added and forgotten."""

    _stored: ClassVar[Stored] = {"_register_": lambda state: Register(**state)}

    def _check_state(self) -> None:
        super()._check_state()
        require(self._register_.is_sound(), "ids")

    @property
    def sample_ids_(self) -> Integers:
        """The ids of the rows that an incremental model keeps: their places among all given."""
        now = self._snapshot()
        return now._register_.ids_of(now.estimator_.sample_ids_)

    def _after_fit(self, examples: Examples) -> None:
        self._register_ = Register()
        if self.incremental:
            self._register_ = self._register_.extended(0, examples.present, examples.keys)
            self._follow()

    def _after_update(self) -> None:
        """Follow the inner estimator, whose rows have changed."""

    def _add(self, X: Data, y: Any, sample_weight: Any) -> None:
        with lock_of(self):
            if not self.__sklearn_is_fitted__():
                self.fit(X, y, sample_weight)
                return
            with self._refitting(afresh=False) as twin:
                twin.estimator_ = self.estimator_._twin(afresh=False)
                twin._add_rows(*self._with_targets(X, y), sample_weight)

    def _add_rows(self, X: Data, y: Any, sample_weight: Any) -> None:
        preparation, keys = self.preparation_, None
        if isinstance(preparation, TablePreparation) and (
            preparation.vocabularies or preparation.named("key")
        ):
            X = self._schema().table_of(X)
            columns = self._schema().match(X)[0]
            column, weights = self._given_targets(y, sample_weight, len(X))
            present, targets = self._read_targets(column)
            keys = next((column_in(columns, name) for name in preparation.named("key")), None)
            self.preparation_, self.estimator_ = with_new_values(
                preparation, self.estimator_, columns, weights * present
            )
            rows = self.preparation_.transform(X, self._target_)
        else:  # Numbers alone need no table.
            rows = preparation.transform(X, self._target_)
            column, weights = self._given_targets(y, sample_weight, rows.shape[0])
            present, targets = self._read_targets(column)
        require_target(present)
        if not present.all():
            rows, weights = rows[np.flatnonzero(present)], weights[present]
        self._register_ = self._register_.extended(self.estimator_.n_samples_seen_, present, keys)
        self.estimator_.partial_fit(rows, self._encode(targets), sample_weight=weights)
        self.rows_ = (self.rows_[0] + len(targets), self.rows_[1] + len(column))
        self._follow()

    @available_if(lambda self: self.incremental)  # type: ignore[untyped-decorator]
    def forget(self: Same, ids: Any = None, *, keys: Any = None) -> Same:
        """Remove rows by id, or all those with some values of the key column.

        A row's id is its place among all the rows given so far, from 0. None of its cells stays in
        the model. If this raises, nothing is removed.
        """
        if (ids is None) == (keys is None):
            raise ValueError("Give the rows to forget either as ids or as keys=, and not both.")
        with lock_of(self), self._refitting(afresh=False) as twin:
            check_is_fitted(self)
            if keys is None:
                leaving = self._register_.inner_ids(ids, self.estimator_.sample_ids_)
            elif self.key is None:
                raise ValueError("The model has no key column; name one when you train it.")
            else:
                leaving = self._register_.inner_ids_of_keys(keys)
            twin.estimator_ = self.estimator_._twin(afresh=False).forget(leaving)
            twin._follow()
        return self

    def _follow(self) -> None:
        """Drop whatever belongs only to rows that the inner estimator no longer has."""
        if self.estimator_.last_update_.forgotten:
            if len(self._register_.keys):
                self._register_ = self._register_.narrowed(self.estimator_.sample_ids_)
            if isinstance(self.preparation_, TablePreparation) and self.preparation_.vocabularies:
                self.preparation_, self.estimator_ = without_lost_values(
                    self.preparation_, self.estimator_
                )
        self._after_update()
