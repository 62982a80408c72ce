"""The mean target of each level of some categories, or for each pair of levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from parzen.checks import require, require_places, require_shape
from parzen.engine import Floats, Indices
from parzen.tables.point_index import PointIndex

CODES = 2**24  # more than any column has


@dataclass(frozen=True, eq=False)
class LevelTable:
    """For each level, reliability * (its mean target - the overall mean) @ directions; zeros for an unknown one.

    An *entry* is one category or one pair. Several entries are followed by their mean, and only a schema's last
    table has several.
    """

    sources: Indices  # (entries, 2): stored columns; the same one twice for a single category
    keys: Indices  # increasing: see `level_keys`
    values: Floats  # (keys, values for each)
    reliabilities: Floats  # (keys,): n / (n + k) for a level of n observations
    directions: Floats  # (targets or classes, values for each)

    def check(self) -> None:
        count, width = self.keys.size, self.directions.shape[-1]
        require_shape((count,), "a table of levels", self.keys, self.reliabilities)
        require_shape((count, width), "a table of levels", self.values)
        is_shaped = self.sources.shape[1:] == (2,) and self.sources.size and self.directions.ndim == 2
        require(is_shaped and self.values.size and (np.diff(self.keys) > 0).all(), "a table of levels is not valid")

    def check_columns(self, n_columns: int) -> None:
        require_places(self.sources.ravel(), n_columns, "a table's column")

    @property
    def width(self) -> int:
        n_entries = len(self.sources)
        n_with_mean = n_entries + 1 if n_entries > 1 else n_entries
        return n_with_mean * self.values.shape[1]

    def by_entry(self, points: Floats) -> Floats:
        """(points, entries, values)"""
        places, is_known = self.places(points)
        return self.values[places] * is_known[:, :, None]

    def places(self, points: Floats) -> tuple[Indices, NDArray[np.bool_]]:
        """(points, entries): where the points' levels are among the keys, and whether they are there."""
        keys = level_keys(points, self.sources)
        places: Indices = self.keys[:-1].searchsorted(keys.T).T  # an entry's keys stay in the cache
        return places, self.keys[places] == keys


@dataclass(frozen=True, eq=False)
class KnownPoints:
    """The level means with which the training points were fitted, which leave out each point's own targets.

    A query at one of them gets the same, or it would not be found to be at that point.
    """

    points: Floats  # (points, used columns)
    values: Floats  # (points, the level tables' whole width)

    def check_sizes(self, n_columns: int, n_values: int) -> None:
        count = max(self.values.size // max(n_values, 1), 1)
        require_shape((count, n_columns), "the known points", self.points)
        require_shape((count, n_values), "the known points", self.values)

    @cached_property
    def _index(self) -> PointIndex:
        return PointIndex.of(self.points, np.arange(len(self.points)))

    def apply(self, points: Floats) -> None:
        """Writes over the level means, which are the last values of a point."""
        places = self._index.places(points[:, : self.points.shape[1]])
        is_known = places >= 0
        points[is_known, -self.values.shape[1] :] = self.values[places[is_known]]


def joined(tables: Sequence[LevelTable]) -> LevelTable:
    """One table with the entries of all, so that one search serves them."""
    firsts = np.cumsum([0, *(len(table.sources) for table in tables)])
    keys = np.concatenate([table.keys + first * CODES**2 for table, first in zip(tables, firsts, strict=False)])
    sources = np.vstack([table.sources for table in tables])
    values = np.vstack([table.values for table in tables])
    return LevelTable(sources, keys, values, np.empty(0), np.empty((0, 0)))


def with_their_mean(by_entry: Floats, count: int) -> Floats:
    """(points, width) from (points, entries, values), with the mean of the last `count` entries if they are several."""
    flat = by_entry.reshape(len(by_entry), by_entry.shape[1] * by_entry.shape[2])
    if count <= 1:
        return flat
    mean = by_entry[:, -count:].sum(axis=1) / count
    return np.concatenate([flat, mean], axis=1)


def level_keys(points: Floats, sources: Indices) -> Indices:
    """(points, entries): one number for the entry and its two codes. A gap counts as a level."""
    shifted = np.maximum(points.take(sources, axis=1) + 2, 1)  # any other level becomes 1
    capped = np.minimum(shifted, CODES - 1)
    codes = np.fmax(capped, 0).astype(np.intp)  # a gap becomes 0
    return (np.arange(len(sources)) * CODES + codes[:, :, 0]) * CODES + codes[:, :, 1]
