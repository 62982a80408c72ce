"""Quick held-out predictions by the one-column units alone, for questions that come before the real fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.experts.design import Design
from parzen.fitting.column_units import column_units
from parzen.fitting.evidence import Prior, least_squares
from parzen.fitting.training import Training
from parzen.tables import statistics

_RAMPS, _SWEEPS = 200, 5


@dataclass(frozen=True, eq=False)
class Additive:
    """Its arrays, arguments and results are over the given rows that have weight."""

    training: Training
    engine: Engine
    given: Indices
    points: Indices
    counts: Floats

    @classmethod
    def of(cls, training: Training, engine: Engine) -> Self:
        observations = training.observations
        points = observations.point_of_given[observations.given]
        counts = observations.counts[points] * observations.shares(training.rows)
        return cls(training, engine, observations.given, points, counts)

    def held_out(self, values: Floats) -> Floats:
        """(m + s z) / (1 + s) for each row, where m is the prediction without its point.

        z is the mean of the other observations at the point, and s is their count times the variance of m.
        """
        training = self.training
        centre = statistics.mean(values, self.counts)
        spread = statistics.std(values, self.counts)
        scores = (values - centre) / np.where(spread > 0, spread, 1)
        sums = np.column_stack([np.bincount(self.points, self.counts * each) for each in scores.T])
        means = sums / training.counts[:, None]

        units = column_units(training.variables, means, _RAMPS)
        design = Design(self.engine, units, (), None, training.points)
        prior = Prior.of_columns(units, signal=0.3, noise=0.3)
        scatter = training.scatter(self._variances(scores, means), values.shape[1])
        posterior, _ = least_squares(design, training.counts, means, scatter, prior, _SWEEPS)
        predicted, variances = posterior.left_out(self.points, training.variables.groups)

        own = (training.counts / training.sizes)[self.points, None]
        others = training.counts[self.points, None] - own
        pull = variances[:, None] * (sums[self.points] - own * scores) * (others > 0)
        return centre + spread * (predicted + pull) / (1 + variances[:, None] * others)

    def _variances(self, scores: Floats, means: Floats) -> Floats:
        squares = ((scores - means[self.points]) ** 2).sum(axis=1)
        return np.bincount(self.points, self.counts * squares) / self.training.counts
