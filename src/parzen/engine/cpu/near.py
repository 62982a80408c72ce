"""The loops for a mixture with a tiling, in which each query meets only the tiles of its own neighbourhood.

Queries share few tiles, so they go one at a time, through all classes at once. Each loop marks the queries for which
its precision was enough, and leaves the others alone.
"""

import math
from typing import NamedTuple

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.cpu import simd
from parzen.engine.cpu.geometry import PANEL_BYTES
from parzen.engine.cpu.near_pack import Near
from parzen.engine.jit import inner, out_of_line
from parzen.engine.mixture import FARTHEST, SOFTENING
from parzen.engine.records import by_reference
from parzen.engine.tiling import TILE

_UNIT_ROUNDOFF = 2.0**-24
_SMALLEST_POWER = 2.0**-70
_TILES_IN_THE_CACHE = 8
_UNROLLED = (0, 1, 2, 3)
SPARE_TERMS = len(_UNROLLED) - 1
_ENERGY_SPREAD = 12  # the rows' share-weighted mean energy is at most this far above the lowest


@by_reference
class Visits(NamedTuple):
    queries: Floats  # (queries, features)
    tiles: Indices  # (queries, reach)
    leave_out: Indices  # (queries,)
    pending: np.ndarray  # (queries,): cleared for each query that is done
    order: Indices  # in which to take them
    allowed_error: float


def near_log_sums(near: Near, scratch: np.ndarray, visits: Visits, log_sums: Floats) -> None:
    """`scratch` is (3 + more for moments, the rows of a neighbourhood): the query, its rows' powers and distances."""
    powers = scratch[1]
    for query in visits.order:
        log_unit = _fill_powers(near, scratch, visits, query)
        if visits.pending[query]:
            continue
        totals = log_sums[query]
        for label in range(len(totals)):
            totals[label] = 0.0
        for slot in range(visits.tiles.shape[1]):
            _add_by_class(near, visits.tiles[query, slot], powers, slot * TILE, totals)
        for label in range(len(totals)):
            totals[label] = log_unit + math.log(totals[label]) if totals[label] else -np.inf


def near_moments(near: Near, scratch: np.ndarray, visits: Visits, log_sums: Floats, means: Floats) -> None:
    _, height, width = means.shape
    panel = _panel(near)
    length = scratch.shape[1]
    point = scratch[0]
    powers = scratch[1]
    terms = scratch[3:]
    for query in visits.order:
        log_unit = _fill_powers(near, scratch, visits, query)
        if visits.pending[query]:
            continue

        for slot in range(0, visits.tiles.shape[1], _TILES_IN_THE_CACHE):
            tiles = visits.tiles[query, slot : slot + _TILES_IN_THE_CACHE]
            _write_terms(near, point, tiles, height - 1, terms)
            for left in range(height):
                for right in range(left, width, len(_UNROLLED)):
                    sums = simd.filled(terms, _UNROLLED, 0.0)
                    for at in range(0, len(tiles) * TILE, panel):
                        power = simd.load(powers, slot * TILE + at)
                        weighted = simd.multiply(power, simd.load(terms, left * length + at))
                        right_terms = simd.load_each(terms, _UNROLLED, right * length + at, length)
                        sums = simd.fma(right_terms, weighted, sums)
                    totals = simd.totals(sums)
                    for step in range(min(len(_UNROLLED), width - right)):
                        means[query, left, right + step] += totals[step]

        total = means[query, 0, 0]
        log_sums[query] = log_unit + math.log(total) if total else -np.inf
        for left in range(height):
            for right in range(width):
                if right < left:
                    means[query, left, right] = means[query, right, left]
                elif total:
                    means[query, left, right] /= total


def near_gradient(
    near: Near,
    scratch: np.ndarray,
    visits: Visits,
    log_sums: Floats,
    by_class: Floats,
    by_value: Floats,
    log_scales: Floats,
    log_sharpness: Floats,
) -> None:
    """Adds to the last two. A row's slope is its share times its factor times d log K / d distance."""
    point = scratch[0]
    powers = scratch[1]
    distances = scratch[2]
    panel = _panel(near)
    for query in visits.order:
        log_unit = _fill_powers(near, scratch, visits, query)
        tiles = visits.tiles[query]
        if visits.pending[query]:
            continue

        for slot in range(len(tiles)):
            first = tiles[slot] * TILE
            for row in range(0, TILE, panel):
                of_values = simd.filled(powers, (0,), 0.0)
                for target in range(by_value.shape[1]):
                    values = simd.load(near.values, target * near.values.shape[1] + first + row)
                    of_values = simd.fma(values, by_value[query, target], of_values)

                slopes = simd.filled(powers, (0,), 0.0)
                for listed in range(near.class_starts[tiles[slot]], near.class_starts[tiles[slot] + 1]):
                    label = near.classes[listed]
                    log_share = log_unit - log_sums[query, label]  # of a row whose power is 1
                    share = math.exp(min(log_share, 50.0)) if log_share < np.inf else 0.0
                    factors = simd.add(of_values, by_class[query, label])
                    factors = simd.multiply(factors, -math.log(2) * share)
                    labels = simd.load(near.labels, first + row)
                    slopes = simd.add(slopes, simd.where_equal(labels, label, factors))

                at = slot * TILE + row
                slopes = simd.multiply(slopes, simd.load(powers, at))
                slopes = simd.multiply(slopes, simd.load(near.rates, first + row))
                distance = simd.load(distances, at)
                simd.store(powers, at, 0, simd.divide(slopes, distance))
                simd.store(distances, at, 0, simd.multiply(slopes, distance))
            _add_by_class(near, tiles[slot], distances, slot * TILE, log_sharpness)

        for feature in range(len(log_scales)):
            sums = simd.filled(powers, (0,), 0.0)
            for slot in range(len(tiles)):
                for row in range(0, TILE, panel):
                    offsets = _offsets(near, point, tiles[slot], row, feature)
                    weighted = simd.multiply(offsets, simd.load(powers, slot * TILE + row))
                    sums = simd.fma(weighted, offsets, sums)
            log_scales[feature] += simd.totals(sums)[0]


@inner
def _panel(near: Near) -> int:
    return PANEL_BYTES // simd.itemsize(near.tiles)


@inner
def _offsets(near: Near, point: np.ndarray, tile: int, row: int, feature: int) -> simd.Block:
    rows = simd.load(near.tiles, (tile * near.tiles.shape[1] + feature) * TILE + row)
    return simd.multiply(simd.subtract(rows, point[feature]), near.scales[feature])


@out_of_line
def _fill_powers(near: Near, scratch: np.ndarray, visits: Visits, query: int) -> float:
    """Fills `scratch`. A row's term is its power times the exponential of the result."""
    simd.never_inline()
    point = scratch[0]
    powers = scratch[1]
    distances = scratch[2]
    tiles = visits.tiles[query]
    panel = _panel(near)
    features = len(near.scales)
    is_float32 = simd.itemsize(scratch) == 4

    norm = 0.0
    for feature in range(features):
        centred = visits.queries[query, feature] - near.origin[feature]
        point[feature] = centred
        norm += (centred * near.scales[feature]) ** 2

    least = simd.filled(powers, (0,), np.inf)
    left_out = visits.leave_out[query]
    for slot in range(len(tiles)):
        first = tiles[slot] * TILE
        for row in range(0, TILE, panel):
            squared = simd.filled(powers, (0,), SOFTENING)
            feature = 0
            while feature < features:
                offsets = _offsets(near, point, tiles[slot], row, feature)
                squared = simd.fma(offsets, offsets, squared)
                feature = simd.increment(feature)
            distance = simd.sqrt(simd.minimum(squared, 1e32 if is_float32 else FARTHEST))
            rates = simd.load(near.rates, first + row)
            energies = simd.fma(distance, rates, simd.load(near.energies, first + row))
            simd.store(distances, slot * TILE + row, 0, distance)
            simd.store(powers, slot * TILE + row, 0, energies)
        if left_out >= 0:
            ids = near.ids[first : first + TILE]
            tile_energies = powers[slot * TILE :]
            for row in range(len(ids)):
                if ids[row] == left_out:
                    tile_energies[row] = np.inf
        for row in range(0, TILE, panel):
            least = simd.minimum(least, simd.load(powers, slot * TILE + row))

    lowest = simd.least(least)
    lowest = lowest if lowest < np.inf else 0.0  # every row is left out
    for at in range(0, len(tiles) * TILE, panel):
        power = simd.exp2(simd.subtract(lowest, simd.load(powers, at)))
        simd.store(powers, at, 0, simd.zero_below(power, _SMALLEST_POWER))

    from_squares = (features / 2 + 8) * (lowest + _ENERGY_SPREAD)
    from_coordinates = 2 * near.top_rate * math.sqrt(norm)
    error = _UNIT_ROUNDOFF * (from_squares + from_coordinates)
    visits.pending[query] = is_float32 and not math.log(2) * error < visits.allowed_error
    return near.log_offset - math.log(2) * lowest


@inner
def _add_by_class(near: Near, tile: int, by_row: np.ndarray, at: int, totals: Floats) -> None:
    for listed in range(near.class_starts[tile], near.class_starts[tile + 1]):
        label = near.classes[listed]
        sums = simd.filled(by_row, (0,), 0.0)
        for row in range(0, TILE, _panel(near)):
            labels = simd.load(near.labels, tile * TILE + row)
            values = simd.load(by_row, at + row)
            sums = simd.add(sums, simd.where_equal(labels, label, values))
        totals[label] += simd.totals(sums)[0]


@inner
def _write_terms(near: Near, point: np.ndarray, tiles: Indices, leading: int, terms: np.ndarray) -> None:
    """The z of `Moments`, for each row."""
    length = terms.shape[1]
    targets, positions = near.values.shape
    for slot in range(len(tiles)):
        for row in range(0, TILE, _panel(near)):
            at = slot * TILE + row
            simd.store(terms, at, 0, simd.filled(terms, (0,), 1.0))
            for feature in range(leading):
                offsets = _offsets(near, point, tiles[slot], row, feature)
                simd.store(terms, (1 + feature) * length + at, 0, offsets)
            for target in range(targets):
                values = simd.load(near.values, target * positions + tiles[slot] * TILE + row)
                simd.store(terms, (1 + leading + target) * length + at, 0, values)
