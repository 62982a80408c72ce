"""Draws stored points from a density, perhaps with some of their values given."""

import numpy as np

from parzen.density.axis import Axis
from parzen.density.interface import PlainMixture
from parzen.density.parts import Parts, log_total
from parzen.density.space import Levels, Seen, Space
from parzen.density.stack import DensityStack
from parzen.engine import Floats, Indices
from parzen.insight.spikes import Spikes
from parzen.tables import statistics
from parzen.tables.rows import Rows

_REDRAWS = 20
_SHORT_TABLE = 10  # rows
_DRAWS_AT_ONCE = 50_000


def sample_points(stack: DensityStack, count: int, given: Floats, rng: np.random.Generator, as_rows: bool) -> Floats:
    """`given` is a point, with NaN for each value that is to be drawn.

    Those drawn `as_rows` are rounded as the training rows were, and have gaps as often.
    """
    plain = [expert.as_mixture(stack.rows) for expert in stack.experts]
    choices = [(each, seen) for each in plain for seen in each.space.images(given[None])]
    logs = [_log_chances(*choice) for choice in choices]
    log_weights = np.log(np.repeat(stack.weights, len(choices) // len(plain)))
    totals = log_weights + [log_total(each[:, None])[0] for each in logs]

    space = plain[0].space
    bounds = _limits(stack, space, given)
    is_free = np.isnan(given)
    points = np.empty((count, len(given)))
    has_gap = np.zeros(points.shape, bool)
    waiting = np.arange(count)
    for _ in range(_REDRAWS):  # a little of the density lies beyond the bounds
        chosen = _drawn(totals, len(waiting), rng)
        for at in np.unique(chosen):
            own = waiting[chosen == at]
            for some in np.array_split(own, len(own) // _DRAWS_AT_ONCE + 1):
                centres = _drawn(logs[at], len(some), rng)
                points[some], has_gap[some] = _points(choices[at], centres, len(given), rng)
        is_outside = (points < bounds[:, 0]) | (points > bounds[:, 1])
        waiting = np.flatnonzero((is_outside & is_free).any(axis=1))
        if not len(waiting):
            break

    for axis, source in zip(space.axes, space.sources, strict=True):
        values = points[:, source].clip(*bounds[source])
        points[:, source] = _like_training(values, stack.rows, source, axis, as_rows)
    if as_rows:
        points[has_gap] = np.nan
    return np.where(is_free, points, given)


def _limits(stack: DensityStack, space: Space, given: Floats) -> Floats:
    """(columns, 2): the bounds; and half the training range beyond it, since the safe far tails make absurd rows.

    A short table has shown less of its range. A given value that lies farther out may take the others with it.
    """
    bounds, usual = np.tile([-np.inf, np.inf], (2, len(given), 1))
    points = stack.rows.points
    reach = max(0.5, _SHORT_TABLE / len(points))
    for axis, source in zip(space.axes, space.sources, strict=True):
        bounds[source] = axis.bounds
        low = np.fmin.reduce(points[:, source])
        high = np.fmax.reduce(points[:, source])
        if axis.period or not stack.is_learned or np.isnan(low):
            continue
        is_finely_measured = high - low > len(points) * axis.step
        margin = (reach if is_finely_measured else 0.5) * (high - low) + axis.step
        usual[source, 0] = max(low - margin, axis.bounds[0])
        usual[source, 1] = min(high + margin, axis.bounds[1])
    is_unusual = (given < usual[:, 0]) | (given > usual[:, 1])
    return bounds if is_unusual.any() else usual


def _drawn(logs: Floats, count: int, rng: np.random.Generator) -> Indices:
    below = np.cumsum(np.exp(logs - logs.max()))
    return np.searchsorted(below[:-1], rng.random(count) * below[-1], side="right")


def _log_chances(plain: PlainMixture, given: Seen) -> Floats:
    """Of each centre, together with the given values."""
    _, parts, centres = plain
    present = np.flatnonzero(~np.isnan(given.scores[0]))
    logs = np.log(centres.weights / centres.weights.sum()) + given.log_factors
    logs += parts.log_chances_of(given.slots)[centres.parts, 0]
    offsets = given.scores[:, present] - centres.scores[:, present]
    for block in parts.keeping(present, np.empty(0, np.intp)).blocks:
        for part in np.unique(centres.parts):
            is_own = centres.parts == part
            whitened = offsets[is_own][:, block.columns] @ block.whiteners[part].T
            logs[is_own] += block.log_peaks[part] - (whitened**2).sum(axis=1) / 2
    return logs


def _points(
    choice: tuple[PlainMixture, Seen], chosen: Indices, width: int, rng: np.random.Generator
) -> tuple[Floats, np.ndarray]:
    """From these centres, and where they have gaps."""
    (space, parts, centres), given = choice
    present = ~np.isnan(given.scores[0])
    own = centres.parts[chosen]
    scores = centres.scores[chosen]
    for part in np.unique(own):
        is_own = own == part
        scores[is_own] = _around(parts, part, scores[is_own], given.scores[0], present, rng)

    points = np.zeros((len(chosen), width))
    has_gap = np.zeros((len(chosen), width), bool)
    for axis, source, each in zip(space.axes, space.sources, scores.T, strict=True):
        points[:, source] = axis.inverse(each)

    levels = space.levels
    for variable, source in enumerate(levels.slots.sources):
        for part in np.unique(own):
            is_own = own == part
            chances = parts.chances[part, levels.starts[variable] : levels.starts[variable + 1]]
            if variable < levels.n_categories:
                points[is_own, source] = _drawn(_by_level(levels, variable, chances), is_own.sum(), rng)
            else:
                has_gap[is_own, source] = rng.random(is_own.sum()) < chances[1]
    return points, has_gap


def _around(
    parts: Parts, part: int, centres: Floats, given: Floats, present: np.ndarray, rng: np.random.Generator
) -> Floats:
    """Matheron's rule: a free draw x, plus C_(all, given) C_(given, given)^-1 (given - x)."""
    for block in parts.blocks:
        covariance = block.covariances[part]
        known = present[block.columns]
        noise = rng.normal(size=(len(centres), len(known)))
        free = centres[:, block.columns] + noise @ np.linalg.cholesky(covariance).T
        slopes = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known])
        centres[:, block.columns] = free + (given[block.columns] - free)[:, known] @ slopes
    return centres


def _by_level(levels: Levels, variable: int, chances: Floats) -> Floats:
    """The log chance of each known level."""
    only = np.array([variable])
    slots = levels.slots.keeping(only).tables.astype(np.intp)
    log_shares = levels.log_shares.keeping(only).tables
    return np.log(chances[slots.clip(0, len(chances) - 1)]) + log_shares


def _like_training(values: Floats, rows: Rows, source: int, axis: Axis, is_rounded: bool) -> Floats:
    """Within the period. Rounded, a column of one or two values keeps to them."""
    distinct = np.unique(rows.points[~np.isnan(rows.points[:, source]), source])
    if not len(distinct):
        return values
    if is_rounded and len(distinct) <= 2:
        return np.where(values > distinct.mean(), distinct[-1], distinct[0])
    if is_rounded:
        spikes = Spikes.of(rows, source, axis.step).nearest(values)
        lattice = statistics.lattice(distinct)
        if lattice is not None:
            values = lattice.nearest(values, *axis.bounds)
        values = np.where(np.isnan(spikes), values, spikes)
    if not axis.period:
        return values
    start = 0.0 if distinct[0] >= 0 else -axis.period / 2
    values = values - axis.period * np.floor((values - start) / axis.period)
    ends_on_the_period = distinct[0] > start and distinct[-1] == start + axis.period  # as months do
    return np.where(ends_on_the_period & (values == start), start + axis.period, values)
