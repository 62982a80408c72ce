import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from parzen import load
from tests.samples import patients, rmse, subjects, wave


@pytest.fixture
def visits(parzen):
    frame, label, _ = patients(60, 6)
    frame[["patient", "pulse"]].assign(y=np.array(["no", "yes"])[label]).to_csv("t.csv", index=False)


@pytest.mark.usefixtures("visits")
@pytest.mark.parametrize("options", ["", "--group patient"])
def test_fit_names_the_group_and_gives_both_estimates(parzen, options):
    result = parzen(f"fit t.csv -t y -o m --json {options}")
    assert result.json["group_columns"] == ["patient"]
    assert "agree in 'patient'" in result.err
    assert result.json["estimate"]["accuracy"]["value"] > 0.95
    assert 0.3 < result.json["estimate_for_new_groups"]["accuracy"]["value"] < 0.7
    assert (b"Patient" in Path("m").read_bytes()) == (not options)
    assert (pl.read_csv(parzen("predict m t.csv").out.encode())["prediction"] == pl.read_csv("t.csv")["y"]).all()


@pytest.mark.usefixtures("visits")
def test_an_ignored_group_is_no_feature(parzen, refusal):
    text = parzen("fit t.csv -t y -o m --group patient --ignore patient").out
    assert re.search(r"patient +group", text)
    assert "Expected on new groups" in text
    assert list(load("m").feature_names_in_) == ["pulse"]
    assert "both the target and the group" in refusal("fit t.csv -t y -o m --group y")


@pytest.mark.usefixtures("visits")
def test_compare_ranks_for_both(parzen):
    facts = parzen("compare t.csv -t y --json").json
    assert facts["group_columns"] == ["patient"]
    assert facts["methods"][0]["accuracy"]["value"] > 0.95
    assert 0.4 < facts["methods_for_new_groups"][0]["accuracy"]["value"] < 0.75


def test_a_sample_for_the_estimate_keeps_households_whole(parzen, monkeypatch):
    monkeypatch.setattr("parzen.cli.fit._ESTIMATE_ROWS", 1000)
    frame, y = subjects(2000, 3, as_text=False)
    frame.assign(y=y).to_csv("t.csv", index=False)
    facts = parzen("fit t.csv -t y -o m --json").json
    assert 0.3 < facts["estimate"]["rmse"]["value"] < 0.9
    assert 1.3 < facts["estimate_for_new_groups"]["rmse"]["value"] < 1.7
    assert rmse(pl.read_csv(parzen("predict m t.csv").out.encode())["prediction"], y) < 0.6


def test_predict_can_be_told_the_group(parzen):
    frame, y = subjects(60, 8, as_text=False)
    frame.assign(y=y).to_csv("t.csv", index=False)
    parzen("fit t.csv -t y -o m --group paciente --ignore paciente")
    told, untold = (pl.read_csv(parzen(f"predict m t.csv {each}").out.encode()) for each in ("--group paciente", ""))
    assert rmse(told["prediction"], y) < 0.35
    assert 1.1 < rmse(untold["prediction"], y) < 1.1 * np.std(y)


def test_the_estimate_leaves_coded_targets_out(parzen):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    pl.DataFrame({"x": np.r_[x[:-5], [-9999] * 5], "y": np.r_[[-9999] * 16, (2 * x + noise)[16:]]}).write_csv("t.csv")
    result = parzen("fit t.csv -t y -o m --json")
    assert 0.85 < result.json["estimate"]["rmse"]["value"] < 1.25
    assert "-9999 in 'x' for a gap" in result.err
    assert "'x' has a code that is taken for a gap in 5 rows" in parzen("predict m t.csv").err


@pytest.mark.parametrize("training", ["zoned.csv", "zoned.parquet"])
def test_a_zone_on_one_side_only_is_refused(parzen, refusal, training):
    times = pd.date_range("2024-01-01", periods=200, freq="7h")
    frame = pd.DataFrame({"time": times, "y": np.where(times.hour > 11, "late", "early")})
    frame.to_csv("plain.csv", index=False)
    zoned = frame.assign(time=times.tz_localize("Asia/Tokyo"))
    zoned.to_csv("zoned.csv", index=False)
    zoned.to_parquet("zoned.parquet")
    parzen(f"fit {training} -t y -o m")
    assert parzen("evaluate m zoned.csv --json --report r.html").json["metrics"]["accuracy"]["value"] > 0.97
    assert "has no time zone" in refusal("predict m plain.csv")
    with pytest.raises(ValueError, match="has no time zone"):
        load("m").predict(frame[["time"]])


def test_a_report_on_a_density_of_dates_and_numbers(parzen):
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60), "x": np.sin(np.arange(60))})
    frame.to_csv("t.csv", index=False)
    parzen("fit t.csv -o m")
    parzen("evaluate m t.csv --report r.html")
    assert "Novelty" in Path("r.html").read_text("utf-8")


def test_fit_estimates_the_error_on_later_dates(parzen):
    walk = np.cumsum(np.random.default_rng(0).normal(size=400))
    pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400), "y": walk}).to_csv("t.csv", index=False)
    facts = parzen("fit t.csv -t y -o m --json").json
    assert 3 * facts["estimate"]["rmse"]["value"] < facts["estimate_for_later_dates"]["rmse"]["value"] < np.ptp(walk)
    assert "later dates in 'day'" in facts["estimate_basis_for_later_dates"]


def test_quantiles(parzen, refusal):
    X, y = wave(100)
    pl.DataFrame(X).with_columns(y=y).write_csv("t.csv")
    parzen("fit t.csv -t y -o m")
    found = pl.read_csv(parzen("predict m t.csv --quantiles 0.1,0.9").out.encode())
    assert_allclose(found["quantile_0.1", "quantile_0.9"], load("m").predict_quantiles(pl.DataFrame(X), [0.1, 0.9]))
    assert (found["quantile_0.9"] - found["quantile_0.1"]).is_between(0, np.ptp(y), closed="none").all()
    assert "between 0 and 1" in refusal("predict m t.csv --quantiles 10,90")


def test_the_report_on_the_fitted_table_lists_its_outlier_first(parzen):
    X = np.random.default_rng(0).normal(size=(300, 10))
    X[98] = 8
    pl.DataFrame(X).write_csv("t.csv")
    parzen("fit t.csv -o m")
    parzen("evaluate m t.csv --report r.html")
    assert re.search(r"Novelty.*?<td[^>]*>(\d+)<", Path("r.html").read_text("utf-8"), re.DOTALL)[1] == "100"
