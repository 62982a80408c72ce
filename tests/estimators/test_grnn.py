import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from parzen import GRNNRegressor
from tests.samples import wave


def test_a_fixed_width_is_the_weighted_mean():
    (X, y), new = wave(), wave(30, seed=1)[0]
    weights = np.random.default_rng(0).uniform(0.5, 3, len(y))
    kernels = weights * np.exp(-cdist(new, X, "sqeuclidean") / 2 / 0.4**2)
    found = GRNNRegressor(0.4).fit(X, y + 1e9, weights).predict(new) - 1e9
    assert_allclose(found, kernels @ y / kernels.sum(axis=1), atol=1e-4)


def test_the_default_nears_the_noise_and_finds_the_columns():
    model, (new, truth) = GRNNRegressor().fit(*wave()), wave(1000, seed=1)
    assert np.std(model.predict(new) - truth) < 0.13
    assert model.feature_importances_[2] < 0.01
    assert_allclose(model.feature_importances_.sum(), 1)


def test_a_plane_is_followed_to_the_edges():
    X = np.random.default_rng(0).uniform(0, 1, (600, 4))
    y = X @ [1, -2, 3, 0.5]
    assert GRNNRegressor().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.998


def test_predictions_stay_within_half_a_range_of_the_targets():
    X, y = wave()
    found = GRNNRegressor().fit(X, y).predict(X[:60] * np.logspace(0, 12, 60)[:, None])
    assert y.min() - np.ptp(y) / 2 <= found.min() <= found.max() <= y.max() + np.ptp(y) / 2


def test_targets_of_unlike_sizes_are_both_learned():
    (X, y), (new, truth) = wave(), wave(seed=1)
    found = GRNNRegressor().fit(X, np.column_stack([1e-6 * y, 1e6 * X[:, 2]])).predict(new)
    assert (np.std(found * [1e6, 1e-6] - np.column_stack([truth, new[:, 2]]), axis=0) < 0.3).all()


def test_a_vanishing_weight_does_not_overflow():
    assert_allclose(GRNNRegressor(1).fit([[0], [100]], [1, 2], [1, 1e-90]).predict([[0], [100]]), [1, 2], rtol=1e-6)


def test_a_constant_target():
    assert_allclose(GRNNRegressor().fit(wave()[0], np.full(400, 3.5)).predict([[0, 0, 0]]), 3.5)


@pytest.mark.parametrize("bandwidth", ["auto", 0.3])
@pytest.mark.parametrize("coverage", [0.5, 0.9])
@pytest.mark.parametrize("copies", [1, 3])
def test_intervals_cover(bandwidth, coverage, copies):
    (X, y), (new, truth) = wave(1000), wave(3000, seed=1)
    model = GRNNRegressor(bandwidth).fit(np.tile(X, (copies, 1)), np.tile(y, copies))
    lower, upper = model.predict_interval(new, coverage)
    assert abs(((lower <= truth) & (truth <= upper)).mean() - coverage) < 0.05


def test_intervals_cover_replicated_measurements():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 40, 4400)
    frame, y = (pd.DataFrame({"dose": pd.Categorical(codes)}), rng.normal(0, 5, 40)[codes] + rng.normal(size=4400))
    lower, upper = GRNNRegressor().fit(frame[:400], y[:400]).predict_interval(frame[400:])
    assert abs(((lower <= y[400:]) & (y[400:] <= upper)).mean() - 0.9) < 0.04
    assert (upper - lower).mean() < 4


def test_too_few_rows_for_the_coverage_give_no_bound():
    model = GRNNRegressor().fit(*wave(5))
    assert model.predict_interval([[0, 0, 0]], 0.9).upper == np.inf
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval([[0, 0, 0]], 90)
