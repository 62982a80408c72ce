"""From weights on a few merged rows for each query to weights on the user's own rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from parzen.engine import Floats, Indices


@dataclass(frozen=True, eq=False)
class Members:
    """The given rows of each *place*, which is a distinct row or a point."""

    places: Indices  # (given + 1,): each row's, or -1. The last entry serves a position of -1.
    parts: Floats  # (given + 1,): of its place's weight
    order: Indices  # the rows, by place and then heaviest first
    starts: Indices  # (places + 1,): in that order

    @classmethod
    def of(cls, places: Indices, weights: Floats) -> Self:
        """`places` may stop short of the `weights`, and the later rows then have none."""
        given = np.flatnonzero(places >= 0)
        own = places[given]
        all_places = np.full(len(weights) + 1, -1)
        all_places[given] = own
        parts = np.zeros(len(weights) + 1)
        parts[given] = weights[given] / np.bincount(own, weights[given])[own]
        order = given[np.lexsort((-weights[given], own))]
        return cls(all_places, parts, order, np.r_[0, np.bincount(own).cumsum()])

    def heaviest(self, places: Indices) -> Indices:
        return self.order[self.starts[np.maximum(places, 0)]]

    @cached_property
    def _largest_parts(self) -> Floats:
        return self.parts[self.order[self.starts[:-1]]]

    def leading(self, places: Indices, weights: Floats, count: int) -> tuple[Indices, Floats]:
        """The rows with the most of these weights, padded with -1; and the most that any other row has.

        `places` and `weights` have a row for each query, in which a place of -1 is padding.
        """
        wanted = count + 1  # the last one is the bound
        if places.shape[1] > wanted:
            tops = np.where(places < 0, -np.inf, weights * self._largest_parts[places])
            kept = np.argpartition(tops, -wanted, axis=1)[:, -wanted:]
            places = np.take_along_axis(places, kept, axis=1)
            weights = np.take_along_axis(weights, kept, axis=1)

        queries, slots = np.nonzero(places >= 0)
        firsts = self.starts[places[queries, slots]]
        sizes = np.minimum(self.starts[places[queries, slots] + 1] - firsts, wanted)
        rows = self.order[np.repeat(firsts, sizes) + counted_within(sizes)]
        of_rows = np.repeat(weights[queries, slots], sizes) * self.parts[rows]
        queries = np.repeat(queries, sizes)

        best_first = np.lexsort((rows, -of_rows, queries))
        positions = by_query(queries, rows[best_first], len(places), -1)
        largest = by_query(queries, of_rows[best_first], len(places), 0.0)
        return positions[:, :count], largest[:, count:].max(axis=1, initial=0)


def counted_within(sizes: Indices) -> Indices:
    """0, 1, ... along each of several runs."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def by_query(queries: Indices, values: np.ndarray, n_queries: int, padding: float) -> np.ndarray:
    """A row for each query, from values whose `queries` are in order."""
    sizes = np.bincount(queries, minlength=n_queries)
    table = np.full((n_queries, max(sizes.max(), 1)), padding, values.dtype)
    table[queries, counted_within(sizes)] = values
    return table


def looked_up(places: Indices, values: Floats, wanted: Indices) -> tuple[Floats, np.ndarray]:
    """Each query's values at its wanted places, or zero; and whether it has each. Its own places are in order."""
    slots = np.array([own[:-1].searchsorted(asked) for own, asked in zip(places, wanted, strict=True)])
    is_found = (np.take_along_axis(places, slots, axis=1) == wanted) & (wanted >= 0)
    return np.where(is_found, np.take_along_axis(values, slots, axis=1), 0.0), is_found
