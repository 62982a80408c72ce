"""Several targets of which some have gaps. Each has a model of its own, on the rows that have it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from parzen.checks import require, require_places
from parzen.engine import Engine, Floats, Indices
from parzen.model.interface import Expert, HeldOut, Influence, Nothing, Sizes
from parzen.tables.rows import Rows
from parzen.targets.stack import TargetStack
from parzen.validation.holdout import Holdout


@dataclass(frozen=True, eq=False)
class SeparateTargets(Expert):
    """The only expert of its stack, whose own rows hold a stand-in for each gap."""

    stacks: tuple[TargetStack, ...]

    def check_sizes(self, sizes: Sizes) -> None:
        require(len(self.stacks) == sizes.outputs, "the models do not match the targets")
        for stack in self.stacks:
            is_matched = stack.n_targets == 1 and len(stack.schema.used) == sizes.columns
            require(is_matched and stack.n_given == sizes.given, "a target's model does not match the table")

    @property
    def follows_trends(self) -> bool:
        return True

    @property
    def values_per_query(self) -> int:
        return max(stack.values_per_query for stack in self.stacks)

    def partial(self, engine: Engine, shard: Rows, queries: Floats, leave_out: Indices | None = None) -> Nothing:
        return Nothing()

    def finish(self, engine: Engine, whole: Nothing, queries: Floats, totals: Floats) -> Floats:
        return np.hstack([stack.answers(engine, stack.schema.with_derived(queries)) for stack in self.stacks])

    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        raise TypeError("Each target's own model has the held-out answers.")

    def influence(self, engine: Engine, rows: Rows, queries: Floats, whole: Any, factors: Floats) -> Influence:
        """The mean over the targets."""
        parts = []
        for stack in self.stacks:
            points = stack.schema.with_derived(queries)
            parts += stack.influences(engine, points, np.zeros(1), 1 / len(self.stacks))
        return _Sum(parts)

    def influence_size(self, rows: Rows) -> int:
        return sum(expert.influence_size(stack.rows) for stack in self.stacks for expert in stack.experts)


class _Sum(NamedTuple):
    parts: list[Influence]

    def leading(self, count: int) -> tuple[Indices, Floats]:
        rows, bounds = zip(*(part.leading(count) for part in self.parts), strict=True)
        return np.hstack(rows), np.sum(bounds, axis=0)

    def of_rows(self, positions: Indices) -> Floats:
        return np.sum([part.of_rows(positions) for part in self.parts], axis=0)

    def only(self, queries: Indices) -> "_Sum":
        return _Sum([part.only(queries) for part in self.parts])

    def in_full(self) -> "_Sum":
        return _Sum([part.in_full() for part in self.parts])


@dataclass(frozen=True, eq=False, kw_only=True)
class SeparateStack(TargetStack):
    gaps: Indices  # (gaps,): their places in the flattened table of given targets

    def check(self) -> None:
        require([type(expert) for expert in self.experts] == [SeparateTargets], "the targets are not separate")
        require_places(self.gaps, self.n_given * self.n_targets, "a gap in the targets")
        super().check()

    @property
    def by_target(self) -> tuple[TargetStack, ...]:
        (expert,) = self.experts
        assert isinstance(expert, SeparateTargets)
        return expert.stacks

    @property
    def targets_as_given(self) -> Floats:
        targets = super().targets_as_given
        targets.flat[self.gaps] = np.nan
        return targets

    def with_rows(self, rows: Rows) -> Self:
        rows = rows.without_targets(self.target_codes)
        stacks = []
        for at, stack in enumerate(self.by_target):
            own = of_one_target(rows, at)
            schema = replace(stack.schema, columns=rows.schema.columns)
            stacks.append(stack.with_rows(replace(own, schema=schema, points=schema.with_derived(own.points))))
        gaps = np.r_[self.gaps, self.n_given * self.n_targets + np.flatnonzero(np.isnan(rows.given_targets))]
        return replace(
            super().with_rows(without_gaps(rows, stacks)), experts=(SeparateTargets(tuple(stacks)),), gaps=gaps
        )


def of_one_target(rows: Rows, at: int) -> Rows:
    """With no weight on the rows that lack it."""
    targets = rows.given_targets[:, [at]]
    own = replace(rows, given_targets=np.nan_to_num(targets), digests=None)
    return own.reweighted(np.where(np.isnan(targets[:, 0]), 0, rows.given_weights))


def without_gaps(rows: Rows, stacks: list[TargetStack]) -> Rows:
    """Each takes the middle of its target's range. No answer depends on that."""
    middles = [stack.target_range.mean() for stack in stacks]
    return replace(rows, given_targets=np.where(np.isnan(rows.given_targets), middles, rows.given_targets))
