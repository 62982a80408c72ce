import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen.tables.schema import Schema
from parzen.tables.summaries import MOST_FLAGGED_LEVELS
from parzen.tables.table import read_table


def schema_of(data):
    return Schema.fit(read_table(data), np.ones(len(data)))


def encoded(data, new=None):
    schema = schema_of(data)
    return schema.plain(schema.encode(read_table(data if new is None else new)))


def test_gaps_levels_and_unseen_levels():
    frame = pd.DataFrame({"x": [1, None, 3, 10], "soil": ["b", "a", None, "c"], "wet": [True, True, False, True]})
    names = [
        "x",
        "x is missing",
        "soil=a",
        "soil=b",
        "soil=c",
        "soil is missing",
        "soil is other",
        "wet",
        "wet is other",
    ]
    assert schema_of(frame).coordinate_names == names
    new = pd.DataFrame({"x": [None, 2], "soil": ["peat", "b"], "wet": [None, 0]})
    assert_array_equal(encoded(frame, new), [[3, 1, 0, 0, 0, 0, 1, 1, 0], [2, 0, 0, 1, 0, 0, 0, 0, 0]])
    assert_array_equal(schema_of(frame).encode(read_table(new)), [[np.nan, -1, np.nan], [2, 1, 0]])


DAYS = [datetime.date(1970, 1, 2), None, datetime.date(1970, 1, 4)]


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"x": DAYS}),
        pd.DataFrame({"x": pd.to_datetime(DAYS)}),
        pd.DataFrame({"x": pd.to_datetime(DAYS, utc=True).tz_convert("Asia/Tokyo")}),
        pd.DataFrame({"x": pd.to_timedelta([1, None, 3], "D")}),
        pd.DataFrame({"x": pd.array([86_400, None, 259_200], "Int64")}),
        pd.DataFrame({"x": [Decimal(86_400), None, 259_200.0]}),
        pl.DataFrame({"x": DAYS}),
        pl.DataFrame({"x": DAYS}).cast(pl.Datetime("ns")),
        pl.DataFrame({"x": [86_400, None, 259_200]}),
        pl.DataFrame({"x": [86_400.0, float("nan"), 259_200.0]}),
        np.array(DAYS, "datetime64[D]")[:, None],
        np.array([["86400"], [""], ["259200"]]),
        np.ma.array([[86_400], [5], [259_200]], mask=[[0], [1], [0]]),
        [[86_400], [None], [259_200]],
    ],
)
def test_every_way_to_hold_a_number_or_a_date(data):
    assert_allclose(encoded(data), [[86_400, 0], [172_800, 1], [259_200, 0]])


def test_a_list_of_mixed_rows():
    assert [each.kind for each in schema_of([[1.5, "a"], [np.nan, "b"], [2, np.nan]]).columns] == ["number", "category"]


def test_integer_levels_survive_becoming_floats():
    frame = pd.DataFrame({"code": pd.Categorical([1, 2, 3])})
    assert_array_equal(encoded(frame, pd.DataFrame({"code": [2.0, np.nan]})), [[0, 1, 0, 0], [0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("name", [f"n{row}" for row in range(50)], "ignored"),
        ("sampleID", range(50), "ignored"),
        ("Unnamed: 0", range(50), "ignored"),
        ("blank", [None] * 50, "ignored"),
        ("Sample no.", range(50), "ignored"),
        ("Reynolds no.", range(0, 5000, 100), "number"),
        ("NO", range(50), "number"),
        ("400", range(50), "number"),
        ("year", range(1950, 2000), "number"),
        ("acid", range(50), "number"),
        ("refractive index", np.linspace(1, 2, 50), "number"),
    ],
)
def test_identifiers(name, cells, kind):
    assert schema_of(pd.DataFrame({"x": np.zeros(50), name: cells})).columns[1].kind == kind


def test_a_long_tail_of_levels_is_pooled():
    codes = np.random.default_rng(0).zipf(1.3, 50_000)
    column = schema_of(pd.DataFrame({"code": [f"c{code}" for code in codes]})).columns[0]
    assert len(column.levels) == MOST_FLAGGED_LEVELS
    assert "c1" in column.levels


def test_numbers_kept_as_text_are_refused():
    frame = pd.DataFrame({"x": range(40), "lead": ["ND", *map(str, np.linspace(1, 2, 39))]})
    with pytest.raises(ValueError, match=r"'lead'.*'ND'"):
        schema_of(frame)


def test_a_date_column_given_as_ambiguous_text_or_numbers_is_refused():
    for cells, cause in ((["01/02/2020"], "text '01/02/2020'"), ([45_293], "holds numbers")):
        with pytest.raises(ValueError, match=cause):
            encoded(pd.DataFrame({"day": DAYS}), pd.DataFrame({"day": cells}))
