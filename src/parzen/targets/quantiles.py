"""A target's quantiles: the prediction, plus the local size of error times a quantile of the scaled residuals.

The residuals are those of held-out rows with similar predictions, so the quantiles follow the skew too.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri, stdtrit

from parzen.engine import Engine, Floats
from parzen.memo import once_per_model
from parzen.model.stand_ins import Filled
from parzen.tables import statistics
from parzen.targets.error_sizes import ErrorSizes, error_sizes
from parzen.targets.residuals import Predicted, Refit, Sample, forecast_errors, held_out_sample
from parzen.targets.stack import TargetStack

_ANCHORS = 21
_WINDOW, _LEAST_ROWS = 0.08, 100  # a Gaussian's width in the predictions' ranks, and the rows that it must hold
_FAR_SHARE = 0.01  # of the weight goes to all rows alike, so that a far quantile reaches the worst errors
_SYMMETRY = 30  # with fewer rows than this, a skew is mostly luck
_FEW_FORECASTS = 1.25  # on the drift, for being measured from only three origins


class _Errors(NamedTuple):
    """Of one target, in units of `unit`."""

    unit: float
    sizes: ErrorSizes
    scaled: Floats  # residuals over their sizes, and their mirror images, in order
    anchors: Floats  # predictions, in order
    levels: Floats  # (anchors, scaled): the probability of falling below each, near each anchor
    on_edges: Floats  # (2, anchors): the share of the targets that are exactly at each edge
    mean_square: float  # of the scaled residuals
    n_observations: float
    n_groups: int  # 0 for independent rows

    def offsets(self, points: Floats, predicted: Floats, levels: Floats) -> Floats:
        """(points, levels): the quantiles less the predictions."""
        at_anchors = np.array([np.interp(levels, each, self.scaled) for each in self.levels])
        scaled = np.column_stack([np.interp(predicted[:, 0], self.anchors, each) for each in at_anchors.T])
        return self.sizes(points, predicted)[:, None] * scaled


def quantiles_of(stack: TargetStack, engine: Engine, points: Floats, levels: Floats, refit: Refit) -> Floats:
    """(points, targets, levels). They are infinite at a level that so few rows cannot tell."""
    found = [_quantiles(stack, engine, filled, levels, refit) for filled in stack.filled_batches(points)]
    return np.concatenate(found).clip(*stack.edges[:, :, None])


def _quantiles(stack: TargetStack, engine: Engine, filled: Filled, levels: Floats, refit: Refit) -> Floats:
    """A first gap adds the variance of its stand-ins' answers."""
    predicted = Predicted.of(stack, engine, filled.points)
    found = _of_points(stack, engine, filled.points, predicted, levels, refit)
    if filled.shares.min() == 1:
        return found
    means = filled.mean(predicted.means)
    spreads = np.sqrt(filled.mean((predicted.means - means[filled.owners]) ** 2))
    reaches = filled.mean(found.reshape(len(found), -1)).reshape(len(means), -1, len(levels)) - means[:, :, None]
    widened = np.sign(levels - 0.5) * np.hypot(reaches, spreads[:, :, None] * ndtri(levels))
    return means[:, :, None] + np.where(spreads[:, :, None] > 0, widened, reaches)


def _of_points(
    stack: TargetStack, engine: Engine, points: Floats, predicted: Predicted, levels: Floats, refit: Refit
) -> Floats:
    horizons = np.zeros(len(points)) if stack.timeline is None else stack.timeline.horizons(points)
    result = np.empty((*predicted.means.shape, len(levels)))
    for at, errors in enumerate(_calibration(stack, engine, refit)):
        offsets = errors.offsets(points, predicted.of_target(at), np.r_[levels, 0.5])
        medians, reaches = offsets[:, -1:], offsets[:, :-1] - offsets[:, -1:]
        if errors.n_groups:  # a few tell little of how far a new one may lie: Student's t in place of the normal
            outer = np.maximum(np.abs(levels - 0.5), 1e-3) + 0.5
            reaches *= stdtrit(max(errors.n_groups - 1, 1), outer) / ndtri(outer)
        if horizons.any():
            drifts = _FEW_FORECASTS * np.sqrt(_drift_terms(horizons) @ _drift(stack, engine, refit)[at])
            reaches = np.sign(levels - 0.5) * np.hypot(reaches, np.outer(drifts, ndtri(levels)))
        is_told = 2 * np.minimum(levels, 1 - levels) * (errors.n_observations + 1) >= 1 - 1e-9
        reaches = np.where(is_told, reaches, np.copysign(np.inf, levels - 0.5))
        result[:, at] = predicted.means[:, [at]] + errors.unit * (medians + reaches)
        on_floor, on_ceiling = (np.interp(predicted.means[:, [at]], errors.anchors, each) for each in errors.on_edges)
        result[:, at] = np.select([levels < on_floor, levels > 1 - on_ceiling], stack.edges[:, at], result[:, at])
    return result


@once_per_model
def _calibration(stack: TargetStack, engine: Engine, refit: Refit) -> list[_Errors]:
    sample = held_out_sample(stack, engine, refit)
    return [_errors(stack, engine, sample, at) for at in range(stack.n_targets)]


def _errors(stack: TargetStack, engine: Engine, sample: Sample, target: int) -> _Errors:
    """The sizes s are fitted to log(|residual| + a tenth of the median), which is safe but wastes half the evidence.

    So they are then refitted to log s + g / (its slope), for g = log(|residual| / s + 8) about its mean: a Newton step.
    """
    (residuals, counts, queries), predicted = sample.residuals, sample.predicted.of_target(target)
    sizes = np.abs(residuals[:, target])
    unit = max(float(statistics.quantiles(sizes, counts, 0.5)), 0.01 * counts @ sizes / counts.sum(), 1e-300)
    seen, queries = np.unique(queries, return_inverse=True)
    totals, groups = np.bincount(queries, counts).astype(float), None if sample.groups is None else sample.groups[seen]

    def fitted_to(logs: Floats) -> tuple[ErrorSizes, Floats]:
        means = np.bincount(queries, counts * logs) / totals
        return error_sizes(engine, stack.schema, sample.points[seen], predicted[seen], means, totals, groups)

    first = fitted_to(np.log(sizes / unit + 0.1))[1][queries]
    ratios = sizes / unit / first
    steps = np.log(ratios + 8) - np.average(np.log(ratios + 8), weights=counts)
    fitted, held_out = fitted_to(np.log(first) + steps / max(np.average(ratios / (ratios + 8), weights=counts), 0.05))
    scaled = residuals[:, target] / unit / held_out[queries]
    n_groups = 0 if groups is None else len(np.unique(groups))
    both = np.r_[scaled, -scaled]
    order, (anchors, weights) = np.argsort(both), _windows(predicted[seen[queries], 0], counts)
    mean_square, levels = float(counts @ scaled**2 / counts.sum()), _levels(weights, order)
    targets = predicted[seen[queries], 0] + residuals[:, target]
    is_on_edge = np.abs(targets - stack.edges[:, [target]]) <= 1e-9 * np.ptp(stack.target_range[:, target])
    on_edges = is_on_edge @ weights.T / (weights.sum(axis=1) + 1)
    return _Errors(unit, fitted, both[order], anchors, levels, on_edges, mean_square, float(counts.sum()), n_groups)


def _windows(predictions: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Predictions at even ranks, and for each a weight on every residual, which add up to the rows that it is worth."""
    values, places, ranks = statistics.mid_ranks(predictions, counts)
    chosen = np.unique(np.searchsorted(ranks[:-1], np.linspace(0, 1, _ANCHORS)))
    width = max(_WINDOW, _LEAST_ROWS / 2.5 / counts.sum())
    windows = np.exp(-(((ranks[places] - ranks[chosen, None]) / width) ** 2) / 2)
    windows += _FAR_SHARE * windows.mean(axis=1, keepdims=True)
    return values[chosen], counts * windows * ((windows @ counts) / (windows**2 @ counts))[:, None]


def _levels(weights: Floats, order: np.ndarray) -> Floats:
    """(the weight below + half its own + 1/2) / (n + 1), since the new row is one more draw."""
    rows = weights.sum(axis=1, keepdims=True)
    mirrored = _SYMMETRY / (_SYMMETRY + rows) / 2
    both = np.hstack([weights * (1 - mirrored), weights * mirrored])[:, order]
    return (np.cumsum(both, axis=1) - both / 2 + 0.5) / (rows + 1)


def _drift_terms(horizons: Floats) -> Floats:
    """A step, a random walk and a wrong slope."""
    return np.column_stack([horizons > 0, horizons, np.minimum(horizons, 1e100) ** 2])


@once_per_model
def _drift(stack: TargetStack, engine: Engine, refit: Refit) -> Floats:
    """(targets, terms): the variance that forecasts had beyond the usual, as a sum of `_drift_terms`."""
    points, horizons, residuals = forecast_errors(stack, engine, refit)
    predicted, terms, found = Predicted.of(stack, engine, points), _drift_terms(horizons), []
    for at, errors in enumerate(_calibration(stack, engine, refit)):
        usual = errors.mean_square * errors.sizes(points, predicted.of_target(at)) ** 2
        found.append(nnls(terms, (residuals[:, at] / errors.unit) ** 2 - usual)[0])
    return np.array(found)
