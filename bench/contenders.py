"""The libraries under comparison, each set up at its best."""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

import kkt

PEER_CACHE_MEGABYTES = 2000
NARROW = 1000  # Sparse data with fewer columns is given to the peers as dense, which they prefer.


class Libsvm:
    """libsvm-official, with the attributes of a scikit-learn estimator."""

    def __init__(self, kind: str, **params: Any) -> None:
        defaults = {"kernel": "rbf", "gamma": "scale", "C": 1, "nu": 0.5, "epsilon": 0.1}
        self.kind = kind
        self.params = {
            **defaults,
            "degree": 3,
            "coef0": 0,
            "tol": 1e-3,
            "cache_size": 200,
            **params,
        }

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("params", {}):
            return self.params[name]
        raise AttributeError(name)

    def fit(self, X: Any, y: Any) -> "Libsvm":
        from libsvm.svmutil import svm_train

        kind = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"].index(self.kind)
        kernel = ["linear", "poly", "rbf", "sigmoid"].index(self.kernel)
        self.model = svm_train(
            np.asarray(y, float),
            sp.csr_matrix(X),
            f"-q -s {kind} -t {kernel} -g {kkt.gamma_of(self.gamma, X)!r} -c {self.C} "
            f"-n {self.nu} -p {self.epsilon} -d {self.degree} -r {self.coef0} "
            f"-e {self.tol} -m {self.cache_size}",
        )
        self.classes_ = self.model.get_labels() if kind < 2 else None
        self.support_ = np.array(self.model.get_sv_indices()) - 1
        self.dual_coef_ = np.array(self.model.get_sv_coef()).T
        return self

    def predict(self, X: Any) -> Any:
        from libsvm.svmutil import svm_predict

        return np.array(svm_predict([], sp.csr_matrix(X), self.model, "-q")[0])


@dataclass(frozen=True)
class Contender:
    module: str
    dtype: type = np.float64
    solver: str | None = None

    @property
    def is_ours(self) -> bool:
        return self.module == "smo"

    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module.split(".")[0]) is not None

    def maker(self, kind: str, params: dict[str, Any]) -> Callable[[], Any] | None:
        """None if the library has no such estimator."""
        if not self.is_ours:
            params = {**params, "cache_size": PEER_CACHE_MEGABYTES}
        if self.solver:
            params = {**params, "solver": self.solver}
        if self.module == "libsvm":
            return lambda: Libsvm(kind, **params)
        estimator = getattr(importlib.import_module(self.module), kind, None)
        return estimator and (lambda: estimator(**params))

    def prepare(self, X: Any) -> Any:
        if self.module == "libsvm":
            return sp.csr_matrix(X)
        if not self.is_ours and sp.issparse(X) and X.shape[1] < NARROW:
            X = X.toarray()
        return X.astype(self.dtype, copy=False)


CONTENDERS = {
    "smo": Contender("smo"),
    "smo-platt": Contender("smo", solver="platt"),
    "intelex-32": Contender("sklearnex.svm", np.float32),
    "intelex-64": Contender("sklearnex.svm"),
    "scikit-learn": Contender("sklearn.svm"),
    "libsvm": Contender("libsvm"),
}
