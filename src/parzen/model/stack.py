"""The fitted model: experts, their weights, and the training rows that they share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Generic, Self, TypeVar

import numpy as np

from parzen.checks import require, require_places, require_shape
from parzen.engine import Engine, Floats, Indices
from parzen.memo import once_per_model
from parzen.model.doubt import Doubt
from parzen.model.history import History
from parzen.model.interface import Expert, Influence, Partial, Sizes
from parzen.model.parts import Parts
from parzen.model.rest import Rest
from parzen.model.stand_ins import Filled, first_gaps
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.text.backlog import Backlog

Member = TypeVar("Member", bound=Expert)

_SMALL_BATCH = 2000


@dataclass(frozen=True, eq=False, kw_only=True)
class Stack(ABC, Generic[Member]):
    """Only `partials` reads the rows, so a stack without its shards can finish answers that were summed elsewhere."""

    experts: tuple[Member, ...]
    weights: Floats  # (experts,): they add up to 1
    schema: Schema
    shards: tuple[Rows, ...]  # consecutive stretches of the user's rows
    totals: Floats  # (classes,): weights over all shards
    weight_unit: float = 1.0  # the user's weights were divided by this
    seed: int = 0  # for the samples behind novelty, intervals and importances
    is_learned: bool  # and not of fixed widths or a rule, which partial fits keep
    history: History
    doubt: Doubt = field(default_factory=Doubt.none)
    stand_ins: Floats = field(default_factory=lambda: np.empty((0, 0)))  # see `stand_ins_for`, if it has any
    backlogs: tuple[Backlog, ...] = ()  # of text, from partial fits
    others: Parts | None = None  # further `Rows` on a cluster, while a sample of them is the only shard here

    @abstractmethod
    def combined(self, answers: list[Floats]) -> Floats:
        """The stack's answers from its experts'."""

    def factors(self, queries: Floats, answers: list[Floats], log_factors: Floats) -> Floats:
        """(experts, queries, classes): what an expert's weights on each class's rows count for in the whole."""
        return np.broadcast_to(self.weights[:, None, None], (len(answers), len(answers[0]), 1))

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The columns of an answer."""

    @property
    def n_targets(self) -> int:
        return 0

    @property
    def sharpness(self) -> float:
        """How far its answer moves when every expert's moves by 1."""
        return 1.0

    def check(self) -> None:
        require_shape((len(self.experts),), "the stack", self.weights)
        require((self.weights > 0).all() and np.isclose(self.weights.sum(), 1), "the experts' weights are not shares")
        is_total = self.totals.ndim == 1 and (self.totals >= 0).all() and self.totals.any()
        require(is_total and self.weight_unit > 0 and self.seed >= 0, "the weights' totals are not valid")
        require(self.stand_ins.shape[1:] in ((0,), (len(self.schema.used),)), "the stand-ins do not match the columns")
        sizes = Sizes(self.schema.width, len(self.totals), self.n_outputs, self.n_given)
        self.doubt.curves.encoding.check_columns(self.schema.width)
        require(self.doubt.shares.shape[1] in (1, self.n_targets), "the doubt does not match the targets")
        for expert in self.experts:
            expert.check_sizes(sizes)
        self.history.check_against(len(self.schema.used), self.n_targets)
        backlogged = np.array([backlog.column for backlog in self.backlogs], np.intp)
        require_places(backlogged, len(self.schema.columns), "a column of text")
        for shard in self.shards:
            self.check_shard(shard)
        require(not self.shards or self.adds_up([shard.totals for shard in self.shards]), "the totals are wrong")

    def check_shard(self, shard: Rows) -> None:
        require(shard.n_classes == len(self.totals), "the rows do not match the classes")
        require(shard.given_targets.shape[1] == self.n_targets, "the rows do not match the targets")

    def adds_up(self, totals_by_shard: list[Floats]) -> bool:
        return np.allclose(np.sum(totals_by_shard, axis=0), self.totals, rtol=1e-6, atol=0)

    @cached_property
    def priors(self) -> Floats:
        return self.totals / self.totals.sum()

    @cached_property
    def rows(self) -> Rows:
        """All shards as one."""
        return Rows.joined(self.shards)

    @property
    def n_given(self) -> int:
        """The rows of the user's tables, with or without weight."""
        return sum(len(shard.merged_into) for shard in self.shards)

    @property
    def partial_size(self) -> int:
        return sum(expert.partial_size for expert in self.experts)

    @cached_property
    def values_per_query(self) -> int:
        """About how many numbers are held for each query while it is answered."""
        return (
            self.schema.width
            + self.schema.plain.width
            + 4 * self.n_outputs
            + sum(each.values_per_query for each in self.experts)
        )

    @property
    def growth_to_refit(self) -> float:
        """A learned model is fitted afresh when it has this many times the rows."""
        return 1.25

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def answers(self, engine: Engine, queries: Floats, leave_out: Indices | None = None) -> Floats:
        if leave_out is not None or not self.has_first_gaps(queries).any():
            return self.finish(engine, self.partials(engine, queries, leave_out), queries)
        found = []
        for filled in self.filled_batches(queries):
            answers = self.finish(engine, self.partials(engine, filled.points), filled.points)
            found.append(self.averaged(answers, filled))
        return np.concatenate(found)

    def has_first_gaps(self, queries: Floats) -> np.ndarray:
        return np.asarray(first_gaps(queries, self.stand_ins).any(axis=1))

    def filled_batches(self, queries: Floats) -> Iterator[Filled]:
        """None is much larger than the queries themselves."""
        n_with_gaps = int(self.has_first_gaps(queries).sum())
        n_points = len(queries) + len(self.stand_ins) * n_with_gaps
        batch_size = max(len(queries), _SMALL_BATCH)
        for batch in np.array_split(queries, max(n_points // batch_size, 1)):
            yield Filled.of(batch, self.stand_ins, self.schema)

    def averaged(self, answers: Floats, filled: Filled) -> Floats:
        return filled.mean(answers)

    def finish(self, engine: Engine, partials: list[Partial], queries: Floats) -> Floats:
        return self.combined(self.by_expert(engine, partials, queries))

    def partials(self, engine: Engine, queries: Floats, leave_out: Indices | None = None) -> list[Partial]:
        """One for each expert, over the shards that are here, and any `others`."""
        by_shard = []
        for shard in self.shards:
            by_shard.append([expert.partial(engine, shard, queries, leave_out) for expert in self.experts])
        if self.others is not None:
            by_shard.append(_on_others(self).merged(merged, Stack.partials, self.others.engine, queries))
        return merged(*by_shard)

    def by_expert(self, engine: Engine, partials: list[Partial], queries: Floats) -> list[Floats]:
        pairs = zip(self.experts, partials, strict=True)
        return [expert.finish(engine, whole, queries, self.totals) for expert, whole in pairs]

    def influences(self, engine: Engine, queries: Floats, log_factors: Floats, scale: float = 1.0) -> list[Influence]:
        """The weights that each expert gives the rows. Together they add up to `scale`."""
        partials = self.partials(engine, queries)
        factors = self.factors(queries, self.by_expert(engine, partials, queries), log_factors)
        found = []
        for expert, whole, own in zip(self.experts, partials, factors, strict=True):
            found.append(expert.influence(engine, self.rows, queries, whole, scale * own))
        return [each for each in found if each is not None]

    def with_rows(self, rows: Rows) -> Self:
        """Shards merge only with ones near their own size, so a row is copied about log(rows) times."""
        shards = [*self.shards, rows]
        while len(shards) > 1 and len(shards[-2].merged_into) <= 2 * len(shards[-1].merged_into):
            shards[-2:] = [Rows.joined(shards[-2:])]
        history = self.history.after(rows, self.doubt(rows.points).max(axis=1) > 1) if self.is_learned else self.history
        return replace(
            self, schema=rows.schema, shards=tuple(shards), totals=self.totals + rows.totals, history=history
        )

    def with_rest(self, rest: Rest | None) -> Self:
        if rest is None:
            return self
        return replace(self, others=rest.rows, totals=self.totals + rest.extent.totals)

    def on(self, rows: Rows) -> Self:
        """With these as its only rows, for their partial results."""
        return replace(self, shards=(rows,), others=None)

    def widths(self, rows: Rows) -> Floats:
        """(classes, plain coordinates): the first expert's, summarised on these rows."""
        return self.experts[0].widths(rows)


def merged(*by_shard: list[Partial]) -> list[Partial]:
    """Each expert's partial result over several shards."""
    return [merged_parts(*parts) for parts in zip(*by_shard, strict=True)]


def merged_parts(*parts: Partial) -> Partial:
    return reduce(lambda whole, part: whole.merged(part), parts)


@once_per_model
def _on_others(stack: Stack) -> Parts:
    """Each stretch is kept with the experts, so that it is packed once."""
    assert stack.others is not None
    return stack.others.map(replace(stack, shards=(), others=None).on)
