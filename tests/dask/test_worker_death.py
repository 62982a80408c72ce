"""Both workers are killed in mid-job, so all that they held is lost. Their nannies restart them."""

import os
import signal
from contextlib import suppress

import dask
import dask.array as da
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import parzen.dask as pdask
from parzen import ParzenDensity
from parzen.dask.files import map_files
from parzen.errors import InputError

ROWS = np.random.default_rng(0).normal(size=(600, 2))


@pytest.fixture
def kill_once(client, tmp_path):
    """To be called in a task. The test fails unless the workers did die."""
    workers, marker = set(client.run(os.getpid).values()), tmp_path / "killed"

    def kill():
        with suppress(FileExistsError):
            marker.touch(exist_ok=False)
            for worker in [*workers - {os.getpid()}, os.getpid()]:
                os.kill(worker, getattr(signal, "SIGKILL", signal.SIGTERM))

    yield kill
    client.wait_for_workers(2, timeout=120)
    assert not workers & set(client.run(os.getpid).values())


def deadly(rows, kill):
    def read(block, block_id):
        if block_id[0] == 4:
            kill()
        return block

    return da.from_array(rows, (100, 2)).map_blocks(read, meta=rows[:0])


def test_predictions_survive_for_a_shipped_a_sharded_and_a_loaded_model(client, kill_once, tmp_path):
    sharded = pdask.fit(ParzenDensity(0.2), da.from_array(ROWS, (150, 2)))
    pdask.save(sharded, tmp_path / "model")
    models = ParzenDensity(0.2).fit(ROWS), sharded, pdask.load(tmp_path / "model")
    calm = dask.compute(*(pdask.score_samples(model, da.from_array(ROWS, (100, 2))) for model in models))
    np.save(tmp_path / "rows.npy", ROWS)
    source = da.from_delayed(dask.delayed(np.load)(tmp_path / "rows.npy"), ROWS.shape, float)
    on_changing_rows = pdask.fit(ParzenDensity(0.2), source)
    np.save(tmp_path / "rows.npy", ROWS + 1)

    queries = deadly(ROWS, kill_once)
    assert_array_equal(dask.compute(*(pdask.score_samples(model, queries) for model in models)), calm)
    with pytest.raises(InputError, match="its partition now has other rows"):
        pdask.score_samples(on_changing_rows, queries).compute()


def test_a_fit_loses_and_repeats_no_row(client, kill_once):
    sharded = pdask.fit(ParzenDensity("scott", dtype="float64"), deadly(ROWS, kill_once))
    expected = ParzenDensity("scott", dtype="float64").fit(ROWS).score_samples(ROWS)
    assert_allclose(pdask.score_samples(sharded, da.from_array(ROWS)).compute(), expected, rtol=0, atol=1e-9)


def test_a_folder_loses_and_repeats_no_row(client, kill_once, tmp_path):
    frame = pl.DataFrame(ROWS, ["a", "b"])
    model = ParzenDensity(0.2).fit(frame)
    (tmp_path / "in").mkdir()
    for number, part in enumerate(frame.iter_slices(100)):
        part.write_parquet(tmp_path / f"in/{number}.parquet")

    def score_file(source, target):
        rows = pl.read_parquet(source)
        if rows["a"][0] == ROWS[400, 0]:
            kill_once()
        rows.with_columns(score=model.score_samples(rows)).write_parquet(target)
        return len(rows)

    assert sum(map_files(score_file, tmp_path / "in", tmp_path / "out", client).values()) == 600
    assert_allclose(pl.read_parquet(tmp_path / "out/*.parquet"), np.c_[ROWS, model.score_samples(frame)], atol=1e-6)
