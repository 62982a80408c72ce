"""An increasing map of one column onto a scale on which Gaussians suit it, with the slope that keeps a density true.

Three are fitted for each column, each from the one before: `straight`, `bent` and `as_normal_scores`.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.special import ndtr, ndtri

from parzen.checks import require, require_shape
from parzen.engine import Floats, Indices
from parzen.tables import statistics

FEWEST_VALUES = 8
"""For anything but a straight scale."""

_FARTHEST = 1e100  # its square is finite
_BISECTIONS = 45

# The grid on which a bend is chosen.
_POINTS = 256  # quantiles that stand for the column
_KNEES = np.geomspace(2e-3, 20, 13)  # in spreads of the central half
_CENTRES = np.array([0, 0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98, 1])  # as quantiles

# The knots of the normal scores.
_FIRST_SCORES = np.array([-2.6, -1.8, -1.0, -0.33, 0.33, 1.0, 1.8, 2.6])
_FEWEST_BEYOND = 4  # values beyond the outermost of those knots
_KOLMOGOROV_LIMIT = 1.6  # chance exceeds it in about one piece in a hundred
_REFINEMENTS = 6
_LEAK = 2e-5  # the share beyond a bound, which keeps logs finite there
_SLOPE_BEYOND_A_BOUND = 3.0


def log_normal(scores: Floats) -> Floats:
    return -(scores**2 + math.log(2 * math.pi)) / 2


@dataclass(frozen=True, eq=False)
class NormalScores:
    """z = Phi^-1(F(u)) for a cubic spline F through the knots. Beyond them z is linear in u."""

    knots: Floats
    shares: Floats  # F at each
    densities: Floats  # F' at each
    outer_slopes: Floats  # (2,): dz / du below and above

    def check(self) -> None:
        require_shape((max(self.knots.size, 2),), "a column's scores", self.knots, self.shares, self.densities)
        require_shape((2,), "a column's scores", self.outer_slopes)
        share_steps = np.diff(np.r_[0, self.shares, 1])
        steps = np.r_[np.diff(self.knots), share_steps, self.densities, self.outer_slopes]
        require(steps > 0, "a column's scores do not increase")

    @cached_property
    def spline(self) -> CubicHermiteSpline:
        return CubicHermiteSpline(self.knots, self.shares, self.densities)

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """z and log dz / du"""
        inside = values.clip(self.knots[0], self.knots[-1])
        scores = ndtri(self.spline(inside))
        densities = np.maximum(self.spline(inside, 1), 1e-300)
        log_slopes = np.log(densities) - log_normal(scores)

        outer = self._outer_slopes_at(values > inside)
        return scores + outer * (values - inside), np.where(values == inside, log_slopes, np.log(outer))

    def inverse(self, scores: Floats) -> Floats:
        inside = scores.clip(*ndtri(self.shares[[0, -1]]))
        shares = ndtr(inside)
        piece = np.searchsorted(self.shares[1:-1], shares)
        cubic, square, linear, constant = self.spline.c[:, piece]

        half = np.diff(self.knots)[piece] / 2
        offset = half.copy()
        for _ in range(_BISECTIONS):
            half /= 2
            rise = ((cubic * offset + square) * offset + linear) * offset
            offset += np.copysign(half, shares - constant - rise)
        return self.knots[piece] + offset + (scores - inside) / self._outer_slopes_at(scores > inside)

    def _outer_slopes_at(self, is_above: np.ndarray) -> Floats:
        return self.outer_slopes[is_above.astype(np.intp)]


@dataclass(frozen=True, eq=False)
class Axis:
    """scores((bend((x - centre) / spread) - offset) / unit), where bend(t) is asinh(t) or t.

    A circular column is cut open half a period from its centre, and is otherwise left straight.
    """

    centre: float
    spread: float
    step: float  # to which the column was rounded
    is_bent: bool = False
    offset: float = 0.0
    unit: float = 1.0
    scores: NormalScores | None = None
    bounds: Floats = field(default_factory=lambda: np.array([-np.inf, np.inf]))
    period: float = 0.0

    def check(self) -> None:
        require(
            self.spread > 0 and self.unit > 0 and self.step >= 0 and self.period >= 0, "a column's scale is not valid"
        )
        require(self.bounds.shape == (2,) and self.bounds[0] < self.bounds[1], "a column's bounds are not valid")

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """z and log dz / dx. A value on a bound stands for the half step beside it, and is read at its middle."""
        low, high = self.bounds
        inwards = np.subtract(values == low, values == high, dtype=float)  # 1, -1, or 0 off the bounds
        values = values + self.step / 4 * inwards
        with np.errstate(over="ignore"):
            result = ((values - self.centre) / self.spread).clip(-_FARTHEST, _FARTHEST)
        log_slopes = np.full(len(result), -math.log(self.spread) - math.log(self.unit))
        if self.is_bent:
            log_slopes -= np.log1p(result**2) / 2
            result = np.arcsinh(result)
        result = (result - self.offset) / self.unit
        if self.scores is not None:
            result, more = self.scores(result)
            log_slopes += more
        return result, log_slopes

    def inverse(self, scores: Floats) -> Floats:
        result = scores if self.scores is None else self.scores.inverse(scores)
        result = self.offset + self.unit * result
        if self.is_bent:
            result = np.sinh(result.clip(-200, 200))
        return self.centre + self.spread * result

    def unwrapped(self, values: Floats, is_far: bool = False) -> Floats:
        """The angles that are nearest to the centre, or next nearest."""
        if not self.period:
            return values
        offsets = (values - self.centre + self.period / 2) % self.period - self.period / 2
        nearest = self.centre + offsets
        return nearest - np.copysign(self.period, offsets) if is_far else nearest


def straight(column: Axis, values: Floats, counts: Floats) -> Axis:
    """`column` has the step, the bounds and the period."""
    low, middle, high = statistics.quantiles(values, counts, [0.05, 0.5, 0.95])
    spread = max((high - low) / 3.3, column.spread / 3)
    return replace(column, centre=column.centre if column.period else float(middle), spread=float(spread))


def bent(axis: Axis, values: Floats, counts: Floats) -> Axis:
    """Johnson's asinh((x - centre) / knee), with the centre and knee from a grid that make a Gaussian likeliest."""
    quantiles = statistics.quantiles(values, counts, (np.arange(_POINTS) + 0.5) / _POINTS)
    points = (quantiles - axis.centre) / axis.spread
    half = np.ptp(points[[_POINTS // 4, -_POINTS // 4]]) or 1.0
    inner = np.quantile(points, _CENTRES)
    margins = np.array([0.3 * half, half])
    centres = np.r_[inner, inner[0] - margins, inner[-1] + margins]
    knees = np.geomspace(_KNEES[0] * min(half, 1), _KNEES[-1], len(_KNEES))

    scaled = (points - centres[:, None, None]) / knees[:, None]  # (centres, knees, points)
    warped = np.arcsinh(scaled)
    spreads = np.maximum(warped.std(axis=2), 1e-12)
    losses = np.log(spreads * knees) + np.log(np.hypot(1, scaled)).mean(axis=2)

    best = np.unravel_index(losses.round(9).argmin(), losses.shape)
    centre = axis.centre + axis.spread * centres[best[0]]
    spread = axis.spread * knees[best[1]]
    return replace(
        axis, centre=float(centre), spread=float(spread), is_bent=True, offset=warped[best].mean(), unit=spreads[best]
    )


def as_normal_scores(axis: Axis, values: Floats, counts: Floats) -> Axis:
    """A spline through the ranks. It gains a knot wherever Kolmogorov's statistic is large between two others."""
    plain = replace(axis, step=0.0)
    points, places = np.unique(plain(values)[0], return_inverse=True)
    if len(points) < FEWEST_VALUES:
        return axis
    counts = np.bincount(places, counts).astype(float)
    total = counts.sum()
    ranks = (np.cumsum(counts) - counts / 2 + 0.25) / (total + 0.5)  # mid-ranks, drawn in from 0 and 1

    # Each of these is a pair: for the lower end, and for the upper.
    edges, _ = plain(axis.bounds)
    ends = points[[0, -1]]
    middle = len(points) // 2
    ten_from_the_ends = points[[min(10, middle), -min(11, middle)]]
    to_the_edges = np.abs(edges - ends)
    is_crowded = to_the_edges < np.abs(ends - ten_from_the_ends)
    tail_length = np.abs(ndtri(_LEAK) - ndtri(0.5 / total))
    has_edge = is_crowded | (to_the_edges < tail_length)

    # Where the values crowd against an edge, the first piece is long, so that the density there is well measured.
    margins = np.where(is_crowded, min(3 / np.sqrt(total), 0.25), _FEWEST_BEYOND / total)
    wanted = ndtr(_FIRST_SCORES)
    wanted = wanted[(wanted > margins[0]) & (1 - wanted > margins[1])]
    inner = np.searchsorted(ranks, wanted).clip(max=len(ranks) - 1)
    outer = np.array([0, len(points) - 1])[~is_crowded]
    chosen = np.union1d(inner, outer).astype(np.intp)

    for _ in range(_REFINEMENTS):
        scores = _through(points[chosen], ranks[chosen], plain, has_edge)
        added = _worst_misses(scores, points, ranks, total)
        if not len(added):
            break
        chosen = np.union1d(chosen, added)
    return replace(axis, scores=scores)


def edges_of(axis: Axis) -> np.ndarray:
    """Whether the normal scores stop at the lower bound, and at the upper."""
    return np.zeros(2, bool) if axis.scores is None else axis.scores.outer_slopes == _SLOPE_BEYOND_A_BOUND


def _through(knots: Floats, shares: Floats, axis: Axis, has_edge: np.ndarray) -> NormalScores:
    """The slope at a knot is the harmonic mean of its two pieces', which keeps the spline increasing.

    At an edge, the density in the data's own units is the mean over the first piece.
    """
    edges, log_slopes = axis(axis.bounds)
    is_inside = (knots > edges[0]) & (knots < edges[1])
    if has_edge[0]:
        is_inside &= shares >= 2 * _LEAK
    if has_edge[1]:
        is_inside &= shares <= 1 - 2 * _LEAK
    knots = knots[is_inside]
    shares = shares[is_inside]
    if has_edge[0]:
        knots = np.r_[edges[0], knots]
        shares = np.r_[_LEAK, shares]
    if has_edge[1]:
        knots = np.r_[knots, edges[1]]
        shares = np.r_[shares, 1 - _LEAK]

    scores = ndtri(shares)
    secants = np.diff(shares) / np.diff(knots)
    outer = (np.diff(scores) / np.diff(knots))[[0, -1]]
    own_lengths = np.maximum(np.diff(axis.inverse(knots)), 1e-300)  # of the pieces, in the data's units
    at_edges = (np.diff(shares) / own_lengths)[[0, -1]] / np.exp(log_slopes)
    in_tails = np.exp(log_normal(scores[[0, -1]])) * outer
    ends = np.minimum(np.where(has_edge, at_edges, in_tails), 2 * secants[[0, -1]])

    harmonic_means = 2 / (1 / secants[:-1] + 1 / secants[1:])
    densities = np.r_[ends[0], harmonic_means, ends[1]]
    return NormalScores(knots, shares, densities, np.where(has_edge, _SLOPE_BEYOND_A_BOUND, outer))


def _worst_misses(scores: NormalScores, points: Floats, ranks: Floats, total: float) -> Indices:
    """In each piece, the point with the largest |F - rank| sqrt(n / the piece's share), if that is beyond chance."""
    pieces = np.searchsorted(scores.knots[1:-1], points)
    misses = np.abs(scores.spline(points) - ranks) * np.sqrt(total / np.diff(scores.shares)[pieces])
    order = np.lexsort((misses, pieces))
    worst = order[np.diff(pieces[order], append=-1) != 0]
    return worst[misses[worst] > _KOLMOGOROV_LIMIT]
