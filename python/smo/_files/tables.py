"""CSV and TSV files. DuckDB detects the dialect; cells stay text until their column is judged."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from smo._auto.columns import as_text
from smo._types import Labels

_DECIMAL_COMMA = re.compile(r"[-+]?\d*,?\d+([eE][-+]?\d+)?")
_NULLS = ["", "?", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None"]
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
_WITH_UNIT = re.compile(r"[-+]?\d+(?:[.,]\d+)?\s*(\D{1,8})")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
#: A number with a unit, a sign or grouping that float() does not know.
_DECORATED = re.compile(
    r"[(+\-\u2212]?\s?[$\u20ac\u00a3]?\s?-?\d[\d\s.,'\u2019]*[%$\u20ac\u00a3)\-]?"
)


@dataclass(frozen=True)
class Frame:
    """The little of a data frame that ``smo.train`` needs."""

    cells: dict[str, Labels]
    has_header: bool = True

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    @property
    def shape(self) -> tuple[int, int]:
        return len(next(iter(self.cells.values()), ())), len(self.cells)

    def __getitem__(self, key: Any) -> Any:
        """A column by name, columns by a list of names, or rows by an array."""
        if isinstance(key, str):
            return self.cells[key]
        if isinstance(key, list):
            return Frame({name: self.cells[name] for name in key})
        return Frame({name: column[key] for name, column in self.cells.items()})

    def find(self, name: str) -> str | None:
        """The column of that name, in any letter case."""
        alike = [known for known in self.cells if known.casefold() == name.strip().casefold()]
        return name if name in self.cells else next(iter(alike), None)


def parse(text: str, has_header: bool | None = None, known: Sequence[str] = ()) -> Frame:
    """Without a header, columns are named 1, 2, 3, ... A row with `known` names is a header."""
    lines = [line for line in text.split("\n") if line.strip(",;\t |")]
    # DuckDB is given a copy, so that it reads this text and nothing that a file's name could mean.
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        copy = Path(folder, "table.csv")
        copy.write_text("\n".join([*lines, ""]), "utf-8")
        try:
            sniff = (
                "SELECT HasHeader, Delimiter, SkipRows FROM sniff_csv(?, nullstr = ?, comment = '')"
            )
            sniffed, delimiter, skipped = database.execute(sniff, [str(copy), _NULLS]).fetchall()[0]
            first = {
                cell.strip('" ').casefold()
                for cell in "".join(lines[skipped : skipped + 1]).split(delimiter)
            }
            if has_header is None:
                has_header = sniffed or 2 * len(first & {name.casefold() for name in known}) > len(
                    known
                )
            options = f"all_varchar = true, header = {has_header}, skip = {skipped}, comment = ''"
            columns = database.execute(
                f"SELECT * FROM read_csv(?, {options})", [str(copy)]
            ).fetchnumpy()
        except duckdb.Error as error:
            cause = " ".join(str(error).replace(str(copy), "").split())[:200]
            raise ValueError(f"it cannot be read as a table: {cause}") from None
    # Lines that DuckDB passed over may be a title, but not rows; nor may rows be read as one cell.
    if any(delimiter in line for line in lines[:skipped]) or (
        len(columns) < 2 and re.search(r"[,;\t]", text)
    ):
        raise ValueError(
            f"line {_uneven_line(text)}: the rows do not all have the same number of cells"
        )
    names = (
        [name.strip() for name in columns]
        if has_header
        else [str(k + 1) for k in range(len(columns))]
    )
    _refuse_decoration(names, columns, skipped)
    cells: Any = (np.ma.filled(np.ma.asarray(column, object), "") for column in columns.values())
    frame = Frame(
        {
            name: _numbers_plain(name, column, delimiter)
            for name, column in zip(names, cells, strict=True)
        },
        has_header,
    )
    if frame.shape[0] == 0:
        raise ValueError("it has a header and no rows")
    return frame


def _refuse_decoration(names: list[str], columns: dict[str, Any], skipped: int) -> None:
    """Rows that a spreadsheet pads to full width look like data to any reader."""
    unnamed = sum(bool(re.fullmatch(r"column\d+", name)) for name in names[1:])
    if unnamed and 2 * unnamed >= len(names) - 1 and not re.fullmatch(r"column\d+", names[0]):
        raise ValueError(
            f"line {skipped + 1}: {names[0]!r} looks like a title or a row of headings "
            "above the header; remove it"
        )
    first = [str(cell).strip(" :").casefold() for cell in next(iter(columns.values()))]
    if first and first[-1] in _SUMMARIES and first.count(first[-1]) == 1:
        raise ValueError(f"the last row is a {first[-1]!r} row and not a sample; remove it")


def _uneven_line(text: str) -> int:
    """For the message only: the first line with an unusual number of separators."""
    counts = {
        number: len(re.findall(r"[,;\t]", line))
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip()
    }
    usual = np.bincount(list(counts.values())).argmax()
    return next((number for number, count in counts.items() if count != usual), 1)


def _numbers_plain(name: str, cells: Labels, delimiter: str) -> Labels:
    """Decimal commas become points. Numbers in any other dress are refused, not taken for text."""
    words = [word for word in set(as_text(np.array(list(set(cells)), object))) if word]
    odd = sorted(word for word in words if not _is_number(word))
    units = {found and found[1] for found in map(_WITH_UNIT.fullmatch, odd)}
    if len(odd) >= 10 and len(units) == 1 and None not in units:
        raise ValueError(
            f"the column {name!r} has the number {odd[0]!r}; write it without its unit"
        )
    if not odd or not all(map(_DECORATED.fullmatch, odd)):
        return cells
    if all(map(_DECIMAL_COMMA.fullmatch, words)) and (
        delimiter == ";" or not all(map(_THOUSANDS.fullmatch, odd))
    ):
        return np.array([cell.replace(",", ".") for cell in cells], object)
    if all(re.fullmatch(r"\d+\.\d+\.\d+(\.\d+)?|\d+( \d+)+", word) for word in words):
        return cells  # Dates, versions or codes.
    raise ValueError(
        f"the column {name!r} has the number {odd[0]!r}; write it plainly, without units "
        "or grouping"
    )


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
