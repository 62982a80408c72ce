"""Refuses rows that belong to a spreadsheet's layout and would pass for cases: totals and repeated headers."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from parzen.errors import InputError
from parzen.io.grid import Cells, first_true, is_figure, name_key
from parzen.tables.missing import NO_VALUE

END_ROWS = 6  # at the top or the foot, where totals may have averages and notes beside them
# How far from either end the nearest subtotal is sought.
_SUBTOTAL_CELLS = 1_000_000
_SUBTOTAL_ROWS = 5000

_SUBTOTAL = r"(?i)^\s*(sub[- ]?totals?|zwischensumme|sous-total|subtotaal|subtotale)[\s:]*$"
_TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt|totaa?le?|average|avg|mean|mittelwert|moyenne|st(d\.? ?)?dev")
_LIMITS = re.compile(r"LO[DQR]|MDL|PQL|(?i:(detection|reporting) limits?|limit of (detection|reporting))")
_SUM_LABEL = re.compile(r"(?i)total|totaal|summe\b|\bsum\b|gesamt")
_STATISTIC = re.compile(r"min(imum)?|max(imum)?|median|s\.?d|std|sem?|standard deviation|var(iance)?|count")


def refuse_totals(
    cells: Cells, file: str, levels: Collection[str] = (), *, is_top: bool = True, is_foot: bool = True
) -> None:
    """Refuse a subtotal anywhere, and a row at either end whose only word is a "Total" that no other row has."""
    text = cells.frame.select(pl.col(pl.String))
    if cells.frame.width == 1 or not text.width:
        return
    for column in text[:, :END_ROWS]:  # labels stand at the left
        at = first_true(column.str.contains(_SUBTOTAL))
        if at is not None and not _is_level(column[at], levels) and len(_words(text, at)) == 1:
            _refuse_if_rare(column, at, cells.rows, file)
    count = len(text)
    if is_top and count > END_ROWS:
        _refuse_labels(text, range(END_ROWS), cells.rows, file, levels)
    if is_foot:
        foot = [at for at in range(max(count - END_ROWS, 0), count) if cells.rows[at] > 3]
        _refuse_labels(text, foot, cells.rows, file, levels)


def _refuse_if_rare(column: pl.Series, at: int, rows: pl.Series, file: str) -> None:
    """A subtotal never follows another, as the "subtotal" that is a kind of operation would."""
    is_alike = column == column[at]
    if not (is_alike & is_alike.shift()).any():
        raise _totals(file, rows[at])


def _refuse_labels(
    text: pl.DataFrame, places: Collection[int], rows: pl.Series, file: str, levels: Collection[str]
) -> None:
    statistics = []
    for at in places:
        words = _words(text, at)
        if len(words) != 1:
            continue
        ((column, word),) = words.items()
        key = name_key(word).partition(" (")[0].rstrip(":. ")
        is_sure = _TOTAL.fullmatch(key) or _LIMITS.fullmatch(word.strip())
        if (is_sure or _STATISTIC.fullmatch(key)) and (text[column] == word).sum() == 1 and not _is_level(word, levels):
            statistics.append(at)
            if is_sure or len(statistics) > 1:  # alone, Max is a name and SD a state
                raise _totals(file, rows[statistics[0]])


def _words(text: pl.DataFrame, at: int) -> dict[str, str]:
    cells = text.row(at, named=True)
    return {
        name: cell for name, cell in cells.items() if cell and name_key(cell) not in NO_VALUE and not is_figure(cell)
    }


def _is_level(word: str, levels: Collection[str]) -> bool:
    return name_key(word) in map(name_key, levels)


def refuse_sums(typed: Cells, file: str) -> None:
    """Refuse a row if most of its numbers are the sums of all those above it, or below it, whatever it is called.

    That finds subtotals too, by the one nearest an end. Chance is likelier there, so it takes two columns
    or a label such as "North total". A price that follows a quantity is not a second column.
    """
    numbers = typed.frame.select(pl.col(pl.Float64))
    if len(numbers) < 2 * END_ROWS:
        return
    reach = min(_SUBTOTAL_ROWS, _SUBTOTAL_CELLS // numbers.width)
    labels = typed.frame.select(pl.col(pl.String))
    places = range(len(numbers))
    for frame, order in (numbers, places), (numbers.reverse(), places[::-1]):
        body = frame.head(-END_ROWS)
        foot_sums = _sums_among(frame.tail(END_ROWS), body)
        if foot_sums:
            place = order[len(body) + min(foot_sums)]
            raise _totals(file, typed.rows[place])

        for at, columns in _sums_among(frame.slice(1, reach), frame.head(1)).items():
            place = order[1 + at]
            is_labelled = any(_SUM_LABEL.search(label[place] or "") for label in labels)
            if is_labelled or _are_independent(frame.head(1 + at).to_numpy()[:, columns]):
                raise _totals(file, typed.rows[place])


@np.errstate(over="ignore", invalid="ignore")  # what overflows is no sum
def _sums_among(later: pl.DataFrame, earlier: pl.DataFrame) -> dict[int, np.ndarray]:
    """The places of the later rows that sum all the rows before them, and in which columns."""
    values = later.to_numpy()
    earlier_sum = earlier.sum().to_numpy()
    earlier_max = earlier.max().to_numpy()
    sums = np.nancumsum(np.vstack([earlier_sum, values[:-1]]), axis=0)
    largest = np.fmax.accumulate(np.vstack([earlier_max, values[:-1]]), axis=0)

    # A saved sum is rounded. Towering over its terms tells it from a zero, or from the next power of two.
    summed = np.isclose(values, sums, rtol=1e-3, atol=0) & (values / 3 > np.abs(largest))
    is_mostly_sums = 2 * summed.sum(axis=1) > np.isfinite(values).sum(axis=1)
    return {int(at): summed[at] for at in np.flatnonzero(is_mostly_sums)}


def _are_independent(terms: np.ndarray) -> bool:
    """Whether the columns are more than multiples of one."""
    shares = np.nan_to_num(terms / np.nansum(terms, axis=0))
    return not np.allclose(shares, shares[:, :1], rtol=1e-2, atol=0)


def refuse_second_header(cells: Cells, file: str) -> None:
    """Files that were joined end to end keep their headers."""
    names = cells.frame.columns
    if len(names) > 1 and not all(map(is_figure, names)):
        is_header = pl.all_horizontal(pl.nth(at) == name for at, name in enumerate(names[:20]))
        repeats = cells.frame.select(is_header).to_series()
        found = cells.rows.filter(repeats)
        if len(found):
            raise InputError("this row repeats the column names", "Delete it", file=file, row=found[0])


def _totals(file: str, row: int) -> InputError:
    cause = "this is a row of totals or statistics, not a case"
    return InputError(cause, "Delete it, and any like it; if it is a case, give it another label", file=file, row=row)
