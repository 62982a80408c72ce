"""Recognises groups of related rows, such as one patient's visits, and the columns that tell a row's group.

Rows of one group agree in their targets, beyond what the columns explain. A model could learn to recognise the
group, and would then be far too sure about a new one. No column's name plays a part.
"""

import math
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.tables.columns import digest
from parzen.tables.rows import Rows
from parzen.tables.table import hashed_rows, level_text
from parzen.validation.agreement import FEW_VALUES, Agreement, smooth_terms, standard_scores, unexplained

_LEAST_SHARE = 0.2  # with less of the errors' variance between groups, one model serves known and new ones alike
_LEAST_SHARE_IN_A_DENSITY = 0.8  # any category moves the other columns somewhat, but a subject fixes one
_LEAST_SIGNIFICANCE = 5.5
_NEARLY_AS_GOOD = 0.7
_LARGEST_GROUP = 0.3  # of the rows. A value that is commoner, as a zero may be, is no subject.
_RELATED, _FIXED = 0.12, 0.9  # agreement beyond chance, as Cohen's kappa
_LEAST_TOLD_APART = 0.95  # the share of the groups that a key must tell apart
_COMBINATIONS_PER_GROUP = 100  # of values, which a key of measurements must have

# Bounds on the search's cost.
_ROWS, _MOST_COLUMNS, _MOST_RESPONSES = 3000, 200, 8
_FEWEST_SAMPLED_GROUPS = 200
_MOST_SCREENED, _MOST_TRIED, _MOST_IN_A_KEY = 40, 3, 5


class Key(NamedTuple):
    columns: Indices  # the stored columns that tell a row's group; none in a table of independent rows
    is_a_name: bool = False  # it is one column, which says nothing about a group but which it is


NO_KEY = Key(np.empty(0, np.intp))


def key_digests(points: Floats, key: Indices) -> Floats:
    """A whole number for each combination of values in these stored columns."""
    columns = (np.where(np.isnan(points[:, at]), np.inf, points[:, at] + 0.0) for at in key)
    return (hashed_rows(columns) >> np.uint64(12)).astype(float)


def recognised_key(rows: Rows) -> Key:
    """Every repeating column is screened. The likeliest few are tried with whole groups held out."""
    table = _Points.of(rows)
    candidates = table.candidates()
    if not candidates:
        return NO_KEY
    found = [table.around(first).key_from(first) for first in table.screened(candidates)]
    best_share = max(share for share, _ in found)
    if best_share < _LEAST_SHARE:
        return NO_KEY
    # A subject's exact age does nearly as well as their number, but no chance match can confuse the number.
    close = [key for share, key in found if share > _NEARLY_AS_GOOD * best_share]
    return max(close, key=lambda key: (table.sizes[key.columns[0]], table.are_categories[key.columns[0]]))


def key_of(rows: Rows, groups: Floats) -> Key:
    """The columns that tell these groups of the given rows apart, and that a new group is unlikely to match."""
    given = np.flatnonzero(rows.merged_into >= 0)
    labels, firsts, numbers = np.unique(groups[given], return_index=True, return_inverse=True)
    distinct = rows.merged_into[given]
    fixed = []
    log_combinations = 0.0
    for at, column in enumerate(rows.schema.used):
        values = np.nan_to_num(rows.points[distinct, at], nan=np.inf)
        of_groups = values[firsts]
        seen = np.unique(of_groups[np.isfinite(of_groups)])
        if rows.schema.is_score[at] or len(seen) < 2 or np.mean(values == of_groups[numbers]) <= 0.98:
            continue
        if len(seen) >= _LEAST_TOLD_APART * len(labels):
            is_the_label = digest(level_text(float(of_groups[0]))) == labels[0]
            if column.kind == "category" or is_the_label or _is_a_numbering(seen):
                return Key(np.array([at]), is_a_name=True)
        fixed.append(at)
        log_combinations += np.log(np.ptp(seen) / np.diff(seen).min() + 1)
    if log_combinations < np.log(_COMBINATIONS_PER_GROUP * len(labels)):
        return NO_KEY
    key = np.array(fixed)
    told_apart = np.unique(key_digests(rows.points[distinct[firsts]], key))
    return Key(key) if len(told_apart) >= _LEAST_TOLD_APART * len(labels) else NO_KEY


def _is_a_numbering(distinct: Floats) -> bool:
    """Whole numbers that take up most of their range."""
    return bool((distinct % 1 == 0).all() and np.ptp(distinct) < 2 * len(distinct))


class _Points(NamedTuple):
    """Some of a table's distinct points. Copies would agree whatever their group."""

    values: Floats  # (points, columns in use), with infinity for a gap
    responses: Floats  # (points, any): standard scores of the targets or classes, or of a density's measurements
    response_columns: Indices  # which of its columns a density's responses are; otherwise empty
    kinds: np.ndarray  # (columns,)
    sizes: Indices  # (columns,): how many different values each has in the whole table
    grouped: dict[tuple[int, ...], tuple[Indices, Indices]]  # what `_groups` has found

    @classmethod
    def of(cls, rows: Rows) -> Self:
        firsts = np.unique(rows.point_ids, return_index=True)[1]
        columns = rows.schema.used
        values = np.nan_to_num(rows.points[firsts, : len(columns)], copy=False, nan=np.inf)
        values[:, rows.schema.is_score] = 0  # they may have learned the groups from their words, and would hide them
        kinds = np.array([column.kind for column in columns])
        sizes = np.array([len(np.unique(column)) for column in values.T])

        response_columns = np.empty(0, np.intp)
        if rows.n_classes > 1:
            n_flags = 1 if rows.n_classes == 2 else min(rows.n_classes, _MOST_RESPONSES)
            flags = rows.labels[firsts, None] % _MOST_RESPONSES == np.arange(n_flags)
            responses = flags.astype(float)
        elif rows.given_targets.size:
            responses = rows.targets[firsts, :_MOST_RESPONSES]
        else:
            coarsest_first = np.argsort(sizes, kind="stable")
            is_measured = (kinds != "category") & (sizes > FEW_VALUES)
            response_columns = coarsest_first[is_measured[coarsest_first]][: 2 * _MOST_RESPONSES]
            responses = values[:, response_columns]
        return cls(values, standard_scores(responses), response_columns, kinds, sizes, {})

    @property
    def are_categories(self) -> np.ndarray:
        return self.kinds == "category"

    def candidates(self) -> list[int]:
        """The columns whose values repeat as a subject's would, the finest first."""
        repeats = (self.sizes > FEW_VALUES) & (self.sizes + FEW_VALUES < len(self.values))
        finest_first = np.argsort(-self.sizes, kind="stable")
        found = (at for at in finest_first[repeats[finest_first]].tolist() if self._is_in_groups(self.values[:, at]))
        return list(islice(found, _MOST_SCREENED)) if self.responses.size else []

    def screened(self, candidates: list[int]) -> list[int]:
        """Those within whose values the responses agree most, as they are or as residuals.

        A fit to many columns that are constant within groups would leave no residual, hence both.
        """
        if len(candidates) <= _MOST_TRIED:
            return candidates
        count = max(_ROWS, 20 * math.isqrt(len(self.values)))  # small groups still leave some hundreds of pairs
        sample = self._only(np.random.default_rng(0).permutation(len(self.values))[:count])
        responses = np.hstack([sample.responses, unexplained(sample._terms(), sample.responses)])
        scores = [sample._agreement([at], responses).least_share.max() for at in candidates]
        return [candidates[at] for at in np.argsort(np.negative(scores), kind="stable")[:_MOST_TRIED]]

    def around(self, first: int) -> Self:
        """A bounded sample with all the points of some values of this column, in random order."""
        every = min(math.ceil(len(self.values) / _ROWS), max(self.sizes[first] // _FEWEST_SAMPLED_GROUPS, 1))
        is_chosen = key_digests(self.values, np.array([first])).astype(np.int64) % every == 0
        chosen = np.flatnonzero(is_chosen & np.isfinite(self.values[:, first]))
        return self._only(np.random.default_rng(0).permutation(chosen)[:_ROWS])

    def key_from(self, first: int) -> tuple[float, Key]:
        """A share, for the column alone or, if that is far better, with the coarse ones in which its rows agree."""
        terms = self._terms()
        share, key = self._judged([first], terms)
        extended = self._extended([first])
        if len(extended) > 1:
            share_if_extended, longer_key = self._judged(extended, terms)
            if _NEARLY_AS_GOOD * share_if_extended > share:
                return share_if_extended, longer_key
        return share, key

    def _only(self, chosen: Indices) -> Self:
        return self._replace(values=self.values[chosen], responses=self.responses[chosen], grouped={})

    @property
    def _compared(self) -> Indices:
        """In a wide table the coarsest columns, since those are the ones that a group can fix."""
        varying = np.flatnonzero(self.sizes > 1)
        return varying[np.argsort(self.sizes[varying], kind="stable")[:_MOST_COLUMNS]]

    def _terms(self) -> Floats:
        columns = self._compared[:0] if self.response_columns.size else self._compared
        return smooth_terms(self.values[:, columns], ~self.are_categories[columns], self.responses)

    def _groups(self, key: list[int]) -> tuple[Indices, Indices]:
        """One point of each group, and each point's group."""
        if tuple(key) not in self.grouped:
            digests, groups = np.unique(key_digests(self.values, np.array(key)), return_inverse=True)
            members = np.empty(len(digests), np.intp)
            members[groups] = np.arange(len(groups))
            self.grouped[tuple(key)] = members, groups
        return self.grouped[tuple(key)]

    @staticmethod
    def _is_in_groups(values: np.ndarray) -> bool:
        counts = np.unique(values, return_counts=True)[1]
        return bool(counts.max() <= _LARGEST_GROUP * len(values) <= counts[counts > 1].sum())

    def _agreement(self, key: list[int], residuals: Floats) -> Agreement:
        firsts, groups = self._groups(key)
        numbers = [at for at in key if not self.are_categories[at]]
        return Agreement.of(residuals, groups, self.values[firsts][:, numbers] if numbers else None)

    def _share(self, key: list[int], terms: Floats) -> float:
        """The most of any response's held-out error that surely lies between these groups."""
        residuals = unexplained(terms, self.responses, self._groups(key)[1])
        share, least_share, significance = self._agreement(key, residuals)
        is_evidence = significance > _LEAST_SIGNIFICANCE
        if self.response_columns.size:
            is_evidence &= (share > _LEAST_SHARE_IN_A_DENSITY) & ~np.isin(self.response_columns, key)
        return float(least_share.max(where=is_evidence, initial=0))

    def _extended(self, key: list[int]) -> list[int]:
        """Columns are added while the rows of a group agree in them often, but not always."""
        while len(key) < _MOST_IN_A_KEY:
            kappas = self._kappas(key)
            kappas[kappas >= _FIXED] = 0
            longer = [*key, int(kappas.argmax())]
            if kappas.max() < _RELATED or not self._is_in_groups(self._groups(longer)[1]):
                break
            key = longer
        return key

    def _kappas(self, key: list[int]) -> Floats:
        """For each column, (agreement within groups - chance) / (1 - chance); 0 where few pairs could differ."""
        _, groups = self._groups(key)
        values = self.values[:, self._compared]
        order = np.argsort(groups, kind="stable")
        pairs = np.flatnonzero(np.diff(groups[order]) == 0)
        differ = np.count_nonzero(values[order[pairs]] != values[order[pairs + 1]], axis=0)
        by_chance = len(pairs) * np.mean(values[1:] != values[:-1], axis=0)
        could_differ = by_chance >= max(0.2 * len(pairs), 10)
        kappas = np.zeros(len(self.sizes))
        kappas[self._compared] = np.where(could_differ, 1 - differ / by_chance.clip(1), 0)
        return kappas

    def _judged(self, key: list[int], terms: Floats) -> tuple[float, Key]:
        """Measurements come with all that they fix, so that a new group is less likely to match.

        If they fix nothing, half of the share is put down to a rough curve, and all of a date's to the calendar.
        A category that fixes a measurement takes over its effect, which a new group would lose, so any share will do.
        """
        share = self._share(key, terms)
        if not share:
            return 0.0, NO_KEY
        kind = self.kinds[key[0]]
        fixed = np.setdiff1d(np.flatnonzero(self._kappas(key) >= _FIXED), key)
        if len(key) == 1 and kind != "date" and self._is_a_name(key[0]):
            fixes_a_measurement = (~self.are_categories[fixed] & (self.sizes[fixed] > FEW_VALUES)).any()
            if kind == "category" and fixes_a_measurement:
                share = max(share, _LEAST_SHARE)
            return share, Key(np.array(key), is_a_name=True)
        if not len(fixed):
            share = 0.0 if kind == "date" else share / 2
        return share, Key(np.r_[key, fixed])

    def _is_a_name(self, at: int) -> bool:
        """A category; or whole numbers whose order says nothing, since neighbours' targets are no more alike."""
        distinct, groups = np.unique(self.values[:, at], return_inverse=True)
        if self.are_categories[at] or self.response_columns.size:
            return bool(self.are_categories[at]) or _is_a_numbering(distinct)
        means = np.array([np.bincount(groups, each) / np.bincount(groups) for each in self.responses.T])
        means -= means.mean(axis=1, keepdims=True)
        correlation = np.sum(means[:, 1:] * means[:, :-1]) / max(np.sum(means**2), 1e-300)
        return bool((distinct % 1 == 0).all() and correlation * np.sqrt(len(distinct)) < 3)
