"""The sample on which a density's mixtures are fitted: bounded, in folds, and with its rounding undone."""

from typing import NamedTuple, Self

import numpy as np

from parzen.density.axis import Axis
from parzen.engine import Engine, Floats, Indices
from parzen.tables.rows import Rows
from parzen.validation.folds import deal
from parzen.validation.holdout import Holdout, observation_counts

FOLDS = 3
_MOST_DRAWS = 20_000  # so that the mixtures' cost stops growing with the rows
_MOST_VALUES = 400_000  # a wide table gets fewer draws
_FEWEST_DRAWS = 3000
_FEWEST_IN_A_FOLD = 3

# A point with this share of the weight and this many draws is a real mass, so every fold gets some of it.
_SPIKE_SHARE = 0.01
_FEWEST_IN_A_SPIKE = 6


class Draws(NamedTuple):
    points: Floats
    counts: Floats
    folds: Indices  # all -1 if there are too few draws
    independent_share: float  # of the counts, at worst: a group's draws may all be alike
    row_folds: Indices  # of the given rows; -1 for one that was not drawn, or is in several
    in_first_fold: Floats  # of the given rows: the share of each one's draws

    @classmethod
    def of(cls, rows: Rows, engine: Engine, rng: np.random.Generator) -> Self:
        """A row is drawn about once for each observation that it stands for. Copies share a fold."""
        most = int(np.clip(_MOST_VALUES / rows.schema.width, _FEWEST_DRAWS, _MOST_DRAWS))
        holdout = Holdout.of(rows, most, rng, engine, caps_weights=False)
        rows = holdout.rows
        total = observation_counts(rows.weights, holdout.own, None).sum()
        expected = rows.weights / rows.weights.sum() * min(total, most)
        repeats, counts = _repeats(expected, most, rng)
        drawn = np.repeat(np.arange(len(repeats)), repeats)
        leave_ids = rows.leave_ids[drawn]

        are_separate = holdout.own > 0
        if not rows.leaves_groups:
            are_separate |= (expected > _SPIKE_SHARE * expected.sum()) & (repeats >= _FEWEST_IN_A_SPIKE)
        keys = np.where(are_separate[drawn], -1 - np.arange(len(drawn)), leave_ids)
        distinct_keys, ids = np.unique(keys, return_inverse=True)
        has_folds = len(distinct_keys) >= FOLDS * _FEWEST_IN_A_FOLD
        folds = deal(ids, FOLDS, rng) if has_folds else np.full(len(ids), -1)

        n_ids = rows.leave_ids.max() + 1
        is_in_several = are_separate[drawn] & (repeats[drawn] > 1)
        fold_by_id = np.full(n_ids, -1)
        fold_by_id[leave_ids] = np.where(is_in_several, -1, folds)
        in_first_fold = np.bincount(leave_ids, folds == 0, n_ids)
        in_any_fold = np.bincount(leave_ids, minlength=n_ids)

        of_given = rows.leave_ids[rows.merged_into]
        return cls(
            points=rows.points[drawn],
            counts=counts.round(9).clip(1e-9),
            folds=folds,
            independent_share=len(distinct_keys) / len(ids) if rows.leaves_groups else 1.0,
            row_folds=fold_by_id[of_given],
            in_first_fold=(in_first_fold / in_any_fold.clip(1))[of_given],
        )


def _repeats(expected: Floats, most: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """How often each row is drawn, and what each draw counts for. A long table is sampled systematically."""
    if len(expected) <= most:
        repeats = np.rint(expected + 1e-9).clip(1).astype(np.intp)
        return repeats, np.repeat(expected / repeats, repeats)
    running = np.r_[0, np.cumsum(expected)] + rng.random()
    repeats = np.diff(np.floor(running)).astype(np.intp)
    return repeats, np.ones(repeats.sum())


def unrounded(values: Floats, axis: Axis, rng: np.random.Generator) -> Floats:
    """Each value anywhere within its step, and within the bounds. Otherwise a density could spike on every one."""
    low, high = axis.bounds
    moved = values + axis.step * rng.uniform(-0.5, 0.5, len(values))
    moved = np.where(moved < low, 2 * low - moved, moved)
    return np.where(moved > high, 2 * high - moved, moved).clip(low, high)
