"""Turns columns into numbers and dates, settling the decimal mark and the date order from the whole file.

A column is read under each convention. One that fails on a cell which another can read is ruled out
for that column. If those left give the same values, nothing needs choosing. If not, the rest of the column
decides, then the other columns, then the model; so a value never depends on its batch.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from parzen.errors import InputError, quoted
from parzen.io.dates import clock_of, in_either_century, plain_dates, read_dates, zone_of
from parzen.io.grid import Cells, Grid, as_text, cell_error, first_true
from parzen.io.marks import Marks, are_gap_words, sides_of
from parzen.io.numbers import plain_numbers, read_numbers
from parzen.io.options import CONVENTION_NAMES, DATE_ORDERS, DECIMAL_MARKS, Kind, ReadOptions
from parzen.io.units import ColumnUnit
from parzen.tables.problems import Problems
from parzen.tables.spelling import Clock, Spelling, check_clocks

STRAY_REMEDY = "Correct or clear the cell, or give --missing if it means a gap"

Conventions = tuple[str, ...]


@dataclass(frozen=True)
class _Notation:
    option: str
    conventions: Conventions
    shortcut: Callable[[pl.Series, Conventions], tuple[pl.Series, Conventions] | None]
    read: Callable[..., pl.Series]


_NOTATIONS = {
    "number": _Notation("--decimal", DECIMAL_MARKS, plain_numbers, read_numbers),
    "date": _Notation("--date-order", DATE_ORDERS, plain_dates, read_dates),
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
        return unread.filter(~are_gap_words(as_text(self.cells.gather(unread))))

    @cached_property
    def sides(self) -> pl.Series | None:
        """Of its detection limits, if it has any."""
        return None if self.plain else sides_of(self.cells, self.merged)


class ValueReader:
    """Reads the trimmed columns of one file, remembering what each has ruled out."""

    def __init__(self, grid: Grid, options: ReadOptions, fitted: Mapping[str, Spelling] | None = None) -> None:
        """`fitted` is a model's spelling of the file's columns."""
        self._grid, self._options, self._fitted = grid, options, fitted or {}
        self._given = {"number": options.decimal, "date": options.date_order}
        self._possible: dict[tuple[str, str], Conventions] = {}
        self._shared: dict[str, set[str]] = {}  # by kind: the conventions that every column allows
        self._units: dict[str, ColumnUnit] = {}
        self._clocks: dict[str, Clock] = {}
        self._zones: dict[str, str] = {}
        self.chosen: dict[str, str] = {}  # the convention of each column where it made a difference
        self.marks = Marks()

    def readings(self, cells: pl.Series, kind: Kind) -> Readings:
        notation, given = _NOTATIONS[kind], self._given[kind]
        every = (given,) if given else notation.conventions
        possible = self._possible.get((kind, cells.name), every)
        shortcut = notation.shortcut(cells, possible)
        if shortcut is not None:
            values, conventions = shortcut
            return Readings(cells, dict.fromkeys(conventions, values), values, plain=True)

        read = partial(notation.read, last_year=self._last_year(cells.name)) if kind == "date" else notation.read
        readings = _merge(cells, {convention: read(cells, convention) for convention in possible})
        if len(possible) < len(every) and len(readings.strays()):  # to tell a conflict from a stray
            return _merge(cells, {convention: read(cells, convention) for convention in every})
        return readings

    def weigh(self, readings: Readings, kind: Kind, rows: pl.Series) -> None:
        """Rule out the conventions that this part of the column contradicts."""
        column, values = readings.cells.name, readings.values
        possible = [c for c in self._possible.get((kind, column), values) if c in values]
        left = tuple(c for c in possible if values[c].null_count() == readings.merged.null_count())
        if not left:
            is_readable = readings.merged.is_not_null()
            first_failures = [(values[c].is_null() & is_readable).arg_true()[0] for c in possible]
            at = max(first_failures)
            style = "decimal mark" if kind == "number" else "order of day and month"
            cause = f"has another {style} than the rows above it"
            raise self.error(readings.cells, rows, at, cause, "Write the whole column one way")
        self._possible[kind, column] = left
        self._shared[kind] = self._shared.get(kind, set(left)) & set(left)
        if kind == "number":
            self._unit(column).weigh(readings.cells, values[left[0]], rows, readings.plain)

    def survey(self, batches: Iterable[Cells], kinds: Mapping[str, Kind], problems: Problems) -> None:
        for cells in batches:
            for column, kind in kinds.items():
                with problems.of(column):
                    readings = self.readings(cells.frame[column], kind)
                    self.weigh(readings, kind, cells.rows)
                    if kind == "number":
                        convention = self._possible[kind, column][0]
                        self._unit(column).tally(readings.values[convention])

    def in_doubt(self, readings: Readings, kind: Kind) -> bool:
        column = readings.cells.name
        if kind == "number" and self._unit(column).is_unlike_the_model(readings.merged):
            return True
        return _disagreement(readings, self._possible[kind, column]) is not None

    def settle(self, readings: Readings, kind: Kind, rows: pl.Series) -> pl.Series:
        """The values of a weighed column. If it is `in_doubt`, the whole file must have been weighed."""
        cells = readings.cells
        left = self._possible[kind, cells.name]
        if _disagreement(readings, left) is not None:
            left = self._in_the_file(kind, cells.name)
        if (at := _disagreement(readings, left)) is not None:
            left = (self._presumed(readings, kind, left, rows, at),)
        if len(left) == 1:
            self.chosen[cells.name] = left[0]
        values = readings.values[left[0]].alias(cells.name)
        if not readings.plain:
            self.marks.add(cells, values, has_limits=readings.sides is not None)
        if kind == "number":
            return self._unit(cells.name).converted(cells, values, rows)

        clock = clock_of(cells, self._grid.zones.get(cells.name))
        self._clocks[cells.name] = clock
        if clock == "zoned" and cells.name not in self._zones:
            self._zones[cells.name] = self._grid.zones.get(cells.name) or zone_of(cells)
        if cells.name in self._fitted:
            check_clocks(self._fitted[cells.name].clock, clock, cells.name, self._grid.file)
        is_open = not readings.plain and self._last_year(cells.name) is None
        if is_open and (at := first_true(in_either_century(cells, values))) is not None:
            cause = f"could be in {values[at].year - 100} or {values[at].year}"
            raise self.error(cells, rows, at, cause, "Give --last-year, the latest year that is meant")
        return values

    def spelling(self, values: pl.Series, kind: Kind) -> Spelling:
        """Of a settled column of a whole file."""
        column = values.name
        left = self._in_the_file(kind, column)
        convention = self.chosen.get(column, left[0] if len(left) == 1 else "")
        if kind == "date":
            clock, zone = self._clocks[column], self._zones.get(column, "")
            return Spelling(column, convention, last_year=self._options.last_year, clock=clock, zone=zone)
        sizes = np.abs(values.to_numpy())
        sizes = sizes[sizes > 0]
        smallest = float(sizes.min()) if len(sizes) else 0.0
        largest = float(sizes.max()) if len(sizes) else 0.0
        return Spelling(column, convention, self._unit(column).unit, smallest, largest)

    def error(self, cells: pl.Series, rows: pl.Series, at: int, cause: str, remedy: str) -> InputError:
        return cell_error(self._grid.file, cells, rows, at, cause, remedy)

    def _unit(self, column: str) -> ColumnUnit:
        return self._units.setdefault(column, ColumnUnit(self._grid.file, self._fitted.get(column)))

    def _last_year(self, column: str) -> int | None:
        return self._options.last_year or self._fitted.get(column, Spelling(column)).last_year

    def _in_the_file(self, kind: Kind, column: str) -> Conventions:
        """The column's conventions that the other columns allow too; all of them, if those disagree."""
        left = self._possible[kind, column]
        return tuple(c for c in left if c in self._shared[kind]) or left

    def _presumed(self, readings: Readings, kind: Kind, left: Conventions, rows: pl.Series, at: int) -> str:
        """For a file without evidence: the model's convention, or else the format's. The cell `at` needs one."""
        cells = readings.cells
        fitted = self._fitted.get(cells.name)
        presumed = fitted.convention if fitted else None
        if not presumed and kind == "number" and self._shared[kind] and not cells.str.contains(",").any():
            presumed = self._grid.usual_decimal
        if presumed == "mdy" and cells.str.contains(r"^[0-9]+\.").any():
            presumed = None  # 02.11.2023 does not come from where the month is first
        if fitted and kind == "number" and presumed in left:
            fits = {c: readings.values[c].abs().is_between(*fitted.plausible_sizes) for c in left}
            (other,) = set(left) - {presumed}
            if (conflict := first_true(fits[other] & ~fits[presumed])) is not None:
                presumed, at = None, conflict
        if presumed in left:
            if presumed in CONVENTION_NAMES:
                self._grid.note(f"Column {quoted(cells.name)} is read as in training: {CONVENTION_NAMES[presumed]}.")
            return presumed
        meanings = dict.fromkeys(str(readings.values[c][at]).removesuffix(" 00:00:00") for c in left)
        options = [f"{_NOTATIONS[kind].option} {quoted(c)}" for c in left]
        remedy = "Give " + " or ".join(options)
        raise self.error(cells, rows, at, f"could be {' or '.join(meanings)}", remedy)


def _disagreement(readings: Readings, conventions: Conventions) -> int | None:
    first, *others = (readings.values[convention] for convention in conventions)
    differing = [(first != other).arg_true() for other in others if other is not first]
    return min((positions[0] for positions in differing if len(positions)), default=None)


def _merge(cells: pl.Series, values: dict[str, pl.Series]) -> Readings:
    merged, *others = values.values()
    for other in others:
        merged = merged.fill_null(other)
    return Readings(cells, values, merged)
