"""Where the table is in a file, and what separates its cells."""

import polars as pl
import pytest

from parzen.errors import InputError
from parzen.io.options import ReadOptions
from parzen.io.stream import stream_table
from parzen.io.table import read_table
from tests.io.wells import BARE, DELIMITED, HEADER, NAMES, ROWS, SPACED, as_a_sheet, saved_as_csv, written

POSITIONS = ["column 1", "column 2", "column 3"]
FORMS = DELIMITED | SPACED | BARE
BODY = written(BARE["bare"]).rstrip() + "\n"


def streamed(path, names, **options):
    batches = stream_table(path, dict.fromkeys(names, "number"), **options)
    return pl.concat(batch.frame for batch in batches).rows()


def assert_is_the_table(path, names, **roles):
    frame = read_table(path, **roles).frame
    assert (frame.columns, frame.rows()) == (names, ROWS)


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_clean_table(saved, name):
    text = written(FORMS[name])
    names = POSITIONS if name in BARE else NAMES
    assert_is_the_table(saved(text), names)
    assert_is_the_table(path := saved(text.replace("\n", "\r\n").encode("utf-16")), names, required=names[-1:])
    assert streamed(path, names[:2]) == [row[:2] for row in ROWS]


@pytest.mark.parametrize("name", [*DELIMITED, "bare", "bare under a title"])
def test_so_it_does_once_a_spreadsheet_has_saved_it(saved, workbook, name):
    sheet = as_a_sheet(written(FORMS[name]))
    names = POSITIONS if name in BARE else NAMES
    assert_is_the_table(workbook(Data=sheet), names)
    assert_is_the_table(saved(saved_as_csv(sheet, ",", ".").encode("utf-8-sig")), names, required=names[-1:])
    assert_is_the_table(saved(saved_as_csv(sheet, ";", ",").encode("cp1252")), names)


@pytest.mark.parametrize("name", FORMS)
def test_one_row_to_predict_on(saved, name):
    path = saved(written(FORMS[name], ROWS[:1]))
    names = POSITIONS if name in BARE else NAMES
    kinds = dict(zip(names, ["number", "number", "category"], strict=True))
    (batch,) = stream_table(path, kinds, {names[2]: ["clean", "polluted"]})
    assert batch.frame.rows() == ROWS[:1]


def test_what_is_skipped_is_noted(saved):
    assert read_table(saved(written(DELIMITED["logger"]))).notes == [
        "The header is row 2; the text above it is skipped.",
        "Rows 3 to 4 are skipped, as units or the like: 'mg/L', 'Avg', 'Smp'.",
    ]
    assert "no header" in read_table(saved(BODY)).notes[0]
    assert "one cell short" in read_table(saved(written(SPACED["R"]))).notes[0]


@pytest.mark.parametrize("header", [HEADER, ""])
@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ("<0.1,>9,clean", (0.1, 9, "clean")),
        (":,***,clean", (None, None, "clean")),
        ("***,7,clean", (None, 7, "clean")),
        ("#N/A,#N/A,clean", (None, None, "clean")),
        ("####,####,clean", (None, None, "clean")),
        ("?,?,?", (None, None, None)),
        ("0.1,,", (0.1, None, None)),
        (",,clean", (None, None, "clean")),
    ],
)
def test_an_odd_first_row_is_a_row(saved, header, first, expected):
    assert read_table(saved(f"{header}{first}\n{BODY}")).frame.rows() == [expected, *ROWS]


@pytest.mark.parametrize("header", [HEADER, ""])
@pytest.mark.parametrize("first", ["ND,ND,clean", "n.d.,BDL,odd", "o.2,7.1,clean", "0.2mg,7.1pH,odd", "error,,clean"])
def test_a_first_row_of_failed_measurements_is_never_skipped(saved, header, first):
    with pytest.raises(InputError, match=f"row {2 if header else 1}"):
        read_table(saved(f"{header}{first}\n{BODY}"))


@pytest.mark.parametrize("labels", [[f"W{at}" for at in range(9)], ["Ann", "Bob", "Cleo", "Dirk", "Eve"]])
def test_a_label_like_the_others_makes_a_row_a_case(saved, labels):
    rows = "".join(f"{label},{at}.5\n" for at, label in enumerate(labels[1:]))
    with pytest.raises(InputError, match=r"row 2.*'absent' is not a number"):
        read_table(saved(f"who,score\n{labels[0]},absent\n{rows}"))
    assert len(read_table(saved(f"who,score\ntext,points\n{rows}")).frame) == len(labels) - 1


def test_a_category_of_the_models_is_no_unit(saved):
    (batch,) = stream_table(saved("doors\nmore\n2\n4\n"), {"doors": "category"})
    assert batch.frame["doors"].to_list() == ["more", "2", "4"]


@pytest.mark.parametrize(
    "text",
    [
        "p,x,s\ne,x,y\ne,b,s\np,x,y\ne,b,s\n",
        "vhigh,vhigh,2,unacc\nvhigh,low,4,acc\nlow,vhigh,2,unacc\nlow,low,4,acc\n",
        "ADT1_YEAST  0.58  0.61  MIT\nADT2_YEAST  0.43  0.67  MIT\nAAR2_YEAST  0.64  0.42  NUC\n",
        "1,14.23,1065\n1,13.2,1050\n2,12.4,520\n3,13.7,740\n",
        "3.5\n2.5\n4.1\n",
    ],
)
def test_archives_without_a_header_keep_every_row_and_column(saved, text):
    frame = read_table(saved(text)).frame
    assert (len(frame), frame.columns[0]) == (text.count("\n"), "column 1")


@pytest.mark.parametrize(
    "names",
    ["400,402,404", "0,1,2", "id,2019,2020", "% cover,ph,other", "#,ph,other", "# of eggs,ph,other", "Na,K,clean"],
)
def test_odd_names_are_names(saved, names):
    rows = "".join(f"{zinc},{ph},{state if names[-1].isalpha() else ph}\n" for zinc, ph, state in ROWS)
    frame = read_table(saved(f"{names}\n{rows}")).frame
    assert (frame.columns, len(frame)) == (names.split(","), 30)


@pytest.mark.parametrize(
    "text",
    ["2019,2020\n1,2\n3,4\n", "1,2,3\n2,2,1\n4,1,5\n1,3,3\n", "spam,Hello\nham,Lunch?\nspam,Win\nham,Ok\nham,No\n"],
)
def test_a_first_row_that_could_be_either_is_asked_about(saved, text):
    path, count = saved(text), text.count("\n")
    with pytest.raises(InputError, match=r"--header-row 1 if they are names, or --header-row 0"):
        read_table(path)
    assert len(read_table(path, ReadOptions(header_row=0)).frame) == count
    assert len(read_table(path, required=["column 1"]).frame) == count
    assert len(read_table(path, ReadOptions(header_row=1)).frame) == count - 1


def test_columns_go_by_training_order_where_a_file_has_no_names(saved):
    orders = [["state", "zinc", "ph"], ["zinc", "ph"]]
    assert streamed(saved("clean,1.5,7\n"), ["ph", "zinc"], orders=orders) == [(7, 1.5)]
    assert streamed(saved("1.5,7\n"), ["ph", "zinc"], orders=orders) == [(7, 1.5)]
    assert streamed(saved("1.5,7\n"), POSITIONS[1:], orders=[POSITIONS, POSITIONS[1:]]) == [(1.5, 7)]
    assert streamed(saved("a,b,c\n1,2,4\n"), POSITIONS[1:], orders=[POSITIONS]) == [(2, 4)]
    with pytest.raises(InputError, match="has no header, and 4 columns where training had 3"):
        streamed(saved("1.5,7,3,3\n"), ["ph", "zinc"], orders=orders)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("zinc,ph,state,\n1,0.2,7.8,clean\n2,0.5,6,clean\n3,0.8,7,clean\n", "one cell off"),
        ("id,x,y\n1,2,5,a\n2,3,5,b\n3,1,5,a\n", "the header has 3 cells but this row has 4"),
        ("a b\n1.5 2.5 x\n2.5 3.5 y\n", "the header has 2 cells but this row has 3"),
        ("a b c\n1.5 2.5 x\n2.5 y\n3.5 1.5 x\n", "row 3: the header has 3 cells but this row has 2"),
        ("a,b\n500,%\n1.5,2\n2.5,3\n", "row 2: holds % as a row of units would"),
        ("town,people,\n,2019,2020\nAyr,46,47\nEly,20,21\n", "row 2: this row looks like part of the header"),
    ],
)
def test_cells_that_may_be_under_the_wrong_name_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "site    zinc  state\nNew Ayr  0.2  so so\nEly           clean\nRye     11.5  bad\nUsk      1.5  bad\n",
            4,
        ),
        ("site   zinc  state\nNew Ayr  0.2  very clean\nOld Ely  NA  clean\n", 2),
        ('site zinc state\n"New Ayr" 0.2 "very clean"\n"5\\" well" NA clean\n', 2),
        ("site zinc state\n'x' 0,2 clean\ny NA clean\nz 1,5 bad\n", 3),
    ],
)
def test_spaces_within_cells_and_empty_cells(saved, text, expected):
    frame = read_table(saved(text)).frame
    assert (frame.columns, len(frame)) == (["site", "zinc", "state"], expected)
    assert (frame["zinc"][:2].to_list(), frame["state"][1]) == ([0.2, None], "clean")


def test_a_date_keeps_its_time_between_spaces(saved):
    table = read_table(saved("when zinc\n2024-01-31 06:00 0.2\n2024-02-01 07:00 < 0.1\n"))
    assert (table.kinds, table.frame["zinc"].to_list()) == ({"when": "date", "zinc": "number"}, [0.2, 0.1])


@pytest.mark.parametrize(
    "text",
    [
        "name\nJohn Smith\nMary Jones\nAnn Lee\n",
        "Full name\nJohn Smith\nMary Jones\nAnn Lee\n",
        "Date of birth\n18 Sep 1940\n19 Oct 1950\n1 Jan 1960\n",
        "Start time\n2024-01-01 12:00\n2024-01-02 13:00\n2024-01-03 14:00\n",
        "price\n1 234,5\n2 000,5\n3 100,5\n",
        "plot\nPlot 1\nPlot 2\nPlot 3\n",
    ],
)
def test_one_column_with_spaces_in_it(saved, text):
    assert read_table(saved(text)).frame.shape == (3, 1)


def test_a_name_keeps_its_unit_between_spaces(saved):
    frame = read_table(saved("depth (m) temp [deg C]\n1.5 7.1\n2.5 6.8\n")).frame
    assert frame.columns == ["depth (m)", "temp [deg C]"]


@pytest.mark.parametrize("last", ["1854  9.5  Provisional, so far", "1854 9.5 # wet"])
def test_remarks_to_the_right_are_skipped(saved, last):
    table = read_table(saved(f"year  sun\n1851  1.5\n1852  ---\n1853  2.5\n{last}\n"))
    assert table.frame["sun"].to_list() == [1.5, None, 2.5, 9.5]
    assert "Remarks to the right of the last column are skipped." in table.notes


def test_a_row_of_detection_limits_is_no_case(saved):
    rows = "".join(f"W{at},{zinc}\n" for at, (zinc, *_) in enumerate(ROWS))
    with pytest.raises(InputError, match="row 3: this is a row of totals or statistics"):
        read_table(saved(f"well,zinc\n,mg/L\nLOR,0.005\n{rows}"))


def test_comments_among_the_rows(saved):
    table = read_table(saved(HEADER + BODY + "# restarted\n# battery low, changed, fine\n#,7,clean,\n" + BODY))
    assert table.frame.rows() == [*ROWS, (None, 7, "clean"), *ROWS]
    assert "comment" in table.notes[0]
    assert len(read_table(saved("#,x\n#1,a\n# 2,b\n#3,b\n")).frame) == 3
