"""The one path from an estimator's parameters and data to the engine and back."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from smo import _core, kernels
from smo._base import KernelMachine
from smo._inputs import (
    NO_WEIGHTS,
    checked_rows,
    checked_weights,
    count_samples,
    take_samples,
    view_of,
)
from smo._model import (
    CallableModel,
    FeatureModel,
    Model,
    PrecomputedModel,
    callable_function,
    fields_of,
    indexable,
    precomputed_function,
)
from smo._rules import check_parameters
from smo._running import fit_runner
from smo._types import Data, Floats, Rows


@dataclass(frozen=True)
class Targets:
    """y as the engine takes it."""

    values: Floats
    class_weights: Floats = field(default_factory=lambda: NO_WEIGHTS)
    class_names: list[str] = field(default_factory=list)


def engine_parameters(estimator: KernelMachine) -> _core.Parameters:
    """The engine's form of those parameters that the estimator has."""
    given = vars(estimator)
    parameters = _core.Parameters()
    parameters.formulation = estimator._formulation
    parameters.c = float(given.get("C", parameters.c))
    parameters.nu = float(given.get("nu", parameters.nu))
    parameters.epsilon = float(given.get("epsilon", parameters.epsilon))
    parameters.tolerance = float(given["tol"])
    parameters.cache_megabytes = float(given["cache_size"])
    parameters.shrinking = bool(given.get("shrinking", True))
    parameters.max_steps = min(int(given.get("max_iter", -1)), 2**62)
    parameters.max_seconds = float(given.get("max_time") or np.inf)
    if given.get("solver") == "platt":
        parameters.solver = _core.Solver.platt
    if given.get("probability"):
        parameters.probability = True
        parameters.seed = _seed(given["random_state"])
    return parameters


def _seed(random_state: int | np.random.RandomState | None) -> int:
    """None is a fixed seed too: the same input gives the same model, with no global state."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(random_state or 0)


def builtin_kernel(estimator: Any) -> kernels.Kernel | None:
    """The estimator's kernel as an object; None if it is precomputed or a plain callable."""
    kernel = estimator.kernel
    if isinstance(kernel, str) and kernel != "precomputed":
        return kernels._named(kernel, estimator.gamma, estimator.degree, estimator.coef0)
    return kernel if isinstance(kernel, kernels.Kernel) else None


def support_vectors(rows: Rows, support: Any) -> Rows:
    vectors = rows[support].astype(np.float64, copy=False)
    if sp.issparse(vectors):
        vectors = sp.csr_array(vectors)
        vectors.sum_duplicates()
    return vectors


def warn_if_stopped(status: _core.Status, gap: float, estimator: Any) -> None:
    scale = "Consider pre-processing your data with StandardScaler or MinMaxScaler."
    left = f"The KKT gap is {gap:.3g}, for tol={estimator.tol:g}"
    if status == _core.Status.precision_limit:
        message = (
            f"The solver stopped because float64 cannot resolve tol on this problem. {left}, "
            "and rounding leaves it in doubt. Scaling the features is the likely cure; a smaller C "
            "or a larger tol also helps."
        )
    elif status != _core.Status.converged:
        limit = "max_iter" if status == _core.Status.step_limit else "max_time"
        # The first two sentences are scikit-learn's, which programs filter on.
        message = (
            f"Solver terminated early ({limit}={getattr(estimator, limit)}).  {scale} {left}; "
            f"with warm_start=True the next fit goes on from here."
        )
    else:
        return
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


class BatchMachine(KernelMachine):
    """An estimator that is fitted on all of its data at once and keeps only support vectors."""

    tol: float
    verbose: bool
    warm_start: bool

    def fit(self, X: Data, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. If this raises, the estimator stays as it was.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel values between the samples. With a callable
            kernel, any sequence that it understands.
        y : array of shape (n_samples,)
            Labels or values. One-class estimators ignore it.
        sample_weight : array of shape (n_samples,), optional
            A weight counts as repetition of its sample, and 0 as absence.

        Returns
        -------
        self
        """
        check_parameters(self)
        with self._refitting() as twin:
            status = twin._fit(X, y, sample_weight, earlier=self)
        warn_if_stopped(status, self.kkt_gap_, self)
        self._review()
        return self

    def _read_targets(self, y: Any, count: int, weights: Floats) -> Targets:
        """Check y, and set the fitted attributes that depend on it alone."""
        return Targets(NO_WEIGHTS)

    def _review(self) -> None:
        """Warn of a model that is optimal but unlikely to be what was wanted."""

    def _fit(self, X: Data, y: Any, sample_weight: Any, earlier: Self) -> _core.Status:
        if builtin_kernel(self) is None and callable(self.kernel):
            X = indexable(X)
        else:
            X = checked_rows(self, X, reset=True, precomputed=self.kernel == "precomputed")
        count = count_samples(X)
        self.shape_fit_ = tuple(getattr(X, "shape", (count,)))
        weights = checked_weights(sample_weight, count)
        targets = self._read_targets(y, count, weights)
        parameters = engine_parameters(self)
        parameters.class_names = targets.class_names
        start = earlier._model.expansion if self._can_resume(earlier) else None

        with fit_runner(self.n_jobs, self.verbose, type(self).__name__, self.tol) as run:
            train, make_model = self._bind_kernel(X, weights, run)
            result = train(targets.values, parameters, weights, targets.class_weights, start, run)

        self._model_ = make_model(fields_of(result.expansion))
        self.fit_status_ = int(result.status != _core.Status.converged)
        self.kkt_gap_ = result.kkt_gap
        self.objective_ = result.objective
        self.n_iter_ = result.steps if targets.class_names else int(result.steps[0])
        return result.status

    def _can_resume(self, earlier: Self) -> bool:
        return (
            self.warm_start
            and earlier.__sklearn_is_fitted__()
            and earlier.shape_fit_ == self.shape_fit_
            and np.array_equal(getattr(earlier, "classes_", ()), getattr(self, "classes_", ()))
        )

    def _bind_kernel(
        self, X: Data, weights: Floats, run: _core.Runner
    ) -> tuple[Callable[..., _core.Fit], Callable[[dict[str, Any]], Model]]:
        """The engine's fit on X under this kernel, and what makes a model of its arrays."""
        if (kernel := builtin_kernel(self)) is not None:
            names = getattr(self, "feature_names_in_", None)
            settled = kernel._settled(kernels._Training(X, weights, names, run))
            return (
                partial(_core.fit, view_of(X), settled._to_core()),
                lambda parts: FeatureModel(
                    **parts, kernel=settled, vectors=support_vectors(X, parts["support"])
                ),
            )
        if callable(self.kernel):
            # A kernel with parameters is copied, or set_params would reach into the fitted model.
            function = clone(self.kernel) if hasattr(self.kernel, "get_params") else self.kernel
            return (
                partial(_core.fit, count_samples(X), callable_function(function, X)),
                lambda parts: CallableModel(
                    **parts, function=function, samples=take_samples(X, parts["support"])
                ),
            )
        values = precomputed_function(X)
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed matrix must be a square matrix; got shape {X.shape}.")
        return partial(_core.fit, len(X), values), lambda parts: PrecomputedModel(
            **parts, training_size=len(X)
        )
