"""Adds a batch of rows to a stack, and fits a learned one afresh when its `History` says that it is due."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.experts.history import History
from parzen.experts.stack import Stack
from parzen.tables.restoring import digests_of, newly_filled, restored, with_last_rows
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import Table, with_dates
from parzen.tables.weights import weight_unit


class Batch(NamedTuple):
    table: Table
    labels: Indices | None = None
    targets: Floats | None = None


def extended(stack: Stack, batch: Batch, weights: Floats, fit: Callable[[Rows, float], Stack]) -> Stack:
    """The kernel averages take the rows in at once. `fit` takes rows and the unit of their weights."""
    table, history = batch.table, stack.history
    schema = stack.schema if history is None else stack.schema.with_later_levels(table)
    weights = weights / stack.weight_unit
    rows = Rows.of(schema.encode(table), weights, batch.labels, len(stack.totals), batch.targets, schema)
    if history is None:
        _refuse_without_widths(stack, rows)
        return stack.with_rows(rows)
    stack, filled = stack.with_rows(replace(rows, digests=digests_of(table, schema))), newly_filled(schema, table)
    if filled or (stack.history or history).is_due(stack.n_given):
        whole = restored(stack.rows)
        return _afresh(stack, history, with_last_rows(whole, with_dates(table), filled) if filled else whole, fit)
    return stack


def _refuse_without_widths(stack: Stack, rows: Rows) -> None:
    first = stack.shards[0]
    is_new = ~np.isclose(rows.points, first.points[:1], rtol=0, atol=0, equal_nan=True)
    if first.point_ids.max() == 0 and is_new.any() and np.isinf(stack.widths(first)).all():
        cause = "no column varied in the first fit, so the model has no widths to keep"
        raise InputError(cause, "Call fit with more rows, or give a fixed bandwidth")


def _afresh(stack: Stack, history: History, table: Table, fit: Callable[[Rows, float], Stack]) -> Stack:
    old, unit = stack.rows, weight_unit(stack.rows.given_weights * stack.weight_unit)
    weights, targets = old.given_weights * (stack.weight_unit / unit), old.given_targets.copy()
    if len(history.wild_rows):
        targets[history.wild_rows] = history.wild_targets
    schema = Schema.fit(table, weights, "numbers" if old.schema.numbers_only else "every level")
    rows = Rows.of(schema.encode(table), weights, old.labels[old.merged_into], old.n_classes, targets, schema)
    were_hashed = [column.is_hashed or column.is_identifier for column in old.schema.columns]
    columns = tuple(replace(new, is_hashed=was) for new, was in zip(schema.columns, were_hashed, strict=True))
    digests = digests_of(table, schema, were_hashed)
    return fit(replace(rows, schema=replace(schema, columns=columns), digests=digests), unit)
