"""What the training rows have not pinned down, in each column: between its values, beyond them, and at a new level."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from parzen.checks import require
from parzen.engine import Floats
from parzen.model.coordinates import Coordinates
from parzen.tables.encoding import Encoding


@dataclass(frozen=True, eq=False)
class Doubt:
    """A variance, in units of the noise's. It is zero at every training row."""

    curves: Coordinates  # the doubt along each column that has any
    shares: Floats  # (curves, outputs): each output's part in it, at a mean of 1
    noise: float  # the variance, on the scale on which the model's outputs were fitted

    @classmethod
    def none(cls) -> Self:
        return cls(Coordinates(Encoding.of([]), np.empty(0, np.intp)), np.empty((0, 1)), 1.0)

    def check(self) -> None:
        is_shaped = self.shares.ndim == 2 and len(self.shares) == self.curves.width
        require(is_shaped and self.noise > 0 and (self.shares >= 0).all(), "the doubt is not valid")
        if self.curves.width:
            curves = self.curves
            is_plain = curves.scaling is None and curves.rotation is None
            require(is_plain and curves.ranks is not None and (curves.ranks.ranks >= 0).all(), "a doubt is negative")

    def without(self, is_left_out: np.ndarray) -> Self:
        """None in these values of a point."""
        sources = self.curves.encoding.sources[self.curves.selected]
        kept = np.flatnonzero(~is_left_out[sources])
        return replace(self, curves=self.curves.keeping(kept), shares=self.shares[kept])

    def __call__(self, points: Floats) -> Floats:
        """(points, outputs)"""
        if not self.curves.width:
            return np.zeros((len(points), 1))
        return self.curves(points) @ self.shares
