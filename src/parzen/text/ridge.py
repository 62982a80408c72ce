"""A ridge regression on sparse columns, for every fold at once, stopped when the held-out rows gain no more."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from parzen.chunking import VALUES_AT_ONCE
from parzen.engine import Floats, Indices

NO_FOLD = -1
"""For a row that every fold is fitted to. It is judged with the last."""

PENALTY = 1.0
"""For rows of length 1. Where the targets are mostly noise, stopping early adds to it."""

_LEAST_PENALTY = 0.1
_FEW_OUTPUTS = 4
_MOST_STEPS = 25
_PATIENCE = 2
_LEAST_GAIN = 0.003  # of the explained sum of squares, in one step


class Problem(NamedTuple):
    """For each fold f, the least sum_i counts_i (targets_if - x_i . b)^2 + penalty sum_j b_j^2 / v_j without its rows.

    `_prior_variances` gives the v.
    """

    design: csr_array
    targets: np.ndarray  # (rows, folds, outputs)
    counts: Floats
    folds: Indices


class Stops(NamedTuple):
    """Each output's fit is that under its penalty, after its number of steps, times its slope."""

    penalties: Floats
    steps: Indices
    slopes: Floats


class FoldFits(NamedTuple):
    coefficients: np.ndarray  # (columns, folds, outputs)
    fitted: np.ndarray  # (rows, folds, outputs)
    stops: Stops

    @classmethod
    def blank(cls, problem: Problem, penalties: Floats) -> Self:
        n_outputs = len(penalties)
        coefficients = np.zeros((problem.design.shape[1], *problem.targets.shape[1:]), np.float32)
        fitted = np.zeros(problem.targets.shape, np.float32)
        return cls(coefficients, fitted, Stops(penalties, np.zeros(n_outputs, np.intp), np.zeros(n_outputs)))

    def take(self, other: Self, outputs: np.ndarray, slopes: Floats) -> None:
        if not outputs.any():
            return
        factors = slopes.astype(np.float32)
        chosen = True if outputs.all() else outputs  # a mask is slower than none
        np.multiply(other.coefficients, factors, out=self.coefficients, where=chosen)
        np.multiply(other.fitted, factors, out=self.fitted, where=chosen)
        self.stops.steps[outputs] = other.stops.steps[outputs]
        self.stops.slopes[outputs] = slopes[outputs]


def n_folds_for(n_outputs: int) -> int:
    """More folds leave each more to learn from, but the work follows folds times outputs."""
    return 10 if n_outputs <= _FEW_OUTPUTS else 5


def held_out(by_fold: np.ndarray, folds: Indices) -> Floats:
    """(rows, outputs) from (rows, folds, outputs): each row's value under the fold that it is in."""
    return by_fold[np.arange(len(folds)), folds].astype(float)


def tuned_fits(problem: Problem) -> FoldFits:
    """An output of which the held-out rows show more signal than noise is fitted again, with that much less penalty."""
    fits = best_fits(problem)
    truth = held_out(problem.targets, problem.folds)
    predictions = held_out(fits.fitted, problem.folds)
    noise = problem.counts @ (truth - predictions) ** 2
    signal = problem.counts @ predictions**2
    if (noise >= signal).all():
        return fits
    return best_fits(problem, (PENALTY * noise / (signal + 1e-20)).clip(_LEAST_PENALTY, PENALTY))


def best_fits(problem: Problem, penalties: Floats | None = None) -> FoldFits:
    """Each output stops where its held-out predictions explain most, and gets their least-squares slope."""
    counts, folds = problem.counts, problem.folds
    truth = held_out(problem.targets, folds)
    if penalties is None:
        penalties = np.full(truth.shape[1], PENALTY)
    best = FoldFits.blank(problem, penalties)
    most_explained = np.zeros(truth.shape[1])
    last_gain = 0
    for step, fits in enumerate(islice(_conjugate_gradients(problem, penalties), _MOST_STEPS)):
        slopes, explained = _slopes_and_explained(held_out(fits.fitted, folds), truth, counts)
        best.take(fits, explained > most_explained, slopes)
        before = most_explained.sum()
        most_explained = np.maximum(explained, most_explained)
        if most_explained.sum() > (1 + _LEAST_GAIN) * before:
            last_gain = step
        if step - last_gain >= _PATIENCE:
            break
    return best


def fits_like(problem: Problem, stops: Stops) -> FoldFits:
    """With the stops that were chosen on other folds."""
    found = FoldFits.blank(problem, stops.penalties)
    for fits in islice(_conjugate_gradients(problem, stops.penalties), stops.steps.max()):
        found.take(fits, fits.stops.steps == stops.steps, stops.slopes)
    return found


def significance(predictions: Floats, truth: Floats, counts: Floats) -> float:
    """sum_i c_i p_i . y_i for centred p and y, in the standard deviations that it has if they are paired by chance."""
    shares = counts / counts.sum()
    roots = np.sqrt(counts)[:, None]
    predictions = roots * (predictions - shares @ predictions)
    truth = roots * (truth - shares @ truth)
    variance = np.sum((predictions.T @ predictions) * (truth.T @ truth)) / len(counts)
    return float(np.sum(predictions * truth) / np.sqrt(variance + 1e-20))


def _conjugate_gradients(problem: Problem, penalties: Floats) -> Iterator[FoldFits]:
    """The same arrays after each step. The folds take steps of one length, so their predictions share one scale."""
    design = problem.design
    n_folds = problem.targets.shape[1]
    is_fitted = problem.folds[:, None] != np.arange(n_folds)
    weights = (problem.counts[:, None] * is_fitted).astype(np.float32)[:, :, None]

    gradient = product(design.T, weights * problem.targets.astype(np.float32))
    variances = _prior_variances(problem, weights, gradient)
    direction = variances * gradient
    squares = _inner(direction, gradient)
    stiffness = penalties.astype(np.float32) / variances
    fits = FoldFits.blank(problem, penalties)
    coefficients, fitted, (_, steps, _) = fits
    while True:
        change = product(design, direction)
        curved = product(design.T, weights * change)
        curved += stiffness * direction
        length = squares / _inner(direction, curved)
        coefficients += length * direction
        fitted += length * change
        steps += 1
        yield fits

        gradient -= length * curved
        scaled = variances * gradient
        earlier_squares, squares = squares, _inner(scaled, gradient)
        direction *= squares / earlier_squares
        direction += scaled


def _prior_variances(problem: Problem, weights: np.ndarray, products: np.ndarray) -> np.ndarray:
    """(columns, folds, outputs): 1 + |z| over its mean, for the z score of each column's `products` with the targets.

    A few words usually say most, so one that goes with the targets by itself is held back less.
    """
    design = problem.design
    sizes = np.zeros((design.shape[1], *weights.shape[1:]), np.float32)
    step = max(VALUES_AT_ONCE * len(weights) // (design.nnz + 1), 1)
    for first in range(0, len(weights), step):
        part = design[first : first + step]
        part.data **= 2
        sizes += product(part.T, weights[first : first + step] ** 2)
    mean_squares = np.mean(problem.targets**2, axis=0, dtype=np.float32)
    variances = 1 + np.abs(products) / np.sqrt(sizes * mean_squares + np.float32(1e-20))
    by_fold = np.einsum("ifk,if->fk", variances, sizes[:, :, 0]) + np.float32(1e-20)
    return variances * ((sizes.sum(axis=0) + np.float32(1e-20)) / by_fold)


def product(matrix: csr_array, values: np.ndarray) -> np.ndarray:
    flat = matrix @ values.reshape(len(values), -1)
    return flat.reshape(-1, *values.shape[1:])


def _inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each output, over all folds. It is never zero, so that it can divide."""
    by_fold = np.einsum("ij,ij->j", first.reshape(len(first), -1), second.reshape(len(first), -1))
    return by_fold.reshape(first.shape[1:]).sum(axis=0) + np.float32(1e-20)


def _slopes_and_explained(predictions: Floats, truth: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Of a line through the origin, for each output. A falling one explains nothing."""
    products = np.maximum(counts @ (predictions * truth), 0)
    slopes = products / (counts @ predictions**2 + 1e-20)
    return slopes, slopes * products
