"""Finds the table among a text file's or a sheet's records: its header and its rows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from statistics import median_high

import polars as pl

from parzen.errors import InputError
from parzen.io import limits
from parzen.io.footer import Footer
from parzen.io.grid import JOIN, STORED, Cells, Grid, first_true, is_figure, literal_name, name_key, tidy
from parzen.io.missing import NO_VALUE
from parzen.io.options import ReadOptions

SAMPLE_ROWS = 200

Records = Callable[[], Iterator[pl.Series]]


def tabulate(records: Records, file: str, options: ReadOptions, names: Collection[str], whole: bool) -> Grid:
    """`names` are in the header: a model's columns, or for a table read `whole`, the few that the user typed."""
    sample = _sample(records, file, options.header_row or 1)
    if not sample or (options.header_row and options.header_row not in sample):
        raise InputError("is empty", "Check the file and --header-row", file=file, row=options.header_row)

    keys = set(map(name_key, names))
    named = [row for row, cells in sample.items() if keys and keys <= set(map(name_key, cells))]
    if options.header_row:
        top = options.header_row
    elif named and not whole:
        top = named[0]
    else:
        # A typed name may be a value, or a position, by mistake. A header's names are words that do not recur.
        sole = named[0] if len(named) == 1 and not all(map(is_figure, names)) else None
        top = _header_row(sample, file, sole)
    header = sample[top]
    body = {row: cells for row, cells in sample.items() if row > top}

    needed = _filled_width(header)
    # Unnamed columns at the right count if the header has cells for them and a row uses them.
    body_widths = [_filled_width(cells[: len(header)]) for cells in body.values()]
    width = max([needed, *body_widths])
    # If every row has as many cells, one to the right of the table is a note in the margin, not a shifted value.
    is_rectangular = all(len(cells) == len(header) for cells in body.values())
    common_length = len(header) if is_rectangular else 0

    below = "".join(body.get(top + 1, []))
    if width > 2 and below and not below.strip("-"):
        raise InputError("holds only dashes, like a row of units", "Delete it", file=file, row=top + 1)
    columns, copies = _column_names(header[:width])

    notes = [f"The header is row {top}; the text above it is skipped."] if top > min(sample) else []
    first_row = min(body, default=0)
    before_any_gap = [cells for at, (row, cells) in enumerate(body.items()) if row == first_row + at]
    footer = Footer(needed, before_any_gap)

    def note_footer(row: int) -> None:
        grid.note(f"The notes below the table, from row {row}, are skipped.")

    def batches(wanted: Sequence[str]) -> Iterator[Cells]:
        for rows in footer.cut(_filled_rows(records, file, top, width), top, note_footer):
            frame = _split(rows, file, columns, needed, common_length)
            yield Cells(frame.select(pl.selectors.by_name(wanted)), rows["row"])

    grid = Grid(file, columns, batches, notes, copies)
    return grid


def _filled_width(cells: list[str]) -> int:
    """Up to the last cell that holds anything."""
    return max((position for position, cell in enumerate(cells, 1) if cell), default=0)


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


def _sample(records: Records, file: str, first: int) -> dict[int, list[str]]:
    """The first rows that hold anything, by row number."""
    sample: dict[int, list[str]] = {}
    for rows in _filled_rows(records, file, first - 1, None):
        for row, record in rows.head(SAMPLE_ROWS - len(sample)).iter_rows():
            limits.check(record.count(JOIN) + 1, limits.COLUMNS, "columns", file)
            sample[row] = [tidy(cell).removeprefix(STORED) for cell in record.split(JOIN)]
            if not any(sample[row]):
                del sample[row]
            if sum(map(len, sample.values())) > 10 * limits.COLUMNS:
                return sample
        if len(sample) >= SAMPLE_ROWS:
            break
    return sample


def _header_row(sample: dict[int, list[str]], file: str, named: int | None) -> int:
    """`named` is the only row that has the names which the user typed."""
    filled = {row: sum(map(bool, cells)) for row, cells in sample.items()}
    lower_half = list(filled.values())[len(filled) // 2 :]
    typical = median_high(lower_half)
    rows = [row for row in sample if 2 * filled[row] > typical]  # titles are narrow

    first = min(sample)
    if sample[first][0] == "" and len(sample[first]) == 2 == typical and first + 1 in sample:
        return first  # one named column beside a data frame's unnamed index

    figure_columns: set[int] = set()
    for row in rows[len(rows) // 2 :]:
        figure_columns.update(at for at, cell in enumerate(sample[row]) if is_figure(cell))

    def above_figures(row: int) -> list[str]:
        return [cell for at, cell in enumerate(sample[row]) if at in figure_columns and cell]

    def names_figures(row: int) -> bool:
        cells = above_figures(row)
        return bool(cells) and not any(is_figure(cell) or cell.lower() in NO_VALUE for cell in cells)

    # Export details and group names give way to a fuller row of words that has figures below it.
    top = rows[0]
    fullest = filled[top]
    for row in rows[1:30]:
        if filled[row] > fullest and names_figures(row):
            top = row
        fullest = max(fullest, filled[row])
    if named in rows[:30] and (named == top or (named > top and not any(map(is_figure, sample[named])))):
        return named

    header = above_figures(top)
    figures = [cell for cell in sample[top] if is_figure(cell)]
    if header and all(map(is_figure, header)) and not _is_series(figures):
        remedy = f"Add a row of column names, or give --header-row {top} if these are the names"
        raise InputError("the first row holds values, not column names", remedy, file=file, row=top)
    return top


def _is_series(names: list[str]) -> bool:
    """Whether the figures run in order, as positions, years and wavelengths do."""
    try:
        steps = [b - a for a, b in pairwise(map(float, names))]
    except ValueError:
        return False
    is_even = len(steps) > 1 and all(step and 0.8 < steps[0] / step < 1.25 for step in steps)
    is_monotonic = len(steps) > 7 and (min(steps) > 0 or max(steps) < 0)
    return is_even or is_monotonic or names == ["0", "1"]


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


def _split(rows: pl.DataFrame, file: str, columns: list[str], needed: int, common_length: int) -> pl.DataFrame:
    def refuse(ragged: pl.Series) -> None:
        if (at := first_true(ragged)) is not None:
            row, record = rows.row(at)
            cause = f"the header has {len(columns)} cells but this row has {record.count(JOIN) + 1}"
            remedy = "Mend or delete the row, quote cells that hold the separator, or give --header-row"
            raise InputError(cause, remedy, file=file, row=row)

    lengths = rows["record"].str.count_matches(JOIN, literal=True) + 1
    refuse(lengths < needed)
    *cells, beyond = rows["record"].str.splitn(JOIN, len(columns) + 1).struct.unnest()
    refuse(beyond.str.contains(r"[^\x00\s]") & (lengths != common_length))
    return pl.DataFrame(dict(zip(columns, cells, strict=True)))
