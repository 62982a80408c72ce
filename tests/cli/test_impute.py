import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

SIZES = np.random.default_rng(0).integers(10, 60, 80).tolist()
START = datetime.datetime(2024, 1, 1)


def day(size, form):
    return (START + datetime.timedelta(days=5 * size)).strftime(form)


SPELLINGS = {
    "padded": lambda size: f"{size}.50",
    "comma": lambda size: f"{size},25",
    "share": lambda size: f"{size} %",
    "price": lambda size: f"${size}.75",
    "shift": lambda size: f"8:{size}",
    "lap": lambda size: f"0:02:{size}",
    "day first": lambda size: day(size, "%d.%m.%Y"),
    "month first": lambda size: day(size, "%m/%d/%Y 09:30"),
    "named": lambda size: day(size, "%d %b %Y"),
    "zoned": lambda size: day(size, "%Y-%m-%dT09:00:00+05:30"),
    "kind": lambda size: "Large" if size > 35 else "Small",
}


def test_gaps_are_written_like_their_columns_and_no_other_cell_changes(parzen):
    columns = {"code": [f"x{at:04}" for at in range(80)], "size": [f"{size}.00" for size in SIZES]}
    columns |= {name: [spelled(size) for size in SIZES] for name, spelled in SPELLINGS.items()}
    true = pl.DataFrame(columns)
    true.write_csv("true.csv")
    parzen("fit true.csv -o density.parzen")

    row = pl.int_range(pl.len())
    gappy = true.with_columns(pl.when(row % 12 != at).then(name).alias(name) for at, name in enumerate(SPELLINGS))
    gappy = gappy.with_columns(pl.col("padded").fill_null("NA"), remark=pl.when(row < 3).then(pl.lit(" as typed ")))
    gappy.reverse()[gappy.columns[::-1]].write_csv("gaps.csv")
    result = parzen("impute density.parzen gaps.csv")
    assert "Filled 74 gaps" in result.err
    assert "training did not" not in result.err
    assert result.text_table.columns == gappy.columns[::-1]

    found = result.text_table.reverse()
    assert found["remark"].equals(gappy["remark"])
    assert_frame_equal(found[true.columns], true)


def test_a_row_alone_is_filled_in_the_training_files_spelling(parzen):
    names = ["padded", "comma", "share", "lap", "zoned"]
    pl.DataFrame({name: [SPELLINGS[name](size) for size in SIZES] for name in names}).write_csv("true.csv")
    parzen("fit true.csv -o density.parzen")
    Path("one.csv").write_text(f"{','.join(names)}\n{SIZES[0]}.5,,,,\n")
    parzen("impute density.parzen one.csv -o filled.csv")
    assert Path("filled.csv").read_text().splitlines()[1].startswith(f'{SIZES[0]}.5,"{SIZES[0]},25",{SIZES[0]}%,0:02:')
    assert parzen("predict density.parzen filled.csv --novelty").table["novelty"].item() > 0.05


def test_parquet_keeps_its_types(parzen):
    size = pl.col("size")
    true = pl.DataFrame({"size": SIZES}).with_columns(
        small=size.cast(pl.Int8),
        money=pl.Series([Decimal(each) + Decimal("0.10") for each in SIZES]),
        day=pl.date(2024, 1, 1) + pl.duration(days=size),
        stamp=(pl.datetime(2024, 1, 1, time_unit="ns") + pl.duration(hours=size)).dt.replace_time_zone("Asia/Tokyo"),
        span=pl.duration(minutes=size),
        flag=size > 35,
        kind=pl.when(size > 35).then(pl.lit("large")).otherwise(pl.lit("small")).cast(pl.Enum(["small", "large"])),
    )
    true.write_parquet("true.parquet")
    parzen("fit true.parquet -o density.parzen")

    true = true.with_columns(nested=pl.concat_list(size, size), exact=pl.int_range(80).cast(pl.Datetime("ns")))
    row = pl.int_range(pl.len())
    gaps = (pl.when(row % 8 != at).then(name).alias(name) for at, name in enumerate(true.columns[1:8]))
    true.with_columns(gaps).write_parquet("gaps.parquet")
    parzen("impute density.parzen gaps.parquet -o filled.parquet")
    assert_frame_equal(pl.read_parquet("filled.parquet"), true)


def test_draws_differ_unless_seeded_and_named_gaps_are_filled(parzen, plants):
    parzen("fit plants.csv -o density.parzen")
    plants.with_columns(height=-1).write_csv("gaps.csv")
    first, again, other = (
        parzen(f"impute density.parzen gaps.csv --missing -1 --draw --seed {seed}").table for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert (first["height"] != other["height"]).mean() > 0.9
    assert_frame_equal(first.drop("height"), plants.drop("height"))
    assert (first["height"] - plants["height"]).abs().median() < 1


@pytest.mark.parametrize("rows", [0, 90])
def test_a_file_without_gaps_is_copied(parzen, plants, rows):
    parzen("fit plants.csv -o density.parzen")
    plants.head(rows).write_csv("whole.csv")
    assert parzen("impute density.parzen whole.csv").out == Path("whole.csv").read_text()


def test_mistakes(parzen, refusal, plants):
    parzen("fit plants.csv -o density.parzen")
    before = Path("plants.csv").read_bytes()
    refusal("impute density.parzen plants.csv -o plants.csv")
    assert Path("plants.csv").read_bytes() == before
    assert "--draw" in refusal("impute density.parzen plants.csv --seed 1")
    parzen("fit plants.csv -t kind --bandwidth std -o kinds.parzen")
    assert "cannot fill gaps" in refusal("impute kinds.parzen plants.csv")


def test_a_densitys_reasons_name_the_odd_cell_and_what_belongs_there(parzen, refusal, plants):
    parzen("fit plants.csv -o density.parzen")
    plants.with_columns(pl.col("age") + 100).write_csv("odd.csv")
    found = parzen("predict density.parzen odd.csv --reasons 2").table
    assert found.columns[1:6] == ["reason_1", "value_1", "expected_1", "effect_1", "reason_2"]
    assert set(found["reason_1"]) == {"age"}
    assert np.allclose(found["value_1"], plants["age"] + 100)
    assert (found["expected_1"] - plants["age"]).abs().median() < 1.2
    plants.clear().write_csv("none.csv")
    assert "expected_1" in parzen("predict density.parzen none.csv --reasons 1").out
    parzen("fit plants.csv --ignore name --ignore shade --ignore kind --bandwidth scott -o fixed.parzen")
    assert "--bandwidth" in refusal("predict fixed.parzen odd.csv --reasons 1")
