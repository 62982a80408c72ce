"""Fits the three scales on which a learned density looks at a number: straight, bent, and as normal scores."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from parzen.density.axis import Axis, NormalScores, log_normal
from parzen.engine import Floats, Indices
from parzen.tables import statistics

FEWEST_VALUES = 8
"""For anything but a straight scale."""

_POINTS = 256  # quantiles that stand for the column while its bend is chosen
_KNEES = np.geomspace(2e-3, 20, 13)  # in spreads of the central half
_CENTRES = np.array([0, 0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98, 1])
_FIRST_SCORES = np.array([-2.6, -1.8, -1.0, -0.33, 0.33, 1.0, 1.8, 2.6])
_FEWEST_BEYOND, _SURPRISE, _REFINEMENTS = 4, 1.6, 6
_LEAK, _SLOPE_BEYOND_A_BOUND = 2e-5, 3.0  # the share beyond a bound, which keeps logs finite there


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
    centres = np.quantile(points, _CENTRES)
    centres = np.r_[centres, centres[0] - [0.3 * half, half], centres[-1] + [0.3 * half, half]]
    knees = np.geomspace(_KNEES[0] * min(half, 1), _KNEES[-1], len(_KNEES))
    scaled = (points - centres[:, None, None]) / knees[:, None]
    warped = np.arcsinh(scaled)
    spreads = np.maximum(warped.std(axis=2), 1e-12)
    losses = np.log(spreads * knees) + np.log(np.hypot(1, scaled)).mean(axis=2)
    best = np.unravel_index(losses.round(9).argmin(), losses.shape)
    centre, spread = axis.centre + axis.spread * centres[best[0]], axis.spread * knees[best[1]]
    return replace(
        axis, centre=float(centre), spread=float(spread), is_bent=True, offset=warped[best].mean(), unit=spreads[best]
    )


def as_normal_scores(axis: Axis, values: Floats, counts: Floats) -> Axis:
    """A spline through the ranks. It gains a knot wherever Kolmogorov's statistic is large between two others."""
    plain = replace(axis, step=0.0)
    points, places = np.unique(plain(values)[0], return_inverse=True)
    counts = np.bincount(places, counts).astype(float)
    total = counts.sum()
    ranks = (np.cumsum(counts) - counts / 2 + 0.25) / (total + 0.5)
    if len(points) < FEWEST_VALUES:
        return axis
    edges, ends, tenths = (
        plain(axis.bounds)[0],
        points[[0, -1]],
        points[[min(10, len(points) // 2), -min(11, len(points) // 2)]],
    )
    crowd = np.abs(edges - ends) < np.abs(ends - tenths)
    has_edge = crowd | (np.abs(edges - ends) < np.abs(ndtri(_LEAK) - ndtri(0.5 / total)))  # within a tail's reach
    # Where the values crowd against an edge, the first piece is long, so that the density there is well measured.
    margins = np.where(crowd, min(3 / np.sqrt(total), 0.25), _FEWEST_BEYOND / total)
    wanted = ndtr(_FIRST_SCORES)
    inner = np.searchsorted(ranks, wanted[(wanted > margins[0]) & (1 - wanted > margins[1])]).clip(max=len(ranks) - 1)
    chosen = np.union1d(inner, np.array([0, len(points) - 1])[~crowd]).astype(np.intp)
    for _ in range(_REFINEMENTS):
        scores = _through(points[chosen], ranks[chosen], plain, has_edge)
        if not len(added := _worst_misses(scores, points, ranks, total)):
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
    is_inside &= ~(has_edge[0] & (shares < 2 * _LEAK)) & ~(has_edge[1] & (shares > 1 - 2 * _LEAK))
    knots = np.r_[edges[:1][has_edge[:1]], knots[is_inside], edges[1:][has_edge[1:]]]
    shares = np.r_[[_LEAK] * int(has_edge[0]), shares[is_inside], [1 - _LEAK] * int(has_edge[1])]
    secants, scores = np.diff(shares) / np.diff(knots), ndtri(shares)
    outer = (np.diff(scores) / np.diff(knots))[[0, -1]]
    at_edges = (np.diff(shares) / np.maximum(np.diff(axis.inverse(knots)), 1e-300))[[0, -1]] / np.exp(log_slopes)
    ends = np.where(has_edge, at_edges, np.exp(log_normal(scores[[0, -1]])) * outer)
    ends = np.minimum(ends, 2 * secants[[0, -1]])
    densities = np.r_[ends[0], 2 / (1 / secants[:-1] + 1 / secants[1:]), ends[1]]
    return NormalScores(knots, shares, densities, np.where(has_edge, _SLOPE_BEYOND_A_BOUND, outer))


def _worst_misses(scores: NormalScores, points: Floats, ranks: Floats, total: float) -> Indices:
    pieces = np.searchsorted(scores.knots[1:-1], points)
    misses = np.abs(scores.spline(points) - ranks) * np.sqrt(total / np.diff(scores.shares)[pieces])
    order = np.lexsort((misses, pieces))
    worst = order[np.diff(pieces[order], append=-1) != 0]
    return worst[misses[worst] > _SURPRISE]
