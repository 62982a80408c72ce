"""Holds every back end's kernel blocks to the reference, and the CPU's to its promises beyond that."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen.engine import Basis, make_engine
from parzen.engine.cpu.units import packed_units
from parzen.engine.reference import ReferenceEngine

REFERENCE = ReferenceEngine()
either_kernel = pytest.mark.parametrize("kernel", ["laplace", "matern"])


def problem(kernel, units=70, queries=15, numbers=3, codes=2):
    """A basis, and queries of which the first are its centres. The codes are the largest allowed."""
    rng = np.random.default_rng(0)
    count, features = units + queries, numbers + codes
    rows = np.column_stack([rng.normal(size=(count, numbers)), 2**24 - rng.integers(1, 4, (count, codes))])
    basis = Basis(rows[:units], rng.uniform(0.5, 4, features) / max(features, 1), numbers, kernel)
    return basis, rows[max(units - 3, 0) :][:queries]


def normal(*shape):
    return np.random.default_rng(1).normal(size=shape)


def assert_matches_reference(engine, basis, queries):
    tolerance = 1e-5 if engine.dtype == "float32" else 1e-13
    block = engine.kernel_block(basis, queries)
    assert (block.dtype, block.flags.c_contiguous) == (engine.dtype, True)
    assert_allclose(block, REFERENCE.kernel_block(basis, queries), rtol=tolerance, atol=tolerance / 100)

    coefficients = normal(basis.n_units, 2)
    found, exact = (each.unit_sums(basis, queries, coefficients) for each in (engine, REFERENCE))
    assert_allclose(found, exact, rtol=tolerance, atol=tolerance)

    factors = normal(*block.shape)
    for given in (factors, np.asfortranarray(factors, np.float32)):
        found, exact = (each.block_gradient(basis, queries, given) for each in (engine, REFERENCE))
        assert_allclose(found, exact, rtol=tolerance, atol=tolerance)


@either_kernel
@pytest.mark.parametrize(("numbers", "codes"), [(3, 2), (1, 0), (0, 4), (0, 0), (110, 20)])
def test_any_mix_of_features(engine, kernel, numbers, codes):
    assert_matches_reference(engine, *problem(kernel, numbers=numbers, codes=codes))


@pytest.mark.parametrize("queries", [0, 1, 6, 7])
@pytest.mark.parametrize("units", [0, 1, 63, 64, 65, 300])
def test_ragged_shapes(engine, units, queries):
    assert_matches_reference(engine, *problem("matern", units, queries))


@either_kernel
def test_a_zero_weight_and_remote_queries(engine, kernel):
    basis, queries = problem(kernel)
    queries = queries.copy()
    queries[-2:, 1] = 1e6, -1e3
    assert_matches_reference(engine, replace(basis, weights=basis.weights * [0, 1, 1, 0, 1]), queries)


@either_kernel
def test_a_block_on_its_own_centres_is_symmetric_with_a_unit_diagonal(engine, kernel):
    basis, _ = problem(kernel)
    block = engine.kernel_block(basis, basis.centres)
    assert_allclose(block, block.T, rtol=4 * np.finfo(block.dtype).eps)
    assert_array_equal(block.diagonal(), 1)


@either_kernel
def test_tiny_values_become_zero(engine, kernel):
    basis = Basis(np.zeros((1, 1)), np.ones(1), 1, kernel)
    values = engine.kernel_block(basis, np.logspace(0, 6, 400)[:, None])[:, 0]
    kept = values[values > 0]
    assert (kept * kept >= np.finfo(values.dtype).smallest_normal).all()
    assert kept.min() < 1e-17
    assert not values[len(kept) :].any()
    assert values[-1] == 0


@pytest.mark.parametrize("outputs", [0, 1, 3, 31, 32, 33, 200])
def test_unit_sums_are_the_block_times_the_coefficients_in_float64(engine, outputs):
    basis, queries = problem("laplace")
    basis = replace(basis, centres=np.repeat(basis.centres, 2, axis=0))
    coefficients = normal(140, outputs) + np.resize([1e8, -1e8], 140)[:, None]  # twin units cancel
    expected = engine.kernel_block(basis, queries).astype(float) @ coefficients
    assert_allclose(engine.unit_sums(basis, queries, coefficients), expected, atol=1e-5, rtol=0)


def test_little_memory_on_the_card_means_chunks(gpu, monkeypatch):
    monkeypatch.setattr("parzen.engine.gpu.launch.spare_bytes", lambda: 20_000)
    assert_matches_reference(gpu, *problem("laplace"))


@either_kernel
@pytest.mark.parametrize("outputs", [1, 40])
def test_cpu_results_depend_on_neither_threads_nor_batch(kernel, outputs):
    (basis, queries), coefficients = problem(kernel, 700, 5000, numbers=12), normal(700, outputs)
    one, three = make_engine(n_jobs=1), make_engine(n_jobs=3)
    block, sums = one.kernel_block(basis, queries), one.unit_sums(basis, queries, coefficients)
    assert_allclose(sums, block @ coefficients, atol=1e-11)
    for chosen in (slice(None), slice(None, None, -7), slice(10, 11)):
        assert_array_equal(three.kernel_block(basis, queries[chosen]), block[chosen])
        assert_array_equal(three.unit_sums(basis, queries[chosen], coefficients), sums[chosen])


def test_the_cpu_gradient_does_not_depend_on_threads():
    (basis, queries), factors = problem("matern", 700, 3000, numbers=12), normal(3000, 700)
    one, three = (make_engine(n_jobs=n).block_gradient(basis, queries, factors) for n in (1, 3))
    assert_array_equal(one, three)
    assert_allclose(one, REFERENCE.block_gradient(basis, queries, factors), atol=1e-5 * np.abs(one).max())


def test_centres_are_packed_once_and_freed_with_the_basis():
    basis, queries = problem("laplace")
    panels = weakref.ref(packed_units(basis, "float32").panels)
    make_engine().kernel_block(basis, queries)
    assert packed_units(basis, "float32").panels is panels()
    del basis
    gc.collect()
    assert panels() is None


@either_kernel
@pytest.mark.parametrize("outputs", [1, 40])
def test_a_query_meets_only_its_own_tile(engine, kernel, outputs):
    (basis, queries), starts = problem(kernel, units=330, queries=30), np.array([0, 1, 70, 127, 200, 329, 330])
    tiles, coefficients = np.random.default_rng(0).integers(6, size=30), normal(330, outputs)
    is_met = np.repeat(np.arange(6), np.diff(starts)) == tiles[:, None]
    expected = REFERENCE.kernel_block(basis, queries) * is_met @ coefficients
    assert_allclose(engine.tile_sums(basis, starts, tiles, queries, coefficients), expected, atol=1e-5)
    with pytest.raises(ValueError, match="tiles"):
        engine.tile_sums(basis, starts, tiles + 1, queries, coefficients)
