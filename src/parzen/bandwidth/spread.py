"""Each feature's spread, which most rules multiply, and the rules of thumb."""

import numpy as np

from parzen.engine import Floats, Indices
from parzen.tables import statistics
from parzen.tables.rows import Rows


def class_spreads(rows: Rows, keep_constant: bool = False) -> tuple[Indices, Floats]:
    """The columns that vary, and each class's standard deviation in them.

    Where a class is constant, the whole table's deviation stands in. A density must keep a constant column,
    and takes the value's own size (or 1, for zero), so that the result still follows the column's unit.
    """
    overall = statistics.std(rows.points, rows.weights, ddof=1)
    columns = np.arange(len(overall)) if keep_constant else np.flatnonzero(overall)
    overall = np.where(overall > 0, overall, np.where(rows.points[0], np.abs(rows.points[0]), 1.0))
    spreads = np.zeros((rows.n_classes, len(overall)))
    if rows.n_classes > 1:
        for label in np.flatnonzero(rows.totals).tolist():
            members = rows.members(label)
            spreads[label] = statistics.std(rows.points[members], rows.weights[members], ddof=1)
    return columns, np.where(spreads > 0, spreads, overall)[:, columns]


def scott_factor(count: float, features: int) -> float:
    return count ** (-1 / (features + 4))


def silverman_factor(count: float, features: int) -> float:
    return scott_factor(count * (features + 2) / 4, features)


RULES_OF_THUMB = {"scott": scott_factor, "silverman": silverman_factor}
