"""The one tile loop, and the bounds on its rounding errors.

Rows lie in the vector lanes and queries are broadcast, so a lone query fills the vectors too, and a query's
arithmetic is the same whichever others share its tile.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.cpu import simd
from parzen.engine.cpu.geometry import BATCH, BLOCK, PANEL_BYTES, RUN, TILE, aligned
from parzen.engine.cpu.pack import Pack
from parzen.engine.jit import inner, out_of_line
from parzen.engine.mixture import SOFTENING
from parzen.engine.records import by_reference

# The forms of the squared distance, fastest first.
PRODUCT = 0  # |q|^2 + |x|^2 - 2 q.x in float32
DIFFERENCE = 1  # |q - x|^2 in float32
EXACT = 2  # |scale * (q - x)|^2 in float64

_UNIT_ROUNDOFF = 2.0**-24


@by_reference
class Scratch(NamedTuple):
    """One thread's working memory. A *slot* is a query's place in the block that is being walked."""

    query_at: Indices  # (BLOCK,)
    points: np.ndarray  # (BLOCK, features): the queries, in the panels' coordinates
    doubled: np.ndarray  # (BLOCK, features): -2 * points
    norms: np.ndarray  # (BLOCK,)
    references: np.ndarray  # (BLOCK,): the energy that counts as 2^0
    cutoffs: Floats  # (BLOCK,): tiles beyond this squared distance cannot matter
    homes: Indices  # (BLOCK,): the leaf that the query falls in
    corners: Floats  # (box width, BLOCK): the queries, in the boxes' coordinates
    gaps: Floats  # (BLOCK,): squared distances to a box
    active: Indices  # (BLOCK + BATCH,): the slots that visit a tile
    distances: np.ndarray  # (BATCH, TILE): the tile loop's squared distances


@lru_cache(maxsize=32)
def scratch_for(thread: int, features: int, box_width: int, dtype: type) -> Scratch:
    """Kept between calls, since allocating it would be much of a single query's time."""
    points, doubled = aligned((2, BLOCK, features), dtype)
    norms, references = aligned((2, BLOCK), dtype)
    query_at, homes, active = aligned((3, BLOCK + BATCH), np.intp)
    cutoffs, gaps = aligned((2, BLOCK), float)
    corners = aligned((box_width, BLOCK), float)
    distances = aligned((BATCH, TILE), dtype)
    return Scratch(query_at, points, doubled, norms, references, cutoffs, homes, corners, gaps, active, distances)


@inner
def panel_rows(pack: Pack) -> int:
    return PANEL_BYTES // simd.itemsize(pack.panels)


@inner
def batch_slots(scratch: Scratch, at: int) -> tuple[int, ...]:
    active = scratch.active
    return active[at], active[at + 1], active[at + 2], active[at + 3], active[at + 4], active[at + 5]


@inner
def coordinates(pack: Pack, scratch: Scratch, slots: Any, label: int, position: int, feature: int) -> Any:
    """One feature of the panel at `position`, the same feature of the queries, and its scale."""
    features = pack.panels.shape[1]
    rows = simd.load(pack.panels, position * features + feature * panel_rows(pack))
    return rows, simd.broadcast(scratch.points, slots, features, feature), pack.scales[label, feature]


@inner
def radial(pack: Pack, squared: Any) -> Any:
    """What the kernel's energy is proportional to."""
    return simd.sqrt(simd.add(squared, SOFTENING)) if pack.exponential else squared


@inner
def _register_tile(
    pack: Pack, scratch: Scratch, slots: Any, form: int, label: int, position: int, start: int, stop: int
) -> Any:
    """The part of the squared distances, from the queries to one panel, that features start:stop add."""
    squared = simd.filled(pack.panels, slots, 0.0)
    features = pack.panels.shape[1]
    feature = start
    if form == PRODUCT and simd.itemsize(pack.panels) == 4:
        if not start:
            squared = simd.add(simd.load(pack.norms, position), simd.broadcast(scratch.norms, slots, 1, 0))
        while feature < stop:
            rows = simd.load(pack.panels, position * features + feature * panel_rows(pack))
            squared = simd.fma(rows, simd.broadcast(scratch.doubled, slots, features, feature), squared)
            feature = simd.increment(feature)
    else:
        while feature < stop:
            rows, points, scale = coordinates(pack, scratch, slots, label, position, feature)
            squared = simd.add_squares(squared, rows, points, scale)
            feature = simd.increment(feature)
    return squared


@out_of_line
def run_tile(pack: Pack, scratch: Scratch, slots: Any, out: int, form: int, label: int, first: int, count: int) -> None:
    """Squared distances from the queries in `slots` to a tile's rows, into `scratch.distances[out:]`."""
    simd.never_inline()
    features = pack.panels.shape[1]
    for start in range(0, max(features, 1), RUN):
        stop = min(start + RUN, features)
        for row in range(0, count, panel_rows(pack)):
            squared = _register_tile(pack, scratch, slots, form, label, first + row, start, stop)
            if start:
                squared = simd.add(squared, simd.load_each(scratch.distances, slots, out * TILE + row, TILE))
            simd.store(scratch.distances, out * TILE + row, TILE, squared)


@inner
def distance_error(pack: Pack, scratch: Scratch, slot: int, form: int, label: int, squared: float) -> float:
    """A worst-case bound on the tile loop's error in D, for rows within D <= `squared` of the query."""
    if form == EXACT:
        return 0.0
    features = pack.panels.shape[1]
    steps = min(features, RUN) + features // RUN + 4
    query = math.sqrt(scratch.norms[slot])
    distance = math.sqrt(squared)
    if not query + pack.radii[label] < 1e15:  # squares would overflow
        return np.inf
    row = min(pack.radii[label], query + distance)
    if form == PRODUCT:  # each partial sum is at most D + 2 |q| |x|
        return _UNIT_ROUNDOFF * steps * (squared + 2 * query * row) + 1e-35
    shift = _UNIT_ROUNDOFF * (query + row)  # from rounding the coordinates
    return _UNIT_ROUNDOFF * steps * squared + shift * (2 * distance + shift) + 1e-35


@inner
def squared_distance_at(pack: Pack, label: int, energy: float) -> float:
    """The D at which a kernel of full weight has this energy."""
    distance = max(energy, 0.0) / pack.rates[label]
    return distance * distance if pack.exponential else distance


@inner
def log_sum_error(pack: Pack, scratch: Scratch, slot: int, form: int, label: int, energy: float) -> float:
    """A bound on the error in a log sum of 2^-energy.

    By Jensen's inequality the rows' share-weighted mean energy is at most `energy` + log2(rows).
    """
    if form == EXACT:
        return 0.0
    typical = max(energy, 0.0) + pack.log2_counts[label] + 1
    squared = squared_distance_at(pack, label, typical)
    error = distance_error(pack, scratch, slot, form, label, squared)
    if pack.exponential:  # only the DIFFERENCE form, whose error is concave in sqrt(D), gets here
        error /= math.sqrt(squared)
    return math.log(2) * (pack.rates[label] * error + 4 * _UNIT_ROUNDOFF * typical)
