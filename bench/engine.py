"""Times from engine.cpp, which is compiled on first use against the installed headers."""

import ctypes
import os
import subprocess
from functools import cache
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import scipy.sparse as sp

import kkt
import smo


class _Input(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_void_p) for name in ("values", "indices", "starts")),
        *((name, ctypes.c_int64) for name in ("rows", "columns", "degree")),
        *((name, ctypes.c_double) for name in ("gamma", "coef0")),
    ]


@cache
def _library() -> ctypes.CDLL:
    with TemporaryDirectory() as scratch:
        source, built = Path(__file__).with_suffix(".cpp"), f"{scratch}/engine.so"
        options = ["-std=c++20", "-O3", "-shared", "-fPIC", "-fvisibility-inlines-hidden"]
        compiler = os.environ.get("CXX", "c++")
        subprocess.run(
            [compiler, *options, "-I", smo.get_include(), source, "-o", built], check=True
        )
        library = ctypes.CDLL(built)
    library.tile_seconds.restype = ctypes.c_double
    return library


def _input(model: Any, X: Any) -> Any:
    """X is float64, and row-major or CSR with 32-bit indices. Linear counts as of degree 1."""
    arrays = (X.data, X.indices, X.indptr) if sp.issparse(X) else (X, None, None)
    degree = {"rbf": 0, "linear": 1, "poly": model.degree}[model.kernel]
    addresses = (None if array is None else array.ctypes.data for array in arrays)
    gamma = getattr(model, "gamma_", 1.0)
    return ctypes.byref(_Input(*addresses, *X.shape, degree, gamma, model.coef0))


def tile_seconds(model: Any, X: Any, y: Any) -> float:
    """What rows x support vectors kernel values take, summed over the pairs of classes."""
    support = model.support_
    lists = [support, np.arange(len(y))]
    if hasattr(model, "classes_"):
        lists, used = [], kkt.dense(model.dual_coef_) != 0
        for (i, first), (j, second) in combinations(enumerate(model.classes_), 2):
            mine = (y[support] == first) & used[j - 1] | (y[support] == second) & used[i]
            lists += [support[mine], np.flatnonzero((y == first) | (y == second))]
    joined = np.concatenate(lists, dtype=np.int64)
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    problems = ctypes.c_int64(len(lists) // 2)
    return _library().tile_seconds(_input(model, X), joined.ctypes, starts.ctypes, problems)


def call_seconds(model: Any, X: Any, y: Any) -> list[float]:
    """Of fitting that SVC, and of predicting its training rows, through the C++ interface."""
    labels, seconds = y.astype(np.float64), np.zeros(2)
    _library().call_seconds(
        _input(model, X), labels.ctypes, ctypes.c_double(model.C), seconds.ctypes
    )
    return seconds.tolist()
