"""Which cells make a row odd to a learned density, and what it expected in them.

A value's *fit* under a Gaussian is exp(-z^2 / 2), and a level's is its chance over the likeliest level's. Its surprise
is minus the log of that fit, averaged over a mixture's parts, so it depends on no unit or skew. A cell's effect is a
weighted mean of two surprises: at the value by itself, and given the row's other cells.
"""

from typing import NamedTuple, Self

import numpy as np

from parzen.chunking import VALUES_AT_ONCE
from parzen.density.cellwise import Cellwise, seen_in
from parzen.density.crowds import log_shares_kept
from parzen.density.parts import Parts, log_total
from parzen.density.space import Space
from parzen.density.stack import DensityStack
from parzen.engine import Engine, Floats, Indices
from parzen.insight.likeness import likeness_of
from parzen.insight.outliers import scaled_views
from parzen.model.grouping import concatenated

# In nats. A cell with a larger effect is not used to judge the others. The second is for a row in a crowd.
_SUSPECT, _SUSPECT_IN_A_CROWD = 8.0, 1.5
_MOST_SUSPECTS = 8
_ALONE, _ALONE_IN_A_CROWD = 0.2, 0.5  # the share in an effect of the value by itself


class Reasons(NamedTuple):
    """Each is (rows, reasons), with the largest effect first."""

    columns: Indices  # among the stored ones
    expected: Floats  # stored values
    effects: Floats


class _Judge(NamedTuple):
    """One expert's mixtures that have not seen some points."""

    weight: float
    space: Space
    parts: Parts
    log_shares: Floats  # (parts, points): of each part that counts, which is all of it but for a point in a crowd

    def without_crowds(self, points: Floats, is_in_one: np.ndarray) -> Self:
        log_joints = self.parts.log_joints(seen_in(self.space, points))
        return self._replace(log_shares=np.where(is_in_one, log_shares_kept(log_joints, self.parts.weights), 0))

    def only(self, points: Indices) -> Self:
        return self._replace(log_shares=self.log_shares[:, points])


def reasons(stack: DensityStack, engine: Engine, queries: Floats, count: int) -> Reasons:
    views, matched = scaled_views(stack, engine, queries)
    is_apart = views.as_one_of_a_crowd() > np.maximum(1.5 * views.in_mixtures, 1)
    weights, experts = stack.mixtures
    folds = experts[0].folds_of(matched.given)
    n_parts = sum(len(expert.without_fold(0).weights) for expert in experts)
    step = max(VALUES_AT_ONCE // (2 * n_parts * queries.shape[1]), 1)

    found = []
    for fold in np.unique(folds).tolist():
        places = np.flatnonzero(folds == fold)
        for some in np.split(places, range(step, len(places), step)):
            judges = []
            for weight, expert in zip(weights, experts, strict=True):
                parts = expert.without_fold(fold)
                judges.append(_Judge(weight, expert.space, parts, np.zeros((len(parts.weights), len(some)))))
            is_in_a_crowd = _is_in_a_crowd(judges, queries[some], is_apart[some])
            judges = [judge.without_crowds(queries[some], is_in_a_crowd) for judge in judges]
            found.append(_leading(stack, judges, queries[some], is_in_a_crowd, count))
    order = np.argsort(np.argsort(folds, kind="stable"))
    return Reasons(*(field[order] for field in concatenated(found)))


def _is_in_a_crowd(judges: list[_Judge], points: Floats, is_apart: np.ndarray) -> np.ndarray:
    """A point that lies apart, and yet surprises the mixtures in no cell, has others like it."""
    found = is_apart.copy()
    apart = np.flatnonzero(is_apart)
    if len(apart):
        surprises = _surprises([_log_fits_given_rest(judge.only(apart), points[apart]) for judge in judges])
        found[apart] = surprises.max(axis=1) < _SUSPECT
    return found


def _leading(
    stack: DensityStack, judges: list[_Judge], points: Floats, is_in_a_crowd: np.ndarray, count: int
) -> Reasons:
    """One wild cell makes its neighbours look wrong too, so the worst is blanked and the rest are judged again."""
    limits = np.where(is_in_a_crowd, _SUSPECT_IN_A_CROWD, _SUSPECT)
    shares = np.where(is_in_a_crowd, _ALONE_IN_A_CROWD, _ALONE)[:, None]
    alone = shares * _surprises([_log_fits_alone(judge, points) for judge in judges])
    trusted = points.copy()
    effects = np.zeros(points.shape)
    active = np.arange(len(points))
    for _ in range(_MOST_SUSPECTS):
        fits = [_log_fits_given_rest(judge.only(active), trusted[active]) for judge in judges]
        latest = alone[active] + (1 - shares[active]) * _surprises(fits)
        is_gap = np.isnan(trusted[active])
        effects[active] = np.where(is_gap, effects[active], latest)
        latest[is_gap] = 0
        has_suspect = latest.max(axis=1) > limits[active]
        active = active[has_suspect]
        if not len(active):
            break
        trusted[active, latest[has_suspect].argmax(axis=1)] = np.nan

    effects = np.where(np.isnan(points), _surprises_at_gaps(stack), effects)
    columns = np.argsort(-effects.round(9), axis=1, kind="stable")[:, :count]
    expected = _expected(stack, judges, trusted, columns)
    return Reasons(columns, expected, np.take_along_axis(effects, columns, axis=1))


def _surprises(log_fits: list[Floats]) -> Floats:
    """The middle expert's."""
    return np.maximum(-np.median(log_fits, axis=0), 0)


def _surprises_at_gaps(stack: DensityStack) -> Floats:
    """Minus the log of each column's share of gaps, over that of values."""
    rows = stack.rows
    n_gaps = likeness_of(stack).gap_weights + 0.5
    return np.maximum(np.log((rows.totals.sum() + 1 - n_gaps) / n_gaps), 0)


def _log_fits_alone(judge: _Judge, points: Floats) -> Floats:
    _, space, parts, log_shares = judge
    seen = seen_in(space, points)
    log_weights = np.log(parts.weights)[:, None] + log_shares
    standard = (seen.scores - parts.means[:, None]) / np.sqrt(parts.variances)[:, None]

    fits = np.zeros(points.shape)
    fits[:, space.sources] = _log_mean(-(standard**2) / 2, log_weights[:, :, None])
    for variable, source in enumerate(space.levels.log_shares.sources):
        fits[:, source] = _log_fits_of_levels(judge, variable, log_weights, points[:, source])
    return np.nan_to_num(fits)


def _log_fits_given_rest(judge: _Judge, points: Floats) -> Floats:
    _, space, parts, log_shares = judge
    cells = Cellwise.of(space, parts, points)

    fits = np.zeros(points.shape)
    fits[:, space.sources] = _log_mean(-(cells.standard**2) / 2, cells.without_numbers() + log_shares[:, :, None])
    for variable, source in enumerate(space.levels.log_shares.sources):
        log_weights = cells.without_level(parts, variable) + log_shares
        fits[:, source] = _log_fits_of_levels(judge, variable, log_weights, points[:, source])
    return np.nan_to_num(fits)


def _log_mean(logs: Floats, log_weights: Floats) -> Floats:
    return log_total(logs + log_weights) - log_total(log_weights)


def _log_fits_of_levels(judge: _Judge, variable: int, log_weights: Floats, codes: Floats) -> Floats:
    levels = judge.space.levels
    chances = _shares(log_weights).T @ judge.parts.chances[:, levels.slots_in(variable)]
    slots, log_shares = levels.of_codes(variable, codes)
    _, best_shares = levels.commonest(variable)
    own = chances[np.arange(len(codes)), slots.clip(0)]
    return np.log(own / (chances * best_shares).max(axis=1)) + log_shares


def _shares(logs: Floats) -> Floats:
    return np.exp(logs - log_total(logs))


def _expected(stack: DensityStack, judges: list[_Judge], trusted: Floats, columns: Indices) -> Floats:
    """The likeliest level; or the median of the parts' means, which outliers in the training table cannot pull."""
    by_judge = [Cellwise.of(judge.space, judge.parts, trusted) for judge in judges]
    without_numbers = [cells.without_numbers() for cells in by_judge]
    space = judges[0].space
    likeness = likeness_of(stack)
    expected = np.empty(trusted.shape)

    for at, source in enumerate(space.sources.tolist()):
        asking = np.flatnonzero((columns == source).any(axis=1))
        if not len(asking):
            continue
        medians, weights = [], []
        for judge, cells, logs in zip(judges, by_judge, without_numbers, strict=True):
            shares = _shares(logs[:, asking, at] + judge.log_shares[:, asking])
            medians.append(judge.space.axes[at].inverse(_medians(cells.means[:, asking, at], shares)))
            weights.append(np.full(len(asking), judge.weight))
        expected[asking, source] = likeness.numbers[source].plausible(_medians(np.array(medians), np.array(weights)))

    for variable, source in enumerate(space.levels.log_shares.sources):
        chances: Floats = np.zeros(1)
        for judge, cells in zip(judges, by_judge, strict=True):
            shares = _shares(cells.without_level(judge.parts, variable) + judge.log_shares)
            chances = chances + judge.weight * shares.T @ judge.parts.chances[:, space.levels.slots_in(variable)]
        codes, best_shares = space.levels.commonest(variable)
        expected[:, source] = codes[np.argmax(chances * best_shares, axis=1)]
    return np.take_along_axis(expected, columns, axis=1)


def _medians(values: Floats, weights: Floats) -> Floats:
    """Down the first axis."""
    order = np.argsort(values, axis=0)
    below = np.cumsum(np.take_along_axis(weights, order, axis=0), axis=0)
    middle = np.count_nonzero(below < below[-1] / 2, axis=0)
    points = np.arange(values.shape[1])
    return values[order[middle, points], points]
