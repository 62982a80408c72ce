"""What a model remembers of its last full fit, so that a learned one knows when partial fits make another due."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from parzen.checks import require, require_shape
from parzen.engine import Floats, Indices
from parzen.tables.rows import Rows

_NEW_SHARE = 0.05  # of the fitted rows
_OUTSIDE_WEIGHT = 0.25  # a row beyond a range is still extrapolated to, unlike one with a new level or class


@dataclass(frozen=True, eq=False)
class History:
    """A full fit is due after a fixed share more rows, so together they cost a multiple of one.

    Something new brings one forward, and doubles the wait for the next such, so there are few of them.
    """

    n_fitted: int  # given rows
    had_rows: Indices  # the classes
    ranges: Floats  # (2, used columns + targets): the least and greatest stored value; NaN where there was none
    surprises: float = 0.0  # later rows that the model could not take in fully
    patience: float = 8.0  # how many of them make a fit due

    @classmethod
    def of(cls, rows: Rows) -> Self:
        values = _values(rows)
        ranges = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        return cls(len(rows.merged_into), np.flatnonzero(rows.totals), ranges)

    @classmethod
    def blank(cls, n_values: int) -> Self:
        """For a model that is never fitted afresh."""
        return cls(1, np.empty(0, np.intp), np.full((2, n_values), np.nan))

    def check_against(self, n_values: int, n_targets: int) -> None:
        require_shape((2, n_values + n_targets), "the history", self.ranges)
        require(self.n_fitted > 0 and self.had_rows.ndim == 1, "the history is not valid")

    def after(self, rows: Rows, is_doubtful: np.ndarray) -> Self:
        """With these later rows' surprises counted. The model has more doubt than noise at the doubtful ones."""
        values = _values(rows)
        used = rows.schema.used
        is_outside = (values < self.ranges[0]) | (values > self.ranges[1])
        is_constant = self.ranges[0] == self.ranges[1]
        is_category = np.zeros(values.shape[1], bool)
        is_category[: len(used)] = [column.kind == "category" for column in used]
        was_complete = [not column.has_gaps for column in used]

        has_new_value = (is_outside & (is_category | is_constant)).any(axis=1)
        has_new_gap = (np.isnan(rows.points[:, : len(used)]) & was_complete).any(axis=1)
        has_new_class = ~np.isin(rows.labels, self.had_rows)

        surprises = np.where(is_outside.any(axis=1), _OUTSIDE_WEIGHT, 0.0)
        surprises[has_new_value | has_new_gap | has_new_class | is_doubtful] = 1.0
        of_given_rows = surprises[rows.merged_into[rows.merged_into >= 0]]
        return replace(self, surprises=self.surprises + float(of_given_rows.sum()))

    def with_classes(self, places: Indices) -> Self:
        return replace(self, had_rows=places[self.had_rows])

    def is_due(self, n_given: int, growth: float) -> bool:
        return n_given >= growth * self.n_fitted or self._has_waited

    @property
    def next_patience(self) -> float:
        patience = 2 * self.patience if self._has_waited else self.patience
        return min(patience, 1e18)

    @property
    def _has_waited(self) -> bool:
        return self.surprises >= min(self.patience, _NEW_SHARE * self.n_fitted)


def _values(rows: Rows) -> Floats:
    return np.hstack([rows.points[:, : len(rows.schema.used)], rows.targets])
