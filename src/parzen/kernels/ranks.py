"""Piecewise linear maps of many columns at once: `np.interp` without a Python call for each column."""

from parzen.engine import Floats


def interpolate(points: Floats, knots: Floats, ranks: Floats) -> None:
    """In place. Beyond a column's knots, its first or last rank."""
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
