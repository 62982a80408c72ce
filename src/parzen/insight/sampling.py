"""Draws stored points from a density: whole ones, perhaps with some values given, or only the gaps of some."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parzen.chunking import VALUES_AT_ONCE
from parzen.density.interface import PlainMixture
from parzen.density.parts import Parts, drawn_from, log_total
from parzen.density.space import Seen, Space
from parzen.density.stack import DensityStack
from parzen.engine import Floats, Indices
from parzen.insight.likeness import likeness_of
from parzen.insight.rules import rules_of
from parzen.memo import once_per_model

_REDRAWS = 20
_HOPELESS = 0.9  # if so large a share of the draws is refused, as in a wide table, they are mended at once
_DRAWS_AT_ONCE = 50_000
_MOST_TRIALS, _FEWEST_TRIALS = 20_000, 2000  # draws that show where to cut a column into its small set of values


class Given(NamedTuple):
    """Each is (columns,) for all draws, or (draws, columns)."""

    values: Floats  # NaN for a gap, and for a value that is to be drawn
    is_free: np.ndarray


class _Drawn(NamedTuple):
    points: Floats  # unrounded, and without gaps
    has_gap: np.ndarray


def sample_numbers(stack: DensityStack, count: int, rng: np.random.Generator) -> Floats:
    """Unrounded, and without gaps."""
    given = _nothing_given(stack)
    low, high = _limits(stack, given.values[None])
    draw = _sampler(stack, given, rng)
    points = np.empty((count, len(given.values)))
    waiting = np.arange(count)
    for _ in range(_REDRAWS):  # a little of the density lies beyond the bounds
        points[waiting] = draw(waiting).points
        waiting = np.flatnonzero(((points < low) | (points > high)).any(axis=1))
        if not len(waiting):
            break
    points = points.clip(low, high)
    for source, numbers in likeness_of(stack).numbers.items():
        points[:, source] = numbers.wrapped(points[:, source])
    return points


def sample_rows(stack: DensityStack, count: int, given: Given, rng: np.random.Generator) -> Floats:
    """They have gaps as often as the training rows."""
    for_each = Given(*(np.tile(field, (count, 1)) for field in given))
    return _like_training(stack, _sampler(stack, given, rng), for_each, rng)


def drawn_gaps(stack: DensityStack, points: Floats, rng: np.random.Generator) -> Floats:
    """With each point's gaps drawn together, from the mixtures given its values."""
    places = np.flatnonzero(np.isnan(points).any(axis=1))
    gappy = points[places]
    step = VALUES_AT_ONCE // sum(len(expert.parts.weights) for expert in stack.mixtures[1]) + 1

    def draw(waiting: Indices) -> _Drawn:
        found = [_completed(stack, gappy[some], rng) for some in np.split(waiting, range(step, len(waiting), step))]
        return _Drawn(np.concatenate(found), np.zeros((len(waiting), points.shape[1]), bool))

    filled = points.copy()
    filled[places] = _like_training(stack, draw, Given(gappy, np.isnan(gappy)), rng)
    return filled


def _like_training(
    stack: DensityStack, draw: Callable[[Indices], _Drawn], given: Given, rng: np.random.Generator
) -> Floats:
    """Rounded as in training. One that passes the limits or breaks a rule is drawn again, and at last mended."""
    rules = rules_of(stack)
    cuts = _cuts(stack)
    low, high = _limits(stack, given.values)
    is_limited = given.is_free.copy()
    is_limited[:, list(cuts)] = False

    points = given.values.copy()
    waiting = np.arange(len(points))
    for _ in range(_REDRAWS):
        if not len(waiting):
            break
        drawn, has_gap = draw(waiting)
        is_free = given.is_free[waiting]
        is_outside = ((drawn < low[waiting]) | (drawn > high[waiting])) & is_limited[waiting]
        drawn = _rounded(stack, drawn.clip(low[waiting], high[waiting]), cuts)
        drawn[has_gap] = np.nan
        drawn = np.where(is_free, drawn, given.values[waiting])
        rules.follow(drawn, is_free)
        points[waiting] = drawn
        is_refused = is_outside.any(axis=1) | rules.are_broken(drawn, is_free)
        if is_refused.sum() > _HOPELESS * (len(waiting) + 1):
            break
        waiting = waiting[is_refused]
    rules.mend(points, given.is_free, rng)
    return points


def _rounded(stack: DensityStack, points: Floats, cuts: dict[int, Floats]) -> Floats:
    """In place."""
    for source, numbers in likeness_of(stack).numbers.items():
        values = points[:, source]
        if source in cuts:
            points[:, source] = numbers.members[np.searchsorted(cuts[source], numbers.among_members(values))]
        else:
            points[:, source] = numbers.rounded(values)
    return points


@once_per_model
def _cuts(stack: DensityStack) -> dict[int, Floats]:
    """For each column that is a small set: where to cut its draws, so that each member gets its share of them."""
    sets = {source: numbers for source, numbers in likeness_of(stack).numbers.items() if len(numbers.members)}
    if not sets:
        return {}
    count = int(np.clip(VALUES_AT_ONCE // stack.schema.width, _FEWEST_TRIALS, _MOST_TRIALS))
    trials = _sampler(stack, _nothing_given(stack), stack.rng())(np.arange(count))
    cuts = {}
    for source, numbers in sets.items():
        is_present = ~trials.has_gap[:, source]
        values = trials.points[is_present if is_present.any() else slice(None), source]
        cuts[source] = np.quantile(numbers.among_members(values), np.cumsum(numbers.shares)[:-1].clip(0, 1))
    return cuts


def _nothing_given(stack: DensityStack) -> Given:
    return Given(np.full(stack.schema.width, np.nan), np.ones(stack.schema.width, bool))


def _limits(stack: DensityStack, given: Floats) -> Floats:
    """(2, points, columns). A given value that lies beyond its own may take the others with it, up to their bounds."""
    bounds, usual = np.tile([[-np.inf], [np.inf]], (2, 1, given.shape[1]))
    for source, numbers in likeness_of(stack).numbers.items():
        bounds[:, source] = numbers.axis.bounds
        usual[:, source] = numbers.limits
    is_unusual = ((given < usual[0]) | (given > usual[1])).any(axis=1, keepdims=True)
    return np.where(is_unusual, bounds[:, None], usual[:, None])


def _sampler(stack: DensityStack, given: Given, rng: np.random.Generator) -> Callable[[Indices], _Drawn]:
    """It makes a draw for each of some places."""
    plain = [expert.as_mixture(stack.rows) for expert in stack.experts]
    choices = [(each, seen) for each in plain for seen in _images(each.space, given)]
    logs = [_log_chances(*choice) for choice in choices]
    log_weights = np.log(np.repeat(stack.weights, len(choices) // len(plain)))
    totals = log_weights + [log_total(each[:, None])[0] for each in logs]
    width = len(given.values)

    def draw(places: Indices) -> _Drawn:
        points = np.empty((len(places), width))
        has_gap = np.zeros(points.shape, bool)
        chosen = _drawn(totals, len(places), rng)
        for at in np.unique(chosen):
            own = np.flatnonzero(chosen == at)
            for some in np.array_split(own, len(own) // _DRAWS_AT_ONCE + 1):
                centres = _drawn(logs[at], len(some), rng)
                points[some], has_gap[some] = _around_centres(choices[at], centres, width, rng)
        return _Drawn(points, has_gap)

    return draw


def _images(space: Space, given: Given) -> list[Seen]:
    """Whether a column has a gap is looked at only where the column is given."""
    levels = space.levels
    is_open = given.is_free[levels.slots.sources]
    images = space.images(given.values[None], with_gaps=True)
    return [seen._replace(slots=np.where(is_open, levels.count, seen.slots)) for seen in images]


def _completed(stack: DensityStack, points: Floats, rng: np.random.Generator) -> Floats:
    weights, experts = stack.mixtures
    choices, logs = [], []
    for weight, expert in zip(weights, experts, strict=True):
        for seen in expert.space.images(points):
            choices.append((expert, seen))
            logs.append(expert.parts.log_joints(seen) + seen.log_factors + np.log(weight))
    chosen = _drawn_for_each(np.array([log_total(each) for each in logs]), rng)

    completed = np.empty(points.shape)
    for at in np.unique(chosen):
        expert, seen = choices[at]
        is_own = chosen == at
        parts = _drawn_for_each(logs[at][:, is_own], rng)
        scores = expert.parts.filled(seen.scores[is_own], parts, rng)
        completed[is_own] = _from_scores(expert.space, expert.parts, parts, scores, points.shape[1], rng).points
    return completed


def _drawn_for_each(logs: Floats, rng: np.random.Generator) -> Indices:
    """One place down each column."""
    return drawn_from(np.exp(logs - logs.max(axis=0)).T, rng)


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


def _around_centres(choice: tuple[PlainMixture, Seen], chosen: Indices, width: int, rng: np.random.Generator) -> _Drawn:
    (space, parts, centres), given = choice
    present = ~np.isnan(given.scores[0])
    own = centres.parts[chosen]
    scores = centres.scores[chosen]
    for part in np.unique(own):
        is_own = own == part
        scores[is_own] = _around(parts, part, scores[is_own], given.scores[0], present, rng)
    return _from_scores(space, parts, own, scores, width, rng)


def _from_scores(
    space: Space, parts: Parts, own: Indices, scores: Floats, width: int, rng: np.random.Generator
) -> _Drawn:
    """With the levels and gaps drawn from each one's `own` part."""
    points = np.zeros((len(own), width))
    has_gap = np.zeros((len(own), width), bool)
    for axis, source, each in zip(space.axes, space.sources, scores.T, strict=True):
        points[:, source] = axis.inverse(each)

    levels = space.levels
    for variable, source in enumerate(levels.slots.sources):
        chances = parts.chances[:, levels.slots_in(variable)]
        if variable >= levels.n_categories:
            has_gap[:, source] = rng.random(len(own)) < chances[own, 1]
            continue
        slots, log_shares = levels.of_levels(variable)
        for part in np.unique(own):
            is_own = own == part
            points[is_own, source] = _drawn(np.log(chances[part, slots]) + log_shares, is_own.sum(), rng)
    return _Drawn(points, has_gap)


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
