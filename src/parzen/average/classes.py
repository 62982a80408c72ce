"""The widths of a classifier's kernel averages, by leave-one-out log loss."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from parzen.average import spaces
from parzen.average.all_rows import held_out_of, learned_on_all
from parzen.average.embedding import Embedding, embedded_windows
from parzen.average.experts import ClassAverage, log_joints
from parzen.average.search import Loss, Objective
from parzen.engine import Floats, Mixture
from parzen.engine.threads import side_by_side
from parzen.model.context import FitContext
from parzen.model.coordinates import Coordinates
from parzen.model.interface import Candidate
from parzen.model.sums import held_out_log_sums, shares_of
from parzen.model.training import Training
from parzen.model.windows import Windows

_MANY_COORDINATES = 200  # with more, the usual start would see only the nearest row, and give no gradient
_WIDEST_TO_ROTATE = 1000  # the rotation costs the cube of the width, and without it a second average adds nothing
_USUAL_WEIGHT, _WEIGHT_IF_EMBEDDED = 0.2, 0.3


def fit_class_averages(training: Training, context: FitContext, embedding: Embedding | None = None) -> list[Candidate]:
    """One on ranks; and one in an embedding if that is planned, or else on whitened coordinates, if not too many."""
    rows = training.rows
    variables = training.variables
    engine = context.engine
    selected = variables.for_averages(training.has_separate_observations)
    standard = spaces.standardised(rows, variables.encoding, selected)

    def on_ranks(own: FitContext) -> ClassAverage:
        return _learned(spaces.ranked(rows, standard, own.rng), training, own)

    def embedded(plan: Embedding, own: FitContext) -> ClassAverage:
        return ClassAverage(embedded_windows(plan, training, training.observations.class_shares(rows), own.rng))

    if embedding is not None:
        # The embedding starts first, since it cannot share out its work when another thread comes free.
        second, first = context.side_by_side(partial(embedded, embedding), on_ranks)
        averages = [first, second]
        usual_weights = [_USUAL_WEIGHT, _WEIGHT_IF_EMBEDDED]
    elif standard.width > _WIDEST_TO_ROTATE:
        averages = [on_ranks(context)]
        usual_weights = [2 * _USUAL_WEIGHT]
    else:
        first = on_ranks(context)
        # A rotation would stir useless columns in with the rest, so the first average's weights shrink them.
        stretches = np.sqrt(_relevance(first.windows))
        averages = [first, _learned(spaces.whitened(rows, standard, stretches, context.rng), training, context)]
        usual_weights = [_USUAL_WEIGHT, _USUAL_WEIGHT]

    held_out = side_by_side([partial(held_out_of, each, training, engine) for each in averages], engine.threads)
    return [Candidate(*each) for each in zip(averages, held_out, usual_weights, strict=True)]


def _learned(coordinates: Coordinates, training: Training, context: FitContext) -> ClassAverage:
    scale = 1.5 / np.sqrt(max(coordinates.width / _MANY_COORDINATES, 1))
    start = ClassAverage(Windows.exponential(coordinates, training.rows.n_classes, scale))
    return ClassAverage(*learned_on_all(partial(_objective, start), training, context))


def _objective(start: ClassAverage, training: Training, context: FitContext) -> "LogLoss":
    return LogLoss(context.engine, start, training.holdout, context.advance)


def _relevance(windows: Windows) -> Floats:
    """Each coordinate's weight w over sqrt(sum w^4 / sum w^2), which is about 1 for the most relevant."""
    weights = windows.scales[0] * windows.coordinates.stretch
    return weights * np.sqrt((weights**2).sum() / max((weights**4).sum(), 1e-300))


@dataclass(frozen=True)
class LogLoss(Objective):
    """-sum_q count_q log(P_q(own class) + its prior / n), where the second term bounds a hopeless query's cost."""

    def loss(self, mixture: Mixture, contrast: float) -> Loss:
        holdout = self.holdout
        priors = holdout.rows.priors
        own = np.arange(len(holdout.labels)), holdout.labels
        log_sums, elsewhere = held_out_log_sums(self.engine, mixture, holdout)

        # A class of one observation can only ever be wrong here, which would teach the model to suppress it.
        can_win = np.bincount(holdout.labels, np.isfinite(log_sums[own]), len(priors)) > 0
        posteriors = shares_of(np.where(can_win, log_joints(log_sums, priors, contrast), -np.inf))
        likelihoods = posteriors[own] + priors[holdout.labels] / holdout.counts.sum()
        value = float(-holdout.counts @ np.log(likelihoods))

        query_weights = holdout.counts * posteriors[own] / likelihoods
        errors = posteriors
        errors[own] -= 1
        by_log_sum = contrast * query_weights[:, None] * errors
        # Most queries are sure about most classes, and those sums need no second pass.
        by_class = np.where(np.abs(by_log_sum) < 1e-3 * holdout.counts[:, None], 0, by_log_sum)
        log_densities = np.nan_to_num(log_sums, neginf=0) - np.log(np.maximum(priors, 1e-300))
        by_log_contrast = (by_log_sum * log_densities).sum()
        queries = mixture.centres[holdout.queries]
        return Loss(value, queries, log_sums, elsewhere, by_log_sum, by_class, by_log_contrast=by_log_contrast)
