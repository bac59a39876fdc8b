"""Files, frames and records all become the same table."""

import bz2
import csv
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import smo

ROWS = [[f"{k / 4}", f"{k * k}", ["red", "dark blue"][k % 2], "ab"[k % 3 > 0]] for k in range(12)]
NAMES = ["size", "count", "colour", "y"]
HEADER, BODY = "size,count,colour,y\n", "".join(",".join(row) + "\n" for row in ROWS)
CLEAN = HEADER + BODY


def cells(table):
    columns = (table[name] for name in table.without(table.spare_columns()).columns)
    return [
        list(row)
        for row in zip(*(c.written.take(c.codes).to_pylist() for c in columns), strict=True)
    ]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        return smo.read_table(tmp_path / "t", **options)

    return read


def zipped(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return content.getvalue()


def quoted(text, between=","):
    return "".join(
        between.join(f'"{c}"' for c in line.split(",")) + "\n" for line in text.splitlines()
    )


ARFF = "% A note\n@RELATION r\n@attribute size numeric\n@attribute 'count' integer\n"
ARFF += "@attribute colour {red,'dark blue'}\n@attribute y {a,b}\n\n@data\n% More\n"

#: A file's content, and what the summary says of it.
FORMS = {
    "bars": (CLEAN.replace(",", "|"), "by bars"),
    "old Mac line ends": (CLEAN.replace("\n", "\r"), "by commas, with a header"),
    "UTF-16": (CLEAN.replace(",", "\t").encode("utf-16"), "UTF-16 text separated by tabs"),
    "gzip": (gzip.compress(CLEAN.encode()), ""),
    "bzip2": (bz2.compress(CLEAN.encode()), ""),
    "xz": (lzma.compress(CLEAN.encode()), ""),
    "zip": (zipped("t.csv"), ""),
    "Excel's separator line": ("sep=~\n" + CLEAN.replace(",", "~"), "by '~'"),
    "a separator ends the header": (HEADER.replace("\n", ",\n") + BODY, ""),
    "a separator ends each row": (HEADER + BODY.replace("\n", ",\n"), ""),
    "two end each line": (CLEAN.replace("\n", ",,\n"), ""),
    "spaces around quotes": (quoted(CLEAN, " , "), ""),
    "a padded title": ("Report,,,\n,,,\n" + CLEAN, "1 line above"),
    "details of the export": ("# By:,Ann\n# On:,2024-01-01\n\n" + CLEAN, "2 lines above"),
    "headings of groups": ("measured,,seen,\n" + CLEAN, "1 line above"),
    "empty rows": (CLEAN.replace("a\n", "a\n  \n,,,\n", 1) + "\n\n", "2 empty rows"),
    "two files joined": (CLEAN.replace("a\n", "a\n" + HEADER, 1), "1 repeat of the header"),
    "ARFF": (ARFF + BODY.replace("dark blue", "'dark blue'"), "in ARFF"),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_has_the_clean_cells(read, name):
    content, note = FORMS[name]
    table = read(content)
    assert table.columns[:4] == NAMES
    assert cells(table) == ROWS
    assert note in repr(table)


def test_the_user_overrules_each_guess(read):
    aligned = "".join(f" {a:>6}  {b:>4}\t{c!r:12} {d} \n" for a, b, c, d in ROWS).replace("'", '"')
    assert cells(read(aligned, separator="space")) == ROWS
    assert cells(read("a;b,c\n1;2,3\n", separator=",")) == [["1;2", "3"]]
    assert cells(read("a,b\n\xe9,1\n".encode("cp1252"), encoding="cp1252")) == [["\xe9", "1"]]
    assert cells(read(CLEAN, header=False)) == [NAMES, *ROWS]
    assert cells(read(BODY, header=True)) == ROWS[1:]


@pytest.mark.parametrize(
    ("text", "is_header"),
    [
        ("1.5,2,a\n" + "1,2,a\n3,4,b\n" * 3, False),
        ("1.5,2,rare\n" + "1,2,a\n3,4,b\n" * 3, False),
        ("NULL,0.5,0\n" + "1.5,2.5,1\n" * 3, False),
        ("x,u,y\nx,v,n\nz,u,y\nz,v,n\n", False),
        ("cap,odour,y\nx,u,y\nx,v,n\nz,u,y\nz,v,n\n", True),
        ("2019,2020,y\n" + "1.5,2.5,0\n" * 3, True),
        ("0,1,2\n" + "1.5,2.5,0\n" * 3, True),
        ("kind,400.5,401,401.5\n" + "a,0.1,0.2,0.1\nb,0.3,0.2,0.1\n" * 2, True),
        (",0,1,2\n" + "0,1.5,2.5,0\n" * 3, True),
        ("0,1,2\n" + "1,0,2\n0,1,1\n" * 3, False),
        ("0,1,y\n" + "0.5,1.5,a\n" * 5, True),
        ("0,1,a\n" + "0.5,1.5,a\n" * 5, False),
        ("1,2,3\n" + "4,5,6\n" * 5, False),
        ("land,2019,2020\n" + "".join(f"{land},1.5,7\n" for land in "ABCDE"), True),
        ("A,2019,2020\n" + "".join(f"{land},2011,2015\n" for land in "BCDEF"), False),
        ("1/22/20,1/23/20,y\n" + "1,2,a\n" * 5, True),
        ("400nm,450nm,y\n" + "0.1,0.2,a\n" * 5, True),
        ("4 mm,5%,a\n" + "3 mm,6%,b\n" * 5, False),
        (",y\n0,a\n1,b\n2,a\n", True),
    ],
)
def test_a_header_is_told_from_a_sample(read, text, is_header):
    assert len(read(text)) == text.count("\n") - is_header


@pytest.mark.parametrize("titled", ["Report\n", "Report,,,\n,,,\n"])
def test_a_title_above_samples_is_passed_over(read, titled):
    assert cells(read(titled + BODY)) == ROWS


def test_decimal_commas_are_no_separators(read):
    for header in ("width;height;price\n", ""):
        assert cells(read(header + "6,1;3,16;19,28\n" * 9))[-1] == ["6,1", "3,16", "19,28"]


def test_only_double_quotes_quote_however_late_they_come(read):
    rows = [["1", "Delft"]] * 21_000
    rows[5], rows[9], rows[-2] = ["2", "'s-Hertogenbosch"], ["3", "St James'"], ["4", 'a, "b"\nc']
    rows[12] = ["5", '12" pipe']
    text = pd.DataFrame(rows, columns=["a", "b"]).to_csv(index=False)
    assert cells(read(text.replace('"12"" pipe"', '12" pipe'))) == rows


def test_a_last_sample_is_no_summary(read):
    assert len(read("a,rating\n1,good\n2,poor\n3,average\n")) == 3
    assert len(read(CLEAN + "16.5,505,,\n")) == 13


def test_arff_has_either_quote_and_comments_after_rows(read):
    rows = "1,2,'5 % red',a % A note\n  % More\n3,4,\"it's, blue\",'b'\n"
    assert cells(read(ARFF + rows)) == [["1", "2", "5 % red", "a"], ["3", "4", "it's, blue", "b"]]


def test_r_gives_its_row_names_no_name(read):
    table = read('"a" "b"\n"1" 0.5 "x"\n"2" 1.5 "y"\n', separator="space")
    assert table.columns == ["Unnamed: 0", "a", "b"]


def test_a_folder_s_name_adds_no_column(tmp_path):
    (tmp_path / "job=7").mkdir()
    (tmp_path / "job=7" / "t[1].csv").write_text(CLEAN)
    assert smo.read_table(tmp_path / "job=7" / "t[1].csv").columns == NAMES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "cm,1/s,,\n" + BODY, "line 2: 'cm' starts a row of units"),
        (HEADER + "-,-,-,-\n" + BODY, "line 2: '-' starts a row of units"),
        (CLEAN + "Total,506,,\n", "'total' row"),
        (CLEAN + "Totale,506,,\n", "'totale' row"),
        (CLEAN + "16.5,506,,\n", "the sums of the others"),
        (CLEAN.replace("red", '"', 2), "line 2: a quote opens a cell that takes in .* line 4"),
        (CLEAN + "\n3,14", "line 15: .* '3,14' has 2, and the others 4"),
        ("a,b,c\n1,2,x\n3,4\n5,6,x\n", "line 3: .* '3,4' has 2, and the others 3"),
        ("size,y\n" + BODY, "line 1: .* same number of cells"),
        (CLEAN.replace("red", '"red', 2), "line 2: a quote opens a cell"),
        (HEADER + BODY * 999 + '1,1,red,"a\n' + BODY, "line 11990: a quote opens a cell"),
        ("tbd,1,9,3\n" + "1,2,3,4\n" * 3, "line 1: .* 'tbd' above numbers"),
        (HEADER, "a header and no rows"),
        (" \n,,\n", "empty"),
        ("a,b\n\xe9,1\n".encode("cp1252"), "line 2: it is not UTF-8 text; name its encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "compressed, and cannot be unpacked"),
        (zipped("a.csv", "b.csv"), "archive of 2 files"),
        (zipped("[Content_Types].xml"), "save it as CSV"),
        (ARFF + "{0 1.5, 3 a}\n", "ARFF with sparse rows"),
        (
            gzip.compress(tarfile.TarInfo("t.csv").tobuf() + CLEAN.encode(), mtime=0),
            "a tar archive",
        ),
        ("1 1:0.5 3:1\n-1 2:1\n", "LIBSVM's format"),
        ("1,3 1:0.5\n2,3 1:0.1\n", "LIBSVM's format"),
        ('[{"a": 1, "b": 2}]', "JSON"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_cannot_be_read_is_named_with_its_file(read, content, message):
    with pytest.raises(ValueError, match=rf"[/\\]t: .*{message}"):
        read(content)


def random_frame(rng):
    """Columns of every kind, with gaps, and text that is full of what dialects give a meaning."""
    count = rng.integers(25, 60)
    marks = [*",;\t|'\" ", "\n", '""', "#", "\\", "\xe9", "\u6771", "a", "b", "c"]

    def text():
        words = ["x" + "".join(rng.choice(marks, rng.integers(4))) + "z" for _ in range(4)]
        return rng.choice(words, count)

    makers = [
        lambda: (rng.standard_normal(count) * 10.0 ** rng.integers(-3, 7)).round(
            rng.integers(4, 8)
        ),
        lambda: rng.integers(-5, rng.choice([5, 5000]), count),
        lambda: rng.random(count) < 0.5,
        lambda: pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=count), "s"),
        text,
    ]
    columns = {f"c{k}": makers[rng.integers(5) if k else 0]() for k in range(rng.integers(1, 6))}
    frame = pd.DataFrame(columns)
    for name in frame:
        if rng.random() < 0.3:
            frame[name] = frame[name].convert_dtypes().where(rng.random(count) < 0.8)
    labels = [["no", "yes"], [-1, 1], ["01", "1.10"], ["a, b", "it's"]][rng.integers(4)]
    return frame.assign(y=rng.permutation(np.resize(labels, count)))


def write(frame, path, rng):
    """In a random dialect, by pandas or the csv module. Returns the cells that it wrote."""
    separator, ending = rng.choice([*",;\t|"]), rng.choice(["\n", "\r\n"])
    quoting = int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]))
    encoding, header = rng.choice(["utf-8", "utf-8-sig", "utf-16"]), rng.random() < 0.7
    dialect = {"quoting": quoting, "lineterminator": ending}
    if rng.random() < 0.5:
        marks = {"decimal": rng.choice([".", ","]), "na_rep": rng.choice(["", "NA", "?"])}
        frame.to_csv(
            path, sep=separator, index=False, header=header, encoding=encoding, **marks, **dialect
        )
    else:
        rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator, **dialect).writerows(
                [list(frame)] * header + rows
            )
    with path.open(encoding=encoding, newline="") as file:
        return list(csv.reader(file, delimiter=separator))[int(header) :], header


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_in_every_dialect_give_their_cells_and_their_frame_s_model(tmp_path, seed):
    for number in range(25):
        rng = np.random.default_rng([seed, number])
        frame, path = random_frame(rng), tmp_path / "t.csv"
        written, header = write(frame, path, rng)
        table = smo.read_table(path)
        assert (cells(table), table.named) == (written, header), number
        expected = smo.train(frame, target="y", tune=False, tol=1e-9, quiet=True)
        model = smo.train(path, target=table.columns[-1], tune=False, tol=1e-9, quiet=True)
        assert model.classes_.tolist() == expected.classes_.tolist(), number
        for found in (model.decision_function(path), expected.decision_function(path)):
            assert_allclose(found, expected.decision_function(frame), atol=1e-6, err_msg=number)


CONTAINERS = {
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "pyarrow": pa.Table.from_pandas,
    "pandas on pyarrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "text": lambda frame: frame.astype(str),
    "records": lambda frame: frame.to_dict("records"),
    "columns": lambda frame: frame.to_dict("list"),
    "series": lambda frame: frame.to_dict("series"),
    "structured array": lambda frame: frame.to_records(index=False),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_model(name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(40) < 0.9, rng.random(40), np.nan),
            "count": rng.integers(9, size=40),
            "flag": rng.random(40) < 0.5,
            "when": pd.date_range("2020-01-01", periods=40, freq="7h"),
            "took": pd.to_timedelta(rng.integers(10**6, size=40), "s"),
            "colour": pd.Categorical(rng.choice(["red", "blue", None], 40)),
            "y": rng.choice(["no", "yes"], 40),
        }
    )
    expected = smo.train(frame, target="y", tune=False, quiet=True)
    data = CONTAINERS[name](frame)
    model = smo.train(data, target="y", tune=False, quiet=True)
    assert str(model) == str(expected)
    scores = expected.decision_function(frame)
    assert_allclose(
        [model.decision_function(frame), expected.decision_function(data)], [scores] * 2
    )
    assert_allclose(model.decision_function(frame.iloc[3].to_dict()), scores[3:4])
    assert model.score(data) == expected.score(frame, frame["y"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' appears twice"),
        ({"a": [1, 2], "b": [1]}, "different lengths"),
        ({"a": [1, 2], "b": 1}, "'b' is no sequence"),
        ([{"a": 1}, [2]], "mixes dicts"),
        ([1, 2], "rows and columns"),
        (io.StringIO(CLEAN), "a table or a file's path; got StringIO"),
    ],
)
def test_what_is_no_table_is_explained(data, message):
    with pytest.raises(ValueError, match=message):
        smo.read_table(data)
