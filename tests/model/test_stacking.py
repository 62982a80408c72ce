import numpy as np
from numpy.testing import assert_allclose
from scipy.special import log_softmax, softmax

from parzen import GRNNRegressor, PNNClassifier
from parzen.model.stacking import log_loss, squared_loss, stack_weights


def test_pooling_recovers_the_weights_and_biases_that_made_the_labels():
    rng = np.random.default_rng(0)
    terms = log_softmax(rng.normal(size=(3, 30_000, 3)), axis=2)
    truth, biases = np.array([1.5, 0.0, 0.4]), np.array([0.5, 0.0, -0.5])
    labels = (rng.random((30_000, 1)) > softmax(np.tensordot(truth, terms, 1) + biases, axis=1).cumsum(axis=1)).sum(
        axis=1
    )
    found = stack_weights(log_loss(terms, labels, np.ones(30_000)), np.full(3, 1 / 3), 1.0, 3)
    assert_allclose(np.r_[found], np.r_[truth, biases], atol=0.04)


def test_independent_errors_are_weighted_by_their_precision():
    spreads = np.array([1.0, 2.0, 2.0, 4.0])
    errors = spreads[:, None, None] * np.random.default_rng(0).normal(size=(4, 20_000, 1))
    weights, _ = stack_weights(squared_loss(errors, np.ones(20_000)), np.full(4, 0.25), 4.0)
    assert_allclose(weights, spreads**-2 / np.sum(spreads**-2), atol=0.015)


def test_the_expert_that_suits_the_table_gets_the_weight():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 12))
    assert GRNNRegressor().fit(X[:500], X[:500].sum(axis=1)).model_.weights[-1] > 0.9
    many_thresholds = (np.abs(X) > 0.7).sum(axis=1) > 5
    assert PNNClassifier().fit(X, many_thresholds).model_.weights[-1] > 0.72
