"""Each feature's spread, which most rules multiply, and the rules of thumb."""

from typing import NamedTuple

import numpy as np

from parzen.engine import Floats
from parzen.model.coordinates import Coordinates
from parzen.tables import statistics
from parzen.tables.rows import Rows


class Spreads(NamedTuple):
    coordinates: Coordinates
    by_class: Floats  # (classes, coordinates): standard deviations


def class_spreads(rows: Rows, keep_constant: bool = False) -> Spreads:
    """The plain coordinates that vary, and each class's standard deviation in them.

    Where a class is constant, the whole table's deviation stands in. A density must keep a constant column,
    and takes the value's own size (or 1, for zero), so that the result still follows the column's unit.
    """
    encoded = rows.schema.plain(rows.points)
    overall = statistics.std(encoded, rows.weights, ddof=1)
    selected = np.arange(len(overall)) if keep_constant else np.flatnonzero(overall)
    own_sizes = np.where(encoded[0] != 0, np.abs(encoded[0]), 1.0)
    overall = np.where(overall > 0, overall, own_sizes)

    spreads = np.zeros((rows.n_classes, len(overall)))
    if rows.n_classes > 1:
        for label in np.flatnonzero(rows.totals).tolist():
            members = rows.members(label)
            spreads[label] = statistics.std(encoded[members], rows.weights[members], ddof=1)
    spreads = np.where(spreads > 0, spreads, overall)
    return Spreads(Coordinates(rows.schema.plain, selected), spreads[:, selected])


def scott_factor(count: float, features: int) -> float:
    """n^(-1 / (D + 4))"""
    return count ** (-1 / (features + 4))


def silverman_factor(count: float, features: int) -> float:
    """(n (D + 2) / 4)^(-1 / (D + 4))"""
    return scott_factor(count * (features + 2) / 4, features)


RULES_OF_THUMB = {"scott": scott_factor, "silverman": silverman_factor}
