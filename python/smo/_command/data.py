"""A data file as the X and y that a model takes."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from smo._estimators.base import KernelMachine
from smo._files import libsvm_data
from smo._files.libsvm_data import Indexed
from smo._files.notes import add_notes, notes_of
from smo._tables.column import Column
from smo._tables.matching import Schema, as_matrix
from smo._tables.sources import Options, parse_table
from smo._tables.table import Table, header_names
from smo._tables.text import read_text
from smo._types import Data, Labels
from smo._validation.inputs import with_width


def options_of(options: Namespace) -> Options:
    header = None if options.header is None else options.header == "yes"
    return Options(options.separator, options.decimal, options.encoding, header)


def read(
    path: str | Path, options: Options, model: Any = None, target: str | None = None
) -> Indexed | Table:
    """A model's names, or the target's, help to tell a table's header."""
    text = read_text(path, options.encoding)
    if not options.separator and not re.search(r"(?i)\.[ct]sv(\.(gz|bz2|xz|zip))?$", str(path)):
        one_column = not any(separator in text.content for separator in ",;\t|")
        if libsvm_data.is_libsvm(text.content) or (one_column and "table" not in notes_of(model)):
            return libsvm_data.parse(text.content.split("\n"))
    return parse_table(
        text, options, (header_names([target]) or None) if model is None else _schema(model).header
    )


def _schema(model: Any) -> Schema:
    if hasattr(model, "preparation_"):
        schema: Schema = model._schema()
        return schema
    names = list(getattr(model, "feature_names_in_", ()))
    return Schema(names or range(getattr(model, "n_features_in_", 0)), bool(names))


def whole_labels(data: Indexed) -> Labels:
    if (fractional := (data.y % 1 != 0) | (np.abs(data.y) >= 2**53)).any():
        row = fractional.argmax()
        raise ValueError(
            f"line {data.lines[row]}: the label {data.y[row]:g} is no whole number; for "
            "regression use -s 3"
        )
    return data.y.astype(np.int64)


def precomputed_rows(data: Indexed) -> Data:
    """Index 0 holds a serial number, and the others kernel values."""
    if data.X.shape[0] * data.X.shape[1] > 4 * data.X.nnz + 10**6:
        raise ValueError("a precomputed kernel must list its values, but most are missing")
    return data.X.toarray()[:, 1:]


def table_for(table: Table, model: Any) -> tuple[Data, Column | None]:
    """X, and the target column unless it is absent or empty."""
    schema = _schema(model)
    columns, y = schema.match(table)
    if y is not None and y.words.null_count == len(y.words):
        y = None
    return table if hasattr(model, "preparation_") else as_matrix(columns, schema.names), y


def indexed_for(data: Indexed, model: Any) -> tuple[Data, Labels]:
    if "table" in notes_of(model):
        raise ValueError("it is in LIBSVM's format, and the model was trained on a table")
    y = whole_labels(data) if is_classifier(model) and not (data.y % 1).any() else data.y
    if getattr(getattr(model, "best_estimator_", model), "kernel", None) == "precomputed":
        return precomputed_rows(data), y
    if isinstance(model, KernelMachine) and not hasattr(model, "index_base_"):
        add_notes(model, index_base=1)  # Fitted in Python, so numbered as LIBSVM would.
    base, width = getattr(model, "index_base_", 1), model.n_features_in_
    if base == 1 and data.uses_zero:
        # Data that has been shifted down by one cannot reach the model's last index.
        if notes_of(model).get("open_base") and data.X.shape[1] > width:
            return sp.hstack([data.X[:, 1:], data.X[:, :1]], "csr"), y  # An extra feature.
        row = np.searchsorted(data.X.indptr, (data.X.indices == 0).argmax(), "right") - 1
        raise ValueError(
            f"line {data.lines[row]}: it has index 0, and the model's indices start at 1"
        )
    if base == 0 and not data.uses_zero and data.X.shape[1] == width + 1:
        raise ValueError(
            f"its indices run from 1 to {width}, and the model's from 0 to {width - 1}"
        )
    X = data.rows(base)
    if hasattr(model, "preparation_"):  # Which leaves out whatever did not vary in training.
        return with_width(X, width), y
    return (X if hasattr(model, "index_base_") else with_width(X, max(width, X.shape[1]))), y
