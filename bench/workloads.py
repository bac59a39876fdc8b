"""The benchmark's problems: public data from a folder, or generated data."""

import gzip
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import Normalizer, StandardScaler

import generated

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist.
ROWS_WITHOUT_TEST_SET = 10_000
UNUSUAL = Path(__file__).with_name("unusual.toml")


@dataclass
class Workload:
    estimator: str
    params: dict[str, Any]
    X: Any
    y: Any
    X_test: Any
    y_test: Any


def specifications(folder: Path | None, unusual: bool = False) -> dict[str, dict[str, Any]]:
    """Without a folder of public data there are only the generated ones among the unusual."""
    file = UNUSUAL if unusual or folder is None else folder / "workloads.toml"
    specs = tomllib.loads(file.read_text(encoding="utf-8"))
    return {name: spec for name, spec in specs.items() if folder or "make" in spec}


def load(spec: dict[str, Any], folder: Path | None) -> Workload:
    X, y, n_train = _generate(spec) if "make" in spec else _read(spec, folder)
    estimator = spec.get("estimator", "SVC")
    train = slice(spec.get("rows", n_train))
    test = slice(n_train, None) if n_train < len(y) else slice(ROWS_WITHOUT_TEST_SET)
    X, X_test = X[train].astype(np.float64), X[test].astype(np.float64)
    y, y_test = y[train], y[test]
    if spec.get("scale") == "pixels":
        X /= 255
        X_test /= 255
    elif "scale" in spec:
        scalers = {"standard": StandardScaler, "tfidf": TfidfTransformer, "unit": Normalizer}
        scaler = scalers[spec["scale"]]().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    if estimator.endswith("SVR"):
        y, y_test = (y - y.mean()) / y.std(), (y_test - y.mean()) / y.std()
    return Workload(estimator, spec["params"], *_reform(X, y, spec.get("form")), X_test, y_test)


def named(folder: Path, name: str, **changes: Any) -> Workload:
    return load({**specifications(folder)[name], **changes}, folder)


def _generate(spec: dict[str, Any]) -> tuple[Any, Any, int]:
    rows = spec["shape"]["rows"]
    X, y = getattr(generated, spec["make"])(**{**spec["shape"], "rows": rows + rows // 4})
    return X, y, rows


def _read(spec: dict[str, Any], folder: Path) -> tuple[Any, Any, int]:
    if spec["data"] == "fashion":
        images = [_idx(f"{part}-images-idx3", 16).reshape(-1, 784) for part in ("train", "t10k")]
        labels = [_idx(f"{part}-labels-idx1", 8) for part in ("train", "t10k")]
        return np.vstack(images), np.concatenate(labels), len(labels[0])
    with np.load(folder / f"{spec['data']}.npz") as file:
        y, n_train = file[spec.get("target", "y")], int(file["n_train"])
        if "X" in file:
            return file["X"], y, n_train
        parts = (file["data"], file["indices"], file["indptr"])
        return sp.csr_matrix(parts, shape=tuple(file["shape"])), y, n_train


def _idx(name: str, header_bytes: int) -> Any:
    with gzip.open(FASHION / f"{name}-ubyte.gz") as file:
        return np.frombuffer(file.read(), np.uint8, offset=header_bytes)


def _reform(X: Any, y: Any, form: str | None) -> tuple[Any, Any]:
    if form == "sorted":
        order = np.argsort(y, kind="stable")
        return X[order], y[order]
    if form == "imbalanced":  # One row of the rarer class to a thousand of the other.
        classes, counts = np.unique(y, return_counts=True)
        rare = y == classes[counts.argmin()]
        kept = ~rare | (np.cumsum(rare) <= counts.max() // 1000)
        return X[kept], y[kept]
    if form == "float32":
        return X.astype(np.float32), y
    return (np.asfortranarray(X) if form == "fortran" else X), y
