"""Recognises groups of related rows, such as one patient's visits, and the columns that tell a row's group.

Rows that share a value of such a column agree in others too: it *fixes* them. A model could learn to recognise the
group by those, and would then be far too sure about a new one.
"""

import re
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
_ROOM = 100  # the combinations of values that a key of measurements must have for each group
_FEWEST_NAMED, _MOST_TARGETS = 5, 5
_STRONG = 0.4  # a correlation of the targets within groups
_SUBJECT_WORDS = {"animal", "child", "code", "customer", "donor", "individual", "mrn", "name", "participant", "person"}
_SUBJECT_WORDS |= {"patient", "respondent", "student", "subject", "user"}


def key_digests(points: Floats, key: Indices) -> Floats:
    """A whole number for each combination of values in these stored columns."""
    columns = (np.where(np.isnan(points[:, at]), np.inf, points[:, at] + 0.0) for at in key)
    return (hashed_rows(columns) >> np.uint64(12)).astype(float)


def names_a_subject(column: Column) -> bool:
    words = set(re.findall(r"[^\W\d_]+", column.name.lower()))
    return is_named_like_an_identifier(column.name) or (bool(words) and words <= _SUBJECT_WORDS)


def recognised_key(rows: Rows) -> Indices:
    """The stored columns that single out groups. There are none in a table of independent rows."""
    firsts, columns = np.unique(rows.point_ids, return_index=True)[1], rows.schema.used
    points = np.nan_to_num(rows.points[firsts, : len(columns)], copy=False, nan=np.inf)
    sizes, largest = _value_counts(points)
    repeats = (
        (sizes >= _FEWEST_GROUPS)
        & (sizes * _LEAST_MEAN_SIZE <= len(points))
        & (largest <= _LARGEST_SHARE * len(points))
    )
    for at in np.flatnonzero((sizes >= _FEWEST_NAMED) & (sizes + _FEWEST_GROUPS <= len(points))):
        repeats[at] |= names_a_subject(columns[at])
    candidates = np.flatnonzero(repeats)
    candidates = candidates[np.argsort(-sizes[candidates], kind="stable")[:_MOST_CANDIDATES]].tolist()
    responses = rows.labels[firsts, None] if rows.n_classes > 1 else rows.targets[firsts, :_MOST_TARGETS]
    found = []
    for response in np.array_split(responses, max(responses.shape[1], 1), axis=1) if candidates else []:
        table = np.hstack([points, response])
        for at in candidates:
            evidence, key = _Search.around(at, table, columns, sizes).key_from(at)
            found.append((evidence, columns[at].kind == "category", sizes[at], key))
    evidence, *_, key = max(found, default=(0, []))
    return np.array(key if evidence >= _ENOUGH else [], np.intp)


def key_of(rows: Rows, groups: Floats) -> Indices:
    """The stored columns that tell these groups of the given rows apart, and that a new group is unlikely to match."""
    given = np.flatnonzero(rows.merged_into >= 0)
    _, firsts, numbers = np.unique(groups[given], return_index=True, return_inverse=True)
    distinct, fixed, log_combinations = rows.merged_into[given], [], 0.0
    for at, column in enumerate(rows.schema.used):
        values = np.nan_to_num(rows.points[distinct, at], nan=np.inf)
        seen = np.unique(values[firsts][np.isfinite(values[firsts])])
        if len(seen) < 2 or np.mean(values == values[firsts][numbers]) <= 0.98:
            continue
        possible = np.ptp(seen) / np.diff(seen).min() + 1
        is_a_numbering = possible < 2 * len(seen) and (seen % 1 == 0).all()
        if len(seen) >= _TELLING * len(firsts) and (is_a_numbering or names_a_subject(column)):
            return np.array([at])
        fixed.append(at)
        log_combinations += np.log(possible)
    if log_combinations < np.log(_ROOM * len(firsts)):
        return np.empty(0, np.intp)
    is_telling = len(np.unique(key_digests(rows.points[distinct[firsts]], np.array(fixed)))) >= _TELLING * len(firsts)
    return np.array(fixed if is_telling else [], np.intp)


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
        every = min(-(-len(table) // _ROWS), max(sizes[first] // _FEWEST_GROUPS, 1))
        is_chosen = key_digests(table, np.array([first])).astype(np.int64) % every == 0
        chosen = np.flatnonzero(is_chosen & np.isfinite(table[:, first]))
        chosen = np.random.default_rng(0).permutation(chosen)[: 2 * _ROWS]
        coarsest = np.argsort(np.where(sizes > 1, sizes, len(table)), kind="stable")[:_MOST_COMPARED]
        places = np.union1d(coarsest, [first, *range(len(columns), table.shape[1])])
        return cls(table[chosen][:, places], places, columns, sizes)

    def key_from(self, first: int) -> tuple[int, list[int]]:
        """The evidence, and the key. Coarse columns are added to the first while rows still agree in them."""
        key, is_named = [first], names_a_subject(self.columns[first])
        while len(key) <= _MOST_IN_A_KEY:
            numbers = key_digests(self.sample, np.searchsorted(self.places, key))
            order = np.argsort(numbers, kind="stable")
            pairs = np.flatnonzero(np.diff(numbers[order]) == 0)
            if len(pairs) < max(_FEWEST_GROUPS, 0 if is_named else (1 - 1 / _LEAST_MEAN_SIZE) * len(order)):
                break
            kappas = self._kappas(order[pairs], order[pairs + 1]) * ~np.isin(self.places, key)
            fixed = self.places[kappas >= _FIXED].tolist()
            if (evidence := self.evidence(key, fixed)) >= _ENOUGH:
                is_a_name = len(key) == 1 and (is_named or self.columns[first].kind == "category")
                return evidence, key if is_a_name else key + [at for at in fixed if at < len(self.columns)]
            kappas[(kappas >= _FIXED) | (self.places >= len(self.columns))] = 0
            if kappas.max() < _RELATED:
                break
            key.append(int(self.places[kappas.argmax()]))
        return 0, key

    def evidence(self, key: list[int], fixed: list[int]) -> int:
        """2 for the target, or for a measurement that a category fixes; 1 for another column.

        A category's twin counts for nothing, and nor does a function of numbers.
        """
        first, is_single = self.columns[key[0]], len(key) == 1
        total = self._own_evidence(key[0]) if is_single else 0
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

    def _own_evidence(self, at: int) -> int:
        """1 for a name like "patient", and 1 more if the targets differ between its values.

        2 for whole numbers that act like names: the targets differ strongly between them, and in no order.
        """
        values, ranks = self.sample[:, np.searchsorted(self.places, at)], rankdata(self.sample[:, -1])
        order, is_named = np.argsort(values, kind="stable"), names_a_subject(self.columns[at])
        if self.places[-1] < len(self.columns) or not ranks.var():
            return int(is_named)
        is_pair, halved_squares = np.diff(values[order]) == 0, np.diff(ranks[order]) ** 2 / (2 * ranks.var())
        within, across = (
            1 - halved_squares[is_pair].mean(),
            1 - halved_squares[~is_pair].sum() / max((~is_pair).sum(), 1),
        )
        if is_named:
            return 1 + int(within > 3 / np.sqrt(is_pair.sum()))
        is_whole = self.columns[at].kind == "number" and (values % 1 == 0).all()
        return 2 * int(is_whole and within > max(_STRONG, 3 / np.sqrt(is_pair.sum()), 3 * abs(across)))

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
