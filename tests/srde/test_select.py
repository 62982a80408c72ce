"""The choices are checked against really refitting without each row."""

from itertools import product

import numpy as np
import pytest

from parzen import SRDEClassifier, SRDEDensity, SRDERegressor
from parzen.estimators.state import engine_of
from parzen.srde import select


def left_out(estimator, X, y, method):
    fits = (estimator.fit(np.delete(X, row, axis=0), np.delete(y, row)) for row in range(len(X)))
    return np.array([getattr(fit, method)(X[[row]])[0] for row, fit in enumerate(fits)])


@pytest.mark.parametrize("seed", range(3))
def test_the_classifier_has_the_least_brier_score(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(30) % 3
    X = rng.normal(size=(30, 2)) + y[:, None]
    losses = {}
    for k in (1, 2, 3, 5, 8, 10):
        logs = left_out(SRDEClassifier(k, temperature=1, standardize=False), X, y, "predict_log_proba")
        for temperature in select.TEMPERATURES:
            odds = np.exp(temperature * logs)
            losses[k, temperature] = np.square(odds / odds.sum(axis=1, keepdims=True) - np.eye(3)[y]).sum()
    model = SRDEClassifier(standardize=False).fit(X, y)
    assert (model.n_neighbors_, model.temperature_) == min(losses, key=losses.get)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("on_a_grid", [False, True])
def test_the_regressor_has_the_least_squared_error(seed, on_a_grid):
    rng = np.random.default_rng(seed)
    X = np.sqrt([1, 2, 5, 11, 17]).repeat([3, 7, 4, 5, 6])[:, None] if on_a_grid else rng.normal(size=(25, 1))
    y = np.sin(2 * X[:, 0]) + 0.7 * rng.normal(size=25)
    losses = {
        (k, degree): np.square(left_out(SRDERegressor(k, degree=degree), X, y, "predict") - y).sum()
        for k, degree in product((1, 2, 3, 5, 8, 12, 20, 25), select.DEGREES)
        if degree < k
    }
    model = SRDERegressor().fit(X, y)
    assert losses[model.n_neighbors_, model.degree_] == pytest.approx(min(losses.values()))


def test_no_target_outweighs_another_by_its_unit():
    rng = np.random.default_rng(0)
    X = rng.random((300, 1))
    y = np.c_[np.sin(30 * X), rng.normal(size=300)]
    assert len({SRDERegressor().fit(X, y * [1, unit]).n_neighbors_ for unit in (1e-6, 1, 1e6)}) == 1


@pytest.mark.parametrize(("given", "rows", "used"), [("auto", 400, 60), ("auto", 4, 4), ("all", 50, 50), (99, 50, 50)])
def test_the_densitys_neighbours(given, rows, used):
    assert SRDEDensity(given).fit(np.arange(rows)[:, None]).n_neighbors_ == used


@pytest.mark.parametrize("kind", [SRDEClassifier, SRDERegressor])
def test_the_search_uses_a_bounded_sample(kind, monkeypatch):
    engine, queries = type(engine_of(kind())), []
    nearest = engine.nearest
    monkeypatch.setattr(engine, "nearest", lambda *args: queries.append(len(args[2])) or nearest(*args))
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    kind().fit(X, X[:, 0] > 0)
    assert 0 < sum(queries) <= 4_400  # with the probes for near copies
