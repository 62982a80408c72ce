"""Streams a file in batches of bounded size, typed as a fitted model expects."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import polars as pl

from parzen.errors import InputError, listed
from parzen.io.dates import DATETIME
from parzen.io.grid import Cells, Grid, as_text, trimmed
from parzen.io.levels import LevelMatcher
from parzen.io.options import Kind, ReadOptions
from parzen.io.source import Source, open_grid
from parzen.io.stray_rows import refuse_totals
from parzen.io.values import ValueReader
from parzen.tables.spelling import Spelling

_DTYPES: dict[str, pl.DataType] = {"number": pl.Float64(), "date": DATETIME, "category": pl.String()}


@dataclass(frozen=True)
class Batch:
    file: str  # as messages name it
    frame: pl.DataFrame  # the expected columns, under the expected names and in their order
    rows: pl.Series  # each row's number in the file
    kept: pl.DataFrame  # the `keep` columns as untouched text, under the file's names
    notes: list[str]  # about the file as a whole; each comes with one batch only


def stream_table(
    source: Source,
    kinds: Mapping[str, Kind],
    levels: Mapping[str, Iterable[str]] | None = None,
    options: ReadOptions | None = None,
    *,
    keep: Collection[str] = (),
    unnamed: Sequence[str] = (),
    spellings: Mapping[str, Spelling] | None = None,
) -> Iterator[Batch]:
    """Every row of a file, or of standard input for "-", in order. Without rows, one empty batch.

    `unnamed` are made-up names in `kinds`. Unless the file has them, they take its other columns in order.
    `spellings` are those of the training table, and settle what this file leaves open.
    """
    options = options or ReadOptions()
    levels = levels or {}
    known = {name: list(levels.get(name, ())) for name, kind in kinds.items() if kind == "category"}
    matchers = {name: LevelMatcher(known[name], options.not_missing) for name in known}
    with open_grid(source, options, whole=False, names=list(kinds)) as grid:
        kept = list(dict.fromkeys(grid.find([name])[name] for name in keep))
        columns = _matched(grid, list(kinds), unnamed, kept)
        grid.require_distinct([*columns.values(), *kept])
        valued = {columns[name]: kind for name, kind in kinds.items() if kind != "category"}
        fitted = {columns[name]: spelling for name, spelling in (spellings or {}).items() if name in columns}
        reader = ValueReader(grid, options, fitted)
        surveyed = False

        def values(cells: pl.Series, kind: Kind, rows: pl.Series) -> pl.Series:
            nonlocal surveyed
            readings = reader.readings(cells, kind)
            strays = readings.strays()
            if len(strays):
                remedy = "Correct or clear the cell" + (", or format the column as dates" if kind == "date" else "")
                raise reader.error(cells, rows, strays[0], f"is not a {kind}, as the model needs", remedy)
            reader.weigh(readings, kind, rows)
            if not surveyed and reader.in_doubt(readings, kind):
                batches = grid.batches(list(valued))
                trimmed_batches = (Cells(trimmed(batch.frame), batch.rows) for batch in batches)
                reader.survey(trimmed_batches, valued)
                surveyed = True
            return reader.settle(readings, kind, rows)

        empty = True
        n_notes_given = 0
        every_level = list(chain.from_iterable(known.values()))
        wanted = list(dict.fromkeys([*columns.values(), *kept]))
        for cells in _checked(grid, wanted, every_level):
            selected = cells.frame.select(pl.selectors.by_name(columns.values()))
            text = trimmed(selected)
            typed = {}
            for name, column in columns.items():
                if name in matchers:
                    typed[name] = matchers[name](cells.frame[column])
                else:
                    typed[name] = values(text[column], kinds[name], cells.rows)

            untouched = {column: as_text(cells.frame[column]).replace("", None) for column in kept}
            new_notes = grid.notes[n_notes_given:]
            yield Batch(grid.file, pl.DataFrame(typed), cells.rows, pl.DataFrame(untouched), new_notes)
            empty = False
            n_notes_given = len(grid.notes)
        if empty:
            frame = pl.DataFrame(schema={name: _DTYPES[kind] for name, kind in kinds.items()})
            untyped = pl.DataFrame(schema=dict.fromkeys(kept, pl.String))
            yield Batch(grid.file, frame, pl.Series(dtype=pl.Int64), untyped, grid.notes)


def _matched(grid: Grid, names: list[str], unnamed: Sequence[str], kept: list[str]) -> dict[str, str]:
    """The file's column for each name."""
    if set(unnamed) <= set(grid.columns):
        return grid.find(names)
    columns = grid.find(name for name in names if name not in unnamed)
    spare = [column for column in grid.columns if column not in columns.values()]
    if len(spare) > len(unnamed):
        spare = [column for column in spare if column not in kept]
    if len(spare) != len(unnamed):
        cause = f"has {len(spare):,} columns to read, and the model has {len(unnamed):,}, without names"
        raise InputError(cause, f"Remove any others, or name them {listed(list(unnamed))}", file=grid.file)
    columns |= dict(zip(unnamed, spare, strict=True))
    grid.notes.append(f"The model has no column names, so these are taken in order: {listed(spare)}.")
    return {name: columns[name] for name in names}


def _checked(grid: Grid, wanted: list[str], levels: list[str]) -> Iterator[Cells]:
    """The batches, each held back until it is known whether it is the last, which may end in totals."""
    batches = grid.batches(grid.columns if grid.typed_in else wanted)
    with_following = pairwise(chain(batches, [None]))
    for number, (cells, following) in enumerate(with_following):
        if cells is not None:
            if grid.typed_in:
                refuse_totals(cells, grid.file, levels, is_top=number == 0, is_foot=following is None)
            yield cells
