"""Bounded neighbourhoods: the rows in tiles, of which a query meets only the nearest.

This is part of a learned model's definition, so every back end on every machine must find the same tiles.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.halving import along_principal_axes

TILE = 64
"""Rows in a tile, and also the children of each node above the tiles."""

BEAM = 4
"""The nodes of each level whose children are looked at."""

FARTHEST_COORDINATE = 1e15
"""Float32 holds the sum of such squares."""


@dataclass(frozen=True, eq=False)
class Tiling:
    """A query's neighbourhood is the `reach` tiles with the nearest means, under the nearest nodes of each level.

    Squared distances are summed in float32, a feature at a time, and a tie goes to the earlier node.
    """

    rows: Indices  # (tiles, TILE): places among the centres; the last tile is padded with -1
    origin: Floats
    scales: Floats  # (features,): in which nearness is measured
    means: np.ndarray  # (parents, features, TILE), in float32: each parent's children, from the root down
    first_parents: Indices  # (levels,)
    reach: int
    n_rows: int

    @classmethod
    def of(cls, centres: Floats, scales: Floats, reach: int) -> Self:
        if not 0 < reach <= min(len(centres) // TILE, TILE):
            raise ValueError(f"A neighbourhood of {reach} tiles does not suit {len(centres)} rows.")
        step = max(1, len(centres) // 1024)
        origin = np.median(centres[::step], axis=0)
        points = _scaled(centres, origin, scales)

        order = _spatial_order(points)
        padding = np.full(-len(order) % TILE, -1)
        rows = np.r_[order, padding].reshape(-1, TILE)

        levels = _means_by_level(points.take(order, axis=0))
        level_sizes = [len(level) for level in levels]
        first_parents = np.cumsum([0, *level_sizes[:-1]])
        return cls(rows, origin, scales.copy(), np.concatenate(levels), first_parents, reach, len(centres))

    def scaled(self, points: Floats) -> np.ndarray:
        return _scaled(points, self.origin, self.scales).astype(np.float32)


def _scaled(points: Floats, origin: Floats, scales: Floats) -> Floats:
    scaled = points - origin
    scaled *= scales
    return scaled.clip(-FARTHEST_COORDINATE, FARTHEST_COORDINATE, out=scaled)


def _spatial_order(points: Floats) -> Indices:
    """Each cut leaves whole nodes on its left, so a node of any level is a run of TILE^level rows."""
    order = np.arange(len(points))
    starts_by_size = defaultdict(list)  # runs of one size are cut together
    starts_by_size[len(points)].append(np.zeros(1, np.intp))
    while (size := max(starts_by_size)) > TILE:
        starts = np.concatenate(starts_by_size.pop(size))
        places = starts[:, None] + np.arange(size)
        order[places] = along_principal_axes(points, order[places])[0]

        node_size = TILE
        while node_size * TILE < size:
            node_size *= TILE
        left = max(round(size / node_size / 2), 1) * node_size
        starts_by_size[left].append(starts)
        starts_by_size[size - left].append(starts + left)
    return order


def _means_by_level(points: Floats) -> list[np.ndarray]:
    """From the root's children down to the tiles. A child that is missing is infinitely far."""
    sums = points
    counts = np.ones((len(points), 1))
    levels = []
    while len(sums) > TILE:
        sums = _summed_in_runs(sums)
        counts = _summed_in_runs(counts)

        n_missing = -len(sums) % TILE
        means = np.pad(sums / counts, [(0, n_missing), (0, 0)], constant_values=np.inf)
        by_parent = means.reshape(len(means) // TILE, TILE, -1)
        levels.append(np.ascontiguousarray(by_parent.mT, np.float32))
    return levels[::-1]


def _summed_in_runs(rows: Floats) -> Floats:
    """Of TILE rows, and then any that are left."""
    n_whole = len(rows) // TILE
    sums = rows[: n_whole * TILE].reshape(n_whole, TILE, -1).sum(axis=1)
    left = rows[n_whole * TILE :]
    return np.vstack([sums, left.sum(axis=0)]) if len(left) else sums
