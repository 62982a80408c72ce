"""The reductions that add up kernels: log sums and weighted moments.

Each query keeps a reference energy, near the lowest it has met, and a float64 total of
2^(reference - energy). That is the running maximum of a log-sum-exp, moved only when it must be.

The exponential runs over a tile's distances while they are in L1. Applying it to the accumulators themselves
spills them, and is slower.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from parzen.engine.arrays import Floats
from parzen.engine.cpu import simd
from parzen.engine.cpu.geometry import TILE
from parzen.engine.cpu.left_out import left_out_run
from parzen.engine.cpu.tile import coordinates, log_sum_error, panel_rows, radial, squared_distance_at
from parzen.engine.cpu.walk import Job
from parzen.engine.jit import inner
from parzen.engine.mixture import FARTHEST
from parzen.engine.records import by_reference

# The accuracy contract, less what pruning and the exponential take of it.
ABSOLUTE_ERROR = 9e-4
RELATIVE_ERROR = 9e-6

_LARGEST_TILE_SUM = 2.0**24  # above it the reference moves, before the exponential can saturate


@inner
def _to_energies(job: Job, label: int, leaf: int, out: int, slot: int) -> float:
    """Turn one query's distances into energies in place, infinite for rows left out; return the lowest."""
    pack = job.pack
    distances = job.scratch.distances
    first = job.tree.first[leaf]
    count = job.tree.size[leaf]
    farthest = FARTHEST if simd.itemsize(distances) == 8 else 1e32
    for row in range(0, count, panel_rows(pack)):
        squared = simd.minimum(simd.load(distances, out * TILE + row), farthest)
        distance = radial(pack, squared)
        energy = simd.fma(distance, pack.rates[label], simd.load(pack.weight_energies, first + row))
        simd.store(distances, out * TILE + row, 0, energy)

    start, stop = left_out_run(job.left_out, job.scratch.query_at[slot], first, count)
    for at in range(start, stop):
        distances[out, job.left_out.positions[at] - first] = np.inf

    lowest = simd.filled(distances, (0,), np.inf)
    for row in range(0, count, panel_rows(pack)):
        lowest = simd.minimum(lowest, simd.load(distances, out * TILE + row))
    return simd.least(lowest)


@inner
def set_cutoff(job: Job, label: int, slot: int, energy: float) -> None:
    """Given a sum of at least 2^-energy, ignore what would be negligible even if every row were there."""
    negligible = energy + job.pack.log2_counts[label] - job.log2_neglect
    job.scratch.cutoffs[slot] = squared_distance_at(job.pack, label, negligible)


@inner
def _to_powers(job: Job, label: int, leaf: int, out: int, slot: int, total: float) -> tuple[float, float]:
    """Turn distances into 2^(reference - energy) in place, first lowering the reference if it is needed.

    Returns their sum, and the factor by which the query's earlier `total` shrinks.
    """
    scratch = job.scratch
    lowest = _to_energies(job, label, leaf, out, slot)
    reference = scratch.references[slot]
    shrink = 1.0
    if lowest == np.inf:  # the whole tile is left out
        return 0.0, shrink
    moved = lowest < reference
    if moved:
        shrink = 2.0 ** (lowest - reference)
        reference = lowest
        scratch.references[slot] = lowest

    sums = simd.filled(scratch.distances, (0,), 0.0)
    for at in range(out * TILE, out * TILE + job.tree.size[leaf], panel_rows(job.pack)):
        energies = simd.load(scratch.distances, at)
        powers = simd.exp2(simd.subtract(reference, energies))
        simd.store(scratch.distances, at, 0, powers)
        sums = simd.add(sums, powers)
    added = simd.totals(sums)[0]
    if moved:
        set_cutoff(job, label, slot, reference - math.log2(total * shrink + added))
    return added, shrink


@inner
def _sum_powers(job: Job, label: int, leaf: int, out: int, slot: int) -> float:
    """The usual case in one pass: the tile's sum of 2^(reference - energy), with the reference as it is."""
    panel = panel_rows(job.pack)
    count = job.tree.size[leaf]
    paired = (count + panel - 1) // (2 * panel) * (2 * panel)
    left, right = _sum_panels(job, label, leaf, out, slot, (0, 0), 0, paired)
    if paired < count:
        left += _sum_panels(job, label, leaf, out, slot, (0,), paired, count)[0]
    return left + right


@inner
def _sum_panels(job: Job, label: int, leaf: int, out: int, slot: int, unrolled: Any, start: int, stop: int) -> Any:
    pack = job.pack
    distances = job.scratch.distances
    first = job.tree.first[leaf]
    panel = panel_rows(pack)
    reference = job.scratch.references[slot]
    rate = -pack.rates[label]

    sums = simd.filled(distances, unrolled, 0.0)
    for row in range(start, stop, len(unrolled) * panel):
        level = simd.subtract(reference, simd.load_each(pack.weight_energies, unrolled, first + row, panel))
        distance = radial(pack, simd.load_each(distances, unrolled, out * TILE + row, panel))
        powers = simd.exp2(simd.fma(distance, rate, level))
        sums = simd.add(sums, powers)
    return simd.totals(sums)


@inner
def _is_promising(job: Job, label: int, slot: int, relative: float) -> bool:
    """Whether this form could be accurate enough, judged by how far the query is from the class's rows."""
    pack = job.pack
    gap = max(math.sqrt(job.scratch.norms[slot]) - pack.radii[label], 0.0)
    energy = pack.rates[label] * (gap if pack.exponential else gap * gap)
    error = log_sum_error(pack, job.scratch, slot, job.form, label, energy)
    return error == 0 or error < job.allowed_error + relative * math.log(2) * energy


@inner
def _finish_log_sum(job: Job, label: int, slot: int, total: float) -> float:
    """Record the error bound and return the log sum."""
    query = job.scratch.query_at[slot]
    if total == 0:
        job.errors[query, label] = 0.0
        return -np.inf
    energy = job.scratch.references[slot] - math.log2(total)
    job.errors[query, label] = log_sum_error(job.pack, job.scratch, slot, job.form, label, energy)
    return job.pack.log_offsets[label] - math.log(2) * energy


@by_reference
class LogSums(NamedTuple):
    log_sums: Floats  # (queries, classes)
    totals: Floats  # (BLOCK,)

    @inner
    def begin_query(self, job: Job, label: int, slot: int) -> bool:
        self.totals[slot] = 0.0
        return _is_promising(job, label, slot, RELATIVE_ERROR if self.log_sums.shape[1] > 1 else 0.0)

    @inner
    def absorb_tile(self, job: Job, label: int, leaf: int, at: int, size: int) -> None:
        scratch = job.scratch
        first = job.tree.first[leaf]
        count = job.tree.size[leaf]
        for out in range(size):
            slot = scratch.active[at + out]
            start, stop = left_out_run(job.left_out, scratch.query_at[slot], first, count)
            is_usual = start == stop and self.totals[slot] > 0  # no row is left out, and there is a reference
            added = _sum_powers(job, label, leaf, out, slot) if is_usual else np.inf
            if added < _LARGEST_TILE_SUM:
                self.totals[slot] += added
            else:
                added, shrink = _to_powers(job, label, leaf, out, slot, self.totals[slot])
                self.totals[slot] = self.totals[slot] * shrink + added

    @inner
    def finish_query(self, job: Job, label: int, slot: int) -> None:
        self.log_sums[job.scratch.query_at[slot], label] = _finish_log_sum(job, label, slot, self.totals[slot])


@by_reference
class WeightedMoments(NamedTuple):
    log_sums: Floats  # (queries, 1)
    means: Floats  # (queries, 1 + leading, 1 + leading + targets)
    terms: np.ndarray  # (1 + leading + targets, TILE): a tile's z; in place of its 1, a z times the powers

    @inner
    def begin_query(self, job: Job, label: int, slot: int) -> bool:
        promising = _is_promising(job, label, slot, 0.0)
        if promising:
            _scale(self.means, job.scratch.query_at[slot], 0.0)
        return promising

    @inner
    def absorb_tile(self, job: Job, label: int, leaf: int, at: int, size: int) -> None:
        pack, scratch = job.pack, job.scratch
        terms, means = self.terms, self.means
        first = job.tree.first[leaf]
        count = job.tree.size[leaf]
        panel = panel_rows(pack)
        _, height, width = means.shape

        for target in range(width - height):
            for row in range(0, count, panel):
                value = simd.load(pack.values, target * pack.values.shape[1] + first + row)
                simd.store(terms, (height + target) * TILE + row, 0, value)

        for out in range(size):
            slot = scratch.active[at + out]
            query = scratch.query_at[slot]
            added, shrink = _to_powers(job, label, leaf, out, slot, means[query, 0, 0])
            if added == 0:
                continue
            if shrink != 1:
                _scale(means, query, shrink)
            for row in range(0, count, panel):
                for feature in range(height - 1):
                    rows, point, scale = coordinates(pack, scratch, (slot,), label, first + row, feature)
                    simd.store(terms, (1 + feature) * TILE + row, 0, simd.offsets(rows, point, scale))

            means[query, 0, 0] += added
            for left in range(height):
                for row in range(0, count, panel):
                    weighted = simd.load(scratch.distances, out * TILE + row)
                    if left:
                        weighted = simd.multiply(weighted, simd.load(terms, left * TILE + row))
                    simd.store(terms, row, 0, weighted)
                for right in range(max(left, 1), width):
                    sums = simd.filled(terms, (0,), 0.0)
                    for row in range(0, count, panel):
                        sums = simd.fma(simd.load(terms, row), simd.load(terms, right * TILE + row), sums)
                    means[query, left, right] += simd.totals(sums)[0]

    @inner
    def finish_query(self, job: Job, label: int, slot: int) -> None:
        means = self.means
        query = job.scratch.query_at[slot]
        total = means[query, 0, 0]
        self.log_sums[query, 0] = _finish_log_sum(job, label, slot, total)
        _scale(means, query, 1 / total if total else 0.0)
        for left in range(means.shape[1]):
            for right in range(left):
                means[query, left, right] = means[query, right, left]


@inner
def _scale(means: Floats, query: int, factor: float) -> None:
    for left in range(means.shape[1]):
        for right in range(means.shape[2]):
            means[query, left, right] = means[query, left, right] * factor if factor else 0.0
