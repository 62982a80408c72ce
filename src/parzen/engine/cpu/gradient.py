"""The reduction behind learned widths: derivatives of the log sums and weighted means."""

import math
from typing import Any, NamedTuple

import numpy as np

from parzen.engine.arrays import Floats
from parzen.engine.cpu import simd
from parzen.engine.cpu.geometry import BATCH, TILE
from parzen.engine.cpu.left_out import left_out_run
from parzen.engine.cpu.pack import Pack
from parzen.engine.cpu.sums import ABSOLUTE_ERROR, RELATIVE_ERROR, set_cutoff
from parzen.engine.cpu.tile import Scratch, batch_slots, coordinates, log_sum_error, panel_rows, radial
from parzen.engine.cpu.walk import Job
from parzen.engine.jit import inner, out_of_line
from parzen.engine.records import by_reference


@by_reference
class KernelGradient(NamedTuple):
    log_sums: Floats  # (queries, classes)
    by_class: Floats  # (queries, classes)
    by_value: Floats  # (queries, targets)
    log_scales: Floats  # (features,)
    log_sharpness: Floats  # (classes,)
    partial: np.ndarray  # (features, rows in a panel): a tile's part of log_scales, lane by lane

    @inner
    def begin_query(self, job: Job, label: int, slot: int) -> bool:
        pack, scratch = job.pack, job.scratch
        log_sum = self.log_sums[scratch.query_at[slot], label] - pack.log_offsets[label]
        energy = -log_sum / math.log(2)
        scratch.references[slot] = energy
        set_cutoff(job, label, slot, energy)
        error = log_sum_error(pack, scratch, slot, job.form, label, energy)
        return error == 0 or error < 2 * ABSOLUTE_ERROR + RELATIVE_ERROR * min(abs(log_sum), 1e3)

    @inner
    def absorb_tile(self, job: Job, label: int, leaf: int, at: int, size: int) -> None:
        pack, scratch = job.pack, job.scratch
        slopes = scratch.distances  # each pair's slope takes the place of its distance
        first = job.tree.first[leaf]
        count = job.tree.size[leaf]
        panel = panel_rows(pack)
        rate = pack.rates[label]
        zero = simd.filled(slopes, (0,), 0.0)

        for out in range(size):
            slot = scratch.active[at + out]
            query = scratch.query_at[slot]
            reference = scratch.references[slot]
            masked, stop = left_out_run(job.left_out, query, first, count)
            sums = zero
            for row in range(0, count, panel):
                factor = simd.filled(slopes, (0,), self.by_class[query, label])
                for target in range(self.by_value.shape[1]):
                    values = simd.load(pack.values, target * pack.values.shape[1] + first + row)
                    factor = simd.fma(values, self.by_value[query, target], factor)

                distance = radial(pack, simd.load(slopes, out * TILE + row))
                level = simd.subtract(reference, simd.load(pack.weight_energies, first + row))
                share = simd.exp2(simd.fma(distance, -rate, level))
                factor = simd.multiply(factor, share)
                if masked < stop:  # single lanes are zeroed in memory
                    simd.store(slopes, out * TILE + row, 0, factor)
                    while masked < stop and job.left_out.positions[masked] < first + row + panel:
                        slopes[out, job.left_out.positions[masked] - first] = 0.0
                        masked += 1
                    factor = simd.load(slopes, out * TILE + row)

                sums = simd.fma(factor, distance, sums)
                slope = simd.divide(factor, distance) if pack.exponential else simd.add(factor, factor)
                simd.store(slopes, out * TILE + row, 0, slope)
            self.log_sharpness[label] -= math.log(2) * rate * simd.totals(sums)[0]

        for out in range(size, BATCH):
            for row in range(0, count, panel):
                simd.store(slopes, out * TILE + row, 0, zero)
        _add_squares(pack, scratch, batch_slots(scratch, at), label, first, count, self.partial)
        for feature in range(len(self.log_scales)):
            lanes = simd.load(self.partial, feature * panel)
            self.log_scales[feature] -= math.log(2) * rate * simd.totals(lanes)[0]
            simd.store(self.partial, feature * panel, 0, zero)

    @inner
    def finish_query(self, job: Job, label: int, slot: int) -> None:
        job.errors[job.scratch.query_at[slot], label] = 0.0


@out_of_line
def _add_squares(
    pack: Pack, scratch: Scratch, slots: Any, label: int, first: int, count: int, partial: np.ndarray
) -> None:
    """Add each pair's slope, which has replaced its distance, times its squared offset in each feature."""
    simd.never_inline()
    panel = panel_rows(pack)
    for row in range(0, count, panel):
        feature = 0
        while feature < len(partial):
            rows, points, scale = coordinates(pack, scratch, slots, label, first + row, feature)
            sums = simd.load(partial, feature * panel)
            sums = simd.add_weighted_squares(sums, scratch.distances, row, rows, points, scale)
            simd.store(partial, feature * panel, 0, sums)
            feature = simd.increment(feature)
