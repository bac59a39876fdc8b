"""From a raw table to scaled numbers."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from smo._columns import Kind, as_numbers, as_text, columns_of, kind_of
from smo._types import Data, Floats, Labels, Rows

_MOST_CATEGORIES = 200  # In one column; the rarest share one code.


class TablePreparation:
    """Numbers get the median where missing, and unit variance. Text gets a column a value."""

    def fit(self, X: Data, y: Floats) -> Self:
        columns = columns_of(X)
        self.by_name = hasattr(X, "columns")
        self.kinds: dict[Hashable, Kind] = {
            name: kind_of(name, cells, y) for name, cells in columns.items()
        }
        if not self.named("number") and not self.named("text"):
            raise ValueError("X has no usable column: each is constant or an identifier.")
        self._numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        self._text = OneHotEncoder(
            handle_unknown="ignore", max_categories=_MOST_CATEGORIES, sparse_output=False
        )
        for step, cells in self._parts(columns):
            step.fit(cells)
        return self

    def transform(self, X: Data) -> Rows:
        columns = columns_of(X)
        if not (self.by_name and hasattr(X, "columns")):
            if len(columns) != len(self.kinds):
                raise ValueError(
                    f"X has {len(columns)} features, but the model is "
                    f"expecting {len(self.kinds)} features as input."
                )
            columns = dict(zip(self.kinds, columns.values(), strict=True))
        if lacking := [
            name for name in self.named("number") + self.named("text") if name not in columns
        ]:
            raise ValueError(f"X lacks the column {lacking[0]!r}, which the model uses.")
        return np.hstack([step.transform(cells) for step, cells in self._parts(columns)])

    def named(self, kind: Kind) -> list[Hashable]:
        return [name for name, found in self.kinds.items() if found == kind]

    def _parts(self, columns: dict[Hashable, Labels]) -> list[tuple[Any, Labels]]:
        numbers = [_numbers_in(name, columns[name]) for name in self.named("number")]
        text = [as_text(columns[name]) for name in self.named("text")]
        parts = [(self._numbers, numbers), (self._text, text)]
        return [(step, np.column_stack(cells)) for step, cells in parts if cells]


def _numbers_in(name: Hashable, cells: Labels) -> Floats:
    try:
        numbers = as_numbers(cells)
    except ValueError as error:
        raise ValueError(f"The column {name!r} should hold numbers: {error}.") from None
    if np.isinf(numbers).any():
        raise ValueError(f"The column {name!r} contains infinity.")
    return numbers


class SparsePreparation:
    """Each column is divided by its largest size, which keeps the zeros. Missing cells become 0."""

    def fit(self, X: Data, y: Floats) -> Self:
        X = _filled(X)
        # Only the columns that occur are looked at, since hashed features may number billions.
        self._columns, indices = np.unique(X.indices, return_inverse=True)
        compact = sp.csr_array((X.data, indices, X.indptr), shape=(X.shape[0], len(self._columns)))
        self._scales = MaxAbsScaler().fit(compact).scale_
        return self

    def transform(self, X: Data) -> Rows:
        X = _filled(X)
        places = np.minimum(np.searchsorted(self._columns, X.indices), len(self._columns) - 1)
        X.data *= (self._columns[places] == X.indices) / self._scales[places]
        return X

    def named(self, kind: Kind) -> list[Hashable]:
        return []


def _filled(X: Data) -> Rows:
    X = sp.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.data[np.isnan(X.data)] = 0
    return X
