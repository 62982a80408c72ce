import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.metrics import log_loss

from benchmarks.paper_sets import grass
from parzen import PNNClassifier, load, save
from tests.samples import blobs, satellite

ORACLE = [[0, 0], [1, 2], [3, 1], [4, 4], [6, 3]], [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("rule", "right"), [("std", 1659), ("grid", 1810), ("spacing", 1810), ("spacing-search", 1810)]
)
def test_the_papers_satellite_results(rule, right):
    X, y, new, truth = satellite()
    assert (PNNClassifier(rule).fit(X, y).predict(new) == truth).sum() == right


def test_the_default_on_satellite():
    X, y, new, truth = satellite()
    assert PNNClassifier().fit(X, y).score(new, truth) >= 0.905


@pytest.mark.parametrize("rule", ["spacing", "auto"])
def test_grass_and_trees(rule):
    X, y, new, truth = grass(0)
    assert PNNClassifier(rule).fit(X, y).score(new, truth) >= 0.89


@pytest.mark.parametrize(
    ("rule", "query", "log_joints"),
    [
        ("std", [3, 3], [-4.8014925677, -4.3840532913]),
        ("spacing", [3, 3], [-7.8395944143, -7.0428706898]),
        ("spacing", [100, 100], [-27611.3418124051, -46082.0610206177]),
    ],
)
def test_values_worked_in_fifty_digits(rule, query, log_joints):
    model = PNNClassifier(rule, dtype="float64").fit(*ORACLE)
    assert_allclose(model.decision_function([query]), np.diff(log_joints), atol=1e-9)
    spreads = np.array([[1.5275252317, 1], [1.4142135624, 0.7071067812]])
    assert_allclose(model.bandwidth_, spreads * (1 if rule == "std" else 0.5))
    if rule == "spacing":
        assert_allclose(model.spacing_, [2.1712405934, 2])


@pytest.mark.parametrize("shape", [(), (3,), (3, 3)])
def test_fixed_widths_against_scipy(shape):
    (X, y), rng = blobs(), np.random.default_rng(0)
    widths, weights, new = rng.uniform(0.3, 1, shape), rng.uniform(0.1, 3, len(y)), blobs(20, seed=1)[0]
    logs = norm.logpdf(new[:, None], X, np.full((3, 3), widths)[y]).sum(axis=2)
    joints = np.column_stack([logsumexp(logs[:, y == c], b=weights[y == c], axis=1) for c in range(3)])
    assert_allclose(PNNClassifier(widths).fit(X, y, weights).predict_proba(new), softmax(joints, axis=1), atol=1e-4)


@pytest.mark.parametrize("rule", ["auto", "spacing"])
def test_priors_and_costs_follow_bayes_rule(rule):
    X, y = blobs()
    X, y = X[(y > 0) | (X[:, 0] > 0)], y[(y > 0) | (X[:, 0] > 0)]
    priors, costs = np.array([0.7, 0.2, 0.1]), np.array([[0, 1, 1], [1, 0, 1], [20, 5, 0]])
    expected = PNNClassifier(rule).fit(X, y).predict_proba(X) * priors / np.bincount(y)
    expected /= expected.sum(axis=1, keepdims=True)
    model = PNNClassifier(rule, priors=dict(enumerate(priors)), costs=costs).fit(X, y)
    assert_allclose(model.predict_proba(X), expected, atol=1e-12)
    assert_array_equal(model.predict(X), (expected @ costs).argmin(axis=1))
    assert_array_equal(model.predict(X), model.decision_function(X).argmax(axis=1))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"bandwidth": "scott"}, "one of 'auto'"),
        ({"bandwidth": 0}, "positive"),
        ({"bandwidth": [1, 2]}, r"shape \(2,\)"),
        ({"priors": [0.5, 0.5]}, "2 entries"),
        ({"priors": [1, -1, 1]}, "negative"),
        ({"priors": {0: 1, 1: 1}}, "class '2'"),
        ({"costs": np.eye(2)}, "3 x 3"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"device": "tpu"}, "device"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(ValueError, match=cause):
        PNNClassifier(**settings).fit(*blobs(30))


@pytest.mark.parametrize(
    "labels",
    [
        ["a", None, "b"],
        ["a", np.nan, "b"],
        np.ma.masked_equal([1, -9, 2], -9),
        [1.0, np.nan, 2.0],
        pd.Series(["a", pd.NA, "b"], dtype="string"),
    ],
)
def test_a_missing_label_is_named(labels):
    with pytest.raises(ValueError, match="position 1"):
        PNNClassifier().fit(np.eye(3), labels)


def test_labelled_priors_and_costs_go_by_their_labels(tmp_path):
    X, y = blobs()
    priors, costs = np.array([0.7, 0.2, 0.1]), np.array([[0, 1, 1], [1, 0, 1], [20, 5, 0]])
    labelled = PNNClassifier(priors=pd.Series(priors)[::-1], costs=pd.DataFrame(costs).iloc[::-1, [1, 2, 0]]).fit(X, y)
    save(labelled, tmp_path / "model")
    for model in labelled, load(tmp_path / "model"):
        assert_allclose(
            model.decision_function(X), PNNClassifier(priors=priors, costs=costs).fit(X, y).decision_function(X)
        )


def test_too_many_classes():
    with pytest.raises(ValueError, match="limit is 2,000"):
        PNNClassifier().fit(np.arange(3000)[:, None], np.arange(3000))


def test_probabilities_approach_the_true_posterior():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 5))
    truth = 1 / (1 + np.exp(-2 * X[:, 0] + X[:, 1] ** 2))
    y = rng.random(6000) < truth
    found = PNNClassifier().fit(X[:3000], y[:3000]).predict_proba(X[3000:])[:, 1]
    assert -0.005 < log_loss(y[3000:], found) - log_loss(y[3000:], truth[3000:]) < 0.03
    for part in np.array_split(np.argsort(found), 5):
        assert abs(found[part].mean() - truth[3000:][part].mean()) < 0.04


def test_a_wide_table_of_noise_inspires_no_confidence():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 300)), rng.integers(0, 2, 600)
    assert log_loss(y[100:], PNNClassifier().fit(X[:100], y[:100]).predict_proba(X[100:])) < 0.78  # a coin: 0.69


def test_a_few_useful_columns_in_a_wide_table():
    X = np.random.default_rng(0).normal(size=(600, 300))
    y = X[:, :3].sum(axis=1) > 0
    assert PNNClassifier().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.75


def test_a_rare_class_survives_the_sampling():
    X, y = blobs(12_000, classes=2)
    X[:6], y[:6] = 9 + 0.1 * X[:6], 2
    assert PNNClassifier().fit(X, y).predict_proba([[9, 9, 9]])[0, 2] > 0.7


def test_a_chessboard_among_noise():
    X = np.random.default_rng(0).random((3000, 4))
    y = (4 * X[:, :2]).astype(int).sum(axis=1) % 2
    model = PNNClassifier().fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.92
    assert model.feature_importances_[:2].sum() > 0.95


def test_partial_fit_takes_classes_third_as_scikit_learn_does():
    model = PNNClassifier(1).partial_fit([[0], [1], [2]], [0, 0, 1], [0, 1, 2])
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.predict([[0]]).tolist() == [0]
    labels = [0, 3, 3]
    assert model.partial_fit([[0], [1], [2]], labels, classes=labels).classes_.tolist() == [0, 1, 2, 3]
