"""Copies a workbook for calamine, within the limits. It rejects flaws in a ZIP that spreadsheets pass over."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from parzen.errors import InputError
from parzen.io import limits
from parzen.io.serials import Serials

_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*(?<!/)>""")
_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,12})""")
_UNCALCULATED = re.compile(rb'(?<!t="str")><f[^<>]*>[^<>]+</f>(?:<v ?/>|<v></v>)?</c>')
_TEXT_END = re.compile(rb"</(?:\w+:)?si>")
# A number too large for any date. Formatted as one, it would make calamine panic.
_STYLE_OF_HUGE = re.compile(
    rb""" s=["']\d+["'](?=[^<>]*>(?:<f[^<>]*>(?:[^<>]*</f>)?)?<(?:\w+:)?v>-?(?:\d{8}|[\d.]+[eE]\+?\d))"""
)


def repacked(path: Path, file: str) -> tuple[IO[bytes], list[str]]:
    """The copy, and notes. calamine allocates a sheet's whole rectangle and copies each shared text."""
    uncalculated = False
    packed = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
            raise InputError("is a ZIP file but not an xlsx workbook", "Unpack it, or save it as xlsx", file=file)
        parts = sorted(archive.infolist(), key=lambda part: "sharedstrings" not in part.filename.lower())
        size = sum(part.file_size for part in parts)
        limits.check(size, limits.WORKBOOK_BYTES, "bytes once expanded", file, "Save the table as CSV")
        serials = Serials.of(archive)
        lengths: list[int] = []
        for part in parts:
            height = width = 0
            with archive.open(part) as stream, copy.open(part.filename, "w") as sink:
                for xml in _xml_blocks(stream):
                    if "sharedstrings" in part.filename.lower():
                        lengths += map(len, _TEXT_END.split(xml)[:-1])
                    elif cells := _FILLED_CELL.findall(xml):
                        rows = {row for _, row in cells}
                        columns = {letters for letters, _ in cells}
                        height = max(height, *map(int, rows))
                        width = max(width, *map(_column_number, columns))
                        references = map(int, _SHARED_TEXT.findall(xml))
                        size += sum(lengths[at] for at in references if at < len(lengths))
                        uncalculated = uncalculated or (b"</f>" in xml and bool(_UNCALCULATED.search(xml)))
                    remedy = "Delete stray cells far from the table, or save it as CSV"
                    limits.check(height * width, limits.SHEET_CELLS, "cells in a sheet", file, remedy)
                    limits.check(size, limits.WORKBOOK_BYTES, "bytes once expanded", file, remedy)
                    sink.write(_STYLE_OF_HUGE.sub(b"", serials.mended(xml)))
    packed.seek(0)
    note = "Some formulas have no saved result, so they are missing. Open the workbook and save it."
    return packed, [note] if uncalculated else []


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
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number
