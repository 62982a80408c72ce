"""Allows for new rows' setting records, as some must in a table of many columns.

A column's scale is fitted to reach its most extreme training value. So a value a little beyond that looks far odder
than the training row did when it was the record.
"""

import numpy as np

from parzen.density.stack import DensityStack
from parzen.engine import Floats
from parzen.memo import once_per_model
from parzen.tables import statistics

_TAIL = 4  # values at each end
_HEAVY = 0.5, 1.0  # a tail's margin over the column's spread: from a Gaussian's to an exponential's
_ALLOWANCE = 8.0  # usual margins, since a few values measure a long tail badly


def with_records_drawn_in(stack: DensityStack, points: Floats) -> Floats:
    """A value e beyond its column's range is put e (1 - exp(-e / allowance)) beyond it, so a far one stays."""
    points = points.copy()
    for source, side, record, allowance in _records(stack):
        excess = side * (points[:, source] - record)
        rows = np.flatnonzero(excess > 0)
        points[rows, source] -= side * excess[rows] * np.exp(-excess[rows] / allowance)
    return points


@once_per_model
def _records(stack: DensityStack) -> list[tuple[int, int, float, float]]:
    """The stored column, -1 or 1 for its end, the value there, and the allowance.

    In an exponential tail, a record's usual margin is the mean excess of the last few values over the one before.
    A light tail hardly bends the scale, and needs no allowance.
    """
    space = stack.mixtures[1][0].space
    records = []
    for source, axis in zip(space.sources.tolist(), space.axes, strict=True):
        values = stack.rows.points[:, source]
        ordered = np.sort(values[~np.isnan(values)])
        if axis.period or len(ordered) <= 2 * _TAIL:
            continue
        spread = statistics.std(ordered[:, None], np.ones(len(ordered)))[0]
        for side, inwards in (-1, ordered), (1, ordered[::-1]):
            margin = np.abs(inwards[:_TAIL] - inwards[_TAIL]).mean()
            heaviness = statistics.ramp(margin / spread, *_HEAVY) if spread else 0
            if heaviness:
                records.append((source, side, inwards[0], float(_ALLOWANCE * margin * heaviness)))
    return records
