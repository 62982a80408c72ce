import html
from pathlib import Path

import polars as pl
import pytest

from tests.samples import rmse
from tests.text.samples import BAD, GOOD, reviews


def write(name, count, seed=0):
    X, y = reviews(count, seed)
    frame = pl.DataFrame(X.to_dict("list") | {"price": y})
    frame.write_csv(name)
    return frame


def notes(result):
    return {column["name"]: column["note"] for column in result.json["columns"]}


def test_fit_predict_and_report(parzen):
    pl.concat([write("t.csv", 300)] * 2).write_csv("t.csv")
    new = write("new.csv", 200, seed=1)
    fitted = parzen("fit t.csv -t price -o m --json --report r.html")
    assert notes(fitted)["review"] == "text"
    found = parzen("predict m new.csv --reasons 3").table
    error = rmse(found["prediction"].to_numpy(), new["price"].to_numpy())
    assert error < 0.45
    assert fitted.json["estimate"]["rmse"]["value"] == pytest.approx(error, rel=0.2)
    assert set(found["reason_1"]) == set(found["reason_2"]) == {"size", "review"}
    assert parzen("inspect m --json").json["columns"][1]["kind"] == "text"
    assert "review" not in parzen("suggest m 1").table

    page = html.unescape(Path("r.html").read_text())
    assert any(f"In 'review', the prediction is raised most by '{word}'" in page for word in GOOD)
    assert any(f"lowered most by '{word}'" in page for word in BAD)


def test_options_overrule_the_guess(parzen, refusal):
    write("t.csv", 120).with_columns(code=pl.int_range(120) % 7 * 11).write_csv("t.csv")
    found = notes(parzen("fit t.csv -t price -o m --json --text CODE --categorical review"))
    assert found["code"] == "text"
    assert found["review"].startswith("an identifier or free text")
    assert len(parzen("predict m t.csv").table) == 120
    assert "two roles" in refusal("fit t.csv -t price -o m --text review --categorical review")
    assert "--text needs" in refusal("fit t.csv -t price -o m --text review --method srde")
    assert "--text needs" in refusal("fit t.csv -o m --text review")


def test_compare_on_nothing_but_text(parzen):
    write("t.csv", 150).select("review", good=pl.col("price") > pl.col("size")).write_csv("t.csv")
    (method,) = parzen("compare t.csv -t good --json").json["methods"]
    assert method["accuracy"]["value"] > 0.9
