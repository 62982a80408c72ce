"""Fits the network: first its one-column units alone, which is cheap and settles their priors, and then all."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from parzen.engine import Engine, Floats, Indices
from parzen.model.context import FitContext
from parzen.model.training import Scatter, Training
from parzen.model.variables import Variables
from parzen.network import marginal
from parzen.network.additive import additive_fit
from parzen.network.all_rows import AllRows
from parzen.network.boxes import Boxes
from parzen.network.column_units import column_units, share_of_signal
from parzen.network.design import Design
from parzen.network.evidence import (
    NO_FURTHER_LABELS,
    Prior,
    least_squares,
    logistic,
    n_observations_in,
    newton_equations,
)
from parzen.network.expert import Network
from parzen.network.monotone import solved_with_signs, unit_signs
from parzen.network.placing import Kernels, local_units
from parzen.network.ridge import Posterior
from parzen.tables import statistics

STEPS = 2 * marginal.STEPS
"""How often a fit reports progress."""

_RAMPS = 500
_FEWEST_POINTS = 5
_MOST_TARGET_VALUES = 1e8  # points times classes or targets
_FEW_POINTS = 3000  # up to so many, each Newton step can afford a curvature of its own
_SAMPLE = 10_000  # points enough for a first guess
_MOST_FIRST_SWEEPS, _SWEEPS, _SIGNED_STEPS = 6, 4, 2


class Solved(NamedTuple):
    network: Network
    posterior: Posterior


def suits_a_network(training: Training, n_outputs: int) -> bool:
    if not _FEWEST_POINTS <= len(training.counts) <= _MOST_TARGET_VALUES / n_outputs:
        return False
    variables = training.variables
    return bool(len(variables.numbers) or len(variables.categories))


def logistic_network(training: Training, shares: Floats, boxes: Boxes, kernels: Kernels, context: FitContext) -> Solved:
    """`shares` are of the second class, at each point."""
    variables, counts = training.variables, training.counts
    some = _some_points(len(counts), context.rng)

    columns = column_units(variables, shares, _RAMPS)
    design = Design(context.engine, columns, training.points)
    start = logit(statistics.mean(shares, counts))[None]
    prior = Prior.of_columns(columns, signal=0.6, noise=1.0)
    steps = _first_sweeps(variables) + 1
    posterior, prior = logistic(design.on(some), counts[some], shares[some], start, prior, steps)

    design = Design(context.engine, columns, training.points, boxes, kernels.sets)
    prior = prior.with_interactions(design, 5.0, share_of_signal(columns, variables, shares))
    reuse = 1 if len(counts) <= _FEW_POINTS else 2
    if len(some) < len(counts):
        start = posterior.coefficients
        posterior, prior = logistic(design.on(some), counts[some], shares[some], start, prior, reuse, reuse)
        reuse = _SWEEPS  # from so good a start, one curvature over all points is enough
    start = posterior.coefficients
    del posterior  # its matrices would add to the next one's peak of memory
    posterior, prior = logistic(design, counts, shares, start, prior, _SWEEPS, reuse)
    all_rows = AllRows.of(training, design)
    further = NO_FURTHER_LABELS
    if all_rows is not None:
        counts, further = all_rows.counts, all_rows.labels
        posterior, prior = all_rows.logistic(shares, posterior.coefficients, prior)
    penalties = prior.penalties
    if variables.directions.any():
        signs = unit_signs(design, variables)
        for _ in range(_SIGNED_STEPS):
            equations = newton_equations(design, counts, shares, design.times(posterior.coefficients))
            equations = further.added_to(equations, posterior.coefficients)
            posterior, penalties = solved_with_signs(equations, prior.penalties, signs)

    coefficients = design.plain_coefficients(posterior.coefficients)
    observations = replace(training.observations, counts=counts)
    network = Network(columns, boxes, design.kernels, None, coefficients, penalties, observations)
    if all_rows is not None:
        posterior = all_rows.for_leaving_out_labels(posterior, shares)
    return Solved(network.with_root_of(posterior), posterior)


def least_squares_network(
    training: Training, targets: Floats, scatter: Scatter, boxes: Boxes, kernels: Kernels, engine: Engine
) -> Solved:
    """`targets` are the means at each point."""
    variables = training.variables
    points = training.points
    counts = training.counts
    unit = np.sqrt(np.mean(statistics.std(targets, counts) ** 2)) or 1.0
    scores = targets / unit
    scatter = scatter._replace(squares=scatter.squares / unit**2)

    sweeps = _first_sweeps(variables)
    posterior, prior = additive_fit(engine, variables, scores, counts, scatter, n_ramps=_RAMPS, sweeps=sweeps)
    columns = posterior.equations.design.columns

    local = None
    order = np.arange(len(points))
    if kernels.local_variance and training.rest is None:  # a tile's rows must be in one place
        local, order = local_units(kernels.sets[0], kernels.local_variance, points)
    design = Design(engine, columns, points[order], boxes, kernels.sets, local)
    noise = 0.7 * prior.noise / (1 + kernels.local_variance)  # the kernels will explain some of what is left
    kept = share_of_signal(columns, variables, targets)
    signal = min(0.3, 4 * prior.noise + 1 - kept)
    prior = prior.with_interactions(design, signal, kept)
    prior = replace(prior, noise=noise)
    all_rows = AllRows.of(training, design)
    if all_rows is None:
        posterior, prior = least_squares(design, counts[order], scores[order], scatter, prior, _SWEEPS)
    else:
        counts = all_rows.counts
        posterior, prior = all_rows.least_squares(scores, unit, scatter, prior)
    penalties = prior.penalties
    if variables.directions.any():
        posterior, penalties = solved_with_signs(posterior.equations, penalties, unit_signs(design, variables))
    posterior = posterior.times(unit)

    coefficients = design.plain_coefficients(posterior.coefficients)
    if local is not None:
        coefficients = np.vstack([coefficients, posterior.local_coefficients(local.variance)])
    observations = replace(training.observations, counts=counts).reordered(order)
    network = Network(columns, boxes, kernels.sets, local, coefficients, penalties, observations)
    if all_rows is not None:
        posterior = all_rows.for_leaving_out(posterior, targets)
    return Solved(network.with_root_of(posterior), posterior)


def _first_sweeps(variables: Variables) -> int:
    """Each sweep lets the columns' variances differ more, which with few rows for each would fit the noise."""
    width = len(variables.numbers) + len(variables.categories)
    n_observations = n_observations_in(variables.counts)
    return int(np.clip(n_observations // (3 * width), 2, _MOST_FIRST_SWEEPS))


def _some_points(count: int, rng: np.random.Generator) -> Indices:
    if count <= 2 * _SAMPLE:
        return np.arange(count)
    return np.sort(rng.choice(count, _SAMPLE, replace=False))
