"""A mixture laid out for the tile loop, made once and kept as long as the mixture lives."""

import math
from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from parzen.engine.arrays import Floats
from parzen.engine.cpu.geometry import PANEL_BYTES, aligned
from parzen.engine.cpu.tree import Tree, build_tree
from parzen.engine.mixture import Mixture
from parzen.engine.records import by_reference

_ROWS_AT_ONCE = 4096


@by_reference
class Pack(NamedTuple):
    """Kernels are kept as energies, -log2(weight * K), so that a sum is of powers of two.

    Float32 panels are centred and scaled. Float64 panels hold the rows as given, and the loop scales
    their differences, which loses nothing however far from the origin they lie.
    """

    panels: np.ndarray  # (panels, features, rows in a panel)
    norms: np.ndarray  # (positions,): squared lengths of the float32 rows
    weight_energies: np.ndarray  # (positions,): -log2(weight / the class's largest); infinite for padding
    values: np.ndarray  # (targets, positions)
    origins: Floats  # (classes, features)
    scales: Floats  # (classes, features)
    radii: Floats  # (classes,): the longest float32 row
    rates: Floats  # (classes,): energy for each unit of D, or of sqrt(D + SOFTENING)
    log_offsets: Floats  # (classes,): from the sum of the powers to the log sum
    log2_counts: Floats  # (classes,)
    exponential: bool


_cache: WeakKeyDictionary[Mixture, dict] = WeakKeyDictionary()
_locks: WeakKeyDictionary[Mixture, Lock] = WeakKeyDictionary()


def packed(mixture: Mixture, dtype: type) -> tuple[Tree, Pack]:
    made = _cache.setdefault(mixture, {})
    if dtype not in made:
        # What overflows float32 fails the loops' error bound, and goes to float64.
        with _locks.setdefault(mixture, Lock()), np.errstate(over="ignore", invalid="ignore"):
            if Tree not in made:
                made[Tree] = build_tree(mixture)
            if dtype not in made:
                made[dtype] = _pack(mixture, made[Tree], dtype)
    return made[Tree], made[dtype]


def _pack(mixture: Mixture, tree: Tree, dtype: type) -> Pack:
    positions = len(tree.row_at)
    features = mixture.n_features
    panel = PANEL_BYTES // np.dtype(dtype).itemsize

    panels = aligned((positions // panel, features, panel), dtype)
    norms = aligned((positions,), dtype)
    weight_energies = aligned((positions,), dtype, np.inf)
    values = aligned((mixture.values.shape[1], positions), dtype)
    values[:] = mixture.values[tree.row_at].T
    origins = np.zeros_like(mixture.scales)
    radii = np.zeros(mixture.n_classes)
    log_offsets = mixture.offsets.copy()

    counts = np.diff(mixture.starts)
    labels = np.flatnonzero(counts).tolist()
    edges = [*tree.first[tree.roots[labels]], positions]
    for label, first, end in zip(labels, edges, edges[1:], strict=False):
        members = mixture.members(label)
        log2_weights = np.log2(mixture.weights[members])
        weight_energies[tree.position_of[members]] = log2_weights.max() - log2_weights
        log_offsets[label] += math.log(2) * log2_weights.max()
        if dtype is np.float32:
            step = max(1, counts[label] // 1024)
            origins[label] = mixture.centres[members][::step].mean(axis=0)

        for start in range(first, end, _ROWS_AT_ONCE):
            stop = min(start + _ROWS_AT_ONCE, end)
            rows = mixture.centres.take(tree.row_at[start:stop], axis=0)
            if dtype is np.float32:
                rows -= origins[label]
                rows *= mixture.scales[label]
                norms[start:stop] = np.einsum("ri,ri->r", rows, rows)
            by_panel = rows.reshape((stop - start) // panel, panel, features)
            panels[start // panel : stop // panel] = by_panel.transpose(0, 2, 1)
        radii[label] = np.sqrt(norms[first:end].max())

    exponential = mixture.kernel == "exponential"
    rates = mixture.sharpness * (2 if exponential else 0.5) / math.log(2)
    log2_counts = np.log2(np.maximum(counts, 1))
    scales = mixture.scales.copy()
    return Pack(
        panels, norms, weight_energies, values, origins, scales, radii, rates, log_offsets, log2_counts, exponential
    )
