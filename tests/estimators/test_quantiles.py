"""Quantiles and intervals that hold locally, on later dates and on small, wide tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import lognorm, norm

from parzen import GRNNRegressor
from tests.samples import coverage, wave

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


@pytest.mark.parametrize("bandwidth", ["auto", 0.15])
def test_they_follow_a_spread_that_the_mean_does_not_show(bandwidth):
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-1, 1, (4000, 2)), np.array([[0, -0.7], [0.5, 0], [-0.5, 0.7]])
    model = GRNNRegressor(bandwidth).fit(X, X[:, 0] + np.exp(X[:, 1]) * rng.normal(size=4000))
    scaled = (model.predict_quantiles(new, LEVELS) - new[:, :1]) / np.exp(new[:, 1:])
    assert_allclose(scaled, np.tile(norm.ppf(LEVELS), (3, 1)), atol=0.35)


def test_they_follow_the_skew_of_prices():
    rng = np.random.default_rng(0)
    x, new = rng.uniform(0, 4, (4000, 1)), np.linspace(0.2, 3.8, 50)[:, None]
    model = GRNNRegressor().fit(x, np.exp(x[:, 0] + 0.6 * rng.normal(size=4000)))
    errors = model.predict_quantiles(new, LEVELS) / (np.exp(new) * lognorm.ppf(LEVELS, 0.6)) - 1
    assert (np.abs(errors).mean(axis=0) < [0.25, 0.1, 0.1, 0.1, 0.1]).all()


def test_they_never_cross_nor_go_below_a_target_that_is_never_negative():
    X, y = wave(300, noise=0.5)
    model, new = GRNNRegressor().fit(X, np.c_[y.clip(0), y]), X * np.logspace(0, 9, 300)[:, None]
    levels = np.linspace(0.005, 0.995, 50)
    found = model.predict_quantiles(new, levels)
    assert found.shape == (300, 2, 50)
    assert np.isfinite(found).all()
    assert (np.diff(found) >= 0).all()
    assert found[:, 1].min() < 0 == found[:, 0].min()
    assert_array_equal(model.predict_quantiles(new, levels[[7, 3]]), found[:, :, [7, 3]])


@pytest.mark.parametrize("levels", [[], [0], [0.5, 90], [np.nan], [[0.5]]])
def test_bad_levels_are_refused(levels):
    with pytest.raises(ValueError, match="between 0 and 1"):
        GRNNRegressor(1.0).fit(*wave(30)).predict_quantiles([[0, 0, 0]], levels)


def test_a_constant_target_has_no_spread():
    X, _ = wave(50)
    assert_allclose(GRNNRegressor().fit(X, np.full(50, 3.0)).predict_quantiles(X, LEVELS), 3)


@pytest.mark.parametrize("shape", [(60, 500), (30, 20), (100, 20), (80, 2000)])
def test_a_small_wide_table_of_noise_is_covered(shape):
    found = []
    for rng in map(np.random.default_rng, range(6 if shape[1] < 100 else 3)):
        model = GRNNRegressor().fit(rng.normal(size=shape), rng.normal(size=shape[0]))
        found.append(coverage(model, rng.normal(size=(500, shape[1])), rng.normal(size=500)))
    assert 0.85 < np.mean(found) < 0.98


def test_a_signal_spread_over_many_columns_is_covered():
    found = []
    for rng in map(np.random.default_rng, range(3)):
        factors = rng.normal(size=(580, 10))
        X = rng.normal(size=(580, 300)) + 0.4 * factors @ (rng.normal(size=(10, 300)) * (rng.random(300) < 0.3))
        y = factors[:, 0] + factors[:, 1] + 0.3 * rng.normal(size=580)
        found.append(coverage(GRNNRegressor().fit(X[:80], y[:80]), X[80:], y[80:]))
    assert 0.82 < np.mean(found) < 0.98


def test_they_stay_narrow_where_the_date_does_not_matter():
    X, y = wave(1000, noise=0.3)
    frame = pd.DataFrame(X).add_prefix("x").assign(day=pd.date_range("2015-01-01", periods=1000))
    lower, upper = GRNNRegressor().fit(frame[:800], y[:800]).predict_interval(frame[800:])
    assert 0.9 < np.mean(upper - lower) / (2 * 0.3 * norm.ppf(0.95)) < 1.3
