import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parzen.dask import columns
from parzen.dask.medians import Tally
from parzen.dask.partitions import PartitionedTable
from parzen.errors import InputError
from parzen.tables.schema import Schema
from parzen.tables.table import read_table


def fitted(client, frame, weights=None, reading="flags"):
    parts = dd.from_pandas(frame.assign(weight=1 if weights is None else weights), 3)
    return columns.fit_schema(
        client, PartitionedTable.of(client, parts[list(frame)], None, parts.weight, False), reading
    )


@pytest.mark.parametrize("reading", ["flags", "every level"])
def test_the_schema_is_that_of_the_whole_table(client, monkeypatch, reading):
    monkeypatch.setattr(columns, "_VALUES_IN_A_BUCKET", 4000)
    rng, rows = np.random.default_rng(0), 9000
    place = np.arange(rows)
    frame = pd.DataFrame(
        {
            "id": rng.permutation(rows),
            "batch_id": place % 3000,  # distinct within each partition only
            "drifting": np.sort(rng.lognormal(size=rows)),
            "late": np.where(place < 3000, np.nan, rng.normal(size=rows)),
            "empty": np.nan,
            "town": [f"town {min(number, 2000)}" for number in rng.zipf(1.2, rows)],
            "comment": [f"note {number}" for number in place],
            "shift": np.where(place < 3000, None, np.where(place % 3, "day", "night")),
        }
    )
    weights = rng.integers(0, 3, rows)
    found = fitted(client, frame, weights, reading)
    assert found.columns == Schema.fit(read_table(frame), weights.astype(float), reading).columns
    assert [column.name for column in found.columns if column.kind == "ignored"] == ["id", "empty", "comment"]
    assert found.columns[2].fill == np.median(np.repeat(frame.drifting, weights))
    assert ("pooled" in found.columns[5].note) == (reading == "flags")


def test_one_stray_text_among_numbers_is_named(client):
    readings = [f"{number}.5" for number in range(8999)] + ["ND"]
    with pytest.raises(InputError, match=r"holds numbers as text, because of 'ND'"):
        fitted(client, pd.DataFrame({"lead": readings, "x": 1.0}))


@given(st.integers(0, 1000), st.sampled_from([1, 2, 1000]), st.booleans())
def test_brackets_close_in_on_the_exact_median(seed, heaviest, with_ties):
    rng = np.random.default_rng(seed)
    values, weights = rng.standard_cauchy(30_000), np.minimum(rng.zipf(2, 30_000), heaviest)
    values[: with_ties * rng.integers(20_000)] = rng.choice([0, values.max()])
    parts, bracket = np.split(np.argsort(values), np.sort(rng.integers(30_000, size=3))), (-np.inf, np.inf)
    for _ in range(3):
        tallies = [Tally.within(values[part], weights[part] * 1.0, bracket) for part in parts]
        merged = Tally.merged(tallies)
        bracket = merged.bracket()
    assert (merged.slack, merged.median()) == (0, np.median(np.repeat(values, weights)))
