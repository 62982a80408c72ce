"""What held between two columns in every row of a density, too often for chance, and so holds in made-up rows too."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parzen.chunking import VALUES_AT_ONCE
from parzen.density.stack import DensityStack
from parzen.engine import Floats, Indices
from parzen.insight.likeness import Likeness, Numbers, likeness_of
from parzen.memo import once_per_model

_MOST_COLUMNS = 1000  # for each kind of rule, since the search goes through their pairs
_LEAST_EVIDENCE = 3.0  # nats beyond the log of the pairs tried: chance then gives a rule in one table of twenty
_SHUFFLED_ROWS = 2000
_COMMON_TIES = 0.05  # of the rows
_PASSES = 3  # since mending one rule can break another


class Order(NamedTuple):
    """One column is never above another."""

    lower: int
    upper: int
    is_strict: bool  # nor equal to it
    often_meets: bool  # a density smears such ties to both sides, so a draw that breaks the rule is one of them

    def is_broken(self, points: Floats) -> np.ndarray:
        compare = np.greater_equal if self.is_strict else np.greater
        return compare(points[:, self.lower], points[:, self.upper])

    def move(self, points: Floats, is_free: np.ndarray, numbers: dict[int, Numbers], side: int) -> None:
        """The upper column up, for a side of 1, or the lower down, for -1."""
        moved, fixed = (self.upper, self.lower) if side > 0 else (self.lower, self.upper)
        rows = np.flatnonzero(self.is_broken(points) & is_free[:, moved])
        if len(rows):
            points[rows, moved] = numbers[moved].next_to(points[rows, fixed], side, self.is_strict)


class Nesting(NamedTuple):
    """Each value of one column goes with one value of another, as a town with its country."""

    child: int
    parent: int
    children: Floats  # in order
    parents: Floats  # of each
    weights: Floats

    def _due(self, points: Floats) -> Floats:
        """The parent that each point should have, or NaN."""
        places = np.searchsorted(self.children[:-1], points[:, self.child])
        return np.where(self.children[places] == points[:, self.child], self.parents[places], np.nan)

    def is_broken(self, points: Floats) -> np.ndarray:
        return _differ(self._due(points), points[:, self.parent])

    def set_parents(self, points: Floats, is_free: np.ndarray) -> None:
        rows = self.is_broken(points) & is_free[:, self.parent]
        points[rows, self.parent] = self._due(points[rows])

    def set_children(self, points: Floats, is_free: np.ndarray, rng: np.random.Generator | None) -> None:
        """To one of the parent's by chance or, without `rng`, to its commonest."""
        rows = np.flatnonzero(self.is_broken(points) & is_free[:, self.child])
        for parent in np.intersect1d(points[rows, self.parent], self.parents):
            own = rows[points[rows, self.parent] == parent]
            weights = self.weights * (self.parents == parent)
            places = weights.argmax() if rng is None else rng.choice(len(weights), len(own), p=weights / weights.sum())
            points[own, self.child] = self.children[places]


class Rules(NamedTuple):
    """Their methods change points in place, and only the values that `is_free` marks."""

    orders: list[Order]  # from the lowest columns up
    nestings: list[Nesting]  # from the finest columns up
    numbers: dict[int, Numbers]

    def follow(self, points: Floats, is_free: np.ndarray) -> None:
        """Sets the values that follow from others."""
        is_open = is_free.copy()
        for nesting in self.nestings:
            nesting.set_parents(points, is_open)
            is_open[:, nesting.parent] &= np.isnan(points[:, nesting.child])
        for order in reversed(self.orders):
            if order.often_meets:
                order.move(points, is_free, self.numbers, -1)
                order.move(points, is_free, self.numbers, 1)

    def are_broken(self, points: Floats, is_free: np.ndarray) -> np.ndarray:
        """For each point. Given values may break a rule among themselves."""
        found = np.zeros(len(points), bool)
        for order in self.orders:
            found |= order.is_broken(points) & (is_free[:, order.lower] | is_free[:, order.upper])
        for nesting in self.nestings:
            found |= nesting.is_broken(points) & (is_free[:, nesting.child] | is_free[:, nesting.parent])
        return found

    def mend(self, points: Floats, is_free: np.ndarray, rng: np.random.Generator | None = None) -> None:
        for _ in range(_PASSES):
            if not self.are_broken(points, is_free).any():
                return
            self.follow(points, is_free)
            for nesting in reversed(self.nestings):
                nesting.set_children(points, is_free, rng)
            self.follow(points, is_free)
            for order in self.orders:
                order.move(points, is_free, self.numbers, 1)
            for order in reversed(self.orders):
                order.move(points, is_free, self.numbers, -1)


@once_per_model
def rules_of(stack: DensityStack) -> Rules:
    likeness = likeness_of(stack)
    rng = stack.rng()
    return Rules(_orders(stack, likeness, rng), _nestings(stack, likeness, rng), likeness.numbers)


def _orders(stack: DensityStack, likeness: Likeness, rng: np.random.Generator) -> list[Order]:
    """The evidence for one is how many rows would break it if the two columns were shuffled apart."""
    sources = np.array([at for at, each in likeness.numbers.items() if not each.axis.period], np.intp)[:_MOST_COLUMNS]
    values = stack.rows.points[:, sources]
    is_date = np.array([stack.schema.used[at].kind == "date" for at in sources], bool)
    pairs = np.argwhere((is_date[:, None] == is_date) & ~np.eye(len(sources), dtype=bool))
    needed = np.log(max(len(pairs), 1)) + _LEAST_EVIDENCE

    def breaks(rows: Indices, lower: Indices, upper: Indices) -> np.ndarray:
        return values[np.ix_(rows, lower)] > values[np.ix_(rows, upper)]

    pairs = _unbroken(pairs, breaks, rng.permutation(len(values))[:_SHUFFLED_ROWS])
    pairs = pairs[_breaks_by_chance(values, pairs, likeness.observations, rng) >= needed]
    pairs = _unbroken(pairs, breaks, np.arange(len(values)))

    def ties(rows: Indices, lower: Indices, upper: Indices) -> np.ndarray:
        return values[np.ix_(rows, lower)] == values[np.ix_(rows, upper)]

    holds, is_strict = np.zeros((2, len(sources), len(sources)), bool)
    holds[*pairs.T] = True
    is_strict[*_unbroken(pairs, ties, np.arange(len(values))).T] = True
    is_needed = holds & ~_follow_from_others(holds, is_strict, likeness.gap_weights[sources] > 0)

    orders = []
    n_below = holds.sum(axis=0)
    for lower, upper in sorted(np.argwhere(is_needed).tolist(), key=lambda pair: n_below[pair[0]]):
        are_sets = all(len(likeness.numbers[sources[at]].members) for at in (lower, upper))
        tied_share = np.average(values[:, lower] == values[:, upper], weights=stack.rows.weights)
        often_meets = tied_share > _COMMON_TIES and not are_sets
        orders.append(Order(sources[lower], sources[upper], bool(is_strict[lower, upper]), bool(often_meets)))
    return orders


def _breaks_by_chance(values: Floats, pairs: Indices, observations: Floats, rng: np.random.Generator) -> Floats:
    """The observations that have both of a pair, times the chance that values from any two rows are out of order."""
    is_present = ~np.isnan(values)
    together = (is_present.T * observations) @ is_present
    first, second = values[rng.integers(len(values), size=(2, _SHUFFLED_ROWS))]
    n_compared = (~np.isnan(first.T)).astype(float) @ ~np.isnan(second)

    n_breaks = np.empty(len(pairs))
    for lower in np.unique(pairs[:, 0]):
        own = np.flatnonzero(pairs[:, 0] == lower)
        n_breaks[own] = np.count_nonzero(first[:, [lower]] > second[:, pairs[own, 1]], axis=0)
    return together[*pairs.T] * n_breaks / np.maximum(n_compared[*pairs.T], 1)


def _follow_from_others(holds: np.ndarray, is_strict: np.ndarray, has_gaps: np.ndarray) -> np.ndarray:
    """a < c follows from a <= b < c, where b is always there and is a copy of neither."""
    steps = (holds & ~holds.T).astype(np.float32)
    strict_steps = steps * is_strict
    via = ~has_gaps
    by_any = steps[:, via] @ steps[via]
    by_strict = strict_steps[:, via] @ steps[via] + steps[:, via] @ strict_steps[via]
    return np.where(is_strict, by_strict, by_any) > 0


def _nestings(stack: DensityStack, likeness: Likeness, rng: np.random.Generator) -> list[Nesting]:
    """Among the categories, and the numbers that are a small set."""
    numbers = likeness.numbers
    discrete = [at for at in range(len(stack.schema.used)) if at not in numbers or len(numbers[at].members) > 1]
    sources = np.array(discrete[:_MOST_COLUMNS], np.intp)
    values = stack.rows.points[:, sources]
    values[(values < 0) & stack.schema.is_category[sources]] = np.nan  # pooled levels may have any parent
    needed = 2 * np.log(max(len(sources), 1)) + _LEAST_EVIDENCE

    # Each row is compared with the first that has its value of the child.
    firsts = np.empty(values.shape, np.intp)
    sizes = np.empty(len(sources), np.intp)
    for at, column in enumerate(values.T):
        distinct, first_rows, places = np.unique(column, return_index=True, return_inverse=True)
        firsts[:, at] = np.where(np.isnan(column), np.arange(len(column)), first_rows[places])
        sizes[at] = np.count_nonzero(~np.isnan(distinct))

    def breaks(rows: Indices, child: Indices, parent: Indices) -> np.ndarray:
        return _differ(values[np.ix_(rows, parent)], values[firsts[np.ix_(rows, child)], parent])

    pairs = np.argwhere(~np.eye(len(sources), dtype=bool) & (sizes > 1) & (sizes[:, None] > 1))
    pairs = _unbroken(pairs, breaks, rng.permutation(len(values)))

    nestings = []
    for child, parent in sorted(pairs.tolist(), key=lambda pair: -sizes[pair[0]]):
        has_both = ~np.isnan(values[:, [child, parent]]).any(axis=1)
        children, places = np.unique(values[has_both, child], return_inverse=True)
        parents = np.empty(len(children))
        parents[places] = values[has_both, parent]
        counts = np.bincount(places, likeness.observations[has_both])
        if np.array_equal(parents[places], values[has_both, parent]) and _evidence(parents, counts) >= needed:
            weights = np.bincount(places, stack.rows.weights[has_both]).astype(float)
            nestings.append(Nesting(sources[child], sources[parent], children, parents, weights))
    return nestings


def _evidence(parents: Floats, counts: np.ndarray) -> float:
    """Minus the log chance that every further observation of a child has the parent that its first had."""
    _, places = np.unique(parents, return_inverse=True)
    shares = np.bincount(places, counts)[places] / counts.sum()
    return float(-np.maximum(counts - 1, 0) @ np.log(shares))


def _differ(first: Floats, second: Floats) -> np.ndarray:
    """A gap differs from nothing."""
    return (first < second) | (first > second)


def _unbroken(pairs: Indices, breaks: Callable[[Indices, Indices, Indices], np.ndarray], rows: Indices) -> Indices:
    """The pairs of columns for which `breaks(rows, firsts, seconds)` is false in all these rows.

    Most pairs fail within a few rows, so the blocks start short.
    """
    done = 0
    while len(pairs) and done < len(rows):
        step = max(min(done + 4, VALUES_AT_ONCE // len(pairs)), 1)
        pairs = pairs[~breaks(rows[done : done + step], *pairs.T).any(axis=0)]
        done += step
    return pairs
