"""Support vector regressors."""

import warnings
from typing import Any

from sklearn.base import RegressorMixin

from smo import _core
from smo._engine.training import Targets
from smo._estimators.base import KernelMachine
from smo._estimators.docstrings import documented
from smo._estimators.fit import BatchMachine
from smo._types import Data, Floats, KernelCallable
from smo._validation.inputs import checked_values
from smo.kernels import Gamma


class Regressing(RegressorMixin, KernelMachine):
    """Prediction of values."""

    def predict(self, X: Data) -> Floats:
        """Return the value for each sample."""
        return self._decide(X)[:, 0]


class _Regressor(Regressing, BatchMachine):
    def _read_targets(self, y: Any, count: int, weights: Floats) -> Targets:
        return Targets(checked_values(y, count))


@documented("""
    >>> from smo import SVR
    >>> model = SVR(kernel="linear", C=100, epsilon=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(2).tolist()
    [7.0]
""")
class SVR(_Regressor):
    """Epsilon-support vector regression."""

    __module__ = "smo"
    _formulation = _core.Formulation.epsilon_svr
    epsilon: float

    def __init__(
        self,
        *,
        kernel: str | KernelCallable = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        solver: str = "auto",
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _review(self) -> None:
        if self.fit_status_ == 0 and len(self._model.support) == 0:
            warnings.warn(
                f"All targets lie within epsilon={self.epsilon:g} of one value, so the model is "
                "that constant. Lower epsilon or scale the targets.",
                stacklevel=3,
            )


@documented("""
    >>> from smo import NuSVR
    >>> model = NuSVR(kernel="linear", C=100).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(1).tolist()
    [7.0]
""")
class NuSVR(_Regressor):
    """Nu-support vector regression: SVR that finds epsilon from a share of errors."""

    __module__ = "smo"
    _formulation = _core.Formulation.nu_svr

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | KernelCallable = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        solver: str = "auto",
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())
