"""The columns that a user's arguments name, and the values that they give for them."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from parzen.density.space import MOST_PERIODS
from parzen.density.spaces import Stated
from parzen.engine import Floats
from parzen.errors import InputError, listed, quoted
from parzen.estimators.state import is_learned
from parzen.tables.columns import OTHER, Column
from parzen.tables.schema import Schema
from parzen.tables.table import read_table


def place_of(key: Any, schema: Schema) -> int:
    """Among the user's columns, by name or else by position."""
    return _place_among(key, [column.name for column in schema.columns])


def text_wishes(estimator: Any, names: list[str]) -> dict[int, bool]:
    """The parameter `text`, by place. Only the learned classifier and regressor read any."""
    text: Any = getattr(estimator, "text", False)
    if isinstance(text, str):
        text = [text]
    if isinstance(text, Mapping):
        wishes = {_place_among(key, names): bool(is_wanted) for key, is_wanted in text.items()}
    elif np.ndim(text) == 1:
        wishes = {_place_among(key, names): True for key in text}
    elif text is None or text is False:
        wishes = {}
    else:
        raise InputError(f"text must be None, False, some columns, or a dictionary by column, not {text!r}")
    if text is not False and is_learned(estimator):
        return wishes
    if any(wishes.values()):
        raise InputError("only bandwidth='auto' reads text")
    return dict.fromkeys(range(len(names)), False)


def _place_among(key: Any, names: list[str]) -> int:
    if str(key) in names:
        return names.index(str(key))
    if isinstance(key, Integral) and not isinstance(key, bool) and -len(names) <= int(key) < len(names):
        return int(key) % len(names)
    raise InputError(f"there is no column {quoted(str(key))}", f"The columns are {listed(names)}")


def stored_place_of(key: Any, schema: Schema) -> int:
    place = place_of(key, schema)
    column = schema.columns[place]
    if column.kind == "ignored":
        raise InputError(f"is not part of the model, since it is {column.note}", column=column.name)
    return int(np.searchsorted(schema.places, place))


def stored_values(column: Column, values: Any) -> Floats:
    values = values if isinstance(values, np.ndarray) else np.array(values, object)
    table = read_table(values.reshape(-1, 1))
    table.names[0] = column.name
    return column.stored(table, 0)


def given_point(given: Any, schema: Schema) -> Floats:
    """NaN where no value is given."""
    point = np.full(schema.width, np.nan)
    for at, column, value in _entries("given", given, schema):
        if np.ndim(value):
            raise InputError("is given several values", "Give one", column=column.name)
        point[at] = stored_values(column, [value])[0]
        if np.isnan(point[at]):
            raise InputError("is given as a gap", "Give a value, or leave the column out", column=column.name)
        if column.kind == "category" and point[at] == OTHER:
            remedy = f"Its levels are {listed(list(column.levels))}"
            raise InputError(f"has no level {quoted(str(value))}", remedy, column=column.name)
    return point


def stated_of(estimator: Any, schema: Schema) -> Stated:
    """A density's `bounds` and `periods`."""
    stated = Stated({}, {})
    for at, column, pair in _entries("bounds", getattr(estimator, "bounds", None), schema):
        if column.kind == "category" or np.shape(pair) != (2,):
            raise InputError("bounds are a pair (low, high), for a column of numbers or dates", column=column.name)
        low, high = pair
        low = _stored_bound(column, low, open_end=-np.inf)
        high = _stored_bound(column, high, open_end=np.inf)
        if not low < high:
            raise InputError("the lower of its bounds must be below the upper", column=column.name)
        stated.bounds[at] = low, high

    for at, column, period in _entries("periods", getattr(estimator, "periods", None), schema):
        is_positive = isinstance(period, Real) and 0 < float(period) < np.inf
        if column.kind != "number" or at in stated.bounds or not is_positive:
            raise InputError(
                "a period is a positive number, for a column of numbers without bounds", column=column.name
            )
        stated.periods[at] = float(period)

    if len(stated.periods) > MOST_PERIODS:
        raise InputError(f"{len(stated.periods)} columns have periods, and the limit is {MOST_PERIODS}")
    if (stated.bounds or stated.periods) and schema.numbers_only:
        raise InputError("bounds and periods need bandwidth='auto'")
    return stated


def _stored_bound(column: Column, bound: Any, open_end: float) -> float:
    if bound is None or bound == open_end:
        return open_end
    return stored_values(column, [bound])[0]


def _entries(name: str, by_column: Any, schema: Schema) -> list[tuple[int, Column, Any]]:
    if by_column is not None and not isinstance(by_column, Mapping):
        raise InputError(f"{name} must be a dictionary by column name or position, not {type(by_column).__name__}")
    places = {stored_place_of(key, schema): value for key, value in (by_column or {}).items()}
    return [(at, schema.used[at], value) for at, value in places.items()]
