"""A model is fitted on one file and asked about another, which may be written differently."""

from datetime import date, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from parzen import GRNNRegressor, load, save
from parzen.cli.models import Machine, SavedModel
from parzen.errors import InputError
from parzen.io.options import ReadOptions

DAYS = [date(2023, 1, 3) + timedelta(18 * step) for step in range(20)]
NUMBERS = range(2, 80, 4)
PER_CENTS, EUROS = [f"{n}%" for n in NUMBERS], [f"€{n}.50" for n in NUMBERS]
RENTS = [f"{100.5 + 150 * step:,.2f}".translate(str.maketrans(",.", ".,")) for step in range(20)]
SHIFTS = ["06:00", "14:00", "22:00"] * 6


def write(name, separator=",", **columns):
    pl.DataFrame({key: list(map(str, cells)) for key, cells in columns.items()}).write_csv(name, separator=separator)


def write_workbook(name, **columns):
    book = openpyxl.Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save(name)


def as_read(file="new.csv", **options):
    batches = SavedModel.load("m.parzen", Machine()).batches(file, ReadOptions(**options))
    return [value for batch in batches for value in batch.frame["x"].to_list()]


@pytest.fixture
def fit(parzen):
    """Fits m.parzen on one column, whose first half is low and whose second is high."""

    def on(cells, options="--bandwidth std"):
        write("train.csv", x=cells, band=["low" if 2 * at < len(cells) else "high" for at in range(len(cells))])
        parzen(f"fit train.csv -t band -o m.parzen {options}")

    return on


@pytest.mark.parametrize("options", ["", "--method srde"])
def test_the_training_files_decimal_mark_settles_a_new_one(parzen, fit, options):
    fit(RENTS, options)
    write("new.csv", flat=["A", "B"], x=["2.500", "400"])
    assert as_read() == [2500, 400]
    assert parzen("predict m.parzen new.csv").table["prediction"].to_list() == ["high", "low"]


@pytest.mark.parametrize(
    ("trained", "new", "expected"),
    [
        (RENTS, ["2.500", "400.5"], [2.5, 400.5]),
        (PER_CENTS, ["7%", "70 %"], [0.07, 0.7]),
        (PER_CENTS, ["7", "70"], [0.07, 0.7]),
        (PER_CENTS, ["0.07", "0.7"], [0.07, 0.7]),
        (PER_CENTS, ["0"], [0]),
        ([n / 100 for n in NUMBERS], ["7%", "70%"], [0.07, 0.7]),
        (EUROS, ["70", "70 EUR"], [70, 70]),
        (NUMBERS, ["€70"], [70]),
        (SHIFTS, ["10:00:00 PM", "6:00:30"], [79_200, 21_630]),
    ],
)
def test_numbers_meet_the_models_spelling(fit, trained, new, expected):
    fit(trained)
    write("new.csv", x=new, other=["a"] * len(new))
    assert as_read() == expected


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (NUMBERS, ["7%", "70%"], "row 2, column 'x': '7%' is in %, and the model was fitted on numbers without a unit"),
        (EUROS, ["70 Ft"], "'70 Ft' is in Ft, and the model was fitted on numbers in €"),
        (EUROS, ["70%"], "is in %, and the model was fitted on numbers in €"),
        (["0.1%", *PER_CENTS], ["0.5"], "'0.5' is without a unit, and the model was fitted on numbers in %"),
        (PER_CENTS, ["7000"], "without a unit"),
        (SHIFTS, ["22"], "without a unit, and the model was fitted on numbers in hours and minutes"),
        (NUMBERS, ["0:01"], "is in hours and minutes"),
        (range(400, 3000, 100), ["2.500"], "could be 2.5 or 2500.0. Give --decimal"),
        ([f"{n},5" for n in NUMBERS], ["2.500"], "could be 2.5 or 2500.0. Give --decimal"),
        (DAYS, ["02/11/2023"], "Give --date-order"),
    ],
)
def test_a_conflict_with_the_model_is_refused(fit, refusal, trained, new, message):
    fit(trained)
    write("new.csv", x=new, other=["a"] * len(new))
    assert message in refusal("predict m.parzen new.csv")


def test_the_whole_column_decides_between_fractions_and_per_cents(fit, monkeypatch):
    fit(PER_CENTS)
    monkeypatch.setattr("parzen.io.delimited.BATCH_CHARS", 1)
    write("new.csv", x=["1"] * 2000 + ["50"] * 2000, other=["a"] * 4000)
    assert set(as_read()) == {0.01, 0.5}


def test_a_workbook_stores_a_per_cent_as_a_fraction(fit):
    fit(["0.1%", *PER_CENTS])
    write_workbook("new.xlsx", x=[0.5], other=["a"])
    assert as_read("new.xlsx") == [0.5]


@pytest.mark.parametrize(
    ("form", "options", "new", "expected"),
    [
        ("%d/%m/%Y", "", ["02/11/2023"], date(2023, 11, 2)),
        ("%m/%d/%Y", "", ["02/11/2023"], date(2023, 2, 11)),
        ("%d/%m/%Y", "", ["02/11/2023", "02/13/2023"], date(2023, 2, 11)),
        ("%d/%m/%Y", "", ["23/01/03"], date(2003, 1, 23)),
        ("%y/%m/%d", "--date-order ymd", ["23/01/03"], date(2023, 1, 3)),
        ("%d/%m/%Y", "--last-year 1999", ["23/01/03"], date(1903, 1, 23)),
    ],
)
def test_dates_meet_the_models_spelling(fit, form, options, new, expected):
    fit([day.strftime(form) for day in DAYS], f"--bandwidth std {options}")
    write("new.csv", x=new)
    assert as_read()[0].date() == expected


def test_an_option_overrules_the_model(fit):
    fit(RENTS)
    write("new.csv", x=["2.500"])
    assert as_read(decimal=".") == [2.5]


def test_a_time_of_day_is_one_number_in_every_format(fit):
    fit(SHIFTS)
    write_workbook("new.xlsx", x=[time(22)])
    pl.DataFrame({"x": [time(22)]}).write_parquet("time.parquet")
    pl.DataFrame({"x": [timedelta(hours=22)]}).write_parquet("duration.parquet")
    assert as_read("new.xlsx") == as_read("time.parquet") == as_read("duration.parquet") == [79_200]


def test_the_target_keeps_its_spelling_too(parzen):
    write("train.csv", x=NUMBERS, rent=RENTS)
    parzen("fit train.csv -t rent -o m.parzen --bandwidth 1")
    write("new.csv", x=[66], rent=["2.500"])
    (batch,) = SavedModel.load("m.parzen", Machine()).batches("new.csv", ReadOptions(), targets=["rent"])
    assert batch.frame["rent"].to_list() == [2500]


def test_the_spelling_outlasts_partial_fits_but_not_a_fit(fit):
    fit(RENTS, "")
    write("new.csv", x=["2.500"], other=["a"])
    model, more = load("m.parzen"), pl.DataFrame({"x": np.linspace(100, 3000, 60)})
    labels = np.where(more["x"] > 1500, "high", "low")
    save(model.partial_fit(more, labels), "m.parzen")
    assert (model.model_.history.n_fitted, as_read()) == (80, [2500])
    save(model.fit(more, labels), "m.parzen")
    assert as_read() == [2.5]


def test_a_model_fitted_on_a_frame_leaves_the_spelling_to_the_file():
    save(GRNNRegressor(1).fit(pl.DataFrame({"x": NUMBERS}), NUMBERS), "m.parzen")
    write("new.csv", x=["7%"])
    assert as_read() == [0.07]


def test_a_target_of_padded_codes_with_a_point_needs_a_task(parzen, refusal):
    write("train.csv", x=range(30), code=["008.45", "250.10", "401.9"] * 10)
    assert "'008.45' could be a code or an amount. Give --task" in refusal("fit train.csv -t code -o m.parzen")
    parzen("fit train.csv -t code -o m.parzen --task classify --bandwidth 1")
    assert load("m.parzen").classes_.tolist() == ["008.45", "250.10", "401.9"]


def _german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


# The separator; then how a number, a share and a date are written.
STYLES = {
    "clean": (",", str, str, "%Y-%m-%d"),
    "american": (",", "${:,}".format, "{:.0%}".format, "%m/%d/%Y"),
    "british": ("\t", "{:,}".format, "{:.0%}".format, "%d/%m/%Y"),
    "german": (";", _german, _german, "%d.%m.%Y"),
    "french": (";", lambda n: f"{n:,} €".replace(",", " ").replace(".", ","), "{:.0%}".format, "%d %b %Y"),
    "workbook": None,
}


def write_in(style, name, rows):
    rents, shares, days, kinds, targets = zip(*rows, strict=True)
    if STYLES[style] is None:
        write_workbook(name, rent=rents, damp=shares, day=days, kind=kinds, y=targets)
        return
    separator, number, share, form = STYLES[style]
    days = [day.strftime(form) for day in days]
    columns = {"rent": map(number, rents), "damp": map(share, shares), "day": days, "kind": kinds}
    write(name, separator, **columns, y=targets)


@pytest.mark.parametrize("fitted_in", STYLES)
def test_any_two_spellings_give_the_clean_answer_or_name_the_cause(parzen, fitted_in):
    rng = np.random.default_rng(0)
    rents, shares = rng.permutation(20) * 150 + 100.5, rng.permutation(NUMBERS) / 100
    rows = list(
        zip(rents.tolist(), shares.tolist(), DAYS, "abab" * 5, rng.integers(500, size=20).tolist(), strict=True)
    )
    query = [(2500, 0.7, date(2023, 11, 2), "a", 0)]  # by itself, in doubt in every column

    notes = []

    def predictions(style):
        write_in(style, "new", query)
        saved = SavedModel.load("m.parzen", Machine())
        (batch,) = saved.batches("new", ReadOptions(), on_note=notes.append)
        return saved.estimator.predict(batch.frame)

    def fit(style):
        write_in(style, "train", rows)
        parzen("fit train -t y -o m.parzen")

    fit("clean")
    expected = predictions("clean")
    fit(fitted_in)
    assert predictions(fitted_in) == predictions("clean") == predictions("workbook") == expected
    wrong, refusals = [], []
    for style in STYLES:
        try:
            wrong += [] if predictions(style) == expected else [style]
        except InputError as error:
            refusals.append(str(error))
    # Nothing in 02/11/2023 tells these two apart, so training's order stands, and is named.
    assert wrong == {"american": ["british"], "british": ["american"]}.get(fitted_in, [])
    assert not wrong or any("'day' is read as in training" in line for line in notes)
    query.append((400, 0.1, date(2023, 11, 23), "b", 0))
    assert not wrong or predictions(wrong[0])[0] == pytest.approx(expected[0])
    assert all("Give --d" in line or "the model was fitted on numbers in" in line for line in refusals)


@pytest.mark.parametrize(("cell", "cause"), [("38:30", "minutes and seconds"), ("2310", "without a unit")])
def test_a_time_that_is_written_otherwise_is_refused(parzen, refusal, cell, cause):
    Path("t.csv").write_text("time,pace\n" + "".join(f"0:{at}:10,{'ab'[at > 45]}\n" for at in range(35, 59)))
    Path("new.csv").write_text(f"time\n{cell}\n")
    parzen("fit t.csv -t pace -o m")
    assert cause in refusal("predict m new.csv")
