"""The expert that pools Gaussian mixtures of many sizes, and how they are grown and weighed.

Each mixture is fitted without one fold of the draws, which then tells how good it is.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, Self

import numpy as np

from parzen.checks import require, require_shape
from parzen.chunking import VALUES_AT_ONCE, VALUES_IN_CACHE
from parzen.density.crowds import log_shares_kept
from parzen.density.draws import Draws
from parzen.density.edges import with_steady_edges
from parzen.density.em import Growth
from parzen.density.interface import Centres, DensityExpert, PlainMixture
from parzen.density.parts import Parts, log_total
from parzen.density.space import Space
from parzen.engine import Engine, Floats, Indices
from parzen.engine.threads import map_slices
from parzen.model.context import FitContext
from parzen.model.interface import HeldOut, Nothing, Sizes
from parzen.model.stacking import mixing_weights
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout

DOUBLINGS = 7
"""How many sizes are tried: from one part to 64."""

_MOST_COVARIANCES = 2e6  # values in one mixture, which bounds a wide table's time and memory
_WIDENING = 3.0  # of the single Gaussian that covers the tails
_LEAST_GAIN = 0.003  # nats a draw; with less, growing stops
_LEAST_WEIGHT = 0.01  # a member with less is dropped, unless it has one part and so keeps the tails safe


@dataclass(frozen=True, eq=False)
class Mixtures(DensityExpert):
    space: Space
    parts: Parts
    part_folds: Indices  # the fold that each part has not seen, or -1
    row_folds: Indices  # of the given rows at the fit; -1 for one that is in no single fold
    typical: Floats  # (stored columns,): the usual log density of each, given the others

    def check(self) -> None:
        self.parts.check_against(self.space)
        require_shape(self.parts.weights.shape, "the folds", self.part_folds)
        require(self.row_folds.ndim == 1 and np.isin(self.row_folds, [-1, *self._by_fold]).all(), "a fold is unknown")

    def check_sizes(self, sizes: Sizes) -> None:
        self.space.check_columns(sizes.columns)
        require_shape((sizes.columns,), "the typical densities", self.typical)

    def partial(self, engine: Engine, shard: Rows, queries: Floats, leave_out: Indices | None = None) -> Nothing:
        return Nothing()

    def finish(self, engine: Engine, whole: Nothing, queries: Floats, totals: Floats) -> Floats:
        return log_densities(self.space, self.parts, queries, engine.threads)[:, None]

    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        positions = np.arange(len(holdout.rows.merged_into))
        given = holdout.rows.by_distinct(positions)[holdout.queries]
        logs = self.unseen(holdout.points, self.folds_of(given))
        return HeldOut(logs[:, None], np.zeros(len(given)))

    @property
    def has_folds(self) -> bool:
        """A very short table has none."""
        return bool(self._by_fold)

    @property
    def n_folds(self) -> int:
        return max(len(self._by_fold), 1)

    def folds_of(self, given: Indices) -> Indices:
        """Any fold will do for a row that none has seen."""
        places = np.minimum(given, len(self.row_folds))
        return np.append(self.row_folds, -1)[places].clip(0)

    def without_fold(self, fold: int) -> Parts:
        return self._by_fold.get(fold, self.parts)

    @cached_property
    def mixture_starts(self) -> Indices:
        """Where each mixture begins among the parts. They come member by member, and in each fold by fold."""
        return np.flatnonzero(np.diff(self.part_folds, prepend=-2))

    @cached_property
    def part_members(self) -> Indices:
        mixtures = np.searchsorted(self.mixture_starts, np.arange(len(self.part_folds)), side="right") - 1
        return mixtures // self.n_folds

    @property
    def member_weights(self) -> Floats:
        return np.bincount(self.part_members, self.parts.weights).astype(float)

    def usualness(self, points: Floats, given: Indices) -> Floats:
        """(2, points): log densities without the help of each point's `given` row or -1; and without its crowd too.

        They compare across points with different gaps: one counts as a typical value, times the chance of a gap there.
        """
        folds = self.folds_of(given)
        logs = np.empty((2, len(points)))
        for fold in np.unique(folds).tolist():
            parts = self.without_fold(fold)
            places = np.flatnonzero(folds == fold)
            step = VALUES_IN_CACHE // len(parts.weights) + 1
            for some in np.split(places, range(step, len(places), step)):
                images = self.space.images(points[some], with_gaps=True)
                joints = reduce(np.logaddexp, (parts.log_joints(seen) + seen.log_factors for seen in images))
                logs[0, some] = log_total(joints)
                logs[1, some] = log_total(joints + log_shares_kept(joints, parts.weights))
        return logs + np.isnan(points) @ self.typical

    def unseen(self, points: Floats, folds: Indices) -> Floats:
        """Each point's log density under the parts that were fitted without its fold."""
        logs = np.empty(len(points))
        for fold in np.unique(folds).tolist():
            logs[folds == fold] = log_densities(self.space, self.without_fold(fold), points[folds == fold])
        return logs

    @cached_property
    def _by_fold(self) -> dict[int, Parts]:
        folds = set(self.part_folds.tolist()) - {-1}
        return {fold: self.parts.only(self.part_folds == fold) for fold in folds}

    def influence(self, engine: Engine, rows: Rows, queries: Floats, whole: Any, factors: Floats) -> None:
        """A part is a summary of many rows, and singles out none."""

    def as_mixture(self, rows: Rows) -> PlainMixture:
        parts = self.parts
        centres = Centres(parts.means, np.arange(len(parts.weights)), parts.weights)
        return PlainMixture(self.space, parts, centres)

    def marginal(self, rows: Rows, columns: Indices, of_columns: Rows) -> Self:
        space, axes, slots = self.space.keeping(columns)
        return replace(self, space=space, parts=self.parts.keeping(axes, slots), typical=self.typical[columns])


def log_densities(space: Space, parts: Parts, points: Floats, threads: int = 1, with_gaps: bool = False) -> Floats:
    def of_some(some: slice) -> Floats:
        images = space.images(points[some], with_gaps)
        by_image = [log_total(parts.log_joints(seen)) + seen.log_factors for seen in images]
        return log_total(np.array(by_image))

    step = max(VALUES_AT_ONCE // (len(parts.weights) + len(space.axes)), 256)
    return np.concatenate([np.empty(0), *map_slices(of_some, len(points), step, threads)])


class Member(NamedTuple):
    """A candidate for the stack: mixtures of one size in one space."""

    space: Space
    by_fold: dict[int, Parts]  # each without that fold
    held_out: Floats  # each draw's log density under the mixture that has not seen it

    @property
    def first(self) -> Parts:
        """The mixture without the first fold."""
        return next(iter(self.by_fold.values()))


def grow_members(spaces: list[Space], draws: Draws, context: FitContext) -> list[Member]:
    works = [partial(_members_in, space, draws) for space in spaces]
    by_space = context.side_by_side(*works)
    return [member for members in by_space for member in members]


def _members_in(space: Space, draws: Draws, context: FitContext) -> list[Member]:
    """One part; the same but wider, which makes the tails safe; and ever more parts, while they add something."""
    seen = space(draws.points, with_gaps=True)
    for at, (axis, source) in enumerate(zip(space.axes, space.sources, strict=True)):
        if axis.period:  # the draws are cut already
            seen.scores[:, at] = axis(draws.points[:, source])[0]

    folds = np.unique(draws.folds).tolist()
    growths = []
    for fold in folds:
        is_fitted = (draws.folds != fold) | (fold < 0)
        growth = Growth(seen.only(is_fitted), draws.counts[is_fitted], space.levels, context.rng)
        growths.append(growth.mixtures())

    def judged(mixtures: list[Parts]) -> Member:
        logs = np.empty(len(draws.counts))
        for fold, parts in zip(folds, mixtures, strict=True):
            in_fold = draws.folds == fold
            logs[in_fold] = log_densities(space, parts, draws.points[in_fold], with_gaps=True)
        context.advance()
        return Member(space, dict(zip(folds, mixtures, strict=True)), logs)

    single = judged([next(growth) for growth in growths])
    widening = np.array([1.0 if axis.period else _WIDENING for axis in space.axes])
    wide = judged([parts.scaled(widening) for parts in single.by_fold.values()])
    members = [single, wide]
    if len(folds) == 1:  # nothing is held out to judge a larger one
        return members

    so_far = single.held_out
    size = sum(block.covariances.size for block in single.first.blocks)
    for doubling in range(1, DOUBLINGS):
        if size * 2**doubling > _MOST_COVARIANCES:
            break
        latest = judged([next(growth) for growth in growths])
        members.append(latest)

        # log((0.3 latest + 0.7 so far) / so far): a mixture can help the stack without being the best alone.
        gains = np.logaddexp(latest.held_out - so_far + np.log(0.3), np.log(0.7))
        so_far = np.logaddexp(so_far, latest.held_out) - np.log(2)
        if doubling > 2 and np.average(gains, weights=draws.counts) < _LEAST_GAIN:
            break
    return members


def weigh_members(members: list[Member], draws: Draws) -> tuple[list[Member], Floats]:
    """The members that stay, and their weights, which make the held-out draws likeliest."""
    held_out = np.array([member.held_out for member in members])
    weights = mixing_weights(held_out, draws.counts)
    has_one_part = [len(member.by_fold[draws.folds[0]].weights) == 1 for member in members]
    kept = np.flatnonzero((weights >= _LEAST_WEIGHT) | has_one_part)
    return [members[at] for at in kept], weights[kept] / weights[kept].sum()


class Pool(NamedTuple):
    """The members, as one expert for each space."""

    experts: list[Mixtures]
    weights: Floats

    @classmethod
    def of(cls, spaces: list[Space], members: list[Member], weights: Floats, draws: Draws) -> Self:
        experts, shares = [], []
        for space in spaces:
            own = np.flatnonzero([member.space is space for member in members])
            experts.append(_joined([members[at] for at in own], weights[own], draws))
            shares.append(weights[own].sum())
        return cls(experts, np.array(shares))

    def held_out(self, draws: Draws) -> Floats:
        """Each draw's log density under the mixtures that have not seen it."""
        logs = [expert.unseen(draws.points, draws.folds) for expert in self.experts]
        return log_total(np.log(self.weights)[:, None] + logs)


def _joined(members: list[Member], weights: Floats, draws: Draws) -> Mixtures:
    """All the folds' mixtures stay, since their mean is better than any one that was fitted to every row."""
    folds = [fold for member in members for fold in member.by_fold]
    mixtures = [parts for member in members for parts in member.by_fold.values()]
    shares = np.repeat(weights, len(members[0].by_fold))
    parts = Parts.joined(mixtures, (shares / shares.sum()).tolist())

    part_folds = np.repeat(folds, [len(each.weights) for each in mixtures])
    space = with_steady_edges(members[0].space, parts)
    return Mixtures(space, parts, part_folds, draws.row_folds, _typical(space, parts, draws))


def _typical(space: Space, parts: Parts, draws: Draws) -> Floats:
    """Minus each column's entropy within a part, given the others, in the data's units."""
    typical = np.zeros(draws.points.shape[1])

    by_block = [np.einsum("kij,kij->kj", block.whiteners, block.whiteners) for block in parts.blocks]
    precisions = np.hstack([parts.means[:, :0], *by_block])
    entropies = parts.weights @ (1 + np.log(2 * np.pi / precisions)) / 2
    for axis, source, entropy in zip(space.axes, space.sources, entropies, strict=True):
        values = draws.points[~np.isnan(draws.points[:, source]), source]
        _, log_slopes = axis(values)
        typical[source] = np.sum(log_slopes) / max(len(values), 1) - entropy

    levels = space.levels
    by_slot = parts.weights @ (parts.chances * np.log(parts.chances))
    running = np.r_[0, np.cumsum(by_slot)]
    of_categories = np.diff(running[levels.starts])[: levels.n_categories]
    typical[levels.log_shares.sources] = of_categories + levels.log_shares(draws.points).mean(axis=0)
    return typical
