"""Polynomials in the distance from a query, and what they give at the query itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from parzen import progress
from parzen.engine import Floats
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled
from parzen.engine.threads import map_slices
from parzen.errors import InputError
from parzen.srde.loops import Scratch, fit_intensities, fit_shares

MOST_DEGREE = 20

_NEIGHBOURS_IN_A_TASK = 30_000


@dataclass(frozen=True, eq=False)
class Radial:
    """A polynomial in t = (r / R)^power over the k nearest rows, where R is the distance of the k-th.

    The methods take squared distances of any shape (..., depth), nearest first, and the number of rows at
    each. Where those add up to less than k, all are used.
    """

    n_neighbors: int
    degree: int
    power: int
    alpha: float

    def __post_init__(self) -> None:
        _require(self, "n_neighbors", Integral, 1, 2**53, "'auto', 'all' or a positive integer")
        _require(self, "degree", Integral, 0, MOST_DEGREE, f"an integer from 0 to {MOST_DEGREE}")
        _require(self, "power", Integral, 1, 2, "1 or 2")
        _require(self, "alpha", Real, 0, 1e100, "a finite number, zero or more")

    def log_intensities(
        self, squared: Floats, counts: Floats, dimension: int, threads: int = 1, least_theta: float = 0.0
    ) -> Floats:
        """log(max(k - 1, 1) theta_0 / R^dimension): the rows that a unit ball holds at the query's density.

        Over the k - 1 inner rows and the Bernstein polynomials B_j, theta maximises

            sum_i log sum_j theta_j B_j(t_i) - (k - 1) sum_j theta_j mean(B_j)
                + alpha sum_j (log theta_j - theta_j)

        The result is +inf where R is zero, and -inf where there are no rows.
        """
        logs = np.empty(squared.shape[:-1])
        means = _basis_means(self.degree, max(dimension, 1) / self.power)
        self._run(fit_intensities, squared, counts, logs.reshape(-1), threads, dimension, means, least_theta)
        return logs

    def shares(self, squared: Floats, counts: Floats, threads: int = 1) -> Floats:
        """The coefficient of each distance's mean target in lambda_0, where over all k rows lambda minimises

            sum_i (y_i - sum_j lambda_j t_i^j)^2 + alpha sum_(j > 0) lambda_j^2

        They add up to one, and may be negative.
        """
        shares = np.zeros(squared.shape)
        self._run(fit_shares, squared, counts, shares.reshape(-1, squared.shape[-1]), threads)
        return shares

    def _run(
        self, loop: Callable[..., None], squared: Floats, counts: Floats, out: Floats, threads: int, *extra: Any
    ) -> None:
        if squared.shape != counts.shape:
            raise ValueError("The distances and their counts disagree in shape.")
        depth = squared.shape[-1]
        squared = contiguous(squared).reshape(-1, depth)
        counts = contiguous(counts).reshape(-1, depth)
        settings = int(self.n_neighbors), int(self.power), float(self.alpha)

        def work(part: slice) -> None:
            scratch = Scratch.of(depth, self.degree + 1)
            compiled(loop)(squared[part], counts[part], *settings, *extra, scratch, out[part])

        step = math.ceil(_NEIGHBOURS_IN_A_TASK / min(depth, self.n_neighbors))
        with progress.listening(None):
            map_slices(work, len(out), step, threads)


def log_ball_volume(dimension: int) -> float:
    """Of the unit ball."""
    return dimension / 2 * math.log(math.pi) - math.lgamma(dimension / 2 + 1)


def _basis_means(degree: int, shape: float) -> Floats:
    """Each Bernstein polynomial's mean over the ball, in which t follows Beta(shape, 1)."""
    means = np.full(degree + 1, shape / (shape + degree))
    for j in range(degree, 0, -1):
        means[j - 1] = means[j] * j / (shape + j - 1)
    return means


def _require(record: Any, name: str, kind: type, least: float, most: float, wanted: str) -> None:
    value = getattr(record, name)
    if not (isinstance(value, kind) and least <= value <= most):  # type: ignore[operator]
        raise InputError(f"{name} must be {wanted}, not {value!r}")
