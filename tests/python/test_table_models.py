"""What smo.train and the command make of a table's rows, columns and labels. They agree."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import smo
from saved_models import SAVED, UNTIDY
from smo._command import main


def table(count=120, labels=("no", "yes"), seed=0):
    """Classes that lie far apart, in turn."""
    k = np.arange(count) % len(labels)
    a, b = (np.random.default_rng(seed).standard_normal((count, 2)) + 9 * k[:, None]).round(4).T
    return pd.DataFrame({"a": a, "b": b, "y": np.array(labels)[k]})


def train(data, *y, **options):
    target = {} if y else {"target": "y"}
    return smo.train(data, *y, **{"tune": False, "quiet": True, **target, **options})


@pytest.mark.parametrize(
    "labels",
    [
        ("01", "001", "00501"),
        ("1.1", "1.10", "1.2"),
        ("9007199254740992", "9007199254740993", "9007199254740995"),
        ("99999999999999999998", "99999999999999999999"),
        ("+1", "-1"),
        ("+", "-"),
        ("1.0", "2.0"),
        ("0.5", "1.5"),
        ("TRUE", "FALSE"),
    ],
)
def test_labels_come_back_as_written(run, labels):
    (frame := table(labels=labels)).to_csv("t.csv", index=False)
    run("train t.csv model")
    assert run("predict t.csv model").split()[1:] == frame["y"].tolist()
    assert train(frame).predict(frame).tolist() == frame["y"].tolist()


def test_labels_that_look_alike_stay_apart_and_are_named():
    model = train(table(labels=("AA", "Aa", "b")))
    assert model.classes_.tolist() == ["AA", "Aa", "b"]
    assert "look alike: 'AA', 'Aa'" in str(model)


def test_test_labels_are_matched_as_categories_are_or_named(run, capsys):
    table().to_csv("t.csv", index=False)
    run("train --incremental t.csv model")
    table(labels=("no.", "YES")).to_csv("new.csv", index=False)
    assert "Accuracy = 100% (120/120)" in run("predict new.csv model out.csv")
    run("update model new.csv")
    assert smo.load("model").classes_.tolist() == ["no", "yes"]
    table(labels=("no", "ja")).to_csv("new.csv", index=False)
    assert main(["predict", "new.csv", "model"]) == 0
    assert "never saw the label of 60 rows: 'ja'" in capsys.readouterr().err
    with pytest.warns(UserWarning, match="'ja'"):
        assert smo.load("model").score("new.csv") == 0.5
    with pytest.warns(UserWarning, match="new class: 'ja'"):
        assert smo.load("model").partial_fit("new.csv").classes_.tolist() == ["ja", "no", "yes"]
    assert main(["update", "-q", "model", "new.csv"]) == 0
    assert "a new class: 'ja', with 60 rows" in capsys.readouterr().err


@pytest.mark.parametrize("plain", [False, True])
def test_a_mistyped_label_is_named_with_its_id_even_if_another_class_leaves(run, capsys, plain):
    frame = table(60)
    frame.loc[0, "y"] = "early"
    X, y = frame[["a", "b"]], frame["y"]
    if plain:
        smo.IncrementalSVC(max_samples=60).fit(X.to_numpy(), y).save("model")
    else:
        train(frame, incremental=True, max_samples=60).save("model")
    table(3).assign(y=["no", "yse", "no"]).to_csv("new.csv", index=False)
    assert main(["update", "-q", "model", "new.csv"]) == 0
    shown = capsys.readouterr().err
    assert "a new class: 'yse', with 1 row. If that is a mistake, forget these ids: 61." in shown
    run("forget model --ids 61")
    assert smo.load("model").classes_.tolist() == ["no", "yes"]


def test_a_word_is_no_new_class_among_numbers():
    model = smo.AutoClassifier(tune=False, incremental=True).fit([[0], [1]], [0, 1])
    assert model.partial_fit([[2], [3]], ["1.0", "2"], [0, 1, 2]).classes_.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="'two' is no number"):
        model.partial_fit([[2], [3]], ["3", "two"])


def test_a_german_spreadsheet_gives_the_model_of_the_same_table_with_points(run):
    frame = table().assign(y=lambda f: (f["a"] * 300).round(2))
    frame.to_csv("points.csv", index=False)
    frame.to_csv("commas.csv", index=False, sep=";", decimal=",")
    run("train points.csv points")
    assert "Read as numbers like 1234,5: a, b, y" in run("train commas.csv commas")
    assert run("predict points.csv commas") == run("predict commas.csv points")
    assert smo.load("points").score("commas.csv") > 0.95


def test_a_lone_column_keeps_its_decimal_commas(run):
    frame = table()[["a", "y"]]
    frame.loc[3, "a"] = np.nan
    frame[["a"]].to_csv("t.csv", sep=";", decimal=",", index=False, na_rep="NA")
    model = train(frame)
    assert_allclose(model.decision_function("t.csv"), model.decision_function(frame))


def test_every_row_is_accounted_for(run):
    header, *rows = table().to_csv(index=False).splitlines(keepends=True)
    Path("t.csv").write_text("".join(["Title\n", header, ",,\n", *rows, "1,2,\n\n", header, *rows]))
    shown = run("train --incremental t.csv model")
    notes = ["1 line above", "2 empty rows", "1 repeat of the header", "1 row without a target"]
    assert all(note in shown for note in ["on 240 rows", *notes])
    shown = run("update model t.csv")
    assert all(note in shown for note in ["Screened 240 rows", *notes])
    assert "did not score 1 row" in run("predict t.csv model out.csv")
    assert len(Path("out.csv").read_text().split()) == 1 + 241


def test_each_guess_can_be_overruled_on_the_command_line_as_in_python(run):
    frame = table().assign(when="01/02/2024", zip=[10, 20, 30] * 40, note="\xe9", cost="1.200")
    frame.loc[::2, ["when", "cost"]] = "03/04/2024", "2.400"
    frame.to_csv("t.csv", index=False, sep="~", decimal=",", encoding="cp1252")
    reading = {"separator": "~", "decimal": ",", "encoding": "cp1252"}
    flags = " ".join(f"--{name} {value}" for name, value in reading.items())
    columns = "--target y --ignore b,NOTE --kind when=month-first --kind zip=category"
    shown = run(f"train {flags} {columns} t.csv model")
    kinds = {"when": "month-first", "zip": "category"}
    model = train("t.csv", ignore=["b", "NOTE"], kinds=kinds, **reading)
    assert shown.startswith(str(model))
    for line in ["month-first dates: when", "text columns: zip", "Ignored columns: b, note"]:
        assert line in shown
    assert model.preparation_.means[2] == 1800
    expected = model.predict(smo.read_table("t.csv", **reading)).tolist()
    assert run(f"predict {flags} t.csv model").split()[1:] == expected
    assert model.predict({"a": 0, "when": "01/02/2024", "zip": 10, "cost": "2.400"}) == ["no"]
    run(f"train {flags} --kind zip=colour t.csv", fails_with="must be one of number")
    run(f"train {flags} --ignore c t.csv", fails_with="no column 'c'")


def test_a_kind_for_the_target_settles_the_task():
    frame = table(labels=(1, 2, 3))
    assert isinstance(train(frame, kinds={"y": "number"}), smo.AutoRegressor)
    assert train(table(labels=("NA", "x")), kinds={"y": "category"}).classes_.tolist() == [
        "NA",
        "x",
    ]


def test_names_match_exactly_first(run):
    frame = (
        table().rename(columns={"a": "t", "b": "T"}).assign(T=lambda f: -f["T"], Y=[1, 1, 2] * 40)
    )
    frame.to_csv("t.csv", index=False)
    frame[["Y", "y", "T", "t"]].to_csv("swapped.csv", index=False)
    assert "Classes: 1, 2" in run("train --target Y t.csv model")
    assert "Classes: no, yes" in run("train --target y t.csv model")
    assert run("predict swapped.csv model") == run("predict t.csv model")
    with pytest.raises(ValueError, match="lacks the column 'T'"):
        smo.load("model").predict(frame.drop(columns="T"))


def test_columns_without_names_are_matched_by_position(run):
    frame = table()[["y", "a", "b"]]
    frame.to_csv("t.csv", index=False, header=False)
    run("train --target 1 t.csv model")
    model, bare = smo.load("model"), pd.read_csv("t.csv", header=None)
    for X in (bare, bare[[1, 2]], frame, frame[["a", "b"]].to_numpy()):
        assert_array_equal(model.predict(X), frame["y"])
    Path("new.csv").write_text("0,0,\n")
    run("predict new.csv model", fails_with="the target may be there or not")


def test_row_numbers_are_no_feature_to_a_model_without_names(run):
    frame = table().assign(c=0.5)
    X, y = frame[["a", "b", "c"]].to_numpy(), frame["y"]
    model = train(X, y)
    for written in (pd.DataFrame(X), frame[["a", "b", "c"]], frame[["a", "b", "c", "y"]]):
        written.to_csv("t.csv")
        assert_allclose(model.decision_function("t.csv"), model.decision_function(X))
    table().to_csv("bare.csv", index=False, header=False)
    table()[["a", "b"]].to_csv("t.csv")
    run("train bare.csv model")
    run("predict t.csv model", fails_with="may be row numbers")


def test_the_numbers_of_a_file_s_columns_are_names_to_a_dict(run):
    table().to_csv("t.csv", index=False, header=False)
    model = train("t.csv", target="3")
    assert model.decision_function({"2": 9, "1": 0}) == model.decision_function([[0, 9]])


def test_rows_of_words_are_no_header_to_a_model_that_had_none(run):
    Path("t.csv").write_text("x,u,yes\nz,v,no\n" * 9)
    run("train t.csv model")
    for rows, expected in [("x,u\n", ["yes"]), ("x,u\nz,v\n", ["yes", "no"])]:
        Path("new.csv").write_text(rows)
        assert run("predict new.csv model").split()[1:] == expected


@pytest.mark.parametrize("name", ["", "rownames", "X", "id"])
def test_row_numbers_in_a_file_sorted_by_class_are_left_out(tmp_path, name):
    frame = table().assign(y=lambda f: np.sort(f["y"])).rename_axis(name)
    frame.to_csv(tmp_path / "t.csv")
    for data in (tmp_path / "t.csv", frame.reset_index()):
        assert train(data).preparation_.named("number") == ["a", "b"]
    assert (
        len(train(tmp_path / "t.csv", kinds={name or "Unnamed: 0": "number"}).preparation_.means)
        == 3
    )


@pytest.mark.parametrize(
    "numbers", [np.arange(120) + 1001, np.arange(120)[::-1], np.r_[np.nan, 1:120]]
)
def test_row_numbers_may_start_anywhere_and_run_backwards(numbers):
    frame = table().assign(y=lambda f: np.sort(f["y"]), sample=numbers)
    frame.insert(0, "Unnamed: 0", 3 * np.arange(120))
    frame.insert(0, "Unnamed: 0.1", np.arange(120))
    assert train(frame).preparation_.named("number") == ["a", "b"]


@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows[::5],
        lambda rows: rows.sample(frac=1, random_state=0),
        lambda rows: rows.sample(frac=0.4, random_state=0),
        lambda rows: rows.sample(frac=0.4, random_state=0).sort_index(),
        lambda rows: pd.concat([rows, rows[::50]]),
        lambda rows: rows.assign(number=10 * rows["number"] + 5000),
    ],
)
def test_row_numbers_are_told_after_filtering_and_shuffling(change, regress):
    frame = table(400).assign(y=lambda f: np.sort(f["a"] if regress else f["y"]))
    frame.insert(1, "number", np.arange(400) + 1)
    model = train(change(frame).rename(columns={"number": "X"}))
    assert model.preparation_.named("number") == ["a", "b"]


@pytest.mark.parametrize("name", ["index", "level_0", "rowid", "S.No.", "__index_level_0__"])
def test_named_row_numbers_may_be_far_apart_or_start_again(name):
    frame = table().assign(y=lambda f: np.sort(f["y"]))
    for numbers in (np.arange(120) ** 2, np.r_[0:50, 0:70]):
        assert train(frame.assign(**{name: numbers})).preparation_.named("identifier") == [name]


def test_times_and_sorted_measurements_are_no_row_numbers():
    frame = table(400).assign(y=np.arange(400) >= 300, year=np.arange(400) + 1600)
    frame["rent"] = np.sort(np.random.default_rng(0).integers(3000, size=400))
    assert train(frame).preparation_.named("identifier") == []
    law = table(50).assign(x=range(50), y=np.arange(50) ** 2 / 3)
    assert train(law).preparation_.named("identifier") == []


@pytest.mark.parametrize(
    "content",
    [
        "Report\na,b\n1,2\n",
        "weight\n1.5\n2.5\n",
        "Ann\nBob\n",
        "prediction,b,y\n1,2,3\n",
        "prediction\na,b\n1,2\n",
        "prediction,score\nwin,3\n",
        "prediction,score\n1,-3\n",
        "prediction,P(a),P(b)\n1,5,7\n",
        "prediction,P(a),P(b),truth\na,1,0,b\n",
        "labels of pots\nred and blue\n",
        "1\n" * 40_000 + "1 2:3\n",
        "\n1\n",
    ],
    ids=lambda content: content[:25],
)
def test_predictions_overwrite_no_data_that_starts_like_them(run, content):
    table().to_csv("t.csv", index=False)
    Path("t.txt").write_text("1 1:1\n-1 1:-1\n" * 9)
    Path("data").write_text(content)
    for name in ("t.csv", "t.txt"):
        run(f"train {name} model")
        run(f"predict {name} model data", fails_with="would overwrite")
    assert Path("data").read_text() == content


def test_predictions_replace_predictions_and_a_table_s_no_bare_column(run):
    table().to_csv("t.csv", index=False)
    Path("t.txt").write_text("1 1:1\n-1 1:-1\n" * 9)
    for name in ("t.txt", "t.csv"):
        run(f"train -b 1 {name} model")
        for options in ("", "-b 1", ""):
            run(f"predict {options} {name} model {name}.out")
    run("predict t.csv model t.txt.out", fails_with="would overwrite")


def test_a_last_column_that_is_no_target_is_named(run):
    table().assign(source="lab").to_csv("t.csv", index=False)
    run("train t.csv model", fails_with="the last column, 'source'")


def test_quantities_that_look_like_identifiers_are_kept():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"amount": rng.integers(100_000, 900_000, 3000), "z": rng.random(3000)})
    rare = frame["amount"] > frame["amount"].quantile(0.995)
    for X in (frame, frame.to_numpy()):
        assert train(X, rare).preparation_.named("identifier") == []
    assert train(frame.to_numpy(), frame["z"] > 0.5).preparation_.named("identifier") == [0]
    steps = frame[:100].assign(amount=range(100))
    assert train(steps, np.sin(steps["amount"] / 20)).preparation_.named("identifier") == []


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("regress", [False, True])
def test_rows_of_zero_weight_are_absent(form, regress):
    X = np.random.default_rng(0).standard_normal((200, 3))
    y = X[:, 0].copy() if regress else 1.0 * (X[:, 0] > 0)
    expected = train(form(X[5:]), y[5:], tol=1e-9)
    X[:5], y[:5] = -99999, -99999 if regress else 0
    model = train(form(X), y, sample_weight=np.arange(200) >= 5, tol=1e-9)
    assert_allclose(model.predict(form(X[5:])), expected.predict(form(X[5:])), atol=1e-6)
    assert "Gave no weight to 5 rows" in str(model)


def test_a_weight_counts_as_repeated_rows_in_the_preparation():
    frame, counts = table(30), np.arange(30) % 4
    frame.loc[[1, 7], "a"] = np.nan
    weighted = train(frame, sample_weight=counts).preparation_
    repeated = train(frame.loc[frame.index.repeat(counts)]).preparation_
    assert_allclose(weighted.transform(frame), repeated.transform(frame))


def test_class_weights_find_fractional_labels(run):
    frame = table(labels=(0.5, 1.5))
    assert train(frame, class_weight={1.5: 5}).estimator_.class_weight_.tolist() == [1, 5]
    frame.to_csv("t.csv", index=False)
    run("train -w0.5 3 t.csv model")
    assert smo.load("model").estimator_.class_weight_.tolist() == [3, 1]


def test_an_error_names_the_row_as_it_was_given():
    frame = table().astype({"a": object})
    frame.loc[:9, "y"], frame.loc[50, "a"] = None, "tbd"
    with pytest.raises(ValueError, match="'tbd' in row 51"):
        train(frame)


def test_many_categories_stay_sparse_and_mean_the_same():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.char.add("w", rng.integers(200, size=(2000, 30)).astype(str)))
    frame["x"] = rng.standard_normal(2000)
    tracemalloc.start()
    model = train(frame, frame["x"] > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20  # Dense rows alone would take 96 MB.
    new = frame[:50].assign(x=0.0)
    new[0] = "unseen"
    rows = model.preparation_.transform(new).toarray()
    same = (new.to_numpy()[:, None, 1:30] == new.to_numpy()[:, 1:30]).sum(axis=2)
    assert_allclose(rows[:, 1:] @ rows[:, 1:].T, same)


def test_a_plain_estimator_takes_a_table_too(run):
    frame = table()
    smo.IncrementalSVC().fit(frame[["a", "b"]], frame["y"]).save("named")
    smo.IncrementalSVC().fit(frame[["a", "b"]].to_numpy(), frame["y"]).save("bare")
    frame[["b", "a"]].to_csv("swapped.csv", index=False, sep=";", decimal=",")
    frame.to_csv("t.csv", index=False)
    assert "Screened 120 rows" in run("update bare t.csv")
    assert run("predict swapped.csv named").split()[1:] == frame["y"].tolist()
    assert run("predict t.csv bare") == run("predict swapped.csv named")


def test_the_first_release_s_models_read_the_files_that_they_were_trained_on(run):
    """It named a nameless column "column0", the second of t and T "T_1", and bare ones 1, 2, 3."""
    UNTIDY.to_csv("untidy", sep=";", decimal=",")
    UNTIDY.to_csv("bare", header=False, index=False)
    for name in ("untidy", "bare"):
        path = SAVED / "version-1" / f"command-{name}.smo"
        expected = json.loads(path.with_suffix(".json").read_text())
        assert_allclose(smo.load(path).decision_function(name), expected["decision_function"])
        Path("model").write_bytes(path.read_bytes())
        assert "Accuracy" in run(f"predict {name} model out.csv")
        assert np.loadtxt("out.csv", skiprows=1).tolist() == expected["predict"]


@pytest.mark.parametrize("other", ["a", "0.53"])
def test_the_first_release_s_models_take_any_mark_between_semicolons_for_decimal(tmp_path, other):
    model = smo.load(SAVED / "version-1" / "command-untidy.smo")
    name = model.preparation_.named("number")[0]
    frame = UNTIDY[:1].select_dtypes(exclude="float").reindex(columns=UNTIDY.columns)
    scores = []
    for cell in ("1.1690", "1.169", "1,169"):
        frame.assign(**{name: cell}, other=other).to_csv(tmp_path / "t", sep=";")
        scores.append(model.decision_function(tmp_path / "t"))
    assert_array_equal(scores, [scores[0]] * 3)
