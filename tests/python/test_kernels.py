"""Kernel objects, Python callables and precomputed kernels."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process.kernels import RBF as ScikitRBF
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score

import kkt
import smo
from problems import ESTIMATORS, assert_optimal, blobs, scores, task
from smo.kernels import RBF, ChiSquared, Intersection, Laplacian, Linear, Polynomial, Sigmoid


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("width", "density"), [(5, 1), (2000, 0.01)])
@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        (Linear(), "linear"),
        (RBF(0.3), "rbf"),
        (Polynomial(2, 0.3, 1), "poly"),
        (Sigmoid(0.3, 1), "sigmoid"),
        (Laplacian(0.3), "laplacian"),
        (ChiSquared(0.3), "chi2"),
    ],
)
def test_values_are_scikit_learns(kernel, name, width, density, storage):
    A, B = (sp.random(n, width, density=density, random_state=n).toarray() for n in (70, 9))
    expected = pairwise_kernels(A, B, metric=name, **kernel.get_params())
    assert_allclose(kernel(storage(A), storage(B)), expected, atol=1e-13)


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "intersection"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_further_built_in_kernels_train(name, kernel):
    X, y = task(name, 400)
    X = np.maximum(X, 0)
    assert_optimal(getattr(smo, name)(kernel=kernel).fit(X, y), X, y)


@pytest.mark.parametrize("kernel", [ChiSquared(), Intersection(), Linear() + Intersection().on(1)])
def test_histogram_kernels_refuse_negative_values(kernel):
    X, y = blobs()
    model = smo.SVC(kernel=kernel).fit(np.abs(X), y)
    for call in (lambda: model.fit(X, y), lambda: model.predict(X)):
        with pytest.raises(ValueError, match="Negative values"):
            call()


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_object_callable_and_precomputed_forms_give_one_model(name, storage):
    X, y = task(name, 200)

    def function(A, B):
        A, B = kkt.dense(A), kkt.dense(B)
        return 2 * rbf_kernel(A[:, :2], B[:, :2], 0.5) * rbf_kernel(A, B, 0.1) + np.outer(
            A[:, -1], B[:, -1]
        )

    make = getattr(smo, name)
    kernel = np.float64(2) * RBF(0.5).on(slice(2)) * RBF(0.1) + Linear().on(-1)
    expected = scores(
        make(kernel="precomputed", tol=1e-8).fit(function(X[:150], X[:150]), y[:150]),
        function(X, X[:150]),
    )
    for form in (kernel, function):
        model = make(kernel=form, tol=1e-8).fit(storage(X[:150]), y[:150])
        assert_allclose(scores(model, storage(X)), expected, atol=1e-5)


def test_columns_by_name_and_gamma_from_only_those_columns():
    X, y = blobs(features=3)
    frame = pd.DataFrame(X * [1, 100, 1], columns=["a", "b", "c"])
    model = smo.SVC(kernel=RBF().on(["c", "a"])).fit(frame, y)
    assert model.kernel_.columns == [0, 2]
    assert model.kernel_.kernel.gamma == pytest.approx(1 / (2 * X[:, [0, 2]].var()))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(frame), model.predict(frame))


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (RBF().on("z"), "column 'z'"),
        (RBF().on([2]), "some of X's 2"),
        (RBF().on([]), "some of X's 2"),
        (RBF().on([0, -2]), "twice"),
        (-1 * RBF(), "'factor'"),
        (RBF(-1) + Linear(), "'gamma'"),
        (RBF, "'kernel'"),
    ],
)
def test_a_bad_kernel_object_is_explained(kernel, message):
    with pytest.raises(ValueError, match=message):
        smo.SVC(kernel=kernel).fit(*blobs())


def test_a_search_reaches_the_parameters_of_parts():
    X, y = blobs(distance=4)
    grid = {"kernel__left__gamma": [1e5, 0.5], "kernel__right__factor": [1e-30]}
    search = GridSearchCV(smo.SVC(kernel=RBF() + 1.0 * Linear()), grid).fit(X, y)
    assert search.best_estimator_.kernel_.left.gamma == 0.5


def test_a_callable_sees_objects_in_blocks_and_only_support_vectors_at_prediction():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abc" if k % 2 else "cde"), 8)) for k in range(6000)]
    calls = []

    def letters(A, B):
        calls.append((len(A), B))
        counts = [np.array([[w.count(c) for c in "abcde"] for w in side]) for side in (A, B)]
        return counts[0] @ counts[1].T

    model = smo.SVC(kernel=letters).fit(words, np.arange(6000) % 2)
    assert sum(rows * len(B) for rows, B in calls) < 6000**2 / 10
    calls.clear()
    assert model.predict(["abababab", "edededed"]).tolist() == [1, 0]
    assert calls == [(2, [words[i] for i in model.support_])]


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda A, B: 1 / 0, ZeroDivisionError, "division"),
        (lambda A, B: np.ones(len(A)), ValueError, r"returned shape \(\d+,\)"),
        (
            lambda A, B: np.where(np.outer(A[:, 0], B[:, 0]) > 4, np.nan, A @ B.T),
            ValueError,
            "gave NaN",
        ),
        (lambda A, B: np.full((len(A), len(B)), np.inf), ValueError, "gave infinity"),
    ],
)
def test_a_callables_faults_reach_the_caller(function, error, message):
    with pytest.raises(error, match=message):
        smo.SVC(kernel=function).fit(*blobs(classes=3))


def test_a_callable_with_parameters_is_copied_by_fit():
    X, y = blobs()
    model = smo.SVC(kernel=ScikitRBF(1.0)).fit(X, y)
    expected = model.decision_function(X)
    assert_array_equal(model.set_params(kernel__length_scale=9).decision_function(X), expected)


def test_precomputed_kernels_cross_validate_and_name_nan():
    X, y = blobs()
    values = X @ X.T
    assert_allclose(
        cross_val_score(smo.SVC(kernel="precomputed"), values, y),
        cross_val_score(smo.SVC(kernel="linear"), X, y),
    )
    values[3, 70] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        smo.SVC(kernel="precomputed").fit(values, y)


def test_a_subclass_that_computes_its_own_values_is_called():
    class Doubled(Linear):
        def __call__(self, A, B):
            return 2 * A @ B.T

    X, y = blobs()
    found, expected = (smo.SVC(kernel=k).fit(X, y).dual_coef_ for k in (Doubled(), 2 * Linear()))
    assert_allclose(found, expected, atol=1e-6)


def test_frames_with_other_columns_are_refused():
    frame = pd.DataFrame(np.eye(2), columns=["a", "b"])
    with pytest.raises(ValueError, match="same columns"):
        RBF(1).on("a")(frame[["b", "a"]], frame)
