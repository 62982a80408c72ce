"""The operations that a back end provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from parzen.engine.arrays import Floats, Indices, contiguous, whole_numbers
from parzen.engine.basis import Basis
from parzen.engine.mixture import Gradient, Mixture, Moments, Neighbours
from parzen.engine.tiling import TILE


@dataclass(frozen=True)
class Engine(ABC):
    """Reductions over (query, centre) pairs. An engine is only settings, so it is cheap to make and to send.

    `leave_out`, of shape (queries,), gives each query an id. The query leaves out every centre with that id,
    in every class; -1, or an id that no centre has, leaves out nothing.
    """

    dtype: Literal["float32", "float64"] = "float32"
    threads: int = 1
    slack: float = 1.0  # a back end may err by this many times the contract, where that saves work

    def log_sums(self, mixture: Mixture, queries: Floats, leave_out: Indices | None = None) -> Floats:
        """offsets[c] + log sum_r weight_r K(q, x_r), of shape (queries, classes); -inf where no row counts.

        In float32 the error is below 1e-3 + 1e-5 * (how far the value lies below the query's largest).
        With a tiling, a class whose sum is under 1e-18 of the largest may come out smaller still.
        """
        queries, leave_out = _checked(mixture, queries, leave_out)
        return self._summing(mixture)._log_sums(mixture, queries, leave_out)

    def moments(self, mixture: Mixture, queries: Floats, leading: int = 0, leave_out: Indices | None = None) -> Moments:
        """What a local linear fit on the first `leading` features needs. The mixture has one class."""
        if mixture.n_classes != 1 or not 0 <= leading <= mixture.n_features:
            raise ValueError("Moments need one class, and at most as many leading features as there are.")
        queries, leave_out = _checked(mixture, queries, leave_out)
        return self._summing(mixture)._moments(mixture, queries, leave_out, leading)

    def gradient(
        self,
        mixture: Mixture,
        queries: Floats,
        log_sums: Floats,
        by_class: Floats,
        by_value: Floats | None = None,
        leave_out: Indices | None = None,
    ) -> Gradient:
        """sum_qr p_qr (by_class[q, c] + by_value[q] . values[r]) d log K_qr, over log scales and sharpness.

        p_qr is centre r's share of its class's sum, given that sum as `log_sums` returned it. This is the
        chain rule for any loss of the log sums and of the weighted means. Zero factors cost no time.
        """
        queries, leave_out = _checked(mixture, queries, leave_out)
        by_class_shape = (len(queries), mixture.n_classes)
        by_value_shape = (len(queries), mixture.values.shape[1])
        if by_value is None:
            by_value = np.zeros(by_value_shape)

        log_sums = contiguous(log_sums)
        by_class = contiguous(by_class)
        by_value = contiguous(by_value)
        if log_sums.shape != by_class_shape or by_class.shape != by_class_shape or by_value.shape != by_value_shape:
            raise ValueError("The gradient's factors disagree in shape with the queries.")
        return self._summing(mixture)._gradient(mixture, queries, leave_out, log_sums, by_class, by_value)

    def nearest(self, mixture: Mixture, queries: Floats, k: int, leave_out: Indices | None = None) -> Neighbours:
        """Each class's k nearest centres, whatever their weights. Exact: a zero distance is zero."""
        if mixture.tiling is not None:
            raise ValueError("Nearest neighbours are among all rows, so the mixture must have no tiling.")
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        queries, leave_out = _checked(mixture, queries, leave_out)
        return self._nearest(mixture, queries, leave_out, k)

    def neighbourhoods(self, mixture: Mixture, queries: Floats) -> Indices:
        """(queries, any): the places of the centres that each query meets, and -1 for padding."""
        queries = _checked_queries(queries, mixture.n_features)
        tiling = mixture.tiling
        if tiling is None:
            n_centres = len(mixture.centres)
            return np.broadcast_to(np.arange(n_centres), (len(queries), n_centres))
        tiles = self._summing(mixture)._nearest_tiles(tiling, queries)
        return tiling.rows[tiles].reshape(len(queries), tiles.shape[1] * TILE)

    def kernel_block(self, basis: Basis, queries: Floats) -> np.ndarray:
        """K, of shape (queries, units): C-contiguous and in the engine's dtype, with tiny values made zero."""
        return self._kernel_block(basis, _checked_queries(queries, basis.n_features))

    def unit_sums(self, basis: Basis, queries: Floats, coefficients: Floats) -> Floats:
        """K @ coefficients, of shape (queries, outputs), without holding K.

        K is as `kernel_block` gives it. The sums are in float64, so the coefficients may be large and cancel.
        """
        queries = _checked_queries(queries, basis.n_features)
        coefficients = _checked_coefficients(basis, coefficients)
        return self._unit_sums(basis, queries, coefficients)

    def tile_sums(self, basis: Basis, starts: Indices, tiles: Indices, queries: Floats, coefficients: Floats) -> Floats:
        """As `unit_sums`, but a query whose tile is t meets only the units from starts[t] up to starts[t + 1]."""
        queries = _checked_queries(queries, basis.n_features)
        starts = whole_numbers(starts)
        tiles = whole_numbers(tiles)
        covers_units = starts[0] == 0 and starts[-1] == basis.n_units and (starts[1:] > starts[:-1]).all()
        are_known = (tiles >= 0) & (tiles < len(starts) - 1)
        if not (covers_units and tiles.shape == (len(queries),) and are_known.all()):
            raise ValueError("The tiles do not match the units and the queries.")
        coefficients = _checked_coefficients(basis, coefficients)

        order = tiles.argsort(kind="stable")
        sums = np.empty((len(queries), coefficients.shape[1]))
        sums[order] = self._tile_sums(basis, starts, tiles[order], queries[order], coefficients)
        return sums

    def block_gradient(self, basis: Basis, queries: Floats, factors: np.ndarray) -> Floats:
        """sum_qu factors[q, u] dK[q, u] / d log weights[i], of shape (features,): the chain rule for a loss of K."""
        queries = _checked_queries(queries, basis.n_features)
        factors = np.asarray(factors)
        if factors.shape != (len(queries), basis.n_units):
            raise ValueError(f"Expected factors of shape {(len(queries), basis.n_units)}, got {factors.shape}.")
        return self._block_gradient(basis, queries, factors)

    def _summing(self, mixture: Mixture) -> Any:
        """What takes this mixture's sums, moments and gradient, and finds its tiles if it has any."""
        return self

    @abstractmethod
    def _log_sums(self, mixture: Mixture, queries: Floats, leave_out: Indices) -> Floats: ...

    @abstractmethod
    def _moments(self, mixture: Mixture, queries: Floats, leave_out: Indices, leading: int) -> Moments: ...

    @abstractmethod
    def _gradient(
        self,
        mixture: Mixture,
        queries: Floats,
        leave_out: Indices,
        log_sums: Floats,
        by_class: Floats,
        by_value: Floats,
    ) -> Gradient: ...

    @abstractmethod
    def _nearest(self, mixture: Mixture, queries: Floats, leave_out: Indices, k: int) -> Neighbours: ...

    @abstractmethod
    def _kernel_block(self, basis: Basis, queries: Floats) -> np.ndarray: ...

    @abstractmethod
    def _unit_sums(self, basis: Basis, queries: Floats, coefficients: Floats) -> Floats: ...

    def _tile_sums(
        self, basis: Basis, starts: Indices, tiles: Indices, queries: Floats, coefficients: Floats
    ) -> Floats:
        """The tiles are in order."""
        sums = np.empty((len(queries), coefficients.shape[1]))
        for tile in np.unique(tiles):
            first, end = tiles.searchsorted([tile, tile + 1])
            units = slice(starts[tile], starts[tile + 1])
            tile_basis = replace(basis, centres=basis.centres[units])
            sums[first:end] = self._unit_sums(tile_basis, queries[first:end], coefficients[units])
        return sums

    @abstractmethod
    def _block_gradient(self, basis: Basis, queries: Floats, factors: np.ndarray) -> Floats: ...


def wanted_in_gradient(log_sums: Floats, by_class: Floats, by_value: Floats) -> np.ndarray:
    """(queries, classes): whether there is a sum, and a factor that is not zero."""
    has_factor = (by_class != 0) | by_value.any(axis=1, keepdims=True)
    return has_factor & np.isfinite(log_sums)


def _checked_coefficients(basis: Basis, coefficients: Floats) -> Floats:
    coefficients = contiguous(coefficients)
    if coefficients.shape[:-1] != (basis.n_units,):
        raise ValueError(f"Expected coefficients of shape ({basis.n_units}, outputs), got {coefficients.shape}.")
    return coefficients


def _checked_queries(queries: Floats, n_features: int) -> Floats:
    queries = contiguous(queries)
    if queries.shape[1:] != (n_features,):
        raise ValueError(f"Expected queries with {n_features} features, got shape {queries.shape}.")
    return queries


def _checked(mixture: Mixture, queries: Floats, leave_out: Indices | None) -> tuple[Floats, Indices]:
    queries = _checked_queries(queries, mixture.n_features)
    if leave_out is None:
        return queries, np.full(len(queries), -1)
    leave_out = whole_numbers(leave_out)
    if leave_out.shape != (len(queries),) or leave_out.min(initial=0) < -1:
        raise ValueError("`leave_out` must hold one id, or -1, for each query.")
    return queries, leave_out
