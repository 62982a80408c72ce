"""Numbers as people write them, read under one decimal mark."""

import math
import re

import polars as pl

from parzen.io.grid import STORED
from parzen.io.marks import FOOTNOTE_SIGN, LIMIT_SIGN
from parzen.tables.missing import is_gap_word
from parzen.tables.spelling import parse_clock

CURRENCY = r"(?:R|US|CA|AU|NZ|HK|MX)?\p{Sc}|kr\.?|zł|Kč|Ft|CHF|EUR|USD|GBP"

# Numbers whose mark cannot be a thousands separator.
_CLEAR = {mark: re.compile(rf"[-+]?(0?[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))([eE][-+]?\d+)?") for mark in ".,"}


def plain_numbers(cells: pl.Series, marks: tuple[str, ...]) -> tuple[pl.Series, tuple[str, ...]] | None:
    """A shortcut for clean columns: their values and the marks that they leave possible."""
    if cells.dtype in (pl.Duration, pl.Time):
        return cells.cast(pl.Duration("us")).dt.total_microseconds() / 1e6, marks
    if cells.dtype.is_numeric():
        values = cells.cast(pl.Float64)
        return (values, marks) if _all_read(values, cells) else None
    if cells.dtype != pl.String:
        return None
    if cells.cast(pl.Int64, strict=False).null_count() == cells.null_count():
        return cells.cast(pl.Float64), marks
    for mark in marks:
        if len(marks) == 1 or any(_CLEAR[mark].fullmatch(cell or "") for cell in cells.head(50)):
            values = _cast(cells, mark)
            return (values, (mark,)) if _all_read(values, cells) else None
    return None


def read_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Float64, null where a cell is not a finite number under this decimal mark."""
    if cells.dtype.is_numeric():
        return _finite(cells.cast(pl.Float64))
    text = cells.cast(pl.String)
    values = _finite(_cast(text, mark))
    unread = text.filter(values.is_null())
    rest = unread.drop_nulls().unique()
    if len(rest) < 20 and all(is_gap_word(cell) and "$" not in cell for cell in rest):
        return values

    read = _finite(_formatted(rest, mark))
    times = rest.str.contains(r"^-?[0-9]+(?::| days?)").arg_true()
    if len(times):
        seconds = [parse_clock(cell) for cell in rest.gather(times)]
        read = read.scatter(times, pl.Series(seconds, dtype=pl.Float64))
    return values.fill_null(text.replace_strict(rest, read, default=None, return_dtype=pl.Float64))


def _cast(text: pl.Series, mark: str) -> pl.Series:
    if mark == ",":
        without_point = pl.first().str.replace(".", "?", literal=True)  # so that the cast refuses 1.5
        respelled = without_point.str.replace(",", ".", literal=True)
        text = text.to_frame().select(respelled).to_series()
    return text.cast(pl.Float64, strict=False)


def _all_read(values: pl.Series, cells: pl.Series) -> bool:
    """Whether every cell gave a finite number."""
    return values.null_count() == cells.null_count() and math.isfinite(values.sum())


def _finite(values: pl.Series) -> pl.Series:
    if math.isfinite(values.sum()):
        return values
    is_finite = values.is_finite().fill_null(True)
    return values.set(~is_finite, None)


def _formatted(text: pl.Series, mark: str) -> pl.Series:
    """Numbers with thousands separators, a currency or per cent sign, an accountant's minus, or marks."""
    group = "," if mark == "." else "."
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    shape = rf"^[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?$".replace(r"\d", "[0-9]")

    cell = pl.col("cell")
    without_symbols = (
        cell.str.replace_all(r"[\x00\u200b\ufeff]", "")
        .str.replace_all("[\u00b2\u00b3\u00b9\u2070-\u209f]", "^")  # NFKC would turn 10² into 102
        .str.normalize("NFKC")
        .str.replace_all("[\u2212\u2013]", "-")
        .str.replace(r"^([-+]?[0-9]*\.[0-9]+)[dD]([-+][0-9]+)$", "${1}e${2}")  # Fortran's exponent
        .str.replace(LIMIT_SIGN, "")
        .str.replace(FOOTNOTE_SIGN, "")
        .str.replace(rf"^(?:{CURRENCY}) *-$|^- *(?:{CURRENCY})$", "0")  # as the accounting format shows it
        .str.replace(rf"^([-+(]?) ?(?:{CURRENCY}) *| *(?:{CURRENCY})([-)]?)$| ?%(\)?)$", "${1}${2}${3}")
        .str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")
    )

    bare = pl.col("bare")
    digits = bare.str.replace_all(rf"[{group} '\u2019]", "").str.replace(",", ".")
    # Shifting the exponent gives the very float that 0.07 would; dividing 7 by 100 need not.
    is_per_cent = cell.str.contains(r"%\)?$")
    digits = pl.when(is_per_cent).then(digits + "e-2").otherwise(digits)

    is_stored = cell.str.starts_with(STORED)
    is_number = bare.str.contains(shape)
    number = pl.when(is_stored).then(cell.str.slice(1)).when(is_number).then(digits)
    frame = text.to_frame("cell").with_columns(bare=without_symbols)
    return frame.select(number.cast(pl.Float64, strict=False)).to_series()
