"""Dates and times of day as seconds. A date counts from 1970, in UTC unless it names its offset.

A column has one order of day and month. Where its own cells leave that open, as 01/02/2024 does,
the other columns of its table decide, and then what the column held in training.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from smo._tables.column import (
    Cells,
    Column,
    Source,
    flags,
    floats,
    matches,
    sample_of,
    trimmed,
)
from smo._tables.numbers import STRAY_CURE, ascii_forms
from smo._types import Floats, Labels

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
#: Besides the Western marks, the words for year, month and day in Chinese, Japanese and Korean.
_BETWEEN = r"(?:[-/. ]|[.,] |[\x{5e74}\x{6708}\x{b144}\x{c6d4}] ?)"
_DAY = (
    rf"(?:\d{{4}}{_BETWEEN}\d\d?{_BETWEEN}\d\d?[\x{{65e5}}\x{{c77c}}.]?"
    r"|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
    rf"|(?:\d\d?{_BETWEEN}{_MONTH}|{_MONTH}{_BETWEEN}\d\d?){_BETWEEN}\d\d(?:\d\d)?)"
)
_MINUTES, _SECONDS = r"(?P<minutes>[0-5]\d)", r"(?P<seconds>[0-6]\d(?:[.,]\d+)?)"
_HALF = " ?(?P<half>[ap]m)?"
_CLOCK = rf"(?P<hours>\d\d?)(?::?{_MINUTES}(?::?{_SECONDS})?)?{_HALF}"
_OFFSET = r" ?(?:z|utc|gmt)?(?:(?P<east>[-+]\d\d):?(?P<east_minutes>\d\d)?)?"
_DATE = rf"(?P<day>{_DAY})(?:(?:t|,? +){_CLOCK}{_OFFSET})?"
#: A time of day, or a duration as pandas and Python write one.
_DURATION = rf"(?:(?P<days>-?\d+) days?,? \+?)?(?P<hours>\d+):{_MINUTES}(?::{_SECONDS})?{_HALF}"

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_FORMATS = {DAY_FIRST: "%d-%m", MONTH_FIRST: "%m-%d"}


@dataclass(frozen=True)
class Dates:
    values: Floats  #: NaN where missing.
    order: str  #: DAY_FIRST, MONTH_FIRST, or "" if it makes no difference.
    fixed: bool = False  #: The rest of the table would not have suggested that order.


def _lower(words: Cells) -> Cells:
    return pc.ascii_lower(ascii_forms(words))


def are_dates(words: Cells) -> Labels:
    dated = matches(_lower(words), _DATE)
    if not dated.any():
        return dated
    days = _days(_fields(words, _DATE)["day"])
    return np.asarray(~(np.isnan(days[DAY_FIRST]) & np.isnan(days[MONTH_FIRST])))


def are_durations(words: Cells) -> Labels:
    return matches(_lower(words), _DURATION)


def look_like_times(words: Cells) -> Labels:
    return matches(_lower(words), _DATE) | are_durations(words)


def _fields(words: Cells, pattern: str) -> dict[str, Cells]:
    found = pc.extract_regex(_lower(words), f"^(?:{pattern})$")
    return dict(zip((field.name for field in found.type), found.flatten(), strict=True))


def _number(words: Cells) -> Floats:
    """0 for an empty word."""
    return floats(pc.if_else(pc.equal(words, ""), "0", pc.replace_substring(words, ",", ".")))


def _clock(fields: dict[str, Cells]) -> Floats:
    hours, half = _number(fields["hours"]), fields["half"]
    hours = np.where(matches(half, ".m"), hours % 12 + 12 * matches(half, "pm"), hours)
    return np.asarray(3600 * hours + 60 * _number(fields["minutes"]) + _number(fields["seconds"]))


def _days(written: Cells) -> dict[str, Floats]:
    """The start of each day under either order, and NaN where there is no such day."""
    encoded = pc.dictionary_encode(written, null_encoding="encode")
    days = pc.replace_substring_regex(encoded.dictionary, r"([a-z]{3})[a-z]*", r"\1")
    days = pc.utf8_trim(pc.replace_substring_regex(days, r"[^a-z\d]+", "-"), "-")
    short_year = pc.invert(pc.match_substring_regex(days, r"\d{4}"))

    def parsed(format: str) -> Cells:
        return pc.strptime(days, format, "s", error_is_null=True)

    def ending_in_a_year(start: str) -> Cells:
        return pc.if_else(short_year, parsed(f"{start}-%y"), parsed(f"{start}-%Y"))

    year_first = pc.if_else(short_year, None, parsed("%Y-%m-%d"))
    certain = pc.coalesce(year_first, ending_in_a_year("%d-%b"), ending_in_a_year("%b-%d"))
    return {
        order: seconds_of(pc.coalesce(certain, ending_in_a_year(start)))[encoded.indices.to_numpy()]
        for order, start in _FORMATS.items()
    }


def seconds_of(cells: Cells) -> Floats:
    """Timestamps or durations as seconds."""
    ticks = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
    return floats(cells.cast(pa.int64())) / ticks


def _order(days: dict[str, Floats]) -> str | None:
    """The order under which more of the words are dates."""
    first, second = (np.count_nonzero(~np.isnan(days[order])) for order in _FORMATS)
    return None if first == second else DAY_FIRST if first > second else MONTH_FIRST


def dates_of(
    column: Column, remembered: str = "", given: str | None = None, fixed: bool = False
) -> Dates:
    """The order of day and month may be `remembered` from training, or `given` by the user.

    One that was `fixed` in training yields only to the column's own cells.
    """
    if pa.types.is_timestamp(column.cells.type):
        return Dates(seconds_of(column.cells), "")
    fields = _fields(column.words, _DATE)
    days = _days(fields["day"])
    differ = ~np.isclose(days[DAY_FIRST], days[MONTH_FIRST], 0, 0, equal_nan=True)
    order = given or _order(days) or (remembered if fixed else "")
    if differ.any() and not (order and remembered):
        dotted = matches(fields["day"], r".*\..*")[differ].all()  # With points, the day is first.
        suggested = DAY_FIRST if dotted else _habit(column.source)
        order = order or suggested or remembered
        fixed = order != suggested
        if not order:
            raise column.error(
                differ,
                "has {}, where the day or the month may come first",
                f"write dates like 2024-12-31, or train with the kind {DAY_FIRST} or "
                f"{MONTH_FIRST} (kinds= or --kind)",
            )
    east = 3600 * _number(fields["east"])
    values = days[order or DAY_FIRST] + _clock(fields)
    values -= east + np.copysign(60 * _number(fields["east_minutes"]), east)
    return Dates(_checked(column, values, f"{order} dates".strip()), order, fixed)


def durations_of(column: Column) -> Floats:
    if pa.types.is_duration(column.cells.type):
        return seconds_of(column.cells)
    fields = _fields(column.words, _DURATION)
    return _checked(column, 86400 * _number(fields["days"]) + _clock(fields), "times")


def _checked(column: Column, values: Floats, what: str) -> Floats:
    if (wrong := flags(column.words.is_valid()) & np.isnan(values)).any():
        raise column.error(wrong, f"should hold {what}, but has {{}}", STRAY_CURE)
    return values[column.codes]


def _habit(source: Source) -> str | None:
    """The order in the table's columns of dates, if they show one and agree."""
    if "order" not in source.habits:
        samples = (trimmed(sample_of(cells)) for cells in source.texts)
        dated = (words for words in samples if matches(_lower(words), _DATE).any())
        orders = {_order(_days(_fields(words, _DATE)["day"])) for words in dated} - {None}
        source.habits["order"] = orders.pop() if len(orders) == 1 else None
    return source.habits["order"]
