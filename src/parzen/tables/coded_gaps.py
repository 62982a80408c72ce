"""Turns codes such as -9999 into gaps, before anything is learned from them."""

from dataclasses import replace

import numpy as np

from parzen.tables import statistics
from parzen.tables.codes import are_codes, measured_range
from parzen.tables.rows import Rows


def with_coded_gaps(rows: Rows) -> Rows:
    """In the columns. If a code was real after all, the gap's flag still tells those rows apart."""
    columns = list(rows.schema.columns)
    points = rows.points
    for at, place in enumerate(rows.schema.places.tolist()):
        if columns[place].kind != "number":
            continue
        low, high = measured_range(points[:, at])
        columns[place] = replace(columns[place], low=low, high=high)
        is_code = are_codes(points[:, at], low, high)
        if is_code.any():
            codes = tuple(np.unique(points[is_code, at]).tolist())
            if points is rows.points:
                points = points.copy()
            points[is_code, at] = np.nan
            is_present = ~np.isnan(points[:, at])
            median = float(statistics.quantiles(points[is_present, at], rows.weights[is_present], 0.5))
            columns[place] = replace(columns[place], codes=codes, has_gaps=True, fill=median)
    schema = replace(rows.schema, columns=tuple(columns))
    return replace(rows, schema=schema) if points is rows.points else rows.with_points(points, schema)
