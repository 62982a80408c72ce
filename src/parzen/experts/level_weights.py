"""The weight that training rows have in an answer by way of their levels' mean targets."""

from collections.abc import Callable

import numpy as np

from parzen.engine import Floats
from parzen.tables.level_tables import LevelTable, level_keys
from parzen.tables.schema import Schema

_STEP = 0.25  # in standard deviations: wide enough to pass over the kinks of single ramps


def level_weights(
    answer: Callable[[Floats], Floats], schema: Schema, queries: Floats, points: Floats, counts: Floats, direct: Floats
) -> Floats:
    """(queries, points): (d answer / d m) c_r (1 / (n + k) - sum_p direct_p / (n + k - c_p)) for each level mean m.

    A point r of count c_r raises its level's mean for the query. It also does so for the level's other points p,
    whose residuals fall, and those have `direct` weights in the answer. A mean is centred, so what a level's points
    gain, all points together lose.
    """
    weights = np.zeros((len(queries), len(points)))
    for table, first in zip(schema.level_tables, schema.table_starts, strict=True):
        slopes = _slopes(answer, table, queries, first, _STEP * points[:, first : first + table.width].std(axis=0))
        places, is_known = table.places(queries)
        of_queries, of_points = level_keys(queries, table.sources), level_keys(points, table.sources)
        for entry in range(len(table.sources)):
            query, point = np.nonzero((of_queries[:, [entry]] == of_points[:, entry]) & is_known[:, [entry]])
            padded = np.bincount(query, counts[point])[query] / table.reliabilities[places[query, entry]]
            lost = direct[query, point] / (padded - counts[point])
            by_others = np.bincount(query, lost)[query] - lost
            weights[query, point] += slopes[query, entry] * counts[point] * (1 / padded - by_others)
    return weights - np.outer(weights.sum(axis=1), counts / counts.sum())


def _slopes(
    answer: Callable[[Floats], Floats], table: LevelTable, queries: Floats, first: int, steps: Floats
) -> Floats:
    """(queries, entries): the trace of d answer / d (the entry's mean targets), over the number of outputs."""
    n_outputs, n_values = table.directions.shape
    slopes = np.zeros((len(queries), table.width))
    for at in np.flatnonzero(steps):
        shift = np.zeros(queries.shape[1])
        shift[first + at] = steps[at]
        change = answer(queries + shift) - answer(queries - shift)
        slopes[:, at] = change @ table.directions[:, at % n_values] / (2 * steps[at] * n_outputs)
    by_entry, n_entries = slopes.reshape(len(queries), -1, n_values).sum(axis=2), len(table.sources)
    return by_entry if n_entries == 1 else by_entry[:, :-1] + by_entry[:, -1:] / n_entries
