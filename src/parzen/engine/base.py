"""The operations that a back end provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from parzen.engine.mixture import Floats, Gradient, Indices, Mixture, Moments, Neighbours, contiguous


@dataclass(frozen=True)
class Engine(ABC):
    """Reductions over (query, centre) pairs. An engine is only settings, so it is cheap to make and to send.

    `skip`, of shape (queries, classes), names one centre in each class that the query leaves out, or -1.
    """

    dtype: Literal["float32", "float64"] = "float32"
    threads: int = 1

    def log_sums(self, mixture: Mixture, queries: Floats, skip: Indices | None = None) -> Floats:
        """offsets[c] + log sum_r weight_r K(q, x_r), of shape (queries, classes); -inf for an empty class.

        In float32 the error is below 1e-3 + 1e-5 * (how far the value lies below the query's largest).
        """
        return self._log_sums(mixture, *_checked(mixture, queries, skip))

    def moments(self, mixture: Mixture, queries: Floats, leading: int = 0, skip: Indices | None = None) -> Moments:
        """What a local linear fit on the first `leading` features needs. The mixture has one class."""
        if mixture.n_classes != 1 or not 0 <= leading <= mixture.n_features:
            raise ValueError("Moments need one class, and at most as many leading features as there are.")
        return self._moments(mixture, *_checked(mixture, queries, skip), leading)

    def gradient(
        self,
        mixture: Mixture,
        queries: Floats,
        log_sums: Floats,
        by_class: Floats,
        by_value: Floats | None = None,
        skip: Indices | None = None,
    ) -> Gradient:
        """sum_qr p_qr (by_class[q, c] + by_value[q] . values[r]) d log K_qr, over log scales and sharpness.

        p_qr is centre r's share of its class's sum, given that sum as `log_sums` returned it. This is the
        chain rule for any loss of the log sums and of the weighted means. Zero factors cost no time.
        """
        queries, skip = _checked(mixture, queries, skip)
        by_value_shape = (len(queries), mixture.values.shape[1])
        factors = contiguous(by_class), contiguous(np.zeros(by_value_shape) if by_value is None else by_value)
        if (log_sums.shape, factors[0].shape, factors[1].shape) != (skip.shape, skip.shape, by_value_shape):
            raise ValueError("The gradient's factors disagree in shape with the queries.")
        return self._gradient(mixture, queries, skip, contiguous(log_sums), *factors)

    def nearest(self, mixture: Mixture, queries: Floats, k: int, skip: Indices | None = None) -> Neighbours:
        """Each class's k nearest centres, whatever their weights. Exact: a zero distance is zero."""
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        return self._nearest(mixture, *_checked(mixture, queries, skip), k)

    @abstractmethod
    def _log_sums(self, mixture: Mixture, queries: Floats, skip: Indices) -> Floats: ...

    @abstractmethod
    def _moments(self, mixture: Mixture, queries: Floats, skip: Indices, leading: int) -> Moments: ...

    @abstractmethod
    def _gradient(
        self, mixture: Mixture, queries: Floats, skip: Indices, log_sums: Floats, by_class: Floats, by_value: Floats
    ) -> Gradient: ...

    @abstractmethod
    def _nearest(self, mixture: Mixture, queries: Floats, skip: Indices, k: int) -> Neighbours: ...


def _checked(mixture: Mixture, queries: Floats, skip: Indices | None) -> tuple[Floats, Indices]:
    queries = contiguous(queries)
    if queries.shape[1:] != (mixture.n_features,):
        raise ValueError(f"Expected queries with {mixture.n_features} features, got shape {queries.shape}.")
    shape = (len(queries), mixture.n_classes)
    if skip is None:
        return queries, np.full(shape, -1)
    inside = (skip >= mixture.starts[:-1]) & (skip < mixture.starts[1:])
    if skip.shape != shape or not (inside | (skip == -1)).all():
        raise ValueError("`skip` must name one centre of each class, or -1, for each query.")
    return queries, skip.astype(np.intp, copy=False)
