"""A kernel-weighted plane's value at the query, from the weighted moments of the offsets d and the targets y."""

import math

import numpy as np

from parzen.engine import Floats
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled


def local_plane(means: Floats, ridge: float) -> Floats:
    """mean(y) - lever . cov(d, y), for offsets d from the query with mean m.

    That is the kernel-weighted least-squares plane's value at the query, and without slopes the weighted mean.
    The further the query is from the weighted rows, the flatter the plane, so extrapolation stays bounded.
    """
    leading = means.shape[1] - 1
    offset = means[:, 0, 1 : 1 + leading]
    target = means[:, 0, 1 + leading :]
    if not leading:
        return target
    covariances = means[:, 1:, 1 + leading :] - offset[:, :, None] * target[:, None]
    return target - np.einsum("qi,qit->qt", levers(means, ridge), covariances)


def levers(means: Floats, ridge: float) -> Floats:
    """(cov(d) + (ridge + |m|^2 / 1000) I)^-1 m"""
    leading = means.shape[1] - 1
    found = np.empty((len(means), leading))
    compiled(_solve)(contiguous(means), float(ridge), np.empty((leading, leading + 1)), found)
    return found


def _solve(means: Floats, ridge: float, system: Floats, levers: Floats) -> None:
    """By elimination. A call to LAPACK for each query would take longer than its kernel sums."""
    size = len(system)
    for query in range(len(means)):
        penalty = ridge
        for row in range(size):
            penalty += 1e-3 * means[query, 0, 1 + row] ** 2
        for row in range(size):
            offset = means[query, 0, 1 + row]
            system[row, size] = offset
            for column in range(row, size):
                system[row, column] = means[query, 1 + row, 1 + column] - offset * means[query, 0, 1 + column]
            system[row, row] += penalty
        for pivot in range(size):
            inverse = 1 / max(math.fabs(system[pivot, pivot]), penalty)
            system[pivot, pivot] = inverse
            for row in range(pivot + 1, size):
                factor = system[pivot, row] * inverse
                for column in range(row, size + 1):
                    system[row, column] -= factor * system[pivot, column]
        for row in range(size - 1, -1, -1):
            rest = system[row, size]
            for column in range(row + 1, size):
                rest -= system[row, column] * levers[query, column]
            levers[query, row] = rest * system[row, row]
