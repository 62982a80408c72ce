import numpy as np
from numpy.testing import assert_allclose

from parzen.engine import make_engine
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout

rng = np.random.default_rng(0)


def test_copies_leave_together_whatever_their_label():
    holdout = Holdout.of(
        Rows.of(np.tile(rng.normal(size=(50, 2)), (3, 1)), None, np.arange(150) // 100, 2), 500, rng, make_engine()
    )
    assert (holdout.rows_at_point >= 0).all()
    assert not holdout.remaining.any()
    assert_allclose(holdout.left_out, 3)


def test_chance_matches_leave_one_at_a_time():
    holdout = Holdout.of(Rows.of(rng.integers(0, 3, (500, 2)).astype(float)), 500, rng, make_engine())
    assert_allclose(holdout.left_out, 1)
    assert_allclose(holdout.counts.sum(), 500)


def test_a_row_with_a_fractional_weight_leaves_whole():
    X, labels = rng.integers(0, 3, (500, 2)).astype(float), rng.integers(0, 2, 500)
    weights = np.where(labels, 7.3, 1)
    holdout = Holdout.of(Rows.of(X, weights, labels, 2), 500, rng, make_engine())
    assert_allclose(holdout.left_out, np.where(holdout.labels, 7.3, 1))
    assert_allclose(
        np.bincount(holdout.labels, holdout.counts), np.bincount(labels, weights) * weights.sum() / (weights @ weights)
    )


def test_the_sample_keeps_rare_classes_and_the_priors():
    labels = np.repeat([0, 1, 2], [19_000, 990, 10])
    holdout = Holdout.of(Rows.of(rng.normal(size=(20_000, 1)), None, labels, 3), 500, rng, make_engine())
    assert 490 <= len(holdout.queries) <= 500
    assert (holdout.labels == 2).sum() == 10
    assert_allclose(np.bincount(holdout.labels, holdout.counts) / holdout.counts.sum(), [0.95, 0.0495, 0.0005])
    assert_allclose(holdout.alone().rows.totals, [19_000, 990, 10])
