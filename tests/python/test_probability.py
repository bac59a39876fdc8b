import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss

import smo
from problems import blobs


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("seed", range(20))
def test_probability_never_falls_as_the_score_rises(name, seed):
    X, y = blobs(40, 5, seed=seed, distance=0.3)
    model = getattr(smo, name)(probability=True, random_state=seed).fit(X, y)
    assert (np.diff(model.predict_proba(X)[np.argsort(model.decision_function(X)), 1]) >= 0).all()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "params", [{}, {"C": 100, "gamma": 1}, {"kernel": "linear"}, {"solver": "platt"}], ids=str
)
def test_calibration_is_out_of_fold(classes, params):
    """The second setting memorises its training data, on which it would look certain."""
    X, y = blobs(3000, 6, classes, distance=2)
    ours = smo.SVC(probability=True, **params).fit(X[:800], y[:800])
    plain = sklearn.svm.SVC(**{k: v for k, v in params.items() if k != "solver"})
    reference = CalibratedClassifierCV(plain, ensemble=False).fit(X[:800], y[:800])
    found = ours.predict_proba(X[800:])
    assert_allclose(found.sum(axis=1), 1)
    assert log_loss(y[800:], found) < log_loss(y[800:], reference.predict_proba(X[800:])) + 0.04
    assert_allclose(ours.predict_log_proba(X[800:]), np.log(found))


def test_coupling_minimises_the_disagreement_with_the_pairs():
    X, y = blobs(200, 3, 4)
    model = smo.SVC(probability=True, decision_function_shape="ovo").fit(X, y)
    r = 1 / (1 + np.exp(model.probA_ * model.decision_function(X[:1])[0] + model.probB_))
    i, j = np.triu_indices(4, 1)
    best = minimize(
        lambda p: (((1 - r) * p[i] - r * p[j]) ** 2).sum(),
        np.full(4, 0.25),
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-14,
    )
    assert_allclose(model.predict_proba(X[:1])[0], best.x, atol=1e-6)


@pytest.mark.parametrize("sizes", [(1, 1), (1, 30), (2, 2), (2, 3, 40), (1, 1, 1)])
def test_tiny_classes_work(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 5.0 * y[:, None] + np.random.default_rng(0).standard_normal((len(y), 2)) / 4
    found = smo.SVC(probability=True, C=10).fit(X, y).predict_proba(X)
    assert_allclose(found.sum(axis=1), 1)
    assert (found[y == 0, 0].min() > found[y == 1, 0].max()) and (found > 0).all()


def test_the_seed_chooses_the_folds_and_leaves_the_model_alone():
    X, y = blobs(200)
    first, again, other = (smo.SVC(probability=True, random_state=s).fit(X, y) for s in (1, 1, 2))
    assert_array_equal(first.predict_proba(X), again.predict_proba(X))
    assert first.probA_ != other.probA_
    assert_array_equal(first.dual_coef_, smo.SVC().fit(X, y).dual_coef_)
