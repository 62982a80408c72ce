"""A sheet of an xlsx workbook as batches of records."""

import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from pathlib import Path
from xml.etree.ElementTree import ParseError

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from parzen.errors import InputError, listed, quoted
from parzen.io.grid import JOIN, STORED, Expected, Grid, name_key
from parzen.io.layout import SAMPLE_ROWS, tabulate
from parzen.io.options import ReadOptions
from parzen.io.xlsx import repacked
from parzen.tables.spelling import clock_text

BATCH_CELLS = 500_000


def workbook_grid(path: Path, file: str, options: ReadOptions, expected: Expected) -> Grid:
    try:
        packed, notes = repacked(path, file)
        workbook = CalamineWorkbook.from_filelike(packed)
        sheet = _choose_sheet(workbook, file, options.sheet, expected.names)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ParseError, CalamineError) as error:
        raise InputError(f"is not a readable workbook ({error})", "Save it as xlsx or CSV", file=file) from error
    grid = tabulate(partial(_records, sheet), file, options, expected)
    if len(workbook.sheet_names) > 1:
        notes.append(f"Read the sheet {quoted(sheet.name)}.")
    grid.notes[:0] = notes
    return grid


def _choose_sheet(workbook: CalamineWorkbook, file: str, chosen: str | None, names: Collection[str]) -> CalamineSheet:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if chosen is not None:
        alike = [title for title in titles if name_key(title) == name_key(chosen)]
        if not alike and chosen.isdecimal() and 0 < int(chosen) <= len(titles):
            alike = [titles[int(chosen) - 1]]
        if not alike:
            raise InputError(f"no sheet named {quoted(chosen)}", f"Give --sheet one of {listed(titles)}", file=file)
        return workbook.get_sheet_by_name(chosen if chosen in titles else alike[0], load_merged_cells=True)

    keys = set(map(name_key, names))
    best: list[str] = []
    best_rank = (0, 0, False, False)
    first = None
    for title in (sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible):
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=True)
        if not sheet.height:
            continue
        rank = _rank(sheet, keys, file)
        if first is None or rank > best_rank:
            best = [title]
            best_rank = rank
            first = sheet
        elif rank == best_rank:
            best.append(title)
    if first is None:
        raise InputError("is empty", file=file)
    if len(best) > 1:
        raise InputError(f"the sheets {listed(best)} each hold a table", "Choose one with --sheet", file=file)
    return first


def _rank(sheet: CalamineSheet, keys: set[str], file: str) -> tuple[int, int, bool, bool]:
    """Higher for a sheet that is likelier to hold the table with these columns."""
    top_cells = chain.from_iterable(sheet.to_python(nrows=30))
    words = {name_key(_text(cell).removeprefix(STORED)) for cell in top_cells}
    header: set[str] = set()
    with suppress(InputError):  # a sheet that describes the columns has their names too, but not as its header
        grid = tabulate(partial(_records, sheet), file, ReadOptions(), Expected())
        header = set(map(name_key, grid.columns))
    return len(keys & words), len(keys & header), sheet.height > 1, sheet.width > 1


def _records(sheet: CalamineSheet) -> Iterator[pl.Series]:
    rows = _rows(sheet)
    size = max(SAMPLE_ROWS, BATCH_CELLS // (sheet.width + 1))
    while batch := [JOIN.join(row) for row in islice(rows, size)]:
        yield pl.Series(batch, dtype=pl.String).replace("", None)


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """Every row from the sheet's first. A cell merged downwards gives its value to each of its rows."""
    if sheet.start is None:
        return
    left = sheet.start[1]
    merges: dict[int, dict[int, int]] = {}
    for (top, column), (bottom, right) in sheet.merged_cell_ranges or []:
        if column == right and 0 <= column - left < sheet.width:
            merges.setdefault(top, {})[column - left] = bottom
    merged: dict[int, tuple[str, int]] = {}
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for number, cells in enumerate(rows):
        row = list(map(_text, cells))
        for column, (value, bottom) in merged.items():
            if number <= bottom and any(row):
                row[column] = row[column] or value
        for column, bottom in merges.get(number, {}).items():
            merged[column] = row[column], bottom
        yield row


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.replace(JOIN, "")
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        return STORED + repr(cell).removesuffix(".0")
    if isinstance(cell, CellError):
        return "#N/A"
    if isinstance(cell, timedelta):
        return clock_text(cell.total_seconds())
    return str(cell)
