"""Refuses rows that belong to a spreadsheet's layout and would pass for cases: totals and repeated headers."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from parzen.errors import InputError
from parzen.io.grid import Cells, name_key
from parzen.io.layout import is_figure

FOOT_ROWS = 6  # totals may have averages and notes below them

_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|totaa?le?|average|mean")


def refuse_totals(cells: Cells, file: str, levels: Collection[str] = ()) -> None:
    """Refuse one of the last rows if its only word is a "Total" that no other row has."""
    foot = cells.frame.select(pl.col(pl.String)).tail(FOOT_ROWS)
    for row, values in zip(cells.rows.tail(FOOT_ROWS), foot.iter_rows(named=True), strict=False):
        words = [(column, cell) for column, cell in values.items() if cell and cell.strip() and not is_figure(cell)]
        if len(words) != 1 or cells.frame.width == 1 or row < 4:
            continue
        column, word = words[0]
        is_total = _TOTAL.fullmatch(name_key(word).rstrip(": ")) and name_key(word) not in map(name_key, levels)
        if is_total and (cells.frame[column] == word).sum() == 1:
            raise _totals(file, row)


def refuse_sums(typed: Cells, file: str) -> None:
    """Refuse one of the last rows if most of its numbers are the sums of those above, whatever it is called."""
    numbers = typed.frame.select(pl.col(pl.Float64))
    if len(numbers) < 2 * FOOT_ROWS:
        return
    body, foot = numbers.head(-FOOT_ROWS), numbers.tail(FOOT_ROWS).to_numpy()
    sums, largest = body.sum().to_numpy()[0], body.max().to_numpy()[0]
    for row, values in zip(typed.rows.tail(FOOT_ROWS), foot, strict=True):
        # A saved sum is rounded. Towering over its terms tells it from a zero, or from the next power of two.
        summed = np.isclose(values, sums, rtol=1e-3, atol=0) & (values / 3 > np.abs(largest))
        if 2 * summed.sum() > np.isfinite(values).sum():
            raise _totals(file, row)
        sums, largest = sums + np.nan_to_num(values), np.fmax(largest, values)


def refuse_second_header(cells: Cells, file: str) -> None:
    """Files that were joined end to end keep their headers."""
    names = cells.frame.columns
    if len(names) > 1 and not all(map(is_figure, names)):
        repeats = cells.frame.select(pl.all_horizontal(pl.nth(at) == name for at, name in enumerate(names[:20])))
        for row in cells.rows.filter(repeats.to_series()).head(1):
            raise InputError("this row repeats the column names", "Delete it", file=file, row=row)


def _totals(file: str, row: int) -> InputError:
    return InputError("this is a row of totals, not a case", "Delete it, and any like it", file=file, row=row)
