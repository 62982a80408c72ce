"""Holds the reference to values worked by hand, and its gradient to finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen.engine import Mixture
from parzen.engine.reference import ReferenceEngine

ENGINE = ReferenceEngine()


def test_gaussian_sums():
    mixture = Mixture.of([[0], [2], [5]], [[1], [0.5]], weights=[3, 1, 2], starts=[0, 2, 3], offsets=[0, 1])
    expected = [np.log(3 * np.exp(-0.5) + np.exp(-0.5)), 1 + np.log(2) - 2]
    assert_allclose(ENGINE.log_sums(mixture, [[1.0]]), [expected])


def test_an_id_leaves_every_class():
    mixture = Mixture.of([[0], [2], [3], [5]], weights=[3, 1, 1, 2], starts=[0, 3, 4], ids=[7, 4, 7, 7])
    whole = [np.log(4 * np.exp(-0.5) + np.exp(-2)), np.log(2) - 8]
    found = ENGINE.log_sums(mixture, np.ones((4, 1)), np.array([7, 4, 5, -1]))
    assert_allclose(found, [[-0.5, -np.inf], [np.log(3 * np.exp(-0.5) + np.exp(-2)), whole[1]], whole, whole])
    assert_array_equal(ENGINE.nearest(mixture, [[1.0]], 2, np.array([7])).rows, [[[1, -1], [-1, -1]]])


def test_ids_default_to_row_numbers():
    assert_allclose(ENGINE.log_sums(Mixture.of([[0], [3]]), np.ones((2, 1)), np.array([0, 1])), [[-2], [-0.5]])


def test_exponential_kernel():
    mixture = Mixture.of([[3, 4]], kernel="exponential", sharpness=1.5)
    assert_allclose(ENGINE.log_sums(mixture, [[0.0, 0.0]]), [[-3 * np.sqrt(25.01)]])


def test_moments():
    mixture = Mixture.of([[0], [2]], 2.0, weights=[3, 1], values=[[10], [30]])
    # Shares 3/4 and 1/4, at scaled offsets -2 and 2.
    assert_allclose(ENGINE.moments(mixture, [[1.0]], 1).means, [[[1, -1, 15], [-1, 4, 0]]], atol=1e-12)


def test_nearest_breaks_ties_by_row_and_pads():
    found = ENGINE.nearest(Mixture.of([[4], [1], [-1]]), [[0.0]], 4)
    assert_array_equal(found.rows, [[[1, 2, 0, -1]]])
    assert_array_equal(found.squared_distances, [[[1, 1, 16, np.inf]]])


@pytest.mark.parametrize("kernel", ["gaussian", "exponential"])
def test_gradient_of_sums_and_means_by_finite_differences(kernel):
    rng = np.random.default_rng(0)
    base = Mixture.of(rng.normal(size=(30, 3)), 1.2, kernel=kernel, values=rng.normal(size=(30, 2)))
    queries, of_sums, of_means = rng.normal(size=(5, 3)), rng.normal(size=(5, 1)), rng.normal(size=(5, 2))

    def loss(logs):
        mixture = replace(base, scales=base.scales * np.exp(logs[:3]), sharpness=np.exp(logs[3:]))
        sums, means = ENGINE.moments(mixture, queries)
        return sums @ of_sums[:, 0] + (means[:, 0, 1:] * of_means).sum()

    sums, means = ENGINE.moments(base, queries)
    by_class = of_sums - (of_means * means[:, 0, 1:]).sum(axis=1, keepdims=True)
    found = np.concatenate(ENGINE.gradient(base, queries, sums[:, None], by_class, of_means))
    assert_allclose(found, [(loss(step) - loss(-step)) / 2e-6 for step in 1e-6 * np.eye(4)], rtol=1e-6)


def test_shapes_are_checked():
    with pytest.raises(ValueError, match="disagree in shape"):
        Mixture.of(np.eye(3), starts=[0, 4])
    with pytest.raises(ValueError, match="3 features"):
        ENGINE.log_sums(Mixture.of(np.eye(3)), np.eye(2))


@pytest.mark.parametrize("ids", [[0, 1], [[0], [1], [2]], [0, 1, -2], [0.0, 0.5, 1.0], [True, False, True]])
def test_ids_are_checked(ids):
    with pytest.raises(ValueError, match=r"shape|integers"):
        Mixture.of(np.eye(3), ids=ids)
    with pytest.raises(ValueError, match=r"leave_out|integers"):
        ENGINE.log_sums(Mixture.of(np.eye(3)), np.eye(3), np.array(ids))
