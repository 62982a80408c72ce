"""Piecewise linear maps of many columns at once: `np.interp` without a Python call for each column."""

from dataclasses import dataclass

import numpy as np

from parzen.checks import require
from parzen.engine import Floats, Indices
from parzen.engine.jit import compiled
from parzen.engine.mixture import contiguous


@dataclass(frozen=True, eq=False)
class Ranks:
    """Beyond a column's knots, a value takes its first or last rank."""

    knots: Floats  # (columns, knots), increasing
    ranks: Floats  # the rank at each knot

    def check(self) -> None:
        is_shaped = self.knots.ndim == 2 and self.knots.shape[1] > 0 and self.ranks.shape == self.knots.shape
        require(is_shaped and (np.diff(self.knots) >= 0).all(), "the knots of a ranking are not valid")

    def keeping(self, columns: Indices) -> "Ranks":
        return Ranks(self.knots[columns], self.ranks[columns])

    def apply(self, points: Floats) -> None:
        """In place."""
        compiled(_interpolate)(points, contiguous(self.knots), contiguous(self.ranks))


def _interpolate(points: Floats, knots: Floats, ranks: Floats) -> None:
    last = knots.shape[1] - 1
    for row in range(points.shape[0]):
        for column in range(points.shape[1]):
            value, below, span = points[row, column], 0, last + 1
            while span > 1:
                half = span // 2
                below += half * (knots[column, below + half] <= value)
                span -= half
            rank = ranks[column, below]
            if below < last and value > knots[column, below]:
                along = (value - knots[column, below]) / (knots[column, below + 1] - knots[column, below])
                rank += along * (ranks[column, below + 1] - rank)
            points[row, column] = rank
