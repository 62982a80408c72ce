"""The three fitted records."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from parzen.checks import require
from parzen.engine import Engine, Floats
from parzen.errors import InputError
from parzen.memo import once_per_model
from parzen.srde.index import Balls, SearchIndex
from parzen.srde.radial import Radial, log_ball_volume
from parzen.tables import statistics
from parzen.tables.schema import Schema

# Both keep log posteriors finite. Where every class's fit vanishes, the first leaves the radii to decide.
_LEAST_THETA = 1e-300
_LEAST_COUNT = 1e-12


@dataclass(frozen=True, eq=False)
class RadialModel:
    """Its `answers` are shaped like a stack's."""

    index: SearchIndex
    radial: Radial

    @property
    def schema(self) -> Schema:
        return self.index.schema

    @property
    def n_given(self) -> int:
        return int(self.index.counts.sum())

    @property
    def values_per_query(self) -> int:
        return self.schema.plain.width + 4 * len(self.index.starts)

    def check(self) -> None:
        require(len(self.index.starts) == 2, "only a classifier's training rows come in classes")


@dataclass(frozen=True, eq=False)
class DensityModel(RadialModel):
    def answers(self, engine: Engine, queries: Floats) -> Floats:
        """log(intensity / (n V)) in the data's own units, where V is the volume of the unit ball.

        Where k rows tie in the query's own cell of the rounding, it is their share over the cell's volume.
        """
        index, radial = self.index, self.radial

        def fit(balls: Balls) -> Floats:
            logs = radial.log_intensities(balls.squared, balls.counts, index.dimension, engine.threads)
            logs -= log_ball_volume(index.dimension)

            ties = balls.counts[:, :, 0]
            is_tied = ties >= min(radial.n_neighbors, index.totals[0])
            if not is_tied.any():
                return logs
            steps = _rounding_steps(index)
            is_within_rounding = balls.squared[:, :, 0] <= steps @ steps / 4
            tied_logs = np.log(ties) - np.log(steps).sum()
            return np.where(is_tied & is_within_rounding, tied_logs, logs)

        logs = np.concatenate(index.around(engine, queries, radial.n_neighbors, fit))
        return logs - np.log(index.totals[0]) + index.log_jacobian


@once_per_model
def _rounding_steps(index: SearchIndex) -> Floats:
    """In the units of its distances. A constant column's is 1."""
    columns = index.positions(index.points).T
    steps = [statistics.rounding_step(column) or 1.0 for column in columns]
    return index.scales * steps


@dataclass(frozen=True, eq=False)
class ClassModel(RadialModel):
    temperature: float

    def check(self) -> None:
        check_temperature(self.temperature)

    @property
    def priors(self) -> Floats:
        totals = self.index.totals
        return totals / totals.sum()

    def answers(self, engine: Engine, queries: Floats) -> Floats:
        """Log posteriors, up to a constant in each row."""

        def fit(balls: Balls) -> Floats:
            scores, has_zero_radius = class_scores(balls, self.radial, self.index.dimension, engine.threads)
            return scores * np.where(has_zero_radius, 1.0, self.temperature)

        return np.concatenate(self.index.around(engine, queries, self.radial.n_neighbors, fit))


@dataclass(frozen=True, eq=False)
class ValueModel(RadialModel):
    targets: Floats  # (distinct, targets): the mean over each distinct row's copies

    def check(self) -> None:
        super().check()
        is_shaped = self.targets.shape[:-1] == self.index.counts.shape and self.targets.size
        require(is_shaped, "the targets do not match the training rows")

    @property
    def n_targets(self) -> int:
        return self.targets.shape[1]

    def answers(self, engine: Engine, queries: Floats) -> Floats:
        """Of shape (queries, targets)."""

        def fit(balls: Balls) -> Floats:
            shares = self.radial.shares(balls.squared, balls.counts, engine.threads)
            return blend(shares[:, 0], self.targets[balls.rows[:, 0]])

        return np.concatenate(self.index.around(engine, queries, self.radial.n_neighbors, fit, self.n_targets))


def class_scores(balls: Balls, radial: Radial, dimension: int, threads: int) -> tuple[Floats, np.ndarray]:
    """Each class's log of rows times density, and a column that marks the queries where a radius is zero.

    Those have no finite density, so their scores are the logs of each class's rows at the query, which no
    temperature should change.
    """
    scores = radial.log_intensities(balls.squared, balls.counts, dimension, threads, _LEAST_THETA)
    has_zero_radius = (scores == np.inf).any(axis=1)
    at_query = np.where(balls.squared[has_zero_radius] == 0, balls.counts[has_zero_radius], 0.0).sum(axis=2)
    scores[has_zero_radius] = np.log(np.maximum(at_query, _LEAST_COUNT))
    return scores, has_zero_radius[:, None]


def blend(shares: Floats, targets: Floats) -> Floats:
    """Sums of (queries, depth) shares times (queries, depth, targets), exact where the targets all agree."""
    return targets[:, 0] + np.einsum("qr,qrt->qt", shares, targets - targets[:, :1])


def check_temperature(temperature: object) -> None:
    if not (isinstance(temperature, Real) and 0 < float(temperature) <= 1e100):
        raise InputError(f"temperature must be 'auto' or a finite, positive number, not {temperature!r}")
