"""From whatever a user has to a table."""

import os
import re
from collections import Counter
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from smo._tables import arff, delimited
from smo._tables.column import Cells, Column, Source, cells_of, is_text
from smo._tables.header import Known
from smo._tables.table import Table
from smo._tables.text import LIBSVM_ROW, Text, read_text
from smo._types import Data
from smo._validation.tensors import on_host

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Options:
    """The user's word on what is otherwise told from the data. See ``read_table``."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        if self.separator is not None and not re.fullmatch(r"[\t !#-/:-@[-`{-~]", self.mark or ""):
            raise ValueError(
                f"The separator must be one mark, 'tab' or 'space'; got {self.separator!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"The decimal mark must be '.' or ','; got {self.decimal!r}.")
        if not isinstance(self.header, bool | None):
            raise ValueError(f"'header' must be True, False or None; got {self.header!r}.")

    @property
    def mark(self) -> str | None:
        return self.separator and _SEPARATOR_NAMES.get(self.separator, self.separator)


def read_table(
    data: Data,
    *,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    header: bool | None = None,
) -> Table:
    """Return raw data as the table that ``smo.train`` and its models make of it.

    They take the data itself, so this is needed only to overrule a guess, or to see the guesses.

    Parameters
    ----------
    data : path, data frame, array, nested lists, list of dicts or dict
        A file is CSV or its kin, or ARFF, and may be compressed.
    separator : str, optional
        One character, 'tab', or 'space' for any run of spaces and tabs.
    decimal : '.' or ',', optional
        The decimal mark of numbers that are written as text.
    encoding : str, optional
        Needed unless the file is UTF-8, UTF-16 or UTF-32.
    header : bool, optional
        Whether the file has a row of names.

    Examples
    --------
    >>> import smo
    >>> smo.read_table([{"size": "1,200", "colour": "red"}], decimal=".")
    Table of 1 row and 2 columns: size, colour
    """
    return table_of(data, Options(separator, decimal, encoding, header))


def table_of(data: Data, options: Options | None = None, known: Known = None) -> Table:
    """The names that a model has `known` help to find a file's header."""
    options = options or Options()
    if is_path(data):
        with about(data):
            return parse_table(read_text(data, options.encoding), options, known)
    if (options.separator, options.encoding, options.header) != (None, None, None):
        raise ValueError("'separator', 'encoding' and 'header' are for a file, and X is none.")
    if isinstance(data, Table):
        if options.decimal not in (None, data.source.decimal):
            raise ValueError("The table has been read already; give 'decimal' to read_table.")
        return data
    data, source = on_host(data), Source(decimal=options.decimal)
    frame = None if isinstance(data, np.ndarray | list) else _frame(data)
    if frame is not None:
        return _from_frame(frame, source)
    if isinstance(data, Mapping) and not sp.issparse(data):
        return _from_dict(data, source)
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        return _from_records(data, source)
    return _from_array(data, source)


def is_path(data: Data) -> bool:
    return isinstance(data, str | os.PathLike)


@contextmanager
def about(path: str | os.PathLike[str]) -> Iterator[None]:
    """Puts the file's name before the cause of an error."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def parse_table(file: Text, options: Options, known: Known = None) -> Table:
    text = file.content
    if options.separator == "space":
        text = delimited.without_alignment(text)
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        raise ValueError("it is JSON; give its records to smo.train, or save them as CSV")
    if options.separator is None and LIBSVM_ROW.match(text):
        raise ValueError(
            "it is in LIBSVM's format and no table; read it with scikit-learn's "
            "load_svmlight_file, or for the command give it a name that does not end in .csv"
        )
    if arff.is_arff(text):
        parsed = arff.parse(text)
    else:
        parsed = delimited.parse(text, options.mark, options.header, known)
    notes = [f"Read {file.encoding} text {parsed.form}", *parsed.notes]
    source = Source(True, parsed.separator, options.decimal, notes)
    names = parsed.names or [str(place + 1) for place in range(len(parsed.columns))]
    return _table(names, parsed.columns, source, parsed.names is not None, set(parsed.categorical))


def column_of(values: Any, name: Hashable = "y") -> Column:
    """One-dimensional data of any kind, such as targets."""
    if isinstance(values, Column):
        return values
    values = on_host(values)
    is_plain = isinstance(values, np.ndarray | list)
    series = None if is_plain else nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        cells, categorical = _series_cells(series)
        name = name if series.name in (None, "") else series.name
    else:
        cells, categorical = cells_of(values), str(getattr(values, "dtype", "")) == "category"
    return Column(name, cells, Source(texts=[cells] if is_text(cells) else []), categorical)


def _table(
    names: Sequence[Hashable],
    columns: list[Cells],
    source: Source,
    named: bool,
    categorical: Container[int] = (),
) -> Table:
    if len(lengths := set(map(len, columns))) > 1:
        raise ValueError(f"X has columns of different lengths: {sorted(lengths)}.")
    source.texts = [cells for cells in columns if is_text(cells)]
    made = {
        name: Column(name, cells, source, place in categorical)
        for place, (name, cells) in enumerate(zip(names, columns, strict=True))
    }
    return Table(made, max(lengths, default=0), source, named)


def _frame(data: Data) -> Any:
    """A Narwhals frame in memory, or None if the data is no frame."""
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError:
        name = Counter(getattr(data, "column_names", None) or data.columns).most_common(1)[0][0]
        raise ValueError(f"The column {name!r} appears twice.") from None
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame) else None


def _from_frame(frame: Any, source: Source) -> Table:
    found = [_series_cells(series) for series in frame.iter_columns()]
    categorical = {place for place, (_, declared) in enumerate(found) if declared}
    return _table(frame.columns, [cells for cells, _ in found], source, True, categorical)


def _series_cells(series: Any) -> tuple[Cells, bool]:
    """The cells, and whether their type declares them categories."""
    if series.implementation.is_pandas():  # Its columns may hold a mixture, which Arrow's cannot.
        native = series.to_native()
        if isinstance(native.dtype, np.dtype):
            return cells_of(native.to_numpy()), False
        return cells_of(native), native.dtype.name == "category"
    if series.dtype in (nw.Object, nw.Int128):  # Arrow has no such types.
        return cells_of(series.to_list()), False
    return cells_of(series.to_arrow()), series.dtype in (nw.Categorical, nw.Enum)


def _from_dict(data: Mapping[Any, Any], source: Source) -> Table:
    """Columns by name, or one row."""
    is_row = not any(
        hasattr(v, "__len__") and not isinstance(v, str | bytes) for v in data.values()
    )
    if is_row:
        return _from_records([data], source)
    for name, values in data.items():
        if not hasattr(values, "__len__") or isinstance(values, str | bytes | Mapping):
            raise ValueError(f"X is a dict of columns, but its {name!r} is no sequence of cells.")
    columns = [column_of(values) for values in data.values()]
    categorical = {place for place, column in enumerate(columns) if column.categorical}
    return _table(list(data), [column.cells for column in columns], source, True, categorical)


def _from_records(rows: Sequence[Any], source: Source) -> Table:
    if not all(isinstance(row, Mapping) for row in rows):
        raise ValueError("X mixes dicts with rows of another kind.")
    names = list({name: None for row in rows for name in row})
    return _table(names, [cells_of([row.get(n) for row in rows]) for n in names], source, True)


def _from_array(data: Data, source: Source) -> Table:
    if sp.issparse(data):
        data = data.toarray()
    array = data if isinstance(data, np.ndarray) else np.asarray(data, object)
    if array.dtype.names and array.ndim == 1:
        return _from_dict({name: array[name] for name in array.dtype.names}, source)
    if array.ndim == 0:
        raise ValueError(f"X must be a table or a file's path; got {type(data).__name__}.")
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns; got shape {array.shape}. Reshape your data."
        )
    array = np.asarray(array) if isinstance(array, np.matrix) else array
    return _table(range(array.shape[1]), [cells_of(cells) for cells in array.T], source, False)
