"""Writes results batch by batch, as CSV, TSV, Parquet or an Excel workbook."""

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
from parzen.io.xlsx_output import within_limits, write_workbook

GROUP_CELLS = 500_000

_FORMULA = r"^\s*[-+=@\uff0b\uff0d\uff1d\uff20]|^[\t\r]"
_HARMLESS = r"^\s*(?:[-+]+|[-+](?:[0-9][0-9.,]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?%?)\s*$"


def write_table(batches: Iterable[pl.DataFrame], path: PathName = "-", inputs: Iterable[PathName] = ()) -> int:
    """Write at least one batch, all with the same columns, and return the number of rows.

    The name gives the format: .xlsx, .parquet, .tsv, otherwise CSV; .gz compresses text. "-" is standard output.
    """
    name = Path(path).name.lower()
    if name.endswith((".xls", ".xlsm", ".xlsb", ".ods", ".xlsx.gz")):
        raise InputError("this kind of workbook cannot be written", "Use .xlsx", file=path)
    if name.endswith((".parzen", ".json", ".jsonl", ".html")):
        raise InputError("is not a name for a table", "Use .csv, .tsv, .xlsx or .parquet", file=path)
    with atomic_output(path, inputs) as stream:
        if name.endswith(".xlsx"):
            return _write_xlsx(batches, stream, path)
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


def _write_xlsx(batches: Iterable[pl.DataFrame], stream: IO[bytes], path: PathName) -> int:
    # Cells are slow to write, so none is written before all are known to fit.
    with scratch_folder() as folder:
        parts, rows = _set_aside(within_limits(batches, path), folder)
        write_workbook(_read_back(parts), stream, folder)
    return rows


def _write_parquet(batches: Iterable[pl.DataFrame], stream: IO[bytes]) -> int:
    # polars cannot append to a Parquet file, so the batches wait on disk.
    with scratch_folder() as folder:
        parts, rows = _set_aside(batches, folder)
        schema = pl.scan_parquet(parts[-1], glob=False).collect_schema()
        # A scan of all the parts would read far ahead; this source hands over one at a time.
        source = register_io_source(lambda *_: _read_back(parts), schema=schema)
        with _as_os_error():
            source.sink_parquet(stream, row_group_size=max(1000, GROUP_CELLS // len(schema)))
    return rows


def _set_aside(batches: Iterable[pl.DataFrame], folder: Path) -> tuple[list[Path], int]:
    """A file for each batch, and the number of rows."""
    rows = 0
    parts = []
    for number, batch in enumerate(batches):
        parts.append(folder / f"{number}.parquet")
        with _as_os_error():
            batch.write_parquet(parts[-1], compression="lz4", statistics=False)
        rows += len(batch)
    return parts, rows


def _read_back(parts: list[Path]) -> Iterator[pl.DataFrame]:
    for part in parts:
        yield pl.read_parquet(part, glob=False)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """polars has its own exception for a full disk."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        first_line = str(error).partition("\n")[0]
        raise OSError(first_line.rpartition("error: ")[2]) from error
