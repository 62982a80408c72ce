"""Writes values into the gaps of a user's table. Its other cells, its types and its index stay as they were."""

import datetime
from collections.abc import Callable, Iterator
from decimal import Decimal
from importlib import import_module
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from parzen.engine import Floats, Indices
from parzen.tables.columns import Column
from parzen.tables.limits import without_marks
from parzen.tables.looks import Look, Type, zone_called
from parzen.tables.schema import Schema
from parzen.tables.spelling import clock_text
from parzen.tables.table import BOOLEAN_LEVELS, in_memory, level_text, parse_date, parse_number

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_YEARS_1_TO_9999 = -62_135_510_400, 253_402_128_000  # in seconds, with a day to spare for any zone
_DAY = 86_400


class Gaps(NamedTuple):
    """Those of one column."""

    place: int  # among the user's columns
    column: Column
    fitted_type: Type
    rows: Indices
    stored: Floats  # what is to go in them
    present: Floats  # the whole column's stored values

    def cells(self, cell_at: Callable[[int], Any], dtype: Any = None, categories: Any = ()) -> np.ndarray:
        """Like the column's own cells; if it has none, like those of its narwhals `dtype`, or else of training."""
        first = int(np.argmin(np.isnan(self.present)))
        example = _example_of(dtype) if np.isnan(self.present[first]) else cell_at(first)
        if self.column.kind == "number" and isinstance(example, float | np.floating):
            return self.stored

        known = {level_text(each): each for each in categories}
        if self.column.kind == "category":
            codes, rows = np.unique(self.present, return_index=True)
            is_wanted = np.isin(codes, self.stored)
            for code, row in zip(codes[is_wanted].astype(int).tolist(), rows[is_wanted].tolist(), strict=True):
                known[_levels(self.column)[code]] = cell_at(row)
        return as_cells(self.stored, self.column, self.fitted_type, example, known)


def with_gaps_filled(data: Any, points: Floats, filled: Floats, schema: Schema, look: Look) -> Any:
    """A copy of the table whose stored points these are, with `filled` in their gaps."""
    gaps = list(gaps_of(points, filled, schema, look))
    frame = nw.from_native(in_memory(data), eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return _in_array(data, gaps)
    if frame.implementation.is_polars():
        result = _in_polars(frame, gaps)
    elif frame.implementation.is_pyarrow():
        result = _in_arrow(frame, gaps)
    else:
        result = _in_pandas(frame, gaps)
    return nw.from_native(result) if isinstance(data, nw.DataFrame) else result


def as_cells(
    stored: Floats, column: Column, fitted_type: Type, example: Any = None, known: dict[str, Any] | None = None
) -> np.ndarray:
    """Python objects of the example's kind. `known` has the objects for some levels."""
    distinct, places = np.unique(stored, return_inverse=True)
    if column.kind == "category":
        meanings = {level_text(each): each for each in fitted_type.categories or ()}
        levels = [_levels(column)[code] for code in distinct.astype(int).tolist()]
        is_boolean = set(column.levels) <= set(BOOLEAN_LEVELS) and not fitted_type.name.lower().startswith("str")
        known = known or {}
        cells = [
            known[level] if level in known else _level_like(level, example, meanings, is_boolean) for level in levels
        ]
    elif column.kind == "date":
        if example is None:
            zone = zone_called(fitted_type.zone) if column.clock == "zoned" else None
            example = _EPOCH.replace(tzinfo=zone)
        cells = [_date_like(seconds, example) for seconds in distinct.tolist()]
    else:
        if example is None and fitted_type.name.lower().startswith(("timedelta", "duration")):
            example = datetime.timedelta()
        cells = [_number_like(number, example) for number in distinct.tolist()]
    return np.fromiter(cells, object, len(cells))[places]


def gaps_of(points: Floats, filled: Floats, schema: Schema, look: Look) -> Iterator[Gaps]:
    """A hashed level's text is not known, so such a gap stays."""
    for at in np.flatnonzero(np.isnan(points).any(axis=0)).tolist():
        place, column = int(schema.places[at]), schema.used[at]
        if not column.is_hashed:
            rows = np.flatnonzero(np.isnan(points[:, at]))
            stored = without_marks(filled[rows, at]) if column.limits == "flagged" else filled[rows, at]
            yield Gaps(place, column, look.types[place], rows, stored, points[:, at])


def _levels(column: Column) -> tuple[str, ...]:
    return column.levels + column.later_levels if column.later_levels else column.levels


def _example_of(dtype: Any) -> Any:
    if dtype is None or dtype.is_float():  # floats are what a column of nothing but gaps gets by default
        return None
    if dtype.is_integer():
        return 0
    if dtype == nw.Datetime:
        return _EPOCH if dtype.time_zone else _EPOCH.replace(tzinfo=None)
    examples: dict[Any, Any] = {
        nw.String: "",
        nw.Enum: "",
        nw.Boolean: False,
        nw.Date: _EPOCH.date(),
        nw.Time: datetime.time(),
        nw.Duration: datetime.timedelta(),
        nw.Decimal: Decimal(),
    }
    return examples.get(type(dtype))


def _level_like(level: str, example: Any, meanings: dict[str, Any], is_boolean: bool) -> Any:
    if isinstance(example, str):
        return level
    if is_boolean or isinstance(example, bool | np.bool_):
        is_true = level.lower() in ("true", "1")
        return is_true if example is None else _number_like(float(is_true), example)
    if level in meanings and (example is None or not isinstance(meanings[level], str)):
        return meanings[level]
    number = parse_number(level)
    if isinstance(example, Real) and number is not None:
        return _number_like(number, example)
    seconds = parse_date(level)
    return _date_like(seconds, example) if isinstance(example, datetime.date) and seconds is not None else level


def _number_like(number: float, example: Any) -> Any:
    if isinstance(example, str):
        return clock_text(number) if ":" in example else level_text(number)
    if isinstance(example, bool | np.bool_):
        return number > 0.5
    if isinstance(example, datetime.timedelta | np.timedelta64):
        return datetime.timedelta(seconds=number)
    if isinstance(example, datetime.time):
        return (_EPOCH + datetime.timedelta(seconds=number % _DAY)).time()
    if isinstance(example, Decimal):
        return round(Decimal(repr(number)), -int(example.as_tuple().exponent))
    return int(number) if isinstance(example, Integral) and number.is_integer() else number


def _date_like(seconds: float, example: Any) -> Any:
    instant = _EPOCH + datetime.timedelta(seconds=float(np.clip(seconds, *_YEARS_1_TO_9999)))
    if isinstance(example, str):
        return _date_text(instant, example.strip())
    if isinstance(example, datetime.datetime) and example.tzinfo is not None:
        return instant.astimezone(example.tzinfo)
    is_day = isinstance(example, datetime.date) and not isinstance(example, datetime.datetime)
    return instant.date() if is_day else instant.replace(tzinfo=None)


def _date_text(instant: datetime.datetime, example: str) -> str:
    """ISO 8601, with the example's offset, and a time only if either has one."""
    zone = datetime.datetime.fromisoformat(example).tzinfo if example else None
    local = instant.astimezone(zone) if zone else instant.replace(tzinfo=None)
    text = local.isoformat("T" if "T" in example else " ")
    if example.endswith("Z"):
        return text.replace("+00:00", "Z")
    return text if ":" in example else text.removesuffix(" 00:00:00")


def _in_array(data: Any, gaps: list[Gaps]) -> np.ndarray:
    array = data.copy() if isinstance(data, np.ndarray) else np.array(data)
    was_text = array.dtype.kind == "U" and isinstance(data, np.ndarray)
    if array.dtype.kind == "U":  # NumPy would cut a longer text short, and would make text of a list's None
        array = np.array(data, object)
    for each in gaps:
        cells = each.cells(array[:, each.place].__getitem__, nw.String() if was_text else None)
        if array.dtype.kind in "iu":  # under a mask
            cells = np.rint(cells.astype(float))
        elif array.dtype.kind == "f" and not _are_numbers(cells):
            array = array.astype(object)
        array[each.rows, each.place] = cells
    return array.astype(np.result_type(data, array.astype(str))) if was_text else array


def _are_numbers(cells: np.ndarray) -> bool:
    return cells.dtype != object or all(isinstance(cell, Real) for cell in cells)


def _fitting(cells: np.ndarray, dtype: Any) -> np.ndarray:
    """Within what a type of whole numbers holds."""
    if not (dtype.is_integer() and _are_numbers(cells)):
        return cells
    limits = np.iinfo(str(dtype).lower().replace("128", "64"))
    return np.array([min(max(round(cell), limits.min), limits.max) for cell in cells], object)


def _cannot_hold(dtype: Any, cells: np.ndarray) -> bool:
    return dtype.is_numeric() and not dtype.is_decimal() and not _are_numbers(cells)


def _order(rows: Indices, count: int) -> Indices:
    """Of a column's cells, among themselves and then its gaps' new ones."""
    order = np.arange(count)
    order[rows] = count + np.arange(len(rows))
    return order


def _in_pandas(frame: nw.DataFrame, gaps: list[Gaps]) -> Any:
    pandas = import_module("pandas")
    result = frame.to_native().copy()
    types = list(frame.schema.values())
    for each in gaps:
        series = result.iloc[:, each.place]
        dtype = types[each.place]
        is_categorical = isinstance(series.dtype, pandas.CategoricalDtype)
        categories = series.cat.categories.tolist() if is_categorical else []
        is_loose = is_categorical or series.dtype == object
        cells = _fitting(each.cells(series.iloc.__getitem__, None if is_loose else dtype, categories), dtype)

        new = pandas.Series(cells, dtype=cells.dtype)
        if is_categorical:
            series = series.cat.add_categories([cell for cell in dict.fromkeys(cells) if cell not in categories])
        elif _cannot_hold(dtype, cells):
            series = series.astype(object)
        joined = pandas.concat([series, new.astype(series.dtype)], ignore_index=True)
        filled = joined.take(_order(each.rows, len(series))).set_axis(result.index)
        result.isetitem(each.place, filled.infer_objects() if _cannot_hold(dtype, cells) else filled)
    return result


def _in_polars(frame: nw.DataFrame, gaps: list[Gaps]) -> Any:
    columns = frame.to_native().get_columns()
    for each in gaps:
        columns[each.place] = filled_series(columns[each.place], each)
    return import_module("polars").DataFrame(columns)


def filled_series(series: Any, gaps: Gaps) -> Any:
    """Of polars."""
    polars = import_module("polars")
    dtype = nw.from_native(series, series_only=True).dtype
    cells = _fitting(gaps.cells(series.item, dtype), dtype)

    new = polars.Series(cells.tolist() if cells.dtype == object else cells, strict=False)
    if series.dtype == polars.Enum:
        series = series.cast(polars.Enum(list(dict.fromkeys([*series.dtype.categories, *cells]))))
    elif series.dtype == polars.Null or _cannot_hold(dtype, cells):
        series = series.cast(new.dtype, strict=False)
    joined = polars.concat([series, new.cast(series.dtype).alias(series.name)])
    return joined.gather(_order(gaps.rows, len(series)))


def _in_arrow(frame: nw.DataFrame, gaps: list[Gaps]) -> Any:
    pyarrow = import_module("pyarrow")
    table = frame.to_native()
    types = list(frame.schema.values())
    for each in gaps:
        field = table.field(each.place)
        column = table.column(each.place)
        dtype = types[each.place]
        cells = _fitting(each.cells(frame[:, each.place].item, dtype), dtype)

        new = pyarrow.array(cells.tolist())
        if pyarrow.types.is_null(field.type) or _cannot_hold(dtype, cells):
            field = field.with_type(new.type)
        is_text = pyarrow.types.is_string(new.type)  # Arrow cannot take from a string_view
        working = pyarrow.large_string() if is_text else getattr(field.type, "value_type", field.type)
        joined = pyarrow.chunked_array([*column.cast(working).chunks, new.cast(working, safe=False)])
        filled = joined.take(_order(each.rows, len(column)))
        if pyarrow.types.is_dictionary(field.type):
            filled = filled.dictionary_encode()
        table = table.set_column(each.place, field, filled.cast(field.type))
    return table
