import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from parzen.average import spaces
from parzen.average.spaces import whitened
from parzen.tables.rows import Rows
from tests.samples import standardised


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def whiten(X, y, rng):
    rows = Rows.of(X, None, y, y.max() + 1)
    return whitened(rows, standardised(rows), np.ones(X.shape[1]), rng)


def test_ranks_ignore_any_increasing_change_of_scale(rng):
    X = np.round(rng.normal(size=(150, 2)), 1)
    plain, warped = (spaces.ranked(rows, standardised(rows), rng) for rows in map(Rows.of, (X, np.exp(9 * X))))
    assert_allclose(plain(X), warped(np.exp(9 * X)))
    assert_allclose(plain(X).std(axis=0), 1)


def test_whitening_spheres_the_classes_and_ends_on_fishers_direction(rng):
    y = np.arange(4000) % 2
    X = rng.normal(size=(4000, 4)) @ (np.eye(4) + 0.4) + np.outer(y, [1, 0, -1, 0])
    found = whiten(X, y, rng)(X)
    within = (np.cov(found[y == 0].T) + np.cov(found[y == 1].T)) / 2
    assert_allclose(within / within.diagonal().mean(), np.eye(4), atol=0.03)
    assert_allclose(found.var(axis=0).mean(), 1, atol=0.03)
    fisher = LinearDiscriminantAnalysis().fit_transform(X, y)[:, 0]
    assert abs(np.corrcoef(found[:, -1], fisher)[0, 1]) > 0.999
