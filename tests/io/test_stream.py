import csv
import io
from datetime import datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from parzen.errors import InputError
from parzen.io.options import ReadOptions
from parzen.io.stream import stream_table

pytestmark = pytest.mark.usefixtures("small_batches")


def streamed(*arguments, **options):
    return pl.concat(batch.frame for batch in stream_table(*arguments, **options))


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.floats(-1e300, 1e300), st.text('ab,;" \né', max_size=30)), min_size=1, max_size=20))
def test_what_the_csv_module_writes_comes_back(saved, rows):
    text = io.StringIO()
    csv.writer(text).writerows([("x", "note"), *rows])
    batches = list(stream_table(saved(text.getvalue()), {"x": "number"}, keep=["note"]))
    assert [x for batch in batches for x in batch.frame["x"]] == [x for x, _ in rows]
    assert [note or "" for batch in batches for note in batch.kept["note"]] == [note for _, note in rows]
    assert [row for batch in batches for row in batch.rows] == list(range(2, len(rows) + 2))


def test_evidence_in_the_last_batch_decides_the_first(saved):
    path = saved("x;d\n" + "1.234;01/02/2024\n" * 30 + "0,5;01/13/2024\n")
    batches = list(stream_table(path, {"x": "number", "d": "date"}))
    assert len(batches) > 3
    assert batches[0].frame.row(0) == (1234, datetime(2024, 1, 2))


@pytest.mark.parametrize(
    ("last", "message"),
    [("2,5;a", "row 32.*another decimal mark"), ("~1;a", "row 32.*not a number"), ("45;Total", "totals")],
)
def test_late_mistakes_are_found(saved, last, message):
    with pytest.raises(InputError, match=message):
        streamed(saved("x;c\n" + "1.5;a\n" * 30 + last), {"x": "number"})


def test_doubt_is_refused_unless_an_option_settles_it(saved):
    path = saved("d,e\n01/02/2024,1\n")
    with pytest.raises(InputError, match="--date-order"):
        streamed(path, {"d": "date"})
    assert streamed(path, {"d": "date"}, options=ReadOptions(date_order="dmy")).item() == datetime(2024, 2, 1)


@pytest.mark.parametrize(
    ("levels", "cells", "expected"),
    [
        (["red", "None"], [" Red ", "RED", "none", "pink", "NA", ""], ["red", "red", "None", "pink", None, None]),
        (["1", "007"], ["1.0", "7", "8"], ["1", "007", "8"]),
        (["false", "true"], ["1", "0", "-"], ["true", "false", None]),
        (["0", "1"], ["TRUE", "False", "-"], ["1", "0", None]),
        (["07", "007"], ["7", "07"], ["7", "07"]),
        (["AA", "Aa", "BB"], ["Aa ", "aa", "bb"], ["Aa", "aa", "bb"]),
        (["NA", "EU"], ["NA", "eu"], ["NA", "EU"]),
        (["total", "partial"], ["partial", "partial", "total"], ["partial", "partial", "total"]),
    ],
)
def test_cells_meet_the_models_levels(saved, levels, cells, expected):
    path = saved("c,n\n" + "".join(f"{cell},1\n" for cell in cells))
    assert streamed(path, {"c": "category"}, {"c": levels})["c"].to_list() == expected


def test_columns_match_by_name(saved):
    path = saved("id,B ,a,A\n007,1,2,3\n")
    (batch,) = stream_table(path, {"A": "number", "b": "number", "a": "number"}, keep=["ID"])
    assert batch.frame.to_dicts() == [{"A": 3, "b": 1, "a": 2}]
    assert batch.kept.to_dicts() == [{"id": "007"}]
    with pytest.raises(InputError, match=r"no column named 'z'\. The file has 'id'"):
        streamed(path, {"z": "number"})
    with pytest.raises(InputError, match="could be any of"):
        streamed(saved("Ab,aB\n1,2\n"), {"ab": "number"})


def test_empty_rows(saved):
    assert streamed(saved("x,y\n1,2\n\n,\nNA,\n"), {"x": "number"})["x"].to_list() == [1, None]
    lone = streamed(saved("x\n\n1\n" + "\n" * 200 + '2\n""\n\n\n'), {"x": "number"})
    assert lone["x"].to_list() == [None, 1, *[None] * 200, 2, None]
    assert streamed(saved("x,y\n"), {"x": "number"}).schema == {"x": pl.Float64}


def test_workbook(workbook):
    path = workbook(Other=[["p", "q"], [1, 2]], Data=[["c", "x"], [1.0, 1.234], [True, None]])
    frame = streamed(path, {"c": "category", "x": "number"}, {"c": ["1", "True"]})
    assert frame.rows() == [("1", 1.234), ("True", None)]


def test_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr("parzen.io.parquet.BATCH_CELLS", 1)
    pl.DataFrame({"x": range(2500), "c": 1.0}).write_parquet(path := tmp_path / "t.parquet", row_group_size=700)
    batches = list(stream_table(path, {"x": "number", "c": "category"}, {"c": ["1"]}, keep=["x"]))
    assert len(batches) == 3
    assert pl.concat(batch.frame for batch in batches).rows() == [(x, "1") for x in range(2500)]
    assert (batches[-1].rows[-1], batches[-1].kept["x"][-1]) == (2500, "2499")
