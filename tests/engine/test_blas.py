import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from parzen import GRNNRegressor
from parzen.engine.blas import one_blas_thread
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


@pytest.mark.parametrize("method", ["predict", "predict_interval", "explain", "contributions"])
def test_a_query_runs_blas_on_one_thread(monkeypatch, method):
    X, seen, partials = np.random.default_rng(0).normal(size=(60, 2)), [], Stack.partials
    model = GRNNRegressor().fit(X, X.sum(axis=1))
    monkeypatch.setattr(Stack, "partials", lambda *given: seen.append(blas_threads()) or partials(*given))
    with threadpool_limits(2, "blas"):
        getattr(model, method)(X)
        assert blas_threads() <= {2}
    assert seen[-1] <= {1}
