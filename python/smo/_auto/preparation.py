"""From a raw table to scaled numbers. A fitted preparation is plain data that can be saved."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import MaxAbsScaler

from smo._auto.columns import Role, judge
from smo._incremental.store import positions_in
from smo._state import State
from smo._tables.categories import category_counts, category_numbers
from smo._tables.matching import Schema, Target, as_matrix, column_in
from smo._tables.readings import Reading
from smo._tables.table import Table
from smo._types import Data, Floats, Integers, Rows
from smo._validation.inputs import occupied_columns

_MOST_CATEGORIES = 200  # In one column. Rarer values count as never seen.
#: Rows are sparse if they are this wide, and at most this share of each can be other than zero.
_SPARSE_WIDTH, _SPARSE_SHARE = 64, 1 / 8
_FEW_ROWS = 100  # Beyond these, making a table costs little beside the rest.


@dataclass(frozen=True)
class TablePreparation:
    """Quantities get the median where missing, and unit variance. Each category gets a column."""

    roles: dict[Hashable, Role]
    by_name: bool
    readings: dict[Hashable, Reading]  #: Of the quantities, which the three arrays are about.
    medians: Floats
    means: Floats
    scales: Floats
    categories: dict[Hashable, list[str]]
    sparse: bool

    @classmethod
    def of(
        cls, table: Table, given: Mapping[Hashable, str], y: Floats, classify: bool, weights: Floats
    ) -> Self:
        """See `judge`. The weights are positive."""
        judged = judge(table, given, y, classify)
        readings = {name: c.reading for name, c in judged.items() if c.reading is not None}
        statistics = [
            _statistics(c.values, weights) for c in judged.values() if c.values is not None
        ]
        categories = {
            name: sorted(
                key
                for key, _ in category_counts(table[name], weights).most_common(_MOST_CATEGORIES)
            )
            for name, column in judged.items()
            if column.role == "category"
        }
        if not readings and not categories:
            raise ValueError("X has no usable column: each is constant, an identifier or ignored.")
        width = len(readings) + sum(map(len, categories.values()))
        sparse = width > _SPARSE_WIDTH and len(readings) + len(categories) <= _SPARSE_SHARE * width
        medians, means, scales = np.reshape(statistics, (-1, 3)).T.copy()
        roles = {name: column.role for name, column in judged.items()}
        return cls(roles, table.named, readings, medians, means, scales, categories, sparse)

    def to_state(self) -> State:
        state = {name: getattr(self, name) for name in self.__dataclass_fields__}
        readings = {name: astuple(reading) for name, reading in self.readings.items()}
        return {"kind": "table", **state, "readings": readings}

    @classmethod
    def from_state(cls, readings: dict[Hashable, Any], **others: Any) -> Self:
        return cls(readings={name: Reading(*parts) for name, parts in readings.items()}, **others)

    def schema(self, target: Target = None) -> Schema:
        return Schema(list(self.roles), self.by_name, target)

    def transform(self, X: Data, target: Target = None) -> Rows:
        """X is raw data of any kind, which may also have the target column."""
        if (array := self._as_numbers(X)) is not None:
            return self._scale(np.asarray(array.take(self._number_places, axis=1), np.float64))
        table = self.schema().table_of(X)
        columns, count = self.schema(target).match(table)[0], len(table)
        quantities, width = len(self.readings), self._width
        # A sparse row has an entry for each column of the table.
        rows = np.zeros((count, quantities + len(self.categories) if self.sparse else width))
        for k, (name, reading) in enumerate(self.readings.items()):
            rows[:, k] = reading.values(column_in(columns, name))
        self._scale(rows[:, :quantities])
        places = np.tile(np.arange(rows.shape[1], dtype=np.int32), (count * self.sparse, 1))
        start = quantities
        for k, (name, known) in enumerate(self.categories.items(), quantities):
            found = category_numbers(column_in(columns, name), known)
            if self.sparse:
                rows[:, k], places[:, k] = found >= 0, start + found.clip(min=0)
            else:
                rows[np.arange(count), start + found.clip(min=0)] = found >= 0
            start += len(known)
        if not self.sparse:
            return rows
        starts = np.arange(count + 1) * rows.shape[1]
        matrix = sp.csr_array((rows.ravel(), places.ravel(), starts), shape=(count, width))
        matrix.eliminate_zeros()  # Those of unseen categories.
        return matrix

    @property
    def _width(self) -> int:
        return len(self.readings) + sum(map(len, self.categories.values()))

    def _as_numbers(self, X: Data) -> Any:
        """X as one array, if it is only numbers in their places: that is quicker than a table."""
        if self._number_places is None:
            return None
        is_pandas = hasattr(X, "iloc") and list(getattr(X, "columns", ())) == list(self.roles)
        if (is_pandas or type(X) is list) and len(X) <= _FEW_ROWS:
            with suppress(ValueError):
                X = X.to_numpy() if is_pandas else np.asarray(X)
        fits = type(X) is np.ndarray and X.shape[1:] == (len(self.roles),)
        return X if fits and X.dtype.kind in "iuf" and not np.isinf(X).any() else None

    @cached_property
    def _number_places(self) -> Integers | None:
        if not set(self.roles.values()).isdisjoint(("date", "duration", "category")):
            return None
        return np.flatnonzero([role == "number" for role in self.roles.values()])

    def _scale(self, numbers: Floats) -> Floats:
        """In place."""
        np.copyto(numbers, self.medians, where=np.isnan(numbers))
        numbers -= self.means
        numbers /= self.scales
        return numbers

    def named(self, role: Role) -> list[Hashable]:
        return [name for name, found in self.roles.items() if found == role]

    def checked_width(self) -> int:
        """The number of prepared columns, or -1 if the parts do not fit together."""
        numbers = np.array([self.medians, self.means, self.scales], dtype=np.float64)
        quantities = [n for n, role in self.roles.items() if role in ("number", "date", "duration")]
        sound = (
            numbers.shape == (3, len(quantities))
            and np.isfinite(numbers).all()
            and (numbers[2] > 0).all()
            and list(self.readings) == quantities
            and list(self.categories) == self.named("category")
            and all(
                keys and keys == sorted(set(map(str, keys))) for keys in self.categories.values()
            )
        )
        return self._width if sound else -1


def _statistics(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """The median, and the mean and the deviation once that has filled the gaps."""
    if not (missing := np.isnan(values)).any():
        return _median(values, weights), *mean_and_scale(values, weights)
    median = _median(values[~missing], weights[~missing])
    return median, *mean_and_scale(np.where(missing, median, values), weights)


def _median(values: Floats, weights: Floats) -> float:
    """That of the values, each repeated as often as its weight says."""
    if weights.min() == weights.max():
        return float(np.median(values))
    order = np.argsort(values)
    totals = weights[order].cumsum()
    middle = [
        np.searchsorted(totals, totals[-1] / 2, "left"),
        np.searchsorted(totals, totals[-1] / 2, "right"),
    ]
    return float(values[order[middle]].mean())


def mean_and_scale(values: Floats, weights: Floats) -> tuple[float, float]:
    # Squares of very large or very small numbers would leave the range of floats.
    unit = np.ldexp(1.0, np.frexp(max(values.max(), -values.min()))[1] - 1)
    values, total = values / unit, weights.sum()
    mean = (values * weights).sum() / total
    variance = ((values - mean) ** 2 * weights).sum() / total
    return float(mean * unit), float(np.sqrt(variance) * unit) or 1.0


@dataclass(frozen=True)
class SparsePreparation:
    """Each column is divided by its largest size, which keeps the zeros. Missing cells become 0."""

    width: int
    columns: Integers  #: Those that held a value in training, rising.
    scales: Floats

    @classmethod
    def of(cls, X: Data) -> Self:
        columns, compact = occupied_columns(_filled(X))
        if len(columns) == 0:
            raise ValueError("X has no usable column: all its values are zero.")
        return cls(X.shape[1], columns, MaxAbsScaler().fit(compact).scale_)

    def to_state(self) -> State:
        return {"kind": "sparse", **vars(self)}

    def schema(self, target: Target = None) -> Schema:
        return Schema(range(self.width), False)

    def transform(self, X: Data, target: Target = None) -> Rows:
        if not (sp.issparse(X) or isinstance(X, np.ndarray)):
            schema = self.schema()
            X = as_matrix(schema.match(schema.table_of(X))[0], schema.names)
        X = _filled(X)
        X.data /= np.r_[self.scales, np.inf][positions_in(self.columns, X.indices)]
        return X

    def checked_width(self) -> int:
        sound = (
            self.columns.shape == self.scales.shape
            and (np.diff(self.columns) > 0).all()
            and (self.scales > 0).all()
        )
        return self.width if sound else -1


def preparation_from_state(state: State) -> TablePreparation | SparsePreparation:
    values = dict(state)
    kinds: dict[str, Any] = {"table": TablePreparation.from_state, "sparse": SparsePreparation}
    preparation: TablePreparation | SparsePreparation = kinds[values.pop("kind")](**values)
    return preparation


def _filled(X: Data) -> Rows:
    X = sp.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.data[np.isnan(X.data)] = 0
    return X
