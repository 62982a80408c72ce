"""Fits a table of related rows twice: once for groups that it holds, and once for new ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from parzen.engine import Floats
from parzen.model.grouping import Fitted, Grouping, group_column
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
    fit: Callable[[Rows], Any],
    is_learned: bool = False,
    is_density: bool = False,
    never_keys: Sequence[int] = (),
) -> Fitted:
    """`given` has a digest for each given row's group. A density has one model, so that it integrates to 1.

    `never_keys` are stored columns whose value must not switch a query to another model.
    """
    searched = _blanked(rows, never_keys)
    key = recognised_key(searched) if given is None else key_of(searched, given)
    if given is None and not len(key.columns):
        return Fitted(fit(rows), None)
    groups, grouping = _groups_of(rows, given, key)
    if np.ptp(groups[rows.merged_into >= 0]) == 0:  # as in the first batch of a stream
        return Fitted(fit(rows.in_groups(groups, leave_whole=False)), grouping)

    is_a_number = key.is_a_name and rows.schema.used[key.columns[0]].kind == "number"
    if is_density:
        if is_learned and key.is_a_name and (is_a_number or grouping.are_given) and len(rows.schema.used) > 1:
            rows = _without_column(rows, key.columns[0])
            grouping = replace(grouping, key=NO_KEY.columns, hidden=NO_KEY.columns)
        return Fitted(fit(rows.in_groups(groups, leave_whole=True)), grouping)
    if not len(key.columns):
        second = fit(_with_group_column(rows, groups, grouping)) if is_learned else None
        for_new_groups = fit(rows.in_groups(groups, leave_whole=True))
        return Fitted(for_new_groups, replace(grouping, second=second))

    if is_learned and is_a_number:
        rows = _with_numbers_as_levels(rows, key.columns[0], given)
    grouping = replace(grouping, known=np.unique(key_digests(rows.points, key.columns)))
    for_known_groups = fit(rows.in_groups(groups, leave_whole=False))
    for_new_groups = fit(_unnamed(rows, groups, grouping))
    return Fitted(for_known_groups, replace(grouping, second=for_new_groups))


def _blanked(rows: Rows, columns: Sequence[int]) -> Rows:
    if not len(columns):
        return rows
    points = rows.points.copy()
    points[:, columns] = 0
    return replace(rows, points=points)


def _groups_of(rows: Rows, given: Floats | None, key: Key) -> tuple[Floats, Grouping]:
    """Each given row's group, and the grouping as far as it is known before the fits."""
    hidden = key.columns if key.is_a_name else NO_KEY.columns
    grouping = Grouping(
        key=key.columns, are_given=given is not None, known=np.empty(0), labels=np.empty(0), hidden=hidden, second=None
    )
    groups = grouping.digests(rows.points, rows.schema)[rows.merged_into] if given is None else given
    if given is not None or key.is_a_name:
        grouping = replace(grouping, labels=np.unique(groups[rows.merged_into >= 0]))
    return groups, grouping


def _with_column(schema: Schema, at: int, column: Column) -> Schema:
    columns = list(schema.columns)
    columns[schema.places[at]] = column
    return replace(schema, columns=tuple(columns))


def _without_column(rows: Rows, at: int) -> Rows:
    """A new subject's number is no less likely than a known one's."""
    column = Column.ignored(rows.schema.used[at].name, "group", "it only names a group")
    points = np.delete(rows.points, at, axis=1)
    return rows.with_points(points, _with_column(rows.schema, at, column))


def _with_numbers_as_levels(rows: Rows, at: int, given: Floats | None) -> Rows:
    """So that subjects act alike as numbers and as text."""
    points = rows.points.copy()
    is_present = ~np.isnan(points[:, at])
    numbers, codes = np.unique(points[is_present, at], return_inverse=True)
    points[is_present, at] = codes

    levels = tuple(level_text(number) for number in numbers.tolist())
    column = Column.of_every_level(rows.schema.used[at].name, levels, has_gaps=not is_present.all())
    schema = _with_column(rows.schema, at, column)
    return rows.with_points(points, schema if given is None else schema.with_groups_hashed(given))


def _with_group_column(rows: Rows, groups: Floats, grouping: Grouping) -> Rows:
    schema = replace(rows.schema, columns=(*rows.schema.columns, group_column(grouping.labels)))
    points = grouping.for_second(rows.points[rows.merged_into], groups, schema)
    named = Rows.of(points, rows.given_weights, rows.given_labels, rows.n_classes, rows.given_targets, schema)
    return named.in_groups(groups, leave_whole=False)


def _unnamed(rows: Rows, groups: Floats, grouping: Grouping) -> Rows:
    """The rows of the model for new groups."""
    is_sampled = is_in_sample(groups, _MOST_ROWS / len(rows.points))
    weights = np.where(is_sampled, rows.given_weights, 0.0)
    points = grouping.for_second(rows.points, None, rows.schema)[rows.merged_into]
    unnamed = Rows.of(points, weights, rows.given_labels, rows.n_classes, rows.given_targets, rows.schema)
    return unnamed.in_groups(groups, leave_whole=True)
