"""Data in LIBSVM's text format, read by scikit-learn's reader, with errors that name the line."""

import io
import re
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from smo._tables.text import LIBSVM_ROW
from smo._types import Floats, Rows


@dataclass(frozen=True)
class Indexed:
    """Column j of X is index j of the file, whether the file counts from 0 or from 1."""

    X: Rows
    y: Floats
    lines: list[int]  #: Of each row.

    @property
    def uses_zero(self) -> bool:
        return bool((self.X.indices == 0).any())

    def rows(self, base: int) -> Rows:
        """With index `base` as column 0."""
        shape = (self.X.shape[0], max(1, self.X.shape[1] - base))
        return sp.csr_array((self.X.data, self.X.indices - base, self.X.indptr), shape=shape)


def is_libsvm(text: str) -> bool:
    return LIBSVM_ROW.search(text, 0, 1 << 16) is not None


def parse(lines: list[str], first_line: int = 1) -> Indexed:
    """Blank lines and comments are passed over."""
    numbered = [
        (number, line)
        for number, line in enumerate(lines, first_line)
        if line.partition("#")[0].strip()
    ]
    if not numbered:
        return Indexed(sp.csr_array((0, 1)), np.empty(0), [])
    numbers = [number for number, _ in numbered]
    try:
        X, y = _read([line for _, line in numbered])
    except (ValueError, OverflowError):
        number, line, cause = _first_bad(numbered)
        if re.match(r"\s*[-+\d.]+(, ?[-+\d.]+)+\s", line):
            raise ValueError(
                f"line {number}: it has several labels, and a model predicts one; train a model "
                "for each label"
            ) from None
        raise ValueError(
            f"line {number}: expected 'label index:value ...', got {line.strip()[:40]!r} ({cause})"
        ) from None
    bad = ~np.isfinite(y)
    bad[np.searchsorted(X.indptr, np.flatnonzero(~np.isfinite(X.data)), "right") - 1] = True
    if bad.any():
        raise ValueError(f"line {numbers[bad.argmax()]}: a value is NaN or infinite")
    return Indexed(X, y, numbers)


def _read(lines: list[str]) -> tuple[Rows, Floats]:
    X, y = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
    return X, y


def _first_bad(numbered: list[tuple[int, str]]) -> tuple[int, str, str]:
    """The reader does not say where it failed, so it is given ever smaller halves."""
    cause = "unreadable"
    while True:
        half = numbered[: max(1, len(numbered) // 2)]
        try:
            _read([line for _, line in half])
            rest = numbered[len(half) :]
        except (ValueError, OverflowError) as error:
            cause, rest = str(error).rstrip("."), half if len(numbered) > 1 else []
        if not rest:
            return (
                *numbered[0],
                "a value has no index; a table needs --separator space"
                if "unpack" in cause
                else cause,
            )
        numbered = rest
