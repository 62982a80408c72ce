"""The operations in plain float64 NumPy, one query at a time: the definition that other back ends meet."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from scipy.special import logsumexp

from parzen.engine.arrays import Floats, Indices
from parzen.engine.base import Engine
from parzen.engine.basis import Basis
from parzen.engine.mixture import FARTHEST, SOFTENING, Gradient, Mixture, Moments, Neighbours, log_kernel
from parzen.engine.tiling import BEAM, TILE, Tiling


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
        log_scales = np.zeros(mixture.n_features)
        log_sharpness = np.zeros(mixture.n_classes)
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

    def _nearest_tiles(self, tiling: Tiling, queries: Floats) -> Indices:
        tiles = [_tiles_near(tiling, query) for query in queries]
        return np.array(tiles, np.intp).reshape(-1, tiling.reach)

    def _kernel_block(self, basis: Basis, queries: Floats) -> Floats:
        """In float64 whatever the dtype, and with tiny values as they are."""
        block = np.empty((len(queries), basis.n_units))
        for row, query in enumerate(queries):
            block[row] = _unit_kernels(basis, query)
        return block

    def _unit_sums(self, basis: Basis, queries: Floats, coefficients: Floats) -> Floats:
        sums = np.empty((len(queries), coefficients.shape[1]))
        for row, query in enumerate(queries):
            sums[row] = _unit_kernels(basis, query) @ coefficients
        return sums

    def _block_gradient(self, basis: Basis, queries: Floats, factors: np.ndarray) -> Floats:
        gradient = np.zeros(basis.n_features)
        for query, by_unit in zip(queries, factors, strict=True):
            terms = _distance_terms(basis, query)
            distances = terms.sum(axis=1)
            slopes = -np.exp(-distances) if basis.kernel == "laplace" else -np.exp(-np.sqrt(distances)) / 2
            gradient += (by_unit * slopes) @ terms
        return gradient


def _tiles_near(tiling: Tiling, query: Floats) -> Indices:
    point = tiling.scaled(query)
    nodes = np.zeros(1, np.intp)
    for first in tiling.first_parents:
        children = (nodes[:, None] * TILE + np.arange(TILE)).ravel()
        offsets = tiling.means[first + nodes] - point[:, None]
        by_feature = (offsets**2).swapaxes(0, 1)
        squares = reduce(np.add, by_feature).ravel()  # in order, which `sum` does not promise

        n_kept = tiling.reach if first == tiling.first_parents[-1] else BEAM
        best = np.argsort(squares, kind="stable")[:n_kept]
        best = best[np.isfinite(squares[best])]
        nodes = np.sort(children[best])
    return nodes


def _distance_terms(basis: Basis, query: Floats) -> Floats:
    """weights[i] d_i, of shape (units, features)."""
    offsets = basis.centres - query
    gaps = np.abs(offsets) if basis.kernel == "laplace" else offsets**2
    is_number = np.arange(basis.n_features) < basis.n_numbers
    return basis.weights * np.where(is_number, gaps, offsets != 0)


def _unit_kernels(basis: Basis, query: Floats) -> Floats:
    distances = _distance_terms(basis, query).sum(axis=1)
    if basis.kernel == "laplace":
        return np.exp(-distances)
    r = np.sqrt(distances)
    return (1 + r) * np.exp(-r)


def _pairs(mixture: Mixture, queries: Floats, leave_out: Indices) -> Iterator[tuple[int, int, Indices, Floats]]:
    """For each query and class: the rows that count, and their scaled offsets from the query."""
    for query, label in np.ndindex(len(queries), mixture.n_classes):
        rows = np.r_[mixture.members(label)]
        rows = rows[mixture.ids[rows] != leave_out[query]]
        if mixture.tiling is not None:
            tiles = _tiles_near(mixture.tiling, queries[query])
            rows = np.intersect1d(rows, mixture.tiling.rows[tiles])
        if len(rows):
            yield query, label, rows, (mixture.centres[rows] - queries[query]) * mixture.scales[label]


def _squared_lengths(offsets: Floats) -> Floats:
    return np.minimum(np.einsum("ri,ri->r", offsets, offsets), FARTHEST)


def _log_terms(mixture: Mixture, label: int, rows: Indices, offsets: Floats) -> Floats:
    log_kernels = mixture.sharpness[label] * log_kernel(_squared_lengths(offsets), mixture.kernel)
    return log_kernels + np.log(mixture.weights[rows]) + mixture.offsets[label]
