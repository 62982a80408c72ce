"""Weka, Stata and SPSS; and a workbook's dates outside the range that calamine knows."""

import gzip
import sys
from datetime import date, datetime, time

import pandas as pd
import polars as pl
import pyreadstat
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from parzen.errors import InputError
from parzen.io import limits
from parzen.io.stream import stream_table
from parzen.io.table import read_table
from tests.io.wells import NAMES, ROWS, as_a_sheet, saved_as_csv, written

ARFF = (
    "% Wells\n@relation wells\n@attribute zinc numeric\n@attribute ph real\n@attribute state {clean,polluted}\n@data\n"
)
WELLS = pd.DataFrame(ROWS, columns=NAMES)
CODED = WELLS.assign(state=1 + (WELLS["state"] == "polluted"))
LABELS = {"state": {1: "clean", 2: "polluted", 3: "dry"}}


@pytest.mark.parametrize(
    "saving",
    [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16"), lambda text: gzip.compress(text.encode())],
)
def test_arff_gives_the_clean_table(saved, saving):
    path = saved(saving(written((ARFF, "{}, {},'{}'", "%\n%\n"))))
    assert read_table(path).frame.rows() == ROWS
    (batch,) = stream_table(path, {"state": "category", "ph": "number"})
    assert batch.frame.rows() == [(state, ph) for _, ph, state in ROWS]


def test_arff_that_a_spreadsheet_has_saved(saved):
    text = saved_as_csv(as_a_sheet(written((ARFF, "{},{},{}", ""))), ",", ".")
    assert read_table(saved(text)).frame.rows() == ROWS


def test_arff_as_weka_and_archives_write_it(saved):
    text = """
        @RELATION Wells of the north
        @ATTRIBUTE\t'zinc (µg)'\tINTEGER [0, 9]  % measured twice
        @attribute "the site" string
        @attribute grade{1, 2, 'n/a, dry'}
        @attribute when date "yyyy-MM-dd HH:mm:ss"

        @DATA
        1.5,'O\\'Neil, north',2,"2024-01-31 06:00:00"
        % a comment
        ?,Zürich,'n/a, dry',?
        {1 Bern, 3 '2024-02-01 00:00:00'}
    """
    table = read_table(saved(text))
    assert table.kinds == {"zinc (µg)": "number", "the site": "category", "grade": "category", "when": "date"}
    assert table.frame.rows() == [
        (1.5, "O'Neil, north", "2", datetime(2024, 1, 31, 6)),
        (None, "Zürich", "n/a, dry", None),
        (0, "Bern", "1", datetime(2024, 2, 1)),
    ]


@pytest.mark.parametrize("row", ["1,2", "1,2,clean,4", "1,2,50%", "x,2,clean", "1,2,'clean"])
def test_a_wrong_arff_row_is_named(saved, row):
    with pytest.raises(InputError, match=r"not a readable ARFF file .*line 8"):
        read_table(saved(f"{ARFF}1,2,clean\n{row}\n"))


@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_stata_gives_the_clean_table(tmp_path, version):
    as_stata_stores = {"zinc": "float32", "ph": "float32", "state": "category"}
    WELLS.astype(as_stata_stores).to_stata(tmp_path / "t", write_index=False, version=version)
    assert read_table(tmp_path / "t").frame.rows() == ROWS


@pytest.mark.parametrize("compress", [False, True])
def test_spss_gives_the_clean_table(tmp_path, compress):
    pyreadstat.write_sav(CODED, path := tmp_path / "t", variable_value_labels=LABELS, compress=compress)
    assert read_table(path).frame.rows() == ROWS
    assert read_table(path, numbers=["state"]).frame["state"].to_list() == CODED["state"].tolist()


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_labels_on_some_values_dates_and_gaps(tmp_path, write):
    frame = pd.DataFrame(
        {
            "agrees": [1, 2, 5],
            "day": [date(1950, 1, 31), None, date(2024, 2, 1)],
            "note": ["é", "", "b"],
            "x": [None, 1.5, 2],
        }
    )
    write(frame, path := tmp_path / "t", variable_value_labels={"agrees": {1: "never", 5: "always"}})
    table = read_table(path)
    assert table.frame.rows() == [
        (1, datetime(1950, 1, 31), "é", None),
        (2, None, None, 1.5),
        (5, datetime(2024, 2, 1), "b", 2),
    ]
    assert "Only some values of 'agrees' have labels" in table.notes[0]
    assert read_table(path, categorical=["agrees"]).frame["agrees"].to_list() == ["never", "2", "always"]

    write(frame[:1], path, variable_value_labels={"agrees": {1: "never", 5: "always"}})
    assert next(stream_table(path, {"agrees": "number"})).frame.item() == 1


def test_spss_own_missing_values(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"age": [31, 99, 45]}), tmp_path / "t", missing_ranges={"age": [99]})
    assert read_table(tmp_path / "t").frame["age"].to_list() == [31, None, 45]


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_what_cannot_be_read_says_why(tmp_path, monkeypatch, write):
    write(WELLS, path := tmp_path / "t")
    with monkeypatch.context() as patch:
        patch.setattr(limits, "HELD_CELLS", 80)
        with pytest.raises(InputError, match="limit of 80 cells"):
            read_table(path)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match=r"is not a readable (Stata|SPSS) file"):
        read_table(path)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"parzen\[stata-spss\]"):
        read_table(path)


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_workbooks_dates_before_1900(workbook, from_1904):
    def edit(sheet):
        if from_1904:
            sheet.parent.epoch = CALENDAR_MAC_1904

    days = [datetime(1850, 3, 17), datetime(1890, 12, 31, 18, 30), datetime(1899, 12, 29), datetime(1950, 1, 1)]
    path = workbook(edit, Data=[["born", "debt"], *([day, -18_000.5] for day in days)])
    assert read_table(path).frame.rows() == [(day, -18_000.5) for day in days]


@pytest.mark.parametrize("form", ["h:mm", "hh:mm:ss", "h:mm AM/PM", '[$-409]h"h"mm;@'])
def test_a_workbooks_times_from_midnight_on(workbook, form):
    def edit(sheet):
        for cell in sheet["A"][1:]:
            cell.number_format = form

    path = workbook(edit, Data=[["end", "n"], [time(18), 1], [1, 1], [1.25, 1], [-0.0625, 1], [0.9999999999, 1]])
    assert read_table(path).frame["end"].equals(pl.Series("end", [64_800, 86_400, 108_000, -5400, 86_400], pl.Float64))
