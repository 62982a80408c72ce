"""Column statistics in which a weight of three counts as three rows."""

import numpy as np
from numpy.typing import ArrayLike

from parzen.engine import Floats


def mean(points: Floats, weights: Floats) -> Floats:
    return np.einsum("r,ri->i", weights / weights.sum(), points)


def std(points: Floats, weights: Floats, ddof: int = 0) -> Floats:
    """Exactly zero for a constant column, and safe from overflow."""
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    scaled = (points - low) / np.where(span > 0, span, 1)
    scaled -= mean(scaled, weights)
    squares = np.einsum("r,ri,ri->i", weights, scaled, scaled)
    return span * np.sqrt(squares / max(weights.sum() - ddof, 1e-300))


def quantiles(values: Floats, weights: Floats, shares: ArrayLike) -> Floats:
    """Of one column. Midway between two values where a share falls exactly between them."""
    distinct, place = np.unique(values, return_inverse=True)
    below = np.cumsum(np.bincount(place, weights))
    targets = np.multiply(shares, below[-1])
    last = len(distinct) - 1
    left, right = np.searchsorted(below, targets), np.searchsorted(below, targets, side="right")
    return distinct[np.minimum(left, last)] / 2 + distinct[np.minimum(right, last)] / 2
