import io
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from parzen import load


def accuracy(parzen, frame, *options):
    frame.write_csv("t.csv")
    return parzen("fit t.csv -t y -o m --json", *options).json["estimate"]["accuracy"]


def test_says_how_it_read_each_column(parzen, plants):
    facts = parzen("fit plants.csv --target KIND --ignore age -o m --json").json
    roles = {column["name"]: column["role"] for column in facts["columns"]}
    assert list(roles.values()) == ["ignored", "feature", "feature", "feature", "target", "ignored"]
    assert "identifier" in facts["columns"][0]["note"]
    assert (facts["target"], facts["rows"]) == ("kind", 90)
    assert 0.75 < facts["estimate"]["accuracy"]["value"] < 1


def test_rows_without_a_target_are_counted(parzen, plants):
    plants.with_columns(plants["kind"].scatter([3, 7], None)).write_csv("t.csv")
    result = parzen("fit t.csv -t kind -o m --json")
    assert (result.json["rows"], result.json["rows_without_target"]) == (88, 2)
    assert "2 rows without a target: rows 5, 9." in result.err


def test_a_wild_target_is_named_by_its_row(parzen):
    a, b, noise = np.random.default_rng(0).random((3, 400))
    y = np.sin(6 * a) + b + 0.3 * noise
    y[[3, 40, 50]] = np.nan, 999, 30
    pl.DataFrame({"a": a, "b": b, "y": y}, nan_to_null=True).write_csv("t.csv")
    result = parzen("fit t.csv -t y -o m --json")
    assert result.json["wild_rows"] == [42, 52]
    assert "999 in the target for a gap, and left out row 42." in result.err
    assert "extreme in row 52," in result.err


def test_standard_input(parzen, plants, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("plants.csv").read_bytes())))
    assert parzen("fit - -t age -o m --json").json["estimator"] == "GRNNRegressor"


@pytest.mark.parametrize("copies", [1, 4])
def test_noise_scores_no_better_than_chance(parzen, copies):
    rng = np.random.default_rng(0)
    noise = pl.DataFrame(rng.normal(size=(200, 8))).with_columns(y=rng.choice(["a", "b"], 200))
    repeated = pl.concat([noise] * copies).with_row_index("id")
    score = accuracy(parzen, repeated)
    assert 0.4 < score["value"] < 0.6
    assert 0.034 < score["standard_error"] < 0.041  # of a fair coin, on 200 or 160 different rows


def test_a_few_categories_are_not_taken_for_copies(parzen):
    rng = np.random.default_rng(2)
    a, b = rng.integers(2, size=(2, 600))
    y = a ^ b ^ (rng.random(600) < 0.1)
    frame = pl.DataFrame({"a": a, "b": b, "y": y})
    best = np.mean(y == a ^ b)
    assert accuracy(parzen, frame)["value"] == pytest.approx(best)
    counted = frame.group_by("a", "b", "y", maintain_order=True).len()
    assert accuracy(parzen, counted, "--weight", "len")["value"] == pytest.approx(best)


def test_tiny_classes_and_tables(parzen, plants):
    lonely = plants.select("height", y=plants["kind"].scatter([0, 1, 2], ["fir", "yew", "yew"]))
    assert 0.7 < accuracy(parzen, lonely)["value"] < 1  # the only fir cannot be predicted
    lonely.head(5).write_csv("t.csv")
    assert "No estimate" in parzen("fit t.csv -t y -o m").out


def test_the_estimate_uses_a_bounded_sample(parzen, plants, monkeypatch):
    monkeypatch.setattr("parzen.cli.fit._ESTIMATE_ROWS", 50)
    monkeypatch.setattr("parzen.cli.fit._HELD_OUT_ROWS", 20)
    assert "20 held-out rows, in 2 of 5 folds of a sample of 50" in parzen("fit plants.csv -t kind -o m").out
    assert parzen("inspect m --json").json["rows"] == 90


def test_weights_equal_repeated_rows(parzen, plants):
    weighted = plants.select("height", "kind", n=np.arange(90) % 3)
    weighted.write_csv("w.csv")
    weighted[np.repeat(np.arange(90), weighted["n"])].drop("n").write_csv("r.csv")
    parzen("fit w.csv -t kind --weight n -o w")
    parzen("fit r.csv -t kind -o r")
    assert parzen("predict w plants.csv").out == parzen("predict r plants.csv").out


def test_whole_numbers_need_a_task(parzen, refusal, plants):
    plants.select("height", y=np.arange(90) % 3 + 9).write_csv("t.csv")
    assert "--task classify or --task regress" in refusal("fit t.csv -t y -o m")
    assert parzen("fit t.csv -t y --task regress -o m --json").json["task"] == "regress"
    parzen("fit t.csv -t y --task classify -o m")
    assert load("m").classes_.tolist() == [9, 10, 11]


def test_declared_categories_may_be_fractions(parzen, plants):
    plants.select("kind", dose=np.arange(90) % 15 / 2).write_csv("t.csv")
    parzen("fit t.csv -t kind --categorical dose -o m")
    assert len(load("m").schema_.columns[0].levels) == 15


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y\n1.5,a\n~0.1,b\n2.5,a\n", "-t y", "t.csv, row 3, column 'x': '~0.1' is not a number"),
        ("x,y\n1,a\n2,b\n", "-t z", "t.csv: no column named 'z'"),
        ("x,y\n1,a\n2,a\n", "-t y", "t.csv, column 'y': holds only 'a'"),
        ("y\na\nb\n", "-t y", "no column to learn from"),
        ("x,y\n1,a\n2,b\n", "--bandwidth scott", "t.csv, row 2, column 'y': 'a' is a category"),
        ("x,z\n1,2\n\n2,\n", "--method srde", "row 4, column 'z': has no value, and this density needs every one"),
        ("x,w,y\n1,1,a\n2,-1,b\n", "-t y --weight w", "row 3, column 'w': the weight is negative"),
        ("x,w,y\n1,,a\n2,1,b\n", "-t y --weight w", "row 2, column 'w': the weight is missing"),
        ("x,w,y\n1,0,a\n2,0,b\n", "-t y --weight w", "t.csv: every sample weight is zero"),
        ("x,y\n1,a\n2,b\n", "-t y --bandwidth scott", "PNNClassifier has no --bandwidth 'scott'"),
        ("x,y\n1,a\n2,b\n", "-t y --bandwidth 1 --method srde", "neither --bandwidth nor --weight"),
        ("x,y\n1,a\n2,b\n", "-t y --task regress", "row 2, column 'y': 'a' is not a number"),
        ("x,y\n1,a\n2,b\n", "-t y --jobs 0", "--jobs"),
        ("x,y\n1,a\n2,b\n", "-t y -o t.csv", "is also an input"),
        ("x,y\n1,a\n2,b\n", "-t y -o other.csv", "names the model file"),
        ("x,y\n" + "".join(f"{n},c{n}\n" for n in range(2001)), "-t y", "the limit is 2,000"),
        ("x,y\n" + "".join(f"{n},c{n}\n" for n in range(40)), "-t y", "differs in nearly every row"),
        ("x,z,y\n1,2,a\n2,3,b\n", "-t y --ignore x,z", "Repeat the option"),
    ],
    ids=range(18),
)
def test_mistakes_get_one_line(refusal, text, options, message):
    Path("t.csv").write_text(text)
    assert message in refusal(f"fit t.csv -o m {options}")
    assert [path.name for path in Path().iterdir()] == ["t.csv"]
    assert Path("t.csv").read_text() == text
