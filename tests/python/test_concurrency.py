"""Threads and processes that share a model lose nothing, and see only whole states."""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

import smo
from problems import blobs, posix_only
from smo._command import main
from smo._files.lock import locked
from smo._incremental.store import Kept


@pytest.fixture
def eager_switching():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(before)


@pytest.mark.usefixtures("eager_switching")
@pytest.mark.parametrize(
    "model", [smo.IncrementalSVC(), smo.AutoClassifier(tune=False, incremental=True)], ids=repr
)
def test_updates_on_several_threads_lose_no_rows(model):
    X, y = blobs(800)

    def add(start):
        model.partial_fit(X[start : start + 20], y[start : start + 20])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(0, 800, 20)))
    learner = getattr(model, "estimator_", model)
    assert learner.sample_ids_.tolist() == list(range(800))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(learner.forget, np.arange(400).reshape(20, 20)))
    assert learner.sample_ids_.tolist() == list(range(400, 800))


@pytest.mark.parametrize("how", ["save", "pickle"])
def test_a_state_taken_during_an_update_has_no_wiped_rows(how, tmp_path, monkeypatch):
    X, y = blobs(110)
    model = smo.IncrementalSVC(max_samples=100).fit(X[:100], y[:100])
    other, live = threading.Thread(target=model.partial_fit, args=(X[100:], y[100:])), Kept.live

    def let_the_update_in(kept):
        monkeypatch.setattr(Kept, "live", live)
        other.start()
        other.join(0.2)  # In vain, if it is held back as it should be.
        return live(kept)

    monkeypatch.setattr(Kept, "live", let_the_update_in)
    if how == "save":
        model.save(tmp_path / "m")
    taken = smo.load(tmp_path / "m") if how == "save" else pickle.loads(pickle.dumps(model))
    other.join()
    assert model.n_samples_seen_ == 110
    assert_array_equal(taken._learning.kept.samples.data(), X[taken.sample_ids_])


def test_a_prediction_during_an_update_uses_one_model_and_its_classes():
    def kernel(A, B):
        while updates:
            model.partial_fit(*updates.pop())
        return -abs(A - B.T)

    updates = []
    model = smo.IncrementalSVC(kernel=kernel).fit(np.array([[1.0], [2.0]]), ["b", "c"])
    predictor = model._model
    updates.append((np.array([[0.0]]), ["a"]))
    assert model.predict(np.array([[2.0]])).tolist() == ["c"]
    assert model._model is not predictor


def test_parameters_that_are_set_during_an_update_stay_set():
    def kernel(A, B):
        while waiting:
            waiting.pop().start()
            other.join(0.2)  # In vain, if it is held back as it should be.
        return A @ B.T

    model = smo.IncrementalSVC(kernel=kernel)
    other = threading.Thread(target=model.set_params, kwargs={"C": 7})
    waiting = [other]
    model.partial_fit(*blobs())
    other.join()
    assert model.C == 7


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_an_update_can_update():
    X, y = blobs()
    inside, forked, parent = threading.Event(), threading.Event(), os.getpid()

    def kernel(A, B):
        if os.getpid() == parent and threading.current_thread() is other:
            inside.set()
            forked.wait()
        return A @ B.T

    model = smo.IncrementalSVC(kernel=kernel)
    other = threading.Thread(target=model.partial_fit, args=(X, y))
    model.fit(X, y)
    other.start()
    inside.wait()
    if (child := os.fork()) == 0:
        threading.Timer(20, os._exit, [1]).start()
        os._exit(model.partial_fit(X[:7], y[:7]).n_samples_seen_)
    forked.set()
    other.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 107


def test_runs_of_smo_update_take_turns_though_each_replaces_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dump_svmlight_file(*blobs(), "data", zero_based=False)
    assert main(["train", "-q", "--incremental", "data", "m"]) == 0
    script = (
        "import sys, smo._files.models; from smo._command import main, update;"
        "print(flush=True); sys.exit(main(['update', '-q', 'm', 'data']))"
    )
    with locked("m"):
        runs = [
            subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in "ab"
        ]
        for run in runs:
            run.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            runs[0].wait(0.3)
        smo.load("m").partial_fit(*blobs()).save("m")
    assert [run.wait(60) for run in runs] == [0, 0]
    assert smo.load("m").n_samples_seen_ == 400
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "m"]


@pytest.mark.parametrize("kernel", ["'rbf'", "lambda A, B: A @ B.T"])
def test_the_interpreter_exits_cleanly_while_daemon_threads_are_in_the_engine(kernel):
    """As after Ctrl-C in any program that fits on joblib's threads."""
    script = f"""
import threading, time, numpy as np, smo
X = np.random.default_rng(0).standard_normal((300, 5))
def work(model):
    while True:
        model.fit(X, X[:, 0] > 0).predict(X)
for _ in range(3):
    threading.Thread(target=work, args=[smo.SVC(kernel={kernel})], daemon=True).start()
time.sleep(0.1)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (run.returncode, run.stderr) == (0, b"")
