"""Support vector regressors."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score, r2_score

from smo import _core
from smo._engine.training import Targets
from smo._estimators.base import KernelMachine
from smo._estimators.docstrings import documented
from smo._estimators.fit import BatchMachine
from smo._estimators.stateful import Stored
from smo._state import require
from smo._types import Data, DeviceName, Floats, KernelCallable
from smo._validation.inputs import checked_columns, checked_values, has_columns
from smo._validation.parameters import check_parameter
from smo._validation.tensors import on_host
from smo.kernels import Gamma


class Regressing(RegressorMixin, KernelMachine):
    """Prediction of values."""

    #: `quantile_` is the parameter as it was at the fit, if it was set.
    _stored: ClassVar[Stored] = {"quantile_": None}
    quantile_: Any

    def _check_state(self) -> None:
        super()._check_state()
        check_parameter("quantile", quantile := vars(self).get("quantile_", 0.5))
        require(np.ndim(quantile) == 0 or np.size(quantile) == self.n_outputs_, "quantiles")

    def predict(self, X: Data) -> Floats:
        """Return the value for each sample, or a column for each target or quantile."""
        now = self._snapshot()
        return now._values(now._decide(X))

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """Return R^2; or for quantiles, the share of the pinball loss that the model explains."""
        now = self._snapshot()
        return now._score(on_host(y), now.predict(X), on_host(sample_weight))

    def _values(self, decisions: Floats) -> Floats:
        if isinstance(self.__dict__.get("quantile_"), np.ndarray):
            # Sorting undoes any crossing, and brings the curves no further from the true ones
            # (Chernozhukov, Fernandez-Val and Galichon, 2010).
            return np.sort(decisions, axis=1)
        return decisions if decisions.shape[1] > 1 else decisions[:, 0]

    def _score(self, y: Any, values: Floats, sample_weight: Any) -> float:
        if (quantile := vars(self).get("quantile_")) is None:
            return float(r2_score(y, values, sample_weight=sample_weight))
        each = zip(quantile, values.T, strict=True) if np.ndim(quantile) else [(quantile, values)]
        scores = [d2_pinball_score(y, own, sample_weight=sample_weight, alpha=q) for q, own in each]
        return float(np.mean(scores))


class _Regressor(Regressing, BatchMachine):
    _takes_columns = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read_targets(self, y: Any, count: int, weights: Floats) -> Targets:
        if (quantile := getattr(self, "quantile", None)) is not None:
            self.quantile_ = np.array(quantile, float) if np.ndim(quantile) else float(quantile)
        if not has_columns(y):
            return Targets(checked_values(y, count))
        if np.ndim(vars(self).get("quantile_", 0)):
            raise ValueError(
                "A list of quantiles needs a single target; several take one quantile."
            )
        return Targets(checked_columns(y, count))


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
        quantile: float | Sequence[float] | None = None,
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

    def _review(self) -> None:
        constant = np.flatnonzero(~self._model.coefficients.any(axis=1)).tolist()
        if self.fit_status_ == 0 and constant and "quantile_" not in vars(self):
            where = f" in columns {constant}" if self.n_outputs_ > 1 else ""
            warnings.warn(
                f"All targets{where} lie within epsilon={self.epsilon:g} of one value, so the "
                "model is that constant. Lower epsilon or scale the targets.",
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
        device: DeviceName = "cpu",
    ) -> None:
        self._store(locals())
