"""On a long table `explain` searches. Asked for many rows, it weighs them all, which is the oracle here."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen import GRNNRegressor, PNNClassifier, load, save

ROWS = 6000


@pytest.fixture(autouse=True)
def searching_sooner(monkeypatch):
    monkeypatch.setattr("parzen.insight.explain._ROWS_FOR_EACH_WANTED", 1000)


@pytest.fixture(scope="module", params=["two classes", "target"])
def fitted(request):
    """With rare levels that matter, a fine pattern, copies, and rows without weight."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROWS + 40, 3)), columns=list("abc"))
    site = rng.integers(600, size=len(X))
    y = (np.sin(3 * X.a * X.b) + X.c + rng.normal(size=600)[site] + 0.3 * rng.normal(size=len(X))).to_numpy()
    X["site"] = pd.Categorical(site)
    chosen = np.r_[: ROWS - 300, :300]
    model, y = (GRNNRegressor(), y) if request.param == "target" else (PNNClassifier(priors="uniform"), y > 0.8)
    return model.fit(X.iloc[chosen], y[chosen], sample_weight=1.0 * (np.arange(ROWS) % 50 > 0)), X[ROWS:]


def share_of_every_row(model, new):
    rows, shares = model.explain(new, ROWS)
    table = np.zeros((len(new), ROWS))
    np.put_along_axis(table, rows, shares, axis=1)
    return table


def test_the_search_finds_nearly_all_of_the_largest_shares(fitted):
    model, new = fitted
    exact = share_of_every_row(model, new)
    rows, shares = model.explain(new)
    found = np.take_along_axis(exact, rows, axis=1)
    assert (rows % 50 > 0).all()
    assert found.sum() > 0.98 * np.sort(exact)[:, -5:].sum()
    assert np.mean(np.abs(shares / found - 1)) < 0.03


def test_the_rows_of_a_rare_level_with_a_flag_are_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROWS, 5))).add_prefix("x")
    site = rng.zipf(1.3, ROWS) % 300
    y = np.sin(2 * X.x0) + X.x1 * X.x2 + np.cos(site) + 0.3 * rng.normal(size=ROWS)
    model = GRNNRegressor().fit(X.assign(site=pd.Categorical(site)), y)
    new = X[:30].add(0.3).assign(site=pd.Categorical(np.arange(20, 50)))
    largest = model.explain(new, 100).shares[:, :5].sum(axis=1)
    assert np.mean(model.explain(new).shares.sum(axis=1) / largest) > 0.97


def test_neither_the_batch_the_threads_nor_saving_changes_it(fitted, tmp_path):
    model, new = fitted
    save(model, tmp_path / "model")
    rows, shares = load(tmp_path / "model").set_params(n_jobs=1).explain(new[37:], 3)
    whole = model.explain(new)
    assert_array_equal(rows, whole.rows[37:, :3])
    assert_allclose(shares, whole.shares[37:, :3], rtol=1e-3)


def test_the_root_kept_from_the_fit_gives_what_solving_again_does(fitted):
    model, new = fitted
    *averages, expert = model.model_.experts
    assert expert.network.inverse_root is not None
    without = replace(expert, network=replace(expert.network, inverse_root=None))
    other = type(model)()
    vars(other).update(vars(model), model_=replace(model.model_, experts=(*averages, without)))
    kept, solved = (share_of_every_row(each, new) for each in (model, other))
    assert np.linalg.norm(kept - solved) < 0.02 * np.linalg.norm(solved)
    if isinstance(model, GRNNRegressor):
        assert_allclose(kept.sum(axis=1), 1, atol=0.005)
