"""A fitted model is self-contained, and the same input gives the same model, bit for bit."""

import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import smo
from measure import in_own_process, peak_growth
from problems import ESTIMATORS, blobs, scores, task
from smo._threads import thread_count

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")


def fingerprint(n_jobs=None, features=8, classes=3, **params):
    X, y = blobs(3000, features, classes)
    model = smo.SVC(n_jobs=n_jobs, probability=True, **params).fit(X, y)
    return model.dual_coef_.tobytes(), model.intercept_.tobytes(), model.predict_proba(X).tobytes()


@pytest.mark.parametrize(
    "params",
    [{}, {"classes": 2}, {"features": 320}, {"classes": 5, "cache_size": 1}, {"kernel": "linear"}],
    ids=str,
)
def test_the_number_of_threads_changes_no_bit(params):
    assert fingerprint(1, **params) == fingerprint(2, **params) == fingerprint(7, **params)


def test_fits_on_many_python_threads_agree_and_leave_the_global_generator_alone():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fingerprint, [2] * 4)) == {fingerprint()}
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_of_a_threaded_fit_agrees():
    expected = fingerprint(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fingerprint, [2]).get(60) == expected


def test_a_prediction_does_not_depend_on_its_batch():
    X, y = blobs(300, 40, 3)
    model = smo.SVC(decision_function_shape="ovo").fit(X, y)
    assert_array_equal(
        np.vstack([model.decision_function(row[None]) for row in X]), model.decision_function(X)
    )


@pytest.mark.parametrize("name", ESTIMATORS)
def test_set_params_a_failed_refit_and_pickling_leave_predictions_alone(name):
    X, y = task(name)
    model = getattr(smo, name)(kernel=smo.kernels.RBF(0.2)).fit(X, y)
    expected = scores(model, X)
    model.set_params(kernel__gamma=9).set_params(kernel="precomputed")
    with pytest.raises(ValueError, match="square"):
        model.fit(X[:, :3], y)
    with pytest.raises(ValueError, match="NaN"):
        model.set_params(kernel="linear").fit(X[:60, :3] * np.nan, y[:60] % 2)
    assert_array_equal(scores(model, X), expected)
    assert_array_equal(scores(pickle.loads(pickle.dumps(model)), X), expected)


def test_pipelines_and_searches():
    X, y = blobs(distance=4)
    search = GridSearchCV(make_pipeline(StandardScaler(), smo.SVC()), {"svc__gamma": [1e4, 0.5]})
    assert search.fit(X, y).best_params_ == {"svc__gamma": 0.5}


@linux_only
def test_default_threads_respect_affinity_and_omp_num_threads(monkeypatch):
    allowed = os.sched_getaffinity(0)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count(None) == 1
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert thread_count(None) == thread_count(-1) == joblib.cpu_count()
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert thread_count(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_default_threads_respect_the_limits_that_joblib_knows():
    """A container's quota reaches smo by the same call as this variable."""
    script = "from smo._threads import thread_count as count; print(count(None), count(3))"
    limited = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=limited).split() == [
        b"1",
        b"3",
    ]


def test_default_threads_respect_threadpool_limits_from_the_first_fit():
    script = """
import smo, threadpoolctl
with threadpoolctl.threadpool_limits(1):
    from smo._threads import thread_count
    print(thread_count(None), thread_count(-1), thread_count(3))
print(thread_count(None))
print([pool["user_api"] for pool in threadpoolctl.threadpool_info()].count("smo"))
"""
    found = subprocess.check_output([sys.executable, "-c", script]).split()
    assert list(map(int, found)) == [1, 1, 3, thread_count(None), 1]


@linux_only
@pytest.mark.parametrize("method", ["decision_function", "predict_proba"])
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_the_scores_of_many_classes_take_memory_like_their_result(method, kernel):
    X, y = blobs(600, 10, 200, distance=9)
    X = X @ X.T if kernel == "precomputed" else X
    model = smo.SVC(kernel=kernel, probability=method == "predict_proba", n_jobs=2).fit(X, y)
    queries = np.tile(X, (2, 1))  # The result takes 2 MB, and all its decision values 190 MB.
    assert peak_growth(lambda: getattr(model, method)(queries))[0] < 50


def growth_over_thousands_of_fits_and_failures():
    X, y = blobs(200, 30, 3)

    def failing(A, B):
        raise KeyError

    def churn(times):
        for _ in range(times):
            smo.SVC().fit(X, y).predict(X)
            with suppress(ValueError):
                smo.NuSVC(nu=1).fit(X[1:], y[1:])
            with suppress(KeyError):
                smo.SVC(kernel=failing).fit(X, y)

    churn(100)
    return peak_growth(lambda: churn(1500))[0]


@linux_only
def test_memory_stays_flat_over_thousands_of_fits_and_failures():
    # The heap that earlier tests leave behind would blur the measure.
    assert in_own_process(growth_over_thousands_of_fits_and_failures) < 4


@linux_only
def test_running_out_of_memory_is_a_memory_error():
    script = """
import resource, numpy as np, smo
X, y = np.random.default_rng(0).random((2_000_000, 2)), np.arange(2_000_000) % 2
model = smo.SVC(gamma=1).fit(X[:3000], y[:3000])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 150 * 2**20, -1))
try:
    model.fit(X, y)
except MemoryError:
    print(model.shape_fit_, len(model.predict(X[:5])))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.strip() == "(3000, 2) 5", run.stderr


def test_a_subclass_keeps_its_own_fitted_attributes():
    class Centred(smo.SVC):
        def fit(self, X, y):
            self.mean_ = X.mean(axis=0)
            return super().fit(X - self.mean_, y)

    assert Centred().fit(*blobs()).mean_.shape == (2,)
