"""Chooses how much narrower than its cluster each row's kernel is, and how much the kernels count."""

import numpy as np

from parzen.bandwidth.narrowing import narrowing
from parzen.density.draws import Draws
from parzen.density.interface import Centres
from parzen.density.kernels import ClusterKernels, placed
from parzen.density.mixtures import Member
from parzen.density.parts import Parts
from parzen.density.space import Space
from parzen.engine import Floats
from parzen.model.context import FitContext
from parzen.tables.rows import Rows

_MOST_CLUSTERS = 16
_MOST_PATTERNS = 30  # of gaps, each of which packs every cluster again
_CLUSTERS_WITH_GAPS = 2  # in a table with more patterns
_QUERIES = 1000
_TRIES = 5
_STEP = 0.6  # by which each try narrows the kernels
_LEAST_GAIN = 0.1  # nats
_SHARE_PENALTY = 4.0  # nats, since a kernel average is bumpy where it is no better
_SHARES = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9])


def cluster_kernels(
    rows: Rows, draws: Draws, members: list[Member], weights: Floats, pooled: Floats, context: FitContext
) -> tuple[ClusterKernels, float]:
    """`pooled` is the mixtures' held-out log density of each draw. Both are judged on the first fold."""
    space, clusters = _clusters(members, weights, draws)
    width = len(space.axes)
    centres = placed(space, clusters, rows)
    floors = _rounding_variances(space, centres, len(clusters.weights))

    queries = context.rng.permutation(np.flatnonzero(draws.folds == 0))[:_QUERIES]
    in_other_folds = 1 - rows.by_distinct(draws.in_first_fold)
    stays = in_other_folds > 0
    others = Centres(centres.scores[stays], centres.parts[stays], (centres.weights * in_other_folds)[stays])

    def with_factor(factor: float) -> ClusterKernels:
        kernels = clusters.scaled(np.full(width, factor), floors)
        return ClusterKernels(space, clusters, kernels)

    rows_per_cluster = len(rows.points) / len(clusters.weights)
    factor = min(1.2 / narrowing(rows_per_cluster, width), 1.0)
    best_score = -np.inf
    best_factor = factor
    best_share = _SHARES[0]
    can_be_judged = len(queries) and stays.any()
    for _ in range(_TRIES if can_be_judged else 0):
        logs = with_factor(factor).log_densities(context.engine, others, draws.points[queries])
        both = np.logaddexp(logs[:, None] + np.log(_SHARES), pooled[queries, None] + np.log(1 - _SHARES))
        scores = draws.counts[queries] @ both - _SHARE_PENALTY * _SHARES
        if scores.max() < best_score + _LEAST_GAIN:
            break
        best_score = scores.max()
        best_factor = factor
        best_share = _SHARES[scores.argmax()]
        factor *= _STEP
    return with_factor(best_factor / narrowing(context.growth, width)), float(best_share)


def _clusters(members: list[Member], weights: Floats, draws: Draws) -> tuple[Space, Parts]:
    """Of the mixtures that have few enough parts, the one with the most weight."""
    is_gap = np.isnan(draws.points[:, members[0].space.sources])
    patterns = np.unique(is_gap[is_gap.any(axis=1)], axis=0)
    most = _MOST_CLUSTERS if len(patterns) < _MOST_PATTERNS else _CLUSTERS_WITH_GAPS
    is_small = [len(member.first.weights) <= most for member in members]
    best = members[np.where(is_small, weights, 0).argmax()]
    return best.space, best.first


def _rounding_variances(space: Space, centres: Centres, n_parts: int) -> Floats:
    """(parts, axes): no kernel is narrower than half a step, or the density would spike on the rounded values."""
    some = slice(None, None, len(centres.parts) // 5000 + 1)
    parts = centres.parts[some]
    weights = centres.weights[some]
    totals = np.maximum(np.bincount(parts, weights, n_parts), 1e-300)

    variances = np.empty((n_parts, len(space.axes)))
    for at, axis in enumerate(space.axes):
        values = axis.inverse(centres.scores[some, at])
        lower, _ = axis((values - axis.step / 2).clip(*axis.bounds))
        upper, _ = axis((values + axis.step / 2).clip(*axis.bounds))
        half_steps = np.minimum((upper - lower) / 2, 1)
        variances[:, at] = np.bincount(parts, weights * half_steps**2, n_parts) / totals
    return variances
