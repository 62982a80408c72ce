"""Exact Gaussian sums for a few stray queries, from rows in coarse bins, which are far cheaper to make than a tree."""

import math
from typing import NamedTuple

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.mixture import Mixture, log_kernel
from parzen.memo import once_per_model

_SAMPLE = 2000
_TAIL = 0.005  # the share of the rows in each outermost bin of a feature
_MOST_BINS = 2**16  # NumPy sorts such short integers by radix
_NEGLIGIBLE = 30  # natural logs below the sum


class Bins(NamedTuple):
    """Features run down the arrays, since NumPy is slow along a short last axis."""

    columns: Floats  # (features, rows), by bin
    weights: Floats  # (rows,)
    edges: Indices  # (bins + 1,): bin b holds the rows edges[b]:edges[b + 1], of which there is at least one
    lower: Floats  # (features, bins): the box around those rows
    upper: Floats
    scales: Floats  # (features, 1)
    sharpness: float
    offset: float
    log_total_weight: float

    def log_sum(self, query: Floats) -> tuple[float, int]:
        """The log sum, and how many terms it took. The nearest bin shows which others are negligible."""
        point = query[:, None]
        highest = self._log_kernels(point, point.clip(self.lower, self.upper))
        nearest = highest.argmax()
        least_sum = self._log_sum(point, np.arange(self.edges[nearest], self.edges[nearest + 1]))

        wanted = np.flatnonzero(highest + self.log_total_weight >= least_sum - _NEGLIGIBLE)
        sizes = self.edges[wanted + 1] - self.edges[wanted]
        ends = sizes.cumsum()
        rows = np.arange(ends[-1]) + np.repeat(self.edges[wanted + 1] - ends, sizes)
        return self._log_sum(point, rows) + self.offset, len(rows)

    def _log_sum(self, point: Floats, rows: Indices) -> float:
        terms = self._log_kernels(point, self.columns.take(rows, axis=1)) + np.log(self.weights[rows])
        top = terms.max()
        return top + math.log(np.exp(terms - top).sum())

    def _log_kernels(self, point: Floats, columns: Floats) -> Floats:
        with np.errstate(over="ignore"):
            squared = np.square((columns - point) * self.scales).sum(axis=0)
        return self.sharpness * log_kernel(squared, "gaussian")


@once_per_model
def binned(rows: Mixture) -> Bins:
    """For a mixture of one class."""
    numbers = _bin_numbers(rows.centres)
    order = numbers.argsort(kind="stable")
    sizes = np.bincount(numbers)
    edges = np.r_[0, sizes[sizes > 0].cumsum()]

    columns = np.stack([column[order] for column in rows.centres.T])
    return Bins(
        columns=columns,
        weights=rows.weights[order],
        edges=edges,
        lower=np.minimum.reduceat(columns, edges[:-1], axis=1),
        upper=np.maximum.reduceat(columns, edges[:-1], axis=1),
        scales=rows.scales.T,
        sharpness=rows.sharpness[0],
        offset=rows.offsets[0],
        log_total_weight=math.log(rows.weights.sum()),
    )


@np.errstate(over="ignore", invalid="ignore")  # any bins will do, since their boxes are measured
def _bin_numbers(centres: Floats) -> np.ndarray:
    """About as many bins as there are rows in one, of equal widths but for the outermost."""
    count, features = centres.shape
    side = int(min(math.sqrt(count), _MOST_BINS) ** (1 / features))
    numbers = np.zeros(count, np.uint16)
    for column in centres.T:
        low, high = np.quantile(column[:: count // _SAMPLE + 1], [_TAIL, 1 - _TAIL], method="nearest")
        if low < high:
            places = column.clip(low, high)
            places -= low
            places *= (side - 1) / (high - low)
            numbers *= side
            numbers += places.astype(np.uint16)
    return numbers
