"""Saved models come back whole, and damaged files are refused."""

import zipfile

import numpy as np
import pytest
import scipy.sparse as sp
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import smo
from fuzzing import FUZZERS
from problems import ESTIMATORS, blobs, task
from saved_models import CASES, SAVED, load, outputs, shared_letters


@pytest.mark.parametrize("name", CASES)
def test_every_kind_of_model_comes_back_bit_for_bit(name, tmp_path):
    estimator, X, y = CASES[name]
    model = clone(estimator).fit(X, y)
    model.save(tmp_path / name)
    loaded = load(tmp_path / name)
    assert repr(loaded) == repr(model)
    assert outputs(loaded, X) == outputs(model, X)
    assert vars(loaded).keys() == vars(model).keys()
    if hasattr(model, "partial_fit"):
        assert outputs(loaded.partial_fit(X, y), X) == outputs(model.partial_fit(X, y), X)
    model.save(tmp_path / "first")
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_a_callable_is_asked_for_by_name(tmp_path):
    with pytest.raises(ValueError, match=r"smo.load\(path, kernel=\.\.\.\)"):
        smo.load(SAVED / "version-1" / "callable.smo")
    smo.SVCCV({"C": [1]}, scoring=lambda model, X, y: 1).fit(*blobs()).save(tmp_path / "m")
    with pytest.raises(ValueError, match=r"scoring=\.\.\."):
        smo.load(tmp_path / "m")


def test_a_forgotten_row_is_not_in_the_file_and_an_empty_learner_keeps_its_count(tmp_path):
    X, y = blobs()
    model = smo.IncrementalSVC().fit(X, y)
    model.forget([7]).save(tmp_path / "m")
    assert X[7].tobytes() not in (tmp_path / "m").read_bytes()
    model.forget(model.sample_ids_).save(tmp_path / "m")
    assert smo.load(tmp_path / "m").partial_fit(X[:4], y[:4]).sample_ids_.tolist() == [
        100,
        101,
        102,
        103,
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "upgrade smo"),
        ('"SVC"', '"os.system"', "unknown"),
        ('"<i8"', '"|O"', "does not match"),
        ("[3]]", "[3000000000000]]", "does not match"),
        ('"n_features_in": 3', '"n_features_in": 4', "do not fit"),
        ('"c_svc"', '"nu_svr"', "do not fit"),
    ],
)
def test_an_edited_file_is_refused(old, new, message, tmp_path):
    with (
        zipfile.ZipFile(SAVED / "version-1" / "svc.smo") as sound,
        zipfile.ZipFile(tmp_path / "m", "w") as edited,
    ):
        for name in sound.namelist():
            edited.writestr(name, sound.read(name).replace(old.encode(), new.encode()))
    with pytest.raises(ValueError, match=message):
        smo.load(tmp_path / "m")


@pytest.mark.parametrize("format", ["smo", "libsvm"])
def test_a_file_cut_anywhere_is_refused(format, tmp_path):
    smo.SVC().fit(*blobs(12, classes=3)).save(tmp_path / "m", format)
    whole = (tmp_path / "m").read_bytes()
    for size in range(0, len(whole), 7):
        (tmp_path / "m").write_bytes(whole[:size])
        with pytest.raises(ValueError, match="not a sound model"):
            smo.load(tmp_path / "m")


@pytest.mark.parametrize("name", FUZZERS)
def test_mutated_files_give_only_clean_errors(name, tmp_path):
    outcomes = FUZZERS[name](tmp_path, rounds=40 if name == "table" else 300)
    assert outcomes["refused"] > 0


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_libsvm_and_smo_read_each_others_models(name, kernel, tmp_path):
    # libsvm-official overruns a buffer when it predicts with nu-SVC on more than two classes.
    X, y = task(name, 90, classes=2 if name == "NuSVC" else 3)
    X, y = X + 2 * (name == "OneClassSVM"), y if "SVR" in name else np.array([7, -1, 3])[y]
    path, extra = str(tmp_path / "m"), {"probability": True} if "SVC" in name else {}
    ours = getattr(smo, name)(kernel=kernel, gamma=0.05, coef0=0.5, **extra).fit(X, y)
    ours.save(path, format="libsvm")
    queries = X + 0.01  # Off the one-class boundary, on which LIBSVM's rounding decides.
    assert_allclose(
        svmutil.svm_predict([], queries, svmutil.svm_load_model(path), "-q")[0],
        ours.predict(queries),
        atol=1e-9,
    )

    kinds = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"], ["linear", "poly", "rbf", "sigmoid"]
    flags = (
        f"-q -g 0.05 -r 0.5 -s {kinds[0].index(name)} -t {kinds[1].index(kernel)} -b {len(extra)}"
    )
    svmutil.svm_save_model(path, svmutil.svm_train(y, X, flags))
    theirs, loaded = svmutil.svm_load_model(path), smo.load(path)
    for rows in (queries, queries[:, :3], np.c_[queries, X[:, :1]]):
        assert_allclose(
            loaded.predict(sp.csr_array(rows)),
            svmutil.svm_predict([], rows, theirs, "-q")[0],
            atol=1e-9,
        )
    if extra:
        assert_array_equal(loaded.classes_, np.sort(theirs.get_labels()))
        expected = np.array(svmutil.svm_predict([], X, theirs, "-q -b 1")[2])
        assert_allclose(
            loaded.predict_proba(X), expected[:, np.argsort(theirs.get_labels())], atol=5e-3
        )


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("svc", "labels"),
        ("svr", "kernel"),
        ("callable", "kernel"),
        ("auto-regressor", "preparation"),
    ],
)
def test_what_libsvms_format_cannot_hold_is_explained(name, reason, tmp_path):
    model = smo.load(SAVED / "version-1" / f"{name}.smo", kernel=shared_letters)
    with pytest.raises(ValueError, match=f"cannot be written in LIBSVM's format.*{reason}"):
        model.save(tmp_path / "m", format="libsvm")
    assert not any(tmp_path.iterdir())


def test_parameters_changed_after_the_fit_never_give_a_file_that_does_not_load(tmp_path):
    X, y = blobs()
    model = smo.SVC().fit(X, y).set_params(kernel=shared_letters)
    model.save(tmp_path / "m")
    with pytest.raises(ValueError, match="'C' parameter"):
        model.set_params(C=-1).save(tmp_path / "m")
    assert_array_equal(smo.load(tmp_path / "m", kernel=shared_letters).predict(X), model.predict(X))


def test_sparse_row_starts_that_rise_and_fall_back_to_zero_are_refused(tmp_path):
    model = smo.SVC().fit(sp.csr_array(np.eye(4)), [0, 1, 0, 1])
    model._model.vectors.indptr[:] = [0, 10**6, 0, 0, 0]
    model.save(tmp_path / "m")
    with pytest.raises(ValueError, match="row starts"):
        smo.load(tmp_path / "m")
