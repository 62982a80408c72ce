"""Holds the reference to values worked by hand, and its gradient to finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen.engine import Basis, Mixture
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


def two_units(kernel):
    """From the query (1, 1, code 3), the offsets are (1, 2, a match) and (0, 0, a mismatch)."""
    return Basis(np.array([[0.0, 3, 3], [1, 1, 7]]), np.array([1.0, 2, 0.25]), 2, kernel), [[1.0, 1, 3]]


def test_laplace_units():
    basis, query = two_units("laplace")
    first, second = np.exp(-5), np.exp(-0.25)
    assert_allclose(ENGINE.kernel_block(basis, query), [[first, second]])
    assert_allclose(ENGINE.unit_sums(basis, query, [[2, 0], [-1, 1]]), [[2 * first - second, second]])
    assert_allclose(ENGINE.block_gradient(basis, query, [[1, 8]]), [-first, -4 * first, -2 * second])


def test_matern_units():
    assert_allclose(ENGINE.kernel_block(*two_units("matern")), [[4 * np.exp(-3), 1.5 * np.exp(-0.5)]])


@pytest.mark.parametrize("kernel", ["laplace", "matern"])
def test_block_gradient_by_finite_differences(kernel):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(12, 2)), rng.integers(0, 3, (12, 2))])
    basis, factors = Basis(rows[:8], rng.uniform(0.2, 1, 4), 2, kernel), rng.normal(size=(12, 8))

    def loss(logs):
        return (factors * ENGINE.kernel_block(replace(basis, weights=basis.weights * np.exp(logs)), rows)).sum()

    expected = [(loss(step) - loss(-step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    assert_allclose(ENGINE.block_gradient(basis, rows, factors), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"centres": np.ones(3)}, "disagree in shape"),
        ({"weights": np.ones(2)}, "disagree in shape"),
        ({"weights": np.array([1, -1, 1])}, "non-negative"),
        ({"n_numbers": 4}, "n_numbers"),
        ({"kernel": "gaussian"}, "kernel must be"),
    ],
)
def test_a_basis_is_checked(change, message):
    with pytest.raises(ValueError, match=message):
        replace(two_units("laplace")[0], **change)


def test_the_shapes_of_blocks_are_checked():
    basis, query = two_units("laplace")
    with pytest.raises(ValueError, match="3 features"):
        ENGINE.kernel_block(basis, np.eye(2))
    with pytest.raises(ValueError, match="coefficients"):
        ENGINE.unit_sums(basis, query, np.ones(2))
    with pytest.raises(ValueError, match="factors"):
        ENGINE.block_gradient(basis, query, np.ones((2, 1)))
