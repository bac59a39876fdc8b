"""The learned part of a kernel: a curve for each number, and a height for each category.

Stretching a column gives it more weight in every distance. A curve stretches some ranges of a
number more than others.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata

from smo._types import Floats, Rows

_MOST_BINS, _LEAST_IN_A_BIN = 32, 5
#: A curve is flat beyond this many standard deviations, or beyond its last bin if that is further.
_FURTHEST = 4.0
#: The ranks of a rare flag hardly vary, and unit variance would make it outweigh all else.
_LEAST_RANK_DEVIATION = 0.15


@dataclass(frozen=True)
class Curves:
    """Rising, piecewise linear functions, one in each row."""

    knots: Floats
    values: Floats

    @classmethod
    def of(cls, numbers: Floats) -> Self:
        """Halfway between each column's ranks and its standard scores, which `numbers` are.

        Ranks tell crowded values apart, and standard scores keep the far ones far. A knot is the
        mean of a bin of ranks, and so no row's own cell.
        """
        count, width = numbers.shape
        bins = int(np.clip(count // _LEAST_IN_A_BIN, 2, _MOST_BINS))
        knots, values = np.empty((2, width, bins + 2))
        for k, column in enumerate(numbers.T):
            ranks = (rankdata(column) - 0.5) / count
            found = (ranks * bins).astype(int)
            sizes = np.bincount(found)
            x, y = (np.bincount(found, v)[sizes > 0] / sizes[sizes > 0] for v in (column, ranks))
            ends = 1, bins + 1 - len(x)
            low, high = min(x[0], -_FURTHEST), max(x[-1], _FURTHEST)
            knots[k] = np.r_[low, x, np.full(ends[1], high)]
            y = np.r_[y[0], y, np.full(ends[1], y[-1])] - 0.5
            values[k] = y / max(ranks.std(), _LEAST_RANK_DEVIATION)
        return cls(knots, (values + knots.clip(-_FURTHEST, _FURTHEST)) / 2)

    def is_sound(self, width: int) -> bool:
        return bool(
            self.knots.shape == self.values.shape
            and self.knots.ndim == 2
            and len(self.knots) == width
            and np.isfinite([self.knots, self.values]).all()
            and (np.diff(self.knots) >= 0).all()
        )

    def __call__(self, numbers: Floats) -> Floats:
        """All the curves lie side by side on one axis, so that a single row takes one call."""
        if numbers.size == 0:
            return numbers
        shifts, axis = self._axis
        places = numbers.clip(self.knots[:, 0], self.knots[:, -1]) + shifts
        return np.asarray(np.interp(places.T, axis, self.values.ravel()).T)

    @cached_property
    def _axis(self) -> tuple[Floats, Floats]:
        shifts = np.arange(len(self.knots)) * (np.ptp(self.knots) + 1)
        return shifts, (self.knots + shifts[:, None]).ravel()


@dataclass(frozen=True)
class Shaping:
    """For prepared rows, whose numbers come first."""

    curves: Curves
    heights: Floats  #: A factor for each of the other columns.

    def __call__(self, rows: Rows) -> Rows:
        width = len(self.curves.knots)
        if not sp.issparse(rows):
            return np.hstack([self.curves(rows[:, :width]), rows[:, width:] * self.heights])
        others = rows[:, width:]
        others.data = others.data * self.heights[others.indices]
        return sp.hstack([sp.csr_array(self.curves(rows[:, :width].toarray())), others], "csr")
