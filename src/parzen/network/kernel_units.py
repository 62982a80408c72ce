"""The network's units that are kernels on training rows. They find what several columns do together."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from parzen.checks import require, require_places, require_shape
from parzen.engine import Basis, Engine, Floats, Indices
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled
from parzen.model.coordinates import Coordinates
from parzen.network.boxes import Boxes
from parzen.network.column_units import ColumnUnits
from parzen.tables.encoding import Encoding


@dataclass(frozen=True, eq=False)
class Features:
    """What a `Basis` compares: numbers, and then codes."""

    numbers: Coordinates
    codes: Encoding

    @property
    def width(self) -> int:
        return self.numbers.width + self.codes.width

    def check_columns(self, n_columns: int) -> None:
        for encoding in self.numbers.encoding, self.codes:
            encoding.check_columns(n_columns)

    def __call__(self, points: Floats) -> Floats:
        return np.concatenate([self.numbers(points), self.codes(points)], axis=1)


@dataclass(frozen=True, eq=False)
class KernelUnits:
    features: Features
    basis: Basis

    def check(self) -> None:
        features, basis = self.features, self.basis
        is_shaped = (basis.n_features, basis.n_numbers) == (features.width, features.numbers.width)
        require(is_shaped and basis.n_units > 0 and features.numbers.is_bounded, "the kernel units are not valid")

    @property
    def count(self) -> int:
        return self.basis.n_units


@dataclass(frozen=True, eq=False)
class LocalUnits:
    """A narrow kernel on every training point, which reaches only the queries that fall in its tile.

    So there is a unit for every fine detail, and a query still meets a bounded number. The tiles are the leaves
    of a complete binary tree. A query goes from node i to 2 i + 2 if numbers . directions[i] > thresholds[i],
    and otherwise to 2 i + 1.
    """

    kernels: KernelUnits  # with the centres in the tiles' order
    starts: Indices  # (tiles + 1,)
    directions: Floats  # (tiles - 1, features)
    thresholds: Floats  # (tiles - 1,)
    variance: float  # of their sum before any row is seen, over the noise's

    def check(self) -> None:
        require(self.variance >= 0, "a variance is negative")
        n_tiles = self.starts.size - 1
        require_places(self.starts, self.kernels.count + 1, "a tile")
        is_whole = n_tiles.bit_count() == 1 and (self.starts[0], self.starts[-1]) == (0, self.kernels.count)
        require(is_whole and (np.diff(self.starts) > 0).all(), "the tiles are not valid")
        require_shape((n_tiles - 1, self.kernels.features.width), "the tiles", self.directions)
        require_shape((n_tiles - 1,), "the tiles", self.thresholds)

    @cached_property
    def tiles(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    @cached_property
    def bases(self) -> list[Basis]:
        return [replace(self.kernels.basis, centres=self.kernels.basis.centres[tile]) for tile in self.tiles]

    def tiles_of(self, features: Floats) -> Indices:
        tiles = np.empty(len(features), np.intp)
        compiled(_route)(contiguous(features), contiguous(self.directions), contiguous(self.thresholds), tiles)
        return tiles

    def visits(self, features: Floats) -> list[tuple[int, Indices]]:
        """Each tile that some of the queries fall in, with those queries."""
        tiles = self.tiles_of(features)
        order = tiles.argsort(kind="stable")
        ends = np.bincount(tiles).cumsum().tolist()
        return [(tile, order[first:end]) for tile, (first, end) in enumerate(pairwise([0, *ends])) if first < end]

    def sums(self, engine: Engine, points: Floats, coefficients: Floats) -> Floats:
        features = self.kernels.features(points)
        return engine.tile_sums(self.kernels.basis, self.starts, self.tiles_of(features), features, coefficients)


def weighted_units(
    engine: Engine,
    columns: ColumnUnits,
    boxes: Boxes,
    kernels: tuple[KernelUnits, ...],
    points: Floats,
    coefficients: Floats,
) -> Floats:
    """The first coefficients are for a constant, the one-column units, the boxes and each set of kernel units."""
    result = columns.sums(points, coefficients)
    first = 1 + columns.count
    if boxes.count:
        result += boxes.sums(points, coefficients[first : first + boxes.count])
        first += boxes.count
    for units in kernels:
        result += engine.unit_sums(units.basis, units.features(points), coefficients[first : first + units.count])
        first += units.count
    return result


def _route(features: Floats, directions: Floats, thresholds: Floats, tiles: Indices) -> None:
    for query in range(len(features)):
        node = 0
        while node < len(thresholds):
            along = 0.0
            for feature in range(features.shape[1]):
                along += features[query, feature] * directions[node, feature]
            node = 2 * node + 1 + (along > thresholds[node])
        tiles[query] = node - len(thresholds)
