"""The page on shipping a model, other libraries under the patch, and the example in C++."""

import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from imblearn.over_sampling import SVMSMOTE
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from tslearn.svm import TimeSeriesSVC, TimeSeriesSVR

import smo
from problems import blobs, scores

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_examples_of_the_page_run():
    page, names = (ROOT / "docs" / "shipping.md").read_text("utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert {"skops", "mlflow", "session", "sampler"} <= names.keys()


def test_imbalanced_learn_makes_the_same_samples_with_our_machine():
    X, y = blobs(160)
    kept = (y == 0) | (np.arange(160) < 50)
    expected = SVMSMOTE(random_state=0).fit_resample(X[kept], y[kept])
    with smo.patch_sklearn():
        sampler = SVMSMOTE(random_state=0)
        found = sampler.fit_resample(X[kept], y[kept])
    assert type(sampler.svm_estimator_) is smo.SVC
    assert_allclose(found[0], expected[0])


@pytest.mark.parametrize("kind", [TimeSeriesSVC, TimeSeriesSVR])
def test_tslearn_learns_the_same_with_our_machines(kind):
    X, y = blobs(40, 8)
    expected = kind(kernel="gak", gamma=20.0, tol=1e-6).fit(X, y)
    with smo.patch_sklearn():
        found = kind(kernel="gak", gamma=20.0, tol=1e-6).fit(X, y)
    assert type(found.svm_estimator_).__module__ == "smo"
    assert_allclose(scores(found, X), scores(expected, X), atol=1e-4)
    assert_array_equal(np.vstack(found.support_vectors_), np.vstack(expected.support_vectors_))


def test_a_model_trained_in_python_predicts_the_same_in_cpp():
    example = ROOT / "examples" / "deploy"
    runpy.run_path(str(example / "train.py"))
    subprocess.run(
        ["cmake", "-S", example, "-B", "b", f"-Dsmo_DIR={smo.get_cmake_dir()}"], check=True
    )
    subprocess.run(["cmake", "--build", "b"], check=True)
    X = load_iris().data
    rows = "\n".join(" ".join(map(str, row)) for row in X.tolist())
    printed = subprocess.check_output(["b/predict"], input=rows, text=True)
    found, model = np.loadtxt(printed.splitlines()), smo.load("iris.libsvm")
    assert_array_equal(found[:, 0], model.predict(X))
    assert_allclose(found[:, 1:], model.predict_proba(X), rtol=1e-5)
