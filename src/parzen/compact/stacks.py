"""The compact model's record: a stack of the network alone, with a summary in place of its rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parzen.checks import require
from parzen.compact.summary import Summary
from parzen.engine import Engine, Floats, Indices
from parzen.model.class_stack import ClassStack
from parzen.model.interface import Nothing, Partial
from parzen.model.stack import Stack
from parzen.network.expert import NetworkExpert
from parzen.tables.rows import Rows
from parzen.targets.stack import TargetStack


@dataclass(frozen=True, eq=False, kw_only=True)
class Compact(Stack):
    summary: Summary

    def check(self) -> None:
        is_alone = len(self.experts) == 1 and isinstance(self.experts[0], NetworkExpert)
        require(is_alone and not self.shards, "a compact model is a network alone")
        self.summary.check_sizes(self.schema, self.n_outputs)
        super().check()

    def partials(self, engine: Engine, queries: Floats, leave_out: Indices | None = None) -> list[Partial]:
        return [Nothing()]

    @cached_property
    def rows(self) -> Rows:
        """The prototypes, each under its commonest class."""
        summary = self.summary
        points = self.schema.with_derived(summary.prototypes)
        if self.n_targets:
            return Rows.of(points, summary.counts, targets=summary.outcomes, schema=self.schema)
        return Rows.of(points, summary.counts, summary.outcomes.argmax(axis=1), self.n_outputs, schema=self.schema)

    @property
    def n_given(self) -> int:
        return len(self.summary.counts)

    def p_values(self, queries: Floats) -> Floats:
        """No training row had a gap where training had none."""
        least = 1 / (1 + len(self.summary.scores))
        return np.where(self.has_first_gaps(queries), least, self.summary.p_values(queries))


@dataclass(frozen=True, eq=False, kw_only=True)
class CompactClassStack(Compact, ClassStack):
    pass


@dataclass(frozen=True, eq=False, kw_only=True)
class CompactTargetStack(Compact, TargetStack):
    def check(self) -> None:
        require(self.calibration is not None, "a compact model has no rows to calibrate on")
        super().check()
