"""A data file as the X and y that a model takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from smo._auto.columns import as_numbers, as_text
from smo._auto.targets import plain_numbers
from smo._estimators.base import KernelMachine
from smo._files import libsvm_data, tables
from smo._files.libsvm_data import Indexed
from smo._files.notes import add_notes, notes_of
from smo._files.tables import Frame
from smo._types import Data, Labels
from smo._validation.inputs import with_width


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


def read(path: str, header: str | None = None, model: Any = None) -> Indexed | Frame:
    """`header` is "yes", "no" or None; then the names that `model` knows help to tell."""
    text = Path(path).read_text(encoding="utf-8-sig")
    if not text.strip():
        raise ValueError("it is empty")
    has_separators = any(separator in text for separator in ",;\t|")
    if not is_table_name(path) and (libsvm_data.is_libsvm(text) or not has_separators):
        return libsvm_data.parse(text.split("\n"))
    return tables.parse(text, None if header is None else header == "yes", _column_names(model))


def is_table_name(path: str | Path) -> bool:
    return Path(path).suffix.lower() in (".csv", ".tsv")


def _column_names(model: Any) -> list[str]:
    """None for a model whose columns were only numbered."""
    names = [str(name) for name in getattr(model, "feature_names_in_", ())]
    return [] if set(names) <= {str(k) for k in range(len(names) + 2)} else names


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
    if "target_name" in notes_of(model):
        raise ValueError("it is in LIBSVM's format, and the model was trained on a table")
    y = whole_labels(data) if is_classifier(model) and not (data.y % 1).any() else data.y
    if getattr(getattr(model, "best_estimator_", model), "kernel", None) == "precomputed":
        return precomputed_rows(data), y
    if isinstance(model, KernelMachine) and not hasattr(model, "index_base_"):
        add_notes(model, index_base=1)  # Fitted in Python, so numbered as LIBSVM would.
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


def _predicts_truth(model: Any) -> bool:
    return is_classifier(model) and bool(model.classes_.dtype == bool)


def _table_for(frame: Frame, model: Any) -> tuple[Data, Labels | None]:
    target, place = notes_of(model).get("target_name", (None, model.n_features_in_))
    names = [str(name) for name in getattr(model, "feature_names_in_", ())]
    found = {name: frame.find(name) for name in names} if frame.has_header else {}
    if any(found.values()):
        X = Frame({name: frame[column] for name, column in found.items() if column is not None})
        column = frame.find(target) if target else None
    else:
        if frame.has_header and _column_names(model):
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
    if y is not None and y.dtype == object and not as_words and not _predicts_truth(model):
        stray = next(cell for cell in y if plain_numbers(np.array([cell], object)) is None)
        raise ValueError(f"its target {stray!r} is no number, and the model's targets are")
    if y is not None and _predicts_truth(model):
        y = as_numbers(y)
    if hasattr(model, "preparation_"):
        return X, y
    return np.column_stack([as_numbers(X[name]) for name in X.columns]), y
