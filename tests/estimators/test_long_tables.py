"""Learned models whose averages have bounded neighbourhoods."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen import GRNNRegressor, PNNClassifier, load, save
from parzen.engine import make_engine
from parzen.insight.explain import explain
from parzen.targets.stack import Level
from tests.samples import answers, mixed

ROWS = 5000


@pytest.fixture(scope="module", params=[PNNClassifier, GRNNRegressor])
def fitted(request):
    frame, score = mixed(2 * ROWS)
    score = score + np.sin(3 * frame["depth"].fillna(0)) + 0.3 * np.random.default_rng(0).normal(size=2 * ROWS)
    y = np.asarray(score > np.median(score) if request.param is PNNClassifier else score)
    return request.param(n_jobs=3).fit(frame[:ROWS], y[:ROWS]), frame, y


def test_a_query_meets_a_bounded_number_of_rows(fitted):
    stack = fitted[0].model_
    for expert in stack.experts[:-1]:
        mixture = expert.mixture(stack.rows)
        assert make_engine().neighbourhoods(mixture, mixture.centres[:2]).shape == (2, 512)


def test_all_rows_would_give_much_the_same_loss(fitted):
    model, frame, y = fitted
    stack = model.model_
    unbounded = [replace(each, windows=replace(each.windows, reach=0)) for each in stack.experts[:-1]]
    other = type(model)()
    vars(other).update(vars(model), model_=replace(stack, experts=(*unbounded, stack.experts[-1])))
    errors = [
        np.mean((answers(each, frame[ROWS:]).reshape(ROWS, -1)[:, -1] - y[ROWS:]) ** 2) for each in (model, other)
    ]
    assert_allclose(*errors, rtol=0.02)


def test_answers_depend_on_neither_threads_nor_batch_nor_a_file(fitted, tmp_path):
    model, frame, y = fitted
    whole = answers(model, frame[ROWS:])
    assert_array_equal(answers(type(model)(n_jobs=1).fit(frame[:ROWS], y[:ROWS]), frame[ROWS:]), whole)
    save(model, tmp_path / "model")
    assert_array_equal(answers(load(tmp_path / "model"), frame[ROWS:]), whole)
    for at in range(30):
        row = frame.iloc[[ROWS + at]]
        assert_allclose(answers(model, row), whole[[at]], atol=1e-7)
        assert_allclose(answers(model, pl.from_pandas(row)), whole[[at]], atol=1e-7)


def test_an_averages_shares_give_back_its_answer(fitted):
    model, _, y = fitted
    stack, engine = model.model_, make_engine()
    alone = replace(stack, experts=stack.experts[:1], weights=np.ones(1))
    if isinstance(model, PNNClassifier):
        alone = replace(alone, product=None, padding=0.0)
    else:
        alone = replace(alone, level=Level.unchanged(1))
    points = stack.rows.points[::700] + 0.01 * (np.arange(stack.schema.width) == 0)
    rows, shares = explain(alone, engine, points, ROWS, np.zeros(len(stack.totals)))
    expected = alone.answers(engine, points)[:, -1]
    assert_array_equal(np.sort(rows), np.tile(np.arange(ROWS), (len(points), 1)))
    assert_allclose((shares * y[rows]).sum(axis=1), np.exp(expected) if y.dtype == bool else expected, atol=1e-3)
    assert_allclose(explain(alone, engine, points, 3, np.zeros(len(stack.totals))).shares, shares[:, :3])


def test_novelty_keeps_its_level(fitted):
    model, frame, _ = fitted
    assert 0.03 < np.mean(model.novelty(frame[ROWS:]) < 0.05) < 0.07
    assert model.novelty(frame[-5:].assign(depth=1e3)).max() < 0.01


def test_a_fine_pattern_that_no_sample_shows_is_learned():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(26_000, 2)))
    y = (X[0] * 40 // 1 + X[1] * 40 // 1) % 2
    assert PNNClassifier().fit(X[:24_000], y[:24_000]).score(X[24_000:], y[24_000:]) > 0.75
