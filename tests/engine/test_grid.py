"""Wide Gaussians in few features, which the CPU sums on a grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from parzen.engine import Mixture, make_engine
from parzen.engine.cpu import grid, grid_sums
from parzen.engine.cpu.bins import binned
from parzen.engine.reference import ReferenceEngine

ROWS = 12_000


def test_the_kernel_is_within_its_stated_errors_at_any_offset():
    frame = grid.Frame.around(np.array([-30.0]), np.array([30.0]), np.ones(1), 1e3)
    queries = np.linspace(-25, 25, 5001)[:, None]
    for centre in np.linspace(0, 1 / 3, 23):
        found = grid.gathered(frame, grid.blurred(frame, np.array([[centre]]), np.ones(1))[0], queries)
        exact = np.exp(-((queries[:, 0] - centre) ** 2) / 2)
        assert_allclose(found, exact, rtol=grid.RELATIVE_ERROR, atol=grid.ABSOLUTE_ERROR)


TABLES = {
    "normal": lambda rng: (rng.normal(size=(ROWS, 1)), 6.0),
    "time stamps": lambda rng: (1.7e9 + rng.uniform(0, 3e3, (ROWS, 1)), 0.01),
    "sharp edges": lambda rng: (rng.uniform(size=(ROWS, 2)), [30.0, 10.0]),
    "heavy tails": lambda rng: (rng.standard_t(2, (ROWS, 2)), 2.0),
    "lattice": lambda rng: (rng.integers(0, 3, (ROWS, 3)).astype(float), 1.0),
    "one wild row": lambda rng: (np.r_[rng.normal(size=(ROWS, 2)), [[1e12, 0]]], 3.0),
}


@pytest.mark.parametrize("name", TABLES)
def test_the_contract_holds_from_the_middle_to_far_outside(name):
    rng = np.random.default_rng(0)
    rows, scales = TABLES[name](rng)
    weights, starts = 10 ** rng.uniform(-3, 3, len(rows)), [0, 300, 300, len(rows)]
    mixture = Mixture.of(rows, scales, weights=weights, starts=starts, sharpness=1.2, offsets=[1, 2, 3])
    steps = rng.normal(size=(240, rows.shape[1])) * np.logspace(-1, 2, 240)[:, None] / scales
    queries = np.r_[rows[:240] + steps, rows[-1:], np.full((1, rows.shape[1]), 1e300)]
    found = make_engine().log_sums(mixture, queries)
    assert grid_sums._classes(mixture)[-1].frame is not None
    assert_allclose(found, ReferenceEngine().log_sums(mixture, queries), atol=1e-3, rtol=1e-5)


def test_a_far_query_has_the_same_answer_alone_as_among_many():
    rng = np.random.default_rng(0)
    rows, queries = rng.normal(size=(ROWS, 2)), rng.normal(size=(500, 2)) * 9
    first, second = (Mixture.of(rows, 4.0) for _ in range(2))
    alone = [make_engine().log_sums(first, query[None])[0] for query in queries[:40]]
    assert_allclose(alone, make_engine().log_sums(second, queries)[:40], atol=1e-8, rtol=1e-12)


@pytest.mark.parametrize("name", TABLES)
def test_sums_by_bins_are_exact(name):
    rng = np.random.default_rng(0)
    rows, scales = TABLES[name](rng)
    mixture = Mixture.of(rows, scales, weights=10 ** rng.uniform(-30, 30, len(rows)), sharpness=1.2, offsets=3)
    steps = rng.normal(size=(60, rows.shape[1])) * np.logspace(-1, 4, 60)[:, None] / scales
    queries = np.r_[rows[:60] + steps, rows[-1:], np.full((1, rows.shape[1]), 1e300)]
    found = [binned(mixture).log_sum(query)[0] for query in queries]
    assert_allclose(found, ReferenceEngine().log_sums(mixture, queries)[:, 0], atol=1e-9, rtol=1e-12)


@pytest.mark.parametrize("weight", [1.0, 1e12])
def test_rows_beyond_the_grid_count_near_its_edge(weight):
    rng = np.random.default_rng(0)
    rows = np.r_[rng.uniform(-30, 30, ROWS), np.linspace(30, 50, 50), np.full(20, 1e9)][:, None]
    mixture = Mixture.of(rows, weights=np.where(rows[:, 0] > 36, weight, 1), offsets=5)
    queries = np.linspace(0, 60, 600)[:, None]
    found = make_engine().log_sums(mixture, queries)
    assert grid_sums._classes(mixture)[0].outside.centres.min() < 45
    assert_allclose(found, ReferenceEngine().log_sums(mixture, queries), atol=1e-3, rtol=1e-5)
