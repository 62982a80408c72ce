"""The reduction that finds nearest neighbours.

Float32 distances pick a few more candidates than are wanted, and float64 differences rank those. The
answer stands if the worst candidate is further beyond the k-th than rounding could explain.
"""

from typing import NamedTuple

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.cpu import simd
from parzen.engine.cpu.geometry import TILE
from parzen.engine.cpu.left_out import left_out_run
from parzen.engine.cpu.tile import EXACT, distance_error, panel_rows
from parzen.engine.cpu.walk import Job
from parzen.engine.jit import inner
from parzen.engine.mixture import FARTHEST

SPARE_CANDIDATES = 3
_BISECTIONS = 6


class Nearest(NamedTuple):
    squared_distances: Floats  # (queries, classes, k)
    rows: Indices  # (queries, classes, k)
    centres: Floats
    heap_distances: Floats  # (BLOCK, k + SPARE_CANDIDATES): a max-heap for each slot
    heap_rows: Indices

    def begin_query(self, job: Job, label: int, slot: int) -> bool:
        for place in range(self.heap_rows.shape[1]):
            self.heap_distances[slot, place], self.heap_rows[slot, place] = np.inf, -1
        return distance_error(job.pack, job.scratch, slot, job.form, label, 0.0) < np.inf

    def absorb_tile(self, job: Job, label: int, leaf: int, at: int, size: int) -> None:
        scratch, distances, rows = job.scratch, self.heap_distances, self.heap_rows
        first, count = job.tree.first[leaf], job.tree.size[leaf]
        for out in range(size):
            slot = scratch.active[at + out]
            bound = scratch.cutoffs[slot]
            masked, stop = left_out_run(job.left_out, scratch.query_at[slot], first, count)
            if bound == np.inf:  # enough to fill the heap, even if the rows left out are the nearest
                bound = _bound_on(job, out, count, rows.shape[1] + stop - masked)
            for each in range(masked, stop):  # NaN is within no bound, not even an infinite one
                scratch.distances[out, job.left_out.positions[each] - first] = np.nan
            for start in range(0, count, panel_rows(job.pack)):
                near = simd.at_most(simd.load(scratch.distances, out * TILE + start), bound)
                while near:
                    place = start + simd.lowest_bit(near)
                    near &= near - 1
                    if place < count:
                        distance, row = (min(scratch.distances[out, place], FARTHEST), job.tree.row_at[first + place])
                        if _before(distance, row, distances[slot, 0], rows[slot, 0]):
                            _sink(distances, rows, slot, 0, rows.shape[1], distance, row)
                            bound = min(bound, distances[slot, 0]) if distances[slot, 0] < FARTHEST else bound
            scratch.cutoffs[slot] = bound

    def finish_query(self, job: Job, label: int, slot: int) -> None:
        distances, rows, query = self.heap_distances, self.heap_rows, job.scratch.query_at[slot]
        size, k, worst = rows.shape[1], self.rows.shape[2], distances[slot, 0]
        for place in range(size - 1, -1, -1):
            row, distance = rows[slot, place], np.inf
            if row >= 0:
                distance = 0.0
                for feature in range(job.queries.shape[1]):
                    offset = (self.centres[row, feature] - job.queries[query, feature]) * job.pack.scales[
                        label, feature
                    ]
                    distance += offset * offset
                distance = min(distance, FARTHEST)
            _sink(distances, rows, slot, place, size, distance, row)
        for place in range(size - 1, -1, -1):
            if place < k:
                self.squared_distances[query, label, place] = distances[slot, 0]
                self.rows[query, label, place] = rows[slot, 0]
            _sink(distances, rows, slot, 0, place, distances[slot, place], rows[slot, place])
        last = self.squared_distances[query, label, k - 1]
        error = distance_error(job.pack, job.scratch, slot, job.form, label, last)
        if job.form == EXACT or worst == np.inf or worst > last + error:
            job.errors[query, label] = 0.0


@inner
def _bound_on(job: Job, out: int, count: int, wanted: int) -> float:
    """A distance with not many more than `wanted` of the tile's rows within it, which spares the heap."""
    distances, panel = job.scratch.distances, panel_rows(job.pack)
    first, end = out * TILE, out * TILE + count // panel * panel
    if end - first < 2 * wanted:
        return np.inf
    lowest, sums = simd.load(distances, first), simd.filled(distances, (0,), 0.0)
    for at in range(first, end, panel):
        lowest, sums = (simd.minimum(lowest, simd.load(distances, at)), simd.add(sums, simd.load(distances, at)))
    low, high, bound = simd.least(lowest), 2 * simd.totals(sums)[0] / (end - first), np.inf
    for _ in range(_BISECTIONS):
        middle, within = 0.6 * low + 0.4 * high, 0
        for at in range(first, end, panel):
            within += simd.bit_count(simd.at_most(simd.load(distances, at), middle))
        enough = within >= wanted
        low, high, bound = low if enough else middle, middle if enough else high, middle if enough else bound
    return bound * (1 + 1e-6) if 0 < bound < 1e30 else np.inf  # the comparison rounded it to float32


@inner
def _before(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@inner
def _sink(distances: Floats, rows: Indices, slot: int, place: int, size: int, distance: float, row: int) -> None:
    """Put an entry at `place` in a heap, and let it sink to where it belongs."""
    while 2 * place + 1 < size:
        left, right = 2 * place + 1, min(2 * place + 2, size - 1)
        child = left + _before(distances[slot, left], rows[slot, left], distances[slot, right], rows[slot, right])
        if not _before(distance, row, distances[slot, child], rows[slot, child]):
            break
        distances[slot, place], rows[slot, place], place = distances[slot, child], rows[slot, child], child
    distances[slot, place], rows[slot, place] = distance, row
