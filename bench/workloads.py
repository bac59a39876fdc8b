"""The benchmark's problems: public data from a folder, or generated data."""

import gzip
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import make_classification, make_friedman1
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist.
ROWS_WITHOUT_TEST_SET = 10_000

GENERATED: dict[str, dict[str, Any]] = {
    "narrow": {"data": "narrow", "estimator": "SVC", "params": {"C": 10}},
    "narrow-linear": {"data": "narrow", "estimator": "SVC", "params": {"kernel": "linear"}},
    "wide": {"data": "wide", "estimator": "SVC", "params": {"C": 10}},
    "sparse": {"data": "sparse", "estimator": "SVC", "params": {}},
    "curve-svr": {"data": "curve", "scale": "standard", "estimator": "SVR", "params": {"C": 10}},
}


@dataclass
class Workload:
    estimator: str
    params: dict[str, Any]
    X: Any
    y: Any
    X_test: Any
    y_test: Any


def specifications(folder: Path | None) -> dict[str, dict[str, Any]]:
    if folder is None:
        return GENERATED
    return tomllib.loads((folder / "workloads.toml").read_text(encoding="utf-8"))


def load(spec: dict[str, Any], folder: Path | None) -> Workload:
    X, y, n_train = _generate(spec["data"]) if folder is None else _read(spec["data"], folder)
    train = slice(spec.get("rows", n_train))
    test = slice(n_train, None) if n_train < len(y) else slice(ROWS_WITHOUT_TEST_SET)
    X, X_test = X[train].astype(np.float64), X[test].astype(np.float64)
    y, y_test = y[train], y[test]
    if spec.get("scale") == "pixels":
        X /= 255
        X_test /= 255
    elif "scale" in spec:
        scaler = {"standard": StandardScaler, "tfidf": TfidfTransformer}[spec["scale"]]().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    if spec["estimator"].endswith("SVR"):
        y, y_test = (y - y.mean()) / y.std(), (y_test - y.mean()) / y.std()
    return Workload(spec["estimator"], spec["params"], X, y, X_test, y_test)


def _read(name: str, folder: Path) -> tuple[Any, Any, int]:
    if name == "fashion":
        images = [_idx(f"{part}-images-idx3", 16).reshape(-1, 784) for part in ("train", "t10k")]
        labels = [_idx(f"{part}-labels-idx1", 8) for part in ("train", "t10k")]
        return np.vstack(images), np.concatenate(labels), len(labels[0])
    with np.load(folder / f"{name}.npz") as file:
        if "X" in file:
            return file["X"], file["y"], int(file["n_train"])
        parts = (file["data"], file["indices"], file["indptr"])
        return sp.csr_matrix(parts, shape=tuple(file["shape"])), file["y"], int(file["n_train"])


def _idx(name: str, header_bytes: int) -> Any:
    with gzip.open(FASHION / f"{name}-ubyte.gz") as file:
        return np.frombuffer(file.read(), np.uint8, offset=header_bytes)


def _generate(name: str) -> tuple[Any, Any, int]:
    if name == "narrow":
        X, y = make_classification(25_000, 10, n_informative=6, random_state=0)
    elif name == "wide":
        X, y = make_classification(
            8_000, 400, n_informative=40, n_classes=5, class_sep=2, random_state=0
        )
    elif name == "sparse":
        X, y = make_classification(20_000, 200, n_informative=30, random_state=0)
        X = sp.csr_matrix(np.quantile(X, 0.9, axis=0) < X)
    else:
        X, y = make_friedman1(12_000, noise=1, random_state=0)
    return X, y, len(y) * 4 // 5


def clusters(
    rows: int, features: int = 10, separation: float = 4.0, seed: int = 0
) -> tuple[Any, Any]:
    """Four unit Gaussians in an XOR pattern, with centres `separation` apart."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, features))
    corners = rng.integers(2, size=(rows, 2))
    X[:, :2] += separation * (corners - 0.5)
    return X, corners[:, 0] ^ corners[:, 1]
