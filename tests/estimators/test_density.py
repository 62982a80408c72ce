import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import gaussian_kde, kstest, norm

from parzen import ParzenDensity

rng = np.random.default_rng(0)
TWO_HUMPS = np.r_[rng.normal(0, 1, 200), rng.normal(5, 0.3, 200)][:, None]


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_rules_of_thumb_against_scipy(rule):
    model, grid = ParzenDensity(rule, dtype="float64").fit(TWO_HUMPS), np.linspace(-5, 9, 30)
    expected = gaussian_kde(TWO_HUMPS[:, 0], rule).logpdf(grid)
    assert_allclose(model.score_samples(grid[:, None]), expected, atol=1e-9)
    assert_allclose(model.score(grid[:, None]), expected.sum())


@pytest.mark.parametrize("weights", [np.random.default_rng(1).random(400), np.r_[1e-6, np.ones(399)]])
def test_weights_that_are_not_counts_against_scipy(weights):
    expected = np.sqrt(gaussian_kde(TWO_HUMPS[:, 0], weights=weights).covariance[0])
    assert_allclose(ParzenDensity("scott").fit(TWO_HUMPS, sample_weight=weights).bandwidth_, expected, rtol=0.005)


@pytest.mark.parametrize("rule", ["auto", "std", "grid", "spacing", "spacing-search"])
def test_it_integrates_to_one(rule):
    grid = np.linspace(-20, 25, 5000)
    densities = np.exp(ParzenDensity(rule).fit(TWO_HUMPS).score_samples(grid[:, None]))
    assert_allclose(np.trapezoid(densities, grid), 1, atol=1e-3 if rule == "auto" else 1e-4)


def test_one_wild_row_does_not_flatten_the_density():
    wild = ParzenDensity().fit(np.r_[TWO_HUMPS, [[1e7]]]).score_samples(TWO_HUMPS)
    assert_allclose(wild.mean(), ParzenDensity().fit(TWO_HUMPS).score_samples(TWO_HUMPS).mean(), atol=0.05)


@pytest.mark.parametrize("features", [1, 2])
def test_rounded_data_keeps_a_smooth_density(features):
    X = np.round(np.random.default_rng(0).normal(0, 4, (3000, features)))
    model = ParzenDensity().fit(X)
    assert_allclose(model.score_samples(X).mean(), model.score_samples(X + 0.5).mean(), atol=0.05)


def test_samples_follow_the_density():
    model = ParzenDensity(0.5).fit([[0.0], [4.0]], sample_weight=[3, 1])
    draws = model.sample(4000, random_state=0)
    assert kstest(draws[:, 0], lambda x: 0.75 * norm.cdf(x, 0, 0.5) + 0.25 * norm.cdf(x, 4, 0.5)).pvalue > 0.01
    assert_array_equal(model.sample(4000, random_state=0), draws)
