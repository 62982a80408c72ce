"""Copies must not teach a model that it is never wrong, and real repeats must still teach it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, SRDERegressor
from tests.samples import blobs


def survey(rows, seed):
    """Few enough values that many rows match by chance."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "sex": rng.choice(["f", "m"], rows),
            "region": rng.choice(list("NESW"), rows),
            "children": rng.poisson(1, rows),
        }
    )
    return frame, (frame["age"] / 30 + 0.5 * (frame["sex"] == "f") + rng.normal(size=rows)).to_numpy()


def assert_honest(X, y, new, truth, clean, weights=None):
    """About as good on new rows as the models fitted on the `clean` table, and as sure of itself as it should be."""
    regressor, cut = GRNNRegressor().fit(X, y, weights), np.median(truth)
    assert regressor.score(new, truth) > GRNNRegressor().fit(*clean).score(new, truth) - 0.04
    lower, upper = regressor.predict_interval(new)
    assert 0.83 < np.mean((lower <= truth) & (truth <= upper)) < 0.97
    classifier, usual = PNNClassifier().fit(X, y > cut, weights), PNNClassifier().fit(clean[0], clean[1] > cut)
    losses = [log_loss(truth > cut, each.predict_proba(new)) for each in (classifier, usual)]
    assert losses[0] < losses[1] + 0.04
    assert 0.01 < np.mean(classifier.novelty(new) < 0.05) < 0.1


@pytest.mark.parametrize(("low", "high"), [(500, 5000), (1, 6), (1, 3)])
def test_whole_weights_on_a_rounded_table(low, high):
    X, y = survey(1000, 0)
    assert_honest(X, y, *survey(2000, 1), (X, y), np.random.default_rng(9).integers(low, high, 1000))


@pytest.mark.parametrize("pasted", [500, 1999])
def test_pasted_rows_in_a_rounded_table(pasted):
    (X, y), new, rows = survey(1000, 0), survey(2000, 1), np.arange(1000 + pasted) % 1000
    assert_honest(X.iloc[rows], y[rows], *new, (X, y))
    assert SRDERegressor().fit(X.iloc[rows], y[rows]).score(*new) > 0.15


@pytest.mark.parametrize("jitter", [1e-7, 0.01, 0.03])
@pytest.mark.parametrize("rows", [300, 1500])
def test_near_copies(jitter, rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + 2000, 6))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * rng.normal(size=len(X))
    copies = np.tile(X[:rows], (3, 1)) + jitter * rng.normal(size=(3 * rows, 6))
    assert_honest(copies, np.tile(y[:rows], 3), X[rows:], y[rows:], (X[:rows], y[:rows]))
    scores = [ParzenDensity().fit(each).score(X[rows:]) / 2000 for each in (copies, X[:rows])]
    assert scores[0] > scores[1] - 0.1


def test_classes_that_are_tight_clusters_are_not_copies():
    X, y = blobs(400, 6, classes=50)
    centres = np.array([X[y == label].mean(axis=0) for label in range(50)])[y]
    X = centres + 0.01 * (X - centres)
    assert PNNClassifier().fit(X[:300], y[:300]).predict_proba(X[300:])[np.arange(100), y[300:]].min() > 0.9


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_each_combination_of_categories_can_have_its_own_effect(nested, noise):
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 8, (2, 3000))
    y = rng.normal(size=(8, 8))[first, second] + noise * rng.normal(size=3000)
    frame = pd.DataFrame({"county": first, "town": second + 8 * first * nested}).astype("category")
    assert np.std(GRNNRegressor().fit(frame[:2000], y[:2000]).predict(frame[2000:]) - y[2000:]) < noise + 0.05
    assert PNNClassifier().fit(frame[:2000], y[:2000] > 0).score(frame[2000:], y[2000:] > 0) > 0.99 - 0.4 * noise
