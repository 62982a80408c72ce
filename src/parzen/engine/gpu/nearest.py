"""Nearest rows: float64 distances a slab at a time, and PyTorch's top-k."""

import math

import numpy as np
import torch
from torch import Tensor

from parzen.engine.arrays import Indices
from parzen.engine.gpu import launch, loops
from parzen.engine.gpu.launch import EXACT, TILE_ROWS, round_up, upload
from parzen.engine.gpu.resident import Resident

_BYTES_PER_PAIR = 48  # a distance, and the copies and keys that select among them
_NARROWEST_SLAB = 4096


def bytes_per_query(model: Resident, k: int) -> int:
    widths = np.minimum(2 * round_up(model.lengths, TILE_ROWS[EXACT]), _NARROWEST_SLAB) + 2 * k
    return _BYTES_PER_PAIR * int(widths.sum()) + 24 * model.padded


def batches(model: Resident) -> list[Indices]:
    """The classes that have rows, in batches of like size, so that many small ones cost few launches."""
    sizes = np.frexp(model.counts)[1]
    return [np.flatnonzero(sizes == size) for size in np.unique(sizes[sizes > 0])]


def search(model: Resident, labels: Indices, queries: Tensor, leave_out: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Squared distances and rows, of shape (queries, classes, k)."""
    count = len(leave_out)
    stride = round_up(count, launch.STRIDE)
    tile = TILE_ROWS[EXACT]
    arguments = model.arguments(EXACT, queries, leave_out)
    lengths = model.lengths[labels, None]
    longest = lengths.max()
    affordable = launch.spare_bytes() // (_BYTES_PER_PAIR * stride * len(labels))
    width = round_up(max(affordable - k, 1), tile)

    best = queries.new_full((count, len(labels), k), math.inf)
    places = torch.zeros_like(best, dtype=torch.int64)
    for start in range(0, longest, width):
        stop = min(start + width, longest)
        starts = np.minimum(np.arange(start, stop, tile), lengths)
        columns = labels[:, None], model.firsts[labels, None] + starts, np.minimum(lengths - starts, tile)
        segments = np.stack(np.broadcast_arrays(*columns), axis=-1).reshape(-1, 3)
        slab = queries.new_empty(stride, len(labels), starts.shape[1] * tile)
        outputs = model.weight_energies, slab, slab.stride(0)
        launch.launch(loops.write_distances, segments, count, *arguments, *outputs, RUN=model.run(EXACT), ROWS=tile)

        # The first k columns are the best so far, and the others are this slab's.
        best, chosen = _smallest(torch.cat([best, slab[:count]], -1), k)
        earlier_places = places.gather(-1, chosen.clamp(max=k - 1))
        places = torch.where(chosen < k, earlier_places, chosen - k + start)

    rows = places + upload((model.firsts - model.shifts)[labels, None])
    return best, rows.where(best < math.inf, -1)


def _smallest(squared: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k smallest and their columns, ties by column, which top-k alone does not promise."""
    width = squared.shape[-1]
    smallest = squared.topk(k, largest=False, sorted=False).values
    limit = smallest.amax(-1, keepdim=True)
    columns = torch.arange(width, dtype=torch.int32, device=squared.device)
    keys = torch.where(squared < limit, columns - width, columns.where(squared == limit, width))
    chosen = keys.topk(k, largest=False).indices
    best, order = squared.gather(-1, chosen).sort(stable=True)
    return best, chosen.gather(-1, order)
