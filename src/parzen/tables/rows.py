"""Training rows in a canonical form: identical ones merged, weightless ones dropped, and the rest sorted.

So an integer weight is the same as repeating a row, and the order of the user's table changes nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from parzen.checks import require, require_places, require_shape
from parzen.engine import Floats, Indices
from parzen.tables.columns import Column
from parzen.tables.schema import Schema
from parzen.tables.statistics import is_constant


@dataclass(frozen=True, eq=False)
class Rows:
    """Distinct (class, point) rows, and how the user's rows map onto them."""

    schema: Schema
    points: Floats  # (distinct, schema.width): stored values, sorted by class and then by value
    starts: Indices  # (classes + 1,); without labels there is one class
    point_ids: Indices  # (distinct,): the same number for the same point, whatever the class
    merged_into: Indices  # (given,): each user row's distinct row, or -1 if its weight is zero
    given_weights: Floats  # (given,)
    given_targets: Floats  # (given, targets)
    digests: Floats | None = None  # (given, identifiers): kept by partial fits, in case one turns out to be a category
    groups: Floats | None = None  # (given,): a number for each row's group. Rows of two groups are never merged.
    leaves_groups: bool = False  # whether a row is left out with its whole group

    def __sizeof__(self) -> int:
        """By which a cluster's worker knows when to spill them."""
        return self.points.nbytes + self.given_targets.nbytes + 5 * self.given_weights.nbytes

    def check(self) -> None:
        distinct = len(self.points)
        given = len(self.merged_into)
        self.schema.check_points(self.points)
        check_starts(self.starts, distinct)
        require_shape((distinct,), "the training rows", self.point_ids)
        require_shape((given,), "the training rows", self.given_weights)
        require(self.given_targets.shape[:-1] == (given,), "the targets do not match the rows")
        if self.digests is not None:
            require_shape((given, len(self.schema.identifiers)), "the identifiers", self.digests)
        if self.groups is not None or self.leaves_groups:
            require(self.groups is not None and self.groups.shape == (given,), "the groups do not match the rows")
        require_places(self.point_ids, max(distinct, 1), "a point's number")
        require_places(self.merged_into + 1, distinct + 1, "a row's number")
        require(np.sign(self.given_weights) == (self.merged_into >= 0), "the weights do not match the rows")
        require(self.weights > 0, "a row has no weight")

    @classmethod
    def of(
        cls,
        points: Floats,
        weights: Floats | None = None,
        labels: Indices | None = None,
        n_classes: int = 1,
        targets: Floats | None = None,
        schema: Schema | None = None,
    ) -> Self:
        """Without a schema, the points are plain numbers."""
        schema = schema or Schema.of_numbers(points.shape[1])
        weights = np.ones(len(points)) if weights is None else weights
        order, ids = _sorted_points(points, schema.used, np.flatnonzero(weights != 0))
        sorted_labels = np.zeros(len(order), np.intp) if labels is None else labels[order]
        if n_classes > 1:
            by_label = np.argsort(sorted_labels.astype(np.min_scalar_type(n_classes)), kind="stable")
            order = order[by_label]
            ids = ids[by_label]
            sorted_labels = sorted_labels[by_label]

        is_new = np.ones(len(ids), bool)
        is_new[1:] = (ids[1:] != ids[:-1]) | (sorted_labels[1:] != sorted_labels[:-1])
        merged_into = np.full(len(points), -1)
        if is_new.all():
            merged_into[order] = np.arange(len(order))
        else:
            merged_into[order] = np.cumsum(is_new) - 1
            order = order[is_new]
            ids = ids[is_new]
            sorted_labels = sorted_labels[is_new]

        starts = np.searchsorted(sorted_labels, np.arange(n_classes + 1))
        targets = np.empty((len(points), 0)) if targets is None else np.array(targets)
        distinct = np.ascontiguousarray(points.take(order, axis=0))
        return cls(schema, distinct, starts, ids, merged_into, np.array(weights), targets)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """As if the parts' tables had been given one after the other."""
        if len(parts) == 1:
            return parts[0]
        filled = [part for part in parts if len(part.points)]
        places_by_part = []
        first = 0
        for part in parts:
            places_by_part.append(np.where(part.merged_into < 0, 0, part.merged_into + first))
            first += len(part.points)
        places = np.concatenate(places_by_part)

        whole = cls.of(
            np.concatenate([part.points for part in filled])[places],
            np.concatenate([part.given_weights for part in parts]),
            np.concatenate([part.labels for part in filled])[places],
            parts[0].n_classes,
            np.concatenate([part.given_targets for part in parts]),
            parts[-1].schema,
        )
        if any(part.digests is not None for part in parts):
            whole = replace(whole, digests=np.concatenate([part.digests_or_gaps for part in parts]))
        groups = [part.groups for part in parts if part.groups is not None]
        return whole.in_groups(np.concatenate(groups), parts[0].leaves_groups) if groups else whole

    def without(self, is_left_out: np.ndarray) -> Self:
        """The same given rows, with no weight on those that are merged into these distinct rows."""
        return self.reweighted(self.given_weights * ~is_left_out[self.merged_into])

    def reweighted(self, weights: Floats) -> Self:
        """A given row that has no weight now must get none."""
        points = self.points[self.merged_into]
        rows = self.of(points, weights, self.given_labels, self.n_classes, self.given_targets, self.schema)
        rows = replace(rows, digests=self.digests)
        return rows if self.groups is None else rows.in_groups(self.groups, self.leaves_groups)

    def with_points(self, points: Floats, schema: Schema) -> Self:
        """The same given rows, with these points in place of the distinct ones. They have no groups yet."""
        given = points[self.merged_into]
        rows = self.of(given, self.given_weights, self.given_labels, self.n_classes, self.given_targets, schema)
        return replace(rows, digests=self.digests)

    def are_coded(self, codes: Floats) -> np.ndarray:
        """Whether each given target is among its own column of the `codes`."""
        is_code = np.zeros(self.given_targets.shape, bool)
        for code in codes:
            is_code |= self.given_targets == code
        return is_code

    def without_targets(self, codes: Floats) -> Self:
        """With no weight on the given rows whose targets are all among these codes, and a gap for any other such."""
        is_code = self.are_coded(codes)
        if not is_code.any():
            return self
        is_empty = np.all(is_code | np.isnan(self.given_targets), axis=1, keepdims=True)
        targets = np.where(is_code & ~is_empty, np.nan, self.given_targets)
        return replace(self, given_targets=targets).reweighted(np.where(is_empty.ravel(), 0, self.given_weights))

    def in_groups(self, groups: Floats, leave_whole: bool) -> Self:
        if not len(self.points):
            return replace(self, groups=groups, leaves_groups=leave_whole)
        keys = np.column_stack([self.point_ids[self.merged_into], groups])
        split = self.of(keys, self.given_weights, self.given_labels, self.n_classes, self.given_targets)
        places = split.by_distinct(self.merged_into)
        points = self.points if np.array_equal(places, np.arange(len(self.points))) else self.points[places]
        return replace(
            split, schema=self.schema, points=points, digests=self.digests, groups=groups, leaves_groups=leave_whole
        )

    def by_distinct(self, by_given_row: np.ndarray) -> np.ndarray:
        """The value of one given row of each distinct row."""
        found = np.empty(len(self.points) + 1, by_given_row.dtype)
        found[self.merged_into] = by_given_row
        return found[:-1]

    @cached_property
    def leave_ids(self) -> Indices:
        """(distinct,): the same number for rows that are left out together."""
        if self.groups is None or not self.leaves_groups:
            return self.point_ids
        return np.unique(self.by_distinct(self.groups), return_inverse=True)[1]

    @cached_property
    def n_varying(self) -> int:
        """The columns in use that are not constant."""
        values = np.nan_to_num(self.points[:, : len(self.schema.used)], nan=-1e300)
        is_flat = is_constant(values.min(axis=0), values.max(axis=0))
        return int(np.count_nonzero(~is_flat))

    def with_classes(self, places: Indices, n_classes: int) -> Self:
        """The same rows among more classes, where `places` (increasing) are the present ones' new numbers."""
        sizes = np.zeros(n_classes + 1, np.intp)
        sizes[places + 1] = np.diff(self.starts)
        return replace(self, starts=np.cumsum(sizes))

    @property
    def digests_or_gaps(self) -> Floats:
        if self.digests is None:
            return np.full((len(self.merged_into), len(self.schema.identifiers)), np.nan)
        return self.digests

    @property
    def n_classes(self) -> int:
        return len(self.starts) - 1

    def members(self, label: int) -> slice:
        return slice(self.starts[label], self.starts[label + 1])

    @cached_property
    def labels(self) -> Indices:
        return np.repeat(np.arange(self.n_classes), np.diff(self.starts))

    @property
    def given_labels(self) -> Indices:
        """Any class for a row without weight."""
        return np.append(self.labels, 0)[self.merged_into]

    @cached_property
    def weights(self) -> Floats:
        if len(self.points) == len(self.given_weights) > 0 and np.ptp(self.given_weights) == 0:
            return self.given_weights
        return self.merged_sum(self.given_weights)

    @cached_property
    def totals(self) -> Floats:
        """Each class's weight."""
        return np.array([each.sum() for each in np.split(self.weights, self.starts[1:-1])])

    @property
    def priors(self) -> Floats:
        return self.totals / self.totals.sum()

    @cached_property
    def targets(self) -> Floats:
        """Each distinct row's mean target: exactly the common value, where its copies agree."""
        means = np.empty((len(self.points) + 1, self.given_targets.shape[1]))
        means[self.merged_into] = self.given_targets
        for mean, given in zip(means.T, self.given_targets.T, strict=True):
            deviations = given - mean[self.merged_into]
            mean[:-1] += self.merged_sum(self.given_weights * deviations) / self.weights
        return means[:-1]

    @cached_property
    def scatter(self) -> Floats:
        """The variance of the targets merged into each distinct row."""
        squares = self.given_weights * (self.given_targets - self.targets[self.merged_into]).T ** 2
        by_target = [self.merged_sum(each) / self.weights for each in squares]
        return np.reshape(by_target, self.targets.shape[::-1]).T

    @property
    def target_range(self) -> Floats:
        """(2, targets): the lowest and the highest that have weight."""
        return range_of(self.given_targets[self.merged_into >= 0])

    def merged_sum(self, by_given_row: Floats) -> Floats:
        return np.bincount(self.merged_into + 1, by_given_row, len(self.points) + 1)[1:].astype(float)


def range_of(targets: Floats) -> Floats:
    return np.array([targets.min(axis=0, initial=np.inf), targets.max(axis=0, initial=-np.inf)])


def check_range(extremes: Floats, n_targets: int) -> None:
    require(extremes.shape == (2, n_targets) and (extremes[0] <= extremes[1]).all(), "the targets' range is not valid")


def check_starts(starts: Indices, count: int) -> None:
    """Where each class begins among `count` rows."""
    is_whole = starts.ndim == 1 and len(starts) > 1 and (starts[0], starts[-1]) == (0, count)
    require(is_whole and (np.diff(starts) >= 0).all(), "the classes do not match the training rows")


def _sorted_points(points: Floats, columns: Sequence[Column], order: Indices) -> tuple[Indices, Indices]:
    """Sort the rows `order` by their values, and number the runs of equal ones.

    Each column sorts only the rows still tied, so a continuous table needs one sort.
    """
    is_first = np.zeros(len(order) + 1, bool)
    is_first[[0, -1]] = True
    tied: Any = slice(0, len(order))  # at first all of them, which a slice takes without copying
    for at, column in enumerate(columns):
        rows = order[tied]
        if not len(rows):
            break
        keys = column.sort_keys(points[:, at][rows])
        if at == 0 and len(keys) == 1:
            by_value = _order_of(keys[0])
        else:
            by_value = np.lexsort((*reversed(keys), np.cumsum(is_first[tied])))
        order[tied] = rows[by_value]
        firsts = is_first[tied]
        for key in keys:
            values = key[by_value]
            firsts[1:] |= values[1:] != values[:-1]
        is_first[tied] = firsts
        tied = np.flatnonzero(~(is_first[:-1] & is_first[1:]))
    return order, np.cumsum(is_first[:-1]) - 1


def _order_of(values: Floats) -> Indices:
    """As `argsort`, in about half the time.

    NumPy sorts 16-bit keys by radix. Two of them place each value within the range, and leave a merge little to do.
    """
    above_lowest = values / 2 - values.min() / 2  # halved, so that the range cannot overflow
    places = (above_lowest / (above_lowest.max() or 1) * (2**32 - 1)).astype(np.uint32)
    low_bits = places.astype(np.uint16)
    high_bits = (places >> 16).astype(np.uint16)
    nearly = np.lexsort((low_bits, high_bits))
    return nearly.take(np.argsort(values.take(nearly), kind="stable"))
