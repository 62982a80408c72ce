"""Keeps a few extreme targets from wrecking their neighbourhoods, without losing them from the total.

Every judgement here is a share from 0 to 1, which grows steadily with the evidence.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from parzen.engine import Floats
from parzen.experts.warp import Warp
from parzen.fitting.additive import Additive
from parzen.fitting.target_scale import likeliest_warp
from parzen.tables import statistics
from parzen.tables.statistics import ramp

_TAIL = 0.025  # at each end. Any more extremes than this are the target's ordinary spread.
_OUTSIDE = 0.75, 1.5  # ranges of the rest, beyond them
_UNEXPECTED = 5.0, 10.0  # times the errors' 95th percentile, which a Student t(3) seldom reaches
_ABSURD = 3.0, 6.0  # ranges of all the others, beyond the next
_PLACED = 3.0, 8.0  # the log likelihood ratio for the columns' knowing which rows are extreme


class Tamed(NamedTuple):
    """Of the given rows that have weight."""

    kept: Floats  # the targets whose mean the model must have: the farthest on each side is pulled in, if absurd
    fitted: Floats  # those to learn from: an extreme that the columns cannot place gives way to an estimate
    warp: Warp


def tamed(targets: Floats, additive: Additive) -> Tamed:
    low, high = _bulk(targets, additive.counts)
    if not _outside(targets, low, high).any():
        return Tamed(targets, targets, likeliest_warp(targets, additive))

    fenced = targets.clip(2 * low - high, 2 * high - low)
    estimates = additive.held_out(fenced[:, None])[:, 0].clip(low, high)
    allowed = (high - low) * _reach_of_trends(fenced, additive)
    errors = np.maximum(np.abs(targets - estimates) - allowed, 0)
    usual = max(float(statistics.quantiles(np.abs(targets - estimates), additive.counts, 0.95)), 1e-300)
    suspicion = np.minimum(_outside(targets, low, high), ramp(errors, *(usual * np.array(_UNEXPECTED))))

    # A long tail is not extreme on its own scale. That is judged without the suspects, since one can decide it.
    warp = likeliest_warp(_blend(targets, estimates, suspicion), additive)
    extremity = np.minimum(suspicion, _outside(warp(targets), *warp(np.array([low, high]))))
    if not extremity.any():
        return Tamed(targets, targets, likeliest_warp(targets, additive))

    kept = _with_farthest_pulled_in(targets, extremity, additive)
    kept = -_with_farthest_pulled_in(-kept, extremity, additive)
    fitted = _blend(kept, estimates, extremity * (1 - _placed(suspicion, targets > high, additive)))
    return Tamed(kept, fitted, likeliest_warp(fitted, additive))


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
    for values in variables.values(variables.for_kernels).T:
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
