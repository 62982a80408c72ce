"""Adds a batch of rows to a stack, and fits a learned one afresh when its `History` says that it is due."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.model.grouping import Fitted, Grouping
from parzen.model.stack import Stack
from parzen.recipes.backlogs import sources_for_refit, with_batch, with_sources_kept
from parzen.recipes.texts import Source, Wishes
from parzen.tables.columns import as_levels, digest
from parzen.tables.restoring import digests_of, newly_filled, restored, with_last_rows
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import RawTable, looked_up, with_dates
from parzen.tables.weights import weight_unit
from parzen.targets.separate import SeparateStack
from parzen.targets.stack import TargetStack


class GivenRows(NamedTuple):
    table: RawTable
    labels: Indices | None = None
    targets: Floats | None = None
    groups: Floats | None = None


Fit = Callable[[Rows, float, Floats | None, Sequence[Source]], Fitted]
"""From rows, their weights' unit, any given groups, and the columns that may be text."""


def extended(fitted: Fitted, batch: GivenRows, weights: Floats, fit: Fit, wishes: Wishes) -> Fitted:
    """The kernel averages take the rows in at once."""
    stack, grouping = fitted
    table = batch.table
    are_given = grouping is not None and grouping.are_given
    if are_given != (batch.groups is not None):
        raise InputError("groups must be given with every batch, or with none", "Call fit to change that")

    schema = stack.schema.with_later_levels(table) if stack.is_learned else stack.schema
    points = schema.encode(table)
    weights = weights / stack.weight_unit
    groups = batch.groups
    if grouping is not None and not are_given:
        groups = _recognised_groups(grouping, table, points, schema)

    def rows_for(model: Stack, points: Floats, schema: Schema) -> Rows:
        rows = Rows.of(points, weights, batch.labels, len(stack.totals), batch.targets, schema)
        return rows if groups is None else rows.in_groups(groups, model.shards[0].leaves_groups)

    rows = rows_for(stack, points, schema)
    if grouping is not None and grouping.second is not None:
        second = grouping.second
        group_columns = second.schema.columns[len(schema.columns) :]
        second_schema = replace(second.schema, columns=schema.columns + group_columns)
        second_points = grouping.for_second(points, groups, second_schema)
        second_rows = rows_for(second, second_points, second_schema)
        grouping = replace(grouping, second=second.with_rows(second_rows))
    has_first_gaps = np.isnan(rows.given_targets).any() and not isinstance(stack, SeparateStack)
    if not stack.is_learned:
        if has_first_gaps:
            raise InputError("y has gaps, and the first rows' had none", "Call fit on all the rows")
        _refuse_without_widths(stack, rows)
        return Fitted(stack.with_rows(rows), grouping)

    has_new_codes = isinstance(stack, TargetStack) and stack.has_new_codes(rows)
    stack = stack.with_rows(replace(rows, digests=digests_of(table, schema)))
    stack = with_batch(stack, table, wishes, are_given)
    filled = newly_filled(schema, table)
    is_due = stack.history.is_due(stack.n_given, stack.growth_to_refit)
    if not (is_due or filled or has_first_gaps or has_new_codes):
        return Fitted(stack, grouping)

    whole = restored(stack.rows)
    if filled:
        whole = with_last_rows(whole, with_dates(table), filled)
    all_rows, unit = _afresh(stack, whole)
    keeps_groups = are_given or any(column.ignored_as == "group" for column in schema.columns)
    sources = sources_for_refit(stack, whole, all_rows, wishes)
    model, grouping = fit(all_rows, unit, stack.rows.groups if keeps_groups else None, sources)
    if sources:
        model = with_sources_kept(model, sources, digests_of(whole, model.schema, _were_hashed(stack)))

    history = replace(model.history, patience=stack.history.next_patience)
    if grouping is not None:
        grouping = replace(grouping, are_given=are_given)
    return Fitted(replace(model, history=history), grouping)


def _recognised_groups(grouping: Grouping, table: RawTable, points: Floats, schema: Schema) -> Floats:
    """By the key, or by the subjects' numbers that a density leaves out."""
    if len(grouping.key):
        return grouping.digests(points, schema)
    reasons = [column.ignored_as for column in schema.columns]
    places, levels = as_levels(table, reasons.index("group"))
    digests = looked_up(places, [digest(level) for level in levels])
    return np.nan_to_num(digests)


def _refuse_without_widths(stack: Stack, rows: Rows) -> None:
    first = stack.shards[0]
    is_new = ~np.isclose(rows.points, first.points[:1], rtol=0, atol=0, equal_nan=True)
    if first.point_ids.max() == 0 and is_new.any() and np.isinf(stack.widths(first)).all():
        cause = "no column varied in the first fit, so the model has no widths to keep"
        raise InputError(cause, "Call fit with more rows, or give a fixed bandwidth")


def _were_hashed(stack: Stack) -> list[bool]:
    return [column.is_hashed or column.is_identifier for column in stack.schema.columns]


def _afresh(stack: Stack, table: RawTable) -> tuple[Rows, float]:
    """The rows under a new schema, and the unit of their weights."""
    old = stack.rows
    unit = weight_unit(old.given_weights * stack.weight_unit)
    weights = old.given_weights * (stack.weight_unit / unit)
    targets = stack.targets_as_given if isinstance(stack, TargetStack) else old.given_targets
    schema = Schema.fit(table, weights, "every level")
    rows = Rows.of(schema.encode(table), weights, old.given_labels, old.n_classes, targets, schema)

    were_hashed = _were_hashed(stack)
    columns = []
    for column, before, was_hashed in zip(schema.columns, old.schema.columns, were_hashed, strict=True):
        if before.ignored_as == "group":
            columns.append(before)
        else:
            columns.append(replace(column, is_hashed=was_hashed, codes=before.codes))
    digests = digests_of(table, schema, were_hashed)
    schema = replace(schema, columns=tuple(columns))
    return replace(rows, schema=schema, digests=digests), unit
