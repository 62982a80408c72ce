import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import rankdata

from parzen.model.ranks import Ranks
from parzen.tables.distinct import Distinct
from parzen.tables.statistics import quantiles_of_sorted

TABLES = arrays(float, st.tuples(st.integers(1, 40), st.integers(1, 5)), elements=st.integers(-6, 6).map(float))


@given(TABLES)
def test_ranks_are_scipys(table):
    distinct = Distinct.of(table)
    for at, column in enumerate(table.T):
        own = distinct.column(at)
        np.testing.assert_array_equal(distinct.values[own], np.unique(column))
        found = np.interp(column, distinct.values[own], distinct.ranks[own])
        np.testing.assert_allclose(found, (rankdata(column) - 0.5) / len(column))
    np.testing.assert_allclose(distinct.means(distinct.values), table.mean(axis=0), atol=1e-12)


@given(TABLES)
def test_a_weight_counts_as_repeated_rows(table):
    weights = 1 + np.arange(len(table)) % 3
    weighted = Distinct.of(table, weights.astype(float))
    repeated = Distinct.of(table.repeat(weights, axis=0))
    np.testing.assert_allclose(weighted.ranks, repeated.ranks)


@given(TABLES, st.integers(2, 9))
def test_even_knots_are_few_and_span_each_column(table, count):
    distinct = Distinct.of(table)
    knots = distinct.values[distinct.chosen(distinct.evenly(distinct.ranks, count))]
    assert knots.shape[1] <= count
    assert (np.diff(knots) >= 0).all()
    np.testing.assert_array_equal(knots[:, [0, -1]].T, [table.min(axis=0), table.max(axis=0)])


@given(TABLES)
def test_quantiles_of_sorted_columns_are_numpys(table):
    shares = np.array([0, 0.01, 0.5, 0.99, 1])
    found = quantiles_of_sorted(np.sort(table.T), shares)
    np.testing.assert_allclose(found, np.quantile(table, shares, axis=0).T, atol=1e-12)


@given(TABLES)
def test_padded_knots_interpolate_as_numpy_does(table):
    distinct = Distinct.of(table)
    places = distinct.chosen(np.ones(len(distinct.values), bool))
    queries = np.linspace(-7, 7, 141)
    found = np.tile(queries[:, None], table.shape[1])
    Ranks(distinct.values[places], distinct.ranks[places]).apply(found)
    for at, column in enumerate(found.T):
        own = distinct.column(at)
        np.testing.assert_allclose(column, np.interp(queries, distinct.values[own], distinct.ranks[own]))
