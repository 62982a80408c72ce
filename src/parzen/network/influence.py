"""Each given row's share of the network's answer, for `explain`.

To weigh every row takes a pass over them all. A search weighs only a query's own tile, the points of its rarer levels,
and the rows that the other experts offer. It has no bound on the rest, so it may miss a row.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.model.members import Members, by_query, looked_up
from parzen.model.row_weights import RowWeights
from parzen.network.level_weights import Peers, QueryLevels
from parzen.network.smoother import Aims, Smoother
from parzen.tables.rows import Rows


class _Found(NamedTuple):
    """What a search knows before any row is offered."""

    places: Indices  # (queries, any): points in order, after any padding of -1
    direct: Floats  # their weights in the output
    lost_by_level: Floats  # this and the next are `QueryLevels.losses`
    lost_by_all: Floats


@dataclass(frozen=True, eq=False)
class NetworkShares:
    smoother: Smoother
    members: Members  # of each point
    rows: Rows
    aims: Aims
    slopes: Floats  # (queries,): of the answer in the output
    levels: QueryLevels
    factors: Floats  # (queries, classes): they multiply the weights of each class's rows

    def in_full(self) -> RowWeights:
        weights = self.smoother.at_every_point(self.aims)
        weights *= self.slopes[:, None]
        for query, own in enumerate(weights if self.levels.slopes.size else []):  # one at a time, to stay in the cache
            levels = self.levels.only(np.array([query]))
            peers = levels.peers(levels.sizes)
            direct = own[peers.points]
            lost_by_level, lost_by_all = levels.losses(peers, direct)
            own += np.bincount(peers.points, levels.gains(peers, direct, lost_by_level), len(own))
            own -= lost_by_all * self.smoother.counts
        by_given = weights.take(self.members.places[:-1], axis=1)
        by_given *= self.members.parts[:-1]
        return RowWeights.of(self.rows, by_given, self.factors)

    def leading(self, count: int) -> tuple[Indices, Floats]:
        found = self._found
        weights = self._with_levels(found.places, found.direct)
        weights *= self._factors_of(self.members.heaviest(found.places))
        positions, _ = self.members.leading(found.places, weights, count)
        return positions, np.zeros(len(positions))

    def of_rows(self, positions: Indices) -> Floats:
        points = self.members.places[positions]
        direct, is_found = looked_up(self._found.places, self._found.direct, points)
        queries, slots = np.nonzero(~is_found & (points >= 0))
        direct[queries, slots] = self._direct(queries, points[queries, slots])
        return self._with_levels(points, direct) * self.members.parts[positions] * self._factors_of(positions)

    def only(self, queries: Indices) -> Self:
        aims = Aims._make(each[queries] for each in self.aims)
        levels = self.levels.only(queries)
        return replace(self, aims=aims, slopes=self.slopes[queries], levels=levels, factors=self.factors[queries])

    @cached_property
    def _found(self) -> _Found:
        """The points of each query's tile, and a sample of its levels'."""
        n_queries, n_points = len(self.slopes), len(self.smoother.counts)
        peers = self.levels.sample()
        visitors, slots = np.nonzero(self.aims.places >= 0)
        in_tile = visitors * n_points + self.aims.places[visitors, slots]
        of_peers = peers.queries * n_points + peers.points

        pairs, sources = np.unique(np.r_[in_tile, of_peers], return_inverse=True)
        queries, points = np.divmod(pairs, n_points)
        direct = np.full(len(pairs), np.nan)
        direct[sources[: len(in_tile)]] = self.aims.weights[visitors, slots] * self.slopes[visitors]
        is_beyond = np.isnan(direct)
        direct[is_beyond] = self._direct(queries[is_beyond], points[is_beyond])
        losses = self.levels.losses(peers, direct[sources[len(in_tile) :]])

        places = by_query(queries, points, n_queries, -1)
        order = places.argsort(axis=1)
        weights = by_query(queries, direct, n_queries, 0.0)
        return _Found(np.take_along_axis(places, order, axis=1), np.take_along_axis(weights, order, axis=1), *losses)

    def _direct(self, queries: Indices, points: Indices) -> Floats:
        return self.smoother.beyond_the_tile(self.aims.directions, queries, points) * self.slopes[queries]

    def _with_levels(self, points: Indices, direct: Floats) -> Floats:
        """(queries, any): the whole weights of these points."""
        levels, found = self.levels, self._found
        is_peer = (levels.known.levels[points] == levels.levels[:, None]) & (levels.sizes > 0)[:, None]
        queries, slots, entries = np.nonzero(is_peer)
        peers = Peers(queries, entries, points[queries, slots])
        weights = direct - found.lost_by_all[:, None] * self.smoother.counts[points]
        np.add.at(weights, (queries, slots), levels.gains(peers, direct[queries, slots], found.lost_by_level))
        return weights

    def _factors_of(self, positions: Indices) -> Floats:
        labels = self.rows.labels[self.rows.merged_into[positions]]
        return np.take_along_axis(self.factors, labels, axis=1)
