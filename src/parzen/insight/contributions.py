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

_MOST_TURNS = 4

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
    return candidates[order[_evenly(np.ones(_CANDIDATES), BACKGROUND, 0.5)]]


def _evenly(weights: Floats, count: int, phase: float) -> Indices:
    below = np.cumsum(weights)
    return np.searchsorted(below[:-1], (np.arange(count) + phase) / count * below[-1])


def shapley_values(answer: Answer, queries: Floats, background: Floats, of_background: Floats, seed: int) -> Floats:
    """(queries, columns, outputs). Only where a query and a background row differ is there anything to work out."""
    width, n_outputs = queries.shape[1], of_background.shape[1]
    orders = None if width <= MOST_EXACT else _orders(len(background), width, np.random.default_rng(seed))
    size = (2**width if orders is None else 2 * width) * (width + n_outputs)
    step, of_queries = max(VALUES_AT_ONCE // size, 1), answer(queries)
    parts, spread = np.zeros((len(queries), width, n_outputs)), np.sqrt(of_background.var(axis=0).sum()) + 1e-100
    for first in range(0, len(queries) * len(background), step):
        query, other = np.divmod(np.arange(first, min(first + step, len(queries) * len(background))), len(background))
        pairs = _Pairs(answer, queries[query], background[other], of_queries[query], of_background[other])
        np.add.at(parts, query, pairs.over_all_subsets() if orders is None else pairs.around(orders[other], spread))
    return parts / len(background)


def _orders(count: int, width: int, rng: np.random.Generator) -> Indices:
    """Each column's place in each order. A Latin hypercube gives every column its share of early and late places."""
    times = rng.permuted(np.tile(np.arange(count), (width, 1)), axis=1).T + rng.random((count, width))
    return times.argsort(axis=1).argsort(axis=1)


class _Pairs(NamedTuple):
    """Of a query and a background row."""

    answer: Answer
    queries: Floats
    others: Floats
    of_queries: Floats
    of_others: Floats

    @property
    def differ(self) -> np.ndarray:
        return (self.queries != self.others) & ~(np.isnan(self.queries) & np.isnan(self.others))

    def over_all_subsets(self) -> Floats:
        """sum_S |S|! (D - |S| - 1)! / D! (f(S and i) - f(S)), over the subsets S without column i."""
        width = self.queries.shape[1]
        subsets, bits = np.arange(2**width), 1 << np.arange(width)
        is_taken, telling = (subsets[:, None] & bits) > 0, subsets & (self.differ @ bits)[:, None]
        pair, subset = np.nonzero(telling == subsets)
        values = np.empty((*telling.shape, self.of_queries.shape[1]))
        values[pair, subset] = self.answer(np.where(is_taken[subset], self.queries[pair], self.others[pair]))
        values = np.take_along_axis(values, telling[:, :, None], axis=1)
        weights = np.array([1 / (width * math.comb(width - 1, size)) for size in range(width)])
        lacking = [subsets[~each] for each in is_taken.T]
        gains = (
            weights[np.bitwise_count(own)] @ (values[:, own | bit] - values[:, own])
            for own, bit in zip(lacking, bits, strict=True)
        )
        return np.stack(list(gains), axis=1)

    def around(self, places: Indices, spread: float) -> Floats:
        """The mean of the changes along each pair's order, forwards and backwards, started at n even steps around it.

        n = 2 (|forwards - backwards| / spread)^(2/3), by the first start, so that work goes where columns interact.
        Starts at even steps leave about half the variance of as many independent orders.
        """
        forwards, backwards = self._both_ways(places)
        discord = np.sqrt(((forwards - backwards) ** 2).sum(axis=(1, 2))) / spread
        turns, differ = np.round(2 * discord ** (2 / 3)).clip(1, _MOST_TURNS), self.differ
        ranks = np.where(differ, places, places.shape[1]).argsort(axis=1).argsort(axis=1)
        angles, total = (ranks + 0.5) / np.maximum(differ.sum(axis=1, keepdims=True), 1), forwards + backwards
        for turn in range(1, int(turns.max())):
            own = np.flatnonzero(turns > turn)
            turned = ((angles[own] + turn / turns[own, None]) % 1).argsort(axis=1).argsort(axis=1)
            pairs = _Pairs(self.answer, self.queries[own], self.others[own], self.of_queries[own], self.of_others[own])
            total[own] += sum(pairs._both_ways(turned))
        return total / (2 * turns[:, None, None])

    def _both_ways(self, places: Indices) -> tuple[Floats, Floats]:
        return self._changes(places), self._changes(places.shape[1] - 1 - places)

    def _changes(self, places: Indices) -> Floats:
        is_change = np.take_along_axis(self.differ, places.argsort(axis=1), axis=1)
        changes = np.cumsum(is_change, axis=1)
        pair, step = np.nonzero(is_change & (changes < changes[:, -1:]))
        values = np.repeat(self.of_queries[:, None], places.shape[1] + 1, axis=1)
        values[:, 0] = self.of_others
        if len(pair):
            mixed = np.where(places[pair] <= step[:, None], self.queries[pair], self.others[pair])
            values[pair, changes[pair, step]] = self.answer(mixed)
        reached = np.take_along_axis(
            values, np.column_stack([np.zeros(len(places), np.intp), changes])[:, :, None], axis=1
        )
        return np.take_along_axis(np.diff(reached, axis=1), places[:, :, None], axis=1)
