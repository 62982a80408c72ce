"""Reads a whole training table and decides the kind of each column."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import polars as pl

from parzen.errors import InputError, listed
from parzen.io import limits
from parzen.io.grid import POSITIONAL, Cells, Expected, Grid, as_text, first_true, trimmed
from parzen.io.levels import learn_levels
from parzen.io.marks import without_missing
from parzen.io.options import CONVENTION_NAMES, Kind, ReadOptions
from parzen.io.source import Source, open_grid
from parzen.io.stray_rows import END_ROWS, refuse_second_header, refuse_sums, refuse_totals
from parzen.io.values import STRAY_REMEDY, Readings, ValueReader
from parzen.tables.missing import NO_VALUE
from parzen.tables.problems import Problems
from parzen.tables.spelling import CLOCK, PER_CENT, Spelling

FEW_LEVELS = 12

_WITH_UNIT = r"^[-+]?[0-9](?:[0-9.,]|\s[0-9])*\s?([\p{L}°][^\s0-9]{0,5}|\p{L}*/?[cdk]?m[23])$"
_UNITS = {PER_CENT: "per cent, so 7% is 0.07", CLOCK: "a time, in seconds"}


@dataclass(frozen=True)
class Table:
    file: str  # as messages name it
    frame: pl.DataFrame  # Float64, Datetime and String columns; null is missing
    rows: pl.Series  # each row's number in the file
    kinds: dict[str, Kind]
    names: dict[str, str]  # the file's column for each name that the caller gave
    column_notes: dict[str, str]  # how each of the file's columns was read, or why it was left out
    notes: list[str]  # about the file as a whole
    spellings: dict[str, Spelling]  # of the numbers and dates, and with `missing` of every column
    sides: dict[str, pl.Series]  # by column with detection limits: -1 below the frame's value, 1 above, or null


def read_table(
    source: Source,
    options: ReadOptions | None = None,
    *,
    ignore: Collection[str] = (),
    categorical: Collection[str] = (),
    numbers: Collection[str] = (),
    labels: Collection[str] = (),
    required: Collection[str] = (),
) -> Table:
    """Read a file, or standard input for "-".

    Columns in `ignore` are never typed. `categorical` and `labels` stay text and `numbers` must be numbers.
    Those in `required`, such as a target of unknown kind, are typed by their values, except that just
    two stay text. Like `labels` and `numbers`, they must exist and hold something.
    """
    options = options or ReadOptions()
    named = [*ignore, *categorical, *numbers, *labels, *required]
    expected = Expected(whole=True, names=named, texts=[*categorical, *labels], numbers=numbers)
    with open_grid(source, options, expected) as grid:
        names = {name: grid.find([name])[name] for name in named}
        ignored = {names[name] for name in ignore}
        texts = {names[name] for name in (*categorical, *labels)}
        numeric = {names[name] for name in numbers}
        needed = {names[name] for name in (*numbers, *labels, *required)}
        conflicts = (ignored & needed) | (texts & numeric)
        if conflicts:
            raise InputError("is given two roles that conflict", "Choose one", file=grid.file, column=min(conflicts))
        ignored |= {copy for copy, name in grid.copies.items() if name in ignored}
        cells = _all_cells(grid, ignored, options.missing)

    reader = ValueReader(grid, options)
    problems = Problems()
    notes = dict.fromkeys(grid.columns, "ignored")
    guesses: dict[str, tuple[Kind, Readings | None]] = {}
    of_unknown_kind = {names[given] for given in required} - numeric
    for column in cells.frame:
        name = column.name
        with problems.of(name):
            if _is_empty(column, name in texts or bool(options.not_missing)):
                if name in needed:
                    raise InputError("has no values", "Fill it in, or name another", file=grid.file, column=name)
                notes[name] = "left out: no values"
            elif grid.has_header and name not in names.values() and (reason := _why_no_feature(column)):
                notes[name] = f"left out: {reason}"
            elif name in texts:
                guesses[name] = "category", None
            elif name in of_unknown_kind:
                guesses[name] = _guess_target(reader, column, cells.rows, options)
            else:
                guesses[name] = _guess(reader, column, cells.rows, name in numeric)

    typed, spellings, sides = [], {}, {}
    for name, (kind, readings) in guesses.items():
        with problems.of(name):
            if readings is None:
                if name in needed:
                    _refuse_too_many_labels(cells.frame[name], grid.file)
                values, remarks = learn_levels(cells.frame[name], options.not_missing)
                count = values.drop_nulls().n_unique()
                remarks.insert(0, f"{count:,} level" + ("s" if count != 1 else ""))
            else:
                values = reader.settle(readings, kind, cells.rows)
                remarks = [remark for key, remark in CONVENTION_NAMES.items() if reader.chosen.get(name) == key]
                spellings[name] = reader.spelling(values, kind)
                remarks += [remark for unit, remark in _UNITS.items() if spellings[name].unit == unit]
                if readings.sides is not None:
                    sides[name] = readings.sides
                    remarks.append(f"{readings.sides.count():,} beyond a limit")
            if options.missing:
                spellings[name] = replace(spellings.get(name, Spelling(name)), missing=options.missing)
            if values.has_nulls():
                remarks.append(f"{values.null_count():,} missing")
            notes[name] = "; ".join([kind, *remarks])
            typed.append(values)
    problems.raise_any()

    kinds = {name: kind for name, (kind, _) in guesses.items()}
    frame = pl.DataFrame({values.name: values for values in typed})
    if grid.typed_in:
        refuse_sums(Cells(frame, cells.rows), grid.file)
    return Table(grid.file, frame, cells.rows, kinds, names, notes, grid.notes + reader.marks.notes(), spellings, sides)


def _why_no_feature(column: pl.Series) -> str | None:
    """For a column that the header does not name."""
    if column.name == "column 1" and _is_index(column):
        return "row numbers without a name"
    if POSITIONAL.fullmatch(column.name) and _is_sparse(column):
        return "no name, and few values"
    return None


def _guess_target(
    reader: ValueReader, column: pl.Series, rows: pl.Series, options: ReadOptions
) -> tuple[Kind, Readings | None]:
    kind, readings = _guess(reader, column, rows, numeric=False)
    if readings is not None and (_is_two_labels(readings, options) or _has_only_limits(readings)):
        return "category", None
    if readings is not None and kind == "number":
        _refuse_padded_amounts(reader, readings.cells, rows)
    return kind, readings


def _refuse_too_many_labels(column: pl.Series, file: str) -> None:
    count = column.n_unique()
    if count > limits.LABEL_SPELLINGS:
        cause = f"has {count:,} different values, far too many for classes"
        raise InputError(cause, "If it is an amount, give --task regress", file=file, column=column.name)


def _refuse_padded_amounts(reader: ValueReader, target: pl.Series, rows: pl.Series) -> None:
    is_padded = as_text(target).str.contains(r"^0[0-9]+[.,][0-9]")
    if (at := first_true(is_padded)) is not None:
        raise reader.error(target, rows, at, "could be a code or an amount", "Give --task classify or --task regress")


def _all_cells(grid: Grid, ignored: set[str], missing: Collection[str]) -> Cells:
    wanted = [column for column in grid.columns if column not in ignored]
    if not wanted:
        raise InputError("every column is ignored", file=grid.file)
    grid.require_distinct(wanted)
    batches = list(grid.batches(grid.columns if grid.typed_in else wanted))
    if not batches:
        raise InputError("has column names but no rows", file=grid.file)
    frame = pl.concat(batch.frame for batch in batches)
    rows = pl.concat(batch.rows for batch in batches)
    cells = Cells(frame, rows)
    if grid.typed_in:
        refuse_second_header(cells, grid.file)
        refuse_totals(cells, grid.file)
    selected = frame.select(pl.selectors.by_name(wanted))
    return Cells(trimmed(without_missing(selected, missing)), rows.rechunk())


def _is_empty(column: pl.Series, words_count: bool) -> bool:
    def absent(cells: Iterable[object]) -> bool:
        return all(cell is None or (not words_count and str(cell).lower() in NO_VALUE) for cell in cells)

    if not absent(column.head(3)):
        return False
    distinct = column.unique()
    if not absent(distinct):
        return False
    words = {str(cell).lower() for cell in distinct.drop_nulls()}
    return len(distinct) == 1 or words.isdisjoint({"none", "-", "unknown"})


def _is_two_labels(readings: Readings, options: ReadOptions) -> bool:
    """Whether a target is two classes, such as 5% and 10%, whose spelling has to survive."""
    if readings.merged.drop_nulls().n_unique() != 2:
        return False
    labels, _ = learn_levels(readings.cells, options.not_missing)
    return labels.drop_nulls().n_unique() == 2


def _is_sparse(column: pl.Series) -> bool:
    return 2 * column.null_count() > len(column)


def _is_index(column: pl.Series) -> bool:
    counted = as_text(column).cast(pl.Int64, strict=False)
    return not counted.has_nulls() and counted.n_unique() == len(counted)


def _guess(reader: ValueReader, column: pl.Series, rows: pl.Series, numeric: bool) -> tuple[Kind, Readings | None]:
    if not numeric and column.dtype in (pl.Categorical, pl.Enum, pl.Boolean):
        return "category", None
    kinds: list[Kind] = ["number", "date"]
    if numeric:
        kinds = ["number"]
    elif column.dtype in (pl.Date, pl.Datetime):
        kinds = ["date"]

    for kind in kinds:
        readings = reader.readings(column, kind)
        strays = readings.strays()
        if not numeric and _is_text(readings, kind, strays):
            continue
        if len(strays):
            words = as_text(column.gather(strays))
            others = words.unique(maintain_order=True).to_list()[1:]
            cause = f"is not a {kind}" + (f" (nor {listed(others, 3)})" if others else "")
            remedy = "Take the unit out of the cells" if _are_measurements(words) else STRAY_REMEDY
            if not numeric:
                remedy += ", or give --categorical or --ignore"
            if strays.to_list() == [0]:
                remedy += ". Delete the row if it holds units, or give --header-row if it holds the names"
            elif strays[0] >= max(END_ROWS, len(column) - END_ROWS):
                remedy += ". Delete the row if it is a note below the table"
            raise reader.error(column, rows, strays[0], cause, remedy)
        reader.weigh(readings, kind, rows)
        return kind, readings
    return "category", None


def _is_text(readings: Readings, kind: Kind, strays: pl.Series) -> bool:
    """Whether the column is one of categories, rather than of values with some mistakes."""
    column, values = readings.cells, readings.merged
    readable = len(values) - values.null_count()
    if _has_only_limits(readings):  # bands, such as <18, 18-65 and >65, unless all lie beyond one end
        return bool(len(strays)) or readings.sides is None or readings.sides.drop_nulls().n_unique() > 1
    if not len(strays):
        if kind == "number" and _has_grades(readings):
            return True
        return not readable or (kind == "number" and _has_padded_codes(column))
    words = as_text(column.gather(strays))
    if kind == "date":  # among seasons such as 2014-15, 2010-11 is no month
        return readable < len(words) or words.str.contains(r"^[0-9]{4}-[0-9]{2}$").all()
    if 10 * len(words) > readable and words.str.contains(r"^[0-9]+:[0-9]+$").all():
        read_cells = as_text(column.filter(values.is_not_null()))
        return read_cells.str.contains(":").all()  # beside 1:160, 1:40 is no time
    if readable < len(words):
        # Many different numbers beside a word or two, such as "ND", are measurements however common the word.
        return not (_are_measurements(words) or (values.n_unique() > FEW_LEVELS and words.n_unique() <= 3))
    # 2, 3, 4 and "5 or more": a few whole numbers and a word that keeps coming back.
    recurring = words.is_duplicated().all() and 20 * len(words) >= readable
    few = values.n_unique() <= FEW_LEVELS and (values == values.round()).all()
    return recurring and few


def _has_only_limits(readings: Readings) -> bool:
    return readings.sides is not None and readings.sides.count() == readings.merged.count()


def _has_grades(readings: Readings) -> bool:
    """Beside 0 or a few numbers, + and ++ are no gaps."""
    if readings.merged.null_count() == readings.cells.null_count():
        return False
    has_pluses = as_text(readings.cells).str.contains(r"^[-/(]*\+[-+/)]*$").any()
    return has_pluses and readings.merged.n_unique() <= FEW_LEVELS


def _are_measurements(words: pl.Series) -> bool:
    """Whether these are numbers typed with their unit, such as "12.5 kg" or "20°C"."""
    units = words.str.extract(_WITH_UNIT).drop_nulls()
    most = 3 if words.str.contains(r"[\s.,]").any() else 1  # 12A and 12B are seats
    return 2 * len(units) > len(words) and units.n_unique() <= most and words.n_unique() > FEW_LEVELS


def _has_padded_codes(column: pl.Series) -> bool:
    if column.dtype != pl.String or "." in (column[0] or "") or not column.str.contains(r"^0[0-9]+$").any():
        return False
    return not column.str.contains(r"[0-9][.,][0-9]").any()
