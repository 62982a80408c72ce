import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from parzen.cli import compare, rivals


def test_classifiers_share_the_folds_of_fit(parzen, plants):
    plants.with_columns(plants["kind"].scatter(0, "yew")).write_csv("t.csv")
    methods = {each["method"]: each for each in parzen("compare t.csv -t kind --jobs 1 --json").json["methods"]}
    assert len(methods) == 8
    assert {"--method srde", "scikit-learn kNN", "scikit-learn boosting"} < methods.keys()
    scores = [each["accuracy"]["value"] for each in methods.values()]
    assert scores == sorted(scores, reverse=True)
    assert min(scores) > 0.6
    assert max(scores) < 1  # the only yew cannot be predicted
    estimate = parzen("fit t.csv -t kind --bandwidth spacing -o m --json").json["estimate"]
    assert methods["--bandwidth spacing"]["accuracy"] == pytest.approx(estimate["accuracy"])


def test_regressors_beat_the_mean(parzen, plants):
    facts = parzen("compare plants.csv -t age --rows 80 --jobs 1 --json").json
    assert (facts["rows"], len(facts["methods"])) == (80, 4)
    baseline = facts["baseline_rmse"]["value"]
    assert baseline == pytest.approx(plants["age"].std(), rel=0.1)
    assert all(0.7 < each["rmse"]["value"] < baseline / 2 for each in facts["methods"])  # the noise is 1


def test_densities(parzen, refusal, plants):
    plants["height", "width"].write_csv("t.csv")
    assert "--bandwidth silverman" in parzen("compare t.csv").out
    plants["height", "width"].head(4).write_csv("t.csv")
    assert "t.csv: cross-validation needs 10 different rows" in refusal("compare t.csv")


def test_weights_count_as_in_fit(parzen, plants):
    plants.select("height", "kind", n=plants["width"].abs()).write_csv("t.csv")
    methods = {each["method"]: each for each in parzen("compare t.csv -t kind --weight n --json").json["methods"]}
    assert all(name.startswith("--bandwidth") for name in methods)
    estimate = parzen("fit t.csv -t kind --weight n --bandwidth std -o m --json").json["estimate"]
    assert methods["--bandwidth std"]["accuracy"] == pytest.approx(estimate["accuracy"])


def test_a_long_table_stops_at_enough_folds_and_says_so(parzen, plants, monkeypatch):
    monkeypatch.setattr(compare, "_HELD_OUT_ROWS", len(plants) // 4)
    plants.select("height", "kind", n=plants["width"].abs()).write_csv("t.csv")
    command = "compare t.csv -t kind --weight n"
    some = parzen(f"{command} --json").json
    every = parzen(f"{command} --all-folds --json").json
    assert (some["folds_run"], every["folds_run"]) == (2, 5)
    assert some["held_out_rows"] == pytest.approx(0.4 * every["held_out_rows"], abs=2)
    assert some["methods"][0]["accuracy"]["standard_error"] > every["methods"][0]["accuracy"]["standard_error"]
    assert f"the same {some['held_out_rows']} rows, in 2 of the 5 folds" in parzen(command).out


def test_boosting_takes_gaps_and_more_levels_than_its_limit():
    rng = np.random.default_rng(0)
    sites = np.r_[np.arange(300).repeat(6), rng.integers(0, 20, 1500)]
    table = pl.DataFrame({"site": [f"site {each}" for each in sites], "depth": rng.normal(size=len(sites))})
    table = table.with_columns(
        table["site"].scatter([0, 9], None).cast(pl.Categorical), table["depth"].scatter(3, None)
    )
    model = rivals._WithCategories(HistGradientBoostingRegressor(max_iter=30)).fit(table, sites % 2)
    new = pl.DataFrame({"site": ["site 4", "site 7", "elsewhere", None], "depth": [0.0, None, 0.0, 0.0]})
    predicted = model.predict(new)
    assert predicted[:2] == pytest.approx([0, 1], abs=0.1)
    assert np.isfinite(predicted).all()
