"""The loops over kernel blocks. Each takes six queries at a time past every unit, through one tile loop.

Units lie in the vector lanes and queries are broadcast, so a query's arithmetic is the same whichever others
share its batch.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.cpu import simd
from parzen.engine.cpu.geometry import BATCH, PANEL_BYTES, aligned
from parzen.engine.cpu.units import Units
from parzen.engine.jit import inner, out_of_line
from parzen.engine.records import by_reference

_SLOTS = tuple(range(BATCH))
_FLOAT64_PANEL = PANEL_BYTES // 8
_FARTHEST = 1000.0  # r stops here, or 1 + r would lift the saturated exponential above the smallest kernel


@by_reference
class Strip(NamedTuple):
    """One thread's working memory: a batch of queries against all the units."""

    points: np.ndarray  # (BATCH, features): the queries, in the panels' coordinates
    values: np.ndarray  # (BATCH, positions)
    widened: Floats  # (BATCH, positions): the values in float64
    padding: np.ndarray  # (positions,): as in `Units`, for one tile
    by_output: Floats  # (fewer outputs than fill a panel, positions): one tile's coefficients


@lru_cache(maxsize=32)
def strip_for(thread: int, features: int, positions: int, dtype: str) -> Strip:
    """Kept between calls, since allocating it would be much of a single query's time."""
    scalar = np.dtype(dtype).type
    return Strip(
        points=aligned((BATCH, features), scalar),
        values=aligned((BATCH, positions), scalar),
        widened=aligned((BATCH, positions), float),
        padding=aligned((positions,), scalar),
        by_output=aligned((_FLOAT64_PANEL, positions), float),
    )


def write_kernels(units: Units, strip: Strip, queries: Floats, block: np.ndarray) -> None:
    for first in range(0, len(queries), BATCH):
        size = _fill_strip(units, strip, queries, first, False)
        for slot in range(size):
            for unit in range(block.shape[1]):
                block[first + slot, unit] = strip.values[slot, unit]


def write_sums(
    units: Units, strip: Strip, starts: Indices, tiles: Indices, queries: Floats, coefficients: Floats, sums: Floats
) -> None:
    """Each query meets the units of its tile, through a window of whole panels that is as long as the strip."""
    n_panels, _, panel = units.panels.shape
    window_panels = len(strip.padding) // panel
    end = 0
    while end < len(queries):
        first = end
        tile = tiles[first]
        while end < len(queries) and tiles[end] == tile:
            end += 1

        first_panel = min(starts[tile] // panel, n_panels - window_panels)
        skipped = starts[tile] - first_panel * panel
        tile_coefficients = coefficients[starts[tile] : starts[tile + 1]]
        _lay_out(strip, skipped, tile_coefficients)

        panels = units.panels[first_panel : first_panel + window_panels]
        window = Units(
            panels, strip.padding, units.scales, units.weights, units.n_numbers, units.matern, units.smallest_kernel
        )
        _sum_tile(window, strip, skipped, tile_coefficients, queries[first:end], sums[first:end])


@inner
def _lay_out(strip: Strip, skipped: int, coefficients: Floats) -> None:
    """Outputs run along the lanes if they fill a panel, and otherwise units do."""
    n_units, outputs = coefficients.shape
    for position in range(len(strip.padding)):
        is_own = 0 <= position - skipped < n_units
        strip.padding[position] = 0.0 if is_own else np.inf
        if outputs < _FLOAT64_PANEL:
            for output in range(outputs):
                strip.by_output[output, position] = coefficients[position - skipped, output] if is_own else 0.0


@inner
def _sum_tile(units: Units, strip: Strip, skipped: int, coefficients: Floats, queries: Floats, sums: Floats) -> None:
    widened = strip.widened
    for first in range(0, len(queries), BATCH):
        size = _fill_strip(units, strip, queries, first, False)
        for slot in range(size):
            for position in range(len(units.padding)):
                widened[slot, position] = strip.values[slot, position]
        if sums.shape[1] >= _FLOAT64_PANEL:
            _sum_many_outputs(widened, skipped, coefficients, sums, first, size)
        else:
            _sum_few_outputs(widened, strip.by_output, sums, first, size)


def add_gradient(units: Units, strip: Strip, queries: Floats, factors: np.ndarray, gradient: Floats) -> None:
    """Add sum_qu factors[q, u] (dK / dD) weights[i] d_i to each gradient[i]."""
    for first in range(0, len(queries), BATCH):
        size = _fill_strip(units, strip, queries, first, True)
        for slot in range(size):
            for unit in range(factors.shape[1]):
                strip.values[slot, unit] *= factors[first + slot, unit]
        for feature in range(len(gradient)):
            gradient[feature] += units.weights[feature] * _weighted_gaps(units, strip, feature)


@out_of_line
def _fill_strip(units: Units, strip: Strip, queries: Floats, first: int, slopes: bool) -> int:
    """Put K, or dK / dD, for the batch at `first` in `strip.values`. Returns how many queries it has."""
    simd.never_inline()
    size = min(BATCH, len(queries) - first)
    features = queries.shape[1]
    panel = units.panels.shape[2]
    positions = len(units.padding)
    points = strip.points
    values = strip.values

    for slot in range(BATCH):
        query = first + min(slot, size - 1)  # spare slots repeat the last query
        for feature in range(features):
            points[slot, feature] = queries[query, feature] * units.scales[feature]

    for at in range(0, positions, panel):
        sums = simd.load_each(units.padding, _SLOTS, at, 0)
        feature = 0
        while units.matern and feature < units.n_numbers:
            centres = simd.load(units.panels, at * features + feature * panel)
            sums = simd.add_squared_gaps(sums, centres, simd.broadcast(points, _SLOTS, features, feature), 1.0)
            feature = simd.increment(feature)
        while feature < units.n_numbers:
            centres = simd.load(units.panels, at * features + feature * panel)
            weight = units.weights[feature]
            sums = simd.add_gaps(sums, centres, simd.broadcast(points, _SLOTS, features, feature), weight)
            feature = simd.increment(feature)
        while feature < features:
            centres = simd.load(units.panels, at * features + feature * panel)
            weight = units.weights[feature]
            sums = simd.add_mismatches(sums, centres, simd.broadcast(points, _SLOTS, features, feature), weight)
            feature = simd.increment(feature)
        simd.store(values, at, positions, sums)

    for at in range(0, size * positions, panel):
        distance = simd.load(values, at)
        if units.matern:
            distance = simd.minimum(simd.sqrt(distance), _FARTHEST)
        value = simd.exp2(simd.multiply(distance, -1 / math.log(2)))
        if units.matern and not slopes:
            value = simd.fma(value, distance, value)
        value = simd.zero_below(value, units.smallest_kernel)
        if slopes:
            value = simd.multiply(value, -0.5 if units.matern else -1.0)
        simd.store(values, at, 0, value)
    for at in range(size * positions, BATCH * positions, panel):  # spare slots add nothing to a gradient
        simd.store(values, at, 0, simd.filled(values, (0,), 0.0))
    return size


@inner
def _weighted_gaps(units: Units, strip: Strip, feature: int) -> float:
    """The sum of `strip.values` times one feature's d. A branch within one loop would spill the registers."""
    _, features, panel = units.panels.shape
    positions = len(units.padding)
    points = simd.broadcast(strip.points, _SLOTS, features, feature)
    sums = simd.filled(strip.values, (0, 0), 0.0)  # two deep, so that no addition waits for the last
    if feature >= units.n_numbers:
        for at in range(0, positions, panel):
            centres = simd.load(units.panels, at * features + feature * panel)
            sums = simd.add_mismatches(sums, centres, points, simd.load_each(strip.values, _SLOTS, at, positions))
    elif units.matern:
        for at in range(0, positions, panel):
            centres = simd.load(units.panels, at * features + feature * panel)
            sums = simd.add_squared_gaps(sums, centres, points, simd.load_each(strip.values, _SLOTS, at, positions))
    else:
        for at in range(0, positions, panel):
            centres = simd.load(units.panels, at * features + feature * panel)
            sums = simd.add_gaps(sums, centres, points, simd.load_each(strip.values, _SLOTS, at, positions))
    even, odd = simd.totals(sums)
    return even + odd


@inner
def _sum_few_outputs(kernels: Floats, by_output: Floats, sums: Floats, first: int, size: int) -> None:
    positions = kernels.shape[1]
    for output in range(sums.shape[1]):
        lanes = simd.filled(kernels, _SLOTS, 0.0)
        for at in range(0, positions, _FLOAT64_PANEL):
            coefficients = simd.load(by_output, output * positions + at)
            lanes = simd.fma(simd.load_each(kernels, _SLOTS, at, positions), coefficients, lanes)
        totals = simd.totals(lanes)
        for slot in range(size):
            sums[first + slot, output] = totals[slot]


@inner
def _sum_many_outputs(kernels: Floats, skipped: int, coefficients: Floats, sums: Floats, first: int, size: int) -> None:
    positions = kernels.shape[1]
    n_units, outputs = coefficients.shape
    for start in range(0, outputs, _FLOAT64_PANEL):
        output = min(start, outputs - _FLOAT64_PANEL)  # the last panel overlaps the one before
        lanes = simd.filled(kernels, _SLOTS, 0.0)
        unit = 0
        while unit < n_units:
            row = simd.load(coefficients, unit * outputs + output)
            lanes = simd.fma(simd.broadcast(kernels, _SLOTS, positions, skipped + unit), row, lanes)
            unit = simd.increment(unit)
        simd.store_first(sums, first * outputs + output, outputs, lanes, size)
