import numpy as np
from numpy.testing import assert_allclose

from parzen import GRNNRegressor, PNNClassifier
from parzen.fitting.stacking import stack_weights


def test_the_weights_of_any_number_of_experts_follow_the_loss():
    best = np.array([0.6, 0.1, 0.3])
    assert_allclose(stack_weights(lambda weights: 1e5 * np.sum((weights - best) ** 2), 3), best)
    assert_allclose(stack_weights(lambda _: 0.0, 2), [0.5, 0.5])


def test_the_expert_that_suits_the_table_gets_the_weight():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    assert GRNNRegressor().fit(np.exp(4 * X), np.sin(2 * X).sum(axis=1)).model_.weights[1] > 0.75  # on ranks
    collinear = X[:, :1] + 0.02 * X * [0, 1]
    assert PNNClassifier().fit(collinear, X[:, 1] > 0).model_.weights[1] > 0.75  # whitened
