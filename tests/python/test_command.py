"""The smo command."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

import smo
from problems import blobs

X, Y = blobs(120, 4, 3, distance=3)
X = X.round(3)
ROWS = [["size", "weight", "colour", "Kind"]] + [
    [f"{a}", f"{b}" if k != 5 else "", "red" if c > 0 else "blue", ["ant", "bee", "=cow"][label]]
    for k, ((a, b, c, _), label) in enumerate(zip(X, Y, strict=True))
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)


@pytest.fixture(autouse=True)
def data(run):
    dump_svmlight_file(X, Y, "data", zero_based=False)
    Path("table.csv").write_text(CLEAN)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-t 1 -d 2 -r -1e-1 -c 3 -h 0",
        "-s 4 -n 0.4 -m 10",
        "-t 0 -w0 5 -w2 0.2",
        "-s 3 -p 0.3 -g 0.1",
        "-s 4",
    ],
)
@pytest.mark.parametrize("format", ["smo", "libsvm"])
def test_train_and_predict_give_libsvms_result(run, flags, format):
    run(f"train {flags} -e 1e-7 data --format {format} model")
    shown = run("predict data model out")
    expected = svmutil.svm_predict(Y, X, svmutil.svm_train(Y, X, f"-q -e 1e-7 {flags}"), "-q")
    assert_allclose(np.loadtxt("out"), expected[0], atol=1e-4)
    assert float(shown.split("= ")[1].split()[0].rstrip("%")) == pytest.approx(
        expected[1]["-s 3" in flags or "-s 4" in flags], rel=1e-3
    )


def test_probabilities_cross_validation_info_and_precomputed_kernels(run):
    assert "support vectors" in run("train -b 1 data")
    lines = run("predict -b 1 data data.model").splitlines()
    assert lines[0] == "labels 0 1 2"
    assert_allclose(np.loadtxt(lines[1:])[:, 1:].sum(axis=1), 1, atol=1e-5)
    assert "Classes: 0, 1, 2" in run("info data.model")
    for source in ("data", "table.csv"):
        assert 60 < float(run(f"train -v 4 {source}").split("= ")[1].rstrip("%\n")) < 100
    dump_svmlight_file(np.c_[1:121, X @ X.T], Y, "gram")
    run("train -t 4 --format libsvm gram")
    run("train -t linear data")
    assert run("predict gram gram.model") == run("predict data data.model")


def test_a_tidy_and_an_untidy_data_file_agree(run):
    run("train data")
    Path("untidy").write_bytes(
        b"\xef\xbb\xbf# note\r\n"
        + Path("data").read_bytes().replace(b"\n", b" # x\r\n\r\n").rstrip()
    )
    assert run("predict untidy data.model") == run("predict data data.model")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:1\n\n2 1:nan\n", "bad: line 3: a value is NaN"),
        ("1 0.5 0.3\n2 1 1\n", "line 1: expected 'label index:value"),
        ("1 1:1\n2 1:1\n1 2:1 1:1\n", "line 3"),
        ("1.5 1:1\n1.7 1:2\n", "line 1: the label 1.5"),
        ("", "empty"),
        ("1,3 1:0.5\n2,3 1:1\n", "line 1: it has several labels"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "'total' row"),
        ("a,b\n\xe9,1\n", "line 2: it is not UTF-8"),
        ('a,b\n"1,200",x\n"3,400",y\n', "column 'a' has '1,200' in row 1"),
    ],
)
def test_bad_data_is_named_by_file_line_and_cause(run, content, message):
    Path("bad").write_bytes(content.encode("latin-1"))
    run("train bad", fails_with=message)
    assert not Path("bad.model").exists()


def test_the_model_remembers_where_indices_start(run):
    dump_svmlight_file(X, Y, "zero")
    run("train data")
    run("train zero")
    assert run("predict zero zero.model") == run("predict data data.model")
    run(
        "predict zero data.model",
        fails_with="line 1: it has index 0, and the model's indices start at 1",
    )
    run("predict data zero.model", fails_with="run from 1 to 4, and the model's from 0 to 3")


def test_mistakes_are_explained_and_harm_nothing(run):
    run("train data data", fails_with="overwrite the data")
    run("train missing", fails_with="missing: No such file")
    run("train --scoring f1 data", fails_with="--scoring is for a table, or for --tune")
    run("train -w9 2 data", fails_with="label '9'")
    run("train table.csv --target price", fails_with="no column 'price'")
    run("predict data data", fails_with="not a sound model")
    run("train data")
    run("update data.model data", fails_with="--incremental")
    run("predict -b 1 data data.model", fails_with="-b 1")


VARIANTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": CLEAN.replace("bee\n", "bee\n\n,,,\n"),
    "a title": "Animals of 2026\n\n" + CLEAN,
    "no header": CLEAN.split("\n", 1)[1],
    "letter case": CLEAN.replace("red", "Red", 3),
    "NA": CLEAN.replace(",,", ",NA,"),
    "question marks": CLEAN.replace(",,", ",?,"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_table_as_people_save_it_gives_the_clean_result(run, name):
    Path("variant.csv").write_bytes(VARIANTS[name].encode())
    run("train table.csv clean --target KIND")
    run("train variant.csv other")
    expected = run("predict table.csv clean")
    assert run("predict variant.csv other") == run("predict variant.csv clean") == expected


def test_predictions_for_a_table_are_a_csv_in_which_labels_stay_text(run):
    assert "Cross-validated accuracy" in run("train --tune -b 1 table.csv model")
    assert "Accuracy = " in run("predict -b 1 table.csv model out.csv")
    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    assert header == ["prediction", "P('=cow)", "P(ant)", "P(bee)"]
    assert {row[0] for row in rows} == {"ant", "bee", "'=cow"}
    assert len(rows) == len(Y)
    Path("new.csv").write_text("COLOUR,size,weight\ngreen,0.1,\n")
    assert len(run("predict new.csv model").splitlines()) == 2


@pytest.mark.parametrize("options", ["-g 0.25", "--tune"])
def test_update_adds_rows_with_new_features_and_classes(run, options):
    lines = Path("data").read_text().splitlines(keepends=True)
    later = "".join(lines[60:]) + "7 1:9 6:1\n7 1:8 6:1\n"
    Path("first").write_text("".join(lines[:60]))
    Path("later").write_text(later)
    run(f"train --incremental {options} first model")
    assert "Screened 62 rows" in run("update model later")
    assert smo.load("model").classes_.tolist() == [0, 1, 2, 7]
    if options != "--tune":
        Path("all").write_text("".join(lines[:60]) + later)
        run(f"train {options} all")
        assert run("predict all model") == run("predict all all.model")


def test_update_takes_tables_and_the_demo_runs(run):
    run("train --incremental table.csv model")
    assert "Screened 120 rows" in run("update model table.csv")
    assert "Keeps 240 rows" in run("info model")
    assert "scikit-learn" in run("demo")


def test_help_imports_nothing_heavy():
    script = (
        "import sys, smo._command as c; c._parser().format_help(); sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
    shown = subprocess.run(
        [sys.executable, "-m", "smo", "train", "--help"], capture_output=True, text=True
    )
    assert "--kernel" in shown.stdout


def test_svm_trains_special_cases(run):
    run("train -g 0 data zero")
    run("train data")
    assert run("predict data zero") == run("predict data data.model")
    Path("gram").write_text("-1 0:2 1:0 2:1\n1 0:1 1:1 2:0\n")
    run("train -t 4 gram")
    assert run("predict gram gram.model").split() == ["-1", "1"]
    smo.SVC(gamma=0.25).fit(X[:, :2], Y).save("narrow")
    assert len(run("predict data narrow").split()) == len(Y)


def test_no_row_of_a_table_is_lost_or_gained(run):
    rows = "".join(f"{a},{b},{y}\n" for (a, b, *_), y in zip(X, Y, strict=True))
    Path("years.csv").write_text("2019,2020,y\n" + rows)
    Path("bare.csv").write_text("NULL,0.5,0\n" + rows)
    run("train --header yes years.csv model")
    assert "121 rows" in run("train bare.csv")
    Path("new.csv").write_text("2019,2020\n-1,1\n1,1\n")
    assert len(run("predict new.csv model").split()) == 3
    Path("new.csv").write_text("1,2\n" + rows)
    run("predict new.csv model", fails_with="line 1: the rows do not all have the same number")
    run("train data years.csv", fails_with="overwrite the data")


def test_an_output_whose_encoding_lacks_a_name_loses_nothing(tmp_path):
    """As when Windows writes to a file or a pipe."""
    rows = "".join(f"{k},{'猫犬'[k > 9]}\n" for k in range(20))
    (tmp_path / "data.csv").write_text("x,種\n" + rows, "utf-8")
    script = "import smo; smo.train('data.csv', target='\\u7a2e', tune=False).save('m')"
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=narrow, check=True)
    command = [sys.executable, "-m", "smo", "predict", "-q", "data.csv", "m"]
    assert subprocess.check_output(command, cwd=tmp_path).startswith("prediction\n猫\n".encode())
