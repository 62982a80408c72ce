"""Fits the spaces in which a density's mixtures grow: an axis for each number, and slots for the levels and gaps.

It goes by the draws, and by the bounds and periods that the user states.
"""

from typing import NamedTuple

import numpy as np

from parzen.density.axis import FEWEST_VALUES, Axis, as_normal_scores, bent, edges_of, straight
from parzen.density.draws import Draws, unrounded
from parzen.density.em import flat_directions
from parzen.density.space import Levels, Space
from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.tables import statistics
from parzen.tables.encoding import Encoding, Part
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema

_MOST_SLOTS = 256  # for one category, since every part holds a chance for each
_CONSTANT_STEP = 1e-3  # of the value: a constant column has no step of its own, and a density needs some width
_ARCS = 72  # into which a circle is divided to find its emptiest place
_WIDEST_FOR_PLANES = 1000  # finding them costs the cube of the width


class Stated(NamedTuple):
    """What the user says of a density's stored columns."""

    bounds: dict[int, tuple[float, float]]
    periods: dict[int, float]


class _Scales(NamedTuple):
    """Of one column."""

    straight: Axis
    bent: Axis
    normal: Axis


def spaces_of(rows: Rows, draws: Draws, stated: Stated, rng: np.random.Generator) -> tuple[list[Space], Floats]:
    """And the draws' points, unrounded.

    The first space has every number as normal scores. The second only bends them, which keeps curves smooth, and
    the third leaves them straight. An edge needs normal scores in all. But columns that add up to another stay
    straight in the second, since any warp would bend their plane.
    """
    sources = np.flatnonzero([column.kind != "category" for column in rows.schema.used])
    check_bounds(rows.points, rows.schema, stated)

    points = draws.points.copy()
    by_column = []
    for source in sources.tolist():
        column = _column(rows, source, stated)
        values = unrounded(points[:, source], column, rng)
        points[:, source] = _softly_cut(values, column, rng)
        by_column.append(_scales(column, points[:, source], draws.counts * draws.independent_share))

    in_plane = _in_planes(points[:, sources])
    first, second, third = [], [], []
    for source, is_in_plane, scales in zip(sources.tolist(), in_plane, by_column, strict=True):
        if source in stated.bounds or (edges_of(scales.normal).any() and not is_in_plane):
            scales = _Scales(scales.normal, scales.normal, scales.normal)
        first.append(scales.normal)
        if is_in_plane:
            second.append(scales.straight)
        elif in_plane.any():
            second.append(scales.normal)
        else:
            second.append(scales.bent)
        third.append(scales.straight)

    levels = _levels(rows)
    distinct = dict.fromkeys(tuple(axes) for axes in (first, second, third))
    return [Space(sources, axes, levels) for axes in distinct], points


def check_bounds(points: Floats, schema: Schema, stated: Stated) -> None:
    for source, (low, high) in stated.bounds.items():
        values = points[:, source]
        outside = values[(values < low) | (values > high)]
        if len(outside):
            cause = f"holds {outside[0]:.10g}, which is outside its bounds"
            raise InputError(cause, "Correct it, or widen them", column=schema.used[source].name)


def _column(rows: Rows, source: int, stated: Stated) -> Axis:
    """Its step, and its period or bounds. A measurement that is never negative has an edge at zero."""
    column = rows.schema.used[source]
    is_present = ~np.isnan(rows.points[:, source])
    values = rows.points[is_present, source]
    period = stated.periods.get(source, 0.0)
    if not len(values):  # in a cluster's sample
        return Axis(column.fill, abs(column.fill) or 1.0, 0.0)

    has_edge = column.kind == "number" and values.min() >= 0 and not period
    unstated = 0 if has_edge else -np.inf, np.inf
    bounds = np.array(stated.bounds.get(source, unstated), float)

    step = statistics.rounding_step(values % period if period else values)
    if not step:
        step = _CONSTANT_STEP * (abs(values[0]) or 1.0)
    centre = _opposite_the_emptiest_arc(values, rows.weights[is_present], period) if period else float(values[0])
    return Axis(centre, step, min(step, np.ptp(bounds), period or np.inf), bounds=bounds, period=period)


def _softly_cut(values: Floats, column: Axis, rng: np.random.Generator) -> Floats:
    """An angle near the cut falls on either side by chance, since Gaussians cannot follow a cliff."""
    shifts = column.period / 12 * rng.normal(size=len(values)) if column.period else 0
    return column.unwrapped(values + shifts) - shifts


def _opposite_the_emptiest_arc(values: Floats, weights: Floats, period: float) -> float:
    arcs = (values / period % 1 * _ARCS + 1e-6).astype(np.intp) % _ARCS
    counts = np.bincount(arcs, weights, _ARCS)
    turns = 2 * np.pi * np.arange(_ARCS) / _ARCS
    smoothed = np.exp(8 * np.cos(turns[:, None] - turns)) @ counts
    emptiest = (smoothed / smoothed.max()).round(9).argmin()
    return float((emptiest / _ARCS + 0.5) % 1 * period)


def _scales(column: Axis, values: Floats, counts: Floats) -> _Scales:
    is_present = ~np.isnan(values)
    if not is_present.any():
        return _Scales(column, column, column)
    values = values[is_present]
    counts = counts[is_present]

    straight_axis = straight(column, values, counts)
    if column.period or len(values) < FEWEST_VALUES:
        return _Scales(straight_axis, straight_axis, straight_axis)
    bent_axis = bent(straight_axis, values, counts)
    return _Scales(straight_axis, bent_axis, as_normal_scores(bent_axis, values, counts))


def _in_planes(values: Floats) -> np.ndarray:
    """Whether each column is nearly a linear function of the others."""
    complete = values[~np.isnan(values).any(axis=1)]
    if not 1 < values.shape[1] <= min(len(complete) / 3, _WIDEST_FOR_PLANES):
        return np.zeros(values.shape[1], bool)
    spreads = statistics.std(complete, np.ones(len(complete)))
    scores = (complete - complete.mean(axis=0)) / np.maximum(spreads, 1e-300)
    _, directions = flat_directions(scores.T @ scores / len(scores))
    return (directions**2).sum(axis=1) > 1e-3


def _levels(rows: Rows) -> Levels:
    slots, shares, sizes = [], [], []
    for source, column in enumerate(rows.schema.used):
        if column.kind == "category":
            table, log_shares = _slots(rows.points[:, source], rows.weights, len(column.levels))
            slots.append(Part(source, [table[:-1]], [-1.0], table[-1:]))
            shares.append(Part(source, [log_shares[:-1]], [0.0], log_shares[-1:]))
            sizes.append(int(table[-1]) + 1)
    for source in np.flatnonzero([column.has_gaps for column in rows.schema.used]).tolist():
        slots.append(Part(source, [np.empty(0)], [1.0], [0.0]))
        sizes.append(2)
    return Levels(Encoding.of(slots), Encoding.of(shares), np.cumsum([0, *sizes]))


def _slots(codes: Floats, weights: Floats, n_levels: int) -> tuple[Floats, Floats]:
    """Each level's slot and its log share of that, and last those of a level that was never seen."""
    is_present = ~np.isnan(codes)
    places = codes[is_present].astype(np.intp) % (n_levels + 1)  # any other level comes last
    counts = np.bincount(places, weights[is_present], n_levels + 1) + 0.5  # so that none is ruled out
    commonest_first = np.argsort(-counts[:-1].round(6), kind="stable")
    common: Indices = np.sort(commonest_first[:_MOST_SLOTS])

    slots = np.full(n_levels + 1, len(common))
    slots[common] = np.arange(len(common))
    return slots.astype(float), np.log(counts / np.bincount(slots, counts)[slots])
