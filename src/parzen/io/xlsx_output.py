"""Writes a table as an Excel workbook. Text stays text, and so does a value that a cell would change."""

import io
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import IO, Any

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from parzen.errors import InputError
from parzen.io.atomic import PathName

MOST_ROWS = 1_048_575  # under the header
MOST_COLUMNS = 16_384
MOST_CHARACTERS = 32_767  # in a cell, as UTF-16 counts them

_TOO_LONG_FOR_A_CELL = 10**15  # a whole number: Excel keeps 15 digits
_TOO_LARGE_FOR_A_CELL = 1e308
_DAYS = date(1900, 3, 1), date(9999, 12, 31)  # Excel has no others, but for two months that it counts wrongly
_WIDTHS = 12, 40  # of a column, in characters
_MEASURED_ROWS = 100
_REMEDY = "Use .csv or .parquet"


def within_limits(batches: Iterable[pl.DataFrame], path: PathName) -> Iterator[pl.DataFrame]:
    """The same batches, unless a sheet cannot hold them whole."""
    rows = 0
    for batch in batches:
        if batch.width > MOST_COLUMNS:
            raise InputError(f"a sheet holds {MOST_COLUMNS:,} columns, not {batch.width:,}", _REMEDY, file=path)
        if rows + len(batch) > MOST_ROWS:
            raise InputError(f"a sheet holds {MOST_ROWS:,} rows, and there are more", _REMEDY, file=path)
        _check_lengths(pl.Series(batch.columns), path, first_row=1)
        for column in batch.select(pl.col(pl.String, pl.Categorical, pl.Enum)):
            _check_lengths(column.cast(pl.String), path, first_row=rows + 2)
        rows += len(batch)
        yield batch


def _check_lengths(texts: pl.Series, path: PathName, first_row: int) -> None:
    lengths = texts.str.len_chars() + texts.str.count_matches(r"[\x{10000}-\x{10FFFF}]")
    too_long = (lengths > MOST_CHARACTERS).arg_true()
    if len(too_long):
        at = too_long[0]
        cause = f"a cell holds {MOST_CHARACTERS:,} characters, not {lengths[at]:,}"
        if not texts.name:
            raise InputError(f"{cause}, in a column's name", _REMEDY, file=path)
        raise InputError(cause, _REMEDY, file=path, row=first_row + at, column=texts.name)


def write_workbook(batches: Iterable[pl.DataFrame], stream: IO[bytes], folder: Path) -> None:
    """The batches are `within_limits`. The cells wait in the `folder`, and memory holds only the compressed file."""
    archive = io.BytesIO()  # XlsxWriter leaves its archive open after a failed write, to fail again when collected
    try:
        with Workbook(archive, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as workbook:
            sheet = _Sheet(workbook)
            for number, batch in enumerate(batches):
                if number == 0:
                    sheet.start(batch)
                sheet.extend(batch)
    except FileCreateError as error:
        raise error.args[0] from error  # the OSError, such as a full disk's
    stream.write(archive.getbuffer())


class _Sheet:
    def __init__(self, workbook: Workbook) -> None:
        self._sheet = workbook.add_worksheet()
        self._next_row = 1
        # The prefix keeps a cell text when someone edits it.
        self._header = workbook.add_format({"quote_prefix": True, "bold": True})
        self._text = workbook.add_format({"quote_prefix": True})
        self._formats: dict[type, Any] = {
            pl.Date: workbook.add_format({"num_format": "yyyy-mm-dd"}),
            pl.Datetime: workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        self._whole = workbook.add_format({"num_format": "0"})

    def start(self, batch: pl.DataFrame) -> None:
        """Writes the header, and makes the columns wide enough for their first cells."""
        narrowest, widest = _WIDTHS
        for at, column in enumerate(batch.head(_MEASURED_ROWS)):
            shown = [] if column.dtype.is_float() else _as_text(column).drop_nulls().to_list()
            width = max(map(len, [column.name, *shown])) + 2
            self._sheet.set_column(at, at, min(max(width, narrowest), widest))
            self._sheet.write_string(0, at, column.name, self._header)
        self._sheet.freeze_panes(1, 0)

    def extend(self, batch: pl.DataFrame) -> None:
        formats = [self._whole if dtype.is_integer() else self._formats.get(type(dtype)) for dtype in batch.dtypes]
        for cells in zip(*map(_cells, batch), strict=True):
            for at, cell in enumerate(cells):
                if isinstance(cell, str):  # `write` would take some text for a formula or a link
                    self._sheet.write_string(self._next_row, at, cell, self._text)
                elif cell is not None:
                    self._sheet.write(self._next_row, at, cell, formats[at])
            self._next_row += 1


def _cells(column: pl.Series) -> list[Any]:
    """Each value itself if a cell can hold it, or else its text. A gap is None."""
    if column.dtype.is_float():
        column = column.cast(pl.Float64).fill_nan(None)
    fits = _fits_a_cell(column).fill_null(True)
    values = iter(column.filter(fits).to_list())
    texts = iter(_as_text(column.filter(~fits)).to_list())
    return [next(values if is_held else texts) for is_held in fits.to_list()]


def _fits_a_cell(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_float():
        return column.abs() < _TOO_LARGE_FOR_A_CELL
    if dtype.is_integer():
        return column.cast(pl.Float64).abs() < _TOO_LONG_FOR_A_CELL
    if dtype == pl.Date:
        return column.is_between(*_DAYS)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone is None:
        is_in_milliseconds = column.dt.nanosecond() % 1_000_000 == 0
        return column.dt.date().is_between(*_DAYS) & is_in_milliseconds
    return pl.repeat(dtype == pl.Boolean, len(column), eager=True)


def _as_text(column: pl.Series) -> pl.Series:
    return column.dt.to_string() if column.dtype.is_temporal() else column.cast(pl.String)
