"""What kind of frame a table came in, so that drawn rows can be given back in the same."""

import datetime
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np

from parzen.checks import require
from parzen.engine import Floats
from parzen.errors import InputError
from parzen.tables.columns import Column
from parzen.tables.limits import without_marks
from parzen.tables.schema import Schema
from parzen.tables.spelling import clock_text
from parzen.tables.table import BOOLEAN_LEVELS, in_memory, level_text

_POLARS_TYPES = ["Boolean", "Categorical", "Date", "Datetime", "Duration", "Enum", "Float32", "Float64", "String"]
_POLARS_TYPES += [f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)]
_YEARS_1_TO_9999 = -62_135_596_800, 253_402_214_400  # in seconds
_DAY = 86_400


class Type(NamedTuple):
    name: str  # pandas' own, or narwhals' for other frames
    zone: str = ""
    categories: Any = None  # a list, if the type fixes them
    is_ordered: bool = False

    @property
    def stored_zone(self) -> str:
        """That of a type of time stamps. In text and objects, each cell carries the zone."""
        return self.zone if self.name.lower().startswith("datetime") else ""


@dataclass(frozen=True, eq=False)
class Look:
    library: Literal["numpy", "pandas", "polars", "pyarrow"]
    labels: Any  # of the columns, which in pandas need not be text
    types: tuple[Type, ...]

    @classmethod
    def of(cls, data: Any, schema: Schema) -> Self:
        """A type's list of levels is not kept where the model keeps no such text."""
        look = cls._of_every_type(data, schema)
        types = []
        for at, (kind, column) in enumerate(zip(look.types, schema.columns, strict=True)):
            if column.kind == "date" and column.clock == "zoned" and not kind.zone and "[pyarrow" not in kind.name:
                kind = kind._replace(zone=_zone_of_cells(data, at))
            if column.limits:  # it came as text, and goes back as numbers
                kind = Type("float64")
            is_secret = kind.categories is not None and (column.kind == "ignored" or column.is_hashed)
            types.append(kind._replace(categories=[]) if is_secret else kind)
        return cls(look.library, look.labels, tuple(types))

    @classmethod
    def _of_every_type(cls, data: Any, schema: Schema) -> Self:
        frame = nw.from_native(in_memory(data), eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            return cls.plain(schema, "numpy")
        if frame.implementation.is_pandas():
            native = frame.to_native()
            labels = [each if isinstance(each, int | float | str) else str(each) for each in native.columns.tolist()]
            return cls("pandas", labels, tuple(_pandas_type(series) for _, series in native.items()))
        library: Any = "pyarrow" if frame.implementation.is_pyarrow() else "polars"
        types = tuple(_other_type(dtype) for dtype in frame.schema.values())
        return cls(library, list(frame.columns), types)

    @classmethod
    def plain(cls, schema: Schema, library: Any) -> Self:
        """For a table of which only the schema is known."""
        return cls(library, [column.name for column in schema.columns], (Type(""),) * len(schema.columns))

    @property
    def are_whole(self) -> np.ndarray:
        """For each column, whether its type holds only whole numbers."""
        return np.array([_is_whole(kind.name) for kind in self.types])

    def check_against(self, schema: Schema) -> None:
        require(len(self.labels) == len(self.types) == len(schema.columns), "the types do not match the columns")

    def check_holds(self, point: Floats, schema: Schema) -> None:
        """Refuse a given value that its column's type would change."""
        for place, value in zip(schema.places, point, strict=False):
            name = self.types[place].name
            column = schema.columns[place]
            if column.kind != "number" or not _is_whole(name) or np.isnan(value):
                continue
            if value != np.clip(round(value), *_whole_limits(name)):
                raise InputError(f"holds whole numbers ({name}), so it cannot be {value:.10g}", column=column.name)

    def keeping(self, places: list[int]) -> Self:
        return type(self)(self.library, [self.labels[at] for at in places], tuple(self.types[at] for at in places))

    def table(self, points: Floats, schema: Schema) -> Any:
        """A column that the model ignores is all gaps, and so is text."""
        stored = np.full((len(points), len(schema.columns)), np.nan)
        is_kept = ~schema.is_score & ~np.isin(schema.places, schema.identifiers)
        stored[:, schema.places[is_kept]] = points[:, is_kept]
        columns = [_values(*each) for each in zip(schema.columns, stored.T, self.types, strict=True)]
        if self.library == "numpy":
            is_plain = all(each.dtype == columns[0].dtype for each in columns)
            return np.column_stack(columns if is_plain else [each.astype(object) for each in columns])
        if self.library == "pandas":
            pandas = import_module("pandas")
            series = [_pandas_series(pandas, *each) for each in zip(columns, self.types, strict=True)]
            return pandas.concat(series, axis=1).set_axis(self.labels, axis=1)
        polars = import_module("polars")
        series = [_polars_series(polars, *each) for each in zip(self.labels, columns, self.types, strict=True)]
        zones = [kind.stored_zone for kind in self.types]
        if self.library == "pyarrow":
            return _arrow_table(polars.DataFrame(series), zones)
        zoned = [each.dt.convert_time_zone(zone) if zone else each for each, zone in zip(series, zones, strict=True)]
        return polars.DataFrame(zoned)


def _pandas_type(series: Any) -> Type:
    """Under a name that pandas can parse, which `str(dtype)` often is not."""
    pandas = import_module("pandas")
    dtype = series.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        kept = int, float, str, pandas.Interval
        categories = [each if isinstance(each, kept) else level_text(each) for each in dtype.categories.tolist()]
        return Type("category", categories=categories, is_ordered=bool(dtype.ordered))
    if isinstance(dtype, pandas.IntervalDtype):
        return Type("interval", categories=series.dropna().unique().tolist())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        zone = _zone_name(dtype.tz)
        return Type(f"datetime64[{dtype.unit}, {zone}]", zone)
    if isinstance(dtype, pandas.SparseDtype):
        return Type(f"Sparse[{dtype.subtype}]")
    if dtype.name.startswith("dictionary"):
        return Type("category", categories=[])
    return Type("double[pyarrow]" if dtype.name.startswith("decimal") else dtype.name)


def _zone_of_cells(data: Any, at: int) -> str:
    """The first in a column of text or of objects."""
    frame = nw.from_native(in_memory(data), eager_only=True, pass_through=True)
    cells = frame[:, at] if isinstance(frame, nw.DataFrame) else np.asarray(data, object)[:, at]
    for cell in cells:
        is_text = isinstance(cell, str) and cell.strip()
        zone = getattr(datetime.datetime.fromisoformat(cell.strip()) if is_text else cell, "tzinfo", None)
        if zone is not None:
            return _zone_name(zone)
    return ""


def _zone_name(zone: datetime.tzinfo) -> str:
    """UTC for one that has neither a fixed offset nor a name in the time zone database."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo's, pytz's
    if name:
        return name
    file = getattr(zone, "_filename", None)  # dateutil has no public name for it
    if file:
        return "dateutil/" + file.rpartition("zoneinfo/")[2]
    offset = zone.utcoffset(None)
    return str(datetime.timezone(offset)) if offset else "UTC"


def _other_type(dtype: Any) -> Type:
    categories = list(dtype.categories) if dtype == nw.Enum else None
    return Type(type(dtype).__name__, getattr(dtype, "time_zone", None) or "", categories)


def _values(column: Column, stored: Floats, kind: Type) -> np.ndarray:
    """Numbers as floats, dates as datetime64, and anything else as objects, with None for a gap."""
    name = kind.name.lower()
    is_gap = np.isnan(stored)
    if column.kind in ("category", "text"):
        meanings: dict[str, Any] = {level_text(each): each for each in kind.categories or ()}
        if set(column.levels) <= set(BOOLEAN_LEVELS) and name.startswith(("bool", "object")):
            meanings = dict(zip(BOOLEAN_LEVELS, (False, True), strict=True))
        levels = [meanings.get(level, level) for level in column.levels + column.later_levels]
        codes = np.where(is_gap, -1, stored).astype(np.intp)
        return np.array([*levels, None], object)[codes]
    if column.kind == "number" and (name == "time" or name.startswith("str")):  # it was read by `parse_clock`
        texts = [None if gap else clock_text(seconds) for seconds, gap in zip(stored.tolist(), is_gap, strict=True)]
        return np.array(texts, object)
    if column.kind == "number" and name.startswith(("time32", "time64")):
        microseconds = np.rint(stored % _DAY * 1e6).astype("datetime64[us]")
        return np.array([stamp and stamp.time() for stamp in microseconds.tolist()], object)
    if column.kind != "date" and not name.startswith(("timedelta", "duration")):
        return without_marks(stored) if column.limits == "flagged" else stored

    limits: tuple[float, float]  # in seconds: what the type can hold
    if "[ns" in name:
        limits = -9.2e9, 9.2e9
    elif column.kind == "date":
        limits = _YEARS_1_TO_9999
    else:
        limits = -9e12, 9e12
    spans = np.rint(stored.clip(*limits) * 1e6).astype("timedelta64[us]")
    if column.kind != "date":
        return spans
    dates = np.datetime64(0, "us") + spans
    if kind.zone and not kind.stored_zone:
        return _in_zone(dates, kind.zone, as_text=name.startswith("str"))
    if name.startswith("str"):
        texts = np.datetime_as_string(dates, "auto").astype(object)
        texts[is_gap] = None
        return texts
    return dates


def zone_called(name: str) -> datetime.tzinfo | None:
    """By the name that a `Type` has for it."""
    offset = name.removeprefix("UTC")
    if offset.startswith(("+", "-")):
        return datetime.datetime.strptime(offset, "%z").tzinfo
    return ZoneInfo(name.removeprefix("dateutil/")) if offset else datetime.UTC


def _in_zone(dates: np.ndarray, name: str, as_text: bool) -> np.ndarray:
    zone = zone_called(name)
    a_day_inside = np.datetime64("0001-01-02"), np.datetime64("9999-12-31")
    stamps = [
        each and each.replace(tzinfo=datetime.UTC).astimezone(zone) for each in dates.clip(*a_day_inside).tolist()
    ]
    return np.array([each and each.isoformat() for each in stamps] if as_text else stamps, object)


def _pandas_series(pandas: Any, values: np.ndarray, kind: Type) -> Any:
    series = pandas.Series(values, dtype=object if values.dtype == object else None)
    if kind.name == "category":
        categories = _with_new(kind.categories, series.dropna().unique())
        return series.astype(pandas.CategoricalDtype(categories, kind.is_ordered))
    if kind.name == "interval" and series.isna().all():
        return series
    if kind.stored_zone:
        return series.dt.tz_localize("UTC").dt.tz_convert(kind.zone).astype(kind.name)
    if _is_whole(kind.name) and values.dtype == float:
        series = series.round().clip(*_whole_limits(kind.name))
    cannot_hold_gaps = kind.name.startswith(("int", "uint")) or kind.name == "bool"
    return series if cannot_hold_gaps and series.hasnans else series.astype(kind.name)


def _polars_series(polars: Any, name: str, values: np.ndarray, kind: Type) -> Any:
    series = polars.Series(name, values.tolist() if values.dtype == object else values, nan_to_null=True)
    if kind.name not in _POLARS_TYPES:
        return series
    if kind.stored_zone:
        return series.dt.replace_time_zone("UTC")
    if "Int" in kind.name and values.dtype == float:
        series = series.round().clip(*_whole_limits(kind.name))
    if kind.name == "Enum":
        categories = _with_new(kind.categories, series.drop_nulls().unique())
        return series.cast(polars.Enum(categories))
    if kind.name == "Categorical":
        return series.cast(polars.String).cast(polars.Categorical)
    return series.cast(getattr(polars, kind.name))


def _arrow_table(frame: Any, zones: list[str]) -> Any:
    """Arrow sets the zones, since polars has none such as +05:30."""
    pyarrow = import_module("pyarrow")
    table = frame.to_arrow()
    fields = []
    for field, zone in zip(table.schema, zones, strict=True):
        fields.append(field.with_type(pyarrow.timestamp("us", zone)) if zone else field)
    return table.cast(pyarrow.schema(fields))


def _with_new(categories: list[Any], present: Any) -> list[Any]:
    """The type's categories, and then those that only the values have."""
    return list(dict.fromkeys([*categories, *present]))


def _is_whole(name: str) -> bool:
    return name.lower().startswith(("int", "uint"))


def _whole_limits(name: str) -> tuple[float, float]:
    limits = np.iinfo(name.lower().partition("[")[0])
    return float(limits.min), float(np.nextafter(limits.max + 1.0, 0) // 1)
