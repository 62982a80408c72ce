"""A regressor's fitted model: how it pools its experts, and where its predictions may lie."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from parzen.checks import require, require_places, require_shape
from parzen.engine import Engine, Floats, Indices
from parzen.model.interface import Expert, Partial
from parzen.model.stack import Stack
from parzen.tables.rows import Rows, check_range
from parzen.validation.later import Timeline

_TREND_REACH = 0.5  # of the targets' range, beyond each of its ends
_FADING_SPAN = 0.01  # of the dates


class Extremes(NamedTuple):
    """The given rows whose stored targets are estimates. The next fit judges them afresh."""

    rows: Indices
    targets: Floats  # (rows, targets): as they were given

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.intp), np.empty((0, 0)))


class Level(NamedTuple):
    """A last correction to the predictions of each target, which puts their mean right."""

    factors: Floats
    offsets: Floats

    @classmethod
    def unchanged(cls, n_targets: int) -> Self:
        return cls(np.ones(n_targets), np.zeros(n_targets))


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetStack(Stack[Expert]):
    target_range: Floats  # (2, targets): the lowest and the highest
    edges: Floats  # (2, targets): no prediction or quantile passes these, which may be infinite
    level: Level
    extremes: Extremes = field(default_factory=Extremes.none)
    target_codes: Floats = field(default_factory=lambda: np.empty(0))  # a row with one of these has no weight
    timeline: Timeline | None = None

    def check(self) -> None:
        require(self.timeline is None or 0 <= self.timeline.source < len(self.schema.used), "the dates are unknown")
        check_range(self.target_range, max(self.target_range.shape[-1], 1))
        check_range(self.edges, self.n_targets)
        require_shape((self.n_targets,), "the level", *self.level)
        if self.extremes.rows.size:
            require_shape((self.extremes.rows.size, self.n_targets), "the extreme targets", self.extremes.targets)
            require_places(self.extremes.rows, self.n_given or self.history.n_fitted, "an extreme row")
        super().check()

    @property
    def n_targets(self) -> int:
        return self.target_range.shape[1]

    @property
    def n_outputs(self) -> int:
        return self.n_targets

    @property
    def coded_rows(self) -> Indices:
        """The positions of the given rows whose target is a code."""
        are_coded = [np.isin(shard.given_targets, self.target_codes).any(axis=1) for shard in self.shards]
        return np.flatnonzero(np.concatenate([[], *are_coded]))

    @property
    def targets_as_given(self) -> Floats:
        """With the extreme ones too, which the rows hold only as they were fitted."""
        targets = self.rows.given_targets.copy()
        if len(self.extremes.rows):
            targets[self.extremes.rows] = self.extremes.targets
        return targets

    def by_expert(self, engine: Engine, partials: list[Partial], queries: Floats) -> list[Floats]:
        """Past the last date an average has nothing to go on, and takes on the answer of the trend."""
        *others, trend = super().by_expert(engine, partials, queries)
        fading = self._fading(queries)
        return [*(each + fading * (trend.clip(*self.target_range) - each) for each in others), trend]

    def factors(self, queries: Floats, answers: list[Floats], log_factors: Floats) -> Floats:
        others = self.weights[:-1, None, None] * (1 - self._fading(queries))
        return np.concatenate([others, 1 - others.sum(axis=0, keepdims=True)])

    def _fading(self, queries: Floats) -> Floats:
        """(queries, 1): from 0 at the last date to 1, if the last expert follows trends."""
        if self.timeline is None or not self.experts[-1].follows_trends:
            return np.zeros((len(queries), 1))
        return np.minimum(self.timeline.horizons(queries) / _FADING_SPAN, 1)[:, None]

    def combined(self, answers: list[Floats]) -> Floats:
        """sum_e weight_e f_e, held to the targets' range; and all that a trend goes beyond it."""
        mean, beyond = np.zeros((2, *answers[0].shape))
        for expert, weight, each in zip(self.experts, self.weights, answers, strict=True):
            inside = each.clip(*self.target_range) if expert.follows_trends else each
            mean, beyond = mean + weight * inside, beyond + (each - inside)
        pooled = mean.clip(*self.target_range) + beyond
        return (self.level.factors * pooled + self.level.offsets).clip(*self.edges)

    def with_rows(self, rows: Rows) -> Self:
        rows = rows.without_targets(self.target_codes)
        edges = joined_ranges([self.edges, rows.target_range])
        target_range = joined_ranges([self.target_range, rows.target_range])
        timeline = self.timeline and self.timeline.including(rows.points)
        return replace(super().with_rows(rows), target_range=target_range, edges=edges, timeline=timeline)


def joined_ranges(ranges: list[Floats]) -> Floats:
    lowest, highest = zip(*ranges, strict=True)
    return np.array([np.min(lowest, axis=0), np.max(highest, axis=0)])


def open_edges(target_range: Floats) -> Floats:
    """None, but that a target that was never negative stays so."""
    lowest = np.where(target_range[0] >= 0, 0, -np.inf)
    return np.array([lowest, np.full_like(lowest, np.inf)])


def trend_limits(target_range: Floats) -> Floats:
    """(2, targets): how far a trend is followed."""
    low, high = target_range
    reach = _TREND_REACH * (high - low)
    return np.array([low - reach, high + reach]).clip(*open_edges(target_range))
