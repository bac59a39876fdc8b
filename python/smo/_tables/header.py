"""Where a table starts among the first rows of a file, and whether it starts with a header."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from smo._tables.column import flags, matches, trimmed, without_missing
from smo._tables.dates import look_like_times
from smo._tables.numbers import look_like_numbers
from smo._tables.table import match_names, unnamed
from smo._types import Labels

#: Names that a header would have. It is empty for a model that had none, and None without a model.
Known: TypeAlias = list[Hashable] | None
#: A title, comments and the details of an export may take this many rows above the header.
_MOST_ABOVE = 50
#: A number stands out from the cells below it only if they are at least this many.
_FEWEST_TO_COMPARE = 5
_YEAR = r"(19|20)\d\d"


@dataclass(frozen=True)
class Row:
    line: int  #: Where it starts, counting from 1.
    next_line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    header: int | None  #: The place of the header among the rows.
    start: int  #: The place of the first sample.
    width: int  #: The number of cells in a sample.


@dataclass(frozen=True)
class _Votes:
    """What the cells of one row are, compared with the rows below."""

    names: int  #: Words above numbers or dates.
    novel: int  #: Words above categories, and not among them.
    samples: int  #: Numbers, dates, and categories that come again.
    counting: int  #: Those of the numbers that rise as years, places or wavelengths in a header do.


class _Top:
    """The first rows, cut or padded to one width."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        later = rows[len(rows) // 2 :]  # Past any title.
        widths, all_widths = (Counter(len(row.cells) for row in some) for some in (later, rows))
        self.width = max(widths, key=lambda width: (widths[width], all_widths[width]))
        flat = [cell for row in rows for cell in (row.cells + [""] * self.width)[: self.width]]
        cells = trimmed(pa.array(flat, pa.large_string()))
        shape = (len(rows), self.width)
        self.cells = cells.to_numpy(zero_copy_only=False).reshape(shape)
        self.present = flags(without_missing(cells).is_valid()).reshape(shape)
        times = look_like_times(cells)
        self.numeric = (look_like_numbers(cells) | times).reshape(shape)
        self._marked = (times | matches(cells, r".*\d ?[\pL%]+")).reshape(shape)  # Like 400nm.
        self._used = int((self.cells[len(rows) // 2 :] != "").any(axis=0).sum())

    def is_full(self, place: int) -> bool:
        """A title fills one cell, and a row of headings one for each group."""
        filled = int((self.cells[place] != "").sum())
        nameless = self.width == 2 and self.cells[place, 0] == ""  # Over the row numbers.
        wide_enough = len(self.rows[place].cells) >= min(self._used, self.width - 1)
        return wide_enough and (2 * filled > self._used or nameless)

    def is_title(self, place: int) -> bool:
        """One phrase, alone on its line or padded to the width and followed by an empty one."""
        row, below = self.rows[place], self.rows[place + 1 : place + 2]
        if not below or self.width == 1 or self.numeric[place, 0] or any(self.cells[place, 1:]):
            return False
        is_phrase = self.cells[place, 0] not in self.cells[place + 1 :, 0]
        return len(row.cells) == 1 or (is_phrase and below[0].line > row.line + 1)

    def is_under_header(self, place: int) -> bool:
        """Whether it is units, more names or a rule, though not the header over again."""
        cells, votes = self.cells[place].tolist(), self.votes(place)
        is_rule = self.width > 2 and all(set(cell) == {"-"} for cell in cells)
        is_names = votes.names > 0 and votes.samples == 0
        return is_rule or (is_names and cells != self.cells[place - 1].tolist())

    def word_above_numbers(self, place: int) -> str:
        return str(self.cells[place, (self._words(place) & self._quantities(place)).argmax()])

    def _words(self, place: int) -> Labels:
        """Which cells are no quantities, or have a date's form or a unit above bare numbers."""
        below = slice(place + 1, None)
        bare = (self.numeric[below] & ~self._marked[below]).sum(axis=0)
        unlike = self._marked[place] & (bare >= _FEWEST_TO_COMPARE) & ~self._marked[below].any(0)
        return np.asarray(self.present[place] & (~self.numeric[place] | unlike))

    def _quantities(self, place: int) -> Labels:
        """Which columns are mostly numbers or dates below that row."""
        below = slice(place + 1, None)
        return np.asarray(2 * self.numeric[below].sum(axis=0) > self.present[below].sum(axis=0))

    def votes(self, place: int) -> _Votes:
        below = slice(place + 1, None)
        counts = self.present[below].sum(axis=0)
        words, quantities = self._words(place), self._quantities(place)
        novel = again = 0
        for k in np.flatnonzero(words & ~quantities).tolist():
            values = set(self.cells[below, k].tolist())
            again += self.cells[place, k] in values
            novel += self.cells[place, k] not in values and 2 * len(values) <= counts[k]
        numbers = self.cells[place, self.numeric[place] & ~words].tolist()
        return _Votes(int((words & quantities).sum()), novel, again + len(numbers), _run(numbers))

    def is_header(self, place: int, known: Known) -> bool:
        if known and self.names_known(place, known):
            return True
        if place == len(self.rows) - 1:
            return known is None and not self.numeric[place].any()
        votes = self.votes(place)
        if votes.names:
            if votes.names + votes.novel < votes.samples - votes.counting:
                raise ValueError(
                    f"line {self.rows[place].line}: it has numbers, but also "
                    f"{self.word_above_numbers(place)!r} above numbers; correct that cell, or say "
                    "that the row is a header (header= or --header)"
                )
            return True
        if votes.samples == self.numeric[place].sum() and self._numbers_columns(place):
            return True
        doubts = votes.samples - (votes.counting if votes.counting > 2 else 0)
        return votes.novel > doubts or (votes.samples == 0 and known != [])

    def _numbers_columns(self, place: int) -> bool:
        """Whether its numbers are places or years, which their columns do not hold."""
        cells, *below = self.cells[place:, self.numeric[place]].tolist()
        if len(cells) < 2 or not all(map(str.isdecimal, cells)):
            return False
        numbers, flat = list(map(int, cells)), pa.array(np.ravel(below).tolist(), pa.large_string())
        if numbers == list(range(len(cells))) and len(cells) > 2:  # As pandas numbers an array's.
            return not (np.array(below) == cells).any(axis=0).all()
        if len(below) < _FEWEST_TO_COMPARE or not _run(cells):
            return False
        if numbers[0] in (0, 1) and numbers[1] == numbers[0] + 1:
            return bool(matches(flat, r"-?\d*[.,]\d+.*").mean() >= 0.5)
        return bool(matches(pa.array(cells), _YEAR).all() and matches(flat, _YEAR).mean() < 0.1)

    def names_known(self, place: int, known: Sequence[Hashable]) -> bool:
        return 2 * len(match_names(known, names_in(self.rows[place].cells))) > len(known)


def _run(numbers: list[str]) -> int:
    """How many they are, if they rise in even steps, or are many and rise; otherwise 0."""
    try:
        steps = np.diff(np.array(numbers, float))
    except ValueError:
        return 0
    rising = len(steps) > 0 and (steps > 0).all()
    return len(numbers) if rising and (len(steps) > 8 or np.allclose(steps, steps[0])) else 0


def layout_of(rows: list[Row], header: bool | None, known: Known) -> Layout:
    """`header` is the user's word."""
    top = _Top(rows)
    above = range(min(len(rows), _MOST_ABOVE))
    full = list(filter(top.is_full, above)) or [0]
    first = next((place for place in full if known and top.names_known(place, known)), full[0])
    if not (top.is_header(first, known) if header is None else header):
        # Above samples only a title is passed over: any other row may be a sample itself.
        return Layout(None, next((k for k in above if not top.is_title(k)), 0), top.width)
    if first + 1 == len(rows):
        raise ValueError("it has a header and no rows")
    if top.is_under_header(first + 1):
        cell = next(cell for cell in top.cells[first + 1] if cell)
        raise ValueError(
            f"line {rows[first + 1].line}: {cell!r} starts a row of units or a second header, "
            "and not a sample; keep one row of names"
        )
    return Layout(first, first + 1, top.width)


def names_in(cells: list[str]) -> list[str]:
    """Empty and repeated names are made distinct as pandas makes them."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for place, cell in enumerate(cells):
        name = stem = cell.strip() or unnamed(place)
        while name in names:
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        names[name] = None
    return list(names)
