"""The experts' weights in a stack, from their held-out answers."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from parzen.engine import Floats, Indices
from parzen.tables.statistics import ramp

_BIAS_PULL = 3.0
_LEAST_WEIGHT = 1e-3
_SECOND_AVERAGE = 1  # its place: the recipes list the averages first
_LONG = 15_000, 30_000  # points
_WORTH_ITS_TIME = 0.003, 0.005
_MIXING_ROUNDS, _MEMBER_PULL = 200, 0.1

Loss = Callable[[Floats, Floats], tuple[float, Floats, Floats]]
"""From the weights and any biases to minus a log likelihood, and its gradients by both."""


def stack_weights(loss: Loss, usual: Floats, pull: float, n_biases: int = 0) -> tuple[Floats, Floats]:
    """The weights w and biases b with the least loss + pull sum (w - usual log w) + 3 sum b^2.

    The second term is a gamma prior, with the weight of `pull` observations, that peaks at the `usual` weights.
    An expert whose usual weight is zero gets none.
    """
    count = len(usual)

    def penalised(parameters: Floats) -> tuple[float, Floats]:
        weights, biases = parameters[:count], parameters[count:]
        value, by_weights, by_biases = loss(weights, biases)
        positive = np.where(usual > 0, weights, 1)
        penalty = pull * np.sum(weights - usual * np.log(positive)) + _BIAS_PULL * biases @ biases
        by_weights = by_weights + pull * (1 - usual / positive)
        by_biases = by_biases + 2 * _BIAS_PULL * biases
        return float(value + penalty), np.r_[by_weights, by_biases]

    start = np.r_[usual, np.zeros(n_biases)]
    bounds = [(_LEAST_WEIGHT, None) if each else (0, 0) for each in usual] + [(None, None)] * n_biases
    best = minimize(penalised, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-13}).x
    return best[:count], best[count:]


def thrifty_weights(
    loss: Loss, usual: Floats, pull: float, n_points: int, unit_of_loss: float, n_biases: int = 0
) -> tuple[Floats, Floats]:
    """As `stack_weights`. But on a long table the second of three experts fades out, unless it lowers the loss.

    That is the second average, which takes about a third of a prediction's time. Its gain is in `unit_of_loss`.
    """
    weights, biases = stack_weights(loss, usual, pull, n_biases)
    is_long = ramp(n_points, *_LONG)
    if len(usual) < 3 or not is_long:
        return weights, biases
    lean_usual = usual.copy()
    lean_usual[_SECOND_AVERAGE] = 0
    lean_weights, lean_biases = stack_weights(loss, lean_usual / lean_usual.sum(), pull, n_biases)
    gain = (loss(lean_weights, lean_biases)[0] - loss(weights, biases)[0]) / unit_of_loss
    lean = is_long * (1 - ramp(gain, *_WORTH_ITS_TIME))
    return lean * lean_weights + (1 - lean) * weights, lean * lean_biases + (1 - lean) * biases


def log_loss(terms: Floats, labels: Indices, counts: Floats) -> Loss:
    """Of softmax(sum_i w_i terms_i + b), for terms of shape (any, queries, classes)."""
    own = np.arange(len(labels)), labels

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        scores = np.tensordot(weights, terms, 1)
        logs = log_softmax(scores + biases if len(biases) else scores, axis=1)
        errors = np.exp(logs)
        errors[own] -= 1
        errors *= counts[:, None]
        by_weights = np.tensordot(terms, errors, 2)
        by_biases = errors.sum(axis=0)[: len(biases)]
        return -counts @ logs[own], by_weights, by_biases

    return loss


def squared_loss(residuals: Floats, counts: Floats) -> Loss:
    """n/2 log mean (sum_e w_e r_e / sum_e w_e)^2, for residuals of shape (experts, observations, targets)."""
    products = np.einsum("eot,fot,o->ef", residuals, residuals, counts) + 1e-300

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        squares = weights @ products @ weights
        total = weights.sum()
        value = np.log(squares) / 2 - np.log(total)
        by_weights = products @ weights / squares - 1 / total
        return counts.sum() * value, counts.sum() * by_weights, biases

    return loss


def mixing_weights(logs: Floats, counts: Floats) -> Floats:
    """The weights that make the mixture of these (members, queries) log densities likeliest, by EM. None is zero."""
    ratios = np.exp(logs - logs.max(axis=0))
    weights = np.full(len(logs), 1 / len(logs))
    for _ in range(_MIXING_ROUNDS):
        mixed = weights @ ratios
        weights = weights * (ratios @ (counts / mixed)) + _MEMBER_PULL
        weights /= weights.sum()
    return weights
