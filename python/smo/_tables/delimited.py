"""CSV and its kin. Quoting is the standard's; CleverCSV finds the separator and PyArrow the cells.

The csv module reads what needs line numbers: the first rows, and the row that is at fault.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from smo._tables.column import Cells, flags, is_blank, matches, trimmed
from smo._tables.header import Known, Row, layout_of, names_in
from smo._tables.table import counted, match_names
from smo._tables.totals import refuse_totals

#: The separators that are found unaided, in the order that settles a tie.
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
#: The dialect and the header are told from about this many characters, and at least these rows.
_TOP_SIZE, _TOP_ROWS = 1 << 15, 6
#: PyArrow reads this many bytes at a time, and a row may be no longer.
_BLOCK_SIZE = 1 << 22


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escape: str | None = None


@dataclass(frozen=True)
class Parsed:
    names: list[str] | None
    columns: list[Cells]
    separator: str
    form: str
    notes: list[str]  #: On the lines that are no rows.
    categorical: Sequence[int] = ()


def parse(text: str, separator: str | None, header: bool | None, known: Known) -> Parsed:
    if declared := re.match(r'"?sep=(.)"?[,;\t]*(?=\n)', text, re.IGNORECASE):  # Excel's own line.
        text, separator = text[declared.end() :], separator or declared[1]
    dialect = Dialect(separator or _separator_of(text, known))
    top = _top_rows(text, dialect)
    layout = layout_of(top, header, known)
    line = top[layout.start - 1].next_line if layout.start else 1 + bool(declared)
    columns, notes = body_of(text, line, dialect, layout.width)
    above = layout.start if layout.header is None else layout.header
    if above:
        notes.insert(0, f"Passed over {counted(above, 'line')} above the table")
    names = None
    if layout.header is not None:
        names = _names(top[layout.header], columns, text.startswith('"', start_of(text, line)))
        columns = _without_repeats(top[layout.header].cells, columns, notes)
    refuse_totals(columns)
    marks = SEPARATORS.get(dialect.separator, repr(dialect.separator))
    form = f"separated by {marks}, with {'a' if names else 'no'} header"
    return Parsed(names, columns, dialect.separator, form, notes)


def without_alignment(text: str) -> str:
    """One space for each run of spaces and tabs between cells."""
    text = re.sub(r"(?m)^[ \t]+|(?<![ \t])[ \t]++$", "", text)
    return re.sub(r'("[^"]*")|[ \t]+', lambda found: found[1] or " ", text)


def _separator_of(text: str, known: Known) -> str:
    # Whole lines, and a few of them however long they are.
    lines = re.match(rf"(?:\n*[^\n]+){{0,{_TOP_ROWS}}}", text)
    end = text.find("\n", max(_TOP_SIZE, lines.end() if lines else 0))
    sample = re.sub(r"(?m)^[ ,;\t|]*\n", "", text if end < 0 else text[:end])
    first, _, others = sample.partition("\n")
    is_one_column = not re.search(r"[;\t|]|\D,|,\D", others)
    if known and is_one_column and match_names(known, [first.strip('"')]):
        return (
            ";"  # The name of a lone column is no title, and its decimal commas separate nothing.
        )
    candidates = [separator for separator in SEPARATORS if separator in sample]
    if len(candidates) < 2:
        return candidates[0] if candidates else ","
    # Imported here, since it takes a tenth of a second that most files do not need.
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect
    from clevercsv.exceptions import Error

    dialects = {separator: SimpleDialect(separator, '"', "") for separator in candidates}
    try:
        scores = ConsistencyDetector(skip=False).compute_consistency_scores(
            sample.replace("\0", ""), list(dialects.values())
        )
    except Error as error:
        raise ValueError(
            f"its separator is unclear ({error}); name it (separator= or --separator)"
        ) from None
    return max(candidates, key=lambda separator: scores[dialects[separator]].Q or 0)


def start_of(text: str, line: int) -> int:
    """Where that line starts."""
    return sum(map(len, islice(_lines(text), line - 1)))


def _lines(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r".+\n?|\n", text))


def _rows(text: str, dialect: Dialect, first_line: int = 1, strict: bool = False) -> Iterator[Row]:
    """The rows that are not empty."""
    reader = csv.reader(
        _lines(text),
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        escapechar=dialect.escape,
        skipinitialspace=dialect.separator != " ",
        strict=strict,
    )
    line = first_line
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, first_line + reader.line_num, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"line {line}: a quote opens a cell and does not close it, or a cell is too long "
            f"({error})"
        ) from None


def _top_rows(text: str, dialect: Dialect) -> list[Row]:
    rows: list[Row] = []
    size = 0
    for row in _rows(text, dialect):
        rows.append(row)
        size += sum(map(len, row.cells)) + len(row.cells)
        if size > _TOP_SIZE and len(rows) >= _TOP_ROWS:
            break
    if not rows:
        raise ValueError("it is empty")
    return rows


def body_of(text: str, line: int, dialect: Dialect, width: int) -> tuple[list[Cells], list[str]]:
    """The columns from that line on, and what became of the lines that are no row of them."""
    end = len(text) - (len(text[-_TOP_SIZE:]) - len(text[-_TOP_SIZE:].rstrip("\n ")))
    body = _unpadded(text[start_of(text, line) : end], dialect)
    try:
        columns = _columns(body, dialect, width)
    except pa.ArrowInvalid as error:
        for row in _rows(body, dialect, line, strict=True):
            if len(row.cells) != width:
                raise ValueError(_uneven(row, width, dialect.separator)) from None
        raise ValueError(f"it cannot be read as a table: {error}") from None
    notes = []
    breaks = 0
    if dialect.quote in body:
        breaks = sum(pc.sum(pc.count_substring(cells, "\n")).as_py() or 0 for cells in columns)
    if breaks:  # PyArrow lets a stray quote take in all lines up to the next.
        _refuse_rows_in_cells(body, dialect, line)
        notes.append(f"Quoted cells hold {counted(breaks, 'line break')}")
    if width > 1:
        columns = _without_rows_of([""] * width, columns)
    if len(columns[0]) == 0:
        raise ValueError("it has no rows")
    if empty := body.count("\n") + 1 - breaks - len(columns[0]):
        notes.append(f"Passed over {counted(empty, 'empty row')}")
    return columns, notes


def _refuse_rows_in_cells(body: str, dialect: Dialect, line: int) -> None:
    """Ditto marks pair up as quotes. Then every line of the cell between them is a whole row."""
    long = [row for row in _rows(body, dialect, line, strict=True) if row.next_line > row.line + 1]

    def holds_rows(row: Row) -> bool:
        lines = dialect.separator.join(row.cells).split("\n")
        widths = {part.count(dialect.separator) + 1 for part in lines}
        # Two lines of two cells are too little to tell from "Dear Sir,\nthanks".
        return widths == {len(row.cells)} and len(lines) * len(row.cells) > 4

    if long and all(len(row.cells) > 1 and holds_rows(row) for row in long):
        raise ValueError(
            f"line {long[0].line}: a quote opens a cell that takes in the rows up to line "
            f"{long[0].next_line - 1}; remove the quote, or double it inside quotes"
        )


def _unpadded(body: str, dialect: Dialect) -> str:
    """Without spaces around quoted cells, which PyArrow would not take for quoted."""
    quote, separator = dialect.quote, re.escape(dialect.separator)
    if quote not in body or dialect.separator == " ":
        return body
    if not re.search(f"[{separator}\n] +{quote}|{quote} +[{separator}\n]", f"\n{body}\n"):
        return body
    quoted = f"{quote}(?:[^{quote}]++|{quote}{quote})*+{quote}"
    return re.sub(f"(?<![^{separator}\n]) *+({quoted}) *+", r"\1", body)


def _columns(body: str, dialect: Dialect, width: int) -> list[Cells]:
    def uneven(row: Any) -> str:
        return "error" if row.text.replace(dialect.separator, "").strip() else "skip"

    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.py_buffer(body.encode()),
        pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_SIZE, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quote,
            escape_char=dialect.escape or False,
            newlines_in_values=True,
            invalid_row_handler=uneven,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    return list(table.columns)


def _uneven(row: Row, width: int, separator: str) -> str:
    return (
        f"line {row.line}: the rows do not all have the same number of cells: "
        f"{separator.join(row.cells)[:40]!r} has {len(row.cells)}, and the others {width}"
    )


def _without_rows_of(cells: list[str], columns: list[Cells]) -> list[Cells]:
    rows = np.flatnonzero(flags(pc.equal(trimmed(columns[0]), cells[0].strip())))
    for cell, column in zip(cells[1:], columns[1:], strict=False):
        if len(rows):
            rows = rows[flags(pc.equal(trimmed(column.take(rows)), cell.strip()))]
    if len(rows) == 0:
        return columns
    kept = np.ones(len(columns[0]), bool)
    kept[rows] = False
    return [column.filter(pa.array(kept)) for column in columns]


def _without_repeats(header: list[str], columns: list[Cells], notes: list[str]) -> list[Cells]:
    """Files that were joined have the header of each. Numbers alone may be a sample."""
    if len(header) < 2 or matches(pa.array(header), r"[-+\d., ]*").all():
        return columns
    kept = _without_rows_of(header, columns)
    if repeats := len(columns[0]) - len(kept[0]):
        if len(kept[0]) == 0:
            raise ValueError("it has a header and no rows")
        notes.append(f"Passed over {counted(repeats, 'repeat')} of the header")
    return kept


def _names(header: Row, columns: list[Cells], starts_quoted: bool) -> list[str]:
    """A separator may end the header, or the rows, and not the other."""
    cells, width = header.cells, len(columns)
    unnamed = columns[len(cells) :]
    fits = not any(map(str.strip, cells[width:])) and all(map(is_blank, unnamed))
    if not fits and len(unnamed) == 1 and starts_quoted and _all_differ(columns[0]):
        return names_in(["", *cells])  # R's write.table gives its row names no name.
    if not fits:
        raise ValueError(
            f"line {header.line}: the rows do not all have the same number of cells: the header "
            f"has {len(cells)}, and the others {width}"
        )
    return names_in((cells + [""] * width)[:width])


def _all_differ(cells: Cells) -> bool:
    return len(cells.unique()) == len(cells)
