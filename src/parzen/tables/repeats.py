"""Whether rows with the same coordinates are copies of one observation, or separate ones that happen to agree.

Copies must leave together, or each predicts its twin and the best width is zero. Separate observations must
stay, or a table of a few categories has nothing to learn from. Leaving out too much only smooths a little
more than is best, so rows are separate only where chance explains both the match and how often it occurs.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from parzen.engine import Floats, Indices
from parzen.tables.rows import Rows, are_whole

_CHANCE = 0.05  # expected rows at a point, from which a match there is taken as chance


def own_weights(rows: Rows) -> Floats:
    """For each distinct row, the weight of one observation if its cell holds separate ones, and otherwise 0."""
    if rows.cells.max() + 1 == len(rows.weights) and (rows.weights == 1).all():
        return np.zeros(len(rows.weights))
    counts = _observations(rows)
    return np.where(_matches_by_chance(rows, counts), rows.weights / counts, 0.0)


def _observations(rows: Rows) -> Floats:
    """How many observations each distinct row would be, if they are separate."""
    if rows.given_targets.size and rows.scatter.any():
        alike = Rows.of(np.column_stack([rows.merged_into, rows.given_targets]), rows.given_weights)
        # A finely measured target does not recur by chance, so rows that share that too are copies.
        if 2 * len(np.unique(alike.points[:, 1])) > len(alike.points):
            places = alike.points[:, 0].astype(np.intp)
            return 1 / np.bincount(places, (alike.weights / rows.weights[places]) ** 2)
    if not are_whole(rows.weights):  # they are not counts, so a given row is one
        return rows.merged_sum(np.ones(len(rows.merged_into)))
    # A table copied whole has counts with a common factor. Equal counts are more likely a replicated design.
    counts = np.round(rows.weights)
    return counts / np.gcd.reduce(counts.astype(np.int64)) if np.ptp(counts) else counts


def _matches_by_chance(rows: Rows, by_row: Floats) -> NDArray[np.bool_]:
    """Compare each cell's count with what independent columns of these frequencies would give it."""
    _, firsts, cell_of = np.unique(rows.cells, return_index=True, return_inverse=True)
    counts = np.bincount(cell_of, by_row)
    total, told_apart = counts.sum(), np.zeros(len(counts), np.intp)
    expected = np.full(len(counts), total)
    for codes, is_ordered in _factors(rows.points, firsts):
        # Where an ordered column has many values, a cell's own is no sign that the value recurs.
        is_measured = is_ordered and codes.max() + 1 > max(2, np.sqrt(total))
        before, told_apart = told_apart.max(), np.unique(told_apart * (codes.max() + 1) + codes, return_inverse=True)[1]
        if is_measured or told_apart.max() > before:  # one that the others determine adds no combinations
            expected *= (np.bincount(codes, counts)[codes] - is_measured * counts) / total
        if expected.max() < _CHANCE:
            break
    # Weights and pasted rows fill the cells that were seen without making any more of them.
    if_seen = np.maximum(expected, 1e-9) / -np.expm1(-np.maximum(expected, 1e-9))
    is_inflated = total / if_seen.sum() > 1.05 + 2 / np.sqrt(len(counts))
    return (expected[cell_of] >= _CHANCE) & ~is_inflated


def _factors(points: Floats, chosen: Indices) -> Iterator[tuple[Indices, bool]]:
    """Each column's level in the chosen rows, and whether its levels are ordered.

    A run of flags of which at most one is ever raised is one category.
    """
    category = np.zeros(len(chosen), np.intp)
    for column in points.T:
        codes = np.unique(column[chosen], return_inverse=True)[1]
        if category.any() and (codes.max() > 1 or codes[category > 0].any()):
            yield category, False
            category = np.zeros_like(category)
        if codes.max() > 1:
            yield codes, True
        else:
            category += codes * (category.max() + 1)
    yield category, False
