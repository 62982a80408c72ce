"""The rows to measure next: those with the highest expected improvement, or the most doubt, one after another."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.special import erfcx, ndtr

from parzen.chunking import VALUES_AT_ONCE
from parzen.engine import Floats, Indices
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.targets.surrogate import Surrogate

Goal = Literal["max", "min", "explore"] | float

_FIRST_DRAWS, _LATER_DRAWS = 1000, 150
_STEPS = 0.1, 0.03, 0.01, 0.003, 0.001  # of each round's search around the best so far, in the columns' ranges
_CAUTION = 1.35  # on the spreads, which take the process's learned settings for certain
_PARENTS = 5
_MOST_DECIMALS = 6
_SHORTLIST = 5000  # of many candidates, a batch is chosen from these
_MOST_MEASURED = 2000  # training rows among which the best so far is looked for
_APART = 0.08  # two rows of a batch that are much nearer, in the columns' ranges, are a waste


class Region(NamedTuple):
    """Where suggestions may lie. Each array is over the columns in use."""

    schema: Schema
    low: Floats
    high: Floats
    steps: Floats  # 0 where any value will do
    of_levels: dict[int, Floats]  # by the place of a category with a reader: its levels' scores

    @classmethod
    def of(cls, rows: Rows, schema: Schema, are_whole: np.ndarray) -> Self:
        """A number of just 0 and 1 stays so, as do whole days. A rounded one gets one more digit."""
        stored = rows.points[:, : len(schema.used)]
        low = np.fmin.reduce(stored)
        low = np.where(schema.is_category, low.clip(0), low)
        is_flag = (np.isin(stored, [0, 1]) | np.isnan(stored)).all(axis=0)
        is_date = np.array([column.kind == "date" for column in schema.used])
        is_days = is_date & ~(np.nan_to_num(stored - low) % 86_400).any(axis=0)
        is_whole = schema.is_category | are_whole | is_flag | is_date
        steps = np.select([is_days, is_whole], [86_400.0, 1.0], _finer_steps(stored))
        return cls(schema, low, np.fmax.reduce(stored), steps, _scores_of_levels(stored, schema))

    def drawn(self, count: int, rng: np.random.Generator) -> Floats:
        shares = rng.random((count, len(self.low)))
        return self._snapped(self.low - self.steps / 2 + shares * (self.high - self.low + self.steps))

    def around(self, points: Floats, count: int, step: float, rng: np.random.Generator) -> Floats:
        """Numbers move by normal steps, and a category now and then takes any level."""
        parents = points[rng.integers(len(points), size=count), : len(self.low)]
        moved = parents + step * (self.high - self.low) * rng.normal(size=parents.shape)
        is_redrawn = np.isnan(parents) | (self.schema.is_category & (rng.random(parents.shape) < 2 * step))
        values = np.where(self.schema.is_category, parents, moved)
        return self._snapped(np.where(is_redrawn, self.drawn(count, rng)[:, : len(self.low)], values))

    def squared_distances(self, points: Floats, other: Floats) -> Floats:
        """The mean over the columns, in their ranges. Any two levels are 1 apart."""
        differences = np.nan_to_num(points - other)[:, : len(self.low)]
        spans = np.where(self.high > self.low, self.high - self.low, 1)
        return np.mean(np.where(self.schema.is_category, differences != 0, differences / spans) ** 2, axis=1)

    def _snapped(self, values: Floats) -> Floats:
        n_steps = np.rint((values - self.low) / np.where(self.steps, self.steps, 1))
        values = np.where(self.steps, (self.low + n_steps * self.steps).round(12), values)
        return self.schema.with_derived(self._with_scores(values.clip(self.low, self.high)))

    def _with_scores(self, values: Floats) -> Floats:
        """A level has its own. Text cannot be made up, so it is left as a gap."""
        schema = self.schema
        for place in schema.read_columns:
            if place in self.of_levels:
                codes = values[:, schema.places.searchsorted(place)].astype(np.intp)
                values[:, schema.scores_of(place)] = self.of_levels[place][codes]
            else:
                values[:, schema.places == place] = np.nan
        return values


def _scores_of_levels(stored: Floats, schema: Schema) -> dict[int, Floats]:
    found = {}
    for place in schema.read_columns:
        column = schema.columns[place]
        codes = stored[:, schema.places.searchsorted(place)]
        is_listed = codes >= 0
        if column.kind == "category" and is_listed.any():
            scores = stored[:, schema.scores_of(place)]
            found[place] = np.zeros((len(column.levels) + len(column.later_levels), scores.shape[1]))
            found[place][codes[is_listed].astype(np.intp)] = scores[is_listed]
    return found


def _finer_steps(stored: Floats) -> Floats:
    """For each column, a tenth of its last decimal place, or less if its range is short; 0 if it has very many."""
    values = np.nan_to_num(stored)
    steps = np.zeros(values.shape[1])
    for decimals in range(_MOST_DECIMALS, -1, -1):
        steps[(values.round(decimals) == values).all(axis=0)] = 0.1 ** (decimals + 1)
    return np.minimum(steps, 10 ** np.floor(np.log10(np.ptp(values, axis=0) + 1e-300) - 2))


@dataclass(frozen=True, eq=False)
class _Search:
    """What is known as a batch grows."""

    surrogate: Surrogate
    region: Region
    goal: Goal  # a wanted value is on the surrogate's scale
    best: float  # the highest merit so far
    chosen: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, surrogate: Surrogate, region: Region, goal: Goal, measured: Floats) -> Self:
        """The best so far goes by the predictions, since the best measurement was partly luck."""
        goal = goal if isinstance(goal, str) else float(surrogate.warp(np.array(goal)))
        search = cls(surrogate, region, goal, 0.0)
        return replace(search, best=search.merits(measured).max())

    def merits(self, points: Floats) -> Floats:
        means, _ = self.surrogate.moments(points)
        if isinstance(self.goal, str):
            return -means if self.goal == "min" else means
        return -np.abs(means - self.goal)

    def scores(self, points: Floats) -> Floats:
        """The log of what measuring each would gain, lowered near the rows that the batch has."""
        means, variances = self.surrogate.moments(points)
        spreads = np.sqrt(np.maximum(variances, 1e-14)) * _CAUTION
        if self.goal == "explore":
            scores = np.log(spreads)
        elif isinstance(self.goal, str):
            merits = -means if self.goal == "min" else means
            scores = _log_expected_excess(merits - self.best, spreads)
        else:
            reach = max(-self.best, np.sqrt(self.surrogate.noise), 0.01)
            scores = _log_expected_nearness(np.abs(means - self.goal), spreads, reach)
        for other in self.chosen:
            nearness = _APART**2 / (self.region.squared_distances(points, other) + 1e-12)
            scores -= nearness**3
        return scores

    def after(self, point: Floats) -> Self:
        best = max(self.best, self.merits(point[None]).item())
        surrogate = self.surrogate.after_measuring(point[None])
        return replace(self, surrogate=surrogate, best=best, chosen=(*self.chosen, point))


def _log_expected_excess(means: Floats, spreads: Floats) -> Floats:
    """log E max(x, 0) = log s + log(pdf(z) + z cdf(z)) for z = mean / s, in a form that does not underflow."""
    scores = (means / spreads).clip(-1e6, 1e6)
    below, above = np.minimum(scores, 0), np.maximum(scores, 0)
    mills_ratios = np.sqrt(np.pi / 2) * erfcx(-below / np.sqrt(2))
    of_below = np.log(np.maximum(1 + below * mills_ratios, 1e-15) / np.sqrt(2 * np.pi)) - below**2 / 2
    of_above = np.log(np.exp(-(above**2) / 2) / np.sqrt(2 * np.pi) + above * ndtr(above))
    return np.log(spreads) + np.where(scores < 0, of_below, of_above)


def _log_expected_nearness(misses: Floats, spreads: Floats, reach: float) -> Floats:
    """log E exp(-x^2 / 2 reach^2), up to a constant, for a normal miss x."""
    variances = spreads**2 + reach**2
    return -(misses**2 / variances + np.log(variances)) / 2


def best_candidates(surrogate: Surrogate, region: Region, goal: Goal, candidates: Floats, count: int) -> Indices:
    """The positions of `count` different ones."""
    rng = surrogate.stack.rng()
    search = _Search.of(surrogate, region, goal, _measured(surrogate, rng))
    n_batches = 1 + len(candidates) * surrogate.values_per_query // VALUES_AT_ONCE
    batches = np.array_split(candidates, n_batches)
    scores = np.concatenate([search.scores(batch) for batch in batches])
    order = np.argsort(-scores, kind="stable")
    leading, others = np.split(order, [_SHORTLIST // 2])
    left = np.r_[leading, rng.permutation(others)[: _SHORTLIST // 2]]

    chosen = []
    for _ in range(count):
        at = search.scores(candidates[left]).argmax()
        chosen.append(left[at])
        search = search.after(candidates[left[at]])
        left = np.delete(left, at)
    return np.array(chosen, np.intp)


def best_points(surrogate: Surrogate, region: Region, goal: Goal, count: int) -> Floats:
    """Each is the best of some random points, and then of ever smaller steps around the best so far."""
    rng = np.random.default_rng([surrogate.stack.seed, surrogate.stack.n_given])
    measured = _measured(surrogate, rng)
    search = _Search.of(surrogate, region, goal, measured)
    leaders = measured[np.argsort(-search.merits(measured))[:_PARENTS]]
    for _ in range(count):
        near_leaders = [region.around(leaders, _LATER_DRAWS, step, rng) for step in _STEPS[:2]]
        points = np.vstack([region.drawn(_FIRST_DRAWS, rng), *near_leaders])
        for step in _STEPS:
            parents = points[np.argsort(-search.scores(points))[:_PARENTS]]
            points = np.vstack([parents, region.around(parents, _LATER_DRAWS, step, rng)])
        search = search.after(points[search.scores(points).argmax()])
    return np.array(search.chosen)


def _measured(surrogate: Surrogate, rng: np.random.Generator) -> Floats:
    """The training points; of many, those with the most extreme targets and some others."""
    rows = surrogate.stack.rows
    order = np.argsort(rows.targets[:, surrogate.target])
    if len(order) > _MOST_MEASURED:
        quarter = _MOST_MEASURED // 4
        order = np.r_[order[:quarter], order[-quarter:], rng.choice(order, 2 * quarter)]
    return rows.points[order]
