"""A Parquet file as batches of cells."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from parzen.errors import InputError
from parzen.io import limits
from parzen.io.dates import DATETIME
from parzen.io.grid import Cells, Grid, literal_name

BATCH_CELLS = 1_000_000

_NOT_PLAIN = pl.selectors.datetime() | pl.selectors.binary()


def parquet_grid(path: Path, file: str, whole: bool) -> Grid:
    # Otherwise polars panics at a zone such as +05:30. Times are stored in UTC, so the zone is not needed.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    with _readable(file):
        scan = _scan(path).rename(literal_name)
        schema = scan.collect_schema()
        limits.check(len(schema), limits.COLUMNS, "columns", file)
        counted = scan.select(pl.len())
        height = counted.collect().item()
    if whole:
        limits.check(height * len(schema), limits.TABLE_CELLS, "cells", file)

    def batches(wanted: Sequence[str]) -> Iterator[Cells]:
        for name in wanted:
            if schema[name].is_nested() or isinstance(schema[name], pl.BaseExtension):
                raise _unusable(file, name, schema[name])
        chosen = scan.select(pl.selectors.by_name(wanted))
        step = max(1000, BATCH_CELLS // len(wanted))
        size = 0
        # Slices, because polars' own batches read ahead without bound.
        for start in range(0, height, step):
            with _readable(file):
                frame = chosen.slice(start, step).collect()
            frame = frame.with_columns(_plain(each, file) for each in frame.select(_NOT_PLAIN))
            if not whole:  # a stream holds one batch at a time
                size = 0
            size += _text_bytes(frame)
            limits.check(size, limits.TABLE_BYTES, "bytes once expanded", file)
            yield Cells(frame, pl.int_range(start + 1, start + len(frame) + 1, eager=True))

    def stored(start: int, count: int) -> pl.DataFrame:
        with _readable(file):
            return pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False).slice(start, count).collect()

    # pandas stores a frame's unnamed index under this name.
    columns = [name for name in schema if not name.startswith("__index_level_")]
    zones = {
        name: dtype.time_zone for name, dtype in schema.items() if isinstance(dtype, pl.Datetime) and dtype.time_zone
    }
    return Grid(file, columns, batches, usual_decimal=".", typed_in=False, zones=zones, stored=stored)


def _scan(path: Path) -> pl.LazyFrame:
    """With times in microseconds: in nanoseconds, Spark's years 1 and 9999 would not fit."""
    scan = partial(pl.scan_parquet, path.resolve(), glob=False, hive_partitioning=False)
    schema = scan().collect_schema()
    coarser = {name: DATETIME for name, dtype in schema.items() if dtype == pl.Datetime("ns")}
    if not coarser:
        return scan()
    return scan(schema={**schema, **coarser}, cast_options=pl.ScanCastOptions(datetime_cast="nanosecond-downcast"))


def _text_bytes(frame: pl.DataFrame) -> int:
    texts = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    lengths = texts.str.len_bytes().cast(pl.Int64)
    return sum(total.item() for total in frame.select(lengths.sum()))


def _plain(column: pl.Series, file: str) -> pl.Series:
    """Times in UTC, and bytes as the text that some programs store so."""
    if isinstance(column.dtype, pl.Datetime):
        return column.to_physical().cast(pl.Datetime(column.dtype.time_unit))
    try:
        return column.cast(pl.String) if column.dtype == pl.Binary else column
    except pl.exceptions.PolarsError:
        raise _unusable(file, column.name, column.dtype) from None


def _unusable(file: str, column: str, dtype: pl.DataType) -> InputError:
    kind = dtype.ext_name() if isinstance(dtype, pl.BaseExtension) else dtype.base_type()
    cause = f"holds {kind} values, not numbers, dates or text"
    return InputError(cause, "Leave it out (--ignore)", file=file, column=column)


@contextmanager
def _readable(file: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        first_line = str(error).partition("\n")[0]
        cause = f"is not a readable Parquet file ({first_line})"
        raise InputError(cause, "Copy or write it again", file=file) from error
