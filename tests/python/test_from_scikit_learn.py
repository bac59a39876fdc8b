"""scikit-learn's fitted models become ours, and code that imports its names gets ours."""

import sys
import types

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import smo
from problems import ESTIMATORS, blobs, scores, task

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # Of probability=True.


def product(A, B):
    return A @ B.T


def assert_same_decisions(ours, theirs, X):
    assert_allclose(scores(ours, X), scores(theirs, X), atol=1e-10)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-10)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", product])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_decisions_are_the_same_also_from_a_file(name, kernel, layout, tmp_path):
    X, y = task(name, classes=2 if name == "NuSVC" else 4)
    theirs = getattr(svm, name)(kernel=kernel, coef0=0.3).fit(layout(X[:90]), y[:90])
    ours = smo.from_sklearn(theirs)
    assert type(ours) is getattr(smo, name)
    assert_array_equal(ours.support_, theirs.support_)
    ours.save(tmp_path / "m")
    for model in (ours, smo.load(tmp_path / "m", kernel=product)):
        assert_same_decisions(model, theirs, layout(X[90:]))


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_labels_and_feature_names_come_along(classes):
    X, y = blobs(120, 3, classes)
    X, y = pd.DataFrame(X, columns=["u", "v", "w"]), np.array(list("dbca"))[y]
    theirs = svm.SVC(probability=True, break_ties=True, random_state=0).fit(X, y)
    ours = smo.from_sklearn(theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=5e-3)
    with pytest.raises(ValueError, match="feature names"):
        ours.predict(X[["v", "u", "w"]])


def test_a_precomputed_kernel_and_a_model_without_support_vectors():
    X, y = blobs(60, classes=3)
    theirs = svm.SVC(kernel="precomputed").fit(X @ X.T, y)
    assert_same_decisions(smo.from_sklearn(theirs), theirs, X[:9] @ X.T)
    for rows in (X, sp.csr_matrix(X)):
        constant = svm.SVR(epsilon=9).fit(rows, y)
        assert_allclose(smo.from_sklearn(constant).predict(rows), constant.intercept_[0])


@pytest.mark.parametrize(
    ("holder", "inner"),
    [
        (make_pipeline(StandardScaler(), svm.SVC()), lambda model: model[-1]),
        (GridSearchCV(svm.SVC(), {"C": [1, 2]}), lambda model: model.best_estimator_),
        (BaggingClassifier(svm.NuSVC(), 2, random_state=0), lambda model: model.estimators_[1]),
        (CalibratedClassifierCV(svm.SVC()), lambda m: m.calibrated_classifiers_[0].estimator),
    ],
)
def test_machines_inside_other_estimators_are_replaced_in_a_copy(holder, inner):
    X, y = blobs(90, classes=3, distance=4)
    ours = smo.from_sklearn(holder.fit(X, y))
    assert type(inner(ours)).__module__ == "smo"
    assert type(inner(holder)).__module__.startswith("sklearn")
    assert_same_decisions(ours, holder, X)


def test_what_cannot_be_taken_over_is_refused():
    class Mine(svm.SVC):
        pass

    X, y = blobs(60, classes=3)
    with pytest.raises(TypeError, match="LinearSVC is not"):
        smo.from_sklearn(svm.LinearSVC().fit(X, y))
    with pytest.raises(TypeError, match="Mine is a subclass"):
        smo.from_sklearn(Mine().fit(X, y))
    with pytest.raises(TypeError, match="SVC is already smo's"):
        smo.from_sklearn(smo.SVC().fit(X, y))
    with pytest.raises(NotFittedError, match="Pipeline has no fitted SVM"):
        smo.from_sklearn(make_pipeline(StandardScaler(), svm.SVC()))
    with pytest.raises(ValueError, match="lost a class"):
        smo.from_sklearn(svm.SVC().fit(X, y, sample_weight=1.0 * (y != 0)))


def test_a_patch_reaches_earlier_and_later_imports_and_ends_with_its_block(monkeypatch):
    earlier, original = types.ModuleType("earlier"), svm.SVC
    monkeypatch.setitem(sys.modules, "earlier", earlier)
    exec("from sklearn.svm import SVC, SVC as Reference", vars(earlier))
    fitted = original().fit(*blobs())
    with pytest.raises(KeyError), smo.patch_sklearn():
        with smo.patch_sklearn():
            from sklearn.svm import NuSVR
        assert NuSVR is smo.NuSVR
        assert all(getattr(svm, name) is getattr(smo, name) for name in ESTIMATORS)
        assert (earlier.SVC, earlier.Reference) == (smo.SVC, original)
        assert type(smo.from_sklearn(fitted)) is smo.SVC
        raise KeyError
    assert svm.SVC is earlier.SVC is original


def test_asking_for_a_linear_estimator_says_what_to_use():
    with pytest.raises(ImportError, match=r"smo\.SVC\(kernel='linear'\)"):
        from smo import LinearSVC  # noqa: F401
    with pytest.raises(AttributeError, match=r"smo\.SVR\(kernel='linear'\)"):
        smo.LinearSVR()
    assert not hasattr(smo, "LinearSVC")
