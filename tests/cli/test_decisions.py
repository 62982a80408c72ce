"""Reasons, rare classes, verdicts, and a report from one table."""

import html
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn import metrics

from parzen import PNNClassifier, load, save


@pytest.fixture
def loans():
    """One in ten is bad, and those can be ranked but are seldom likelier than not."""
    rng = np.random.default_rng(0)
    debt, income = rng.normal(size=(2, 600)).round(2)
    is_bad = rng.random(600) < 1 / (1 + np.exp(2.6 - 1.2 * debt))
    frame = pl.DataFrame({"debt": debt, "income": income, "home": rng.choice(["own", "rent"], 600)})
    frame = frame.with_columns(loan=np.where(is_bad, "bad", "good"), luck=rng.choice(["yes", "no"], 600))
    frame.drop("luck").write_csv("loans.csv")
    return frame


def page_text(name):
    return html.unescape(re.sub(r"<[^>]*>", " ", Path(name).read_text("utf-8")))


@pytest.mark.parametrize("option", ["", "--threshold bad=0.1"])
def test_a_classifiers_reasons_are_for_its_decision_with_the_rows_own_values(parzen, loans, option):
    parzen("fit loans.csv -t loan -o m")
    loans[:40].write_csv("new.csv")
    written, X = parzen(f"predict m new.csv --reasons 9 --explain 2 {option}").table, loans[:40, :3]
    parts = load("m").contributions(X).parts
    assert "reason_4" not in written.columns
    assert written["reason_1"].null_count() < written["reason_3"].null_count()
    for at, row in enumerate(written.iter_rows(named=True)):
        effects = parts[at, :, ["bad", "good"].index(row["prediction"])]
        for place, column in enumerate(np.argsort(-effects).tolist(), 1):
            name, value, effect = (row[f"{part}_{place}"] for part in ("reason", "value", "effect"))
            if effects[column] > 1e-9:
                assert (name, str(value)) == (X.columns[column], str(X[at, column]))
                assert effect == pytest.approx(effects[column])
            else:
                assert (name, value, effect) == (None, None, None)
        assert row["training_target_2"] == loans["loan"][row["training_row_2"] - 2]


def test_a_regressor_shows_its_examples_targets_and_srde_has_no_reasons(parzen, refusal, plants):
    parzen("fit plants.csv -t age -o m")
    written = parzen("predict m plants.csv --reasons 1 --explain 1").table
    assert_allclose(written["training_target_1"], plants["age"][written["training_row_1"] - 2])
    assert written["reason_1"].mode()[0] == "height"
    assert written["effect_1"].min() < 0 < written["effect_1"].max()
    parzen("fit plants.csv -t age -o m --method srde")
    assert "has no --reasons" in refusal("predict m plants.csv --reasons 1")


@pytest.mark.parametrize(
    ("option", "settings"),
    [
        ("--priors uniform", {"priors": "uniform"}),
        ("--priors Good=25%,bad=75%", {"priors": [3, 1]}),
        ("--costs costs.csv", {"costs": [[0, 8.5], [1, 0]]}),
        ("--threshold Bad=20%", {"thresholds": {"bad": 0.2}}),
    ],
)
def test_priors_costs_and_thresholds_give_pythons_answers_whenever_they_are_given(parzen, loans, option, settings):
    Path("costs.csv").write_text(";good;bad\nGood;;1\nbad;8,5;0\n")
    model = PNNClassifier(**settings).fit(loans[:, :3], loans["loan"])
    parzen(f"fit loans.csv -t loan -o with {option}")
    parzen("fit loans.csv -t loan -o without")
    for written in parzen("predict with loans.csv").table, parzen(f"predict without loans.csv {option}").table:
        assert written["prediction"].to_list() == model.predict(loans[:, :3]).tolist()
        assert_allclose(written[:, 1:], model.predict_proba(loans[:, :3]), atol=1e-6)
    confusion = parzen(f"evaluate without loans.csv {option} --json").json["confusion"]
    assert confusion == metrics.confusion_matrix(loans["loan"], written["prediction"]).tolist()
    undone = parzen("predict with loans.csv --priors training --costs none --threshold none")
    assert undone.out == parzen("predict without loans.csv").out


@pytest.mark.parametrize(("first", "table"), [(0, "true,0,1\n0,0,1\n1,9,0\n"), (1, "Costs\n\n,1,2\n1,0,1\n2,9,0\n")])
def test_costs_for_classes_that_are_numbers(parzen, loans, first, table):
    loans.with_columns(loan=first + (pl.col("loan") == "bad").cast(int)).drop("luck").write_csv("loans.csv")
    Path("costs.csv").write_text(table)
    estimate = parzen("fit loans.csv -t loan -o m --costs costs.csv --json").json["estimate"]
    assert load("m").costs.tolist() == [[0, 1], [9, 0]]
    assert 0 < estimate["mean_cost"]["value"] < estimate["baseline_cost"]["value"]


@pytest.mark.parametrize(
    ("option", "costs", "cause"),
    [
        ("--priors even", "", "is not understood"),
        ("--priors bad=1", "", "Name each class once"),
        ("--priors bad=-1,good=2", "", "not negative"),
        ("--threshold 0.2", "", "Name the class and its probability"),
        ("--threshold bad=0,2", "", "is not understood"),
        ("--threshold poor=0.2", "", "Name one of the classes: 'bad', 'good'"),
        ("--threshold bad=20", "", "between 0 and 1"),
        ("--threshold bad=0.2 --threshold BAD=0.3", "", "twice"),
        ("--costs c.csv", "true,good,poor\ngood,0,1\nbad,5,0\n", "the header names"),
        ("--costs c.csv", "true,good,bad\ngood,0,1\n", "the first column names"),
        ("--costs c.csv", "true,good,bad\ngood,0,\nbad,5,0\n", "row 2, column 'bad': has no cost"),
        ("--costs c.csv", "true,good,bad\ngood,0,high\nbad,5,low\n", "holds text"),
    ],
)
def test_a_bad_rule_is_refused_before_the_fit(refusal, loans, option, costs, cause):
    Path("c.csv").write_text(costs)
    assert cause in refusal(f"fit loans.csv -t loan -o m {option}")
    assert not Path("m").exists()


def test_a_regressor_takes_no_priors(refusal, plants):
    assert "for a classifier" in refusal("fit plants.csv -t age -o m --priors uniform")
    assert "for a classifier" in refusal("fit plants.csv -t age -o m --threshold 1=0.2")


def test_a_threshold_flags_the_rows_that_reach_it_and_leaves_the_rest_to_the_likeliest(parzen, plants):
    parzen("fit plants.csv -t kind --ignore age -o m")
    plain = parzen("predict m plants.csv").table
    probabilities = plain[:, 1:].to_numpy()
    for level in 0.02, 0.95, plain["probability_elm"].sort()[45]:
        written = parzen(f"predict m plants.csv --threshold elm={level}").table
        otherwise = np.where(probabilities[:, 0] >= probabilities[:, 2], "ash", "oak")
        assert written["prediction"].to_list() == np.where(probabilities[:, 1] >= level, "elm", otherwise).tolist()
        assert written[:, 1:].equals(plain[:, 1:])
    written = parzen("predict m plants.csv --threshold ash=0.01,elm=0.2 --threshold oak=0.9").table
    furthest_above = (probabilities / [0.01, 0.2, 0.9]).argmax(axis=1)
    assert written["prediction"].to_list() == np.array(["ash", "elm", "oak"])[furthest_above].tolist()


def test_a_threshold_decides_and_costs_price_it_until_new_costs_are_given(parzen, loans):
    Path("costs.csv").write_text("true,good,bad\ngood,0,1\nbad,9,0\n")
    parzen("fit loans.csv -t loan -o m --costs costs.csv --threshold bad=0.3")
    is_flagged = load("m").predict_proba(loans[:, :3])[:, 0] >= 0.3
    is_bad = loans["loan"].to_numpy() == "bad"
    cost = parzen("evaluate m loans.csv --json").json["metrics"]["mean_cost"]["value"]
    assert cost == pytest.approx(np.mean(9 * (is_bad & ~is_flagged) + (~is_bad & is_flagged)))
    assert parzen("predict m loans.csv --costs costs.csv").out == parzen("predict m loans.csv --threshold bad=0.1").out
    assert "thresholds={'bad': 0.3}" in " ".join(parzen("inspect m").out.split())


def test_held_out_estimates_follow_a_threshold_on_classes_that_are_numbers(parzen, loans):
    numbered = loans.with_columns(loan=pl.col("loan").replace_strict({"bad": -1, "good": 7}))
    numbered.drop("luck")[:200].write_csv("t.csv")
    Path("costs.csv").write_text("true,-1,7\n-1,0,9\n7,1,0\n")  # the same rule as a threshold of 0.1
    by_costs = parzen("fit t.csv -t loan -o m --costs costs.csv --json").json["estimate"]
    estimate = parzen("fit t.csv -t loan -o m --threshold -1=0.1 --json").json["estimate"]
    assert estimate == {key: by_costs[key] for key in estimate}
    assert load("m").thresholds == {-1: 0.1}
    methods = parzen("compare t.csv -t loan --threshold -1=0.999 --json").json["methods"]
    assert next(each for each in methods if "default" in each["method"])["recall_-1"]["value"] == 0


def test_the_reports_thresholds_give_its_figures(parzen, loans):
    parzen("fit loans.csv -t loan -o m")
    parzen("evaluate m loans.csv --report r.html")
    text = page_text("r.html")
    lines = re.findall(r"(0\.\d+) +([\d.]+%) +([\d.]+%) +([\d.]+%) +[\d.]+%", text)
    assert len(lines) == 7
    assert f"--threshold bad={lines[3][0]}." in text
    for threshold, _, recall, precision in lines:
        by_class = parzen(f"evaluate m loans.csv --threshold bad={threshold} --json").json["by_class"]
        assert (f"{by_class['recall'][0]:.1%}", f"{by_class['precision'][0]:.1%}") == (recall, precision)


def test_the_report_leads_with_the_cost_and_names_its_file_and_ignored_columns(parzen, loans):
    loans[:200].with_columns(ticket=pl.format("T-{}", pl.int_range(200))).write_csv("march.csv")
    loans[200:].write_csv("april.csv")
    Path("costs.csv").write_text("true,good,bad\ngood,0,1\nbad,9,0\n")
    for command in "fit march.csv -t loan --ignore luck -o m", "evaluate m april.csv":
        parzen(f"{command} --costs costs.csv --threshold bad=0.15 --report r.html")
        opening, rest = page_text("r.html").split("Verdict")
        assert "Training file: march.csv" in opening
        assert "ignores 'luck', 'ticket'." in opening
        assert rest.lstrip().startswith("Its mean cost is")
        assert "Its threshold for 'bad' is a probability of 0.15." in rest
        assert re.search(r"Ignored columns.*ticket +an identifier", rest, re.DOTALL)


def test_every_command_that_writes_a_table_writes_a_workbook(parzen, plants):
    plants.with_columns(name=pl.format("={}", "name"), code=pl.lit("007")).write_csv("t.csv")
    parzen("fit plants.csv -t age -o amounts")
    parzen("fit plants.csv -o density")
    for command in "predict amounts t.csv --keep name --keep code", "suggest amounts 2", "sample density 5 --seed 0":
        parzen(f"{command} -o o.xlsx")
        parzen(f"{command} -o o.parquet")
        header, *rows = openpyxl.load_workbook("o.xlsx").active.values
        written = pl.DataFrame(rows, header, orient="row")
        assert_frame_equal(written, pl.read_parquet("o.parquet"), check_dtypes=False, rel_tol=1e-15)


def test_a_filled_workbook_has_numbers_where_they_lose_nothing(parzen, plants):
    plants.with_columns(width=pl.format("{}%", "width")).write_csv("t.csv")
    parzen("fit t.csv -o density")
    Path("gaps.csv").write_text("name;height;width;shade;kind;age\n007;1,5;0,2%;dark;ash;3\n008;NA;0,4%;dark;elm;6\n")
    parzen("impute density gaps.csv -o o.xlsx")
    _, first, second = openpyxl.load_workbook("o.xlsx").active.values
    assert first == ("007", 1.5, "0,2%", "dark", "ash", 3)
    assert 2 < second[1] < 4


def test_uneven_classes_lead_with_recall_and_say_what_to_try(parzen, loans):
    plain, even = (parzen(f"fit loans.csv -t loan -o m --json {option}").json for option in ("", "--priors uniform"))
    assert list(plain["estimate"])[:4] == ["recall_bad", "recall_good", "roc_auc", "average_precision"]
    assert "--priors uniform" in plain["warnings"][-1]
    assert plain["estimate"]["recall_bad"]["value"] < 0.3 < 0.6 < even["estimate"]["recall_bad"]["value"]
    assert even["estimate"]["recall_good"]["value"] > 0.6  # calling every loan bad would recall them all
    assert even["warnings"] == []
    methods = parzen("compare loans.csv -t loan --priors uniform --json").json["methods"]
    areas = [each["roc_auc"]["value"] for each in methods]
    assert areas == sorted(areas, reverse=True)
    neighbours = next(each for each in methods if "kNN" in each["method"])
    assert neighbours["recall_bad"]["value"] > 0.3
    assert neighbours["recall_good"]["value"] > 0.6


def test_ranking_scores_equal_scikit_learns(parzen, loans):
    loans[:300].write_csv("t.csv")
    loans[300:].write_csv("known.csv")
    parzen("fit t.csv -t loan --ignore luck -o m")
    found = parzen("evaluate m known.csv --json").json["metrics"]
    pair = loans["loan"][300:] == "bad", load("m").predict_proba(loans[300:, :3])[:, 0]
    assert found["roc_auc"]["value"] == pytest.approx(metrics.roc_auc_score(*pair), abs=1e-4)
    assert found["average_precision"]["value"] == pytest.approx(metrics.average_precision_score(*pair), abs=1e-4)


@pytest.mark.parametrize("target", ["luck", "income"])
def test_every_command_says_when_a_model_is_no_better_than_guessing(parzen, loans, target):
    loans[:150].write_csv("t.csv")
    loans[150:].write_csv("known.csv")
    lines = [f"fit t.csv -t {target} -o m", "predict m known.csv", "evaluate m known.csv", "inspect m"]
    for result in map(parzen, [*lines, f"compare t.csv -t {target}"]):
        assert "no better than guessing" in result.out + result.err


@pytest.mark.parametrize(
    ("command", "parts"),
    [
        ("loans.csv -t loan", ["Choosing a threshold", "Effects of the leading columns", "a sure mistake"]),
        ("loans.csv -t loan --method srde", ["Choosing a threshold", "Effects of the leading columns"]),
        ("plants.csv -t age", ["90% intervals hold", "Effects of the leading columns", "a large error"]),
        ("plants.csv", ["Unusual rows", "Columns"]),
    ],
)
def test_fit_writes_a_report_of_its_held_out_estimate(parzen, loans, plants, command, parts):
    printed, text = parzen(f"fit {command} -o m --report r.html").out, page_text("r.html")
    assert "model is no better" not in printed
    assert re.search(r"  (?:Accuracy|RMS error|Mean log density): (.*)", printed)[1] in text
    assert all(text.index("Verdict") < text.index(part) for part in parts)


def test_a_report_never_takes_the_models_place(refusal, loans):
    assert "is also the model file" in refusal("fit loans.csv -t loan -o m.html --report m.html")


def test_one_wild_target_does_not_decide_the_verdict(parzen):
    x, luck, noise = np.random.default_rng(0).normal(size=(3, 150)).round(2)
    pl.DataFrame({"x": x, "luck": luck, "y": np.r_[12345, (3 * x + noise / 5)[1:]]}).write_csv("t.csv")
    assert "extreme targets swamp" in parzen("fit t.csv -t y -o m").out
    assert "no better than guessing" in parzen("fit t.csv -t y -o m --ignore x").out


def test_a_stray_label_is_not_taken_for_a_rare_class(parzen):
    x = np.random.default_rng(0).normal(size=100).round(2)
    pl.DataFrame({"x": x, "y": ["yse", *np.where(x > 0, "yes", "no")[1:]]}).write_csv("t.csv")
    facts = parzen("fit t.csv -t y -o m --json").json
    assert (facts["warnings"], list(facts["estimate"])) == ([], ["accuracy", "baseline"])
    pl.DataFrame({"x": x, "y": ["q", *"p" * 99]}).write_csv("t.csv")
    assert len(parzen("compare t.csv -t y --json").json["methods"]) == 8


@pytest.mark.parametrize("kind", ["intervals", "dates"])
def test_labels_from_python_are_written_and_read_as_text(parzen, loans, kind):
    is_high = loans["debt"].to_numpy() > 0
    labels = pd.cut(loans["debt"], [-9, 0, 9]) if kind == "intervals" else np.array(is_high, int).astype("M8[D]")
    save(PNNClassifier().fit(loans[:, :3], labels if kind == "intervals" else labels.astype("M8[ns]")), "m")
    loans.with_columns(label=pl.Series(list(map(str, labels)))).write_csv("t.csv")
    assert len(parzen("predict m t.csv --explain 1").table) == 600
    assert parzen("evaluate m t.csv -t label --json").json["metrics"]["accuracy"]["value"] > 0.95
