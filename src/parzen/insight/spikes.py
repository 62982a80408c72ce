"""Values that many rows share, such as a zero. A density spreads each over the step of its column's rounding."""

from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats
from parzen.tables.rows import Rows

_LEAST_SHARE, _LEAST_WEIGHT = 0.01, 3


class Spikes(NamedTuple):
    values: Floats
    step: float

    @classmethod
    def of(cls, rows: Rows, source: int, step: float) -> Self:
        is_present = ~np.isnan(rows.points[:, source])
        distinct, places = np.unique(rows.points[is_present, source], return_inverse=True)
        weights = np.bincount(places, rows.weights[is_present])
        return cls(distinct[weights >= max(_LEAST_SHARE * weights.sum(), _LEAST_WEIGHT)], step)

    def nearest(self, values: Floats) -> Floats:
        """The spike within half a step of each value, or NaN."""
        if not len(self.values):
            return np.full(len(values), np.nan)
        midpoints = self.values[:-1] / 2 + self.values[1:] / 2
        found = self.values[np.searchsorted(midpoints, values)]
        return np.where(np.abs(values - found) < self.step / 2, found, np.nan)

    def past_or_before(self, values: Floats) -> Floats:
        """A value within a spike's step moves to the end that puts the whole spike on its proper side."""
        spikes = self.nearest(values)
        ends = spikes + np.where(values >= spikes, 0.5, -0.5) * self.step
        return np.where(np.isnan(spikes), values, ends)
