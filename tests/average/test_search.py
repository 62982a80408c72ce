import numpy as np
import pytest
from numpy.testing import assert_allclose

from parzen.average.classes import LogLoss
from parzen.average.experts import ClassAverage, TargetAverage
from parzen.average.optimise import minimise
from parzen.average.search import Parameters
from parzen.average.targets import SquaredError
from parzen.engine import make_engine
from parzen.model.windows import Windows
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout
from tests.samples import standardised


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("task", ["classes", "targets"])
def test_the_gradient_by_finite_differences(task, repeats):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (300, 3)).astype(float) if repeats else rng.normal(size=(300, 3))
    noisy = X[:, :2] + rng.normal(size=(300, 2))
    rows = Rows.of(X, None, (noisy > 0.5).sum(axis=1), 3) if task == "classes" else Rows.of(X, targets=noisy)
    engine = make_engine(dtype="float64")
    holdout, windows = (
        Holdout.of(rows, 200, rng, engine),
        Windows.exponential(standardised(rows), rows.n_classes, 0.7),
    )
    assert holdout.remaining.any() == repeats
    if task == "classes":
        objective = LogLoss(engine, ClassAverage(windows), holdout, lambda: None)
    else:
        objective = SquaredError(engine, TargetAverage.of(windows, rows), holdout, lambda: None)
    at = 0.2 * rng.normal(size=len(objective.vector(Parameters())))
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
