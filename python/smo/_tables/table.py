"""A table of named columns, and finding a model's columns in it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smo._tables.column import Column, Source, is_blank
from smo._types import Integers


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Raw columns, as ``smo.read_table`` returns them for ``smo.train`` and its models.

    ``table[name]`` is a column that can serve as ``y``, and ``table[rows]`` some of the rows.
    """

    _columns: dict[Hashable, Column]
    _length: int
    source: Source
    named: bool  #: Otherwise its columns are only numbered, and are matched by position.

    @property
    def columns(self) -> list[Hashable]:
        return list(self._columns)

    @property
    def shape(self) -> tuple[int, int]:
        return self._length, len(self._columns)

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        size = f"Table of {counted(len(self), 'row')} and {counted(self.shape[1], 'column')}"
        return "\n".join([f"{size}: {listed(self.columns)}", *self.source.notes])

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice | np.ndarray):
            return self.take(np.arange(self._length)[key])
        return self._columns[key]

    def take(self, rows: Integers) -> "Table":
        columns = {name: column.take(rows) for name, column in self._columns.items()}
        return replace(self, _columns=columns, _length=len(rows))

    def without(self, names: Iterable[Hashable]) -> "Table":
        gone = set(names)
        return replace(self, _columns={n: c for n, c in self._columns.items() if n not in gone})

    def find(self, names: Sequence[Hashable]) -> dict[Hashable, Column]:
        """Those of the names that it has a column for."""
        return {name: self[own] for name, own in match_names(names, self.columns).items()}

    def name_of(self, name: Hashable) -> Hashable:
        """Its own spelling of a name that a user gave."""
        if not (found := self.find([name])):
            raise ValueError(
                f"The table has no column {name!r}; its columns are {listed(self.columns, 30)}."
            )
        return found[name].name

    def spare_columns(self) -> list[Hashable]:
        """The empty, nameless columns that separators at the ends of a file's lines make."""
        spare: list[Hashable] = []
        for name, column in reversed(self._columns.items() if self.source.is_file else ()):
            if (self.named and not is_unnamed(name)) or not is_blank(column.cells):
                break
            spare.append(name)
        return spare


def match_names(wanted: Sequence[Hashable], own: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    """By exact name first, and then whatever the letter case and the spacing."""
    have = set(own)
    found = {name: name for name in wanted if name in have}
    if len(found) < min(len(wanted), len(own)):
        free = {key: name for name, key in zip(own, _keys(own), strict=True) if name not in found}
        for name, key in zip(wanted, _keys(wanted), strict=True):
            if name not in found and key in free:
                found[name] = free.pop(key)
    return found


def _keys(names: Sequence[Hashable]) -> list[str]:
    """Names that are alike are numbered, so that `t` and `T` never stand for each other."""
    seen: Counter[str] = Counter()
    keys = []
    for place, name in enumerate(names):
        key = re.sub(r"[\s_.]", "", unicodedata.normalize("NFKC", str(name)).casefold())
        key = re.sub(r"^(?:unnamed:|column)0*(?=\d+$)", "column", key) or f"column{place}"
        keys.append(f"{key}{seen[key] or ''}")
        seen[key] += 1
    return keys


def header_names(names: Iterable[Hashable | None]) -> list[Hashable]:
    """The names by which a header can be told from a sample: none, if they could be places."""
    given = [name for name in names if name is not None]
    return [] if all(re.fullmatch(r"\d{1,3}", str(name)) for name in given) else given


def unnamed(place: int) -> str:
    """What pandas calls a column without a name, so that a file and its frame agree."""
    return f"Unnamed: {place}"


def is_unnamed(name: Hashable) -> bool:
    return bool(re.fullmatch(r"\s*|Unnamed: [\d.]+", str(name)))


def listed(items: Sequence[Any], most: int = 8) -> str:
    """For a message. A terminal's control codes are shown, and not obeyed."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    words = (word if word.isprintable() else repr(word) for word in map(str, items[:most]))
    return ", ".join(words) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
