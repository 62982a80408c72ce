"""Chooses how much narrower than its cluster each row's kernel is, and how much the kernels count."""

from dataclasses import replace

import numpy as np

from parzen.bandwidth.narrowing import narrowing
from parzen.density.draws import Draws
from parzen.density.interface import Centres
from parzen.density.kernels import ClusterKernels, Frozen, placed
from parzen.density.members import Member
from parzen.density.parts import Parts
from parzen.density.space import Space
from parzen.engine import Floats
from parzen.model.context import FitContext
from parzen.tables.rows import Rows

_MOST_CLUSTERS, _MOST_PATTERNS, _CLUSTERS_WITH_GAPS = 16, 30, 2  # each pattern of gaps packs each cluster again
_QUERIES, _TRIES, _STEP = 1000, 5, 0.6
_SHARE_PULL = 4.0  # nats, since a kernel average is bumpy where it is no better
_SHARES = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9])


def cluster_kernels(
    rows: Rows, draws: Draws, members: list[Member], weights: Floats, pooled: Floats, context: FitContext
) -> tuple[ClusterKernels, float]:
    """`pooled` is the mixtures' held-out log density of each draw. Both are judged on the first fold."""
    space, clusters = _clusters(members, weights, draws)
    centres, width = placed(space, clusters, rows), len(space.axes)
    floors, asked = _rounding_variances(space, centres, len(clusters.weights)), np.flatnonzero(draws.folds == 0)
    asked, unasked = context.rng.permutation(asked)[:_QUERIES], 1 - rows.by_distinct(draws.in_first_fold)
    is_seen, centres = unasked > 0, centres._replace(weights=centres.weights * unasked)

    def with_factor(factor: float) -> ClusterKernels:
        return ClusterKernels(space, clusters, clusters.scaled(np.full(width, factor), floors))

    factor = min(1.2 / narrowing(len(rows.points) / len(clusters.weights), width), 1.0)
    best = -np.inf, factor, _SHARES[0]
    others = Frozen(Centres(*(each[is_seen] for each in centres)), np.empty(0, np.intp))
    for _ in range(_TRIES if len(asked) and is_seen.any() else 0):
        logs = replace(with_factor(factor), frozen=others).log_densities(context.engine, draws.points[asked])
        both = np.logaddexp(logs[:, None] + np.log(_SHARES), pooled[asked, None] + np.log(1 - _SHARES))
        scores = draws.counts[asked] @ both - _SHARE_PULL * _SHARES
        if scores.max() < best[0] + 0.1:
            break
        best, factor = (scores.max(), factor, _SHARES[scores.argmax()]), factor * _STEP
    growth = context.growth
    return with_factor(best[1] / narrowing(growth, width)), float(best[2])


def _clusters(members: list[Member], weights: Floats, draws: Draws) -> tuple[Space, Parts]:
    """The weightiest mixture that has few enough parts."""
    is_gap = np.isnan(draws.points[:, members[0].space.sources])
    most = (
        _MOST_CLUSTERS if len(np.unique(is_gap[is_gap.any(axis=1)], axis=0)) < _MOST_PATTERNS else _CLUSTERS_WITH_GAPS
    )
    firsts = [next(iter(member.by_fold.values())) for member in members]
    at = int(np.argmax(weights * [len(parts.weights) <= most for parts in firsts]))
    return members[at].space, firsts[at]


def _rounding_variances(space: Space, centres: Centres, n_parts: int) -> Floats:
    """(parts, axes): no kernel is narrower than half a step, or the density would spike on the rounded values."""
    some = slice(None, None, len(centres.parts) // 5000 + 1)
    parts, weights, variances = centres.parts[some], centres.weights[some], np.empty((n_parts, len(space.axes)))
    for at, axis in enumerate(space.axes):
        values = axis.inverse(centres.scores[some, at])
        lower, upper = (axis((values + side * axis.step / 2).clip(*axis.bounds))[0] for side in (-1, 1))
        squares = weights * np.minimum((upper - lower) / 2, 1) ** 2
        variances[:, at] = np.bincount(parts, squares, n_parts) / np.maximum(
            np.bincount(parts, weights, n_parts), 1e-300
        )
    return variances
