"""The answer is the optimum at any scale or offset, or the fit says that it is not."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import kkt
import smo
from problems import ESTIMATORS, assert_optimal, blobs, scores, task


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("offset", [1e4, -1e8])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR"])
def test_an_offset_in_the_features_changes_nothing(name, kernel, offset, storage):
    X, y = task(name)
    make = getattr(smo, name)(kernel=kernel, gamma=0.2, tol=1e-6)
    expected = scores(make.fit(X, y), X)
    weights = getattr(make, "coef_", None)
    moved = make.fit(storage(X + offset), y)
    assert_optimal(moved, X + offset, y)
    assert_allclose(scores(moved, storage(X + offset)), expected, atol=1e-4)
    if weights is not None:
        assert_allclose(kkt.dense(moved.coef_), weights, atol=1e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("width", [100, 5000])
def test_one_offset_column_among_sparse_ones(kernel, width):
    X, y = blobs(200)
    rest = sp.random(200, width, density=3 / width, random_state=0)
    near, far = (sp.hstack([X[:, :1] + offset, rest], "csr") for offset in (0, 1e4))
    expected = smo.SVC(kernel=kernel, gamma=0.5, tol=1e-5).fit(near, y).decision_function(near)
    model = smo.SVC(kernel=kernel, gamma=0.5, tol=1e-5).fit(far, y)
    assert_allclose(model.decision_function(far), expected, atol=2e-4)


@pytest.mark.parametrize("unit", [1e-140, 1e-30, 1e-6, 1e6, 1e30])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_unit_of_the_features_changes_nothing_with_gamma_scale(name, kernel, unit):
    X, y = task(name)
    model = getattr(smo, name)(kernel=kernel, coef0=1, tol=1e-6)
    expected = scores(model.fit(X, y), X)
    assert_allclose(scores(model.fit(X * unit, y), X * unit), expected, atol=1e-3)


@pytest.mark.parametrize("unit", [1e-12, 1e-4, 1e6])
@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_the_unit_and_offset_of_the_targets_carry_through(name, unit):
    X, y = task(name)
    expected = getattr(smo, name)().fit(X, y).predict(X)
    params = {"C": unit, "epsilon": 0.1 * unit} if name == "SVR" else {"C": unit}
    model = getattr(smo, name)(**params).fit(X, (y + 1000) * unit)
    assert_optimal(model, X, (y + 1000) * unit)
    assert_allclose(model.predict(X) / unit - 1000, expected, atol=5e-3)


@pytest.mark.parametrize("name", ["NuSVC", "OneClassSVM"])
def test_tiny_features_or_weights_tighten_the_tolerance(name):
    X, y = blobs(distance=3)
    X += 3
    expected = getattr(smo, name)(kernel="linear").fit(X, y).predict(X)
    for data, weights in [(X * 1e-5, None), (X, np.full(100, 1e-9))]:
        found = getattr(smo, name)(kernel="linear").fit(data, y, weights).predict(data)
        assert (found != expected).sum() <= 2


@pytest.mark.parametrize("far", [1e3, 1e7, 1e15])
def test_outliers_do_not_spoil_the_rest(far):
    X, y = blobs(600)
    X[:6] += far
    model = smo.SVC(gamma=1, C=10).fit(X, y)
    assert_optimal(model, X, y)
    expected = (
        kkt.kernel_values(X, model.support_vectors_, "rbf", 1) @ model.dual_coef_[0]
        + model.intercept_
    )
    assert_allclose(model.decision_function(X), expected, atol=1e-9)
    targets = np.r_[far, X[1:, 0].clip(-5, 5)]
    assert_optimal(smo.SVR(gamma=1).fit(X, targets), X, targets)


@pytest.mark.parametrize(("C", "tol"), [(1e3, 1e-3), (1e6, 1e-3), (1, 1e-11), (1e3, 1e-8)])
def test_large_c_and_tight_tolerance_are_met_in_float64(C, tol):
    X, y = blobs(1000, 4)
    model = smo.SVC(C=C, tol=tol).fit(X, y)
    assert model.kkt_gap_ == pytest.approx(assert_optimal(model, X, y), abs=tol / 20)


def test_labels_agree_with_decision_values_even_on_the_boundary():
    X, y = blobs(500)
    model = smo.SVC(C=10).fit(X, y)
    low, high = X[model.predict(X) == 0][:100], X[model.predict(X) == 1][:100]
    for _ in range(35):  # Bisection, to far below what float32 resolves.
        middle = (low + high) / 2
        above = model.decision_function(middle) >= 0
        assert_array_equal(model.predict(middle), above)
        low, high = np.where(above[:, None], low, middle), np.where(above[:, None], middle, high)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("nu", [0.1, 0.5, 1])
def test_identical_rows_are_inside_their_own_boundary(kernel, nu):
    X = np.full((10, 3), 0.7)
    model = smo.OneClassSVM(kernel=kernel, nu=nu).fit(X)
    assert_array_equal(model.predict(X), 1)


@pytest.mark.parametrize("count", [200, 3000])
def test_one_class_calls_at_most_nu_of_its_samples_outliers(count):
    X, _ = blobs(count)
    model = smo.OneClassSVM(nu=0.1).fit(X)
    assert 0 < (model.predict(X) == -1).sum() <= 0.1 * count
    assert_array_equal(model.predict(X) == 1, model.decision_function(X) >= 0)


@pytest.mark.parametrize("count", [100, 3000])
@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_a_vanished_margin_is_an_error_that_says_to_raise_nu(count, unit):
    X, y = blobs(count)
    with pytest.raises(ValueError, match=r"margin between classes 0 and 1 vanished.*raise nu"):
        smo.NuSVC(kernel="linear", nu=0.05).fit(X * unit, y)


@pytest.mark.parametrize("name", ["NuSVC", "NuSVR", "OneClassSVM"])
def test_nu_of_one_gives_a_model(name):
    X, y = task(name, classes=2)
    model = getattr(smo, name)(nu=1).fit(X, y)
    assert_optimal(model, X, y)
    assert np.isfinite(scores(model, X)).all()


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_targets_inside_the_tube_give_a_constant_and_a_warning(kernel, storage):
    X, _ = blobs()
    with pytest.warns(UserWarning, match="epsilon=0.1"):
        model = smo.SVR(kernel=kernel).fit(storage(X), np.linspace(5, 5.1, 100))
    assert_allclose(model.predict(storage(X)), 5.05)


@pytest.mark.parametrize("params", [{"tol": 1e-18}, {"kernel": "linear", "C": 1e18}])
def test_what_float64_cannot_resolve_is_not_called_converged(params):
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        model = smo.SVC(**params).fit(X, y)
    assert model.fit_status_ == 1
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize(("offset", "gamma"), [(3000, "scale"), (0, 1e-7)])
def test_a_nearly_constant_kernel_tightens_the_tolerance(offset, gamma):
    X = blobs(600, 3)[0] + [0, 0, offset]
    assert 0.08 < (smo.OneClassSVM(nu=0.1, gamma=gamma).fit(X).predict(X) == -1).mean() <= 0.1


def test_a_timestamp_among_thousands_of_sparse_columns():
    X, y = blobs(300, distance=6)
    data = sp.hstack(
        [X[:, :1] + 1.7e9, X[:, 1:], sp.random(300, 2000, 0.002, random_state=0)], "csr"
    )
    assert smo.SVC(kernel="linear").fit(data, y).score(data, y) > 0.98
