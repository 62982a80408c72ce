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
from parzen.engine.cpu.sums import ABSOLUTE_ERROR
from parzen.engine.jit import apart, inner
from parzen.engine.mixture import FARTHEST, SOFTENING
from parzen.engine.tiling import TILE

_UNIT_ROUNDOFF = 2.0**-24
_SMALLEST_POWER = 2.0**-70
_TILES_IN_THE_CACHE = 8
_ABREAST = (0, 1, 2, 3)
SPARE_TERMS = len(_ABREAST) - 1
_SPREAD = 12  # the rows' share-weighted mean energy is at most this far above the lowest


class Visits(NamedTuple):
    queries: Floats  # (queries, features)
    tiles: Indices  # (queries, reach)
    leave_out: Indices  # (queries,)
    pending: np.ndarray  # (queries,): cleared for each query that is done
    order: Indices  # in which to take them


def near_log_sums(near: Near, room: np.ndarray, visits: Visits, log_sums: Floats) -> None:
    """`room` is (3 + more for moments, the rows of a neighbourhood): the query, its rows' powers and their reaches."""
    powers = room[1]
    for query in visits.order:
        log_unit = _weigh(near, room, visits, query)
        if visits.pending[query]:
            continue
        totals = log_sums[query]
        for label in range(len(totals)):
            totals[label] = 0.0
        for slot in range(visits.tiles.shape[1]):
            _add_by_class(near, visits.tiles[query, slot], powers, slot * TILE, totals)
        for label in range(len(totals)):
            totals[label] = log_unit + math.log(totals[label]) if totals[label] else -np.inf


def near_moments(near: Near, room: np.ndarray, visits: Visits, log_sums: Floats, means: Floats) -> None:
    (_, height, width), panel, length = means.shape, _panel(near), room.shape[1]
    powers, terms = room[1], room[3:]
    for query in visits.order:
        log_unit = _weigh(near, room, visits, query)
        if visits.pending[query]:
            continue
        for slot in range(0, visits.tiles.shape[1], _TILES_IN_THE_CACHE):
            tiles = visits.tiles[query, slot : slot + _TILES_IN_THE_CACHE]
            _write_terms(near, room[0], tiles, height - 1, terms)
            for left in range(height):
                for right in range(left, width, len(_ABREAST)):
                    sums = simd.filled(terms, _ABREAST, 0.0)
                    for at in range(0, len(tiles) * TILE, panel):
                        weighted = simd.multiply(
                            simd.load(powers, slot * TILE + at), simd.load(terms, left * length + at)
                        )
                        sums = simd.fma(simd.load_each(terms, _ABREAST, right * length + at, length), weighted, sums)
                    totals = simd.totals(sums)
                    for step in range(min(len(_ABREAST), width - right)):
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
    room: np.ndarray,
    visits: Visits,
    log_sums: Floats,
    by_class: Floats,
    by_value: Floats,
    log_scales: Floats,
    log_sharpness: Floats,
) -> None:
    """Adds to the last two. A row's pull is its share times its factor times d log K / d reach."""
    point, powers, reaches, panel, features = room[0], room[1], room[2], _panel(near), len(log_scales)
    for query in visits.order:
        log_unit, tiles = _weigh(near, room, visits, query), visits.tiles[query]
        if visits.pending[query]:
            continue
        for slot in range(len(tiles)):
            first = tiles[slot] * TILE
            for row in range(0, TILE, panel):
                at, pulls = slot * TILE + row, simd.filled(powers, (0,), 0.0)
                of_values = simd.filled(powers, (0,), 0.0)
                for target in range(by_value.shape[1]):
                    values = simd.load(near.values, target * near.values.shape[1] + first + row)
                    of_values = simd.fma(values, by_value[query, target], of_values)
                for listed in range(near.class_starts[tiles[slot]], near.class_starts[tiles[slot] + 1]):
                    label = near.classes[listed]
                    log_share = log_unit - log_sums[query, label]  # of a row whose power is 1
                    share = math.exp(min(log_share, 50.0)) if log_share < np.inf else 0.0
                    factors = simd.multiply(simd.add(of_values, by_class[query, label]), -math.log(2) * share)
                    pulls = simd.add(pulls, simd.where_equal(simd.load(near.labels, first + row), label, factors))
                pulls = simd.multiply(simd.multiply(pulls, simd.load(powers, at)), simd.load(near.rates, first + row))
                reach = simd.load(reaches, at)
                simd.store(powers, at, 0, simd.divide(pulls, reach))
                simd.store(reaches, at, 0, simd.multiply(pulls, reach))
            _add_by_class(near, tiles[slot], reaches, slot * TILE, log_sharpness)
        for feature in range(features):
            sums = simd.filled(powers, (0,), 0.0)
            for slot in range(len(tiles)):
                for row in range(0, TILE, panel):
                    offsets = _offsets(near, point, tiles[slot], row, feature)
                    sums = simd.fma(simd.multiply(offsets, simd.load(powers, slot * TILE + row)), offsets, sums)
            log_scales[feature] += simd.totals(sums)[0]


@inner
def _panel(near: Near) -> int:
    return PANEL_BYTES // simd.itemsize(near.tiles)


@inner
def _offsets(near: Near, point: np.ndarray, tile: int, row: int, feature: int) -> simd.Block:
    rows = simd.load(near.tiles, (tile * near.tiles.shape[1] + feature) * TILE + row)
    return simd.multiply(simd.subtract(rows, point[feature]), near.scales[feature])


@apart
def _weigh(near: Near, room: np.ndarray, visits: Visits, query: int) -> float:
    """Fills the room. A row's term is its power times the exponential of the result."""
    simd.never_inline()
    point, powers, reaches, tiles, panel = room[0], room[1], room[2], visits.tiles[query], _panel(near)
    features, is_narrow, norm = len(near.scales), simd.itemsize(room) == 4, 0.0
    for feature in range(features):
        point[feature] = centred = visits.queries[query, feature] - near.origin[feature]
        norm += (centred * near.scales[feature]) ** 2
    least, left_out = simd.filled(powers, (0,), np.inf), visits.leave_out[query]
    for slot in range(len(tiles)):
        first = tiles[slot] * TILE
        for row in range(0, TILE, panel):
            squared, feature = simd.filled(powers, (0,), SOFTENING), 0
            while feature < features:
                offsets = _offsets(near, point, tiles[slot], row, feature)
                squared, feature = simd.fma(offsets, offsets, squared), simd.following(feature)
            reach = simd.sqrt(simd.minimum(squared, 1e32 if is_narrow else FARTHEST))
            energies = simd.fma(reach, simd.load(near.rates, first + row), simd.load(near.energies, first + row))
            simd.store(reaches, slot * TILE + row, 0, reach)
            simd.store(powers, slot * TILE + row, 0, energies)
        if left_out >= 0:
            ids, own = near.ids[first : first + TILE], powers[slot * TILE :]
            for row in range(len(ids)):
                if ids[row] == left_out:
                    own[row] = np.inf
        for row in range(0, TILE, panel):
            least = simd.minimum(least, simd.load(powers, slot * TILE + row))
    lowest = simd.least(least)
    lowest = lowest if lowest < np.inf else 0.0  # every row is left out
    for at in range(0, len(tiles) * TILE, panel):
        power = simd.exp2(simd.subtract(lowest, simd.load(powers, at)))
        simd.store(powers, at, 0, simd.zero_below(power, _SMALLEST_POWER))
    # The rounding in the sum of squares, and in the coordinates.
    error = _UNIT_ROUNDOFF * ((features / 2 + 8) * (lowest + _SPREAD) + 2 * near.top_rate * math.sqrt(norm))
    visits.pending[query] = is_narrow and not math.log(2) * error < ABSOLUTE_ERROR
    return near.log_offset - math.log(2) * lowest


@inner
def _add_by_class(near: Near, tile: int, by_row: np.ndarray, at: int, totals: Floats) -> None:
    for listed in range(near.class_starts[tile], near.class_starts[tile + 1]):
        label, sums = near.classes[listed], simd.filled(by_row, (0,), 0.0)
        for row in range(0, TILE, _panel(near)):
            labels = simd.load(near.labels, tile * TILE + row)
            sums = simd.add(sums, simd.where_equal(labels, label, simd.load(by_row, at + row)))
        totals[label] += simd.totals(sums)[0]


@inner
def _write_terms(near: Near, point: np.ndarray, tiles: Indices, leading: int, terms: np.ndarray) -> None:
    """The z of `Moments`, for each row."""
    length, (targets, positions) = terms.shape[1], near.values.shape
    for slot in range(len(tiles)):
        for row in range(0, TILE, _panel(near)):
            at = slot * TILE + row
            simd.store(terms, at, 0, simd.filled(terms, (0,), 1.0))
            for feature in range(leading):
                simd.store(terms, (1 + feature) * length + at, 0, _offsets(near, point, tiles[slot], row, feature))
            for target in range(targets):
                values = simd.load(near.values, target * positions + tiles[slot] * TILE + row)
                simd.store(terms, (1 + leading + target) * length + at, 0, values)
