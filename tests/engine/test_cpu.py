"""What the CPU back end promises beyond conformance."""

import errno
import gc
import multiprocessing
import os
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen.engine import Mixture, make_engine
from parzen.engine.cpu import geometry
from parzen.engine.cpu.pack import packed
from parzen.engine.jit import compiled
from parzen.engine.reference import ReferenceEngine
from parzen.engine.threads import map_slices, side_by_side, usable_cores

rng = np.random.default_rng(0)
MIXTURE = Mixture.of(rng.standard_t(3, (9000, 3)), 6.0, starts=[0, 6000, 9000])
QUERIES = rng.standard_t(2, (1500, 3))


def sums(n_jobs=2):
    return make_engine(n_jobs=n_jobs).log_sums(MIXTURE, QUERIES)


def test_a_result_depends_on_neither_threads_nor_batch():
    engine, whole = make_engine(), sums(1)
    assert_array_equal(sums(3), whole)
    order = rng.permutation(len(QUERIES))[:333]
    assert_array_equal(engine.log_sums(MIXTURE, QUERIES[order]), whole[order])
    assert_array_equal([engine.log_sums(MIXTURE, query[None])[0] for query in QUERIES[:50]], whole[:50])


def test_leaving_out_depends_on_neither_threads_nor_batch():
    mixture, leave_out = replace(MIXTURE, ids=np.arange(9000) % 40), np.arange(1500) % 50 - 1
    whole = make_engine(n_jobs=1).log_sums(mixture, QUERIES, leave_out)
    assert_array_equal(make_engine(n_jobs=3).log_sums(mixture, QUERIES[::-2], leave_out[::-2]), whole[::-2])
    absent = (leave_out < 0) | (leave_out >= 40)
    assert_array_equal(whole[absent], sums()[absent])


def test_the_gradient_does_not_depend_on_threads():
    found = [make_engine(n_jobs=n).gradient(MIXTURE, QUERIES, sums(), np.ones((1500, 2))) for n in (1, 3)]
    assert_array_equal(np.concatenate(found[0]), np.concatenate(found[1]))


def test_pruning_keeps_the_contract():
    engine, reference = make_engine(), ReferenceEngine()
    assert_allclose(sums()[:300], reference.log_sums(MIXTURE, QUERIES[:300]), atol=1e-3, rtol=1e-5)
    assert_array_equal(
        engine.nearest(MIXTURE, QUERIES, 5).rows[:200], reference.nearest(MIXTURE, QUERIES[:200], 5).rows
    )


def test_slack_widens_the_contract_by_its_factor():
    rng = np.random.default_rng(0)
    rows, queries = rng.normal(size=(600, 5)), rng.normal(size=(200, 5))
    mixture = Mixture.of(rows, np.full((1, 5), 300.0), kernel="exponential")
    found = replace(make_engine(), slack=100.0).log_sums(mixture, queries)
    assert_allclose(found, ReferenceEngine().log_sums(mixture, queries), rtol=0, atol=0.1)
    assert not np.array_equal(found, make_engine().log_sums(mixture, queries))


def test_a_crowd_just_beyond_a_lone_row_is_not_pruned():
    rows = np.r_[np.linspace(-50, 0, 256), 5 + rng.uniform(0, 0.1, 50_000)][:, None]
    mixture = Mixture.of(rows, weights=np.r_[np.ones(256), np.full(50_000, 1e3)])
    queries = np.linspace(-4, 0, 9)[:, None]
    assert_allclose(make_engine().log_sums(mixture, queries), ReferenceEngine().log_sums(mixture, queries), atol=1e-3)


@pytest.mark.parametrize("failing", range(4))
def test_an_error_on_any_thread_reaches_the_caller(failing):
    assert map_slices(lambda part: part.stop, 10, 3, threads=3) == [3, 6, 9, 10]
    with pytest.raises(ZeroDivisionError):
        map_slices(lambda part: 1 / (part.start - failing), 4, 1, threads=3)


def test_concurrent_callers():
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(sums, [2] * 4)), [sums()] * 4)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child():
    expected = sums()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(sums).get(timeout=60), expected)


def test_rows_are_packed_once_and_freed_with_the_mixture():
    mixture = Mixture.of(np.eye(3))
    panels = weakref.ref(packed(mixture, np.float32)[1].panels)
    assert packed(mixture, np.float32)[1].panels is panels()
    del mixture
    gc.collect()
    assert panels() is None


def test_an_error_stops_work_that_is_under_way_beside_it():
    started, steps = threading.Event(), []

    def fail():
        started.wait()
        raise KeyboardInterrupt

    def step(part):
        started.set()
        steps.append(part)
        time.sleep(0.001)

    with pytest.raises(KeyboardInterrupt):
        side_by_side([fail, lambda: map_slices(step, 100_000, 1, threads=2)], threads=2)
    assert 0 < len(steps) < 100_000
    assert map_slices(lambda part: part.start, 3, 1, threads=2) == [0, 1, 2]


def test_nested_work_gets_a_second_thread_only_when_one_is_free():
    is_busy, may_stop, both = threading.Event(), threading.Event(), threading.Barrier(2, timeout=60)

    def keep_busy():
        is_busy.set()
        may_stop.wait()

    def name_the_thread(_):
        time.sleep(0.001)
        return threading.get_ident()

    def nested():
        is_busy.wait()
        while_busy = map_slices(name_the_thread, 20, 1, threads=2)
        may_stop.set()
        return while_busy, map_slices(lambda _: both.wait(), 2, 1, threads=2)

    while_busy, arrivals = side_by_side([keep_busy, nested], threads=2)[1]
    assert len(set(while_busy)) == 1
    assert sorted(arrivals) == [0, 1]


def test_omp_num_threads_caps_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert usable_cores() == make_engine().threads == 1
    assert make_engine(n_jobs=3).threads == 3


def test_compiled_code_is_cached_and_works_with_nowhere_to_write(tmp_path):
    (tmp_path / "loop.py").write_text("def twice(x):\n    return 2 * x\n")
    program = (
        "import loop; from parzen.engine.jit import compiled; twice = compiled(loop.twice);"
        "print(twice(4), len(twice.stats.cache_hits))"
    )
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def run(**extra):
        command = [sys.executable, "-B", "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=environment | extra, text=True).split()

    (tmp_path / "__pycache__").touch()  # a file in the folder's place stops even root from writing
    blocked = str(tmp_path / "__pycache__")
    assert run(HOME=blocked, XDG_CACHE_HOME=blocked) == ["8", "0"]
    (tmp_path / "__pycache__").unlink()
    assert [run(), run()] == [["8", "0"], ["8", "1"]]


def test_a_full_disk_leaves_a_loop_uncached(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def thrice(x):
        return 3 * x

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert compiled(thrice)(4) == 12


def test_arm_gets_its_tile_though_no_features_are_listed(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    monkeypatch.setattr(geometry, "cpu_features", lambda: "")
    assert geometry._host_shape() == "neon"
