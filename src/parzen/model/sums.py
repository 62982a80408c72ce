"""Kernel sums: how they merge across shards, and how they are taken with an observation left out."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from parzen.engine import Engine, Floats, Mixture
from parzen.engine.mixture import log_kernel
from parzen.validation.holdout import Holdout

_LEAST_LOG = -1e300  # keeps an impossible class out of arithmetic with infinities


class LogSums(NamedTuple):
    log_sums: Floats  # (queries, classes)

    def merged(self, other: "LogSums") -> "LogSums":
        return LogSums(np.logaddexp(self.log_sums, other.log_sums))


class Means(NamedTuple):
    log_sums: Floats  # (queries, 1)
    means: Floats  # (queries, 1 + leading, 1 + leading + targets), as in `Moments`

    def merged(self, other: "Means") -> "Means":
        """Each side's means, weighted by its share of the whole sum."""
        shares = shares_of(np.column_stack([self.log_sums, other.log_sums]))[:, :, None, None]
        means = shares[:, 0] * self.means + shares[:, 1] * other.means
        return Means(np.logaddexp(self.log_sums, other.log_sums), means)


def held_out_log_sums(engine: Engine, mixture: Mixture, holdout: Holdout) -> tuple[Floats, Floats]:
    """Leave-one-out log sums for the holdout's queries, and the part of them from other points."""
    elsewhere = engine.log_sums(mixture, mixture.centres[holdout.queries], holdout.ids)
    if not holdout.remaining.any():
        return elsewhere, elsewhere
    return np.logaddexp(elsewhere, holdout.log_remaining + log_peaks(mixture)), elsewhere


def held_out_means(engine: Engine, mixture: Mixture, holdout: Holdout, leading: int = 0) -> tuple[Means, Floats]:
    """Leave-one-out means for the holdout's queries, and the log sums from other points."""
    log_sums, means = engine.moments(mixture, mixture.centres[holdout.queries], leading, holdout.ids)
    elsewhere = Means(log_sums[:, None], means)
    if not holdout.remaining.any():
        return elsewhere, elsewhere.log_sums
    at_point = Means(holdout.log_remaining + log_peaks(mixture), np.zeros_like(means))
    at_point.means[:, 0, 0] = 1
    at_point.means[:, 0, 1 + leading :] = mixture.values[holdout.queries]
    return elsewhere.merged(at_point), elsewhere.log_sums


def own_shares(log_sums: Floats, mixture: Mixture, holdout: Holdout) -> Floats:
    """w K(0) / S: the share of a held-out sum S of one class that one more observation at the point would have.

    It is zero where the whole point leaves.
    """
    stays = holdout.remaining[:, 0] > 0
    log_ratios = np.where(stays, log_peaks(mixture) - log_sums[:, 0], -np.inf)
    return holdout.own[holdout.queries] * np.exp(log_ratios)


def log_peaks(mixture: Mixture) -> Floats:
    """Each class's log sum for a single row of weight 1 at distance 0."""
    return mixture.offsets + mixture.sharpness * log_kernel(np.zeros(1), mixture.kernel)


def shares_of(logs: Floats) -> Floats:
    """Softmax along each row; zeros for a row with no weight at all."""
    powers = np.exp(logs - np.maximum(logs.max(axis=1, keepdims=True), -1e308))
    return powers / np.maximum(powers.sum(axis=1, keepdims=True), 1.0)


def normalised(log_joints: Floats) -> Floats:
    """Log softmax along each row, finite even for an impossible class."""
    logs = np.maximum(log_joints, _LEAST_LOG)
    if logs.shape[1] == 2:  # NumPy reduces short rows slowly
        return -np.logaddexp(0, logs[:, ::-1] - logs)
    logs -= np.maximum.reduce(logs, axis=1, keepdims=True)
    logs -= np.log(np.add.reduce(np.exp(logs), axis=1, keepdims=True))
    return logs


def log_mean(logs: list[Floats], weights: Floats) -> Floats:
    """log sum_e weight_e exp(logs_e)"""
    if len(logs) == 1:
        return logs[0]
    terms = (each + np.log(weight) for each, weight in zip(logs, weights, strict=True))
    return reduce(np.logaddexp, terms)
