"""A basis laid out for the block loops, made once and kept as long as the basis lives."""

import math
from typing import Any, NamedTuple

import numpy as np

from parzen.engine.arrays import Floats
from parzen.engine.basis import Basis, smallest_kernel
from parzen.engine.cpu.geometry import PANEL_BYTES, aligned
from parzen.engine.records import by_reference
from parzen.memo import once_per_key


@by_reference
class Units(NamedTuple):
    """The Matern kernel's numbers are scaled by the roots of their weights, which saves a step for each pair."""

    panels: np.ndarray  # (panels, features, units in a panel): the centres times `scales`
    padding: np.ndarray  # (positions,): added to D; infinite where the last panel has no unit, and otherwise 0
    scales: Floats  # (features,)
    weights: np.ndarray  # (features,): what `scales` leaves of the basis's weights
    n_numbers: int
    matern: bool
    smallest_kernel: float


@once_per_key
def packed_units(basis: Basis, dtype: Any) -> Units:
    matern = bool(basis.kernel == "matern")
    n_numbers = int(basis.n_numbers)
    scales = np.ones(basis.n_features)
    weights: np.ndarray = basis.weights.astype(dtype)
    if matern:
        scales[:n_numbers] = np.sqrt(basis.weights[:n_numbers])
        weights[:n_numbers] = 1

    panel = PANEL_BYTES // np.dtype(dtype).itemsize
    n_panels = math.ceil(basis.n_units / panel)
    rows: np.ndarray = np.zeros((n_panels * panel, basis.n_features), dtype)
    np.multiply(basis.centres, scales, out=rows[: basis.n_units])

    panels = aligned((n_panels, basis.n_features, panel), dtype)
    panels[:] = rows.reshape(n_panels, panel, basis.n_features).transpose(0, 2, 1)
    padding = aligned((len(rows),), dtype)
    padding[basis.n_units :] = np.inf
    return Units(panels, padding, scales, weights, n_numbers, matern, smallest_kernel(dtype))
