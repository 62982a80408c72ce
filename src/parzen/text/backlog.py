"""What is known of a column's text when a reader is fitted. Partial fits keep it until the next full fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from parzen.checks import require_shape
from parzen.engine import Floats, Indices
from parzen.text.ngrams import Bags
from parzen.text.reader import Reader, places_among

_MOST_KEPT = 1_000_000  # hashes that outlast a full fit: 4 MB, from about 400,000 characters


class Corpus(NamedTuple):
    """Some different cells."""

    digests: Floats
    bags: Bags

    def check(self) -> None:
        require_shape((self.bags.n_cells,), "some cells of text", self.digests)

    def only(self, cells: Indices) -> "Corpus":
        if np.array_equal(cells, np.arange(len(self.digests))):
            return self
        return Corpus(self.digests[cells], self.bags.only(cells))


@dataclass(frozen=True, eq=False)
class Backlog:
    """The cells whose n-grams are at hand, and a reader that sums up those whose n-grams are gone."""

    column: int  # among the user's
    reads_digits: bool
    earlier: Reader | None = None
    batches: tuple[Corpus, ...] = ()

    def with_cells(self, cells: Sequence[str], digests: Floats) -> Self:
        order = np.argsort(digests)
        bags = Bags.of([cells[at] for at in order], self.reads_digits)
        return replace(self, batches=(*self.batches, Corpus(digests[order], bags)))

    def corpus(self, wanted: Floats) -> Corpus:
        """Those of the wanted cells that are at hand and that `earlier` has not met, in order of their digests."""
        if len(self.batches) == 1:
            (whole,) = self.batches
        else:
            digests = np.concatenate([np.empty(0), *(batch.digests for batch in self.batches)])
            whole = Corpus(digests, Bags.joined([batch.bags for batch in self.batches]))
        distinct, firsts = np.unique(whole.digests, return_index=True)
        is_kept = np.isin(distinct, wanted)
        if self.earlier is not None:
            is_kept &= places_among(distinct, self.earlier.digests) < 0
        return whole.only(firsts[is_kept])

    def after_fit(self, reader: Reader | None) -> Self:
        """A short backlog stays, so that a short stream ends as one fit on all its rows would."""
        if sum(len(batch.bags.buckets) for batch in self.batches) <= _MOST_KEPT:
            return self
        return replace(self, earlier=reader, batches=())
