"""Frames and labels of the less usual kinds."""

from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, load, save
from parzen.errors import IgnoredColumnWarning, InputError
from parzen.tables.table import read_table, read_training_table

X = np.arange(6.0)[:, None]


def test_a_record_batch_keeps_its_names():
    batch = pa.record_batch({"a": [0.0, 1, 2], "b": [5.0, 3, 4]})
    model = GRNNRegressor(0.01).fit(batch, [1, 2, 3])
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert model.predict(batch) == pytest.approx([1, 2, 3])
    with pytest.raises(ValueError, match="same order"):
        model.predict(batch.select(["b", "a"]))


@pytest.mark.parametrize(
    "frame",
    [
        pa.table({"n": [2**62 + 1, None], "c": ["a", "b"]}),
        pl.DataFrame({"n": [2**62 + 1, None], "c": ["a", "b"]}),
        pd.DataFrame({"n": pd.array([2**62 + 1, None], "int64[pyarrow]"), "c": ["a", "b"]}),
        pl.DataFrame({"n": pl.Series([2**62 + 1, None], dtype=pl.Int128), "m": [1, 2]}),
    ],
)
def test_large_integers_are_rounded(frame):
    np.testing.assert_array_equal(read_table(frame).values[:, 0], [2.0**62, np.nan])


def test_a_lazy_frame_is_to_be_collected():
    with pytest.raises(InputError, match="collect"):
        PNNClassifier().fit(pl.LazyFrame({"a": [1, 2]}), [0, 1])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("cells", [[time(6), time(22)], ["6:00", "22:00"], [timedelta(hours=6), timedelta(hours=22)]])
def test_times_are_seconds_as_in_a_file(library, cells):
    assert read_training_table(library({"t": cells})).values.tolist() == [[21_600], [79_200]]
    model = GRNNRegressor(60).fit(library({"t": cells}), [1, 2])
    assert model.predict(library({"t": [time(21)]})) == pytest.approx([2])


@pytest.mark.parametrize("library", [pl.DataFrame, pa.record_batch])
@pytest.mark.parametrize("written", [time.fromisoformat, str])
def test_a_density_of_times_is_sampled_as_times(library, written):
    model = ParzenDensity().fit(library({"t": [written(f"{10 + at % 4}:{at:02}") for at in range(40)]}))
    sample = read_training_table(model.sample_table(50, random_state=0))
    assert np.median(sample.values) == pytest.approx(12 * 3600, abs=3600)
    assert ":" in str(model.sample_table(1)["t"][0])


def test_an_ignored_column_is_announced():
    frame = pl.DataFrame({"x": np.arange(30.0), "name": [f"row {at}" for at in range(30)], "blank": [None] * 30})
    with pytest.warns(IgnoredColumnWarning, match=r"ignores 'name' \(an identifier.*'blank' \(empty\)"):
        GRNNRegressor(1).fit(frame, frame["x"])


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut(pd.Series(X[:, 0]), 2),
        pd.Series([date(2024, 1, 1), date(2024, 2, 1)] * 3),
        pd.Series([datetime(2024, 1, 1, 12), datetime(2024, 2, 1)] * 3),
        pd.Series(pd.period_range("2024-01", periods=2, freq="M").repeat(3)),
        pl.Series([date(2024, 1, 1), date(2024, 2, 1)] * 3),
        np.array([1, 2] * 3, "timedelta64[D]"),
    ],
)
def test_labels_that_fit_can_be_saved(tmp_path, labels):
    model = PNNClassifier(0.1).fit(X, labels)
    save(model, tmp_path / "m.parzen")
    loaded = load(tmp_path / "m.parzen")
    assert loaded.classes_.dtype == model.classes_.dtype
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
