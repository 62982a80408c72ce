"""A ridge regression on sparse columns, for every fold at once, stopped when the held-out rows gain no more."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from parzen.engine import Floats, Indices

FOLDS = 5
NO_FOLD = FOLDS
"""For a row that every fold is fitted to. It is judged with the first."""

_PENALTY = 1.0  # for rows of length 1. Where the targets are mostly noise, stopping early adds to it.
_MOST_STEPS = 25
_PATIENCE = 2
_LEAST_GAIN = 0.003  # of the explained sum of squares, in one step


class Problem(NamedTuple):
    """For each fold f, the least sum_i counts_i (targets_if - x_i . b)^2 + penalty |b|^2 over the rows not in it."""

    design: csr_array
    targets: np.ndarray  # (rows, folds, outputs)
    counts: Floats
    folds: Indices
    penalty: float = _PENALTY


class FoldFits(NamedTuple):
    """Each output's fit is that after its own number of `steps`, times its slope."""

    coefficients: np.ndarray  # (columns, outputs): the mean of the folds'
    fitted: np.ndarray  # (rows, folds, outputs)
    steps: Indices
    slopes: Floats

    @classmethod
    def blank(cls, problem: Problem) -> Self:
        n_outputs = problem.targets.shape[2]
        coefficients = np.zeros((problem.design.shape[1], n_outputs), np.float32)
        fitted = np.zeros(problem.targets.shape, np.float32)
        return cls(coefficients, fitted, np.zeros(n_outputs, np.intp), np.zeros(n_outputs))

    def take(self, other: Self, outputs: np.ndarray, slopes: Floats) -> None:
        self.coefficients[:, outputs] = other.coefficients[:, outputs] * slopes[outputs]
        self.fitted[:, :, outputs] = other.fitted[:, :, outputs] * slopes[outputs]
        self.steps[outputs] = other.steps[outputs]
        self.slopes[outputs] = slopes[outputs]


def held_out(by_fold: np.ndarray, folds: Indices) -> Floats:
    """(rows, outputs) from (rows, folds, outputs): each row's value under the fold that it is in."""
    return by_fold[np.arange(len(folds)), folds % FOLDS].astype(float)


def best_fits(problem: Problem) -> FoldFits:
    """Each output stops where its held-out predictions explain most, and gets their least-squares slope."""
    counts, folds = problem.counts, problem.folds
    truth = held_out(problem.targets, folds)
    best = FoldFits.blank(problem)
    most_explained = np.zeros(truth.shape[1])
    last_gain = 0
    for step, fits in enumerate(islice(_conjugate_gradients(problem), _MOST_STEPS)):
        slopes, explained = _slopes_and_explained(held_out(fits.fitted, folds), truth, counts)
        best.take(fits, explained > most_explained, slopes)
        before = most_explained.sum()
        most_explained = np.maximum(explained, most_explained)
        if most_explained.sum() > (1 + _LEAST_GAIN) * before:
            last_gain = step
        if step - last_gain >= _PATIENCE:
            break
    return best


def fits_like(problem: Problem, steps: Indices, slopes: Floats) -> FoldFits:
    """With the steps and slopes that `best_fits` chose on other folds."""
    found = FoldFits.blank(problem)
    for fits in islice(_conjugate_gradients(problem), steps.max()):
        found.take(fits, fits.steps == steps, slopes)
    return found


def significance(predictions: Floats, truth: Floats, counts: Floats) -> float:
    """sum_i c_i p_i . y_i for centred p and y, in the standard deviations that it has if they are paired by chance."""
    shares = counts / counts.sum()
    roots = np.sqrt(counts)[:, None]
    predictions = roots * (predictions - shares @ predictions)
    truth = roots * (truth - shares @ truth)
    variance = np.sum((predictions.T @ predictions) * (truth.T @ truth)) / len(counts)
    return float(np.sum(predictions * truth) / np.sqrt(variance + 1e-20))


def _conjugate_gradients(problem: Problem) -> Iterator[FoldFits]:
    """The same arrays after each step. The folds take steps of one length, so their predictions share one scale."""
    design = problem.design
    is_fitted = problem.folds[:, None] != np.arange(FOLDS)
    weights = (problem.counts[:, None] * is_fitted).astype(np.float32)[:, :, None]

    gradient = _product(design.T, weights * problem.targets.astype(np.float32))
    direction = gradient.copy()
    squares = _inner(gradient, gradient)
    fits = FoldFits.blank(problem)
    coefficients, fitted, steps, _ = fits
    while True:
        change = _product(design, direction)
        curved = _product(design.T, weights * change)
        curved += problem.penalty * direction
        length = squares / _inner(direction, curved)
        coefficients += length / FOLDS * np.einsum("ifk->ik", direction)
        fitted += length * change
        steps += 1
        yield fits

        gradient -= length * curved
        earlier_squares, squares = squares, _inner(gradient, gradient)
        direction *= squares / earlier_squares
        direction += gradient


def _product(matrix: csr_array, values: np.ndarray) -> np.ndarray:
    flat = matrix @ values.reshape(len(values), -1)
    return flat.reshape(-1, *values.shape[1:])


def _inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each output, over all folds. It is never zero, so that it can divide."""
    by_fold = np.einsum("ij,ij->j", first.reshape(len(first), -1), second.reshape(len(first), -1))
    return by_fold.reshape(FOLDS, -1).sum(axis=0) + np.float32(1e-20)


def _slopes_and_explained(predictions: Floats, truth: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Of a line through the origin, for each output. A falling one explains nothing."""
    products = np.maximum(counts @ (predictions * truth), 0)
    slopes = products / (counts @ predictions**2 + 1e-20)
    return slopes, slopes * products
