"""Finds pairs of numbers whose difference, sum, ratio or product explains what the columns alone do not.

A pair must be far beyond chance. So noise gives none, and those that are found hardly flatter a held-out row.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from parzen.engine import Floats, Indices
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled
from parzen.model.variables import Variables
from parzen.network.residuals import RIDGE, Residuals
from parzen.tables.pairs import Pair, logarithms

_MOST_PAIRS = 6
_MOST_NUMBERS = 20
_FEWEST_VALUES = 6  # the kernels and boxes do as well with a coarser column
_SCREENED_VALUES = 6000  # points times outputs
_MOST_OUTPUTS = 8
_SHORTLIST = 24
_LEAST_SIGNIFICANCE = 7.0
_POINTS_PER_BIN, _FEWEST_BINS, _MOST_BINS = 80, 5, 24
_STRETCHES = np.geomspace(0.25, 4, 9), np.geomspace(0.8, 1.25, 7), np.geomspace(0.96, 1.04, 5)
_NEARLY_AS_GOOD = 0.9


class _Numbers(NamedTuple):
    """Stored columns as they are, and in logarithms."""

    sources: Indices
    floors: Floats  # NaN for a column as it is
    spreads: Floats
    scores: Floats  # (numbers, points): standard, with 0 for a gap


class _Trial(NamedTuple):
    """scores[first] + factor scores[second]"""

    first: int
    second: int
    factor: float


def find_pairs(residuals: Residuals, variables: Variables, rng: np.random.Generator) -> tuple[Pair, ...]:
    """The best of all, then of what that leaves, and so on. Their effects are taken off the residuals."""
    numbers = _numbers(residuals, variables)
    is_logarithm = ~np.isnan(numbers.floors)
    trials = []
    for first, second in combinations(range(len(numbers.sources)), 2):
        if is_logarithm[first] == is_logarithm[second]:
            trials += [_Trial(first, second, -1.0), _Trial(first, second, 1.0)]
    if not trials:
        return ()

    outputs = np.sort(rng.permutation(residuals.outputs.shape[1])[:_MOST_OUTPUTS])
    some = np.sort(rng.permutation(len(residuals.counts))[: max(_SCREENED_VALUES // len(outputs), 2000)])
    screened = _significances(numbers.scores[:, some], trials, residuals.pulls(some, outputs))
    trials = [trials[at] for at in np.argsort(-screened, kind="stable")[:_SHORTLIST]]

    pairs: list[Pair] = []
    while trials and len(pairs) < _MOST_PAIRS:
        pulls = residuals.pulls(outputs=outputs)
        significances = _significances(numbers.scores, trials, pulls)
        if significances.max() < _LEAST_SIGNIFICANCE:
            break
        best = _with_best_factor(trials[significances.argmax()], numbers, pulls)
        pairs.append(_as_pair(best, numbers))
        _take_off(best, numbers, residuals)
        taken = set(numbers.sources[[best.first, best.second]])
        trials = [each for each in trials if set(numbers.sources[[each.first, each.second]]) != taken]
    return tuple(pairs)


def _numbers(residuals: Residuals, variables: Variables) -> _Numbers:
    """Those with the largest effects of their own."""
    found: list[tuple[int, float, float, Floats]] = []
    schema = variables.schema
    n_taken = 0
    for source in np.argsort(-residuals.importances[: len(schema.used)], kind="stable").tolist():
        if schema.is_category[source] or variables.directions[source]:
            continue
        column = residuals.points[:, source]
        values = np.unique(column[~np.isnan(column)])
        if len(values) < _FEWEST_VALUES or np.abs(values).max() > 1e50:
            continue
        found.append((source, np.nan, *_standardised(column)))
        if values[0] >= 0 and schema.used[source].kind == "number":
            floor = values[0] / 1000 or values[1] / 2
            found.append((source, floor, *_standardised(logarithms(column, floor))))
        n_taken += 1
        if n_taken == _MOST_NUMBERS:
            break
    if not found:
        return _Numbers(*np.empty((4, 0)))
    return _Numbers(*map(np.array, zip(*found, strict=True)))


def _standardised(column: Floats) -> tuple[float, Floats]:
    """The spread, and the scores. Outliers are pulled in first."""
    column = column.clip(*np.nanquantile(column, [0.002, 0.998]))
    spread = max(float(np.nanstd(column)), 1e-50)
    return spread, np.nan_to_num((column - np.nanmean(column)) / spread)


def _with_best_factor(trial: _Trial, numbers: _Numbers, pulls: Floats) -> _Trial:
    """A plain difference or ratio is preferred, if it is nearly as good."""
    for stretches in _STRETCHES:
        trials = [trial._replace(factor=trial.factor * stretch) for stretch in stretches]
        significances = _significances(numbers.scores, trials, pulls)
        trial = trials[significances.argmax()]
    factor = np.copysign(numbers.spreads[trial.second] / numbers.spreads[trial.first], trial.factor)
    plain = trial._replace(factor=factor)
    if np.isnan(numbers.floors[trial.first]):  # its factor would depend on the units
        return trial
    is_as_good = _significances(numbers.scores, [plain], pulls)[0] > _NEARLY_AS_GOOD * significances.max()
    return plain if is_as_good else trial


def _as_pair(trial: _Trial, numbers: _Numbers) -> Pair:
    both = [trial.first, trial.second]
    first, second = numbers.sources[both].tolist()
    factor = trial.factor * numbers.spreads[trial.first] / numbers.spreads[trial.second]
    floors = numbers.floors[both]
    return Pair(first, second, float(factor), floors[~np.isnan(floors)])


def _significances(scores: Floats, trials: list[_Trial], pulls: Floats) -> Floats:
    """(chi^2 - freedom) / sqrt(2 freedom), where chi^2 = sum G^2 / (V + ridge) over the bins and outputs.

    G and V are the sums, in a bin of a trial's values, of the gradients and of their variances.
    """
    sums, _ = _binned(scores, trials, pulls[:, :, [0, 2]])
    gradients, variances = sums[..., 0], sums[..., 1]
    squares = (gradients**2 / (variances + RIDGE)).sum(axis=(1, 2))
    freedom = (variances / (variances + RIDGE)).sum(axis=(1, 2))
    return (squares - freedom) / np.sqrt(2 * freedom + 1)


def _take_off(trial: _Trial, numbers: _Numbers, residuals: Residuals) -> None:
    """A Newton step in each bin."""
    sums, bins = _binned(numbers.scores, [trial], residuals.pulls()[:, :, :2])
    steps = sums[0, :, :, 0] / (sums[0, :, :, 1] + RIDGE)
    residuals.outputs += steps[bins]


def _binned(scores: Floats, trials: list[_Trial], values: Floats) -> tuple[Floats, np.ndarray]:
    """(trials, bins, ...): the sums of the points' values; and each point's bin in the last trial."""
    firsts, seconds, factors = map(np.array, zip(*trials, strict=True))
    n_points = len(values)
    correlations = (scores @ scores.T / n_points)[firsts, seconds]
    squares = np.mean(scores**2, axis=1)
    variances = squares[firsts] + 2 * factors * correlations + factors**2 * squares[seconds]
    weights = np.column_stack([np.ones(len(trials)), factors]) / np.sqrt(np.maximum(variances, 1e-12))[:, None]

    n_bins = int(np.clip(n_points // _POINTS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
    sums = np.zeros((len(trials), n_bins, values[0].size))
    bins = np.empty(n_points, np.uint8)
    flat = contiguous(values.reshape(n_points, -1))
    compiled(_add_to_bins)(contiguous(scores), firsts, seconds, weights, flat, bins, sums)
    return sums.reshape(len(trials), n_bins, *values.shape[1:]), bins


def _add_to_bins(
    scores: Floats, firsts: Indices, seconds: Indices, weights: Floats, values: Floats, bins: np.ndarray, sums: Floats
) -> None:
    """The bins are even in z / (1 + |z|), for a trial's standard score z, so they hold about equally many points."""
    half = sums.shape[1] / 2
    for trial in range(len(sums)):
        first, second = scores[firsts[trial]], scores[seconds[trial]]
        of_first, of_second = weights[trial, 0], weights[trial, 1]
        for point in range(len(bins)):
            score = of_first * first[point] + of_second * second[point]
            bins[point] = np.uint8(half + half * score / (1.0 + abs(score) * 1.000001))
        for point in range(len(bins)):
            for at in range(values.shape[1]):
                sums[trial, bins[point], at] += values[point, at]
