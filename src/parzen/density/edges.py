"""Keeps a mixture's density steady right up to a bound.

Normal scores stretch the last thousandth of a column over two standard deviations, where a mixture's tails are only
a guess. So once the mixture is known, the scores there are spaced by its own distribution function.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from parzen.density.axes import edges_of
from parzen.density.axis import NormalScores, log_normal
from parzen.density.parts import Parts
from parzen.density.space import Space
from parzen.engine import Floats

_SHARES = np.array([1e-4, 5e-4, 2.5e-3, 1.2e-2])  # at which knots are added
_SCORES = np.linspace(-7, 7, 1401)


def with_steady_edges(space: Space, parts: Parts) -> Space:
    axes = list(space.axes)
    for at, (means, spreads) in enumerate(zip(parts.means.T, np.sqrt(parts.variances).T, strict=True)):
        if (scores := axes[at].scores) is not None:
            below, above = edges_of(axes[at])
            if below:
                scores = _steady_below(scores, parts.weights, means, spreads)
            if above:
                scores = _mirrored(_steady_below(_mirrored(scores), parts.weights, -means, spreads))
            axes[at] = replace(axes[at], scores=scores)
    return replace(space, axes=tuple(axes))


def _steady_below(scores: NormalScores, weights: Floats, means: Floats, spreads: Floats) -> NormalScores:
    """In the first piece, z = M^-1(c F(u)) for the mixture's distribution M, where c leaves the second knot alone."""
    standard = (_SCORES[:, None] - means) / spreads
    below, normal = ndtr(standard) @ weights + 1e-15 * np.arange(1, len(_SCORES) + 1), ndtr(_SCORES)
    (first, second), (least, most) = scores.knots[:2], scores.shares[:2]
    inner = _SHARES[(2 * least < _SHARES) & (most / 3 > _SHARES)]
    knots = np.r_[first, first + (second - first) * (inner - least) / (most - least)]
    factor = np.interp(most, normal, below) / most
    shares = np.interp(factor * scores.spline(knots), below, normal)
    ratios = np.exp(log_normal(standard)) / spreads @ weights / np.exp(log_normal(_SCORES))
    densities = factor * scores.spline(knots, 1) / np.interp(shares, normal, ratios).clip(1e-6)
    knots, shares = np.r_[knots, scores.knots[1:]], np.r_[shares, scores.shares[1:]]
    if not ((np.diff(shares) > 0).all() and (np.diff(knots) > 0).all() and 1 - shares[0] < 1 and factor > 1e-3):
        return scores
    secants = np.r_[np.inf, np.diff(shares) / np.diff(knots), np.inf]
    densities = np.minimum(np.r_[densities, scores.densities[1:]], 2.5 * np.minimum(secants[:-1], secants[1:]))
    return replace(scores, knots=knots, shares=shares, densities=densities)


def _mirrored(scores: NormalScores) -> NormalScores:
    return NormalScores(-scores.knots[::-1], 1 - scores.shares[::-1], scores.densities[::-1], scores.outer_slopes[::-1])
