"""Widths that the user gives, in the data's own units."""

from typing import Any

import numpy as np

from parzen.errors import InputError
from parzen.kernels.model import Selection
from parzen.kernels.view import View
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema


def fixed(bandwidth: Any, rows: Rows, schema: Schema) -> Selection:
    """A number, or an array for each of the user's columns, or for each class and column."""
    widths, shape = np.asarray(bandwidth), (rows.n_classes, len(schema.columns))
    if widths.dtype.kind not in "fiu" or not (np.isfinite(widths) & (widths > 1e-300)).all():
        raise InputError(f"a fixed bandwidth must be positive and finite, not {bandwidth!r}")
    if widths.shape not in ((), shape[1:], shape):
        raise InputError(f"bandwidth has shape {widths.shape}, where a number, {shape[1:]} or {shape} is needed")
    columns = np.arange(len(schema.sources))
    if schema.is_flag.any():
        columns = columns[~schema.is_flag | rows.points.any(axis=0)]
    return Selection((View.gaussian(columns, np.full(shape, widths, dtype=float)[:, schema.sources[columns]]),))
