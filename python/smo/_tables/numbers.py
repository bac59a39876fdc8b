"""Numbers as people write them: decimal commas, grouped thousands, units and accountants' signs.

A column has one decimal mark and one unit. Where its own cells leave the mark open, as 1,200 does,
the other columns of its table decide, and then what the column held in training.
"""

import re
import unicodedata
from collections import Counter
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
    without_missing,
)
from smo._types import Floats, Labels

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|CHF|EUR|GBP|USD|RM|Rp|(?:Fr|kr|Rs)\.?"
_PARTS = (
    rf"^(?P<opening>[-+(]?) ?(?P<currency>(?:{_CURRENCY})?) *(?P<sign>[-+(]?)"
    r"(?P<digits>\d(?:[\d.,' _]*\d)?\.?|[.,]\d+)(?P<exponent>(?:[eE][-+]?\d+)?)"
    r" ?(?P<unit>(?:[\pL\p{Sc}%\x{2030}\x{b0}][^\d()\-]{0,7}[23]?)?)(?P<closing>[-)]?)$"
)
#: What stands for a plainer number: a truth value, a whole price like 12.-, an accountant's zero.
_SHORTHANDS = (
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
    (r"(\d)[.,]--?", r"\1"),
    (rf"^({_CURRENCY}) *-$|^- *({_CURRENCY})$", r"0 \1\2"),
)
#: A bare number beside 1.2k is not in thousands.
_MULTIPLIERS = ("k", "K", "M", "B", "bn", "Mio", "Mio.", "\u4e07")
_SPACED = r"[1-9]\d{0,2}([' _]\d{3})+"
#: The digits that are valid under each decimal mark. India groups them by twos.
_DIGITS = {
    ".": rf"(\d*|[1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}}|{_SPACED})(\.\d*)?",
    ",": rf"(\d*|[1-9]\d{{0,2}}(\.\d{{3}})+|{_SPACED})(,\d+)?",
}
_OTHER = {".": ",", ",": "."}
#: Fewer distinct values with a letter after them are codes, like 1A and 2A.
_FEWEST_WITH_A_UNIT = 10


@dataclass(frozen=True)
class Numbers:
    values: Floats  #: NaN where missing.
    notation: str  #: 1234.5 as the column would write it, with the marks that it uses; or plain.
    unit: str


@dataclass(frozen=True)
class _Parts:
    """Words taken apart. Those that are no numbers are valid under neither mark."""

    digits: Cells
    exponents: Cells
    negative: Labels
    valid: dict[str, Labels]
    unit: str
    bare: Labels  #: Written without the unit.

    @property
    def any_valid(self) -> Labels:
        return np.asarray(self.valid["."] | self.valid[","])

    @property
    def mark(self) -> str | None:
        """The decimal mark under which more of the words are numbers."""
        points, commas = self.valid["."].sum(), self.valid[","].sum()
        return None if points == commas else "." if points > commas else ","


def ascii_forms(words: Cells) -> Cells:
    """Full-width and other scripts' digits, and typographic signs, as a keyboard has them."""
    if pc.all(pc.string_is_ascii(words), min_count=0).as_py():
        return words
    # A raised digit after a number is a power, and must not become its last digit.
    words = pc.replace_substring_regex(words, "(\\d)([\xb2\xb3\xb9\u2070-\u207b])", r"\1^\2")
    words = pc.utf8_normalize(words, "NFKC")
    words = pc.replace_substring_regex(words, "[\u2212\u2013]", "-")
    words = pc.replace_substring(words, "\u2019", "'")
    if flags(pc.match_substring_regex(words, r"[^\P{Nd}0-9]")).any():
        latin = [w and re.sub(r"\d", lambda d: str(int(d[0])), w) for w in words.to_pylist()]
        words = pa.array(latin, words.type)
    return words


def _take_apart(words: Cells, unit: str | None = None) -> _Parts:
    """With `unit`, only that one is allowed; by default, the commonest."""
    words = ascii_forms(words)
    for pattern, number in _SHORTHANDS:
        words = pc.replace_substring_regex(words, pattern, number)
    found = pc.extract_regex(words, _PARTS)
    opening, currency, sign, digits, exponents, suffix, closing = found.flatten()
    signs = joined(opening, sign, closing)
    units = pc.utf8_trim_whitespace(joined(currency, suffix))
    if not unit:  # Training may have had bare amounts of money, but 13.5% is not 13.5 or 0.135.
        common = _commonest_unit(units)
        unit = (
            common if unit is None or (common and unicodedata.category(common[-1]) == "Sc") else ""
        )
    sound = matches(signs, r"[-+]?|\(\)") & flags(pc.is_in(units, pa.array(["", unit])))
    valid = {mark: sound & matches(digits, pattern) for mark, pattern in _DIGITS.items()}
    return _Parts(digits, exponents, matches(signs, r"-|\(\)"), valid, unit, matches(units, ""))


def joined(*parts: Cells) -> Cells:
    return pc.binary_join_element_wise(*parts, pa.scalar("", parts[0].type))


def _commonest_unit(units: Cells) -> str:
    counts = Counter(sample_of(units.drop_null()).to_pylist())
    bare = counts.pop("", 0)
    unit, count = next(iter(counts.most_common(1)), ("", 0))
    is_code = unit[-1:].isalpha() and (count < _FEWEST_WITH_A_UNIT or count <= bare)
    return "" if is_code else unit


def are_numbers(words: Cells) -> Labels:
    """Whether each is a number, in the unit that they have in common, under either mark."""
    return np.asarray(_take_apart(words).any_valid | matches(words, r"(?i)[-+]?inf(inity)?"))


def look_like_numbers(words: Cells) -> Labels:
    """Whether each starts as a number does, whatever the others are."""
    return matches(ascii_forms(words), f"{_PARTS}|(?i:true|false|[-+]?inf)")


def numbers_of(column: Column, notation: str = "", unit: str | None = None) -> Numbers:
    """`notation` and `unit` are those of training, if the column has been seen before."""
    if column.plain is not None and not (column.is_text and _point_may_group(column)):
        return Numbers(column.plain, "", "")
    words = column.words
    parts = _take_apart(words, unit)
    mark = column.source.decimal or parts.mark or _open_mark(column, parts, notation)
    if (wrong := flags(words.is_valid()) & ~parts.valid[mark]).any():
        if parts.valid[_OTHER[mark]][wrong.argmax()]:
            raise column.error(
                wrong, f"has the decimal mark {mark!r}, but also {{}}", "use one mark"
            )
        kind = f"numbers in {parts.unit}" if parts.unit else "numbers"
        raise column.error(wrong, f"should hold {kind}, but has {{}}", STRAY_CURE)
    digits = pc.replace_substring_regex(parts.digits, f"[{_OTHER[mark]}' _]", "")
    values = floats(joined(pc.replace_substring(digits, ",", "."), parts.exponents))
    if unit is None:  # In new rows a bare number is taken to be in the unit of training.
        _refuse_another_scale(column, parts, values)
    used = [mark * _has(parts.digits, mark) for mark in (_OTHER[mark], mark)]
    return Numbers(
        np.where(parts.negative, -values, values)[column.codes],
        f"1{used[0]}234{used[1] and used[1] + '5'}",
        parts.unit,
    )


STRAY_CURE = "correct such cells or leave them empty, or give the column's kind (kinds= or --kind)"


def _refuse_another_scale(column: Column, parts: _Parts, values: Floats) -> None:
    """900 beside 1.2k, or 0.135 beside 13.5%, would be misread once the unit is dropped."""
    limit = np.inf if parts.unit in _MULTIPLIERS else 1 if parts.unit == "%" else 0
    if (wrong := parts.bare & (values > 0) & (values < limit)).any():
        raise column.error(
            wrong, f"has numbers in {parts.unit}, but also {{}}", "write them all in one way"
        )


def _has(words: Cells, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(words, mark)).as_py())


def _point_may_group(column: Column) -> bool:
    """Whether plain numbers such as 1.200 need a second look."""
    if column.source.decimal is not None:
        return column.source.decimal == ","
    if column.plain is not None and (np.abs(column.plain[:100] - 0.5) < 0.5).any():
        return False  # The quick answer, for a column with a number like 0.5.
    for cells in (column.cells[:20], column.cells):
        pointed = cells.filter(pc.match_substring(cells, "."))
        if not matches(pointed, r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*").all():
            return False
    return len(pointed) > 0


def _open_mark(column: Column, parts: _Parts, notation: str) -> str:
    """The decimal mark of a column whose own cells allow either."""
    used = [mark for mark in _OTHER if _has(parts.digits, mark)]
    if len(used) != 1 or (parts.valid["."] != parts.valid[","]).any():
        return "."  # Either it makes no difference, or the cells contradict each other.
    (mark,) = used
    if habit := _habit(column.source):
        return habit
    if mark in notation:
        return _OTHER[mark] if notation[1] == mark else mark
    if matches(parts.digits, r"[1-9]\d\d").sum() > 2:
        return _OTHER[mark]  # Hundreds lead up to the thousands; a code for "missing" is alone.
    if mark == "," and parts.unit in ("$", "\xa3"):
        return "."
    # Spreadsheets separate with semicolons where the comma is the decimal mark, and a program that
    # writes 950 without decimals would write 1.2 without zeros.
    separator = column.source.separator
    padded = matches(parts.digits, r"\d+").any() and matches(parts.digits, r".*\.\d*0").any()
    doubtful = (padded or notation == "1234") and (separator != "," or parts.unit)
    if mark == "." and separator != ";" and not doubtful:
        return "."
    raise column.error(
        flags(pc.match_substring(parts.digits, mark)),
        f"has {{}}, where {mark!r} may be the decimal mark or may group thousands",
        "name the decimal mark (decimal= or --decimal)",
    )


def _habit(source: Source) -> str | None:
    """The decimal mark of the table's columns of numbers, if they show one and agree."""
    if "decimal" not in source.habits:
        marks = set()
        for cells in source.texts:
            parts = _take_apart(without_missing(trimmed(sample_of(cells))).drop_null())
            if parts.any_valid.all():
                marks.add(parts.mark)
        marks.discard(None)
        source.habits["decimal"] = marks.pop() if len(marks) == 1 else None
    return source.habits["decimal"]
