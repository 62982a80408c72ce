"""The three fitted records."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from parzen.engine import Engine, Floats
from parzen.errors import InputError
from parzen.srde.cloud import Balls, Cloud, is_array
from parzen.srde.radial import Radial, log_ball_volume

# Both keep log posteriors finite. Where every class's fit vanishes, the first leaves the radii to decide.
_LEAST_THETA, _LEAST_COUNT = 1e-300, 1e-12


@dataclass(frozen=True, eq=False)
class DensityModel:
    cloud: Cloud
    radial: Radial

    def __post_init__(self) -> None:
        _check_one_class(self.cloud)

    def log_densities(self, engine: Engine, coordinates: Floats) -> Floats:
        """In the data's own units."""
        cloud, radial = self.cloud, self.radial

        def fit(balls: Balls) -> Floats:
            return radial.log_intensities(balls.squared, balls.counts, cloud.dimension, engine.threads)[:, 0]

        logs = np.concatenate(cloud.around(engine, coordinates, radial.n_neighbors, fit))
        return logs - np.log(cloud.totals[0]) - log_ball_volume(cloud.dimension) + cloud.log_jacobian


@dataclass(frozen=True, eq=False)
class ClassModel:
    cloud: Cloud
    radial: Radial
    temperature: float

    def __post_init__(self) -> None:
        check_temperature(self.temperature)

    @property
    def priors(self) -> Floats:
        totals = self.cloud.totals
        return totals / totals.sum()

    def log_joints(self, engine: Engine, coordinates: Floats) -> Floats:
        """Log posteriors, up to a constant in each row."""

        def fit(balls: Balls) -> Floats:
            scores, counted = class_scores(balls, self.radial, self.cloud.dimension, engine.threads)
            return scores * np.where(counted, 1.0, self.temperature)

        return np.concatenate(self.cloud.around(engine, coordinates, self.radial.n_neighbors, fit))


@dataclass(frozen=True, eq=False)
class ValueModel:
    cloud: Cloud
    radial: Radial
    targets: Floats  # (distinct, targets): the mean over each distinct row's copies

    def __post_init__(self) -> None:
        _check_one_class(self.cloud)
        if self.targets.ndim != 2 or not is_array(self.targets, (len(self.cloud.counts), self.targets.shape[1] or 1)):
            raise ValueError("The targets disagree in shape with the training rows, or are not finite.")

    def values(self, engine: Engine, coordinates: Floats) -> Floats:
        """Of shape (queries, targets)."""

        def fit(balls: Balls) -> Floats:
            shares = self.radial.shares(balls.squared, balls.counts, engine.threads)
            return blend(shares[:, 0], self.targets[balls.rows[:, 0]])

        k, width = self.radial.n_neighbors, self.targets.shape[1]
        return np.concatenate(self.cloud.around(engine, coordinates, k, fit, targets=width))


def class_scores(balls: Balls, radial: Radial, dimension: int, threads: int) -> tuple[Floats, np.ndarray]:
    """Each class's log of rows times density, and a column that marks the queries where a radius is zero.

    Those have no finite density, so their scores are the logs of each class's rows at the query, which no
    temperature should change.
    """
    scores = radial.log_intensities(balls.squared, balls.counts, dimension, threads, _LEAST_THETA)
    counted = (scores == np.inf).any(axis=1)
    at_query = (balls.counts[counted] * (balls.squared[counted] == 0)).sum(axis=2)
    scores[counted] = np.log(np.maximum(at_query, _LEAST_COUNT))
    return scores, counted[:, None]


def blend(shares: Floats, targets: Floats) -> Floats:
    """Sums of (queries, depth) shares times (queries, depth, targets), exact where the targets all agree."""
    return targets[:, 0] + np.einsum("qr,qrt->qt", shares, targets - targets[:, :1])


def check_temperature(temperature: object) -> None:
    if not (isinstance(temperature, Real) and 0 < float(temperature) <= 1e100):
        raise InputError(f"temperature must be 'auto' or a finite, positive number, not {temperature!r}")


def _check_one_class(cloud: Cloud) -> None:
    if len(cloud.starts) != 2:
        raise ValueError("Only a classifier's training rows come in classes.")
