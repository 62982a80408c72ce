"""The scale on which the network fits a target, and the way back to a mean in the target's own units."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from parzen.checks import require
from parzen.engine import Floats
from parzen.model.training import Scatter, Training
from parzen.tables import statistics
from parzen.tables.rows import Rows
from parzen.tables.statistics import steady_sum
from parzen.validation.holdout import Holdout

POWERS = (1.0, 0.5, 0.0)

LARGEST_LOG = 300.0  # its exponential, times any unit that a sum of squares can bear, is finite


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
            scaled = np.maximum(scaled / 2, 0) ** 2 if self.power else np.exp(np.minimum(scaled, LARGEST_LOG))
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

    def spread_around(self, targets: Floats, spreads: Floats) -> Floats:
        """In the targets' units, from spreads on this scale. A logarithm's slope is not trusted beyond one."""
        steps = np.minimum(spreads, 1)
        above = self.inverse(self(targets) + steps) - self.inverse(self(targets))
        return above * np.maximum(spreads, 1)

    def mean(self, warped: Floats) -> Floats:
        """The mean of inverse(warped + residual), which is Duan's smearing. The inverse alone would give a median."""
        return self.inverse(warped[:, None] + self.residuals).mean(axis=1)


def warped(warps: tuple[Warp, ...], targets: Floats) -> Floats:
    return np.column_stack([warp(each) for warp, each in zip(warps, targets.T, strict=True)])


def linear_warps(rows: Rows) -> tuple[Warp, ...]:
    """Each target only standardised."""
    return tuple(standard_warp(1.0, targets, rows.weights) for targets in rows.targets.T)


def means_of(warps: tuple[Warp, ...], outputs: Floats) -> Floats:
    return np.column_stack([warp.mean(each) for warp, each in zip(warps, outputs.T, strict=True)])


def smeared(warps: tuple[Warp, ...], outputs: Floats, holdout: Holdout) -> tuple[Warp, ...]:
    """`outputs` are held out, for the holdout's queries."""
    by_target = zip(warps, outputs.T, holdout.targets.T, strict=True)
    return tuple(warp.smeared(held_out, targets, holdout.counts) for warp, held_out, targets in by_target)


def on_scale(training: Training, warps: tuple[Warp, ...]) -> tuple[Floats, Scatter]:
    """The mean warped targets at each point, and the scatter about them."""
    rows, observations = training.rows, training.observations
    values = warped(warps, rows.given_targets)
    means = observations.means(rows, values)
    variances = observations.means(rows, values**2) - means**2
    return means, training.scatter(variances.clip(0).sum(axis=1), len(warps))


def standard_warp(power: float, targets: Floats, counts: Floats) -> Warp:
    """To mean 0 and variance 1. A root or log of targets that are not all positive starts a little below the least."""
    least = targets.min()
    above = _rounded(counts / counts.sum() @ (targets - least))
    if not above > 0:
        return Warp(1.0, float(least), 1.0)
    if power == 1:
        warp = Warp(power, float(least), above)
    else:
        origin = 0.0 if least > 0 else least - 0.1 * above
        warp = Warp(power, float(origin), float(least - origin + above))
    values = warp(targets)[:, None]
    centre = statistics.mean(values, counts).item()
    spread = statistics.std(values, counts).item()
    return replace(warp, centre=round(centre, 9), spread=_rounded(spread) or 1.0)


def _rounded(value: Any) -> float:
    """So that a weight and as many copies, whose sums round differently, give the very same fit."""
    return float(f"{value:.8g}")
