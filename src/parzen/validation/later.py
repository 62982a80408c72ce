"""Splits dated rows into earlier ones to fit and later ones to test, as a forecast would meet them."""

from typing import NamedTuple, Self

import numpy as np

from parzen.checks import require
from parzen.engine import Floats, Indices
from parzen.tables.schema import Schema

_ORIGINS, _STRETCH = (0.5, 0.65, 0.8), 0.2  # as shares of the rows
_FEWEST_DATES = 12


class Timeline(NamedTuple):
    """The column of dates with the most different values."""

    source: int  # among the stored columns
    first: float
    last: float

    @classmethod
    def of(cls, schema: Schema, points: Floats) -> Self | None:
        found = [
            (len(dates := np.unique(values[~np.isnan(values)])), at, dates)
            for at, (column, values) in enumerate(zip(schema.used, points.T, strict=False))
            if column.kind == "date"
        ]
        count, at, dates = max(found, key=lambda each: each[0], default=(0, 0, np.empty(0)))
        if count < _FEWEST_DATES:
            return None
        low, high = np.quantile(dates, [0.1, 0.9])
        dates = dates[(dates >= 2 * low - high) & (dates <= 2 * high - low)]  # a mistyped year is not the end
        return cls(at, float(dates[0]), float(dates[-1]))

    def check(self) -> None:
        require(self.first < self.last, "the dates are not in order")

    def horizons(self, points: Floats) -> Floats:
        """How far each point lies outside the dates, as a share of their span."""
        dates = points[:, self.source]
        return np.fmax(np.maximum(dates - self.last, self.first - dates), 0) / (self.last - self.first)

    def including(self, points: Floats) -> Self:
        dates = points[:, self.source]
        first, last = np.fmin.reduce(dates, initial=self.first), np.fmax.reduce(dates, initial=self.last)
        return self._replace(first=float(first), last=float(last))


def forecasts(dates: Floats) -> list[tuple[Indices, Indices]]:
    """The rows to fit and the next fifth to test, from three origins, since one drift may be luck."""
    splits = []
    for origin in _ORIGINS:
        cut, end = np.nanquantile(dates, [origin, origin + _STRETCH], method="lower")
        splits.append((np.flatnonzero(dates <= cut), np.flatnonzero((dates > cut) & (dates <= end))))
    return [split for split in splits if len(split[1])]
