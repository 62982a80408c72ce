"""The different values of many columns, and their ranks, without a Python call for each column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from parzen.engine import Floats, Indices


@dataclass(frozen=True, eq=False)
class Distinct:
    """Each column's values in increasing order, and the columns end to end. None has a gap."""

    starts: Indices  # (columns + 1,)
    values: Floats
    shares: Floats  # P(v), of the rows' weight
    cumulative: Floats  # F(v)

    @classmethod
    def of(cls, table: Floats, weights: Floats | None = None) -> Self:
        """`table` is (rows, columns)."""
        n_rows, n_columns = table.shape
        ordered = np.array(table.T, order="C")
        order = None if weights is None else ordered.argsort(axis=1)
        ordered.sort(axis=1)

        is_last = np.ones(ordered.shape, bool)
        is_last[:, :-1] = ordered[:, :-1] != ordered[:, 1:]
        lasts = np.flatnonzero(is_last)
        starts = np.searchsorted(lasts, n_rows * np.arange(n_columns + 1))
        if weights is None:
            cumulative = (lasts % n_rows + 1) / n_rows
        else:
            totals = weights[order].cumsum(axis=1)
            cumulative = (totals / totals[:, -1:]).take(lasts)

        shares = np.diff(cumulative, prepend=0)
        shares[starts[:-1]] = cumulative[starts[:-1]]
        return cls(starts, ordered.take(lasts), shares, cumulative)

    @cached_property
    def sizes(self) -> Indices:
        return np.diff(self.starts)

    @cached_property
    def ranks(self) -> Floats:
        """F(v) - P(v) / 2"""
        return self.cumulative - self.shares / 2

    @cached_property
    def places(self) -> Indices:
        """Of each value, within its column."""
        return np.arange(len(self.values)) - self.repeated(self.starts[:-1])

    def repeated(self, by_column: np.ndarray) -> np.ndarray:
        """Each column's entry, for each of its values."""
        return by_column.repeat(self.sizes)

    def means(self, by_value: Floats) -> Floats:
        """Over each column's rows."""
        return np.add.reduceat(self.shares * by_value, self.starts[:-1])

    def spreads(self, by_value: Floats) -> Floats:
        """The standard deviation over each column's rows, or 1 for a constant."""
        deviations = by_value - self.repeated(self.means(by_value))
        spreads = np.sqrt(self.means(deviations**2))
        return np.where(spreads > 0, spreads, 1.0)

    def evenly(self, increasing: Floats, count: int | Indices) -> NDArray[np.bool_]:
        """Marks up to `count` values of each column, about evenly apart in `increasing`, with both ends."""
        firsts = self.starts[:-1]
        lasts = self.starts[1:] - 1
        spans = np.maximum(increasing[lasts] - increasing[firsts], 1e-300)
        along = (increasing - self.repeated(increasing[firsts])) / self.repeated(spans)
        steps = np.minimum(np.floor(along * (count - 1) + 1e-9), count - 2)
        is_chosen = np.diff(steps, prepend=-1) > 0
        is_chosen[firsts] = True
        is_chosen[lasts] = True
        return is_chosen

    def chosen(self, is_chosen: NDArray[np.bool_], width: int = 0) -> Indices:
        """(columns, width): the marked values, padded with each column's last. The width is at least the most."""
        marked = np.flatnonzero(is_chosen)
        starts = np.searchsorted(marked, self.starts)
        width = np.diff(starts).max(initial=max(width, 1))
        return marked[np.minimum(starts[:-1, None] + np.arange(width), starts[1:, None] - 1)]

    def column(self, at: int) -> slice:
        return slice(self.starts[at], self.starts[at + 1])
