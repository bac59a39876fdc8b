"""The part that each column of a table plays: a kind of feature, or a reason to leave it out."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from smo._auto.identifiers import identifiers_among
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
from smo._tables.table import Table, listed
from smo._types import Floats

Role = Kind | Literal["text", "constant", "identifier", "ignored", "group", "key"]
_KINDS = (*KINDS, "text")
#: The roles that a user gives to columns that are no features.
_ASIDE: tuple[Role, ...] = ("ignored", "group", "key")

#: Free text has this many words in a cell, in the mean. And this share of its cells is distinct,
#: or this share occurs only once, which is how often a new cell would be an unseen category.
_LEAST_WORDS, _LEAST_DISTINCT, _LEAST_LONE = 2.5, 0.3, 0.02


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
    table: Table,
    given: Mapping[Hashable, str],
    y: Floats,
    classify: bool,
    awaited: Collection[Kind],
) -> dict[Hashable, Judged]:
    """`given` has the user's kinds, and "ignored". `y` is the targets as numbers.

    A constant column stays if its kind is `awaited`, since other values in later rows will matter.
    """
    found = {name: _judged(table[name], given.get(name), awaited) for name in table.columns}
    whole = {
        name: column.values
        for name, column in found.items()
        if column.role == "number" and column.values is not None and name not in given
        if are_whole(column.values) and np.ptp(column.values) != 0
    }
    has_others = sum(column.role in _KINDS for column in found.values()) > 1
    identifiers = identifiers_among(table, whole, y, classify, has_others)
    return found | dict.fromkeys(identifiers, Judged("identifier"))


def _judged(column: Column, given: str | None, awaited: Collection[Kind]) -> Judged:
    for role in (*_ASIDE, "text"):
        if given == role:
            return Judged(role)
    if (kind := given or kind_of(column)) != "category":
        reading, values = quantities_of(column, kind)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if low < high or (kind in awaited and not np.isnan(values).any()):
            return Judged(reading.kind or "number", reading, values)
        # One value that is sometimes missing is a category: being there is the information.
    words = column.words.fill_null("").unique()
    if len(words) == 1:
        word = words[0].as_py().lower()
        is_category = (kind == "category" and bool(word or given)) or word in ("true", "false")
        return Judged("category" if is_category and "category" in awaited else "constant")
    present = np.count_nonzero(column.words.is_valid().to_numpy(False)[column.codes])
    lone = np.count_nonzero(np.bincount(column.codes) == 1)
    is_open = len(words) >= _LEAST_DISTINCT * present or lone >= _LEAST_LONE * present
    if given is None and len(words) >= FEWEST_TO_JUDGE and is_open and _is_prose(words):
        return Judged("text")
    if given is None and present >= FEWEST_TO_JUDGE and len(words) >= 0.9 * present:
        return Judged("identifier")
    return Judged("category")


def _is_prose(cells: Any) -> bool:
    """Whether they hold several words of letters, unlike codes and UUIDs."""
    texts = sample_of(cells, 200).to_pylist()
    words = sum(not re.search(r"\d", word) for text in texts for word in words_in(text[:200]))
    return bool(words >= _LEAST_WORDS * len(texts))
