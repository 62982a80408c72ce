"""Reads an array or a frame into one form, without deciding anything about it."""

import datetime
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.tables.limits import ABOVE, BELOW, parse_number_or_limit, side_of
from parzen.tables.missing import is_gap_word
from parzen.tables.spelling import Clock, parse_clock

Kind = Literal["number", "date", "category"]

MOST_COLUMNS = 50_000
BOOLEAN_LEVELS = ("false", "true")
BOOLEAN_TEXTS = {"False": "false", "True": "true"}  # as Python writes them
_SECOND = np.timedelta64(1, "s")
_EPOCH = np.datetime64(0, "s")
_PLAIN_NUMBERS = (float, int, np.float32, np.int64, np.int32)
_TOO_WIDE = (nw.Int128, nw.UInt128)  # for NumPy
_SHORT = 2000  # rows, up to which Python hashes text as quickly
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True, eq=False)
class RawTable:
    """Numbers as they are, dates in seconds since 1970, categories as places in `levels`; gaps are NaN."""

    values: Floats  # (rows, columns)
    names: list[str]
    kinds: list[Kind]
    levels: dict[int, list[str]]  # by column
    declared: frozenset[int] = frozenset()  # columns whose type in the frame is categorical
    first: int = 0  # the first row's position in the user's table
    clocks: dict[int, Clock] = field(default_factory=dict)  # of columns of dates
    limited: frozenset[int] = frozenset()  # columns of numbers in which detection limits are marked

    def clock(self, column: int) -> Clock:
        if column in self.levels:
            return _clock_of(map(_as_datetime, self.levels[column]))
        return self.clocks.get(column, "either")

    def rows_from(self, first: int, count: int) -> "RawTable":
        return replace(self, values=self.values[first : first + count], first=first)

    def error(self, column: int, cause: str, remedy: str | None = None) -> InputError:
        return InputError(cause, remedy, column=self.names[column])

    @cached_property
    def row_hashes(self) -> np.ndarray:
        """Equal for equal rows, in any partition of a table."""
        return hashed_rows(self._hashable(at) for at in range(len(self.names)))

    def _hashable(self, at: int) -> Floats:
        values = self.values[:, at]
        if at in self.levels:
            checksums = [zlib.crc32(level.encode(errors="replace")) for level in self.levels[at]]
            values = looked_up(values, checksums)
        return np.where(np.isnan(values), np.inf, values)


def hashed_rows(columns: Iterable[np.ndarray]) -> np.ndarray:
    """A 64-bit number for each row of some columns of 8-byte values."""
    hashes: Any = np.uint64(0)
    for column in columns:
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + column.view(np.uint64)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def looked_up(places: Floats, meanings: list) -> Floats:
    """The meaning at each place. Gaps stay gaps."""
    if len(places) == 1:  # NumPy's calls would be much of a single prediction
        return np.array([meanings[int(places[0])] if places[0] >= 0 else np.nan], float)
    return np.array([*meanings, np.nan])[np.fmax(places, -1).astype(np.intp)]


def read_training_table(data: Any) -> RawTable:
    table = with_dates(_without_infinity(_from_any(data)))
    _check_ranges(table)
    return table


def _check_ranges(table: RawTable) -> None:
    least = np.fmin.reduce(table.values)
    greatest = np.fmax.reduce(table.values)
    with np.errstate(over="ignore"):
        overflowing = np.flatnonzero(np.isinf(greatest - least))
    if len(overflowing):
        at = overflowing[0]
        cause = f"its range, from {least[at]:.3g} to {greatest[at]:.3g}, is too large for a number to hold"
        raise table.error(at, cause, "Leave those cells empty if they stand for gaps, or use larger units")


def with_dates(table: RawTable) -> RawTable:
    """Text that is all ISO dates becomes dates, and times of day become seconds, unless the type is categorical.

    So do numbers with detection limits among them.
    In a table of queries it stays text, since only the model knows whether it wants a value or a level.
    """
    table = with_limits(table, [at for at, texts in table.levels.items() if _has_limits(texts)])
    parsers: dict[Kind, Callable[[str], float | None]] = {"date": parse_date, "number": parse_clock}
    found = []
    for at, texts in table.levels.items():
        if at in table.declared or not texts:
            continue
        for kind, parse in parsers.items():
            if all(parse(text) is not None for text in texts):
                found.append((at, kind))
    if not found:
        return table

    values = table.values.copy()
    kinds = list(table.kinds)
    levels = dict(table.levels)
    for at, kind in found:
        numbers = [parsers[kind](text) for text in levels.pop(at)]
        values[:, at] = looked_up(values[:, at], numbers)
        kinds[at] = kind
    clocks = {at: table.clock(at) for at, kind in found if kind == "date"}
    return replace(table, values=values, kinds=kinds, levels=levels, clocks=table.clocks | clocks)


def with_limits(table: RawTable, columns: Collection[int]) -> RawTable:
    """With these columns of text as numbers, where they hold only numbers, limits and gaps."""
    found = {}
    for at in set(columns) & (table.levels.keys() - table.declared):
        numbers = [parse_measurement(text, with_mark=True) for text in table.levels[at]]
        if None not in numbers:
            found[at] = numbers
    if not found:
        return table
    values = table.values.copy()
    kinds = list(table.kinds)
    for at, numbers in found.items():
        values[:, at] = looked_up(values[:, at], numbers)
        kinds[at] = "number"
    levels = {at: texts for at, texts in table.levels.items() if at not in found}
    return replace(table, values=values, kinds=kinds, levels=levels, limited=table.limited | set(found))


def _has_limits(texts: list[str]) -> bool:
    """Limits alone, on both sides, are bands: <5 and >=5."""
    if not all(parse_measurement(text) is not None for text in texts):
        return False
    sides = {side_of(text) for text in texts if not is_gap_word(text.strip())}
    return any(sides) and sides != {BELOW, ABOVE}


def parse_measurement(text: str, with_mark: bool = False) -> float | None:
    """A cell of a column with limits, which is read as it is in a file."""
    return np.nan if is_gap_word(text.strip()) else parse_number_or_limit(text, with_mark)


def in_memory(data: Any) -> Any:
    """As a kind of table that narwhals and scikit-learn both know by its column names."""
    pyarrow = nw.dependencies.get_pyarrow()
    return pyarrow.Table.from_batches([data]) if pyarrow and isinstance(data, pyarrow.RecordBatch) else data


def read_table(data: Any) -> RawTable:
    """A frame's one row is read as plain values, since taking out a column costs as much as a prediction's sums."""
    frame = nw.to_native(data, pass_through=True)
    is_pandas = nw.dependencies.is_pandas_dataframe(frame)
    if (is_pandas or nw.dependencies.is_polars_dataframe(frame)) and len(frame) == 1:
        names = list(map(str, frame.columns.tolist())) if is_pandas else frame.columns
        row = frame.iloc[0].tolist() if is_pandas else frame.row(0)
        if 0 < len(names) <= MOST_COLUMNS and not (is_pandas and _has_typed_levels(frame, row)):
            return _without_infinity(_from_row(row, names))
    return _without_infinity(_from_any(data))


def _has_typed_levels(frame: Any, row: list[Any]) -> bool:
    """A date, a decimal or a long integer is spelled another way as a pandas level. Text and small numbers are not."""
    unusual = [at for at, value in enumerate(row) if not _is_plain(value)]
    return bool(unusual) and any(dtype.name == "category" for dtype in frame.dtypes.to_numpy()[unusual])


def _is_plain(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, _PLAIN_NUMBERS) and not abs(float(value)) >= 2**53)


def _from_any(data: Any) -> RawTable:
    frame = data if isinstance(data, np.ndarray) else nw.from_native(in_memory(data), pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise InputError("the table is lazy", "Call its collect() or compute() first, or use parzen.dask")
    return _from_frame(frame) if isinstance(frame, nw.DataFrame) else _from_array(data)


def _without_infinity(table: RawTable) -> RawTable:
    infinite = np.isinf(table.values)
    if infinite.any():
        row, column = np.argwhere(infinite)[0]
        raise table.error(column, f"infinity at position {row}", "Correct the value or leave it empty")
    return table


def _from_array(data: Any) -> RawTable:
    if isinstance(data, list | tuple):
        array = np.array(data)
        data = np.array(data, dtype=object) if array.dtype.kind == "U" else array  # keeps None and NaN as gaps
    is_ready = type(data) is np.ndarray and data.ndim == 2 and data.size and data.dtype.kind == "f"
    array = data if is_ready else check_array(data, dtype=None, ensure_all_finite=False, input_name="X")
    _check_width(array.shape[1])
    names = [f"x{index}" for index in range(array.shape[1])]
    if array.dtype.kind in "fiub":
        values = np.asarray(array, dtype=float)
        if np.ma.is_masked(data):
            values = np.where(data.mask, np.nan, values)
        return RawTable(values, names, ["number"] * len(names), {})
    return _assemble([_read_column(column, untyped=True) for column in array.T], names)


def _from_frame(frame: nw.DataFrame) -> RawTable:
    if 0 in frame.shape:
        raise InputError(f"the table is empty: it has {frame.shape[0]} rows and {frame.shape[1]} columns")
    _check_width(frame.shape[1])
    names = [str(name) for name in frame.columns]
    types = list(frame.schema.values())
    declared = frozenset(index for index, dtype in enumerate(types) if dtype in (nw.Categorical, nw.Enum))
    if all(dtype.is_float() or (dtype.is_integer() and dtype not in _TOO_WIDE) for dtype in types):
        values = frame.to_numpy()
        if values.dtype != object:
            return RawTable(np.asarray(values, dtype=float), names, ["number"] * len(names), {})
    return _assemble([_read_series(frame.get_column(name)) for name in frame.columns], names, declared)


def _from_row(row: Sequence[Any], names: list[str]) -> RawTable:
    kinds: list[Kind] = ["number"] * len(row)
    values = [0.0] * len(row)
    levels, clocks = {}, {}
    for at, value in enumerate(row):
        if type(value) is str and value.strip():
            kinds[at] = "category"
            levels[at] = [value]
        elif isinstance(value, _PLAIN_NUMBERS) and type(value) is not bool:
            values[at] = float(value)
        else:
            column = _read_column(np.fromiter([value], object))
            kinds[at] = column.kind
            values[at] = column.values[0]
            clocks[at] = column.clock
            if column.kind == "category":
                levels[at] = list(column.levels)
    return RawTable(np.array([values], float), names, kinds, levels, clocks=clocks)


def _check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"the table has {columns:,} columns, and the limit is {MOST_COLUMNS:,}")


class _Column(NamedTuple):
    kind: Kind
    values: Floats
    levels: Sequence[str] = ()
    clock: Clock = "either"


def _assemble(columns: list[_Column], names: list[str], declared: frozenset[int] = frozenset()) -> RawTable:
    values = np.array([column.values for column in columns]).T
    kinds = [column.kind for column in columns]
    levels = {at: list(column.levels) for at, column in enumerate(columns) if column.kind == "category"}
    clocks = {at: column.clock for at, column in enumerate(columns)}
    return RawTable(values, names, kinds, levels, declared, clocks=clocks)


def _read_series(series: nw.Series) -> _Column:
    dtype = series.dtype
    if dtype.is_numeric() and not dtype.is_decimal():
        # Arrow's own cast refuses to round a large integer.
        numbers = series.cast(nw.Float64) if dtype in _TOO_WIDE else series
        return _Column("number", np.asarray(numbers.to_numpy(), float))
    if dtype == nw.Datetime:
        return _read_stamps(series)
    is_categorical = dtype in (nw.Categorical, nw.Enum)
    distinct, places = _distinct_values(series, is_text=is_categorical or dtype == nw.String)
    column = _read_column(np.fromiter(distinct, object, len(distinct)), categorical=is_categorical)
    return column._replace(values=column.values[places])


def _read_stamps(series: nw.Series) -> _Column:
    def seconds(stamps: nw.Series) -> Floats:
        microseconds = stamps.dt.replace_time_zone(None).dt.timestamp("us")
        return microseconds.cast(nw.Float64).to_numpy() / 1e6

    on_the_clock = seconds(series)
    if not getattr(series.dtype, "time_zone", None):
        return _Column("date", on_the_clock, clock="either" if np.isnan(on_the_clock).all() else "plain")
    in_utc = seconds(series.dt.convert_time_zone("UTC"))
    return _Column("date", in_utc, clock="either" if np.array_equal(in_utc, on_the_clock, equal_nan=True) else "zoned")


def _distinct_values(series: nw.Series, is_text: bool) -> tuple[list[Any], Indices]:
    """And each row's place among them, by the frame's own hashing where that can be had. The last is a gap."""
    if is_text and series.implementation.is_pandas():
        places, distinct = series.to_native().factorize()
        return [*distinct.tolist(), None], places
    if is_text and series.implementation.is_pyarrow():  # which can look up no value in a string_view
        encoded = series.to_native().dictionary_encode().combine_chunks()
        texts = [*encoded.dictionary.to_pylist(), None]
        codes = encoded.indices.cast("int64").fill_null(-1).to_numpy()
        used, places = np.unique(codes, return_inverse=True)
        return [*(texts[code] for code in used), None], places
    if is_text and len(series) > _SHORT:
        distinct = series.unique().drop_nulls().to_list()
        if distinct:
            numbers = list(range(len(distinct)))
            places = series.replace_strict(distinct, numbers, return_dtype=nw.Int64).fill_null(-1)
            return [*distinct, None], places.to_numpy()
    is_null = series.is_null().to_numpy()
    places = np.where(is_null, -1, np.arange(len(series)))
    return [*series.to_list(), None], places


def _read_column(values: np.ndarray, categorical: bool = False, untyped: bool = False) -> _Column:
    """`untyped` is for arrays, in which one text column turns the numbers beside it into text."""
    if values.dtype.kind in "Mm":
        if values.dtype.kind == "m":
            return _Column("number", values / _SECOND)
        return _Column("date", (values - _EPOCH) / _SECOND, clock="plain")
    try:
        distinct, codes = factorised(values)
    except TypeError as error:
        raise TypeError(f"Each cell of the X argument must be a string, a date or a number ({error}).") from None
    present = [value for value in distinct if not is_gap(value)]
    if not categorical:
        for kind, convert in (("number", _parsed if untyped else _number), ("date", _seconds)):
            if all(convert(value) is not None for value in present):
                numbers = [np.nan if is_gap(value) else convert(value) for value in distinct]
                clock = _clock_of(present) if kind == "date" else "either"
                return _Column(kind, np.array(numbers, dtype=float)[codes], (), clock)  # type: ignore[arg-type]
    levels = sorted({level_text(value) for value in present})
    place_of = {level: place for place, level in enumerate(levels)}
    numbers = [np.nan if is_gap(value) else place_of[level_text(value)] for value in distinct]
    return _Column("category", np.array(numbers, dtype=float)[codes], levels)


def factorised(values: np.ndarray) -> tuple[np.ndarray, Indices]:
    """The distinct objects as they come, and each value's place among them. Sorting objects would be slow."""
    places: dict[Any, int] = {}
    codes = np.array([places.setdefault(value, len(places)) for value in values.tolist()], np.intp)
    return np.fromiter(places, object, len(places)), codes


def level_text(value: Any) -> str:
    """One spelling for a level, since a gap turns a column of integers into floats."""
    if isinstance(value, bool | np.bool_):
        return BOOLEAN_LEVELS[bool(value)]
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def label_texts(labels: np.ndarray) -> list[str]:
    """As a file would spell them: a date has no time, if that is midnight."""
    values = (labels.astype("datetime64[us]") if labels.dtype.kind == "M" else labels).tolist()
    return [
        str(each).removesuffix(" 00:00:00") if isinstance(each, datetime.date) else level_text(each) for each in values
    ]


def parse_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def parse_date(text: str) -> float | None:
    """The seconds since 1970 of an ISO 8601 date, with or without a time."""
    return _seconds(_as_datetime(text))


def _as_datetime(text: str) -> datetime.datetime | None:
    try:
        return datetime.datetime.fromisoformat(text.strip()) if _ISO_DATE.match(text.strip()) else None
    except ValueError:
        return None


def _clock_of(dates: Iterable[Any]) -> Clock:
    offsets = {date.utcoffset() if isinstance(date, datetime.datetime) else None for date in dates if date is not None}
    if any(offsets):
        return "zoned"
    return "plain" if offsets == {None} else "either"


def is_gap(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    same = value == value  # false for NaN and NaT; pandas' NA gives itself
    return value is None or not (same is True or same is np.True_)


def _number(value: Any) -> float | None:
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    return float(value) if isinstance(value, Real | Decimal) and not isinstance(value, bool) else None


def _parsed(value: Any) -> float | None:
    return parse_number(value) if isinstance(value, str) else _number(value)


def _seconds(value: Any) -> float | None:
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=value.tzinfo or datetime.UTC).timestamp()
    return (value - datetime.date(1970, 1, 1)).total_seconds() if isinstance(value, datetime.date) else None
