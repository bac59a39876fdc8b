"""After any adds and forgets, the model is the one that a fresh fit on the kept rows gives."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import kkt
import smo
from problems import blobs, interrupted, scores, task
from smo._files.notes import add_notes

NAMES = ["SVC", "SVR", "OneClassSVM"]
STRATEGIES = ["resume", "merge"]


def gaussian(A, B):
    return kkt.kernel_values(A, B, "rbf", 0.3)


def incremental(name, **params):
    return getattr(smo, f"Incremental{name}")(**params)


def assert_is_fresh_fit(model, X, y, weights=None, atol=2e-2):
    """X, y and weights hold every sample that ever arrived."""
    ids = model.sample_ids_
    kept = X[ids], y[ids], None if weights is None else weights[ids]
    params = {
        k: v
        for k, v in model.get_params(deep=False).items()
        if k not in ("strategy", "max_samples")
    }
    fresh = getattr(smo, type(model).__name__.removeprefix("Incremental"))(**params)
    fresh.set_params(kernel=getattr(model, "kernel_", model.kernel)).fit(*kept)
    assert model.fit_status_ == 0
    assert model.objective_ == pytest.approx(fresh.objective_, rel=atol / 100, abs=atol / 100)
    if hasattr(model, "classes_"):
        assert_array_equal(model.classes_, fresh.classes_)
    assert_allclose(scores(model, X), scores(fresh, X), atol=atol)
    ever = np.zeros(len(y))
    ever[ids] = 1 if weights is None else weights[ids]
    assert kkt.gap(model, X, y, ever) <= model.tol


@seed(0)
class Stream(RuleBasedStateMachine):
    @initialize(
        name=st.sampled_from(NAMES),
        kernel=st.sampled_from(["rbf", "laplacian", "poly", gaussian]),
        strategy=st.sampled_from(STRATEGIES),
        window=st.sampled_from([None, None, 12, 150]),
        sparse=st.booleans(),
        balanced=st.booleans(),
        number=st.integers(0, 1000),
    )
    def begin(self, name, kernel, strategy, window, sparse, balanced, number):
        self.model = incremental(
            name, kernel=kernel, strategy=strategy, max_samples=window, coef0=1, tol=1e-7
        )
        if name == "SVC":
            self.model.set_params(
                decision_function_shape="ovo", class_weight="balanced" if balanced else {2: 3}
            )
        self.name, self.rng, self.sparse = name, np.random.default_rng(number), sparse
        self.X, self.y, self.weights, self.ids = np.empty((0, 30)), np.empty(0), np.empty(0), []

    @rule(
        count=st.sampled_from([1, 1, 3, 20, 120]),
        classes=st.sampled_from([[1], [1, 2], [0, 1, 2], [3]]),
        weighted=st.booleans(),
    )
    def add(self, count, classes, weighted):
        y = self.rng.choice(classes, count).astype(float)
        X = self.rng.random((count, 30)) * (self.rng.random((count, 30)) < 0.05)
        X[:, :2] = self.rng.standard_normal((count, 2)) + y[:, None]
        weights = self.rng.uniform(0.5, 2, count) if weighted else np.ones(count)
        if self.name == "SVR":
            y += 0.3 * self.rng.standard_normal(count)
        self.model.partial_fit(sp.csr_array(X) if self.sparse else X, y, sample_weight=weights)
        self.ids = [*self.ids, *range(len(self.y), len(self.y) + count)][
            -(self.model.max_samples or 0) :
        ]
        self.X, self.y, self.weights = (
            np.r_[self.X, X],
            np.r_[self.y, y],
            np.r_[self.weights, weights],
        )

    @precondition(lambda self: self.ids)
    @rule(which=st.sampled_from(["one", "some", "support", "class", "all"]))
    def forget(self, which):
        gone = {
            "one": self.rng.choice(self.ids, 1),
            "some": self.rng.choice(self.ids, 1 + len(self.ids) // 4),
            "support": self.model.support_[:2],
            "class": [i for i in self.ids if self.y[i] == self.y[self.ids[0]]],
            "all": self.ids,
        }[which]
        self.model.forget(gone)
        self.ids = [i for i in self.ids if i not in set(gone)]

    @rule()
    def pickle(self):
        self.model = pickle.loads(pickle.dumps(self.model))

    @rule(value=st.sampled_from([0.3, 0.7]))
    def change_a_parameter_and_add(self, value):
        self.model.set_params(**{"nu" if self.name == "OneClassSVM" else "C": value})
        self.add(1, [1], False)

    @invariant()
    def equals_a_fresh_fit(self):
        if len(self.y) == 0:
            return
        assert self.model.sample_ids_.tolist() == self.ids
        labels = np.unique(self.y[self.ids])
        if not self.ids:
            with pytest.raises(NotFittedError):
                self.model.predict(self.X)
        elif self.name == "SVC" and len(labels) == 1:
            assert_array_equal(self.model.predict(self.X), labels[0])
        else:
            if self.name == "SVC" and self.model.class_weight != "balanced":
                self.model.class_weight = (
                    {2: 3} if 2 in labels else None
                )  # SVC refuses absent ones.
            assert_is_fresh_fit(self.model, self.X, self.y, self.weights, atol=1e-3)
            if self.name == "SVC" and self.model.class_weight is None:
                self.model.class_weight = {2: 3}


TestStream = pytest.mark.filterwarnings("ignore:All targets lie")(Stream.TestCase)
TestStream.settings = settings(
    max_examples=60,
    stateful_step_count=15,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_noisy_xor_in_batches_is_the_batch_model(strategy):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, 2))
    y = (X[:, 0] * X[:, 1] + 0.3 * rng.standard_normal(600)) > 0
    model = smo.IncrementalSVC(strategy=strategy, C=10)
    for batch in np.split(np.arange(600), 10):
        model.partial_fit(X[batch], y[batch])
    assert model.gamma_ == pytest.approx(1 / (2 * X[:60].var()))
    assert_is_fresh_fit(model, X, y)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", NAMES)
def test_updates_of_a_large_model_in_float32(name, kernel, strategy):
    X, y = task(name, 4000)
    X += 1e4 if name != "OneClassSVM" else 3
    model = incremental(name, kernel=kernel, strategy=strategy).fit(X[:3000], y[:3000])
    if name == "SVC":
        model.set_params(decision_function_shape="ovo")
    for start in range(3000, 4000, 250):
        model.partial_fit(X[start : start + 250], y[start : start + 250]).forget(
            range(start - 3000, start - 2900)
        )
    assert_is_fresh_fit(model, X, y)


@pytest.mark.parametrize("name", NAMES)
def test_errors_do_not_drift_over_ten_thousand_updates(name):
    X, y = task(name, 10_250, features=3, classes=2)
    model = incremental(name, max_samples=250).fit(X[:250], y[:250])
    for k in range(250, len(y)):
        model.partial_fit(X[k : k + 1], y[k : k + 1])
    assert_is_fresh_fit(model, X, y)
    assert model.kkt_gap_ == pytest.approx(
        kkt.gap(model, X, y, np.arange(len(y)) >= 10_000), abs=1e-7
    )
    assert len(pickle.dumps(model)) < 40_000


def test_samples_that_meet_kkt_come_and_go_without_optimisation():
    X, y = blobs(500, distance=4)
    model = smo.IncrementalSVC().fit(X, y)
    coefficients = model.dual_coef_
    easy = np.flatnonzero((2 * y - 1) * model.decision_function(X) > 1.05)[:7]
    assert model.partial_fit(X[easy], y[easy]).last_update_ == (7, 0, 0, 0, 0, False)
    assert model.forget(easy).last_update_ == (0, 0, 7, 0, 0, False)
    assert_array_equal(model.dual_coef_, coefficients)

    before = set(model.support_)
    update = model.partial_fit(X[easy], np.r_[1 - y[easy][:2], y[easy][2:]]).last_update_
    assert (update.screened, update.violated, update.optimised) == (7, 2, True)
    assert update.support_gained == len(set(model.support_) - before) >= 2
    assert update.support_lost == len(before - set(model.support_))


def test_merge_takes_the_batchs_own_model_when_no_old_sample_violates_it():
    model = smo.IncrementalSVC(kernel="linear", C=100, strategy="merge").fit([[-5], [5]], [0, 1])
    assert model.partial_fit([[-1], [1]], [0, 1]).support_.tolist() == [2, 3]
    assert model.n_iter_.sum() == 0


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("is_support", [False, True])
def test_a_forgotten_row_leaves_no_trace(is_support, storage):
    X, y = blobs(200, 3, distance=4)
    model = smo.IncrementalSVC(gamma=0.3).fit(storage(X), y)
    row = next(i for i in range(200) if (i in model.support_) == is_support)
    assert X[row].tobytes() in pickle.dumps(model)
    model.forget(row)
    assert X[row].tobytes() not in pickle.dumps(model)
    assert not np.isin(X[row], kkt.dense(model._learning.kept.samples.data())).any()


def test_gamma_waits_for_rows_that_differ():
    model = smo.IncrementalSVC().partial_fit([[1, 2]], ["a"]).partial_fit([[1, 2]], ["b"])
    model.partial_fit([[5, 0]], ["b"]).partial_fit([[90, 90]], ["a"])
    assert model.gamma_ == pytest.approx(1 / (2 * np.var([1, 2, 1, 2, 5, 0])))


@pytest.mark.parametrize("name", NAMES)
def test_gamma_follows_a_slow_signal_until_the_samples_are_enough(name):
    times = np.arange(2100)
    X = np.c_[np.sin(times / 20), np.sin(times / 31)]
    y = X[:, 0] * X[:, 1] > 0.1
    model, gammas = incremental(name), []
    for k in times:
        gammas.append(model.partial_fit(X[k : k + 1], y[k : k + 1]).gamma_)
        if k == 20:
            model = pickle.loads(pickle.dumps(model))
        if k in (31, 63, 300):
            assert_is_fresh_fit(model, X[: k + 1], y[: k + 1])
    assert gammas[1] > 100 * gammas[-1]
    assert 0.8 < gammas[-1] * 2 * X.var() < 1.25
    assert set(np.flatnonzero(np.diff(gammas)) + 2) <= {2**k for k in range(12)}
    assert model.partial_fit(np.r_[X, X] * 9, np.r_[y, y]).gamma_ == gammas[-1]


def test_gamma_follows_a_slow_signal_that_comes_in_large_batches():
    X = np.linspace(0, 1, 4000)[:, None]
    model = smo.IncrementalSVR()
    for batch in np.split(X, 4):
        model.partial_fit(batch, batch[:, 0])
    assert model.gamma_ == pytest.approx(1 / X.var())


def test_gamma_is_final_after_a_large_fit_and_not_after_a_small_one():
    X, y = blobs(1000)
    large, small = (smo.IncrementalSVC().fit(X[:size], y[:size]) for size in (1000, 999))
    assert large.partial_fit(9 * X, y).gamma_ == pytest.approx(1 / (2 * X.var()))
    small.partial_fit(9 * X, y)
    assert small.gamma_ == pytest.approx(1 / (2 * np.r_[X[:999], 9 * X].var()))
    assert_is_fresh_fit(small, np.r_[X[:999], 9 * X], np.r_[y[:999], y])


@pytest.mark.parametrize(
    "model", [smo.IncrementalSVC(), smo.AutoClassifier(tune=False, incremental=True)], ids=repr
)
def test_a_classifiers_third_argument_is_classes_as_in_scikit_learn(model):
    X, y = blobs(30, classes=3)
    expected = clone(model).fit(X[:3], y[:3]).partial_fit(X, y).partial_fit(X[:1], y[:1])
    model.partial_fit(X[:3], y[:3], [0, 1, 2]).partial_fit(X, y, np.unique(y))
    model.partial_fit(X[:1], y[:1], classes=[7, 8])
    assert_array_equal(model.decision_function(X), expected.decision_function(X))
    for size, weights in [(30, np.ones(30)), (30, 1 + y % 2), (30, 2), (1, [5]), (2, [1.0, 0.0])]:
        with pytest.raises(ValueError, match=r"looks like weights.*sample_weight="):
            model.partial_fit(X[:size], y[:size], weights)


def test_a_model_fitted_on_dense_rows_widens_for_libsvms_data():
    X, y = blobs(60, 3)
    X[:30, 2] = 0
    model = smo.IncrementalSVC(gamma=1).fit(X[:30, :2], y[:30])
    add_notes(model, index_base=1)
    assert_is_fresh_fit(model.partial_fit(X[30:], y[30:]), X, y)


def test_a_callable_kernel_learns_and_forgets_strings():
    def shared(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    words = ["abc", "abd", "xyz", "wxy", *["ab"] * 20, "mno", "mnp"]
    model = smo.IncrementalSVC(kernel=shared, C=10).fit(words[:24], [0, 0, 1, 1] + [0] * 20)
    model.forget([0]).partial_fit(words[24:], [2, 2])
    assert model.predict(["bad", "zyx", "nom"]).tolist() == [0, 1, 2]


def test_a_failed_update_leaves_everything_as_it_was():
    X, y = blobs(300, 20)
    model = smo.IncrementalSVC(max_samples=400_000, gamma=1).fit(X, y).forget([3])
    before = pickle.dumps(model)
    for call, message in [
        (lambda: model.partial_fit(X * np.nan, y), "NaN"),
        (lambda: model.partial_fit(X[:, :3], y), "3 features"),
        (lambda: model.partial_fit(X, y.astype(str)), "mixes text with numbers"),
        (lambda: model.partial_fit(X, y + 0.5), "continuous"),
        (lambda: model.forget([1, 300]), "id 300"),
        (lambda: model.forget([3]), "id 3"),
        (lambda: model.forget([-1]), "id -1"),
        (lambda: model.forget([True]), "whole numbers"),
        (lambda: copy.copy(model).set_params(gamma=2).forget([1]), "kernel has changed"),
        (lambda: smo.IncrementalSVC(kernel="precomputed").fit(X, y), "precomputed"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    large = blobs(300_000, 20, 3, distance=0.1)
    interrupted(lambda: model.partial_fit(*large))
    assert pickle.dumps(model) == before
    assert_is_fresh_fit(model.partial_fit(X, y), np.r_[X, X], np.r_[y, y])


@pytest.mark.parametrize("number", range(20))
def test_the_bias_is_the_fresh_fits_when_every_coefficient_is_at_a_bound(number):
    X, y = blobs(40, seed=number)[0], np.arange(40) % 4 == 0
    model = smo.IncrementalSVC(C=0.01, gamma=0.5, class_weight="balanced")
    assert_is_fresh_fit(model.fit(X[:30], y[:30]).partial_fit(X[30:], y[30:]), X, y, atol=1e-6)


def test_a_callable_sees_neither_wiped_rows_nor_another_type():
    X, y = blobs(60)
    table = X @ X.T

    def by_number(A, B):
        assert min(A.min(), B.min()) > 0
        return table[np.ix_(A[:, 0] - 1, B[:, 0] - 1)]

    numbers = np.arange(1, 61)[:, None]
    model = smo.IncrementalSVC(kernel=by_number).fit(numbers, y)
    for _ in range(3):
        model.forget(iter(model.support_[:1]))
    assert_is_fresh_fit(model, numbers, y)
