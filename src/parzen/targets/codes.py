"""Tells a code such as -9999 in a target from a real value such as a price of 99."""

import numpy as np

from parzen.engine import Engine, Floats
from parzen.model.parts import Others, Parts
from parzen.model.training import Training
from parzen.network.additive import Additive
from parzen.tables import statistics
from parzen.tables.coded_gaps import with_coded_gaps
from parzen.tables.codes import are_codes, measured_range, ranges_away
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema

_MOST_EXPLAINED = 0.9


def without_codes(rows: Rows, engine: Engine) -> tuple[Rows, Floats]:
    """With gaps for the codes in the columns, and no weight on the rows whose target is one; and those targets."""
    rows = with_coded_gaps(rows)
    codes = _target_codes(rows, engine)
    return rows.without_targets(codes), codes


def others_without_codes(others: Others, codes: Floats, schema: Schema) -> Parts:
    """The rows beyond a sample, without those that have one of its codes for any target."""
    return others(schema).map(_without_coded_rows, codes)


def _without_coded_rows(rows: Rows, codes: Floats) -> Rows | None:
    is_coded = rows.are_coded(codes).any(axis=1)
    if not is_coded.any():
        return rows
    weights = np.where(is_coded, 0, rows.given_weights)
    return rows.reweighted(weights) if weights.any() else None


def _target_codes(rows: Rows, engine: Engine) -> Floats:
    """(codes, targets): those that the columns do not predict, each in its own target's column among NaN."""
    n_targets = rows.given_targets.shape[1]
    codes = [np.empty((0, n_targets))]
    for at, targets in enumerate(rows.given_targets.T):
        weighted = targets[rows.merged_into >= 0]
        low, high = measured_range(weighted)
        for code in np.unique(weighted[are_codes(weighted, low, high)]).tolist():
            if _explained_share(rows, targets == code, engine) < _needed_share(code, low, high):
                codes.append(np.where(np.arange(n_targets) == at, code, np.nan))
    return np.vstack(codes)


def _needed_share(code: float, low: float, high: float) -> float:
    """The farther out it is, the better the columns must predict it. They can predict a sensor's failure too."""
    decades = np.log10(ranges_away(code, low, high))
    return float(decades / 1.5 if code < 0 else min(decades / 4, _MOST_EXPLAINED))


def _explained_share(rows: Rows, is_marked: np.ndarray, engine: Engine) -> float:
    """The held-out R^2 of a mark on some given rows."""
    additive = Additive.of(Training.of(rows, engine, np.random.default_rng(0)), engine)
    marks = 1.0 * is_marked[additive.given, None]
    errors = marks - additive.held_out(marks)
    return 1 - (statistics.mean(errors**2, additive.counts) / statistics.std(marks, additive.counts) ** 2).item()
