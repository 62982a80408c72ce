import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import parzen as library

NUMBERS = "--ignore name --ignore shade --ignore kind --ignore age"


@pytest.mark.parametrize(
    ("options", "estimator", "target", "column"),
    [
        ("-t kind", "PNNClassifier", "kind", "probability_oak"),
        ("-t kind --method srde", "SRDEClassifier", "kind", "probability_oak"),
        ("-t age", "GRNNRegressor", "age", "prediction"),
        ("-t age --method srde", "SRDERegressor", "age", "prediction"),
        (NUMBERS, "ParzenDensity", None, "log_density"),
        (f"{NUMBERS} --method srde", "SRDEDensity", None, "log_density"),
    ],
)
def test_every_estimator_answers_as_in_python(parzen, plants, options, estimator, target, column):
    X = plants.drop(target) if target else plants["height", "width"]
    model = getattr(library, estimator)().fit(X, plants[target] if target else None)
    method = {"kind": "predict_proba", "age": "predict", None: "score_samples"}[target]
    expected = getattr(model, method)(X).reshape(90, -1)[:, -1]
    parzen(f"fit plants.csv -o m {options}")
    # Reversed columns in capitals, without the identifier.
    plants.drop("name")[:, ::-1].rename(str.upper).write_csv("new.csv")
    results = parzen("predict m new.csv").table
    assert_allclose(results[column], expected)
    plants.clear().write_csv("empty.csv")
    assert parzen("predict m empty.csv").out == ",".join(results.columns) + "\n"
    assert parzen("inspect m").out.startswith(f"{estimator}, fitted on 90 rows")


def test_explanations_name_the_rows_of_the_training_file(parzen):
    Path("t.csv").write_text("My survey\n\nx,y\n0.5,a\n5.5,\n\n10.5,b\n20.5,a\n")
    Path("new.csv").write_text("id,x\n007,20.4\n008,0.6\n009,10.4\n")
    parzen("fit t.csv -t y --bandwidth 1 -o m")
    results = parzen("predict m new.csv --explain 1 --keep id").text_table
    assert results["id", "prediction", "training_row_1"].rows() == [
        ("007", "a", "8"),
        ("008", "a", "4"),
        ("009", "b", "7"),
    ]


def test_intervals_and_novelty(parzen, refusal, plants):
    parzen("fit plants.csv -t age -o m")
    plants.with_columns(plants["height"].scatter(0, 90.0)).write_csv("new.csv")
    parzen("predict m new.csv --coverage 0.8 --novelty -o out.parquet")
    results = pl.read_parquet("out.parquet")
    expected = library.load("m").predict_interval(pl.read_csv("new.csv").drop("age"), 0.8)
    assert_allclose(results["lower", "upper"], np.transpose(expected))
    assert (results["upper"] - results["lower"])[1:].is_between(1, 6).all()  # 2.6 for the noise alone
    assert results["novelty"][0] < 0.02
    assert 0.3 < results["novelty"].median() < 0.7
    assert "between 0 and 1" in refusal("predict m new.csv --coverage 90")
    parzen("fit plants.csv -t age --method srde -o m")
    assert "SRDERegressor has no --novelty" in refusal("predict m new.csv --novelty")


def test_labels_stay_text(parzen):
    labels = ["007", "=1+1", "[bold]x[/]", "\x1b[2Jz", "粘土"]
    pl.DataFrame({"[red]x": np.arange(20) * 1.5, "y": np.repeat(labels, 4)}).write_csv("t.csv")
    parzen("fit t.csv -t y --bandwidth 0.1 -o m")
    said = parzen("predict m t.csv").text_table["prediction"]
    assert said.unique(maintain_order=True).to_list() == ["007", "'=1+1", *labels[2:]]
    for shown in (parzen("inspect m").out, parzen("evaluate m t.csv").out):
        assert "[bold]x[/]" in shown
        assert r"\x1b[2Jz" in shown
        assert "\x1b" not in shown


def test_a_kept_word_is_still_a_level(parzen):
    Path("t.csv").write_text("region,y\n" + "NA,west\nEurope,east\n,none given\nAsia,east\n" * 5)
    Path("new.csv").write_text("id,region\n1,NA\n2,\n3,Mars\n")
    parzen("fit t.csv -t y --not-missing NA -o m")
    result = parzen("predict m new.csv")
    assert result.table["prediction"][:2].to_list() == ["west", "none given"]
    assert "in 1 row. The first is 'Mars' in row 4" in result.err


def test_batches_keep_the_order(parzen, plants, monkeypatch):
    parzen("fit plants.csv -t kind -o m")
    whole = parzen("predict m plants.csv --keep name").table
    monkeypatch.setattr("parzen.cli.predict.VALUES_AT_ONCE", 28)
    lines = parzen("predict m plants.csv --keep name --json").out.splitlines()
    parts = pl.DataFrame(map(json.loads, lines))
    assert parts["name"].equals(plants["name"])
    assert_allclose(parts["probability_elm"], whole["probability_elm"], atol=1e-6)


def test_a_kept_column_does_not_replace_a_result(parzen, plants):
    parzen("fit plants.csv -t kind -o m")
    plants.rename({"name": "prediction"}).write_csv("new.csv")
    assert parzen("predict m new.csv --keep prediction").table.columns[:2] == ["input_prediction", "prediction"]


@pytest.mark.parametrize("classes", [[3, 10], [False, True], [1.0, 2.0], ["a", "b"]])
@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_models_from_python(parzen, refusal, plants, classes, wrap):
    X, y = plants["height", "width"].to_numpy(), np.array(classes)[(plants["kind"] == "oak").to_numpy() * 1]
    model = library.PNNClassifier(0.5).fit(wrap(X), y)
    library.save(model, "m")
    plants.select("name", "height", "width").write_csv("new.csv")
    results = parzen("predict m new.csv --keep name --explain 1").table
    assert results["prediction"].to_list() == model.predict(wrap(X)).tolist()
    assert results["training_position_1"].to_list() == list(range(90))
    assert "has 3 columns to read, and the model has 2" in refusal("predict m new.csv")
    plants.select("height", "width", truth=y).write_csv("known.csv")
    assert "--target" in refusal("evaluate m known.csv")
    scores = parzen("evaluate m known.csv -t truth --json").json["metrics"]
    assert scores["accuracy"]["value"] == pytest.approx(model.score(wrap(X), y))


def test_several_targets(parzen, plants):
    model = library.GRNNRegressor(0.5).fit(plants["height", "shade"], plants["age", "width"].to_numpy())
    library.save(model, "m")
    expected = model.predict(plants["height", "shade"])
    assert_allclose(parzen("predict m plants.csv").table["prediction_1", "prediction_2"], expected)
    scores = parzen("evaluate m plants.csv -t age -t width --json --report r.html").json["metrics_by_target"]
    assert scores["width"]["mae"]["value"] == pytest.approx((plants["width"] - expected[:, 1]).abs().mean())


def test_a_failure_leaves_the_old_output(parzen, refusal, plants):
    parzen(f"fit plants.csv -o m {NUMBERS} --bandwidth scott")
    Path("out.csv").write_text("old")
    Path("new.csv").write_text("height,width\n1.5,2.5\n1.5,\n")
    assert "new.csv, row 3, column 'width': has no value" in refusal("predict m new.csv -o out.csv")
    assert Path("out.csv").read_text() == "old"
    assert "is also an input" in refusal("predict m new.csv -o m")
    assert "not a parzen model" in refusal("predict new.csv m")
    assert "absent: No such file" in refusal("predict absent new.csv")


@pytest.fixture
def on_cluster():
    """The start of a command that predicts the folder `in` with the model `m`."""
    distributed = pytest.importorskip("distributed")
    Path("in").mkdir()
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    # Even without a dashboard, the scheduler serves status pages, by default on a fixed port.
    pages = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, scheduler_kwargs=pages, **local) as cluster:
        yield f"predict --scheduler {cluster.scheduler_address} m in -o out"


def test_a_cluster_gives_the_files_and_notes_of_one_machine(parzen, plants, on_cluster):
    parzen("fit plants.csv -t kind -o m")
    new = plants.rename({"name": "prediction"}).with_columns(plants["shade"].scatter(41, "dusk"))
    files = {"a.parquet": new[:40], "b.parquet": new[40:], "empty.parquet": new.clear()}
    for name, rows in files.items():
        rows.write_parquet(f"in/{name}")
    options = "--keep prediction --explain 1 --novelty --json"
    result = parzen(f"{on_cluster} {options}")
    assert result.json["rows"] == 90
    notes = []
    for name in files:
        alone = parzen(f"predict m in/{name} -o {name} {options}")
        notes += [f"{name}: {line}" for line in alone.err.splitlines()]
        assert_frame_equal(pl.read_parquet(f"out/{name}"), pl.read_parquet(name), check_exact=True)
    assert pl.read_parquet("out/a.parquet").columns[:2] == ["input_prediction", "prediction"]
    assert [line for line in result.err.splitlines() if "Compiling" not in line] == notes
    assert "b.parquet: Column 'shade' has a level that training did not" in result.err


def test_mistakes_on_a_cluster_name_their_file(parzen, plants, on_cluster, monkeypatch):
    parzen("fit plants.csv -t kind -o m")
    plants.drop("height").write_parquet("in/a.parquet")
    assert "a.parquet: no column named 'height'" in parzen(on_cluster, fails=True).err.splitlines()[-1]
    assert not Path("out/a.parquet").exists()
    monkeypatch.setitem(sys.modules, "parzen.dask.files", None)
    assert "parzen[dask]" in parzen(on_cluster, fails=True).err


def test_a_gap_that_training_lacked_is_announced(parzen, plants):
    parzen("fit plants.csv -t kind -o m")
    plants.with_columns(plants["height"].scatter([2, 5], None)).write_csv("t.csv")
    message = "'height' has a gap, which training did not, in 2 rows. The first is in row 4."
    assert message in parzen("predict m t.csv").err


def test_files_in_the_wrong_place_are_not_overwritten(parzen, refusal, plants):
    parzen("fit plants.csv -t kind -o m")
    for line, victim in [("predict m plants.csv -o", "old.parzen"), ("evaluate m plants.csv --report", "new.csv")]:
        Path(victim).write_text("precious")
        assert victim in refusal(line, victim)
        assert Path(victim).read_text() == "precious"
    assert "Name first the model" in refusal("predict plants.csv m")
