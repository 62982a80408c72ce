"""Holds every back end to the reference, within the accuracy contract."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from parzen.engine import Mixture
from parzen.engine.reference import ReferenceEngine

REFERENCE = ReferenceEngine()
KERNELS = ["gaussian", "exponential"]


def plain(rng):
    return rng.normal(size=(700, 5)), rng.normal(size=(20, 5)), rng.uniform(1, 3, 5)


def time_stamps(rng):
    return 1.7e9 + rng.uniform(0, 3e3, (600, 1)), 1.7e9 + rng.uniform(0, 3e3, (20, 1)), 1.0


def narrow(rng):
    rows = rng.uniform(0, 1, (600, 3))
    return rows, rows[:20] + 2e-6 * rng.normal(size=(20, 3)), 1e6


def clusters_far_apart(rng):
    rows = rng.normal(size=(600, 4)) + 1e9 * rng.integers(-1, 2, (600, 1))
    return rows, rows[:20] + rng.normal(size=(20, 4)), 1.0


def every_distance(rng):
    """Queries from inside the data to a million widths away, through each form's limit."""
    return rng.normal(size=(600, 6)), rng.normal(size=(25, 6)) * np.logspace(0, 5.5, 25)[:, None], 1.0


def every_spread(rng):
    rows = rng.normal(size=(600, 12)) * np.logspace(0, 4, 600)[:, None]
    return rows, rows[::25] + 0.5 * rng.normal(size=(24, 12)), 1.0


def equal_columns(rng):
    """Rounding errors all point the same way."""
    return np.repeat(rng.normal(size=(300, 1)), 150, 1), np.repeat(rng.normal(size=(12, 1)), 150, 1), 1.3


def beyond_float32(rng):
    return 1e60 * rng.normal(size=(40, 2)), 1e60 * rng.normal(size=(8, 2)), 1e-60


def lattice(rng):
    """Ties and zero distances."""
    return rng.integers(0, 4, (600, 3)).astype(float), rng.integers(0, 4, (20, 3)).astype(float), 1.0


def no_features(rng):
    return np.empty((300, 0)), np.empty((4, 0)), 1.0


TABLES = [
    plain,
    time_stamps,
    narrow,
    clusters_far_apart,
    every_distance,
    every_spread,
    equal_columns,
    beyond_float32,
    lattice,
    no_features,
]


def problem(table, kernel="gaussian", several_classes=True):
    """A weighted mixture with an empty and a one-row class, its queries, and ids for some to leave out."""
    rng = np.random.default_rng(0)
    rows, queries, scales = table(rng)
    starts = np.array(
        [0, len(rows) // 5, len(rows) // 5, len(rows) - 1, len(rows)] if several_classes else [0, len(rows)]
    )
    classes = len(starts) - 1
    mixture = Mixture.of(
        rows,
        scales,
        weights=10 ** rng.uniform(-1, 2, len(rows)),
        starts=starts,
        kernel=kernel,
        sharpness=rng.uniform(0.8, 1.2, classes),
        offsets=rng.normal(size=classes),
        values=rng.normal(size=(len(rows), 2)),
        ids=rng.integers(0, len(rows) // 3, len(rows)),
    )
    leave_out = mixture.ids[REFERENCE.nearest(Mixture.of(rows, scales), queries, 1).rows[:, 0, 0]]
    leave_out[::2] = -1
    return mixture, queries, leave_out


def assert_within_contract(engine, found, exact):
    absolute, relative = (1e-3, 1e-5) if engine.dtype == "float32" else (1e-9, 1e-12)
    assert_allclose(found, exact, atol=absolute, rtol=relative)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("table", TABLES)
def test_log_sums(engine, table, kernel):
    mixture, queries, leave_out = problem(table, kernel)
    found, exact = engine.log_sums(mixture, queries, leave_out), REFERENCE.log_sums(mixture, queries, leave_out)
    assert_within_contract(engine, found, exact)
    near = exact.max(axis=1) > -1e12
    assert_allclose(softmax(found[near], axis=1), softmax(exact[near], axis=1), atol=1e-3)


def test_probabilities_a_million_widths_away(engine):
    mixture = Mixture.of([[0.0, 0.0], [0.0, 1.0]], starts=[0, 1, 2])
    across = np.linspace(-2, 3, 7)
    for distance in (1e2, 1e3, 1e4, 1e6):
        sums = engine.log_sums(mixture, np.column_stack([np.full(7, distance), across]))
        assert_allclose(softmax(sums, axis=1)[:, 1], 1 / (1 + np.exp(0.5 - across)), atol=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_any_finite_query_has_a_finite_sum(engine, kernel):
    mixture = Mixture.of([[0.0], [1.0], [5.0]], 10.0, starts=[0, 2, 3], kernel=kernel, values=[[1.0], [2.0], [3.0]])
    queries = np.array([[1e20], [-1e40], [1e200], [-1.7e308]])
    assert np.isfinite(engine.log_sums(mixture, queries)).all()
    assert_array_equal(np.sort(engine.nearest(mixture, queries, 2).rows[:, 0]), [[0, 1]] * 4)


@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([1, 2, 15, 17, 63, 65, 256, 257, 600]),
    features=st.sampled_from([1, 2, 7, 64, 65, 128, 129]),
    queries=st.integers(1, 14),
    log_scale=st.floats(-2, 4),
)
def test_ragged_shapes_and_any_width(engine, seed, rows, features, queries, log_scale):
    rng = np.random.default_rng(seed)
    mixture = Mixture.of(rng.normal(size=(rows, features)), 10**log_scale)
    points = mixture.centres[rng.integers(0, rows, queries)] + rng.normal(size=(queries, features)) / 10**log_scale
    assert_within_contract(engine, engine.log_sums(mixture, points), REFERENCE.log_sums(mixture, points))
    assert_array_equal(engine.nearest(mixture, points, 3).rows, REFERENCE.nearest(mixture, points, 3).rows)


def test_no_queries(engine):
    mixture, none = Mixture.of(np.eye(2)), np.empty((0, 2))
    assert engine.log_sums(mixture, none).shape == (0, 1)
    assert engine.moments(mixture, none, 1).means.shape == (0, 2, 2)
    assert engine.nearest(mixture, none, 3).rows.shape == (0, 1, 3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("table", [plain, time_stamps, narrow, clusters_far_apart, lattice, no_features])
def test_moments(engine, table, kernel):
    mixture, queries, leave_out = problem(table, kernel, several_classes=False)
    leading = min(3, mixture.n_features)
    found, exact = (each.moments(mixture, queries, leading, leave_out) for each in (engine, REFERENCE))
    assert_within_contract(engine, found.log_sums, exact.log_sums)
    size = np.abs(exact.means).max(axis=(1, 2), keepdims=True)
    assert_allclose(found.means / size, exact.means / size, atol=2e-3 if engine.dtype == "float32" else 1e-8)


def test_moments_without_weight_are_zero(engine):
    found = engine.moments(Mixture.of([[1.0]], values=[[5.0]]), np.zeros((1, 1)), 1, np.array([0]))
    assert found.log_sums[0] == -np.inf
    assert not found.means.any()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("table", [plain, time_stamps, clusters_far_apart, lattice])
def test_gradient(engine, table, kernel):
    mixture, queries, leave_out = problem(table, kernel)
    rng = np.random.default_rng(1)
    by_class, by_value = rng.normal(size=(len(queries), mixture.n_classes)), rng.normal(size=(len(queries), 2))
    by_class[:, -1] = by_class[:3] = by_value[:2] = 0
    sums = REFERENCE.log_sums(mixture, queries, leave_out)
    sums[sums < -1e4] = -np.inf  # shares of so remote a class are beyond even the reference's precision
    arguments = mixture, queries, sums, by_class, by_value, leave_out
    for found, exact in zip(engine.gradient(*arguments), REFERENCE.gradient(*arguments), strict=True):
        assert_allclose(found, exact, atol=(3e-3 if engine.dtype == "float32" else 1e-8) * np.abs(exact).max())


@pytest.mark.parametrize("k", [1, 10, 400])
@pytest.mark.parametrize("table", TABLES)
def test_nearest(engine, table, k):
    mixture, queries, leave_out = problem(table)
    found, exact = engine.nearest(mixture, queries, k, leave_out), REFERENCE.nearest(mixture, queries, k, leave_out)
    assert_allclose(found.squared_distances, exact.squared_distances, rtol=1e-12)
    if table is not clusters_far_apart:  # there, distances tie to within float64's rounding
        assert_array_equal(found.rows, exact.rows)


def scattered_groups(rng):
    """Each id has rows in every tile of both classes."""
    return rng.normal(size=(1200, 2)), rng.integers(0, 3, 1200) * 2**40


def compact_groups(rng):
    """An id covers whole tiles, the query's nearest among them."""
    rows = rng.normal(size=(1200, 2))
    return rows, (rows[:, 0] > -0.8).astype(int)


def a_group_for_each_class(rng):
    return rng.normal(size=(1200, 2)), np.repeat([5, 9], [800, 400])


def one_group(rng):
    return rng.normal(size=(1200, 2)), np.zeros(1200, int)


def assert_matches_without_the_rows(engine, mixture, queries, leave_out):
    tolerance = 3e-3 if engine.dtype == "float32" else 1e-8
    sums = REFERENCE.log_sums(mixture, queries, leave_out)
    assert_within_contract(engine, engine.log_sums(mixture, queries, leave_out), sums)

    arguments = mixture, queries, sums, np.ones_like(sums), queries[:, :1], leave_out
    for found, exact in zip(engine.gradient(*arguments), REFERENCE.gradient(*arguments), strict=True):
        assert_allclose(found, exact, atol=tolerance * np.abs(exact).max())

    found, exact = (each.nearest(mixture, queries, 5, leave_out) for each in (engine, REFERENCE))
    assert_array_equal(found.rows, exact.rows)
    assert_allclose(found.squared_distances, exact.squared_distances, rtol=1e-12)

    merged = Mixture.of(
        mixture.centres, mixture.scales[0], kernel=mixture.kernel, values=mixture.values, ids=mixture.ids
    )
    found, exact = (each.moments(merged, queries, 1, leave_out) for each in (engine, REFERENCE))
    assert_within_contract(engine, found.log_sums, exact.log_sums)
    assert_allclose(found.means, exact.means, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("groups", [scattered_groups, compact_groups, a_group_for_each_class, one_group])
def test_whole_groups_are_left_out(engine, groups, kernel):
    rows, ids = groups(np.random.default_rng(0))
    mixture = Mixture.of(rows, 2.0, starts=[0, 800, 1200], kernel=kernel, values=np.sin(rows[:, :1]), ids=ids)
    leave_out = ids[::100].copy()
    leave_out[:3] = -1, 3, 2**50  # no centre has these
    assert_matches_without_the_rows(engine, mixture, rows[::100], leave_out)


@pytest.mark.parametrize(("kernel", "gap"), [("gaussian", 12.5), ("exponential", 37.0)])
@pytest.mark.parametrize("crowd", [40, 700])
def test_the_rows_left_out_may_hold_nearly_all_of_the_sum(engine, kernel, gap, crowd):
    rng = np.random.default_rng(0)
    ids = rng.permutation(np.repeat([0, 1], [crowd, 100]))
    rows = 0.1 * rng.normal(size=(len(ids), 2)) + np.outer(ids, [gap, 0])
    mixture = Mixture.of(rows, kernel=kernel, values=rng.normal(size=(len(ids), 1)), ids=ids)
    queries, leave_out = rows[ids == 0][:7], np.zeros(7, int)
    log_shares = REFERENCE.log_sums(mixture, queries, leave_out) - REFERENCE.log_sums(mixture, queries)
    assert (log_shares < np.log(1e-30)).all()
    assert np.isfinite(log_shares).all()
    assert_matches_without_the_rows(engine, mixture, queries, leave_out)
