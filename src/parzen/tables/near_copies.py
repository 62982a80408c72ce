"""Finds copies that differ slightly: a rounded export, or repeated readings of one sample.

Like exact copies, they would predict each other and teach a search that the best width is nearly zero.
"""

import numpy as np

from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.tables import statistics
from parzen.tables.rows import Rows

_LARGEST_GROUP, _PROBES = 8, 200
_GAPS = (4.0, 10.0, 100.0)  # how many times further the next row must be than a group's furthest
_CLOSE = 0.15  # the most that copies differ, in standard deviations of a typical measured column
_FEWEST_GROUPS = 30  # fewer are clusters


def with_near_copies_merged(rows: Rows, queries: Indices, engine: Engine) -> tuple[Rows, Indices]:
    """The rows with each query's near copies moved onto one point, and the queries' places among them.

    Nothing moves unless tight groups are commoner than chance allows.
    """
    low, high = rows.points.min(axis=0), rows.points.max(axis=0)
    is_measured = ((rows.points > low) & (rows.points < high)).any(axis=0)
    if not is_measured.any() or len(rows.points) < 2 * _FEWEST_GROUPS:
        return rows, queries
    spreads = np.where(is_measured, statistics.std(rows.points, rows.weights), high - low)
    _, firsts, cell_of = np.unique(rows.cells, return_index=True, return_inverse=True)
    cells = Mixture.of(rows.points[firsts], 1 / np.where(spreads > 1e-300, spreads, 1.0))
    # A class that is one tight cluster is not a set of copies.
    most = np.minimum(len(firsts) // _FEWEST_GROUPS, np.diff(rows.starts)[rows.labels] // 4)

    def groups(among: Indices) -> tuple[Indices, Floats, Floats]:
        """The nearest cells, the query's own first; their distances, infinite where a group cannot end; the gaps."""
        found = engine.nearest(cells, rows.points[among], _LARGEST_GROUP + 1)
        distances = np.sqrt(found.squared_distances[:, 0])
        inner, is_small = distances[:, :-1], np.arange(_LARGEST_GROUP) < most[among, None]
        inner = np.where((inner > 0) & (inner < _CLOSE * np.sqrt(is_measured.sum())) & is_small, inner, np.inf)
        return found.rows[:, 0, :-1], inner, distances[:, 1:] / inner

    # Even rows on a line, the likeliest to bunch, show a gap of g only 1 / (g - 1) of the time.
    widest = groups(queries[:: max(1, len(queries) // _PROBES)])[2].max(axis=1)
    telling = [gap for gap in _GAPS if np.mean(widest > gap) > 1 / (gap - 1) + 1.5 / np.sqrt(len(widest))]
    if not telling:
        return rows, queries
    nearest, distances, gaps = groups(queries)
    # In the crowded middle of a table the gaps close up, but copies are still the usual distance apart.
    ends = (gaps > telling[0]) | (distances < 2 * np.median(distances[gaps > telling[0]]))
    is_member = np.logical_or.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    leaders, lowest = np.arange(len(firsts)), np.where(is_member, nearest, len(firsts)).min(axis=1)
    np.minimum.at(leaders, nearest[is_member], lowest.repeat(is_member.sum(axis=1)))
    given = rows.merged_into
    points = cells.centres[leaders[cell_of[given]]]
    merged = Rows.of(points, rows.given_weights, rows.labels[given], rows.n_classes, rows.given_targets)
    places = np.empty(len(rows.points) + 1, np.intp)
    places[given] = merged.merged_into
    return merged, places[queries]
