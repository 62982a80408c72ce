"""Fits a table of related rows twice: once for groups that it holds, and once for new ones.

A table cannot say which kind its queries will be, so each query is answered by the model that suits it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from parzen.checks import require, require_places
from parzen.engine import Floats, Indices
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.validation.groups import key_digests, key_of, names_a_subject, recognised_key

_MOST_ROWS = 50_000  # of the model for new groups, which takes a sample of whole groups from a longer table


@dataclass(frozen=True, eq=False)
class Grouping:
    key: Indices  # the stored columns that tell a row's group
    are_given: bool  # by the user, and not recognised
    known: Floats  # the `key_digests` of the groups that were fitted, in order
    hidden: Indices  # the columns that only name a group; `for_new_groups` has gaps there
    for_new_groups: Any | None  # without it, the main model is the one that was tuned for new groups

    def check_against(self, schema: Schema) -> None:
        for columns in self.key, self.hidden:
            require_places(columns, len(schema.used), "a group's column")
        if self.for_new_groups is not None:
            is_valid = self.key.size and self.known.ndim == 1 and self.known.size and self.for_new_groups.n_given
            require(is_valid and self.for_new_groups.schema.columns == schema.columns, "the groups are not valid")

    def answered(self, points: Floats, answer: Callable[[Any, Floats], Any]) -> tuple[np.ndarray, Any] | None:
        """Which points are for the model for new groups, and `answer(that model, those points)`; None if none are."""
        if (model := self.for_new_groups) is None:
            return None
        digests = key_digests(points, self.key)
        is_new = self.known[np.searchsorted(self.known[:-1], digests)] != digests
        return (is_new, answer(model, self.without_names(points[is_new], model.schema))) if is_new.any() else None

    def without_names(self, points: Floats, schema: Schema) -> Floats:
        """As the model for new groups, which has this schema, takes them."""
        points = points[:, : len(schema.used)].copy()
        points[:, self.hidden] = np.nan
        return schema.with_derived(points)

    def changed(self, change: Callable[[Any], Any]) -> Self:
        return self if self.for_new_groups is None else replace(self, for_new_groups=change(self.for_new_groups))


class Fitted(NamedTuple):
    model: Any
    grouping: Grouping | None


def fit_for_groups(rows: Rows, given: Floats | None, fit: Callable[[Rows], Any], is_density: bool = False) -> Fitted:
    """`given` has a number for each given row's group. A density has one model, so that it integrates to 1."""
    key = recognised_key(rows) if given is None else key_of(rows, given)
    if given is None and not len(key):
        return Fitted(fit(rows), None)
    groups = key_digests(rows.points, key)[rows.merged_into] if given is None else given
    grouping = Grouping(key, given is not None, np.empty(0), key[:0], None)
    if np.ptp(groups[rows.merged_into >= 0]) == 0:  # as in the first batch of a stream
        return Fitted(fit(rows.in_groups(groups, leave_whole=False)), grouping)
    if not len(key) or is_density:
        return Fitted(fit(rows.in_groups(groups, leave_whole=True)), grouping)
    known = np.unique(key_digests(rows.points, key))
    grouping = replace(grouping, known=known, hidden=_names(rows, key, len(known)))
    for_known_groups = fit(rows.in_groups(groups, leave_whole=False))
    return Fitted(for_known_groups, replace(grouping, for_new_groups=fit(_unnamed(rows, groups, grouping))))


def _unnamed(rows: Rows, groups: Floats, grouping: Grouping) -> Rows:
    """The rows of the model for new groups."""
    weights = rows.given_weights * _is_sampled(groups, len(rows.points))
    points = grouping.without_names(rows.points, rows.schema)[rows.merged_into]
    unnamed = Rows.of(points, weights, rows.given_labels, rows.n_classes, rows.given_targets, rows.schema)
    return unnamed.in_groups(groups, leave_whole=True)


def routed(fitted: Fitted, points: Floats, answer: Callable[[Any, Floats], Any]) -> Any:
    """`answer(model, points)`, each row from the model that suits it. It is an array, or a named tuple of them."""
    model, grouping = fitted
    if grouping is None or (found := grouping.answered(points, answer)) is None:
        return answer(model, points)
    is_new, for_new = found
    if is_new.all():
        return for_new
    places = np.argsort(np.argsort(is_new, kind="stable"))
    whole = concatenated([answer(model, points[~is_new]), for_new])
    return type(whole)(*(each[places] for each in whole)) if isinstance(whole, tuple) else whole[places]


def concatenated(parts: list[Any]) -> Any:
    """Arrays end to end, or named tuples field by field."""
    if isinstance(parts[0], tuple):
        return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
    return np.concatenate(parts)


def _names(rows: Rows, key: Indices, n_groups: int) -> Indices:
    """A measurement such as an exact age still says something about a new group."""

    def is_a_name(at: int) -> bool:
        column = rows.schema.used[at]
        could_be = (
            column.kind == "category"
            or names_a_subject(column)
            or (len(key) == 1 and not (rows.points[:, at] % 1).any())
        )
        return could_be and len(np.unique(rows.points[:, at])) >= 0.9 * n_groups

    return np.array(list(filter(is_a_name, key)), np.intp)


def _is_sampled(groups: Floats, n_rows: int) -> np.ndarray:
    """Whole groups, but no fewer than 100."""
    numbers = np.unique(groups, return_inverse=True)[1]
    return numbers < max(100, (numbers.max() + 1) * _MOST_ROWS / n_rows)
