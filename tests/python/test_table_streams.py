"""Table models that learn and forget."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import smo


def visits(first, count=60):
    """The shop decides. Each batch has its own shops, clients and words."""
    k = np.arange(count)
    return pd.DataFrame(
        {
            "client": [f"client{first + j // 2}x" for j in k],
            "shop": [f"shop{first + j % 4}x" for j in k],
            "x": np.random.default_rng(first).random(count),
            "y": np.where(k % 2, "yes", "no"),
        }
    )


def train(frame, **options):
    options = {"tune": False, "key": "client", "cv": 2, **options}
    return smo.train(frame, target="y", incremental=True, quiet=True, **options)


def stored(model):
    model.save("model")
    return Path("model").read_bytes() + pickle.dumps(model)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("tune", [False, True])
def test_new_categories_are_learned(tune):
    model = train(visits(0), tune=tune).partial_fit(visits(100))
    assert model.score(pd.concat([visits(0), visits(100)])) == 1


@pytest.mark.parametrize(
    ("values", "kinds"),
    [(["a", "b"], None), ([False, True], None), ([0, 1], {"shop": "category"})],
)
def test_a_category_that_was_constant_in_the_first_batch_is_learned(values, kinds):
    first = visits(0).assign(shop=values[0], y=["no"] * 55 + ["yes"] * 5)
    later = visits(100).assign(shop=values * 30)
    assert train(first, kinds=kinds).partial_fit(later).score(later) == 1


@pytest.mark.parametrize("kernel", ["rbf", lambda A, B: A @ B.T])
def test_learning_and_forgetting_categories_is_exact(kernel):
    options = {"kernel": kernel, "gamma": 0.5, "tol": 1e-8, "ignore": ["x"]}
    batches = [visits(0), visits(100).assign(shop=[f"s{k % 50}" for k in range(60)]), visits(200)]
    model = train(batches[0], **options).partial_fit(batches[1]).partial_fit(batches[2])
    for kept in (batches, batches[1:]):
        fresh, new = train(pd.concat(kept), **options), pd.concat(batches)
        assert_allclose(model.decision_function(new), fresh.decision_function(new), atol=1e-5)
        model.forget(model.sample_ids_[:60])


def test_rows_become_sparse_when_their_categories_grow_many():
    many = visits(100, 200).assign(shop=[f"s{k % 100}" for k in range(200)])
    model = train(visits(0), C=10).partial_fit(many)
    assert model.preparation_.sparse
    assert model.score(pd.concat([visits(0), many])) == 1


@pytest.mark.parametrize("how", ["ids", "keys", "window"])
def test_nothing_of_forgotten_rows_stays_in_a_file(how):
    first, later = visits(0).assign(note="plain words"), visits(100).assign(note="other words")
    first.loc[:3, ["note", "y"]] = "secretword", "secretclass"
    window = {"max_samples": 60} if how == "window" else {}
    model = train(first, tune=True, kinds={"note": "text"}, **window)
    rows = model.preparation_.transform(first).toarray()
    traces = [b"secretword", b"secretclass", b"shop1x", b"client3x", rows[5, 0].tobytes()]
    assert all(trace in stored(model) for trace in traces)
    model.partial_fit(later)
    if how != "window":
        model.forget(range(60)) if how == "ids" else model.forget(keys=first["client"])
    assert [trace for trace in traces if trace in stored(model)] == []
    assert smo.load("model").sample_ids_.tolist() == list(range(60, 120))
    assert smo.load("model").score(later) == 1


def test_ids_count_the_rows_as_given_and_a_mistake_changes_nothing():
    frame = visits(0)
    frame.loc[[0, 5], "y"] = None
    model = train(frame).partial_fit(frame[:8].assign(client=list("abcdefgh")))
    model.forget([5, 6, 61]).forget(keys="g")
    assert sorted(set(range(68)) - set(model.sample_ids_)) == [0, 5, 6, 60, 61, 65, 66]
    before = pickle.dumps(model)
    for mistake, message in [
        (lambda: model.forget([7, 6]), "No kept row has id 6"),
        (lambda: model.forget(keys=["h", "b"]), "No kept row has the key 'b'"),
        (lambda: model.forget("h"), "whole numbers"),
        (lambda: model.partial_fit(visits(9).assign(x="much")), "should hold numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            mistake()
    assert pickle.dumps(model) == before


def test_a_model_can_forget_every_row_and_learn_again():
    train(visits(0), ignore=["x"]).forget(range(60)).save("model")
    assert "on 0 rows" in str(smo.load("model"))
    with pytest.raises(ValueError, match="keeps no rows"):
        smo.load("model").predict(visits(0))
    assert smo.load("model").partial_fit(visits(100), classes=["no", "yes"]).score(visits(100)) == 1


def test_a_tuned_model_survives_an_update_that_unbalances_its_classes():
    y = np.arange(103) % 2 | (np.arange(103) >= 100)
    X = np.random.default_rng(0).standard_normal((103, 2)) + 9 * y[:, None]
    model = smo.train(X[:100], y[:100], incremental=True, quiet=True)
    assert model.partial_fit(X[100:], y[100:]).score(X, y) == 1


def test_the_command_forgets_by_id_and_by_key(run):
    visits(0).to_csv("t.csv", index=False)
    run("train --incremental --key client t.csv model")
    assert "Forgot 4 rows, and keeps 56" in run("forget model --keys client3x client4x")
    assert b"client3x" not in Path("model").read_bytes()
    assert "keeps 55" in run("forget model --ids 0")
    run("forget model --ids 0", fails_with="No kept row has id 0")
    run("train t.csv model")
    run("forget model --ids 0", fails_with="train it with --incremental")


def test_a_key_is_found_whether_or_not_a_gap_made_its_column_fractional(run):
    visits(0).assign(client=[None, *range(1, 60)]).to_csv("first.csv", index=False)
    visits(0).assign(client=[*range(59), "008"]).to_csv("more.csv", index=False)
    run("train --incremental --key client first.csv model")
    run("update model more.csv")
    assert "Forgot 2 rows" in run("forget model --keys 8")
