"""The sample on which a density's mixtures are fitted: bounded, in folds, and with its rounding undone."""

from typing import NamedTuple, Self

import numpy as np

from parzen.density.axis import Axis
from parzen.engine import Engine, Floats, Indices
from parzen.tables.rows import Rows
from parzen.validation.folds import deal
from parzen.validation.holdout import Holdout, observation_counts

FOLDS = 3
_MOST_DRAWS, _FEWEST_DRAWS, _MOST_VALUES = 20_000, 3000, 400_000
_FEWEST_IN_A_FOLD = 3
_SPIKE, _FEWEST_IN_A_SPIKE = 0.01, 6  # the share of the weight, and the draws, at one point


class Draws(NamedTuple):
    points: Floats
    counts: Floats
    folds: Indices  # all -1 if there are too few draws
    worth: float  # the share of the counts that is independent of the rest, at worst
    row_folds: Indices  # of the given rows; -1 for one that was not drawn, or is in several
    in_first_fold: Floats  # of the given rows: the share of each one's draws

    @classmethod
    def of(cls, rows: Rows, engine: Engine, rng: np.random.Generator) -> Self:
        """A row is drawn about once for each observation that it stands for. Copies share a fold."""
        most = int(np.clip(_MOST_VALUES / rows.schema.width, _FEWEST_DRAWS, _MOST_DRAWS))
        holdout = Holdout.of(rows, most, rng, engine, caps_weights=False)
        rows, total = holdout.rows, observation_counts(holdout.rows.weights, holdout.own, None).sum()
        expected = rows.weights / rows.weights.sum() * min(total, most)
        if len(expected) <= most:
            repeats = np.rint(expected + 1e-9).clip(1).astype(np.intp)
            counts = np.repeat(expected / repeats, repeats)
        else:
            repeats = np.diff(np.floor(np.r_[0, np.cumsum(expected)] + rng.random())).astype(np.intp)
            counts = np.ones(repeats.sum())
        drawn = np.repeat(np.arange(len(repeats)), repeats)
        is_spike = (expected > _SPIKE * expected.sum()) & (repeats >= _FEWEST_IN_A_SPIKE) & (not rows.leaves_groups)
        are_apart = (holdout.own > 0) | is_spike
        keys = np.where(are_apart[drawn], -1 - np.arange(len(drawn)), rows.leave_ids[drawn])
        ids = np.unique(keys, return_inverse=True)[1]
        folds = deal(ids, FOLDS, rng) if ids.max() + 1 >= FOLDS * _FEWEST_IN_A_FOLD else np.full(len(ids), -1)
        worth = (ids.max() + 1) / len(ids) if rows.leaves_groups else 1.0
        by_id = np.full(rows.leave_ids.max() + 1, -1)
        by_id[rows.leave_ids[drawn]] = np.where(are_apart[drawn] & (repeats[drawn] > 1), -1, folds)
        firsts, every = (np.bincount(rows.leave_ids[drawn], each, len(by_id)) for each in (folds == 0, None))
        of_given = rows.leave_ids[rows.merged_into]
        in_first_fold = (firsts / every.clip(1))[of_given]
        return cls(rows.points[drawn], counts.round(9).clip(1e-9), folds, worth, by_id[of_given], in_first_fold)


def unrounded(values: Floats, axis: Axis, rng: np.random.Generator) -> Floats:
    """Each value anywhere within its step, and within the bounds. Otherwise a density could spike on every one."""
    (low, high), moved = axis.bounds, values + axis.step * rng.uniform(-0.5, 0.5, len(values))
    moved = np.where(moved < low, 2 * low - moved, moved)
    return np.where(moved > high, 2 * high - moved, moved).clip(low, high)
