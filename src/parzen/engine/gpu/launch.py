"""The shape of the work on the card: where it runs, its tiles, and its chunks of queries."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

from parzen.engine.gpu import loops
from parzen.progress import track

PRODUCT = loops.PRODUCT.value
DIFFERENCE = loops.DIFFERENCE.value
EXACT = loops.EXACT.value

TILE_ROWS = {PRODUCT: 64, DIFFERENCE: 32, EXACT: 16}
QUERIES = 128  # in a tile: one for each thread of four warps
RUN = 16  # the most features that are summed at a time
STRIDE = 16  # Triton compiles once for all strides that this divides
LONGEST_SEGMENT = 4096  # bounds the rounding in a program's float32 sums

_MOST_BYTES = 2**31
_MOST_PAIRS = 2**34  # in a chunk, so that Ctrl-C is heard soon


def device() -> torch.device:
    """PyTorch's current card, or the host if Triton was loaded as an interpreter."""
    if isinstance(loops.reduce_segments, triton.JITFunction):
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def upload(array: np.ndarray) -> Tensor:
    # Flat, because NumPy calls a reversed axis of length one contiguous and PyTorch refuses it.
    flat = np.require(array, requirements=["C", "W"]).ravel()
    return torch.from_numpy(flat).view(array.shape).to(device())


def spare_bytes() -> int:
    """What a chunk may use."""
    if device().type == "cpu":
        return _MOST_BYTES
    free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return min(free // 2, _MOST_BYTES)


def busy_programs() -> int:
    """How many programs fill the card."""
    return 1 if device().type == "cpu" else 16 * torch.cuda.get_device_properties().multi_processor_count


def chunks(queries: int, rows: int, bytes_each: int) -> Iterator[slice]:
    within_memory = spare_bytes() // bytes_each
    within_time = _MOST_PAIRS // max(rows, 1)
    step = max(min(within_memory, within_time), 1)
    if step > QUERIES:
        step -= step % QUERIES
    starts = range(0, queries, step)
    return track((slice(start, start + step) for start in starts), len(starts))


def round_up(count: Any, multiple: int) -> Any:
    return -(-count // multiple) * multiple


def by_query(array: Tensor) -> Tensor:
    """A contiguous copy with the last axis, the queries, padded with zeros to a stride."""
    padded = array.new_zeros(*array.shape[:-1], round_up(array.shape[-1], STRIDE))
    padded[..., : array.shape[-1]] = array
    return padded


def launch(loop: Any, segments: np.ndarray, queries: int, *arguments: Any, **constants: int) -> None:
    programs = len(segments) * triton.cdiv(queries, QUERIES)
    loop[(programs,)](upload(segments), *arguments, **constants, QUERIES=QUERIES, enable_fp_fusion=True)
