"""Seeded data of any size. Each function returns X and y."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import make_friedman1
from sklearn.preprocessing import normalize


def clusters(
    rows: int, features: int = 10, separation: float = 4.0, seed: int = 0
) -> tuple[Any, Any]:
    """Four unit Gaussians in an XOR pattern, with centres `separation` apart."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, features))
    corners = rng.integers(2, size=(rows, 2))
    X[:, :2] += separation * (corners - 0.5)
    return X, corners[:, 0] ^ corners[:, 1]


def blobs(rows: int, features: int, classes: int, wrong: float = 0) -> tuple[Any, Any]:
    """Three overlapping Gaussians to a class in 16 dimensions, spread over the noisy features.
    A share of the labels is `wrong`."""
    rng = np.random.default_rng(0)
    blob = rng.integers(3 * classes, size=rows)
    hidden = rng.standard_normal((3 * classes, 16))[blob] + rng.standard_normal((rows, 16))
    X = hidden @ rng.standard_normal((16, features)) / 4
    return X + rng.standard_normal(X.shape) / 2, (blob + (rng.random(rows) < wrong)) % classes


def spectrum(rows: int, features: int, rectified: bool = False, huge: float = 1) -> tuple[Any, Any]:
    """Unit rows whose variance falls off by a power law, as that of embeddings does, on two sides
    of a curved boundary. Three columns are `huge` times the size of the others."""
    rng = np.random.default_rng(0)
    hidden = rng.standard_normal((rows, features)) / np.arange(4, features + 4) ** 0.6
    X = hidden @ np.linalg.qr(rng.standard_normal((features, features)))[0]
    X = normalize(np.maximum(X, 0) if rectified else X)
    X[:, :3] *= huge
    return X, _sides(np.hstack([hidden[:, 4:64], np.abs(hidden[:, :4])]), rng)


def plane(rows: int, features: int) -> tuple[Any, Any]:
    """Gaussian rows on the two sides of a blurred plane."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, features))
    return X, _sides(X, rng)


def words(rows: int, features: int, length: int) -> tuple[Any, Any]:
    """Sparse unit rows of `length` words drawn by Zipf's law, on two sides of a blurred plane."""
    rng = np.random.default_rng(0)
    drawn = (10 * (features / 10 + 1) ** rng.random(rows * length) - 10).astype(np.int32)
    starts = np.arange(rows + 1, dtype=np.int32) * length
    X = sp.csr_matrix((np.ones(len(drawn)), drawn, starts), shape=(rows, features))
    X.sum_duplicates()
    X = normalize(X)
    return X, _sides(X, rng)


def curve(rows: int) -> tuple[Any, Any]:
    return make_friedman1(rows, noise=1, random_state=0)


def _sides(X: Any, rng: np.random.Generator) -> Any:
    scores = X @ rng.standard_normal(X.shape[1])
    scores += 0.3 * scores.std() * rng.standard_normal(len(scores))
    return (scores > np.median(scores)).astype(int)
