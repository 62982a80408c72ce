"""Sizes of the vectors and tiles, chosen for the host."""

import math
import os
import platform

import numpy as np

from parzen.engine.jit import cpu_features

# Bytes in a vector, and vectors across a register tile. Six queries by four vectors fill 24 of 32
# registers; AVX2 has 16 in all.
_SHAPES = {"avx512": (64, 4), "avx2": (32, 2), "neon": (16, 4), "sse": (16, 2)}


def _host_shape() -> str:
    if platform.machine().lower() in ("arm64", "aarch64"):  # all have NEON, and LLVM lists no features on a Mac
        return "neon"
    features = cpu_features().split(",")
    if "+avx512f" in features:
        return "avx512"
    if "+avx2" in features:
        return "avx2"
    return "sse"


# LLVM lowers any shape on any host, so the variable lets one machine test them all.
SHAPE = os.environ.get("PARZEN_VECTOR_SHAPE") or _host_shape()
VECTOR_BYTES, VECTORS = _SHAPES[SHAPE]
PANEL_BYTES = VECTOR_BYTES * VECTORS
"""One feature of the rows across a register tile."""

BATCH = 6
"""Queries down a register tile."""

TILE = 256
"""Rows that are pruned together, and summed in the working precision."""

BLOCK = 192
"""Queries that walk the tree together, and so reuse a tile while it is in cache."""

RUN = 128
"""Features added up in one chain. Rounding errors grow with this, not with the table's width."""

BOX_FEATURES = 16
"""Boxes bound the rows in their widest features only, so that testing one stays cheap."""


def aligned(shape: tuple[int, ...], dtype: type, fill: float = 0.0) -> np.ndarray:
    """An array with cache lines of its own: no vector straddles two, and no other thread's data shares one."""
    count = math.prod(shape)
    itemsize = np.dtype(dtype).itemsize
    buffer: np.ndarray = np.full(count + 128 // itemsize, fill, dtype)
    first = -buffer.ctypes.data % 64 // itemsize
    return buffer[first : first + count].reshape(shape)
