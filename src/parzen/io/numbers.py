"""Numbers as people write them, read under one decimal mark."""

import re

import polars as pl

from parzen.io.grid import STORED
from parzen.io.missing import NO_VALUE

_CLEAR_POINT = re.compile(r"[-+]?(0?\.\d+|\d+\.(\d\d?|\d{4,})|\d{4,}\.\d+)([eE][-+]?\d+)?")


def plain_numbers(cells: pl.Series, marks: tuple[str, ...]) -> tuple[pl.Series, tuple[str, ...]] | None:
    """A shortcut for clean columns: their values and the marks that they leave possible."""
    if cells.dtype != pl.String:
        return None
    values = cells.cast(pl.Float64, strict=False)
    total = values.sum()
    if values.null_count() > cells.null_count() or total - total != 0:  # NaN or infinity
        return None
    if "." in marks and (
        len(marks) == 1 or any(_CLEAR_POINT.fullmatch(cell or "") for cell in cells.head(50))
    ):
        return values, (".",)
    if cells.cast(pl.Int64, strict=False).null_count() == cells.null_count():
        return values, marks
    return None


def read_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Float64, null where a cell is not a finite number under this decimal mark."""
    if cells.dtype.is_numeric():
        return _finite(cells.cast(pl.Float64))
    text = cells.cast(pl.String)
    pointed = text if mark == "." else text.str.replace_many([".", ","], [",", "."])
    values = _finite(pointed.cast(pl.Float64, strict=False))
    rest = text.filter(values.is_null()).drop_nulls().unique()
    if len(rest) < 20 and all(cell.lower() in NO_VALUE for cell in rest):
        return values
    read = _finite(_dressed(rest, mark))
    return values.fill_null(text.replace_strict(rest, read, default=None, return_dtype=pl.Float64))


def _finite(values: pl.Series) -> pl.Series:
    return values.set(~values.is_finite().fill_null(True), None)


def _dressed(text: pl.Series, mark: str) -> pl.Series:
    """Numbers with thousands separators, a currency or per cent sign, or an accountant's minus."""
    group = "," if mark == "." else "."
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    shape = rf"^[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?$".replace(r"\d", "[0-9]")
    cell, bare = pl.col("cell"), pl.col("bare")
    undressed = (
        cell.str.replace_all(r"[\x00\u200b\ufeff]", "")
        .str.replace_all("[\u00b2\u00b3\u00b9\u2070-\u209f]", "^")  # NFKC would turn 10² into 102
        .str.normalize("NFKC")
        .str.replace_all("[\u2212\u2013]", "-")
        .str.replace(r" ?\p{Sc} ?| ?%$", "")
        .str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")
    )
    digits = bare.str.replace_all(rf"[{group} '\u2019]", "").str.replace(",", ".")
    # Shifting the exponent gives the very float that 0.07 would; dividing 7 by 100 need not.
    digits = pl.when(cell.str.contains(r"%\)?$")).then(digits + "e-2").otherwise(digits)
    number = (
        pl.when(cell.str.starts_with(STORED))
        .then(cell.str.slice(1))
        .when(bare.str.contains(shape))
        .then(digits)
    )
    frame = text.to_frame("cell").with_columns(bare=undressed)
    return frame.select(number.cast(pl.Float64, strict=False)).to_series()
