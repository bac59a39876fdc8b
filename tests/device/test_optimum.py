"""Fits through PyTorch reach the certified optimum, and predict as the engine does."""

import contextlib

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import smo
from problems import ESTIMATORS, assert_optimal, blobs, interrupted, scores, task

KERNELS = {
    "linear": {},
    "poly": {"degree": 2, "coef0": 1},
    "rbf": {},
    "sigmoid": {"gamma": 0.01, "coef0": -0.1},
    "laplacian": {},
}


def assert_predicts_as_the_engine(model, X):
    there = scores(model, X), model.predict(X)
    engine = model._twin(afresh=False).set_params(device="cpu")
    np.testing.assert_allclose(there[0], scores(engine, X), rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(there[1], engine.predict(X), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_svm_reaches_the_optimum(device, name, kernel, weighted):
    X, y = task(name, count=600)
    X += 1  # A one-class plane needs data on one side of the origin.
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(X)) if weighted else None
    model = getattr(smo, name)(kernel=kernel, **KERNELS[kernel], device=device)
    if weighted and name == "SVC":
        model.class_weight = {0: 2, 2: 0.5}
    model.fit(X, y, weights)
    assert_optimal(model, X, y, weights)
    engine = clone(model).set_params(device="cpu").fit(X, y, weights)
    assert model.objective_ == pytest.approx(engine.objective_, rel=1e-2)
    assert getattr(model, "gamma_", 1) == pytest.approx(getattr(engine, "gamma_", 1), rel=1e-12)
    assert_predicts_as_the_engine(model, X[::7] + 0.1)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_problems_of_many_working_sets(device, name):
    X, y = task(name, count=4000, features=20, classes=2)
    assert_optimal(getattr(smo, name)(device=device).fit(X, y), X, y)


def test_pairs_on_many_threads(device):
    X, y = blobs(2400, 10, classes=6)
    model = smo.SVC(device=device, n_jobs=4, decision_function_shape="ovo").fit(X, y)
    assert_optimal(model, X, y)
    assert_predicts_as_the_engine(model, X)


@contextlib.contextmanager
def setting(change, restore):
    change()
    try:
        yield
    finally:
        restore()


def precision(name):
    set_to = torch.set_float32_matmul_precision
    return setting(lambda: set_to(name), lambda: set_to("highest"))


SETTINGS = {
    "tf32": lambda device: precision("high"),
    "bfloat16": lambda device: precision("medium"),
    "autocast": lambda device: torch.autocast(device.type, torch.bfloat16),
    "inference": lambda device: torch.inference_mode(),
    "default device": lambda device: torch.device("meta"),
    "default type": lambda device: setting(
        lambda: torch.set_default_dtype(torch.float16),
        lambda: torch.set_default_dtype(torch.float32),
    ),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_the_callers_settings_do_no_harm_and_stay(device, name):
    X, y = blobs(2700, 64, classes=3)
    tensor = torch.tensor(X, dtype=torch.float32, device=device, requires_grad=True)

    def state():
        return torch.get_float32_matmul_precision(), torch.is_autocast_enabled(device.type)

    with SETTINGS[name](device):
        before = state()
        model = smo.SVC(C=10, device=device).fit(tensor, y)
        decisions = model.decision_function(tensor)
        assert state() == before
    X = X.astype(np.float32)
    assert_optimal(model, X, y)
    np.testing.assert_allclose(decisions, model.set_params(device="cpu").decision_function(X))


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
@pytest.mark.parametrize("flaw", ["offset", "outlier", "tiny", "copies"])
def test_awkward_data(device, kernel, flaw):
    X, y = blobs(500, 4)
    gamma, cost = 0.25, 1
    if flaw == "offset":
        X += 1e7
    elif flaw == "outlier":
        X[7] *= 1e3 if kernel == "linear" else 1e9
    elif flaw == "tiny":
        X *= 1e-30
        gamma, cost = {"linear": (1, 1e60), "rbf": (1e60, 1), "laplacian": (1e30, 1)}[kernel]
    else:
        X[100:300] = X[0]
    model = smo.SVC(kernel=kernel, gamma=gamma, C=cost, device=device).fit(X, y)
    assert_optimal(model, X, y)
    engine = smo.SVC(kernel=kernel, gamma=gamma, C=cost).fit(X, y)
    np.testing.assert_allclose(scores(model, X[8:]), scores(engine, X[8:]), atol=0.02)


def test_wide_rows_far_from_the_centre_can_be_certified(device):
    X, y = blobs(600, 768, distance=0.1)
    X[:200] += 950
    model = smo.SVC(C=10, gamma=1 / 768, tol=1e-5, device=device).fit(X, y)
    assert_optimal(model, X, y)


def test_rows_without_weight_may_hold_any_number(device):
    X, y = blobs(400, 3)
    weights = (np.arange(400) >= 10).astype(float)
    wild = np.where(weights[:, None] > 0, X, 1e200)
    model = smo.SVC(device=device).fit(wild, y, weights)
    assert_optimal(model, X, y, weights)


def test_the_linear_kernel_sums_exactly_near_the_limit_of_float64(device, monkeypatch):
    from smo._device.gram import Gram

    fetches, on_host = [], Gram.on_host
    monkeypatch.setattr(Gram, "on_host", lambda self: fetches.append(1) or on_host(self))
    X, y = blobs(300, 5)
    model = smo.SVC(kernel="linear", C=1e4, tol=1e-7, device=device).fit(X, y)
    assert_optimal(model, X, y)
    assert fetches == [1]


def test_a_tolerance_beyond_float64_is_reported(device):
    with pytest.warns(ConvergenceWarning, match="float64 cannot resolve"):
        model = smo.SVC(tol=1e-17, device=device).fit(*blobs(300))
    assert model.fit_status_ == 1


def test_probabilities(device):
    X, y = blobs(900, 5, classes=3, distance=3)
    model = smo.SVC(probability=True, device=device).fit(X, y)
    engine = smo.SVC(probability=True).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), engine.predict_proba(X), atol=5e-3)


def test_several_targets_quantiles_and_tags(device):
    X, y = task("SVR", count=500)
    columns = np.column_stack([y, X[:, 2]])
    for model, targets in [
        (smo.SVR(), columns),
        (smo.SVR(quantile=[0.1, 0.9]), y),
        (smo.SVC(), columns > 0),
    ]:
        there = clone(model).set_params(device=device).fit(X, targets)
        np.testing.assert_allclose(scores(there, X), scores(model.fit(X, targets), X), atol=0.02)
        assert_predicts_as_the_engine(there, X)


def test_a_warm_start_goes_on_from_a_stopped_fit(device):
    X, y = blobs(600, 5)
    model = smo.SVC(max_iter=50, warm_start=True, device=device)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(X, y)
    assert_optimal(model.set_params(max_iter=-1).fit(X, y), X, y)
    assert model.fit(X, y).n_iter_[0] < 10


@pytest.mark.parametrize("classes", [2, 4])
def test_a_long_fit_can_be_stopped(device, classes):
    X, y = blobs(20_000, 30, classes, distance=0.1)
    model = smo.SVC(C=1e6, gamma=0.003, device=device)
    interrupted(lambda: model.fit(X, y))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_time=0.1).fit(X, y)
    assert np.isfinite(model.decision_function(X[:10])).all()
