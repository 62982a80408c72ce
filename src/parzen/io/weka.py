"""Weka's ARFF files."""

import re
from collections.abc import Iterator
from typing import IO

import arff
import polars as pl

from parzen.errors import InputError
from parzen.io import limits
from parzen.io.grid import Grid, held_grid

_OPENING = re.compile(r"(?:[ \t,]*(?:%.*)?\n)*[ \t]*@relation\s", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
# The library takes no date and no stated range, and cuts the fraction off what is declared an integer.
_TYPES = {"date": "string", "integer": "numeric", "real": "numeric", "numeric": "numeric"}


def is_arff(start: str) -> bool:
    return bool(_OPENING.match(start))


def arff_grid(text: IO[str], file: str) -> Grid:
    decoder = arff.ArffDecoder()
    try:
        content = decoder.decode(_lines(text), return_type=arff.DENSE_GEN)
        attributes = content["attributes"]
        limits.check(len(attributes), limits.COLUMNS, "columns", file)
        rows = []
        for row in content["data"]:
            rows.append(row)
            limits.check(len(rows) * len(row), limits.HELD_CELLS, "cells", file, "Save the table as CSV")
    except arff.ArffException as error:
        error.line = decoder._current_line  # the library sets it only for errors in the header
        cause = f"is not a readable ARFF file ({_described(error)})"
        raise InputError(cause, "Mend it, or save it as CSV", file=file) from error

    columns = []
    for at, (name, kind) in enumerate(attributes):
        dtype = pl.Categorical if isinstance(kind, list) else pl.Float64 if kind == "NUMERIC" else pl.String
        columns.append(pl.Series(name, [row[at] for row in rows], dtype))
    return held_grid(file, columns)


def _lines(text: IO[str]) -> Iterator[str]:
    """With the header in the plain form that the library takes."""
    for line in text:
        line = line.removeprefix("\ufeff").strip().rstrip(",")  # a spreadsheet fills out short lines
        if line.lower().startswith("@relation"):
            line = "@relation table"
        elif attribute := _ATTRIBUTE.match(line):
            name, kind = attribute.groups()
            first_word = re.split(r"\W", kind)[0].lower()
            without_comment = kind[: kind.rfind("}") + 1] or first_word
            line = f"@attribute {name} {_TYPES.get(first_word, without_comment)}"
        yield line
        if line.lower().startswith("@data"):
            break
    for line in text:
        yield line.rstrip().rstrip(",")


def _described(error: Exception) -> str:
    """The library puts the line's number into a message that may hold a per cent sign of the user's."""
    message: str = getattr(error, "message", "")
    return message.replace("%d", str(getattr(error, "line", "?"))).rstrip(".")[:200]
