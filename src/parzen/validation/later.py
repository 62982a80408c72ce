"""Splits dated rows into earlier ones to fit and later ones to test, as a forecast would meet them."""

import numpy as np
from scipy.stats import rankdata

from parzen.engine import Floats, Indices
from parzen.tables.rows import Rows

_ORIGINS, _STRETCH = (0.5, 0.65, 0.8), 0.2  # as shares of the rows
_FEWEST_DATES = 12


def time_column(rows: Rows) -> int | None:
    """The stored column of dates along which the targets change most smoothly. A birth date seldom is the time."""
    responses = rows.targets if rows.targets.size else rows.labels[:, None] == np.arange(min(rows.n_classes, 8))
    ranks = rankdata(responses, axis=0)
    found = []
    for at, column in enumerate(rows.schema.used):
        dates = rows.points[:, at]
        if column.kind == "date" and (count := len(np.unique(dates[~np.isnan(dates)]))) >= _FEWEST_DATES:
            shuffled = np.random.default_rng(0).permutation(len(dates))  # rows of one date are sorted by class
            order = shuffled[np.argsort(dates[shuffled], kind="stable")]
            found.append((np.sum(np.diff(ranks[order], axis=0) ** 2), -count, at))
    return min(found)[2] if found else None


def forecasts(dates: Floats) -> list[tuple[Indices, Indices]]:
    """The rows to fit and the next fifth to test, from three origins, since one drift may be luck."""
    splits = []
    for origin in _ORIGINS:
        cut, end = np.nanquantile(dates, [origin, origin + _STRETCH], method="lower")
        to_fit = np.flatnonzero(dates <= cut)
        to_test = np.flatnonzero((dates > cut) & (dates <= end))
        if len(to_test):
            splits.append((to_fit, to_test))
    return splits
