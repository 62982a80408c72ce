"""Rows and cells that could pass for something else."""

import zipfile
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from parzen.errors import InputError
from parzen.io.options import ReadOptions
from parzen.io.stream import stream_table
from parzen.io.table import read_table

PLOTS = [(f"P{at}", round(5 + at % 7 * 0.45, 1), round(30 + at * 0.9, 1)) for at in range(21)]
WELLS = "x,band,well\n" + "".join(f"{at}.5,low,A{at % 3}\n" for at in range(20))

polars_2 = pytest.mark.skipif(pl.__version__.startswith("1."), reason="polars 1 does not show these types")


def plots(rows):
    return "plot,ph,crop\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def total(label, rows):
    return (label, *(round(sum(row[at] for row in rows), 1) for at in (1, 2)))


def in_thirds(label, on_top=False):
    thirds = [PLOTS[at : at + 7] for at in (0, 7, 14)]
    return [row for part in thirds for row in ([total(label, part), *part] if on_top else [*part, total(label, part)])]


def first_column(path, options=None):
    return read_table(path, options).frame.to_series().to_list()


@pytest.mark.parametrize(
    ("rows", "row"),
    [
        ([total("Total", PLOTS), *PLOTS], 2),
        ([total("Farm", PLOTS), *PLOTS], 2),
        (in_thirds("Subtotal"), 9),
        (in_thirds("Block"), 9),
        (in_thirds("", on_top=True), 18),
        ([*PLOTS, ("Avg", 6.6, 40.3), ("StDev", 1.0, 6.1)], 23),
        ([*PLOTS, ("Min", 5, 30), ("Max", 7.7, 48)], 23),
    ],
)
def test_totals_and_statistics_are_refused_wherever_they_are(saved, rows, row):
    with pytest.raises(InputError, match=f"row {row}: this is a row of totals"):
        read_table(saved(plots(rows)))


@pytest.mark.parametrize("rows", [[total("Total", PLOTS), *PLOTS], in_thirds("Subtotal")])
def test_named_totals_get_no_prediction(saved, rows):
    with pytest.raises(InputError, match="a row of totals"):
        list(stream_table(saved(plots(rows)), {"ph": "number"}))


def test_a_label_and_one_column_make_a_subtotal(saved):
    with pytest.raises(InputError, match="row 9: this is a row of totals"):
        read_table(saved(plots(in_thirds("North total"))), ignore=["ph"])


def test_cases_are_not_taken_for_totals(saved):
    assert len(read_table(saved(plots([*PLOTS, ("Max", 6, 40)]))).frame) == 22
    assert len(read_table(saved(plots([("subtotal", 6, 40)] * 2 + PLOTS))).frame) == 23
    for seed in range(20):
        skewed = np.random.default_rng(seed).lognormal(2, 2, (200, 2)).round(1)
        assert len(read_table(saved(plots(("a", *row) for row in skewed))).frame) == 200


@pytest.mark.parametrize(
    "notes",
    ["\nInstrument,R2\n", ",,\nInstrument,R2,\n,,\nOperator,Ann,\n", "\nSource: us, and others\n\n* estimated\n"],
)
@pytest.mark.usefixtures("small_batches")
def test_notes_after_an_empty_row_are_skipped(saved, notes):
    path, note = saved(WELLS + notes), "The notes below the table, from row 23, are skipped."
    table, batches = read_table(path), list(stream_table(path, {"x": "number"}))
    assert (len(table.frame), table.notes) == (20, [note])
    assert sum(len(batch.frame) for batch in batches) == 20
    assert [line for batch in batches for line in batch.notes] == [note]


def test_rows_after_an_empty_row_are_not_notes(saved):
    assert len(read_table(saved(WELLS + "\n3.5,,\n,low,\n")).frame) == 22
    for rest, message in [("\n3.5,low\n", "row 23: the header has 3"), ("\nInstrument,R2\n1,low,A0\n", "row 23")]:
        with pytest.raises(InputError, match=message):
            read_table(saved(WELLS + rest))


def test_a_year_that_could_be_first_is_asked_about(saved):
    with pytest.raises(InputError, match=r"'23/01/03' could be 2003-01-23 or 2023-01-03\. Give --date-order"):
        read_table(saved("day\n23/01/03\n23/12/11\n"))
    assert first_column(saved("day\n23/01/03\n98/12/11\n"))[0] == datetime(2023, 1, 3)
    assert first_column(saved("day\n23/01/03\n11/12/98\n"))[0] == datetime(2003, 1, 23)


def test_two_digits_give_no_year_in_the_future(saved):
    year = date.today().year
    assert first_column(saved(f"born\n18 Sep {(year + 13) % 100:02}\n18 Sep {year % 100:02}\n")) == [
        datetime(year - 87, 9, 18),
        datetime(year, 9, 18),
    ]
    path = saved(f"due\n18 Sep {(year + 2) % 100:02}\n")
    with pytest.raises(InputError, match=f"could be in {year - 98} or {year + 2}. Give --last-year"):
        read_table(path)
    assert first_column(path, ReadOptions(last_year=year + 20)) == [datetime(year + 2, 9, 18)]
    assert first_column(saved(f"due\n18 Sep {year + 2}\n")) == [datetime(year + 2, 9, 18)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["06:00", "2:30 pm", "12:05 AM", "-1:30", "NA"], [21_600, 52_200, 300, -5400, None]),
        (["26:00:01", "1 days 02:00:01", "1 day, 2:00:01", "1:01.5"], [93_601] * 3 + [61.5]),
        (["1:20", "1:40", "1:160"], ["1:20", "1:40", "1:160"]),
    ],
)
def test_times_are_seconds(saved, cells, expected):
    assert first_column(saved("x;y\n" + "".join(f"{cell};a\n" for cell in cells))) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [("59:30\n1:02:10", "hours or minutes"), ("6:00\n7:00\n8", "'8' is not"), ("6\n7\n8:1", "'8:1' is not")],
)
def test_times_are_written_one_way(saved, cells, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(f"x\n{cells}\n"))


def test_a_workbooks_durations_and_times_are_seconds(workbook):
    rows = [["run", "start"], [timedelta(minutes=200), time(6)], [timedelta(hours=50, seconds=0.5), time(22, 0, 1)]]
    assert read_table(workbook(Data=rows)).frame.rows() == [(12_000, 21_600), (180_000.5, 79_201)]


def test_a_row_of_errors_is_a_row_of_gaps(workbook):
    path = workbook(Data=[["a", "b"], [1, 2], ["#DIV/0!", "#N/A"], [3, 4], ["#REF!", "#REF!"]])
    (batch,) = stream_table(path, {"a": "number"})
    assert batch.frame["a"].to_list() == [1, None, 3, None]


@pytest.mark.parametrize(
    ("usual", "huge", "form"), [(timedelta(hours=30), 1.7e12, "[h]:mm:ss"), (date(2024, 1, 2), -1.7e12, "yyyy-mm-dd")]
)
def test_a_number_too_large_for_its_format_is_named(workbook, capfd, usual, huge, form):
    def edit(sheet):
        sheet["A4"].number_format = form

    with pytest.raises(InputError, match=f"row 4, column 'a': '{int(huge)}' is not"):
        read_table(workbook(edit, Data=[["a", "b"], [usual, 1], [usual, 2], [huge, 3]]))
    assert not capfd.readouterr().err


def test_a_zip_whose_two_lists_of_times_differ(workbook):
    path = workbook(Data=[["a", "b"], [1, "x"]])
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        for part in archive.infolist():
            content[part.header_offset + 10] ^= 1
    path.write_bytes(content)
    assert read_table(path).frame.rows() == [(1, "x")]


def test_a_workbook_without_the_usual_folder(workbook, tmp_path):
    with zipfile.ZipFile(workbook(Data=[["a", "b"], [1, "x"]])) as old, zipfile.ZipFile(tmp_path / "b", "w") as new:
        for name in old.namelist():
            new.writestr(name.removeprefix("xl/"), old.read(name).replace(b"xl/", b""))
    assert read_table(tmp_path / "b").frame.rows() == [(1, "x")]


@pytest.fixture
def parquet(tmp_path):
    def save(values, kind=None, **options):
        pq.write_table(pa.table({"x": pa.array(values, kind), "y": [1] * len(values)}), tmp_path / "t", **options)
        return tmp_path / "t"

    return save


def test_parquet_bytes_are_text(parquet):
    assert first_column(parquet([b"low", "é".encode()])) == ["low", "é"]
    with pytest.raises(InputError, match="column 'x': holds Binary"):
        read_table(parquet([b"\xff\xfe"]))


@pytest.mark.parametrize("unit", ["ms", "ns"])
@pytest.mark.parametrize("zone", ["+05:30", "Asia/Tokyo", None])
def test_parquet_times_are_utc(parquet, capfd, unit, zone):
    path = parquet([datetime(2024, 1, 1, 12, tzinfo=UTC)], pa.timestamp(unit, zone))
    assert first_column(path) == [datetime(2024, 1, 1, 12)]
    assert not capfd.readouterr().err


@polars_2
def test_parquet_from_spark_may_hold_any_year(parquet):
    times = [datetime(1, 1, 1), datetime(9999, 12, 31), datetime(2020, 1, 1)]
    assert first_column(parquet(times, use_deprecated_int96_timestamps=True, store_schema=False)) == times


@polars_2
def test_parquet_extension_types_are_named(parquet, tmp_path):
    pd.DataFrame({"x": pd.period_range("2020-01", periods=2, freq="M"), "y": [1, 2]}).to_parquet(tmp_path / "p")
    for path, kind in [(tmp_path / "p", "pandas.period"), (parquet(["{}"], pa.json_()), "arrow.json")]:
        with pytest.raises(InputError, match=f"column 'x': holds {kind}"):
            read_table(path)
        assert read_table(path, ignore=["x"]).frame.schema == {"y": pl.Float64}


@pytest.mark.parametrize("last", ["Van der Berg,17.5\nJan de Wit,4\n", "#31,4.0\nRio de Janeiro,51\n"])
def test_long_names_after_an_empty_row_are_rows(saved, last):
    assert len(read_table(saved("name,v\nx,2.5\ny,3\n\n" + last)).frame) == 4


def test_a_price_that_follows_a_quantity_makes_no_subtotal(saved):
    rows = "".join(f"{count},{9.99 * count:.2f}\n" for count in [1, 1, 1, 1, 4, *[2, 1, 3] * 9])
    assert len(read_table(saved("count,amount\n" + rows)).frame) == 32


def test_a_subtotal_operation_is_a_case(saved):
    assert len(read_table(saved(plots([*PLOTS[:9], ("Subtotal gastrectomy", 6, 40), *PLOTS[9:]]))).frame) == 22


@pytest.mark.parametrize("last", ["Total (8 items),,32\n", "Average,-,15\n"])
def test_totals_with_a_remark_or_a_dash_are_refused(saved, last):
    with pytest.raises(InputError, match="row 10: this is a row of totals"):
        read_table(saved("item,shelf,count\n" + "nut,a,4\n" * 8 + last))
