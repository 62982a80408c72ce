"""The rows to measure next."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

from benchmarks.suggestions import PROBLEMS, by_parzen, regret
from parzen import GRNNRegressor, load, save

RESULTS = ["prediction", "lower", "upper"]


def runs(count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "run id": range(count),
            "heat": rng.uniform(20, 80, count),
            "minutes": rng.integers(5, 60, count),
            "solvent": pd.Categorical(rng.choice(["water", "ethanol", "acetone"], count)),
            "stirred": rng.random(count) < 0.5,
        }
    )


def true_yield(frame):
    bonus = 10 * (frame["solvent"] == "ethanol") + 4 * frame["stirred"]
    return (70 - (frame["heat"] - 60) ** 2 / 50 - (frame["minutes"] - 30) ** 2 / 100 + bonus).to_numpy(float)


@pytest.fixture(scope="module", params=[40, 600])
def model(request, tmp_path_factory):
    frame, path = runs(request.param), tmp_path_factory.mktemp("suggest") / "model"
    save(GRNNRegressor().fit(frame, np.random.default_rng(1).normal(true_yield(frame), 0.5)), path)
    return load(path)


@pytest.mark.parametrize(("goal", "least", "most"), [("max", 83, 84), ("min", 27, 40), (60, 58, 62)])
def test_each_goal(model, goal, least, most):
    assert least < true_yield(model.suggest(goal=goal))[0] <= most


@pytest.mark.parametrize("goal", ["max", "explore", 60.0])
def test_a_batch_is_a_spread_out_table_like_the_users(model, goal):
    found = model.suggest(6, goal=goal, coverage=0.8)
    rows = found.drop(columns=RESULTS)
    assert rows.dtypes[1:].tolist() == runs(40).dtypes[1:].tolist()
    assert rows["heat"].between(20, 80).all()
    assert rows["minutes"].between(5, 59).all()
    assert pdist(pd.get_dummies(rows.iloc[:, 1:]).astype(float) / [60, 55, 1, 1, 1, 1]).min() > 0.08
    assert_allclose(found[RESULTS].T, [model.predict(rows), *model.predict_interval(rows, 0.8)], atol=1e-5)
    pd.testing.assert_frame_equal(model.suggest(6, goal=goal, coverage=0.8), found)


@pytest.mark.parametrize("library", [pd, pl])
def test_among_candidates(model, library):
    candidates = runs(8000, seed=2).set_axis(range(100, 8100))
    found = model.suggest(4, candidates if library is pd else pl.from_pandas(candidates))
    assert isinstance(found, library.DataFrame)
    chosen = candidates.iloc[found["run id"].to_list()]
    assert chosen.index.is_unique
    assert library is pl or found.index.equals(chosen.index)
    assert true_yield(chosen)[0] > 83
    assert_allclose(found["prediction"], model.predict(chosen), atol=1e-5)


def test_exploring_goes_to_the_hole():
    x = np.r_[np.linspace(0, 3, 12), np.linspace(7, 10, 12)][:, None]
    found = GRNNRegressor().fit(x, np.sin(x[:, 0])).suggest(goal="explore")
    assert found.shape == (1, 4)
    assert 4 < found[0, 0] < 6


@pytest.mark.parametrize(("name", "most"), [("Branin", 0.01), ("Hartmann 3", 0.01)])
def test_thirty_suggestions_find_the_least(name, most):
    assert -1e-5 < regret(PROBLEMS[name], by_parzen, 0) < most


def test_a_partial_fit_moves_the_search_on():
    x = np.linspace(0, 1, 9)[:, None]
    model, seen = GRNNRegressor().fit(x, np.sin(9 * x[:, 0])), []
    for _ in range(4):
        seen.append(model.suggest(goal="explore")[0, 0])
        model.partial_fit([[seen[-1]]], [np.sin(9 * seen[-1])])
    assert pdist(np.c_[seen]).min() > 0.05


@pytest.mark.parametrize("gap", [0, np.nan])
def test_one_of_several_targets(gap):
    x = np.linspace(0, 1, 30)[:, None]
    y = np.c_[x, -x]
    y[3, 0] += gap
    model = GRNNRegressor().fit(x, y)
    assert_allclose([model.suggest(target=at)[0, :2] for at in range(2)], [[1, 1], [0, 0]], atol=0.02)
    with pytest.raises(ValueError, match="one of the model's 2 targets"):
        model.suggest()


def test_a_column_named_like_a_result_is_kept():
    frame = pd.DataFrame({"lower": np.linspace(0, 1, 12)})
    found = GRNNRegressor(0.1).fit(frame, frame["lower"]).suggest()
    assert_array_equal(found.columns, ["lower", "prediction", "suggested_lower", "upper"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"n": 0}, "from 1 to"), ({"goal": "best"}, "goal must be"), ({"n": 4, "candidates": runs(3)}, "only 3")],
)
def test_bad_arguments_are_refused(model, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        model.suggest(**arguments)


def test_a_column_that_names_groups_is_chosen_too():
    rng = np.random.default_rng(0)
    effects, catalysts, heat = rng.normal(0, 10, 16), np.arange(96) // 6, rng.uniform(20, 100, 96).round(1)
    y = rng.normal(effects[catalysts] - ((heat - 70) / 10) ** 2)
    model = GRNNRegressor().fit(pd.DataFrame({"catalyst": [f"c{each}" for each in catalysts], "heat": heat}), y)
    best = model.suggest().iloc[0]
    assert model.group_columns_ == ["catalyst"]
    assert effects[int(best["catalyst"][1:])] > effects.max() - 2
    assert best["heat"] == round(best["heat"], 2)
