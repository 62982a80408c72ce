"""Writes results batch by batch, as CSV, TSV or Parquet."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from parzen.errors import InputError
from parzen.io.atomic import PathName, atomic_output
from parzen.io.scratch import scratch_folder

GROUP_CELLS = 500_000

_FORMULA = r"^\s*[-+=@\uff0b\uff0d\uff1d\uff20]|^[\t\r]"
_HARMLESS = r"^\s*(?:[-+]+|[-+](?:[0-9][0-9.,]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?%?)\s*$"


def write_table(batches: Iterable[pl.DataFrame], path: PathName = "-", inputs: Iterable[PathName] = ()) -> int:
    """Write at least one batch, all with the same columns, and return the number of rows.

    The name gives the format: .parquet, .tsv, otherwise CSV; .gz compresses text. "-" is standard output.
    """
    name = Path(path).name.lower()
    if name.endswith((".xlsx", ".xls", ".ods")):
        raise InputError("workbooks cannot be written", "Use .csv, which spreadsheets open", file=path)
    if name.endswith((".parzen", ".json", ".jsonl", ".html")):
        raise InputError("is not a name for a table", "Use .csv, .tsv or .parquet", file=path)
    with atomic_output(path, inputs) as stream:
        if name.endswith((".parquet", ".pq")):
            return _write_parquet(batches, stream)
        sink: Any = gzip.GzipFile("", "wb", 6, stream, mtime=0) if name.endswith(".gz") else nullcontext(stream)
        separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        with sink as text:
            return _write_text(batches, text, separator)


def _write_text(batches: Iterable[pl.DataFrame], stream: IO[bytes], separator: str) -> int:
    terminal = stream.isatty()

    def write(frame: pl.DataFrame) -> None:
        text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
        if terminal:
            text = text.str.replace_all(r"[\p{Cc}&&[^\t\n]]", "\ufffd")
        is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
        escaped = text.str.replace("^", "'")
        safe_text = pl.when(is_formula).then(escaped).otherwise(text)
        inert = frame.with_columns(safe_text.name.keep())
        stream.write(inert.write_csv(include_header=False, separator=separator).encode())

    rows = 0
    for number, batch in enumerate(batches):
        if number == 0:
            write(pl.DataFrame([batch.columns], orient="row"))
        write(batch)
        rows += len(batch)
    return rows


def _write_parquet(batches: Iterable[pl.DataFrame], stream: IO[bytes]) -> int:
    # polars cannot append to a Parquet file, so the batches wait on disk.
    rows = 0
    parts = []
    with scratch_folder() as folder:
        for number, batch in enumerate(batches):
            parts.append(folder / f"{number}.parquet")
            with _as_os_error():
                batch.write_parquet(parts[-1], compression="lz4", statistics=False)
            rows += len(batch)
        # A scan of all the parts would read far ahead; this source hands over one at a time.
        source = register_io_source(
            lambda *_: (pl.read_parquet(part, glob=False) for part in parts), schema=batch.schema
        )
        with _as_os_error():
            source.sink_parquet(stream, row_group_size=max(1000, GROUP_CELLS // batch.width))
    return rows


@contextmanager
def _as_os_error() -> Iterator[None]:
    """polars has its own exception for a full disk."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        first_line = str(error).partition("\n")[0]
        raise OSError(first_line.rpartition("error: ")[2]) from error
