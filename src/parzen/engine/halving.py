"""Puts rows that lie close together side by side, by halving them again and again along their principal axes."""

import numpy as np

from parzen.chunking import VALUES_IN_CACHE
from parzen.engine.arrays import Floats, Indices

_SAMPLE_ROWS = 128
_POWER_STEPS = 5


def along_principal_axes(points: Floats, members: Indices) -> tuple[Indices, Floats]:
    """Each row of `members`, sorted along the principal axis of those points; and the axes.

    The places along an axis are rounded to float32, and ties go by number, so every machine finds the same order.
    """
    step = max(2, members.shape[1] // _SAMPLE_ROWS)
    axes = np.empty((len(members), points.shape[1]))
    projections = np.empty(members.shape, np.float32)
    rows_at_once = VALUES_IN_CACHE // (4 * points.shape[1]) + 1
    for runs in _slices(len(members), rows_at_once // members.shape[1] + 1):
        axes[runs] = _principal_axes(points.take(members[runs, ::step], axis=0))
        for rows in _slices(members.shape[1], rows_at_once):
            gathered = points.take(members[runs, rows], axis=0)
            projections[runs, rows] = np.matmul(gathered, axes[runs, :, None])[:, :, 0]

    # One integer holds a projection above its row's number, so that a plain sort orders by both.
    keys = _ordered_integers(projections) << 32 | members
    return np.sort(keys, axis=1) & 0xFFFFFFFF, axes


def _slices(count: int, step: int) -> list[slice]:
    return [slice(first, first + step) for first in range(0, count, step)]


def _ordered_integers(values: np.ndarray) -> np.ndarray:
    """Integers that sort as these float32 values do."""
    bits = values.view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)


def _principal_axes(samples: Floats) -> Floats:
    """By a few steps of the power method, from the point furthest out. A rough axis is enough."""
    centred = samples - samples.mean(axis=1, keepdims=True)
    squared_norms = np.einsum("nri,nri->nr", centred, centred).astype(np.float32)
    furthest = squared_norms.argmax(axis=1)
    axes = centred[np.arange(len(centred)), furthest, None]
    for _ in range(_POWER_STEPS):
        axes = axes @ centred.mT @ centred
        axes /= np.maximum(np.linalg.norm(axes, axis=2, keepdims=True), 1e-300)
    return axes[:, 0]
