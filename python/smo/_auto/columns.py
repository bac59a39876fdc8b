"""The part that each column of a table plays: a kind of feature, or a reason to leave it out."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

import numpy as np
from scipy.stats import rankdata

from smo._auto.vocabulary import words_in
from smo._tables.column import Column, sample_of
from smo._tables.readings import (
    FEWEST_TO_JUDGE,
    KINDS,
    Kind,
    Reading,
    are_whole,
    kind_of,
    quantities_of,
)
from smo._tables.table import Table, is_unnamed, listed
from smo._types import Floats

Role = Kind | Literal["text", "constant", "identifier", "ignored", "group", "key"]
_KINDS = (*KINDS, "text")
#: The roles that a user gives to columns that are no features.
_ASIDE: tuple[Role, ...] = ("ignored", "group", "key")

_ID_NAME = re.compile(
    r"(^|[\W_])(id|uuid)$|^(index|key|row[ ._]?(names?|n[or]|num|number)?|#|\.\.\.1)$", re.I
)
#: Names that an identifier may have, and a quantity too.
_NUMBER_NAME = re.compile(r"(^|[\W_])(number|num|no|nr|code)\.?$", re.I)
_BINS = 8
#: Free text has this many words in a cell, in the mean, and this share of its cells is distinct.
_LEAST_WORDS, _LEAST_DISTINCT = 2.5, 0.3


@dataclass(frozen=True)
class Judged:
    role: Role
    reading: Reading | None = None  #: With the values, for a column of quantities.
    values: Floats | None = None


def given_roles(
    table: Table, ignore: Iterable[Hashable] | None, kinds: Mapping[Hashable, str] | None
) -> dict[Hashable, str]:
    """The user's word on some columns, by the table's own names."""
    if not isinstance(kinds, Mapping | None):
        raise ValueError(f"The 'kinds' parameter must be a dict of columns' kinds; got {kinds!r}.")
    for name, kind in (kinds or {}).items():
        if kind not in _KINDS:
            raise ValueError(f"The kind of {name!r} must be one of {listed(_KINDS)}; got {kind!r}.")
    ignored = [ignore] if isinstance(ignore, str | int) else () if ignore is None else ignore
    given = {**(kinds or {}), **dict.fromkeys(ignored, "ignored")}
    return {table.name_of(name): role for name, role in given.items()}


def judge(
    table: Table, given: Mapping[Hashable, str], y: Floats, classify: bool
) -> dict[Hashable, Judged]:
    """`given` has the user's kinds, and "ignored". `y` is the targets as numbers."""
    found = {name: _judged(table[name], given.get(name)) for name in table.columns}
    distinct = {
        name: column.values
        for name, column in found.items()
        if column.role == "number" and column.values is not None and name not in given
        if are_whole(column.values) and (is_unnamed(name) or _mostly_distinct(column.values))
    }
    long = [name for name, numbers in distinct.items() if np.nanmedian(np.abs(numbers)) >= 1e5]
    first = next(iter(found), None)
    unnamed_start = list(takewhile(is_unnamed, found))[:2]  # Each to_csv() may add one.
    has_others = sum(column.role in _KINDS for column in found.values()) > 1
    for name, numbers in distinct.items():
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))
        vague = not table.named or _NUMBER_NAME.search(words) is not None
        named = _ID_NAME.search(words) or (is_unnamed(name) and name in unnamed_start)
        # In a file that is sorted by the target, row numbers tell the target and nothing else.
        # But a quantity such as time may count the rows too, and be what a regression is about.
        doubted = classify or is_unnamed(name) or (vague and table.named)
        counting = doubted and has_others and _numbers_rows(numbers)
        # Prices and populations look alike, so only a lone such column in first place is doubted.
        leading = vague and long == [name] and name == first
        serial = (np.diff(np.sort(numbers)) == 1).all()
        if named or counting or ((serial or leading) and not _bears_on(numbers, y, classify)):
            found[name] = Judged("identifier")
    return found


def _judged(column: Column, given: str | None) -> Judged:
    for role in (*_ASIDE, "text"):
        if given == role:
            return Judged(role)
    if (kind := given or kind_of(column)) != "category":
        reading, values = quantities_of(column, kind)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if low < high:
            return Judged(reading.kind or "number", reading, values)
        # One value that is sometimes missing is a category: being there is the information.
    words = column.words.fill_null("").unique()
    if len(words) == 1:
        return Judged("constant")
    present = np.count_nonzero(column.words.is_valid().to_numpy(False)[column.codes])
    if (
        given is None
        and len(words) >= max(FEWEST_TO_JUDGE, _LEAST_DISTINCT * present)
        and _is_prose(words)
    ):
        return Judged("text")
    if given is None and present >= FEWEST_TO_JUDGE and len(words) >= 0.9 * present:
        return Judged("identifier")
    return Judged("category")


def _is_prose(cells: Any) -> bool:
    """Whether they hold several words of letters, unlike codes and UUIDs."""
    texts = sample_of(cells, 200).to_pylist()
    words = sum(not re.search(r"\d", word) for text in texts for word in words_in(text[:200]))
    return bool(words >= _LEAST_WORDS * len(texts))


def _mostly_distinct(numbers: Floats) -> bool:
    present = numbers[~np.isnan(numbers)]
    return len(present) >= FEWEST_TO_JUDGE and len(np.unique(present)) >= 0.9 * len(present)


def _numbers_rows(numbers: Floats) -> bool:
    """Whether they count the rows, up or down from anywhere, though a few may have been removed."""
    present = numbers[~np.isnan(numbers)]
    steps = np.diff(present)
    return bool(((steps > 0).all() or (steps < 0).all()) and np.ptp(present) <= 1.1 * len(numbers))


def _bears_on(numbers: Floats, y: Floats, classify: bool) -> bool:
    """Whether bins of the numbers explain 5% of y's ranks beyond chance, or gather some class."""
    bins = ((rankdata(np.nan_to_num(numbers), "ordinal") - 1) * _BINS // len(numbers)).astype(int)
    ranks = rankdata(y)
    means = np.bincount(bins, ranks) / np.bincount(bins)
    if means[bins].var() / (ranks.var() or 1) - _BINS / len(numbers) >= 0.05:
        return True
    if not classify:
        return False
    # A rare class adds little to that variance, however well the numbers tell it.
    counts = np.zeros((int(y.max()) + 1, _BINS))
    np.add.at(counts, (y.astype(int), bins), 1)
    sizes = counts.sum(axis=1)
    chi_squared = _BINS * (counts**2).sum(axis=1) / np.maximum(sizes, 1) - sizes
    return bool((chi_squared > np.maximum(30, sizes)).any())  # Chance passes 30 once in 10,000.
