"""Describes each level, and each pair of levels, by its mean target. So any number of levels costs a few columns."""

from itertools import combinations

import numpy as np

from parzen.engine import Floats, Indices
from parzen.model.prototypes import LEAST_ROWS
from parzen.tables.level_tables import LevelTable, level_keys, with_their_mean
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


def level_tables(
    schema: Schema,
    points: Floats,
    targets: Floats,
    counts: Floats,
    ids: Indices,
    rng: np.random.Generator,
    n_rows: Floats | None = None,
) -> tuple[tuple[LevelTable, ...], Floats]:
    """The tables for new rows, and each point's values from the folds that it is not in. Like `ids` share a fold.

    Given each point's `n_rows`, the tables are for a compact model, and leave out what is rare.
    """
    sizes = np.array([len(column.levels) for column in schema.used])
    is_empty = np.isnan(points[:, : len(sizes)]).all(axis=0)
    sizes[is_empty] = 0

    wanted = [np.array([[at, at]]) for at in np.flatnonzero(sizes >= _FEWEST_LEVELS)]
    if targets.shape[1] <= _MOST_VALUES:
        pairs = _pairs(sizes, len(points))
        if len(pairs):
            wanted.append(pairs)
    if not wanted:
        return (), np.empty((len(points), 0))

    centred = targets - counts @ targets / counts.sum()
    folds = deal(ids, _FOLDS, rng)
    tables, cross_fitted = [], []
    for sources in wanted:
        first, second = sources[0]
        scores = schema.scores_of(schema.places[first])
        unexplained = _beyond(points[:, scores], centred, counts) if first == second and len(scores) else centred
        table, values = _table(sources, points, unexplained, counts, folds, n_rows)
        if len(table.keys):
            tables.append(table)
            cross_fitted.append(values)
    return tuple(tables), np.hstack([np.empty((len(points), 0)), *cross_fitted])


def _beyond(scores: Floats, centred: Floats, counts: Floats) -> Floats:
    """What a plane through a level's scores leaves of the targets. A rare level's mean then shrinks towards that."""
    terms = np.column_stack([np.ones(len(scores)), np.nan_to_num(scores)])
    roots = np.sqrt(counts)[:, None]
    slopes = np.linalg.lstsq(roots * terms, roots * centred)[0]
    return centred - terms @ slopes


def _pairs(sizes: Indices, n_points: int) -> Indices:
    """Of the categories with the most levels, whose interactions no kernel unit could cover."""
    n_large = int(np.count_nonzero(sizes >= MANY_LEVELS))
    n_paired = min(_MOST_PAIRED, n_large)
    largest = np.argsort(-sizes, kind="stable")[:n_paired]
    pairs = sorted(combinations(range(n_paired), 2), key=max)
    most_pairs = int(_MOST_PAIR_KEYS / n_points)
    return largest[np.array(pairs[:most_pairs], np.intp).reshape(-1, 2)]


def _table(
    sources: Indices, points: Floats, centred: Floats, counts: Floats, folds: Indices, n_rows: Floats | None
) -> tuple[LevelTable, Floats]:
    """Each level's shrunken mean, sum / (n + k); and for each point, the same without its own fold.

    A common level keeps its whole mean. That hardly shows one row's target, and ranks would pull its folds' far apart.
    """
    numbered = [np.unique(keys, return_inverse=True) for keys in level_keys(points, sources).T]
    directions = _directions(numbered[0][1], centred, counts)
    projected = centred @ directions
    weighted = counts[:, None] * projected

    keys, means, reliabilities, cross_fitted = [], [], [], []
    for own_keys, levels in numbered:
        sums = sums_by(levels, weighted)
        totals = np.bincount(levels, counts)
        padded_totals = totals + _shrinkage(levels, projected, counts)
        own_means = sums / padded_totals[:, None]
        is_kept = np.ones(len(totals), bool) if n_rows is None else _are_kept(np.bincount(levels, n_rows), len(sources))
        keys.append(own_keys[is_kept])
        means.append(own_means[is_kept])
        reliabilities.append((totals / padded_totals)[is_kept])

        level_in_fold = levels * _FOLDS + folds
        other_sums = sums[levels] - sums_by(level_in_fold, weighted)[level_in_fold]
        other_totals = padded_totals[levels] - np.bincount(level_in_fold, counts)[level_in_fold]
        is_common = totals >= max(_COMMON_SHARE * totals.sum(), _COMMON_COUNT)
        of_points = np.where(is_common[levels, None], own_means[levels], other_sums / other_totals[:, None])
        cross_fitted.append(of_points * is_kept[levels, None])

    values = _rounded(np.vstack(means))
    table = LevelTable(sources, np.concatenate(keys), values, np.concatenate(reliabilities), directions)
    of_points = _rounded(np.stack(cross_fitted, axis=1))
    return table, with_their_mean(of_points, len(sources))


def _are_kept(n_rows: np.ndarray, n_entries: int) -> np.ndarray:
    most = _MOST_COMPACT_KEYS // n_entries
    too_few = np.sort(n_rows)[-most - 1] if len(n_rows) > most else 0
    return (n_rows >= LEAST_ROWS) & (n_rows > too_few)


def _rounded(means: Floats) -> Floats:
    """Ranks could read a row's own target from the rounding error in a cross-fitted mean.

    Three digits are also more than a mean is known to, and take a quarter of the room in a model file.
    """
    return means.round(6).astype(np.float16).astype(float)


def _directions(levels: Indices, centred: Floats, counts: Floats) -> Floats:
    """All the targets' axes if they are few, or else those along which the levels differ most."""
    if centred.shape[1] <= _MOST_VALUES:
        return np.eye(centred.shape[1])
    sums = sums_by(levels, counts[:, None] * centred)
    scaled = sums / np.sqrt(np.bincount(levels, counts) + 5)[:, None]
    _, axes = np.linalg.eigh(scaled.T @ scaled)
    return axes[:, -_MOST_VALUES:]


def _shrinkage(levels: Indices, centred: Floats, counts: Floats) -> float:
    """The variance within levels over that between them, held to 0.5 to 100: the k of a mean sum / (n + k).

    The variance between levels is the mean product of the targets of two different points of one level.
    """
    squares = (centred**2).sum(axis=1)
    totals = np.bincount(levels, counts)
    sums = sums_by(levels, counts[:, None] * centred)
    products = (sums**2).sum(axis=1) - np.bincount(levels, counts**2 * squares)
    pairs = totals**2 - np.bincount(levels, counts**2)

    between = np.sum(products / totals) / max(np.sum(pairs / totals), 1e-9)
    whole = counts @ squares / counts.sum()
    ratio = whole / max(between, 1e-9 * whole, 1e-300) - 1
    return float(np.clip(ratio, 0.5, 100))
