"""Cells as members of a set of values: telling which are the same, and finding them again."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from smo._tables.column import Column
from smo._types import Floats, Integers


def key_of(word: str | None) -> str:
    """The same for "Male", "male" and "male."; "" if missing. Single letters keep their case."""
    plain = unicodedata.normalize("NFKC", word or "")
    return plain.casefold().removesuffix(".") if len(plain) > 1 else plain


def category_counts(column: Column, weights: Floats) -> Counter[str]:
    """The weight of each category that has any, by its key, in order of appearance."""
    counts: Counter[str] = Counter()
    totals = np.bincount(column.codes, weights, len(column.categories)).tolist()
    for word, total in zip(column.categories.to_pylist(), totals, strict=True):
        if total > 0:
            counts[key_of(word)] += total
    return counts


def category_numbers(column: Column, known: Sequence[str]) -> Integers:
    """Each cell's place among the known keys, or -1."""
    keys = [key_of(word) for word in column.categories.to_pylist()]
    return places_of(keys, known)[column.codes]


def places_of(words: Sequence[str], known: Sequence[str]) -> Integers:
    """Each word's place among the known, or -1: as written, then by its key, then as a number."""
    exact = {word: place for place, word in enumerate(known)}
    places = np.array([exact.get(word, -1) for word in words], np.int64)
    for form in (key_of, _value_of):
        if len(lost := np.flatnonzero(places < 0)) == 0:
            break
        forms = [form(word) for word in known]
        counts = Counter(forms)
        alone = {f: place for place, f in enumerate(forms) if counts[f] == 1 and f != ""}
        places[lost] = [alone.get(form(words[k]), -1) for k in lost.tolist()]
    return places


def _value_of(word: str) -> float | str:
    """Whole numbers stay exact, however long."""
    word = {"true": "1", "false": "0"}.get(word.lower(), word)
    if word.endswith(",000"):
        return ""  # It may be thousands.
    try:
        return int(word) if word.lstrip("+-").isdecimal() else float(word.replace(",", "."))
    except ValueError:
        return ""
