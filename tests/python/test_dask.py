"""Training through Dask gives the one-machine model."""

import os
import threading
from contextlib import contextmanager, suppress
from unittest import mock

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import generated
import smo
import smo.dask
from problems import assert_optimal, blobs, scores
from smo.dask._partitions import Partitions
from smo.kernels import RBF, Laplacian

TOL = 1e-5


@pytest.fixture(autouse=True)
def small_rounds(monkeypatch):
    """So that a few thousand rows take several rounds, and overflow their quotas."""
    monkeypatch.setattr("smo.dask._driver._FIRST_ROWS", 200)
    monkeypatch.setattr("smo.dask._driver._FIRST_OF_A_CLASS", 20)
    monkeypatch.setattr("smo.dask._driver._LEAST_QUOTA", 40)


@contextmanager
def two_workers():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with (
        mock.patch.dict(os.environ),  # Dask would leave OMP_NUM_THREADS=1 behind.
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def cluster():
    with two_workers() as client:
        yield client


@pytest.fixture
def client(cluster):
    with cluster.as_current():
        yield cluster


def uneven(values, sizes=(0, 5, 1500, 0, 1, 900)):
    """With empty and tiny partitions, and more of them than one task merges."""
    rest = values.shape[0] - sum(sizes)
    sizes = (*sizes, *[rest // 4] * 4, rest % 4)
    return da.from_array(values, (sizes, *values.shape[1:]), asarray=False)


def curve(count=5000):
    X, _ = blobs(count, 3)
    return X, np.sin(X[:, 0]) + X[:, 1] + 0.05 * np.random.default_rng(1).standard_normal(count)


def assert_matches(model, X, y, weights=None):
    expected = clone(model).fit(X, y, weights)
    assert_optimal(model, X, y, weights)
    assert_allclose(scores(model, X), scores(expected, X), atol=100 * TOL)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-6)
    assert len(np.setxor1d(model.support_, expected.support_)) <= 3
    assert vars(model).keys() == vars(expected).keys()
    assert model.shape_fit_ == expected.shape_fit_
    assert np.shape(model.n_iter_) == np.shape(expected.n_iter_)
    return expected


@pytest.mark.parametrize("by_class", [False, True])
def test_a_cluster_gives_the_one_machine_classifier(client, by_class):
    X, y = blobs(6000, 4, 3, distance=5)
    order = np.argsort(y, kind="stable") if by_class else np.arange(len(y))
    X, y = X[order] + 100, np.array(["a", "b", "c"])[y[order]]
    rounds = []
    model = smo.SVC(tol=TOL, decision_function_shape="ovo")
    assert smo.dask.fit(model, uneven(X), uneven(y), callback=rounds.append) is model
    expected = assert_matches(model, X, y)
    assert model.gamma_ == pytest.approx(expected.gamma_, rel=1e-12)
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert (rounds[-1].share, rounds[-1].violators) == (1, 0)
    assert rounds[0].share < 0.05 and rounds[-1].candidates < len(y) * 0.75
    assert_array_equal(smo.dask.predict(model, uneven(X)).compute(), model.predict(X))


def test_a_cluster_gives_the_one_machine_regressor(client):
    X, y = curve()
    assert_matches(smo.dask.fit(smo.SVR(tol=TOL), uneven(X), uneven(y)), X, y)


def test_a_worker_killed_mid_fit(tmp_path):
    X, y = generated.clusters(6000, 3)
    armed, killed = tmp_path / "armed", tmp_path / "killed"

    def load(block):
        with suppress(FileNotFoundError):
            armed.rename(killed)
            os._exit(1)
        return block

    model = smo.SVC(tol=TOL)
    # A client in Dask's configuration could not be pickled for the worker's replacement.
    with two_workers() as client, client.as_current():
        before = set(client.run(os.getpid).values())
        rows = da.from_array(X, (500, 3)).persist().map_blocks(load, meta=X[:0])
        smo.dask.fit(model, rows, y, callback=lambda done: done.number == 2 and armed.touch())
        client.wait_for_workers(2, timeout=60)
        assert killed.exists() and before - set(client.run(os.getpid).values())
    assert_matches(model, X, y)


@pytest.mark.parametrize("search", [smo.SVCCV, smo.SVRCV])
def test_searches_spread_over_a_cluster(client, search):
    X, y = blobs(400, 3)
    grid = {"C": [1, 10], "gamma": [0.1, 0.3, 1]}
    expected = search(grid).fit(X, y)
    with joblib.parallel_config("dask", client=client):
        found = search(grid).fit(X, y)
        places = search(grid, scoring=lambda *_: os.getpid(), n_jobs=1).fit(X, y)
        automatic = search().fit(X, y)
    assert_array_equal(
        found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"]
    )
    assert automatic.best_params_ == search().fit(X, y).best_params_
    pids = {pid for k in range(5) for pid in places.cv_results_[f"split{k}_test_score"]}
    assert pids == set(client.run(os.getpid).values())


def test_weights_and_balance_come_from_the_whole_data():
    X, y = blobs(6000, 3, 2, distance=5)
    y[-4:], y[100:130] = 2, 3
    weights = np.random.default_rng(0).choice([0, 0.5, 3], len(y))
    weights[-4:], weights[y == 3] = 1, 0
    model = smo.SVC(class_weight="balanced", tol=TOL, decision_function_shape="ovo")
    smo.dask.fit(model, uneven(X), da.from_array(y, 777), weights)
    expected = assert_matches(model, X, y, weights)
    assert_allclose(model.class_weight_, expected.class_weight_)
    assert model.classes_.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "kernel", ["linear", RBF().on([0, 2]) + 0.5 * Laplacian(), lambda A, B: rbf_kernel(A, B, 0.3)]
)
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix, np.float32])
def test_kernels_and_storage(kernel, storage):
    X, y = blobs(3000, 4, distance=4)
    X = storage(X * (abs(X) > 0.3))
    if callable(kernel) and not isinstance(kernel, smo.kernels.Kernel):
        X = X.astype(float)
    model = smo.dask.fit(smo.SVC(kernel=kernel, tol=TOL), uneven(X), y)
    expected = smo.SVC(kernel=kernel, tol=TOL).fit(X, y)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-3)
    assert_array_equal(smo.dask.predict(model, uneven(X)).compute(), model.predict(X))


def test_frames_from_parquet_without_a_cluster(tmp_path, capsys):
    X, y = blobs(5000, 3, distance=4)
    table = pd.DataFrame(X, columns=list("uvw")).assign(kind=np.array(["no", "yes"])[y])
    dd.from_pandas(table.sort_values("u"), 7, sort=False).to_parquet(tmp_path / "rows")
    frame = dd.read_parquet(tmp_path / "rows")
    frame = frame[frame.u > np.quantile(X[:, 0], 0.2)]  # Empties a partition.
    whole, features = frame.compute(), list("uvw")
    model = smo.dask.fit(smo.SVC(tol=TOL, verbose=True), frame[features], frame.kind)
    assert "0 violators in 100.0% of the rows" in capsys.readouterr().err
    expected = smo.SVC(tol=TOL).fit(whole[features], whole.kind)
    model.save(tmp_path / "model")
    model = smo.load(tmp_path / "model")
    assert_array_equal(model.feature_names_in_, features)
    assert_allclose(*(m.decision_function(whole[features]) for m in (model, expected)), atol=1e-3)
    lazy = smo.dask.predict(model, frame[features])
    predicted = lazy.compute()
    assert predicted.dtype == lazy.dtype
    assert_array_equal(predicted.index, whole.index)
    assert_array_equal(predicted, model.predict(whole[features]))


def test_prediction_is_lazy_and_keeps_the_model_of_its_call():
    X, y = blobs(300)
    touched = threading.Event()
    rows = da.from_array(X, (100, 1)).map_blocks(lambda b: (touched.set(), b)[1], meta=X[:0])
    model = smo.SVC().fit(X, y)
    lazy, expected = smo.dask.predict(model, rows), model.predict(X)
    model.fit(X, 1 - y)
    assert not touched.is_set()
    assert_array_equal(lazy.compute(), expected)


def test_prediction_gives_a_column_for_each_quantile():
    X, y = blobs(300)
    model = smo.SVR(quantile=[0.1, 0.9]).fit(X, y)
    rows = da.from_array(X, ((100, 0, 200), 2))
    assert_array_equal(smo.dask.predict(model, rows).compute(), model.predict(X))
    frame = dd.from_pandas(pd.DataFrame(X), 3)
    assert_array_equal(smo.dask.predict(model, frame).compute(), model.predict(X))
    with pytest.raises(ValueError, match="quantiles"):
        smo.dask.fit(model, rows, y)


@pytest.mark.parametrize("limit", [{"max_iter": 30}, {"max_time": 1e-6}])
def test_a_limit_stops_with_a_model_and_a_warning(limit):
    X, y = blobs(5000, 3)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = smo.dask.fit(smo.SVC(**limit), uneven(X), y)
    assert model.fit_status_ == 1 and model.kkt_gap_ > 0.1
    assert np.isfinite(model.decision_function(X)).all()


def test_candidates_that_do_not_fit_are_refused_and_the_estimator_stays():
    X, y = blobs(5000, 3, distance=0.1)
    model = smo.SVC().fit(X[:50], y[:50])
    with pytest.raises(MemoryError, match=r"will not fit in max_memory=0.95 MiB.*more are needed"):
        smo.dask.fit(model, uneven(X), y, max_memory="1 MB")
    assert model.shape_fit_ == (50, 3)


def test_a_small_max_memory_is_enough_for_few_support_vectors(monkeypatch):
    monkeypatch.undo()
    X, y = blobs(45_000, distance=12)
    assert_matches(smo.dask.fit(smo.SVC(tol=TOL), uneven(X), y, max_memory=np.int64(10**6)), X, y)


@pytest.mark.parametrize("size", [0, np.nan, "", "much", True])
def test_a_bad_max_memory_is_named(size):
    with pytest.raises(ValueError, match="max_memory must be"):
        smo.dask.fit(smo.SVC(), uneven(X0), Y0, max_memory=size)


@pytest.mark.parametrize("changing", [0, 1])
def test_rows_or_targets_that_change_between_rounds_are_refused(changing):
    data = [uneven(X0), uneven(Y0)]
    rng = np.random.default_rng(0)
    data[changing] = data[changing].map_blocks(rng.permutation, meta=(X0, Y0)[changing][:0])
    with pytest.raises(ValueError, match="changed since they were first read"):
        smo.dask.fit(smo.SVC(), *data)


def test_columns_of_one_frame_come_from_one_computation(tmp_path):
    """Shuffled once for X and once for y, the rows would meet the wrong labels."""
    X, y = blobs(3000)
    table = pd.DataFrame(X, columns=["u", "v"]).assign(kind=y)
    dd.from_pandas(table, 6).to_parquet(tmp_path / "rows")
    rng = np.random.default_rng(0)
    frame = dd.read_parquet(tmp_path / "rows").map_partitions(
        lambda part: part.iloc[rng.permutation(len(part))], meta=table
    )

    def agreeing(partition, *_):
        whole = partition.X.assign(kind=partition.y.to_numpy())
        return len(whole.merge(table, on=["u", "v", "kind"]))

    partitions = Partitions(frame[["u", "v"]], frame.kind, None)
    assert partitions.gather(agreeing, lambda _, *counts: sum(counts), None) == 3000


def test_a_frame_is_read_once_to_count_the_rows_of_all_its_columns():
    reads, table = [], pd.DataFrame({"u": range(90), "kind": 0, "weight": 1.0})
    frame = dd.from_pandas(table, 3).map_partitions(lambda p: (reads.append(1), p)[1], meta=table)
    Partitions(frame[["u"]], frame.kind, frame.weight)
    assert len(reads) == 3


def test_the_variance_is_taken_only_for_a_gamma_that_needs_it(monkeypatch):
    monkeypatch.delattr("smo._core.entry_variance")
    assert smo.dask.fit(smo.SVC(gamma=0.5), uneven(X0), Y0).fit_status_ == 0


def spoiled(values, value):
    values = values.astype(float)
    values[1000] = value
    return values


X0, Y0 = blobs(3000)


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (smo.NuSVC(), (uneven(X0), Y0), "takes smo.SVC or smo.SVR"),
        (smo.SVC(probability=True), (uneven(X0), Y0), "CalibratedClassifierCV"),
        (smo.SVC(kernel="precomputed"), (uneven(X0), Y0), "precomputed"),
        (smo.SVC(), (X0, Y0), "must be a Dask array"),
        (smo.SVC(), (uneven(X0), "label"), "not its name"),
        (smo.SVC(), (uneven(X0), None), "y is None"),
        (smo.SVC(), (uneven(X0), Y0[1:]), "3000 and 2999"),
        (smo.SVC(), (uneven(X0), 0 * Y0), "greater than one"),
        (smo.SVC(), (uneven(X0), Y0, Y0), "same class"),
        (smo.SVC(), (uneven(X0)[:0], Y0[:0]), "no samples"),
        (smo.SVC(), (uneven(spoiled(X0, np.nan)), Y0), r"partition 2: X contains NaN \(row 995"),
        (smo.SVC(gamma=1), (uneven(spoiled(X0, np.nan)), Y0), r"partition 2: X contains NaN \(row"),
        (smo.SVR(), (uneven(X0), Y0, 0), "all samples have zero or negative weights"),
        (smo.SVC(), (uneven(np.r_[X0, X0]), np.arange(6000)), "more than 4096 classes"),
        (smo.SVR(), (uneven(X0), spoiled(Y0, np.inf)), "partition 2: y contains"),
        (smo.SVC(), (uneven(X0), X0[:, 0]), "continuous"),
    ],
)
def test_bad_input_is_named(estimator, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        smo.dask.fit(estimator, *arguments)
