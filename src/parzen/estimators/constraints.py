"""Reads the parameter `monotonic_cst`."""

from dataclasses import replace
from typing import Any

import numpy as np

from parzen.errors import InputError
from parzen.estimators.columns import place_of
from parzen.estimators.state import is_learned
from parzen.model.constraints import Constraints
from parzen.tables.columns import Column
from parzen.tables.restoring import without_limit_flags
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import BOOLEAN_LEVELS

_ORDERED_LEVELS = BOOLEAN_LEVELS, ("no", "yes"), ("n", "y"), ("0", "1")


def constraints_of(estimator: Any, rows: Rows) -> Constraints:
    directions = directions_of(estimator, rows.schema)
    if directions and not is_learned(estimator):
        raise InputError("monotonic_cst needs bandwidth='auto'")
    check_two_classes(directions, rows.n_classes)
    if directions and rows.given_targets.shape[1] > 1:
        raise InputError("monotonic_cst is for one target", "Fit a model for each")
    return Constraints(directions)


def check_two_classes(directions: dict[int, int], n_classes: int) -> None:
    if directions and n_classes > 2:
        raise InputError(f"a monotone effect is for two classes, and there are {n_classes}")


def directions_of(estimator: Any, schema: Schema) -> dict[int, int]:
    """By the place of each of the user's columns that has one."""
    wanted = getattr(estimator, "monotonic_cst", None)
    if wanted is None:
        return {}
    if hasattr(wanted, "items"):
        by_place = {place_of(key, schema): direction for key, direction in wanted.items()}
    elif np.shape(wanted) == (len(schema.columns),):
        by_place = dict(enumerate(wanted))
    else:
        raise InputError(f"monotonic_cst must be a dictionary by column, or {len(schema.columns)} numbers")

    for place, direction in by_place.items():
        _check(schema.columns[place], direction)
    return {place: int(direction) for place, direction in by_place.items() if direction}


def _check(column: Column, direction: Any) -> None:
    if np.ndim(direction) or direction not in (-1, 0, 1):
        raise InputError(f"its direction must be 1, -1 or 0, not {direction!r}", column=column.name)
    if direction and column.is_identifier:
        raise InputError(f"is ignored as {column.note}, so it cannot be monotone", column=column.name)
    levels = tuple(level.casefold() for level in column.levels)
    is_ordered = column.kind != "text" and (len(levels) < 2 or levels in _ORDERED_LEVELS)
    if direction and not is_ordered:
        raise InputError("has levels in no order, so it cannot be monotone", "Code it as numbers", column=column.name)


def with_monotone_values_kept(rows: Rows, constraints: Constraints) -> Rows:
    """A query's 999 is taken at its word in a monotone column, unless that had codes for gaps in training.

    So is a detection limit, whose flag would put "<0.5" out of order with 0.5.
    """
    if not constraints.directions:
        return rows
    rows = without_limit_flags(rows, among=constraints.directions)
    columns = list(rows.schema.columns)
    for place in constraints.directions:
        if not columns[place].codes:
            columns[place] = replace(columns[place], low=0.0, high=0.0)
    return replace(rows, schema=replace(rows.schema, columns=tuple(columns)))
