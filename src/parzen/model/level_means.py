"""Describes each level, and each pair of levels, by its mean target. So any number of levels costs a few columns."""

from itertools import combinations

import numpy as np

from parzen.engine import Floats, Indices
from parzen.tables.level_tables import LevelTable, level_keys, with_their_mean
from parzen.tables.schema import Schema
from parzen.tables.statistics import sums_by
from parzen.validation.folds import deal

MANY_LEVELS = 32

_FEWEST_LEVELS = 5  # fewer do as well with a flag each
_MOST_VALUES = 3  # for each level, however many classes or targets there are
_MOST_PAIRED, _MOST_PAIR_KEYS = 10, 3e6
_FOLDS = 4


def level_tables(
    schema: Schema, points: Floats, targets: Floats, counts: Floats, ids: Indices, rng: np.random.Generator
) -> tuple[tuple[LevelTable, ...], Floats]:
    """The tables for new rows, and each point's values from the folds that it is not in. Like `ids` share a fold."""
    sizes = np.array([len(column.levels) for column in schema.used])
    sizes *= ~np.isnan(points[:, : len(sizes)]).all(axis=0)
    wanted = [np.array([[at, at]]) for at in np.flatnonzero(sizes >= _FEWEST_LEVELS)]
    if targets.shape[1] <= _MOST_VALUES and len(pairs := _pairs(sizes, len(points))):
        wanted.append(pairs)
    if not wanted:
        return (), np.empty((len(points), 0))
    centred, folds = targets - counts @ targets / counts.sum(), deal(ids, _FOLDS, rng)
    tables, values = zip(*(_table(sources, points, centred, counts, folds) for sources in wanted), strict=True)
    return tables, np.hstack(values)


def _pairs(sizes: Indices, n_points: int) -> Indices:
    """Of the categories with the most levels, whose interactions no kernel unit could cover."""
    largest = np.argsort(-sizes, kind="stable")[: min(_MOST_PAIRED, np.count_nonzero(sizes >= MANY_LEVELS))]
    pairs = sorted(combinations(range(len(largest)), 2), key=max)[: int(_MOST_PAIR_KEYS / n_points)]
    return largest[np.array(pairs, np.intp).reshape(-1, 2)]


def _table(
    sources: Indices, points: Floats, centred: Floats, counts: Floats, folds: Indices
) -> tuple[LevelTable, Floats]:
    numbered = [np.unique(keys, return_inverse=True) for keys in level_keys(points, sources).T]
    directions = _directions(numbered[0][1], centred, counts)
    values, reliabilities, cross_fitted = [], [], []
    for _, levels in numbered:
        weighted, totals = counts[:, None] * (centred @ directions), np.bincount(levels, counts)
        sums, padded = sums_by(levels, weighted), totals + _shrinkage(levels, centred @ directions, counts)
        in_fold = levels * _FOLDS + folds
        outside = padded[levels] - np.bincount(in_fold, counts)[in_fold]
        cross_fitted.append((sums[levels] - sums_by(in_fold, weighted)[in_fold]) / outside[:, None])
        values.append(sums / padded[:, None])
        reliabilities.append(totals / padded)
    keys = np.concatenate([keys for keys, _ in numbered])
    table = LevelTable(sources, keys, _rounded(np.vstack(values)), np.concatenate(reliabilities), directions)
    return table, with_their_mean(_rounded(np.stack(cross_fitted, axis=1)), len(sources))


def _rounded(means: Floats) -> Floats:
    """Ranks could read a row's own target from the rounding error in a cross-fitted mean.

    Three digits are also more than a mean is known to, and take a quarter of the room in a model file.
    """
    return means.round(6).astype(np.float16).astype(float)


def _directions(levels: Indices, centred: Floats, counts: Floats) -> Floats:
    """All the targets' axes if they are few, or else those along which the levels differ most."""
    if centred.shape[1] <= _MOST_VALUES:
        return np.eye(centred.shape[1])
    scaled = sums_by(levels, counts[:, None] * centred) / np.sqrt(np.bincount(levels, counts) + 5)[:, None]
    return np.linalg.eigh(scaled.T @ scaled)[1][:, -_MOST_VALUES:]


def _shrinkage(levels: Indices, centred: Floats, counts: Floats) -> float:
    """The variance within levels over that between them, held to 0.5 to 100: the k of a mean sum / (n + k).

    The variance between levels is the mean product of the targets of two different points of one level.
    """
    squares, totals = (centred**2).sum(axis=1), np.bincount(levels, counts)
    products = (sums_by(levels, counts[:, None] * centred) ** 2).sum(axis=1) - np.bincount(levels, counts**2 * squares)
    pairs = totals**2 - np.bincount(levels, counts**2)
    between, whole = np.sum(products / totals) / max(np.sum(pairs / totals), 1e-9), counts @ squares / counts.sum()
    return float(np.clip(whole / max(between, 1e-9 * whole, 1e-300) - 1, 0.5, 100))
