"""What stands beside a number, or in its place."""

from datetime import datetime

import polars as pl
import pytest

from parzen.errors import InputError
from parzen.io.options import ReadOptions
from parzen.io.stream import stream_table
from parzen.io.table import read_table


@pytest.fixture
def column(saved):
    def write(cells):
        return saved("x;other\n" + "".join(f"{cell};a\n" for cell in cells))

    return write


@pytest.mark.parametrize(
    ("cells", "values", "sides"),
    [
        (["<0.8", "1.5", ">7.4", ""], [0.8, 1.5, 7.4, None], [-1, None, 1, None]),
        (["< 0,05", "1.200,5", ">= 2.400"], [0.05, 1200.5, 2400], [-1, None, 1]),
        (["≤.5", "\uff1c1", "2", "≥1e3", "<-4"], [0.5, 1, 2, 1000, -4], [-1, -1, None, 1, -1]),
        (["<1%", "7%", "<"], [0.01, 0.07, None], [-1, None, None]),
        (["<0.5", "<1", "<0.5"], [0.5, 1, 0.5], [-1, -1, -1]),
    ],
)
def test_limits(column, cells, values, sides):
    table = read_table(column(cells))
    (batch,) = stream_table(column(cells), {"x": "number"})
    for found in table, batch:
        assert (found.frame["x"].to_list(), found.sides["x"].to_list()) == (values, sides)
        assert "Detection limits in 'x' are numbers: the limit stands in." in found.notes


def test_limits_among_a_workbooks_numbers(workbook):
    table = read_table(workbook(Data=[["a", "b"], [1.234, "> 7"], ["<0,8", 6]]))
    assert table.frame.rows() == [(1.234, 7), (0.8, 6)]
    assert table.notes == ["Detection limits in 'a', 'b' are numbers: the limit stands in."]


@pytest.mark.parametrize(
    "cells", [["<18", "18-65", ">65"], ["<30", ">30", "NO"], ["<5", ">=5"], ["0", "+", "++", "-"], ["-", "*", "**"]]
)
def test_bands_and_grades_are_categories(column, cells):
    assert read_table(column(cells)).frame["x"].to_list() == cells


@pytest.mark.parametrize("mark", [":", "***", "...", "…", "/", "_", "(-)", "####", "%", "$", "+", "?!", "\u2212", "†"])
def test_punctuation_is_a_gap(column, mark):
    numbers = [at / 2 for at in range(15)]
    table = read_table(column([*numbers, mark]))
    assert table.frame["x"].to_list() == [*numbers, None]
    assert table.notes == [f"Took '{mark}' for a gap in 'x'."]


def test_punctuation_among_dates_and_numbered_classes(column):
    assert read_table(column(["2024-01-31", ":"])).frame["x"].to_list() == [datetime(2024, 1, 31), None]
    assert read_table(column(["1", "2", ":"]), labels=["x"]).frame["x"].to_list() == ["1", "2", None]


def test_footnote_signs_are_dropped(column):
    table = read_table(column(["1.5*", "2.5", "3.5#", "4 **"]))
    assert table.frame["x"].to_list() == [1.5, 2.5, 3.5, 4]
    assert "Footnote signs" in table.notes[0]


def test_the_users_own_gaps(column, tmp_path):
    options = ReadOptions(missing=("Ice", "-99"))
    path = column(["ICE", "-99,0", "1,5", " -99 ", "-99,5"])
    (batch,) = stream_table(path, {"x": "number"}, options=options)
    for found in read_table(path, options), batch:
        assert found.frame["x"].to_list() == [None, None, 1.5, None, -99.5]

    pl.DataFrame({"n": [-99, 2], "c": pl.Series(["a", "Ice"], dtype=pl.Categorical)}).write_parquet(tmp_path / "t")
    assert read_table(tmp_path / "t", options).frame.rows() == [(None, "a"), (2, None)]


@pytest.mark.usefixtures("small_batches")
def test_one_run_names_every_column_with_a_problem(saved):
    path = saved(
        "a,b,c,d\n1,2,3,01/02/2024\nND,2,3,01/02/2024\n" + "1,2,3,01/02/2024\n" * 3000 + "1,2,inf,01/02/2024\n"
    )
    kinds = {"a": "number", "b": "number", "c": "number", "d": "date"}
    for read in lambda: read_table(path), lambda: list(stream_table(path, kinds)):
        with pytest.raises(InputError) as error:
            read()
        for part in "row 3, column 'a': 'ND'", "row 3004, column 'c': 'inf'", "row 2, column 'd'", "--date-order":
            assert part in str(error.value)
        assert "column 'b'" not in str(error.value)
        assert str(error.value).count("--missing") == 1
