"""From a laboratory's or a logger's file to predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from parzen import PNNClassifier, load
from tests.io.wells import BARE, DELIMITED, ROWS, SPACED, written

CLEAN = written(DELIMITED["clean"])
LIMITS = [("<0.8" if zinc < 0.8 else zinc, ">7.4" if ph > 7.4 else ph, state) for zinc, ph, state in ROWS]


def test_every_form_gives_the_clean_files_model(parzen):
    Path("clean.csv").write_text(CLEAN)
    parzen("fit clean.csv -t state -o clean.parzen --bandwidth std")
    expected = parzen("predict clean.parzen clean.csv").out
    for form, target in (DELIMITED["logger"], "state"), (SPACED["R"], "state"), (BARE["bare"], "column 3"):
        Path("wells.txt").write_text(written(form))
        parzen("fit wells.txt -o m --bandwidth std -t", target)
        assert parzen("predict m wells.txt").out == expected
        assert parzen("predict clean.parzen wells.txt").out == expected


def test_a_bare_file_may_leave_out_the_target(parzen, refusal):
    Path("train.data").write_text(written(("", "{2},{0},{1}", "")))
    Path("new.data").write_text(written(("", "{0},{1}", "")))
    parzen("fit train.data -o m --bandwidth std -t", "column 1")
    assert parzen("predict m new.data").out == parzen("predict m train.data").out
    assert "where training had 3" in refusal("evaluate m new.data")


def test_limits_in_a_file_are_as_in_a_frame(parzen):
    Path("wells.csv").write_text(written(DELIMITED["clean"], LIMITS))
    fitted = parzen("fit wells.csv -t state -o m --report report.html")
    assert fitted.err.count("Detection limits in 'zinc', 'ph'") == 1
    assert "2 beyond a limit" in fitted.out

    frame = pd.read_csv("wells.csv")
    model = PNNClassifier().fit(frame[["zinc", "ph"]], frame["state"])
    assert load("m").schema_.columns == model.schema_.columns
    predicted = parzen("predict m wells.csv --reasons 2 --novelty").table
    assert_allclose(predicted["probability_clean"], model.predict_proba(frame[["zinc", "ph"]])[:, 0], atol=1e-6)
    assert "<0.8" in predicted.row(0)
    assert parzen("evaluate m wells.csv --json --report report.html").json["rows"] == 30


def test_a_limit_in_the_target_is_announced(parzen):
    Path("wells.csv").write_text(written(DELIMITED["clean"], LIMITS))
    announcement = "The target is a detection limit in rows 2"
    assert announcement in parzen("fit wells.csv -t zinc -o m --bandwidth 1").err
    assert announcement in parzen("evaluate m wells.csv").err
    assert load("m").model_.rows.given_targets.min() == 0.8


def test_a_model_remembers_the_words_for_a_gap(parzen):
    rows = [("ND", -1.0, "clean"), ("nd", 7, "lost"), *ROWS]
    Path("coded.csv").write_text(written(DELIMITED["clean"], rows))
    Path("blank.csv").write_text(written(DELIMITED["clean"], [("", "", "clean"), ("", 7, ""), *ROWS]))
    parzen("fit coded.csv -t state -o m --bandwidth 1 --missing ND --missing -1 --missing lost")
    assert load("m").classes_.tolist() == ["clean", "polluted"]
    assert parzen("predict m coded.csv").out == parzen("predict m blank.csv").out


@pytest.fixture
def meats():
    x = np.random.default_rng(0).normal(size=(60, 2)).round(3)
    frame = pl.DataFrame({"a": x[:, 0], "fat": 2 * x[:, 0], "b": x[:, 1], "water": -x[:, 1], "protein": x.sum(axis=1)})
    frame = frame.with_columns(frame["water"].scatter([3, 4], None))
    frame.write_csv("meats.csv")
    return frame


def test_several_targets(parzen, meats):
    facts = parzen("fit meats.csv -t fat -t water -t protein -o m --json --report report.html").json
    assert [column["name"] for column in facts["columns"] if column["role"] == "feature"] == ["a", "b"]
    assert list(facts["estimate_by_target"]) == facts["targets"] == ["fat", "water", "protein"]
    assert facts["rows"] == 60

    predicted = parzen("predict m meats.csv --coverage 0.9").table
    assert predicted.columns[:4] == ["prediction_fat", "prediction_water", "prediction_protein", "lower_fat"]
    assert_allclose(predicted["prediction_water"], -meats["b"], atol=0.1)
    assert list(parzen("evaluate m meats.csv --json").json["metrics_by_target"]) == facts["targets"]
    assert "'fat', 'water', 'protein'" in parzen("inspect m").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit meats.csv -t fat -t FAT -o m", "is given as a target twice"),
        ("fit meats.csv -t fat -t a --task classify -o m", "several targets must be amounts"),
        ("fit meats.csv -t fat -t water --method srde -o m", "needs every target"),
        ("compare meats.csv -t fat -t a", "compare takes one --target"),
    ],
)
@pytest.mark.usefixtures("meats")
def test_what_several_targets_cannot_do(refusal, line, message):
    assert message in refusal(line)
