"""Survey weights, noise, outliers in the fitted table, and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from parzen import GRNNRegressor, ParzenDensity, PNNClassifier
from tests.samples import blobs


def line(rows, columns, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + rng.normal(size=rows)


def assert_as_unweighted(X, y, weights):
    new, truth = line(2000, X.shape[1], 1)
    model = GRNNRegressor().fit(X, y, weights)
    lower, upper = model.predict_interval(new)
    assert model.score(new, truth) > 0.4
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.84
    probabilities = PNNClassifier().fit(X, y > 0, weights).predict_proba(new)
    assert -np.log(probabilities[np.arange(2000), 1 * (truth > 0)]).mean() < 0.56
    assert ParzenDensity().fit(X, sample_weight=weights).score_samples(new).mean() > -1.6 * X.shape[1]


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize(
    "weights",
    [np.full(1000, 1000), np.random.default_rng(5).integers(500, 5000, 1000), np.r_[1e-6, np.ones(999)]],
    ids=["equal", "whole", "one tiny"],
)
def test_survey_weights(weights, columns):
    assert_as_unweighted(*line(1000, columns, 0), weights)


@pytest.mark.parametrize("decimals", [0, 9])
@pytest.mark.parametrize(
    "weights", [np.r_[1e6, np.ones(299)], np.exp(3 * line(300, 1, 7)[0][:, 0])], ids=["one", "many"]
)
def test_a_few_giant_weights_do_not_narrow_the_intervals(weights, decimals):
    (X, y), (new, truth) = line(300, 3, 0), line(2000, 3, 1)
    lower, upper = GRNNRegressor().fit(X.round(decimals), y, weights).predict_interval(new.round(decimals))
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.8


@settings(max_examples=12)
@given(st.integers(-12, 12), st.booleans(), st.booleans(), st.sampled_from([1, 2, 9]))
def test_no_scale_of_weights_makes_a_row_predict_itself(power, are_equal, has_a_tiny_one, decimals):
    X, y = line(300, 2, 0)
    weights = 10.0**power * (np.ones(300) if are_equal else np.random.default_rng(5).integers(5, 20, 300))
    weights[0] *= 1e-7 if has_a_tiny_one else 1
    assert_as_unweighted(X.round(decimals), y, weights)


@pytest.mark.parametrize("shape", [(60, 500), (100, 19)])
def test_random_labels_give_no_confidence(shape):
    confidences = []
    for rng in map(np.random.default_rng, range(4)):
        model = PNNClassifier().fit(rng.normal(size=shape), np.arange(shape[0]) % 2)
        confidences.append(model.predict_proba(rng.normal(size=(300, shape[1]))).max(axis=1).mean())
    assert np.mean(confidences) < 0.6


@pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor, ParzenDensity])
def test_scoring_the_fitted_table_finds_its_outlier(kind):
    X, y = line(1000, 10, 0)
    X[500] = 8
    p = kind().fit(X, y > 0).novelty(X)
    assert p[500] < 0.0021
    assert_allclose(np.mean(p < 0.05), 0.05, atol=0.01)


@pytest.mark.parametrize(
    "model", [PNNClassifier(), PNNClassifier(0.5), GRNNRegressor(0.5), ParzenDensity(0.5)], ids=repr
)
def test_two_writers_lose_no_rows(model):
    X, y = blobs(2000)
    model.fit(X[:1000], y[:1000])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda rows: model.partial_fit(X[rows], y[rows]), np.split(np.arange(1000, 2000), 50)))
    assert_allclose(np.sort(model.model_.rows.points, axis=0), np.sort(X, axis=0))


def test_a_prediction_sees_one_model_while_a_class_is_added():
    X, y = blobs()
    model = PNNClassifier(0.5).fit(X, y + 1)
    expected = model.predict(X)

    class ReadDuringAnUpdate:
        def __array__(self, dtype=None, copy=None):
            model.partial_fit([[99, 99, 99]], [0])
            return X

    assert (model.predict(ReadDuringAnUpdate()) == expected).all()
    assert 0 in model.classes_
