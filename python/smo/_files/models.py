"""Saving and loading, in each format."""

import os
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from smo._files import libsvm_model, native
from smo._files.atomic import PathLike, replacing
from smo._files.notes import check_notes
from smo._state import NewerVersionError
from smo._threads import lock_of
from smo._validation.parameters import check_parameters

#: What a file of the wrong shape can provoke in the libraries that take it apart.
_DAMAGE = (
    ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError, EOFError,
    OSError, SyntaxError, struct.error, zipfile.BadZipFile, np.ma.MAError,
)  # fmt: skip


def _require_state(estimator: Any) -> None:
    if not hasattr(estimator, "n_samples_seen_"):  # One that has forgotten all still counts ids.
        check_is_fitted(estimator)


def save(estimator: Any, path: PathLike, format: str | None) -> None:
    if format is None:
        format = "onnx" if Path(path).suffix.lower() == ".onnx" else "smo"
    if format not in ("smo", "libsvm", "onnx"):
        raise ValueError(
            f"The 'format' parameter must be 'smo', 'libsvm' or 'onnx'; got {format!r}."
        )
    _require_state(estimator)
    check_parameters(estimator)  # Or the file would not load.
    # Under the lock, an earlier state cannot overtake a later one on the way to the disk.
    with lock_of(estimator), replacing(path) as file:
        if format == "smo":
            native.write(estimator, file)
        elif format == "libsvm":
            file.write(libsvm_model.content_of(estimator._snapshot()))
        else:
            from smo._interchange import onnx_model  # Its imports are an extra.

            file.write(onnx_model.content_of(estimator._snapshot()))


def starts_a_model(start: bytes) -> bool:
    """Whether a file's first bytes are those of a model, sound or not, and not of other data."""
    return (
        b"model.json" in start[:64] if start.startswith(native.MAGIC) else b"svm_type" in start[:64]
    )


def load(
    path: PathLike,
    *,
    kernel: Callable[..., Any] | None = None,
    scoring: Callable[..., Any] | None = None,
) -> Any:
    """Return the estimator in a file written by ``save`` or by LIBSVM. Loading runs no code.

    Parameters
    ----------
    path : str or path
    kernel, scoring : callable, optional
        A file cannot hold a Python function, so a model that uses one is handed it again here.

    Raises
    ------
    ValueError
        If the file is damaged, inconsistent, newer than this smo, or needs a callable.
    """
    with Path(path).open("rb") as file:
        start = file.read(64)
        file.seek(0)
        try:
            if start.startswith(native.MAGIC):
                estimator = native.read(file, {"kernel": kernel, "scoring": scoring})
            elif b"svm_type" in start:
                estimator = libsvm_model.read(file.read())
            else:
                raise ValueError("it is neither smo's format nor LIBSVM's")
            _require_state(estimator)
            estimator._check_state()
            check_notes(estimator)
        except (native.NeedsArgumentError, NewerVersionError) as error:
            raise ValueError(f"{os.fspath(path)} cannot be loaded. {error}") from None
        except _DAMAGE as error:
            cause = "it is cut short or corrupt" if isinstance(error, zipfile.BadZipFile) else error
            if isinstance(error, KeyError):
                cause = f"{error} is missing or unknown"
            raise ValueError(f"{os.fspath(path)} is not a sound model: {cause}") from error
    return estimator
