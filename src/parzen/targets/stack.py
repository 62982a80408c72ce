"""A regressor's fitted model: how it pools its experts, and where its predictions may lie."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from parzen.checks import require, require_places, require_shape
from parzen.engine import Engine, Floats, Indices
from parzen.model.doubt import Doubt
from parzen.model.interface import Expert, Partial
from parzen.model.stack import Stack
from parzen.tables.codes import are_codes
from parzen.tables.rows import Rows, check_range
from parzen.targets.errors import Errors
from parzen.targets.warp import Warp

_SHORT, _GROWTH_WHEN_SHORT = 100, 1.02
_TREND_REACH = 0.5  # of the targets' range, beyond each of its ends


class Extremes(NamedTuple):
    """The given rows whose stored targets are estimates. The next fit judges them afresh."""

    rows: Indices
    targets: Floats  # (rows, targets): as they were given

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.intp), np.empty((0, 0)))


class Calibration(NamedTuple):
    """What the quantiles need."""

    errors: tuple[Errors, ...]  # one for each target
    doubt: Doubt
    warps: tuple[Warp, ...]  # the scales that the doubt is on

    def check_sizes(self, n_columns: int, n_targets: int) -> None:
        is_matched = len(self.errors) == len(self.warps) == n_targets and self.doubt.shares.shape[1] in (1, n_targets)
        require(is_matched, "the calibration does not match the targets")
        self.doubt.curves.encoding.check_columns(n_columns)
        for errors in self.errors:
            errors.sizes.units.check_columns(n_columns + 2)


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
    target_codes: Floats = field(default_factory=lambda: np.empty((0, 0)))  # (codes, targets): they are gaps
    calibration: Calibration | None = None  # fixed widths have one only from their first interval

    def check(self) -> None:
        check_range(self.target_range, max(self.target_range.shape[-1], 1))
        check_range(self.edges, self.n_targets)
        require_shape((self.n_targets,), "the level", *self.level)
        if self.extremes.rows.size:
            require_shape((self.extremes.rows.size, self.n_targets), "the extreme targets", self.extremes.targets)
            require_places(self.extremes.rows, self.n_given or self.history.n_fitted, "an extreme row")
        if len(self.target_codes):
            require(self.target_codes.shape[1:] == (self.n_targets,), "the codes do not match the targets")
        if self.calibration is not None:
            self.calibration.check_sizes(self.schema.width, self.n_targets)
        super().check()

    @property
    def n_targets(self) -> int:
        return self.target_range.shape[1]

    @property
    def n_outputs(self) -> int:
        return self.n_targets

    @property
    def by_target(self) -> tuple["TargetStack", ...]:
        """The stacks that answer for the targets, in order. Usually this one does for all."""
        return (self,)

    @property
    def growth_to_refit(self) -> float:
        """A short table's process takes no rows in, and is quickly fitted again."""
        return _GROWTH_WHEN_SHORT if self.history.n_fitted < _SHORT else super().growth_to_refit

    @property
    def coded_rows(self) -> Indices:
        """The positions of the given rows whose target is a code."""
        are_coded = [shard.are_coded(self.target_codes).any(axis=1) for shard in self.shards]
        return np.flatnonzero(np.concatenate([[], *are_coded]))

    def has_new_codes(self, rows: Rows) -> bool:
        """Whether some target of these later rows looks like a code that the fit did not meet."""
        targets = np.where(rows.are_coded(self.target_codes), np.nan, rows.given_targets)
        return any(are_codes(*each).any() for each in zip(targets.T, *self.target_range, strict=True))

    @property
    def targets_as_given(self) -> Floats:
        """With the extreme ones too, which the rows hold only as they were fitted."""
        targets = self.rows.given_targets.copy()
        if len(self.extremes.rows):
            targets[self.extremes.rows] = self.extremes.targets
        return targets

    def by_expert(self, engine: Engine, partials: list[Partial], queries: Floats) -> list[Floats]:
        """Where there is doubt, an average has nothing to go on, and takes on the answer of the last expert."""
        *others, last = super().by_expert(engine, partials, queries)
        if not self._has_fading:
            return [*others, last]
        fading = self._fading(queries)
        trend = last.clip(*self.target_range)
        pairs = zip(self.experts, others, strict=False)
        return [*(each if expert.follows_trends else each + fading * (trend - each) for expert, each in pairs), last]

    def factors(self, queries: Floats, answers: list[Floats], log_factors: Floats) -> Floats:
        kept = 1 - self._fading(queries).mean(axis=1, keepdims=True)
        pairs = zip(self.experts[:-1], self.weights, strict=False)
        others = [weight * (np.ones_like(kept) if expert.follows_trends else kept) for expert, weight in pairs]
        return np.array([*others, np.ones_like(kept) - sum(others)])

    @cached_property
    def _has_fading(self) -> bool:
        return bool(self.doubt.curves.width) and not all(expert.follows_trends for expert in self.experts)

    def _fading(self, queries: Floats) -> Floats:
        """doubt / (doubt + noise)"""
        doubts = self.doubt(queries)
        return doubts / (doubts + 1)

    def combined(self, answers: list[Floats]) -> Floats:
        """sum_e weight_e f_e, held to the targets' range; and all that a trend goes beyond it."""
        mean, beyond, of_trends = np.zeros_like(answers[0]), np.zeros_like(answers[0]), 0.0
        for expert, weight, each in zip(self.experts, self.weights, answers, strict=True):
            inside = each.clip(*self.target_range) if expert.follows_trends else each
            mean += weight * inside
            beyond += weight * (each - inside)
            of_trends += weight * expert.follows_trends
        pooled = mean.clip(*self.target_range) + beyond / (of_trends or 1)
        return (self.level.factors * pooled + self.level.offsets).clip(*self.edges)

    def with_rows(self, rows: Rows) -> Self:
        rows = rows.without_targets(self.target_codes)
        edges = joined_ranges([self.edges, rows.target_range])
        target_range = joined_ranges([self.target_range, rows.target_range])
        return replace(super().with_rows(rows), target_range=target_range, edges=edges)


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
