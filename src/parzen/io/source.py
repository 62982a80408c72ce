"""Opens a path or standard input as a Grid, telling the format by its first bytes."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from parzen.errors import InputError
from parzen.io import limits
from parzen.io.delimited import blocks, text_grid
from parzen.io.grid import Expected, Grid
from parzen.io.labelled import labelled_grid, maker_of
from parzen.io.options import ReadOptions
from parzen.io.parquet import parquet_grid
from parzen.io.scratch import scratch_folder
from parzen.io.workbook import workbook_grid

Source = str | os.PathLike[str]


@contextmanager
def open_grid(source: Source, options: ReadOptions, expected: Expected) -> Iterator[Grid]:
    piped = os.fspath(source) == "-"
    file = "standard input" if piped else os.fspath(source)
    path = Path(source)
    with ExitStack() as stack:
        try:
            if piped or not path.is_file():
                # Workbooks and Parquet need to seek, and an ambiguous value is settled by looking ahead.
                pipe = sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
                path = stack.enter_context(scratch_folder()) / "input"
                with path.open("wb") as copy:
                    copy.writelines(blocks(pipe, file, expected.whole))
            grid = _grid(path, file, options, expected)
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror or error})", file=file) from error
        yield grid


def _grid(path: Path, file: str, options: ReadOptions, expected: Expected) -> Grid:
    with path.open("rb") as stream:
        start = stream.read(8)
    if start.startswith(b"PK\x03\x04"):
        return workbook_grid(path, file, options, expected)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("is an old or password-protected workbook", "Save it as a plain .xlsx", file=file)
    is_text = start.decode("latin-1").replace("\t", "").isprintable()  # a header may start with PAR1 too
    if start.startswith(b"PAR1") and not is_text:
        return parquet_grid(path, file, expected.whole)
    if maker := maker_of(start):
        return labelled_grid(path, file, maker, options.encoding, expected)
    zipped = start.startswith(b"\x1f\x8b")
    if expected.whole and not zipped:
        limits.check(path.stat().st_size, limits.TABLE_BYTES, "bytes", file)
    return text_grid(path, file, options, expected, zipped)
