"""From a raw table to scaled numbers. A fitted preparation is plain data that can be saved.

A prepared row holds the quantities, the numbers derived from them, the categories and the words.
"""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from smo._auto.columns import Judged, Role
from smo._auto.derived import PARTS, parts_of
from smo._auto.shaping import Curves, Shaping
from smo._auto.sparse import SparsePreparation
from smo._auto.vocabulary import Vocabulary
from smo._auto.wild import limits_of
from smo._state import State
from smo._tables.matching import Schema, Target, column_in
from smo._tables.readings import Reading
from smo._tables.table import Table
from smo._types import Data, Floats, Integers, Rows

#: Rows are sparse if they are this wide, and at most this share of each can be other than zero.
_SPARSE_WIDTH, _SPARSE_SHARE = 64, 1 / 8
#: This many numbers and nothing else may well be pixels or an embedding, where all count alike.
SIGNAL_WIDTH = 48
#: For anomalies, the scale of a constant number, as a share of its size, or of 1 if it is 0.
_CONSTANT_SCALE = 0.1
#: For anomalies, a cell counts in its column's scale as at most this many times the range between
#: these quantiles beyond them: 8 standard deviations, if the column is normal.
_REACH, _BULK = 2, np.array([0.05, 0.95])
_FEW_ROWS = 100  # Beyond these, making a table costs little beside the rest.


@dataclass(frozen=True)
class TablePreparation:
    """Numbers get the median where missing, limits, unit variance, and then any learned curves."""

    roles: dict[Hashable, Role]
    by_name: bool
    readings: dict[Hashable, Reading]  #: Of the quantities.
    derived: list[tuple[int, str]]  #: A quantity's place, and one of `PARTS`.
    medians: Floats
    means: Floats
    scales: Floats
    vocabularies: dict[Hashable, Vocabulary]  #: The categories' come before the texts'.
    sparse: bool
    curves: Curves | None = None
    #: The least and the greatest value of each quantity, if any had wild cells.
    limits: Floats | None = None

    @classmethod
    def of(
        cls,
        table: Table,
        judged: Mapping[Hashable, Judged],
        weights: Floats,
        for_anomalies: bool,
    ) -> Self:
        """The weights are positive."""
        readings = {name: c.reading for name, c in judged.items() if c.reading is not None}
        values = [c.values for c in judged.values() if c.values is not None]
        # An anomaly must stay far away, and a pixel that is seldom bright is not wild.
        limits = None if for_anomalies or _share_a_unit(values) else _limits(values)
        tame = values if limits is None else list(map(np.clip, values, *limits))
        statistics_of = _usual_statistics if for_anomalies else _statistics
        statistics = [statistics_of(column, weights) for column in tame]
        derived = [
            (place, part)
            for place, reading in enumerate(readings.values())
            for part in parts_of(values[place], reading.kind == "date")
        ]
        statistics += [
            (0, 0, 1) if part == "missing" else _statistics(PARTS[part](values[place]), weights)
            for place, part in derived
        ]
        roles = {name: column.role for name, column in judged.items()}
        vocabularies = {
            name: Vocabulary.of_surprises(table[name], weights)
            if for_anomalies
            else Vocabulary.of_categories(table[name], weights)
            for name in roles
            if roles[name] == "category"
        }
        vocabularies |= {
            n: Vocabulary.of_text(table[n], weights) for n in roles if roles[n] == "text"
        }
        if not readings and not vocabularies:
            raise ValueError("X has no usable column: each is constant, an identifier or ignored.")
        medians, means, scales = np.reshape(statistics, (-1, 3)).T.copy()
        if not vocabularies and _share_a_unit(tame):
            own = scales[: len(values)]
            own[:] = own.max() * np.sqrt(np.mean((own / own.max()) ** 2))
        made = cls(roles, table.named, readings, derived, medians, means, scales, {}, False)
        return replace(made, limits=limits).with_vocabularies(vocabularies)

    def with_vocabularies(self, vocabularies: dict[Hashable, Vocabulary]) -> Self:
        width = len(self.means) + sum(each.width for each in vocabularies.values())
        is_thin = len(self.means) + len(vocabularies) <= _SPARSE_SHARE * width
        sparse = self.sparse or "text" in self.roles.values() or (width > _SPARSE_WIDTH and is_thin)
        return replace(self, vocabularies=vocabularies, sparse=sparse)

    def shaped(self, shaping: Shaping) -> Self:
        """The preparation whose rows are the shaping of this one's."""
        vocabularies, start = {}, 0
        for name, vocabulary in self.vocabularies.items():
            factors = shaping.heights[start : start + len(vocabulary.keys)]
            vocabularies[name] = replace(vocabulary, heights=vocabulary.heights * factors)
            start += vocabulary.width
        return replace(self, vocabularies=vocabularies, curves=shaping.curves)

    def to_state(self) -> State:
        return {
            "kind": "table",
            **_fields(self),
            "readings": {name: astuple(reading) for name, reading in self.readings.items()},
            "vocabularies": {name: _fields(each) for name, each in self.vocabularies.items()},
            "curves": self.curves and _fields(self.curves),
        }

    @classmethod
    def from_state(cls, readings: Any, vocabularies: Any, curves: Any, **others: Any) -> Self:
        return cls(
            readings={name: Reading(*parts) for name, parts in readings.items()},
            vocabularies={name: Vocabulary(**parts) for name, parts in vocabularies.items()},
            curves=None if curves is None else Curves(**curves),
            **others,
        )

    def schema(self, target: Target = None) -> Schema:
        return Schema(list(self.roles), self.by_name, target)

    def transform(self, X: Data, target: Target = None) -> Rows:
        """X is raw data of any kind, which may also have the target column."""
        if (array := self._as_numbers(X)) is not None:
            return self._numbers(np.asarray(array.take(self._number_places, axis=1), np.float64))
        table = self.schema().table_of(X)
        if (count := len(table)) == 0:
            raise ValueError("X has no rows.")
        columns = self.schema(target).match(table)[0]
        quantities = np.empty((count, len(self.readings)))
        for k, (name, reading) in enumerate(self.readings.items()):
            quantities[:, k] = reading.values(column_in(columns, name))
        numbers = self._numbers(quantities)
        if not self.vocabularies:
            return numbers
        categories = self.named("category")
        # A sparse row has an entry for each number and each column of categories.
        start = numbers.shape[1]
        rows = np.zeros((count, start + len(categories) if self.sparse else self.width))
        rows[:, :start] = numbers
        places = np.tile(np.arange(rows.shape[1], dtype=np.int32), (count * self.sparse, 1))
        for k, name in enumerate(categories, start):
            found, heights = self.vocabularies[name].entries(column_in(columns, name))
            if self.sparse:
                rows[:, k], places[:, k] = heights, start + found
            else:
                rows[np.arange(count), start + found] = heights
            start += self.vocabularies[name].width
        if not self.sparse:
            return rows
        starts = np.arange(count + 1) * rows.shape[1]
        matrix = sp.csr_array((rows.ravel(), places.ravel(), starts), shape=(count, start))
        matrix.eliminate_zeros()  # Those of unseen categories.
        texts = [self.vocabularies[n].rows(column_in(columns, n)) for n in self.named("text")]
        return sp.hstack([matrix, *texts], "csr") if texts else matrix

    @property
    def width(self) -> int:
        return len(self.means) + sum(each.width for each in self.vocabularies.values())

    def owners(self) -> Integers:
        """For each prepared column, the place of the table's column that it comes from."""
        place_of = {name: place for place, name in enumerate(self.roles)}
        quantities = [place_of[name] for name in self.readings]
        places = [*quantities, *(quantities[k] for k, _ in self.derived)]
        widths = [1] * len(places) + [each.width for each in self.vocabularies.values()]
        return np.repeat(places + [place_of[name] for name in self.vocabularies], widths)

    def _as_numbers(self, X: Data) -> Any:
        """X as one array, if it is only numbers in their places: that is quicker than a table."""
        if self._number_places is None:
            return None
        is_pandas = hasattr(X, "iloc") and list(getattr(X, "columns", ())) == list(self.roles)
        if (is_pandas or type(X) is list) and len(X) <= _FEW_ROWS:
            with suppress(ValueError):
                X = X.to_numpy() if is_pandas else np.asarray(X)
        fits = type(X) is np.ndarray and X.shape[1:] == (len(self.roles),) and len(X) > 0
        return X if fits and X.dtype.kind in "iuf" and not np.isinf(X).any() else None

    @cached_property
    def _number_places(self) -> Integers | None:
        if not set(self.roles.values()).isdisjoint(("date", "duration", "category", "text")):
            return None
        return np.flatnonzero([role == "number" for role in self.roles.values()])

    def _numbers(self, numbers: Floats) -> Floats:
        """From the quantities, which it may overwrite."""
        if self.derived:
            extra = [PARTS[part](numbers[:, place]) for place, part in self.derived]
            numbers = np.column_stack([numbers, *extra])
        if self.limits is not None:
            quantities = numbers[:, : len(self.readings)]
            quantities.clip(*self.limits, out=quantities)
        np.copyto(numbers, self.medians, where=np.isnan(numbers))
        numbers -= self.means
        numbers /= self.scales
        return numbers if self.curves is None else np.ascontiguousarray(self.curves(numbers))

    def named(self, role: Role) -> list[Hashable]:
        return [name for name, found in self.roles.items() if found == role]

    def with_wild_cells(self) -> list[Hashable]:
        if self.limits is None:
            return []
        return list(compress(self.readings, np.isfinite(self.limits[0])))

    def checked_width(self) -> int:
        """The number of prepared columns, or -1 if the parts do not fit together."""
        numbers = np.array([self.medians, self.means, self.scales], dtype=np.float64)
        quantities = [n for n, role in self.roles.items() if role in ("number", "date", "duration")]
        sound = (
            numbers.shape == (3, len(quantities) + len(self.derived))
            and np.isfinite(numbers).all()
            and (numbers[2] > 0).all()
            and list(self.readings) == quantities
            and all(k in range(len(quantities)) and part in PARTS for k, part in self.derived)
            and list(self.vocabularies) == self.named("category") + self.named("text")
            and all(each.is_sound() for each in self.vocabularies.values())
            and (self.sparse or not self.named("text"))
            and (self.limits is None or self.limits.shape == (2, len(quantities)))
            and (self.limits is None or (self.limits[0] < self.limits[1]).all())
            and (self.curves is None or self.curves.is_sound(numbers.shape[1]))
        )
        return self.width if sound else -1


def preparation_from_state(state: State) -> TablePreparation | SparsePreparation:
    values = dict(state)
    kinds: dict[str, Any] = {"table": TablePreparation.from_state, "sparse": SparsePreparation}
    preparation: TablePreparation | SparsePreparation = kinds[values.pop("kind")](**values)
    return preparation


def _fields(record: Any) -> State:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def _share_a_unit(columns: list[Floats]) -> bool:
    """Like pixels, of which unit variance would blow up those that are nearly always blank."""
    spans = np.array([np.nanmax(values) - np.nanmin(values) for values in columns])
    if len(spans := spans[spans > 0]) < SIGNAL_WIDTH:
        return False
    return bool(
        spans.max() <= 1.1 * np.median(spans) and spans.max() <= 10 * np.quantile(spans, 0.1)
    )


def _limits(columns: list[Floats]) -> Floats | None:
    limits = np.array(list(map(limits_of, columns))).T.copy()
    return limits if np.isfinite(limits).any() else None


def _statistics(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """The median, and the mean and the deviation once that has filled the gaps."""
    if not (missing := np.isnan(values)).any():
        return _median(values, weights), *mean_and_scale(values, weights)
    median = _median(values[~missing], weights[~missing])
    return median, *mean_and_scale(np.where(missing, median, values), weights)


def _usual_statistics(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """For finding anomalies. One wild cell must not set the scale, and so hide all milder ones."""
    if (value := values[0]) == values.min() == values.max():
        return value, value, _CONSTANT_SCALE * (abs(value) or 1)
    present = ~np.isnan(values)
    low, high = weighted_quantiles(values[present], weights[present], _BULK)[0]
    if reach := _REACH * (high - low):
        values = values.clip(low - reach, high + reach)
    return _statistics(values, weights)


def _median(values: Floats, weights: Floats) -> float:
    """That of the values, each repeated as often as its weight says."""
    if weights.min() == weights.max():
        return float(np.median(values))
    return float(weighted_quantiles(values, weights, 0.5).mean())


def weighted_quantiles(values: Floats, weights: Floats, shares: float | Floats) -> Floats:
    """The first values at which the weights reach those `shares`, and the first that pass them."""
    order = np.argsort(values)
    totals = weights[order].cumsum()
    wanted = totals[-1] * shares
    places = np.array([totals.searchsorted(wanted, "left"), totals.searchsorted(wanted, "right")])
    return np.asarray(values[order[places.clip(max=len(order) - 1)]])


def mean_and_scale(values: Floats, weights: Floats) -> tuple[float, float]:
    # Squares of very large or very small numbers would leave the range of floats.
    unit = np.ldexp(1.0, np.frexp(max(values.max(), -values.min()))[1] - 1)
    values, total = values / unit, weights.sum()
    mean = (values * weights).sum() / total
    variance = ((values - mean) ** 2 * weights).sum() / total
    return float(mean * unit), float(np.sqrt(variance) * unit) or 1.0
