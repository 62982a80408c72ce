"""Adds a batch of rows to a stack, and fits a learned one afresh when its `History` says that it is due."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.model.grouping import Fitted, Grouping
from parzen.model.stack import Stack
from parzen.tables.columns import as_levels, digest
from parzen.tables.restoring import digests_of, newly_filled, restored, with_last_rows
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import RawTable, looked_up, with_dates
from parzen.tables.weights import weight_unit
from parzen.targets.stack import TargetStack


class GivenRows(NamedTuple):
    table: RawTable
    labels: Indices | None = None
    targets: Floats | None = None
    groups: Floats | None = None


def extended(
    fitted: Fitted, batch: GivenRows, weights: Floats, fit: Callable[[Rows, float, Floats | None], Fitted]
) -> Fitted:
    """The kernel averages take the rows in at once. `fit` takes rows, their weights' unit and any given groups."""
    (stack, grouping), table = fitted, batch.table
    are_given = grouping is not None and grouping.are_given
    if are_given != (batch.groups is not None):
        raise InputError("groups must be given with every batch, or with none", "Call fit to change that")
    schema = stack.schema.with_later_levels(table) if stack.is_learned else stack.schema
    points, weights = schema.encode(table), weights / stack.weight_unit
    groups = batch.groups if grouping is None or are_given else _recognised_groups(grouping, table, points, schema)

    def rows_for(model: Stack, points: Floats, schema: Schema) -> Rows:
        rows = Rows.of(points, weights, batch.labels, len(stack.totals), batch.targets, schema)
        return rows if groups is None else rows.in_groups(groups, model.shards[0].leaves_groups)

    rows = rows_for(stack, points, schema)
    if grouping is not None and (other := grouping.second) is not None:
        own_schema = replace(other.schema, columns=schema.columns + other.schema.columns[len(schema.columns) :])
        more = rows_for(other, grouping.for_second(points, groups, own_schema), own_schema)
        grouping = replace(grouping, second=other.with_rows(more))
    if not stack.is_learned:
        _refuse_without_widths(stack, rows)
        return Fitted(stack.with_rows(rows), grouping)
    stack, filled = stack.with_rows(replace(rows, digests=digests_of(table, schema))), newly_filled(schema, table)
    if not filled and not stack.history.is_due(stack.n_given):
        return Fitted(stack, grouping)
    whole = with_last_rows(restored(stack.rows), with_dates(table), filled) if filled else restored(stack.rows)
    keeps_groups = are_given or any(column.ignored_as == "group" for column in schema.columns)
    model, grouping = fit(*_afresh(stack, whole), stack.rows.groups if keeps_groups else None)
    history = replace(model.history, patience=stack.history.next_patience)
    return Fitted(replace(model, history=history), grouping and replace(grouping, are_given=are_given))


def _recognised_groups(grouping: Grouping, table: RawTable, points: Floats, schema: Schema) -> Floats:
    """By the key, or by the subjects' numbers that a density leaves out."""
    if len(grouping.key):
        return grouping.digests(points, schema)
    places, levels = as_levels(table, [column.ignored_as for column in schema.columns].index("group"))
    return np.nan_to_num(looked_up(places, list(map(digest, levels))))


def _refuse_without_widths(stack: Stack, rows: Rows) -> None:
    first = stack.shards[0]
    is_new = ~np.isclose(rows.points, first.points[:1], rtol=0, atol=0, equal_nan=True)
    if first.point_ids.max() == 0 and is_new.any() and np.isinf(stack.widths(first)).all():
        cause = "no column varied in the first fit, so the model has no widths to keep"
        raise InputError(cause, "Call fit with more rows, or give a fixed bandwidth")


def _afresh(stack: Stack, table: RawTable) -> tuple[Rows, float]:
    """The rows under a new schema, and the unit of their weights."""
    old = stack.rows
    unit = weight_unit(old.given_weights * stack.weight_unit)
    weights = old.given_weights * (stack.weight_unit / unit)
    targets = stack.targets_as_given if isinstance(stack, TargetStack) else old.given_targets
    schema = Schema.fit(table, weights, "every level")
    rows = Rows.of(schema.encode(table), weights, old.given_labels, old.n_classes, targets, schema)
    were_hashed = [column.is_hashed or column.is_identifier for column in old.schema.columns]
    columns = [
        before if before.ignored_as == "group" else replace(column, is_hashed=was_hashed, codes=before.codes)
        for column, before, was_hashed in zip(schema.columns, old.schema.columns, were_hashed, strict=True)
    ]
    digests = digests_of(table, schema, were_hashed)
    return replace(rows, schema=replace(schema, columns=tuple(columns)), digests=digests), unit
