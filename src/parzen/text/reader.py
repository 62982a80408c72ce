"""What turns a cell into its few numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from parzen.checks import require, require_shape
from parzen.engine import Floats, Indices
from parzen.text.lexicon import Lexicon
from parzen.text.ngrams import Bags


@dataclass(frozen=True, eq=False)
class Reader:
    """A cell's scores are offsets + its TF-IDF vector @ weights. If it `tells_size`, a last value is log(size / usual).

    A training cell has the scores that it was fitted with instead, which leave out its own rows' targets. So the scores
    depend on the cell alone, and a training row that is asked about is found at its own point.
    """

    lexicon: Lexicon
    weights: Floats  # (lexicon.size, scores)
    offsets: Floats  # (scores,)
    reads_digits: bool  # or only that there is a number
    digests: Floats  # of the training cells, increasing
    known: Floats  # (training cells, scores)
    sizes: Indices  # (training cells,): their numbers of n-grams
    tells_size: bool = False

    @classmethod
    def constant(cls, lexicon: Lexicon, scores: Floats, reads_digits: bool) -> Self:
        weights = np.zeros((lexicon.size, len(scores)))
        return cls(lexicon, weights, scores, reads_digits, np.empty(0), weights[:0], np.empty(0, np.intp))

    def check(self) -> None:
        require(self.offsets.ndim == self.digests.ndim == 1 and self.n_scores > 0, "a text's scores are not valid")
        require_shape((self.lexicon.size, self.n_scores), "a text's weights", self.weights)
        require_shape((len(self.digests), self.n_scores), "a text's known scores", self.known)
        require(self.sizes.shape == self.digests.shape and self.sizes.min() > 0, "a text's sizes are not valid")
        require(np.diff(self.digests) > 0, "a text's known cells are out of order")

    @property
    def n_scores(self) -> int:
        return len(self.offsets)

    @property
    def width(self) -> int:
        return self.n_scores + self.tells_size

    def __call__(self, cells: Sequence[str], digests: Floats) -> Floats:
        """(cells, width)"""
        values = self.of_known(digests)
        new = np.flatnonzero(np.isnan(values[:, 0]))
        bags = Bags.of([cells[at] for at in new.tolist()], self.reads_digits)
        values[new] = self._with_sizes(self.scores_of(bags), bags.sizes)
        return values

    def of_known(self, digests: Floats) -> Floats:
        """(cells, width), with NaN for a cell that training did not have."""
        places = places_among(digests, self.digests)
        found = places[places >= 0]
        values = np.full((len(digests), self.width), np.nan)
        values[places >= 0] = self._with_sizes(self.known[found], self.sizes[found])
        return values

    def scores_of(self, bags: Bags) -> Floats:
        """As for cells that training did not have."""
        parts = [self.lexicon.vectors(part) @ self.weights for part in bags.in_stretches()]
        return as_stored(self.offsets + np.concatenate([np.empty((0, self.n_scores)), *parts]))

    def _with_sizes(self, scores: Floats, sizes: Indices) -> Floats:
        if not self.tells_size:
            return scores
        return np.column_stack([scores, as_stored(np.log(sizes / self._usual_size))])

    @cached_property
    def _usual_size(self) -> float:
        return float(np.median(self.sizes))

    def outline(self) -> "Reader":
        """Of the same width, but with no words and only one cell."""
        lexicon = Lexicon(self.lexicon.buckets[:0], self.lexicon.counts[:0], 0)
        one_cell = replace(self, digests=self.digests[:1], known=self.known[:1], sizes=self.sizes[:1])
        return replace(one_cell, lexicon=lexicon, weights=self.weights[-1:])

    def mapped(self, matrix: Floats) -> "Reader":
        """With scores @ matrix for its scores."""
        return replace(self, weights=self.weights @ matrix, offsets=self.offsets @ matrix, known=self.known @ matrix)


def places_among(digests: Floats, known: Floats) -> Indices:
    """Each one's place among the known ones, which are increasing, or -1."""
    if not len(known):
        return np.full(len(digests), -1)
    places = known[:-1].searchsorted(digests)
    return np.where(known[places] == digests, places, -1)


def as_stored(scores: Floats) -> Floats:
    """Seven digits take half the room in a model file, and still keep different cells apart."""
    return scores.astype(np.float32).astype(float)
