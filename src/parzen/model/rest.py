"""The training rows beyond a sample, as on a cluster.

A recipe searches on its sample. Whatever adds up over rows, such as level means, normal equations and kernel sums, also
gets the rest's part. So the sample's rows are held out of all the rows, in just the way that they are held out of a
table that is all at hand.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.model.distant_copies import near_copies_among
from parzen.model.parts import Parts, added
from parzen.tables.columns import level_counts
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.text.reader import places_among
from parzen.validation.groups import key_digests
from parzen.validation.holdout import Holdout
from parzen.validation.observations import Observations

_MOST_DEALT, _MOST_DEALT_VALUES = 100_000, 10_000_000  # no search has a use for more rows


@dataclass(frozen=True, eq=False)
class Part:
    """A stretch of the rest. Its arrays have an entry for each distinct row."""

    rows: Rows
    digests: Floats  # see `leave_digests`
    ids: Indices  # the sample's leave id that it leaves with, or one more than the last
    counts: Floats  # how much evidence it is
    targets: Floats  # as the network fits them: the mean of its given rows'
    variances: Floats  # about that mean, summed over the outputs

    def __sizeof__(self) -> int:
        return self.rows.__sizeof__() + self.targets.nbytes + 4 * self.counts.nbytes


class _Extent(NamedTuple):
    totals: Floats  # (classes,): weight
    n_parts: int
    n_given: int
    n_points: int
    related_weights: Floats  # (the sample's leave ids + 1,): the weight that leaves with each
    related_points: Floats  # the same, in distinct rows
    by_level: np.ndarray  # of objects: the `level_counts` of each column in use


class _Evidence(NamedTuple):
    n_observations: float
    squares: float  # of their targets, about the mean of each distinct row


@dataclass(frozen=True, eq=False)
class Rest:
    parts: Parts  # of `Part`
    extent: _Extent
    shrinkage: float  # turns the sample's counts into those that its rows have among all rows

    @classmethod
    def of(cls, others: Parts, rows: Rows, holdout: Holdout, observations: Observations, engine: Engine) -> Self:
        """`others` are of `Rows`. A row's copies among them leave with it, and share its evidence."""
        merged = holdout.rows
        ids = rows.by_distinct(merged.leave_ids[merged.merged_into])
        is_separate = rows.by_distinct(holdout.own[merged.merged_into]) > 0
        copies, ids_of_copies = near_copies_among(others, holdout, engine)
        digests = np.r_[leave_digests(rows)[~is_separate], key_digests(copies, np.arange(len(rows.schema.used)))]
        known, firsts = np.unique(digests, return_index=True)
        n_ids = int(merged.leave_ids.max()) + 1

        known_ids = np.r_[ids[~is_separate], ids_of_copies][firsts]
        parts = others.map(_part, rows.schema, known, np.append(known_ids, n_ids))
        extent = parts.merged(added, _extent, n_ids)
        if rows.leaves_groups:
            return cls(parts, extent, 1.0)
        sampled = np.bincount(merged.leave_ids, merged.weights)
        shares = sampled / (sampled + extent.related_weights[:-1])
        queried = np.unique(holdout.ids)
        return cls(parts, extent, float(np.average(shares[queried], weights=observations.counts[queried])))

    @cached_property
    def evidence(self) -> _Evidence:
        return self.parts.merged(added, _evidence)

    def related_sums(self) -> tuple[Floats, Floats]:
        """For each of the sample's leave ids, the counts that leave with it, and those times the targets."""
        sums = self.parts.merged(lambda *parts: sum(parts), _related_sums, len(self.extent.related_points))[:-1]
        return sums[:, 0], sums[:, 1:]

    @property
    def level_counts(self) -> dict[int, Floats]:
        """By the stored column, in weight."""
        return dict(enumerate(self.extent.by_level))

    @property
    def rows(self) -> Parts:
        return self.parts.map(getattr, "rows")

    def n_dealt(self, width: int) -> int:
        """About how many points of this width `dealt` gives. They take no more room than one stretch does."""
        n_unrelated = int(self.extent.related_points[-1])
        return min(n_unrelated // self.extent.n_parts, _MOST_DEALT, _MOST_DEALT_VALUES // width)

    def dealt(self, width: int) -> Parts:
        """`Rows` from every stretch, in one place, and no copies of the sample's. Their targets are followed by the
        network's.
        """
        step = math.ceil(self.extent.related_points[-1] / self.n_dealt(width))
        return self.parts.gathered(_joined, _dealt, step, len(self.extent.related_points) - 1)

    def discounted(self, effects: Floats, groups: Indices) -> Self:
        """Kish's 1 + (m - 1) r is `effects` for the sample's points, and more with the m of their whole groups."""
        others = np.bincount(groups)[groups] - 1
        correlation = np.sum(effects - 1) / max(others.sum(), 1)
        whole_effects = effects + correlation * self.extent.related_points[groups]
        return replace(self, shrinkage=float(np.sum(1 / whole_effects) / np.sum(1 / effects)))

    def with_targets(self, targets_of: Callable[[Rows], Floats], sample: Rows, counts: Floats) -> Self:
        """`targets_of` gives each given row's.

        A weight is worth as much evidence as in the sample, but none of n rows has over sqrt(n) times the mean.
        """
        worth = self.shrinkage * counts.sum() / sample.totals.sum()
        most = self.extent.totals.sum() / np.sqrt(self.extent.n_given)
        return replace(self, parts=self.parts.map(_with_targets, targets_of, worth, most))

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        """The same rows, with other derived values."""
        return replace(self, parts=self.parts.map(_changed, change))


def leave_digests(rows: Rows) -> Floats:
    """(distinct,): the same number for rows that leave together, wherever they are held."""
    if rows.groups is not None and rows.leaves_groups:
        return rows.by_distinct(rows.groups)
    return key_digests(rows.points, np.arange(len(rows.schema.used)))


def _part(rows: Rows, schema: Schema, known: Floats, ids: Indices) -> Part:
    rows = replace(rows, schema=schema, points=schema.with_derived(rows.points[:, : len(schema.used)]))
    digests = leave_digests(rows)
    return Part(rows, digests, ids[places_among(digests, known)], rows.weights, rows.targets, rows.scatter.sum(axis=1))


def _extent(part: Part, n_ids: int) -> _Extent:
    rows = part.rows
    related_weights = np.bincount(part.ids, rows.weights, n_ids + 1).astype(float)
    related_points = np.bincount(part.ids, minlength=n_ids + 1).astype(float)
    by_level = np.empty(len(rows.schema.used), object)
    for at, column in enumerate(rows.schema.used):
        by_level[at] = level_counts(column, rows.points[:, at], rows.weights) if column.levels else 0.0
    return _Extent(rows.totals, 1, len(rows.merged_into), len(rows.points), related_weights, related_points, by_level)


def _with_targets(part: Part, targets_of: Callable[[Rows], Floats], worth: float, most: float) -> Part:
    rows = part.rows
    counts = worth * rows.merged_sum(np.minimum(rows.given_weights, most))
    fitted = replace(rows, given_targets=targets_of(rows))
    return replace(part, counts=counts, targets=fitted.targets, variances=fitted.scatter.sum(axis=1))


def _dealt(part: Part, step: int, unrelated: int) -> Rows | None:
    rows = part.rows
    chosen = np.flatnonzero(part.ids == unrelated)[::step]
    if not len(chosen):
        return None
    weights, labels = rows.weights[chosen], rows.labels[chosen]
    targets = np.hstack([rows.targets[chosen], part.targets[chosen]])
    return Rows.of(rows.points[chosen], weights, labels, rows.n_classes, targets, rows.schema)


def _joined(*parts: Rows) -> Rows:
    return Rows.joined(parts)


def _related_sums(part: Part, n_ids: int) -> Floats:
    terms = part.counts, *(part.counts * part.targets.T)
    return np.column_stack([np.bincount(part.ids, each, n_ids) for each in terms]).astype(float)


def _evidence(part: Part) -> _Evidence:
    return _Evidence(float(part.counts.sum()), float(part.counts @ part.variances))


def _changed(part: Part, change: Callable[[Rows], Rows]) -> Part:
    return replace(part, rows=change(part.rows))
