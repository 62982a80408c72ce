"""A file's cells under their column names, before any typing: what every format is reduced to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from parzen.errors import InputError, listed, quoted

# Starts the text of a number that a workbook stores as a number, so that no decimal mark is in doubt.
STORED = "\x01"

JOIN = "\0"  # a record is one row's cells joined by this; an empty line is null

COMMENT = re.compile(r'"?(?:[#%*!]+(?![#%*!\d])|//|/\*)')  # how a line of it starts
POSITIONAL = re.compile(r"column \d+")  # our name for a column that has none

_FIGURE = re.compile(r"\W*\d[\d\W]*([eET][\d\W]+|D[-+]\d+)?(Z|[AP]M)?")
_BATCH_CELLS = 1_000_000
_INVISIBLE = dict.fromkeys([0, 0x200B, 0xFEFF])


@dataclass(frozen=True)
class Cells:
    """Some rows. Columns are text, null where empty; those from Parquet keep their type."""

    frame: pl.DataFrame
    rows: pl.Series


@dataclass(frozen=True)
class Expected:
    """What is known of a table before it is read: from a model or, for one read `whole`, from what the user typed."""

    whole: bool = True
    names: Collection[str] = ()  # these are in the header
    texts: Collection[str] = ()  # those of them that are categories
    numbers: Collection[str] = ()
    levels: Collection[str] = ()  # of all the categories


@dataclass(frozen=True)
class Grid:
    file: str
    columns: list[str]
    batches: Callable[[Sequence[str]], Iterator[Cells]]  # the given columns, from the top at each call
    notes: list[str] = field(default_factory=list)
    copies: dict[str, str] = field(default_factory=dict)  # our name for a repeat -> the name it repeats
    usual_decimal: str | None = None  # the mark that the format implies when no value settles it
    typed_in: bool = True  # laid out by a person, so it may end in totals; false where a program stored it
    zones: dict[str, str] = field(default_factory=dict)  # of stored times, which the batches give in UTC
    has_header: bool = True
    stored: Callable[[int, int], pl.DataFrame] | None = None  # so many rows from a position on, in the file's own types

    def find(self, names: Iterable[str]) -> dict[str, str]:
        """The file's column for each name: the exact one, else the only one alike but for case and spaces."""
        names = list(names)
        exact = set(self.columns)
        alike = defaultdict(list)
        for column in sorted(exact - set(names)):
            alike[name_key(column)].append(column)
        found = {name: [name] if name in exact else alike.pop(name_key(name), []) for name in names}

        absent = [name for name, columns in found.items() if not columns]
        if absent:
            noun = "columns" if len(absent) > 1 else "column"
            cause = f"no {noun} named {listed(absent)}"
            remedy = "Repeat the option for each column. " if "," in absent[0] and len(names) == 1 else ""
            raise InputError(cause, f"{remedy}The file has {listed(self.columns, 20)}", file=self.file)
        for name, columns in found.items():
            if len(columns) > 1:
                raise InputError(f"could be any of {listed(columns)}", "Rename one", file=self.file, column=name)
        return {name: columns[0] for name, columns in found.items()}

    def renamed(self, names: list[str]) -> "Grid":
        old_name = dict(zip(names, self.columns, strict=True))

        def batches(wanted: Sequence[str]) -> Iterator[Cells]:
            for cells in self.batches([old_name[name] for name in wanted]):
                yield Cells(pl.DataFrame(dict(zip(wanted, cells.frame, strict=True))), cells.rows)

        zones = {name: self.zones[old] for name, old in old_name.items() if old in self.zones}
        return replace(self, columns=names, batches=batches, copies={}, zones=zones)

    def note(self, line: str) -> None:
        """Once, however often the batches are read."""
        if line not in self.notes:
            self.notes.append(line)

    def require_distinct(self, columns: Iterable[str]) -> None:
        repeated = set(columns) & set(self.copies.values())
        if repeated:
            raise InputError("several columns have this name", "Rename them", file=self.file, column=min(repeated))


def held_grid(file: str, columns: list[pl.Series]) -> Grid:
    """Of columns that a library has read whole, with their types."""
    frame = pl.DataFrame({literal_name(tidy(column.name)): column for column in columns})

    def batches(wanted: Sequence[str]) -> Iterator[Cells]:
        chosen = frame.select(pl.selectors.by_name(wanted))
        step = max(1000, _BATCH_CELLS // len(wanted))
        for start in range(0, len(chosen), step):
            part = chosen.slice(start, step)
            yield Cells(part, pl.int_range(start + 1, start + len(part) + 1, eager=True))

    return Grid(file, frame.columns, batches, usual_decimal=".", typed_in=False)


def tidy(text: str) -> str:
    """One spelling for text that looks the same: composed accents, single spaces, nothing invisible."""
    visible = text if text.isprintable() else text.translate(_INVISIBLE)
    return " ".join(unicodedata.normalize("NFC", visible).split())


def is_figure(cell: str) -> bool:
    """Whether it looks like a number, date or time."""
    return bool(_FIGURE.fullmatch(cell))


def name_key(name: str) -> str:
    """A header may be a line of comment, so a mark in front does not count."""
    key = unicodedata.normalize("NFKC", tidy(name)).casefold()
    return key.lstrip("# ") or key


def literal_name(name: str) -> str:
    """polars takes "*" and "^...$" for patterns; with a space after them they are only names."""
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """Text without the space around it, and null where none is left."""
    text = pl.col(pl.String)
    stripped = frame.with_columns(text.str.strip_chars())
    return stripped.with_columns(pl.when(text != "").then(text))


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as a spreadsheet shows them: a stored 1.0 is "1"."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Duration:
        return as_text(cells.dt.total_microseconds() / 1e6)
    return cells.cast(pl.String).str.strip_prefix(STORED)


def first_true(flags: pl.Series) -> int | None:
    places = flags.arg_true()
    return places[0] if len(places) else None


def cell_error(file: str, cells: pl.Series, rows: pl.Series, at: int, cause: str, remedy: str) -> InputError:
    value = quoted(as_text(cells.slice(at, 1))[0])
    return InputError(f"{value} {cause}", remedy, file=file, row=rows[at], column=cells.name)
