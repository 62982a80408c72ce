"""The space in which an expert measures distance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from parzen.checks import require, require_places, require_shape
from parzen.chunking import VALUES_AT_ONCE
from parzen.engine import Floats, Indices
from parzen.model.layers import Layers
from parzen.model.ranks import Ranks
from parzen.tables import statistics
from parzen.tables.encoding import Encoding

_LARGEST_COORDINATE = 1e100  # its square, and sums of them, stay finite


class Scaling(NamedTuple):
    centre: Floats
    spread: Floats


def robust_scaling(values: Floats) -> tuple[Scaling, np.ndarray]:
    """About the median, in standard deviations; and which columns have two values, and so become 0 and 1."""
    lowest, spread, is_two_valued = statistics.standard(values, np.ones(len(values)))
    centre = np.where(is_two_valued, lowest, np.median(values, axis=0))
    return Scaling(centre, spread), is_two_valued


def softened(scores: Floats) -> Floats:
    """3 asinh(z / 3): about z for an ordinary standard score, and only its logarithm for an outlier."""
    return 3 * np.arcsinh(scores / 3)


@dataclass(frozen=True, eq=False)
class Coordinates:
    """soften((ranks(encoding(point)[selected]) - centre) / spread) @ rotation, without the steps that are not set."""

    encoding: Encoding
    selected: Indices
    ranks: Ranks | None = None
    scaling: Scaling | None = None
    rotation: Floats | None = None  # (selected, width)
    is_softened: bool = False
    layers: Layers | None = None  # they take what the rotation does, and are added to it

    def check(self) -> None:
        count = self.selected.size
        require_places(self.selected, self.encoding.width, "a selected coordinate")
        if self.ranks is not None:
            require(len(self.ranks.knots) == count, "the ranks do not match the coordinates")
        if self.scaling is not None:
            require_shape((count,), "a scaling", *self.scaling)
            require(self.scaling.spread > 0, "a spread is not positive")
        if self.rotation is not None:
            require(self.rotation.shape[:-1] == (count,), "the rotation does not match the coordinates")
        if self.layers is not None:
            require(self.rotation is not None and self.is_bounded, "the layers do not match the coordinates")
            self.layers.check_sizes(count, self.width)

    @property
    def width(self) -> int:
        return len(self.selected) if self.rotation is None else self.rotation.shape[1]

    @property
    def values_per_query(self) -> int:
        """How many numbers the layers hold for each point."""
        return 0 if self.layers is None else sum(self.layers.first.shape) + len(self.layers.second)

    @property
    def is_bounded(self) -> bool:
        """Whether every query has coordinates that float32 can hold."""
        return self.ranks is not None or self.is_softened

    @cached_property
    def _is_the_encoding(self) -> bool:
        has_steps = any(step is not None for step in (self.ranks, self.scaling, self.rotation)) or self.is_softened
        return not has_steps and np.array_equal(self.selected, np.arange(self.encoding.width))

    @cached_property
    def _kept(self) -> Encoding:
        return self.encoding.keeping(self.selected)

    def __call__(self, points: Floats) -> Floats:
        """May be the points' own array, so it is not to be written to."""
        if self._is_the_encoding:
            return self.encoding(points)
        n_parts = len(points) * self.values_per_query // VALUES_AT_ONCE + 1
        if n_parts > 1:
            return np.vstack([self._mapped(part) for part in np.array_split(points, n_parts)])
        return self._mapped(points)

    def _mapped(self, points: Floats) -> Floats:
        result = self._kept.encoded(points)
        if self.ranks is not None:
            self.ranks.apply(result)
        if self.scaling is not None:
            with np.errstate(over="ignore"):
                result -= self.scaling.centre
                result /= self.scaling.spread
            np.minimum(result, _LARGEST_COORDINATE, out=result)
            np.maximum(result, -_LARGEST_COORDINATE, out=result)
        if self.is_softened:
            result = softened(result)
        if self.rotation is None:
            return result
        rotated = result @ self.rotation
        return rotated if self.layers is None else rotated + self.layers(result)

    def keeping(self, kept: Indices) -> Self:
        """Only these coordinates, in this order."""
        if self.rotation is not None:
            layers = None if self.layers is None else replace(self.layers, last=self.layers.last[:, kept])
            return replace(self, rotation=self.rotation[:, kept], layers=layers)
        ranks = None if self.ranks is None else self.ranks.keeping(kept)
        scaling = None if self.scaling is None else Scaling(self.scaling.centre[kept], self.scaling.spread[kept])
        return replace(self, selected=self.selected[kept], ranks=ranks, scaling=scaling)

    @property
    def stretch(self) -> Floats:
        """The factor by which the scaling multiplies each selected coordinate."""
        return np.ones(len(self.selected)) if self.scaling is None else 1 / self.scaling.spread

    def stretched(self, factors: Floats) -> Self:
        """Each selected coordinate times its factor."""
        count = len(factors)
        centre, spread = self.scaling or Scaling(np.zeros(count), np.ones(count))
        return replace(self, scaling=Scaling(centre, spread / factors))
