"""Quick held-out predictions of the targets by the one-column units alone, on each scale that they might have."""

from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, NamedTuple, Self

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.experts.design import Design
from parzen.experts.warp import POWERS, Warp, warped
from parzen.fitting.column_units import column_units
from parzen.fitting.evidence import Prior, Scatter, least_squares
from parzen.fitting.training import Training
from parzen.tables import statistics

_RAMPS, _SWEEPS = 200, 5


class Trial(NamedTuple):
    """Each array is over the given rows that have weight."""

    warp: Warp
    targets: Floats
    predicted: Floats  # on the warp's scale, with the row's point left out


@dataclass(frozen=True, eq=False)
class Additive:
    training: Training
    design: Design
    points: Indices  # of the given rows that have weight
    counts: Floats

    @classmethod
    def of(cls, training: Training, engine: Engine) -> Self:
        rows, observations = training.rows, training.observations
        means = observations.means(rows, rows.given_targets)
        columns = column_units(training.variables, means, _RAMPS)
        points = observations.point_of_given[observations.given]
        counts = observations.counts[points] * observations.shares(rows)
        return cls(training, Design(engine, columns, (), None, training.points), points, counts)

    @property
    def is_far_out(self) -> np.ndarray:
        return self.design.columns.is_beyond_a_fence(self.training.points)[self.points]

    def trials(self, given_targets: Floats) -> list[list[Trial]]:
        """For each target and each of the `POWERS`, from one solve."""
        training, observations = self.training, self.training.observations
        repeated = np.repeat(given_targets, len(POWERS), axis=1)
        targets = repeated[observations.given].T
        warps = tuple(standard_warp(power, each, self.counts) for power, each in zip(cycle(POWERS), targets))
        means = observations.means(training.rows, warped(warps, repeated))
        prior = Prior.of_columns(self.design.columns, signal=0.3, noise=0.3)
        posterior, _ = least_squares(self.design, training.counts, means, Scatter(), prior, _SWEEPS)
        predictions = posterior.left_out(self.points).means
        trials = list(map(Trial, warps, targets, predictions.T))
        return [trials[first : first + len(POWERS)] for first in range(0, len(trials), len(POWERS))]


def standard_warp(power: float, targets: Floats, counts: Floats) -> Warp:
    """To mean 0 and variance 1. A root or log of targets that are not all positive starts a little below the least."""
    least, above = targets.min(), _rounded(counts / counts.sum() @ (targets - targets.min()))
    if not above > 0:
        return Warp(1.0, float(least), 1.0)
    if power == 1:
        warp = Warp(power, float(least), above)
    else:
        origin = 0.0 if least > 0 else least - 0.1 * above
        warp = Warp(power, float(origin), float(least - origin + above))
    values = warp(targets)[:, None]
    centre, spread = statistics.mean(values, counts).item(), statistics.std(values, counts).item()
    return replace(warp, centre=round(centre, 9), spread=_rounded(spread) or 1.0)


def _rounded(value: Any) -> float:
    """So that a weight and as many copies, whose sums round differently, give the very same fit."""
    return float(f"{value:.8g}")
