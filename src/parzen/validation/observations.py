"""The training rows as independent points: each holds all copies, near copies and classes of one point."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from parzen.checks import require, require_places
from parzen.engine import Floats, Indices
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout, observation_counts


@dataclass(frozen=True, eq=False)
class Observations:
    """It holds no values. They come from any `Rows` whose given rows start with the same ones."""

    point_of_given: Indices  # -1 for a row without weight
    counts: Floats  # (points,): the effective number of observations at each

    @classmethod
    def of(cls, holdout: Holdout) -> Self:
        rows = holdout.rows
        point_of_given = np.where(rows.merged_into < 0, -1, rows.point_ids[rows.merged_into])
        by_row = observation_counts(rows.weights, holdout.own, rows.labels)
        return cls(point_of_given, np.bincount(rows.point_ids, by_row).astype(float))

    def check(self) -> None:
        require(self.counts.ndim == 1 and (self.counts > 0).all(), "a point has no observations")
        require_places(self.point_of_given + 1, len(self.counts) + 1, "an observation's point")
        every_point = np.arange(len(self.counts))
        require(np.isin(every_point, self.point_of_given), "a point has no row")

    @cached_property
    def given(self) -> Indices:
        """The positions of the given rows that are at a point."""
        return np.flatnonzero(self.point_of_given >= 0)

    def reordered(self, order: Indices) -> Self:
        numbers = np.r_[np.argsort(order), -1]
        return type(self)(numbers[self.point_of_given], self.counts[order])

    def points(self, rows: Rows) -> Floats:
        one_row = np.empty(len(self.counts), np.intp)
        one_row[self.point_of_given[self.given]] = rows.merged_into[self.given]
        return rows.points[one_row]

    def of_rows(self, rows: Rows) -> Indices:
        """Each distinct row's point, or -1 for one that came later."""
        found = np.full(len(rows.points), -1)
        found[rows.merged_into[self.given]] = self.point_of_given[self.given]
        return found

    def groups(self, rows: Rows) -> Indices | None:
        """Each point's, if the rows leave with their groups."""
        if not rows.leaves_groups:
            return None
        groups = np.empty(len(self.counts), np.intp)
        groups[self.point_of_given[self.given]] = rows.leave_ids[rows.merged_into[self.given]]
        return groups

    def shares(self, rows: Rows) -> Floats:
        """Each of the `given` rows' share of its point's weight."""
        points = self.point_of_given[self.given]
        weights = rows.given_weights[self.given]
        return weights / np.bincount(points, weights)[points]

    def means(self, rows: Rows, by_given: Floats) -> Floats:
        """(points, values) from (given rows, values): exactly the common value, where a point's rows agree."""
        points = self.point_of_given[self.given]
        shares = self.shares(rows)
        values = by_given[self.given]

        of_one_row = np.empty((len(self.counts), values.shape[1]))
        of_one_row[points] = values
        deviations = values - of_one_row[points]
        return of_one_row + np.column_stack([np.bincount(points, shares * column) for column in deviations.T])

    def class_shares(self, rows: Rows) -> Floats:
        """(points, classes)"""
        shares = np.zeros((len(self.counts), rows.n_classes))
        points = self.point_of_given[self.given]
        labels = rows.labels[rows.merged_into[self.given]]
        np.add.at(shares, (points, labels), rows.given_weights[self.given])
        return shares / shares.sum(axis=1, keepdims=True)
