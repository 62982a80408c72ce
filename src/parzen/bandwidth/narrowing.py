"""Widths for many rows, from those that suit a sample of them."""

from dataclasses import replace

import numpy as np

from parzen.bandwidth.spread import typical_spreads
from parzen.engine import Floats
from parzen.experts.windows import Windows
from parzen.tables.rows import Rows


def narrowing(growth: float, dimension: float) -> float:
    """growth^(1 / (dimension + 4)): how many times narrower the best kernel is, in theory, for more rows."""
    return growth ** (1 / (dimension + 4))


def narrowed_learned(windows: Windows, sample: Rows, growth: float) -> Windows:
    """The dimension is (sum s)^2 / sum s^2 over the scaled coordinates' spreads s: how many of them count."""
    spreads = windows.scales[0] * windows.coordinates(sample.points).std(axis=0)
    dimension = spreads.sum() ** 2 / max((spreads**2).sum(), 1e-300)
    return replace(windows, scales=windows.scales * narrowing(growth, dimension))


def narrowed_gaussians(windows: Windows, sample: Rows, growth: float) -> Windows:
    """A density's: never below half the step that a column was rounded to."""
    widths: Floats = 1 / windows.scales[0]
    varies, steps = np.ptp(sample.points, axis=0) > 0, typical_spreads(sample, widths, np.random.default_rng(0)).steps
    narrowed = np.maximum(widths / narrowing(growth, int(varies.sum())), np.minimum(steps / 2, widths))
    return Windows.gaussian(windows.coordinates, np.where(varies, narrowed, widths)[None])
