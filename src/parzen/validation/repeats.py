"""Whether rows at the same point are copies of one observation, or separate ones that happen to agree.

Copies must leave together, or each predicts its twin and the best width is zero. Separate observations must
stay, or a table of a few categories has nothing to learn from. Leaving out too much only smooths a little
more than is best, so rows are separate only where chance explains both the match and how often it occurs.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parzen.engine import Floats, Indices
from parzen.tables.rows import Rows
from parzen.tables.statistics import ramp, rounding_step

_CHANCE = 0.05  # expected rows at a point, from which a match there is taken as chance
_SHORT_LIST = 4
_REPEATS = 1.0, 1.1  # given rows for each different one
_FRACTIONS = 0.01, 0.05  # the weights' mean distance from a whole number
_SURVEY_WEIGHTS = 5.0, 15.0
_FILLED = 0.25
_REPLICATED_SETTINGS = 30  # so few points, each with several targets, are an experiment's


class _Factor(NamedTuple):
    """One variable of the table."""

    codes: Indices  # (points,): its value at each, numbered from 0
    is_ordered: bool


def own_weights(rows: Rows) -> Floats:
    """For each distinct row, the weight of one observation if its point holds separate ones, and otherwise 0."""
    if rows.point_ids.max() + 1 == len(rows.weights) and (rows.weights == 1).all():
        return np.zeros(len(rows.weights))
    observations = _observations(rows)
    _, firsts, point_of = np.unique(rows.point_ids, return_index=True, return_inverse=True)
    counts = np.bincount(point_of, observations).astype(float)
    is_learned_density = rows.n_classes == 1 and not rows.given_targets.size and not rows.schema.numbers_only
    if is_learned_density and _fills_its_grid(rows, firsts):
        return rows.weights / observations
    # A town goes before its county. Short lists keep their order.
    finest_first = sorted(_factors(rows, firsts), key=lambda factor: -max(factor.codes.max(), _SHORT_LIST))
    expected = _expected_counts(finest_first, counts, _most_settings(rows, counts))
    expected[rows.schema.has_lone_text(rows.points[firsts])] = 0
    if _is_inflated(counts, expected):
        return np.zeros(len(rows.weights))
    return np.where(expected[point_of] >= _CHANCE, rows.weights / observations, 0.0)


def _most_settings(rows: Rows, counts: Floats) -> float:
    """A number with more values than this was measured, and not set to them.

    It is the root of the observations that the table shows, which a large weight alone does not.
    """
    if not _varies_at_points(rows):
        return max(np.sqrt(len(counts)), 2)
    return max(np.sqrt(counts.sum()), _REPLICATED_SETTINGS if rows.given_targets.size else 2)


def _fills_its_grid(rows: Rows, chosen: Indices) -> bool:
    """Whether the points take up much of the grid that their levels and steps span, as a few counts do.

    Without a target, nothing else shows that such rows are separate. A finely measured column fills under a sixth.
    """
    log_nodes = 0.0
    for column, values in zip(rows.schema.used, rows.points[chosen].T, strict=False):
        distinct = np.unique(values[~np.isnan(values)])
        step = 0 if column.kind == "category" else rounding_step(distinct)
        steps_per_value = np.median(np.diff(distinct)) / step if step else 1
        log_nodes += np.log(max(len(distinct), 1) * steps_per_value)
    return bool(np.log(len(chosen) / _FILLED) >= log_nodes)


def _observations(rows: Rows) -> Floats:
    """How many observations each distinct row would be, if they are separate."""
    alike = rows
    if rows.given_targets.size and rows.scatter.any():
        alike = Rows.of(np.column_stack([rows.merged_into, rows.given_targets]), rows.given_weights)
        is_finely_measured = 2 * len(np.unique(alike.points[:, 1])) > len(alike.points)
        if is_finely_measured:
            return _distinct_targets(rows, alike)
    shares = rows.given_weights / rows.weights[rows.merged_into]
    n_given = 1 / rows.merged_sum(shares**2)  # Kish's count
    return rows.weights * (n_given / rows.weights) ** _like_a_survey(alike)


def _like_a_survey(rows: Rows) -> float:
    """From 0, where the weights count observations, to 1, where each given row is one observation.

    A table of counts lists each row once. On rows that repeat, large or fractional weights are a survey's.
    """
    weights = rows.given_weights[rows.merged_into >= 0]
    repeat = ramp(len(weights) / len(rows.points), *_REPEATS)
    are_large = ramp(np.median(weights), *_SURVEY_WEIGHTS)
    fractions = np.abs(weights - weights.round())
    are_fractional = ramp(fractions.mean(), *_FRACTIONS)
    return float(repeat * max(are_large, are_fractional))


def _varies_at_points(rows: Rows) -> bool:
    """Whether many points have more than one class or target, as only separate observations can."""
    n_points = rows.point_ids.max() + 1
    n_further_classes = len(rows.points) - n_points
    n_scattered = np.count_nonzero(rows.scatter.any(axis=1))
    return bool(n_further_classes + n_scattered >= 0.1 * n_points)


def _distinct_targets(rows: Rows, alike: Rows) -> Floats:
    """1 / sum(share^2) over the different targets at each row, since a fine one does not recur by chance."""
    places = alike.points[:, 0].astype(np.intp)
    return 1 / np.bincount(places, (alike.weights / rows.weights[places]) ** 2)


def _expected_counts(factors: list[_Factor], counts: Floats, most_settings: float) -> Floats:
    """n prod_i p_i at each point, where p_i is the share of the n observations with its value of factor i.

    It is what independent columns would put there. It stops early once no match could be chance.
    """
    total = counts.sum()
    combinations = np.zeros(len(counts), np.intp)
    expected = np.full(len(counts), total)
    for codes, is_ordered in factors:
        # Where an ordered column has many values, a point's own is no sign that the value recurs.
        is_measured = is_ordered and codes.max() + 1 > most_settings
        before = combinations.max()
        combinations = _numbered(combinations * (codes.max() + 1) + codes)
        if is_measured or combinations.max() > before:  # one that the others determine adds no combinations
            with_value = np.bincount(codes, counts)[codes]
            uncounted = counts if is_measured else 0
            expected *= (with_value - uncounted) / total
        if expected.max() < _CHANCE:
            break
    return expected


def _is_inflated(counts: Floats, expected: Floats) -> bool:
    """Whether the points hold more than m / (1 - exp(-m)), the mean of a Poisson(m) count that is not zero.

    Weights and pasted rows fill the points that were seen without making any more of them.
    """
    means = np.maximum(expected, 1e-9)
    expected_total = np.sum(means / -np.expm1(-means))
    tolerated = 1.05 + 2 / np.sqrt(len(counts))
    return bool(counts.sum() / expected_total > tolerated)


def _factors(rows: Rows, chosen: Indices) -> Iterator[_Factor]:
    """The columns of the chosen rows. A run of flags of which at most one is ever raised is one category."""
    category = np.zeros(len(chosen), np.intp)
    for codes, is_ordered in _columns(rows, chosen):
        is_flag = codes.max() <= 1
        if category.any() and (not is_flag or codes[category > 0].any()):
            yield _Factor(category, False)
            category = np.zeros_like(category)
        if is_flag:
            category += codes * (category.max() + 1)
        else:
            yield _Factor(codes, is_ordered)
    yield _Factor(category, False)


def _columns(rows: Rows, chosen: Indices) -> Iterator[_Factor]:
    """A number's gaps come as a flag of their own. A level's scores add nothing to its code."""
    for at in np.flatnonzero(~rows.schema.is_score):
        column = rows.schema.used[at]
        for key in column.sort_keys(rows.points[chosen, at]):
            yield _Factor(_numbered(key), column.kind != "category")


def _numbered(values: np.ndarray) -> Indices:
    return np.unique(values, return_inverse=True)[1]
