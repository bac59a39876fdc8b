"""The built-in kernels as ONNX operators: the values between rows X and the support vectors."""

from typing import Any

import numpy as np

from smo import kernels
from smo._interchange.onnx_graph import Tensor, UnexportableError
from smo._types import Floats, Rows

#: As |x|^2 + |y|^2 - 2 x.y, a distance is a fast product of matrices, but its error in the exponent
#: is some gamma |y|^2 roundings. Beyond this many, the differences are taken one by one.
_MOST_CANCELLATION = 1e5


def kernel_values(kernel: Any, X: Tensor, vectors: Rows, extra: Tensor | None = None) -> Tensor:
    """``extra`` has further columns of X, in which all the vectors are zero."""

    def values_of(part: Any) -> Tensor:
        return kernel_values(part, X, vectors, extra)

    match kernel:
        case kernels.Sum():
            return values_of(kernel.left) + values_of(kernel.right)
        case kernels.Product():
            return values_of(kernel.left) * values_of(kernel.right)
        case kernels.Scaled():
            return values_of(kernel.kernel) * float(kernel.factor)
        case kernels.OnColumns():
            chosen = kernel.columns
            return kernel_values(kernel.kernel, X.take(chosen, axis=1), vectors[:, chosen])
    X.graph.expect_per_row(vectors.shape[0])
    return _plain_values(kernel, X, X.graph.dense(vectors), extra)


def _plain_values(kernel: Any, X: Tensor, vectors: Floats, extra: Tensor | None) -> Tensor:
    match kernel:
        case kernels.Linear():
            return X @ vectors.T
        case kernels.Polynomial():
            return _affine(kernel, X, vectors).apply("Pow", float(kernel.degree))
        case kernels.Sigmoid():
            return _affine(kernel, X, vectors).apply("Tanh")
        case kernels.Intersection():
            return _against_each(X, vectors).apply("Min", vectors).sum(axis=2)
        case kernels.RBF():
            distances = _squared_distances(X, vectors, float(kernel.gamma))
        case kernels.Laplacian():
            distances = abs(_against_each(X, vectors) - vectors).sum(axis=2)
        case kernels.ChiSquared():
            # The term of two zeros is 0, and not 0 / 0.
            others = X.graph.tensor(np.maximum(vectors, 1e-300))
            each = _against_each(X, vectors)
            differences = each - others
            distances = (differences * differences / (each + others)).sum(axis=2)
        case _:
            raise UnexportableError(f"the kernel {kernel!r} is unknown")
    if extra is not None:
        terms = extra * extra if isinstance(kernel, kernels.RBF) else abs(extra)
        distances = distances + terms.sum(axis=1, keepdims=True)
    return (distances * -float(kernel.gamma)).apply("Exp")


def _affine(kernel: Any, X: Tensor, vectors: Floats) -> Tensor:
    scaled: Floats = kernel.gamma * vectors
    return X @ scaled.T + float(kernel.coef0)


def _against_each(X: Tensor, vectors: Floats) -> Tensor:
    """X in the shape in which each of its entries meets that of every vector."""
    X.graph.expect_per_row(vectors.size)
    return X.apply("Unsqueeze", [1])


def _squared_distances(X: Tensor, vectors: Floats, gamma: float) -> Tensor:
    centre: Floats = vectors.mean(axis=0)
    centred: Floats = vectors - centre
    lengths: Floats = np.einsum("ij,ij->i", centred, centred)
    if gamma * lengths.max() > _MOST_CANCELLATION:
        differences = _against_each(X, vectors) - vectors
        return (differences * differences).sum(axis=2)
    X = X - centre
    return X @ (-2 * centred.T) + lengths + (X * X).sum(axis=1, keepdims=True)
