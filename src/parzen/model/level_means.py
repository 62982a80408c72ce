"""Describes each level, and each pair of levels, by its mean target. So any number of levels costs a few columns."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.engine.threads import side_by_side
from parzen.model.context import FitContext
from parzen.model.parts import added
from parzen.model.prototypes import LEAST_ROWS
from parzen.model.rest import Part, Rest, leave_digests
from parzen.tables.level_tables import LevelTable, level_keys, with_their_mean
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.statistics import sums_by
from parzen.validation.folds import deal

MANY_LEVELS = 32

_FEWEST_LEVELS = 5  # fewer do as well with a flag each
_MOST_VALUES = 3  # for each level, however many classes or targets there are
_MOST_PAIRED, _MOST_PAIR_KEYS = 10, 3e6
_MOST_COMPACT_KEYS = 8000  # of one table
_FOLDS = 4
_COMMON_SHARE, _COMMON_COUNT = 0.02, 50


class Outcomes(NamedTuple):
    """Some points, and what was observed at each."""

    points: Floats
    targets: Floats
    counts: Floats
    sizes: Floats  # the separate observations
    ids: Indices  # like ones share a fold

    @classmethod
    def of_part(cls, part: Part) -> Self:
        sizes = np.ones(len(part.counts))
        return cls(part.rows.points, part.targets, part.counts, sizes, part.digests.astype(np.intp))


class _Plan(NamedTuple):
    """Which levels one table is of, and what it averages: (targets - centre - a plane in some scores) @ directions."""

    sources: Indices
    centre: Floats
    scores: Indices  # the stored columns
    slopes: Floats  # (1 + scores, outputs)
    directions: Floats

    @classmethod
    def of(cls, sources: Indices, schema: Schema, outcomes: Outcomes, centre: Floats) -> Self:
        """A category's scores take what they can first. A rare level's mean then shrinks towards that."""
        first, second = sources[0]
        scores = schema.scores_of(schema.places[first]) if first == second else np.empty(0, np.intp)
        centred = outcomes.targets - centre
        slopes: Any = np.zeros((1, len(centre)))
        if len(scores):
            terms = _terms(outcomes.points, scores)
            roots = np.sqrt(outcomes.counts)[:, None]
            slopes = np.linalg.lstsq(roots * terms, roots * centred)[0]
            centred -= terms @ slopes
        directions = _directions(level_keys(outcomes.points, sources[:1])[:, 0], centred, outcomes.counts)
        return cls(sources, centre, scores, slopes, directions)

    def sums(self, outcomes: Outcomes, folds: Indices) -> list[tuple["_Sums", Indices]]:
        """For each entry, with each point's place among its levels."""
        centred = outcomes.targets - self.centre
        if len(self.scores):
            centred -= _terms(outcomes.points, self.scores) @ self.slopes
        projected = centred @ self.directions
        return [_Sums.of(keys, projected, outcomes, folds) for keys in level_keys(outcomes.points, self.sources).T]


class _Sums(NamedTuple):
    """Over the points of each level of one entry, with counts c and targets y."""

    keys: Indices
    totals: Floats  # (levels, folds): of c
    targets: Floats  # (levels, folds * values): of c y
    moments: Floats  # (levels, 4): of the sizes, c^2, c |y|^2 and c^2 |y|^2

    @classmethod
    def of(cls, keys: Indices, targets: Floats, outcomes: Outcomes, folds: Indices) -> tuple[Self, Indices]:
        distinct, levels = np.unique(keys, return_inverse=True)
        counts = outcomes.counts
        level_in_fold = levels * _FOLDS + folds
        size = len(distinct) * _FOLDS
        totals = np.bincount(level_in_fold, counts, size).reshape(-1, _FOLDS).astype(float)
        sums = np.column_stack([np.bincount(level_in_fold, counts * each, size) for each in targets.T]).astype(float)

        squares = counts * (targets**2).sum(axis=1)
        terms = outcomes.sizes, counts**2, squares, counts * squares
        moments = np.column_stack([np.bincount(levels, each) for each in terms]).astype(float)
        return cls(distinct, totals, sums.reshape(len(distinct), -1), moments), levels

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        if len(parts) == 1:
            return parts[0]
        keys, *others = (np.concatenate(each) for each in zip(*parts, strict=True))
        distinct, levels = np.unique(keys, return_inverse=True)
        return cls(distinct, *(sums_by(levels, each) for each in others))


class _Entry(NamedTuple):
    """The means of one category's levels, or one pair's."""

    keys: Indices
    means: Floats  # (levels, values)
    reliabilities: Floats
    without_folds: Floats  # (levels, folds, values)
    is_kept: np.ndarray


class LevelMeans(NamedTuple):
    tables: tuple[LevelTable, ...]  # for new rows
    entries: list[list[_Entry]]  # of each table

    def extended(self, schema: Schema, rows: Rows) -> Rows:
        """Some rows of the rest, each with its means from the folds that it is not in."""
        folds = leave_digests(rows).astype(np.intp) % _FOLDS
        values = []
        for table, entries in zip(self.tables, self.entries, strict=True):
            keys = level_keys(rows.points, table.sources).T
            levels = [entry.keys.searchsorted(own) for entry, own in zip(entries, keys, strict=True)]
            values.append(_cross_fitted(entries, levels, folds))
        return replace(rows, schema=schema, points=np.hstack([rows.points, *values]))


def level_means(
    schema: Schema, outcomes: Outcomes, rest: Rest | None, context: FitContext, is_compact: bool = False
) -> tuple[LevelMeans, Floats]:
    """And each point's values from the folds that it is not in. A compact model's tables leave out what is rare.

    With a rest, the ids are `leave_digests`, which give a row the same fold wherever it is held.
    """
    points = outcomes.points
    wanted = _wanted(schema, outcomes, len(points) + (rest.extent.n_points if rest else 0))
    if not wanted:
        return LevelMeans((), []), np.empty((len(points), 0))

    total = _Total.of(outcomes)
    if rest is not None:
        total = added(total, rest.parts.merged(added, _Total.of_part))
    centre = total.targets / total.counts
    threads = context.engine.threads
    plans = side_by_side([partial(_Plan.of, sources, schema, outcomes, centre) for sources in wanted], threads)
    folds = deal(outcomes.ids, _FOLDS, context.rng) if rest is None else outcomes.ids % _FOLDS
    of_rest = None if rest is None else rest.parts.merged(_joined_sums, _sums_of_part, plans)

    def fitted(at: int) -> tuple[LevelTable, list[_Entry], Floats] | None:
        plan = plans[at]
        entries, levels = [], []
        for number, (own, own_levels) in enumerate(plan.sums(outcomes, folds)):
            sums = own if of_rest is None else _Sums.joined(own, of_rest[at][number])
            entries.append(_entry(sums, len(plan.sources), is_compact))
            levels.append(sums.keys.searchsorted(own.keys)[own_levels])
        table = _table(plan, entries)
        return (table, entries, _cross_fitted(entries, levels, folds)) if len(table.keys) else None

    found = side_by_side([partial(fitted, at) for at in range(len(plans))], threads)
    tables, by_table, cross_fitted = [], [], [np.empty((len(points), 0))]
    for table, entries, values in filter(None, found):
        tables.append(table)
        by_table.append(entries)
        cross_fitted.append(values)
    return LevelMeans(tuple(tables), by_table), np.hstack(cross_fitted)


class _Total(NamedTuple):
    counts: float
    targets: Floats

    @classmethod
    def of(cls, outcomes: Outcomes) -> Self:
        return cls(outcomes.counts.sum(), outcomes.counts @ outcomes.targets)

    @classmethod
    def of_part(cls, part: Part) -> Self:
        return cls.of(Outcomes.of_part(part))


def _sums_of_part(part: Part, plans: list[_Plan]) -> list[list[_Sums]]:
    outcomes = Outcomes.of_part(part)
    return [[sums for sums, _ in plan.sums(outcomes, outcomes.ids % _FOLDS)] for plan in plans]


def _joined_sums(*parts: list[list[_Sums]]) -> list[list[_Sums]]:
    return [[_Sums.joined(*same) for same in zip(*table, strict=True)] for table in zip(*parts, strict=True)]


def _wanted(schema: Schema, outcomes: Outcomes, n_points: int) -> list[Indices]:
    """The sources of each table."""
    sizes = np.array([len(column.levels) for column in schema.used])
    is_empty = np.isnan(outcomes.points[:, : len(sizes)]).all(axis=0)
    sizes[is_empty] = 0

    wanted = [np.array([[at, at]]) for at in np.flatnonzero(sizes >= _FEWEST_LEVELS)]
    if outcomes.targets.shape[1] <= _MOST_VALUES:
        pairs = _pairs(sizes, n_points)
        if len(pairs):
            wanted.append(pairs)
    return wanted


def _terms(points: Floats, scores: Indices) -> Floats:
    return np.column_stack([np.ones(len(points)), np.nan_to_num(points[:, scores])])


def _pairs(sizes: Indices, n_points: int) -> Indices:
    """Of the categories with the most levels, whose interactions no kernel unit could cover."""
    n_large = int(np.count_nonzero(sizes >= MANY_LEVELS))
    n_paired = min(_MOST_PAIRED, n_large)
    largest = np.argsort(-sizes, kind="stable")[:n_paired]
    pairs = sorted(combinations(range(n_paired), 2), key=max)
    most_pairs = int(_MOST_PAIR_KEYS / n_points)
    return largest[np.array(pairs[:most_pairs], np.intp).reshape(-1, 2)]


def _entry(sums: _Sums, n_entries: int, is_compact: bool) -> _Entry:
    """Each level's shrunken mean, sum / (n + k); and the same without each fold.

    A common level keeps its whole mean. That hardly shows one row's target, and ranks would pull its folds' far apart.
    """
    by_fold = sums.targets.reshape(len(sums.keys), _FOLDS, -1)
    targets = by_fold.sum(axis=1)
    totals = sums.totals.sum(axis=1)
    padded_totals = totals + _shrinkage(totals, targets, sums.moments)
    means = targets / padded_totals[:, None]
    is_kept = _are_kept(sums.moments[:, 0], n_entries) if is_compact else np.ones(len(totals), bool)

    without_folds = (targets[:, None] - by_fold) / (padded_totals[:, None] - sums.totals)[:, :, None]
    is_common = totals >= max(_COMMON_SHARE * totals.sum(), _COMMON_COUNT)
    without_folds[is_common] = means[is_common, None]
    without_folds[~is_kept] = 0
    return _Entry(sums.keys, _rounded(means), totals / padded_totals, _rounded(without_folds), is_kept)


def _table(plan: _Plan, entries: list[_Entry]) -> LevelTable:
    keys = np.concatenate([entry.keys[entry.is_kept] for entry in entries])
    means = np.vstack([entry.means[entry.is_kept] for entry in entries])
    reliabilities = np.concatenate([entry.reliabilities[entry.is_kept] for entry in entries])
    return LevelTable(plan.sources, keys, means, reliabilities, plan.directions)


def _cross_fitted(entries: list[_Entry], levels: list[Indices], folds: Indices) -> Floats:
    by_entry = [entry.without_folds[own, folds] for entry, own in zip(entries, levels, strict=True)]
    return with_their_mean(np.stack(by_entry, axis=1), len(entries))


def _are_kept(n_rows: np.ndarray, n_entries: int) -> np.ndarray:
    most = _MOST_COMPACT_KEYS // n_entries
    too_few = np.sort(n_rows)[-most - 1] if len(n_rows) > most else 0
    return (n_rows >= LEAST_ROWS) & (n_rows > too_few)


def _rounded(means: Floats) -> Floats:
    """Ranks could read a row's own target from the rounding error in a cross-fitted mean.

    Three digits are also more than a mean is known to, and take a quarter of the room in a model file.
    """
    return means.round(6).astype(np.float16).astype(float)


def _directions(keys: Indices, centred: Floats, counts: Floats) -> Floats:
    """All the targets' axes if they are few, or else those along which the levels differ most."""
    if centred.shape[1] <= _MOST_VALUES:
        return np.eye(centred.shape[1])
    _, levels = np.unique(keys, return_inverse=True)
    sums = sums_by(levels, counts[:, None] * centred)
    scaled = sums / np.sqrt(np.bincount(levels, counts) + 5)[:, None]
    _, axes = np.linalg.eigh(scaled.T @ scaled)
    return axes[:, -_MOST_VALUES:]


def _shrinkage(totals: Floats, sums: Floats, moments: Floats) -> float:
    """The variance within levels over that between them, held to 0.5 to 100: the k of a mean sum / (n + k).

    The variance between levels is the mean product of the targets of two different points of one level.
    """
    _, own_pairs, squares, own_products = moments.T
    products = (sums**2).sum(axis=1) - own_products
    pairs = totals**2 - own_pairs

    between = np.sum(products / totals) / max(np.sum(pairs / totals), 1e-9)
    whole = squares.sum() / totals.sum()
    ratio = whole / max(between, 1e-9 * whole, 1e-300) - 1
    return float(np.clip(ratio, 0.5, 100))
