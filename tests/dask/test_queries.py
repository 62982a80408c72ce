import os
import time
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from dask.core import get_deps
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import parzen
import parzen.dask as pdask
from parzen.dask.answers import Job
from parzen.errors import InputError
from parzen.estimators.state import engine_of

NUMBERS = ["depth", "acid"]


@pytest.mark.parametrize(
    ("name", "target", "methods"),
    [
        ("PNNClassifier", "label", ["predict", "predict_proba"]),
        ("SRDEClassifier", "label", ["predict", "predict_proba"]),
        ("GRNNRegressor", "target", ["predict"]),
        ("SRDERegressor", ["target", "weight"], ["predict"]),
        ("ParzenDensity", "target", ["score_samples"]),
        ("SRDEDensity", "target", ["score_samples"]),
    ],
)
def test_every_estimator_matches_one_process(client, table, uneven, name, target, methods):
    frame = table[NUMBERS].set_axis(table.index[::-1] * 2)
    for X, parts in ((frame, uneven(frame)), (frame.to_numpy(), da.from_array(frame.to_numpy(), ((0, 1, 599), 1)))):
        model = getattr(parzen, name)().fit(X[::3], table[target][::3])
        for method in methods:
            lazy, expected = getattr(pdask, method)(model, parts), getattr(model, method)(X)
            found = lazy.compute()
            if expected.dtype == float:
                assert_allclose(found, expected, rtol=1e-6, atol=1e-6)
            else:
                assert_array_equal(found, expected)
            if isinstance(lazy, da.Array):
                assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
            else:
                assert found.index.equals(frame.index)


@pytest.mark.parametrize("sharded", [False, True])
def test_results_line_up_with_a_frame_whose_index_repeats(client, table, tmp_path, sharded):
    for first in range(0, 600, 50):
        table[first : first + 50].to_parquet(tmp_path / f"{first:03}.parquet", index=False)
    model, parts = parzen.ParzenDensity(0.3, dtype="float64").fit(table[NUMBERS]), dd.read_parquet(tmp_path)
    expected = model.score_samples(table[NUMBERS])
    if sharded:
        model = pdask.fit(model, dd.from_pandas(table[NUMBERS], 3))
    lazy = pdask.score_samples(model, parts[NUMBERS])
    found = parts.assign(score=lazy)[["id", "score"]].compute()
    assert_array_equal(found.id, table.id)
    assert_allclose(found.score, expected, atol=1e-6)
    assert_array_equal(parts[lazy < -4].id.compute(), table.id[expected < -4])
    assert_allclose(lazy.partitions[2].compute(), expected[100:150], atol=1e-6)


def test_a_frame_keeps_its_divisions_and_an_error_names_its_partition(client, table):
    model = parzen.ParzenDensity(1).fit(table[["depth", "damp"]].dropna())
    parts = dd.from_pandas(table[["depth", "damp"]], 3)
    lazy = pdask.score_samples(model, parts)
    assert lazy.divisions == parts.divisions
    with pytest.raises(InputError, match=r"partition 2, column 'damp': a gap \(NaN\) at position 161"):
        lazy.compute()


@pytest.mark.parametrize("wrap", [partial(dd.from_pandas, npartitions=2), lambda X: da.from_array(X.to_numpy(), 300)])
def test_each_block_meets_each_shard_in_a_task_of_its_own(client, table, wrap, monkeypatch):
    X = wrap(table[NUMBERS])
    model = pdask.fit(parzen.ParzenDensity(0.3), X)
    monkeypatch.setattr(Job, "_blocks", lambda *_: 3)
    (lazy,) = dask.optimize(pdask.score_samples(model, X))
    needs, _ = get_deps(dict(lazy.dask) | {shard.key: None for shard in model.shards})
    shards = {shard.key for shard in model.shards}
    sums = {key for key, inputs in needs.items() if inputs & shards}
    assert len(sums) == 2 * 3 * len(shards)  # one for each partition, block and shard


def test_nothing_is_read_until_asked_for(client, table):
    def unreadable(block):
        raise OSError("the source was read")

    X = da.zeros((10, 2)).map_blocks(unreadable, meta=np.empty((0, 2)))
    lazy = pdask.score_samples(parzen.ParzenDensity(1).fit(np.eye(2)), X)
    with pytest.raises(OSError, match="the source was read"):
        lazy.compute()


def test_the_model_reaches_each_worker_once_and_uses_one_thread(client):
    class Reporting(parzen.ParzenDensity):
        def __setstate__(self, state):
            super().__setstate__(state)
            self.arrival = int.from_bytes(os.urandom(4))

        def score_samples(self, X):
            time.sleep(0.02)
            return np.array([os.getpid(), self.arrival, engine_of(self).threads], dtype=float)

    model = Reporting(1, n_jobs=2).fit(np.eye(2))
    lazy = pdask.score_samples(model, da.random.default_rng(0).random((120, 2), chunks=(3, 2)))
    workers, arrivals, threads = map(set, lazy.compute().reshape(-1, 3).T)
    assert (len(workers), len(arrivals), threads, model.n_jobs) == (2, 2, {1}, 2)


def test_mistakes_are_named_before_computing(client, table):
    model, parts = parzen.ParzenDensity(1).fit(table[NUMBERS]), dd.from_pandas(table, 2)
    with pytest.raises(TypeError, match="ParzenDensity has no predict_proba"):
        pdask.predict_proba(model, parts[NUMBERS])
    with pytest.raises(ValueError, match="Feature names seen at fit time, yet now missing"):
        pdask.score_samples(model, parts[["depth"]])
    with pytest.raises(NotFittedError):
        pdask.predict(parzen.PNNClassifier(), parts)
    with pytest.raises(InputError, match="must have rows and columns"):
        pdask.score_samples(model, da.ones(3))


def test_a_cluster_is_asked_for():
    with pytest.raises(InputError, match="no Dask cluster is connected"):
        pdask.score_samples(parzen.ParzenDensity(1).fit(np.eye(2)), da.ones((3, 2)))


def test_probabilities_of_numbered_classes_can_be_written(client, table, uneven, tmp_path):
    model = parzen.PNNClassifier(1.0).fit(table[NUMBERS], 7 * (table.label == "loam"))
    pdask.predict_proba(model, uneven(table[NUMBERS])).to_parquet(tmp_path / "out")
    written = dd.read_parquet(tmp_path / "out").compute()
    assert_allclose(written[["0", "7"]], model.predict_proba(table[NUMBERS]), atol=1e-6)
