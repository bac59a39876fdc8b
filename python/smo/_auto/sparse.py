"""The preparation of a sparse matrix, which has no kinds of column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import MaxAbsScaler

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

    @classmethod
    def of(cls, X: Data) -> Self:
        columns, compact = occupied_columns(_filled(X))
        if len(columns) == 0:
            raise ValueError("X has no usable column: all its values are zero.")
        return cls(X.shape[1], columns, MaxAbsScaler().fit(compact).scale_)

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
        return X

    def checked_width(self) -> int:
        sound = (
            self.columns.shape == self.scales.shape
            and (np.diff(self.columns) > 0).all()
            and (self.scales > 0).all()
        )
        return self.width if sound else -1


def _filled(X: Data) -> Rows:
    X = sp.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.data[np.isnan(X.data)] = 0
    return X
