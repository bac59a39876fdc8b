"""A column of raw cells. The rules that read it work on its distinct words, or on all at once."""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from smo._types import Floats, Integers, Labels

#: A PyArrow array, which may be in chunks.
Cells: TypeAlias = Any

_FLOAT = pa.float64()
#: Saved models have their categories by this list, so it must not change.
_MISSING_ANYWHERE = ("", "?", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>")
_NO_CATEGORY = pa.array(_MISSING_ANYWHERE)
#: Also typed dashes, and the gaps of SAS, Stata, MySQL and Excel in other languages.
_MISSING = pa.array(
    [*_MISSING_ANYWHERE, "--", "\u2013", "\u2014", "n.a.", ".", "\\n", "#nv", "#n/d", "#n/b"]
)
#: NUL pads the cells of fixed-width exports; the others are spaces, of no width too.
_PADDING = " \t\r\n\f\v\0\x85\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"


@dataclass(eq=False)
class Source:
    """What the columns of one table have in common, wherever they are taken."""

    is_file: bool = False  #: Then every cell is text, and a number has no type to show for it.
    separator: str | None = None
    decimal: str | None = None  #: The user's word.
    notes: list[str] = field(default_factory=list)  #: How it was read, for the summary.
    texts: list[Cells] = field(default_factory=list)  #: All its text columns.
    #: What those show of the table's habits, such as its decimal mark, once that has been asked.
    habits: dict[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Column:
    name: Hashable
    cells: Cells  #: Text, numbers, truth values, timestamps or durations.
    source: Source
    categorical: bool = False  #: Declared so, by a frame's type or by ARFF.
    rows: Integers | None = None  #: Which of the table's rows it has, if it has only some.

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: Integers) -> "Column":
        origin = rows if self.rows is None else self.rows[rows]
        return replace(self, cells=self.cells.take(rows), rows=origin)

    @property
    def is_text(self) -> bool:
        return is_text(self.cells)

    @cached_property
    def _distinct(self) -> tuple[Cells, Integers]:
        encoded = pc.dictionary_encode(self.cells, null_encoding="encode")
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        return encoded.dictionary, encoded.indices.to_numpy()

    @property
    def distinct(self) -> Cells:
        """The distinct cells, in order of appearance."""
        return self._distinct[0]

    @property
    def codes(self) -> Integers:
        """Each cell's place in `distinct`, `written` and `words`."""
        return self._distinct[1]

    @cached_property
    def written(self) -> Cells:
        """The distinct cells as text, less the space around them. A float's ".0" is left off."""
        if self.is_text:
            return trimmed(self.distinct)
        return pa.array([_text(value) for value in self.distinct.to_pylist()], pa.large_string())

    @cached_property
    def words(self) -> Cells:
        """`written`, with null for each way to say that a value is missing."""
        return without_missing(self.written)

    @cached_property
    def categories(self) -> Cells:
        """`words`, but the rarer marks of a missing value are categories of their own."""
        return without_missing(self.written, _NO_CATEGORY)

    @cached_property
    def plain(self) -> Floats | None:
        """The cells as numbers, NaN where missing, if each is one or is written as Python would."""
        if pa.types.is_temporal(self.cells.type):
            return None
        if not self.is_text:
            return floats(self.cells)
        # A cast that fails is slow, so the first cells go ahead.
        with suppress(pa.ArrowInvalid):
            floats(self.cells[:100])
            return floats(self.cells)
        with suppress(pa.ArrowInvalid):
            floats(self.words[:100])
            return floats(self.words)[self.codes]
        return None

    def error(self, wrong: Labels, problem: str, cure: str) -> ValueError:
        """It names the first of the distinct cells that is `wrong`, where `problem` has "{}"."""
        place = int(wrong.argmax())
        row = self.row_number(int((self.codes == place).argmax()))
        cell = f"{self.written[place].as_py()[:40]!r} in row {row:,}"
        return ValueError(f"The column {self.name!r} {problem.replace('{}', cell)}; {cure}.")

    def row_number(self, place: int) -> int:
        """Counting from 1, in the table as it was read."""
        return 1 + (place if self.rows is None else int(self.rows[place]))


def _text(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_large_string(cells.type))


def trimmed(cells: Cells) -> Cells:
    return pc.utf8_trim(cells.fill_null(""), _PADDING)


def is_blank(cells: Cells) -> bool:
    return not any(flags(pc.not_equal(trimmed(part), "")).any() for part in (cells[:1], cells))


def without_missing(words: Cells, missing: Cells = _MISSING) -> Cells:
    return pc.if_else(pc.is_in(pc.ascii_lower(words), missing), None, words)


def floats(cells: Cells) -> Floats:
    """NaN for null."""
    if cells.type != _FLOAT:
        cells = cells.cast(_FLOAT, safe=False)
    return np.asarray(cells.to_numpy(zero_copy_only=False))


def flags(truths: Cells) -> Labels:
    """False for null."""
    return np.asarray(truths.fill_null(False).to_numpy(zero_copy_only=False))


def matches(words: Cells, pattern: str) -> Labels:
    """Whether each word is wholly of that pattern, which is in RE2's syntax."""
    return flags(pc.match_substring_regex(words, f"^(?:{pattern})$"))


def sample_of(cells: Cells, size: int = 1000) -> Cells:
    """At most `size` cells, evenly spread."""
    sample = cells if len(cells) <= size else cells.take(np.arange(size) * len(cells) // size)
    return sample.combine_chunks() if isinstance(sample, pa.ChunkedArray) else sample


def cells_of(values: Any) -> Cells:
    """Any sequence as cells of a type that a column may have."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    try:
        cells = _simplified(
            values if isinstance(values, pa.Array | pa.ChunkedArray) else _inferred(values)
        )
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        cells = None
    return _of_mixture(values) if cells is None else cells


def _inferred(values: Any) -> Cells:
    kind = values.dtype.kind if isinstance(values, np.ndarray) else None
    if kind == "U":
        values = values.astype(object)  # PyArrow would end each at its first NUL.
    elif kind in ("m", "M") and np.datetime_data(values.dtype)[0] in "YMWDhm":
        values = values.astype(f"{kind}8[s]")  # Arrow has no unit above seconds.
    cells = pa.array(values, from_pandas=True)
    # PyArrow gives every object the first one's type: 5 would be a day, and a moment its midnight.
    is_objects = kind == "O" or isinstance(values, list | tuple)
    is_timed = is_objects and pa.types.is_temporal(cells.type)
    is_mixed = is_timed and len(set(map(type, values)) - {type(None), float}) > 1
    return _of_mixture(values) if is_mixed else cells


def _simplified(cells: Cells) -> Cells | None:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        values = _simplified(cells.dictionary)
        return None if values is None else values.take(cells.indices)
    if types.is_float16(kind) or types.is_decimal(kind) or types.is_null(kind):
        return cells.cast(pa.float64())
    if types.is_date(kind):
        return cells.cast(pa.timestamp("s"))
    kept = types.is_integer, types.is_floating, types.is_boolean, types.is_timestamp
    if any(test(kind) for test in (*kept, types.is_duration)):
        return cells
    return None if isinstance(kind, pa.BaseExtensionType) else cells.cast(pa.large_string())


def _of_mixture(values: Sequence[Any] | Cells) -> Cells:
    """Text. But floats beside "?" stay floats, since as text 1.234 might be thousands."""
    values = values.to_pylist() if hasattr(values, "to_pylist") else values
    texts = pa.array([_text(value) for value in values], pa.large_string())
    present = flags(without_missing(trimmed(texts), _NO_CATEGORY).is_valid())
    types = set(map(type, compress(values, present)))
    if float in types and types <= {float, int}:
        with suppress(pa.ArrowInvalid):  # A whole number that no float holds.
            return pa.array(list(values), _FLOAT, mask=~present)
    return texts
