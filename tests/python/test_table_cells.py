"""The rules that read a column's cells, whatever the table came from."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import smo
from smo._tables.categories import category_numbers
from smo._tables.labels import classes_of
from smo._tables.readings import Reading, kind_of, quantities_of

NAN = np.nan


def column(cells, decimal=None, **others):
    return smo.read_table({"x": cells, **others}, decimal=decimal)["x"]


def read(cells, **options):
    found = column(cells, **options)
    return quantities_of(found, kind_of(found))


def seconds(*moments):
    return [NAN if m is None else pd.Timestamp(m).timestamp() for m in moments]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", " 2 ", "\t?", "NA", None, "-3e2", "+4"], [1.5, 2, NAN, NAN, NAN, -300, 4]),
        (["6,1", "19,28", "3", "-", ",5", "1,2E3"], [6.1, 19.28, 3, NAN, 0.5, 1200]),
        (["1,163.74", "12", "1,200"], [1163.74, 12, 1200]),
        (["1.163,74", "12", "1.200"], [1163.74, 12, 1200]),
        (["1,200", "1,234,567"], [1200, 1234567]),
        (["1.200", "1.234.567"], [1200, 1234567]),
        (["1,200", "950", "310", "102"], [1200, 950, 310, 102]),
        (["1.200", "950", "310", "102"], [1200, 950, 310, 102]),
        (["1.234", "5.678", "999"], [1.234, 5.678, 999]),
        (["0,125", "1,200"], [0.125, 1.2]),
        (["1\xa0234,5", "1\u202f000", "7"], [1234.5, 1000, 7]),
        (["1'234.5", "1\u2019000"], [1234.5, 1000]),
        (["12,34,567.5", "1,000"], [1234567.5, 1000]),
        (["13.5%", "7 %", "14"], [13.5, 7, 14]),
        (["$1,200", "-$5", "$-6", "($7)"], [1200, -5, -6, -7]),
        (["12,5 \u20ac", "1.200 \u20ac"], [12.5, 1200]),
        (["(5)", "6-", "\u22127", "\uff11\uff12", "\u0661\u0663"], [-5, -6, -7, 12, 13]),
        (["12.-", "13.50", "1'200.\u2013", "6-"], [12, 13.5, 1200, -6]),
        (["12,- \u20ac", "-   \u20ac", "1,50 \u20ac"], [12, 0, 1.5]),
        (["$ -   ", "$    1,200.00 ", "$  (5.00)"], [0, 1200, -5]),
        ([f"kr 1 00{k},50" for k in range(10)], np.arange(10) + 1000.5),
        (["TRUE", "false", ""], [1, 0, NAN]),
        ([f"{k} mm" for k in range(12)], range(12)),
        (["1.5", ".", "\u2014", "\\N", "#NV"], [1.5, NAN, NAN, NAN, NAN]),
        ([1.234, "?", 101, 202, 303], [1.234, NAN, 101, 202, 303]),
        (pl.Series([1, None], dtype=pl.Int128), [1, NAN]),
        ([1, "2,5", None, 4.0], [1, 2.5, NAN, 4]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, values):
    reading, found = read(cells)
    assert reading.kind == "number"
    assert_array_equal(found, values)


@pytest.mark.parametrize(
    "cells",
    [
        ["1A", "2A", "3A"],
        ["1", "2", "3", "4+"],
        ["A11", "A12"],
        ["10\xb2", "10\xb3", "10\u2074"],
        ["1.2.10", "1.3.11"],
        ["10-20", "20-30"],
        ["5 kg", "300 g"],
        ["31/02/2021", "32/13/2021"],
    ],
)
def test_codes_are_categories(cells):
    assert kind_of(column(cells)) == "category"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["950", "1,200"], "'x' has '1,200' in row 2, where ',' may be the decimal mark"),
        (["950", "1.200"], "'x' has '1.200' in row 2, where '.' may be the decimal mark"),
        (["1.5", "2.5", "3,5"], "has the decimal mark '.', but also '3,5' in row 3"),
        ([*map(str, range(30)), "tbd"], "should hold numbers, but has 'tbd' in row 31"),
        ([*(f"{k} kg" for k in range(30)), "9 g"], "numbers in kg, but has '9 g'"),
        ([*(f"{k}.5k" for k in range(12)), "900"], "numbers in k, but also '900' in row 13"),
        (["13.5%", "0", "0.135"], "numbers in %, but also '0.135' in row 3"),
        (["$950", "$1.200"], r"'\$1.200' in row 2, where '.' may be the decimal mark"),
        (["1", "-inf"], "infinity, in row 2"),
        (["1,5", "inf"], "has 'inf' in row 2"),
        (["01/02/2024", "03/04/2024"], "'01/02/2024' in row 1, where the day or the month"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], "day-first dates, but has '02/15/2024'"),
    ],
)
def test_what_would_be_a_guess_is_refused_by_name(cells, message):
    with pytest.raises(ValueError, match=message):
        read(cells)


def test_an_open_decimal_mark_is_settled_by_the_user_the_table_or_training():
    assert read(["1,200"], decimal=".")[1] == read(["1.200"], decimal=",")[1] == 1200
    assert read(["1,200"], z=["0.53"])[1] == read(["1.200"], z=["0,53"])[1] == 1200
    assert read(["1,200"], z=["0,53"])[1] == read(["1.200"], z=["0.53"])[1] == 1.2
    german, english = read(["1.163,74"])[0], read(["1,163.74"])[0]
    assert german.values(column(["1.200"])) == english.values(column(["1,200"])) == 1200
    assert german.values(column(["1,200"])) == english.values(column(["1.200"])) == 1.2
    assert german.values(column(["0.5"])) == 0.5


def test_a_point_that_may_group_is_refused_where_training_had_whole_numbers():
    whole = read(["950", "980"], z=["0,5", "1,5"])[0]
    assert whole.values(column(["1.200"], z=["0,5"])) == 1200
    with pytest.raises(ValueError, match="may group thousands"):
        whole.values(column(["1.200"]))


def test_a_unit_other_than_that_of_training_is_refused():
    percent, bare = read(["13.5%"])[0], read(["0.135"])[0]
    assert percent.values(column(["2"])) == bare.values(column(["$2"])) == 2
    for reading, cell in [(bare, "13.5%"), (percent, "$2"), (bare, "2021-03-01")]:
        with pytest.raises(ValueError, match="should hold numbers"):
            reading.values(column([cell]))


@pytest.mark.parametrize(
    "cell",
    [
        "2021-03-21",
        "2021/3/21",
        "21/03/2021",
        "3/21/2021",
        "21.03.2021",
        "21.03.21",
        "21-Mar-21",
        "21 March 2021",
        "Mar 21, 2021",
        "2021\u5e743\u670821\u65e5",
        "2021-03-21T00:00:00.000Z",
        "2021-03-21 05:30:00+05:30",
        "2021-03-20T23:30-0030",
        "3/21/2021 12:00 AM",
        dt.date(2021, 3, 21),
        pd.Timestamp("2021-03-21 01:00", tz="CET"),
    ],
)
def test_one_moment_however_it_is_written(cell):
    reading, values = read([cell, None])
    assert reading.kind == "date"
    assert_array_equal(values, seconds("2021-03-21", None))


def test_an_open_order_of_day_and_month_is_settled_by_the_user_the_table_or_training():
    february, january = seconds("2024-02-01", "2024-01-02")
    assert quantities_of(column(["01/02/2024"]), "month-first")[1] == january
    assert read(["01/02/2024"], z=["13/02/2024"])[1] == read(["01.02.2024"])[1] == february
    assert read(["02/13/2024"])[0].values(column(["01/02/2024"])) == january


@pytest.mark.parametrize(
    ("cell", "kind"),
    [("01/02/2024", "month-first"), ("01.02.2024", "month-first"), ("01/13/2024", "date")],
)
def test_an_order_that_went_against_the_table_in_training_does_so_again(cell, kind):
    reading, _ = quantities_of(column([cell], z=["13/02/2024"]), kind)
    new = column([cell.replace("13", "02")], z=["13/02/2024"])
    assert reading.values(new) == seconds("2024-01-02")


def test_new_dates_from_another_country_follow_their_own_table():
    american = read(["02/13/2024"])[0]
    for new in (column(["01.02.2024"]), column(["01/02/2024"], z=["13/02/2024"])):
        assert american.values(new) == seconds("2024-02-01")


def test_objects_of_several_types_do_not_take_the_first_one_s():
    day = dt.date(2021, 3, 21)
    found = read([day, dt.datetime(2021, 3, 21, 12), pd.NaT])[1]
    assert_array_equal(found, seconds("2021-03-21", "2021-03-21 12:00", None))
    assert kind_of(column([day, 5])) == "category"


def test_times_are_seconds():
    cells = ["18:00:00", "9:30", "1:15 PM", "2 days 00:00:01.5", "-1 days +23:00:00"]
    assert_array_equal(read(cells)[1], [64800, 34200, 47700, 172801.5, -3600])
    assert read([dt.time(9, 30)])[1] == read([dt.timedelta(minutes=570)])[1] == 34200
    assert Reading(None).values(column(["9:30"])) == 34200


def test_categories_are_found_in_any_case_and_type():
    known = ["", "1", "A", "a", "caf\xe9"]
    cells = ["CAFE\u0301.", " caf\xe9\t", "n/a", "1.0", "a", "A", "tea"]
    assert category_numbers(column(cells), known).tolist() == [4, 4, 0, 1, 3, 2, -1]
    assert category_numbers(column([".", "?"]), ["", "."]).tolist() == [1, 0]
    assert category_numbers(column([1.0, NAN, 2.0]), known).tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["yes", "yes\t", " no", "", "?", "NA"], ["yes", "yes", "no", None, None, None]),
        (["none", "-", "some"], ["none", "-", "some"]),
        (["EU", "NA", "AS"], ["EU", "NA", "AS"]),
        (["NA", "NA"], [None, None]),
        (["1", "1,000", "1.000"], ["1", "1,000", "1.000"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["1", "1", "1.0", "-", "1.10", "1.1"], ["1", "1", "1", None, "1.10", "1.1"]),
        (["\xe9", "\xe9", "e\u0301"], ["\xe9"] * 3),
        (pd.Categorical(["NA", "x", None, "?"]), ["NA", "x", None, None]),
        (pd.array([2**53 + 1, None, 2**53], "Int64"), [2**53 + 1, None, 2**53]),
        ([True, None, False], [True, None, False]),
    ],
)
def test_labels_are_as_written(cells, labels):
    found = classes_of(column(cells))
    assert [found.labels.tolist()[k] if k >= 0 else None for k in found.numbers] == labels


def test_new_labels_are_judged_beside_the_known_ones():
    assert classes_of(column(["NO", "NA"]), np.array(["no", "yes"])).numbers.tolist() == [0, -1]
    assert classes_of(column(["NA"]), np.array(["AS", "EU"])).labels.tolist() == ["AS", "EU", "NA"]
    assert classes_of(column(["1,000"]), np.array(["1", "10"])).labels.tolist() == [
        "1",
        "1,000",
        "10",
    ]
