"""Sums over bounded neighbourhoods, on every back end."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.special import softmax

from parzen.engine import Mixture, Tiling, make_engine
from parzen.engine.reference import ReferenceEngine
from tests.engine import test_conformance as tables

REFERENCE = ReferenceEngine()
TABLES = [each for each in tables.TABLES if each is not tables.no_features and each is not tables.beyond_float32]


def tiled(mixture, reach):
    return replace(mixture, tiling=Tiling.of(mixture.centres, mixture.scales[0], reach))


def problem(table, several_classes=True):
    mixture, queries, leave_out = tables.problem(table, "exponential", several_classes)
    return tiled(mixture, 3), queries, leave_out


@pytest.mark.parametrize("table", TABLES)
def test_log_sums(engine, table):
    mixture, queries, leave_out = problem(table)
    found, exact = engine.log_sums(mixture, queries, leave_out), REFERENCE.log_sums(mixture, queries, leave_out)
    counts = exact > exact.max(axis=1, keepdims=True) - np.log(1e12)
    tables.assert_within_contract(engine, found[counts], exact[counts])
    assert_allclose(softmax(found, axis=1), softmax(exact, axis=1), atol=1e-3)


@pytest.mark.parametrize("table", [tables.plain, tables.time_stamps, tables.clusters_far_apart, tables.lattice])
def test_moments(engine, table):
    mixture, queries, leave_out = problem(table, several_classes=False)
    for leading in 0, mixture.n_features:
        found, exact = (each.moments(mixture, queries, leading, leave_out) for each in (engine, REFERENCE))
        tables.assert_within_contract(engine, found.log_sums, exact.log_sums)
        assert_allclose(found.means, exact.means, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("table", [tables.plain, tables.narrow, tables.lattice])
def test_gradient(engine, table):
    (mixture, queries, leave_out), rng = problem(table), np.random.default_rng(0)
    log_sums = engine.log_sums(mixture, queries, leave_out)
    factors = rng.normal(size=log_sums.shape) * (softmax(log_sums, axis=1) > 1e-9), rng.normal(size=(len(queries), 2))
    found, exact = (each.gradient(mixture, queries, log_sums, *factors, leave_out) for each in (engine, REFERENCE))
    for ours, theirs in zip(found, exact, strict=True):
        assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max())


def test_a_query_that_leaves_out_its_whole_neighbourhood_has_no_sum(engine):
    rows = np.random.default_rng(0).normal(size=(200, 2))
    mixture = tiled(Mixture.of(rows, kernel="exponential", ids=np.zeros(200, int), values=rows), 2)
    assert (engine.log_sums(mixture, rows[:3], np.zeros(3, int)) == -np.inf).all()
    assert not engine.moments(mixture, rows[:3], 1, np.zeros(3, int)).means.any()
    assert np.isfinite(engine.log_sums(mixture, np.array([[1e300, -1e40]]))).all()


@pytest.mark.parametrize(("rows", "values"), [(130, 1000), (4097, 1000), (40_000, 3), (270_000, 1000)])
def test_every_back_end_finds_the_same_tiles_at_any_depth_and_with_ties(rows, values):
    rng = np.random.default_rng(0)
    centres, queries = rng.integers(0, values, (rows, 2)).astype(float), rng.integers(0, values, (50, 2)).astype(float)
    mixture = tiled(Mixture.of(centres, 1 / values, kernel="exponential"), min(16, rows // 64))
    assert_array_equal(np.sort(mixture.tiling.rows, axis=None)[-rows:], np.arange(rows))
    assert_array_equal(make_engine().neighbourhoods(mixture, queries), REFERENCE.neighbourhoods(mixture, queries))


def test_a_neighbourhood_holds_the_nearest_rows():
    rng = np.random.default_rng(0)
    centres, queries = rng.normal(size=(50_000, 4)), rng.normal(size=(200, 4))
    found = make_engine().neighbourhoods(tiled(Mixture.of(centres, kernel="exponential"), 16), queries)
    assert found.shape == (200, 16 * 64)  # all the rows would hold the nearest too
    nearest = KDTree(centres).query(queries, 20)[1]
    assert np.mean([np.isin(*pair) for pair in zip(nearest, found, strict=True)]) > 0.97


def test_a_result_depends_on_neither_threads_nor_batch():
    rng = np.random.default_rng(0)
    mixture = tiled(Mixture.of(rng.normal(size=(9000, 5)), starts=[0, 2000, 9000], kernel="exponential"), 8)
    queries = rng.normal(size=(1500, 5))
    whole = make_engine(n_jobs=3).log_sums(mixture, queries)
    assert_array_equal(make_engine(n_jobs=1).log_sums(mixture, queries), whole)
    assert_array_equal(make_engine().log_sums(mixture, queries[700:701]), whole[700:701])
