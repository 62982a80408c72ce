from pathlib import Path

import polars as pl
import pytest


def test_rows_are_drawn_like_a_mixed_file_with_gaps(parzen, plants):
    plants.with_columns(
        pl.when(pl.col("width") < 1).then("width"),
        rings=(pl.col("age").abs() + 1).cast(int),
        planted=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(90) * 7),
    ).write_csv("plants.csv")
    assert "Mean log density" in parzen("fit plants.csv -o density.parzen").out
    assert "Wrote 300 rows" in parzen("sample density.parzen 300 --given kind=oak --seed 1 -o rows.csv").err
    drawn = pl.read_csv("rows.csv", try_parse_dates=True)
    assert drawn.columns == ["height", "width", "shade", "kind", "age", "rings", "planted"]
    assert (drawn["rings"].dtype, drawn["planted"].dtype) == (pl.Int64, pl.Date)
    assert set(drawn["kind"]) == {"oak"}
    assert 5 < drawn["height"].median() < 7
    assert drawn["width"].has_nulls()
    assert parzen("sample density.parzen 300 --given kind=oak --seed 1").table["age"].equals(drawn["age"])
    assert parzen("predict density.parzen rows.csv --novelty").table["log_density"].is_finite().all()


def test_mistakes(parzen, refusal, plants):
    parzen("fit plants.csv -o density.parzen")
    assert "no level 'fir'" in refusal("sample density.parzen 5 --given kind=fir")
    assert "has no '='" in refusal("sample density.parzen 5 --given kind")
    parzen("fit plants.csv -t kind --bandwidth std -o kinds.parzen")
    assert "cannot be sampled" in refusal("sample kinds.parzen 5")


@pytest.mark.parametrize("offset", ["+09:00", "-03:30"])
def test_times_keep_their_zone_and_a_gap_can_be_given(parzen, offset):
    lines = [f"2024-03-{1 + at % 28:02} {9 + at % 8:02}:00{offset},{at % 7 or ''}" for at in range(100)]
    Path("visits.csv").write_text("\n".join(["when,wait", *lines]))
    parzen("fit visits.csv -o density.parzen")
    parzen("sample density.parzen 50 --given wait= -o rows.csv")
    drawn = pl.read_csv("rows.csv")
    assert drawn["when"].str.ends_with(offset).all()
    assert drawn["wait"].is_null().all()
    assert len(parzen("predict density.parzen rows.csv").table) == 50
