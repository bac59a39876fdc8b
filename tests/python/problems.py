"""Small data sets, and the check that a fitted model is what it claims to be."""

import _thread
import sys
import threading

import numpy as np
import pytest

import kkt
import smo

ESTIMATORS = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such thing")


def blobs(count=100, features=2, classes=2, seed=0, distance=1.5):
    """Overlapping unit Gaussians with alternating labels."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % classes
    centres = rng.standard_normal((classes, features))
    centres *= distance / np.linalg.norm(centres[0] - centres[1])
    return rng.standard_normal((count, features)) + centres[y], y


def task(name, count=150, features=5, classes=3, seed=0):
    """Data that suits an estimator."""
    X, y = blobs(count, features, classes, seed, distance=2.5)
    if name.endswith("SVR"):
        return X, np.sin(X[:, 0]) + X[:, 1] + 0.2 * np.random.default_rng(seed).standard_normal(
            count
        )
    return X, y


def scores(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def coefficient_mass(model, dual):
    """What the sums of a problem round against. Nu-SVR's two halves may cancel in the model."""
    hidden = model.nu * dual.upper.sum() if isinstance(model, smo.NuSVR) else 0
    return max(np.abs(dual.b).sum(), hidden)


def assert_optimal(model, X, y=None, sample_weight=None):
    """Converged, feasible, and with the gap and objective that it reports."""
    assert model.fit_status_ == 0
    duals = kkt.duals(model, X, y, sample_weight)
    for dual in duals:
        size = coefficient_mass(model, dual)
        assert np.all(dual.b >= dual.lower * (1 + 1e-9))
        assert np.all(dual.b <= dual.upper * (1 + 1e-9))
        for group, total in enumerate(dual.sums):
            assert dual.b[dual.group == group].sum() == pytest.approx(total, abs=1e-9 * size)
    gap = max(0, *(dual.gap(kkt.AT_BOUND) for dual in duals))
    assert gap <= model.tol
    assert model.kkt_gap_ <= model.tol
    return gap


def interrupted(call):
    timer = threading.Timer(0.1, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()
