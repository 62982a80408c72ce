"""A density's marginals, and the distribution function of one column."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from parzen.chunking import VALUES_AT_ONCE
from parzen.density.interface import PlainMixture
from parzen.density.stack import DensityStack
from parzen.engine import Floats, Indices
from parzen.insight.spikes import Spikes
from parzen.model.history import History
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema

_MOST_EXACT = 2000  # centres; beyond them, each is shared between the two nearest nodes of a grid
_NODES = 64  # in each width
_REACH = 8.5  # standard deviations, beyond which a Gaussian's distribution function is 0 or 1


def marginal(stack: DensityStack, columns: Indices) -> DensityStack:
    """Of these stored columns, in this order."""
    whole = stack.rows
    schema = Schema(tuple(stack.schema.used[at] for at in columns), stack.schema.numbers_only)
    rows = Rows.of(whole.points[:, columns][whole.merged_into], whole.given_weights, schema=schema)
    if whole.groups is not None:
        rows = rows.in_groups(whole.groups, whole.leaves_groups)
    experts = tuple(expert.marginal(whole, columns, rows) for expert in stack.experts)
    return replace(stack, experts=experts, schema=schema, shards=(rows,), history=History.of(rows))


def cdf(stack: DensityStack, values: Floats) -> Floats:
    """The stack has one column, of numbers. On a circle it counts from the start of a period, at zero."""
    (axis,) = stack.experts[-1].as_mixture(stack.rows).space.axes
    period = axis.period
    values = Spikes.of(stack.rows, 0, axis.step).past_or_before(values)
    values = np.where(np.isin(values, axis.bounds), np.nextafter(values, np.inf), values)  # or an axis would move it

    total = np.zeros(len(values))
    for weight, expert in zip(stack.weights, stack.experts, strict=True):
        plain = expert.as_mixture(stack.rows)
        if period:
            for turn in period * np.arange(-2, 3):
                total += weight * (_below(plain, values % period + turn) - _below(plain, np.array([turn])))
            total[(values != 0) & (values % period == 0)] += weight  # the end of a period
        else:
            total += weight * _below(plain, values)
    return np.where(np.isnan(values), np.nan, total.clip(0, 1))


def _below(plain: PlainMixture, values: Floats) -> Floats:
    """sum_c weight_c Phi((score - centre_c) / spread_c) / sum_c weight_c"""
    space, parts, centres = plain
    order = np.argsort(values)
    scores, _ = space.axes[0](values[order])
    spreads = np.sqrt(parts.variances[:, 0])

    total = np.zeros(len(values))
    for part in np.unique(centres.parts):
        is_own = centres.parts == part
        means, weights = _binned(centres.scores[is_own, 0] / spreads[part], centres.weights[is_own])
        below = np.r_[0, np.cumsum(weights)]
        step = max(VALUES_AT_ONCE // len(means), 256)
        for first in range(0, len(values), step):
            some = scores[first : first + step] / spreads[part]
            low, high = np.searchsorted(means, [some[0] - _REACH, some[-1] + _REACH])
            within_reach = ndtr(some[:, None] - means[low:high]) @ weights[low:high]
            total[order[first : first + step]] += below[low] + within_reach
    return total / centres.weights.sum()


def _binned(means: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """In order. Sharing each between its two nodes moves a distribution function by under 1e-5."""
    if len(means) > _MOST_EXACT:
        nodes, rest = np.divmod(means * _NODES, 1)
        means = np.r_[nodes, nodes + 1] / _NODES
        weights = np.r_[weights * (1 - rest), weights * rest]
    distinct, places = np.unique(means, return_inverse=True)
    return distinct, np.bincount(places, weights).astype(float)
