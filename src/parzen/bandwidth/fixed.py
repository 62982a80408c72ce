"""Widths that the user gives, in the data's own units."""

from typing import Any

import numpy as np

from parzen.errors import InputError
from parzen.model.coordinates import Coordinates
from parzen.model.windows import Windows
from parzen.tables.rows import Rows


def fixed(bandwidth: Any, rows: Rows, varying: Coordinates | None = None) -> Windows:
    """A number, or an array for each of the user's columns, or for each class and column.

    Flags that no row raises are dropped. `varying` tells which those are, if `rows` are only a sample.
    """
    schema = rows.schema
    widths = np.asarray(bandwidth)
    shape = rows.n_classes, len(schema.columns)
    if widths.dtype.kind not in "fiu" or not (np.isfinite(widths) & (widths > 1e-300)).all():
        raise InputError(f"a fixed bandwidth must be positive and finite, not {bandwidth!r}")
    if widths.shape not in ((), shape[1:], shape):
        raise InputError(f"bandwidth has shape {widths.shape}, where a number, {shape[1:]} or {shape} is needed")

    is_kept = ~schema.is_flag
    flags = np.flatnonzero(schema.is_flag)
    if len(flags):
        is_kept[flags] = schema.plain(rows.points, flags).any(axis=0)
    if varying is not None:
        is_kept[varying.selected] = True
    selected = np.flatnonzero(is_kept)

    columns = schema.places[schema.plain.sources[selected]]
    by_coordinate = np.full(shape, widths, dtype=float)[:, columns]
    return Windows.gaussian(Coordinates(schema.plain, selected), by_coordinate)
