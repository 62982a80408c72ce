"""The leave-one-out rule that every selector shares, on a bounded sample of queries.

A query leaves with its copies, exact or near. Separate observations at the same point stay. Where the rows say so, it
leaves with its whole group.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.tables.rows import Rows
from parzen.validation.near_copies import with_near_copies_merged
from parzen.validation.repeats import own_weights
from parzen.validation.sampling import stratified_sample

_CAPPING_ROUNDS = 30


class Residuals(NamedTuple):
    """Of single observations."""

    values: Floats  # (observations, targets)
    counts: Floats
    queries: Indices  # the holdout's query that each belongs to


@dataclass(frozen=True, eq=False)
class Holdout:
    """Queries drawn from `rows`. The engine leaves out each one's point; `remaining` is added back at distance 0."""

    rows: Rows
    own: Floats  # (distinct,): the weight that leaves with each row if its point stays, else 0
    queries: Indices  # (queries,): places in rows.points
    counts: Floats  # (queries,): the observations that each stands for, within the sample
    scatter: Floats  # (queries, targets): the variance of the targets merged into each

    @classmethod
    def of(cls, rows: Rows, limit: int, rng: np.random.Generator, engine: Engine, caps_weights: bool = True) -> Self:
        """Sums must be taken over the result's `rows`, in which near copies of the queries are merged.

        The papers' searches count every copy, and so do not cap the weights.
        """
        drawn, boosts = stratified_sample(rows.starts, limit, rng)
        boosts *= len(drawn) / len(rows.points)
        places = drawn
        if rows.groups is None:
            rows, places = with_near_copies_merged(rows, drawn, engine)
        queries, firsts = np.unique(places, return_index=True)
        own = np.zeros(len(rows.points)) if rows.leaves_groups else own_weights(rows)
        labels = rows.labels[queries] if caps_weights else None
        counts = observation_counts(rows.weights[queries], own[queries], labels)
        return cls(rows, own, queries, counts * boosts[firsts], rows.scatter[queries])

    def fewer(self, limit: int, rng: np.random.Generator) -> Self:
        """About `limit` of the queries."""
        chosen, boosts = stratified_sample(np.searchsorted(self.queries, self.rows.starts), limit, rng)
        counts = self.counts[chosen] * boosts * len(chosen) / len(self.queries)
        return replace(self, queries=self.queries[chosen], counts=counts, scatter=self.scatter[chosen])

    def with_rows(self, rows: Rows) -> Self:
        """The same rows, with other targets or derived values."""
        return replace(self, rows=rows, scatter=rows.scatter[self.queries])

    def alone(self) -> Self:
        """The queries against only each other, with the classes' shares kept."""
        rows, queries = self.rows, self.queries
        if len(queries) == len(rows.points):
            return self
        labels = rows.labels[queries]
        sampled_totals = np.bincount(labels, rows.weights[queries], rows.n_classes)
        boosts = (rows.totals / np.maximum(sampled_totals, 1e-300))[labels]

        every = np.arange(len(queries))
        starts = np.searchsorted(queries, rows.starts)
        weights = rows.weights[queries] * boosts
        groups = None if rows.groups is None else self.ids.astype(float)
        sample = Rows(rows.schema, self.points, starts, rows.point_ids[queries], every, weights, self.targets)
        sample = replace(sample, groups=groups, leaves_groups=rows.leaves_groups)
        return type(self)(sample, self.own[queries] * boosts, every, self.counts, self.scatter)

    @cached_property
    def points(self) -> Floats:
        return self.rows.points[self.queries]

    @cached_property
    def labels(self) -> Indices:
        return self.rows.labels[self.queries]

    @cached_property
    def targets(self) -> Floats:
        return self.rows.targets[self.queries]

    @cached_property
    def ids(self) -> Indices:
        """(queries,): what each leaves out, among `rows.leave_ids`."""
        return self.rows.leave_ids[self.queries]

    @cached_property
    def rows_at_point(self) -> Indices:
        """(queries, classes): each class's row at the query's point, or -1."""
        found = np.full((len(self.queries), self.rows.n_classes), -1)
        own_ids = self.rows.point_ids[self.queries]
        for label in np.flatnonzero(np.diff(self.rows.starts)).tolist():
            ids = self.rows.point_ids[self.rows.members(label)]
            place = np.minimum(np.searchsorted(ids, own_ids), len(ids) - 1)
            found[:, label] = np.where(ids[place] == own_ids, self.rows.starts[label] + place, -1)
        return found

    @cached_property
    def _weights_at_point(self) -> Floats:
        return np.where(self.rows_at_point >= 0, self.rows.weights[self.rows_at_point], 0.0)

    @cached_property
    def remaining(self) -> Floats:
        """(queries, classes): the weight at the query's point that is other observations."""
        own = self.own[self.queries]
        weights = np.where(own[:, None] > 0, self._weights_at_point, 0.0)
        weights[np.arange(len(own)), self.labels] -= own
        return np.where(weights > 1e-9 * own[:, None], weights, 0.0)

    @cached_property
    def log_remaining(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.remaining)

    @cached_property
    def left_out(self) -> Floats:
        """(queries,): the weight that leaves with the query."""
        if self.rows.leaves_groups:
            return np.bincount(self.rows.leave_ids, self.rows.weights)[self.ids].astype(float)
        return self._weights_at_point.sum(axis=1) - self.remaining.sum(axis=1)

    @cached_property
    def staying(self) -> Floats:
        """(queries,): the weight that is left without the query."""
        return np.maximum(self.rows.totals.sum() - self.left_out, 1e-300)

    @property
    def winnable_counts(self) -> Floats:
        """The counts; but none for a class of one observation, which can only ever be wrong when left out."""
        class_sizes = np.diff(self.rows.starts)[self.labels]
        remaining_of_class = self.remaining[np.arange(len(self.labels)), self.labels]
        return np.where((class_sizes > 1) | (remaining_of_class > 0), self.counts, 0)

    @cached_property
    def trust(self) -> Floats:
        """(queries,): the share of the rows that are queries, times the share of its weight that is evidence."""
        weights = self.rows.weights
        truncated = _truncated(weights, observations_in(weights, self.own))
        return len(self.queries) / len(weights) * (truncated / weights)[self.queries]

    def residuals(self, predictions: Floats, leverage: Floats, limit: int, rng: np.random.Generator) -> Residuals:
        """mean - prediction + (y - mean)(1 + leverage) for up to `limit` single observations y.

        Held-out predictions are of a point's mean target, and taking one observation out moves that mean away from it.
        """
        rows = self.rows
        query_of = np.full(len(rows.points) + 1, -1)
        query_of[self.queries] = np.arange(len(self.queries))
        given = query_of[rows.merged_into]
        weights = np.where(given >= 0, rows.given_weights, 0.0)
        merged = Rows.of(np.column_stack([given, rows.given_targets]), weights)

        chosen, _ = stratified_sample(merged.starts, limit, rng)
        queries = merged.points[chosen, 0].astype(np.intp)
        counts = merged.weights[chosen] * (self.counts / rows.weights[self.queries])[queries]
        deviations = merged.points[chosen, 1:] - self.targets[queries]
        values = (self.targets - predictions)[queries] + deviations * (1 + leverage[queries, None])
        return Residuals(values, counts, queries)


def observation_counts(weights: Floats, own: Floats, labels: Indices | None) -> Floats:
    """They follow the distinct rows' weights, and add up to Kish's effective number of observations.

    With `labels`, a giant weight is truncated, and the rest of its class makes up the total.
    """
    observations = observations_in(weights, own)
    weights = weights / weights.max()
    if labels is not None:
        truncated = _truncated(weights, observations)
        weights = truncated * np.bincount(labels, weights)[labels] / np.bincount(labels, truncated)[labels]
    return weights * weights.sum() / np.sum(weights**2 / observations)


def observations_in(weights: Floats, own: Floats) -> Floats:
    """Of each distinct row. Copies are one."""
    return weights / np.where(own > 0, own, weights)


def observations_of(rows: Rows) -> Floats:
    """The same, where the rows' own weights are not at hand."""
    return observations_in(rows.weights, own_weights(rows))


def _truncated(weights: Floats, observations: Floats) -> Floats:
    """None of n observations has over sqrt(n) times the mean that results: truncated importance sampling.

    A tier of heavy rows keeps its weight, but one or two cannot be all the evidence.
    """
    truncated = weights
    for _ in range(_CAPPING_ROUNDS):
        most = observations * truncated.sum() / np.sqrt(observations.sum())
        if (truncated <= most).all():
            break
        truncated = np.minimum(weights, most)
    return truncated
