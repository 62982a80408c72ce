from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree
from scipy.special import logsumexp
from scipy.stats import norm

from parzen import PNNClassifier
from parzen.bandwidth.search import Trial, _flip_scores
from parzen.bandwidth.spacing import estimate_spacing, extrapolate, sample_sizes
from parzen.engine import make_engine
from tests.samples import blobs


def test_spacing_of_an_even_grid():
    model = PNNClassifier("spacing").fit(np.arange(50.0)[:, None], np.zeros(50))
    assert_allclose(model.spacing_, 0.0725988170)
    assert_allclose(model.bandwidth_, 4 * np.sqrt(1.12))


def test_extrapolation():
    assert_allclose(extrapolate(1000, [126, 252, 504], [0.4, 0.3, 0.2]), (0.1448007077, 2))


@pytest.mark.parametrize(
    ("count", "anchors", "sizes"),
    [
        (59, 59, [58]),
        (60, 60, [30, 59]),
        (61, 61, [60]),
        (500, 178, [89, 178, 356]),
        (10_000, 800, [400, 800, 1600, 3200, 6400]),
    ],
)
def test_sample_sizes(count, anchors, sizes):
    assert sample_sizes(count, 8, 4, 4) == (anchors, sizes)


def test_the_papers_constants_are_arguments():
    assert sample_sizes(10_000, anchor_factor=2, sample_factor=1, max_doublings=2) == (200, [100, 200, 400])


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_sampled_spacing_nears_the_exact_one(dimension):
    rng = np.random.default_rng(0)
    points = rng.random((5000, dimension))
    exact = np.sqrt(np.mean(KDTree(points).query(points, 2 * dimension + 1)[0][:, -1] ** 2))
    assert_allclose(estimate_spacing(points, np.ones(dimension), make_engine(), rng), (exact, dimension), rtol=0.12)


def brute_force(X, y, candidates, new=None, truth=None):
    def right(widths):
        logs = norm.logpdf((X if new is None else new)[:, None], X, widths[y]).sum(axis=2)
        if new is None:
            np.fill_diagonal(logs, -np.inf)
        scores = np.column_stack([logsumexp(logs[:, y == c], axis=1) for c in np.unique(y)])
        return (scores.argmax(axis=1) == (y if new is None else truth)).sum()

    return max(candidates, key=right)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("validate", [False, True])
def test_the_searches_match_brute_force(seed, validate):
    X, y = blobs(120, 2, classes=4, seed=seed)
    new, truth = blobs(80, 2, classes=4, seed=9) if validate else (None, None)
    spreads, start = (PNNClassifier(rule).fit(X, y).bandwidth_ for rule in ("std", "spacing"))
    searches = {
        "grid": [np.array(factors)[:, None] * spreads for factors in product([0.5, 0.25], repeat=4)],
        "spacing-search": [start, start / 2, start * 2],
    }
    for rule, candidates in searches.items():
        found = PNNClassifier(rule).fit(X, y, X_val=new, y_val=truth).bandwidth_
        assert_allclose(found, brute_force(X, y, candidates, new, truth))


def test_flip_scores_equal_scoring_each_flip():
    rng = np.random.default_rng(0)
    (wide, narrow), state = rng.integers(0, 6, (2, 200, 15)).astype(float), rng.random(15) < 0.5
    trial = Trial(None, rng.integers(0, 15, 200), rng.random(200))
    expected = [trial.score(np.where(state ^ flip, narrow, wide)) for flip in np.eye(15, dtype=bool)]
    assert_allclose(_flip_scores(state, wide, narrow, trial), expected)


def test_the_grid_copes_with_many_classes():
    X, y = blobs(900, 6, classes=30)
    spreads, found = (PNNClassifier(rule).fit(X, y).bandwidth_ for rule in ("std", "grid"))
    assert set((found / spreads).round(9).ravel()) == {0.25, 0.5}
    assert brute_force(X, y, [spreads / 2, spreads / 4, found]) is found
