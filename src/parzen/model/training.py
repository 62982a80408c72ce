"""The rows as the learned models work on them: with derived values, a holdout, and as independent points."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from parzen.engine import Engine, Floats
from parzen.model.constraints import UNCONSTRAINED, Constraints
from parzen.model.context import FitContext
from parzen.model.level_means import Outcomes, level_means
from parzen.model.parts import Parts
from parzen.model.rest import Rest, leave_digests
from parzen.model.variables import Variables
from parzen.tables.calendar import cycles_in
from parzen.tables.level_tables import KnownPoints
from parzen.tables.pairs import Pair
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.validation.holdout import Holdout, observations_in
from parzen.validation.observations import Observations

_CHECKED_FOR_NEAR_COPIES = 50_000
_FEWEST_QUERIES, _ROWS_PER_QUERY = 6000, 12


class Scatter(NamedTuple):
    """Of separate observations about their points' means, summed over the outputs. It is noise alone."""

    squares: float = 0.0
    freedom: float = 0.0


@dataclass(frozen=True, eq=False)
class Training:
    rows: Rows  # as the model will keep them
    holdout: Holdout  # for tuning and weighing the experts
    observations: Observations
    constraints: Constraints = UNCONSTRAINED
    rest: Rest | None = None  # if the rows are only a sample

    @classmethod
    def of(cls, rows: Rows, engine: Engine, rng: np.random.Generator, constraints: Constraints = UNCONSTRAINED) -> Self:
        training = cls.as_stored(_with_calendar(rows, constraints), engine, rng)
        return replace(training, constraints=constraints)

    @classmethod
    def as_stored(cls, rows: Rows, engine: Engine, rng: np.random.Generator) -> Self:
        """With only the derived values that the rows have already."""
        holdout = Holdout.of(rows, _CHECKED_FOR_NEAR_COPIES, rng, engine)
        n_queries = max(_FEWEST_QUERIES, len(rows.points) // _ROWS_PER_QUERY)
        return cls(rows, holdout.fewer(n_queries, rng), Observations.of(holdout))

    def beside(self, others: Parts | None, engine: Engine) -> Self:
        """As a sample of more rows, if there are any."""
        if others is None:
            return self
        return replace(self, rest=Rest.of(others, self.rows, self.holdout, self.observations, engine))

    def with_targets_for_rest(self, targets_of: Callable[[Rows], Floats]) -> Self:
        """`targets_of` gives any given rows' targets as the level means and the network take them."""
        if self.rest is None:
            return self
        return replace(self, rest=self.rest.with_targets(targets_of, self.rows, self.counts))

    @property
    def n_elsewhere(self) -> int:
        """The points that `searched_elsewhere` has, if they are more than these; and otherwise 0."""
        if self.rest is None or self.rows.leaves_groups:
            return 0
        count = self.rest.n_dealt(self.rows.schema.width)
        return count if count > len(self.counts) else 0

    def searched_elsewhere(
        self, search: Callable[["Training", Floats, FitContext], Any], rng: np.random.Generator
    ) -> Any:
        """`search(training, each point's targets, context)` on rows that are dealt from the rest."""
        assert self.rest is not None
        dealt = self.rest.dealt(self.rows.schema.width)
        growth = max(self.growth * len(self.counts) / self.n_elsewhere, 1)
        context = FitContext(dealt.engine, np.random.default_rng(rng.integers(2**63)), growth=growth)
        n_targets = self.rows.targets.shape[1]
        return dealt.merged(lambda found: found, _searched, search, n_targets, self.constraints, context)

    @property
    def totals(self) -> Floats:
        """Each class's weight, with the rest's."""
        return self.rows.totals if self.rest is None else self.rows.totals + self.rest.extent.totals

    @property
    def growth(self) -> float:
        """How many times more evidence all the rows are than these."""
        return 1.0 if self.rest is None else max(self.rest.shrinkage * self.totals.sum() / self.rows.totals.sum(), 1)

    @property
    def boosts(self) -> Floats:
        """(classes,): how many times its share of all the weight each has in these rows."""
        shares = self.totals / self.totals.sum()
        return np.divide(self.rows.priors, shares, out=np.ones_like(shares), where=self.rows.totals > 0)

    @property
    def fair_counts(self) -> Floats:
        """The holdout's `winnable_counts`, with each class at its share of all the weight."""
        return self.holdout.winnable_counts / self.boosts[self.holdout.labels]

    @cached_property
    def variables(self) -> Variables:
        groups = self.observations.groups(self.rows)
        further = {} if self.rest is None else self.rest.level_counts
        return Variables(self.rows.schema, self.points, self.counts, self.sizes, groups, self.constraints, further)

    @cached_property
    def points(self) -> Floats:
        return self.observations.points(self.holdout.rows)

    @property
    def counts(self) -> Floats:
        """(points,): how much evidence each is, in observations."""
        return self.observations.counts

    @cached_property
    def sizes(self) -> Floats:
        """(points,): how many separate observations each holds, whatever their weights."""
        rows, own = self.holdout.rows, self.holdout.own
        separate = np.where(own > 0, observations_in(rows.weights, own), 0)
        by_point = np.bincount(self.observations.of_rows(rows), separate)
        return np.maximum(by_point, 1)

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
        squares = counts @ variances[are_separate]
        freedom = np.maximum(counts - 1, 0).sum()
        return Scatter(float(squares), n_outputs * float(freedom))

    def discounted(self, factors: Floats) -> Self:
        """With each point's evidence multiplied by its factor."""
        holdout, observations = self.holdout, self.observations
        of_queries = factors[observations.of_rows(self.rows)[holdout.queries]]
        rest, groups = self.rest, self.variables.groups
        return replace(
            self,
            rest=rest if rest is None or groups is None else rest.discounted(1 / factors, groups),
            holdout=replace(holdout, counts=holdout.counts * of_queries),
            observations=replace(observations, counts=observations.counts * factors),
        )

    def with_level_means(self, targets: Floats, context: FitContext) -> Self:
        """`targets` has a row for each point. The rows get means from which their own targets are left out."""
        groups = self.variables.groups
        ids = np.arange(len(targets)) if groups is None else groups
        counts = self.counts
        if self.rest is not None:
            counts = self.rest.shrinkage * counts
            ids = np.empty(len(targets), np.intp)
            ids[self.observations.of_rows(self.rows)] = leave_digests(self.rows)
        outcomes = Outcomes(self.points, targets, counts, self.sizes, ids)
        means, cross_fitted = level_means(self.rows.schema, outcomes, self.rest, context, self.constraints.is_compact)
        if not means.tables:
            return self

        def means_of(rows: Rows) -> Floats:
            return cross_fitted[self.observations.of_rows(rows)]

        schema = replace(self.rows.schema, level_tables=means.tables)
        # Known points are training rows, and a jump at each would not be monotone.
        if self.has_separate_observations and self.constraints == UNCONSTRAINED:
            stored = self.rows.points[:, : len(schema.used)]
            schema = replace(schema, known_points=KnownPoints(stored, means_of(self.rows)))

        def extended(rows: Rows) -> Rows:
            return replace(rows, schema=schema, points=np.hstack([rows.points, means_of(rows)]))

        rest = None if self.rest is None else self.rest.changed(partial(means.extended, schema))
        return replace(self._changed(extended), rest=rest)

    def with_pairs(self, pairs: tuple[Pair, ...]) -> Self:
        schema = replace(self.rows.schema, pairs=pairs)

        def with_pairs(rows: Rows) -> Rows:
            return replace(rows, schema=schema, points=schema.with_pairs_inserted(rows.points))

        rest = None if self.rest is None else self.rest.changed(with_pairs)
        return replace(self._changed(with_pairs), rest=rest)

    def with_targets(self, given_targets: Floats) -> Self:
        return self._changed(lambda rows: replace(rows, given_targets=given_targets))

    def _changed(self, change: Callable[[Rows], Rows]) -> Self:
        rows = change(self.rows)
        has_near_copies = self.holdout.rows is not self.rows
        merged = change(self.holdout.rows) if has_near_copies else rows
        return replace(self, rows=rows, holdout=self.holdout.with_rows(merged))


def _searched(
    rows: Rows, search: Callable[..., Any], n_targets: int, constraints: Constraints, context: FitContext
) -> Any:
    context = deepcopy(context)  # a task that runs again must draw the same numbers
    own, fitted = np.split(rows.given_targets, [n_targets], axis=1)
    training = Training.as_stored(replace(rows, given_targets=own), context.engine, context.rng)
    return search(replace(training, constraints=constraints), training.observations.means(rows, fitted), context)


def _with_calendar(rows: Rows, constraints: Constraints) -> Rows:
    directions = constraints.directions_in(rows.schema)
    dates = [at for at, column in enumerate(rows.schema.used) if column.kind == "date" and not directions[at]]
    cycles = [cycle for at in dates for cycle in cycles_in(rows.points, at)]
    schema = Schema(rows.schema.columns, cycles=tuple(cycles))
    return replace(rows, schema=schema, points=schema.with_derived(rows.points))
