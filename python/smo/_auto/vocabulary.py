"""The prepared columns of one column of categories or of free text: one for each value or word."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Self

import numpy as np
import scipy.sparse as sp

from smo._tables.categories import category_counts, category_numbers
from smo._tables.column import Column
from smo._types import Floats, Integers, Labels, Rows

#: Chinese and Japanese have no spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
#: To Python the vowel signs of South Asia's scripts are no letters.
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0e7f])+")
_GREATEST_SURPRISE = 5.0
#: Pairs of words tell much of a short text. Of a long one they would mostly take time.
_MOST_PAIRED = 40


def words_in(text: str | None) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text or "").casefold())


@dataclass(frozen=True)
class Vocabulary:
    """A category's column has its height or 0. Text is TF-IDF, whose IDFs are the heights."""

    keys: list[str]
    heights: Floats
    is_text: bool = False
    unseen: float = 0.0  #: If positive, the height of a last column for every other category.

    @classmethod
    def of_categories(cls, column: Column, weights: Floats) -> Self:
        keys = sorted(category_counts(column, weights))
        return cls(keys, np.ones(len(keys)))

    @classmethod
    def of_surprises(cls, column: Column, weights: Floats) -> Self:
        """For finding anomalies: the rarer a category, the further it lies from the others."""
        counts = category_counts(column, weights / weights.mean())
        keys = sorted(counts)
        sizes = np.array([counts[key] for key in keys])
        # A new value is as likely as those that were seen once (Good and Turing).
        sizes = np.r_[sizes, np.count_nonzero(sizes <= 1) + 0.5]
        usual = sizes @ sizes / sizes.sum()
        heights = np.sqrt(usual / sizes).clip(max=_GREATEST_SURPRISE)
        return cls(keys, heights[:-1], unseen=float(heights[-1]))

    @classmethod
    def of_text(cls, column: Column, weights: Floats) -> Self:
        totals = np.bincount(column.codes, weights / weights.mean(), len(column.words))
        texts = _texts(column)
        keys = sorted(set(chain.from_iterable(texts)))
        found = cls(keys, np.ones(len(keys)), True)._counts(texts)
        frequencies = totals @ found.sign()
        return cls(keys, 1 + np.log((1 + len(column)) / (1 + frequencies)), True)

    @property
    def width(self) -> int:
        """At least 1, so that a model whose rows are all forgotten still has a column."""
        return max(1, len(self.keys) + (self.unseen > 0))

    def is_sound(self) -> bool:
        return bool(
            all(type(key) is str for key in self.keys)
            and len(set(self.keys)) == len(self.keys)
            and self.heights.shape == (len(self.keys),)
            and np.isfinite(self.heights).all()
            and (self.heights > 0).all()
            and 0 <= self.unseen < np.inf
        )

    def entries(self, column: Column) -> tuple[Integers, Floats]:
        """For categories: each cell's place and value."""
        found = category_numbers(column, self.keys)
        other = len(self.keys) if self.unseen else 0
        return np.where(found < 0, other, found), np.append(self.heights, self.unseen)[found]

    def rows(self, column: Column) -> Rows:
        """For text: sparse rows of length 1, or 0 if they have no known word."""
        rows = self._counts(_texts(column))
        rows.data = (1 + np.log(rows.data)) * self.heights[rows.indices]
        rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(rows.indptr))
        return rows[column.codes]

    def extended(self, column: Column, weights: Floats) -> Self:
        """With the values or words that are new to it, after the others."""
        column = column if weights.all() else column.take(np.flatnonzero(weights))
        if self.is_text:
            new = set(chain.from_iterable(_texts(column))).difference(self._places)
        else:
            is_new = category_numbers(column, self.keys) < 0
            new = set(category_counts(column, is_new.astype(np.float64)))
        if not new:
            return self
        height = (np.max if self.is_text else np.median)(self.heights) if self.keys else 1.0
        heights = np.r_[self.heights, np.full(len(new), height)]
        return replace(self, keys=[*self.keys, *sorted(new)], heights=heights)

    def narrowed(self, used: Labels) -> Self:
        """With only the keys whose columns are used."""
        if (used := used[: len(self.keys)]).all():
            return self
        keys = [key for key, is_used in zip(self.keys, used.tolist(), strict=True) if is_used]
        return replace(self, keys=keys, heights=self.heights[used])

    def places_in(self, other: "Vocabulary") -> Integers:
        """Where each of its columns is in the other, or -1."""
        places = np.full(self.width, other.width - 1 if self.unseen else -1)
        places[: len(self.keys)] = [other._places.get(key, -1) for key in self.keys]
        return places

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self.keys)}

    def _counts(self, texts: list[Counter[str]]) -> Rows:
        places = np.array([self._places.get(word, -1) for text in texts for word in text], np.int32)
        counts = np.fromiter(chain.from_iterable(text.values() for text in texts), np.float64)
        starts = np.cumsum([0, *map(len, texts)])
        parts = (counts * (places >= 0), places.clip(min=0), starts)
        rows = sp.csr_array(parts, shape=(len(texts), self.width))
        rows.eliminate_zeros()
        rows.sort_indices()
        return rows


def _texts(column: Column) -> list[Counter[str]]:
    """The words of each distinct cell, and the pairs of neighbours in a short one."""
    return [
        Counter(chain(words, map(" ".join, pairwise(words)) if len(words) <= _MOST_PAIRED else ()))
        for words in map(words_in, column.words.to_pylist())
    ]
