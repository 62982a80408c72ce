"""Finds copies that differ slightly: a rounded export, or repeated readings of one sample.

Like exact copies, they would predict each other and teach a search that the best width is nearly zero.
"""

from typing import NamedTuple

import numpy as np

from parzen.chunking import VALUES_AT_ONCE
from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.tables import statistics
from parzen.tables.rows import Rows

LARGEST_GROUP, PROBES = 8, 200
_FEWEST_AT_ONCE = 16  # probes, which share a pass over the rows
_GAPS = (4.0, 10.0, 100.0)  # how many times further the next row must be than a group's furthest
_CLOSE = 0.15  # the most that copies differ, in standard deviations of a typical measured column
_FEWEST_GROUPS = 30  # fewer are clusters


class _Surroundings(NamedTuple):
    """The points nearest to each query, its own first."""

    points: Indices
    distances: Floats  # infinite where a group cannot end
    gaps: Floats  # how many times further the next point is


def with_near_copies_merged(rows: Rows, queries: Indices, engine: Engine) -> tuple[Rows, Indices]:
    """The rows with each query's near copies moved onto one point, and the queries' places among them.

    Nothing moves unless tight groups are commoner than chance allows.
    """
    _, firsts, point_of = np.unique(rows.point_ids, return_index=True, return_inverse=True)
    if len(firsts) < 2 * _FEWEST_GROUPS:
        return rows, queries
    coordinates = rows.schema.plain(rows.points)
    centres, spreads, is_two_valued = statistics.standard(coordinates, rows.weights)
    if is_two_valued.all():
        return rows, queries
    scaled = coordinates[firsts]
    scaled -= centres
    scaled /= np.where(spreads > 1e-300, spreads, 1.0)
    # A class that is one tight cluster is not a set of copies.
    most = np.minimum(len(firsts) // _FEWEST_GROUPS, np.diff(rows.starts)[rows.labels] // 4)
    farthest = _CLOSE * np.sqrt(np.count_nonzero(~is_two_valued))

    def around(among: Indices, nearest: Indices, squared_distances: Floats) -> _Surroundings:
        distances = np.sqrt(squared_distances)
        inner = distances[:, :-1]
        is_small = np.arange(LARGEST_GROUP) < most[among, None]
        inner = np.where((inner > 0) & (inner < farthest) & is_small, inner, np.inf)
        return _Surroundings(nearest[:, :-1], inner, distances[:, 1:] / inner)

    probes = queries[:: max(1, len(queries) // PROBES)]
    gap = _significant_gap(around(probes, *_nearest_to_a_few(scaled, point_of[probes])))
    if gap is None:
        return rows, queries
    points = Mixture.of(scaled, np.ones(scaled.shape[1]))
    found = engine.nearest(points, scaled[point_of[queries]], LARGEST_GROUP + 1)
    surroundings = around(queries, found.rows[:, 0], found.squared_distances[:, 0])
    leaders = firsts[_leaders(surroundings, gap, len(firsts))]
    return _moved(rows, leaders[point_of], queries)


def _nearest_to_a_few(points: Floats, probes: Indices) -> tuple[Indices, Floats]:
    """And the squared distances, in order. For so few, the engine's tree and its compiling would not pay."""
    count = LARGEST_GROUP + 1
    half_norms = np.einsum("ri,ri->r", points, points) / 2
    nearest = np.empty((len(probes), count), np.intp)
    squared_distances = np.empty(nearest.shape)
    step = max(VALUES_AT_ONCE // len(points), _FEWEST_AT_ONCE)
    for first in range(0, len(probes), step):
        remoteness = points[probes[first : first + step]] @ points.T
        np.subtract(half_norms, remoteness, out=remoteness)
        for at, own in enumerate(remoteness, first):
            found = own.argpartition(count - 1)[:count]
            squares = ((points[found] - points[probes[at]]) ** 2).sum(axis=1)
            nearest[at] = found[squares.argsort()]
            squared_distances[at] = np.sort(squares)
    return nearest, squared_distances


def _significant_gap(probes: _Surroundings) -> float | None:
    """The least gap that is too common for chance.

    Even rows on a line, the likeliest to bunch, show a gap of g only 1 / (g - 1) of the time.
    """
    widest = probes.gaps.max(axis=1)
    for gap in _GAPS:
        by_chance = 1 / (gap - 1) + 1.5 / np.sqrt(len(widest))  # with three standard errors, at their largest
        if np.mean(widest > gap) > by_chance:
            return gap
    return None


def _leaders(found: _Surroundings, gap: float, count: int) -> Indices:
    """For each of `count` points, the first point of its group."""
    # In the crowded middle of a table the gaps close up, but copies are still the usual distance apart.
    has_gap = found.gaps > gap
    usual_distance = np.median(found.distances[has_gap])
    ends = has_gap | (found.distances < 2 * usual_distance)
    is_member = np.logical_or.accumulate(ends[:, ::-1], axis=1)[:, ::-1]  # up to the last end

    lowest = np.where(is_member, found.points, count).min(axis=1)
    leaders = np.arange(count)
    np.minimum.at(leaders, found.points[is_member], lowest.repeat(is_member.sum(axis=1)))
    return leaders


def _moved(rows: Rows, onto: Indices, queries: Indices) -> tuple[Rows, Indices]:
    given = rows.merged_into
    points = rows.points[onto[given]]
    labels = rows.labels[given]
    merged = Rows.of(points, rows.given_weights, labels, rows.n_classes, rows.given_targets, rows.schema)
    places = np.empty(len(rows.points) + 1, np.intp)
    places[given] = merged.merged_into
    return merged, places[queries]
