"""Files and pickles share one state, which names nothing private; those of every release open."""

import copy
import io
import json
import pickle
import subprocess
import sys
import threading

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import smo
from problems import blobs
from saved_models import ALL, CASES, SAVED, load, outputs


def assert_outputs(model, X, path, tolerance, ties=0):
    expected = json.loads(path.read_text("utf-8"))
    found = outputs(model, X)
    assert found.keys() == expected.keys()
    for method, rows in expected.items():
        pairs = zip(found[method], rows, strict=True)
        differing = [pair for pair in pairs if pair[0] != pytest.approx(pair[1], abs=tolerance)]
        assert len(differing) <= ties * hasattr(model, "classes_"), (method, differing)


@pytest.mark.parametrize("suffix", ["smo", "pickle"])
@pytest.mark.parametrize("name", ALL)
def test_the_models_of_every_release_predict_as_they_did_and_go_on_learning(name, suffix, tmp_path):
    _, X, y = ALL[name]
    paths = list(SAVED.glob(f"*/{name}.{suffix}"))
    assert paths
    for path in paths:
        model = load(path) if suffix == "smo" else pickle.loads(path.read_bytes())
        model.save(tmp_path / name)
        for same in (model, load(tmp_path / name), pickle.loads(pickle.dumps(model))):
            assert_outputs(same, X, path.with_suffix(".json"), 1e-9)
            if hasattr(same, "partial_fit"):
                same.partial_fit(X, np.roll(y, 1))
                # Equal rows now have two labels, so rounding decides some of the votes.
                assert_outputs(same, X, path.with_suffix(".updated.json"), 1e-3, ties=3)


def test_a_released_pickle_opens_before_smo_is_imported():
    for name in ("auto-classifier", "svccv"):
        script = "import pickle, sys; print(type(pickle.load(sys.stdin.buffer)))"
        content = (SAVED / "version-1" / f"{name}.pickle").read_bytes()
        run = subprocess.run([sys.executable, "-c", script], input=content, capture_output=True)
        assert run.stdout.decode().strip() == repr(type(CASES[name][0])), run.stderr


def test_released_models_keep_what_they_knew_of_their_files():
    for read in (load, lambda path: pickle.loads(path.with_suffix(".pickle").read_bytes())):
        assert read(SAVED / "version-1" / "command-indexed.smo").index_base_ == 0
        assert read(SAVED / "version-1" / "libsvm.smo").index_base_ == 1
        assert not hasattr(read(SAVED / "version-1" / "svc.smo"), "index_base_")


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        if module.split(".")[0] == "smo":
            assert name in {"smo": smo, "smo.kernels": smo.kernels}[module].__all__
        return super().find_class(module, name)


@pytest.mark.parametrize("name", CASES)
def test_a_pickle_names_only_public_classes(name):
    estimator, X, y = CASES[name]
    model = clone(estimator).fit(X, y)
    expected = outputs(model, X)
    for protocol in (0, pickle.HIGHEST_PROTOCOL):
        loaded = PublicOnly(io.BytesIO(pickle.dumps(model, protocol))).load()
        assert outputs(loaded, X) == expected
        assert vars(loaded).keys() == vars(model).keys()


def test_a_pickle_from_a_later_release_asks_for_an_upgrade():
    state = smo.SVC().fit(*blobs()).__getstate__()
    with pytest.raises(ValueError, match="upgrade smo"):
        smo.SVC().__setstate__(state | {"_smo_version": state["_smo_version"] + 1})


class Centred(smo.IncrementalSVC):
    def fit(self, X, y):
        self.mean_ = X.mean(axis=0)
        return super().fit(X - self.mean_, y)


class WithItsOwnState(smo.IncrementalSVC):
    def __getstate__(self):
        return dict(self.__dict__)


class Restoring(smo.IncrementalSVC):
    def __setstate__(self, attributes):
        self.__dict__.update(attributes)


class WithALock(smo.IncrementalSVC):
    def fit(self, X, y):
        self.lock = threading.Lock()
        return super().fit(X, y)

    def __getstate__(self):
        return {name: value for name, value in super().__getstate__().items() if name != "lock"}

    def __setstate__(self, attributes):
        super().__setstate__(attributes)
        self.lock = threading.Lock()


class WithBoth(WithItsOwnState, Restoring):
    pass


SUBCLASSES = [Centred, WithItsOwnState, Restoring, WithALock, WithBoth]


@pytest.mark.parametrize("kind", SUBCLASSES)
def test_a_released_pickle_of_a_subclass_opens_with_its_own_attributes(kind):
    path = SAVED / "version-1" / "incremental-svc.pickle"
    own = {"rows_": 3, "estimator_": "mine", "preparation_": None}  # As smo.train's are named.

    class Attributes:
        pass

    class AsAttributes(pickle.Unpickler):
        def find_class(self, module, name):
            return Attributes if name == "IncrementalSVC" else super().find_class(module, name)

    model = kind.__new__(kind)
    model.__setstate__(vars(AsAttributes(io.BytesIO(path.read_bytes())).load()) | own)
    _, X, y = CASES["incremental-svc"]
    assert own.items() <= vars(model).items()
    assert_outputs(model, X, path.with_suffix(".json"), 1e-9)
    model.partial_fit(X, np.roll(y, 1))
    assert_outputs(model, X, path.with_suffix(".updated.json"), 1e-3, ties=3)


@pytest.mark.parametrize("kind", SUBCLASSES)
def test_subclasses_pickle_whole(kind):
    X, y = blobs()
    model = kind().fit(X, y)
    loaded = PublicOnly(io.BytesIO(pickle.dumps(model))).load()
    assert type(loaded) is kind
    assert vars(loaded).keys() == vars(model).keys()
    assert outputs(loaded.partial_fit(X, y), X) == outputs(model.partial_fit(X, y), X)


def test_copies_and_memory_mapped_models_learn_on_their_own(tmp_path):
    X, y = blobs()
    model = smo.IncrementalSVC(max_samples=100).fit(X, y)
    joblib.dump(model, tmp_path / "m")
    before = pickle.dumps(model)
    for other in (copy.copy(model), copy.deepcopy(model), joblib.load(tmp_path / "m", "r")):
        assert other.partial_fit(X[:5], 1 - y[:5]).sample_ids_[0] == 5
    assert pickle.dumps(model) == before
