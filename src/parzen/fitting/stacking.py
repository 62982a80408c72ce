"""The experts' weights in a stack, from their held-out answers."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from parzen.engine import Floats, Indices

_BIAS_PULL = 3.0
_SHARE_PULL = 2.0
_MIXING_ROUNDS, _MEMBER_PULL = 200, 0.1


def softmax_weights(
    terms: Floats, labels: Indices, counts: Floats, start: Floats, pulls: Floats, with_biases: bool = True
) -> tuple[Floats, Floats]:
    """The weights w >= 0 and biases b of softmax(sum_i w_i terms_i + b), for terms of shape (any, queries, classes).

    They minimise the log loss + sum pulls (w - start)^2 + 3 sum b^2.
    """
    count, n_classes, own = len(terms), terms.shape[2], (np.arange(len(labels)), labels)
    start, pulls = np.r_[start, np.zeros(n_classes)], np.r_[pulls, np.full(n_classes, _BIAS_PULL)]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.tensordot(parameters[:count], terms, 1) + parameters[count:], axis=1)
        errors, moves = np.exp(logs), parameters - start
        errors[own] -= 1
        errors *= counts[:, None]
        gradient = np.r_[np.tensordot(terms, errors, 2), errors.sum(axis=0)] + 2 * pulls * moves
        return pulls @ moves**2 - counts @ logs[own], gradient

    bounds = [(1e-3, None)] * count + [(None, None) if with_biases else (0, 0)] * n_classes
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return best[:count], best[count:]


def least_squares_share(first: Floats, second: Floats, counts: Floats) -> float:
    """The s, in hundredths, that minimises n/2 log mean((s first + (1 - s) second)^2) - 2 log(s (1 - s)).

    `first` and `second` are two experts' residuals, of shape (observations, targets).
    """
    shares = np.linspace(0.01, 0.99, 99)
    both, cross = (np.stack([first, second]) ** 2).sum(axis=2) @ counts, (first * second).sum(axis=1) @ counts
    squares = shares**2 * both[0] + 2 * shares * (1 - shares) * cross + (1 - shares) ** 2 * both[1]
    losses = counts.sum() / 2 * np.log(np.maximum(squares, 1e-300)) - _SHARE_PULL * np.log(shares * (1 - shares))
    return float(shares[losses.argmin()])


def mixing_weights(logs: Floats, counts: Floats) -> Floats:
    """The weights that make the mixture of these (members, queries) log densities likeliest, by EM. None is zero."""
    ratios, weights = np.exp(logs - logs.max(axis=0)), np.full(len(logs), 1 / len(logs))
    for _ in range(_MIXING_ROUNDS):
        weights = weights * (ratios @ (counts / (weights @ ratios))) + _MEMBER_PULL
        weights /= weights.sum()
    return weights
