"""A mixture with a tiling, laid out for the loops in `near`."""

import math
from typing import NamedTuple

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.cpu.geometry import aligned
from parzen.engine.mixture import Mixture
from parzen.engine.tiling import TILE, Tiling
from parzen.memo import once_per_key

_TILES_AT_ONCE = 256


class Near(NamedTuple):
    """A row's term is exp(log_offset) 2^-(rate * reach + energy), where reach = sqrt(D + SOFTENING)."""

    tiles: np.ndarray  # (tiles, features, TILE): the centres less `origin`
    origin: Floats
    values: np.ndarray  # (targets, positions)
    ids: Indices  # (positions,)
    labels: np.ndarray  # (positions,)
    classes: Indices  # those of tile t are classes[class_starts[t]:class_starts[t + 1]]
    class_starts: Indices
    scales: np.ndarray  # (features,)
    rates: np.ndarray  # (positions,)
    energies: np.ndarray  # (positions,): from 0 up; infinite for padding
    log_offset: float
    top_rate: float


@once_per_key
def packed_near(mixture: Mixture, dtype: type) -> Near:
    tiling = mixture.tiling
    assert tiling is not None
    *of_rows, labels, log2_weights = _of_rows(tiling, dtype, mixture=mixture)
    rates, log2_terms = 2 / math.log(2) * mixture.sharpness, (mixture.offsets / math.log(2))[labels] + log2_weights
    by_row, top = aligned((2, len(labels)), dtype), log2_terms.max()
    by_row[0], by_row[1] = rates[labels], top - log2_terms
    return Near._make([*of_rows, mixture.scales[0].astype(dtype), *by_row, math.log(2) * top, rates.max()])


@once_per_key
def _of_rows(tiling: Tiling, dtype: type, *, mixture: Mixture) -> tuple:
    """What stays the same while widths are learned. Float64 is not centred, which would lose digits."""
    origin = tiling.origin if dtype is np.float32 else np.zeros_like(tiling.origin)
    tiles, rows = aligned((len(tiling.rows), mixture.n_features, TILE), dtype), tiling.rows.ravel()
    for first in range(0, len(tiles), _TILES_AT_ONCE):
        part = slice(first, first + _TILES_AT_ONCE)
        # What overflows float32 lies too far from any query that float32 answers to count.
        tiles[part] = (mixture.centres[tiling.rows[part]] - origin).mT.clip(*_limits(dtype))
    labels = np.repeat(np.arange(mixture.n_classes), np.diff(mixture.starts))[rows]
    values, as_floats = aligned((mixture.values.shape[1], len(rows)), dtype), aligned(rows.shape, dtype)
    values[:], as_floats[:] = mixture.values[rows].T, labels
    tile_of, classes = np.divmod(
        np.unique(np.arange(len(rows)) // TILE * mixture.n_classes + labels), mixture.n_classes
    )
    class_starts = np.searchsorted(tile_of, np.arange(len(tiles) + 1))
    log2_weights = np.where(rows < 0, -np.inf, np.log2(mixture.weights)[rows])
    return tiles, origin, values, mixture.ids[rows], as_floats, classes, class_starts, labels, log2_weights


def _limits(dtype: type) -> tuple[float, float]:
    return (-1e25, 1e25) if dtype is np.float32 else (-np.inf, np.inf)
