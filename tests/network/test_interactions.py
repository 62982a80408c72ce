"""Pairs of columns, boxes and the learned embedding: they find what is there, and nothing in noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.metrics import log_loss

from parzen import GRNNRegressor, PNNClassifier, load, save
from parzen.average.descent import Map
from parzen.model.layers import Layers


def boxes_of(model):
    return model.model_.experts[-1].network.boxes


def has_embedding(model):
    averages = model.model_.experts[:-1]
    return any(each.windows.coordinates.layers is not None for each in averages)


def people(count, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(np.exp(0.5 * rng.normal(size=(count, 6))), columns=["mass", "height", *"abcd"])
    return X, np.sin(3 * np.log(X.mass / X.height)) + 0.2 * rng.normal(size=count)


def test_a_ratio_is_found_and_named_in_any_unit():
    X, y = people(1500, 0)
    model = GRNNRegressor().fit(X, y)
    assert model.schema_.pair_formulas[0] in ("mass / height", "height / mass")
    rescaled = X.assign(mass=1000 * X.mass)
    np.testing.assert_allclose(GRNNRegressor().fit(rescaled, y).predict(rescaled), model.predict(X), atol=0.03)

    parts, baseline = model.contributions(X[:3])
    assert parts.shape == (3, 6)
    np.testing.assert_allclose(parts.sum(axis=1) + baseline, model.predict(X[:3]), atol=1e-5)
    assert model.feature_importances_[:2].sum() > 0.95
    assert np.isfinite(model.predict(X[:2].assign(mass=[0, -5], height=[1e300, 0]))).all()


def test_noise_gives_no_pair_and_seldom_a_box():
    """About one table of heavy-tailed noise in fifteen gets one cut, which is two boxes."""
    models = []
    for rng in map(np.random.default_rng, range(4)):
        X = rng.exponential(size=(1500, 10))
        models += [GRNNRegressor().fit(X, rng.standard_t(3, 1500)), PNNClassifier().fit(X, rng.random(1500) < 0.06)]
    assert not any(model.schema_.pairs for model in models)
    assert sum(boxes_of(model).count for model in models) <= 2


def test_a_rare_class_along_a_narrow_band():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 12))
    truth = 0.002 + 0.9 * np.exp(-(((X[:, 3] - 0.7 * X[:, 8]) / 0.12) ** 2))
    y = rng.random(len(X)) < truth
    model = PNNClassifier().fit(X[:5000], y[:5000])
    assert log_loss(y[5000:], model.predict_proba(X[5000:])) < 1.3 * log_loss(y[5000:], truth[5000:])


def test_thresholds_that_act_together_are_sharp():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((5000, 8))).add_prefix("x").assign(kind=rng.choice(list("abcd"), 5000))
    is_inside = (X.x0 > 0.6) & (X.x1 < 0.5) & (X.kind != "b")
    truth = expit(np.where(is_inside, 3, -3))
    y = rng.random(len(X)) < truth
    model = PNNClassifier().fit(X[:3500], y[:3500])
    assert boxes_of(model).count
    assert log_loss(y[3500:], model.predict_proba(X[3500:])) < 1.2 * log_loss(y[3500:], truth[3500:])


@pytest.mark.parametrize("for_classes", [True, False])
def test_the_maps_gradient_matches_finite_differences(for_classes):
    rng = np.random.default_rng(0)
    inputs, counts = rng.normal(size=(30, 5)), rng.uniform(0.5, 2, (30, 1))
    targets = np.eye(3)[rng.integers(3, size=30)] if for_classes else rng.normal(size=(30, 2))
    start = Map(*(each + 0.05 * rng.normal(size=each.shape) for each in Map.random(5, rng)))

    def loss(at):
        gated = inputs * at.gates
        places = gated @ at.rotation + Layers(*at[2:])(gated)
        kernels = np.exp(-2 * np.sqrt(cdist(places, places, "sqeuclidean") + 0.01)) * counts.T
        np.fill_diagonal(kernels, 0)
        predicted = kernels @ targets / kernels.sum(axis=1, keepdims=True)
        losses = -targets * np.log(predicted + 1e-3) if for_classes else (predicted - targets) ** 2
        return np.sum(counts * losses) / counts.sum()

    gradients = start.gradient(inputs, targets, counts, for_classes)
    for name, values, gradient in zip(Map._fields, start, gradients, strict=True):
        step = 1e-6 * rng.normal(size=values.shape)
        change = loss(start._replace(**{name: values + step})) - loss(start._replace(**{name: values - step}))
        assert np.sum(gradient * step) == pytest.approx(change / 2, rel=2e-3)


def test_a_tangled_table_gets_an_embedding_and_stays_honest(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (9000, 8))
    angles = np.cumsum(1.5 * X, axis=1)
    y = np.hypot(np.cos(angles).sum(axis=1), np.sin(angles).sum(axis=1)) + 0.1 * rng.normal(size=len(X))
    model = GRNNRegressor().fit(X[:6000], y[:6000])
    assert has_embedding(model)
    queries, truth = X[7000:], y[7000:]

    lower, upper = model.predict_interval(queries, 0.9)
    assert 0.86 < np.mean((lower < truth) & (truth < upper)) < 0.94
    assert 0.03 < np.mean(model.novelty(queries) < 0.05) < 0.07
    assert model.explain(queries[:2], k=6000).shares.sum(axis=1) == pytest.approx(1, abs=0.02)
    assert model.predict(queries[:1]) == pytest.approx(model.predict(queries)[:1], abs=1e-6)

    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(queries), model.predict(queries))

    before = np.std(model.predict(X[6000:6500]) - y[6000:6500])
    model.partial_fit(X[6000:6500], y[6000:6500])
    assert np.std(model.predict(X[6000:6500]) - y[6000:6500]) < before
