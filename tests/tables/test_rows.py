from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from parzen.engine import make_engine
from parzen.tables import statistics
from parzen.tables.holdout import Holdout
from parzen.tables.rows import Rows

# Three features, a label and a weight.
tables = arrays(int, st.tuples(st.integers(2, 40), st.just(5)), elements=st.integers(0, 2), fill=st.nothing())
rng = np.random.default_rng(0)


def rows_of(table):
    return Rows.of(table[:, :3].astype(float), table[:, 4].astype(float), table[:, 3], 3)


@given(tables)
def test_merging_counts_and_sorts(table):
    rows, counts = rows_of(table), Counter((row[3], *row[:3]) for row in table.repeat(table[:, 4], axis=0))
    found = zip(map(tuple, np.column_stack([rows.labels, rows.points])), rows.weights, strict=True)
    assert list(found) == sorted(counts.items())
    used = table[:, 4] > 0
    assert_array_equal(rows.points[rows.merged_into[used]], table[used, :3])
    assert_array_equal(rows.cells[:, None] == rows.cells, (rows.points[:, None] == rows.points).all(axis=2))


@given(tables, st.integers(1, 39))
def test_joining_equals_one_table(table, cut):
    table[0, 4] = 1
    joined, whole = Rows.joined([rows_of(table[:cut]), rows_of(table[cut:])]), rows_of(table)
    for name in ("points", "starts", "merged_into", "weights"):
        assert_array_equal(getattr(joined, name), getattr(whole, name))


@given(tables)
def test_weighted_statistics_equal_those_of_repeated_rows(table):
    values, counts = table[:, :3].astype(float), table[:, 4] + 1
    repeated = values.repeat(counts, axis=0)
    assert_allclose(statistics.std(1e200 * values, 1.0 * counts, ddof=1), 1e200 * repeated.std(axis=0, ddof=1))
    assert statistics.quantiles(values[:, 0], 1.0 * counts, 0.5) == np.median(repeated[:, 0])


def test_copies_leave_together_whatever_their_label():
    holdout = Holdout.of(
        Rows.of(np.tile(rng.normal(size=(50, 2)), (3, 1)), None, np.arange(150) // 100, 2), 500, rng, make_engine()
    )
    assert (holdout.skip >= 0).all()
    assert not holdout.remaining.any()
    assert_allclose(holdout.left_out, 3)


def test_chance_matches_leave_one_at_a_time_even_in_a_copied_table():
    X = rng.integers(0, 3, (500, 2)).astype(float)
    for copies in (1, 3):
        holdout = Holdout.of(Rows.of(np.tile(X, (copies, 1))), 500, rng, make_engine())
        assert_allclose(holdout.left_out, copies)
        assert_allclose(holdout.counts.sum(), 500)


def test_a_row_with_a_fractional_weight_leaves_whole():
    X, labels = rng.integers(0, 3, (500, 2)).astype(float), rng.integers(0, 2, 500)
    weights = np.where(labels, 7.3, 1)
    holdout = Holdout.of(Rows.of(X, weights, labels, 2), 500, rng, make_engine())
    assert_allclose(holdout.left_out, np.where(holdout.labels, 7.3, 1))
    assert_allclose(np.bincount(holdout.labels, holdout.counts), np.bincount(labels, weights) / weights.mean())


def test_the_sample_keeps_rare_classes_and_the_priors():
    labels = np.repeat([0, 1, 2], [19_000, 990, 10])
    holdout = Holdout.of(Rows.of(rng.normal(size=(20_000, 1)), None, labels, 3), 500, rng, make_engine())
    assert len(holdout.queries) <= 500
    assert (holdout.labels == 2).sum() == 10
    assert_allclose(np.bincount(holdout.labels, holdout.counts) / holdout.counts.sum(), [0.95, 0.0495, 0.0005])
    assert_allclose(holdout.alone().rows.totals, [19_000, 990, 10])
