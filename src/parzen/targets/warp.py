"""The scale on which the network fits a target, and the way back to a mean in the target's own units."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from parzen.checks import require
from parzen.engine import Floats
from parzen.tables.statistics import steady_sum

POWERS = (1.0, 0.5, 0.0)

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

    def smeared(self, held_out: Floats, targets: Floats, counts: Floats) -> Self:
        """With the errors that make the mean of these held-out predictions the targets'. A linear scale needs none.

        Under a logarithm one error scales them all. Under a root a pair of errors adds their variance.
        """
        shares = counts / counts.sum()
        medians = self.inverse(held_out)
        reached = shares @ (medians - self.origin) / self.unit
        wanted = reached + steady_sum(shares * (targets - medians) / self.unit)
        if self.power == 1 or not (wanted > 0 and reached > 0):
            return self
        if self.power == 0:
            return replace(self, residuals=np.log([wanted / reached]) / self.spread)
        return replace(self, residuals=np.array([-2, 2]) * np.sqrt(max(wanted - reached, 0)) / self.spread)

    def mean(self, warped: Floats) -> Floats:
        """The mean of inverse(warped + residual), which is Duan's smearing. The inverse alone would give a median."""
        return self.inverse(warped[:, None] + self.residuals).mean(axis=1)


def warped(warps: tuple[Warp, ...], targets: Floats) -> Floats:
    return np.column_stack([warp(each) for warp, each in zip(warps, targets.T, strict=True)])
