"""Keeps a mixture's density steady right up to a bound.

Normal scores stretch the last thousandth of a column over two standard deviations, where a mixture's tails are only
a guess. So once the mixture is known, the scores there are spaced by its own distribution function.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from parzen.density.axis import NormalScores, edges_of, log_normal
from parzen.density.parts import Parts
from parzen.density.space import Space
from parzen.engine import Floats

_SHARES = np.array([1e-4, 5e-4, 2.5e-3, 1.2e-2])  # at which knots are added
_SCORES = np.linspace(-7, 7, 1401)


def with_steady_edges(space: Space, parts: Parts) -> Space:
    axes = list(space.axes)
    for at, (means, spreads) in enumerate(zip(parts.means.T, np.sqrt(parts.variances).T, strict=True)):
        scores = axes[at].scores
        if scores is None:
            continue
        below, above = edges_of(axes[at])
        if below:
            scores = _steady_below(scores, parts.weights, means, spreads)
        if above:
            mirrored = _steady_below(_mirrored(scores), parts.weights, -means, spreads)
            scores = _mirrored(mirrored)
        axes[at] = replace(axes[at], scores=scores)
    return replace(space, axes=tuple(axes))


def _steady_below(scores: NormalScores, weights: Floats, means: Floats, spreads: Floats) -> NormalScores:
    """In the first piece, z = M^-1(c F(u)) for the mixture's distribution M, where c leaves the second knot alone."""
    standard = (_SCORES[:, None] - means) / spreads
    below = ndtr(standard) @ weights + 1e-15 * np.arange(1, len(_SCORES) + 1)  # strictly increasing, to be inverted
    normal = ndtr(_SCORES)
    mixture_densities = np.exp(log_normal(standard)) / spreads @ weights
    ratios = mixture_densities / np.exp(log_normal(_SCORES))

    first, second = scores.knots[:2]
    least, most = scores.shares[:2]
    inner = _SHARES[(2 * least < _SHARES) & (most / 3 > _SHARES)]
    new_knots = np.r_[first, first + (second - first) * (inner - least) / (most - least)]
    factor = np.interp(most, normal, below) / most
    new_shares = np.interp(factor * scores.spline(new_knots), below, normal)
    new_ratios = np.interp(new_shares, normal, ratios).clip(1e-6)
    new_densities = factor * scores.spline(new_knots, 1) / new_ratios

    knots = np.r_[new_knots, scores.knots[1:]]
    shares = np.r_[new_shares, scores.shares[1:]]
    is_increasing = (np.diff(shares) > 0).all() and (np.diff(knots) > 0).all()
    can_be_mirrored = 1 - shares[0] < 1
    if not (is_increasing and can_be_mirrored and factor > 1e-3):
        return scores

    # A cubic piece increases if its end slopes are under three times its secant.
    secants = np.r_[np.inf, np.diff(shares) / np.diff(knots), np.inf]
    steepest = 2.5 * np.minimum(secants[:-1], secants[1:])
    densities = np.minimum(np.r_[new_densities, scores.densities[1:]], steepest)
    return replace(scores, knots=knots, shares=shares, densities=densities)


def _mirrored(scores: NormalScores) -> NormalScores:
    return NormalScores(-scores.knots[::-1], 1 - scores.shares[::-1], scores.densities[::-1], scores.outer_slopes[::-1])
