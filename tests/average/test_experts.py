from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from parzen.average.experts import ClassAverage, TargetAverage
from parzen.density.average import DensityAverage
from parzen.engine import make_engine
from parzen.model.windows import Windows
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout
from tests.samples import blobs, standardised, wave

ENGINE = make_engine(dtype="float64")


def answers(expert, rows, queries):
    return expert.finish(ENGINE, expert.partial(ENGINE, rows, queries), queries, rows.totals)


def plane(rows, leading=2, ridge=0.03):
    windows = Windows.exponential(standardised(rows), 1)
    return replace(TargetAverage.of(windows, rows), leading=leading, ridge=ridge)


def test_the_local_plane_is_a_kernel_weighted_ridge_regression():
    (X, y), new = wave(150), 1.5 * wave(10, seed=1)[0]
    rows = Rows.of(X, targets=y[:, None])
    centres, queries = (1.5 * (each - X.mean(axis=0)) / X.std(axis=0) for each in (X, new))
    kernels = np.exp(-2 * np.sqrt(cdist(queries, centres, "sqeuclidean") + 0.01))
    expected = []
    for query, weights in zip(queries, kernels / kernels.sum(axis=1, keepdims=True), strict=True):
        offsets = (centres - query)[:, :2]
        expected.append(Ridge(0.03 + np.sum((weights @ offsets) ** 2) / 1000).fit(offsets, y, weights).intercept_)
    assert_allclose(answers(plane(rows), rows, new)[:, 0], expected, atol=1e-9)


def example(task):
    X, y = blobs(45)
    if task == "targets":
        rows = Rows.of(X, targets=np.column_stack([y, X[:, 0] ** 2]))
        return plane(rows), rows
    rows = Rows.of(X, None, y, 3) if task == "classes" else Rows.of(X)
    kind = ClassAverage if task == "classes" else DensityAverage
    return kind(Windows.exponential(standardised(rows), rows.n_classes)), rows


@pytest.mark.parametrize("task", ["classes", "targets", "density"])
def test_partial_results_merge_to_those_of_all_the_rows(task):
    (expert, rows), new = example(task), blobs(8, seed=1)[0]
    is_third = np.arange(45) % 3 == 0
    first, second = (expert.partial(ENGINE, rows.without(each), new) for each in (is_third, ~is_third))
    assert_allclose(
        expert.finish(ENGINE, first.merged(second), new, rows.totals), answers(expert, rows, new), atol=1e-9
    )


@pytest.mark.parametrize("task", ["classes", "targets", "density"])
def test_held_out_answers_are_those_without_the_row(task):
    expert, rows = example(task)
    found = expert.held_out(ENGINE, Holdout.of(rows, 100, np.random.default_rng(0), ENGINE)).answers
    expected = [answers(expert, rows.without(np.arange(45) == row), rows.points[[row]])[0] for row in range(45)]
    assert_allclose(found, expected, atol=1e-9)
