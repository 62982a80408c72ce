from collections import Counter

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from parzen.tables import statistics
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import read_table

# Three features, a label and a weight.
tables = arrays(int, st.tuples(st.integers(2, 40), st.just(5)), elements=st.integers(0, 2), fill=st.nothing())


def rows_of(table):
    return Rows.of(table[:, :3].astype(float), table[:, 4].astype(float), table[:, 3], 3)


@given(tables)
def test_merging_counts_and_sorts(table):
    rows, counts = rows_of(table), Counter((row[3], *row[:3]) for row in table.repeat(table[:, 4], axis=0))
    found = zip(map(tuple, np.column_stack([rows.labels, rows.points])), rows.weights, strict=True)
    assert list(found) == sorted(counts.items())
    used = table[:, 4] > 0
    assert_array_equal(rows.points[rows.merged_into[used]], table[used, :3])
    assert_array_equal(rows.point_ids[:, None] == rows.point_ids, (rows.points[:, None] == rows.points).all(axis=2))


@given(arrays(float, st.integers(1, 60), elements=st.floats(allow_nan=False, allow_infinity=False)))
def test_a_column_of_any_range_is_sorted_and_merged(values):
    rows = Rows.of(values[:, None])
    assert_array_equal(rows.points[:, 0], np.unique(values))
    assert_array_equal(rows.points[rows.merged_into, 0], values)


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


@given(tables)
def test_codes_and_gaps_merge_and_sort_as_their_plain_coordinates_do(table):
    frame = pd.DataFrame(
        {
            "many": np.array(["a", "b", "c", None, "d"])[table[:, 0] + table[:, 1]],
            "two": np.array(["no", "yes", None])[table[:, 2]],
            "number": np.array([1.0, np.nan, 2.0])[table[:, 3]],
            "last": table[:, 4],
        }
    )
    schema = Schema.fit(read_table(frame), np.ones(len(frame)))
    points = schema.encode(read_table(frame))
    assert points.shape[1] == len(schema.used) <= 4
    assert_array_equal(Rows.of(points, schema=schema).merged_into, Rows.of(schema.plain(points)).merged_into)
