import numpy as np
import pytest
from numpy.testing import assert_allclose

from parzen.bandwidth import coordinates
from parzen.bandwidth.learned import Objective
from parzen.bandwidth.learned_classes import log_loss
from parzen.bandwidth.learned_targets import squared_error
from parzen.bandwidth.optimise import minimise
from parzen.engine import make_engine
from parzen.kernels.view import View
from parzen.tables.holdout import Holdout
from parzen.tables.rows import Rows


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("task", ["classes", "targets"])
def test_the_gradient_by_finite_differences(task, repeats):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (300, 3)).astype(float) if repeats else rng.normal(size=(300, 3))
    noisy = X[:, :2] + rng.normal(size=(300, 2))
    rows = Rows.of(X, None, (noisy > 0.5).sum(axis=1), 3) if task == "classes" else Rows.of(X, targets=noisy)
    holdout, base = (
        Holdout.of(rows, 200, rng, make_engine()),
        View.exponential(coordinates.standardised(rows), rows, 0.7),
    )
    assert holdout.remaining.any() == repeats
    loss = log_loss
    if task == "targets":
        base = base.for_targets(rows)
        loss = squared_error
    objective = Objective(make_engine(dtype="float64"), base, holdout, loss)
    at = 0.2 * rng.normal(size=len(objective.joined()))
    expected = [(objective(at + step)[0] - objective(at - step)[0]) / 2e-6 for step in 1e-6 * np.eye(len(at))]
    learned = slice(None if task == "classes" else 4)  # a regressor learns only the scale and the weights
    assert_allclose(objective(at)[1][learned], expected[learned], atol=2e-5)


def test_the_optimiser_keeps_to_its_budget_and_returns_its_best():
    seen = []

    def objective(x):
        seen.append(np.cosh(3 * (x - 1)).sum())
        return seen[-1], 3 * np.sinh(3 * (x - 1))

    loss, best = minimise(objective, np.zeros(3), 4, steps=np.array([1.0, 0.0, 1.0]), lower=-3, upper=3)
    assert (len(seen), loss, best[1]) == (4, min(seen), 0)


def test_ranks_ignore_any_increasing_change_of_scale():
    rng = np.random.default_rng(0)
    X = np.round(rng.normal(size=(150, 2)), 1)
    plain, warped = (
        coordinates.ranked(rows, coordinates.standardised(rows), rng) for rows in map(Rows.of, (X, np.exp(9 * X)))
    )
    assert_allclose(plain(X), warped(np.exp(9 * X)))
    assert_allclose(plain(X).std(axis=0), 1)
