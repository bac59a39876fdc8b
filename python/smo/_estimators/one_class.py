"""Outlier detection."""

import numpy as np
from sklearn.base import OutlierMixin

from smo import _core
from smo._estimators.base import KernelMachine
from smo._estimators.docstrings import documented
from smo._estimators.fit import BatchMachine
from smo._types import Data, DeviceName, Floats, Integers, KernelCallable
from smo.kernels import Gamma


class Enclosing(OutlierMixin, KernelMachine):
    """Prediction of whether samples lie inside a region."""

    _formulation = _core.Formulation.one_class

    def decision_function(self, X: Data) -> Floats:
        """Return each sample's signed distance from the boundary; negative outside."""
        return self._decide(X)[:, 0]

    def score_samples(self, X: Data) -> Floats:
        """Return the decision function plus ``offset_``."""
        now = self._snapshot()
        return now.decision_function(X) + now.offset_

    def predict(self, X: Data) -> Integers:
        """Return 1 for samples inside or on the boundary, and -1 for outliers."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    @property
    def offset_(self) -> Floats:
        """The score on the boundary."""
        return -self._model.intercepts


@documented("""
    >>> from smo import OneClassSVM
    >>> OneClassSVM(nu=0.1).fit([[0], [0.4], [0.5], [0.6], [1]]).predict([[0.5], [5]]).tolist()
    [1, -1]
""")
class OneClassSVM(Enclosing, BatchMachine):
    """Finds a region that holds all but a share nu of the samples."""

    __module__ = "smo"

    def __init__(
        self,
        *,
        kernel: str | KernelCallable = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        solver: str = "auto",
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: DeviceName = "cpu",
    ) -> None:
        self._store(locals())
