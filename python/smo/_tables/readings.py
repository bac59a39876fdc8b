"""What kind of thing a column holds, and its cells as values of that kind."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from smo._tables.column import Column, matches, sample_of
from smo._tables.dates import (
    DAY_FIRST,
    MONTH_FIRST,
    are_dates,
    are_durations,
    dates_of,
    durations_of,
)
from smo._tables.numbers import are_numbers, numbers_of
from smo._types import Floats

Kind = Literal["number", "date", "duration", "category"]
#: What a user can say that a column is.
KINDS = ("number", "date", DAY_FIRST, MONTH_FIRST, "duration", "category")

#: Among this many distinct cells, a fifth that are words are mistakes; among fewer, categories.
FEWEST_TO_JUDGE = 20


@dataclass(frozen=True)
class Reading:
    """How a column of quantities was read in training, so that a single row can be read alike."""

    #: None takes any quantity. With a notation it is format version 1's reading, in which a point
    #: is always the decimal mark, and so is a comma between semicolons.
    kind: Kind | None
    notation: str = ""  #: Of a number, such as "1.234,5"; of a date, whether the day comes first.
    unit: str = ""
    fixed: bool = False  #: The order of day and month holds whatever the other columns show.

    def __post_init__(self) -> None:
        """The fields may come from a model's file."""
        pattern = rf"1[.,]?234([.,]5)?|{DAY_FIRST}|{MONTH_FIRST}|"
        is_sound = self.kind in (None, *KINDS) and re.fullmatch(pattern, self.notation)
        if (
            not is_sound
            or not isinstance(self.unit, str)
            or (self.kind == "date" and "1" in self.notation)
        ):
            raise ValueError(f"{self!r} is no way to read a column")

    def __str__(self) -> str:
        """For the summary; empty for a plain number."""
        if self.kind == "number":
            like = "" if self.notation in ("1234", "1234.5") else f" like {self.notation}"
            unit = self.unit and f" in {self.unit}"
            return f"numbers{like}{unit}" if like or unit else ""
        return {"date": f"{self.notation} dates".strip(), "duration": "times"}.get(
            self.kind or "", ""
        )

    def values(self, column: Column) -> Floats:
        """Numbers, or seconds, with NaN where missing."""
        if self.kind is None:
            if self.notation and column.source.decimal is None:
                if column.plain is not None:
                    return _finite(column, column.plain)
                if column.source.separator == ";" and _are_ungrouped(column):
                    column = replace(column, source=replace(column.source, decimal=","))
            kind = kind_of(column)
            return quantities_of(column, "number" if kind == "category" else kind)[1]
        if self.kind == "number":
            return _finite(column, numbers_of(column, self.notation, self.unit).values)
        if self.kind == "date":
            return dates_of(column, self.notation, fixed=self.fixed).values
        return durations_of(column)


def kind_of(column: Column) -> Kind:
    """A few stray words do not make quantities categories: reading the column will name them."""
    if column.categorical:
        return "category"
    if column.plain is not None:
        return "number"
    if not column.is_text:
        return "date" if pa.types.is_timestamp(column.cells.type) else "duration"
    words = sample_of(column.words.drop_null())
    needed = len(words) if len(words) < FEWEST_TO_JUDGE else 0.8 * len(words)
    if matches(words, r"(?is).*[\p{Nd}\p{Sc}].*|true|false|.?inf.*").sum() < needed:
        return "category"
    if are_numbers(words).sum() >= needed:
        return "number"
    if are_dates(words).sum() >= needed:
        return "date"
    return "duration" if are_durations(words).sum() >= needed else "category"


def quantities_of(column: Column, kind: str) -> tuple[Reading, Floats]:
    """The first reading of a column as any of `KINDS` but a category."""
    if kind == "number":
        numbers = numbers_of(column)
        values = _finite(column, numbers.values)
        notation = numbers.notation or ("1234" if are_whole(values) else "1234.5")
        return Reading("number", notation, numbers.unit), values
    if kind == "duration":
        return Reading("duration"), durations_of(column)
    dates = dates_of(column, given=None if kind == "date" else kind)
    return Reading("date", dates.order, fixed=dates.fixed), dates.values


def _are_ungrouped(column: Column) -> bool:
    return bool(matches(column.words.drop_null(), r"[-+]?\d*,?\d+([eE][-+]?\d+)?").all())


def are_whole(values: Floats) -> bool:
    return not any((part % 1 > 0).any() for part in (values[:100], values))


def _finite(column: Column, values: Floats) -> Floats:
    if (infinite := np.isinf(values)).any():
        row = column.row_number(int(infinite.argmax()))
        raise ValueError(f"The column {column.name!r} contains infinity, in row {row:,}.")
    return values
