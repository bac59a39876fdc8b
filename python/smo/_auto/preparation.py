"""From a raw table to scaled numbers. A fitted preparation is plain data that can be saved."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from smo._auto.columns import Kind, as_categories, as_numbers, columns_of, kinds_of
from smo._incremental.store import positions_in
from smo._state import State
from smo._types import Data, Floats, Integers, Labels, Rows
from smo._validation.inputs import occupied_columns

_MOST_CATEGORIES = 200  # In one column. Rarer values count as never seen.


@dataclass(frozen=True)
class TablePreparation:
    """Numbers get the median where missing, and unit variance. Text gets a column a value."""

    kinds: dict[Hashable, Kind]
    by_name: bool
    medians: Floats
    means: Floats
    scales: Floats
    categories: list[list[str]]

    @classmethod
    def of(cls, X: Data, y: Floats) -> Self:
        columns = columns_of(X)
        kinds = kinds_of(X, y)
        numbers = [_numbers_in(name, columns[name]) for name in kinds if kinds[name] == "number"]
        counts = [Counter(as_categories(columns[name])) for name in kinds if kinds[name] == "text"]
        if not numbers and not counts:
            raise ValueError("X has no usable column: each is constant or an identifier.")
        medians = means = scales = np.empty(0)
        if numbers:
            imputer = SimpleImputer(strategy="median")
            scaler = StandardScaler().fit(imputer.fit_transform(np.column_stack(numbers)))
            medians, means, scales = imputer.statistics_, scaler.mean_, scaler.scale_
        categories = [
            sorted(word for word, _ in seen.most_common(_MOST_CATEGORIES)) for seen in counts
        ]
        return cls(kinds, hasattr(X, "columns"), medians, means, scales, categories)

    def to_state(self) -> State:
        return {"kind": "table", **vars(self)}

    def transform(self, X: Data) -> Rows:
        columns = columns_of(X.toarray() if sp.issparse(X) else X)
        if not (self.by_name and hasattr(X, "columns")):
            if len(columns) != len(self.kinds):
                raise ValueError(
                    f"X has {len(columns)} columns, but the model takes {len(self.kinds)}."
                )
            columns = dict(zip(self.kinds, columns.values(), strict=True))
        if lacking := [n for n in self.named("number") + self.named("text") if n not in columns]:
            raise ValueError(f"X lacks the column {lacking[0]!r}, which the model uses.")
        parts = []
        if names := self.named("number"):
            numbers = np.column_stack([_numbers_in(name, columns[name]) for name in names])
            parts.append(
                (np.where(np.isnan(numbers), self.medians, numbers) - self.means) / self.scales
            )
        if names := self.named("text"):
            encoder = OneHotEncoder(
                categories=self.categories, handle_unknown="ignore", sparse_output=False
            )
            parts.append(
                encoder.fit_transform(np.column_stack([as_categories(columns[n]) for n in names]))
            )
        return np.hstack(parts)

    def named(self, kind: Kind) -> list[Hashable]:
        return [name for name, found in self.kinds.items() if found == kind]

    def checked_width(self) -> int:
        """The number of prepared columns, or -1 if the parts do not fit together."""
        numbers = np.array([self.medians, self.means, self.scales], dtype=np.float64)
        sound = (
            numbers.shape == (3, len(self.named("number")))
            and np.isfinite(numbers).all()
            and (numbers[2] > 0).all()
        )
        sound = sound and len(self.categories) == len(self.named("text"))
        sound = sound and all(words == sorted(set(map(str, words))) for words in self.categories)
        return numbers.shape[1] + sum(map(len, self.categories)) if sound else -1


def _numbers_in(name: Hashable, cells: Labels) -> Floats:
    try:
        numbers = as_numbers(cells)
    except ValueError as error:
        raise ValueError(f"The column {name!r} should hold numbers: {error}.") from None
    if np.isinf(numbers).any():
        raise ValueError(f"The column {name!r} contains infinity.")
    return numbers


@dataclass(frozen=True)
class SparsePreparation:
    """Each column is divided by its largest size, which keeps the zeros. Missing cells become 0."""

    width: int
    columns: Integers  #: Those that held a value in training, rising.
    scales: Floats

    @classmethod
    def of(cls, X: Data, y: Floats) -> Self:
        columns, compact = occupied_columns(_filled(X))
        if len(columns) == 0:
            raise ValueError("X has no usable column: all its values are zero.")
        return cls(X.shape[1], columns, MaxAbsScaler().fit(compact).scale_)

    def to_state(self) -> State:
        return {"kind": "sparse", **vars(self)}

    def transform(self, X: Data) -> Rows:
        X = _filled(X)
        X.data /= np.r_[self.scales, np.inf][positions_in(self.columns, X.indices)]
        return X

    def named(self, kind: Kind) -> list[Hashable]:
        return []

    def checked_width(self) -> int:
        sound = (
            self.columns.shape == self.scales.shape
            and (np.diff(self.columns) > 0).all()
            and (self.scales > 0).all()
        )
        return self.width if sound else -1


def preparation_from_state(state: State) -> TablePreparation | SparsePreparation:
    values = dict(state)
    kinds: dict[str, type[TablePreparation | SparsePreparation]] = {
        "table": TablePreparation,
        "sparse": SparsePreparation,
    }
    return kinds[values.pop("kind")](**values)


def _filled(X: Data) -> Rows:
    X = sp.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.data[np.isnan(X.data)] = 0
    return X
