"""Takes each query through the forms of the distance until its sums are accurate."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from parzen.engine.gpu import bounds, launch, loops
from parzen.engine.gpu.launch import DIFFERENCE, EXACT, PRODUCT, TILE_ROWS, by_query, round_up, upload
from parzen.engine.gpu.resident import Resident

SUMS = loops.SUMS.value
MOMENTS = loops.MOMENTS.value
GRADIENT = loops.GRADIENT.value

_BYTES_PER_SUM = 48  # a segment's sum, and the copies made in merging it


class Task(NamedTuple):
    """What `loops.reduce_segments` is to sum."""

    operation: int
    dtype: str
    channels: int = 1
    leading: int = 0
    targets: int = 0

    def forms(self, model: Resident) -> list[int]:
        if self.dtype == "float64":
            return [EXACT]
        # A square root would magnify the product's error near zero; a feature's gradient needs differences.
        needs_differences = model.exponential or self.operation == GRADIENT
        if needs_differences or model.features < launch.RUN:
            return [DIFFERENCE, EXACT]
        return [PRODUCT, DIFFERENCE, EXACT]

    def bytes_per_query(self, model: Resident) -> int:
        classes = len(model.counts)
        segments = classes + model.stride // launch.LONGEST_SEGMENT
        return 24 * classes * (model.padded + 8) + _BYTES_PER_SUM * segments * (self.channels + 1)


def reduce(
    model: Resident,
    task: Task,
    queries: Tensor,
    leave_out: Tensor,
    wanted: Tensor | bool = True,
    factors: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Log sums (classes, queries) and the channels' weighted means (classes, channels, queries)."""
    pending = model.has_rows(leave_out) & wanted
    log_sums = queries.new_full(pending.shape, -math.inf)
    errors = torch.zeros_like(log_sums)
    means = queries.new_zeros(len(pending), task.channels, len(leave_out))
    relative = bounds.RELATIVE_ERROR if task.operation == SUMS and len(pending) > 1 else 0.0
    if factors is None:
        factors = queries[:1]  # never read, but the loop needs an array

    forms = task.forms(model)
    if len(forms) > 1:
        points = model.points(queries)
        norms = points[:, -1].sqrt()
    for form in forms:
        trying = pending if form == EXACT else pending & bounds.is_promising(model, form, norms, relative)
        which = trying.any(0).nonzero()[:, 0]
        if not len(which):
            continue
        coordinates = queries if form == EXACT else points
        tried = trying[:, which]
        energies, found = _sweep(model, task, form, coordinates[..., which], leave_out[which], tried, factors[:, which])

        log_sums[:, which] = (model.log_offsets - math.log(2) * energies).where(tried, log_sums[:, which])
        means[..., which] = found.where(tried[:, None], means[..., which])
        if form != EXACT:
            error = bounds.log_sum_error(model, form, norms[:, which], energies)
            errors[:, which] = error.where(tried, errors[:, which])
            pending = pending & ~(trying & bounds.is_accurate(log_sums, errors, relative))
            if not pending.any():
                break
    return log_sums, means


def _sweep(
    model: Resident, task: Task, form: int, points: Tensor, leave_out: Tensor, pending: Tensor, factors: Tensor
) -> tuple[Tensor, Tensor]:
    """One launch, with each class's segments merged in float64: -log2 of the sums, and the means."""
    queries = len(leave_out)
    copy = model if form == EXACT else model.centred
    segments, per_class = _segments(model, TILE_ROWS[form], queries, task.channels)
    lowests = copy.rows.new_zeros(len(segments), round_up(queries, launch.STRIDE))
    totals = lowests.new_zeros(len(segments), task.channels, lowests.shape[1])
    launch.launch(
        loops.reduce_segments,
        segments,
        queries,
        *model.arguments(form, points, leave_out),
        by_query(pending.int()),
        model.rates.to(totals.dtype),
        copy.weight_energies,
        copy.values,
        by_query(factors.to(totals.dtype)),
        lowests,
        totals,
        totals.stride(0),
        int(model.exponential),
        int(task.leading),  # Triton takes no NumPy integers
        task.targets,
        OPERATION=task.operation,
        FORM=form,
        RUN=model.run(form),
        ROWS=TILE_ROWS[form],
    )

    lowests = lowests[:, :queries].double()
    lengths = upload(per_class)
    lowest = torch.segment_reduce(lowests, "min", lengths=lengths)
    shrink = (lowest[upload(segments[:, 0])] - lowests).exp2()
    totals = torch.segment_reduce(totals[..., :queries] * shrink[:, None], "sum", lengths=lengths)
    return lowest - totals[:, 0].log2(), totals / totals[:, :1]


def _segments(model: Resident, tile: int, queries: int, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut the classes finely enough to fill the card. Returns the segments, and how many each class has."""
    blocks = math.ceil(queries / launch.QUERIES)
    affordable = launch.spare_bytes() // (_BYTES_PER_SUM * channels * launch.QUERIES)
    programs = max(min(launch.busy_programs(), affordable), 1)
    span = min(round_up(model.stride * blocks // programs + 1, tile), launch.LONGEST_SEGMENT)

    per_class = round_up(model.lengths, span) // span
    labels = np.repeat(np.arange(len(per_class)), per_class)
    first_segments = np.cumsum(per_class) - per_class
    starts = span * (np.arange(len(labels)) - first_segments[labels])
    counts = np.minimum(model.lengths[labels] - starts, span)
    return np.column_stack([labels, model.firsts[labels] + starts, counts]), per_class
