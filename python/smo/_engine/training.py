"""What every kind of training needs on its way to the engine and back."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from smo import _core, kernels
from smo._device.rows import DeviceRows
from smo._engine.model import (
    CallableModel,
    FeatureModel,
    Model,
    PrecomputedModel,
    callable_function,
    fields_of,
    formula_of,
    precomputed_function,
    require_device_kernel,
)
from smo._types import Data, Floats, KernelCallable, Labels, Rows
from smo._validation.inputs import NO_WEIGHTS, count_samples, take_samples, view_of

#: A kernel with nothing left open, and detached from the estimator's parameters.
Settled: TypeAlias = kernels.Kernel | KernelCallable | Literal["precomputed"]


@dataclass(frozen=True)
class Targets:
    """y as the engine takes it."""

    values: Floats  #: One for each sample, or a row of them.
    class_weights: Floats = field(default_factory=lambda: NO_WEIGHTS)
    classes: Labels | None = None

    def task(self, parameters: _core.Parameters, weights: Floats, run: _core.Runner) -> _core.Task:
        if self.classes is not None:
            parameters.class_names = list(map(repr, self.classes[: _core.MOST_CLASSES].tolist()))
        parameters.columns = self.values.shape[1] if self.values.ndim == 2 else 1
        return _core.Task(self.values.T, parameters, weights, self.class_weights, run)


def engine_parameters(estimator: Any) -> _core.Parameters:
    """The engine's form of those parameters that the estimator has."""
    given = vars(estimator)
    parameters = _core.Parameters()
    parameters.formulation = estimator._formulation
    parameters.c = float(given.get("C", parameters.c))
    parameters.nu = float(given.get("nu", parameters.nu))
    parameters.epsilon = float(given.get("epsilon", parameters.epsilon))
    if given.get("quantile") is not None:  # A tube would pull it towards the median.
        parameters.quantiles = np.atleast_1d(given["quantile"]).astype(float).tolist()
        parameters.epsilon = 0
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
    return kernel if kernels._is_builtin(kernel) else None


def waits_for_data(kernel: kernels.Kernel) -> bool:
    """Whether some gamma in it is "scale"."""
    return any(isinstance(v, str) and v == "scale" for v in kernel.get_params().values())


def takes_objects(kernel: Any) -> bool:
    """Whether X goes to the kernel as it is, and need not be rows of numbers."""
    return callable(kernel) and not kernels._is_builtin(kernel)


def settled_kernel(estimator: Any, X: Data, weights: Floats, run: _core.Runner) -> Settled:
    if type(X) is DeviceRows:
        require_device_kernel(estimator.kernel)
    if (builtin := builtin_kernel(estimator)) is not None:
        names = getattr(estimator, "feature_names_in_", getattr(estimator, "_names", None))
        return builtin._settled(kernels._Training(X, weights, names, run))
    # A function with parameters is copied, or set_params would reach into the fitted model.
    kernel: Settled = estimator.kernel
    return clone(kernel) if hasattr(kernel, "get_params") else kernel


class TrainingKernel(NamedTuple):
    """A kernel on training samples: the engine's two arguments, and the way back to a model."""

    samples: _core.Matrix | int
    kernel: Any  #: A `_core.Kernel`, `_core.KernelFunction` or `_core.GramSource`.
    model_of: Callable[[_core.Expansion], Model]


def check_square(table: Data) -> None:
    if table.shape[0] != table.shape[1]:
        raise ValueError(f"Precomputed matrix must be a square matrix; got shape {table.shape}.")


def training_kernel(kernel: Settled, X: Data) -> TrainingKernel:
    def model_of(expansion: _core.Expansion) -> Model:
        parts = fields_of(expansion)
        if kernels._is_builtin(kernel):
            return FeatureModel(**parts, kernel=kernel, vectors=_vectors(X, parts["support"]))
        if callable(kernel):
            return CallableModel(**parts, kernel=kernel, samples=take_samples(X, parts["support"]))
        return PrecomputedModel(**parts, training_size=X.shape[0])

    if kernels._is_builtin(kernel) and type(X) is DeviceRows:
        from smo._device.gram import Gram

        source = _core.GramSource.on_device(partial(Gram, X, formula_of(kernel)), kernel._to_core())
        return TrainingKernel(len(X), source, model_of)
    if kernels._is_builtin(kernel):
        return TrainingKernel(view_of(X), kernel._to_core(), model_of)
    if callable(kernel):
        return TrainingKernel(count_samples(X), callable_function(kernel, X), model_of)
    values = precomputed_function(X)
    check_square(X)
    return TrainingKernel(X.shape[0], values, model_of)


class Ending(NamedTuple):
    """Why the solver stopped."""

    status: _core.Status = _core.Status.converged
    is_coarse: bool = False  #: It met tol, but not tol times the problem's own small scale.


def record(estimator: Any, fit: _core.Fit) -> Ending:
    """Set the attributes that say how a fit went."""
    estimator.fit_status_ = int(fit.status != _core.Status.converged)
    estimator.kkt_gap_ = fit.kkt_gap
    estimator.objective_ = fit.objective
    steps = fit.steps
    estimator.n_iter_ = steps if hasattr(estimator, "classes_") or len(steps) > 1 else int(steps[0])
    return Ending(fit.status, fit.is_coarse)


def _vectors(rows: Rows, support: Any) -> Rows:
    if type(rows) is DeviceRows:
        return np.asarray(rows[support], np.float64)
    vectors = rows[support].astype(np.float64, copy=False)
    if sp.issparse(vectors):
        vectors = sp.csr_array(vectors)
        vectors.sum_duplicates()
    return vectors


def warn_if_stopped(ending: Ending, estimator: Any, resumes: bool = True) -> None:
    status = ending.status
    if status == _core.Status.converged and not ending.is_coarse:
        return
    left = f"The KKT gap is {estimator.kkt_gap_:.3g}, for tol={estimator.tol:g}"
    if status == _core.Status.converged:
        message = (
            f"{left}, but that may be coarse for this problem, whose own scale is far below 1, and "
            "the solver has spent the work that it allows for going beyond tol. Standardise the "
            "targets, or lower C in proportion to them; or ask for a smaller tol."
        )
    elif status == _core.Status.work_limit:
        message = (
            "The solver stopped because the margin is too narrow to resolve with reasonable work. "
            f"{left}. Raise nu, which is too small for the overlap of the classes."
        )
    elif status == _core.Status.precision_limit:
        cure = "a smaller C or a larger tol" if hasattr(estimator, "C") else "a larger tol"
        message = (
            f"The solver stopped because float64 cannot resolve tol on this problem. {left}, "
            "and rounding leaves it in doubt. Scaling the features is the likely cure; "
            f"{cure} also helps."
        )
    else:
        limit = "max_iter" if status == _core.Status.step_limit else "max_time"
        advice = "; with warm_start=True the next fit goes on from here" if resumes else ""
        # The first two sentences are scikit-learn's, which programs filter on.
        message = (
            f"Solver terminated early ({limit}={getattr(estimator, limit)}).  Consider "
            f"pre-processing your data with StandardScaler or MinMaxScaler. {left}{advice}."
        )
    warnings.warn(message, ConvergenceWarning, stacklevel=3)
