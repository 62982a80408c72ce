"""Widths for many rows, from those that suit a sample of them."""

from parzen.model.windows import Windows
from parzen.tables.rows import Rows


def narrowing(growth: float, dimension: float) -> float:
    """growth^(1 / (dimension + 4)): how many times narrower the best kernel is, in theory, for more rows."""
    return growth ** (1 / (dimension + 4))


def narrowing_of(windows: Windows, sample: Rows, growth: float) -> float:
    """The dimension is (sum s)^2 / sum s^2 over the scaled coordinates' spreads s: how many of them count."""
    if growth == 1:
        return 1.0
    spreads = windows.scales[0] * windows.coordinates(sample.points).std(axis=0)
    dimension = spreads.sum() ** 2 / max((spreads**2).sum(), 1e-300)
    return narrowing(growth, dimension)
