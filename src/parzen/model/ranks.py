"""Piecewise linear maps of many columns at once: `np.interp` without a Python call for each column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parzen.checks import require
from parzen.engine import Floats, Indices
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled

_ROWS_AT_ONCE = 64
_LARGEST_KNOT = float(np.finfo(float).max / 2)  # so that no width overflows
_TINY = float(np.finfo(float).smallest_normal)  # so that the last knot's width of zero can divide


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
        if self.knots.shape[1] == 2 and self._are_ramps:
            compiled(_rise)(points, *self._ends)
            return
        compiled(_interpolate)(points, *self._arrays, np.empty(_ROWS_AT_ONCE), np.empty(_ROWS_AT_ONCE, np.uintp))

    @property
    def _held_knots(self) -> Floats:
        return self.knots.clip(-_LARGEST_KNOT, _LARGEST_KNOT)

    @cached_property
    def _are_ramps(self) -> bool:
        return bool((np.diff(self._held_knots) > 0).all())

    @cached_property
    def _ends(self) -> tuple[Floats, Floats]:
        return contiguous(self._held_knots.T), contiguous(self.ranks.T)

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Indices]:
        """And each column's count of knots, without the copies of the last that pad it."""
        is_padding = (self.knots == self.knots[:, -1:]) & (self.ranks == self.ranks[:, -1:])
        counts = self.knots.shape[1] + 1 - is_padding.sum(axis=1, dtype=np.intp)
        return contiguous(self._held_knots), contiguous(self.ranks), counts


def _rise(points: Floats, knots: Floats, ranks: Floats) -> None:
    """With two knots for each column there is nothing to search, and a row goes through the vector lanes."""
    for row in range(len(points)):
        for column in range(points.shape[1]):
            value = min(max(points[row, column], knots[0, column]), knots[1, column])
            along = (value - knots[0, column]) / (knots[1, column] - knots[0, column])
            points[row, column] = ranks[0, column] + along * (ranks[1, column] - ranks[0, column])


def _interpolate(
    points: Floats, knots: Floats, ranks: Floats, counts: Indices, values: Floats, below: np.ndarray
) -> None:
    """Some rows of one column take each step of their bisections together, so that none waits for its last."""
    for first in range(0, len(points), len(values)):
        block = points[first : first + len(values)]
        for column in range(len(counts)):
            own_knots = knots[column]
            own_ranks = ranks[column]
            last = np.uintp(counts[column] - 1)
            for row in range(len(block)):
                value = block[row, column]
                values[row] = value if value > own_knots[0] else own_knots[0]
                below[row] = 0
            for row in range(len(block)):
                values[row] = min(values[row], own_knots[last])

            span = counts[column]
            while span > 1:
                half = np.uintp(span // 2)
                for row in range(len(block)):
                    # A product in place of a branch, which the processor could not predict.
                    below[row] += half * np.uintp(own_knots[below[row] + half] <= values[row])
                span -= span // 2

            for row in range(len(block)):
                left = below[row]
                right = left + np.uintp(left < last)
                along = (values[row] - own_knots[left]) / (own_knots[right] - own_knots[left] + _TINY)
                block[row, column] = own_ranks[left] + along * (own_ranks[right] - own_ranks[left])
