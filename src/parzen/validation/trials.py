"""The ways to hold rows out of a whole fit: as new rows, as new groups and as later dates."""

from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.errors import quoted
from parzen.tables.rows import Rows
from parzen.validation.folds import deal
from parzen.validation.later import forecasts, time_column

FOLDS = 5

_DRAWS_PER_RARE_ROW = 10

Split = tuple[Indices, Indices]  # the rows to fit, and those to predict


class Trial(NamedTuple):
    """One way of holding rows out."""

    suffix: str  # for the names of its scores
    subject: str  # what it tells about, as in "expected on ..."
    splits: list[Split]
    draws: list[Indices]  # for each split's held-out rows, the same number where errors are not independent
    is_forecast: bool = False

    @classmethod
    def of_folds(cls, suffix: str, subject: str, ids: Indices, labels: Indices, rng: np.random.Generator) -> Self:
        """Rows with the same id share a fold, and count as one draw."""
        splits = splits_of(deal(ids, FOLDS, rng, labels))
        draws = [ids[held] for _, held in splits]
        return cls(suffix, subject, splits, draws)

    @classmethod
    def of_forecasts(cls, suffix: str, subject: str, dates: Floats) -> Self:
        """Each stretch of later dates counts as one draw."""
        splits = forecasts(dates)
        draws = [np.full(len(held), number) for number, (_, held) in enumerate(splits)]
        return cls(suffix, subject, splits, draws, is_forecast=True)

    @property
    def held(self) -> Indices:
        return np.concatenate([held for _, held in self.splits])

    def enough_for(self, n_draws: int, is_rare: np.ndarray | None = None) -> Self:
        """The first splits, until they hold out this many independent draws, and a tenth as many rare rows."""
        draw_counts = [len(np.unique(each)) for each in self.draws]
        count = _splits_to_reach(n_draws, draw_counts)
        if is_rare is not None:
            rare_counts = [is_rare[held].sum() for _, held in self.splits]
            count = max(count, _splits_to_reach(n_draws / _DRAWS_PER_RARE_ROW, rare_counts))
        return self._replace(splits=self.splits[:count], draws=self.draws[:count])


def splits_of(folds: Indices) -> list[Split]:
    """A split for each fold, from each row's fold number."""
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]


def trials_for(rows: Rows, tested: Indices, ids: Indices, rng: np.random.Generator) -> list[Trial]:
    """On new rows; and on new groups and later dates, if the table has those.

    `tested` are the given rows to split, and `ids` are alike for copies: see `folds.observations`.
    """
    labels = rows.given_labels[tested]
    subject = "new rows" if rows.groups is None else "new rows of known groups"
    trials = [Trial.of_folds("", subject, ids, labels, rng)]

    if rows.groups is not None and np.ptp(rows.groups[tested]):
        _, group_ids = np.unique(rows.groups[tested], return_inverse=True)
        trials.append(Trial.of_folds("_for_new_groups", "new groups", group_ids, labels, rng))

    source = time_column(rows)
    if source is not None:
        column = rows.schema.used[source]
        dates = rows.points[rows.merged_into[tested], source]
        later = Trial.of_forecasts("_for_later_dates", f"later dates in {quoted(column.name)}", dates)
        if later.splits:
            trials.append(later)
    return trials


def _splits_to_reach(total: float, counts: list[int]) -> int:
    return int(np.searchsorted(np.cumsum(counts), total)) + 1
