"""Each column's part in a prediction: Shapley values, against a background of training rows.

Against one background row, a column's value is the mean change in the prediction when the query's value takes the
place of the background's, over all orders of the columns. The changes along any order add up to the whole difference.

Beyond a few columns, orders are sampled. A quick expert *guides* the estimate: it is asked along an order for every
background row, and the whole model only for as many of them as it takes to tell how the two differ.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parzen.chunking import VALUES_AT_ONCE, VALUES_IN_CACHE
from parzen.engine import Floats, Indices
from parzen.insight.walks import Walks, differing
from parzen.memo import once_per_model
from parzen.model.stack import Stack

BACKGROUND = 64
MOST_EXACT = 7
"""Columns. Beyond them, orders are sampled."""

TOLERANCE = 0.1
"""The standard error at which a row's walks stop, over the spread of the background's predictions."""

_FEWEST_WALKS, _MOST_WALKS = 4, 128  # of the whole model, for one query
_AFFORDABLE = 20_000_000  # walks x their steps x the table's cells: a small table gets more walks than it needs
_CANDIDATES = 2048
_LEAST_LOG = -1000.0

Answer = Callable[[Floats], Floats]
"""From the stored columns in use to the stack's answers."""

Guide = Callable[[Floats, np.ndarray], Floats]
"""The same roughly, and along walks: see `Expert.guide`."""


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


class _Ends(NamedTuple):
    """Rows at one end of some walks."""

    points: Floats
    answers: Floats

    def at(self, rows: Indices) -> "_Ends":
        return _Ends(self.points[rows], self.answers[rows])


@dataclass(frozen=True, eq=False)
class Shapley:
    answer: Answer
    guide: Guide | None
    predicted: Callable[[Floats], Floats]  # from answers to what is shared out, of the same shape
    background: Floats
    owners: Indices  # the column that each stored value is of, in order. A text has several.
    seed: int
    n_rows: int  # of the training table

    @cached_property
    def baseline(self) -> Floats:
        return self.predicted(self._background.answers).mean(axis=0)

    def values(self, points: Floats) -> Floats:
        """(queries, columns, outputs)"""
        queries = _Ends(points, self.answer(points))
        if self._width <= MOST_EXACT:
            method, at_once = self._over_all_subsets, VALUES_AT_ONCE // (2**self._width * len(self.owners))
        else:
            method, at_once = self._over_some_orders, VALUES_IN_CACHE // (2 * self._width)
        step = max(at_once // (len(self.background) * len(self.baseline)), 1)
        batches = np.split(np.arange(len(points)), range(step, len(points), step))
        return np.concatenate([method(queries.at(batch)) for batch in batches])

    @property
    def _width(self) -> int:
        return int(self.owners[-1]) + 1

    @cached_property
    def _background(self) -> _Ends:
        return _Ends(self.background, self.answer(self.background))

    def _over_all_subsets(self, queries: _Ends) -> Floats:
        """sum_S |S|! (D - |S| - 1)! / D! (f(S and i) - f(S)), over the subsets S without column i."""
        width = self._width
        subsets = np.arange(2**width)  # as bit masks
        bits = 1 << np.arange(width)
        is_taken = (subsets[:, None] & bits) > 0

        # A subset has the answer of its columns in which the pair differs, so only those subsets are predicted.
        differ = differing(queries.points, self.background, self.owners).reshape(-1, width)
        reduced = subsets & (differ @ bits)[:, None]
        pair, subset = np.nonzero(reduced == subsets)
        query, other = np.divmod(pair, len(self.background))
        mixed = np.where(is_taken[:, self.owners][subset], queries.points[query], self.background[other])
        values = np.empty((*reduced.shape, len(self.baseline)))
        values[pair, subset] = self.predicted(self.answer(mixed))
        values = np.take_along_axis(values, reduced[:, :, None], axis=1)
        values = values.reshape(len(queries.points), -1, *values.shape[1:]).mean(axis=1)

        weights = np.array([1 / (width * math.comb(width - 1, size)) for size in range(width)])
        gains = []
        for column, bit in enumerate(bits):
            without = subsets[~is_taken[:, column]]
            changes = values[:, without | bit] - values[:, without]
            gains.append(weights[np.bitwise_count(without)] @ changes)
        return np.stack(gains, axis=1)

    def _over_some_orders(self, queries: _Ends) -> Floats:
        """The guide's mean over the whole background, plus the mean by which the model's first walks differ from its.

        That mean is shrunk by the share of it that is noise. Its parts add up to zero, since the guide is held to
        the model's answers at both ends of each walk.
        """
        n_queries, n_others = len(queries.points), len(self.background)
        affordable = max(_AFFORDABLE // (self.n_rows * self._width**2), _FEWEST_WALKS)
        count = 1 << (affordable.bit_length() - 1)
        if self.guide is None or count >= n_others:
            return self._walked(queries, np.arange(np.clip(count, n_others, _MOST_WALKS))).mean(axis=1)
        guided = self._guided(self.guide, queries)
        parts = guided.mean(axis=1)

        most_noise = TOLERANCE**2 * self.predicted(self._background.answers).var(axis=0).sum()
        unsettled = np.arange(n_queries)
        walked = guided[:, :0]
        while len(unsettled):
            more = self._walked(queries.at(unsettled), np.arange(walked.shape[1], count))
            walked = np.concatenate([walked, more], axis=1)
            misses = walked - guided[unsettled[:, None], np.arange(count) % n_others]
            miss = misses.mean(axis=1)
            noise = misses.var(axis=1, ddof=1).sum(axis=(1, 2)) / count
            is_settled = ~(noise > most_noise) | (count == _MOST_WALKS)
            miss *= _trust(miss, noise * max(1 - count / n_others, 0))[:, None, None]
            parts[unsettled[is_settled]] += miss[is_settled]
            unsettled, walked = unsettled[~is_settled], walked[~is_settled]
            count *= 2
        return parts

    @cached_property
    def _plan(self) -> tuple[Indices, Indices]:
        """Each walk's background row, and its order of the columns.

        The first 4, 8, ... rows lie at even steps. A Latin hypercube gives every column early and late places alike.
        """
        count = len(self.background)
        n_bits = count.bit_length() - 1
        reversed_bits = np.array([int(f"{number:0{n_bits}b}"[::-1], 2) for number in range(count)])
        others = np.resize((reversed_bits + count // (2 * _FEWEST_WALKS)) % count, _MOST_WALKS)
        rng = np.random.default_rng(self.seed)
        strata = rng.permuted(np.tile(np.arange(count), (_MOST_WALKS // count, self._width, 1)), axis=2)
        times = strata.mT.reshape(_MOST_WALKS, -1) + rng.random((_MOST_WALKS, self._width))
        return others, times.argsort(axis=1)

    def _walks(self, queries: _Ends, numbers: Indices) -> tuple[Walks, Floats, Floats]:
        """These walks for each query; and the answers at each one's query, and at its other row."""
        others, orders = (each[numbers] for each in self._plan)
        walks = Walks.of(queries.points, self.background[others], self.owners, orders)
        query, other = np.divmod(walks.walking, len(numbers))
        return walks, queries.answers[query], self._background.answers[others[other]]

    def _walked(self, queries: _Ends, numbers: Indices) -> Floats:
        """(queries, walks, columns, outputs): the whole model's changes."""
        walks, of_queries, of_others = self._walks(queries, numbers)
        answers = np.empty((len(walks.columns), len(self.baseline)))
        answers[walks.lasts], answers[walks.turns] = of_queries, of_others
        is_between = np.ones(len(answers), bool)
        is_between[walks.lasts] = is_between[walks.turns] = False
        for steps, points, _ in walks.stretches():
            if (is_wanted := is_between[steps]).any():
                answers[steps][is_wanted] = self.answer(points[is_wanted])
        return walks.changes(self.predicted(answers))

    def _guided(self, guide: Guide, queries: _Ends) -> Floats:
        """The same for the guide, on a walk to each background row.

        What it misses at the two ends is blended in between, each step going as far as its column usually matters.
        """
        n_others = len(self.background)
        walks, of_queries, of_others = self._walks(queries, np.arange(n_others))
        answers = np.empty((len(walks.columns), len(self.baseline)))
        for steps, points, is_start in walks.stretches():
            answers[steps] = guide(points, is_start)
        answers[np.isnan(answers)] = 0  # where it has no opinion on a class

        cells = walks.at_each_step(walks.walking // n_others * self._width) + walks.columns
        rises = np.einsum("so->s", np.abs(walks.rises(answers)))
        sizes = (np.bincount(cells, rises) / np.maximum(np.bincount(cells), 1))[cells] + 1e-100
        walk_of = walks.at_each_step(np.arange(len(walks.walking)))
        progress = np.cumsum(-2 * walks.signs * sizes / np.bincount(walk_of, sizes)[walk_of])

        at_queries = np.nan_to_num(of_queries, neginf=_LEAST_LOG) - answers[walks.lasts]
        at_others = np.nan_to_num(of_others, neginf=_LEAST_LOG) - answers[walks.turns]
        answers += walks.at_each_step(at_queries) + progress[:, None] * walks.at_each_step(at_others - at_queries)
        return walks.changes(self.predicted(answers))


def _trust(miss: Floats, noise: Floats) -> Floats:
    """|miss|^2 / (|miss|^2 + noise), for each query."""
    squares = (miss**2).sum(axis=(1, 2))
    return squares / (squares + noise + 1e-300)
