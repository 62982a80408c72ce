"""Stata's and SPSS's files, in which numbers may stand for labels."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from parzen.errors import InputError, listed
from parzen.io import limits
from parzen.io.grid import Expected, Grid, as_text, held_grid, name_key

# Before release 13, Stata's files began with their version, their byte order and a 1.
_OPENINGS = {"Stata": re.compile(rb"<stata_d|[\x66-\x73][\x01\x02]\x01"), "SPSS": re.compile(rb"\$FL[23]@\(#\)")}


def maker_of(start: bytes) -> str | None:
    """From a file's first eight bytes."""
    return next((maker for maker, opening in _OPENINGS.items() if opening.match(start)), None)


def labelled_grid(path: Path, file: str, maker: str, encoding: str | None, expected: Expected) -> Grid:
    try:
        import pyreadstat
    except ImportError:
        remedy = "Install 'parzen[stata-spss]', or save it as CSV"
        raise InputError(f"is a file of {maker}'s, which needs pyreadstat", remedy, file=file) from None

    read = pyreadstat.read_dta if maker == "Stata" else pyreadstat.read_sav
    try:
        _, about = read(path, metadataonly=True, encoding=encoding, output_format="dict")
        n_columns = len(about.column_names)
        limits.check(n_columns, limits.COLUMNS, "columns", file)
        limits.check(n_columns * (about.number_rows or 0), limits.HELD_CELLS, "cells", file, "Save the table as CSV")
        values, about = read(path, encoding=encoding, output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        cause = f"is not a readable {maker} file ({error})"
        raise InputError(cause, "Save it again, or give --encoding", file=file) from error

    texts = set(map(name_key, expected.texts))
    numbers = set(map(name_key, expected.numbers))
    columns = []
    partly_labelled = []
    for name in about.column_names:
        column = _series(name, values[name], about.readstat_variable_types[name])
        labels = about.variable_value_labels.get(name)
        if labels and name_key(name) not in numbers:
            is_labelled = [value in labels for value in column.drop_nulls().unique()]
            if all(is_labelled) or name_key(name) in texts or column.dtype == pl.String:
                column = _as_labels(column, labels)
            elif any(is_labelled):
                partly_labelled.append(name)
        columns.append(column)

    grid = held_grid(file, columns)
    if partly_labelled:
        grid.note(
            f"Only some values of {listed(partly_labelled)} have labels, so all are read as numbers. "
            "--categorical takes the labels, and --missing names a code for no answer."
        )
    return grid


def _series(name: str, values: Any, stored_as: str) -> pl.Series:
    present = [value if value == value else None for value in values]  # a gap among dates is NaN too
    column = pl.Series(name, present, strict=False)
    if stored_as == "float" and column.dtype.is_float():
        # Stata's usual type has 32 bits, in which 0.2 would become 0.200000003.
        return column.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
    return column


def _as_labels(column: pl.Series, labels: dict[Any, str]) -> pl.Series:
    """A value that has no label stays itself."""
    distinct = column.drop_nulls().unique()
    levels = [labels.get(value) or text for value, text in zip(distinct, as_text(distinct), strict=True)]
    return column.replace_strict(distinct, levels, default=None, return_dtype=pl.String).cast(pl.Categorical)
