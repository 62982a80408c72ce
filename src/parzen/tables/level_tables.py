"""The mean target of each level of some categories, or for each pair of levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from parzen.checks import require, require_places, require_shape
from parzen.engine import Floats, Indices
from parzen.tables.point_index import PointIndex

_CODES = 2**24  # more than any column has


@dataclass(frozen=True, eq=False)
class LevelTable:
    """For each level, reliability * (its mean target - the overall mean) @ directions; zeros for an unknown one.

    An *entry* is one category or one pair. Several entries are followed by their mean.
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
        return (len(self.sources) + (len(self.sources) > 1)) * self.values.shape[1]

    def __call__(self, points: Floats) -> Floats:
        places, is_known = self.places(points)
        return with_their_mean(self.values[places] * is_known[:, :, None])

    def places(self, points: Floats) -> tuple[Indices, NDArray[np.bool_]]:
        """(points, entries): where the points' levels are among the keys, and whether they are there."""
        keys = level_keys(points, self.sources)
        places: Indices = np.searchsorted(self.keys[:-1], keys)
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
        points[places >= 0, -self.values.shape[1] :] = self.values[places[places >= 0]]


def with_their_mean(by_entry: Floats) -> Floats:
    """(points, width) from (points, entries, values).

    They are rounded, or ranks could read a row's own target from the rounding error in a cross-fitted mean.
    """
    if by_entry.shape[1] > 1:
        by_entry = np.concatenate([by_entry, by_entry.mean(axis=1, keepdims=True)], axis=1)
    return by_entry.reshape(len(by_entry), by_entry.shape[1] * by_entry.shape[2]).round(6)


def level_keys(points: Floats, sources: Indices) -> Indices:
    """(points, entries): one number for the entry and its two codes. A gap counts as a level."""
    stored = points[:, sources]
    codes = np.where(np.isnan(stored), 0, np.clip(stored + 2, 1, _CODES - 1)).astype(np.intp)
    return (np.arange(len(sources)) * _CODES + codes[:, :, 0]) * _CODES + codes[:, :, 1]
