"""X, y and weights, cut at the same rows into partitions that tasks can read."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import scipy.sparse as sp
from dask import delayed

from smo._types import Floats, Integers, Labels, Rows
from smo._validation.inputs import (
    checked_labels,
    checked_weights,
    count_samples,
    finite_values,
    require_targets,
    rows_of,
)

#: Results that one task merges: few enough to hold at once, and enough for a shallow tree.
_FAN_IN = 8
_ROWS_IN_A_FINGERPRINT = 32


class Contents(NamedTuple):
    """A partition that is not empty, checked."""

    rows: Rows
    weights: Floats
    labels: Labels  #: Those that occur in it; for regression, the one label 0.
    kinds: Integers  #: The number of each row's label.
    values: Floats | None  #: The targets, for regression.

    def fingerprint(self) -> int:
        """Of y, the weights and some rows, to notice a partition that comes out differently."""
        some = self.rows[np.linspace(0, len(self.kinds) - 1, _ROWS_IN_A_FINGERPRINT).astype(int)]
        mark = zlib.crc32(repr(self.labels.tolist()).encode())
        targets = self.kinds if self.values is None else self.values
        for part in (some.data if sp.issparse(some) else some, self.weights, targets):
            mark = zlib.crc32(np.ascontiguousarray(part).data, mark)
        return mark


class Partition(NamedTuple):
    """As Dask computes it."""

    number: int
    X: Any
    y: Any
    weights: Any

    def read(self, classifies: bool) -> Contents | None:
        if (size := count_samples(self.X)) == 0:
            return None
        rows, weights = rows_of(as_scipy(self.X)), checked_weights(self.weights, size)
        weights = weights if len(weights) else np.ones(size)
        if classifies:
            labels, kinds = checked_labels(self.y, size)
            return Contents(rows, weights, labels, kinds, None)
        values = finite_values(self.y, size)
        return Contents(rows, weights, np.zeros(1), np.zeros(size, np.int64), values)

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"In partition {self.number}: {error}") from error


def as_scipy(block: Any) -> Any:
    """The blocks of the ``sparse`` package, like SciPy's own, become CSR."""
    return block.tocsr() if hasattr(type(block), "tocsr") else block


class Partitions:
    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        X = by_rows(X)
        require_targets(y)
        given = {
            "X": X,
            "y": _column(y, "y"),
            "sample_weight": _column(sample_weight, "sample_weight"),
        }
        blocks = {
            name: _blocks(part) for name, part in given.items() if dask.is_dask_collection(part)
        }
        sizes = _sizes(given, blocks)
        for name in blocks:
            if sum(sizes[name]) != sum(sizes["X"]):
                raise ValueError(
                    f"X and {name} have inconsistent numbers of samples: "
                    f"{sum(sizes['X'])} and {sum(sizes[name])}."
                )
        columns = [
            _recut(blocks[name], sizes[name], sizes["X"]) if name in blocks else repeat(part)
            for name, part in given.items()
        ]
        self._parts = [
            delayed(Partition)(number, *three)
            for number, three in enumerate(zip(*columns, strict=False))
        ]

    def gather(
        self,
        task: Callable[..., Any],
        merge: Callable[..., Any],
        common: Any,
        own: list[Any] | None = None,
    ) -> Any:
        """Merge task(partition, common, own[its number]) over the partitions, on the workers.

        Everything travels in the graph, so Dask can repeat whatever a lost worker held.
        """
        shared = delayed(common, traverse=False)
        level = [
            delayed(task)(part, shared, None if own is None else own[number])
            for number, part in enumerate(self._parts)
        ]
        while len(level) > 1:
            groups = (level[k : k + _FAN_IN] for k in range(0, len(level), _FAN_IN))
            level = [delayed(merge)(shared, *group) for group in groups]
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
            return level[0].compute()


def by_rows(X: Any) -> Any:
    """A Dask frame, or an array whose blocks hold whole rows."""
    if isinstance(X, dd.DataFrame):
        return X
    if not isinstance(X, da.Array):
        raise TypeError(
            f"X must be a Dask array or data frame; got {type(X).__name__}. "
            "For data in memory, call the estimator itself."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions; got {X.ndim}.")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def _blocks(collection: Any) -> list[Any]:
    # Optimised apart, X and y would each get a shuffle of their own, with tied rows in any order.
    blocks = collection.to_delayed(optimize_graph=False)
    return list(blocks.ravel() if isinstance(blocks, np.ndarray) else blocks)


def _sizes(collections: dict[str, Any], blocks: dict[str, list[Any]]) -> dict[str, list[int]]:
    """The rows in each block. One computation counts them all, so a frame is read only once."""
    sizes, unknown = {}, {}
    for name, own in blocks.items():
        collection = collections[name]
        if isinstance(collection, da.Array) and not np.isnan(collection.shape[0]):
            sizes[name] = list(collection.chunks[0])
        else:
            unknown[name] = list(map(delayed(count_samples), own))
    counted = delayed(list)(list(unknown.values())).compute() if unknown else []
    return sizes | dict(zip(unknown, counted, strict=True))


def _column(column: Any, name: str) -> Any:
    """A Dask array or series, or else None or one value for all the rows."""
    if isinstance(column, str):
        raise TypeError(f"{name} must be a column, such as frame[{column!r}], and not its name.")
    if column is None or np.isscalar(column):
        return column
    if isinstance(column, dd.DataFrame) and len(column.columns) == 1:
        column = column[column.columns[0]]
    if not isinstance(column, da.Array | dd.Series | dd.DataFrame):
        column = da.from_array(np.asarray(column), -1, name=False)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise ValueError(f"{name} must be one column.")
    return column


def _recut(blocks: list[Any], sizes: list[int], wanted: list[int]) -> list[Any]:
    """The blocks of a column, in other sizes. Unlike rechunk this keeps the empty ones."""
    if sizes == wanted:
        return blocks
    starts, cuts = np.cumsum([0, *sizes]), np.cumsum([0, *wanted])
    pieces = []
    for begin, end in pairwise(cuts):
        first = min(np.searchsorted(starts, begin, "right") - 1, len(blocks) - 1)
        last = max(np.searchsorted(starts, end), first + 1)
        span = slice(begin - starts[first], end - starts[first])
        pieces.append(delayed(_joined)(span, *blocks[first:last]))
    return pieces


def _joined(span: slice, *blocks: Any) -> Any:
    filled = [np.asarray(block) for block in blocks if len(block)] or [np.empty(0)]
    return (np.concatenate(filled) if len(filled) > 1 else filled[0])[span].copy()
