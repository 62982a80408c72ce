"""Finds the stored points that are exactly equal to some queries."""

from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices


class PointIndex(NamedTuple):
    keys: np.ndarray  # the points' bytes, in order, and then one that no point has
    numbers: Indices

    @classmethod
    def of(cls, points: Floats, numbers: Indices) -> Self:
        keys = _as_bytes(points)
        order = np.argsort(keys, kind="stable")
        return cls(np.append(keys[order], b"\xff" * keys.itemsize), np.append(numbers[order], -1))

    def places(self, queries: Floats) -> Indices:
        """The number of each one's point, or -1."""
        keys = _as_bytes(queries)
        found = np.searchsorted(self.keys, keys)
        return np.where(self.keys[found] == keys, self.numbers[found], -1)


def _as_bytes(points: Floats) -> np.ndarray:
    """One item for each point. All gaps become alike, as do both zeros."""
    alike = np.ascontiguousarray(np.where(np.isnan(points), np.inf, points + 0.0))
    return alike.view(f"S{8 * points.shape[1]}")[:, 0]
