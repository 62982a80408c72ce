from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, local

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from parzen import GRNNRegressor
from parzen.engine.blas import one_blas_thread
from parzen.engine.threads import side_by_side
from parzen.model.stack import Stack


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_the_limit_lasts_until_the_last_of_two_overlapping_callers_leaves():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
        assert before <= {2}  # empty where BLAS cannot be controlled
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas_threads() <= {1}
        assert blas_threads() == before


def overlap(look):
    """What two threads see: the second while it is left alone inside, and then each outside."""
    first, second = one_blas_thread(), one_blas_thread()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        inside = other.submit(look).result()
        other.submit(second.__exit__, None, None, None).result()
        return inside, one.submit(look).result(), other.submit(look).result()


def test_the_last_thread_out_lifts_a_limit_that_another_set():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        inside, *after = overlap(blas_threads)
        assert inside <= {1}
        assert after == [before, before]


class LikeMkl(local):
    num_threads = 4

    def set_num_threads(self, count):
        self.num_threads = count


def test_a_limit_for_each_thread_is_set_and_lifted_in_each(monkeypatch):
    library = LikeMkl()
    monkeypatch.setattr("parzen.engine.blas._libraries", lambda: [library])
    assert overlap(lambda: library.num_threads) == (1, 4, 4)

    both_at_work = Barrier(2, timeout=30)

    def look():
        both_at_work.wait()
        return library.num_threads

    with one_blas_thread():
        assert side_by_side([look, look], threads=2) == [1, 1]


@pytest.mark.parametrize("method", ["predict", "predict_interval", "explain", "contributions"])
def test_a_query_runs_blas_on_one_thread(monkeypatch, method):
    X, seen, partials = np.random.default_rng(0).normal(size=(60, 2)), [], Stack.partials
    model = GRNNRegressor().fit(X, X.sum(axis=1))
    monkeypatch.setattr(Stack, "partials", lambda *given: seen.append(blas_threads()) or partials(*given))
    with threadpool_limits(2, "blas"):
        getattr(model, method)(X)
        assert blas_threads() <= {2}
    assert seen[-1] <= {1}
