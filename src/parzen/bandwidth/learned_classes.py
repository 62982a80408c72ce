"""The widths of a classifier's kernel averages, by leave-one-out log loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parzen.bandwidth import spaces
from parzen.bandwidth.learned import Loss, Objective, learn
from parzen.bandwidth.whitening import whitened
from parzen.engine import Engine, Floats, Mixture
from parzen.experts.averages import ClassAverage, log_joints
from parzen.experts.coordinates import Coordinates
from parzen.experts.sums import LogSums, held_out_log_sums, shares_of
from parzen.experts.windows import Windows
from parzen.tables.rows import Rows
from parzen.validation.folds import is_wide
from parzen.validation.holdout import Holdout

_LEAST_RELEVANCE = 0.1


class LearnedAverage(NamedTuple):
    expert: ClassAverage
    mean_noise: Floats | None  # (classes, width): taken off each held-out query, see `Whitened`

    def held_out(self, engine: Engine, holdout: Holdout) -> Floats:
        """Log posteriors."""
        mixture = self.expert.mixture(holdout.rows)
        log_sums, _ = held_out_log_sums(engine, mixture, holdout, _queries(mixture, holdout, self.mean_noise))
        return self.expert.finish(engine, LogSums(log_sums), holdout.points, holdout.rows.totals)


def _queries(mixture: Mixture, holdout: Holdout, mean_noise: Floats | None) -> Floats:
    queries = mixture.centres[holdout.queries]
    return queries if mean_noise is None else queries - mean_noise[holdout.labels]


@dataclass(frozen=True)
class LogLoss(Objective):
    """-sum_q count_q log(P_q(own class) + its prior / n), where the second term bounds a hopeless query's cost."""

    mean_noise: Floats | None = None

    def loss(self, mixture: Mixture, contrast: float) -> Loss:
        holdout, queries = self.holdout, _queries(mixture, self.holdout, self.mean_noise)
        log_sums, elsewhere = held_out_log_sums(self.engine, mixture, holdout, queries)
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

    def learned(self, rng: np.random.Generator) -> LearnedAverage:
        best = learn(self, rng)
        expert = ClassAverage(self.windows(best), float(np.exp(best.log_contrast)))
        return LearnedAverage(expert, self.mean_noise)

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
) -> list[LearnedAverage]:
    """One on ranks, and one on whitened coordinates."""

    def learned_in(coordinates: Coordinates, mean_noise: Floats | None = None) -> LearnedAverage:
        base = ClassAverage(Windows.exponential(coordinates, rows.n_classes))
        return LogLoss(engine, base, holdout, advance, mean_noise=mean_noise).learned(rng)

    ranks = spaces.ranked(rows, standard, rng)
    ranked = learned_in(spaces.screened(rows, ranks) if is_wide(len(rows.points), standard.width) else ranks)
    # A rotation would stir useless columns in with the rest, so the first average's weights sift them out.
    relevance = _relevance(ranked.expert.windows)
    kept = np.flatnonzero(relevance > _LEAST_RELEVANCE)
    return [ranked, learned_in(*whitened(rows, standard.keeping(kept), np.sqrt(relevance[kept]), rng))]


def _relevance(windows: Windows) -> Floats:
    """Each coordinate's weight w over sqrt(sum w^4 / sum w^2), which is about 1 for the weightiest."""
    weights = windows.scales[0] * windows.coordinates.stretch
    return weights * np.sqrt((weights**2).sum() / max((weights**4).sum(), 1e-300))
