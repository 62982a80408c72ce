"""Gaussians at points with gaps, against the textbook's formulae on covariances."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from parzen.density.gaussians import Gaussians


def example(width, seed):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(2, width, width + 2))
    gaussians = Gaussians(np.arange(width), rng.normal(size=(2, width)), roots @ roots.mT)
    return gaussians, np.where(rng.random((6, width)) < 0.4, np.nan, rng.normal(size=(6, width)))


def conditional(mean, covariance, point, wanted):
    known = np.setdiff1d(np.flatnonzero(~np.isnan(point)), wanted)
    slopes = np.linalg.solve(covariance[np.ix_(known, known)], covariance[np.ix_(known, wanted)])
    left = covariance[np.ix_(wanted, wanted)] - covariance[np.ix_(wanted, known)] @ slopes
    return mean[wanted] + (point - mean)[known] @ slopes, left


@settings(max_examples=15, deadline=None)
@given(st.integers(1, 7), st.integers(0, 99))
def test_densities_and_each_cells_distribution(width, seed):
    gaussians, points = example(width, seed)
    logs, cells = gaussians.log_densities(points), gaussians.cells(points)
    for part, at in np.ndindex(logs.shape):
        mean, covariance, point = gaussians.means[part], gaussians.covariances[part], points[at]
        known = np.flatnonzero(~np.isnan(point))
        marginal = mean[known], covariance[np.ix_(known, known)]
        assert_allclose(
            logs[part, at], multivariate_normal.logpdf(point[known], *marginal) if len(known) else 0, 0, 1e-9
        )
        for column in range(width):
            middle, variance = conditional(mean, covariance, point, [column])
            found = cells.means[part, at, column], cells.variances[part, at, column]
            assert_allclose(found, [middle.item(), variance.item()], atol=1e-9)


def test_gaps_are_drawn_together():
    gaussians, _ = example(5, 0)
    point = np.array([np.nan, 1, np.nan, np.nan, -2])
    draws = np.tile(point, (40_000, 1))
    gaussians.fill(draws, np.ones(len(draws), np.intp), np.random.default_rng(0))
    mean, covariance = conditional(gaussians.means[1], gaussians.covariances[1], point, [0, 2, 3])
    assert_allclose(draws[:, [0, 2, 3]].mean(axis=0), mean, atol=0.05)
    assert_allclose(np.cov(draws[:, [0, 2, 3]].T), covariance, atol=0.03 * covariance.max())
