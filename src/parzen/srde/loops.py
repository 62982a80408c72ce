"""The compiled radial fits. `parzen.srde.radial` gives their formulas.

A ball is one row of `squared` (distances, nearest first) and of `counts` (the copies at each distance).
Its first k copies are used, so the last distance may count in part, and a count of zero is skipped.
"""

import math
from typing import NamedTuple

import numpy as np

from parzen.engine.arrays import Floats
from parzen.engine.jit import inner, out_of_line

LEAST_ALPHA = 1e-7
"""Where the path towards no penalty ends. The fit is then within about 1e-6 of the unpenalised one."""

_NO_MASS = 1e-4  # without a penalty, a term that explains fewer rows than this has vanished
_CONVERGED = 1e-5  # a Newton decrement
_FULL_STEP = 0.25  # likewise; below it the step is not damped
_MOST_STEPS = 200
_DEPENDENT = 1e-12  # a pivot this small, beside its diagonal, is rounding error


class Scratch(NamedTuple):
    t: Floats  # (depth,): (r / R)^power
    copies: Floats  # (depth,)
    basis: Floats  # (depth, terms)
    costs: Floats  # (terms,)
    theta: Floats  # (terms,)
    gradient: Floats  # (terms,)
    step: Floats  # (terms,)
    matrix: Floats  # (terms, terms): only the lower triangle is used

    @classmethod
    def of(cls, depth: int, terms: int) -> "Scratch":
        t, copies = np.empty((2, depth))
        costs, theta, gradient, step = np.empty((4, terms))
        return cls(t, copies, np.empty((depth, terms)), costs, theta, gradient, step, np.empty((terms, terms)))


def fit_intensities(
    squared: Floats,
    counts: Floats,
    k: int,
    power: int,
    alpha: float,
    dimension: int,
    means: Floats,
    least_theta: float,
    scratch: Scratch,
    logs: Floats,
) -> None:
    """log(max(k - 1, 1) theta_0 / R^dimension) for each ball. `means` are the basis's over the ball."""
    for ball in range(len(squared)):
        size, taken = _fill(squared, counts, ball, k, power, scratch)
        if not size or squared[ball, size - 1] == 0:
            logs[ball] = np.inf if size else -np.inf
            continue
        logs[ball] = -dimension / 2 * np.log(squared[ball, size - 1])
        if taken > 1:
            scratch.copies[size - 1] -= 1  # the k-th row only fixes the radius
            theta = _theta_0(scratch, size, taken - 1, alpha, means) if len(means) > 1 else 1.0
            logs[ball] += np.log((taken - 1) * max(theta, least_theta))


def fit_shares(
    squared: Floats, counts: Floats, k: int, power: int, alpha: float, scratch: Scratch, shares: Floats
) -> None:
    """Each neighbour's coefficient in the ridge fit's value at the centre. `shares` comes zeroed."""
    t, copies = scratch.t, scratch.copies
    basis, matrix = scratch.basis, scratch.matrix
    terms = len(scratch.step)
    for ball in range(len(squared)):
        size, _ = _fill(squared, counts, ball, k, power, scratch)
        for j in range(terms):
            scratch.gradient[j] = 1.0 if j == 0 else 0.0
            for other in range(j + 1):
                matrix[j, other] = alpha if 0 < j == other else 0.0
        for i in range(size):
            for j in range(terms):
                basis[i, j] = basis[i, j - 1] * t[i] if j else 1.0
                for other in range(j + 1):
                    matrix[j, other] += copies[i] * basis[i, j] * basis[i, other]
        _solve(matrix, scratch.gradient, scratch.step, terms, _DEPENDENT)
        for i in range(size):
            for j in range(terms):
                shares[ball, i] += copies[i] * basis[i, j] * scratch.step[j]


@inner
def _fill(squared: Floats, counts: Floats, ball: int, k: int, power: int, scratch: Scratch) -> tuple[int, float]:
    """Set `t` and `copies`. Returns how many distances are in use, and how many rows they stand for."""
    size, taken = 0, 0.0
    for i in range(squared.shape[1]):
        scratch.copies[i] = min(counts[ball, i], k - taken)
        taken += scratch.copies[i]
        if scratch.copies[i] > 0:
            size = i + 1
        if taken >= k:
            break
    for i in range(size):
        ratio = squared[ball, i] / squared[ball, size - 1] if squared[ball, i] > 0 else 0.0
        scratch.t[i] = ratio if power == 2 else math.sqrt(ratio)
    return size, taken


@out_of_line
def _theta_0(scratch: Scratch, size: int, inside: float, alpha: float, means: Floats) -> float:
    """Without a penalty the unknowns are c_j theta_j, since in high dimension c_0 is tiny."""
    terms = len(means)
    basis = scratch.basis
    is_unpenalised = alpha < LEAST_ALPHA

    for i in range(size):
        t = scratch.t[i]
        basis[i, 0] = 1.0
        for degree in range(1, terms):  # de Casteljau's recurrence for the Bernstein polynomials
            basis[i, degree] = t * basis[i, degree - 1]
            for j in range(degree - 1, 0, -1):
                basis[i, j] = (1 - t) * basis[i, j] + t * basis[i, j - 1]
            basis[i, 0] *= 1 - t

    for j in range(terms):
        cost = inside * means[j]
        if is_unpenalised:
            scratch.costs[j] = 1.0
            scratch.theta[j] = cost + 1
            for i in range(size):
                basis[i, j] /= cost
        else:
            scratch.costs[j] = cost
            scratch.theta[j] = 1.0

    # Newton's method is slow to reach a weak penalty's optimum from afar, so it follows a path there.
    penalty = max(alpha, 1.0)
    last = max(alpha, LEAST_ALPHA)
    while True:
        if terms == 2:  # as a constant, the default's size lets the compiler unroll every small loop
            _maximise(scratch, size, 2, penalty)
        else:
            _maximise(scratch, size, terms, penalty)
        if penalty == last:
            break
        penalty = max(penalty / 10, last)

    if is_unpenalised:
        return scratch.theta[0] / (inside * means[0]) if scratch.theta[0] >= _NO_MASS else 0.0
    return scratch.theta[0]


@inner
def _maximise(scratch: Scratch, size: int, terms: int, alpha: float) -> None:
    """Newton's method in relative steps, which keep theta positive."""
    basis, theta = scratch.basis, scratch.theta
    matrix, gradient, step = scratch.matrix, scratch.gradient, scratch.step
    for _ in range(_MOST_STEPS):
        for j in range(terms):
            gradient[j] = alpha - (scratch.costs[j] + alpha) * theta[j]
            for other in range(j + 1):
                matrix[j, other] = alpha if j == other else 0.0
        for i in range(size):
            height = 0.0
            for j in range(terms):
                height += theta[j] * basis[i, j]
            copies = scratch.copies[i]
            inverse = 1 / height
            for j in range(terms):
                step[j] = theta[j] * basis[i, j] * inverse  # term j's share of row i
                gradient[j] += copies * step[j]
                for other in range(j + 1):
                    matrix[j, other] += copies * step[j] * step[other]
        _solve(matrix, gradient, step, terms, 0.0)

        gain, longest = 0.0, 0.0
        for j in range(terms):
            gain += gradient[j] * step[j]
            longest = max(longest, abs(step[j]))
        gain /= min(alpha, 1.0)
        length = 1.0 if gain <= _FULL_STEP**2 else 1 / (1 + longest)
        for j in range(terms):
            theta[j] *= 1 + length * step[j]
        if gain < _CONVERGED**2:
            break


@inner
def _solve(matrix: Floats, right: Floats, solution: Floats, terms: int, tolerance: float) -> None:
    """By L D L', in place, with 1 / D on the diagonal. A term that depends on earlier ones is left out."""
    for j in range(terms):
        pivot = matrix[j, j]
        solution[j] = right[j]
        for other in range(j):
            for earlier in range(other):
                matrix[j, other] -= matrix[j, earlier] * matrix[other, earlier]
        for other in range(j):
            factor = matrix[j, other] * matrix[other, other]
            pivot -= factor * matrix[j, other]
            matrix[j, other] = factor
            solution[j] -= factor * solution[other]
        matrix[j, j] = 1 / pivot if pivot > tolerance * matrix[j, j] else 0.0
    for j in range(terms - 1, -1, -1):
        solution[j] *= matrix[j, j]
        for later in range(j + 1, terms):
            solution[j] -= matrix[later, j] * solution[later]
