"""The operations in plain float64 NumPy, one query at a time: the definition that other back ends meet."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from parzen.engine.base import Engine
from parzen.engine.mixture import (
    FARTHEST,
    SOFTENING,
    Floats,
    Gradient,
    Indices,
    Mixture,
    Moments,
    Neighbours,
    log_kernel,
)


class ReferenceEngine(Engine):
    def _log_sums(self, mixture: Mixture, queries: Floats, leave_out: Indices) -> Floats:
        sums = np.full((len(queries), mixture.n_classes), -np.inf)
        for query, label, rows, offsets in _pairs(mixture, queries, leave_out):
            sums[query, label] = logsumexp(_log_terms(mixture, label, rows, offsets))
        return sums

    def _moments(self, mixture: Mixture, queries: Floats, leave_out: Indices, leading: int) -> Moments:
        means = np.zeros((len(queries), 1 + leading, 1 + leading + mixture.values.shape[1]))
        for query, label, rows, offsets in _pairs(mixture, queries, leave_out):
            terms = _log_terms(mixture, label, rows, offsets)
            shares = np.exp(terms - terms.max())
            z = np.column_stack([np.ones(len(rows)), offsets[:, :leading], mixture.values[rows]])
            means[query] = (z[:, : 1 + leading].T * shares / shares.sum()) @ z
        return Moments(self._log_sums(mixture, queries, leave_out)[:, 0], means)

    def _gradient(
        self,
        mixture: Mixture,
        queries: Floats,
        leave_out: Indices,
        log_sums: Floats,
        by_class: Floats,
        by_value: Floats,
    ) -> Gradient:
        log_scales, log_sharpness = np.zeros(mixture.n_features), np.zeros(mixture.n_classes)
        for query, label, rows, offsets in _pairs(mixture, queries, leave_out):
            if log_sums[query, label] == -np.inf:
                continue
            shares = np.exp(_log_terms(mixture, label, rows, offsets) - log_sums[query, label])
            factors = shares * (by_class[query, label] + mixture.values[rows] @ by_value[query])
            factors *= mixture.sharpness[label]
            squared = _squared_lengths(offsets)
            log_sharpness[label] += factors @ log_kernel(squared, mixture.kernel)
            slope = -0.5 if mixture.kernel == "gaussian" else -1 / np.sqrt(squared + SOFTENING)
            log_scales += 2 * (factors * slope) @ offsets**2
        return Gradient(log_scales, log_sharpness)

    def _nearest(self, mixture: Mixture, queries: Floats, leave_out: Indices, k: int) -> Neighbours:
        shape = (len(queries), mixture.n_classes, k)
        found = Neighbours(np.full(shape, np.inf), np.full(shape, -1))
        for query, label, rows, offsets in _pairs(mixture, queries, leave_out):
            squared = _squared_lengths(offsets)
            best = np.argsort(squared, kind="stable")[:k]
            found.squared_distances[query, label, : len(best)] = squared[best]
            found.rows[query, label, : len(best)] = rows[best]
        return found


def _pairs(mixture: Mixture, queries: Floats, leave_out: Indices) -> Iterator[tuple[int, int, Indices, Floats]]:
    """For each query and class: the rows that count, and their scaled offsets from the query."""
    for query, label in np.ndindex(len(queries), mixture.n_classes):
        rows = np.r_[mixture.members(label)]
        rows = rows[mixture.ids[rows] != leave_out[query]]
        if len(rows):
            yield query, label, rows, (mixture.centres[rows] - queries[query]) * mixture.scales[label]


def _squared_lengths(offsets: Floats) -> Floats:
    return np.minimum(np.einsum("ri,ri->r", offsets, offsets), FARTHEST)


def _log_terms(mixture: Mixture, label: int, rows: Indices, offsets: Floats) -> Floats:
    log_kernels = mixture.sharpness[label] * log_kernel(_squared_lengths(offsets), mixture.kernel)
    return log_kernels + np.log(mixture.weights[rows]) + mixture.offsets[label]
