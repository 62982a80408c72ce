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
        source = 0
        dates = np.empty(0)
        for at, column in enumerate(schema.used):
            if column.kind == "date":
                values = points[:, at]
                distinct = np.unique(values[~np.isnan(values)])
                if len(distinct) > len(dates):
                    source, dates = at, distinct
        if len(dates) < _FEWEST_DATES:
            return None
        low, high = np.quantile(dates, [0.1, 0.9])
        dates = dates[(dates >= 2 * low - high) & (dates <= 2 * high - low)]  # a mistyped year is not the end
        return cls(source, float(dates[0]), float(dates[-1]))

    def check(self) -> None:
        require(self.first < self.last, "the dates are not in order")

    def horizons(self, points: Floats) -> Floats:
        """How far each point lies outside the dates, as a share of their span."""
        dates = points[:, self.source]
        return np.fmax(np.maximum(dates - self.last, self.first - dates), 0) / (self.last - self.first)

    def including(self, points: Floats) -> Self:
        dates = points[:, self.source]
        first = np.fmin.reduce(dates, initial=self.first)
        last = np.fmax.reduce(dates, initial=self.last)
        return self._replace(first=float(first), last=float(last))


def forecasts(dates: Floats) -> list[tuple[Indices, Indices]]:
    """The rows to fit and the next fifth to test, from three origins, since one drift may be luck."""
    splits = []
    for origin in _ORIGINS:
        cut, end = np.nanquantile(dates, [origin, origin + _STRETCH], method="lower")
        to_fit = np.flatnonzero(dates <= cut)
        to_test = np.flatnonzero((dates > cut) & (dates <= end))
        if len(to_test):
            splits.append((to_fit, to_test))
    return splits
