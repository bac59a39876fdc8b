import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file, make_circles
from sklearn.metrics import get_scorer, make_scorer
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline

import smo
from problems import blobs, interrupted, posix_only, task
from smo._search.climb import Climb
from smo.kernels import RBF, Linear

GRID = [
    {"C": [30, 0.1, 2], "gamma": ["scale", 0.02]},
    {"kernel": ["linear", RBF(0.1) + Linear().on(0), laplacian_kernel], "C": [0.1, 1]},
    {"kernel": [RBF()], "kernel__gamma": [0.01, 0.1]},
]


weighted_reference = pytest.mark.skipif(
    sklearn.__version__.startswith("1.6."), reason="its GridSearchCV scores without the weights"
)


def assert_same_as_grid_search(name, grid, X, y, fit=None, shared=None, **options):
    shared = {"tol": 1e-7, **(shared or {})}
    ours = getattr(smo, f"{name}CV")(grid, **shared, **options).fit(X, y, **(fit or {}))
    theirs = GridSearchCV(getattr(smo, name)(**shared), grid, **options).fit(X, y, **(fit or {}))
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key in ("split0_test_score", "split2_test_score", "mean_test_score", "std_test_score"):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-5)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-5)
    assert ours.best_index_ == theirs.best_index_
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize(
    ("features", "storage"), [(5, np.asarray), (5, sp.csr_array), (120, np.asarray)]
)
@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_a_grid_scores_as_in_grid_search(name, features, storage):
    X, y = task(name, 300, features)
    assert_same_as_grid_search(name, GRID, storage(X), y, cv=3)


@pytest.mark.parametrize(
    "scoring",
    [None, "roc_auc", "neg_log_loss", lambda model, X, y, sample_weight=None: X.sum() * model.C],
)
@weighted_reference
def test_scoring_groups_and_weights_as_in_grid_search(scoring):
    X, y = blobs(300, 4)
    fit = {
        "groups": np.arange(300) // 25,
        "sample_weight": np.random.default_rng(0).integers(0, 4, 300),
    }
    shared = {"class_weight": scoring and "balanced", "probability": scoring == "neg_log_loss"}
    assert_same_as_grid_search("SVC", GRID[0], X, y, fit, shared, cv=GroupKFold(3), scoring=scoring)


def test_precomputed_kernels_named_columns_and_a_hard_margin_in_a_grid():
    X, y = blobs(distance=9)
    assert_same_as_grid_search("SVC", {"kernel": ["rbf"], "C": [np.inf, 1, np.inf]}, X, y)
    frame = pd.DataFrame(X, columns=["a", "b"])
    assert_same_as_grid_search("SVC", {"kernel": [RBF().on("a"), RBF().on("b")]}, frame, y)
    assert smo.SVCCV({"kernel": ["precomputed"], "C": [1, 2]}).fit(X @ X.T, y).best_score_ == 1


def test_held_out_rows_have_no_influence_on_their_fold():
    X, y = task("SVR", 400)
    train, test = np.arange(300), np.arange(300, 400)
    coefficients = lambda model, X, y: model.dual_coef_.var() + model.intercept_[0]  # noqa: E731
    search = smo.SVRCV(GRID[0], cv=[(test, train), (train, test)], scoring=coefficients)
    before = search.fit(X, y).cv_results_["split1_test_score"]
    X[test], y[test] = 50 * X[test], -y[test]
    assert_array_equal(search.fit(X, y).cv_results_["split1_test_score"], before)


@pytest.mark.parametrize("unit", [1e-5, 1, 1e5])
def test_ranges_follow_the_data_and_ties_go_to_the_simpler_model(unit):
    X, y = make_circles(200, noise=0.03, random_state=0)
    search = smo.SVCCV().fit(X * unit, y)
    assert search.best_score_ > 0.98
    assert {p["kernel"] for p in search.cv_results_["params"]} == {
        "linear",
        "rbf",
        "laplacian",
        "poly",
    }
    X, y = blobs(distance=20)
    assert smo.SVCCV().fit(X * unit, y).best_params_["kernel"] == "linear"
    X, y = task("SVR", 200)
    assert smo.SVRCV().fit(X, y * unit).best_score_ > 0.85


def test_the_laplacian_kernel_can_win_and_libsvm_s_kernels_can_be_asked_for(tmp_path):
    X = np.random.default_rng(0).random((300, 8))
    y = np.sign(X[:, :4] - 0.5).sum(axis=1)
    assert smo.SVRCV(cv=2).fit(X, y).best_params_["kernel"] == "laplacian"
    search = smo.SVRCV(cv=2, kernels=["linear", "rbf"]).fit(X, y)
    assert set(search.cv_results_["param_kernel"]) == {"linear", "rbf"}
    search.save(tmp_path / "model", format="libsvm")
    with pytest.raises(ValueError, match="'kernels' parameter"):
        smo.SVRCV(kernels="rbf").fit(X, y)


def test_the_score_follows_the_class_weights():
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.05
    X = rng.standard_normal((600, 4)) + np.outer(y, [1.1, 1.1, 0, 0])
    search = smo.SVCCV(class_weight="balanced", cv=3, kernels=["rbf"]).fit(X, y)
    assert search.predict(rng.standard_normal((500, 4)) + np.r_[1.1, 1.1, 0, 0]).mean() > 0.5
    assert search.best_score_ < 0.9


@pytest.mark.parametrize("distance", [2, 20])
def test_the_chosen_parameters_do_not_hang_on_the_classes_exact_balance(distance):
    y = np.arange(103) % 2 | (np.arange(103) >= 100)
    X = np.random.default_rng(0).standard_normal((103, 2)) + distance * y[:, None]
    best = smo.SVCCV().fit(X[:100], y[:100]).best_estimator_
    assert best.score(X, y) - 0.05 < best.fit(X, y).score(X, y) > 0.85


def test_the_search_walks_past_the_edge_of_its_first_ranges():
    X = np.random.default_rng(0).random((1000, 1))
    search = smo.SVCCV().fit(X, np.sin(60 * X[:, 0]) > 0)
    assert search.best_params_["gamma"] * X.var() > 4
    assert search.best_score_ > 0.93


def test_threads_change_nothing_and_progress_shows(capsys):
    X, y = task("SVC", 300)
    one, many = (smo.SVCCV(n_jobs=n, verbose=n == 1).fit(X, y) for n in (1, 3))
    assert_array_equal(one.cv_results_["mean_test_score"], many.cv_results_["mean_test_score"])
    assert "SVCCV" in capsys.readouterr().err


def test_time_limits_ctrl_c_and_bad_grids():
    large = blobs(200_000, 20, distance=0.1)
    search = smo.SVCCV({"C": [1]}).fit(*blobs())
    interrupted(lambda: search.fit(*large))
    with pytest.raises(TimeoutError, match="max_time"):
        search.set_params(max_time=0.01).fit(*large)
    assert search.n_features_in_ == 2
    with pytest.raises(ValueError, match="'C' parameter"):
        smo.SVCCV({"C": [1, -1]}).fit(*blobs())
    with pytest.raises(ValueError, match="Invalid parameter 'width'"):
        smo.SVCCV({"width": [1]}).fit(*blobs())


def test_nested_precomputed_kernels_masks_frames_and_step_limits_as_in_grid_search():
    X, y = blobs(distance=6)
    assert cross_val_score(smo.SVCCV({"kernel": ["precomputed"]}), X @ X.T, y).mean() > 0.95
    masks = [(np.arange(100) % 3 != k, np.arange(100) % 3 == k) for k in range(3)]
    by_name = lambda model, X, y: model.score(X[["a", "b"]], y)  # noqa: E731
    frame = pd.DataFrame(X, columns=["a", "b"])
    assert_same_as_grid_search("SVC", {"C": [1e-3, 1]}, frame, y, cv=masks, scoring=by_name)
    with warnings.catch_warnings(action="ignore"):
        assert_same_as_grid_search("SVC", {"C": [1, 2, 4], "max_iter": [5]}, *blobs())


def test_scores_may_be_tiny_but_not_undefined():
    X, y = task("SVR", 100)
    assert (
        smo.SVRCV(scoring="neg_mean_squared_error")
        .fit(X, y * 1e-7)
        .best_estimator_.score(X, y * 1e-7)
        > 0.85
    )
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="defined score"):
        smo.SVRCV().fit(X[:8], y[:8])


@pytest.mark.parametrize(
    "scoring", [lambda model, X, y: model.score(X, y), make_scorer(lambda y, p: np.mean(y == p))]
)
def test_weights_apply_to_the_fits_alone_if_the_scorer_takes_none(scoring):
    fit = {"sample_weight": np.random.default_rng(0).integers(0, 4, 300)}
    with pytest.warns(UserWarning, match="does not support sample_weight") as caught:
        assert_same_as_grid_search("SVC", GRID[0], *blobs(300, 4), fit, scoring=scoring)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
def test_joblibs_back_ends_give_the_same_scores(backend):
    X, y = blobs(200)
    expected = smo.SVCCV(GRID[0], scoring="f1").fit(X, y).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend):
        search = smo.SVCCV(GRID[0], scoring="f1", n_jobs=2).fit(X, y)
    assert_array_equal(search.cv_results_["mean_test_score"], expected)


def test_groups_and_weights_are_routed_to_a_nested_search():
    X, y = blobs(300, 4)
    given = {"groups": np.arange(300) // 25, "sample_weight": 1 + np.arange(300) % 3}
    with config_context(enable_metadata_routing=True):
        unweighted = get_scorer("f1").set_score_request(sample_weight=False)
        options = {"cv": GroupKFold(3), "scoring": unweighted}
        searches = [
            smo.SVCCV(GRID[0], **options).set_fit_request(sample_weight=True),
            GridSearchCV(smo.SVC().set_fit_request(sample_weight=True), GRID[0], **options),
        ]
        ours, theirs = (
            cross_validate(search, X, y, params=given, return_estimator=True, **options)
            for search in searches
        )
        without_groups = smo.SVCCV(GRID[0], cv=3)
        cross_val_score(without_groups, X, y, cv=GroupKFold(2), params={"groups": given["groups"]})
    assert_allclose(ours["test_score"], theirs["test_score"])
    for one, other in zip(ours["estimator"], theirs["estimator"], strict=True):
        assert_allclose(one.cv_results_["mean_test_score"], other.cv_results_["mean_test_score"])


def test_routing_neither_copies_nor_changes_a_search():
    X, y = blobs()
    with config_context(enable_metadata_routing=True):
        search = smo.SVCCV({"C": [1]}, cv=GroupKFold(2)).set_fit_request(sample_weight=True)
        assert search.get_metadata_routing().fit.requests["groups"] is True
        search.set_params(cv=GroupKFold(2).split(X, y, np.arange(100) // 10))  # It has no copy.
        assert search.get_metadata_routing().fit.requests["groups"] is False
        assert make_pipeline(search).fit(X, y).score(X, y) == search.score(X, y)


def test_score_gives_no_weights_to_a_scorer_that_takes_none():
    X, y = blobs(distance=1)
    search = smo.SVCCV({"C": [1]}, scoring=lambda model, X, y: model.score(X, y)).fit(X, y)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        assert search.score(X, y, 1 + 9 * y) == search.score(X, y)
    expected = search.best_estimator_.score(X, y, 1 + 9 * y)
    assert expected != search.score(X, y)
    for scoring in (None, "accuracy"):
        assert search.set_params(scoring=scoring).score(X, y, 1 + 9 * y) == expected


def test_a_scorer_meets_an_estimator_with_every_fitted_attribute():
    X, y = blobs()
    fitted = smo.SVC().fit(X[:80], y[:80])

    def scoring(model, X, y):
        return float(vars(model).keys() == vars(fitted).keys() and model.shape_fit_ == (80, 2))

    assert smo.SVCCV({"C": [1]}, scoring=scoring).fit(X, y).best_score_ == 1


def press_ctrl_c():
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def test_no_task_outlives_ctrl_c():
    inside, once = [], threading.Lock()

    def kernel(A, B):
        inside.append(None)
        if threading.current_thread() is not threading.main_thread():
            if once.acquire(blocking=False):
                press_ctrl_c()
            time.sleep(0.05)
        inside.pop()
        return A @ B.T

    search = smo.SVCCV({"kernel": [kernel]}, scoring="f1", n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        search.fit(*blobs(200))
    assert not inside
    assert not hasattr(search, "best_estimator_")


def test_a_second_ctrl_c_leaves_a_scorer_that_hangs():
    released, gave_up, once = threading.Event(), [], threading.Lock()

    def scoring(estimator, X, y):
        if once.acquire(blocking=False):
            for _ in range(2):
                press_ctrl_c()
                time.sleep(0.3)
        gave_up.append(not released.wait(10))
        return 0

    with pytest.raises(KeyboardInterrupt):
        smo.SVCCV({"C": [1]}, scoring=scoring, n_jobs=2).fit(*blobs())
    released.set()
    assert not any(gave_up)


@posix_only
def test_ctrl_c_in_the_commands_search_exits_with_130(tmp_path):
    dump_svmlight_file(*blobs(4000, 5, distance=0.1), str(tmp_path / "data"))
    script = """
import signal, sys
from smo._command import main
from smo._search.trials import Trials
def run(*arguments, plain=Trials.run):
    Trials.run = plain
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    plain(*arguments)
Trials.run = run
sys.exit(main(["train", "--tune", "--jobs", "2", "data"]))
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (run.returncode, run.stderr) == (130, b"")


def test_the_tasks_that_run_at_once_share_one_cache_size(monkeypatch):
    running, totals, plain = {}, [], Climb.run

    def run(climb, runner):
        running[id(climb)] = climb.estimator.cache_size
        time.sleep(0.01)
        totals.append(sum(running.copy().values()))
        try:
            return plain(climb, runner)
        finally:
            del running[id(climb)]

    monkeypatch.setattr(Climb, "run", run)
    grid = {"gamma": np.logspace(-2, 0, 13)}
    one, many = (smo.SVCCV(grid, cache_size=8, n_jobs=n).fit(*blobs(500)) for n in (1, 64))
    assert 4 < max(totals) <= 8 + 1e-9
    assert_array_equal(one.cv_results_["mean_test_score"], many.cv_results_["mean_test_score"])


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_folds_share_one_store_of_expensive_kernel_values(scoring):
    X, y = blobs(600, 3, classes=3)
    computed = []

    def kernel(A, B):
        computed.append(len(A) * len(B))
        return A @ B.T

    search = smo.SVCCV({"kernel": [kernel], "C": [0.1, 1]}, scoring=scoring, n_jobs=1).fit(X, y)
    in_all = sum(computed)
    computed.clear()
    clone(search.best_estimator_).fit(X, y)
    # A scorer predicts from the rows, once for each C.
    assert in_all - sum(computed) < (1.1 if scoring is None else 2.7) * 600**2


@pytest.mark.parametrize("cache_size", [200, 0.4])
@pytest.mark.parametrize("kind", ["classes", "tags", "value", "targets", "quantiles"])
@weighted_reference
def test_a_search_on_wide_rows_scores_as_separate_fits_do(kind, cache_size):
    X, y = blobs(240, 140, classes=4, distance=4)
    X, weights = X / 12, np.arange(240) % 5 / 2
    Y = np.column_stack([X[:, :40].sum(axis=1), X[:, 30:90].sum(axis=1)])
    y = {"classes": y, "tags": Y > 0, "targets": Y}.get(kind, Y[:, 0])
    search, plain = (smo.SVCCV, smo.SVC) if kind in ("classes", "tags") else (smo.SVRCV, smo.SVR)
    options = {"tol": 1e-4} | ({"quantile": [0.2, 0.7]} if kind == "quantiles" else {})
    grid, folds = {"C": [0.5, 4, 32], "gamma": [0.1, 1]}, KFold(3, shuffle=True, random_state=0)
    ours, alone = (
        search(grid, cv=folds, cache_size=cache_size, n_jobs=n, **options).fit(X, y, weights)
        for n in (4, 1)
    )
    theirs = GridSearchCV(plain(**options), grid, cv=folds).fit(X, y, sample_weight=weights)
    found = ours.cv_results_["mean_test_score"]
    assert_allclose(found, theirs.cv_results_["mean_test_score"], atol=2e-4)
    assert_array_equal(found, alone.cv_results_["mean_test_score"])
    assert ours.predict(X).shape == theirs.predict(X).shape


def test_a_search_keeps_no_copy_of_the_rows_for_each_candidate():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((500, 100)), rng.integers(2, size=500)
    search = smo.SVCCV({"gamma": np.geomspace(0.001, 0.1, 20)}, n_jobs=1)
    tracemalloc.start()
    search.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * X.nbytes  # The support vectors of its 100 fits are 80 times X.
