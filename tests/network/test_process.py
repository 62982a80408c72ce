"""The exact process, against scikit-learn's and against finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from parzen import GRNNRegressor
from parzen.model.coordinates import softened
from parzen.model.training import Scatter
from parzen.network.process import _Evidence
from tests.samples import mixed, wave


@pytest.fixture(scope="module")
def process():
    return GRNNRegressor().fit(*mixed(40)).model_.experts[0].process


def test_without_its_lines_it_is_scikit_learns():
    X, y = wave(30, noise=0.1)
    fitted = GRNNRegressor().fit(X, y).model_.experts[0].process
    covariance = fitted.covariance._replace(effects=np.zeros(3))
    kernel = 1 + covariance.signal * Matern(np.sqrt(5 / covariance.weights), nu=2.5)
    oracle = GaussianProcessRegressor(kernel, alpha=covariance.noise, optimizer=None)
    oracle.fit(softened(fitted.centres), fitted.targets)
    means, variances = replace(fitted, covariance=covariance).moments(X + 0.3)
    expected = oracle.predict(softened(fitted.features(X + 0.3)), return_std=True)
    assert_allclose([means[:, 0], np.sqrt(variances)], expected, atol=1e-6)


def test_the_gradient_by_finite_differences(process):
    evidence = _Evidence(process._of_centres, process.counts, np.tile(process.targets, 2), Scatter(0.4, 7))
    at = np.random.default_rng(0).normal(size=2 * process.features.width + 5)
    assert_allclose(evidence(at)[1], approx_fprime(at, lambda each: evidence(each)[0], 1e-7), atol=1e-3)


def test_leaving_a_point_out_is_solving_without_it(process):
    without = replace(process, centres=process.centres[1:], counts=process.counts[1:], targets=process.targets[1:])
    terms = process._of_centres._make(each[:1] for each in process._of_centres)
    assert_allclose(process.left_out(np.arange(1)).means, without._with_centres(terms) @ without._coefficients)
