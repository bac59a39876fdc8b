"""Both solvers find LIBSVM's optimum, on every instruction set."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal

import kkt
import smo
from problems import ESTIMATORS, assert_optimal, scores, task
from smo import _core

KERNELS = {
    "linear": {},
    "rbf": {"gamma": 0.2},
    "poly": {"gamma": 0.2, "coef0": 1},
    "sigmoid": {"gamma": 0.005, "coef0": -0.5},
}
CASES = [(name, "auto") for name in ESTIMATORS] + [
    (n, "platt") for n in ("SVC", "SVR", "OneClassSVM")
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "solver"), CASES)
def test_model_is_libsvms(name, solver, kernel, storage, weighted):
    X, y = task(name)
    X += name == "OneClassSVM"  # Away from the origin, where the linear kernel would have w = 0.
    if storage is sp.csr_matrix:
        extra = sp.random(len(X), 60, density=0.05, random_state=0).toarray()
        X = sp.csr_matrix(np.hstack([X, extra]))
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y)) if weighted else None
    params = {"kernel": kernel, "tol": 1e-6, **KERNELS[kernel]}
    ours = getattr(smo, name)(solver=solver, **params).fit(X, y, weights)
    theirs = getattr(sklearn.svm, name)(**params).fit(X, y, weights)

    gap = assert_optimal(ours, X, y, weights)
    assert ours.kkt_gap_ == pytest.approx(gap, abs=1e-8)
    assert ours.objective_ == pytest.approx(kkt.objective(ours, X, y, weights), rel=1e-6)
    assert ours.objective_ == pytest.approx(kkt.objective(theirs, X, y, weights), rel=1e-4)
    expected = scores(theirs, X)
    assert_allclose(scores(ours, X), expected, atol=1e-3 * max(1, np.abs(expected).max()))
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-3, atol=2e-3)
    assert type(ours.dual_coef_) is type(theirs.dual_coef_)
    assert type(ours.support_vectors_) is type(theirs.support_vectors_)
    assert type(ours.n_iter_) is type(theirs.n_iter_)
    if kernel == "linear":
        assert_allclose(kkt.dense(ours.coef_), kkt.dense(theirs.coef_), rtol=1e-3, atol=2e-3)


def assert_alike(found, expected, **tolerances):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_allclose(found, expected, **tolerances)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_attributes_have_scikit_learns_layout_and_signs(name, classes):
    X, y = task(name, classes=classes)
    ours, theirs = (getattr(m, name)(tol=1e-9).fit(X, y) for m in (smo, sklearn.svm))
    for attribute in ("support_", "n_support_", "support_vectors_", "shape_fit_"):
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute), strict=True)
    assert_alike(ours.dual_coef_, theirs.dual_coef_, rtol=1e-3, atol=1e-3)
    if name == "OneClassSVM":
        assert_alike(ours.score_samples(X), theirs.score_samples(X), rtol=1e-5)
    if name.endswith("SVC"):
        for options in (
            {"break_ties": True},
            {"break_ties": False, "decision_function_shape": "ovo"},
        ):
            ours.set_params(**options), theirs.set_params(**options)
            assert_alike(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
            assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)


@pytest.mark.parametrize(("name", "solver"), CASES)
def test_default_tolerance_on_data_large_enough_for_seeding_and_shrinking(name, solver):
    X, y = task(name, count=2500, classes=2)
    ours = getattr(smo, name)(solver=solver).fit(X, y)
    assert ours.kkt_gap_ == pytest.approx(assert_optimal(ours, X, y), abs=1e-7)
    theirs = getattr(sklearn.svm, name)().fit(X, y)
    assert ours.objective_ == pytest.approx(kkt.objective(theirs, X, y), rel=1e-3)


@pytest.mark.parametrize(
    "name", [n for n in _core.supported_instruction_sets() if n != smo.instruction_set()]
)
def test_other_instruction_set(name):
    """Runs this file again: the choice is made once in a process."""
    script = (
        "import pytest, smo, sys;"
        f"assert smo.instruction_set() == {name!r};"
        f"sys.exit(pytest.main(['-q', {__file__!r}, '-k', 'not instruction_set']))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, "SMO_ISA": name},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
