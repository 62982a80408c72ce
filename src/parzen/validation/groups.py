"""Recognises groups of related rows, such as one patient's visits, and the columns that tell a row's group.

Rows that share a value of such a column agree in others too: it *fixes* them. A model could learn to recognise the
group by those, and would then be far too sure about a new one.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata

from parzen.engine import Floats, Indices
from parzen.tables.columns import Column
from parzen.tables.rows import Rows
from parzen.tables.summaries import is_named_like_an_identifier
from parzen.tables.table import hashed_rows

_FEWEST_GROUPS, _LEAST_MEAN_SIZE, _LARGEST_SHARE = 20, 1.9, 0.2
_MOST_CANDIDATES, _MOST_COMPARED, _MOST_IN_A_KEY, _ROWS = 40, 200, 5, 2000
_RELATED, _FIXED = 0.12, 0.9  # agreement beyond chance, as Cohen's kappa
_SMOOTH = 0.6  # a column that changes as smoothly as this with others is a function of them
_ENOUGH = 2  # evidence: see `_Search.evidence`
_TELLING = 0.95  # the share of the groups that a key must tell apart


def key_digests(points: Floats, key: Indices) -> Floats:
    """A whole number for each combination of values in these stored columns."""
    columns = (np.where(np.isnan(points[:, at]), np.inf, points[:, at] + 0.0) for at in key)
    return (hashed_rows(columns) >> np.uint64(12)).astype(float)


def recognised_key(rows: Rows) -> Indices:
    """The stored columns that single out groups. There are none in a table of independent rows."""
    if len(rows.points) < _LEAST_MEAN_SIZE * _FEWEST_GROUPS:
        return np.empty(0, np.intp)
    table = _one_row_a_point(rows)
    sizes, largest = _value_counts(table[:, : len(rows.schema.used)])
    repeats = (sizes >= _FEWEST_GROUPS) & (sizes * _LEAST_MEAN_SIZE <= len(table))
    candidates = np.flatnonzero(repeats & (largest <= _LARGEST_SHARE * len(table)))
    found = []
    for at in candidates[np.argsort(-sizes[candidates], kind="stable")[:_MOST_CANDIDATES]].tolist():
        evidence, key = _Search.around(at, table, rows.schema.used, sizes).key_from(at)
        found.append((evidence, rows.schema.used[at].kind == "category", sizes[at], key))
    evidence, *_, key = max(found, default=(0, []))
    return np.array(key if evidence >= _ENOUGH else [], np.intp)


def key_of(rows: Rows, groups: Floats) -> Indices:
    """The stored columns that tell these groups of the given rows apart, if any do."""
    given = np.flatnonzero(rows.merged_into >= 0)
    _, firsts, numbers = np.unique(groups[given], return_index=True, return_inverse=True)
    distinct, fixed = rows.merged_into[given], []
    for at in range(len(rows.schema.used)):
        values = np.nan_to_num(rows.points[distinct, at], nan=np.inf)
        if np.mean(values == values[firsts][numbers]) > 0.98:
            fixed.append(at)
    names = [[at] for at in fixed if rows.schema.used[at].kind == "category"]
    for key in map(np.array, filter(None, [*names, fixed])):
        if len(np.unique(key_digests(rows.points[distinct[firsts]], key))) >= _TELLING * len(firsts):
            return key
    return np.empty(0, np.intp)


def _one_row_a_point(rows: Rows) -> Floats:
    """The used columns and then the class or the first target, if there is one. A gap is infinity."""
    firsts = np.unique(rows.point_ids, return_index=True)[1]
    responses = rows.labels[:, None] if rows.n_classes > 1 else rows.targets[:, :1]
    table = np.hstack([rows.points[firsts, : len(rows.schema.used)], responses[firsts]])
    return np.nan_to_num(table, copy=False, nan=np.inf, posinf=np.inf)


def _value_counts(table: Floats) -> tuple[Indices, Indices]:
    """For each column, its number of different values and the count of the commonest."""
    sizes, largest = np.empty((2, table.shape[1]), np.intp)
    for at, column in enumerate(table.T):
        counts = np.unique(column, return_counts=True)[1]
        sizes[at], largest[at] = len(counts), counts.max()
    return sizes, largest


class _Search(NamedTuple):
    """A sample of the table that has all rows of some values of one column, in random order."""

    sample: Floats
    places: Indices  # of its columns in the table
    columns: tuple[Column, ...]
    sizes: Indices

    @classmethod
    def around(cls, first: int, table: Floats, columns: tuple[Column, ...], sizes: Indices) -> "_Search":
        every = min(-(-len(table) // _ROWS), sizes[first] // _FEWEST_GROUPS)
        is_chosen = key_digests(table, np.array([first])).astype(np.int64) % every == 0
        chosen = np.flatnonzero(is_chosen & np.isfinite(table[:, first]))
        chosen = np.random.default_rng(0).permutation(chosen)[: 2 * _ROWS]
        coarsest = np.argsort(np.where(sizes > 1, sizes, len(table)), kind="stable")[:_MOST_COMPARED]
        places = np.union1d(coarsest, [first, *range(len(columns), table.shape[1])])
        return cls(table[chosen][:, places], places, columns, sizes)

    def key_from(self, first: int) -> tuple[int, list[int]]:
        """The evidence, and the key. Coarse columns are added to the first while rows still agree in them."""
        key = [first]
        while len(key) <= _MOST_IN_A_KEY:
            numbers = key_digests(self.sample, np.searchsorted(self.places, key))
            order = np.argsort(numbers, kind="stable")
            pairs = np.flatnonzero(np.diff(numbers[order]) == 0)
            if len(pairs) < max(_FEWEST_GROUPS, (1 - 1 / _LEAST_MEAN_SIZE) * len(order)):
                break
            kappas = self._kappas(order[pairs], order[pairs + 1]) * ~np.isin(self.places, key)
            fixed = self.places[kappas >= _FIXED].tolist()
            if (evidence := self.evidence(key, fixed)) >= _ENOUGH:
                is_a_name = len(key) == 1 and self.columns[first].kind == "category"
                return evidence, key if is_a_name else key + [at for at in fixed if at < len(self.columns)]
            kappas[(kappas >= _FIXED) | (self.places >= len(self.columns))] = 0
            if kappas.max() < _RELATED:
                break
            key.append(int(self.places[kappas.argmax()]))
        return 0, key

    def evidence(self, key: list[int], fixed: list[int]) -> int:
        """2 for the target, or for a measurement that a category fixes; 1 for another column.

        A category's twin counts for nothing, and nor does a function of numbers. A name like "patient" counts 1,
        and 1 more if the targets differ between its values.
        """
        first, is_single = self.columns[key[0]], len(key) == 1
        total = 1 + self._moves_the_target(key[0]) if is_single and is_named_like_an_identifier(first.name) else 0
        numbers = [at for at in key if self.columns[at].kind != "category"]
        for at in fixed:
            if numbers and self._is_smooth(at, numbers):
                continue
            if at == len(self.columns):
                total += 2
            elif self.columns[at].kind == "category":
                total += self.sizes[at] < 0.9 * self.sizes[key[0]]
            else:
                total += 2 if is_single and first.kind == "category" and self.sizes[at] >= _FEWEST_GROUPS else 1
        return int(total)

    def _moves_the_target(self, at: int) -> bool:
        """By the rank correlation between the targets of two rows with one value."""
        values, ranks = self.sample[:, np.searchsorted(self.places, at)], rankdata(self.sample[:, -1])
        order = np.argsort(values, kind="stable")
        steps = np.diff(ranks[order])[np.diff(values[order]) == 0]
        has_target = self.places[-1] == len(self.columns)
        return bool(has_target and np.mean(steps**2) < 2 * (1 - 3 / np.sqrt(len(steps))) * ranks.var())

    def _kappas(self, firsts: Indices, seconds: Indices) -> Floats:
        """(agreement - chance) / (1 - chance) in each column; 0 where too few pairs could differ for it to tell."""
        differ = np.count_nonzero(self.sample[firsts] != self.sample[seconds], axis=0)
        by_chance = len(firsts) * np.mean(self.sample[1:] != self.sample[:-1], axis=0)
        least = np.where(self.places < len(self.columns), max(0.2 * len(firsts), 10), 10)
        return np.where(by_chance >= least, 1 - differ / np.maximum(by_chance, 1), 0)

    def _is_smooth(self, at: int, along: list[int]) -> bool:
        """Whether a column's rank at some values of others is correlated with its rank at the nearest values."""
        places = np.searchsorted(self.places, [at, *along])
        firsts = np.unique(key_digests(self.sample, places[1:]), return_index=True)[1]
        ranks = rankdata(self.sample[firsts][:, places], axis=0)
        nearest = KDTree(ranks[:, 1:]).query(ranks[:, 1:], 2)[1][:, 1].clip(max=len(ranks) - 1)
        return bool(np.mean((ranks[:, 0] - ranks[nearest, 0]) ** 2) <= 2 * (1 - _SMOOTH) * ranks[:, 0].var())
