"""What is known of a table of which only a sample is at hand, as on a cluster."""

from dataclasses import dataclass, replace

import numpy as np

from parzen.bandwidth.spread import Spreads, class_spreads
from parzen.engine import Floats, Indices
from parzen.model.parts import Others
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Population:
    sizes: Indices  # (classes,): all rows
    taken: Indices  # (classes,): those in the sample
    moments: Rows  # two for each class, in plain coordinates, with the whole class's weight, mean and variance
    others: Others | None = None  # the rows beyond the sample, if they are in reach

    def spreads(self, schema: Schema) -> Spreads:
        coordinates, by_class = class_spreads(self.moments, keep_constant=schema.numbers_only)
        return Spreads(replace(coordinates, encoding=schema.plain), by_class)

    def growth(self, sample: Rows) -> float:
        """How many times more distinct rows there are than in the sample. Copies afford no narrower kernels."""
        return _growth(_copies(sample), self.sizes.sum(), self.taken.sum())

    def growth_by_class(self, sample: Rows) -> Floats:
        copies = _copies(sample)
        growths = []
        for label, (size, taken) in enumerate(zip(self.sizes, self.taken, strict=True)):
            growths.append(_growth(copies[sample.members(label)], size, taken))
        return np.array(growths)


def _copies(sample: Rows) -> Indices:
    return np.bincount(sample.merged_into[sample.merged_into >= 0], minlength=len(sample.points))


def _growth(copies: Indices, size: int, taken: int) -> float:
    """1 + (size - taken) (alone / taken) / distinct, after Good and Turing.

    A further row is new as often as a sampled one is alone.
    """
    n_alone = np.count_nonzero(copies == 1)
    return 1 + (size - taken) * n_alone / max(taken, 1) / max(len(copies), 1)
