"""What turns a cell into its few numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from parzen.checks import require, require_shape
from parzen.engine import Floats, Indices
from parzen.text.lexicon import Lexicon
from parzen.text.ngrams import Bags


@dataclass(frozen=True, eq=False)
class Reader:
    """A cell's scores are offsets + its TF-IDF vector @ weights.

    A training cell has the scores that it was fitted with instead, which leave out its own rows' targets. So the scores
    depend on the cell alone, and a training row that is asked about is found at its own point.
    """

    lexicon: Lexicon
    weights: Floats  # (lexicon.size, scores)
    offsets: Floats  # (scores,)
    reads_digits: bool  # or only that there is a number
    digests: Floats  # of the training cells, increasing
    known: Floats  # (training cells, scores)

    def check(self) -> None:
        require(self.offsets.ndim == self.digests.ndim == 1 and self.width > 0, "a text's scores are not valid")
        require_shape((self.lexicon.size, self.width), "a text's weights", self.weights)
        require_shape((len(self.digests), self.width), "a text's known scores", self.known)
        require(np.diff(self.digests) > 0, "a text's known cells are out of order")

    @property
    def width(self) -> int:
        return len(self.offsets)

    def __call__(self, cells: Sequence[str], digests: Floats) -> Floats:
        """(cells, scores)"""
        scores = self.of_known(digests)
        new = np.flatnonzero(np.isnan(scores[:, 0]))
        bags = Bags.of([cells[at] for at in new.tolist()], self.reads_digits)
        scores[new] = self.of_bags(bags)
        return scores

    def of_known(self, digests: Floats) -> Floats:
        """NaN for a cell that training did not have."""
        places = places_among(digests, self.digests)
        scores = np.full((len(digests), self.width), np.nan)
        scores[places >= 0] = self.known[places[places >= 0]]
        return scores

    def of_bags(self, bags: Bags) -> Floats:
        """As for cells that training did not have."""
        parts = [self.lexicon.vectors(part) @ self.weights for part in bags.in_stretches()]
        return as_stored(self.offsets + np.concatenate([np.empty((0, self.width)), *parts]))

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
