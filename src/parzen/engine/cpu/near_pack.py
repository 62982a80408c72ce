"""A mixture with a tiling, laid out for the loops in `near`."""

import math
from typing import NamedTuple

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.cpu.geometry import aligned
from parzen.engine.mixture import Mixture
from parzen.engine.records import by_reference
from parzen.engine.tiling import TILE, Tiling
from parzen.memo import once_per_key

_TILES_AT_ONCE = 256


@by_reference
class Near(NamedTuple):
    """A row's term is exp(log_offset) 2^-(rate * distance + energy), where distance = sqrt(D + SOFTENING)."""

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


class _RowLayout(NamedTuple):
    """What stays the same while widths are learned. The fields are as in `Near`."""

    tiles: np.ndarray
    origin: Floats
    values: np.ndarray
    ids: Indices
    labels: Indices
    float_labels: np.ndarray
    classes: Indices
    class_starts: Indices
    log2_weights: Floats  # (positions,): -inf for padding


@once_per_key
def packed_near(mixture: Mixture, dtype: type) -> Near:
    assert mixture.tiling is not None
    layout = _row_layout(mixture.tiling, dtype, mixture=mixture)

    class_rates = 2 / math.log(2) * mixture.sharpness
    log2_offsets = mixture.offsets / math.log(2)
    log2_terms = log2_offsets[layout.labels] + layout.log2_weights
    top = log2_terms.max()

    rates, energies = aligned((2, len(layout.labels)), dtype)
    rates[:] = class_rates[layout.labels]
    energies[:] = top - log2_terms
    return Near(
        tiles=layout.tiles,
        origin=layout.origin,
        values=layout.values,
        ids=layout.ids,
        labels=layout.float_labels,
        classes=layout.classes,
        class_starts=layout.class_starts,
        scales=mixture.scales[0].astype(dtype),
        rates=rates,
        energies=energies,
        log_offset=math.log(2) * top,
        top_rate=class_rates.max(),
    )


@once_per_key
def _row_layout(tiling: Tiling, dtype: type, *, mixture: Mixture) -> _RowLayout:
    if dtype is np.float32:
        origin = tiling.origin
        limit = 1e25  # a row beyond it is too far from any query that float32 answers to count
    else:
        origin = np.zeros_like(tiling.origin)  # centring would lose digits
        limit = np.inf
    tiles = aligned((len(tiling.rows), mixture.n_features, TILE), dtype)
    for first in range(0, len(tiles), _TILES_AT_ONCE):
        part = slice(first, first + _TILES_AT_ONCE)
        centred = mixture.centres[tiling.rows[part]] - origin
        tiles[part] = centred.mT.clip(-limit, limit)

    rows = tiling.rows.ravel()
    values = aligned((mixture.values.shape[1], len(rows)), dtype)
    values[:] = mixture.values[rows].T
    log2_weights = np.where(rows < 0, -np.inf, np.log2(mixture.weights)[rows])

    class_sizes = np.diff(mixture.starts)
    labels = np.repeat(np.arange(mixture.n_classes), class_sizes)[rows]
    float_labels = aligned(rows.shape, dtype)
    float_labels[:] = labels

    tile_class_pairs = np.unique(np.arange(len(rows)) // TILE * mixture.n_classes + labels)
    tile_of, classes = np.divmod(tile_class_pairs, mixture.n_classes)
    class_starts = np.searchsorted(tile_of, np.arange(len(tiles) + 1))
    ids = mixture.ids[rows]
    return _RowLayout(tiles, origin, values, ids, labels, float_labels, classes, class_starts, log2_weights)
