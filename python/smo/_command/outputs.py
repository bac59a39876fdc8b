"""An output replaces only an earlier output of its kind, so that a slip loses no data."""

import re
from pathlib import Path

from smo._files.atomic import is_stream
from smo._files.models import starts_a_model

#: Our header, svm-predict's, or one label or value to a line.
_PREDICTIONS = re.compile(rb"prediction[,\r\n]|labels |[-+\w.]+\r?\n")


def _start(path: Path) -> bytes:
    if is_stream(path) or not path.exists():
        return b""
    with path.open("rb") as file:
        return file.read(256)


def check_model_path(path: Path) -> None:
    if (start := _start(path)) and not starts_a_model(start):
        raise ValueError(
            f"{path}: the model would overwrite the data in it; choose another name, or remove it"
        )


def check_predictions_path(path: Path, *inputs: str) -> None:
    if (start := _start(path)) and any(map(path.samefile, inputs)):
        raise ValueError(f"{path}: the predictions would overwrite an input")
    if start and not _PREDICTIONS.match(start):
        raise ValueError(
            f"{path}: the predictions would overwrite something else; choose another name, or "
            "remove it"
        )
