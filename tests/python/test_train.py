"""smo.train and smo.plot."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import smo
from problems import blobs, task

matplotlib.use("agg")


def messy(count=300):
    rng = np.random.default_rng(0)
    colour = rng.choice(["red", "green"], count)
    size = rng.standard_normal(count)
    frame = pd.DataFrame(
        {
            "customerId": rng.permutation(count) * 3,
            "code": [f"c{k}" for k in range(count)],
            "colour": colour,
            "size": [f"{1e6 * v:.1f}" for v in size],
            "amount": rng.permutation(5000)[:count],
            "when": pd.date_range("2020-01-01", periods=count),
            "version": 3,
            "label": np.where((colour == "red") ^ (size > 0), "none", "some"),
        }
    )
    frame.loc[:4, "size"], frame.loc[5:9, "colour"], frame.loc[10:11, "label"] = "?", None, None
    return frame


def test_a_messy_frame_gives_a_good_model_and_a_summary(capsys):
    frame = messy()
    model = smo.train(frame, target="label", probability=True)
    shown = capsys.readouterr().out
    assert shown.strip() == str(model)
    for words in (
        "identifier columns: customerId, code\n",
        "constant columns: version",
        "text columns: colour",
        "2 rows without",
        "accuracy: 0.9",
    ):
        assert words in shown
    assert model.score(frame[12:], frame["label"][12:]) > 0.95

    shuffled = frame[frame.columns[::-1]].drop(columns=["code", "label"]).assign(extra=1)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(shuffled), model.predict(frame))
    assert_allclose(model.predict_proba(frame.assign(colour="blue", size=None)).sum(axis=1), 1)
    with pytest.raises(ValueError, match="lacks the column 'size'"):
        model.predict(frame.drop(columns="size"))
    with pytest.raises(ValueError, match="'size' should hold numbers"):
        model.predict(frame.assign(size="big"))


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        (np.arange(300) % 3, "AutoClassifier"),
        (np.arange(300) % 30, "AutoClassifier"),
        (np.arange(300) % 2 + 0.5, "AutoClassifier"),
        (np.arange(300) % 3 + 0.5, "AutoRegressor"),
        (np.random.default_rng(0).poisson(40, 300), "AutoRegressor"),
    ],
)
def test_the_task_is_told_from_the_targets(y, kind):
    X, _ = blobs(300)
    assert type(smo.train(X, y, tune=False, quiet=True)).__name__ == kind
    assert set(smo.train(X, y, task="classification", C=1, quiet=True).predict(X)) <= set(y)


def test_the_units_of_features_and_targets_do_not_matter():
    X, y = task("SVR", 200)
    expected = smo.train(X, y, quiet=True).predict(X)
    X = X * [1e-6, 1e6, 1, 1, 1] + 100
    assert_allclose(
        (smo.train(X, 1e7 * y + 5, quiet=True).predict(X) - 5) / 1e7, expected, atol=0.01
    )


def test_sparse_data_stays_sparse():
    X, y = blobs(200, distance=5)
    wide = sp.hstack([X * [1, 1e5], sp.csr_array((200, 2**28))], "csr")
    model = smo.train(wide, y, quiet=True)
    assert sp.issparse(model.estimator_.support_vectors_)
    assert model.score(wide, y) > 0.95


def test_large_data_is_searched_on_a_subsample_that_keeps_rare_classes():
    X, y = blobs(3000, distance=4)
    X[:6], y[:6] = X[:6] + 20, 2
    model = smo.train(X, y, search_rows=200, quiet=True)
    assert model.search_.classes_.size == 3
    assert model.scores_["rows"] < 220
    assert model.estimator_.shape_fit_[0] == 3000


def test_given_parameters_skip_the_search_and_the_predictor_clones():
    X, y = blobs(distance=5)
    model = smo.train(X, y, kernel="linear", quiet=True)
    assert model.search_ is None
    assert model.estimator_.kernel == "linear"
    assert cross_val_score(model, X, y).mean() > 0.9
    assert smo.train([[0], [1]], ["a", "b"], quiet=True).predict([[0.9]]) == ["b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either as y or as target"),
        ({"target": "labels"}, "no column 'labels'"),
        ({"target": "version"}, "1 class"),
        ({"target": "label", "task": "regression"}, "target of numbers"),
        ({"target": "label", "Cost": 1}, "'Cost'"),
    ],
)
def test_bad_calls_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        smo.train(messy(), **options)


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: make_pipeline(StandardScaler(), m)])
@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_a_surface_rings_the_support_vectors_among_its_samples(name, wrap):
    X, y = task(name, 80, 2, 2)
    inner = getattr(smo, name)()
    ax = smo.plot.decision_surface(wrap(inner).fit(X, y), X)
    (rings,) = (c for c in ax.collections if c.get_label() == "support vector")
    assert_array_equal(rings.get_offsets(), X[np.sort(inner.support_)])


def test_the_heat_map_and_the_convergence_curve_show_the_numbers():
    X, y = blobs(300)
    search = smo.SVCCV({"C": [1, 10], "gamma": [0.1, 1, 10]}).fit(X, y)
    assert_array_equal(
        smo.plot.search_scores(search).images[0].get_array().ravel(),
        search.cv_results_["mean_test_score"],
    )
    gaps = smo.plot.convergence(smo.SVC(), X, y).lines[0].get_ydata()
    assert gaps[0] == 2
    assert gaps[-1] <= 1e-3


def test_large_whole_numbers_are_features_and_ages_are_quantities():
    rng = np.random.default_rng(0)
    prices = rng.integers(100_000, 900_000, (300, 6))
    assert smo.train(prices, prices.sum(axis=1), quiet=True).best_score_ > 0.98
    ages = rng.integers(18, 80, 3000)
    assert isinstance(
        smo.train(ages[:, None] + 0.5, ages, tune=False, quiet=True), smo.AutoRegressor
    )


@pytest.mark.parametrize(
    "column",
    [
        lambda up: up,
        lambda up: pd.array([None, *up[1:]], "boolean"),
        lambda up: np.where(up, 1, np.nan),
        lambda up: pd.Categorical(np.where(up, 20, [10, 30] * 50)),
        lambda up: (
            pd.date_range("2020-01-01", periods=100, tz="CET") + pd.to_timedelta(up * 999, "D")
        ),
        lambda up: [f"{2000 + 20 * u}-01-{1 + k % 28:02}T00:{k // 2:02}" for k, u in enumerate(up)],
        lambda up: ["-", *(up + np.linspace(0, 0.1, 100))[1:]],
    ],
)
def test_every_kind_of_column_is_put_to_use(column):
    y = np.random.default_rng(0).random(100) < 0.5
    frame = pd.DataFrame({"x": column(y)})
    model = smo.train(frame, y, quiet=True)
    assert model.score(frame, y) >= 0.99
    assert_array_equal(
        model.predict(frame.astype(object).to_numpy().tolist()), model.predict(frame)
    )


def test_stray_words_are_refused_and_odd_targets_are_read():
    X, y = task("SVR", 60)
    with pytest.raises(ValueError, match="should hold numbers, but has 'tbd' in row 1"):
        smo.train([["tbd"], *X[1:, :1].tolist()], y)
    assert smo.train(X, ["NA", *map(str, y[1:])], C=1, quiet=True).rows_ == (59, 60)
    assert smo.train(X, [np.nan, *"ab" * 29, "a"], C=1, quiet=True).classes_.tolist() == ["a", "b"]
    assert smo.train(X, pd.cut(y, 2), C=10, quiet=True).score(X, pd.cut(y, 2)) > 0.9
    assert smo.train(X, (y > 0) - 0.5, C=10, quiet=True).score(X, (y > 0) - 0.5) > 0.9
    rare = np.r_[9, (y[1:] > 0)]
    assert smo.train(X, rare, class_weight={9: 3}, quiet=True).estimator_.class_weight_[2] == 3
