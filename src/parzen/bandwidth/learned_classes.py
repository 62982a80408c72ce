"""The widths of a classifier's kernel averages, by leave-one-out log loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from parzen.bandwidth import spaces
from parzen.bandwidth.learned import Loss, Objective, learn
from parzen.bandwidth.whitening import whitened
from parzen.engine import Engine, Floats, Mixture
from parzen.experts.averages import ClassAverage, log_joints
from parzen.experts.coordinates import Coordinates
from parzen.experts.sums import held_out_log_sums, shares_of
from parzen.experts.windows import Windows
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout


@dataclass(frozen=True)
class LogLoss(Objective):
    """-sum_q count_q log(P_q(own class) + its prior / n), where the second term bounds a hopeless query's cost."""

    def loss(self, mixture: Mixture, contrast: float) -> Loss:
        holdout, queries = self.holdout, mixture.centres[self.holdout.queries]
        log_sums, elsewhere = held_out_log_sums(self.engine, mixture, holdout)
        errors, likelihoods = self._posteriors(log_sums, contrast)
        own = np.arange(len(errors)), holdout.labels
        pull = holdout.counts * errors[own] / likelihoods
        errors[own] -= 1
        by_log_sum = contrast * pull[:, None] * errors
        # Most queries are sure about most classes, and those sums need no second pass.
        by_class = np.where(np.abs(by_log_sum) < 1e-3 * holdout.counts[:, None], 0, by_log_sum)
        log_densities = np.nan_to_num(log_sums, neginf=0) - np.log(np.maximum(holdout.rows.priors, 1e-300))
        value, by_log_contrast = float(-holdout.counts @ np.log(likelihoods)), (by_log_sum * log_densities).sum()
        return Loss(value, queries, log_sums, elsewhere, by_log_sum, by_class, by_log_contrast=by_log_contrast)

    def learned(self, rng: np.random.Generator) -> ClassAverage:
        best = learn(self, rng)
        return ClassAverage(self.windows(best), float(np.exp(best.log_contrast)))

    def _posteriors(self, log_sums: Floats, contrast: float) -> tuple[Floats, Floats]:
        """All classes', and the query's own with its padding."""
        rows, labels = self.holdout.rows, self.holdout.labels
        own = np.arange(len(labels)), labels
        # A class of one observation can only ever be wrong here, which would teach the model to suppress it.
        can_win = np.bincount(labels, np.isfinite(log_sums[own]), rows.n_classes) > 0
        shares = shares_of(np.where(can_win, log_joints(log_sums, rows.priors, contrast), -np.inf))
        return shares, shares[own] + rows.priors[labels] / self.holdout.counts.sum()


def learned_averages(
    rows: Rows,
    standard: Coordinates,
    holdout: Holdout,
    engine: Engine,
    rng: np.random.Generator,
    advance: Callable[[], None],
) -> list[ClassAverage]:
    """One on ranks, and one on whitened coordinates."""

    def learned_in(coordinates: Coordinates) -> ClassAverage:
        base = ClassAverage(Windows.exponential(coordinates, rows.n_classes))
        return LogLoss(engine, base, holdout, advance).learned(rng)

    ranked = learned_in(spaces.ranked(rows, standard, rng))
    # A rotation would stir useless columns in with the rest, so the first average's weights shrink them.
    return [ranked, learned_in(whitened(rows, standard, np.sqrt(_relevance(ranked.windows)), rng))]


def _relevance(windows: Windows) -> Floats:
    """Each coordinate's weight w over sqrt(sum w^4 / sum w^2), which is about 1 for the weightiest."""
    weights = windows.scales[0] * windows.coordinates.stretch
    return weights * np.sqrt((weights**2).sum() / max((weights**4).sum(), 1e-300))
