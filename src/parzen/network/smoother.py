"""The network as a linear smoother: the direct weight of each training point's target in a query's output.

For a query's units u and local kernels k, the weights are k' M^-1 + d' U' M^-1, with d = A^-1 (u - U' M^-1 k).
`ridge` says what M and A are. For two classes, M^-1 here is the counts alone, since the weights are of the labels.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parzen.engine import Floats, Indices
from parzen.engine.threads import map_slices
from parzen.engine.triangles import times_transposed
from parzen.network.design import Design
from parzen.network.ridge import Whitener

_TILES_AT_ONCE, _POINTS_AT_ONCE = 16, 512


class Aims(NamedTuple):
    """What the weights for some queries follow from."""

    directions: np.ndarray  # (queries, units): d, on the plain units
    places: Indices  # (queries, any): the points of each one's tile, padded with -1; none without local units
    weights: Floats  # theirs


@dataclass(frozen=True, eq=False)
class Smoother:
    design: Design
    counts: Floats  # (points,)
    inverse_root: np.ndarray  # L^-1, for L L' = A

    def aims(self, queries: Floats) -> Aims:
        design, local = self.design, self.design.local
        plain = design.plain_at(queries)
        if local is None:
            return Aims(self._directions(plain), np.empty((len(queries), 0), np.intp), np.empty((len(queries), 0)))

        shape = len(queries), np.diff(local.starts).max()
        aims = Aims(plain, np.full(shape, -1), np.zeros(shape))
        features = local.kernels.features(queries)
        visits = local.visits(features)
        map_slices(
            lambda some: self._visit(visits[some], features, aims), len(visits), _TILES_AT_ONCE, design.engine.threads
        )
        return aims

    def _visit(self, visits: list[tuple[int, Indices]], features: Floats, aims: Aims) -> None:
        """Turns these visitors' units into their directions, and fills in their tiles' weights."""
        design, local = self.design, self.design.local
        assert local is not None
        opened = []
        for at, visitors in visits:
            tile = local.tiles[at]
            whitener = Whitener(design, self.counts, tile)
            units = design.plain_at(design.points[tile])
            kernels = design.serial.kernel_block(local.bases[at], features[visitors])
            near = local.variance * whitener.solved(kernels.T).T
            aims.directions[visitors] -= near @ units
            opened.append((visitors, tile, whitener, units, near))

        everyone = np.concatenate([visitors for _, visitors in visits])
        aims.directions[everyone] = self._directions(aims.directions[everyone])
        for visitors, tile, whitener, units, near in opened:
            aims.places[visitors, : len(units)] = np.arange(tile.start, tile.stop)
            aims.weights[visitors, : len(units)] = near + whitener.solved(units @ aims.directions[visitors].T).T

    def _directions(self, plain: np.ndarray) -> np.ndarray:
        solved = times_transposed(self.design.from_plain(plain), self.inverse_root) @ self.inverse_root
        return np.ascontiguousarray(self.design.plain_coefficients(solved.T).T)

    def at_every_point(self, aims: Aims) -> np.ndarray:
        """(queries, points), in the engine's precision."""
        design = self.design
        weights = np.empty((len(aims.directions), len(design.points)), aims.directions.dtype)

        def fill(chunk: slice) -> None:
            along = design.plain_at(design.points[chunk]) @ aims.directions.T
            weights[:, chunk] = Whitener(design, self.counts, chunk).solved(along).T

        design.map(fill)
        queries, slots = np.nonzero(aims.places >= 0)
        weights[queries, aims.places[queries, slots]] = aims.weights[queries, slots]
        return weights

    def beyond_the_tile(self, directions: np.ndarray, queries: Indices, points: Indices) -> Floats:
        """For pairs of a query and a point. With local units, M^-1 is taken to be the inverse of M's diagonal."""
        design = self.design

        def of_pairs(some: slice) -> Floats:
            return np.einsum("pu,pu->p", design.plain_at(design.points[points[some]]), directions[queries[some]])

        along = np.concatenate(
            [np.empty(0), *map_slices(of_pairs, len(points), _POINTS_AT_ONCE, design.engine.threads)]
        )
        local_variance = 0.0 if design.local is None else design.local.variance
        return along / (1 / self.counts[points] + local_variance)


def packed(inverse_root: np.ndarray) -> np.ndarray:
    """The lower triangle, row by row. Three digits are as many as a share is read to, and halve its room."""
    return inverse_root[np.tri(len(inverse_root), dtype=bool)].astype(np.float16)


def unpacked(triangle: np.ndarray, size: int, dtype: str) -> np.ndarray:
    inverse_root = np.zeros((size, size), dtype)
    inverse_root[np.tri(size, dtype=bool)] = triangle
    return inverse_root
