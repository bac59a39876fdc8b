"""On a simulated second device: where tensors are made, what crosses, and what it may lack."""

import numpy as np
import pytest
import torch

import smo
from problems import ESTIMATORS, assert_optimal, blobs, scores, task
from simulated import PLACE, Simulated
from smo._device.samples import Samples
from test_optimum import KERNELS

THERE = {"device": PLACE, "n_jobs": 1}


def engine_scores(model, X):
    return scores(model.set_params(device="cpu"), X)


def test_the_simulation_notices_a_tensor_on_the_wrong_device():
    with Simulated():
        there = torch.ones(3).to(PLACE)
        assert (there + there).cpu().tolist() == [2, 2, 2]
        with pytest.raises(AssertionError, match="two devices"):
            there.index_select(0, torch.tensor([1]))
        with pytest.raises((TypeError, RuntimeError), match="numpy"):
            there.numpy()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_no_tensor_is_made_on_the_wrong_device(name, kernel):
    X, y = task(name, count=750)
    X += 1
    weights = np.arange(750) % 4
    with Simulated() as simulation:
        data = [torch.from_numpy(array).to(PLACE) for array in (X, y, weights)]
        model = getattr(smo, name)(kernel=kernel, **KERNELS[kernel], **THERE).fit(*data)
        found = scores(model, data[0])
    assert simulation.counts["device", torch.float64] > 0
    assert not any(key[0] == "host" for key in simulation.counts)
    assert_optimal(model, X, y, weights)
    np.testing.assert_allclose(found, engine_scores(model, X), atol=1e-9)


def test_the_rows_stay_on_the_device_and_calls_are_few():
    X, y = blobs(6000, 1500, distance=30)
    with Simulated() as simulation:
        tensor = torch.from_numpy(X).to(PLACE)
        model = smo.SVC(**THERE).fit(tensor, y)
        assert simulation.counts["waits"] < 30
        assert simulation.counts["fetched"] < X.nbytes / 2
        simulation.counts.clear()
        assert model.score(tensor, torch.from_numpy(y).to(PLACE)) == 1
        assert simulation.counts["fetched"] < X.nbytes / 50


@pytest.mark.parametrize("bits", [10, 7, 2])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_the_certificate_holds_on_short_products(kernel, bits):
    """TF32 reads 10 bits of a fraction, and bfloat16 reads 7."""
    X, y = blobs(2500, 16)
    with Simulated(bits=bits) as simulation:
        model = smo.SVC(kernel=kernel, **KERNELS[kernel], **THERE).fit(X, y)
    assert simulation.counts["device", torch.float32] > 0
    assert assert_optimal(model, X, y) == pytest.approx(model.kkt_gap_, abs=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
def test_without_float64_the_device_searches_and_the_host_certifies(kernel):
    X, y = blobs(2500, 8)
    X += 1e7 if kernel in ("linear", "rbf", "laplacian") else 0
    with Simulated(has_float64=False) as simulation:
        model = smo.SVC(kernel=kernel, **KERNELS[kernel], **THERE).fit(X, y)
        found = model.decision_function(X)
    assert simulation.counts["device", torch.float32] > simulation.counts["host", torch.float64] > 0
    assert simulation.counts["host", torch.float32] == 0
    assert_optimal(model, X, y)
    np.testing.assert_array_equal(found, engine_scores(model, X))


def test_without_float64_a_tensor_on_the_device_is_taken():
    X, y = blobs(600, 8)
    X = X.astype(np.float32)
    with Simulated(has_float64=False):
        tensor = torch.from_numpy(X).to(PLACE)
        model = smo.SVC(**THERE).fit(tensor, y)
        found = model.predict(tensor)
    assert_optimal(model, X, y)
    np.testing.assert_array_equal(found, model.set_params(device="cpu").predict(X))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
def test_work_is_cut_into_pieces_that_fit(kernel):
    X, y = blobs(3000, 40, classes=3, distance=4)
    X = X.astype(np.float32)
    with Simulated(greatest_bytes=X.nbytes + 2**17) as simulation:
        model = smo.SVC(kernel=kernel, **THERE).fit(X, y)
        assert simulation.counts.pop("refusals") > 0
        found = model.decision_function(X)
        assert simulation.counts["refusals"] > 0
    assert_optimal(model, X, y)
    np.testing.assert_allclose(found, engine_scores(model, X), atol=1e-9)


def test_rows_that_do_not_fit_are_predicted_in_pieces():
    X, y = blobs(20_000, 10, distance=6)
    with Simulated(greatest_bytes=X.nbytes // 4):
        model = smo.SVC(**THERE).fit(X[:300], y[:300])
        found = model.decision_function(X)
    np.testing.assert_allclose(found, engine_scores(model, X), atol=1e-9)


def test_no_call_of_cdist_has_more_values_than_amds_back_end_can_start():
    X, y = blobs(4500, 2, distance=0.1)
    with Simulated() as simulation:
        model = smo.SVC(kernel="laplacian", C=0.01, **THERE).fit(X, y)
        model.predict(X)
    assert len(X) * len(model.support_) > 2**24 > 2 * simulation.most_distances


def test_without_float64_a_searchs_folds_share_one_copy(monkeypatch):
    copies, narrow_copy = [], Samples._narrow_copy
    monkeypatch.setattr(Samples, "_narrow_copy", lambda self: copies.append(1) or narrow_copy(self))
    with Simulated(has_float64=False):
        search = smo.SVCCV({"gamma": [0.1, 1]}, **THERE).fit(*blobs(600, 4, distance=6))
    assert search.best_score_ > 0.98
    assert len(copies) == 2  # The second is the refit's.


@pytest.mark.parametrize("room", [0, 10_000])
def test_too_little_memory_is_an_error_that_changes_nothing(room):
    X, y = blobs(1000, 10)
    model = smo.SVC(n_jobs=1).fit(X[:50], y[:50]).set_params(device=PLACE)
    with Simulated(greatest_bytes=room), pytest.raises(MemoryError, match="device 'meta'"):
        model.fit(X, y)
    assert model.shape_fit_ == (50, 10)


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_a_search_works_on_the_device_throughout(scoring):
    X, y = blobs(600, 200, distance=4)
    grid = {"C": [0.1, 1, 10], "gamma": ["scale", 0.02]}
    with Simulated() as simulation:
        search = smo.SVCCV(grid, cv=3, scoring=scoring, **THERE)
        search.fit(torch.from_numpy(X).to(PLACE), torch.from_numpy(y).to(PLACE))
    # One block for each gamma and fold serves every C, and the last is the refit's.
    assert simulation.counts["device", torch.float32] == 2 * 3 + 1
    engine = smo.SVCCV(grid, cv=3, scoring=scoring).fit(X, y)
    found, wanted = (each.cv_results_["mean_test_score"] for each in (search, engine))
    np.testing.assert_allclose(found, wanted, atol=0.005)
