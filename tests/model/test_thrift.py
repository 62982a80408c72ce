import numpy as np
import pytest
from numpy.testing import assert_allclose

from parzen.model.stacking import squared_loss, stack_weights, thrifty_weights

USUAL = np.full(3, 1 / 3)
COUNT = 5000


def loss_with(own_share):
    """Three experts' errors. This share of the second's variance is its own, and the rest it shares with the first."""
    common, first, second, third = np.random.default_rng(0).normal(size=(4, COUNT, 1))
    blend = np.sqrt(1 - own_share) * first + np.sqrt(own_share) * second
    return squared_loss(common + np.array([first, blend, third]), np.ones(COUNT))


def test_a_long_table_drops_a_second_average_that_repeats_the_first():
    weights, _ = thrifty_weights(loss_with(0), USUAL, 4, 100_000, COUNT)
    assert weights[1] == 0
    assert_allclose(weights / weights.sum(), [0.5, 0, 0.5], atol=0.03)


@pytest.mark.parametrize(("own_share", "n_points"), [(1, 100_000), (0, 10_000)])
def test_a_useful_one_or_a_shorter_table_keeps_it(own_share, n_points):
    loss = loss_with(own_share)
    assert_allclose(thrifty_weights(loss, USUAL, 4, n_points, COUNT)[0], stack_weights(loss, USUAL, 4)[0])


def test_it_fades_out_with_the_rows():
    loss = loss_with(0)
    weights = [thrifty_weights(loss, USUAL, 4, count, COUNT)[0][1] for count in range(14_000, 32_000, 1000)]
    assert np.abs(np.diff(weights)).max() < 0.03
    assert weights[0] > 0.2
    assert weights[-1] == 0
