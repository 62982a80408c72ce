import numpy as np
import polars as pl
import pytest

from tests.estimators.test_suggest import runs, true_yield


@pytest.fixture(autouse=True)
def _fitted(parzen):
    frame = runs(40)
    frame.assign(y=np.random.default_rng(1).normal(true_yield(frame), 0.5)).to_csv("t.csv", index=False)
    parzen("fit t.csv -t y -o m")


def test_suggestions_can_be_predicted(parzen):
    parzen("suggest m 3 --goal max -o next.csv")
    found = pl.read_csv("next.csv")
    assert found.columns == ["heat", "minutes", "solvent", "stirred", "prediction", "lower", "upper"]
    assert found["minutes"].dtype == pl.Int64
    assert (found["solvent"][0], round(found["heat"][0], -1)) == ("ethanol", 60)
    predicted = pl.read_csv(parzen("predict m next.csv").out.encode())
    assert (predicted["prediction"] - found["prediction"]).abs().max() < 1e-6


def test_candidates_keep_their_rows_and_cells(parzen):
    candidates = runs(200, seed=3)
    candidates.to_csv("c.csv", index=False)
    found = pl.read_csv(parzen("suggest m 2 --goal 55 --candidates c.csv --keep", "run id").out.encode())
    assert (found["row"] == found["run id"] + 2).all()
    assert np.abs(true_yield(candidates.iloc[found["run id"].to_list()]) - 55).max() < 2.5


def test_refusals(parzen, refusal):
    assert "goal must be" in refusal("suggest m 1 --goal best")
    assert "needs --candidates" in refusal("suggest m 1 --keep heat")
    parzen("fit t.csv -t solvent -o c")
    assert "makes no suggestions" in refusal("suggest c 1")
