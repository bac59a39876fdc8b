"""A weight means repetition, and zero means absent."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

import smo
from problems import ESTIMATORS, assert_optimal, blobs, scores, task


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_whole_weights_equal_repeated_rows(name, storage):
    X, y = task(name)
    weights = np.random.default_rng(0).integers(0, 4, len(y)) * (1 + (X[:, 0] > 0))
    X[weights == 0] *= 50  # Absent rows must not reach gamma="scale" either.
    model = getattr(smo, name)(tol=1e-9, **({"class_weight": "balanced"} if "SVC" in name else {}))
    expected = scores(model.fit(X.repeat(weights, axis=0), y.repeat(weights)), X)
    assert_allclose(scores(model.fit(storage(X), y, weights), X), expected, atol=1e-6)
    assert (weights[model.support_] > 0).all()


@pytest.mark.parametrize("how", ["sample_weight", "class_weight", "balanced"])
@pytest.mark.parametrize("absent", [0, 1, 2])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_a_class_without_weight_stays_in_classes_and_is_never_predicted(name, absent, how):
    X, y = load_iris(return_X_y=True)
    class_weight = {"sample_weight": None, "class_weight": {absent: 0}, "balanced": "balanced"}[how]
    model = getattr(smo, name)(probability=True, class_weight=class_weight)
    model.fit(X, y, None if how == "class_weight" else y != absent)
    assert_array_equal(model.classes_, [0, 1, 2])
    assert model.n_support_[absent] == 0
    assert model.dual_coef_.shape == (2, len(model.support_))
    assert model.score(X[y != absent], y[y != absent]) > 0.9
    assert absent not in model.predict(X)
    assert absent not in model.decision_function(X).argmax(axis=1)
    assert model.predict_proba(X)[:, absent].max() < 1e-6


def test_support_indexes_the_callers_rows_with_a_precomputed_kernel():
    X, y = blobs(distance=3)
    weights = np.r_[0, np.ones(99)]
    model = smo.SVC(kernel="precomputed").fit(X @ X.T, y, weights)
    assert_optimal(model, X @ X.T, y, weights)
    assert model.score(X @ X.T, y) > 0.85


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_class_weights_multiply_sample_weights(name):
    X, y = blobs()
    by_class = getattr(smo, name)(gamma=1, class_weight={0: 2}).fit(X, y)
    by_sample = getattr(smo, name)(gamma=1).fit(X, y, np.where(y == 0, 2, 1))
    assert_array_equal(by_class.dual_coef_, by_sample.dual_coef_)
    assert (by_class.predict(X) == 0).sum() > (
        getattr(smo, name)(gamma=1).fit(X, y).predict(X) == 0
    ).sum()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_weights_must_be_finite(bad):
    X, y = blobs()
    with pytest.raises(ValueError, match="sample_weight contains NaN or infinity"):
        smo.SVR().fit(X, y, np.r_[bad, np.ones(99)])
    with pytest.raises(ValueError, match="class weights contain NaN or infinity"):
        smo.SVC(class_weight={0: bad}).fit(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("filler", [1e12, 1e200])
def test_absent_rows_may_hold_anything(kernel, filler):
    X, y = blobs(600, 3)
    model = smo.SVC(kernel=kernel, tol=1e-7)
    expected = model.fit(X, y).decision_function(X)
    model.fit(np.r_[np.full((700, 3), filler), X], np.r_[np.zeros(700), y], np.arange(1300) >= 700)
    assert_allclose(model.decision_function(X), expected, atol=1e-5)
