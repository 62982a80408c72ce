"""Turns codes such as -9999 into gaps, before anything is learned from them."""

from dataclasses import replace

import numpy as np

from parzen.engine import Engine, Floats
from parzen.fitting.additive import Additive
from parzen.fitting.training import Training
from parzen.tables import statistics
from parzen.tables.codes import are_codes, measured_range, ranges_away
from parzen.tables.rows import Rows

_MOST_EXPLAINED = 0.9


def with_coded_gaps(rows: Rows) -> Rows:
    """In the columns. If a code was real after all, the gap's flag still tells those rows apart."""
    columns, points = list(rows.schema.columns), rows.points
    for at, place in enumerate(rows.schema.places.tolist()):
        if columns[place].kind != "number":
            continue
        low, high = measured_range(points[:, at])
        columns[place] = replace(columns[place], low=low, high=high)
        is_code = are_codes(points[:, at], low, high)
        if is_code.any():
            codes = tuple(np.unique(points[is_code, at]).tolist())
            points = points.copy() if points is rows.points else points
            points[is_code, at] = np.nan
            is_present = ~np.isnan(points[:, at])
            median = float(statistics.quantiles(points[is_present, at], rows.weights[is_present], 0.5))
            columns[place] = replace(columns[place], codes=codes, has_gaps=True, fill=median)
    schema = replace(rows.schema, columns=tuple(columns))
    return replace(rows, schema=schema) if points is rows.points else rows.with_points(points, schema)


def target_codes(rows: Rows, engine: Engine) -> Floats:
    """Those that the columns do not predict. The farther out one is, the better they must predict it."""
    codes = []
    for targets in rows.given_targets.T:
        weighted = targets[rows.merged_into >= 0]
        low, high = measured_range(weighted)
        for code in np.unique(weighted[are_codes(weighted, low, high)]).tolist():
            needed = min(np.log10(ranges_away(code, low, high)) / 4, _MOST_EXPLAINED)
            if _explained_share(rows, targets == code, engine) < needed:
                codes.append(code)
    return np.unique(codes).astype(float)


def _explained_share(rows: Rows, is_marked: np.ndarray, engine: Engine) -> float:
    """The held-out R^2 of a mark on some given rows."""
    additive = Additive.of(Training.of(rows, engine, np.random.default_rng(0)), engine)
    marks = 1.0 * is_marked[additive.given, None]
    errors = marks - additive.held_out(marks)
    return 1 - (statistics.mean(errors**2, additive.counts) / statistics.std(marks, additive.counts) ** 2).item()
