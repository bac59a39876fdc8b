"""Kernels as objects that add, multiply, scale and choose columns. All are evaluated in C++.

>>> from smo import SVC
>>> from smo.kernels import RBF, Linear
>>> kernel = RBF(gamma=0.5).on([0, 1]) + 0.1 * Linear().on([2])
>>> model = SVC(kernel=kernel).set_params(kernel__left__kernel__gamma=2.0)
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeGuard

import numpy as np
from sklearn.base import BaseEstimator

from smo import _core
from smo._device.rows import DeviceRows
from smo._threads import runner
from smo._types import Data, Floats, Labels, Rows
from smo._validation.inputs import NO_WEIGHTS, rows_of, view_of
from smo._validation.parameters import check_parameters

__all__ = [
    "RBF",
    "ChiSquared",
    "Intersection",
    "Kernel",
    "Laplacian",
    "Linear",
    "OnColumns",
    "Polynomial",
    "Product",
    "Scaled",
    "Sigmoid",
    "Sum",
]

Gamma: TypeAlias = float | Literal["scale", "auto"]
Columns: TypeAlias = Sequence[int] | Sequence[str] | Sequence[bool] | slice | int | str


@dataclass(frozen=True)
class _Training:
    """The data that settles what a kernel leaves open."""

    rows: Rows
    weights: Floats
    names: Labels | None
    run: _core.Runner
    columns: Sequence[int] = ()  #: Those that the kernel sees; all, if empty.

    @property
    def width(self) -> int:
        return len(self.columns) or int(self.rows.shape[1])

    def variance(self) -> float:
        if type(self.rows) is DeviceRows:
            return self.rows.variance(self.weights)
        return _core.entry_variance(view_of(self.rows), self.columns, self.weights, self.run)

    def on(self, chosen: list[int]) -> "_Training":
        return replace(
            self,
            columns=[self.columns[k] for k in chosen] if self.columns else chosen,
            names=None if self.names is None else self.names[chosen],
        )


class Kernel(BaseEstimator):
    """The base of the built-in kernels. For a kernel of your own, pass a plain callable."""

    _kind: ClassVar[_core.KernelKind]
    __array_ufunc__ = None  # So that a NumPy number times a kernel reaches __rmul__.

    def __add__(self, other: "Kernel") -> "Sum":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: "Kernel | float") -> "Product | Scaled":
        if isinstance(other, Kernel):
            return Product(self, other)
        return Scaled(self, other) if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__

    def on(self, columns: Columns) -> "OnColumns":
        """Return this kernel applied to some columns: numbers, names, a mask or a slice."""
        return OnColumns(self, columns)

    def __call__(self, A: Data, B: Data | None = None) -> Floats:
        """Return the kernel values between the rows of A and of B, which defaults to A.

        B takes the place of the training data for ``gamma="scale"`` and for column names.
        """
        B = A if B is None else B
        names = np.asarray(B.columns) if hasattr(B, "columns") else None
        if names is not None and hasattr(A, "columns") and list(A.columns) != list(names):
            raise ValueError("A and B must have the same columns, in the same order.")
        training = _Training(rows_of(B), NO_WEIGHTS, names, runner(None))
        kernel = self._settled(training)._to_core()
        return _core.kernel_matrix(
            kernel, view_of(rows_of(A)), view_of(training.rows), training.run
        )

    def _settled(self, training: _Training) -> Self:
        """A checked copy in which gamma is a number and columns are rising numbers."""
        check_parameters(self)
        settled = object.__new__(type(self))
        settled.__dict__.update(vars(self))
        settled._settle(training)
        return settled

    def _settle(self, training: _Training) -> None:
        pass

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel(self._kind, **vars(self))


class _WithGamma(Kernel):
    def __init__(self, gamma: Gamma = "scale") -> None:
        self.gamma = gamma

    def _settle(self, training: _Training) -> None:
        if isinstance(self.gamma, str):
            variance = training.variance() if self.gamma == "scale" else 1.0
            self.gamma = _core.scale_gamma(self._kind, training.width, variance)
        self.gamma = float(self.gamma)


class Linear(Kernel):
    """``x . y``"""

    _kind = _core.KernelKind.linear


class Polynomial(_WithGamma):
    """``(gamma * x . y + coef0) ** degree``"""

    _kind = _core.KernelKind.polynomial

    def __init__(self, degree: int = 3, gamma: Gamma = "scale", coef0: float = 0.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0


class RBF(_WithGamma):
    """``exp(-gamma * sum((x - y) ** 2))``"""

    _kind = _core.KernelKind.rbf


class Sigmoid(_WithGamma):
    """``tanh(gamma * x . y + coef0)``"""

    _kind = _core.KernelKind.sigmoid

    def __init__(self, gamma: Gamma = "scale", coef0: float = 0.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0


class Laplacian(_WithGamma):
    """``exp(-gamma * sum(abs(x - y)))``"""

    _kind = _core.KernelKind.laplacian


class ChiSquared(_WithGamma):
    """``exp(-gamma * sum((x - y) ** 2 / (x + y)))``, for features that are not negative."""

    _kind = _core.KernelKind.chi_squared


class Intersection(Kernel):
    """``sum(minimum(x, y))``, for features that are not negative."""

    _kind = _core.KernelKind.intersection


def _is_builtin(kernel: Any) -> TypeGuard[Kernel]:
    """A subclass that computes its own values is a callable like any other."""
    return isinstance(kernel, Kernel) and type(kernel).__call__ is Kernel.__call__


def _settled_part(part: Any, training: _Training) -> Kernel:
    if not _is_builtin(part):
        raise ValueError(f"Only kernels from smo.kernels can be combined; got {part!r}.")
    return part._settled(training)


class _Pair(Kernel):
    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left = left
        self.right = right

    def _settle(self, training: _Training) -> None:
        self.left = _settled_part(self.left, training)
        self.right = _settled_part(self.right, training)

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel(self._kind, parts=[self.left._to_core(), self.right._to_core()])


class Sum(_Pair):
    """``left + right``"""

    _kind = _core.KernelKind.sum


class Product(_Pair):
    """``left * right``"""

    _kind = _core.KernelKind.product


class Scaled(Kernel):
    """``factor * kernel``, for a positive factor."""

    def __init__(self, kernel: Kernel, factor: float = 1.0) -> None:
        self.kernel = kernel
        self.factor = factor

    def _settle(self, training: _Training) -> None:
        self.kernel = _settled_part(self.kernel, training)

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel(_core.KernelKind.sum, parts=[self.kernel._to_core()], scale=self.factor)


class OnColumns(Kernel):
    """``kernel.on(columns)``: a kernel that sees only some columns, in their order in the data."""

    def __init__(self, kernel: Kernel, columns: Columns) -> None:
        self.kernel = kernel
        self.columns: Any = columns

    def _settle(self, training: _Training) -> None:
        self.columns = _column_numbers(self.columns, training.width, training.names)
        self.kernel = _settled_part(self.kernel, training.on(self.columns))

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel(
            _core.KernelKind.sum, parts=[self.kernel._to_core()], columns=self.columns
        )


def _column_numbers(columns: Columns, width: int, names: Labels | None) -> list[int]:
    chosen = np.asarray(range(width)[columns]) if isinstance(columns, slice) else np.ravel(columns)
    if chosen.dtype.kind in "UO":
        known = {} if names is None else {name: k for k, name in enumerate(names)}
        if missing := [name for name in chosen.tolist() if name not in known]:
            raise ValueError(
                f"The kernel chooses column {missing[0]!r}, which X does not have by name."
            )
        chosen = np.array([known[name] for name in chosen])
    if chosen.dtype.kind == "b" and len(chosen) == width:
        chosen = np.flatnonzero(chosen)
    if (
        len(chosen) == 0
        or chosen.dtype.kind not in "iu"
        or chosen.min() < -width
        or chosen.max() >= width
    ):
        raise ValueError(f"The kernel's columns must be some of X's {width}; got {columns!r}.")
    numbers: list[int] = np.unique(chosen.astype(np.int64) % width).tolist()
    if len(numbers) < len(chosen):
        raise ValueError(f"The kernel chooses a column twice: {columns!r}.")
    return numbers


def _named(name: str, gamma: Gamma, degree: int, coef0: float) -> Kernel:
    """The kernel that an estimator's parameters stand for."""
    if name == "poly":
        return Polynomial(degree, gamma, coef0)
    if name == "sigmoid":
        return Sigmoid(gamma, coef0)
    if name in ("linear", "intersection"):
        return Linear() if name == "linear" else Intersection()
    return {"rbf": RBF, "laplacian": Laplacian, "chi2": ChiSquared}[name](gamma)
