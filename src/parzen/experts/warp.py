"""The scale on which the network fits a target, and the way back to a mean in the target's own units."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from parzen.checks import require
from parzen.engine import Floats

POWERS = (1.0, 0.5, 0.0)

_SLICES = 32
_LARGEST = 300.0  # its exponential, times any unit that a sum of squares can bear, is finite


@dataclass(frozen=True, eq=False)
class Warp:
    """(BoxCox((y - origin) / unit) - centre) / spread, where BoxCox(x) is x, 2 sqrt(x) or log(x)."""

    power: float
    origin: float
    unit: float
    centre: float = 0.0
    spread: float = 1.0
    residuals: Floats = field(default_factory=lambda: np.zeros(1))  # equally likely errors on this scale

    def check(self) -> None:
        is_valid = self.power in POWERS and self.unit > 0 and self.spread > 0
        require(is_valid and self.residuals.ndim == 1 and self.residuals.size, "a target's scale is not valid")

    def __call__(self, targets: Floats) -> Floats:
        scaled = (targets - self.origin) / self.unit
        if self.power != 1:
            scaled = np.maximum(scaled, 1e-300)
            scaled = 2 * np.sqrt(scaled) if self.power else np.log(scaled)
        return (scaled - self.centre) / self.spread

    def inverse(self, warped: Floats) -> Floats:
        scaled = self.centre + self.spread * warped
        if self.power != 1:
            scaled = np.maximum(scaled / 2, 0) ** 2 if self.power else np.exp(np.minimum(scaled, _LARGEST))
        return self.origin + self.unit * scaled

    def smeared(self, residuals: Floats, counts: Floats) -> Self:
        """With one value for each of 32 equally likely slices of these residuals. A linear scale needs none.

        A rare, large residual must still count in `mean`. So under a logarithm a slice keeps its mean exponential,
        and under a root the slices keep the variance.
        """
        if self.power == 1:
            return self
        order = np.argsort(residuals, kind="stable")
        shares, residuals = counts[order] / counts.sum(), residuals[order]

        def slice_means(values: Floats) -> Floats:
            ranks, sums = np.r_[0, np.cumsum(shares)], np.r_[0, np.cumsum(shares * values)]
            return _SLICES * np.diff(np.interp(np.linspace(0, 1, _SLICES + 1), ranks, sums))

        if self.power == 0:
            factors = slice_means(np.exp(np.clip(self.spread * residuals, -_LARGEST, _LARGEST)))
            return replace(self, residuals=np.log(np.maximum(factors, 1e-300)) / self.spread)
        means, mean = slice_means(residuals), shares @ residuals
        widening = np.sqrt(shares @ (residuals - mean) ** 2) / max(float(means.std()), 1e-12)
        return replace(self, residuals=mean + widening * (means - mean))

    def mean(self, warped: Floats) -> Floats:
        """The mean of inverse(warped + residual), which is Duan's smearing. The inverse alone would give a median."""
        return self.inverse(warped[:, None] + self.residuals).mean(axis=1)


def warped(warps: tuple[Warp, ...], targets: Floats) -> Floats:
    return np.column_stack([warp(each) for warp, each in zip(warps, targets.T, strict=True)])
