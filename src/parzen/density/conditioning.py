"""Compiled loops for a Gaussian's missing values, given the rest. Each point may lack other columns.

Under precision P, the missing offsets m have precision P_mm = L L' and mean -P_mm^-1 P_mo o, for the other offsets o.
"""

import math
from typing import NamedTuple

import numpy as np

from parzen.engine import Floats, Indices
from parzen.engine.arrays import contiguous, whole_numbers
from parzen.engine.jit import compiled, inner

_LEAST_PIVOT = 1e-14  # of the diagonal's value, under which rounding has the last word
_NOTHING = np.empty((0, 0, 0))


class Conditioned(NamedTuple):
    offsets: Floats  # (choices, points, columns): from the part's mean, with the gaps filled
    log_roots: Floats  # (choices, points): log det L
    variances: Floats  # as the offsets: of each value, given the others that are present


def conditioned(
    values: Floats,
    parts: Indices,
    means: Floats,
    precisions: Floats,
    noise: Floats | None = None,
    with_variances: bool = False,
) -> Conditioned:
    """Under each of a point's (choices, points) `parts`. A gap gets its mean or, with standard `noise`, a draw."""
    width = values.shape[1]
    offsets = np.empty((*parts.shape, width))
    log_roots = np.empty(parts.shape)
    variances = np.empty(offsets.shape) if with_variances else _NOTHING
    inputs = contiguous(values), whole_numbers(parts), contiguous(means), contiguous(precisions)
    scratch = np.empty(width, np.intp), np.empty((width, width)), np.empty(width)
    compiled(_condition)(*inputs, _NOTHING if noise is None else noise, offsets, log_roots, variances, *scratch)
    return Conditioned(offsets, log_roots, variances)


def _condition(
    values: Floats,
    parts: Indices,
    means: Floats,
    precisions: Floats,
    noise: Floats,
    offsets: Floats,
    log_roots: Floats,
    variances: Floats,
    gaps: Indices,
    root: Floats,
    solved: Floats,
) -> None:
    width = values.shape[1]
    for choice in range(len(parts)):
        for point in range(len(values)):
            part = parts[choice, point]
            precision = precisions[part]
            own = offsets[choice, point]
            count = 0
            for column in range(width):
                is_gap = math.isnan(values[point, column])
                own[column] = 0.0 if is_gap else values[point, column] - means[part, column]
                gaps[count] = column
                count += is_gap
            log_roots[choice, point] = _factorise(precision, gaps, count, root)

            for at in range(count):
                row = precision[gaps[at]]
                pull = 0.0
                for column in range(width):
                    pull -= row[column] * own[column]
                solved[at] = pull
            _solve_lower(root, count, solved)
            if len(noise):
                for at in range(count):
                    solved[at] += noise[choice, point, gaps[at]]
            _solve_upper(root, count, solved)
            for at in range(count):
                own[gaps[at]] = solved[at]

            if len(variances):
                _find_variances(values[point], precision, gaps, count, root, solved, variances[choice, point])


@inner
def _factorise(precision: Floats, gaps: Indices, count: int, root: Floats) -> float:
    """Writes L, with the reciprocals of its diagonal in their place, and returns log det L."""
    log_root = 0.0
    for row in range(count):
        for column in range(row + 1):
            entry = precision[gaps[row], gaps[column]]
            rest = entry
            for before in range(column):
                rest -= root[row, before] * root[column, before]
            if column < row:
                root[row, column] = rest * root[column, column]
            else:
                pivot = math.sqrt(max(rest, _LEAST_PIVOT * entry))
                root[row, row] = 1 / pivot
                log_root += math.log(pivot)
    return log_root


@inner
def _solve_lower(root: Floats, count: int, vector: Floats) -> None:
    for row in range(count):
        rest = vector[row]
        for column in range(row):
            rest -= root[row, column] * vector[column]
        vector[row] = rest * root[row, row]


@inner
def _solve_upper(root: Floats, count: int, vector: Floats) -> None:
    for row in range(count - 1, -1, -1):
        vector[row] *= root[row, row]
        for column in range(row):
            vector[column] -= root[row, column] * vector[row]


@inner
def _find_variances(
    values: Floats, precision: Floats, gaps: Indices, count: int, root: Floats, solved: Floats, variances: Floats
) -> None:
    """|L^-1 e_j|^2 for a gap j, and 1 / (P_jj - |L^-1 P_mj|^2) for a value."""
    for column in range(len(values)):
        is_gap = math.isnan(values[column])
        for at in range(count):
            solved[at] = 1.0 * (gaps[at] == column) if is_gap else precision[column, gaps[at]]
        _solve_lower(root, count, solved)
        square = 0.0
        for at in range(count):
            square += solved[at] ** 2
        diagonal = precision[column, column]
        variances[column] = square if is_gap else 1 / max(diagonal - square, _LEAST_PIVOT * diagonal)
