"""A data file as the X and y that a model takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from smo._columns import as_numbers, as_text
from smo._files import libsvm_data, tables
from smo._files.libsvm_data import Indexed
from smo._files.tables import Frame
from smo._inputs import with_width
from smo._targets import plain_numbers
from smo._types import Data, Labels


@contextmanager
def about(path: str) -> Iterator[None]:
    """Puts the file's name before the cause of an error."""
    try:
        yield
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(f"{path}: line {line}: it is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read(path: str) -> Indexed | Frame:
    text = Path(path).read_text(encoding="utf-8-sig")
    if not text.strip():
        raise ValueError("it is empty")
    if libsvm_data.is_libsvm(text) or not any(separator in text for separator in ",;\t|"):
        try:
            return libsvm_data.parse(text.split("\n"))
        except ValueError:
            if libsvm_data.is_libsvm(text) or Path(path).suffix.lower() not in (".csv", ".tsv"):
                raise
    return tables.parse(text)


def whole_labels(data: Indexed) -> Labels:
    if (fractional := (data.y % 1 != 0) | (np.abs(data.y) >= 2**53)).any():
        row = fractional.argmax()
        raise ValueError(
            f"line {data.lines[row]}: the label {data.y[row]:g} is no whole number; for "
            "regression use -s 3"
        )
    return data.y.astype(np.int64)


def table_targets(cells: Labels, as_words: bool = False) -> Labels:
    """Numbers if all are, and otherwise text."""
    if not as_words and (numbers := plain_numbers(cells)) is not None:
        return numbers
    return np.array([cell.strip() for cell in cells], object)


def precomputed_rows(data: Indexed) -> Data:
    """Index 0 holds a serial number, and the others kernel values."""
    if data.X.shape[0] * data.X.shape[1] > 4 * data.X.nnz + 10**6:
        raise ValueError("a precomputed kernel must list its values, but most are missing")
    return data.X.toarray()[:, 1:]


def for_model(data: Indexed | Frame, model: Any) -> tuple[Data, Labels | None]:
    if isinstance(data, Frame):
        return _table_for(data, model)
    if hasattr(model, "target_name_"):
        raise ValueError("it is in LIBSVM's format, and the model was trained on a table")
    y = whole_labels(data) if is_classifier(model) and not (data.y % 1).any() else data.y
    if getattr(getattr(model, "best_estimator_", model), "kernel", None) == "precomputed":
        return precomputed_rows(data), y
    base, width = getattr(model, "index_base_", 1), model.n_features_in_
    if base == 1 and data.uses_zero:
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


def _table_for(frame: Frame, model: Any) -> tuple[Data, Labels | None]:
    target, place = getattr(model, "target_name_", (None, model.n_features_in_))
    names = [str(name) for name in getattr(model, "feature_names_in_", ())]
    found = {name: frame.find(name) for name in names} if frame.has_header else {}
    if any(found.values()):
        X = Frame({name: frame[column] for name, column in found.items() if column is not None})
        column = frame.find(target) if target else None
    else:
        if frame.has_header and names and not all(name.isdigit() for name in names):
            raise ValueError(f"its header has none of the model's columns, such as {names[0]!r}")
        columns = frame.columns
        column = columns.pop(place) if len(columns) == model.n_features_in_ + 1 else None
        if len(columns) != model.n_features_in_:
            raise ValueError(
                f"it has {len(columns)} columns, and the model takes {model.n_features_in_}"
            )
        X = Frame(dict(zip(names or columns, (frame[c] for c in columns), strict=True)))
    as_words = is_classifier(model) and isinstance(model.classes_[0], str)
    y = (
        None
        if column is None or not any(as_text(frame[column]))
        else table_targets(frame[column], as_words)
    )
    if hasattr(model, "preparation_"):
        return X, y
    return np.column_stack([as_numbers(X[name]) for name in X.columns]), y
