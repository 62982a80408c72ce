"""The spaces in which a density's mixtures are fitted, from what is known or stated of each column."""

from typing import NamedTuple

import numpy as np

from parzen.density import axes as scales
from parzen.density.axis import Axis
from parzen.density.draws import Draws, unrounded
from parzen.density.em import flat_directions
from parzen.density.space import Levels, Space
from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.tables import statistics
from parzen.tables.encoding import Encoding, Part
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema

_MOST_SLOTS = 256
_CONSTANT_STEP = 1e-3  # of the value
_ARCS = 72
_WIDEST_FOR_PLANES = 1000


class Stated(NamedTuple):
    """What the user says of a density's stored columns."""

    bounds: dict[int, tuple[float, float]]
    periods: dict[int, float]


def spaces_of(rows: Rows, draws: Draws, stated: Stated, rng: np.random.Generator) -> tuple[list[Space], Floats]:
    """And the draws' points, unrounded.

    The first space has every number as normal scores. The second only bends them, which keeps curves smooth, and
    the third leaves them straight. An edge needs normal scores in all. But columns that add up to another stay
    straight in the second, since any warp would bend their plane.
    """
    sources = np.flatnonzero([column.kind != "category" for column in rows.schema.used])
    check_bounds(rows.points, rows.schema, stated)
    points, by_column = draws.points.copy(), []
    for source in sources.tolist():
        column = _column(rows, source, stated)
        points[:, source] = _softly_cut(unrounded(points[:, source], column, rng), column, rng)
        by_column.append(_scales(column, points[:, source], draws.counts * draws.worth))
    in_plane, levels = _in_planes(points[:, sources]), _levels(rows)
    chosen = []
    for source, is_in_plane, (straight, bent, normal) in zip(sources.tolist(), in_plane, by_column, strict=True):
        if source in stated.bounds or (scales.edges_of(normal).any() and not is_in_plane):
            straight = bent = normal
        chosen.append((normal, straight if is_in_plane else normal if in_plane.any() else bent, straight))
    distinct = dict.fromkeys(zip(*chosen, strict=True)) or [()]
    return [Space(sources, axes, levels) for axes in distinct], points


def check_bounds(points: Floats, schema: Schema, stated: Stated) -> None:
    for source, (low, high) in stated.bounds.items():
        values = points[:, source]
        if len(outside := values[(values < low) | (values > high)]):
            cause = f"holds {outside[0]:.10g}, which is outside its bounds"
            raise InputError(cause, "Correct it, or widen them", column=schema.used[source].name)


def _column(rows: Rows, source: int, stated: Stated) -> Axis:
    """Its step, and its period or bounds. A measurement that is never negative has an edge at zero."""
    column, is_present = rows.schema.used[source], ~np.isnan(rows.points[:, source])
    values, period = rows.points[is_present, source], stated.periods.get(source, 0.0)
    if not len(values):  # in a cluster's sample
        return Axis(column.fill, abs(column.fill) or 1.0, 0.0)
    has_edge = column.kind == "number" and values.min() >= 0 and not period
    bounds = np.array(stated.bounds.get(source, (0 if has_edge else -np.inf, np.inf)), float)
    step = statistics.rounding_step(values % period if period else values) or _CONSTANT_STEP * (abs(values[0]) or 1.0)
    centre = _opposite_the_emptiest_arc(values, rows.weights[is_present], period) if period else float(values[0])
    return Axis(centre, step, min(step, np.ptp(bounds), period or np.inf), bounds=bounds, period=period)


def _softly_cut(values: Floats, column: Axis, rng: np.random.Generator) -> Floats:
    """An angle near the cut falls on either side by chance, since Gaussians cannot follow a cliff."""
    shifts = column.period / 12 * rng.normal(size=len(values)) if column.period else 0
    return column.unwrapped(values + shifts) - shifts


def _opposite_the_emptiest_arc(values: Floats, weights: Floats, period: float) -> float:
    counts = np.bincount((values / period % 1 * _ARCS + 1e-6).astype(np.intp) % _ARCS, weights, _ARCS)
    turns = 2 * np.pi * np.arange(_ARCS) / _ARCS
    smoothed = np.exp(8 * np.cos(turns[:, None] - turns)) @ counts
    return float(((smoothed / smoothed.max()).round(9).argmin() / _ARCS + 0.5) % 1 * period)


def _scales(column: Axis, values: Floats, counts: Floats) -> tuple[Axis, Axis, Axis]:
    is_present = ~np.isnan(values)
    if not is_present.any():
        return column, column, column
    values, counts = values[is_present], counts[is_present]
    straight = scales.straight(column, values, counts)
    if column.period or len(values) < scales.FEWEST_VALUES:
        return straight, straight, straight
    bent = scales.bent(straight, values, counts)
    return straight, bent, scales.as_normal_scores(bent, values, counts)


def _in_planes(values: Floats) -> np.ndarray:
    complete = values[~np.isnan(values).any(axis=1)]
    if not 1 < values.shape[1] <= min(len(complete) / 3, _WIDEST_FOR_PLANES):
        return np.zeros(values.shape[1], bool)
    scores = (complete - complete.mean(axis=0)) / np.maximum(statistics.std(complete, np.ones(len(complete))), 1e-300)
    return (flat_directions(scores.T @ scores / len(scores))[1] ** 2).sum(axis=1) > 1e-3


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
    counts = np.bincount(codes[is_present].astype(np.intp) % (n_levels + 1), weights[is_present], n_levels + 1) + 0.5
    common: Indices = np.sort(np.argsort(-counts[:-1].round(6), kind="stable")[:_MOST_SLOTS])
    slots = np.full(n_levels + 1, len(common))
    slots[common] = np.arange(len(common))
    return slots.astype(float), np.log(counts / np.bincount(slots, counts)[slots])
