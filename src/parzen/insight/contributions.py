"""Each column's part in a prediction: Shapley values, against a background of training rows.

Against one background row, a column's value is the mean change in the answer when the query's value takes the place
of the background's, over all orders of the columns. The changes along any order add up to the whole difference.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parzen.chunking import VALUES_AT_ONCE
from parzen.engine import Floats, Indices
from parzen.memo import once_per_model
from parzen.model.stack import Stack

BACKGROUND = 64
MOST_EXACT = 7
"""Columns. Beyond them, orders are sampled, each with its reverse, which is exact where columns act in pairs."""

_MOST_STARTS = 4
_CANDIDATES = 2048

Answer = Callable[[Floats], Floats]
"""From the stored columns in use to (points, outputs)."""


class Contributions(NamedTuple):
    parts: Floats  # (queries, columns), and then any axis for classes or targets
    baseline: Floats  # the mean prediction for the background


@once_per_model
def background_of(stack: Stack, answer: Answer) -> Indices:
    """Distinct rows, drawn by weight at even steps among the sorted answers, so that they stand for all rows."""
    rows = stack.rows
    candidates = _evenly(rows.weights, _CANDIDATES, stack.rng().random())
    answers = answer(rows.points[candidates, : len(stack.schema.used)]).round(6)
    order = np.lexsort((answers.max(axis=1), answers.argmax(axis=1)))
    steps = _evenly(np.ones(_CANDIDATES), BACKGROUND, 0.5)
    return candidates[order[steps]]


def _evenly(weights: Floats, count: int, phase: float) -> Indices:
    below = np.cumsum(weights)
    return np.searchsorted(below[:-1], (np.arange(count) + phase) / count * below[-1])


def shapley_values(
    answer: Answer, queries: Floats, background: Floats, of_background: Floats, seed: int, owners: Indices
) -> Floats:
    """(queries, columns, outputs). Only where a query and a background row differ is there anything to work out.

    `owners` number the column that each stored value is of, in order. A text has several.
    """
    width = int(owners[-1]) + 1
    n_outputs = of_background.shape[1]
    if width <= MOST_EXACT:
        orders = None
        points_per_pair = 2**width
    else:
        orders = _orders(len(background), width, np.random.default_rng(seed))
        points_per_pair = 2 * width
    n_pairs = len(queries) * len(background)
    step = max(VALUES_AT_ONCE // (points_per_pair * (len(owners) + n_outputs)), 1)

    of_queries = answer(queries)
    spread = np.sqrt(of_background.var(axis=0).sum()) + 1e-100
    parts = np.zeros((len(queries), width, n_outputs))
    for first in range(0, n_pairs, step):
        numbers = np.arange(first, min(first + step, n_pairs))
        query, other = np.divmod(numbers, len(background))
        pairs = _Pairs(answer, owners, queries[query], background[other], of_queries[query], of_background[other])
        changes = pairs.over_all_subsets() if orders is None else pairs.around(orders[other], spread)
        np.add.at(parts, query, changes)
    return parts / len(background)


def _orders(count: int, width: int, rng: np.random.Generator) -> Indices:
    """Each column's place in each order. A Latin hypercube gives every column its share of early and late places."""
    strata = np.tile(np.arange(count), (width, 1))
    times = rng.permuted(strata, axis=1).T + rng.random((count, width))
    return _ranks(times)


def _ranks(values: np.ndarray) -> Indices:
    """Within each row, from 0."""
    return values.argsort(axis=1).argsort(axis=1)


class _Pairs(NamedTuple):
    """Of a query and a background row."""

    answer: Answer
    owners: Indices
    queries: Floats
    others: Floats
    of_queries: Floats
    of_others: Floats

    @property
    def differ(self) -> np.ndarray:
        by_value = (self.queries != self.others) & ~(np.isnan(self.queries) & np.isnan(self.others))
        return np.logical_or.reduceat(by_value, np.flatnonzero(np.diff(self.owners, prepend=-1)), axis=1)

    def _mixed(self, pair: Indices, is_taken: np.ndarray) -> Floats:
        """The answers for these pairs, with the query's values in the columns that are taken."""
        return self.answer(np.where(is_taken[:, self.owners], self.queries[pair], self.others[pair]))

    def over_all_subsets(self) -> Floats:
        """sum_S |S|! (D - |S| - 1)! / D! (f(S and i) - f(S)), over the subsets S without column i."""
        width = int(self.owners[-1]) + 1
        subsets = np.arange(2**width)  # as bit masks
        bits = 1 << np.arange(width)
        is_taken = (subsets[:, None] & bits) > 0

        # A subset has the answer of its columns in which the pair differs, so only those subsets are predicted.
        reduced = subsets & (self.differ @ bits)[:, None]
        pair, subset = np.nonzero(reduced == subsets)
        values = np.empty((*reduced.shape, self.of_queries.shape[1]))
        values[pair, subset] = self._mixed(pair, is_taken[subset])
        values = np.take_along_axis(values, reduced[:, :, None], axis=1)

        weights = np.array([1 / (width * math.comb(width - 1, size)) for size in range(width)])
        gains = []
        for column, bit in enumerate(bits):
            without = subsets[~is_taken[:, column]]
            changes = values[:, without | bit] - values[:, without]
            gains.append(weights[np.bitwise_count(without)] @ changes)
        return np.stack(gains, axis=1)

    def around(self, places: Indices, spread: float) -> Floats:
        """The mean of the changes along each pair's order, forwards and backwards, started at n even steps around it.

        n = 2 (|forwards - backwards| / spread)^(2/3), by the first start, so that work goes where columns interact.
        Starts at even steps leave about half the variance of as many independent orders.
        """
        forwards, backwards = self._both_ways(places)
        total = forwards + backwards
        interaction = np.sqrt(((forwards - backwards) ** 2).sum(axis=(1, 2))) / spread
        n_starts = np.round(2 * interaction ** (2 / 3)).clip(1, _MOST_STARTS)

        differ = self.differ
        ranks = _ranks(np.where(differ, places, places.shape[1]))
        angles = (ranks + 0.5) / np.maximum(differ.sum(axis=1, keepdims=True), 1)
        for start in range(1, int(n_starts.max())):
            own = np.flatnonzero(n_starts > start)
            turned = _ranks((angles[own] + start / n_starts[own, None]) % 1)
            total[own] += sum(self._only(own)._both_ways(turned))
        return total / (2 * n_starts[:, None, None])

    def _only(self, pairs: Indices) -> "_Pairs":
        values = self.queries, self.others, self.of_queries, self.of_others
        return _Pairs(self.answer, self.owners, *(each[pairs] for each in values))

    def _both_ways(self, places: Indices) -> tuple[Floats, Floats]:
        return self._changes(places), self._changes(places.shape[1] - 1 - places)

    def _changes(self, places: Indices) -> Floats:
        """(pairs, columns, outputs): what each column changes, when the query's values come in at these places."""
        is_change = np.take_along_axis(self.differ, places.argsort(axis=1), axis=1)
        changes = np.cumsum(is_change, axis=1)
        pair, step = np.nonzero(is_change & (changes < changes[:, -1:]))
        values = np.repeat(self.of_queries[:, None], places.shape[1] + 1, axis=1)
        values[:, 0] = self.of_others
        if len(pair):
            values[pair, changes[pair, step]] = self._mixed(pair, places[pair] <= step[:, None])

        changes_so_far = np.column_stack([np.zeros(len(places), np.intp), changes])
        reached = np.take_along_axis(values, changes_so_far[:, :, None], axis=1)
        return np.take_along_axis(np.diff(reached, axis=1), places[:, :, None], axis=1)
