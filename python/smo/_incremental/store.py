"""The samples that an incremental estimator keeps, in arrays that grow without being copied.

Everything here is a value: a change returns a new one, and what the old one shows stays as it was.
So an update that fails has changed nothing. Only ``wipe`` writes in place, once an update stands.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from smo._state import State, require
from smo._types import Data, Floats, Integers
from smo._validation.inputs import count_samples, with_width

_STORED = ("samples", "ids", "targets", "weights", "decisions", "bounds")


class Growing:
    """The first rows of a buffer with room to spare. Extensions share the buffer while it lasts."""

    def __init__(self, values: NDArray[Any]) -> None:
        # Pages that are never touched cost no memory.
        self._buffer = np.zeros((2 * len(values) + 16, *values.shape[1:]), values.dtype)
        self._buffer[: len(values)] = values
        self._size = len(values)

    @property
    def values(self) -> NDArray[Any]:
        return self._buffer[: self._size]

    def extended(self, values: NDArray[Any]) -> "Growing":
        size = self._size + len(values)
        if size > len(self._buffer) or not np.can_cast(values.dtype, self._buffer.dtype):
            return Growing(np.concatenate([self.values, values]))
        self._buffer[self._size : size] = values
        longer = object.__new__(Growing)
        longer._buffer, longer._size = self._buffer, size
        return longer


@dataclass(frozen=True)
class DenseStore:
    rows: Growing

    def data(self) -> Data:
        return self.rows.values

    def extended(self, X: Data) -> "DenseStore":
        return DenseStore(self.rows.extended(X.toarray() if sp.issparse(X) else X))

    def wipe(self, slots: Integers) -> None:
        self.rows.values[slots] = 0


@dataclass(frozen=True)
class SparseStore:
    values: Growing
    indices: Growing
    starts: Growing
    width: int

    def data(self) -> Data:
        # The constructor would copy the arrays, to drop their spare room.
        matrix = sp.csr_array((len(self.starts.values) - 1, self.width))
        matrix.data, matrix.indices = self.values.values, self.indices.values
        matrix.indptr = self.starts.values
        return matrix

    def extended(self, X: Data) -> "SparseStore":
        X = sp.csr_array(X, copy=True)
        X.sum_duplicates()
        return SparseStore(
            self.values.extended(X.data),
            self.indices.extended(X.indices),
            self.starts.extended(self.starts.values[-1] + X.indptr[1:]),
            self.width,
        )

    def wipe(self, slots: Integers) -> None:
        starts = self.starts.values
        for begin, end in zip(starts[slots].tolist(), starts[slots + 1].tolist(), strict=True):
            self.values.values[begin:end] = 0
            self.indices.values[begin:end] = range(end - begin)


@dataclass(frozen=True)
class ObjectStore:
    """Samples of any kind, for a callable kernel."""

    objects: Growing

    def data(self) -> Data:
        return self.objects.values.tolist()

    def extended(self, X: Data) -> "ObjectStore":
        return ObjectStore(self.objects.extended(np.fromiter(X, object, len(X))))

    def wipe(self, slots: Integers) -> None:
        self.objects.values[slots] = None


Store = DenseStore | SparseStore | ObjectStore


def store_of(X: Data) -> Store:
    if sp.issparse(X):
        nothing = (np.empty(0), np.empty(0, np.int64), np.zeros(1, np.int64))
        values, indices, starts = map(Growing, nothing)
        return SparseStore(values, indices, starts, X.shape[1]).extended(X)
    if isinstance(X, np.ndarray):
        return DenseStore(Growing(X))
    return ObjectStore(Growing(np.empty(0, object))).extended(X)


@dataclass(frozen=True)
class Kept:
    """Each sample has a slot. A forgotten one's slot stays, wiped, until the next compaction."""

    samples: Store
    ids: Growing  #: Rising.
    targets: Growing  #: Class numbers or values.
    weights: Growing
    decisions: Growing  #: Decision values, as in ``train/incremental_state.hpp``.
    bounds: Growing  #: On their rounding.
    dead: Integers = field(default_factory=lambda: np.empty(0, np.int64))  #: Slots, rising.

    @classmethod
    def of(cls, X: Data, *columns: NDArray[Any]) -> "Kept":
        ids, targets, weights, decisions, bounds = map(Growing, columns)
        return cls(store_of(X), ids, targets, weights, decisions, bounds)

    def to_state(self) -> State:
        """A copy of the live samples alone."""
        return dict(zip(_STORED, self.contents(), strict=True))

    @classmethod
    def from_state(cls, state: State) -> "Kept":
        return cls.of(*(state[name] for name in _STORED))

    def check(self) -> None:
        """Raise unless the columns, which came from a file, fit together."""
        X = self.samples.data()
        ids, targets, weights, decisions, bounds = (column.values for column in self._columns)
        require(ids.dtype == np.int64 and ids.ndim == 1 and (np.diff(ids) > 0).all(), "ids")
        require(count_samples(X) == len(ids), "kept samples")
        require(ids.shape == targets.shape == weights.shape, "kept samples")
        require(decisions.ndim == 2 and decisions.shape == bounds.shape, "decision values")
        require(len(decisions) == len(ids), "decision values")
        numbers = [targets, weights, decisions]
        if not isinstance(X, list):
            numbers.append(X.data if sp.issparse(X) else X)
        require(all(a.dtype.kind in "biuf" and np.isfinite(a).all() for a in numbers), "values")
        require((bounds >= 0).all() and (weights >= 0).all(), "values")

    def __len__(self) -> int:
        return self.size - len(self.dead)

    @property
    def size(self) -> int:
        return len(self.ids.values)

    @property
    def _columns(self) -> tuple[Growing, ...]:
        return self.ids, self.targets, self.weights, self.decisions, self.bounds

    def live(self) -> Integers:
        return np.delete(np.arange(self.size), self.dead)

    def live_weights(self) -> Floats:
        """A weight for each slot, which is 0 if its sample was forgotten."""
        weights = self.weights.values.copy()
        weights[self.dead] = 0
        return weights

    def contents(self) -> tuple[Any, ...]:
        """The arguments of ``of`` for the live samples alone."""
        live = self.live()
        X = self.samples.data()
        X = [X[slot] for slot in live] if isinstance(X, list) else X[live]
        return X, *(column.values[live] for column in self._columns)

    def compacted(self) -> "Kept":
        return Kept.of(*self.contents()) if len(self.dead) else self

    def extended(self, X: Data, *columns: NDArray[Any]) -> "Kept":
        """Takes the arguments of ``of``."""
        ids, targets, weights, decisions, bounds = map(Growing.extended, self._columns, columns)
        return Kept(self.samples.extended(X), ids, targets, weights, decisions, bounds, self.dead)

    def widened(self, width: int) -> "Kept":
        """With empty columns added to the rows, which become sparse."""
        if isinstance(self.samples, SparseStore):
            return replace(self, samples=replace(self.samples, width=width))
        return replace(self, samples=store_of(with_width(self.samples.data(), width)))

    def slots_of(self, ids: Integers) -> Integers:
        """The slots of live samples, or -1."""
        slots = positions_in(self.ids.values, ids)
        return np.where(positions_in(self.dead, slots) < 0, slots, -1)

    def oldest(self, count: int) -> Integers:
        first = np.arange(count + len(self.dead) if count > 0 else 0)
        return first[positions_in(self.dead, first) < 0][:count]

    def without(self, slots: Integers) -> "Kept":
        if len(slots) == 0:
            return self
        return replace(self, dead=np.insert(self.dead, np.searchsorted(self.dead, slots), slots))

    def wipe(self, slots: Integers) -> None:
        self.samples.wipe(slots)
        for column in self._columns[1:]:
            column.values[slots] = 0


def positions_in(rising: NDArray[Any], values: NDArray[Any]) -> Integers:
    """Where each value is, or -1."""
    if len(rising) == 0:
        return np.full(len(values), -1)
    places = np.minimum(np.searchsorted(rising, values), len(rising) - 1)
    return np.where(rising[places] == values, places, -1)
