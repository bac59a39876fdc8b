"""The KKT gap and dual objective of a fitted model, recomputed from its public attributes.

This is the judge of both the benchmark and the tests. It shares no code with the engine, works in
float64 or better, and accepts any library's model that has scikit-learn's attributes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

#: outputs(rows, support, coefficients) is K[rows, support] @ coefficients.
Outputs = Callable[[Any, Any, Any], Any]

AT_BOUND = 1e-9  # Of the box: nu-SVC's bound can only be recovered to rounding.


@dataclass
class Dual:
    """Minimise 1/2 b'Kb - t'b in a box, with the sum of b fixed in each group."""

    rows: Any
    b: Any
    t: Any
    lower: Any
    upper: Any
    group: Any
    sums: tuple[float, ...]
    outputs: Any = None

    def gap(self, at_bound: float) -> float:
        errors = self.outputs - self.t
        width = self.upper - self.lower
        slack = at_bound * np.where(np.isfinite(width), width, 0) * (self.b != 0)
        rises = self.b < self.upper - slack * (self.upper != 0)
        falls = self.b > self.lower + slack * (self.lower != 0)
        return max(
            float(
                errors[falls & mine].max(initial=-np.inf) - errors[rises & mine].min(initial=np.inf)
            )
            for mine in (self.group == g for g in range(len(self.sums)))
        )

    def objective(self) -> float:
        return float(self.b @ (self.outputs / 2 - self.t))


def dense(matrix: Any) -> Any:
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def kernel_values(
    A: Any, B: Any, kernel: str, gamma: float, degree: int = 3, coef0: float = 0
) -> Any:
    squares = [np.asarray((M.multiply(M) if sp.issparse(M) else M * M).sum(1)) for M in (A, B)]
    if kernel == "rbf" and A.shape[1] > 32 and gamma * squares[0].max() < 100:  # No cancellation.
        return np.exp(gamma * (2 * dense(A @ B.T) - squares[0].reshape(-1, 1) - squares[1].ravel()))
    if kernel in ("rbf", "laplacian"):
        metric = "sqeuclidean" if kernel == "rbf" else "cityblock"
        return np.exp(-gamma * cdist(dense(A), dense(B), metric))
    if kernel in ("chi2", "intersection"):
        a, b = dense(A)[:, None], dense(B)[None]
        if kernel == "intersection":
            return np.minimum(a, b).sum(2)
        return np.exp(-gamma * ((a - b) ** 2 / np.where(a + b > 0, a + b, 1)).sum(2))
    products = dense(A @ B.T)
    if kernel == "poly":
        return (gamma * products + coef0) ** degree
    return np.tanh(gamma * products + coef0) if kernel == "sigmoid" else products


def gamma_of(gamma: Any, X: Any) -> float:
    if not isinstance(gamma, str):
        return float(gamma)
    variance = X.multiply(X).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
    return float(1 / X.shape[1] / (variance if gamma == "scale" and variance > 0 else 1))


def outputs_of(model: Any, X: Any, kind: str) -> Outputs:
    if isinstance(model.kernel, str) and model.kernel == "precomputed":
        return lambda rows, support, b: X[np.ix_(rows, support)] @ b
    if callable(model.kernel):
        return lambda rows, support, b: model.kernel(X[rows], X[support]) @ b
    X = X.astype(np.float64)
    if model.kernel == "linear":
        if not sp.issparse(X) and kind != "OneClassSVM":
            X = X - np.median(X, axis=0)  # Shifts all errors alike, since b sums to zero.
        return lambda rows, support, b: (
            X[rows] @ (X[support].T @ b.astype(np.longdouble)).astype(float)
        )
    gamma = model.gamma_ if hasattr(model, "gamma_") else gamma_of(model.gamma, X)

    def outputs(rows: Any, support: Any, b: Any) -> Any:
        vectors = X[support]
        blocks = np.array_split(rows, 1 + len(rows) * len(support) // 2**21)
        parameters = (model.kernel, gamma, model.degree, model.coef0)
        return np.concatenate([kernel_values(X[part], vectors, *parameters) @ b for part in blocks])

    return outputs


def _classification(model: Any, kind: str, y: Any, weights: Any) -> Iterator[Dual]:
    coefficients = np.abs(dense(model.dual_coef_))
    support = np.asarray(model.support_)
    class_weights = getattr(model, "class_weight_", np.ones(len(model.classes_)))
    for (i, first), (j, second) in combinations(enumerate(model.classes_), 2):
        sign = ((y == first) * 1.0 - (y == second)) * (weights > 0)
        if sign.max() <= 0 or sign.min() >= 0:
            continue
        b = np.zeros(len(y))
        b[support] = np.where(y[support] == first, coefficients[j - 1], coefficients[i])
        rows = np.flatnonzero(sign)
        b, sign = b[rows] * sign[rows], sign[rows]
        box = weights[rows] * np.where(sign > 0, class_weights[i], class_weights[j])
        if kind == "NuSVC":
            half = np.abs(b).sum() / 2
            box, t, group, sums = (
                box * 2 * half / (model.nu * box.sum()),
                0 * b,
                sign < 0,
                (half, -half),
            )
        else:
            box, t, group, sums = box * model.C, sign, 0 * b, (0.0,)
        yield Dual(rows, b, t, np.where(sign < 0, -box, 0), np.where(sign > 0, box, 0), group, sums)


def _single(model: Any, kind: str, y: Any, weights: Any) -> Dual:
    b = np.zeros(len(weights))
    b[model.support_] = dense(model.dual_coef_).ravel()
    rows = np.flatnonzero(weights > 0)
    b, box, zero = b[rows], weights[rows], np.zeros(len(rows))
    if kind == "OneClassSVM":
        return Dual(rows, b, zero, zero, box, zero, (model.nu * box.sum(),))
    y, box = y[rows] - np.median(y[rows]), box * model.C
    epsilon = model.epsilon if kind == "SVR" else 0
    half = np.abs(b).sum() / 2
    return Dual(
        np.r_[rows, rows],
        np.r_[np.maximum(b, 0), np.minimum(b, 0)],
        np.r_[y - epsilon, y + epsilon],
        np.r_[zero, -box],
        np.r_[box, zero],
        np.r_[zero, zero + (kind == "NuSVR")],
        (half, -half) if kind == "NuSVR" else (0.0,),
    )


def duals(
    model: Any, X: Any, y: Any = None, sample_weight: Any = None, kind: str = ""
) -> list[Dual]:
    """The model's problems, with their outputs Kb. `kind` defaults to the name of its class."""
    kind = kind or type(model).__name__.removeprefix("Incremental")
    weights = np.ones(X.shape[0]) if sample_weight is None else np.asarray(sample_weight, float)
    if kind.endswith("SVC"):
        found = list(_classification(model, kind, np.asarray(y), weights))
    else:
        found = [_single(model, kind, np.asarray(y), weights)]
    outputs = outputs_of(model, X, kind)
    for dual in found:
        rows, places = np.unique(dual.rows, return_inverse=True)
        dual.outputs = outputs(rows, dual.rows[dual.b != 0], dual.b[dual.b != 0])[places]
    return found


def gap(*arguments: Any, at_bound: float = AT_BOUND, **options: Any) -> float:
    """The greatest KKT gap of the model's problems; the arguments are those of `duals`."""
    return max(0.0, *(dual.gap(at_bound) for dual in duals(*arguments, **options)))


def objective(*arguments: Any, **options: Any) -> float:
    return sum(dual.objective() for dual in duals(*arguments, **options))
