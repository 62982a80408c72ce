"""A Parquet file as batches of cells."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from parzen.errors import InputError
from parzen.io import limits
from parzen.io.grid import Cells, Grid, literal_name

BATCH_CELLS = 1_000_000


def parquet_grid(path: Path, file: str, whole: bool) -> Grid:
    with _readable(file):
        scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False).rename(literal_name)
        schema = scan.collect_schema()
        limits.check(len(schema), limits.COLUMNS, "columns", file)
        height = scan.select(pl.len()).collect().item()
    if whole:
        limits.check(height * len(schema), limits.TABLE_CELLS, "cells", file)

    def batches(wanted: Sequence[str]) -> Iterator[Cells]:
        for name in wanted:
            if schema[name].is_nested() or schema[name] == pl.Binary:
                cause = f"holds {schema[name].base_type()} values, not numbers, dates or text"
                raise InputError(cause, "Leave it out (--ignore)", file=file, column=name)
        chosen = scan.select(pl.selectors.by_name(wanted))
        step, size = max(1000, BATCH_CELLS // len(wanted)), 0
        # Slices, because polars' own batches read ahead without bound.
        for start in range(0, height, step):
            with _readable(file):
                frame = chosen.slice(start, step).collect()
            texts = frame.select(
                pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.len_bytes().cast(pl.Int64).sum()
            )
            size = (size if whole else 0) + sum(column.item() for column in texts)
            limits.check(size, limits.TABLE_BYTES, "bytes once expanded", file)
            yield Cells(_plain(frame), pl.int_range(start + 1, start + len(frame) + 1, eager=True))

    # pandas stores a frame's unnamed index under this name.
    columns = [name for name in schema if not name.startswith("__index_level_")]
    return Grid(file, columns, batches, usual_decimal=".", typed_in=False)


def _plain(frame: pl.DataFrame) -> pl.DataFrame:
    """Times in UTC, and durations in seconds."""
    return frame.with_columns(
        pl.selectors.datetime().dt.convert_time_zone("UTC").dt.replace_time_zone(None),
        pl.selectors.duration().dt.total_microseconds() / 1e6,
    )


@contextmanager
def _readable(file: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = f"is not a readable Parquet file ({str(error).partition(chr(10))[0]})"
        raise InputError(cause, "Copy or write it again", file=file) from error
