"""Piecewise linear maps of many columns at once: `np.interp` without a Python call for each column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parzen.checks import require
from parzen.engine import Floats, Indices
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled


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
        compiled(_interpolate)(points, *self._arrays, np.empty(len(self.knots), np.intp))

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats]:
        return contiguous(self.knots), contiguous(self.ranks)


def _interpolate(points: Floats, knots: Floats, ranks: Floats, below: Indices) -> None:
    """The columns take each step of their bisections together, so that none waits for its last."""
    last = knots.shape[1] - 1
    for row in range(len(points)):
        values = points[row]
        span = last + 1
        for column in range(len(values)):
            below[column] = 0
        while span > 1:
            half = span // 2
            for column in range(len(values)):
                # A product in place of a branch, which the processor could not predict.
                below[column] += half * (knots[column, np.uintp(below[column] + half)] <= values[column])
            span -= half
        for column in range(len(values)):
            left = np.uintp(below[column])
            right = np.uintp(min(below[column] + 1, last))
            along = (values[column] - knots[column, left]) / (knots[column, right] - knots[column, left])
            along = along if along > 0 else 0.0
            along = along if along < 1 else 1.0
            values[column] = ranks[column, left] + along * (ranks[column, right] - ranks[column, left])
