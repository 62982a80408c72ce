"""The weight that training rows have in an answer by way of their levels' mean targets.

A point r of count c_r raises its level's mean m for the query. It also does so for the level's other points p, whose
residuals fall, and those have direct weights w_p in the answer. So, for a level of n observations, r gains

    (d answer / d m) c_r (1 / (n + k) - sum_p w_p / (n + k - c_p)).

A mean is centred, so what a level's points gain, all points together lose.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.model.members import counted_within
from parzen.tables.level_tables import LevelTable
from parzen.tables.schema import Schema

_STEP = 0.25  # in standard deviations: wide enough to pass over the kinks of single ramps
_SAMPLED, _MOST_SAMPLED, _RARE = 300, 64, 64  # see `QueryLevels.sample`


@dataclass(frozen=True, eq=False)
class LevelIndex:
    """The points of each level. Levels are numbered through all tables, and a last one is for those that none has."""

    counts: Floats  # (points,)
    is_single: np.ndarray  # (entries,): whether each is of one category, and not a pair
    levels: Indices  # (points, entries)
    order: Indices  # the points, level by level
    starts: Indices  # (levels + 1,): in that order
    totals: Floats  # (levels,): n
    padded: Floats  # (levels,): n + k
    steps: Floats  # for each value of a point: how far it is moved to find a slope

    @classmethod
    def of(cls, schema: Schema, points: Floats, counts: Floats) -> Self:
        reliabilities = np.concatenate([*(table.reliabilities for table in schema.level_tables), [1.0]])
        levels = _levels_of(schema, points)
        members, entries = np.nonzero(levels < len(reliabilities) - 1)
        own = levels[members, entries]
        order = np.sort(own * len(points) + members) % len(points)
        starts = np.r_[0, np.bincount(own, minlength=len(reliabilities)).cumsum()]
        totals = np.bincount(own, counts[members], len(reliabilities)).astype(float)
        padded = np.where(totals > 0, totals / reliabilities, 1.0)
        is_single = np.array(
            [first == second for table in schema.level_tables for first, second in table.sources], bool
        )
        return cls(counts, is_single, levels, order, starts, totals, padded, _STEP * points.std(axis=0))


def _levels_of(schema: Schema, points: Floats) -> Indices:
    firsts = np.cumsum([0, *(len(table.keys) for table in schema.level_tables)])
    by_table = [np.empty((len(points), 0), np.intp)]
    for table, first in zip(schema.level_tables, firsts, strict=False):
        places, is_known = table.places(points)
        by_table.append(np.where(is_known, first + places, firsts[-1]))
    return np.hstack(by_table)


class Peers(NamedTuple):
    """Points that share a level with a query, in the queries' order. One that shares several is here for each."""

    queries: Indices
    entries: Indices
    points: Indices


class QueryLevels(NamedTuple):
    known: LevelIndex
    levels: Indices  # (queries, entries)
    slopes: Floats  # (queries, entries): d answer / d m

    @classmethod
    def of(cls, answer: Callable[[Floats], Floats], schema: Schema, index: LevelIndex, queries: Floats) -> Self:
        slopes = [np.empty((len(queries), 0))]
        for table, first in zip(schema.level_tables, schema.table_starts, strict=True):
            slopes.append(_slopes(answer, table, queries, first, index.steps[first : first + table.width]))
        return cls(index, _levels_of(schema, queries), np.hstack(slopes))

    @property
    def sizes(self) -> Indices:
        return self.known.starts[self.levels + 1] - self.known.starts[self.levels]

    def sample(self) -> Peers:
        """Each level gets points in proportion to |slope| / sqrt(n + k).

        A single category's rare level gets all, since its flag may give them much direct weight.
        """
        wanted = np.minimum(_SAMPLED * np.abs(self.slopes) / np.sqrt(self.known.padded[self.levels]), self.sizes)
        excess = np.maximum(wanted.sum(axis=1, keepdims=True) / _MOST_SAMPLED, 1)
        is_rare = self.known.is_single & (self.sizes <= _RARE)
        return self.peers(np.where(is_rare, self.sizes, np.ceil(wanted / excess).astype(np.intp)))

    def peers(self, taken: Indices) -> Peers:
        """So many of each query's level in each entry, at even steps."""
        queries, entries = np.divmod(np.repeat(np.arange(taken.size), taken.ravel()), max(taken.shape[1], 1))
        steps = (2 * counted_within(taken.ravel()) + 1) * self.sizes[queries, entries] // (2 * taken[queries, entries])
        return Peers(queries, entries, self.known.order[self.known.starts[self.levels[queries, entries]] + steps])

    def losses(self, peers: Peers, direct: Floats) -> tuple[Floats, Floats]:
        """(queries, entries): sum_p w_p / (n + k - c_p), from these peers' direct weights.

        And (queries,): what every point loses for each of its observations.
        """
        index = self.known
        cells = peers.queries * self.levels.shape[1] + peers.entries
        taken = np.bincount(cells, minlength=self.levels.size).reshape(self.levels.shape)

        def over_level(values: Floats) -> Floats:
            sums = np.bincount(cells, values, self.levels.size).reshape(self.levels.shape)
            return sums * self.sizes / np.maximum(taken, 1)

        lost = self._lost(peers, direct)
        raised = 1 / index.padded[self.levels]
        by_level = over_level(lost)
        # A sample is noisy, and the residuals take back between none and all of what a mean gives.
        by_level = np.where(taken < self.sizes, by_level.clip(0, raised), by_level)
        of_all_peers = index.totals[self.levels] * (raised - by_level)
        of_all_peers += over_level(index.counts[peers.points] * lost)
        return by_level, (self.slopes * of_all_peers).sum(axis=1) / index.counts.sum()

    def gains(self, peers: Peers, direct: Floats, by_level: Floats) -> Floats:
        """Each peer's, given the first of the `losses`."""
        cells = peers.queries, peers.entries
        kept = 1 / self.known.padded[self.levels] - by_level
        return self.slopes[cells] * self.known.counts[peers.points] * (kept[cells] + self._lost(peers, direct))

    def _lost(self, peers: Peers, direct: Floats) -> Floats:
        padded = self.known.padded[self.levels[peers.queries, peers.entries]]
        return direct / (padded - self.known.counts[peers.points])

    def only(self, queries: Indices) -> Self:
        return self._replace(levels=self.levels[queries], slopes=self.slopes[queries])


def _slopes(
    answer: Callable[[Floats], Floats], table: LevelTable, queries: Floats, first: int, steps: Floats
) -> Floats:
    """(queries, entries): the trace of d answer / d (the entry's mean targets), over the number of outputs."""
    n_outputs, n_values = table.directions.shape
    slopes = np.zeros((len(queries), table.width))
    for at in np.flatnonzero(steps):
        shift = np.zeros(queries.shape[1])
        shift[first + at] = steps[at]
        change = answer(queries + shift) - answer(queries - shift)
        slopes[:, at] = change @ table.directions[:, at % n_values] / (2 * steps[at] * n_outputs)
    by_entry = slopes.reshape(len(queries), -1, n_values).sum(axis=2)
    n_entries = len(table.sources)
    return by_entry if n_entries == 1 else by_entry[:, :-1] + by_entry[:, -1:] / n_entries
