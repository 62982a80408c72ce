"""Puts rows that lie close together side by side, by halving them again and again along their principal axes."""

import numpy as np

from parzen.engine.arrays import Floats, Indices

_SAMPLE, _POWER_STEPS = 128, 5


def along_principal_axes(points: Floats, members: Indices) -> tuple[Indices, Floats]:
    """Each row of `members`, sorted along the principal axis of those points; and the axes.

    The places along an axis are rounded to float32, and ties go by number, so every machine finds the same order.
    """
    gathered = points.take(members, axis=0)
    axes = _principal_axes(gathered[:, :: max(2, members.shape[1] // _SAMPLE)])
    bits = np.matmul(gathered, axes[:, :, None])[:, :, 0].astype(np.float32).view(np.int32).astype(np.int64)
    keys = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) << 32 | members
    return np.sort(keys, axis=1) & 0xFFFFFFFF, axes


def _principal_axes(samples: Floats) -> Floats:
    """By a few steps of the power method, from the point furthest out. A rough axis is enough."""
    centred = samples - samples.mean(axis=1, keepdims=True)
    furthest = np.einsum("nri,nri->nr", centred, centred).astype(np.float32).argmax(axis=1)
    axes = centred[np.arange(len(centred)), furthest, None]
    for _ in range(_POWER_STEPS):
        axes = axes @ centred.mT @ centred
        axes /= np.maximum(np.linalg.norm(axes, axis=2, keepdims=True), 1e-300)
    return axes[:, 0]
