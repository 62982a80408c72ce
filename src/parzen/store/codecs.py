"""How each kind of value is written to a model file and read back. Reading is led by `layout`, never by the file."""

import datetime
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from parzen.checks import require

_NARROWER = {"f": (np.float16, np.float32), "i": (np.int8, np.int16, np.int32)}
_FEW_VALUES = 1000
_MOST_SEPARATE_COLUMNS = 200


class Codec(Protocol):
    def dump(self, value: Any) -> Any:
        """As what JSON can hold, and arrays."""

    def load(self, saved: Any) -> Any:
        """Raises an error unless `saved` is of this kind."""


@dataclass(frozen=True)
class Scalar:
    kind: type

    def dump(self, value: Any) -> Any:
        return self.kind(value)

    def load(self, saved: Any) -> Any:
        if self.kind is float and type(saved) in (int, float):
            require(math.isfinite(saved), "a number is not finite")
            return float(saved)
        require(type(saved) is self.kind, f"expected {self.kind.__name__}, found {type(saved).__name__}")
        return saved


@dataclass(frozen=True)
class Choice:
    words: tuple[str, ...]

    def dump(self, value: str) -> str:
        return value

    def load(self, saved: Any) -> str:
        require(isinstance(saved, str) and saved in self.words, f"expected one of {', '.join(self.words)}")
        return saved


@dataclass(frozen=True)
class Array:
    dtype: type
    allows_nan: bool = False
    allows_infinity: bool = False

    def dump(self, value: np.ndarray) -> np.ndarray:
        """In the narrowest type that loses nothing."""
        value = np.asarray(value, self.dtype)
        if value.size <= _FEW_VALUES:
            return value
        with np.errstate(all="ignore"):
            for dtype in _NARROWER[value.dtype.kind]:
                narrowed = value.astype(dtype)
                if np.array_equal(narrowed, value, equal_nan=True):
                    return narrowed
        return value

    def load(self, saved: Any) -> np.ndarray:
        require(isinstance(saved, np.ndarray), f"expected an array, found {type(saved).__name__}")
        require(saved.dtype.kind == np.dtype(self.dtype).kind, "an array has the wrong type")
        array = saved.astype(self.dtype, casting="safe", copy=False)
        require(self.allows_nan or not np.isnan(array).any(), "an array holds NaN")
        require(self.allows_infinity or not np.isinf(array).any(), "an array is not finite")
        return array


@dataclass(frozen=True)
class Columns:
    """A table as a list of its columns if it is long, so that each has a type of its own."""

    array: Array

    def dump(self, value: np.ndarray) -> Any:
        is_long = len(value) > _FEW_VALUES and 0 < value.shape[1] <= _MOST_SEPARATE_COLUMNS
        if is_long:
            return [self.array.dump(column) for column in value.T]
        return self.array.dump(value)

    def load(self, saved: Any) -> np.ndarray:
        if isinstance(saved, list):
            return np.stack([self.array.load(column) for column in saved], axis=1)
        return self.array.load(saved)


@dataclass(frozen=True)
class Many:
    item: Codec

    def dump(self, value: tuple) -> list:
        return [self.item.dump(each) for each in value]

    def load(self, saved: Any) -> tuple:
        require(isinstance(saved, list), f"expected a list, found {type(saved).__name__}")
        return tuple(self.item.load(each) for each in saved)


@dataclass(frozen=True)
class Maybe:
    item: Codec

    def dump(self, value: Any) -> Any:
        return None if value is None else self.item.dump(value)

    def load(self, saved: Any) -> Any:
        return None if saved is None else self.item.load(saved)


@dataclass(frozen=True)
class Record:
    """Only the listed keys are in the file. A record that has a `check` method is checked as it is loaded."""

    kind: type
    keys: dict[str, Codec]
    given: dict[str, Any] = field(default_factory=dict)  # fields that the file holds elsewhere

    def dump(self, value: Any) -> dict[str, Any]:
        return {key: codec.dump(getattr(value, key)) for key, codec in self.keys.items()}

    def load(self, saved: Any) -> Any:
        fields = {key: codec.load(saved[key]) for key, codec in self.keys.items()}
        record = self.kind(**fields, **self.given)
        if hasattr(record, "check"):
            record.check()
        return record


@dataclass(frozen=True)
class OneOf:
    """One of several records, named by the key `kind`."""

    records: dict[str, Record]

    def dump(self, value: Any) -> dict[str, Any]:
        (name,) = (name for name, record in self.records.items() if type(value) is record.kind)
        return {"kind": name, **self.records[name].dump(value)}

    def load(self, saved: Any) -> Any:
        name = Choice(tuple(self.records)).load(saved["kind"])
        return self.records[name].load(saved)


class Plain:
    """A parameter or a list of labels: plain values, dates, intervals, lists, mappings and arrays."""

    def dump(self, value: Any) -> Any:
        if hasattr(value, "items"):  # a pandas series too
            return {"mapping": [self.dump(pair) for pair in value.items()]}
        if isinstance(value, list | tuple):
            return [self.dump(item) for item in value]
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "Mm":
            ticks = np.asarray(value).astype(np.int64)
            return {"times": [str(value.dtype), ticks.tolist()]}
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and math.isinf(value):
            return {"number": [str(value)]}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        parts = _label_parts(value)
        if parts is not None:
            tag, *arguments = parts
            return {tag: self.dump(arguments)}
        array = np.asarray(value)
        if array.dtype != object:
            return array
        if array.ndim != 1:
            raise TypeError(f"A {type(value).__name__} cannot be saved in a model file. Use text or numbers instead.")
        return {"objects": self.dump(array.tolist())}

    def load(self, saved: Any) -> Any:
        if isinstance(saved, list):
            return [self.load(item) for item in saved]
        if not isinstance(saved, dict):
            return saved
        ((tag, content),) = saved.items()
        items = self.load(list(content))
        if tag in _FROM_PARTS:
            return _FROM_PARTS[tag](*items)
        return dict(items) if tag == "mapping" else np.fromiter(items, object, len(items))


def _label_parts(value: Any) -> tuple[Any, ...] | None:
    """A tag of `_FROM_PARTS`, and its arguments."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.Interval):
        return "interval", value.left, value.right, value.closed
    if pandas and isinstance(value, pandas.Period):
        return "period", value.ordinal, value.freqstr
    if pandas and isinstance(value, pandas.Timestamp):
        return "timestamp", value.isoformat()
    if isinstance(value, datetime.timedelta):
        return "duration", value.days, value.seconds, value.microseconds
    for kind in (datetime.datetime, datetime.date, datetime.time):
        if isinstance(value, kind):
            return kind.__name__, str(value)
    return None


_FROM_PARTS: dict[str, Callable[..., Any]] = {
    "number": float,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "duration": datetime.timedelta,
    "times": lambda dtype, ticks: np.array(ticks, np.int64).astype(_time_type(dtype))[()],
    "timestamp": lambda text: _pandas().Timestamp(text),
    "interval": lambda left, right, closed: _pandas().Interval(left, right, closed),
    "period": lambda ordinal, frequency: _pandas().Period(ordinal=ordinal, freq=frequency),
}


def _time_type(name: str) -> np.dtype:
    require(np.dtype(name).kind in "Mm", "expected a type of date or duration")
    return np.dtype(name)


def _pandas() -> Any:
    if find_spec("pandas") is None:
        raise ImportError("This model's labels are pandas objects. Install it with: pip install pandas")
    return import_module("pandas")


BOOLEAN = Scalar(bool)
INTEGER = Scalar(int)
NUMBER = Scalar(float)
TEXT = Scalar(str)
FLOATS = Array(float)
INDICES = Array(np.intp)
FLOATS_WITH_GAPS = Array(float, allows_nan=True)
FLOATS_WITH_INFINITY = Array(float, allows_infinity=True)
POINTS = Columns(FLOATS_WITH_GAPS)
ANY_FLOATS = Array(float, allows_nan=True, allows_infinity=True)
PLAIN = Plain()
