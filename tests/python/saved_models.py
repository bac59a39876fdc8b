"""One small model of each kind. At a release, running this file saves and pickles each of them.

The files that are already in saved/ stand for models that users have: never rewrite or remove them.
"""

import contextlib
import json
import pickle
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import KFold

import smo
from smo._command import main
from smo.kernels import RBF, ChiSquared, Intersection, Laplacian, Linear, Polynomial, Sigmoid

SAVED = Path(__file__).resolve().parent / "saved"

STEPS = np.arange(24)
X = np.c_[STEPS % 5, STEPS * 7 % 11, STEPS % 3 * 2] / 4
CLASSES, VALUES = STEPS % 3, X[:, 0] - X[:, 1] * X[:, 2]
FRAME = pd.DataFrame(X, columns=["a", "b", "é"])
TABLE = FRAME.assign(kind=np.where(STEPS % 2, "odd", "even"), same=1)
DATED = pd.DataFrame(
    {
        "id": STEPS * 3,
        "day": pd.Timestamp("2020-01-01", tz="CET") + pd.to_timedelta(STEPS % 7, "D"),
        "moment": [f"2021-03-{1 + k:02}T{k:02}:30+01:00" for k in STEPS],
        "took": pd.to_timedelta(STEPS % 4, "h"),
        "local": [f"{21 + k % 3}/02/2021" for k in STEPS],
        "share": [["5%", "10%", "?"][k % 3] for k in STEPS],
        "grade": pd.Categorical(STEPS % 4),
        "flag": [["True", "false", None][k % 3] for k in STEPS],
        "seen": np.where(STEPS % 5, 1.5, np.nan),
    }
)
UNTIDY = pd.DataFrame({"y": np.sort(CLASSES), "t": X[:, 0], "T": X[:, 1]})
WORDS = ["abc"[k % 3] * (1 + k % 4) + "xyz"[k % 2] for k in STEPS]


def shared_letters(A, B):
    return [[len(set(str(a)) & set(str(b))) for b in B] for a in A]


def products(A, B):
    return A @ B.T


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
    "auto-dated": (smo.AutoRegressor(tune=False, incremental=True), DATED, VALUES),
    "other-kernels": (
        smo.SVC(kernel=ChiSquared() + Intersection() * Polynomial(2) + Sigmoid(0.01)),
        X,
        CLASSES,
    ),
    "sparse-callable": (smo.SVR(kernel=products), sp.csr_array(X), VALUES),
    "incremental-frame": (smo.IncrementalSVC(class_weight="balanced"), FRAME, CLASSES == 1),
}


def through_libsvm():
    smo.SVC(probability=True).fit(X, CLASSES).save("model", format="libsvm")
    return smo.load("model")


def by_the_command(data, *options):
    TABLE.assign(y=np.array(["u", "v", "w"])[CLASSES]).to_csv("table.csv", index=False)
    UNTIDY.to_csv("untidy.csv", sep=";", decimal=",")
    UNTIDY.to_csv("bare.csv", header=False, index=False)
    dump_svmlight_file(X, CLASSES, "indexed", zero_based=True)
    assert main(["train", "-q", *options, data, "model"]) == 0
    return smo.load("model")


#: Models that come from files: what makes each in the present folder, an X for it, and a y.
FROM_FILES = {
    "libsvm": (through_libsvm, X[:, :2], CLASSES),
    "command-indexed": (
        lambda: by_the_command("indexed", "--incremental"),
        np.c_[X, X[:, :1]],
        CLASSES,
    ),
    "command-untidy": (
        lambda: by_the_command("untidy.csv", "--target", "y"),
        np.c_[STEPS, X[:, :2]],
        CLASSES,
    ),
    "command-bare": (lambda: by_the_command("bare.csv", "--target", "1"), X[:, :2], CLASSES),
    "command-table": (
        lambda: by_the_command("table.csv", "--incremental", "--tune"),
        TABLE,
        np.array(["u", "v", "w"], object)[CLASSES],
    ),
}
ALL = CASES | FROM_FILES


def load(path):
    return smo.load(path, kernel=products if path.stem == "sparse-callable" else shared_letters)


def outputs(model, X):
    methods = ("predict", "decision_function", "predict_proba")
    return {name: getattr(model, name)(X).tolist() for name in methods if hasattr(model, name)}


def write_missing():
    for name, (source, data, y) in ALL.items():
        model = source.fit(data, y) if name in CASES else source()
        model.save("model")
        with zipfile.ZipFile("model") as archive:
            version = json.loads(archive.read("model.json"))["version"]
        contents = {
            "smo": Path("model").read_bytes(),
            "pickle": pickle.dumps(model),
            "json": (json.dumps(outputs(model, data)) + "\n").encode(),
        }
        if hasattr(model, "partial_fit"):
            later = outputs(model.partial_fit(data, np.roll(y, 1)), data)
            contents["updated.json"] = (json.dumps(later) + "\n").encode()
        for suffix, content in contents.items():
            if not (path := SAVED / f"version-{version}" / f"{name}.{suffix}").exists():
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)


if __name__ == "__main__":
    import saved_models  # So that the pickles name its functions by this module's name.

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        saved_models.write_missing()
