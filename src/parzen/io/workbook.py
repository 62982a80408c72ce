"""A sheet of an xlsx workbook as batches of records."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from parzen.errors import InputError, listed, quoted
from parzen.io import limits
from parzen.io.grid import STORED, Grid, name_key
from parzen.io.layout import JOIN, SAMPLE_ROWS, tabulate
from parzen.io.options import ReadOptions

BATCH_CELLS = 500_000

_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*(?<!/)>""")
_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,12})""")
_UNCALCULATED = re.compile(rb'(?<!t="str")><f[^<>]*>[^<>]+</f>(?:<v ?/>|<v></v>)?</c>')
_TEXT_END = re.compile(rb"</(?:\w+:)?si>")


def workbook_grid(path: Path, file: str, options: ReadOptions, whole: bool, names: Collection[str]) -> Grid:
    try:
        notes = _survey(path, file)
        with path.open("rb") as stream:
            workbook = CalamineWorkbook.from_filelike(stream)
        sheet = _choose_sheet(workbook, file, options.sheet, names)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, CalamineError) as error:
        raise InputError(f"is not a readable workbook ({error})", "Save it as xlsx or CSV", file=file) from error
    grid = tabulate(partial(_records, sheet), file, options, names, whole)
    if len(workbook.sheet_names) > 1:
        notes.append(f"Read the sheet {quoted(sheet.name)}.")
    grid.notes[:0] = notes
    return grid


def _survey(path: Path, file: str) -> list[str]:
    """Check the limits, and return notes. calamine allocates a sheet's whole rectangle and copies each shared text."""
    uncalculated = False
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("is a ZIP file but not an xlsx workbook", "Unpack it, or save it as xlsx", file=file)
        parts = sorted(archive.infolist(), key=lambda part: "sharedstrings" not in part.filename.lower())
        size = sum(part.file_size for part in parts)
        limits.check(size, limits.WORKBOOK_BYTES, "bytes once expanded", file, "Save the table as CSV")
        lengths: list[int] = []
        for part in parts:
            height = width = 0
            with archive.open(part) as stream:
                for xml in _xml_blocks(stream):
                    if "sharedstrings" in part.filename.lower():
                        lengths += map(len, _TEXT_END.split(xml)[:-1])
                    elif cells := _FILLED_CELL.findall(xml):
                        letters, rows = map(set, zip(*cells, strict=True))
                        height = max(height, *map(int, rows))
                        width = max(width, *map(_column_number, letters))
                        size += sum(lengths[i] for i in map(int, _SHARED_TEXT.findall(xml)) if i < len(lengths))
                        uncalculated = uncalculated or (b"</f>" in xml and bool(_UNCALCULATED.search(xml)))
                    remedy = "Delete stray cells far from the table, or save it as CSV"
                    limits.check(height * width, limits.SHEET_CELLS, "cells in a sheet", file, remedy)
                    limits.check(size, limits.WORKBOOK_BYTES, "bytes once expanded", file, remedy)
    return ["Some formulas have no saved result, so they are missing. Open the workbook and save it."] * uncalculated


def _xml_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """The XML, cut between cells or shared texts."""
    rest = b""
    while block := stream.read(2**22):
        xml = rest + block
        end = max(xml.rfind(b"c>") + 2, xml.rfind(b"si>") + 3)
        if len(xml) - end > len(block):
            end = len(xml)
        yield xml[:end]
        rest = xml[end:]
    yield rest


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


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
    best_rank, first = (0, 0, False, False), None
    for title in (sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible):
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=True)
        if not sheet.height:
            continue
        words = {name_key(_text(cell).removeprefix(STORED)) for row in sheet.to_python(nrows=30) for cell in row}
        header: set[str] = set()
        with suppress(InputError):  # a sheet that describes the columns has their names too, but not as its header
            header = set(map(name_key, tabulate(partial(_records, sheet), file, ReadOptions(), (), True).columns))
        rank = (len(keys & words), len(keys & header), sheet.height > 1, sheet.width > 1)
        if first is None or rank > best_rank:
            best, best_rank, first = [title], rank, sheet
        elif rank == best_rank:
            best.append(title)
    if first is None:
        raise InputError("is empty", file=file)
    if len(best) > 1:
        raise InputError(f"the sheets {listed(best)} each hold a table", "Choose one with --sheet", file=file)
    return first


def _records(sheet: CalamineSheet) -> Iterator[pl.Series]:
    rows = _rows(sheet)
    while batch := [JOIN.join(row) for row in islice(rows, max(SAMPLE_ROWS, BATCH_CELLS // (sheet.width + 1)))]:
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
    for number, cells in enumerate(sheet.iter_rows()):
        row = list(map(_text, cells))
        for column, (value, bottom) in merged.items():
            if number <= bottom and any(row):
                row[column] = row[column] or value
        merged.update({column: (row[column], bottom) for column, bottom in merges.get(number, {}).items()})
        yield row


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.replace(JOIN, "")
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        return STORED + repr(cell).removesuffix(".0")
    return str(cell)
