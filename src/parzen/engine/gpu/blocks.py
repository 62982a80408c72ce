"""Kernel blocks in plain tensor operations, a feature at a time."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from parzen.engine.arrays import Floats
from parzen.engine.basis import Basis, smallest_kernel
from parzen.engine.gpu import launch
from parzen.engine.gpu.launch import upload

_BYTES_PER_PAIR = 64  # a distance, and the temporaries made from it

_centres: WeakKeyDictionary[Basis, dict[tuple[torch.device, str], Tensor]] = WeakKeyDictionary()


def chunks(basis: Basis, queries: Floats, dtype: str, outputs: int = 0) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Each chunk's slice, its queries as (features, queries), and the centres as (features, units)."""
    copies = _centres.setdefault(basis, {})
    key = (launch.device(), dtype)
    if key not in copies:
        copies[key] = _by_feature(basis.centres, dtype)
    bytes_each = _BYTES_PER_PAIR * (basis.n_units + 1) + 8 * (basis.n_features + outputs)
    for part in launch.chunks(len(queries), basis.n_units * basis.n_features, bytes_each):
        yield part, _by_feature(queries[part], dtype), copies[key]


def kernels(basis: Basis, points: Tensor, centres: Tensor) -> Tensor:
    distances = _distances(basis, points, centres)
    values = (-distances).exp()
    if basis.kernel == "matern":
        values *= 1 + distances
    return values.where(values >= smallest_kernel(f"f{values.itemsize}"), 0)


def gradient(basis: Basis, points: Tensor, centres: Tensor, factors: Tensor) -> Floats:
    """sum_qu factors[q, u] (dK / dD) weights[i] d_i, for each feature i."""
    slopes = factors * _distances(basis, points, centres).neg_().exp_()
    slopes *= -0.5 if basis.kernel == "matern" else -1.0
    sums = points.new_zeros(basis.n_features, dtype=torch.float64)
    for feature, gaps in enumerate(_gaps(basis, points, centres)):
        sums[feature] = (slopes * gaps).sum(dtype=torch.float64)
    return basis.weights * sums.cpu().numpy()


def _distances(basis: Basis, points: Tensor, centres: Tensor) -> Tensor:
    """What the kernel decays with: D, or its root for the Matern kernel."""
    total = points.new_zeros(points.shape[1], basis.n_units)
    for weight, gaps in zip(basis.weights.tolist(), _gaps(basis, points, centres), strict=True):
        total.add_(gaps, alpha=weight)
    return total.sqrt_() if basis.kernel == "matern" else total


def _gaps(basis: Basis, points: Tensor, centres: Tensor) -> Iterator[Tensor]:
    """Each feature's d, as (queries, units)."""
    for feature in range(basis.n_features):
        offsets = points[feature, :, None] - centres[feature]
        if feature >= basis.n_numbers:
            yield offsets.ne_(0)
        else:
            yield offsets.square_() if basis.kernel == "matern" else offsets.abs_()


def _by_feature(table: Floats, dtype: str) -> Tensor:
    return upload(np.ascontiguousarray(table.T, dtype))
