"""A fit ends: at the optimum, at a limit, or at Ctrl-C."""

import pickle
import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import smo
from problems import ESTIMATORS, assert_optimal, blobs, interrupted, task


@pytest.mark.parametrize("count", [100, 2000])
@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR"])
def test_unscaled_features_take_few_steps(name, count):
    X, y = task(name, count, features=2, classes=2)
    model = getattr(smo, name)(kernel="linear").fit(X * 1000, y)
    assert_optimal(model, X * 1000, y)
    assert np.sum(model.n_iter_) < 200 * count


@pytest.mark.parametrize("solver", ["auto", "platt"])
def test_a_kernel_that_rounding_has_flattened_ends_at_once(solver):
    X, y = np.array([[1, 3e5], [2, 3e5]]), [0, 1]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = smo.SVC(kernel="poly", degree=2, gamma="auto", solver=solver).fit(X, y)
    assert model.n_iter_ < 1000
    if model.fit_status_ == 0:
        assert model.predict(X).tolist() == y
    else:
        assert "Scaling" in str(caught[0].message)


@pytest.mark.parametrize("solver", ["auto", "platt"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
def test_a_hard_margin_on_one_point_under_both_labels_is_an_error(kernel, solver):
    X, y = blobs(20, distance=10)
    X[1] = X[0]
    with pytest.raises(ValueError, match="classes 0 and 1 are not separable"):
        smo.SVC(C=np.inf, kernel=kernel, solver=solver).fit(X, y)


def test_a_hard_margin_is_found_where_there_is_one_and_refused_where_not():
    X, y = blobs(500, distance=10)
    assert_optimal(smo.SVC(C=np.inf, kernel="linear").fit(X, y), X, y)
    with pytest.raises(ValueError, match="not separable"):
        smo.SVC(C=np.inf, kernel="linear").fit(*blobs(500))
    with pytest.raises(ValueError, match="within epsilon"):
        smo.SVR(C=np.inf, kernel="linear").fit(*task("SVR"))


@pytest.mark.parametrize("solver", ["auto", "platt"])
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_matrix_that_is_no_kernel_still_ends(seed, solver):
    noise = np.random.default_rng(seed).standard_normal((60, 60))
    with pytest.raises(ValueError, match="not symmetric"):
        smo.SVC(kernel="precomputed").fit(noise, np.arange(60) % 2)
    values = noise + 0.999 * noise.T + seed * np.eye(60)
    model = smo.SVC(kernel="precomputed", C=100, solver=solver).fit(values, np.arange(60) % 2)
    assert np.isfinite(model.decision_function(values)).all()


@pytest.mark.parametrize("limit", [{"max_iter": 20}, {"max_time": 1e-9}])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_limit_leaves_a_usable_model_that_warm_start_finishes(name, limit):
    X, y = task(name, 600)
    model = getattr(smo, name)(warm_start=True, **limit)
    with pytest.warns(ConvergenceWarning, match=f"{next(iter(limit))}=.*KKT gap is.*warm_start"):
        model.fit(X, y)
    assert model.fit_status_ == 1
    assert model.kkt_gap_ > model.tol
    assert model.predict(X).shape == y.shape
    assert_optimal(model.set_params(max_iter=-1, max_time=None).fit(X, y), X, y)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_warm_starts_add_up_to_the_optimum(name):
    X, y = task(name, 300)
    model = getattr(smo, name)(warm_start=True, max_iter=50)
    assert any(model.fit(X, y).fit_status_ == 0 for _ in range(100))
    assert_optimal(model, X, y)
    assert np.sum(model.fit(X, y).n_iter_) < 20


@pytest.mark.parametrize("change", [{"C": 0.3}, {"C": 5}, {"tol": 1e-8}, {"gamma": 1}])
def test_a_warm_start_after_a_change_reaches_the_new_optimum(change):
    X, y = task("SVC", 600)
    model = smo.SVC(warm_start=True).fit(X, y).set_params(**change).fit(X, y)
    assert_optimal(model, X, y)
    other = task("SVC", 600, seed=1)
    assert_optimal(model.fit(other[0], other[1][::-1]), other[0], other[1][::-1])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("solver", ["auto", "platt"])
def test_ctrl_c_stops_a_fit_and_leaves_the_estimator_as_it_was(solver, classes):
    model = smo.SVC(solver=solver, gamma=1).fit(*blobs())
    before = pickle.dumps(model)
    X, y = blobs(300_000, 20, classes, distance=0.1)  # Hours of work.
    interrupted(lambda: model.fit(X, y))
    assert pickle.dumps(model) == before


def test_ctrl_c_stops_a_prediction():
    X, y = blobs(3000, 300, distance=0.1)
    model = smo.SVC().fit(X, y)
    endless = np.broadcast_to(X[0], (5_000_000, 300))
    interrupted(lambda: model.decision_function(endless))


@pytest.mark.parametrize("classes", [2, 3])
def test_verbose_shows_a_bar_with_the_gap(capsys, classes):
    X, y = blobs(100_000, 20, classes, distance=0.1)
    with pytest.warns(ConvergenceWarning):
        smo.SVC(verbose=True, max_time=0.3).fit(X, y)
    shown = capsys.readouterr().err
    assert "SVC:" in shown
    assert "gap " in shown


@pytest.mark.parametrize("name", ["NuSVC", "OneClassSVM"])
def test_the_time_limit_also_ends_the_first_pass_over_the_data(name):
    X, y = blobs(300_000, 50)  # That pass alone is 45 billion kernel values.
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = getattr(smo, name)(max_time=0.01).fit(X, y)
    assert np.isnan(model.objective_)
    assert len(set(model.predict(X[:200]))) == 2


@pytest.mark.parametrize("cache_size", [200, 0.05])
@pytest.mark.parametrize(("name", "far"), [("NuSVR", 1e4), ("SVR", 1e5)])
def test_one_far_row_or_a_tiny_cache_does_not_make_a_linear_fit_crawl(name, far, cache_size):
    X, y = task(name, 260, 200)
    X[0] *= far
    model = getattr(smo, name)(kernel="linear", C=100, cache_size=cache_size, max_iter=300_000)
    assert_optimal(model.fit(X, y), X, y)
