"""LIBSVM's files and flags give LIBSVM's results, in its corners too."""

import bz2
import pickle
from pathlib import Path

import numpy as np
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import get_scorer

import smo
from problems import blobs

X, Y = blobs(90, 4, 3, distance=2)
X = X.round(3)


@pytest.fixture(autouse=True)
def data(run):
    dump_svmlight_file(X, Y, "data", zero_based=False)


def theirs(y, rows, flags=""):
    """LIBSVM's model, which is also in the file "theirs"."""
    svmutil.svm_save_model("theirs", svmutil.svm_train(y, rows, f"-q {flags}"))
    return svmutil.svm_load_model("theirs")


def predictions(model, rows):
    return svmutil.svm_predict([], rows, model, "-q")[0]


def test_a_loaded_model_s_scores_are_for_the_greater_label():
    rows, y = blobs(60, distance=9)
    theirs(1 - 2 * y, rows, "-b 1")
    assert "label 1 -1\n" in Path("theirs").read_text()
    model = smo.load("theirs")
    assert model.classes_.tolist() == [-1, 1]
    assert get_scorer("roc_auc")(model, rows, 1 - 2 * y) == 1
    assert_array_equal(model.predict_proba(rows)[:, 1] > 0.5, y == 0)


@pytest.mark.parametrize("kernel", [0, 2])
def test_sorted_classes_keep_libsvms_votes_and_ties(run, kernel):
    rng = np.random.default_rng(0)
    y, queries = np.resize([7, -1, 9, 3, 0], len(X)), rng.standard_normal((500, 4))
    reference = theirs(y, X, f"-t {kernel} -b 1")
    expected, model = predictions(reference, queries), smo.load("theirs")
    assert model.classes_.tolist() == [-1, 0, 3, 7, 9]
    votes = model.decision_function(queries).round()
    assert_array_equal(votes[range(500), model.classes_.searchsorted(expected)], votes.max(axis=1))
    assert (model.classes_[votes.argmax(axis=1)] != expected).any()  # So ties do matter here.
    model.save("native")
    model.save("again", format="libsvm")
    for same in (model, smo.load("native"), smo.load("again"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(same.predict(queries), expected)
    assert predictions(svmutil.svm_load_model("again"), queries) == expected
    labels, *lines = run("predict -b 1 data theirs").splitlines()
    assert labels == "labels 7 -1 9 3 0"
    chances = svmutil.svm_predict([], X, reference, "-q -b 1")[2]
    assert_allclose(np.loadtxt(lines)[:, 1:], chances, atol=5e-3)


def test_a_decision_of_zero_goes_to_the_file_s_second_label():
    reference = theirs([1, -1], [[1.0], [-1.0]], "-t 0")
    assert smo.load("theirs").predict([[0.0]]).tolist() == predictions(reference, [[0.0]]) == [-1]


def test_index_0_that_no_support_vector_has_is_an_extra_feature(run):
    header = "svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 2\nrho 0.2\n"
    Path("model").write_text(header + "label 1 -1\nnr_sv 1 1\nSV\n1 1:1\n-1 2:1\n")
    Path("own").write_text("1 1:1\n-1 2:1\n-1 0:3 1:1\n")
    assert run("predict own model").split() == ["1", "-1", "-1"]
    Path("shifted").write_text("1 0:1\n-1 1:1\n")
    run("predict shifted model", fails_with="line 1: it has index 0")


@pytest.mark.parametrize("flags", ["-s 1 -w1 10", "-w1 2 -w1 3", "-t 3 -g 0.1 -r -1E-3"])
def test_flags_mean_what_they_do_to_svm_train(run, flags):
    two = Y < 2
    dump_svmlight_file(X[two], Y[two], "two", zero_based=False)
    run(f"train {flags} -e 1e-7 two model")
    theirs(Y[two], X[two], f"-e 1e-7 {flags}")
    ours, expected = (smo.load(name).decision_function(X) for name in ("model", "theirs"))
    assert_allclose(ours, expected, atol=1e-3)


def test_more_folds_than_rows_leave_one_out(run):
    y = np.r_[np.arange(11) % 2, 2]
    for labels in (y, y == 2):
        dump_svmlight_file(X[:12], labels, "few", zero_based=False)
        expected = svmutil.svm_train(1.0 * labels, X[:12], "-q -v 99")
        assert f"Cross Validation Accuracy = {expected:g}%\n" in run("train -v 99 few")


@pytest.mark.parametrize("format", ["smo", "libsvm"])
def test_some_lines_of_a_precomputed_file_train_a_model_for_all(run, format):
    gram = np.c_[1:91, X @ X.T]
    dump_svmlight_file(gram, Y, "all")
    some = [30, 31, 32, 80, 3, 3, *range(40, 70)]  # Its classes come in sorted order, for ties.
    dump_svmlight_file(gram[some], Y[some], "some")
    run(f"train -t 4 -e 1e-7 --format {format} some model")
    expected = predictions(theirs(Y[some], X[some], "-t 0 -e 1e-7"), X)
    assert list(map(float, run("predict all model").split())) == expected
    assert "Accuracy" in run("train -t 4 -v 3 some")
    Path("bad").write_text("1 0:1 1:1 2:0\n2 0:3 1:0 2:1\n")
    run("train -t 4 bad", fails_with="line 2: a row of a precomputed kernel")


def test_a_model_of_one_class_predicts_it(run):
    theirs([5] * 9, X[:9])
    assert "nr_class 1\n" in Path("theirs").read_text()
    assert smo.load("theirs").predict(X).tolist() == [5] * len(X)
    assert run("predict data theirs").split() == ["5"] * len(X)


def test_compressed_data_is_read(run):
    Path("data.bz2").write_bytes(bz2.compress(Path("data").read_bytes()))
    run("train data.bz2 model")
    run("train data")
    assert run("predict data.bz2 model") == run("predict data data.model")


def test_an_output_replaces_only_its_own_kind(run):
    Path("test.txt").write_bytes(content := Path("data").read_bytes())
    run("train data test.txt", fails_with="would overwrite the data")
    for _ in range(2):
        run("train data model")
        run("train --format libsvm data other")
        run("predict data model out")
    for path in ("test.txt", "other"):
        run(f"predict data model {path}", fails_with="would overwrite something else")
    assert Path("test.txt").read_bytes() == content


@pytest.mark.parametrize("labels", ["1,-2", "1.0,2.0", "1, 2"])
def test_several_labels_are_named_however_they_are_written(run, labels):
    Path("data").write_text(f"{labels} 1:0.5 2:1\n" * 4)
    run("train data model", fails_with="line 1: it has several labels")


def test_a_table_with_times_after_numbers_is_not_in_libsvms_format(run):
    Path("data").write_text("".join(f"{k % 3}\t10:{k + 10}\t{k % 2}\n" for k in range(12)))
    assert "Read as times: 2" in run("train data model")
