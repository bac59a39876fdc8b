"""Each of the solver's short cuts, on a problem large enough to take it, ends at the optimum."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import generated
import kkt
import smo
from problems import ESTIMATORS, assert_optimal, scores


def pixels(count=500, width=150):
    X, y = generated.blobs(count, width, 2)
    return np.clip(np.round(X * 60 + 60), 0, 255), y


LATTICES = {
    "bytes": lambda X: X,
    "scaled": lambda X: X / 255,
    "float32": lambda X: (X / 255).astype(np.float32),
    "signed": lambda X: X / 127.5 - 1,
    "column-major": lambda X: np.asfortranarray(X / 255),
    "bits": lambda X: (X > 100) * 1.0,
    "sparse bits": lambda X: sp.csr_array((X > 100) * 0.3),
    "sparse signs": lambda X: sp.csr_array(np.sign(np.round(X / 100 - 0.7))),
}


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("form", LATTICES)
def test_values_on_a_lattice_and_new_rows_off_it(form, kernel):
    X, y = pixels()
    X = LATTICES[form](X)
    model = smo.SVC(kernel=kernel, C=0.05, coef0=1).fit(X, y)
    assert_optimal(model, X, y)
    new = kkt.dense(X[:60]).astype(float)
    new[::2, 3] += 1e-9
    new[::3, 4] = 2 * new.max()
    new[::5, 5] = new.min() - 1
    values = kkt.kernel_values(new, kkt.dense(model.support_vectors_), kernel, model.gamma_, 3, 1)
    expected = values @ kkt.dense(model.dual_coef_)[0] + model.intercept_
    for rows in (new, sp.csr_array(new)):
        assert_allclose(model.decision_function(rows), expected, rtol=1e-12, atol=1e-12)
        assert_array_equal(model.predict(rows), expected > 0)
    new[7, 2] = np.nan
    with pytest.raises(ValueError, match=r"NaN \(row 7, column 2\)"):
        model.predict(new)


@pytest.mark.parametrize("stray", [0.5, 256, -1])
def test_one_training_value_off_the_lattice_counts(stray):
    X, y = pixels()
    X[-1, :100] = stray
    assert_optimal(smo.SVC(tol=1e-8).fit(X, y), X, y)


def fit_on_any_threads(name, X, y, **params):
    one, three = (getattr(smo, name)(n_jobs=n, **params).fit(X, y) for n in (1, 3))
    assert_array_equal(kkt.dense(one.dual_coef_), kkt.dense(three.dual_coef_))
    assert_optimal(one, X, y)
    return one


@pytest.mark.parametrize("cache_size", [15, 200])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_kept_rows_within_and_past_the_cache(name, cache_size):
    fit_on_any_threads(name, *generated.blobs(2400, 140, 2), cache_size=cache_size, gamma=0.02)


def test_kept_rows_of_several_pairs_folds_and_precisions():
    X, y = generated.blobs(2700, 140, 3)
    model = fit_on_any_threads("SVC", X, y, probability=True, tol=1e-7, cache_size=40)
    unkept = smo.SVC(probability=True, tol=1e-7, cache_size=2).fit(X, y)
    assert_allclose(model.predict_proba(X), unkept.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_threads_do_not_sway_when_kept_rows_overflow(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(3000) % 3
    X = rng.standard_normal((3000, 200)) + 0.15 * rng.standard_normal((3, 200))[y]
    fit_on_any_threads("SVC", X, y, C=10, cache_size=27)


def test_forgetting_support_vectors_whose_rows_would_be_kept():
    X, y = generated.blobs(2000, 140, 2)
    model = smo.IncrementalSVC(gamma=0.005, tol=1e-5).fit(X, y)
    model.forget(model.support_[::5])
    fresh = smo.SVC(gamma=0.005, tol=1e-5).fit(X[model.sample_ids_], y[model.sample_ids_])
    assert_allclose(model.decision_function(X), fresh.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_linear_kernel_on_many_sparse_features(name):
    X, y = generated.words(5000, 20_000, 20)
    model = fit_on_any_threads(name, X, y, kernel="linear")
    expected = X @ kkt.dense(model.coef_)[0] + model.intercept_
    assert_allclose(scores(model, X), expected, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("name", ["NuSVC", "OneClassSVM"])
def test_a_first_guess_with_weights_on_sorted_rows(name):
    X, y = generated.clusters(5000, 4)
    order = np.argsort(y)
    weights = np.random.default_rng(0).choice([0, 0.1, 1, 5], len(y))
    model = getattr(smo, name)(nu=0.3).fit(X[order], y[order], weights)
    assert 0 < kkt.gap(model, X[order], y[order], weights) <= model.tol


def test_more_free_variables_than_a_working_set_holds():
    X, y = generated.clusters(4000, 6)
    assert len(fit_on_any_threads("SVC", X, y, gamma=2, C=10).support_) > 3000
