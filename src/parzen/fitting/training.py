"""The rows as the learned recipes work on them: with derived values, a holdout, and as independent points."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.fitting.evidence import Scatter
from parzen.fitting.level_means import level_tables
from parzen.fitting.relatedness import worths
from parzen.fitting.variables import Variables
from parzen.tables.calendar import cycles_in
from parzen.tables.level_tables import KnownPoints
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.validation.holdout import Holdout, observations_in
from parzen.validation.observations import Observations

_CHECKED_FOR_NEAR_COPIES = 50_000
_FEWEST_QUERIES, _ROWS_PER_QUERY = 6000, 12


@dataclass(frozen=True, eq=False)
class Training:
    rows: Rows  # as the model will keep them
    holdout: Holdout  # for tuning and weighing the experts
    observations: Observations

    @classmethod
    def of(cls, rows: Rows, engine: Engine, rng: np.random.Generator) -> Self:
        dates = [at for at, column in enumerate(rows.schema.used) if column.kind == "date"]
        schema = Schema(rows.schema.columns, cycles=tuple(each for at in dates for each in cycles_in(rows.points, at)))
        rows = replace(rows, schema=schema, points=schema.with_derived(rows.points))
        holdout = Holdout.of(rows, _CHECKED_FOR_NEAR_COPIES, rng, engine)
        n_queries = max(_FEWEST_QUERIES, len(rows.points) // _ROWS_PER_QUERY)
        training = cls(rows, holdout.fewer(n_queries, rng), Observations.of(holdout))
        groups = training.variables.groups
        return training if groups is None else training._discounted(engine, groups)

    def _discounted(self, engine: Engine, groups: Indices) -> Self:
        """With related rows counted as the fewer independent ones that they are worth."""
        rows, holdout, observations = self.rows, self.holdout, self.observations
        responses = (
            observations.class_shares(rows) if rows.n_classes > 1 else observations.means(rows, rows.given_targets)
        )
        each = worths(engine, self.variables, responses, groups)
        holdout = replace(holdout, counts=holdout.counts * each[observations.of_rows(rows)[holdout.queries]])
        return type(self)(rows, holdout, replace(observations, counts=observations.counts * each))

    @cached_property
    def variables(self) -> Variables:
        return Variables(self.rows.schema, self.points, self.counts, self.sizes, self.observations.groups(self.rows))

    @cached_property
    def points(self) -> Floats:
        return self.observations.points(self.holdout.rows)

    @property
    def counts(self) -> Floats:
        return self.observations.counts

    @cached_property
    def sizes(self) -> Floats:
        """(points,): how many separate observations each holds, whatever their weights."""
        rows = self.holdout.rows
        points = self.observations.of_rows(rows)
        separate = observations_in(rows.weights, self.holdout.own) * (self.holdout.own > 0)
        return np.maximum(np.bincount(points, separate), 1)

    @property
    def has_separate_observations(self) -> bool:
        """Whether a query is likely to meet training rows at its very point."""
        is_shared = self.holdout.remaining.any(axis=1)
        return bool(self.holdout.counts @ is_shared > 0.1 * self.holdout.counts.sum())

    def scatter(self, variances: Floats, n_outputs: int) -> Scatter:
        """`variances` are of the targets at each point, summed over the outputs. Among copies they tell nothing."""
        are_separate = np.zeros(len(self.counts), bool)
        are_separate[self.observations.of_rows(self.holdout.rows)] = self.holdout.own > 0
        counts = self.counts[are_separate]
        return Scatter(float(counts @ variances[are_separate]), n_outputs * float(np.sum((counts - 1).clip(0))))

    def with_level_means(self, targets: Floats, rng: np.random.Generator) -> Self:
        """`targets` has a row for each point. The rows get means from which their own targets are left out."""
        ids = np.arange(len(targets)) if self.variables.groups is None else self.variables.groups
        tables, cross_fitted = level_tables(self.rows.schema, self.points, targets, self.counts, ids, rng)
        if not tables:
            return self
        schema = replace(self.rows.schema, level_tables=tables)
        if self.has_separate_observations:
            points = self.rows.points[:, : len(schema.used)]
            known = KnownPoints(points, cross_fitted[self.observations.of_rows(self.rows)])
            schema = replace(schema, known_points=known)

        def extended(rows: Rows) -> Rows:
            points = np.hstack([rows.points, cross_fitted[self.observations.of_rows(rows)]])
            return replace(rows, schema=schema, points=points)

        return self._changed(extended)

    def with_targets(self, given_targets: Floats) -> Self:
        return self._changed(lambda rows: replace(rows, given_targets=given_targets))

    def _changed(self, change: Callable[[Rows], Rows]) -> Self:
        rows = change(self.rows)
        merged = rows if self.holdout.rows is self.rows else change(self.holdout.rows)
        return type(self)(rows, self.holdout.with_rows(merged), self.observations)
