"""An output replaces only an earlier output of its kind, so that a slip loses no data."""

import csv
import math
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TextIO

from smo._files.atomic import is_stream
from smo._files.models import starts_a_model

_SAMPLE = 2**16


def _start(path: Path) -> bytes:
    if is_stream(path) or not path.exists():
        return b""
    with path.open("rb") as file:
        return file.read(_SAMPLE)


def check_model_path(path: Path) -> None:
    if (start := _start(path)) and not starts_a_model(start):
        raise ValueError(
            f"{path}: the model would overwrite the data in it; choose another name, or remove it"
        )


def check_predictions_path(path: Path, inputs: list[str], labels: Collection[str] | None) -> None:
    """`labels` are the model's if the predictions are in svm-predict's form, and else None."""
    if not _start(path):
        return
    if any(map(path.samefile, inputs)):
        raise ValueError(f"{path}: the predictions would overwrite an input")
    if not (
        _holds(path, _is_our_table)
        or (labels is not None and _holds(path, lambda file: _is_svm_predicts(file, labels)))
    ):
        raise ValueError(
            f"{path}: the predictions would overwrite something else; choose another name, or "
            "remove it"
        )


def _holds(path: Path, form: Callable[[TextIO], bool]) -> bool:
    """Every line counts, since data may begin as predictions do."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            return form(file)
    except (ValueError, csv.Error):
        return False


def _is_our_table(file: TextIO) -> bool:
    first, *names = next(rows := csv.reader(file, strict=True))
    if first != "prediction":
        return False
    if names == ["score"]:
        return all(label == ("-1" if float(score) < 0 else "1") for label, score in rows)
    is_header = all(name.startswith("P(") and name.endswith(")") for name in names)
    return is_header and _have_probabilities(rows, len(names))


def _is_svm_predicts(file: TextIO, labels: Collection[str]) -> bool:
    if (first := file.readline()).startswith("labels "):
        is_ours = sorted(first.split()[1:]) == sorted(" ".join(labels).split())
        count = len(labels) if is_ours else len(first.split()) - 1  # A label may have spaces.
        return count > 0 and _have_probabilities((row.rsplit(None, count) for row in file), count)
    file.seek(0)
    lines = (line.rstrip("\r\n") for line in file)
    return all(line in labels or math.isfinite(float(line)) for line in lines)


def _have_probabilities(rows: Iterator[list[str]], count: int) -> bool:
    """Whether each is a label and so many shares of 1."""
    return all(
        len(row) == 1 + count and (count == 0 or abs(sum(map(float, row[1:])) - 1) < 1e-3)
        for row in rows
    )
