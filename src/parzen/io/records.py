"""Turns records of arrays into JSON and back. Reading is led by the records' annotations, never by the file."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np

from parzen.engine import Floats, Indices
from parzen.io.archive import Reader, Writer


def write_value(value: Any, writer: Writer) -> Any:
    if is_dataclass(value):
        return {field.name: write_value(getattr(value, field.name), writer) for field in fields(value)}
    if hasattr(value, "items"):  # a pandas series too
        return {"mapping": [write_value(pair, writer) for pair in value.items()]}
    if isinstance(value, list | tuple):
        return [write_value(item, writer) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    array = np.asarray(value)
    if array.dtype != object:
        return {"array": writer.add(array)}
    if array.ndim != 1:
        raise TypeError(f"A {type(value).__name__} cannot be saved in a model file. Use text or numbers instead.")
    return {"objects": write_value(array.tolist(), writer)}


def read_value(saved: Any, reader: Reader) -> Any:
    """A parameter or a list of labels: plain values, lists, mappings and arrays."""
    if isinstance(saved, list):
        return [read_value(item, reader) for item in saved]
    if not isinstance(saved, dict):
        return saved
    ((tag, content),) = saved.items()
    if tag == "array":
        return reader.take(content)
    items = read_value(list(content), reader)
    return dict(items) if tag == "mapping" else np.fromiter(items, object, len(items))


def read_record(kind: Any, saved: Any, reader: Reader) -> Any:
    """A value of the annotated type `kind`. Each record checks its own shapes as it is built."""
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{field.name: read_record(hints[field.name], saved[field.name], reader) for field in fields(kind)})
    if get_origin(kind) is tuple and isinstance(saved, list):
        return tuple(read_record(get_args(kind)[0], item, reader) for item in saved)
    if kind in (Floats, Indices):
        return reader.take(saved["array"]).astype(float if kind == Floats else np.intp, casting="equiv", copy=False)
    is_choice = get_origin(kind) is Literal and saved in get_args(kind)
    if is_choice or type(saved) is kind or (kind is float and type(saved) is int):
        return saved
    raise TypeError(f"expected {getattr(kind, '__name__', kind)}, found {type(saved).__name__}")


def records_in(value: Any) -> Iterator[Any]:
    """The value's records, at any depth."""
    if is_dataclass(value):
        yield value
        value = tuple(getattr(value, field.name) for field in fields(value))
    if isinstance(value, tuple):
        for item in value:
            yield from records_in(item)
