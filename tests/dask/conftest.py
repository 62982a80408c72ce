import os
from itertools import pairwise
from unittest.mock import patch

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from benchmarks.cluster import local_cluster


@pytest.fixture(scope="session")
def cluster():
    with local_cluster(2) as made:
        yield made


@pytest.fixture
def client(cluster):
    # A nanny sets OMP_NUM_THREADS in this process whenever it restarts a worker.
    with patch.dict(os.environ), Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=120)
        yield connected


@pytest.fixture(scope="session")
def table():
    """Mixed columns, sorted by label so that most partitions lack a class, with a target and weights."""
    rng, rows = np.random.default_rng(0), 600
    label = np.repeat(["clay", "loam", "sand"], [300, 280, 20])
    frame = pd.DataFrame(
        {
            "id": rng.permutation(rows),
            "depth": rng.normal(size=rows) + (label == "loam"),
            "acid": rng.normal(size=rows) + 2 * (label == "sand"),
            "damp": np.where(np.arange(rows) > 560, np.nan, rng.exponential(size=rows)),
            "site": np.where(np.arange(rows) < 590, rng.choice(["east", "west"], rows), "north"),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
        }
    )
    target = np.sin(frame.depth) + frame.acid + 0.1 * rng.normal(size=rows)
    return frame.assign(label=label, target=target, weight=rng.choice([0, 0.5, 1, 3], rows))


@pytest.fixture(scope="session")
def uneven():
    """Cuts a frame into uneven partitions, with empty ones first, inside and last."""

    def cut(frame, shares=(0, 0, 0.002, 0.3, 0.3, 0.45, 0.95, 1, 1)):
        edges = np.round(np.multiply(shares, len(frame))).astype(int)
        parts = [dask.delayed(frame.iloc[first:end]) for first, end in pairwise(edges)]
        return dd.from_delayed(parts, frame.iloc[:0])

    return cut
