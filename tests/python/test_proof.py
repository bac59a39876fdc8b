"""Inputs on which roundings conspire, or which push a fit past what it can prove or afford."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import kkt
import smo
from problems import ESTIMATORS, assert_optimal, blobs


def with_far_twins(seed, copies):
    """Two rows that float32 cannot tell apart and that pull opposite ways, and one near them."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((1500, 2)) / 2
    y = (X[:, 0] + rng.standard_normal(1500) / 10 > 0) * 1.0
    far = [4, 3] + rng.standard_normal(2) / 3
    X[:copies], X[copies : 2 * copies] = far, far + 3e-6 * rng.standard_normal(2)
    X[2 * copies] = far + rng.standard_normal(2) / 2
    y[:copies], y[copies : 2 * copies] = 0, 1
    weights = np.ones(1500)
    weights[: 2 * copies] = 1e5 / copies
    return X, y, weights


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_heavy_near_duplicates_hide_no_violation(name, copies):
    parameters = {"C": 10} if name in ("SVC", "SVR", "NuSVR") else {"nu": 0.997}
    for seed in range(20 if name in ("SVC", "SVR") else 3):
        X, y, weights = with_far_twins(seed, copies)
        assert_optimal(getattr(smo, name)(gamma=1, **parameters).fit(X, y, weights), X, y, weights)


def test_votes_agree_with_decision_values_among_thousands_of_copies():
    X, y = np.r_[[[0.3]] * 40_000, [[1.1]] * 400], np.r_[[0] * 40_000, [1] * 400]
    model = smo.SVC(C=1 / 40_000, gamma=1, class_weight="balanced").fit(X, y)
    near_boundary = 0.7 + np.linspace(-1e-4, 1e-4, 2001)[:, None]
    values = model.decision_function(near_boundary)
    assert values.min() < 0 < values.max()
    assert_array_equal(model.predict(near_boundary), values >= 0)


@pytest.mark.parametrize("nu", [0.1, 0.333, 0.5])
@pytest.mark.parametrize("count", [30, 300, 3000])
def test_kernel_values_near_1e19_are_not_called_converged(count, nu):
    X = blobs(count, 3)[0] + 850
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        model = smo.OneClassSVM(kernel="poly", gamma=1, nu=nu).fit(X)
    assert model.fit_status_ == 1


def test_tiny_noisy_targets_end_within_tol_with_a_warning():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5000, 10))
    y = 1e-4 * (X[:, 0] + rng.standard_normal(5000))
    with pytest.warns(ConvergenceWarning, match="coarse"):
        model = smo.NuSVR().fit(X, y)
    assert model.fit_status_ == 0
    assert kkt.gap(model, X, y) <= model.tol


def test_nu_far_too_small_for_noise_ends_with_a_warning():
    X, y = blobs(3500, 8, distance=0)
    with pytest.warns(ConvergenceWarning, match="[Rr]aise nu"):
        model = smo.NuSVC(nu=0.05).fit(X, y)
    assert model.fit_status_ == 1
    assert np.isfinite(model.decision_function(X)).all()


def peak_growth(setup, action):
    """Megabytes by which a fresh process's peak rises during the action."""
    pytest.importorskip("resource")
    script = f"""
import resource, numpy as np, smo
rng = np.random.default_rng(0)
{setup}
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
{action}
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    return int(printed) / 2 ** (20 if sys.platform == "darwin" else 10)


def test_a_weight_of_zero_costs_no_copy_of_the_rows():
    setup = """
X = rng.standard_normal((30_000, 500), np.float32)  # 57 MB, and twice that in float64.
y, weights = np.arange(30_000) % 2, np.r_[0, np.ones(29_999)]
X[:, 0] += 40 * y
model = smo.SVC(kernel="linear")"""
    assert peak_growth(setup, "model.fit(X, y, weights)") < 40


def test_a_fit_of_many_classes_takes_about_twice_its_model():
    setup = """
y = np.arange(8000) % 500
X = rng.standard_normal((500, 10))[y] + rng.standard_normal((8000, 10))
model = smo.SVC(C=0.1)"""
    action = "assert model.fit(X, y).n_support_.sum() == 8000  # 30 MB of coefficients."
    assert peak_growth(setup, action) < 85
