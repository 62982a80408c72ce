import gzip
import io
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from parzen.errors import InputError
from parzen.io.options import ReadOptions
from parzen.io.table import read_table

CLEAN = "site,depth,when\nZürich,1.5,2024-01-31\nBern,-1200.25,2024-02-01\nBern,,2024-03-02\n"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
EXPECTED = {
    "site": ["Zürich", "Bern", "Bern"],
    "depth": [1.5, -1200.25, None],
    "when": [datetime(2024, 1, 31), datetime(2024, 2, 1), datetime(2024, 3, 2)],
}


@pytest.fixture
def column(saved):
    def read(cells, options=None, **roles):
        text = "x;other\n" + "".join(f"{cell};a\n" for cell in cells)
        return read_table(saved(text), options, **roles).frame["x"].to_list()

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\r\n") + ",,,\r\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "sep=|\n" + CLEAN.replace(",", "|"),
        "Survey, spring\n\n" + CLEAN,
        "Exported,2024-05-01\nBy,Ann\n" + CLEAN,
        "Place,Measured,\n" + CLEAN,
        "site;depth;when\nZürich;1,5;31.01.2024\nBern;-1.200,25;01.02.2024\n BERN ;n/a;02.03.2024",
        'site, depth, when\nZu\u0308rich, 1.5, 1/31/24\nBern, "(1,200.25)", 2/1/24\nBern, -, 3/2/24\n',
        ",site,depth,when\n0,Zürich,1.5,31 Jan 2024\n1,Bern,-1200.25,1-Feb-24\n5,Bern,NA,March 2nd 2024\n",
    ],
)
def test_messy_copies_read_like_the_clean_file(saved, content):
    table = read_table(saved(content, "d[1].csv"))
    assert table.frame.to_dict(as_series=False) == EXPECTED
    assert table.kinds == {"site": "category", "depth": "number", "when": "date"}


def test_rows_are_numbered_as_a_spreadsheet_shows_them(saved):
    table = read_table(saved('Title\n\na,b,c\n1,"x\ny",2\n\n,,\n3,5" nail,4\n5,6" nail,6\n'))
    assert table.rows.to_list() == [4, 7, 8]
    assert table.frame["b"].to_list() == ["x y", '5" nail', '6" nail']


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_accent_far_down_decides_the_encoding(saved, encoding):
    text = "a,b\n" + ("1," + "x" * 1000 + "\n") * 1100 + "2,é\n"
    assert read_table(saved(text.encode(encoding))).frame["b"][-1] == "é"


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("word", ["é", "Île", "€", "±5 °C", "µg/m³", "½", "ÉÀÇ", "† ‡", "ñ charset=cp1252"])
def test_text_that_is_not_prose_keeps_its_encoding(saved, encoding, word):
    assert read_table(saved(f"a,b\n1,{word}\n2,{word}\n".encode(encoding))).frame["b"].to_list() == [word, word]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", ["b", "bb", "bbb"])
def test_a_character_cut_by_the_sample_is_harmless(saved, encoding, line_end, name):
    word = "語😀" * 200
    text = f"\ufeffa,{name}{line_end}" + f"1,{word}{line_end}" * 1000
    table = read_table(saved(text.encode(encoding)))
    assert table.frame[name].unique().to_list() == [word]


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode(), mtime=0))))
    assert read_table("-").frame.to_dict(as_series=False) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3: the header has 2 cells but this row has 3"),
        ("a,b,c\n1,2,3\n4,5\n", "row 3: the header has 3 cells but this row has 2"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "row 2: a quote is not closed"),
        ('a,b\n1,x\n2,"y\n3,z\n', "row 3: a quote is not closed"),
        ("a,a\n1,2\n", "several columns"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "row 4: this is a row of totals"),
        ("a,b\nx,1\ny,2\nTotal,3\nSD,0.7\nSource: us,\n", "row 4: this is a row of totals"),
        ("a,b\n" + "".join(f"s{i},{i}\n" for i in range(20)) + ",190\n", "row 22: this is a row of totals"),
        ("a,b\nx,y\na,b\nx,z\n", "row 3: this row repeats the column names"),
        ("a,b\n" + "1,x\n" * 9 + "Checked,\n", "row 11.*a note below the table"),
        ("a,b\n" + "".join(f"{i}.5kg,x\n" for i in range(20)), "'0.5kg' is not a number.*Take the unit out"),
        ("a,b\n" + "".join(f"{i}°C,x\n" for i in range(20)), "'0°C' is not a number"),
        ("a,b\n" + "".join(f"{i}.5,x\nND,x\nND,y\n" for i in range(20)), "row 3.*'ND' is not a number"),
        ("a,b\n5%,x\n7,y\n9%,y\n", "row 3.*'7' has no per cent sign"),
        ("a,b\n5 kr,x\n7 zł,y\n", "row 3.*is not in kr"),
        ("a,b,c\n,-,-\nx,1,2\ny,-,3\n", "row 2: holds only dashes"),
        ("a,b\nm,5\n1,2\n3,4\n", "row 2, column 'a'.*units"),
        ("a,b\n1.5,x\n~0.1,y\n2,z\n", "row 3, column 'a': '~0.1' is not a number"),
        ("a,b\n" + "".join(f"{i} kg,x\n" for i in range(20)), "'0 kg' is not a number"),
        ("a,b\n1,x\ninf,y\n", "'inf' is not a number"),
        ("a,b\n$1,x\n€2,y\n", "row 3.*is not in"),
        ("a;b\n1.234;x\n", "could be 1.234 or 1234.0. Give --decimal"),
        ('a,b\n"1,234",x\n', "--decimal"),
        ("a;b\n1.5;x\n2,5;y\n", "row 3.*another decimal mark"),
        ("a,b\n01/02/2024,x\n", "could be 2024-02-01 or 2024-01-02. Give --date-order"),
        ("a,b\n24-01-15,x\n", "--date-order"),
        ("a,b\n13/02/2024,x\n02/13/2024,y\n", "row 3.*another order"),
        ("a,b\n2024-02-01,x\n2024-02-30,y\n", "row 3.*is not a date"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged gzip"),
        (b"PK\x03\x04 nothing", "not a readable workbook"),
        (b"PAR1\x15\x00 nothing", "not a readable Parquet"),
        (b"\x89PNG\r\n\x1a\n\x00\x81\x8d", "is not UTF-8"),
    ],
)
def test_refusals_name_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))


def test_unreadable_paths(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match="cannot be read"):
            read_table(path)


def test_messages_are_one_inert_line(saved):
    with pytest.raises(InputError) as error:
        read_table(saved('a\x1b[2J,b\n1,x\n2,x\n"\x1b[31m\n3",x\n'))
    assert str(error.value).isprintable()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "2,5"], [1234, 2.5]),
        (["1,234", "2.5", "12,34,567"], [1234, 2.5, 1234567]),
        (["1\u00a0234,5", "\u22122", "3-", "1'000"], [1234.5, -2, -3, 1000]),
        (["7%", "0.5 %", "None", "#DIV/0!", "NaN"], [0.07, 0.005, None, None, None]),
        (["$1,200.50", "-$3", "1e3"], [1200.5, -3, 1000]),
        (["1 200,50 kr", "-3 kr", "-   kr"], [1200.5, -3, 0]),
        (["R$ 2,50", "-R$ 3,00", " R$ -   "], [2.5, -3, 0]),
        (["CHF 1'200.50", "(CHF 3)"], [1200.5, -3]),
        (["5%", "0", "(2%)", "#NV", "#¡VALOR!", "#SPILL!"], [0.05, 0, -0.02, None, None, None]),
        (["2024-03", "March 2024", "2024. 03. 01.", "2024年3月1日", "01MAR2024"], [datetime(2024, 3, 1)] * 5),
        (["2010-11", "2011-12", "2012-13"], ["2010-11", "2011-12", "2012-13"]),
        (SEATS := [f"{row}{seat}" for row in range(1, 9) for seat in "AB"], SEATS),
        ([2**power for power in range(30)], [2**power for power in range(30)]),
        (["007", "12"], ["007", "12"]),
        (["2", "3", "more", "more"], ["2", "3", "more", "more"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["TRUE", "False", "true"], ["true", "false", "true"]),
        (["red", "red", " RED", "Red.", "?"], ["red", "red", "red", "red", None]),
        (["AA", "AA", "AA", "Aa", "aa"], ["AA", "AA", "AA", "Aa", "aa"]),
        (["hid", "hId", "had", "hAd"], ["hid", "hId", "had", "hAd"]),
        (["iPad"] * 9 + ["IPAD"], ["iPad"] * 10),
        (["A", "a", "B", "b"], ["A", "a", "B", "b"]),
        (["M", "M", "m", "F"], ["M", "M", "M", "F"]),
        (["CA"] * 9 + ["ca", "NY"], ["CA"] * 10 + ["NY"]),
        (
            ["2024-03-01T01:30:00+02:00", "2024-03-01 12:05 AM"],
            [datetime(2024, 2, 29, 23, 30), datetime(2024, 3, 1, 0, 5)],
        ),
        (["Mon, 4 Mar 2024 13:00:01.25 GMT"], [datetime(2024, 3, 4, 13, 0, 1, 250000)]),
    ],
)
def test_values(column, cells, expected):
    assert column(cells) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "7", "1.10", "1.1"], ["007", "7", "1.10", "1.1"]),
        (["None", "Mild", "NA", ""], ["None", "Mild", None, None]),
        (["EU", "NA", "AS"], ["EU", "NA", "AS"]),
        (["007", "012", "None"], ["007", "012", "None"]),
        (["Na", "K"], ["Na", "K"]),
        (["+", "-"], ["+", "-"]),
        (["1", "0", "1.0", "None"], ["1", "0", "1", None]),
    ],
)
def test_labels(column, cells, expected):
    assert column(cells, labels=["x"]) == expected


def test_options_settle_what_the_file_does_not(column):
    assert column(["1.234"], ReadOptions(decimal=",")) == [1234]
    assert column(["01/02/03"], ReadOptions(date_order="ymd")) == [datetime(2001, 2, 3)]
    assert column(["NA", "Asia"], ReadOptions(not_missing=("NA",))) == ["NA", "Asia"]
    assert column(["1", "<0.1"], categorical=["X "]) == ["1", "<0.1"]
    assert column(["007"], numbers=["x"]) == [7]
    with pytest.raises(InputError, match="'low' is not a number"):
        column(["low"], numbers=["x"])


def test_other_columns_are_evidence(saved):
    table = read_table(saved("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n"))
    assert table.frame.row(0) == (1234, 0.5, datetime(2024, 2, 1), datetime(2024, 2, 13))


def test_notes_tell_what_was_done(saved):
    table = read_table(saved("Id,c,e,n\n1,red,,1.234\n<2,red,,\n3,RED,,2\n"), ignore=["id"])
    assert table.names == {"id": "Id"}
    assert table.column_notes == {
        "Id": "ignored",
        "c": "category; 1 level; 'RED' read as 'red'",
        "e": "left out: no values",
        "n": "number; 1 missing",
    }


@pytest.mark.parametrize("names", [["*", "^a.*$", "ab"], ["400", "402", "404"], ["row", "record", "cell"]])
def test_any_name_will_do(saved, names):
    table = read_table(saved(";".join(names) + "\n1,5;x;13/1/2024\n$2;X;NA\n"))
    assert [name.strip() for name in table.frame.columns] == names
    assert table.frame.to_series().to_list() == [1.5, 2]


@pytest.mark.parametrize("above", ["Site:,North,\nBy:,Ann,me\n", "Sample,Looks,Outcome\n"])
def test_the_target_points_to_the_header(saved, above):
    table = read_table(saved(above + "c,d,y\n" + "r,s,yes\nu,v,no\n" * 3), required=["y"])
    assert (table.frame.columns, len(table.frame)) == (["c", "d", "y"], 6)


def test_years_are_names_beside_the_target(saved):
    assert read_table(saved("2019,2020,y\n1,2,a\n3,4,b\n"), required=["y"]).frame.columns == ["2019", "2020", "y"]


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [("c,y\nr,no\nr,yes\nu,yes\n", "yes", "no column named"), ("5,9,1\n4,7,0\n", "1", "names or values")],
)
def test_a_value_given_as_the_target_makes_no_header(saved, text, target, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(text), required=[target])


@pytest.mark.parametrize("row", [3, 300])
def test_a_note_in_the_margin_is_no_feature(workbook, row):
    table = read_table(workbook(lambda sheet: sheet.cell(row, 4, "check"), Data=[["a", "b"]] + [[1, 2]] * 400))
    assert (table.frame.columns, len(table.frame)) == (["a", "b"], 400)


def test_a_sheet_that_describes_the_columns_is_not_the_table(workbook):
    about = [["Column", "Meaning"], ["x", "depth"], ["y", "soil"]]
    assert read_table(workbook(About=about, Data=[["x", "y"], [1, "a"]]), required=["y"]).frame.rows() == [(1, "a")]


def test_formulas_without_results_are_announced(workbook):
    assert "no saved result" in read_table(workbook(Data=[["a", "b"], [1, "=A2*2"]])).notes[0]
    assert not read_table(workbook(Data=[["a", "b"], [1, 2]])).notes


def test_stored_fractions_go_with_typed_percentages(workbook):
    table = read_table(workbook(Data=[["a", "b"], [0.07, "x"], ["9 %", "y"]]))
    assert table.frame["a"].to_list() == [0.07, 0.09]
    assert "per cent" in table.column_notes["a"]


def test_one_column(saved):
    assert read_table(saved("x\n1,5\n\n2,25\n\n")).frame["x"].to_list() == [1.5, None, 2.25]
    assert read_table(saved(",x\n0,1.5\n1,2.5\n")).frame.to_dict(as_series=False) == {"x": [1.5, 2.5]}


def test_workbook(workbook):
    rows = [[], [None, "Title"], [None, "n", "code", "day", "ok", "plot"]]
    rows += [[None, 1.234, "007", date(2024, 1, 2), True, "p"], [], [None, "2,5", 1.0, "3 Jan 2024", False]]
    path = workbook(lambda sheet: sheet.merge_cells("F4:F6"), Notes=[["About"], ["this"]], Data=rows)
    table = read_table(path)
    assert table.frame.rows() == [
        (1.234, "007", datetime(2024, 1, 2), "true", "p"),
        (2.5, "1", datetime(2024, 1, 3), "false", "p"),
    ]
    assert table.rows.to_list() == [4, 6]


def test_two_tables_need_a_choice(workbook):
    path = workbook(Train=[["a", "b"], [1, 2]], Test=[["a", "b"], [3, 4]], Blank=[])
    with pytest.raises(InputError, match="--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="is empty"):
        read_table(path, ReadOptions(sheet="Blank"))
    assert read_table(path, ReadOptions(sheet="test")).frame.rows() == [(3, 4)]


def test_parquet(tmp_path):
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    frame = pl.DataFrame(
        {
            "n": [1.5, float("nan")],
            "t": pl.Series([noon, None]).dt.convert_time_zone("Asia/Tokyo"),
            "d": [date(2024, 1, 2), None],
            "b": [True, None],
            "c": pl.Series(["1", "2"], dtype=pl.Categorical),
            "span": [timedelta(minutes=1), None],
            "label": [1.0, 2.0],
            "nothing": [None, None],
            "nested": [[1], [2]],
        }
    )
    frame.write_parquet(path := tmp_path / "d[1].parquet")
    assert read_table(path, ignore=["nested"], labels=["label"]).frame.rows() == [
        (1.5, datetime(2024, 1, 1, 12), datetime(2024, 1, 2), "true", "1", 60, "1"),
        (None, None, None, None, "2", None, "2"),
    ]
    with pytest.raises(InputError, match="column 'nested'"):
        read_table(path)


def test_nothing_heavy_is_imported():
    code = "import sys, parzen.io.table, parzen.io.stream, parzen.io.output; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"sklearn", "numba", "pandas"} & set(loaded.split())
