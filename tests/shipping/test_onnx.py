"""ONNX Runtime gives an exported model's own answers."""

import numpy as np
import onnx
import onnxruntime
import pytest
import scipy.sparse as sp
import skl2onnx
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import smo
from problems import ESTIMATORS, blobs, task
from smo._files.notes import add_notes
from smo.kernels import RBF, ChiSquared, Intersection, Laplacian, Linear, Polynomial, Sigmoid

KERNELS = [
    *("linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "intersection"),
    RBF().on([0, 3]) * Polynomial(2, coef0=1) + 0.1 * (Linear() + Laplacian().on([1])).on([1, 2]),
    ChiSquared() * Intersection().on([4]) + Sigmoid(0.01) * Polynomial(0),
]


def outputs_of(content, X):
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content)
    return dict(
        zip((o.name for o in session.get_outputs()), session.run(None, {"X": X}), strict=True)
    )


@pytest.fixture
def exported(tmp_path):
    def exported(model):
        model.save(tmp_path / "m", format="onnx")
        return (tmp_path / "m").read_bytes()

    return exported


def test_the_suffix_chooses_onnx_unless_a_format_is_given(exported, tmp_path):
    model = smo.SVC().fit(*blobs())
    model.save(tmp_path / "m.ONNX")
    assert (tmp_path / "m.ONNX").read_bytes() == exported(model)
    model.save(tmp_path / "m.onnx", format="smo")
    assert type(smo.load(tmp_path / "m.onnx")) is smo.SVC


def assert_same_answers(model, content, X):
    methods = {"label": "predict", "decision": "decision_function"}
    methods = {"value": "predict"} if is_regressor(model) else methods
    methods |= {"probabilities": "predict_proba"} if hasattr(model, "predict_proba") else {}
    found = outputs_of(content, X)
    assert list(found) == list(methods)
    for name, method in methods.items():
        expected = getattr(model, method)(X)
        assert found[name].shape == expected.shape
        if name == "label":
            assert found[name].tolist() == expected.tolist()
        else:
            assert_allclose(found[name], expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: str(kernel)[:12])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_kernel_and_machine(name, kernel, exported):
    X, y = task(name, 160, classes=4 if name == "SVC" else 2)
    X = np.maximum(X + 1, 0)  # With zeros, which chi-squared divides by.
    extra = {"probability": True} if "SVC" in name else {}
    model = getattr(smo, name)(kernel=kernel, gamma=0.02, **extra).fit(X[:80], y[:80])
    assert_same_answers(model, exported(model), X[80:])


@pytest.mark.parametrize("options", [{}, {"break_ties": True}, {"decision_function_shape": "ovo"}])
def test_tied_votes_fall_as_in_predict(options, exported):
    X, y = blobs(150, classes=6, distance=0.3)
    model, queries = smo.SVC(**options).fit(X, y), blobs(500, seed=1)[0]
    votes = smo.SVC().fit(X, y).decision_function(queries).round()
    assert ((votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1).any()
    assert_same_answers(model, exported(model), queries)


@pytest.mark.parametrize("labels", ["9 2", "2 9", "9 2 5", "5 9 2"])
def test_a_libsvm_file_keeps_its_order_for_ties_and_zeros(labels, exported, tmp_path):
    count = len(labels.split())
    vectors = "1 1:1\n-1 2:1\n" if count == 2 else "1 -1 1:1\n-1 1 2:1\n2 -1 1:1 2:1\n"
    (tmp_path / "theirs").write_text(
        f"svm_type c_svc\nkernel_type linear\nnr_class {count}\ntotal_sv {count}\n"
        f"rho{' 0' * (2 * count - 3)}\nlabel {labels}\nnr_sv{' 1' * count}\nSV\n{vectors}"
    )
    model = smo.load(tmp_path / "theirs")
    assert_same_answers(model, exported(model), np.indices((7, 7)).reshape(2, -1).T - 3.0)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: str(kernel)[:12])
def test_a_model_from_libsvm_files_takes_any_number_of_features(kernel, exported):
    X, y = blobs(60, 7, 3)
    X = np.maximum(X + 1, 0)
    model = smo.SVC(kernel=kernel, gamma=0.02).fit(X[:, :5], y)
    add_notes(model, index_base=1)  # As smo.load and the command do.
    content = exported(model)
    for width in (2, 5, 7):
        assert_same_answers(model, content, X[:, :width])


@pytest.mark.parametrize(
    "labels", [["ä", "b", "猫"], [-5, 0, 2**40], [True, False], [1.0, 2.0], np.uint8([1, 200])]
)
def test_labels_keep_their_values(labels, exported):
    X, y = blobs(classes=len(labels))
    model = smo.SVC().fit(X, np.array(labels)[y])
    assert_same_answers(model, exported(model), X)


@pytest.mark.parametrize("count", [1, 2, 1001, 4097])
def test_any_number_of_rows_passes_in_blocks(count, exported):
    model = smo.SVR(kernel=RBF() + Laplacian()).fit(*task("SVR"))
    assert "Scan" in [node.op_type for node in onnx.load_from_string(exported(model)).graph.node]
    assert_same_answers(model, exported(model), blobs(count + 1, 5, seed=1)[0][:count])


@pytest.mark.parametrize("spread", [0, 1e7])
def test_rows_far_from_the_origin_and_from_each_other_lose_no_digits(spread, exported):
    X, y = blobs(80)
    X = X + 1e7 + spread * (np.arange(80) % 4 < 2)[:, None]
    model = smo.SVC(gamma=1).fit(X, y)
    found = outputs_of(exported(model), X)["decision"]
    values = np.exp(-((X[:, None] - model.support_vectors_) ** 2).sum(axis=2))
    assert_allclose(found, values @ model.dual_coef_[0] + model.intercept_, atol=1e-9)


def test_sparse_searched_incremental_and_empty_models(exported):
    X, y = blobs(90, 4, 3)
    with pytest.warns(UserWarning, match="constant"):
        constant = smo.SVR(epsilon=9).fit(X, y)
    for model in [
        constant,
        smo.SVC(kernel=RBF().on([0, 2])).fit(sp.csr_array(X), y),
        smo.SVC().fit(X, y, sample_weight=y != 1),
        smo.SVCCV({"C": [1, 2]}).fit(X, y),
        smo.IncrementalSVC().fit(X, y).forget([3]),
        smo.IncrementalSVC().partial_fit(X[:1], y[:1]),
    ]:
        assert_same_answers(model, exported(model), X)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_several_targets_and_quantiles(kernel, exported):
    X, y = task("SVR")
    for quantile, targets in [(None, np.c_[y, -y, X[:, 0]]), ([0.4, 0.45, 0.5], y), ([0.3], y)]:
        model = smo.SVR(kernel=kernel, quantile=quantile).fit(X, targets)
        assert_same_answers(model, exported(model), 3 * X)


def test_a_linear_model_is_only_its_weights(exported):
    model = smo.SVC(kernel="linear").fit(*blobs(2000, 50))
    assert model.support_vectors_.nbytes > 100_000
    assert len(exported(model)) < 2000


class Subclass(smo.SVC):
    pass


@pytest.mark.parametrize(
    ("reason", "fit"),
    [
        ("precomputed", lambda X, y: smo.SVC(kernel="precomputed").fit(X @ X.T, y)),
        ("Python code", lambda X, y: smo.SVC(kernel=lambda A, B: A @ B.T).fit(X, y)),
        ("preparation", lambda X, y: smo.AutoClassifier(tune=False).fit(X, y)),
        ("tags", lambda X, y: smo.SVC().fit(X, np.c_[y, 1 - y])),
        ("Subclass", lambda X, y: Subclass().fit(X, y)),
        ("labels", lambda X, y: smo.SVC().fit(X, y.astype("datetime64[D]"))),
        ("GiB", lambda X, y: smo.SVC().fit(sp.eye(100, 10**8, format="csr"), y)),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(reason, fit, tmp_path):
    with pytest.raises(ValueError, match=f"cannot be exported to ONNX.*{reason}"):
        fit(*blobs()).save(tmp_path / "m", format="onnx")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("last", "classes"),
    [
        (smo.SVC(kernel="laplacian", probability=True), 3),
        (smo.NuSVC(), 2),
        (smo.SVC(kernel="linear"), 3),
        (smo.SVR(), 3),
        (smo.OneClassSVM(), 2),
        (smo.SVCCV({"C": [1, 2]}), 3),
        (GridSearchCV(smo.SVR(), {"C": [1, 2]}), 3),
        (OneVsRestClassifier(smo.SVC()), 3),
        (CalibratedClassifierCV(smo.SVC(), cv=2), 2),
        (CalibratedClassifierCV(smo.SVC(), ensemble=False), 3),
    ],
    ids=lambda value: type(value).__name__,
)
def test_skl2onnx_converts_a_pipeline(last, classes, dtype):
    X, y = blobs(150, 4, classes, distance=3)
    X, y = X.astype(dtype), np.array(["a", "b", "c"])[y] if is_classifier(last) else y
    pipeline = make_pipeline(StandardScaler(), clone(last)).fit(X[:90], y[:90])
    smo.register_skl2onnx()
    # ONNX's lists of dicts hold only float32, whatever the classifier.
    as_dicts = dtype == np.float32 and hasattr(pipeline, "predict_proba")
    options = {"zipmap": False} if is_classifier(last) and dtype == np.float64 else None
    content = skl2onnx.to_onnx(pipeline, X, options=options).SerializeToString()
    first, *rest = outputs_of(content, X[90:]).values()
    if is_regressor(last):
        assert_allclose(first[:, 0], pipeline.predict(X[90:]), atol=1e-5)
        return
    assert_array_equal(first.ravel(), pipeline.predict(X[90:]))
    if hasattr(pipeline, "predict_proba"):
        found = [[row[k] for k in pipeline.classes_] for row in rest[0]] if as_dicts else rest[0]
        assert_allclose(found, pipeline.predict_proba(X[90:]), atol=1e-5)
    elif not isinstance(last, OneVsRestClassifier):  # Whose scores skl2onnx normalises.
        expected = pipeline.decision_function(X[90:])
        assert_allclose(rest[0][:, -1] if expected.ndim == 1 else rest[0], expected, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("has_tags", [False, True])
def test_one_against_the_rest_changes_its_label_at_a_decision_of_zero(has_tags, dtype):
    X, y = blobs(200, 4, 3, distance=1)
    X, y = X.astype(dtype), np.column_stack([y == 0, y > 1]).astype(int) if has_tags else y % 2
    model = OneVsRestClassifier(smo.SVC()).fit(X, y)
    assert (abs(model.decision_function(X) - 0.25) < 0.2).any()
    smo.register_skl2onnx()
    content = skl2onnx.to_onnx(model, X, options={"zipmap": False}).SerializeToString()
    found = onnxruntime.InferenceSession(content).run(["label"], {"X": X})[0]
    assert_array_equal(found, model.predict(X))
