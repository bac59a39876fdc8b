"""Raw columns: reading their cells as numbers or text, and telling which are worth keeping."""

import re
import unicodedata
from collections.abc import Callable, Hashable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
from scipy.stats import rankdata

from smo._types import Data, Floats, Labels

Kind = Literal["number", "text", "constant", "identifier"]

_MISSING = {"", "?", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"}
_ID_NAME = re.compile(r"(^|[\W_])(id|uuid)$|^(index|key|unnamed: 0)$", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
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


def as_categories(cells: Labels) -> Labels:
    """Text in which "Male", "male" and "male." are one value. Single letters keep their case."""
    words = as_text(cells).tolist()
    plain = {word: unicodedata.normalize("NFKC", word) for word in set(words)}
    keys = {word: p.casefold().removesuffix(".") if len(p) > 1 else p for word, p in plain.items()}
    return np.array([keys[word] for word in words], dtype=object)


def _number(word: str) -> float:
    if word.lower() in ("true", "false"):
        return float(word.lower() == "true")
    if _ISO_DATE.match(word):
        moment = datetime.fromisoformat(word)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return float(word or "nan")


def as_numbers(cells: Labels, parse: Callable[[str], float] = _number) -> Floats:
    """NaN where missing, and seconds for dates; a ValueError if a cell is none of these."""
    if cells.dtype.kind in "mM":
        return np.asarray((cells - np.zeros(1, cells.dtype)) / np.timedelta64(1, "s"))
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    return np.array([parse(word) if word else np.nan for word in as_text(cells)])


def refuse_stray_words(name: Hashable, cells: Labels) -> None:
    """A few words among many different numbers are a mistake, and do not make the column text."""
    words = set(as_text(cells)) - {""}
    stray = []
    for word in sorted(words):
        try:
            _number(word)
        except ValueError:
            stray.append(word)
    if stray and len(words) >= _FEWEST_TO_JUDGE and 5 * len(stray) <= len(words):
        raise ValueError(
            f"The column {name!r} holds numbers, but also {stray[0]!r}; correct such "
            "cells or leave them empty."
        )


def kinds_of(X: Data, y: Floats) -> dict[Hashable, Kind]:
    """`y` is the targets as numbers."""
    columns = columns_of(X)
    kinds = {name: _kind(name, cells, _is_categorical(X, name)) for name, cells in columns.items()}
    distinct = {
        name: numbers
        for name in columns
        if kinds[name] == "number" and _all_different(numbers := as_numbers(columns[name]))
    }
    long = [name for name, numbers in distinct.items() if np.nanmedian(np.abs(numbers)) >= 1e5]
    for name, numbers in distinct.items():
        named = _ID_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)))
        serial = (np.diff(np.sort(numbers)) == 1).all()
        # Prices and populations look alike, so only a lone such column in first place is doubted.
        leading = (
            long == [name] and name == next(iter(columns)) and columns[name].dtype.kind not in "mM"
        )
        if named or ((serial or leading) and _dependence(np.nan_to_num(numbers), y) < 0.05):
            kinds[name] = "identifier"
    return kinds


def _is_categorical(X: Data, name: Hashable) -> bool:
    return hasattr(X, "columns") and str(X[name].dtype) == "category"


def _kind(name: Hashable, cells: Labels, categorical: bool) -> Kind:
    with suppress(ValueError):
        numbers = as_numbers(cells)
        present = numbers[~np.isnan(numbers)]
        if not categorical and len(present) and (present != present[0]).any():
            return "number"
        if len(present) == 0 or (numbers == present[0]).all():
            return "constant"
    # That includes one number that is sometimes missing, where being there is the information.
    words = as_text(cells)
    if not categorical:
        refuse_stray_words(name, words)
    if len(set(words)) == 1:
        return "constant"
    return (
        "identifier" if _mostly_distinct(len(set(words)), np.count_nonzero(words != "")) else "text"
    )


def _mostly_distinct(distinct: int, count: int | np.integer[Any]) -> bool:
    return bool(count >= _FEWEST_TO_JUDGE and distinct >= 0.9 * count)


def _all_different(numbers: Floats) -> bool:
    """Whether they are whole, and nearly all distinct."""
    present = numbers[np.isfinite(numbers)]
    return not (present % 1).any() and _mostly_distinct(len(np.unique(present)), len(present))


def _dependence(numbers: Floats, y: Floats) -> float:
    """The share of the variance of y's ranks that 8 bins of the numbers explain beyond chance."""
    bins = ((rankdata(numbers, "ordinal") - 1) * 8 // len(numbers)).astype(int)
    ranks = rankdata(y)
    means = np.bincount(bins, ranks) / np.bincount(bins)
    return float(means[bins].var() / (ranks.var() or 1) - 8 / len(numbers))
