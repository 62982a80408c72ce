"""Workbooks are read back by two other libraries."""

import os
from datetime import UTC, date, datetime

import openpyxl
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from parzen.errors import InputError
from parzen.io.output import write_table


@pytest.fixture
def path(tmp_path):
    return tmp_path / "o.XLSX"


def columns_of(path):
    sheet = openpyxl.load_workbook(path).active
    return {name: cells for name, *cells in sheet.iter_cols(values_only=True)}


def test_batches_come_back_in_order_with_their_types(path):
    columns = {
        "label": ["007", None, "é漢😀"],
        "p": [0.1, -1e-300, None],
        "row": [None, -3, 10**15 - 1],
        "flag": [True, None, False],
        "when": [datetime(2024, 2, 29, 23, 59, 58, 123000), None, datetime(1900, 3, 1)],
    }
    frame = pl.DataFrame(columns).with_columns(day=pl.col("when").dt.date(), level=pl.col("label").cast(pl.Categorical))
    assert write_table([frame[:1], frame.clear(), frame[1:]], path) == 3
    days = [datetime(2024, 2, 29), None, datetime(1900, 3, 1)]
    assert columns_of(path) == columns | {"day": days, "level": columns["label"]}
    assert os.listdir(path.parent) == [path.name]


def test_a_table_without_rows_has_its_header(path):
    assert write_table([pl.DataFrame(schema={"a": pl.String, "b": pl.Float64})], path) == 0
    assert columns_of(path) == {"a": [], "b": []}


def test_text_stays_text(path):
    texts = ["=1+1", "{=A1}", "+A1", "@SUM(A1)", "007", "1e5", "TRUE", "#N/A", "2024-01-31", "https://example.org"]
    texts += ["'quoted", " padded ", "a\nb\tc", "bell\a", "_x000D_", "<r><t>a</t></r>", "<b>&amp;", "x" * 32_767]
    write_table([pl.DataFrame({"=name": texts})], path)
    cells = next(openpyxl.load_workbook(path).active.iter_cols())
    assert {(cell.data_type, cell.quotePrefix, cell.hyperlink) for cell in cells} == {("s", True, None)}
    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [cell for (cell,) in rows] == ["=name", *texts]


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ([1.5, float("inf"), float("nan"), -float("inf")], [1.5, "inf", None, "-inf"]),
        ([10**15 + 1, 7, -(2**63)], ["1000000000000001", 7, "-9223372036854775808"]),
        ([date(1850, 6, 1), date(1950, 6, 1)], ["1850-06-01", datetime(1950, 6, 1)]),
        ([datetime(2024, 1, 31, 6, 0, 0, 1)], ["2024-01-31 06:00:00.000001"]),
        ([datetime(2024, 1, 31, 6, tzinfo=UTC)], ["2024-01-31 06:00:00.000000+00:00"]),
    ],
)
def test_a_value_that_a_cell_would_change_is_written_as_text(path, values, cells):
    write_table([pl.DataFrame({"x": values})], path)
    assert columns_of(path) == {"x": cells}


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        (lambda: [pl.DataFrame({"x": range(2**19)})] * 2, "holds 1,048,575 rows"),
        (lambda: [pl.DataFrame(schema={f"x{at}": pl.Int8 for at in range(16_385)})], "16,384 columns, not 16,385"),
        (lambda: [pl.DataFrame({"x": ["a"]}), pl.DataFrame({"x": [None, "😀" * 16_384]})], "row 4, column 'x': a cell"),
        (lambda: [pl.DataFrame({"x" * 32_768: [1]})], "not 32,768, in a column's name"),
    ],
)
def test_what_a_sheet_cannot_hold_is_refused_and_the_old_file_stays(path, batches, message):
    path.write_text("old")
    with pytest.raises(InputError, match=f"{message}.*Use .csv or .parquet"):
        write_table(batches(), path)
    assert path.read_text() == "old"
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk(path):
    path.symlink_to("/dev/full")
    with pytest.raises(InputError, match=r"cannot be written \(.*No space left"):
        write_table([pl.DataFrame({"x": range(5000)})], path)
