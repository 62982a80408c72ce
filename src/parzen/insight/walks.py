"""Walks from a query to a background row and back, on which one column changes at each step.

A walk gives up the query's values in some order, and then takes them back in the same order, which tries that order's
reverse too. The mean of the two ways is a column's exact Shapley value where columns act alone or in pairs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from parzen.chunking import VALUES_IN_CACHE
from parzen.engine import Floats, Indices
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled

_LEAST_STRETCH = 256  # steps


def differing(queries: Floats, others: Floats, owners: Indices) -> np.ndarray:
    """(queries, others, columns). `owners` number the column that each stored value is of, in order."""
    by_value = (queries[:, None] != others) & ~(np.isnan(queries)[:, None] & np.isnan(others))
    if len(owners) == owners[-1] + 1:
        return by_value
    return np.logical_or.reduceat(by_value, np.flatnonzero(np.diff(owners, prepend=-1)), axis=2)


@dataclass(frozen=True, eq=False)
class Walks:
    """One for each query and each other row in turn. A column in which the two agree takes no step."""

    queries: Floats
    others: Floats
    owners: Indices
    walking: Indices  # the pairs that differ at all, numbered query * others + other
    lengths: Indices  # their steps each way
    columns: Indices  # (steps,)

    @classmethod
    def of(cls, queries: Floats, others: Floats, owners: Indices, orders: Indices) -> Self:
        """`orders` has one for each other row."""
        is_step = differing(queries, others, owners)[:, np.arange(len(others))[:, None], orders]
        lengths = np.count_nonzero(is_step, axis=2).ravel()
        both_ways = np.tile(is_step, 2)
        columns = np.broadcast_to(np.tile(orders, 2), both_ways.shape)[both_ways]
        walking = np.flatnonzero(lengths)
        return cls(contiguous(queries), contiguous(others), owners, walking, lengths[walking], columns)

    @property
    def n_columns(self) -> int:
        return int(self.owners[-1]) + 1

    @cached_property
    def lasts(self) -> Indices:
        """Each walk's step that is back at its query."""
        return 2 * np.cumsum(self.lengths) - 1

    @cached_property
    def turns(self) -> Indices:
        """Each walk's step that reaches its other row."""
        return self.lasts - self.lengths

    @cached_property
    def signs(self) -> Floats:
        """(steps,): -1 on the way out, and 1 on the way back."""
        return np.repeat(np.tile([-1.0, 1.0], len(self.lengths)), np.repeat(self.lengths, 2))

    def at_each_step(self, by_walk: np.ndarray) -> np.ndarray:
        return np.repeat(by_walk, 2 * self.lengths, axis=0)

    def stretches(self) -> Iterator[tuple[slice, Floats, np.ndarray]]:
        """Some steps at a time, the points that they reach, and whether each starts a stretch.

        A query's stretches do not depend on the other queries.
        """
        width = len(self.owners)
        query_of, other_of = map(self.at_each_step, np.divmod(self.walking, len(self.others)))
        bounds = np.searchsorted(query_of, np.arange(len(self.queries) + 1))
        longest = max(VALUES_IN_CACHE // width, _LEAST_STRETCH)
        starts = np.concatenate([np.arange(first, end, longest) for first, end in pairwise(bounds)])
        is_start = np.zeros(len(self.columns), bool)
        is_start[starts] = True

        firsts_of_columns = np.searchsorted(self.owners, np.arange(self.n_columns + 1))
        _, opening = np.unique(starts // longest, return_index=True)
        point = np.empty(width)
        for first, end in pairwise([*starts[opening], len(self.columns)]):
            points = np.empty((end - first, width))
            steps = query_of, other_of, self.columns, self.signs
            compiled(_walk)(self.queries, self.others, firsts_of_columns, *steps, int(first), point, points)
            yield slice(first, end), points, is_start[first:end]

    def rises(self, reached: Floats) -> Floats:
        """(steps, outputs): from the step before."""
        before = np.roll(reached, 1, axis=0)
        before[self.turns - self.lengths + 1] = reached[self.lasts]
        return reached - before

    def changes(self, reached: Floats) -> Floats:
        """(queries, others, columns, outputs): the mean of what the query's value adds on the two ways."""
        cells = self.at_each_step(self.walking * self.n_columns) + self.columns
        shape = len(self.queries), len(self.others), self.n_columns
        sums = [np.bincount(cells, self.signs * each, np.prod(shape)) for each in self.rises(reached).T]
        return np.stack(sums, axis=1).reshape(*shape, -1) / 2


def _walk(
    queries: Floats,
    others: Floats,
    firsts_of_columns: Indices,
    query_of: Indices,
    other_of: Indices,
    columns: Indices,
    signs: Floats,
    first: int,
    point: Floats,
    points: Floats,
) -> None:
    """`point` is where the step before the `first` led."""
    for step in range(first, first + len(points)):
        query = query_of[step]
        if step == 0 or query_of[step - 1] != query:
            for value in range(len(point)):
                point[value] = queries[query, value]
        for value in range(firsts_of_columns[columns[step]], firsts_of_columns[columns[step] + 1]):
            point[value] = queries[query, value] if signs[step] > 0 else others[other_of[step], value]
        for value in range(len(point)):
            points[step - first, value] = point[value]
