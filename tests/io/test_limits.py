import gzip

import polars as pl
import pytest

from parzen.errors import InputError
from parzen.io import limits
from parzen.io.stream import stream_table
from parzen.io.table import read_table


def test_too_many_columns(saved):
    with pytest.raises(InputError, match="20,000 columns"):
        read_table(saved("a," * limits.COLUMNS + "a\n"))


@pytest.mark.parametrize("filler", [b"x", b"\n"])
def test_endless_line_or_gap(saved, filler):
    path = saved(gzip.compress(b"a\n" + filler * (limits.LINE_BYTES + 2**21), 1))
    with pytest.raises(InputError, match="bytes in a line"):
        list(stream_table(path, {"a": "number"}))


@pytest.mark.parametrize("limit", ["TABLE_BYTES", "TABLE_CELLS"])
def test_size_limits_spare_streaming(saved, tmp_path, monkeypatch, limit):
    frame = pl.DataFrame({"a": range(1000), "b": "word"})
    frame.write_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(limits, limit, 1500)
    for path in (saved(gzip.compress(frame.write_csv().encode())), tmp_path / "t.parquet"):
        with pytest.raises(InputError, match="limit of 1,500"):
            read_table(path)
        assert sum(len(batch.frame) for batch in stream_table(path, {"a": "number"})) == 1000


def test_too_many_labels_are_refused_before_they_are_compared(saved, monkeypatch):
    monkeypatch.setattr(limits, "LABEL_SPELLINGS", 2)
    with pytest.raises(InputError, match="column 'y': has 3 different values"):
        read_table(saved("x,y\n1,a\n2,b\n3,c\n"), required=["y"])


def test_a_far_cell_is_refused_before_the_sheet_is_allocated(workbook):
    with pytest.raises(InputError, match="cells in a sheet"):
        read_table(workbook(lambda sheet: sheet.cell(1_000_000, 16_000, 1), Data=[["a"], [1]]))


def test_far_formatting_is_no_cell(workbook):
    def format_far_cell(sheet):
        sheet.cell(1_000_000, 16_000).number_format = "0.00"

    assert read_table(workbook(format_far_cell, Data=[["a"], [1]])).frame.rows() == [(1,)]


def test_repeated_text_counts_each_time(workbook, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 200_000)
    with pytest.raises(InputError, match="once expanded"):
        read_table(workbook(Data=[["x" * 10_000]] * 30))
