"""The kernel values that an update leaves for the next."""

import copy
import gc
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import smo
from problems import blobs, scores


def kept_bytes(model):
    return model._learning_.values.engine.bytes


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (smo.IncrementalSVC(gamma=0.005), 4),
        (smo.IncrementalSVC(kernel="poly", gamma=0.005, cache_size=0.7), 2),
        (smo.IncrementalSVR(gamma=0.005), 3),
        (smo.IncrementalOneClassSVM(gamma=0.005), 2),
    ],
)
def test_updates_on_kept_values_reach_the_fresh_fit_on_any_number_of_threads(model, classes):
    X, y = blobs(420, 140, classes, distance=3)
    one, many = (clone(model).set_params(n_jobs=n, max_samples=320, tol=1e-5) for n in (1, 5))
    for each in (one, many):
        each.fit(X[:300], y[:300])
        for first in range(300, 420, 8):
            each.partial_fit(X[first : first + 8], y[first : first + 8]).forget([first - 99])
        each.partial_fit(X[:2] / 2, y[:2]).partial_fit(X[2:4] / 2, y[2:4])
    assert 0 < kept_bytes(one) <= model.cache_size * 2**20
    assert one.fit_status_ == 0
    assert_array_equal(one.dual_coef_, many.dual_coef_)
    ids = one.sample_ids_
    fresh = clone(one).fit(np.r_[X, X[:4] / 2][ids], np.r_[y, y[:4]][ids])
    assert_allclose(scores(one, X), scores(fresh, X), atol=2e-4)


def test_sparse_rows_keep_their_values_too():
    X = sp.csr_array(sp.random(700, 900, density=0.08, random_state=0))
    y = X[:, :450].sum(axis=1) > X[:, 450:].sum(axis=1)
    model = smo.IncrementalSVC(gamma=0.05, tol=1e-5, max_samples=600).fit(X[:600], y[:600])
    for first in range(600, 700, 10):
        model.partial_fit(X[first : first + 10], y[first : first + 10])
    assert kept_bytes(model) > 0
    assert_allclose(scores(model, X), scores(clone(model).fit(X[100:], y[100:]), X), atol=2e-4)


def test_an_update_computes_little_but_the_values_of_its_new_rows():
    X, y = blobs(530, 5, classes=3)
    computed = []

    def kernel(A, B):
        computed.append(len(A) * len(B))
        return rbf_kernel(A, B, gamma=2)

    model = smo.IncrementalSVC(kernel=kernel, cache_size=4).fit(X[:500], y[:500])
    counts = []
    for first in range(500, 530, 10):
        computed.clear()
        model.partial_fit(X[first : first + 10], y[first : first + 10])
        counts.append(sum(computed))
    assert counts[2] < counts[0] / 4
    assert kept_bytes(copy.copy(model)) == 0


def test_a_window_that_renumbers_and_a_model_that_grows_go_on_with_their_values():
    X, y = blobs(700, 5, classes=3)
    computed = []

    def kernel(A, B):
        computed.append(len(A) * len(B))
        return rbf_kernel(A, B, gamma=2)

    for window in (450, None):
        model = smo.IncrementalSVC(kernel=kernel, cache_size=8, max_samples=window, tol=1e-5)
        model.fit(X[:450], y[:450])
        counts = []
        for first in range(450, 700, 10):
            computed.clear()
            model.partial_fit(X[first : first + 10], y[first : first + 10])
            counts.append(sum(computed))
        assert max(counts[1:]) < counts[0] / 2
        ids = model.sample_ids_
        assert_allclose(scores(model, X), scores(clone(model).fit(X[ids], y[ids]), X), atol=2e-4)


def test_the_rows_of_a_failed_update_leave_no_values_for_those_that_take_their_slots(monkeypatch):
    X, y = blobs(340, 140, distance=3)
    model = smo.IncrementalSVC(gamma=0.005, tol=1e-5).fit(X[:290], y[:290])
    model.partial_fit(X[290:300], y[290:300])
    with monkeypatch.context() as patch:
        patch.setattr("smo._incremental.update.record", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            model.partial_fit(X[320:], y[320:])
    assert kept_bytes(model) == 0
    model.partial_fit(X[300:320], y[300:320])
    assert_allclose(scores(model, X), scores(clone(model).fit(X[:320], y[:320]), X), atol=2e-4)


def test_nor_do_those_of_an_update_on_a_twin_that_is_discarded():
    X, y = blobs(340, 140, distance=3)
    model = smo.IncrementalSVC(gamma=0.005, tol=1e-5).fit(X[:290], y[:290])
    model.partial_fit(X[290:300], y[290:300])
    model._twin(afresh=False).partial_fit(X[320:], y[320:])  # As smo.train's models update.
    assert kept_bytes(model) == 0


@pytest.mark.parametrize("offset", [1, -2, 0.3])
def test_kept_values_go_with_the_lattice_that_they_were_computed_on(offset):
    """Only the first rows have another unit, another origin, or no lattice at all."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2100)
    X = 2 * np.clip(
        np.round(rng.normal(25, 12, (2100, 784)) + rng.normal(0, 1, (2, 784))[y]), 0, 60
    )
    X[:20] += offset * rng.integers(0, 2, (20, 784))
    model = smo.IncrementalSVC(gamma=1e-6, C=5).fit(X[:2000], y[:2000])
    for first in range(2000, 2100, 20):
        if first == 2060:
            assert kept_bytes(model) > 0
            model.forget(range(20))
        model.partial_fit(X[first : first + 20], y[first : first + 20])
    assert_allclose(scores(model, X), scores(clone(model).fit(X[20:], y[20:]), X), atol=5e-3)


def test_a_sliding_window_keeps_a_flat_store():
    X, y = blobs(540, 140, distance=3)
    model = smo.IncrementalSVC(gamma=0.005, max_samples=40, n_jobs=1).fit(X[:40], y[:40])
    sizes, blocks = [], []
    for k in range(40, 540):
        sizes.append(kept_bytes(model.partial_fit(X[k : k + 1], y[k : k + 1])))
        if k % 240 == 59:
            gc.collect()
            blocks.append(sys.getallocatedblocks())
    assert 0 < max(sizes[250:]) <= 1.2 * max(sizes[:250])
    assert blocks[-1] - blocks[1] < 500
