"""Keeps a few extreme targets from wrecking their neighbourhoods, without losing them from the total.

Every judgement here is a share from 0 to 1, which grows steadily with the evidence.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.stats import rankdata

from parzen.engine import Floats
from parzen.network.additive import Additive
from parzen.tables import statistics
from parzen.tables.rows import range_of
from parzen.tables.statistics import ramp
from parzen.targets.scale import likeliest_warp
from parzen.targets.stack import Extremes
from parzen.targets.warp import Warp

_TAIL = 0.025  # at each end. Any more extremes than this are the target's ordinary spread.
_OUTSIDE = 0.75, 1.5  # ranges of the rest, beyond them
_UNEXPECTED = 5.0, 10.0  # times the errors' 95th percentile, which a Student t(3) seldom reaches
_ABSURD = 3.0, 6.0  # ranges of all the others, beyond the next
_TIES = 2, 6  # observations at the very extreme: from chance, to a ceiling such as 100%
_PLACED = 3.0, 8.0  # the log likelihood ratio for the columns' knowing which rows are extreme


class Tamed(NamedTuple):
    fitted: Floats  # (given rows, targets): to learn from. An extreme that no column places gives way to an estimate.
    warps: tuple[Warp, ...]
    extremes: Extremes
    excess: Floats  # (targets,): what `fitted` lacks of the mean
    target_range: Floats  # (2, targets): without an absurd one
    edges: Floats

    @classmethod
    def of(cls, additive: Additive) -> Self:
        training, given = additive.training, additive.given
        as_given = training.rows.given_targets
        found = [_tamed(targets, additive) for targets in as_given[given].T]
        kept = np.column_stack([each.kept for each in found])
        fitted = as_given.copy()
        fitted[given] = np.column_stack([each.fitted for each in found])

        changed = np.flatnonzero((fitted != as_given).any(axis=1))
        excess = statistics.mean(kept - fitted[given], training.rows.given_weights[given])
        n_observations = additive.counts * (training.sizes / training.counts)[additive.points]
        edges = np.column_stack([_edges(targets, n_observations) for targets in kept.T])
        warps = tuple(each.warp for each in found)
        return cls(fitted, warps, Extremes(changed, as_given[changed]), excess, range_of(kept), edges)


class _Target(NamedTuple):
    """One target of the given rows that have weight."""

    kept: Floats  # whose mean the model must have: the farthest on each side is pulled in, if it is absurd
    fitted: Floats
    warp: Warp


def _tamed(targets: Floats, additive: Additive) -> _Target:
    low, high = _bulk(targets, additive.counts)
    if not _outside(targets, low, high).any():
        return _Target(targets, targets, likeliest_warp(targets, additive))

    fenced = targets.clip(2 * low - high, 2 * high - low)
    estimates = additive.held_out(fenced[:, None])[:, 0].clip(low, high)
    allowed = (high - low) * _reach_of_trends(fenced, additive)
    errors = np.abs(targets - estimates)
    usual = max(statistics.quantiles(errors, additive.counts, 0.95).item(), 1e-300)
    surprise = ramp(errors - allowed, usual * _UNEXPECTED[0], usual * _UNEXPECTED[1])
    suspicion = np.minimum(_outside(targets, low, high), surprise)

    # A long tail is not extreme on its own scale. That is judged without the suspects, since one can decide it.
    warp = likeliest_warp(_blend(targets, estimates, suspicion), additive)
    bulk_on_scale = warp(np.array([low, high]))
    extremity = np.minimum(suspicion, _outside(warp(targets), *bulk_on_scale))
    if not extremity.any():
        return _Target(targets, targets, likeliest_warp(targets, additive))

    kept = _with_farthest_pulled_in(targets, extremity, additive)
    kept = -_with_farthest_pulled_in(-kept, extremity, additive)
    fitted = _blend(kept, estimates, extremity * (1 - _placed(suspicion, targets > high, additive)))
    return _Target(kept, fitted, likeliest_warp(fitted, additive))


def _blend(targets: Floats, others: Floats | float, shares: Floats) -> Floats:
    return (1 - shares) * targets + shares * others


def _bulk(targets: Floats, counts: Floats) -> Floats:
    """The range without the tails, each of which has room for two rows."""
    tail = np.clip(2.5 / counts.sum(), _TAIL, 0.1)
    return statistics.quantiles(targets, counts, [tail, 1 - tail])


def _outside(targets: Floats, low: float, high: float) -> Floats:
    """Where the rest are all equal there is no fit to wreck, and no scale to judge by."""
    if high <= low:
        return np.zeros(len(targets))
    return ramp(np.maximum(low - targets, targets - high) / (high - low), *_OUTSIDE)


def _reach_of_trends(targets: Floats, additive: Additive) -> Floats:
    """How many ranges a target may lie from its estimate, since its row is far out itself: (1 + 2 r)^2 - 1.

    r sums how many ranges each number lies beyond its bulk, times its rank correlation with the target.
    """
    variables = additive.training.variables
    ranks = rankdata(np.bincount(additive.points, additive.counts * targets) / variables.counts)
    reach = np.zeros(len(ranks))
    for values in variables.values(variables.numbers).T:
        low, high = _bulk(values, variables.counts)
        if high > low and ranks.var():
            beyond = np.maximum(low - values, values - high).clip(0) / (high - low)
            reach += abs(np.corrcoef(rankdata(values), ranks)[0, 1]) * beyond.clip(max=1e50)
    return ((1 + 2 * reach) ** 2 - 1)[additive.points]


def _with_farthest_pulled_in(targets: Floats, extremity: Floats, additive: Additive) -> Floats:
    """The greatest moves to the next, which gives the once-Winsorised mean, unless it was observed more than once."""
    is_top = targets == targets.max()
    points = np.unique(additive.points[is_top])
    share_of_point = additive.counts[is_top].sum() / additive.training.counts[points[0]]
    if len(points) > 1 or share_of_point * additive.training.sizes[points[0]] > 1.5:
        return targets
    others = targets[~is_top]
    absurdity = ramp((targets - others.max()) / max(np.ptp(others), 1e-300), *_ABSURD)
    return _blend(targets, others.max(), np.minimum(absurdity, extremity))


def _placed(extremity: Floats, is_high: np.ndarray, additive: Additive) -> float:
    """By sum log(a row's held-out chance of being extreme / the overall chance), over the extreme rows."""
    marks = np.column_stack([extremity * is_high, extremity * ~is_high])
    marks = marks[:, marks.any(axis=0)]
    lifts = additive.held_out(marks) / statistics.mean(marks, additive.counts)
    log_ratio = additive.counts @ (marks * np.log(lifts.clip(0.2))).sum(axis=1)
    return float(ramp(log_ratio, *_PLACED))


def _edges(targets: Floats, counts: Floats) -> tuple[float, float]:
    """A pile of rows at the least or the greatest target is an edge. So is zero, for one that was never negative."""
    low = targets.min()
    high = targets.max()
    firmness = ramp(np.array([counts[targets == low].sum(), counts[targets == high].sum()]), *_TIES)
    with np.errstate(divide="ignore"):
        below, above = (high - low or 1.0) * (1 / firmness - 1)
    return max(low - below, 0) if low >= 0 else low - below, high + above
