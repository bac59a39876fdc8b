"""One small model of each kind. Running this file writes any that the present format lacks.

The files that are already in saved/ stand for models that users have: never rewrite or remove them.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.model_selection import KFold

import smo
from smo._state import VERSION
from smo.kernels import RBF, Laplacian, Linear

SAVED = Path(__file__).parent / "saved"

STEPS = np.arange(24)
X = np.c_[STEPS % 5, STEPS * 7 % 11, STEPS % 3 * 2] / 4
CLASSES, VALUES = STEPS % 3, X[:, 0] - X[:, 1] * X[:, 2]
FRAME = pd.DataFrame(X, columns=["a", "b", "é"])
TABLE = FRAME.assign(kind=np.where(STEPS % 2, "odd", "even"), same=1)
WORDS = ["abc"[k % 3] * (1 + k % 4) + "xyz"[k % 2] for k in STEPS]


def shared_letters(A, B):
    return [[len(set(str(a)) & set(str(b))) for b in B] for a in A]


#: The estimator, its X and its y.
CASES = {
    "svc": (
        smo.SVC(probability=True, class_weight={"b": 2}),
        FRAME,
        np.array(["a", "b", "c"], object)[CLASSES],
    ),
    "nu-svc": (smo.NuSVC(kernel="linear"), sp.csr_array(X), CLASSES == 0),
    "svr": (
        smo.SVR(kernel=RBF().on(slice(2)) * Laplacian(1) + 2 * Linear().on("a")),
        FRAME,
        VALUES,
    ),
    "nu-svr": (smo.NuSVR(kernel="precomputed"), X @ X.T, VALUES),
    "one-class": (smo.OneClassSVM(kernel="poly", coef0=1), X, None),
    "callable": (smo.SVC(kernel=shared_letters, C=np.inf), WORDS, CLASSES),
    "incremental-svc": (smo.IncrementalSVC(max_samples=20), X, CLASSES),
    "incremental-svr": (smo.IncrementalSVR(), sp.csr_array(X), VALUES),
    "incremental-one-class": (smo.IncrementalOneClassSVM(kernel=shared_letters), WORDS, None),
    "svccv": (smo.SVCCV({"kernel": ["linear", RBF(1)]}, cv=KFold(2)), X, CLASSES),
    "svrcv": (smo.SVRCV({"C": np.array([1, 10])}, cv=2), X, VALUES),
    "auto-classifier": (smo.AutoClassifier(tune=False, incremental=True), TABLE, CLASSES - 0.5),
    "auto-regressor": (smo.AutoRegressor(), sp.csr_array(X), VALUES),
}


def outputs(model, X):
    methods = ("predict", "decision_function", "predict_proba")
    return {name: getattr(model, name)(X).tolist() for name in methods if hasattr(model, name)}


if __name__ == "__main__":
    folder = SAVED / f"version-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (estimator, data, y) in CASES.items():
        if not (folder / f"{name}.smo").exists():
            estimator.fit(data, y).save(folder / f"{name}.smo")
            (folder / f"{name}.json").write_text(
                json.dumps(outputs(estimator, data)) + "\n", "utf-8"
            )
