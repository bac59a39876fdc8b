"""A column as class labels, which come back as they were written."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from smo._tables.categories import key_of, places_of
from smo._tables.column import Column, cells_of, flags, matches
from smo._types import Floats, Integers, Labels

#: Among words "none" and "-" may be real labels, so only what programs write for a gap is one.
_GAPS = {"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "<NA>"}


@dataclass(frozen=True)
class Classes:
    labels: Labels  #: Sorted.
    numbers: Integers  #: Each row's place in `labels`, or -1 if it has none.
    known: Integers  #: The place there of each label that was known before.


def label_text(label: Any) -> str:
    whole = isinstance(label, float) and label.is_integer() and abs(label) < 1e15
    return str(int(label) if whole else label)


def classes_of(column: Column, known: Labels | None = None) -> Classes:
    """Cells are matched to the `known` labels as categories are; the others are new labels."""
    if (
        not column.is_text
        and column.plain is not None
        and (known is None or known.dtype.kind in "biuf")
    ):
        return _numbered_classes(column, ~np.isnan(column.plain), known)
    words = column.written.to_pylist()
    present = ~_gaps(column, words, known)
    places = np.full(len(words), -1)
    if known is not None:
        places = _known_places(words, known)
        present |= places >= 0
    new = np.flatnonzero(present & (places < 0))
    if column.is_text:
        labels = _spellings(column, words, new, known)
    else:
        labels = np.asarray(column.distinct.take(new).to_numpy(zero_copy_only=False))
    start = 0 if known is None else len(known)
    places[new] = start + np.arange(len(new))
    labels, order = np.unique(
        labels if known is None else _joined(known, labels), return_inverse=True
    )
    return Classes(labels, np.r_[order, -1][places][column.codes], order[:start])


def _numbered_classes(column: Column, present: Labels, known: Labels | None) -> Classes:
    """Numbers that have a type need no spelling."""
    cells = column.cells if present.all() else column.cells.filter(pa.array(present))
    values = cells.to_numpy(zero_copy_only=False)
    known = values[:0] if known is None else known
    new = set(np.unique(values).tolist()).difference(known.tolist())
    labels = np.sort(_joined(known, np.array(list(new), values.dtype)))
    numbers = np.full(len(column), -1)
    numbers[present] = labels.searchsorted(values)
    return Classes(labels, numbers, labels.searchsorted(known))


def _gaps(column: Column, words: list[str], known: Labels | None) -> Labels:
    missing = flags(column.words.is_null())
    if not column.is_text or (column.plain is not None and not missing.all()):
        return missing
    gaps = {"", "?"} if column.categorical else _GAPS
    others = {*words, *map(str, () if known is None else known.tolist())} - gaps
    if others and all(re.fullmatch("[A-Z]{2}", word) for word in others):
        gaps = gaps - {"NA"}  # Beside EU and AS it is North America.
    return np.array([word in gaps for word in words], bool)


def _known_places(words: list[str], known: Labels) -> Integers:
    """A word is not taken for a label that the same column also has as it is written."""
    names = [label_text(label) for label in cells_of(known).to_pylist()]
    places = places_of(words, names)
    if known.dtype.kind not in "biuf":
        written = {spelling_key(word) for word in words}
        for k, place in enumerate(places.tolist()):
            if place >= 0 and spelling_key(words[k]) != (key := spelling_key(names[place])):
                places[k] = -1 if key in written else place
    return places


def spelling_key(word: str) -> str:
    """The same for texts that look the same, and for 1 and 1.0. But 1.000 may be a thousand."""
    return re.sub(r"^(-?\d+)[.,](?!000$)0+$", r"\1", unicodedata.normalize("NFC", word))


def _spellings(column: Column, words: list[str], chosen: Integers, known: Labels | None) -> Labels:
    """The commonest spelling of each chosen word. A file's are numbers if those print the same."""
    counts = np.bincount(column.codes)
    keys = {k: spelling_key(words[k]) for k in chosen.tolist()}
    usual = {keys[k]: words[k] for k in sorted(keys, key=counts.__getitem__)}
    labels = np.array([usual[key] for key in keys.values()], object)
    after_numbers = known is not None and known.dtype.kind in "iuf"
    if after_numbers or (known is None and column.source.is_file):
        for number in (np.int64, np.float64):
            with suppress(ValueError, OverflowError):
                values = np.array(list(keys.values()) if after_numbers else labels, object).astype(
                    number
                )
                same = after_numbers or list(map(label_text, values.tolist())) == labels.tolist()
                if same and np.isfinite(values).all():
                    return values
    return labels


def _joined(known: Labels, new: Labels) -> Labels:
    """Numbers and text together are text."""
    if len(new) == 0:
        return known
    if (known.dtype.kind in "OU") == (new.dtype.kind in "OU"):
        return np.concatenate([known, new])
    return np.array([label_text(label) for label in (*known.tolist(), *new.tolist())], object)


def are_codes(column: Column, values: Floats, few: int) -> bool:
    """Whether numbers are written as codes are, like 00501, or 1.1 beside 1.10, and recur."""
    if not column.is_text or len(column.distinct) > max(few, len(column) / 5):
        return False
    words = column.words.drop_null()
    spellings = {spelling_key(word) for word in words.to_pylist()}
    merged = len(np.unique(values[~np.isnan(values)])) < len(spellings) <= few
    return merged or bool(matches(words, r"0\d+|\d{16,}").any())


def lookalikes(labels: Labels) -> list[str]:
    """The labels that would be one category of a feature. As classes AA and Aa must stay apart."""
    words = [label for label in labels.tolist() if isinstance(label, str)]
    counts = Counter(map(key_of, words))
    return [word for word in words if counts[key_of(word)] > 1]
