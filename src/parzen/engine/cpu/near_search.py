"""Finds the tiles of each query's neighbourhood, with the very arithmetic that `Tiling` defines."""

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.cpu import simd
from parzen.engine.cpu.geometry import PANEL_BYTES
from parzen.engine.jit import inner
from parzen.engine.tiling import BEAM, FARTHEST_COORDINATE, TILE

_PANEL = PANEL_BYTES // 4
_FINITE = 3e38


def search(
    means: np.ndarray,
    first_parents: Indices,
    origin: Floats,
    scales: Floats,
    queries: Floats,
    scratch: np.ndarray,
    beams: Indices,
    found: Indices,
) -> None:
    """`scratch` is float32, of shape (2, the features or BEAM * TILE). `beams` is (2, TILE + 1)."""
    point = scratch[0]
    squares = scratch[1]
    levels = len(first_parents)
    features = len(scales)
    for query in range(len(queries)):
        for feature in range(features):
            scaled = (queries[query, feature] - origin[feature]) * scales[feature]
            point[feature] = min(max(scaled, -FARTHEST_COORDINATE), FARTHEST_COORDINATE)

        beams[0, 0] = 0  # the root
        size = 1
        for level in range(levels):
            parents = beams[level % 2]
            children = beams[1 - level % 2]
            for at in range(size):
                first = (first_parents[level] + parents[at]) * features * TILE
                for child in range(0, TILE, _PANEL):
                    sums = simd.filled(squares, (0,), 0.0)
                    for feature in range(features):
                        offsets = simd.subtract(simd.load(means, first + feature * TILE + child), point[feature])
                        sums = simd.add(sums, simd.multiply(offsets, offsets))
                    simd.store(squares, at * TILE + child, 0, sums)

            wanted = found.shape[1] if level == levels - 1 else BEAM
            size = _keep_least(squares, size * TILE, wanted, children)
            for at in range(size):
                children[at] = parents[children[at] // TILE] * TILE + children[at] % TILE
        for at in range(size):
            found[query, at] = beams[levels % 2, at]


@inner
def _keep_least(values: np.ndarray, count: int, wanted: int, places: Indices) -> int:
    """Writes the places of the least finite values in order, and counts them. A tie goes to the earlier."""
    wanted = min(wanted, _count_up_to(values, count, _FINITE))
    least = simd.load(values, 0)
    for at in range(0, count, _PANEL):
        least = simd.minimum(least, simd.load(values, at))
    smallest = simd.least(least)

    # Bracket the last wanted value in (low, high].
    low = np.float32(0.99 * smallest - 1e-30)
    high = np.float32(2 * smallest + 1)
    n_low = 0
    n_high = _count_up_to(values, count, high)
    while n_high < wanted:
        low = high
        n_low = n_high
        high = np.float32(min(4.0 * float(high), _FINITE))
        n_high = _count_up_to(values, count, high)

    # Bisection, which unlike a heap has few branches to guess wrong.
    while n_high > wanted and low < np.float32(low / 2 + high / 2) < high:
        middle = np.float32(low / 2 + high / 2)
        n_middle = _count_up_to(values, count, middle)
        is_short = n_middle < wanted
        low = middle if is_short else low
        n_low = n_middle if is_short else n_low
        high = high if is_short else middle
        n_high = n_high if is_short else n_middle

    # All up to `low` are kept, and the first `spare` above it. The flags are added, since branches would mispredict.
    size = 0
    spare = wanted - n_low
    for at in range(0, count, _PANEL):
        bits = simd.at_most(simd.load(values, at), high)
        while bits:
            place = at + simd.lowest_bit(bits)
            bits &= bits - 1
            spare -= values[place] > low
            places[size] = place
            is_kept = (values[place] <= low) | (spare >= 0)
            size += is_kept
    return size


@inner
def _count_up_to(values: np.ndarray, count: int, bound: float | np.float32) -> int:
    total = 0
    for at in range(0, count, _PANEL):
        bits = simd.at_most(simd.load(values, at), bound)
        total += simd.bit_count(bits)
    return total
