"""Any valid input means what it looks like, and any other gets an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import smo
from problems import ESTIMATORS, assert_optimal, blobs, scores, task


def untidy(X):
    """Int64 indices in falling order, each entry split in two, all read-only."""
    rows, columns = X.nonzero()
    order = np.lexsort((-columns, rows)).repeat(2)
    starts = 2 * np.r_[0, np.bincount(rows, minlength=len(X)).cumsum()]
    matrix = sp.csr_array((X[rows, columns][order] / 2, columns[order], starts), shape=X.shape)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


def unaligned(X):
    records = np.zeros(X.shape, dtype=[("pad", "u1"), ("value", "f8")])
    records["value"] = X
    return records["value"]


FORMS = {
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "fortran32": lambda X: np.asfortranarray(X, np.float32),
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "integers": lambda X: X.astype(np.int16),
    "lists": lambda X: X.tolist(),
    "frame": pd.DataFrame,
    "csr": sp.csr_matrix,
    "csr32": lambda X: sp.csr_array(X, dtype=np.float32),
    "csc": sp.csc_array,
    "coo": sp.coo_matrix,
    "lil": sp.lil_array,
    "untidy": untidy,
}


@pytest.mark.parametrize("density", [1, 0.1])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_values_gives_the_same_model(form, density):
    X, y = blobs(200, 40, 3)
    X = np.round(4 * X) * (np.random.default_rng(0).random(X.shape) < density)
    plain = smo.SVC(gamma=0.01).fit(X, y)
    model = smo.SVC(gamma=0.01).fit(FORMS[form](X), y)
    assert_array_equal(model.support_, plain.support_)
    assert_allclose(model.decision_function(X), plain.decision_function(X), atol=1e-9)
    assert_allclose(plain.decision_function(FORMS[form](X)), plain.decision_function(X), atol=1e-12)
    assert smo.SVC().fit(FORMS[form](X), y).gamma_ == pytest.approx(1 / (40 * X.var()))


@pytest.mark.parametrize(
    "kernel", ["linear", "rbf", smo.kernels.RBF().on([5, 2**29]) + smo.kernels.Linear()]
)
def test_a_billion_empty_columns_cost_nothing(kernel):
    X, y = blobs(300, 20)
    columns = np.r_[5, 2**29, np.random.default_rng(0).choice(2**30, 18)]
    hashed = sp.csr_array(
        (X.ravel(), np.tile(columns, 300), np.arange(301) * 20), shape=(300, 2**30)
    )
    model = smo.SVC(kernel=kernel, gamma=0.05, tol=1e-8).fit(hashed, y)
    assert model.score(hashed, y) > 0.7
    if isinstance(kernel, str):
        expected = smo.SVC(kernel=kernel, gamma=0.05, tol=1e-8).fit(X, y).decision_function(X)
        assert_allclose(model.decision_function(hashed), expected, atol=1e-5)
    if kernel == "linear":
        assert model.coef_.nnz == 20


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid", "chi2"])
@pytest.mark.parametrize("width", [1, 50])
def test_rows_of_zeros(kernel, width, storage):
    X, y = np.zeros((10, width)), np.arange(10) % 3 == 0
    model = smo.SVC(kernel=kernel).fit(storage(X), y)
    assert_optimal(model, X, y)
    assert not model.predict(storage(X)).any()


@pytest.mark.parametrize(
    "labels",
    [["b", "a"], [True, False], [-1.0, 7.0], np.array(["x", "y"], object), [2**60, 2**60 + 1]],
)
def test_labels_come_back_as_they_went_in(labels):
    X, y = blobs(distance=20)
    y = np.asarray(labels)[y]
    assert_array_equal(smo.SVC().fit(X, y).predict(X), y, strict=True)


def test_frames_are_checked_by_column_name():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = smo.SVC().fit(frame, pd.Series(y).map({0: "no", 1: "yes"}).astype("category"))
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[["b", "a"]])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "params", [{}, {"gamma": 1}, {"kernel": "linear"}, {"kernel": "laplacian", "gamma": 1}]
)
@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_value_is_named_with_its_place(bad, word, params, storage):
    X, y = blobs(300)
    model = smo.SVC(**params).fit(X, y)
    X[211, 1] = bad
    for call in (lambda X: model.fit(X, y), model.predict, model.decision_function):
        with pytest.raises(ValueError, match=rf"{word} \(row 211, column 1\)"):
            call(storage(X))


@pytest.mark.parametrize(
    "params", [{}, {"gamma": 1}, {"kernel": "linear"}, {"kernel": "poly", "gamma": 1}]
)
def test_values_too_large_for_arithmetic_are_refused(params):
    X, y = blobs()
    with pytest.raises(ValueError, match="too large"):
        smo.SVC(**params).fit(X * 1e200, y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 1, 1, 1], "1 class"),
        ([0, 1, 0], "inconsistent numbers of samples"),
        ([0.5, 1.5, 0.5, 1.7], "continuous"),
        ([0, 1, np.nan, 1], "NaN"),
        (np.array(["a", None, "b", "a"], object), "missing labels"),
        (np.full((4, 2), 3), "0 or 1 for each tag"),
        (None, "requires y"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        smo.SVC().fit(np.eye(4), y)


@pytest.mark.parametrize(
    "params",
    [
        {"C": 0},
        {"C": np.nan},
        {"C": "1"},
        {"gamma": -1},
        {"gamma": "big"},
        {"kernel": "gauss"},
        {"degree": 1.5},
        {"tol": 0},
        {"cache_size": -1},
        {"max_iter": -2},
        {"max_time": 0},
        {"n_jobs": 0},
        {"solver": "newton"},
        {"class_weight": "even"},
        {"probability": 1},
        {"coef0": np.inf},
        {"random_state": -1},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=f"'{next(iter(params))}' parameter"):
        smo.SVC(**params).fit(*blobs())


@pytest.mark.parametrize("name", ["NuSVC", "NuSVR"])
def test_platts_solver_refuses_two_thresholds_by_name(name):
    with pytest.raises(ValueError, match="nu-SVC and nu-SVR need two"):
        getattr(smo, name)(solver="platt").fit(*blobs())


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_class_for_each_row_is_refused_with_a_hint():
    with pytest.raises(ValueError, match=r"more than 4096 classes.*regression"):
        smo.SVC().fit(np.arange(47_000.0)[:, None], np.arange(47_000))


def test_an_infeasible_nu_names_the_pair_and_a_nu_that_works():
    X, _ = blobs(130)
    y = np.repeat(["big", "rare", "some"], [90, 10, 30])
    with pytest.raises(ValueError, match=r"classes 'big' and 'rare'.*largest feasible nu is 0\.2$"):
        smo.NuSVC().fit(X, y)
    assert_optimal(smo.NuSVC(nu=0.2, gamma=10).fit(X, y), X, y)


@pytest.mark.parametrize("damage", ["indices", "indptr"])
@pytest.mark.parametrize("value", [-5, 10**6])
def test_a_damaged_sparse_matrix_is_refused(damage, value):
    X, y = blobs()
    matrix = sp.csr_matrix(X)
    getattr(matrix, damage)[7] = value
    with pytest.raises(ValueError, match="damaged"):
        smo.SVC().fit(matrix, y)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_model_does_not_borrow_its_training_data(name):
    X, y = task(name)
    queries = X.copy()
    model = getattr(smo, name)().fit(X, y)
    X[:] = 0
    assert_array_equal(
        scores(model, queries), scores(getattr(smo, name)().fit(queries, y), queries)
    )
