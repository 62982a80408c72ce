import base64
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from parzen import load


def pictures(page):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return [ElementTree.fromstring(base64.b64decode(each)) for each in found]


def test_class_metrics_equal_scikit_learns(parzen, plants, monkeypatch):
    monkeypatch.setattr("parzen.cli.evaluation.VALUES_AT_ONCE", 28)
    plants[:45].write_csv("t.csv")
    test = plants[45:].with_columns(pl.col("kind").str.to_uppercase())
    pl.concat([test, test[:1].with_columns(kind=None)]).write_csv("known.csv")
    parzen("fit t.csv -t kind -o m")
    facts, model, truth = parzen("evaluate m known.csv --json").json, load("m"), plants["kind"][45:]
    said, proba = model.predict(test.drop("kind")), model.predict_proba(test.drop("kind"))
    expected = {
        "accuracy": metrics.accuracy_score(truth, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, said),
        "macro_f1": metrics.f1_score(truth, said, average="macro"),
        "log_loss": metrics.log_loss(truth, proba),
        "brier": metrics.brier_score_loss(truth, proba),
    }
    assert {key: facts["metrics"][key]["value"] for key in expected} == pytest.approx(expected, abs=1e-6)
    assert facts["confusion"] == metrics.confusion_matrix(truth, said).tolist()
    assert (facts["rows"], facts["rows_without_target"]) == (45, 1)


def test_an_unknown_class_counts_as_wrong(parzen, plants):
    plants.filter(pl.col("kind") != "elm").write_csv("t.csv")
    parzen("fit t.csv -t kind -o m")
    result = parzen("evaluate m plants.csv --json")
    assert result.json["classes"] == ["ash", "oak", "elm"]
    known_share = (plants["kind"] != "elm").mean()
    assert 0.9 * known_share < result.json["metrics"]["accuracy"]["value"] <= known_share
    assert "not trained on 'elm'" in result.err
    assert "training file" in parzen("evaluate m t.csv").err


@pytest.mark.parametrize("method", ["pnn", "srde"])
@pytest.mark.parametrize(
    ("options", "heading", "plots"),
    [
        ("-t kind", "Reliability", 13),
        ("-t age", "Residuals", 7),
        ("--ignore name --ignore shade --ignore kind", "Unusual rows", 4),
    ],
)
def test_reports(parzen, plants, method, options, heading, plots):
    parzen(f"fit plants.csv -o m --method {method} {options}")
    parzen("evaluate m plants.csv --report r.html")
    page = Path("r.html").read_text("utf-8")
    assert f"<h2>{heading}</h2>" in page
    assert plots <= len(pictures(page)) == len(re.findall("src=|href=", page))


def test_users_text_stays_text_in_the_report(parzen):
    labels = ["<script>alert(1)</script>", r"$\frac{$", "_under", "粘土", "a\x07b"]
    frame = pl.DataFrame({'"><b>': np.arange(40) * 1.5, "y": np.repeat(labels, 8)})
    frame.write_csv("t.csv")
    parzen("fit t.csv -t y -o m")
    parzen("evaluate m t.csv --report r.html")
    page = Path("r.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<b>|\x07", page)
    assert sum({*labels[:4], r"a\x07b"} <= set(picture.itertext()) for picture in pictures(page)) >= 4


def test_a_report_is_refused_before_the_work(parzen, refusal, plants, monkeypatch):
    parzen("fit plants.csv -t kind -o m")
    assert "is also an input" in refusal("evaluate m plants.csv --report plants.csv")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "parzen[plot]" in refusal("evaluate m absent.csv --report r.html")


def test_two_labels_that_look_like_numbers_keep_their_spelling(parzen):
    pl.DataFrame({"x": np.arange(20) * 1.5, "y": np.repeat(["5%", "10%"], 10)}).write_csv("t.csv")
    parzen("fit t.csv -t y -o m")
    facts = parzen("evaluate m t.csv --json").json
    assert (facts["classes"], facts["confusion"]) == (["10%", "5%"], [[10, 0], [0, 10]])


def test_the_report_says_when_it_scores_the_training_rows(parzen, plants):
    parzen("fit plants.csv -t age -o m")
    parzen("evaluate m plants.csv --report r.html")
    assert "looks like the training file" in Path("r.html").read_text()
