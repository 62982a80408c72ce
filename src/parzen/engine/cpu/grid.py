"""Sums of wide Gaussians in up to three features, by way of a grid, with a bound on the error in the tails too.

A Gaussian is the convolution of three. The first spreads each row over the nearest nodes, the second blurs the grid,
and the third gathers at the query. Every term is positive, so unlike an FFT's the error is relative: along each axis,
the kernel is within RELATIVE_ERROR of itself plus ABSOLUTE_ERROR of its peak.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d

from parzen.engine.arrays import Floats, Indices, contiguous
from parzen.engine.cpu import simd
from parzen.engine.jit import compiled, inner

MOST_FEATURES = 3
RELATIVE_ERROR = 1e-4
ABSOLUTE_ERROR = 1e-22

# In nodes.
_BANDWIDTH = 3.0
_SPREAD = 0.78
_STENCIL = 10
_BLUR = math.sqrt(_BANDWIDTH**2 - 2 * _SPREAD**2)
_BLUR_RADIUS = 30
_MARGIN = 26

_AHEAD = 4  # points between asking for a point's nodes and using them

_PLACES = 512  # between two nodes, at which the stencil is tabulated
_STENCIL_NODES = np.arange(_STENCIL) - (_STENCIL // 2 - 1)
_OFFSETS = np.linspace(0, 1, _PLACES + 1)[:, None] - _STENCIL_NODES
_STENCILS = np.exp(-((_OFFSETS / _SPREAD) ** 2) / 2)


class Frame(NamedTuple):
    """Node i of an axis lies at corner + i / density."""

    corner: Floats
    densities: Floats
    shape: Indices  # (3,): 1 for the leading axes that no feature has

    @classmethod
    def around(cls, low: Floats, high: Floats, scales: Floats, most_nodes: float) -> "Frame | None":
        densities = _BANDWIDTH * scales
        with np.errstate(over="ignore"):
            sizes = np.ceil((high - low) * densities) + 2 * _MARGIN
            if not np.prod(sizes) <= most_nodes:
                return None
        unused_axes = np.ones(MOST_FEATURES - len(sizes))
        shape = np.r_[unused_axes, sizes].astype(np.intp)
        return cls(low - _MARGIN / densities, densities, shape)

    def depths(self, points: Floats) -> Floats:
        """How far each point is, at least, from any row that the grid leaves out; in bandwidths."""
        depths = np.full(len(points), np.inf)
        sizes = self.shape[MOST_FEATURES - points.shape[1] :]
        for column, corner, density, size in zip(points.T, self.corner, self.densities, sizes, strict=True):
            with np.errstate(over="ignore"):
                nodes = (column - corner) * density
            np.minimum(depths, np.minimum(nodes, size - nodes), out=depths)
        return np.maximum(depths - _STENCIL, 0) / _BANDWIDTH


def blurred(frame: Frame, centres: Floats, weights: Floats) -> tuple[Floats, np.ndarray]:
    """The flat grid, and which of the centres lie outside it and are left out."""
    grid = np.zeros(frame.shape)
    is_outside = np.zeros(len(centres), bool)
    stencil = np.ones((3, _STENCIL))
    compiled(_spread)(frame, _STENCILS, stencil, contiguous(centres), weights, grid.ravel(), is_outside)

    offsets = np.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1)
    taps = np.exp(-((offsets / _BLUR) ** 2) / 2)
    taps *= _BANDWIDTH / (2 * math.pi * _SPREAD**2 * _BLUR)
    for axis in np.flatnonzero(frame.shape > 1):
        correlate1d(grid, taps, axis, output=grid, mode="constant")
    return grid.ravel(), is_outside


def gathered(frame: Frame, grid: Floats, queries: Floats) -> Floats:
    """sum_r weight_r K(q, x_r) for each query; NaN outside the grid."""
    sums = np.empty(len(queries))
    stencil = np.ones((3, _STENCIL))
    compiled(_gather)(frame, _STENCILS, stencil, queries, grid, sums)
    return sums


def _spread(
    frame: Frame, table: Floats, stencil: Floats, centres: Floats, weights: Floats, grid: Floats, is_outside: np.ndarray
) -> None:
    shape = frame.shape
    for row in range(len(centres)):
        first = _fill_stencil(frame, table, stencil, centres, row)
        if first < 0:
            is_outside[row] = True
            continue
        for plane in range(min(shape[0], _STENCIL)):
            for line in range(min(shape[1], _STENCIL)):
                nodes = grid[first + (plane * shape[1] + line) * shape[2] :]
                weight = weights[row] * stencil[0, plane] * stencil[1, line]
                for node in range(_STENCIL):
                    nodes[node] += weight * stencil[2, node]


def _gather(frame: Frame, table: Floats, stencil: Floats, queries: Floats, grid: Floats, sums: Floats) -> None:
    shape = frame.shape
    for query in range(len(queries)):
        _prefetch(frame, grid, queries, query + _AHEAD)
        first = _fill_stencil(frame, table, stencil, queries, query)
        if first < 0:
            sums[query] = np.nan
            continue
        total = 0.0
        for plane in range(min(shape[0], _STENCIL)):
            for line in range(min(shape[1], _STENCIL)):
                nodes = grid[first + (plane * shape[1] + line) * shape[2] :]
                along = 0.0
                for node in range(_STENCIL):
                    along += nodes[node] * stencil[2, node]
                total += along * (stencil[0, plane] * stencil[1, line])
        sums[query] = total


@inner
def _position(frame: Frame, points: Floats, row: int, feature: int) -> float:
    """Where the point's stencil starts along one axis, in nodes."""
    return (points[row, feature] - frame.corner[feature]) * frame.densities[feature] - (_STENCIL // 2 - 1)


@inner
def _prefetch(frame: Frame, grid: Floats, points: Floats, row: int) -> None:
    """Asks for the first plane of a point's nodes. A large grid is not in the cache, and each point would wait."""
    if row >= len(points):
        return
    first = 0
    for feature in range(points.shape[1]):
        size = frame.shape[feature + MOST_FEATURES - points.shape[1]]
        position = _position(frame, points, row, feature)
        if not 0 <= position < size - _STENCIL:
            return
        first = first * size + int(position)
    for line in range(min(frame.shape[1], _STENCIL)):
        simd.prefetch(grid, first + line * frame.shape[2])
        simd.prefetch(grid, first + line * frame.shape[2] + _STENCIL - 1)


@inner
def _fill_stencil(frame: Frame, table: Floats, stencil: Floats, points: Floats, row: int) -> int:
    """Fills in the point's weight on the nodes along each axis. Returns its first node, or -1 outside the grid."""
    first = 0
    for feature in range(points.shape[1]):
        axis = feature + MOST_FEATURES - points.shape[1]
        position = _position(frame, points, row, feature)
        if not 0 <= position < frame.shape[axis] - _STENCIL:
            return -1
        steps = int(position * _PLACES)
        first = first * frame.shape[axis] + steps // _PLACES

        fraction = position * _PLACES - steps
        before = table[steps % _PLACES]
        after = table[steps % _PLACES + 1]
        for node in range(_STENCIL):
            stencil[axis, node] = before[node] + fraction * (after[node] - before[node])
    return first
