"""Finds copies that differ slightly: a rounded export, or repeated readings of one sample.

Like exact copies, they would predict each other and teach a search that the best width is nearly zero.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.engine.threads import map_slices
from parzen.tables import statistics
from parzen.tables.rows import Rows

LARGEST_GROUP, PROBES = 8, 200
_ROWS_FOR_SPREADS, _ROWS_AT_ONCE = 20_000, 4096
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
    some = slice(None, None, len(rows.points) // _ROWS_FOR_SPREADS + 1)
    centres, spreads, is_two_valued = statistics.standard(rows.schema.plain(rows.points[some]), rows.weights[some])
    if is_two_valued.all():
        return rows, queries
    scales = 1 / np.where(spreads > 1e-300, spreads, 1.0)

    def scaled(points: Indices | slice) -> Floats:
        coordinates = rows.schema.plain(rows.points[firsts[points]])
        coordinates -= centres
        coordinates *= scales
        return coordinates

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
    nearest = _nearest_to_a_few(scaled, len(firsts), point_of[probes], engine.threads)
    gap = _significant_gap(around(probes, *nearest))
    if gap is None:
        return rows, queries
    points = Mixture.of(scaled(slice(None)), np.ones(len(scales)))
    found = engine.nearest(points, points.centres[point_of[queries]], LARGEST_GROUP + 1)
    surroundings = around(queries, found.rows[:, 0], found.squared_distances[:, 0])
    leaders = firsts[_leaders(surroundings, gap, len(firsts))]
    return _moved(rows, leaders[point_of], queries)


def _nearest_to_a_few(
    scaled: Callable[[Indices | slice], Floats], n_points: int, probes: Indices, threads: int
) -> tuple[Indices, Floats]:
    """And the squared distances, in order. For so few, the engine's tree and its compiling would not pay."""
    at_probes = scaled(probes)

    def among(block: slice) -> tuple[Indices, Floats]:
        points = scaled(block)
        remoteness = np.einsum("ri,ri->r", points, points) / 2 - at_probes @ points.T
        count = min(LARGEST_GROUP + 1, len(points))
        found = remoteness.argpartition(count - 1)[:, :count]
        squares = [((points[own] - at_probes) ** 2).sum(axis=1) for own in found.T]
        return block.start + found, np.column_stack(squares)

    found, squares = map(np.hstack, zip(*map_slices(among, n_points, _ROWS_AT_ONCE, threads), strict=True))
    best = squares.argsort(kind="stable")[:, : LARGEST_GROUP + 1]
    return np.take_along_axis(found, best, axis=1), np.take_along_axis(squares, best, axis=1)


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
