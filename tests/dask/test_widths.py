"""Here the sample is a small part of the rows."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import parzen.dask as pdask
from parzen import GRNNRegressor, ParzenDensity, PNNClassifier
from parzen.dask.drawing import Quota, drawn_positions, groups_among
from parzen.dask.partitions import Partition, PartitionedTable
from parzen.dask.sample import draw_sample
from parzen.tables.schema import Column, Schema

ROWS = 12_000


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [9000, 2960, 40])
    return rng.normal(size=(ROWS, 2)) + np.array([[0, 0], [2, 0], [0, 2]])[y], y


def sharded(estimator, X, y=None, weights=None):
    return pdask.fit(estimator, da.from_array(X, (5000, -1)), y, weights, sample_rows=1000)


def test_the_sample_keeps_rare_classes_at_their_true_share_however_the_rows_are_cut(client, data):
    (X, y), samples = data, []
    order = np.random.default_rng(1).permutation(ROWS)
    for chunk in 5000, 1700:
        table = PartitionedTable.of(client, da.from_array(X[order], (chunk, -1)), y[order], None, True)
        quota = Quota.of(table.sizes.sum(axis=0), 1000, 2)
        schema = Schema((Column("x0", "number"), Column("x1", "number")))
        candidates = client.map(Partition.candidates, table.partitions, classes=table.classes)
        no_groups = groups_among(client, candidates)
        positions = drawn_positions(client, candidates, quota, no_groups, np.random.default_rng(0))
        samples.append(draw_sample(client, table, schema, [], positions, quota.factors).result().rows)
    assert_array_equal(samples[0].points, samples[1].points)
    assert_array_equal(np.diff(samples[0].starts), [750, 247, 40])
    assert_allclose(samples[0].totals / 1000, np.bincount(y) / ROWS, rtol=0.005)
    assert_array_equal(np.sort(samples[0].points[-40:], axis=0), np.sort(X[y == 2], axis=0))


def test_rules_of_thumb_use_every_row(client, data):
    X, y = data
    weights = np.random.default_rng(0).integers(0, 4, ROWS)
    repeated, labels = np.repeat(X, weights, axis=0), np.repeat(y, weights)
    scott = repeated.std(axis=0, ddof=1) * len(repeated) ** (-1 / 6)
    assert_allclose(sharded(ParzenDensity("scott"), X, None, weights).bandwidth_, scott, rtol=1e-9)
    with_constant = np.column_stack([X, np.full(ROWS, 0.1)])
    spreads = [[*repeated[labels == label].std(axis=0, ddof=1), np.inf] for label in range(3)]
    assert_allclose(sharded(PNNClassifier("std"), with_constant, y, weights).bandwidth_, spreads, rtol=1e-9)


def test_widths_narrow_to_suit_all_the_rows(client, data):
    X, y = data
    for estimator, labels in (ParzenDensity(), None), (PNNClassifier("spacing"), y):
        ratios = sharded(estimator, X, labels).bandwidth_ / estimator.fit(X, labels).bandwidth_
        assert_allclose(np.exp(np.log(ratios).mean()), 1, atol=0.25)


def test_copies_afford_no_narrower_kernels(client, data):
    few = data[0][:100]
    ratios = sharded(ParzenDensity(), np.tile(few, (120, 1))).bandwidth_ / ParzenDensity().fit(few).bandwidth_
    assert_allclose(ratios, 1, atol=0.15)


def test_learned_posteriors_do_not_favour_the_oversampled_class(client, data):
    X, y = data
    posteriors = pdask.predict_proba(sharded(PNNClassifier(), X, y), da.from_array(X[::4] + 0.01)).compute()
    assert_allclose(posteriors.mean(axis=0), np.bincount(y) / ROWS, rtol=0.35)


def test_nor_do_they_in_a_table_of_categories(client):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 4, (ROWS, 4)).astype(float)
    y = np.where(rng.random(ROWS) < 0.01, 2, X[:, 0] + rng.normal(size=ROWS) > 1.5)
    posteriors = pdask.predict_proba(sharded(PNNClassifier(), X, y), da.from_array(X[:2000])).compute()
    assert_allclose(posteriors.mean(axis=0), np.bincount(y) / ROWS, rtol=0.2)


def test_given_widths_and_the_targets_range_hold_beyond_the_sample(client, data):
    X, estimator = data[0], GRNNRegressor(0.05, dtype="float64")
    targets, extremes = np.exp(X[:, 0]), X[np.argsort(X[:, 0])[[0, -1]]]
    found = pdask.predict(sharded(estimator, X, targets), da.from_array(extremes)).compute()
    assert_allclose(found, estimator.fit(X, targets).predict(extremes), atol=1e-9)
