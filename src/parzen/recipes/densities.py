"""The density's recipe."""

from functools import partial

import numpy as np

from parzen import progress
from parzen.density.average import DensityAverage
from parzen.density.draws import Draws
from parzen.density.edges import with_steady_edges
from parzen.density.kernel_widths import cluster_kernels
from parzen.density.members import DOUBLINGS, Member, members_in
from parzen.density.mixtures import Mixtures
from parzen.density.parts import Parts, log_total
from parzen.density.space import Space
from parzen.density.spaces import spaces_of
from parzen.density.stack import DensityStack
from parzen.engine import Floats
from parzen.model.stacking import mixing_weights
from parzen.recipes.request import Request
from parzen.tables.rows import Rows

_LEAST_WEIGHT = 0.01  # a member with less is dropped, unless it has one part


def fit_density(rows: Rows, request: Request) -> DensityStack:
    if not request.is_learned:
        average = DensityAverage(request.windows_by_rule(rows).windows)
        return DensityStack(experts=(average,), weights=np.ones(1), **request.stack_fields(rows))
    with progress.steps("Learning the density", 3 * DOUBLINGS + 4) as advance:
        context = request.context(rows, advance)
        draws = Draws.of(rows, request.engine, request.rng)
        spaces, points = spaces_of(rows, draws, request.stated, request.rng)
        draws = draws._replace(points=points)
        works = [partial(lambda space, own: members_in(space, draws, own.rng, advance), each) for each in spaces]
        members = [member for found in context.side_by_side(*works) for member in found]
        weights = mixing_weights(np.array([member.held_out for member in members]), draws.counts)
        is_kept = (weights >= _LEAST_WEIGHT) | [len(each.by_fold[draws.folds[0]].weights) == 1 for each in members]
        members, weights = [members[at] for at in np.flatnonzero(is_kept)], weights[is_kept] / weights[is_kept].sum()
        by_space = [np.flatnonzero([member.space is space for member in members]) for space in spaces]
        mixtures = [_pooled([members[at] for at in own], weights[own], draws) for own in by_space]
        shares = np.array([weights[own].sum() for own in by_space])
        pooled = log_total(np.log(shares)[:, None] + [each.unseen(points, draws.folds) for each in mixtures])
        kernels, share = cluster_kernels(rows, draws, members, weights, pooled, context)
    fields = request.stack_fields(rows)
    return DensityStack(experts=(kernels, *mixtures), weights=np.r_[share, (1 - share) * shares], **fields)


def _pooled(members: list[Member], weights: Floats, draws: Draws) -> Mixtures:
    """All the folds' mixtures stay, since their mean is better than any one that was fitted to every row."""
    folds, mixtures = zip(*(pair for member in members for pair in member.by_fold.items()), strict=True)
    shares = np.repeat(weights, len(folds) // len(members))
    parts = Parts.joined(mixtures, (shares / shares.sum()).tolist())
    part_folds = np.repeat(folds, [len(each.weights) for each in mixtures])
    space = with_steady_edges(members[0].space, parts)
    return Mixtures(space, parts, part_folds, draws.row_folds, _typical(space, parts, draws))


def _typical(space: Space, parts: Parts, draws: Draws) -> Floats:
    """Minus each column's entropy within a part, given the others, in the data's units."""
    typical, levels = np.zeros(draws.points.shape[1]), space.levels
    precisions = [np.einsum("kij,kij->kj", block.whiteners, block.whiteners) for block in parts.blocks]
    entropies = parts.weights @ (1 + np.log(2 * np.pi / np.hstack([parts.means[:, :0], *precisions]))) / 2
    for axis, source, entropy in zip(space.axes, space.sources, entropies, strict=True):
        values = draws.points[~np.isnan(draws.points[:, source]), source]
        typical[source] = np.sum(axis(values)[1]) / max(len(values), 1) - entropy
    by_slot = np.r_[0, np.cumsum(parts.weights @ (parts.chances * np.log(parts.chances)))]
    of_categories = np.diff(by_slot[levels.starts])[: levels.n_categories]
    typical[levels.log_shares.sources] = of_categories + levels.log_shares(draws.points).mean(axis=0)
    return typical
