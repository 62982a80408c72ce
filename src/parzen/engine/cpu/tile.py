"""The one tile loop, and the bounds on its rounding errors.

Rows lie in the vector lanes and queries are broadcast, so a lone query fills the vectors too, and a query's
arithmetic is the same whichever others share its tile.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from parzen.engine.cpu import simd
from parzen.engine.cpu.geometry import BATCH, BLOCK, PANEL_BYTES, RUN, TILE, aligned
from parzen.engine.cpu.pack import Pack
from parzen.engine.jit import inner
from parzen.engine.mixture import SOFTENING, Floats, Indices

# The forms of the squared distance, fastest first.
PRODUCT = 0  # |q|^2 + |x|^2 - 2 q.x in float32
DIFFERENCE = 1  # |q - x|^2 in float32
EXACT = 2  # |scale * (q - x)|^2 in float64

_UNIT_ROUNDOFF = 2.0**-24


class Scratch(NamedTuple):
    """One thread's working memory. A *slot* is a query's place in the block that is being walked."""

    query_at: Indices  # (BLOCK,)
    points: np.ndarray  # (BLOCK, features): the queries, in the panels' coordinates
    doubled: np.ndarray  # (BLOCK, features): -2 * points
    norms: np.ndarray  # (BLOCK,)
    references: np.ndarray  # (BLOCK,): the energy that counts as 2^0
    cutoffs: Floats  # (BLOCK,): tiles beyond this squared distance cannot matter
    skipped: Indices  # (BLOCK,): the position left out, or -1
    homes: Indices  # (BLOCK,): the leaf that the query falls in
    corners: Floats  # (box width, BLOCK): the queries, in the boxes' coordinates
    gaps: Floats  # (BLOCK,): squared distances to a box
    active: Indices  # (BLOCK + BATCH,): the slots that visit a tile
    distances: np.ndarray  # (BATCH, TILE): the tile loop's squared distances
    sums: Floats  # (BATCH,): the tile loop's sums of 2^(reference - energy)


def make_scratch(features: int, box_width: int, dtype: type) -> Scratch:
    points, doubled = np.empty((2, BLOCK, features), dtype)
    norms, references = np.empty((2, BLOCK), dtype)
    query_at, skipped, homes, active = np.empty((4, BLOCK + BATCH), np.intp)
    cutoffs, gaps, sums = np.empty((3, BLOCK))
    corners, distances = np.empty((box_width, BLOCK)), aligned((BATCH, TILE), dtype)
    return Scratch(
        query_at, points, doubled, norms, references, cutoffs, skipped, homes, corners, gaps, active, distances, sums
    )


@inner
def panel_rows(pack: Pack) -> int:
    return PANEL_BYTES // pack.panels.itemsize


@inner
def batch_slots(scratch: Scratch, at: int) -> tuple[int, ...]:
    active = scratch.active
    return active[at], active[at + 1], active[at + 2], active[at + 3], active[at + 4], active[at + 5]


@inner
def offsets(pack: Pack, scratch: Scratch, slots: Any, group: int, position: int, feature: int) -> Any:
    """scale * (x - q) in one feature, for the panel that starts at `position`."""
    features = pack.panels.shape[1]
    rows = simd.load(pack.panels, position * features + feature * panel_rows(pack))
    difference = simd.subtract(rows, simd.spread(scratch.points, slots, features, feature))
    return simd.multiply(difference, pack.scales[group, feature]) if pack.panels.itemsize == 8 else difference


@inner
def radial(pack: Pack, squared: Any) -> Any:
    """What the kernel's energy is proportional to."""
    return simd.sqrt(simd.add(squared, SOFTENING)) if pack.exponential else squared


@inner
def run_tile(
    pack: Pack, scratch: Scratch, slots: Any, out: int, form: int, group: int, first: int, count: int, summing: bool
) -> None:
    """Squared distances from the queries in `slots` to a tile's rows, into `scratch.distances[out:]`.

    When `summing`, the exponential is applied while the distances are still in registers.
    """
    features, panel = pack.panels.shape[1], panel_rows(pack)
    zero = sums = simd.filled(pack.panels, slots, 0.0)
    product = form == PRODUCT and pack.panels.itemsize == 4
    for row in range(0, count, panel):
        position, target, squared = first + row, out * TILE + row, zero
        if product:
            squared = simd.add(simd.load(pack.norms, position), simd.spread(scratch.norms, slots, 1, 0))
        feature = 0
        while True:
            stop = min(feature + RUN, features)
            if product:
                for index in range(feature, stop):
                    rows = simd.load(pack.panels, position * features + index * panel)
                    squared = simd.fma(rows, simd.spread(scratch.doubled, slots, features, index), squared)
            else:
                for index in range(feature, stop):
                    offset = offsets(pack, scratch, slots, group, position, index)
                    squared = simd.fma(offset, offset, squared)
            if feature:
                squared = simd.add(squared, simd.load_each(scratch.distances, slots, target, TILE))
            simd.store(scratch.distances, target, TILE, squared)
            if stop == features:
                break
            feature, squared = stop, zero
        if summing:
            level = simd.subtract(simd.spread(scratch.references, slots, 1, 0), simd.load(pack.burdens, position))
            sums = simd.add(sums, simd.exp2(simd.fma(radial(pack, squared), -pack.rates[group], level)))
    if summing:
        for index, total in enumerate(simd.totals(sums)):
            scratch.sums[out + index] = total


@inner
def distance_error(pack: Pack, scratch: Scratch, slot: int, form: int, group: int, squared: float) -> float:
    """A worst-case bound on the tile loop's error in D, for rows within D <= `squared` of the query."""
    if form == EXACT:
        return 0.0
    features = pack.panels.shape[1]
    steps = min(features, RUN) + features // RUN + 4
    query, distance = math.sqrt(scratch.norms[slot]), math.sqrt(squared)
    if not query + pack.radii[group] < 1e15:  # squares would overflow
        return np.inf
    row = min(pack.radii[group], query + distance)
    if form == PRODUCT:  # each partial sum is at most D + 2 |q| |x|
        return _UNIT_ROUNDOFF * steps * (squared + 2 * query * row) + 1e-35
    shift = _UNIT_ROUNDOFF * (query + row)  # from rounding the coordinates
    return _UNIT_ROUNDOFF * steps * squared + shift * (2 * distance + shift) + 1e-35


@inner
def squared_distance_at(pack: Pack, group: int, energy: float) -> float:
    """The D at which a kernel of full weight has this energy."""
    reach = max(energy, 0.0) / pack.rates[group]
    return reach * reach if pack.exponential else reach


@inner
def log_sum_error(pack: Pack, scratch: Scratch, slot: int, form: int, group: int, energy: float) -> float:
    """A bound on the error in a log sum of 2^-energy.

    By Jensen's inequality the rows' share-weighted mean energy is at most `energy` + log2(rows).
    """
    if form == EXACT:
        return 0.0
    typical = max(energy, 0.0) + pack.log2_counts[group] + 1
    squared = squared_distance_at(pack, group, typical)
    error = distance_error(pack, scratch, slot, form, group, squared)
    if pack.exponential:  # only the DIFFERENCE form, whose error is concave in sqrt(D), gets here
        error /= math.sqrt(squared)
    return math.log(2) * (pack.rates[group] * error + 4 * _UNIT_ROUNDOFF * typical)
