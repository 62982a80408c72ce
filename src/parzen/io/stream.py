"""Streams a file in batches of bounded size, typed as a fitted model expects."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import NamedTuple

import polars as pl

from parzen.errors import InputError, listed
from parzen.io.dates import DATETIME
from parzen.io.grid import POSITIONAL, Cells, Expected, Grid, as_text, trimmed
from parzen.io.levels import LevelMatcher
from parzen.io.marks import without_missing
from parzen.io.options import Kind, ReadOptions
from parzen.io.source import Source, open_grid
from parzen.io.stray_rows import refuse_totals
from parzen.io.values import STRAY_REMEDY, ValueReader
from parzen.tables.problems import Problems
from parzen.tables.spelling import Spelling

_DTYPES: dict[str, pl.DataType] = {"number": pl.Float64(), "date": DATETIME, "category": pl.String()}


class Whole(NamedTuple):
    """A batch with all the file's columns, untouched: as text, or in the types in which the file stores them."""

    cells: pl.DataFrame
    names: dict[str, str]  # the file's column for each expected one


@dataclass(frozen=True)
class Batch:
    file: str  # as messages name it
    frame: pl.DataFrame  # the expected columns, under the expected names and in their order
    rows: pl.Series  # each row's number in the file
    kept: pl.DataFrame  # the `keep` columns as untouched text, under the file's names
    notes: list[str]  # about the file as a whole; each comes with one batch only
    sides: dict[str, pl.Series]  # of detection limits, as in `Table`
    whole: Whole | None = None  # if it was asked for


def stream_table(
    source: Source,
    kinds: Mapping[str, Kind],
    levels: Mapping[str, Iterable[str]] | None = None,
    options: ReadOptions | None = None,
    *,
    keep: Collection[str] = (),
    unnamed: Sequence[str] = (),
    spellings: Mapping[str, Spelling] | None = None,
    orders: Sequence[Sequence[str]] = (),
    whole: bool = False,
) -> Iterator[Batch]:
    """Every row of a file, or of standard input for "-", in order. Without rows, one empty batch.

    `unnamed` are made-up names in `kinds`. Unless the file has them, they take its other columns in order.
    `spellings` are those of the training table, and settle what this file leaves open.
    `orders` are lists of names. A file without a header takes the first that has as many as it has columns.
    """
    spellings = spellings or {}
    options = options or ReadOptions()
    remembered = chain.from_iterable(spelling.missing for spelling in spellings.values())
    options = replace(options, missing=tuple(dict.fromkeys([*options.missing, *remembered])))
    known = {name: list((levels or {}).get(name, ())) for name, kind in kinds.items() if kind == "category"}
    numbers = [name for name in kinds if name not in known]
    expected = Expected(False, list(kinds), list(known), numbers, set(chain.from_iterable(known.values())))

    with open_grid(source, options, expected) as opened:
        grid = _lined_up(opened, list(kinds), orders)
        columns = _matched(grid, list(kinds), unnamed, keep)
        kept = list(dict.fromkeys(grid.find([name])[name] for name in keep))
        grid.require_distinct([*columns.values(), *kept])
        fitted = {columns[name]: spelling for name, spelling in spellings.items() if name in columns}
        valued = {columns[name]: kind for name, kind in kinds.items() if kind != "category"}
        values = _Values(grid, options, ValueReader(grid, options, fitted), valued)
        matchers = {name: LevelMatcher(known[name], options.not_missing) for name in known}

        n_rows = 0
        n_notes_given = 0
        wanted = list(dict.fromkeys([*columns.values(), *kept]))
        batches = _checked(grid, grid.columns if whole and grid.stored is None else wanted, expected.levels)
        for cells, is_last in batches:
            found = values.read(cells)
            if values.problems.by_column:
                for later, _ in batches:  # other columns may go wrong further down
                    values.read(later)
                values.problems.raise_any()
            if is_last:
                grid.notes.extend(values.reader.marks.notes())

            typed, sides = {}, {}
            for name, column in columns.items():
                if name in matchers:
                    text = without_missing(cells.frame[column].to_frame(), options.missing).to_series()
                    typed[name] = matchers[name](text)
                else:
                    typed[name], own_sides = found[column]
                    if own_sides is not None:
                        sides[name] = own_sides

            untouched = {column: as_text(cells.frame[column]).replace("", None) for column in kept}
            new_notes = grid.notes[n_notes_given:]
            batch = Batch(grid.file, pl.DataFrame(typed), cells.rows, pl.DataFrame(untouched), new_notes, sides)
            yield replace(batch, whole=Whole(_untouched(grid, cells.frame, n_rows), columns)) if whole else batch
            n_rows += len(cells.rows)
            n_notes_given = len(grid.notes)
        if not n_rows:
            frame = pl.DataFrame(schema={name: _DTYPES[kind] for name, kind in kinds.items()})
            untyped = pl.DataFrame(schema=dict.fromkeys(kept, pl.String))
            batch = Batch(grid.file, frame, pl.Series(dtype=pl.Int64), untyped, grid.notes, {})
            no_cells = pl.DataFrame(schema=dict.fromkeys(grid.columns, pl.String))
            yield replace(batch, whole=Whole(_untouched(grid, no_cells, 0), columns)) if whole else batch


def _untouched(grid: Grid, cells: pl.DataFrame, first: int) -> pl.DataFrame:
    if grid.stored is not None:
        return grid.stored(first, len(cells))
    return cells.with_columns(as_text(each).replace("", None) for each in cells if each.dtype == pl.String)


@dataclass
class _Values:
    """Reads a file's numbers and dates, batch by batch."""

    grid: Grid
    options: ReadOptions
    reader: ValueReader
    kinds: Mapping[str, Kind]
    problems: Problems = field(default_factory=Problems)
    is_surveyed: bool = False

    def read(self, cells: Cells) -> dict[str, tuple[pl.Series, pl.Series | None]]:
        """Each column's values and the sides of its limits, unless it has a problem."""
        found = {}
        for column in self._cleaned(cells).frame:
            if column.name not in self.problems.by_column:
                with self.problems.of(column.name):
                    found[column.name] = self._column(column, cells.rows)
        return found

    def _column(self, cells: pl.Series, rows: pl.Series) -> tuple[pl.Series, pl.Series | None]:
        kind = self.kinds[cells.name]
        readings = self.reader.readings(cells, kind)
        strays = readings.strays()
        if len(strays):
            remedy = STRAY_REMEDY + (", or format the column as dates" if kind == "date" else "")
            raise self.reader.error(cells, rows, strays[0], f"is not a {kind}, as the model needs", remedy)
        self.reader.weigh(readings, kind, rows)
        if not self.is_surveyed and self.reader.in_doubt(readings, kind):
            self.is_surveyed = True
            self.reader.survey(map(self._cleaned, self.grid.batches(list(self.kinds))), self.kinds, self.problems)
        return self.reader.settle(readings, kind, rows), readings.sides

    def _cleaned(self, cells: Cells) -> Cells:
        selected = cells.frame.select(pl.selectors.by_name(self.kinds))
        return Cells(trimmed(without_missing(selected, self.options.missing)), cells.rows)


def _lined_up(grid: Grid, names: list[str], orders: Sequence[Sequence[str]]) -> Grid:
    """Under the training file's names, where either file has no header."""
    lacks_positions = all(map(POSITIONAL.fullmatch, names)) and set(names).isdisjoint(grid.columns)
    possible = [list(order) for order in orders if set(names) <= set(order)]
    if not possible or (grid.has_header and not lacks_positions):
        return grid
    order = next((order for order in possible if len(order) == len(grid.columns)), None)
    if order is None and not grid.has_header:
        cause = f"has no header, and {len(grid.columns):,} columns where training had {len(possible[0]):,}"
        raise InputError(cause, f"Add a row of names, among them {listed(names)}", file=grid.file)
    if order is None or order == grid.columns:
        return grid
    grid.note(f"The columns are taken in the order of training, as {listed(order)}.")
    if grid.has_header:  # the others keep their own names, for `keep`
        order = [name if name in names else own for name, own in zip(order, grid.columns, strict=True)]
    return grid.renamed(order)


def _matched(grid: Grid, names: list[str], unnamed: Sequence[str], keep: Collection[str]) -> dict[str, str]:
    """The file's column for each name."""
    if set(unnamed) <= set(grid.columns):
        return grid.find(names)
    columns = grid.find(name for name in names if name not in unnamed)
    spare = [column for column in grid.columns if column not in columns.values()]
    if len(spare) > len(unnamed):
        kept = [grid.find([name])[name] for name in keep]
        spare = [column for column in spare if column not in kept]
    if len(spare) != len(unnamed):
        cause = f"has {len(spare):,} columns to read, and the model has {len(unnamed):,}, without names"
        raise InputError(cause, f"Remove any others, or name them {listed(list(unnamed))}", file=grid.file)
    columns |= dict(zip(unnamed, spare, strict=True))
    grid.notes.append(f"The model has no column names, so these are taken in order: {listed(spare)}.")
    return {name: columns[name] for name in names}


def _checked(grid: Grid, wanted: list[str], levels: Collection[str]) -> Iterator[tuple[Cells, bool]]:
    """The batches, each held back until it is known whether it is the last, which may end in totals."""
    batches = grid.batches(grid.columns if grid.typed_in else wanted)
    with_following = pairwise(chain(batches, [None]))
    for number, (cells, following) in enumerate(with_following):
        if cells is not None:
            if grid.typed_in:
                refuse_totals(cells, grid.file, levels, is_top=number == 0, is_foot=following is None)
            yield cells, following is None
