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
from parzen.engine.records import by_reference

SPARE_CANDIDATES = 3
_BISECTIONS = 6


@by_reference
class Nearest(NamedTuple):
    squared_distances: Floats  # (queries, classes, k)
    rows: Indices  # (queries, classes, k)
    centres: Floats
    heap_distances: Floats  # (BLOCK, k + SPARE_CANDIDATES): a max-heap for each slot
    heap_rows: Indices

    @inner
    def begin_query(self, job: Job, label: int, slot: int) -> bool:
        for place in range(self.heap_rows.shape[1]):
            self.heap_distances[slot, place] = np.inf
            self.heap_rows[slot, place] = -1
        return distance_error(job.pack, job.scratch, slot, job.form, label, 0.0) < np.inf

    @inner
    def absorb_tile(self, job: Job, label: int, leaf: int, at: int, size: int) -> None:
        scratch = job.scratch
        distances = self.heap_distances
        rows = self.heap_rows
        first = job.tree.first[leaf]
        count = job.tree.size[leaf]
        for out in range(size):
            slot = scratch.active[at + out]
            bound = scratch.cutoffs[slot]
            masked, stop = left_out_run(job.left_out, scratch.query_at[slot], first, count)
            if bound == np.inf:  # enough to fill the heap, even if the rows left out are the nearest
                bound = _initial_bound(job, out, count, rows.shape[1] + stop - masked)
            for each in range(masked, stop):  # NaN is within no bound, not even an infinite one
                scratch.distances[out, job.left_out.positions[each] - first] = np.nan

            for start in range(0, count, panel_rows(job.pack)):
                near = simd.at_most(simd.load(scratch.distances, out * TILE + start), bound)
                while near:
                    place = start + simd.lowest_bit(near)
                    near &= near - 1
                    if place < count:
                        distance = min(scratch.distances[out, place], FARTHEST)
                        row = job.tree.row_at[first + place]
                        if _before(distance, row, distances[slot, 0], rows[slot, 0]):
                            _sift_down(distances, rows, slot, 0, rows.shape[1], distance, row)
                            if distances[slot, 0] < FARTHEST:
                                bound = min(bound, distances[slot, 0])
            scratch.cutoffs[slot] = bound

    @inner
    def finish_query(self, job: Job, label: int, slot: int) -> None:
        distances = self.heap_distances
        rows = self.heap_rows
        query = job.scratch.query_at[slot]
        size = rows.shape[1]
        k = self.rows.shape[2]
        worst = distances[slot, 0]

        # The heap is rebuilt on float64 distances, and then emptied from the furthest down.
        for place in range(size - 1, -1, -1):
            row = rows[slot, place]
            distance = np.inf
            if row >= 0:
                distance = 0.0
                for feature in range(job.queries.shape[1]):
                    difference = self.centres[row, feature] - job.queries[query, feature]
                    offset = difference * job.pack.scales[label, feature]
                    distance += offset * offset
                distance = min(distance, FARTHEST)
            _sift_down(distances, rows, slot, place, size, distance, row)
        for place in range(size - 1, -1, -1):
            if place < k:
                self.squared_distances[query, label, place] = distances[slot, 0]
                self.rows[query, label, place] = rows[slot, 0]
            _sift_down(distances, rows, slot, 0, place, distances[slot, place], rows[slot, place])

        last = self.squared_distances[query, label, k - 1]
        error = distance_error(job.pack, job.scratch, slot, job.form, label, last)
        if job.form == EXACT or worst == np.inf or worst > last + error:
            job.errors[query, label] = 0.0


@inner
def _initial_bound(job: Job, out: int, count: int, wanted: int) -> float:
    """A distance with not many more than `wanted` of the tile's rows within it, which spares the heap."""
    distances = job.scratch.distances
    panel = panel_rows(job.pack)
    first = out * TILE
    end = first + count // panel * panel
    if end - first < 2 * wanted:
        return np.inf

    lowest = simd.load(distances, first)
    sums = simd.filled(distances, (0,), 0.0)
    for at in range(first, end, panel):
        loaded = simd.load(distances, at)
        lowest = simd.minimum(lowest, loaded)
        sums = simd.add(sums, loaded)

    low = simd.least(lowest)
    high = 2 * simd.totals(sums)[0] / (end - first)
    bound = np.inf
    for _ in range(_BISECTIONS):
        middle = 0.6 * low + 0.4 * high
        within = 0
        for at in range(first, end, panel):
            bits = simd.at_most(simd.load(distances, at), middle)
            within += simd.bit_count(bits)
        enough = within >= wanted
        low = low if enough else middle
        high = middle if enough else high
        bound = middle if enough else bound
    return bound * (1 + 1e-6) if 0 < bound < 1e30 else np.inf  # the comparison rounded it to float32


@inner
def _before(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@inner
def _sift_down(distances: Floats, rows: Indices, slot: int, place: int, size: int, distance: float, row: int) -> None:
    """Put an entry at `place` in a heap, and move it down to where it belongs."""
    while 2 * place + 1 < size:
        left = 2 * place + 1
        right = min(2 * place + 2, size - 1)
        right_is_later = _before(distances[slot, left], rows[slot, left], distances[slot, right], rows[slot, right])
        child = left + right_is_later  # a branch would mispredict half the time
        if not _before(distance, row, distances[slot, child], rows[slot, child]):
            break
        distances[slot, place] = distances[slot, child]
        rows[slot, place] = rows[slot, child]
        place = child
    distances[slot, place] = distance
    rows[slot, place] = row
