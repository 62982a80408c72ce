"""Fits a design's coefficients, with a prior variance for each block of units that MacKay's update learns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from parzen.engine import Floats, Indices
from parzen.model.training import Scatter
from parzen.network.column_units import ColumnUnits
from parzen.network.design import Design
from parzen.network.ridge import NormalEquations, Posterior, linearised

_LINE, _RAMPS, _FLAGS, _BOXES = range(4)
_PULL = 3.0  # how many coefficients' worth a block's variance is drawn to that of its kind
_MOST_FOR_A_BOX = 0.03
_HALVINGS = 6
_LEAST_VARIANCE = 1e-5  # of a label, so that a sure point's working target stays finite


@dataclass(frozen=True, eq=False)
class Prior:
    """A *block* is one number's line, its ramps, one category's flags, the boxes, or one set of kernel units."""

    blocks: Indices  # (units - 1,): the constant is free
    kinds: Indices  # (blocks,)
    variances: Floats  # (blocks,)
    noise: float

    @classmethod
    def of_columns(cls, units: ColumnUnits, signal: float, noise: float) -> Self:
        """The variances start by sharing out about `signal`."""
        sizes = [np.ones(units.lines.width, np.intp), np.diff(units.ramp_starts), _flag_counts(units)]
        kinds = np.repeat([_LINE, _RAMPS, _FLAGS], list(map(len, sizes)))
        variances = signal * np.where(kinds == _LINE, 1, 0.3) / max(len(kinds), 1)
        blocks = np.repeat(np.arange(len(kinds)), np.concatenate(sizes))
        return cls(blocks, kinds, variances, noise)

    def with_interactions(self, design: Design, signal: float, kept: float) -> Self:
        """The design's boxes, and each set of its kernel units, start with a variance of `signal` in all.

        The one-column units keep the share `kept` of theirs.
        """
        count = 1 + len(design.kernels)
        units = np.split(design.sample, design.ends[1:-1], axis=1)[1:]
        variances = [signal / max(each.var(axis=0).sum(), 1e-3) for each in units]
        variances[0] = min(variances[0], _MOST_FOR_A_BOX * signal)
        blocks = len(self.kinds) + np.repeat(np.arange(count), np.diff(design.ends[1:]))
        return replace(
            self,
            blocks=np.r_[self.blocks, blocks],
            kinds=np.r_[self.kinds, _BOXES + np.arange(count)],
            variances=np.r_[kept * self.variances, variances],
        )

    @property
    def penalties(self) -> Floats:
        return np.r_[0, self.noise / self.variances[self.blocks]]

    @property
    def brownian_rates(self) -> Floats:
        """For each number with ramps, the variance of their sum from its least value to its greatest."""
        return 6 * self.variances[self.kinds == _RAMPS]

    def updated(self, posterior: Posterior) -> tuple[Self, float]:
        """(|b|^2 + 3 sqrt(variance * its kind's)) / (freedom + 3) for each block, and all the degrees of freedom."""
        coefficients = posterior.coefficients[1:]
        count = len(self.kinds)
        freedom = np.bincount(self.blocks, posterior.degrees_of_freedom()[1:], count).clip(0) * coefficients.shape[1]
        squares = np.bincount(self.blocks, (coefficients**2).sum(axis=1), count)
        of_kinds = (np.bincount(self.kinds, squares) + 1e-4) / (np.bincount(self.kinds, freedom) + 1e-2)
        variances = (squares + _PULL * np.sqrt(of_kinds[self.kinds] * self.variances)) / (freedom + _PULL)
        return replace(self, variances=variances.clip(1e-7, 1e3)), float(freedom.sum())


def _flag_counts(units: ColumnUnits) -> Indices:
    """Of the categories that have any."""
    levels = units.levels
    tables = (levels.tables[first : first + size] for first, size in zip(levels.firsts, levels.sizes, strict=True))
    counts = np.array([np.count_nonzero(table < units.n_flags) for table in tables], np.intp)
    counts += levels.for_gaps < units.n_flags
    return counts[counts > 0]


def least_squares(
    design: Design, counts: Floats, targets: Floats, scatter: Scatter, prior: Prior, sweeps: int
) -> tuple[Posterior, Prior]:
    """The targets have about unit variance."""
    return swept(NormalEquations.of(design, counts, targets), n_observations_in(counts), scatter, prior, sweeps)


def n_observations_in(counts: Floats) -> float:
    """Related rows count for less than 1."""
    return min(len(counts), counts.sum())


def swept(
    equations: NormalEquations, n_observations: float, scatter: Scatter, prior: Prior, sweeps: int
) -> tuple[Posterior, Prior]:
    """The noise is the residual squares over the freedom that is left."""
    size = n_observations * equations.targets.shape[1]
    for _ in range(sweeps - 1):
        posterior = equations.solved(prior.penalties)
        prior, used = prior.updated(posterior)
        left = max(size - used, 0.02 * size) + scatter.freedom
        prior = replace(prior, noise=max((posterior.residual_squares() + scatter.squares) / left, 1e-5))
    return equations.solved(prior.penalties), prior


def label_variances(log_odds: Floats) -> Floats:
    """p (1 - p)"""
    return np.maximum(expit(log_odds) * expit(-log_odds), _LEAST_VARIANCE)[:, 0]


def newton_equations(design: Design, counts: Floats, shares: Floats, log_odds: Floats) -> NormalEquations:
    working = linearised(shares, counts, log_odds, expit(log_odds), label_variances(log_odds))
    return NormalEquations.of(design, *working)


def log_likelihood(counts: Floats, shares: Floats, log_odds: Floats) -> float:
    return (counts @ (shares * log_odds - np.logaddexp(0, log_odds))).item()


class FurtherLabels:
    """What rows beyond the design's points add to a logistic fit, under some coefficients. Here there are none."""

    def added_to(self, equations: NormalEquations, coefficients: Floats) -> NormalEquations:
        return equations

    def pulling(self, equations: NormalEquations, coefficients: Floats) -> NormalEquations:
        """For equations that have their curvature already."""
        return equations

    def likelihood(self, coefficients: Floats) -> float:
        return 0.0


NO_FURTHER_LABELS = FurtherLabels()


def logistic(
    design: Design,
    counts: Floats,
    shares: Floats,
    start: Floats,
    prior: Prior,
    steps: int,
    reuse: int = 1,
    further: FurtherLabels = NO_FURTHER_LABELS,
) -> tuple[Posterior, Prior]:
    """Newton's method on the penalised log loss, from the first units' coefficients `start`.

    `shares` are of the second class. A step is halved until it lowers the loss. The curvature, which is most of the
    cost, serves for `reuse` steps.
    """
    coefficients = np.vstack([start, np.zeros((design.ends[-1] - len(start), 1))])
    log_odds = design.times(coefficients)

    def loss(coefficients: Floats, log_odds: Floats, penalties: Floats) -> float:
        likelihood = log_likelihood(counts, shares, log_odds) + further.likelihood(coefficients)
        return float(penalties @ coefficients[:, 0] ** 2 / 2 - likelihood)

    for step in range(steps):
        if step % reuse == 0:
            equations = further.added_to(newton_equations(design, counts, shares, log_odds), coefficients)
        else:
            equations = equations.with_pulls(coefficients, log_odds, counts[:, None] * (shares - expit(log_odds)))
            equations = further.pulling(equations, coefficients)
        posterior = equations.solved(prior.penalties)
        before = loss(coefficients, log_odds, posterior.penalties)
        tried = posterior.coefficients
        tried_odds = design.times(posterior.coefficients)
        for _ in range(_HALVINGS):
            if loss(tried, tried_odds, posterior.penalties) <= before:
                break
            tried = (tried + coefficients) / 2
            tried_odds = (tried_odds + log_odds) / 2
        coefficients = tried
        log_odds = tried_odds
        posterior = replace(posterior, coefficients=tried)
        if step < steps - 1:
            prior, _ = prior.updated(posterior)
    return posterior, prior
