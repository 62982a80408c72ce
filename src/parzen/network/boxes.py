"""The network's units that are box windows: 1 where a few columns all lie within bounds, and 0 elsewhere."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from parzen.checks import require, require_places, require_shape
from parzen.engine import Floats, Indices
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled
from parzen.tables.encoding import Encoding

SIDES = 4
"""The most columns that one box bounds."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """A side holds where low < coordinate <= high, or just where that fails. Unused sides always hold."""

    encoding: Encoding
    coordinates: Indices  # (boxes, SIDES)
    bounds: Floats  # (boxes, SIDES, 2)
    are_inside: Indices  # (boxes, SIDES): 0 for a side that holds outside its bounds

    @classmethod
    def none(cls) -> Self:
        no_sides = np.empty((0, SIDES), np.intp)
        return cls(Encoding.of([]), no_sides, np.empty((0, SIDES, 2)), no_sides)

    def check(self) -> None:
        require_shape((self.count, SIDES), "the boxes", self.coordinates, self.are_inside)
        require(self.bounds.shape == (self.count, SIDES, 2), "the boxes' bounds are not valid")
        require_places(self.coordinates.ravel(), self.encoding.width, "a side of a box")

    @property
    def count(self) -> int:
        return self.coordinates.size // SIDES

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        return [np.require(each, requirements=["C", "W"]) for each in (self.coordinates, self.bounds, self.are_inside)]

    def sides_hold(self, points: Floats) -> np.ndarray:
        """(points, boxes, SIDES)"""
        values = self.encoding(points)[:, self.coordinates]
        return ((values > self.bounds[..., 0]) & (values <= self.bounds[..., 1])) == self.are_inside

    def __call__(self, points: Floats) -> np.ndarray:
        """(points, boxes): whether each point is in each."""
        are_in = np.ones((self.count, len(points)), np.uint8)
        if self.count:
            values = contiguous(self.encoding(points).T)
            compiled(_keep_those_inside)(values, *self._arrays, are_in)
        return are_in.T

    def sums(self, points: Floats, coefficients: Floats) -> Floats:
        """(points, outputs): of the coefficients of the boxes that each point is in."""
        if len(coefficients) != self.count:
            raise ValueError("The coefficients do not match the boxes.")
        sums = np.zeros((coefficients.shape[1], len(points)))
        compiled(_add_those_inside)(self(points).T, contiguous(coefficients), sums)
        return sums.T


def _keep_those_inside(
    values: Floats, coordinates: Indices, bounds: Floats, are_inside: Indices, are_in: np.ndarray
) -> None:
    for box in range(len(are_in)):
        for side in range(coordinates.shape[1]):
            column = values[coordinates[box, side]]
            low, high = bounds[box, side, 0], bounds[box, side, 1]
            is_inside = are_inside[box, side] != 0
            for point in range(len(column)):
                are_in[box, point] &= ((column[point] > low) & (column[point] <= high)) == is_inside


def _add_those_inside(are_in: np.ndarray, coefficients: Floats, sums: Floats) -> None:
    for box in range(len(are_in)):
        for output in range(len(sums)):
            coefficient = coefficients[box, output]
            for point in range(sums.shape[1]):
                sums[output, point] += coefficient * are_in[box, point]
