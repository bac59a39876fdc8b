"""Raw columns: reading their cells as numbers or text, and telling which are worth keeping."""

import re
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
from scipy.stats import rankdata

from smo._types import Data, Floats, Labels

Kind = Literal["number", "text", "constant", "identifier"]

_MISSING = {"", "?", "na", "n/a", "nan", "nat", "null", "none", "<na>"}
_ID_NAME = re.compile(r"(^|[\W_])(id|index|key|uuid)$|^unnamed: 0$", re.IGNORECASE)
_FEWEST_TO_JUDGE = 20


def columns_of(X: Data) -> dict[Hashable, Labels]:
    """By name for a data frame, and otherwise by number."""
    if hasattr(X, "columns"):
        names = list(X.columns)
        if len(set(names)) < len(names):
            raise ValueError(
                f"The column {next(n for n in names if names.count(n) > 1)!r} appears twice."
            )
        return {name: np.asarray(X[name]) for name in names}
    table = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
    if table.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns; got shape {table.shape}. Reshape your data."
        )
    return dict(enumerate(np.asarray(table).T))


def as_text(cells: Labels) -> Labels:
    """Without surrounding space, "" where missing, and the same for 1, 1.0 and "1"."""

    def text(cell: Any) -> str:
        word = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
        return "" if word.lower() in _MISSING else word

    return np.array([text(cell) for cell in cells.tolist()], dtype=object)


def as_numbers(cells: Labels) -> Floats:
    """NaN where missing; a ValueError if a cell is neither."""
    if cells.dtype.kind in "mM":
        return np.asarray((cells - np.zeros(1, cells.dtype)) / np.timedelta64(1, "s"))
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    return np.array([float(word or "nan") for word in as_text(cells)])


def kind_of(name: Hashable, cells: Labels, y: Floats) -> Kind:
    """`y` is the targets as numbers."""
    try:
        numbers = as_numbers(cells)
    except ValueError:
        words = as_text(cells)
        distinct = len(set(words))
        if distinct == 1:
            return "constant"
        filled = np.count_nonzero(words != "")
        return "identifier" if filled >= _FEWEST_TO_JUDGE and distinct > 0.9 * filled else "text"
    present = numbers[~np.isnan(numbers)]
    if len(present) == 0 or (present == present[0]).all():
        return "constant"
    is_date = cells.dtype.kind in "mM"
    return "identifier" if not is_date and _numbers_are_names(name, numbers, y) else "number"


def _numbers_are_names(name: Hashable, numbers: Floats, y: Floats) -> bool:
    """Whole, nearly all distinct, and either named as ids or serial or long and uninformative."""
    count = len(numbers)
    if (
        count < _FEWEST_TO_JUDGE
        or (numbers != np.round(numbers)).any()
        or len(np.unique(numbers)) < 0.9 * count
    ):
        return False
    if _ID_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))):
        return True
    long = np.median(np.abs(numbers)) >= 1e5 or (np.diff(np.sort(numbers)) == 1).all()
    return bool(long and _dependence(numbers, y) < 0.05)


def _dependence(numbers: Floats, y: Floats) -> float:
    """The share of the variance of y's ranks that 8 bins of the numbers explain beyond chance."""
    bins = ((rankdata(numbers, "ordinal") - 1) * 8 // len(numbers)).astype(int)
    ranks = rankdata(y)
    means = np.bincount(bins, ranks) / np.bincount(bins)
    return float(means[bins].var() / (ranks.var() or 1) - 8 / len(numbers))
