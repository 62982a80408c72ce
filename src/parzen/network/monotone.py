"""Makes the network exactly monotone in some columns.

Such a column is hidden from every kernel, so it acts only through one-column units and boxes. Each of those that only
rises, or only falls, with the column keeps a coefficient of the matching sign. Any other is switched off.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from parzen.engine import Floats
from parzen.model.variables import Variables
from parzen.network.design import Design
from parzen.network.ridge import NormalEquations, Posterior

_OFF = 1e12  # the penalty that holds a coefficient at zero


def unit_signs(design: Design, variables: Variables) -> Floats:
    """For each unit: the sign that its coefficient must have; 0 if any will do; NaN if none will."""
    probes = _probes(variables)
    signs = np.zeros(design.ends[-1])
    steps = np.diff(design.plain_at(probes)[:, : design.ends[1]], axis=0)
    signs[: design.ends[1]] = _common_sign(steps.T)

    holds = design.boxes.sides_hold(probes).astype(float)
    signs[design.ends[1] : design.ends[2]] = _common_sign(holds[-1] - holds[0])
    return signs


def _probes(variables: Variables) -> Floats:
    """Three points, which take every monotone column across its range in the way that is to raise the answer."""
    probes = np.tile(variables.points[0], (3, 1))
    for at in np.flatnonzero(variables.directions):
        values = variables.points[:, at]
        rising = np.linspace(np.nanmin(values), np.nanmax(values), 3)
        probes[:, at] = rising if variables.directions[at] > 0 else rising[::-1]
    return probes


def _common_sign(changes: Floats) -> Floats:
    """Of each row."""
    rises, falls = (changes > 0).any(axis=1), (changes < 0).any(axis=1)
    return np.where(rises & falls, np.nan, 1.0 * rises - falls)


def solved_with_signs(equations: NormalEquations, penalties: Floats, signs: Floats) -> tuple[Posterior, Floats]:
    """And the penalties under which a plain solve gives the same, so that held-out answers keep their closed form.

    The best signed coefficients x >= 0 minimise |L^-1 (x - m)|, for their free means m and covariance L L'.
    """
    penalties = np.where(np.isnan(signs), _OFF, penalties)
    signed = np.flatnonzero(np.abs(signs) == 1)
    if len(signed):
        free = equations.solved(penalties)
        covariance = free.covariance(signed) * np.outer(signs[signed], signs[signed])
        whitening = solve_triangular(np.linalg.cholesky(covariance), np.eye(len(signed)), lower=True)
        means = signs[signed] * free.coefficients[signed, 0]
        best, _ = nnls(whitening, whitening @ means, maxiter=100 * len(signed))
        penalties[signed[best <= 0]] = _OFF

    posterior = equations.solved(penalties)
    is_wrong = ~(signs * posterior.coefficients[:, 0] >= 0)  # only by rounding
    coefficients = np.where(is_wrong[:, None], 0, posterior.coefficients)
    return replace(posterior, coefficients=coefficients), penalties
