"""Finds two ordinary levels that do not belong in one row, such as a town and another town's country.

Among many other columns, a density hardly notices that.
"""

from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.tables.rows import Rows
from parzen.validation.holdout import observations_of

# These bound the tables of counts.
_MOST_COLUMNS = 24
_MOST_LEVELS = 256


class Pairing(NamedTuple):
    """Of two categories."""

    columns: list[int]
    counts: Floats  # (levels of the first, levels of the second): observations

    @classmethod
    def of(cls, rows: Rows, columns: list[int], observations: Floats) -> Self:
        counts = np.zeros([len(rows.schema.used[at].levels) for at in columns])
        places, codes = _known_codes(rows.points[:, columns], counts.shape)
        np.add.at(counts, tuple(codes), observations[places])
        return cls(columns, counts)

    def shortfalls(self, points: Floats, is_training: np.ndarray) -> Floats:
        """log((e + 1) / (o + 1)), if o other rows have a point's two levels, and e would by chance. 0 for a gap."""
        places, (first, second) = _known_codes(points[:, self.columns], self.counts.shape)
        own = np.minimum(is_training[places], self.counts[first, second])
        observed = self.counts[first, second] - own
        with_first = self.counts.sum(axis=1)[first] - own
        with_second = self.counts.sum(axis=0)[second] - own
        expected = with_first * with_second / np.maximum(self.counts.sum() - own, 1)

        shortfalls = np.zeros(len(points))
        shortfalls[places] = np.log1p(expected) - np.log1p(observed)
        return shortfalls


def pairings_of(rows: Rows) -> list[Pairing]:
    """None where whole groups leave, since a row's own group would vouch for it."""
    if rows.leaves_groups:
        return []
    columns = [at for at, column in enumerate(rows.schema.used) if 1 < len(column.levels) <= _MOST_LEVELS]
    observations = observations_of(rows)
    return [Pairing.of(rows, list(pair), observations) for pair in combinations(columns[:_MOST_COLUMNS], 2)]


def worst_shortfalls(pairings: list[Pairing], points: Floats, is_training: np.ndarray) -> Floats:
    worst = np.zeros(len(points))
    for pairing in pairings:
        worst = np.maximum(worst, pairing.shortfalls(points, is_training))
    return worst


def _known_codes(codes: Floats, n_levels: tuple[int, ...]) -> tuple[Indices, Indices]:
    """The places of the rows that have a listed level in both columns, and those levels as (2, places)."""
    places = np.flatnonzero(((codes >= 0) & (codes < n_levels)).all(axis=1))
    return places, codes[places].T.astype(np.intp)
