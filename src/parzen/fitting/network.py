"""Fits the network: first its one-column units alone, which is cheap and settles their priors, and then all."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from parzen.bandwidth import marginal
from parzen.engine import Engine, Floats, Indices
from parzen.experts.design import Design
from parzen.experts.network import Network
from parzen.experts.ridge import Posterior
from parzen.fitting.column_units import column_units
from parzen.fitting.evidence import Prior, Scatter, least_squares, logistic
from parzen.fitting.kernel_units import Kernels, kernel_units, local_units
from parzen.fitting.request import Request
from parzen.fitting.training import Training
from parzen.fitting.variables import Variables
from parzen.tables import statistics
from parzen.validation.observations import Observations

STEPS = 2 * marginal.STEPS

_FEWEST_POINTS = 5
_MOST_TARGET_VALUES = 1e8  # points times classes or targets
_FEW_POINTS, _SAMPLE = 3000, 10_000
_MOST_FIRST_SWEEPS, _SWEEPS = 6, 4


class Solved(NamedTuple):
    network: Network
    posterior: Posterior


def suits_a_network(training: Training, n_outputs: int) -> bool:
    count = len(training.counts)
    if not _FEWEST_POINTS <= count <= _MOST_TARGET_VALUES / n_outputs:
        return False
    variables = training.variables
    return bool(len(variables.for_kernels) or len(variables.categories))


def _first_sweeps(variables: Variables) -> int:
    """Each sweep lets the columns' variances differ more, which with few rows for each would fit the noise."""
    width = len(variables.for_kernels) + len(variables.categories)
    return int(np.clip(min(len(variables.points), variables.counts.sum()) // (3 * width), 2, _MOST_FIRST_SWEEPS))


def _some_points(count: int, rng: np.random.Generator) -> Indices:
    """Enough for a first guess."""
    return np.arange(count) if count <= 2 * _SAMPLE else np.sort(rng.choice(count, _SAMPLE, replace=False))


def logistic_network(
    variables: Variables, observations: Observations, shares: Floats, request: Request, advance: Callable[[], None]
) -> Solved:
    engine, points, counts = request.engine, variables.points, variables.counts
    columns, start = column_units(variables, shares), logit(statistics.mean(shares, counts))[None]
    prior = Prior.of_columns(columns, signal=0.6, noise=1.0)
    design, some = Design(engine, columns, (), None, points), _some_points(len(points), request.rng)
    posterior, prior = logistic(design.on(some), counts[some], shares[some], start, prior, _first_sweeps(variables) + 1)
    design = Design(
        engine, columns, kernel_units(variables, shares, request, advance, with_local=False)[:2], None, points
    )
    start, prior, steps = posterior.coefficients, prior.with_kernels(design, 5.0), _SWEEPS
    reuse = 1 if len(points) <= _FEW_POINTS else 2
    if len(points) > 2 * _SAMPLE:  # from so good a start, one curvature over all points is enough
        posterior, prior = logistic(design.on(some), counts[some], shares[some], start, prior, reuse, reuse)
        start, reuse = posterior.coefficients, steps
    del posterior  # its matrices would add to the next one's peak of memory
    posterior, prior = logistic(design, counts, shares, start, prior, steps, reuse)
    coefficients = design.plain_coefficients(posterior.coefficients)
    return Solved(Network(columns, design.kernels, None, coefficients, prior.penalties, observations), posterior)


def least_squares_network(
    variables: Variables,
    observations: Observations,
    targets: Floats,
    scatter: Scatter,
    placed: Kernels,
    engine: Engine,
) -> Solved:
    points, counts, kernels, local_variance = variables.points, variables.counts, placed[:2], placed.local_variance
    unit = np.sqrt(np.mean(statistics.std(targets, counts) ** 2)) or 1.0
    scatter = scatter._replace(squares=scatter.squares / unit**2)
    columns = column_units(variables, targets)
    prior = Prior.of_columns(columns, signal=0.3, noise=0.3)
    design = Design(engine, columns, (), None, points)
    prior = least_squares(design, counts, targets / unit, scatter, prior, _first_sweeps(variables))[1]
    local, order = local_units(kernels[0], local_variance, points) if local_variance else (None, np.arange(len(points)))
    design = Design(engine, columns, kernels, local, points[order])
    prior = replace(
        prior.with_kernels(design, min(0.3, 4 * prior.noise)), noise=0.7 * prior.noise / (1 + local_variance)
    )
    posterior, prior = least_squares(design, counts[order], targets[order] / unit, scatter, prior, _SWEEPS)
    posterior = posterior.times(unit)
    coefficients = design.plain_coefficients(posterior.coefficients)
    if local is not None:
        coefficients = np.vstack([coefficients, posterior.local_coefficients(local.variance)])
    return Solved(
        Network(columns, kernels, local, coefficients, prior.penalties, observations.reordered(order)), posterior
    )
