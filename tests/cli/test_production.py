import re
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
from numpy.testing import assert_allclose

import parzen as library

PAGE = (Path(__file__).parents[2] / "docs" / "production.md").read_text("utf-8")


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"income": rng.lognormal(10, 0.5, 900).round(), "arrears": rng.poisson(0.6, 900)})
    is_bad = frame["arrears"].to_numpy() - np.log(frame["income"].to_numpy()) + rng.logistic(size=900) > -8.5
    frame = frame.with_columns(
        region=rng.choice(["north", "south", "east"], 900), default=np.where(is_bad, "yes", "no")
    )
    frame[:600].write_csv("train.csv")
    frame[600:].write_csv("same.csv")
    frame[600:].with_columns(pl.col("income") * 0.7).write_csv("march.csv")
    return frame[600:]


def test_the_pages_python_runs():
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    assert_allclose(names["probabilities"].sum(), 1)


def test_the_pages_commands_run(parzen, loans):
    fit, _, _, drift = (parzen(line) for line in re.findall(r"^parzen (.*)$", PAGE, re.MULTILINE))
    assert "The probability of 'yes' can only rise with 'arrears'." in fit.out
    assert "unlike the training rows, in 'income'" in drift.out
    assert not parzen("drift risk.parzen same.csv --json").json["differs"]

    full, small = (parzen(f"inspect {name}.parzen --json").json for name in ("risk", "small"))
    assert (full["compact"], small["compact"], small["rows"]) == (False, True, 600)
    assert (small["version"], small["digest"]) == (library.__version__, full["digest"])
    parzen("evaluate small.parzen same.csv --report report.html")
    assert small["digest"] in Path("report.html").read_text("utf-8")

    predicted = parzen("predict small.parzen same.csv --explain 1 --reasons 1 --novelty").table
    prototypes = pl.read_csv("prototypes.csv")
    assert prototypes["rows"].sum() == 600
    assert set(predicted["prototype_1"]) <= set(prototypes["prototype"])

    inputs = {name: loans[name].cast(float).to_numpy() for name in ("income", "arrears")}
    labels, probabilities = onnxruntime.InferenceSession("risk.onnx").run(
        None, inputs | {"region": loans["region"].to_numpy()}
    )
    assert_allclose(probabilities[:, 1], predicted["probability_yes"], atol=1e-4)
    assert labels.tolist() == predicted["prediction"].to_list()


def test_refusals(parzen, refusal, loans):
    assert "cannot be both" in refusal("fit train.csv -t default --increasing income --decreasing income -o m.parzen")
    assert "need a --target" in refusal("fit train.csv --increasing income -o m.parzen")
    assert "'region': has levels in no order" in refusal("fit train.csv -t default --increasing region -o m.parzen")
    parzen("fit train.csv -t default --method srde -o m.parzen")
    assert "cannot be made compact" in refusal("compact m.parzen -o small.parzen")
    assert "has no drift" in refusal("drift m.parzen same.csv")
