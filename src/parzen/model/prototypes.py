"""Means of ten or more similar rows. A compact model holds these in place of the rows."""

import numpy as np

from parzen.engine import Floats, Indices
from parzen.engine.halving import along_principal_axes
from parzen.tables.statistics import sums_by

LEAST_ROWS = 10

_MOST_KEPT_VALUES, _MOST_MEANS = 32, 48  # for one column


def clusters_of(places: Floats, sizes: Floats, most: int) -> Indices:
    """Each point's cluster, by cutting along principal axes again and again. `sizes` are the points' rows."""
    clusters = np.zeros(len(places), np.intp)
    n_found = 0
    waiting = [(np.arange(len(places)), most)]
    while waiting:
        members, wanted = waiting.pop()
        halves = _halves(places, sizes, members, wanted)
        waiting += halves
        if not halves:
            clusters[members] = n_found
            n_found += 1
    return clusters


def _halves(places: Floats, sizes: Floats, members: Indices, wanted: int) -> list[tuple[Indices, int]]:
    """Each with its part of the `wanted` clusters. None, if one would be too small."""
    total = sizes[members].sum()
    wanted = min(wanted, int(total // LEAST_ROWS))
    if wanted < 2 or len(members) < 2:
        return []
    (members,), _ = along_principal_axes(places, members[None])
    below = np.cumsum(sizes[members])[:-1]
    are_large_enough = np.minimum(below, total - below) >= LEAST_ROWS
    if not are_large_enough.any():
        return []
    misses = np.abs(below - total * (wanted // 2) / wanted)
    last = np.where(are_large_enough, misses, np.inf).argmin()
    n_first = int(np.clip(round(wanted * below[last] / total), 1, wanted - 1))
    return [(members[: last + 1], n_first), (members[last + 1 :], wanted - n_first)]


def typical_points(points: Floats, is_code: np.ndarray, sizes: Floats, clusters: Indices) -> Floats:
    """Each cluster's mean numbers and commonest codes. Where most of its rows have a gap, so does it."""
    is_present = ~np.isnan(points)
    present = sums_by(clusters, sizes[:, None] * is_present)
    sums = sums_by(clusters, sizes[:, None] * np.nan_to_num(points))
    typical = sums / np.maximum(present, 1e-300)
    for at in np.flatnonzero(is_code):
        typical[:, at] = _commonest(points[:, at], sizes * is_present[:, at], clusters)
    typical[2 * present <= np.bincount(clusters, sizes)[:, None]] = np.nan
    return typical


def _commonest(codes: Floats, sizes: Floats, clusters: Indices) -> Floats:
    levels, places = np.unique(codes, return_inverse=True)
    counts = np.zeros((clusters.max() + 1, len(levels)))
    np.add.at(counts, (clusters, places), sizes)
    return levels[counts.argmax(axis=1)]


def coarsened(column: Floats) -> Floats:
    """A value that few rows share gives way to the mean of ten or more next in size. The range stays as it is."""
    values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    is_common = counts >= LEAST_ROWS
    if len(values) <= 2 or (is_common.all() and len(values) <= _MOST_KEPT_VALUES + _MOST_MEANS):
        return column
    is_common[np.argsort(-counts, kind="stable")[_MOST_KEPT_VALUES:]] = False
    others = np.flatnonzero(~is_common[places])
    others = others[np.argsort(column[others], kind="stable")]

    coarse = column.copy()
    for members in np.split(others, _cuts(len(others))):
        n_missing = max(LEAST_ROWS - len(members), 0)
        coarse[members] = np.r_[column[members], np.full(n_missing, np.median(column))].mean()
    ends = [column.argmin(), column.argmax()]
    coarse[ends] = column[ends]
    return coarse


def _cuts(count: int) -> list[int]:
    """Into runs of ten or more. They are shortest at the ends, where the values lie furthest apart."""
    cuts = [0]
    for cut in np.round(count * np.sin(np.linspace(0, np.pi / 2, _MOST_MEANS + 1)) ** 2).astype(int).tolist():
        cut = max(cut, cuts[-1] + LEAST_ROWS)
        if cut <= count - LEAST_ROWS:
            cuts.append(cut)
    return cuts[1:]
