"""The weight that training rows have in an answer by way of their levels' mean targets."""

from collections.abc import Callable
from typing import Any

import numpy as np

from parzen.engine import Floats
from parzen.tables.level_tables import LevelTable, level_keys
from parzen.tables.schema import Schema

_SIDES: tuple[Any, ...] = ("left", "right")
_STEP = 0.25  # in standard deviations: wide enough to pass over the kinks of single ramps


def add_level_weights(
    answer: Callable[[Floats], Floats],
    schema: Schema,
    queries: Floats,
    points: Floats,
    counts: Floats,
    weights: np.ndarray,
) -> None:
    """Adds (d answer / d m) c_r (1 / (n + k) - sum_p weights_p / (n + k - c_p)) for each level mean m.

    A point r of count c_r raises its level's mean for the query. It also does so for the level's other points p,
    whose residuals fall, and those have direct `weights`, of shape (queries, points), in the answer. A mean is
    centred, so what a level's points gain, all points together lose.
    """
    entries = []
    for table, first in zip(schema.level_tables, schema.table_starts, strict=True):
        slopes = _slopes(answer, table, queries, first, _STEP * points[:, first : first + table.width].std(axis=0))
        places, is_known = table.places(queries)
        of_queries = level_keys(queries, table.sources)
        of_points = level_keys(points, table.sources)
        for at, order in enumerate(np.argsort(of_points.T, axis=1)):
            firsts, ends = (of_points[order, at].searchsorted(of_queries[:, at], side) for side in _SIDES)
            ends = np.where(is_known[:, at], ends, firsts)
            entries.append((order, firsts, ends, slopes[:, at], table.reliabilities[places[:, at]]))
    shares = (counts / counts.sum()).astype(weights.dtype)
    for query, direct in enumerate(weights):
        gains = []
        for order, firsts, ends, slopes, reliabilities in entries:
            members = order[firsts[query] : ends[query]]
            padded = counts[members].sum() / reliabilities[query] if len(members) else 1.0
            lost = direct[members] / (padded - counts[members])
            gains.append((members, slopes[query] * counts[members] * (1 / padded - lost.sum() + lost)))
        for members, gain in gains:
            direct[members] += gain
        direct -= float(sum(gain.sum() for _, gain in gains)) * shares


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
    by_entry = slopes.reshape(len(queries), -1, n_values).sum(axis=2)
    n_entries = len(table.sources)
    return by_entry if n_entries == 1 else by_entry[:, :-1] + by_entry[:, -1:] / n_entries
