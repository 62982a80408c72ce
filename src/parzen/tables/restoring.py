"""The user's table again, from stored rows, so that a model can be fitted afresh."""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from parzen.engine import Floats
from parzen.tables.columns import Column, as_levels, digest, digest_name, named_digest
from parzen.tables.limits import without_marks
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import Kind, RawTable, looked_up


def digests_of(table: RawTable, schema: Schema, are_hashed: Sequence[bool] = ()) -> Floats:
    """For `Rows.digests`. In the columns that `are_hashed`, the table holds digests' names already."""
    found = np.empty((len(table.values), len(schema.identifiers)))
    for column, at in zip(found.T, schema.identifiers.tolist(), strict=True):
        places, levels = as_levels(table, at)
        read = named_digest if are_hashed and are_hashed[at] else digest
        column[:] = looked_up(places, [read(level) for level in levels])
    return found


def restored(rows: Rows) -> RawTable:
    """A row for each given row. An identifier or text comes back as its digests, and what was not kept as gaps."""
    schema = rows.schema
    points = rows.points[rows.merged_into]
    values = np.full((len(points), len(schema.columns)), np.nan)
    levels = {}
    for place in np.flatnonzero(~schema.is_score):
        at, column, stored = int(schema.places[place]), schema.used[place], points[:, place]
        values[:, at] = stored
        if column.kind == "category":
            values[:, at], levels[at] = _sorted_levels(column, stored)
    for at, digests in zip(schema.identifiers.tolist(), rows.digests_or_gaps.T, strict=True):
        distinct = np.unique(digests[~np.isnan(digests)])
        values[:, at] = np.where(np.isnan(digests), np.nan, np.searchsorted(distinct, digests))
        levels[at] = [digest_name(number) for number in distinct]

    kinds: list[Kind] = ["date" if column.kind == "date" else "number" for column in schema.columns]
    for at in levels:
        kinds[at] = "category"
    names = [column.name for column in schema.columns]
    clocks = {at: column.clock for at, column in enumerate(schema.columns)}
    limited = frozenset(at for at, column in enumerate(schema.columns) if column.limits == "flagged")
    return RawTable(values, names, kinds, levels, declared=frozenset(levels), clocks=clocks, limited=limited)


def _sorted_levels(column: Column, codes: Floats) -> tuple[Floats, list[str]]:
    levels = column.levels + column.later_levels
    order = np.argsort(np.array(levels, object), kind="stable")
    new_codes = np.argsort(order).tolist()
    listed = np.where(codes < 0, np.nan, codes)
    return looked_up(listed, new_codes), [levels[at] for at in order]


def newly_filled(schema: Schema, table: RawTable) -> list[int]:
    """The columns that were ignored as empty, and have values in the table."""
    empty = (at for at, column in enumerate(schema.columns) if column.ignored_as == "empty")
    return [at for at in empty if not np.isnan(table.values[:, at]).all()]


def with_last_rows(whole: RawTable, last: RawTable, columns: list[int]) -> RawTable:
    """`whole` with these empty columns taken from `last`, the table of its last rows."""
    values = whole.values.copy()
    kinds = list(whole.kinds)
    levels = dict(whole.levels)
    first = len(values) - len(last.values)
    for at in columns:
        values[first:, at] = last.values[:, at]
        kinds[at] = last.kinds[at]
        if at in last.levels:
            levels[at] = last.levels[at]
    declared = whole.declared | last.declared
    limited = whole.limited | (last.limited & set(columns))
    return replace(whole, values=values, kinds=kinds, levels=levels, declared=declared, limited=limited)


def without_limit_flags(rows: Rows, among: Container[int] | None = None) -> Rows:
    """A limit becomes a value that many rows share. `among` are places of the user's columns; by default, all."""
    schema = rows.schema
    columns = tuple(
        replace(column, limits="unflagged") if column.limits and (among is None or place in among) else column
        for place, column in enumerate(schema.columns)
    )
    changed = [at for at, place in enumerate(schema.places) if columns[place].limits != schema.columns[place].limits]
    if not changed:
        return rows
    points = rows.points.copy()
    points[:, changed] = without_marks(points[:, changed])
    return rows.with_points(points, replace(schema, columns=columns))
