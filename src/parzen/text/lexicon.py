"""The hashed n-grams that a model knows, and a cell's TF-IDF vector over them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from parzen.checks import require, require_places, require_shape
from parzen.engine import Floats, Indices
from parzen.memo import once_per_model
from parzen.text.ngrams import FIRST_RUN, N_BUCKETS, Bags


@dataclass(frozen=True, eq=False)
class Lexicon:
    """After the listed buckets comes one more place, which stands for all others."""

    buckets: Indices  # increasing
    counts: Indices  # how many different cells had each
    n_cells: int

    @classmethod
    def of(cls, bags: Bags, most: int, earlier: Self | None = None) -> Self:
        """The `most` commonest buckets among these cells and the earlier lexicon's."""
        counts = np.zeros(N_BUCKETS, np.int32)
        for part in bags.in_stretches():
            np.add.at(counts, part.buckets, np.int32(1))
        n_cells = bags.n_cells
        if earlier is not None:
            counts[earlier.buckets] += earlier.counts
            n_cells += earlier.n_cells
        buckets = np.flatnonzero(counts > 0)
        commonest = np.argsort(-counts[buckets], kind="stable")[:most]
        buckets = buckets[np.sort(commonest)]
        return cls(buckets, counts[buckets].astype(np.intp), n_cells)

    def check(self) -> None:
        require_places(self.buckets, N_BUCKETS, "a hash of text")
        require_shape(self.buckets.shape, "a lexicon", self.counts)
        require((self.counts > 0) & (self.counts <= self.n_cells), "a lexicon's counts are not valid")

    @property
    def size(self) -> int:
        return len(self.buckets) + 1

    def places(self, buckets: np.ndarray) -> np.ndarray:
        return _place_of_each_bucket(self)[buckets]

    @property
    def rarities(self) -> Floats:
        """1 + log((1 + cells) / (1 + count)), the inverse document frequency of each place."""
        return _rarities(self)

    def vectors(self, bags: Bags) -> csr_array:
        """(cells, size): the rarity of each n-gram of the cell. Its words, and its runs, have a squared length of 1/2.

        N-grams that are not listed count towards the length, so a cell of strange words says little.
        """
        places = np.empty(len(bags.buckets), np.int32)
        values = np.empty(len(bags.buckets), np.float32)
        first = 0
        for part in bags.in_stretches():
            own = slice(first, first + len(part.buckets))
            places[own] = self.places(part.buckets)
            rarities = self.rarities[places[own]]
            halves = 2 * np.repeat(np.arange(part.n_cells), part.sizes) + (part.buckets >= FIRST_RUN)
            lengths = np.sqrt(2 * np.bincount(halves, rarities**2))
            values[own] = np.where(places[own] < len(self.buckets), rarities / lengths[halves], 0)
            first = own.stop
        starts = bags.starts.astype(np.int32 if first < 2**31 else np.int64)  # SciPy widens `places` to match
        return csr_array((values, places, starts), shape=(bags.n_cells, self.size))


@once_per_model
def _place_of_each_bucket(lexicon: Lexicon) -> np.ndarray:
    places = np.full(N_BUCKETS, len(lexicon.buckets), np.int32)
    places[lexicon.buckets] = np.arange(len(lexicon.buckets))
    return places


@once_per_model
def _rarities(lexicon: Lexicon) -> Floats:
    return 1 + np.log((1 + lexicon.n_cells) / (1 + np.append(lexicon.counts, 0)))
