"""A view's kernel sums: how they are taken, merged across shards, and taken with a row left out."""

from typing import NamedTuple

import numpy as np

from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.engine.mixture import log_kernel
from parzen.tables.holdout import Holdout


class Sums(NamedTuple):
    log_sums: Floats  # (queries, classes)
    means: Floats  # (queries, 1 + leading, 1 + leading + targets) as in `Moments`; empty without targets

    def merged(self, other: "Sums") -> "Sums":
        """The sums over both sets of rows. Exact, since it works in log space."""
        log_sums = np.logaddexp(self.log_sums, other.log_sums)
        if not self.means.size:
            return Sums(log_sums, self.means)
        shares = shares_of(np.column_stack([self.log_sums, other.log_sums]))[:, :, None, None]
        return Sums(log_sums, shares[:, 0] * self.means + shares[:, 1] * other.means)


def take_sums(engine: Engine, mixture: Mixture, queries: Floats, leading: int = 0, skip: Indices | None = None) -> Sums:
    if not mixture.values.shape[1]:
        return Sums(engine.log_sums(mixture, queries, skip), np.empty((len(queries), 0, 0)))
    log_sums, means = engine.moments(mixture, queries, leading, skip)
    return Sums(log_sums[:, None], means)


def held_out_sums(
    engine: Engine, mixture: Mixture, holdout: Holdout, leading: int = 0, queries: Floats | None = None
) -> tuple[Sums, Sums]:
    """Leave-one-out sums for the holdout's queries, and the part of them from outside each query's cell."""
    queries = mixture.centres[holdout.queries] if queries is None else queries
    outside = take_sums(engine, mixture, queries, leading, holdout.skip)
    if not holdout.remaining.any():
        return outside, outside
    means = np.zeros_like(outside.means)
    if means.size:
        means[:, 0, 0], means[:, 0, 1 + leading :] = 1, mixture.values[holdout.queries]
    return outside.merged(Sums(holdout.log_remaining + log_peaks(mixture), means)), outside


def log_peaks(mixture: Mixture) -> Floats:
    """Each group's log sum for a single row of weight 1 at distance 0."""
    return mixture.offsets + mixture.sharpness * log_kernel(np.zeros(1), mixture.kernel)


def shares_of(logs: Floats) -> Floats:
    """Softmax along each row; zeros for a row with no weight at all."""
    powers = np.exp(logs - np.maximum(logs.max(axis=1, keepdims=True), -1e308))
    return powers / np.maximum(powers.sum(axis=1, keepdims=True), 1.0)


def local_fit(means: Floats, ridge: float) -> Floats:
    """The weighted least-squares plane's value at the query; the weighted mean if no slopes are fitted."""
    leading = means.shape[1] - 1
    offset, target = means[:, 0, 1 : 1 + leading], means[:, 0, 1 + leading :]
    if not leading:
        return target
    covariance = means[:, 1:, 1:] - offset[:, :, None] * means[:, :1, 1:]
    # The further the query is from the weighted rows, the flatter the plane: extrapolation stays bounded.
    penalty = ridge + 1e-3 * (offset**2).sum(axis=1)
    matrix = covariance[:, :, :leading] + penalty[:, None, None] * np.eye(leading)
    lever = np.linalg.solve(matrix, offset[:, :, None])
    return target - (lever * covariance[:, :, leading:]).sum(axis=1)


def own_shares(whole: Sums, mixture: Mixture, holdout: Holdout) -> Floats:
    """Regression: the share of a held-out sum that one more observation in the query's cell would have."""
    stays = holdout.remaining[:, 0] > 0
    return holdout.own[holdout.queries] * np.exp(np.where(stays, log_peaks(mixture) - whole.log_sums[:, 0], -np.inf))
