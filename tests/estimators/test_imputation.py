"""`impute`: what goes into the gaps, and that nothing else changes."""

import datetime
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from parzen import ParzenDensity, load, save
from parzen.errors import InputError, UnseenLevelWarning
from tests.samples import mixed

COVARIANCE = np.array([[1, 0.8, 0.5], [0.8, 1, 0.3], [0.5, 0.3, 1]])


def correlated(rows, seed=0):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(3), COVARIANCE, rows)


def blanked(table, share=0.2, seed=0):
    is_gap = np.random.default_rng(seed).random(table.shape) < share
    return table.mask(is_gap) if isinstance(table, pd.DataFrame) else np.where(is_gap, np.nan, table)


def every_type(rows=120):
    rng = np.random.default_rng(0)
    size = rng.integers(1, 60, rows)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(size + rng.integers(0, 5, rows), "D")
    kind = np.where(size > 30, "large", "small")
    columns = {
        "name": [f"row {at}" for at in range(rows)],
        "float": size + rng.normal(size=rows),
        "single": (size / 7).astype("f4"),
        "whole": pd.array(size, "Int8"),
        "long": pd.array(2**60 + 2**40 * size + 1, "Int64"),
        "arrow": pd.array(size, "int32[pyarrow]"),
        "text": kind,
        "object": pd.Series(kind, dtype=object),
        "grade": pd.Categorical(size // 20, [2, 1, 0, 9], ordered=True),
        "flag": pd.array(size > 20, "boolean"),
        "loose flag": pd.Series(size > 20, dtype=object),
        "day": days.astype("M8[s]"),
        "zoned": days.tz_localize("Europe/Berlin"),
        "date": days.date,
        "iso": days.strftime("%Y-%m-%dT%H:%M:%S+09:00"),
        "span": pd.to_timedelta(size, "min"),
        "clock": [f"8:{each:02}" for each in size],
        "time": [datetime.time(8, each) for each in size],
        "money": [Decimal(int(each)) + Decimal("0.25") for each in size],
        "empty": np.full(rows, np.nan),
    }
    return pd.DataFrame(columns).set_axis(np.arange(rows)[::-1] // 2)


@pytest.fixture(scope="module")
def gaussian():
    return ParzenDensity().fit(blanked(correlated(1500)))


@pytest.fixture(scope="module")
def typed():
    table = blanked(every_type())
    return table, ParzenDensity().fit(table)


def test_means_and_draws_are_those_of_the_true_conditional(gaussian):
    X = correlated(1500, 1)
    slopes = np.linalg.solve(COVARIANCE[1:, 1:], COVARIANCE[1:, 0])
    means, spread = X[:, 1:] @ slopes, np.sqrt(1 - COVARIANCE[0, 1:] @ slopes)
    X[:, 0] = np.nan
    assert np.std(gaussian.impute(X)[:, 0] - means) < 0.25 * spread
    draws = gaussian.impute(X, draw=True, random_state=0)
    assert_array_equal(draws[:, 1:], X[:, 1:])
    assert_allclose(np.std(draws[:, 0] - means), spread, rtol=0.1)
    assert_array_equal(draws, gaussian.impute(X, draw=True, random_state=0))
    assert (draws != gaussian.impute(X, draw=True))[:, 0].all()
    assert_allclose(np.cov(gaussian.impute(X * np.nan, draw=True, random_state=0).T), COVARIANCE, atol=0.15)


def test_curves_angles_and_levels_are_followed():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 800)
    angle = (20 * x + rng.normal(0, 3, 800)) % 360
    true = pd.DataFrame({"x": x, "y": np.sin(2 * x), "angle": angle, "band": np.where(abs(x) < 1, "inner", "outer")})
    table = blanked(true).assign(x=x)
    found = ParzenDensity(periods={"angle": 360}).fit(table).impute(table)
    assert np.abs(found["y"] - true["y"])[table["y"].isna()].mean() < 0.12
    assert found["angle"].between(0, 360).all()
    assert np.abs((found["angle"] - angle + 180) % 360 - 180).max() < 15
    assert np.mean((found["band"] == true["band"])[table["band"].isna()]) > 0.95


def test_a_typing_error_in_training_drags_no_mean():
    X = 50 + correlated(300)
    X[0, 0] = -9999
    assert_allclose(ParzenDensity().fit(X).impute([[np.nan, 50, 50], [np.nan] * 3])[:, 0], 50, atol=0.7)


@pytest.mark.parametrize("draw", [False, True])
def test_fills_keep_the_tables_rules(draw):
    rng = np.random.default_rng(0)
    town, start = rng.integers(40, size=400), rng.integers(0, 2000, 400)
    true = pd.DataFrame({"town": town, "country": town % 7}).astype(str).add("x")
    true = true.assign(start=start, end=start + rng.integers(1, 15, 400), stars=rng.choice([1, 3, 10], 400))
    found = ParzenDensity().fit(true).impute(blanked(true), draw=draw, random_state=0)
    assert (found.groupby("town")["country"].nunique() == 1).all()
    assert (found["start"] < found["end"]).all()
    assert (found["end"] % 1 == 0).all()
    assert set(found["stars"]) == {1, 3, 10}


@pytest.mark.parametrize("draw", [False, True])
def test_nothing_else_changes_in_pandas(typed, draw):
    table, model = typed
    before = table.copy()
    found = model.impute(table, draw=draw)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(found.mask(table.isna().to_numpy()), table, check_exact=True)
    pd.testing.assert_frame_equal(found[["name", "empty"]], table[["name", "empty"]])
    assert found.dtypes.equals(table.dtypes)
    for name in table.columns[1:-1]:
        assert not found[name].hasnans
        assert set(map(type, found[name])) == set(map(type, table[name].dropna())), name
    assert found["iso"].str.endswith("T00:00:00+09:00").all()
    assert found["clock"].str.match(r"\d:\d\d").all()
    assert np.isfinite(model.score_samples(found)).all()
    if not draw:
        assert np.mean(found["text"] == every_type()["text"]) > 0.97
        assert np.abs(found["whole"] - every_type()["whole"]).max() < 8


def test_nothing_else_changes_in_polars_or_arrow(typed):
    arrow = pa.Table.from_pandas(typed[0].astype({"grade": str, "text": "category"}), preserve_index=False)
    frame = pl.from_arrow(arrow).with_columns(pl.col("object").cast(pl.Enum(["small", "large"])))
    model = ParzenDensity().fit(frame)
    found = model.impute(frame)
    assert found.null_count().row(0)[1:-1] == (0,) * (frame.width - 2)
    assert_frame_equal(found.select(pl.when(each.is_not_null()).then(each.name) for each in frame), frame)
    in_arrow = model.impute(arrow)
    assert in_arrow.schema == arrow.schema
    assert_frame_equal(pl.from_arrow(in_arrow).drop("object"), found.drop("object"))


def test_a_row_alone_is_as_in_a_batch_even_without_its_types(typed, gaussian):
    table, model = typed
    found = model.impute(table)
    for at in range(3):
        alone = model.impute(table[at : at + 1])
        assert alone.dtypes.equals(table.dtypes)
        assert_allclose(model.score_samples(alone), model.score_samples(found[at : at + 1]), rtol=1e-6)
    typed_alone = model.impute(table[:1].assign(text=np.nan, day=np.nan, flag=None))
    assert typed_alone["text"].item() == found["text"].iloc[0]
    assert typed_alone["day"].item().year == 2024
    assert isinstance(typed_alone["flag"].item(), bool)

    X = blanked(correlated(50, 1))
    assert_allclose(np.vstack([gaussian.impute(row[None]) for row in X]), gaussian.impute(X), atol=1e-9)


def test_a_level_that_the_type_lacks_is_added_and_an_unseen_one_is_kept():
    table = pd.DataFrame({"x": np.arange(60.0), "kind": ["a"] * 30 + ["b"] * 30})
    model = ParzenDensity().fit(table)
    new = pd.DataFrame({"x": [1, 58, np.nan], "kind": pd.Categorical(["a", None, "z"])})
    with pytest.warns(UnseenLevelWarning) as caught:
        assert model.impute(new)["kind"].tolist() == ["a", "b", "z"]
    assert len(caught) == 1
    for dtype in pl.Enum(["a"]), pl.Null, pl.Float64:
        assert model.impute(pl.DataFrame({"x": [58], "kind": pl.Series([None], dtype=dtype)})).row(0) == (58, "b")


def test_arrays_stay_what_they_were(gaussian):
    X = blanked(correlated(20, 1)).astype("f4")
    found = gaussian.impute(X)
    assert found.dtype == X.dtype
    assert_array_equal(np.where(np.isnan(X), np.nan, found), X)
    assert_array_equal(gaussian.impute(np.ma.masked_invalid(X)), found)
    assert_allclose(gaussian.impute(np.where(np.isnan(X), None, X).tolist()).astype(float), found, atol=1e-6)

    spans = np.outer(np.arange(40), [1, 2]).astype("m8[h]").astype("m8[ns]")
    gappy = np.where([[False, True], [False, False]], np.timedelta64("NaT"), spans[20:22])
    assert_array_equal(ParzenDensity().fit(spans).impute(gappy), spans[20:22], strict=True)

    rows = [[at, "small" if at < 20 else "enormous"] for at in range(40)]
    model = ParzenDensity().fit(np.array(rows, object))
    assert model.impute(np.array([[38, None], [1, "small"]], object)).tolist() == [[38, "enormous"], [1, "small"]]
    assert model.impute(np.array([["38", ""]])).tolist() == [["38", "enormous"]]
    assert model.impute([[38, np.nan]]).tolist() == [[38, "enormous"]]


@pytest.mark.parametrize("X", [[[3.0, 1]], [[3.0, 0.0]] * 12, [[0, 1], [1, 1], [1, 0]] * 4, np.eye(12, 140)])
@pytest.mark.parametrize("draw", [False, True])
def test_tiny_constant_and_wide_tables(X, draw):
    X = np.array(X, float)
    assert set(ParzenDensity().fit(X).impute(blanked(X, 0.7), draw=draw).ravel()) <= set(X.ravel())


def test_it_is_a_step_of_a_pipeline():
    X = pd.DataFrame(correlated(300), columns=["a", "b", "c"])
    pipeline = make_pipeline(ParzenDensity(), Ridge()).fit(blanked(X), X["a"])
    assert pipeline[:-1].get_feature_names_out().tolist() == ["a", "b", "c"]
    assert pickle.loads(pickle.dumps(pipeline)).score(X.assign(a=np.nan), X["a"]) > 0.55


@pytest.mark.parametrize(
    "check",
    [
        "set_output_transform",
        "set_output_transform_pandas",
        "set_output_transform_polars",
        "transformer_get_feature_names_out",
        "transformer_get_feature_names_out_pandas",
        "get_feature_names_out_error",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_the_checks_that_scikit_learn_does_not_run_by_itself(check):
    getattr(estimator_checks, f"check_{check}")("ParzenDensity", ParzenDensity())


def test_saved_old_grown_and_marginal_models_fill(gaussian, tmp_path):
    X = blanked(correlated(50, 1))
    save(gaussian, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_array_equal(loaded.impute(X), gaussian.impute(X))
    assert_allclose(loaded.partial_fit(X).impute(X), gaussian.impute(X), atol=0.3)
    assert_allclose(gaussian.marginal([1, 0]).impute([[1, np.nan]]), [[1, 0.8]], atol=0.2)

    old = load(Path(__file__).parents[1] / "store/models/version-2/ParzenDensity.parzen")
    frame = mixed(20, 1)[0][old.feature_names_in_].assign(depth=np.nan)
    assert not old.impute(frame)["depth"].hasnans
    assert old.reasons(frame, 1).effects.shape == old.novelty(frame)[:, None].shape


def test_fixed_widths_refuse_gaps():
    with pytest.raises(InputError, match="default ParzenDensity"):
        ParzenDensity("scott").fit(correlated(20)).impute([[np.nan, 0, 0]])
