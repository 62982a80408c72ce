"""What held-out rows say of one target's errors: how large they are from place to place, and their shape."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr, ndtri, stdtrit

from parzen.checks import require, require_shape
from parzen.engine import Engine, Floats, Indices
from parzen.model.constraints import Constraints
from parzen.model.variables import Variables
from parzen.network.additive import additive_fit, design_effects
from parzen.network.column_units import ColumnUnits
from parzen.network.ridge import NormalEquations
from parzen.tables import statistics
from parzen.tables.columns import Column
from parzen.tables.schema import Schema
from parzen.validation.folds import is_wide

_SCORES = np.linspace(-4, 4, 129)  # the levels of the stored quantiles, as normal scores
_ANCHORS = 21
_WINDOW = 0.08  # a Gaussian's width in the predictions' ranks
_LEAST_ROWS = 100  # that a window must hold
_FAR_SHARE = 0.01  # of the weight goes to all rows alike, so that a far quantile reaches the worst errors
_SYMMETRY = 30  # with fewer rows than this, a skew is mostly luck
_LEAST_IN_A_BIN, _MOST_BINS = 40, 100
_WIDEST = 5.0  # in natural logs, beyond the sizes that were seen


class Sample(NamedTuple):
    """Held-out queries, and the single observations at them."""

    schema: Schema
    points: Floats
    predictions: Floats  # (queries, 2): each one's, and how far the experts disagree on it
    groups: Indices | None  # of the queries, if whole groups were left out
    queries: Indices  # (observations,)
    counts: Floats
    residuals: Floats  # over the spread that the experts themselves expected
    is_on_edge: np.ndarray  # (2, observations)
    is_compact: bool


@dataclass(frozen=True, eq=False)
class ErrorSizes:
    """The exponential of a sum of one-column units, on a point and the numbers that describe its prediction."""

    units: ColumnUnits
    coefficients: Floats  # (1 + units, 1)
    bounds: Floats  # (2,): on the logs

    def check(self) -> None:
        require_shape((1 + self.units.count, 1), "the errors' sizes", self.coefficients)
        require(self.bounds.shape == (2,) and np.abs(self.bounds).max() < 700, "the errors' sizes are not valid")

    def __call__(self, points: Floats, predictions: Floats) -> Floats:
        logs = self.units.sums(np.column_stack([points, predictions]), self.coefficients)
        return np.exp(logs[:, 0].clip(*self.bounds))


@dataclass(frozen=True, eq=False)
class Errors:
    """An error is `unit`, times its local size, times a scaled residual of a row with a similar prediction."""

    unit: float
    sizes: ErrorSizes
    anchors: Floats  # predictions, in order
    scaled: Floats  # (anchors, scores): the scaled residuals' quantiles near each
    on_edges: Floats  # (3, any): predictions in order, and the share of their targets exactly at each edge
    mean_square: float  # of the scaled residuals
    n_observations: float
    n_groups: int  # 0 for independent rows

    @classmethod
    def of(cls, sample: Sample, engine: Engine) -> Self:
        counts = sample.counts
        magnitudes = np.abs(sample.residuals)
        median = statistics.quantiles(magnitudes, counts, 0.5).item()
        unit = max(median, 0.01 * np.average(magnitudes, weights=counts), 1e-300)
        sizes, held_out_sizes = _sizes(sample, magnitudes / unit, engine)
        scaled = sample.residuals / unit / held_out_sizes

        anchors, weights = _windows(sample.predictions[sample.queries, 0], counts)
        return cls(
            unit=float(unit),
            sizes=sizes,
            anchors=anchors,
            scaled=_quantile_table(scaled, weights),
            on_edges=_shares_on_edges(sample),
            mean_square=float(np.average(scaled**2, weights=counts)),
            n_observations=float(counts.sum()),
            n_groups=0 if sample.groups is None else len(np.unique(sample.groups)),
        )

    def check(self) -> None:
        require_shape((self.anchors.size, len(_SCORES)), "the errors", self.scaled)
        require_shape((3, max(self.on_edges.size // 3, 1)), "the errors", self.on_edges)
        is_valid = self.anchors.ndim == 1 and self.anchors.size and self.unit > 0 and self.mean_square >= 0
        require(is_valid and self.n_groups >= 0, "the errors are not valid")

    def spreads(self, points: Floats, predictions: Floats) -> Floats:
        """(points,): the root mean square error."""
        return self.unit * np.sqrt(self.mean_square) * self.sizes(points, predictions)

    def quantiles(self, points: Floats, predictions: Floats, levels: Floats) -> Floats:
        """(points, levels). A few groups tell little of how far a new one may lie, so Student's t widens them."""
        scores = ndtri(np.r_[0.5, levels])
        at_anchors = np.array([np.interp(scores, _SCORES, each) for each in self.scaled])
        if self.n_groups:
            outer = np.maximum(np.abs(levels - 0.5), 1e-3) + 0.5
            widening = stdtrit(max(self.n_groups - 1, 1), outer) / ndtri(outer)
            at_anchors[:, 1:] += (widening - 1) * (at_anchors[:, 1:] - at_anchors[:, :1])
        scaled = np.column_stack([np.interp(predictions[:, 0], self.anchors, each) for each in at_anchors.T[1:]])
        return self.unit * self.sizes(points, predictions)[:, None] * scaled

    def can_tell(self, levels: Floats) -> np.ndarray:
        """Whether there were rows enough for each level."""
        return 2 * np.minimum(levels, 1 - levels) * (self.n_observations + 1) >= 1 - 1e-9

    def shares_on_edges(self, means: Floats) -> list[Floats]:
        return [np.interp(means, self.on_edges[0], shares) for shares in self.on_edges[1:]]


def _sizes(sample: Sample, magnitudes: Floats, engine: Engine) -> tuple[ErrorSizes, Floats]:
    """And each observation's size with its query left out.

    The sizes s are fitted to log(magnitude + 0.1), which is safe but wastes half the evidence. So they are then
    refitted to log s + g / (its slope), for g = log(magnitude / s + 8) about its mean: a Newton step.
    """
    variables = _variables(sample)
    first = _fitted_sizes(variables, sample, np.log(magnitudes + 0.1), engine)
    ratios = magnitudes / first.held_out
    steps = np.log(ratios + 8)
    steps -= np.average(steps, weights=sample.counts)
    slope = max(np.average(ratios / (ratios + 8), weights=sample.counts), 0.05)
    second = _fitted_sizes(variables, sample, np.log(first.held_out) + steps / slope, engine, first.equations)
    return second.sizes, second.held_out


def _variables(sample: Sample) -> Variables:
    """With few rows for each column, some would seem to tell the size by chance, so none is looked at."""
    schema, points = sample.schema, sample.points
    counts = np.bincount(sample.queries, sample.counts).astype(float)
    if is_wide(len(points), len(schema.used)):
        points = np.zeros_like(points)
    derived = [Column(str(at), "number") for at in range(len(schema.used), schema.width + 2)]
    table = np.column_stack([points, sample.predictions])
    constraints = Constraints(is_compact=sample.is_compact)
    return Variables(Schema((*schema.used, *derived)), table, counts, counts, sample.groups, constraints)


class _Fit(NamedTuple):
    sizes: ErrorSizes
    held_out: Floats  # (observations,)
    equations: NormalEquations


def _fitted_sizes(
    variables: Variables, sample: Sample, logs: Floats, engine: Engine, earlier: NormalEquations | None = None
) -> _Fit:
    counts = variables.counts
    by_query = np.bincount(sample.queries, sample.counts * logs) / counts
    mean = np.average(by_query, weights=counts)
    centred = by_query[:, None] - mean
    if sample.groups is not None:
        counts = counts / design_effects(engine, variables, centred, sample.groups)
    # A line that went on along a heavy tail would explode under the exponential.
    posterior, _ = additive_fit(
        engine, variables, centred, counts, sweeps=6, signal=0.05, noise=0.6, has_tails=False, earlier=earlier
    )

    design = posterior.equations.design
    coefficients = design.plain_coefficients(posterior.coefficients)
    coefficients[0] += mean
    bounds = np.array([by_query.min(), by_query.max() + _WIDEST])
    held_out = mean + posterior.left_out(sample.queries, sample.groups).means[:, 0]
    return _Fit(ErrorSizes(design.columns, coefficients, bounds), np.exp(held_out.clip(*bounds)), posterior.equations)


def _windows(predictions: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Predictions at even ranks; and for each a weight on every residual, which add up to its effective rows."""
    values, places, ranks = statistics.mid_ranks(predictions, counts)
    chosen = np.unique(np.searchsorted(ranks[:-1], np.linspace(0, 1, _ANCHORS)))
    width = max(_WINDOW, _LEAST_ROWS / 2.5 / counts.sum())
    windows = np.exp(-(((ranks[places] - ranks[chosen, None]) / width) ** 2) / 2)
    windows += _FAR_SHARE * windows.mean(axis=1, keepdims=True)
    factors = (windows @ counts) / (windows**2 @ counts)
    return values[chosen], counts * windows * factors[:, None]


def _shares_on_edges(sample: Sample) -> Floats:
    """In bins of the predictions. The floor's share can only fall as they rise, and the ceiling's only rise."""
    predictions, counts = sample.predictions[sample.queries, 0], sample.counts
    _, places, ranks = statistics.mid_ranks(predictions, counts)
    n_bins = np.clip(counts.sum() // _LEAST_IN_A_BIN, 1, _MOST_BINS)
    _, bins = np.unique((ranks[places] * n_bins).astype(np.intp), return_inverse=True)
    totals = np.bincount(bins, counts)
    centres = np.bincount(bins, counts * predictions) / totals
    on_floor, on_ceiling = (np.bincount(bins, counts * each) / (totals + 1) for each in sample.is_on_edge)
    falling = isotonic_regression(on_floor, weights=totals, increasing=False).x
    rising = isotonic_regression(on_ceiling, weights=totals).x
    return np.array([centres, falling, rising])


def _quantile_table(scaled: Floats, weights: Floats) -> Floats:
    """A residual's level is (the weight below + half its own + 1/2) / (n + 1), since the new row is one more draw."""
    n_rows = weights.sum(axis=1, keepdims=True)
    mirrored = _SYMMETRY / (_SYMMETRY + n_rows) / 2
    both = np.r_[scaled, -scaled]
    order = np.argsort(both)
    weights = np.hstack([weights * (1 - mirrored), weights * mirrored])[:, order]
    levels = (np.cumsum(weights, axis=1) - weights / 2 + 0.5) / (n_rows + 1)
    return np.array([np.interp(ndtr(_SCORES), each, both[order]) for each in levels])
