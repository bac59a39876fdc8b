"""Several targets, tags and quantiles, each against a fit of its own."""

import pickle
import time
from argparse import Namespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.metrics import mean_pinball_loss
from sklearn.metrics.pairwise import rbf_kernel

import smo
from problems import scores
from smo._command import predict


def columns(name, count=260, features=6, width=3):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((count, features))
    Y = np.sin(X @ rng.standard_normal((features, width)) / features**0.5)
    Y += 0.2 * rng.standard_normal(Y.shape)
    return X, Y if name.endswith("SVR") else (Y > 0.1).astype(int)


def assert_like_separate_fits(model, X, Y, weights=None):
    together = clone(model).fit(X, Y, weights)
    apart = [clone(model).fit(X, y, weights) for y in Y.T]
    assert together.fit_status_ == 0
    assert together.kkt_gap_ <= model.tol
    assert together.objective_ == pytest.approx(sum(one.objective_ for one in apart), rel=1e-4)
    expected = np.column_stack([scores(one, X) for one in apart])
    np.testing.assert_allclose(scores(together, X), expected, atol=20 * model.tol)
    return together, apart


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR"])
@pytest.mark.parametrize("shape", [(260, 6, 19), (1700, 150, 3)], ids=["many", "wide"])
def test_each_column_is_a_fit_of_its_own(name, shape):
    X, Y = columns(name, *shape)
    weights = np.random.default_rng(1).integers(0, 12, len(X)) / 6
    model, _ = assert_like_separate_fits(getattr(smo, name)(n_jobs=3), X, Y, weights)
    assert model.n_outputs_ == len(model.n_iter_) == len(model.intercept_) == Y.shape[1]
    assert weights[model.support_].all()
    values = rbf_kernel(X, model.support_vectors_, model.gamma_) @ model.dual_coef_.T
    np.testing.assert_allclose(values + model.intercept_, scores(model, X), atol=1e-9)
    alone = clone(model).set_params(n_jobs=1).fit(X, Y, weights)
    np.testing.assert_array_equal(alone.dual_coef_, model.dual_coef_)


@pytest.mark.parametrize("name", ["SVC", "SVR"])
@pytest.mark.parametrize("kernel", ["linear", "precomputed", rbf_kernel])
def test_columns_with_any_kernel(name, kernel):
    X, Y = columns(name)
    X = rbf_kernel(X) if kernel == "precomputed" else X
    model, apart = assert_like_separate_fits(getattr(smo, name)(kernel=kernel, tol=1e-6), X, Y)
    if kernel == "linear":
        np.testing.assert_allclose(model.coef_, np.vstack([one.coef_ for one in apart]), atol=1e-4)
    if name == "SVC":
        np.testing.assert_array_equal(model.predict(X), model.decision_function(X) >= 0)


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 4}])
def test_tags_have_the_probabilities_and_class_weights_of_their_own_fits(class_weight):
    X, Y = columns("SVC", features=50)
    model = smo.SVC(probability=True, class_weight=class_weight, tol=1e-5)
    model, apart = assert_like_separate_fits(model, X, Y)
    expected = np.column_stack([one.predict_proba(X)[:, 1] for one in apart])
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-3)
    np.testing.assert_array_equal(model.class_weight_, [one.class_weight_ for one in apart])
    np.testing.assert_array_equal(model.predict(X), model.decision_function(X) >= 0)


@pytest.mark.parametrize("form", [sp.csr_array, pd.DataFrame, np.ndarray.tolist, lambda Y: Y > 0])
def test_tags_in_any_container(form):
    X, Y = columns("SVC")
    expected = smo.SVC().fit(X, Y).predict(X)
    np.testing.assert_array_equal(smo.SVC().fit(X, form(Y)).predict(X), expected)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_a_constant_tag_is_predicted_as_it_was_given(name):
    X, Y = columns("SVC")
    Y[:, 0], Y[:, 2] = 0, 1
    with pytest.warns(UserWarning, match=r"columns \[0, 2\]"):
        model = getattr(smo, name)(probability=True, class_weight="balanced").fit(X, Y)
    assert (model.predict(X)[:, [0, 2]] == [0, 1]).all()
    np.testing.assert_allclose(model.predict_proba(X[:1])[0, [0, 2]], [0, 1], atol=1e-9)


@pytest.mark.parametrize(
    ("model", "value", "message"),
    [
        (smo.SVC(), 2, "column 1 has 2"),
        (smo.SVR(), np.nan, "row 4, column 1"),
        (smo.SVR(), "a", "must hold numbers"),
        (smo.SVR(quantile=[0.1, 0.9]), 1, "single target"),
        (smo.IncrementalSVR(), 1, "1d array"),
    ],
)
def test_bad_columns_are_named(model, value, message):
    X, Y = columns("SVC")
    Y = Y.astype(object)
    Y[4, 1] = value
    with pytest.raises(ValueError, match=message):
        clone(model).fit(X, Y)


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_a_stopped_fit_of_columns_goes_on_from_a_warm_start(name):
    X, Y = columns(name, features=50)
    model = getattr(smo, name)(max_iter=40, warm_start=True)
    with pytest.warns(UserWarning, match="terminated early"):
        model.fit(X, Y)
    assert model.n_iter_.tolist() == [40] * 3
    steps = model.set_params(max_iter=-1).fit(X, Y).n_iter_.sum()
    assert model.fit(X, Y).n_iter_.sum() < steps / 10
    assert model.fit(X, Y[:, 0]).predict(X).shape == (len(X),)


@pytest.mark.parametrize(
    "model", [smo.SVC(probability=True), smo.SVR(quantile=0.3), smo.SVR(quantile=[0.2, 0.7])]
)
def test_columns_are_saved_whole(model, tmp_path):
    X, Y = columns(type(model).__name__)
    model = clone(model).fit(X, Y[:, 0] if np.ndim(getattr(model, "quantile", 0)) else Y)
    model.save(tmp_path / "model")
    for loaded in (smo.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(scores(loaded, X), scores(model, X))
        assert loaded.get_params() == model.get_params()
    with pytest.raises(ValueError, match="several targets"):
        model.save(tmp_path / "model", format="libsvm")


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
def test_a_quantile_closes_the_duality_gap_of_the_pinball_loss(quantile):
    X, Y = columns("SVR", 600, 2)
    y = Y[:, 0]
    model = smo.SVR(quantile=quantile, C=3, tol=1e-6).fit(X, y)
    values, b = model.predict(X), model.dual_coef_[0]
    norm = b @ rbf_kernel(model.support_vectors_, gamma=model.gamma_) @ b
    primal = norm / 2 + 2 * 3 * len(y) * mean_pinball_loss(y, values, alpha=quantile)
    assert primal == pytest.approx(-model.objective_, rel=1e-5)
    assert np.mean(y < values - 1e-5) <= quantile <= np.mean(y < values + 1e-5)


def test_quantiles_are_those_of_their_own_fits_and_never_cross():
    X, Y = columns("SVR")
    quantiles, far = [0.4, 0.5, 0.6], 3 * X
    model = smo.SVR(quantile=quantiles, C=30, tol=1e-6).fit(X, Y[:, 0])
    apart = [clone(model).set_params(quantile=q).fit(X, Y[:, 0]) for q in quantiles]
    values = np.column_stack([one.predict(far) for one in apart])
    assert (np.diff(values) < -1e-3).any()
    np.testing.assert_allclose(model.predict(far), np.sort(values), atol=1e-4)
    assert (np.diff(model.set_params(quantile=None).predict(far)) >= 0).all()
    assert model.score(X, Y[:, 0]) > 0.5
    assert smo.SVR(quantile=[0.4]).fit(X, Y[:, 0]).predict(X).shape == (len(X), 1)


@pytest.mark.parametrize("quantile", [0, 1, np.nan, [], [0.9, 0.1], [0.5, 0.5], "0.5", [[0.5]]])
def test_bad_quantiles_are_refused(quantile):
    with pytest.raises(ValueError, match="'quantile' parameter"):
        smo.SVR(quantile=quantile).fit([[0], [1]], [0, 1])


def homes(count, seed=0):
    rng = np.random.default_rng(seed)
    size, town = rng.uniform(1, 4, count), rng.choice(["north", "south"], count)
    price = 100 * size + 50 * (town == "north") + 10 * size**2 * rng.standard_normal(count)
    return pd.DataFrame(
        {"size": size, "price": price, "town": town, "sold": np.where(size > 2, "yes", "no")}
    )


def test_train_takes_several_targets_and_shows_none_to_another(tmp_path):
    frame = homes(120)
    frame.loc[:9, "price"] = None
    model = smo.train(frame, target=["price", "sold"], C=10, quiet=True)
    features = frame[["size", "town"]]
    for k, name in enumerate(model.targets_):
        own = smo.train(features, frame[name], C=10, quiet=True)
        np.testing.assert_array_equal(model.predict(frame)[:, k], own.predict(features))
    assert model.score(frame) == model.score(features, frame[["sold", "price"]]) > 0.6
    assert "Target: price" in str(model).replace("'", "")
    model.save(tmp_path / "model")
    by_y = smo.train(features, frame[["price", "sold"]], C=10, quiet=True)
    for other in (smo.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), by_y):
        np.testing.assert_array_equal(other.predict(features), model.predict(frame))
    with pytest.raises(ValueError, match="each once"):
        smo.train(frame, target=["price", "price"])


def test_a_model_of_several_targets_names_its_features():
    frame = homes(40)
    model = smo.train(frame, target=["price", "sold"], C=1, quiet=True)
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (2, ["size", "town"])
    model.fit(frame[["size"]].to_numpy(), frame[["price", "sold"]])
    assert model.n_features_in_ == 1
    assert not hasattr(model, "feature_names_in_")


def test_several_targets_share_max_time_in_every_fit(monkeypatch):
    deadlines = []

    def noting(fit, count, deadline):
        deadlines.append(deadline)
        return fit(count, None)

    monkeypatch.setattr("smo._auto.base.fitted_in_time", noting)
    X, Y = columns("SVR", count=40, width=2)
    began = time.time()
    smo.train(X, Y, C=1, max_time=1e6, quiet=True).fit(X, Y)
    np.testing.assert_allclose(np.subtract(deadlines, began), [5e5, 1e6] * 2, rtol=0.01)


def test_an_array_of_targets_is_in_the_order_of_the_predictions():
    X, Y = columns("SVR", count=60, width=2)
    model = smo.train(np.c_[Y, X], target=[1, 0], C=10, quiet=True)
    before = model.predict(X)
    assert model.score(X, before) == 1
    np.testing.assert_array_equal(model.fit(X, Y[:, [1, 0]]).predict(X), before)


def test_several_targets_are_found_by_position_in_a_table_without_names(tmp_path):
    X, Y = columns("SVR", count=60, features=3, width=2)
    table = np.c_[Y[:, 1], X, Y[:, 0]]
    np.savetxt(tmp_path / "table.csv", table, delimiter=",")
    for source, target in ((table, [4, 0]), (tmp_path / "table.csv", ["5", "1"])):
        smo.train(source, target=target, C=10, quiet=True).save(tmp_path / "model")
        model = smo.load(tmp_path / "model")
        np.testing.assert_array_equal(model.predict(source), model.predict(X))
        assert model.score(source) == model.score(X, Y) > 0.5
        with pytest.raises(ValueError, match="4 columns, but the model takes 3, or 5 with"):
            model.predict(table[:, 1:])


def test_several_targets_may_be_a_slice_of_the_columns():
    frame = homes(40)[["size", "town", "price", "sold"]]
    assert smo.train(frame, target=frame.columns[2:], C=1, quiet=True).targets_ == ["price", "sold"]


def test_each_of_several_targets_gets_the_parameters_of_its_task_and_is_named_in_errors():
    frame = homes(60)
    options = {"quantile": [0.1, 0.9], "class_weight": "balanced", "C": 1, "quiet": True}
    price, sold = smo.train(frame, target=["price", "sold"], **options).models_
    assert price.predict_quantiles(frame).shape == (60, 2)
    assert sold.estimator_.class_weight == "balanced"
    with pytest.raises(ValueError, match="Invalid parameter 'class_weight'"):
        smo.train(frame, target=["price", "size"], **options)
    with pytest.raises(ValueError, match="The target is 'sold'"):
        smo.train(frame.assign(sold=None), target=["price", "sold"], C=1, quiet=True)


def test_quantiles_of_counts_that_look_like_classes_say_what_to_do():
    frame = homes(60).assign(rooms=np.arange(60) % 4)
    with pytest.raises(ValueError, match="give task='regression'"):
        smo.train(frame, target="rooms", quantile=0.9, quiet=True)


def test_the_intervals_of_train_cover_new_rows_and_follow_the_noise(tmp_path):
    frame, new = homes(1000), homes(4000, seed=1)
    # This model all but passes through its training rows.
    options = {"kernel": "laplacian", "C": 100, "epsilon": 0.01, "quiet": True}
    model = smo.train(frame, target="price", quantile=[0.05, 0.95], **options)
    low, high = model.predict_quantiles(new).T
    assert 0.86 < np.mean((low < new["price"]) & (new["price"] < high)) < 0.94
    assert np.mean((high - low)[new["size"] > 3]) > 2 * np.mean((high - low)[new["size"] < 2])
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(smo.load(tmp_path / "model").predict_quantiles(new)[:, 0], low)
    plain = smo.train(frame, target="price", **options)
    np.testing.assert_array_equal(plain.predict(new), model.predict(new))
    assert not hasattr(plain, "predict_quantiles")


def test_the_command_refuses_a_model_of_several_columns(tmp_path):
    smo.SVR().fit(*columns("SVR")).save(tmp_path / "model")
    with pytest.raises(ValueError, match="several targets"):
        predict.run(Namespace(model=tmp_path / "model"))
