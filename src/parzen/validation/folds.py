"""Deals rows into folds, so that the copies of an observation stay together."""

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.tables.rows import Rows
from parzen.tables.weights import weight_unit
from parzen.validation.near_copies import with_near_copies_merged
from parzen.validation.repeats import own_weights

_MOST_COUNTED = 100_000
_ROWS_PER_COLUMN, _FEWEST_FOR_FOLDS, _MOST_FOR_FOLDS = 10, 8, 2000


def deal(ids: Indices, count: int, rng: np.random.Generator, labels: Indices | None = None) -> Indices:
    """Each row's fold. Rows with the same id share one.

    The ids are dealt out like cards, class by class, so that a class of any size is spread evenly.
    """
    label_of = np.zeros(ids.max() + 1, np.intp)
    if labels is not None:
        label_of[ids] = labels
    shuffled = rng.permutation(len(label_of))
    order = np.lexsort((shuffled, label_of))
    fold_of = np.empty_like(label_of)
    fold_of[order] = np.arange(len(order)) % count
    return fold_of[ids]


def is_wide(n_rows: int, width: int) -> bool:
    """Whether there are so few rows for each column that leave-one-out overfits the columns' weights."""
    return n_rows < _ROWS_PER_COLUMN * width


def needs_outer_folds(rows: Rows) -> bool:
    """Whether only running a whole recipe on folds can tell how good it is."""
    count = int(rows.leave_ids.max()) + 1
    return count >= _FEWEST_FOR_FOLDS and len(rows.points) < _MOST_FOR_FOLDS and is_wide(count, rows.n_varying)


def observations(
    rows: Rows, weights: Floats | None, engine: Engine, rng: np.random.Generator
) -> tuple[Indices, Indices, Floats | None]:
    """The given rows to cross-validate, an id for each that its copies share, and their weights.

    `rows` are unweighted. A frequency table is counted out into rows of weight one.
    """
    if rows.groups is None:
        rows, _ = with_near_copies_merged(rows, np.arange(len(rows.points)), engine)
    if weights is not None and _is_frequency_table(rows, weights):
        counted = _counted_out(weights / weight_unit(weights), rng)
        return counted, np.arange(len(counted)), None
    return np.arange(len(rows.merged_into)), _observation_ids(rows), weights


def _observation_ids(rows: Rows) -> Indices:
    """The selectors' own rule: rows at one point are copies, except where chance explains the match."""
    distinct = rows.merged_into
    own = own_weights(rows)
    order = np.argsort(distinct, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(distinct[order], distinct[order])
    # Neighbours in the file are no likelier to be copies than any others, so any `own` of them will do.
    are_separate = own[distinct] > 0
    places = np.where(are_separate, -1 - distinct, rows.point_ids[distinct])
    turns = np.where(are_separate, rank // np.maximum(own, 1)[distinct], 0)
    _, ids = np.unique(np.column_stack([places, turns]), axis=0, return_inverse=True)
    return ids.ravel()


def _is_frequency_table(rows: Rows, weights: Floats) -> bool:
    """One row for each combination of a few categories, with its count."""
    if len(rows.points) < len(weights):
        return False
    given = rows.merged_into
    counts = weights / weight_unit(weights)
    counted = Rows.of(rows.points[given], counts, rows.labels[given], rows.n_classes, schema=rows.schema)
    separate_share = np.mean(own_weights(counted) > 0)
    n_points = len(np.unique(rows.point_ids))
    return bool(separate_share > 0.9 and len(weights) > n_points)


def _counted_out(counts: Floats, rng: np.random.Generator) -> Indices:
    if counts.sum() > _MOST_COUNTED:
        return rng.choice(len(counts), _MOST_COUNTED, p=counts / counts.sum())
    whole_counts = counts.round().astype(int)
    return np.repeat(np.arange(len(counts)), whole_counts)
