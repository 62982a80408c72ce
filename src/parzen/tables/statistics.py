"""Column statistics in which a weight of three counts as three rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from parzen.engine import Floats, Indices

_MOST_DECIMALS = 6
_NARROW = 16  # columns
_ROUNDING = 16 * np.finfo(float).eps


def mean(points: Floats, weights: Floats) -> Floats:
    return np.einsum("r,ri->i", weights / weights.sum(), points)


def std(points: Floats, weights: Floats, ddof: int = 0) -> Floats:
    """Exactly zero for a constant column, and safe from overflow."""
    scaled = _by_column(points)
    low = scaled.min(axis=0)
    span = scaled.max(axis=0) - low
    scaled = scaled - low
    scaled /= np.where(span > 0, span, 1)
    scaled -= mean(scaled, weights)
    squares = np.einsum("r,ri,ri->i", weights, scaled, scaled)
    freedom = max(weights.sum() - ddof, 1e-300)
    return span * np.sqrt(squares / freedom)


def centre_and_spread(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard deviation, which is 1 for a constant so that it can divide."""
    spread = std(points, weights)
    return mean(points, weights), np.where(spread > 0, spread, 1.0)


def sums_by(numbers: Indices, values: Floats) -> Floats:
    """The sum of the rows of `values` that have each number."""
    rows = np.arange(len(numbers))
    return csr_array((np.ones(len(numbers)), (numbers, rows))) @ values


class MidRanks(NamedTuple):
    values: Floats  # the distinct ones, in order
    places: Indices  # of each given value among them
    ranks: Floats  # F(v) - P(v) / 2 for each distinct v


def mid_ranks(column: Floats, weights: Floats | None = None) -> MidRanks:
    values, places = np.unique(column, return_inverse=True)
    totals = np.bincount(places, weights)
    return MidRanks(values, places, (np.cumsum(totals) - totals / 2) / totals.sum())


def _by_column(points: Floats) -> Floats:
    """NumPy reduces a long table of short rows slowly."""
    return np.asfortranarray(points) if points.shape[1] < _NARROW else points


def quantiles(values: Floats, weights: Floats, shares: ArrayLike) -> Floats:
    """Of one column. Midway between two values where a share falls exactly between them."""
    distinct, place = np.unique(values, return_inverse=True)
    below = np.cumsum(np.bincount(place, weights))
    targets = np.multiply(shares, below[-1])
    last = len(distinct) - 1
    left = np.searchsorted(below, targets)
    right = np.searchsorted(below, targets, side="right")
    return distinct[np.minimum(left, last)] / 2 + distinct[np.minimum(right, last)] / 2


def quantiles_of_sorted(columns: Floats, shares: Floats) -> Floats:
    """(columns, shares), from (columns, rows) without weights. They are NumPy's usual ones, far sooner."""
    places = shares * (columns.shape[1] - 1)
    below = columns[:, np.floor(places).astype(np.intp)]
    above = columns[:, np.ceil(places).astype(np.intp)]
    return below + places % 1 * (above - below)


def ramp(values: ArrayLike, start: float, end: float) -> Floats:
    """0 up to `start` and 1 from `end`: a threshold without a cliff."""
    return (np.clip(values, start, end) - start) / (end - start)


def steady_sum(parts: Floats) -> float:
    """With the farthest part on each side held to three times the next, so that no single one decides."""
    if len(parts) < 4:
        return float(parts.sum())
    second_least, second_greatest = np.partition(parts, [1, -2])[[1, -2]]
    low = 3 * min(second_least, 0)
    high = 3 * max(second_greatest, 0)
    return float(parts.clip(low, high).sum())


class Standard(NamedTuple):
    """(value - centre) / spread has unit variance, or is 0 and 1 in a two-valued column, however that was coded."""

    centre: Floats
    spread: Floats  # zero for a column that is constant, but for rounding
    is_two_valued: NDArray[np.bool_]  # or constant


def standard(points: Floats, weights: Floats) -> Standard:
    points = _by_column(points)
    low = points.min(axis=0)
    high = points.max(axis=0)
    has_two = is_two_valued(points)
    centre = np.where(has_two, low, mean(points, weights))
    spread = np.where(has_two, high - low, std(points, weights))
    is_flat = is_constant(low, high)
    return Standard(centre, np.where(is_flat, 0.0, spread), has_two | is_flat)


def is_two_valued(points: Floats) -> NDArray[np.bool_]:
    """Whether each column has at most two values."""
    points = _by_column(points)
    is_an_end = (points == points.min(axis=0)) | (points == points.max(axis=0))
    return np.asarray(is_an_end.all(axis=0))


def is_constant(low: Floats, high: Floats) -> NDArray[np.bool_]:
    """Whether each range is no more than rounding, as between 0.3 and 0.1 + 0.2."""
    return high - low <= _ROUNDING * np.abs(low)


def rounding_step(values: Floats) -> float:
    """A small one among the gaps between different values; 0 if there are none."""
    distinct = np.unique(values)
    gaps = np.diff(distinct)
    gaps = gaps[gaps > _ROUNDING * np.abs(distinct[1:])]
    return float(np.quantile(gaps, 0.1, method="lower")) if len(gaps) else 0.0


class Lattice(NamedTuple):
    """The values (origin + k step) / 10^decimals."""

    origin: float
    step: float
    decimals: int

    def nearest(self, values: Floats, low: float, high: float) -> Floats:
        scale = 10.0**self.decimals

        def place_of(value: ArrayLike) -> Floats:
            return (np.multiply(value, scale) - self.origin) / self.step

        first = np.ceil(place_of(low) - 1e-6)
        last = np.floor(place_of(high) + 1e-6)
        places = np.rint(place_of(values)).clip(first, last)
        return (self.origin + self.step * places) / scale


def lattice(distinct: Floats) -> Lattice | None:
    """The coarsest that holds these values, which differ, if they have few decimals."""
    with np.errstate(over="ignore"):
        is_single = np.array_equal(distinct, distinct.astype(np.float32))
    for decimals in range(_MOST_DECIMALS + 1):
        scaled = distinct * 10.0**decimals
        largest, error = (2**18, 2.0**-23) if is_single and decimals else (2**53, _ROUNDING)
        whole = np.rint(scaled)
        if np.abs(scaled).max() < largest and np.allclose(scaled, whole, rtol=error, atol=0):
            step = np.gcd.reduce(np.diff(whole).astype(np.int64))
            return Lattice(float(whole[0]), float(step), decimals) if step else None
    return None


def evidence_in_squares(deviations: Floats, counts: Floats) -> float:
    """3 / kurtosis, up to 1: what an observation is worth to a mean square that a few large deviations dominate."""
    scaled = deviations / (np.abs(deviations).max() or 1.0)
    squares = (scaled**2).mean(axis=1)
    second = np.average(squares, weights=counts)
    fourth = np.average(squares**2, weights=counts)
    return float(min(3 * second**2 / fourth, 1.0)) if fourth else 1.0
