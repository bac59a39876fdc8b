"""The preparation of a sparse matrix, which has no kinds of column."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import MaxAbsScaler

from smo._auto.wild import FAR, FEW, reach_of
from smo._incremental.store import positions_in
from smo._state import State
from smo._tables.matching import Schema, Target, as_matrix
from smo._types import Data, Floats, Integers, Rows
from smo._validation.inputs import occupied_columns


@dataclass(frozen=True)
class SparsePreparation:
    """Each column is divided by its largest size, which keeps the zeros. Missing cells become 0."""

    width: int
    columns: Integers  #: Those that held a value in training, rising.
    scales: Floats
    #: Those that had wild cells, rising. Their scales are limits, which no cell passes.
    limited: Integers = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def of(cls, X: Data, for_anomalies: bool) -> Self:
        columns, compact = occupied_columns(_filled(X))
        if len(columns) == 0:
            raise ValueError("X has no usable column: all its values are zero.")
        scales = MaxAbsScaler().fit(compact).scale_
        reaches = scales if for_anomalies else _reaches(compact, scales)
        return cls(X.shape[1], columns, reaches, columns[reaches < scales])

    def to_state(self) -> State:
        return {"kind": "sparse", **vars(self)}

    def schema(self, target: Target = None) -> Schema:
        return Schema(range(self.width), False)

    def transform(self, X: Data, target: Target = None) -> Rows:
        if not (sp.issparse(X) or isinstance(X, np.ndarray)):
            schema = self.schema()
            X = as_matrix(schema.match(schema.table_of(X))[0], schema.names)
        X = _filled(X)
        X.data /= np.r_[self.scales, np.inf][positions_in(self.columns, X.indices)]
        if len(self.limited):
            X.data.clip(-1, 1, out=X.data, where=positions_in(self.limited, X.indices) >= 0)
        return X

    def with_wild_cells(self) -> list[Hashable]:
        return list(self.limited.tolist())

    def checked_width(self) -> int:
        sound = (
            self.columns.shape == self.scales.shape
            and (np.diff(self.columns) > 0).all()
            and (self.scales > 0).all()
            and np.array_equal(self.limited, np.intersect1d(self.limited, self.columns))
        )
        return self.width if sound else -1


def _reaches(rows: Rows, largest: Floats) -> Floats:
    """Each column's largest size, or less if that is wild among its entries."""
    is_large = np.abs(rows.data) >= largest[rows.indices] / FAR
    counts, large = (np.bincount(rows.indices, each) for each in (None, is_large))
    suspects, reaches = np.flatnonzero(FEW * large <= counts), largest.copy()
    own = rows[:, suspects].tocsc()
    for k, entries in zip(suspects, np.split(own.data, own.indptr[1:-1]), strict=False):
        reaches[k] = min(largest[k], reach_of(np.abs(entries)))
    return reaches


def _filled(X: Data) -> Rows:
    X = sp.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.data[np.isnan(X.data)] = 0
    return X
