"""How many independent observations the rows of a group are worth."""

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.experts.design import Design
from parzen.fitting.column_units import column_units
from parzen.fitting.evidence import Prior, Scatter, least_squares
from parzen.fitting.variables import Variables
from parzen.tables import statistics

_FIRST_GUESS, _RAMPS, _SWEEPS = 0.5, 200, 4


def worths(engine: Engine, variables: Variables, responses: Floats, groups: Indices) -> Floats:
    """For each point, 1 / (1 + (m - 1) r): Kish's design effect for a group of m, inverted.

    r is the correlation within groups of the one-column units' residuals, with whole groups left out.
    """
    sizes = np.bincount(groups)[groups]
    counts = variables.counts / (1 + (sizes - 1) * _FIRST_GUESS)
    spreads = statistics.std(responses, counts)
    scores = (responses - statistics.mean(responses, counts)) / np.where(spreads > 0, spreads, 1)
    columns = column_units(variables, scores, _RAMPS)
    design, prior = Design(engine, columns, (), None, variables.points), Prior.of_columns(columns, 0.3, 0.3)
    posterior, _ = least_squares(design, counts, scores, Scatter(), prior, _SWEEPS)
    residuals = scores - posterior.left_out(np.arange(len(groups)), groups).means
    return 1 / (1 + (sizes - 1) * _correlation_within(residuals, groups))


def _correlation_within(residuals: Floats, groups: Indices) -> float:
    """The mean product of a residual with another of its group, over their mean square."""
    sizes = np.bincount(groups)[groups]
    of_others = np.column_stack([np.bincount(groups, each)[groups] - each for each in residuals.T])
    products = np.sum(residuals * of_others / np.maximum(sizes - 1, 1)[:, None])
    return float(np.clip(products / max(np.sum(residuals[sizes > 1] ** 2), 1e-300), 0, 1))
