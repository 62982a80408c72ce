"""Parzen windows: the kernel that is put on every training row, with its coordinates and widths."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from parzen.checks import require, require_shape
from parzen.engine import Floats, Indices, Kernel, Mixture, Tiling
from parzen.engine.tiling import TILE
from parzen.model.coordinates import Coordinates
from parzen.tables import statistics
from parzen.tables.rows import Rows

REACH = 8
"""The tiles in a neighbourhood of a learned average. Twice as many gain under half a percent of loss."""


@dataclass(frozen=True, eq=False)
class Windows:
    """The fields from `kernel` to `offsets` mean what they do in a `Mixture`."""

    coordinates: Coordinates
    kernel: Kernel
    scales: Floats  # (classes, width)
    sharpness: Floats  # (classes,)
    offsets: Floats  # (classes,)
    reach: int = 0  # the tiles in a query's neighbourhood, or 0 for all rows

    @classmethod
    def gaussian(cls, coordinates: Coordinates, widths: Floats) -> Self:
        """prod_i exp(-d_i^2 / 2 h_i^2) / (h_i sqrt(2 pi)), for `widths` h of shape (classes, coordinates)."""
        offsets = -np.log(widths).sum(axis=1) - coordinates.width / 2 * math.log(2 * math.pi)
        return cls(coordinates, "gaussian", 1 / widths, np.ones(len(widths)), offsets)

    @classmethod
    def exponential(cls, coordinates: Coordinates, n_classes: int, scale: float = 1.5) -> Self:
        """The exponential kernel at one scale for every class and coordinate."""
        scales = np.full((n_classes, coordinates.width), scale)
        return cls(coordinates, "exponential", scales, np.ones(n_classes), np.zeros(n_classes))

    def check(self) -> None:
        require_shape((self.n_classes,), "the windows", self.sharpness, self.offsets)
        require_shape((self.n_classes, self.coordinates.width), "the windows", self.scales)
        require((self.scales > 0).all() and (self.sharpness > 0).all(), "a width is not positive")
        require(0 <= self.reach <= TILE and (self.kernel == "exponential" or not self.reach), "the reach is not valid")

    @property
    def n_classes(self) -> int:
        return self.offsets.size

    def keeping(self, kept: Indices) -> Self:
        """Only these coordinates, in this order."""
        return replace(self, coordinates=self.coordinates.keeping(kept), scales=self.scales[:, kept])

    def mixture(self, rows: Rows, values: Floats | None = None) -> Mixture:
        """The rows under these windows. Back ends pack each mixture once, so callers keep it."""
        mixture = Mixture.of(
            self.coordinates(rows.points),
            self.scales,
            weights=rows.weights,
            starts=rows.starts,
            kernel=self.kernel,
            sharpness=self.sharpness,
            offsets=self.offsets,
            values=values,
            ids=rows.leave_ids,
        )
        return replace(mixture, tiling=self.tiling(mixture.centres))

    def is_bounded_on(self, n_rows: int) -> bool:
        """Up to twice a neighbourhood, all rows take no longer than finding it would."""
        return 0 < 2 * self.reach * TILE < n_rows and self.coordinates.width > 0

    def n_met(self, n_rows: int) -> int:
        """How many of the rows a query meets."""
        return self.reach * TILE if self.is_bounded_on(n_rows) else n_rows

    def tiling(self, centres: Floats) -> Tiling | None:
        return Tiling.of(centres, self.scales[0], self.reach) if self.is_bounded_on(len(centres)) else None

    def with_classes(self, places: Indices, n_classes: int, priors: Floats) -> Self:
        """The windows for more classes, the present ones at `places`. New ones get the pooled widths."""

        def extended(present: Floats, pooled: Floats) -> Floats:
            result = np.full((n_classes, *present.shape[1:]), pooled)
            result[places] = present
            return result

        return replace(
            self,
            scales=extended(self.scales, np.exp(priors @ np.log(self.scales))),
            sharpness=extended(self.sharpness, np.exp(priors @ np.log(self.sharpness))),
            offsets=extended(self.offsets, priors @ self.offsets),
        )

    def widths(self, rows: Rows) -> Floats:
        """(classes, plain coordinates): the typical step, in the data's units, that counts as distance 1.

        It is infinite for a coordinate that is not selected. The windows must not be rotated, and their
        encoding must start with the plain one.
        """
        coordinates = self.coordinates
        if self.kernel == "gaussian":
            steps = np.ones_like(self.scales)
        else:
            own_spread = statistics.std(coordinates.encoding(rows.points, coordinates.selected), rows.weights)
            scaled_spread = statistics.std(coordinates(rows.points), rows.weights)
            steps = own_spread / scaled_spread / self.sharpness[:, None]
        widths = np.full((self.n_classes, coordinates.encoding.width), np.inf)
        widths[:, coordinates.selected] = steps / self.scales
        return widths[:, : rows.schema.plain.width]
