"""The network of one-column units alone. It is quick, so it answers the questions that come before the real fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.model.training import Scatter, Training
from parzen.model.variables import Variables
from parzen.network.column_units import are_screened, column_units
from parzen.network.design import Design
from parzen.network.evidence import Prior, n_observations_in, swept
from parzen.network.ridge import NormalEquations, Posterior
from parzen.tables import statistics

_NO_SCATTER = Scatter()
_FIRST_CORRELATION = 0.5


def additive_fit(
    engine: Engine,
    variables: Variables,
    scores: Floats,
    counts: Floats,
    scatter: Scatter = _NO_SCATTER,
    *,
    n_ramps: int = 200,
    sweeps: int = 5,
    signal: float = 0.3,
    noise: float = 0.3,
    has_tails: bool = True,
    earlier: NormalEquations | None = None,
) -> tuple[Posterior, Prior]:
    """`scores` have a row for each point, and about unit variance. `signal` and `noise` are first guesses.

    The equations of an `earlier` fit to the same variables spare most of the work.
    """
    if earlier is not None and np.array_equal(earlier.precisions, counts) and not are_screened(variables):
        equations = earlier.for_targets(scores)
    else:
        design = Design(engine, column_units(variables, scores, n_ramps, has_tails), variables.points)
        equations = NormalEquations.of(design, counts, scores)
    prior = Prior.of_columns(equations.design.columns, signal, noise)
    return swept(equations, n_observations_in(counts), scatter, prior, sweeps)


@dataclass(eq=False)
class Additive:
    """Held-out predictions of any values. Its arrays, arguments and results are over the given rows with weight."""

    training: Training
    engine: Engine
    given: Indices
    points: Indices
    counts: Floats
    _earlier: NormalEquations | None = None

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
        centre, spread = statistics.centre_and_spread(values, self.counts)
        scores = (values - centre) / spread
        sums = statistics.sums_by(self.points, self.counts[:, None] * scores)
        means = sums / training.counts[:, None]

        scatter = training.scatter(self._variances(scores, means), values.shape[1])
        posterior, _ = additive_fit(
            self.engine, training.variables, means, training.counts, scatter, earlier=self._earlier
        )
        self._earlier = posterior.equations
        predicted, variances = posterior.left_out(self.points, training.variables.groups)

        own = (training.counts / training.sizes)[self.points, None]
        others = training.counts[self.points, None] - own
        sums_of_others = np.where(others > 0, sums[self.points] - own * scores, 0)
        combined = (predicted + variances[:, None] * sums_of_others) / (1 + variances[:, None] * others)
        return centre + spread * combined

    def _variances(self, scores: Floats, means: Floats) -> Floats:
        squares = ((scores - means[self.points]) ** 2).sum(axis=1)
        return np.bincount(self.points, self.counts * squares) / self.training.counts


def with_groups_discounted(training: Training, engine: Engine) -> Training:
    """With related rows counted as the fewer independent ones that they are worth."""
    if training.variables.groups is None:
        return training
    rows, observations = training.rows, training.observations
    responses = observations.class_shares(rows) if rows.n_classes > 1 else observations.means(rows, rows.given_targets)
    return training.discounted(1 / design_effects(engine, training.variables, responses, training.variables.groups))


def design_effects(engine: Engine, variables: Variables, responses: Floats, groups: Indices) -> Floats:
    """For each point, Kish's 1 + (m - 1) r for a group of m.

    r is the correlation within groups of the one-column units' residuals, with whole groups left out.
    """
    others = np.bincount(groups)[groups] - 1
    counts = variables.counts / (1 + others * _FIRST_CORRELATION)
    centre, spread = statistics.centre_and_spread(responses, counts)
    scores = (responses - centre) / spread
    posterior, _ = additive_fit(engine, variables, scores, counts, sweeps=4)
    residuals = scores - posterior.left_out(np.arange(len(groups)), groups).means

    sums_of_others = statistics.sums_by(groups, residuals)[groups] - residuals
    products = np.sum(residuals * sums_of_others / np.maximum(others, 1)[:, None])
    squares = np.sum(residuals[others > 0] ** 2)
    correlation = np.clip(products / max(squares, 1e-300), 0, 1)
    return 1 + others * correlation
