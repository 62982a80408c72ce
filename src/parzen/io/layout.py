"""Finds the table among a text file's or a sheet's records: its header and its rows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from statistics import median_high

import polars as pl

from parzen.errors import InputError
from parzen.io import limits
from parzen.io.footer import Footer
from parzen.io.grid import JOIN, STORED, Cells, Grid, is_figure, literal_name, name_key, tidy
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
    # A typed name may be a value, or a position, by mistake. A header's names are words that do not recur.
    sole = named[0] if len(named) == 1 and not all(map(is_figure, names)) else None
    top = options.header_row or (named[0] if named and not whole else _header_row(sample, file, sole))
    width = max(i for i, name in enumerate(sample[top], 1) if name)
    needed = width
    # Unnamed columns at the right count if the header has cells for them and a row uses them.
    for cells in (cells for row, cells in sample.items() if row > top):
        width = max([width, *(i for i, cell in enumerate(cells[: len(sample[top])], 1) if cell)])
    # If every row has as many cells, one to the right of the table is a note in the margin, not a shifted value.
    lengths = {len(cells) for row, cells in sample.items() if row >= top}
    ruled = lengths.pop() if len(lengths) == 1 else 0
    below = list(filter(None, sample.get(top + 1, [])))
    if width > 2 and below and not "".join(below).strip("-"):
        raise InputError("holds only dashes, like a row of units", "Delete it", file=file, row=top + 1)
    columns, copies, seen = [], {}, Counter[str]()
    for position, name in enumerate(sample[top][:width], 1):
        name = literal_name(name or f"column {position}")
        columns.append(name)
        while columns[-1] in seen:
            seen[name] += 1
            columns[-1] = f"{name} ({seen[name]})"
        seen[columns[-1]] += 1
        if columns[-1] != name:
            copies[columns[-1]] = name

    notes = [f"The header is row {top}; the text above it is skipped."] if top > min(sample) else []
    body = [(row, cells) for row, cells in sample.items() if row > top]
    footer = Footer(needed, [cells for at, (row, cells) in enumerate(body) if row == body[0][0] + at])

    def note_footer(row: int) -> None:
        grid.note(f"The notes below the table, from row {row}, are skipped.")

    def batches(wanted: Sequence[str]) -> Iterator[Cells]:
        for rows in footer.cut(_filled_rows(records, file, top, width), top, note_footer):
            yield Cells(_split(rows, file, columns, needed, ruled).select(pl.selectors.by_name(wanted)), rows["row"])

    grid = Grid(file, columns, batches, notes, copies)
    return grid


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
    typical = median_high(list(filled.values())[len(filled) // 2 :])
    rows = [row for row in sample if 2 * filled[row] > typical]  # titles are narrow
    if sample[first := min(sample)][0] == "" and len(sample[first]) == 2 == typical and first + 1 in sample:
        return first  # one named column beside a data frame's unnamed index
    top = rows[0]
    figures = {i for row in rows[len(rows) // 2 :] for i, cell in enumerate(sample[row]) if is_figure(cell)}

    def names_figures(row: int) -> bool:
        cells = [cell for i, cell in enumerate(sample[row]) if i in figures and cell]
        return bool(cells) and not any(is_figure(cell) or cell.lower() in NO_VALUE for cell in cells)

    # Export details and group names give way to a fuller row of words that has figures below it.
    fullest = filled[top]
    for row in rows[1:30]:
        if filled[row] > fullest and names_figures(row):
            top = row
        fullest = max(fullest, filled[row])
    if named in rows[:30] and (named == top or (named > top and not any(map(is_figure, sample[named])))):
        return named
    header = [cell for i, cell in enumerate(sample[top]) if i in figures and cell]
    if header and all(map(is_figure, header)) and not _is_series(list(filter(is_figure, sample[top]))):
        remedy = f"Add a row of column names, or give --header-row {top} if these are the names"
        raise InputError("the first row holds values, not column names", remedy, file=file, row=top)
    return top


def _is_series(names: list[str]) -> bool:
    """Whether the figures run in order, as positions, years and wavelengths do."""
    try:
        steps = [b - a for a, b in pairwise(map(float, names))]
    except ValueError:
        return False
    even = len(steps) > 1 and all(step and 0.8 < steps[0] / step < 1.25 for step in steps)
    return even or (len(steps) > 7 and (min(steps) > 0 or max(steps) < 0)) or names == ["0", "1"]


def _filled_rows(records: Records, file: str, top: int, width: int | None) -> Iterator[pl.DataFrame]:
    """The records below row `top` that are rows, with their numbers."""
    done, last = 0, top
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


def _split(rows: pl.DataFrame, file: str, columns: list[str], needed: int, ruled: int) -> pl.DataFrame:
    def refuse(ragged: pl.Series) -> None:
        for row, record in rows.filter(ragged).head(1).iter_rows():
            cause = f"the header has {len(columns)} cells but this row has {record.count(JOIN) + 1}"
            remedy = "Mend or delete the row, quote cells that hold the separator, or give --header-row"
            raise InputError(cause, remedy, file=file, row=row)

    lengths = rows["record"].str.count_matches(JOIN, literal=True) + 1
    refuse(lengths < needed)
    *cells, beyond = rows["record"].str.splitn(JOIN, len(columns) + 1).struct.unnest()
    refuse(beyond.str.contains(r"[^\x00\s]") & (lengths != ruled))
    return pl.DataFrame(dict(zip(columns, cells, strict=True)))
