"""The network of a short table, with a kernel on every point: an exact Gaussian process.

Few rows can afford to learn all its variances and weights together, and need to. Its covariance is

    1 + sum_i v_i (x_i x'_i + c p(x_i) p(x'_i)) + sum_j u_j [same level in j] + s (1 + r + r^2 / 3) exp(-r)
    r^2 = sum_i w_i (x_i - x'_i)^2 + sum_j w_j [other level in j]

for standard scores x and a parabola p: so a line and a curve in each number, and a Matern 5/2 kernel in all.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize

from parzen.checks import require, require_shape
from parzen.engine import Floats, Indices
from parzen.engine.blas import one_blas_thread
from parzen.model.coordinates import Coordinates, Scaling, softened
from parzen.model.training import Scatter
from parzen.model.variables import Variables
from parzen.network.column_units import FENCE
from parzen.network.kernel_units import Features
from parzen.network.placing import level_codes
from parzen.network.ridge import LeftOut
from parzen.tables import statistics
from parzen.tables.rows import range_of

_FARTHEST = 1e6  # standard deviations
_EVALUATIONS = 40
_KNEES = np.r_[1e6, np.geomspace(0.3, 1e-7, 27)]  # the first leaves a number as it is
_REGULAR = 1.15

# The priors' peaks and the variances of their logs: for the effects, weights, curvature, signal and noise.
_PEAKS = np.array([0.05, 5.0, 0.1, 0.5, 0.05])
_LOG_VARIANCES = 4.0, 2.0, 3.0, 3.0, 20.0
_OF_EACH_COLUMN = 1.5, 2.0  # the same variances, for a column's own part in the effects and in the weights
_POINTS_PER_COLUMN = 3  # with fewer, the columns' own parts would fit the noise, and are drawn in
_NOISE_BOUNDS = -16.0, 5.0  # about its peak, in logs. The least is near float64's rounding in the covariance.


class Covariance(NamedTuple):
    """In the letters above."""

    effects: Floats  # v, and then u
    weights: Floats  # w, for the numbers and then the categories
    curvature: float  # c
    signal: float  # s
    noise: float  # of one observation


class _Terms(NamedTuple):
    """What the covariance compares, at some points."""

    lines: Floats
    parabolas: Floats
    scores: Floats  # see `_evened`
    codes: Floats

    @classmethod
    def of(cls, features: Floats, ranges: Floats, knees: Floats) -> Self:
        """A parabola is -1 in the middle of the range and 1 at its ends, and goes on straight. All stop at a fence."""
        low, high = ranges
        numbers = features[:, : len(low)].clip(-_FARTHEST, _FARTHEST)
        within = (numbers - low) / (high - low)
        fenced, inside = within.clip(-FENCE, 1 + FENCE), within.clip(0, 1)
        lines = low + (high - low) * fenced
        parabolas = 2 * (2 * inside - 1) ** 2 - 1 + 8 * np.abs(fenced - inside)
        return cls(lines, parabolas, _evened(numbers, ranges, knees), features[:, len(low) :])

    def matches(self, other: Self) -> Floats:
        """(own points, other points, categories)"""
        return (self.codes[:, None] == other.codes).astype(float)


def _evened(scores: Floats, ranges: Floats, knees: Floats) -> Floats:
    """asinh((x - least) / (knee span)), over the same span; and softened, so that an outlier is not infinitely far.

    With a small knee that is a logarithm, which spaces a dilution series evenly.
    """
    low, high = ranges
    shares = np.arcsinh((scores - low) / (high - low) / knees) / np.arcsinh(1 / knees)
    middles = np.where(knees < 1, 0.5, -low / (high - low))
    return softened((shares - middles) * (high - low))


def _knee(column: Floats) -> float:
    """The one that spaces the different values most evenly, if they then form a regular series.

    Unevenness is the mean square gap over the squared mean gap: 1 for a regular series, and about 2 by chance.
    """
    values = np.unique(column)
    shares = (values - values[0]) / np.ptp(values)
    gaps = np.diff(np.arcsinh(shares[:, None] / _KNEES), axis=0) / np.arcsinh(1 / _KNEES)
    unevenness = len(gaps) * (gaps**2).sum(axis=0)
    unevenness[0] = min(unevenness[0], _REGULAR) - 1e-9
    return float(_KNEES[unevenness.argmin()]) if len(values) > 3 else _KNEES[0]


def _distances(first: _Terms, second: _Terms, matches: Floats, weights: Floats) -> Floats:
    """r"""
    of_numbers, of_categories = np.split(weights, [first.scores.shape[1]])
    squares = (first.scores**2 @ of_numbers)[:, None] + second.scores**2 @ of_numbers
    squares -= 2 * (first.scores * of_numbers) @ second.scores.T
    if len(of_categories):
        squares += of_categories.sum() - matches @ of_categories
    return np.sqrt(np.maximum(squares, 0))


def _additive_part(first: _Terms, second: _Terms, matches: Floats, covariance: Covariance) -> Floats:
    of_numbers, of_categories = np.split(covariance.effects, [first.lines.shape[1]])
    result = 1 + (first.lines * of_numbers) @ second.lines.T
    result += (first.parabolas * (covariance.curvature * of_numbers)) @ second.parabolas.T
    return result + matches @ of_categories if len(of_categories) else result


@dataclass(frozen=True, eq=False)
class Process:
    features: Features
    ranges: Floats  # (2, numbers)
    knees: Floats  # (numbers,): see `_evened`
    centres: Floats  # (points, features)
    counts: Floats  # (points,)
    targets: Floats  # (points, outputs), at about unit variance
    covariance: Covariance

    def check(self) -> None:
        covariance, width = self.covariance, self.features.width
        require_shape((self.counts.size, width), "the process", self.centres)
        require_shape((width,), "the process", covariance.effects, covariance.weights)
        require(self.targets.shape[:-1] == self.counts.shape and (self.counts > 0).all(), "the process is not valid")
        require(all(np.all((each > 0) & (each < 1e30)) for each in covariance), "a variance is not valid")
        require_shape((2, self.features.numbers.width), "the process", self.ranges)
        require(self.knees.shape == self.ranges.shape[1:] and (self.knees > 0).all(), "a knee is not valid")
        require(self.ranges[0] < self.ranges[1], "a column of the process is constant")

    def outputs(self, points: Floats) -> Floats:
        return self._with_centres(self._terms(points)) @ self._coefficients

    def moments(self, points: Floats) -> tuple[Floats, Floats]:
        """The outputs, and (points,): their variance without the noise."""
        terms = self._terms(points)
        covariances = self._with_centres(terms)
        whitened = solve_triangular(self._root, covariances.T, lower=True, check_finite=False)
        variances = self._prior_variances(terms) - (whitened**2).sum(axis=0)
        return covariances @ self._coefficients, np.maximum(variances, 0)

    def believing(self, points: Floats) -> Self:
        """With one more observation at each, of just what it predicts."""
        centres = np.vstack([self.centres, self.features(points)])
        counts = np.r_[self.counts, np.ones(len(points))]
        return replace(self, centres=centres, counts=counts, targets=np.vstack([self.targets, self.outputs(points)]))

    @property
    def values_per_query(self) -> int:
        return 4 * self.features.width + len(self.counts) * (5 + self.features.codes.width)

    def widths(self) -> Floats:
        """For each coordinate of the numbers' encoding, the step that makes r = 1. Another level is 2 ** 0.5 away."""
        numbers = self.features.numbers
        of_numbers, of_categories = np.split(self.covariance.weights, [numbers.width])
        widths = np.full(numbers.encoding.width, np.inf)
        for source, weight in zip(self.features.codes.sources, of_categories, strict=True):
            widths[numbers.encoding.sources == source] = np.sqrt(2 / weight)
        widths[numbers.selected] = 1 / (numbers.stretch * np.sqrt(of_numbers))
        return widths

    def point_weights(self, points: Floats) -> Floats:
        """(points, centres): how far each output follows each target. What is left to the prior, all share."""
        weights = cho_solve((self._root, True), self._with_centres(self._terms(points)).T).T
        return weights + np.outer(1 - weights.sum(axis=1), self.counts / self.counts.sum())

    def left_out(self, points: Indices) -> LeftOut:
        """Mean z_i - (C^-1 z)_i / (C^-1)_ii and variance 1 / (C^-1)_ii less the noise's, in units of the noise's."""
        precisions = cho_solve((self._root, True), np.eye(len(self.counts))).diagonal()
        variances = 1 / (precisions * self.covariance.noise) - 1 / self.counts
        means = self.targets - self._coefficients / precisions[:, None]
        return LeftOut(means[points], np.maximum(variances[points], 0))

    def _terms(self, points: Floats) -> _Terms:
        return _Terms.of(self.features(points), self.ranges, self.knees)

    @cached_property
    def _of_centres(self) -> _Terms:
        return _Terms.of(self.centres, self.ranges, self.knees)

    def _between(self, first: _Terms, second: _Terms) -> Floats:
        matches = first.matches(second)
        distances = _distances(first, second, matches, self.covariance.weights)
        smooth = (1 + distances + distances**2 / 3) * np.exp(-distances)
        return _additive_part(first, second, matches, self.covariance) + self.covariance.signal * smooth

    def _with_centres(self, terms: _Terms) -> Floats:
        return self._between(terms, self._of_centres)

    def _prior_variances(self, terms: _Terms) -> Floats:
        of_numbers, of_categories = np.split(self.covariance.effects, [terms.lines.shape[1]])
        squares = terms.lines**2 + self.covariance.curvature * terms.parabolas**2
        return 1 + squares @ of_numbers + of_categories.sum() + self.covariance.signal

    @cached_property
    def _root(self) -> Floats:
        noises = np.diag(self.covariance.noise / self.counts)
        with one_blas_thread():  # more would round differently, and a loaded model is to answer as it did
            return cholesky(self._with_centres(self._of_centres) + noises, lower=True, check_finite=False)

    @cached_property
    def _coefficients(self) -> Floats:
        return cho_solve((self._root, True), self.targets)


def fit_process(variables: Variables, targets: Floats, scatter: Scatter) -> Process:
    """The covariance with the highest marginal likelihood, under log-normal priors."""
    selected = variables.for_kernels
    centre, spread = statistics.centre_and_spread(variables.values(selected), np.ones(len(targets)))
    numbers = Coordinates(variables.encoding, selected, scaling=Scaling(centre, spread))
    features = Features(numbers, level_codes(variables))
    centres = features(variables.points)
    ranges = range_of(centres[:, : numbers.width])
    knees = np.array([_knee(column) for column in centres.T[: numbers.width]])
    objective = _Evidence(_Terms.of(centres, ranges, knees), variables.counts, targets, scatter)

    start = np.zeros(2 * features.width + 5)
    bounds = [(-12, 12)] * (len(start) - 1) + [_NOISE_BOUNDS]
    options = {"maxfun": _EVALUATIONS, "ftol": 1e-5}
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return Process(features, ranges, knees, centres, variables.counts, targets, objective.covariance(best))


@dataclass(frozen=True, eq=False)
class _Evidence:
    """Minus the log of the marginal likelihood times the prior.

    The parameters are logs, and 0 at the prior's peak: each column's part in the effects and in the weights; and then
    the effects' scale, the weights' scale, the curvature, the signal and the noise.
    """

    terms: _Terms
    counts: Floats
    targets: Floats
    scatter: Scatter

    @cached_property
    def _matches(self) -> Floats:
        return self.terms.matches(self.terms)

    @cached_property
    def _width(self) -> int:
        return self.terms.lines.shape[1] + self.terms.codes.shape[1]

    @cached_property
    def _prior_variances(self) -> Floats:
        freedom = min(len(self.counts) / self._width / _POINTS_PER_COLUMN, 1)
        return np.r_[freedom * np.repeat(_OF_EACH_COLUMN, self._width), _LOG_VARIANCES]

    def covariance(self, parameters: Floats) -> Covariance:
        effects, weights = np.exp(parameters[:-5]).reshape(2, -1) / self._width
        effect, weight, curvature, signal, noise = np.exp(parameters[-5:]) * _PEAKS
        return Covariance(effect * effects, weight * weights, curvature, signal, noise)

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        """The gradient of (log |C| + z' C^-1 z) / 2 is trace((C^-1 - a a') dC) / 2, with a = C^-1 z."""
        terms, matches = self.terms, self._matches
        covariance = self.covariance(parameters)
        distances = _distances(terms, terms, matches, covariance.weights)
        decay = covariance.signal * np.exp(-distances)
        smooth = (1 + distances + distances**2 / 3) * decay
        noises = covariance.noise / self.counts
        whole = _additive_part(terms, terms, matches, covariance) + smooth + np.diag(noises)

        root, status = lapack.dpotrf(whole, lower=True)
        if status:  # so little noise that rounding shows: the search steps back
            return 1e10, np.zeros_like(parameters)
        inverse_root, _ = lapack.dtrtri(root, lower=True)
        inverse = inverse_root.T @ inverse_root
        solved = inverse @ self.targets
        n_outputs = self.targets.shape[1]
        value = n_outputs * np.log(root.diagonal()).sum() + np.vdot(solved, self.targets) / 2
        value += (self.scatter.squares / covariance.noise + self.scatter.freedom * np.log(covariance.noise)) / 2

        pulls = (n_outputs * inverse - solved @ solved.T) / 2
        by_effects, by_curvature = self._by_additive_part(pulls, covariance)
        by_weights = self._by_weights(pulls * (1 + distances) * decay / -6) * covariance.weights
        by_noise = pulls.diagonal() @ noises + (self.scatter.freedom - self.scatter.squares / covariance.noise) / 2
        by_scales = [by_effects.sum(), by_weights.sum(), by_curvature, np.vdot(pulls, smooth), by_noise]
        gradient = np.concatenate([by_effects, by_weights, by_scales])

        by_prior = parameters / self._prior_variances
        return float(value + parameters @ by_prior / 2), gradient + by_prior

    def _by_additive_part(self, pulls: Floats, covariance: Covariance) -> tuple[Floats, float]:
        lines, parabolas = self.terms.lines, self.terms.parabolas
        by_lines = np.einsum("ri,ri->i", lines, pulls @ lines)
        by_parabolas = covariance.curvature * np.einsum("ri,ri->i", parabolas, pulls @ parabolas)
        by_levels = pulls.ravel() @ self._matches.reshape(pulls.size, -1)
        by_effects = np.concatenate([by_lines + by_parabolas, by_levels]) * covariance.effects
        return by_effects, float(by_parabolas @ covariance.effects[: len(by_lines)])

    def _by_weights(self, by_squares: Floats) -> Floats:
        """From the gradient by each pair's r^2."""
        scores = self.terms.scores
        by_numbers = 2 * (by_squares.sum(axis=1) @ scores**2 - np.einsum("ri,ri->i", scores, by_squares @ scores))
        by_categories = by_squares.sum() - by_squares.ravel() @ self._matches.reshape(by_squares.size, -1)
        return np.concatenate([by_numbers, by_categories])
