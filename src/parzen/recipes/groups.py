"""Fits a table of related rows twice: once for groups that it holds, and once for new ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from parzen.engine import Floats
from parzen.model.census import Census
from parzen.model.grouping import Fitted, Grouping, group_column
from parzen.model.parts import Others, Parts
from parzen.tables.columns import Column
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import level_text
from parzen.validation.groups import NO_KEY, Key, key_digests, key_of, recognised_key
from parzen.validation.sampling import is_in_sample

_MOST_ROWS = 50_000  # of the model for new groups, which takes a sample of whole groups from a longer table


def fit_for_groups(
    rows: Rows,
    given: Floats | None,
    fit: Callable[..., Any],
    is_learned: bool = False,
    is_density: bool = False,
    never_keys: Sequence[int] = (),
    others_under: Others | None = None,
) -> Fitted:
    """`given` has a digest for each given row's group. A density has one model, so that it integrates to 1.

    `never_keys` are stored columns whose value must not switch a query to another model. `fit` takes a model's rows
    and, if those are only a sample, the others.
    """
    searched = _blanked(rows, never_keys)
    key = recognised_key(searched) if given is None else key_of(searched, given)
    table = _Table(rows, others_under and others_under(rows.schema))
    if given is None and not len(key.columns):
        return Fitted(table.fitted(fit), None)
    table, grouping = _grouped(table._replace(rows=replace(rows, groups=given)), key)
    groups = table.rows.groups
    if np.ptp(_weighted_groups(table.rows)) == 0:  # as in the first batch of a stream
        return Fitted(table.changed(in_own_groups, False).fitted(fit), grouping)

    is_a_number = key.is_a_name and rows.schema.used[key.columns[0]].kind == "number"
    if is_density:
        if is_learned and key.is_a_name and (is_a_number or grouping.are_given) and len(rows.schema.used) > 1:
            rows = _without_column(rows, key.columns[0])
            grouping = replace(grouping, key=NO_KEY.columns, hidden=NO_KEY.columns)
        return Fitted(fit(in_own_groups(replace(rows, groups=groups), leave_whole=True)), grouping)
    if not len(key.columns):
        second = table.changed(_with_group_column, grouping).fitted(fit) if is_learned else None
        for_new_groups = table.changed(in_own_groups, True).fitted(fit)
        return Fitted(for_new_groups, replace(grouping, second=second))

    if is_learned and is_a_number:
        at = key.columns[0]
        numbers = table.distinct(lambda some: some.points[:, at])
        table = table.changed(_with_numbers_as_levels, at, numbers, grouping)
    grouping = replace(grouping, known=table.distinct(lambda some: key_digests(some.points, key.columns)))
    for_known_groups = table.changed(in_own_groups, False).fitted(fit)
    share = _MOST_ROWS / len(rows.points) if table.others is None else 1.0
    for_new_groups = table.changed(unnamed, grouping, share).fitted(fit)
    return Fitted(for_known_groups, replace(grouping, second=for_new_groups))


class _Table(NamedTuple):
    """The rows at hand, and any others of which they are a sample. Whatever is done to one is done to both."""

    rows: Rows
    others: Parts | None

    def changed(self, change: Callable[..., Rows], *arguments: Any) -> "_Table":
        return _Table(change(self.rows, *arguments), self.others and self.others.map(change, *arguments))

    def distinct(self, values_of: Callable[[Rows], Floats]) -> Floats:
        return Census.among(self.rows, self.others, values_of).values

    def fitted(self, fit: Callable[..., Any]) -> Any:
        return fit(self.rows) if self.others is None else fit(self.rows, self.others)


def _blanked(rows: Rows, columns: Sequence[int]) -> Rows:
    if not len(columns):
        return rows
    points = rows.points.copy()
    points[:, columns] = 0
    return replace(rows, points=points)


def _grouped(table: _Table, key: Key) -> tuple[_Table, Grouping]:
    """With each given row's group; and the grouping as far as it is known before the fits."""
    hidden = key.columns if key.is_a_name else NO_KEY.columns
    are_given = table.rows.groups is not None
    grouping = Grouping(
        key=key.columns, are_given=are_given, known=np.empty(0), labels=np.empty(0), hidden=hidden, second=None
    )
    table = table.changed(labelled, grouping)
    if are_given or key.is_a_name:
        grouping = replace(grouping, labels=table.distinct(_weighted_groups))
    return table, grouping


def labelled(rows: Rows, grouping: Grouping) -> Rows:
    """With the groups that the key tells, unless the user gave them."""
    if grouping.are_given or not len(grouping.key):
        return rows
    return replace(rows, groups=grouping.digests(rows.points, rows.schema)[rows.merged_into])


def in_own_groups(rows: Rows, leave_whole: bool) -> Rows:
    return rows if rows.groups is None else rows.in_groups(rows.groups, leave_whole)


def _weighted_groups(rows: Rows) -> Floats:
    assert rows.groups is not None
    return rows.groups[rows.merged_into >= 0]


def _with_column(schema: Schema, at: int, column: Column) -> Schema:
    columns = list(schema.columns)
    columns[schema.places[at]] = column
    return replace(schema, columns=tuple(columns))


def _without_column(rows: Rows, at: int) -> Rows:
    """A new subject's number is no less likely than a known one's."""
    column = Column.ignored(rows.schema.used[at].name, "group", "it only names a group")
    points = np.delete(rows.points, at, axis=1)
    return rows.with_points(points, _with_column(rows.schema, at, column))


def _with_numbers_as_levels(rows: Rows, at: int, numbers: Floats, grouping: Grouping) -> Rows:
    """So that subjects act alike as numbers and as text. `numbers` are all of the column's, in order."""
    are_gaps = np.isnan(numbers)
    points = rows.points.copy()
    is_present = ~np.isnan(points[:, at])
    points[is_present, at] = numbers.searchsorted(points[is_present, at])

    levels = tuple(level_text(number) for number in numbers[~are_gaps].tolist())
    column = Column.of_every_level(rows.schema.used[at].name, levels, has_gaps=bool(are_gaps.any()))
    schema = _with_column(rows.schema, at, column)
    if grouping.are_given:
        schema = schema.with_groups_hashed(grouping.labels)
    return replace(rows.with_points(points, schema), groups=rows.groups)


def _with_group_column(rows: Rows, grouping: Grouping) -> Rows:
    schema = replace(rows.schema, columns=(*rows.schema.columns, group_column(grouping.labels)))
    points = grouping.for_second(rows.points[rows.merged_into], rows.groups, schema)
    named = Rows.of(points, rows.given_weights, rows.given_labels, rows.n_classes, rows.given_targets, schema)
    return in_own_groups(replace(named, groups=rows.groups), leave_whole=False)


def unnamed(rows: Rows, grouping: Grouping, share: float = 1.0) -> Rows:
    """The rows of the model for new groups, from about this share of the groups."""
    assert rows.groups is not None
    weights = np.where(is_in_sample(rows.groups, share), rows.given_weights, 0.0)
    points = grouping.for_second(rows.points, None, rows.schema)[rows.merged_into]
    hidden = Rows.of(points, weights, rows.given_labels, rows.n_classes, rows.given_targets, rows.schema)
    return hidden.in_groups(rows.groups, leave_whole=True)
