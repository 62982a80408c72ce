"""Routes each query of a table of related rows to the model for known groups, or to the one for new groups.

A table cannot say which kind its queries will be, so each query is answered by the model that suits it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from parzen.checks import require, require_places
from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.tables.columns import OTHER, Column, digest_name
from parzen.tables.schema import Schema
from parzen.text.reader import places_among
from parzen.validation.groups import key_digests


@dataclass(frozen=True, eq=False)
class Grouping:
    """With a key, the main model is for known groups, and the second for new ones.

    Without one, the main model is for new groups. The second has the group as one more column, and answers
    the queries whose group the user tells.
    """

    key: Indices  # the stored columns that tell a row's group
    are_given: bool  # by the user, and not recognised
    known: Floats  # the `key_digests` of the groups that were fitted, in order
    labels: Floats  # the digests of their labels, in order, if they have any
    hidden: Indices  # the column that only names a group, if any; the model for new groups has gaps there
    second: Any | None

    def check_against(self, schema: Schema) -> None:
        for places in self.key, self.hidden:
            require_places(places, len(schema.used), "a group's column")
        require(self.known.ndim == self.labels.ndim == 1, "the groups are not valid")
        if self.second is not None:
            if self.key.size:
                groups = self.known
                columns = schema.columns
            else:
                groups = self.labels
                columns = (*schema.columns, group_column(self.labels))
            require(groups.size and self.second.schema.columns == columns, "the groups are not valid")

    def digests(self, points: Floats, schema: Schema) -> Floats:
        """Of the points' groups, by the key. A name's is that of its text, as a given label's is."""
        if len(self.hidden):
            return schema.used[self.hidden[0]].digests(points[:, self.hidden[0]])
        return key_digests(points, self.key)

    def is_for_second(self, points: Floats, told: Floats | None) -> np.ndarray:
        if self.second is None or (told is None and not len(self.key)):
            return np.zeros(len(points), bool)
        if told is None:
            return places_among(key_digests(points, self.key), self.known) == OTHER
        is_known = places_among(told, self.labels) != OTHER
        return ~is_known if len(self.key) else is_known

    def for_second(self, points: Floats, groups: Floats | None, schema: Schema) -> Floats:
        """The main model's points as the second, which has this schema, takes them."""
        if not len(self.key):
            assert groups is not None
            stored = np.column_stack([points[:, : len(schema.used) - 1], places_among(groups, self.labels)])
        else:
            stored = points[:, : len(schema.used)].copy()
            stored[:, self.hidden] = np.nan
        return schema.with_derived(stored)


class Fitted(NamedTuple):
    model: Any
    grouping: Grouping | None

    def changed(self, change: Callable[[Any], Any]) -> "Fitted":
        """With each of its models changed."""
        grouping = self.grouping
        if grouping is not None and grouping.second is not None:
            grouping = replace(grouping, second=change(grouping.second))
        return Fitted(change(self.model), grouping)


def group_column(labels: Floats) -> Column:
    names = tuple(digest_name(label) for label in labels)
    return replace(Column.of_every_level("group", names), is_hashed=True)


def check_told(grouping: Grouping | None) -> None:
    if grouping is None or not len(grouping.labels):
        raise InputError("the model knows no groups by name", "Leave them out, or use a full model fitted with them")


def routed(fitted: Fitted, points: Floats, answer: Callable[[Any, Floats], Any], told: Floats | None = None) -> Any:
    """`answer(model, points)`, each row from the model that suits it. It is an array, or a named tuple of them."""
    model, grouping = fitted
    if grouping is None:
        return answer(model, points)
    is_second = grouping.is_for_second(points, told)
    if not is_second.any():
        return answer(model, points)

    assert grouping.second is not None
    groups = None if told is None else told[is_second]
    second_points = grouping.for_second(points[is_second], groups, grouping.second.schema)
    of_second = answer(grouping.second, second_points)
    if is_second.all():
        return of_second

    of_main = answer(model, points[~is_second])
    whole = concatenated([of_main, of_second])
    places = np.argsort(np.argsort(is_second, kind="stable"))  # of each query in the whole
    if isinstance(whole, tuple):
        return type(whole)(*(field[places] for field in whole))
    return whole[places]


def concatenated(parts: list[Any]) -> Any:
    """Arrays end to end, or named tuples field by field."""
    if isinstance(parts[0], tuple):
        fields = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
        return type(parts[0])(*fields)
    return np.concatenate(parts)
