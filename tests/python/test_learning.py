"""What smo.train learns from a table, how it judges that, and what it says of it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import f1_score, r2_score, recall_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit

import smo
from smo._auto import budget, search
from smo._auto.likelihood import _inverse_factor
from smo._auto.scores import auc_of, r2_of
from smo._command import main


def train(*data, **options):
    return smo.train(*data, **{"quiet": True, "cv": 2, **options})


def rare(count, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(count) < 0.06
    return rng.standard_normal((count, 3)) + np.outer(y, [1, 1, 0]), np.where(y, "bad", "good")


def steps(count, seed=0):
    """One number and one category of a dozen columns decide."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.lognormal(size=(count, 10))).add_prefix("x")
    frame["shop"], frame["till"] = rng.choice(list("abcd"), (2, count))
    return frame.assign(y=(frame["x3"] < 0.6) ^ (frame["shop"] == "b"))


@pytest.fixture(scope="module")
def stepped():
    return train(steps(400), target="y")


def test_columns_get_weights_and_those_that_matter_are_named(stepped):
    assert (
        stepped.score(steps(500, 1))
        > 0.95
        > 0.85
        > train(steps(400), target="y", C=1).score(steps(500, 1))
    )
    shares = dict(zip(stepped.feature_names_in_, stepped.feature_importances_, strict=True))
    assert shares["x3"] + shares["shop"] > 0.9
    assert sum(shares.values()) == pytest.approx(1)
    assert "on learned columns" in str(stepped)
    assert "Columns that matter: x3" in str(stepped)


def test_a_learned_model_is_saved_whole_and_does_not_depend_on_threads(stepped, tmp_path):
    stepped.save(tmp_path / "model")
    new = steps(50, 1)
    for other in (smo.load(tmp_path / "model"), train(steps(400), target="y", n_jobs=1)):
        assert_array_equal(other.predict_proba(new), stepped.predict_proba(new))
        assert str(other) == str(stepped)
    assert_allclose(stepped.predict_proba(new[7:8]), stepped.predict_proba(new)[7:8], atol=1e-6)


def test_a_fold_learns_its_columns_without_its_held_out_targets(monkeypatch):
    learned, learn = [], search.Search._weights_by_fold

    def noting(*arguments):
        learned.append(learn(*arguments))
        return learned[-1]

    monkeypatch.setattr(search.Search, "_weights_by_fold", noting)
    frame, folds = steps(100), PredefinedSplit(np.arange(100) % 2)
    for y in (frame["y"], frame["y"] ^ (np.arange(100) % 4 == 0)):
        train(frame.assign(y=y), target="y", cv=folds, kernel="laplacian", C=1, tune=True)
    assert_array_equal(learned[0][0], learned[1][0])
    assert not np.allclose(learned[0][1], learned[1][1])


def test_a_rare_class_is_ranked_and_the_summary_owns_up():
    model, (new, truth) = train(*rare(800)), rare(4000, 1)
    assert roc_auc_score(truth, model.decision_function(new)) > 0.8
    probabilities = model.predict_proba(new)
    assert probabilities[:, 0].mean() == pytest.approx(0.06, abs=0.02)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(new))
    assert model.scores_["baseline"] == pytest.approx(np.mean(rare(800)[1] == "good"))
    for words in (
        "for always the commonest class; AUC 0.",
        "bad   recall 0.",
        "Seldom predicts bad",
    ):
        assert words in str(model)


@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": "balanced"},
        {"class_weight": {"bad": 15}},
        {"sample_weight": np.where(rare(600)[1] == "bad", 15, 1)},
        {"scoring": "balanced_accuracy"},
    ],
)
def test_weights_and_scoring_move_the_threshold(options):
    model, (new, truth) = train(*rare(600), **options, kernels=["linear"]), rare(4000, 1)
    assert recall_score(truth, model.predict(new), average=None).min() > 0.55


@pytest.mark.parametrize(
    "search",
    [train, lambda *data, **given: smo.SVRCV(cv=2).fit(*data, **given)],
    ids=["train", "SVRCV"],
)
def test_the_unit_of_the_weights_does_not_change_what_a_search_finds(search):
    X = rare(80)[0]
    y, weights = np.sin(X[:, 0]) + X[:, 1], np.linspace(0.5, 1.5, 80)
    small, large = (search(X, y, sample_weight=unit * weights) for unit in (2.0**-14, 2.0**14))
    assert small.best_params_["C"] == pytest.approx(2**28 * large.best_params_["C"])
    assert small.score(X, y) == pytest.approx(large.score(X, y), abs=1e-3)


def test_a_search_starts_from_the_size_of_the_class_weights():
    small, large = (
        train(*rare(150), class_weight={"bad": 8 * unit, "good": unit}, kernels=["linear"])
        for unit in (1, 2**14)
    )
    assert small.best_params_["C"] == pytest.approx(2**14 * large.best_params_["C"])


def test_class_weights_do_not_flatter_the_precision():
    model = train(*rare(600), class_weight="balanced", kernel="linear")
    bad, good = model.scores_["classes"].values()
    true, false = bad["recall"] * bad["rows"], (1 - good["recall"]) * good["rows"]
    assert bad["precision"] == pytest.approx(true / (true + false))
    assert bad["precision"] < 0.3


def test_f1_is_about_the_rarer_class_and_a_scorer_may_be_a_function():
    model, (new, truth) = (
        train(*rare(600), scoring="f1", kernel="rbf", C=1, tune=True),
        rare(4000, 1),
    )
    assert f1_score(truth, model.predict(new), pos_label="bad") > 0.2
    assert 0.2 < model.best_score_ < 0.6

    def bias(model, X, y):
        return -abs(np.mean(model.predict(X) - y))

    X = new[:100]
    assert -20 < train(X, 1000 + 50 * X[:, 0], scoring=bias, kernels=["linear"]).best_score_ <= 0


@pytest.mark.parametrize(
    ("scoring", "y", "task"),
    [
        ("f1", np.arange(30) / 7, "a regression"),
        ("roc_auc", np.arange(30) / 7, "a regression"),
        ("f1", np.arange(30) % 3, "3 classes"),
        ("r2", ["a", "b"] * 15, "2 classes"),
    ],
)
def test_a_scoring_for_another_task_is_named(scoring, y, task):
    with pytest.raises(ValueError, match=f"'scoring' failed on {task}"):
        train(rare(30)[0], y, scoring=scoring, tune=False)


@pytest.mark.parametrize("tune", [False, True])
def test_many_classes_always_have_probabilities(tune):
    y = np.r_[np.arange(149) % 4, 4]
    X = np.random.default_rng(0).standard_normal((150, 5)) + 4 * np.eye(5)[y]
    model = train(X, y, tune=tune, kernels=["rbf"])
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities[np.arange(150), y].mean() > 0.85
    assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))


def test_auc_agrees_with_scikit_learn_on_ties_and_weights():
    y, ranks, weights = np.random.default_rng(0).integers([2, 5, 3], size=(50, 3)).T
    assert auc_of(y, ranks, weights) == pytest.approx(
        roc_auc_score(y, ranks, sample_weight=weights)
    )


def test_r2_agrees_with_scikit_learn_on_weights_constants_and_huge_values():
    y, guess, weights = 1.0 * np.random.default_rng(0).integers([9, 9, 3], size=(50, 3)).T
    for pair in ((y, guess), (0 * y, guess), (0 * y, 0 * y)):
        assert r2_of(*pair, weights) == pytest.approx(r2_score(*pair, sample_weight=weights))
    assert r2_of(1e200 * y, 1e200 * guess, weights) == pytest.approx(r2_of(y, guess, weights))


def test_groups_stay_in_one_fold_and_are_no_feature():
    rng = np.random.default_rng(0)
    person = np.arange(200) // 5
    frame = pd.DataFrame(rng.standard_normal((40, 4))[person]).assign(y=rng.random(40)[person])
    frame.loc[:2, "y"] = np.nan
    assert train(frame, target="y", C=100, gamma=5, cv=4).best_score_ > 0.8
    assert train(frame, target="y", C=100, gamma=5, groups=person).best_score_ < 0.2
    named = train(frame.assign(person=person), target="y", C=100, gamma=5, groups="person")
    assert named.best_score_ < 0.2
    assert named.predict(frame.drop(columns="y")).shape == (200,)
    with pytest.raises(ValueError, match="a group that it also holds out"):
        train(frame, target="y", groups=person, cv=[(range(0, 200, 2), range(1, 200, 2))])


@pytest.mark.parametrize(
    "given", [{"kernel": "rbf"}, {"C": 3.0}, {"gamma": 0.2}, {"kernel": smo.kernels.RBF(1)}]
)
def test_given_parameters_hold_and_the_rest_are_tuned(given):
    tried = train(*rare(100), tune=True, **given).search_.cv_results_["params"]
    assert all(repr(params | given) == repr(params) for params in tried)
    assert len(set(map(repr, tried))) > 2


def test_kernels_are_not_passed_over_for_want_of_a_search():
    with pytest.raises(ValueError, match="'rbf', which is not among 'kernels'"):
        train(*rare(60), kernels=["linear"], C=1)


def test_skewed_targets_are_predicted_without_bias():
    rng = np.random.default_rng(0)
    X = rng.random((2500, 2))
    y = np.exp(2 * X[:, 0]) * rng.exponential(size=2500)
    assert train(X[:600], y[:600]).predict(X[600:]).mean() == pytest.approx(y.mean(), rel=0.08)


def reviews(count, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(count) < 0.5
    words = rng.choice([a + b for a in "bcdfgh" for b in ("an", "et", "ir", "ox")], (count, 6))
    texts = [
        f"{' '.join(row)}, {'GOOD' if k else 'poor'}!" for row, k in zip(words, y, strict=True)
    ]
    return pd.DataFrame({"review": texts, "y": y})


def dates(count, seed=0):
    rng = np.random.default_rng(seed)
    when = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(80_000, size=count), "h")
    return pd.DataFrame({"when": when, "y": (when.day_of_week >= 5) | (when.hour < 8)})


def gaps(count, seed=0):
    x, chance = np.random.default_rng(seed).random((2, count))
    return pd.DataFrame({"x": np.where(chance < 0.4, np.nan, x), "y": chance < 0.4})


def towns(count, seed=0):
    town = np.random.default_rng(seed).integers(300, size=4 * count)
    return pd.DataFrame({"town": np.char.add("t", town.astype(str)), "y": town % 2})


def reviews_and_numbers(count, seed=0):
    frame, x = reviews(count, seed), np.random.default_rng(seed + 9).random(count)
    return frame.assign(x=x, y=frame["y"] & (abs(x - 0.5) < 0.3))


@pytest.mark.parametrize("make", [reviews, dates, gaps, towns, reviews_and_numbers])
def test_text_calendars_gaps_and_many_categories_are_used(make, tmp_path):
    train(make(300), target="y").save(tmp_path / "model")
    model = smo.load(tmp_path / "model")
    assert model.score(make(300, 1)) > 0.95
    assert model.feature_importances_.min() > 0.1
    assert sp.issparse(model.estimator_.support_vectors_) == (make not in (dates, gaps))


def test_the_summary_puts_the_kernel_of_numbers_and_text_in_words():
    frame = steps(200)[["x3", "shop", "y"]].assign(
        note=["good value", "poor value", "fine"] * 66 + ["", ""]
    )
    shown = str(train(frame, target="y", kinds={"note": "text"}))
    assert "kernel=laplacian + linear for the text, C=" in shown


def test_the_notebook_s_summary_escapes_the_user_s_text():
    X, y = rare(100)
    frame = pd.DataFrame(X, columns=["<i>a", "<i>b", "c"]).assign(**{"<i>y": np.char.add("<i>", y)})
    html = train(frame, target="<i>y", tune=False)._repr_mimebundle_()["text/html"]
    assert "<i>" not in html
    assert all(f"&lt;i&gt;{word}" in html for word in ("a", "y", "bad"))
    assert "AutoClassifier" in smo.AutoClassifier()._repr_html_()


def test_the_plots_show_the_numbers(stepped):
    pytest.importorskip("matplotlib").use("agg")
    new = steps(60, 1)
    bars = smo.plot.importances(stepped, top=2)
    assert [label.get_text() for label in bars.get_yticklabels()] == ["shop", "x3"]
    counts = smo.plot.confusion_matrix(stepped, new).images[0].get_array()
    assert_array_equal(counts, pd.crosstab(new["y"], stepped.predict(new)))
    model = train(new, target="x0", tune=False)
    points = smo.plot.residuals(model, new).collections[0].get_offsets()
    assert_allclose(points.sum(axis=1), new["x0"])


def test_anomalies_need_no_target(run):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((400, 2)) * [1, 1e4], columns=["a", "b"])
    frame["kind"] = rng.choice(["u", "v"], 400)
    frame.loc[:3, "a"] = 9
    model = smo.train(frame, task="anomaly", quiet=True)
    assert (model.predict(frame) < 0).mean() == pytest.approx(0.05, abs=0.005)
    assert (model.predict(frame[:4]) < 0).all()
    assert "nu=0.25" not in str(model)
    assert model.predict({"a": [0, 0], "b": [0, 0], "kind": ["u", "w"]}).tolist() == [1, -1]
    frame.to_csv("t.csv", index=False)
    assert "400 rows, anomalies" in run("train -s one-class --incremental t.csv model")
    run("update model t.csv")
    run("predict t.csv model out.csv")
    assert_allclose(pd.read_csv("out.csv")["score"], model.decision_function(frame), atol=0.01)


@pytest.mark.parametrize("wild", [-99999, 3.4e38])
@pytest.mark.parametrize("incremental", [False, True])
def test_a_wild_cell_hides_no_other_anomaly(wild, incremental):
    X = rare(200)[0]
    X[:2, 0] = wild
    model = smo.train(X, task="anomaly", incremental=incremental, quiet=True)
    assert model.predict([[0, 0, 0], [9, 0, 0], [0, 9, 0], X[0]]).tolist() == [1, -1, -1, -1]


@pytest.mark.parametrize("wild", [[99999], [-3.4e38, 999, 999]])
@pytest.mark.parametrize(
    ("storage", "options"),
    [(np.array, {}), (np.array, {"incremental": True}), (sp.csr_array, {"kernel": "linear"})],
)
def test_a_wild_cell_does_not_spoil_its_column(wild, storage, options, tmp_path):
    X = np.random.default_rng(0).standard_normal((600, 3))
    y = X[:, 0] > 0
    X[: len(wild), 0] = wild
    train(storage(X[:200]), y[:200], tune=False, **options).save(tmp_path / "model")
    model = smo.load(tmp_path / "model")
    assert model.score(storage(X[200:]), y[200:]) > 0.9
    assert "Limited wild cells: 0\n" in str(model)
    assert abs(model.preparation_.transform(storage(X))).max() < 10


@pytest.mark.parametrize(
    ("wild", "options"),
    [
        ([99999], {"kernels": ["laplacian"]}),
        ([99999, -1e30], {"tune": False, "incremental": True}),
        ([-999] * 9, {"tune": False}),
    ],
)
def test_wild_targets_do_not_spoil_a_regression(wild, options):
    X = np.random.default_rng(0).standard_normal((500, 3))
    y = np.sin(X[:, 0]) + X[:, 1]
    y[: len(wild)] = wild
    model = train(X[:200], y[:200], **options)
    assert min(model.score(X[200:], y[200:]), model.scores_["r2"]) > 0.85
    assert f"Gave no weight to {len(wild)} wild target" in str(model)


def test_rare_large_targets_that_a_column_explains_are_learned():
    X = np.random.default_rng(0).standard_normal((300, 2))
    X[:, 1] = np.arange(300) < 10
    y = X[:, 0] + 1000 * X[:, 1]
    model = train(X, y, kernel="linear")
    assert model.score(X, y) > 0.95
    assert "wild" not in str(model)


def test_heavy_tails_rare_flags_and_rare_amounts_are_not_wild():
    rng = np.random.default_rng(0)
    amounts = np.r_[0.01, rng.uniform(5, 900, 9), np.zeros(290)]
    X = np.c_[rng.lognormal(size=(300, 5)), np.arange(300) < 2, amounts]
    assert_allclose(train(X, np.arange(300) % 2, tune=False).preparation_.scales, X.std(axis=0))


def test_a_change_in_a_column_that_never_varied_is_an_anomaly():
    frame = pd.DataFrame(rare(200)[0]).add_prefix("x").assign(status="ok", errors=0, year=2024)
    model = smo.train(frame, task="anomaly", quiet=True)
    usual = frame[:1].assign(x0=0.0, x1=0.0, x2=0.0)
    new = pd.concat([usual.assign(year=2025), usual.assign(status="down"), usual.assign(errors=1)])
    assert model.predict(new).tolist() == [1, -1, -1]


def test_the_command_steers_the_search_and_reports_each_class(run):
    X, y = rare(300)
    pd.DataFrame(X).add_prefix("x").assign(g=np.arange(300) // 3, y=y).to_csv("t.csv", index=False)
    shown = run("train --tune -t linear --scoring roc_auc --cv 2 --groups g t.csv model")
    assert all(words in shown for words in ("roc_auc: 0.", "in the folds: g", "kernel=linear"))
    shown, model = run("predict t.csv model out.csv"), smo.load("model")
    assert f"AUC {roc_auc_score(y, model.decision_function('t.csv')):.4f}" in shown
    assert f"good  recall {np.mean(model.predict('t.csv')[y == 'good'] == 'good'):.3f}" in shown


@pytest.mark.parametrize(("seconds", "rows"), [(1, 2000), (100, 12_000), (1e6, 200_000)])
def test_the_final_fit_takes_as_many_rows_as_time_allows(monkeypatch, seconds, rows):
    class Clock:
        now = 0.0

        def time(self):
            return self.now

    class Fit:
        fit_status_ = 0

        def __init__(self, size, limit):
            clock.now, self.size = clock.now + (size / 2000) ** 2, size

    monkeypatch.setattr(budget, "time", clock := Clock())
    assert budget.fitted_in_time(Fit, 200_000, seconds).size >= rows
    assert clock.now <= seconds


def test_a_time_limit_that_is_too_short_still_gives_a_model_and_says_so():
    model = train(*rare(3000), max_time=1e-6)
    assert "Scored no candidate" in str(model)
    assert "as many as max_time allowed" in str(model)
    assert model.predict_proba(rare(5)[0]).shape == (5, 2)


def test_the_order_of_words_counts_and_so_do_the_words_of_cells_that_mostly_recur():
    lone = [f"note {a}{b} says" for a in "abcdef" for b in "ghij"]
    frame = pd.DataFrame({"text": ["it just says"] * 176 + lone, "y": np.arange(200) % 2})
    frame["text"] += np.where(frame["y"], " dog bites man", " man bites dog")
    new = {"text": ["a dog bites man", "a man bites dog"]}
    assert train(frame, target="y").predict(new).tolist() == [1, 0]


def test_predict_counts_the_cells_that_the_model_cannot_use(run, capsys):
    steps(60).to_csv("t.csv", index=False)
    run("train t.csv model")
    new = steps(9).assign(x1=np.nan)
    new.loc[:1, "shop"] = "z"
    new.to_csv("new.csv", index=False)
    assert main(["predict", "new.csv", "model", "out.csv"]) == 0
    assert "missing cells: x1 (9)\nMet new categories: shop (2)\n" in capsys.readouterr().err


def test_the_summary_of_a_libsvm_file_has_its_indices(run):
    Path("t").write_text("".join(f"{k % 2} 1:5 2:{k % 2 + k / 99}\n" for k in range(30)))
    shown = run("train --tune -t linear t model")
    assert "constant columns: 1\n" in shown
    assert "Columns that matter: 2 100%" in shown


def test_stores_of_kernel_values_change_no_score_of_the_learned_view(monkeypatch):
    scores = []
    for is_expensive in (False, True):
        monkeypatch.setattr("smo._search.trials.is_expensive", lambda *_, v=is_expensive: v)
        model = train(steps(120), target="x0", tol=1e-7)
        scores.append(model.search_.cv_results_["mean_test_score"])
    assert_allclose(*scores, atol=1e-4)


def test_the_inverse_factor_by_halves_is_the_inverse_of_cholesky_s():
    root = np.random.default_rng(0).standard_normal((333, 500))
    matrix = root @ root.T / 500
    expected = np.linalg.inv(np.linalg.cholesky(matrix))
    assert_allclose(_inverse_factor(matrix.astype(np.float32)), expected, atol=1e-4)


@pytest.mark.parametrize("given", [{}, {"C": 0.7}, {"groups": np.arange(1500) // 9}])
def test_a_classifier_of_many_rows_is_calibrated_on_more_than_were_searched(monkeypatch, given):
    sizes, try_costs = [], search.Search.try_costs

    def noting(self, *arguments):
        sizes.extend(len(train) for train, _ in self.judge.splits)
        return try_costs(self, *arguments)

    monkeypatch.setattr(search.Search, "try_costs", noting)
    model = train(*rare(1500), search_rows=200, cv=None, kernels=["linear"], tune=True, **given)
    assert sizes == [pytest.approx(800, rel=0.1)]
    assert model.estimator_.C == model.best_params_["C"] == given.get("C", model.estimator_.C)
    assert model.predict_proba(rare(4000, 1)[0])[:, 0].mean() == pytest.approx(0.06, abs=0.02)


def test_pixels_share_one_scale_and_mixed_units_do_not():
    pixels = 255.0 * (np.random.default_rng(0).random((200, 64)) < np.linspace(0.03, 0.5, 64))
    y, units = np.arange(200) % 2, np.r_[1000, np.ones(63)]
    assert np.ptp(train(pixels, y, tune=False).preparation_.scales) == 0
    assert_allclose(train(pixels * units, y, tune=False).preparation_.scales, units * pixels.std(0))
