"""The widths of a regressor's kernel average, by leave-one-out squared error."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from parzen.average.all_rows import held_out_of, learned_on_all
from parzen.average.embedding import Embedding, embedded_windows
from parzen.average.experts import TargetAverage
from parzen.average.search import Loss, Objective
from parzen.engine import Floats, Mixture
from parzen.model.context import FitContext
from parzen.model.coordinates import Coordinates, robust_scaling
from parzen.model.interface import Candidate
from parzen.model.sums import held_out_means, own_shares
from parzen.model.training import Training
from parzen.model.variables import Variables
from parzen.model.windows import Windows
from parzen.tables import statistics

_MOST_SLOPES = 12  # each pair of rows costs their square
_WIDENING = 0.5  # in logs: a plane bears wider kernels than a mean
_RIDGE = 0.1
_KEPT_VARIANCE = 0.99  # the columns that hold the rest would cost time and change nothing


def fit_target_average(training: Training, start: Windows, limits: Floats, context: FitContext) -> Candidate:
    """The widths are learned for the weighted mean. A plane on the most relevant coordinates is added afterwards."""
    rows, holdout = training.rows, training.holdout
    mean = replace(TargetAverage.of(start, rows), limits=limits)
    windows, _ = learned_on_all(partial(_objective, mean), training, context)

    spreads = windows.scales[0] * windows.coordinates(holdout.points).std(axis=0)
    windows = windows.keeping(np.argsort(-spreads, kind="stable"))
    windows = replace(windows, sharpness=np.exp([-_WIDENING]))
    average = replace(mean, windows=windows, leading=min(_MOST_SLOPES, len(spreads)), ridge=_RIDGE)
    return Candidate(average, held_out_of(average, training, context.engine))


def _objective(mean: TargetAverage, training: Training, context: FitContext) -> "SquaredError":
    holdout = training.holdout
    evidence = statistics.evidence_in_squares(mean.values(holdout.rows)[holdout.queries], holdout.counts)
    discounted = replace(holdout, counts=evidence * holdout.counts)
    return SquaredError(context.engine, mean, discounted, context.advance)


def fit_embedded_target_average(
    embedding: Embedding, training: Training, scores: Floats, limits: Floats, context: FitContext
) -> Candidate:
    windows = embedded_windows(embedding, training, scores, context.rng)
    average = replace(TargetAverage.of(windows, training.rows), limits=limits)
    return Candidate(average, held_out_of(average, training, context.engine))


def even_windows(variables: Variables, needs_matches: bool = True) -> Windows:
    """Every coordinate alike."""
    selected = variables.for_averages(needs_matches)
    scaling, _ = robust_scaling(variables.values(selected))
    coordinates = Coordinates(variables.encoding, selected, scaling=scaling, is_softened=True)
    return Windows.exponential(coordinates, 1)


def weighted_windows(training: Training, weights: Floats) -> Windows:
    """From weights on squared differences: one for each of the kernels' numbers, and then each category."""
    variables = training.variables
    windows = even_windows(variables, training.has_separate_observations)
    of_numbers, of_categories = np.split(weights, [len(variables.for_kernels)])
    by_source = np.zeros(variables.schema.width)
    by_source[variables.categories] = of_categories / 2  # a mismatch moves two flags
    by_coordinate = by_source[variables.encoding.sources]
    by_coordinate[variables.for_kernels] = of_numbers
    scales = np.sqrt(by_coordinate[windows.coordinates.selected])

    variances = (scales * windows.coordinates(variables.points)).var(axis=0)
    kept = np.argsort(-variances, kind="stable")
    if len(variables.points) >= len(kept):  # fewer rows cannot rule a column out
        last = np.searchsorted(np.cumsum(variances[kept]), _KEPT_VARIANCE * variances.sum())
        kept = kept[: last + 1]
    kept = kept[variances[kept] > 0]
    windows = windows.keeping(kept)
    return replace(windows, scales=windows.scales * scales[kept] / np.sqrt(variances.sum() / 8))


@dataclass(frozen=True)
class SquaredError(Objective):
    """n/2 log of the mean of (prediction - target)^2 + scatter (1 + leverage)^2.

    A point's own scatter costs more, the more the prediction leans on that point.
    """

    base: TargetAverage

    def loss(self, mixture: Mixture, contrast: float) -> Loss:
        holdout = self.holdout
        spread = self.base.scaling.spread
        (log_sums, means), elsewhere = held_out_means(self.engine, mixture, holdout)
        predictions = means[:, 0, 1:]
        residuals = predictions - mixture.values[holdout.queries]
        scatter = holdout.scatter / spread / spread  # the square could overflow
        leverage = own_shares(log_sums, mixture, holdout)[:, None]
        squares = residuals**2 + scatter * (1 + leverage) ** 2
        mean_square = holdout.counts @ squares.mean(axis=1) / holdout.counts.sum() + 1e-10
        value = holdout.counts.sum() / 2 * np.log(mean_square)

        factors = holdout.counts[:, None] / mean_square / squares.shape[1]
        by_log_sum = -(factors * scatter * (1 + leverage) * leverage).sum(axis=1, keepdims=True)
        by_mean = factors * residuals
        by_class = by_log_sum - (by_mean * predictions).sum(axis=1, keepdims=True)
        queries = mixture.centres[holdout.queries]
        return Loss(value, queries, log_sums, elsewhere, by_log_sum, by_class, by_mean)
