"""Turns columns into numbers and dates, settling the decimal mark and the date order from the whole file.

A column is read under each convention. One that fails on a cell which another can read is ruled out
for that column. If those left give the same values, nothing needs choosing. If not, the rest of the column
decides, then the other columns; so a value never depends on its batch.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from parzen.errors import InputError, quoted
from parzen.io.dates import plain_dates, read_dates
from parzen.io.grid import STORED, Cells, Grid, as_text
from parzen.io.missing import NO_VALUE
from parzen.io.numbers import CURRENCY, plain_numbers, read_numbers
from parzen.io.options import DECIMAL_MARKS, Kind, ReadOptions

Conventions = tuple[str, ...]


@dataclass(frozen=True)
class _Notation:
    option: str
    conventions: Conventions
    shortcut: Callable[[pl.Series, Conventions], tuple[pl.Series, Conventions] | None]
    read: Callable[[pl.Series, str], pl.Series]


_NOTATIONS = {
    "number": _Notation("--decimal", DECIMAL_MARKS, plain_numbers, read_numbers),
    "date": _Notation("--date-order", ("dmy", "mdy"), plain_dates, read_dates),
}


@dataclass(frozen=True)
class Readings:
    """One column's values under each convention."""

    cells: pl.Series
    values: dict[str, pl.Series]
    merged: pl.Series  # null where no convention reads the cell
    plain: bool = False  # read by the shortcut, so there is nothing odd in it

    def strays(self) -> pl.Series:
        """Positions of the cells that are neither readable nor missing."""
        if self.merged.null_count() == self.cells.null_count():
            return pl.Series(dtype=pl.UInt32)
        unread = self.merged.is_null().arg_true()
        return unread.filter(~as_text(self.cells.gather(unread)).str.to_lowercase().is_in(list(NO_VALUE)))


class ValueReader:
    """Reads the trimmed columns of one file, remembering what each has ruled out."""

    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        self._grid = grid
        self._given = {"number": options.decimal, "date": options.date_order}
        self._possible: dict[tuple[str, str], Conventions] = {}
        self._currency: dict[str, str] = {}
        self.in_per_cent: dict[str, bool] = {}
        self.chosen: dict[str, str] = {}  # the convention of each column where it made a difference

    def readings(self, cells: pl.Series, kind: Kind) -> Readings:
        notation, given = _NOTATIONS[kind], self._given[kind]
        every = (given,) if given else notation.conventions
        possible = self._possible.get((kind, cells.name), every)
        if plain := notation.shortcut(cells, possible):
            return Readings(cells, dict.fromkeys(plain[1], plain[0]), plain[0], plain=True)
        values = {convention: notation.read(cells, convention) for convention in possible}
        readings = _merge(cells, values)
        if len(possible) < len(every) and len(readings.strays()):  # to tell a conflict from a stray
            return _merge(cells, {convention: notation.read(cells, convention) for convention in every})
        return readings

    def weigh(self, readings: Readings, kind: Kind, rows: pl.Series) -> None:
        """Rule out the conventions that this part of the column contradicts."""
        column, values = readings.cells.name, readings.values
        possible = [c for c in self._possible.get((kind, column), values) if c in values]
        left = tuple(c for c in possible if values[c].null_count() == readings.merged.null_count())
        if not left:
            at = max((values[c].is_null() & readings.merged.is_not_null()).arg_true()[0] for c in possible)
            style = "decimal mark" if kind == "number" else "order of day and month"
            cause = f"has another {style} than the rows above it"
            raise self.error(readings.cells, rows, at, cause, "Write the whole column one way")
        self._possible[kind, column] = left
        if readings.plain or readings.cells.dtype != pl.String:
            return
        if kind == "number":
            self._check_currency(readings.cells, rows)
            self._check_per_cent(readings, rows)
        elif not self._given["date"]:
            for at in readings.cells.str.contains(r"^\d\d-\d\d-\d\d\b").arg_true().head(1):
                remedy = "Give --date-order dmy, mdy or ymd"
                raise self.error(readings.cells, rows, at, "could have its year first or last", remedy)

    def survey(self, batches: Iterable[Cells], kinds: Mapping[str, Kind]) -> None:
        for cells in batches:
            for column, kind in kinds.items():
                self.weigh(self.readings(cells.frame[column], kind), kind, cells.rows)

    def in_doubt(self, readings: Readings, kind: Kind) -> bool:
        return self._disagreement(readings, self._possible[kind, readings.cells.name]) is not None

    def settle(self, readings: Readings, kind: Kind, rows: pl.Series) -> pl.Series:
        """The values of a weighed column. If it is `in_doubt`, the whole file must have been weighed."""
        column = readings.cells.name
        left = self._possible[kind, column]
        if self._disagreement(readings, left) is not None:
            others = [set(possible) for (k, _), possible in self._possible.items() if k == kind]
            shared = tuple(c for c in left if all(c in possible for possible in others))
            usual = self._grid.usual_decimal
            if kind == "number" and len(shared) > 1 and usual and not readings.cells.str.contains(",").any():
                shared = (usual,)
            left = shared or left
            if (at := self._disagreement(readings, left)) is not None:
                meanings = dict.fromkeys(str(readings.values[c][at]).removesuffix(" 00:00:00") for c in left)
                remedy = "Give " + " or ".join(f"{_NOTATIONS[kind].option} {quoted(c)}" for c in left)
                raise self.error(readings.cells, rows, at, f"could be {' or '.join(meanings)}", remedy)
        if len(left) == 1:
            self.chosen[column] = left[0]
        return readings.values[left[0]].alias(column)

    def error(self, cells: pl.Series, rows: pl.Series, at: int, cause: str, remedy: str) -> InputError:
        value = quoted(as_text(cells.slice(at, 1))[0])
        return InputError(f"{value} {cause}", remedy, file=self._grid.file, row=rows[at], column=cells.name)

    def _disagreement(self, readings: Readings, conventions: Conventions) -> int | None:
        first, *others = (readings.values[convention] for convention in conventions)
        differing = [(first != other).arg_true() for other in others if other is not first]
        return min((positions[0] for positions in differing if len(positions)), default=None)

    def _check_currency(self, cells: pl.Series, rows: pl.Series) -> None:
        signs = cells.str.extract(f"({CURRENCY})")
        if signs.null_count() < len(signs):
            first = self._currency.setdefault(cells.name, signs.drop_nulls()[0])
            for at in (signs != first).arg_true().head(1):
                raise self.error(cells, rows, at, f"is not in {first} like the rows above it", "Convert it")

    def _check_per_cent(self, readings: Readings, rows: pl.Series) -> None:
        """7 among percentages may be 7% or 700%. Zero is no riddle, nor is a fraction that a workbook stores."""
        cells, size = readings.cells, readings.merged.abs()
        telling = ((size > 0) & ~(cells.str.starts_with(STORED) & (size <= 1))).arg_true()
        signed = cells.gather(telling).str.contains("%", literal=True)
        if len(signed):
            usual = self.in_per_cent.setdefault(cells.name, 2 * signed.sum() > len(signed))
            for at in telling.filter(signed != usual).head(1):
                cause = f"has {'no' if usual else 'a'} per cent sign, unlike other rows"
                raise self.error(cells, rows, at, cause, "Write the whole column one way")


def _merge(cells: pl.Series, values: dict[str, pl.Series]) -> Readings:
    merged, *others = values.values()
    for other in others:
        merged = merged.fill_null(other)
    return Readings(cells, values, merged)
