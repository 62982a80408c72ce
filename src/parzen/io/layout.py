"""Turns a text file's or a sheet's records into a table: its column names and its rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from statistics import mode

import polars as pl

from parzen.errors import InputError, listed
from parzen.io import limits
from parzen.io.footer import Footer
from parzen.io.grid import JOIN, STORED, Cells, Expected, Grid, first_true, literal_name, tidy
from parzen.io.header import HeaderSearch
from parzen.io.options import ReadOptions
from parzen.io.sample import Row, filled_width
from parzen.io.under_header import count_units, has_row_names, refuse_doubtful_case, refuse_shifted_names

SAMPLE_ROWS = 300
_SAMPLE_CELLS = 5 * limits.COLUMNS
_KEPT_COMMENTS = 50  # of a longer block, only the last lines are looked at

Records = Callable[[], Iterator[pl.Series]]


def tabulate(records: Records, file: str, options: ReadOptions, expected: Expected, has_commas: bool = False) -> Grid:
    """`has_commas` is for text that is cut at commas, which an unquoted cell may hold too."""
    sample = _sample(records, file, options)
    if not sample or (options.header_row and options.header_row != sample[0].number):
        raise InputError("is empty", "Check the file and --header-row", file=file, row=options.header_row)
    first, is_header = HeaderSearch(sample, file, expected).start(options.header_row)
    notes = []
    if first is not sample[0]:
        what = "The header is" if is_header else "The table starts at"
        notes.append(f"{what} row {first.number}; the text above it is skipped.")

    body = [row for row in sample if row.number > first.number]
    if not is_header:
        notes.append("The file has no header, so its columns are called 'column 1', 'column 2' and so on.")
        return _grid(records, file, None, first.number - 1, [first, *body], notes)

    header = first
    if has_row_names(header, body, has_commas):
        notes.append("The header is one cell short, so the first column is taken for the rows' names.")
        body = [row.shifted() if not row.figures and len(row.cells) == len(header.cells) else row for row in body]
        header = header.shifted()
    elif options.header_row is None:
        refuse_shifted_names(header, body, file)

    n_units = count_units(header, body, expected)
    units, cases = body[:n_units], body[n_units:]
    if units:
        notes.append(_units_note(units))
    if cases:
        refuse_doubtful_case(header, cases, file)
    top = units[-1].number if units else header.number
    return _grid(records, file, _without_comment_mark(header.cells), top, cases, notes)


def _grid(records: Records, file: str, names: list[str] | None, top: int, cases: list[Row], notes: list[str]) -> Grid:
    """Of the records below row `top`, of which `cases` are the first."""
    before_any_gap = [row for at, row in enumerate(cases) if row.number == cases[0].number + at]
    header = names or [""] * mode(len(row.cells) for row in before_any_gap)
    # Unnamed columns at the right count if the header has cells for them and a row uses them.
    width = max([filled_width(header), *(filled_width(row.cells[: len(header)]) for row in cases)])
    needed = filled_width(names) if names else width
    # If every row has as many cells, one to the right of the table is a note in the margin, not a shifted value.
    is_rectangular = all(len(row.cells) == len(header) for row in cases)
    common_length = len(header) if is_rectangular else 0
    columns, copies = _column_names(header[:width])
    footer = Footer(needed, before_any_gap)

    def batches(wanted: Sequence[str]) -> Iterator[Cells]:
        for rows in footer.cut(_filled_rows(records, file, top, width), top, grid.note):
            frame = _split(rows, grid, needed, common_length)
            yield Cells(frame.select(pl.selectors.by_name(wanted)), rows["row"])

    grid = Grid(file, columns, batches, notes, copies, has_header=names is not None)
    return grid


def _units_note(units: list[Row]) -> str:
    first, last = units[0].number, units[-1].number
    where = f"Row {first} is" if first == last else f"Rows {first} to {last} are"
    cells = dict.fromkeys(cell for row in units for cell in row.cells if cell)
    return f"{where} skipped, as units or the like: {listed(list(cells), 4)}."


def _without_comment_mark(names: list[str]) -> list[str]:
    """In "# of eggs" it is part of the name."""
    first = re.sub(r"^#+ ?(?!of )(?=[^\W\d])", "", names[0])
    return names if first in names[1:] else [first, *names[1:]]


def _column_names(header: list[str]) -> tuple[list[str], dict[str, str]]:
    """A distinct name for each column; and for each name that we gave to a repeat, the name that it repeats."""
    columns = []
    copies = {}
    seen: Counter[str] = Counter()
    for position, name in enumerate(header, 1):
        name = literal_name(name or f"column {position}")
        distinct = name
        while distinct in seen:
            seen[name] += 1
            distinct = f"{name} ({seen[name]})"
        seen[distinct] += 1
        columns.append(distinct)
        if distinct != name:
            copies[distinct] = name
    return columns, copies


def _sample(records: Records, file: str, options: ReadOptions) -> list[Row]:
    """The first rows that hold anything."""
    comments: list[Row] = []
    sample: list[Row] = []
    n_cells = 0
    for rows in _filled_rows(records, file, (options.header_row or 1) - 1, None):
        for number, record in rows.iter_rows(buffer_size=SAMPLE_ROWS):
            limits.check(record.count(JOIN) + 1, limits.COLUMNS, "columns", file)
            cells = [tidy(cell).removeprefix(STORED) for cell in record.split(JOIN)]
            row = Row.of(number, cells, options.missing)
            if not sample and row.is_comment and 2 * len(row.figures) < len(cells):
                comments.append(row)
                del comments[1:-_KEPT_COMMENTS]
            elif row.n_filled:
                sample.append(row)
                n_cells += len(cells)
            if len(sample) >= SAMPLE_ROWS or n_cells > _SAMPLE_CELLS:
                return comments + sample
    return comments + sample


def _filled_rows(records: Records, file: str, top: int, width: int | None) -> Iterator[pl.DataFrame]:
    """The records below row `top` that are rows, with their numbers."""
    done = 0
    last = top
    is_row = pl.col("record").str.contains(r"[^\x00\s]")
    if width == 1:
        is_row |= pl.col("record") == ""  # written as ""
    for batch in records():
        numbers = pl.int_range(done + 1, done + len(batch) + 1, eager=True)
        rows = pl.DataFrame({"row": numbers, "record": batch}).filter(is_row, pl.col("row") > top)
        done += len(batch)
        reached = rows["row"][0] if len(rows) else done
        limits.check(reached - last, limits.EMPTY_ROWS, "empty rows in a run", file, "Delete them")
        if len(rows):
            if width == 1:  # here an empty line between values is how a missing value looks
                every = pl.int_range(last + 1, rows["row"][-1] + 1, eager=True).to_frame("row")
                rows = every.join(rows, on="row", how="left", maintain_order="left").fill_null("")
            last = rows["row"][-1]
            yield rows


def _split(rows: pl.DataFrame, grid: Grid, needed: int, common_length: int) -> pl.DataFrame:
    columns = grid.columns
    model = "the header" if grid.has_header else "the first row"

    def refuse(ragged: pl.Series) -> None:
        if (at := first_true(ragged)) is not None:
            row, record = rows.row(at)
            cause = f"{model} has {len(columns)} cells but this row has {record.count(JOIN) + 1}"
            remedy = "Mend or delete the row, quote cells that hold the separator, or give --header-row"
            raise InputError(cause, remedy, file=grid.file, row=row)

    lengths = rows["record"].str.count_matches(JOIN, literal=True) + 1
    refuse(lengths < needed)
    *cells, beyond = rows["record"].str.splitn(JOIN, len(columns) + 1).struct.unnest()
    is_longer = beyond.str.contains(r"[^\x00\s]") & (lengths != common_length)
    if is_longer.any():
        refuse(is_longer & ~beyond.str.contains(r"^\s*#[\s\x00]"))
        grid.note("Remarks to the right of the last column are skipped.")
    return pl.DataFrame(dict(zip(columns, cells, strict=True)))
