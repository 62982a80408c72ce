"""How each column becomes numbers. It is settled at fit, and never changes afterwards."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from parzen.engine import Floats, Indices
from parzen.errors import InputError, quoted
from parzen.tables.statistics import quantiles
from parzen.tables.table import BOOLEAN_LEVELS, Kind, Table, level_text, parse_number

MOST_LEVELS = 256
"""A category's commonest levels get a coordinate each, and the rest share one."""

MOST_COORDINATES = 50_000

_FEW_LEVELS = 10  # so few are all kept, however rare
_LEVEL_CELLS = 5e7  # bounds a category's memory in a long table
_NUMBERING_WORDS = frozenset(
    [
        "case",
        "entry",
        "index",
        "no",
        "nr",
        "num",
        "number",
        "obs",
        "observation",
        "patient",
        "record",
        "row",
        "sample",
        "serial",
        "specimen",
        "subject",
        "unnamed",
    ]
)


@dataclass(frozen=True)
class Column:
    """One of the user's columns, and its coordinates:

    number, date            the value, with `fill` in its gaps; a flag for gaps if `has_gaps`
    category of two levels  the same, for the values 0 and 1; then a flag for any other level
    other category          a flag for each level; one for gaps if `has_gaps`; one for any other level
    ignored                 none
    """

    name: str
    kind: Literal["number", "date", "category", "ignored"]
    levels: tuple[str, ...] = ()
    fill: float = 0.0
    has_gaps: bool = False
    note: str = ""  # why it is ignored, or how many levels were pooled

    @property
    def value_width(self) -> int:
        return 0 if self.kind == "ignored" else len(self.levels) if len(self.levels) > 2 else 1

    @property
    def coordinate_names(self) -> list[str]:
        names = [f"{self.name}={level}" for level in self.levels] if self.value_width > 1 else [self.name]
        flags = [f"{self.name} is missing"] * self.has_gaps + [f"{self.name} is other"] * (self.kind == "category")
        return names[: self.value_width] + flags


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]
    numbers_only: bool = False  # the densities': no text, no gaps, and nothing ignored

    @classmethod
    def fit(cls, table: Table, weights: Floats, numbers_only: bool = False) -> Self:
        if numbers_only:
            kinds = zip(table.names, table.kinds, strict=True)
            return cls(tuple(Column(name, "date" if kind == "date" else "number") for name, kind in kinds), True)
        used = slice(None) if weights.all() else weights > 0

        def summary(at: int) -> NumberSummary | LevelSummary:
            summarise = _summarise_levels if table.kinds[at] == "category" else _summarise_numbers
            return summarise(table, at, table.values[used, at], weights[used])

        return cls.of(map(summary, range(len(table.names))))

    @classmethod
    def of(cls, summaries: Iterable["NumberSummary | LevelSummary"]) -> Self:
        """From a summary of each column, which may have been merged over many partitions."""
        schema = cls(tuple(summary.column() for summary in summaries))
        if (needed := len(schema.sources)) > MOST_COORDINATES:
            cause = f"the table's levels need {needed:,} coordinates; the limit is {MOST_COORDINATES:,}"
            raise InputError(cause, "Leave out some text columns")
        if not len(schema.sources):
            first = schema.columns[0]
            raise InputError(
                f"no column is left to learn from: {quoted(first.name)} is {first.note}",
                "Add a column of measurements or categories",
            )
        return schema

    @cached_property
    def coordinate_names(self) -> list[str]:
        return [name for column in self.columns for name in column.coordinate_names]

    @cached_property
    def sources(self) -> Indices:
        """The user's column behind each coordinate."""
        return np.repeat(np.arange(len(self.columns)), [len(column.coordinate_names) for column in self.columns])

    @cached_property
    def is_flag(self) -> NDArray[np.bool_]:
        """The coordinates that only say "missing" or "some other level"."""
        return np.array([at >= each.value_width for each in self.columns for at in range(len(each.coordinate_names))])

    @cached_property
    def _kinds(self) -> list[str]:
        return [column.kind for column in self.columns]

    def encode(self, table: Table) -> Floats:
        """The coordinates of each row. May be the table's own array, so it is not to be written to."""
        plain = len(self.sources) == len(self.columns) and not table.levels and table.kinds == self._kinds
        if plain and not np.isnan(table.values).any():
            return table.values
        points = np.empty((len(self.sources), len(table.values)))
        first = 0
        for at, column in enumerate(self.columns):
            for coordinate in self._coordinates(table, at, column):
                points[first] = coordinate
                first += 1
        return points.T

    def _coordinates(self, table: Table, at: int, column: Column) -> list[np.ndarray]:
        if column.kind == "ignored":
            return []
        values = _level_codes(table, at, column) if column.kind == "category" else _numbers(table, at, column)
        gaps = np.isnan(values)
        if self.numbers_only and gaps.any():
            cause = f"a gap (NaN) at position {table.first + gaps.argmax()}, and a density needs every value"
            raise table.error(at, cause, "Fill the gaps or drop those rows")
        flags = [gaps] * column.has_gaps
        if column.kind != "category":
            return [np.where(gaps, column.fill, values), *flags]
        other = values < 0
        if column.value_width == 1:
            return [np.where(gaps, column.fill, np.where(other, 0.5, values)), *flags, other]
        return [*(values == code for code in range(len(column.levels))), *flags, other]


@dataclass(frozen=True, eq=False)
class NumberSummary:
    name: str
    kind: Kind
    has_gaps: bool
    median: float  # NaN for an empty column
    serials: int = 0  # the rows, if it `may_be_identifier` and each has a whole number of its own

    def column(self) -> Column:
        if np.isnan(self.median):
            return Column(self.name, "ignored", note="empty")
        if self.serials >= 20:
            return Column(self.name, "ignored", note="an identifier")
        return Column(self.name, self.kind, fill=self.median, has_gaps=self.has_gaps)


@dataclass(frozen=True, eq=False)
class LevelSummary:
    name: str
    has_gaps: bool
    rows: int
    levels: list[str]  # sorted; at least the MOST_LEVELS commonest
    counts: Floats  # (levels,)
    seen: int  # the levels with any weight, listed or not
    total: float  # their weight
    spellings: list[str]  # the levels to check for numbers as text; none if the type is categorical

    def column(self) -> Column:
        name, counts, seen = self.name, self.counts, self.seen
        if not seen:
            return Column(name, "ignored", note="empty")
        kept = np.flatnonzero(counts)
        if seen > _FEW_LEVELS:
            _refuse_numbers_as_text(name, self.spellings)
            most = int(np.clip(_LEVEL_CELLS / self.rows, 32, MOST_LEVELS))
            kept = np.sort(np.argsort(-counts, kind="stable")[:most])
            kept = kept[counts[kept] >= (2 if seen <= most else 5)]
            if seen > self.total / 2 or counts[kept].sum() < 0.2 * self.total:
                return Column(name, "ignored", note=f"an identifier or free text, with {seen:,} different values")
        fill = float(quantiles(np.arange(2.0), counts[kept], 0.5)) if len(kept) == 2 else 0.0
        note = f"its {seen - len(kept):,} rarest levels are pooled" if len(kept) < seen else ""
        return Column(name, "category", tuple(self.levels[code] for code in kept), fill, self.has_gaps, note)


def may_be_identifier(table: Table, at: int) -> bool:
    """Whether a column of numbers is named like one."""
    name = table.names[at]
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    # "Sample no." is one. "Reynolds no.", the gas "NO" and a wavelength are not.
    is_numbering = set(words) <= _NUMBERING_WORDS and name != "NO" and (bool(words) or name in ("", "#"))
    return table.kinds[at] == "number" and len(table.names) > 1 and (is_numbering or "id" in words[:1] + words[-1:])


def are_serials(values: Floats) -> bool:
    return bool((values == np.round(values)).all()) and len(np.unique(values)) == len(values)


def _summarise_numbers(table: Table, at: int, values: Floats, weights: Floats) -> NumberSummary:
    present = ~np.isnan(values)
    median = float(quantiles(values[present], weights[present], 0.5)) if present.any() else np.nan
    serials = len(values) if may_be_identifier(table, at) and are_serials(values) else 0
    return NumberSummary(table.names[at], table.kinds[at], not present.all(), median, serials)


def _summarise_levels(table: Table, at: int, values: Floats, weights: Floats) -> LevelSummary:
    levels, present = table.levels[at], ~np.isnan(values)
    counts = np.bincount(values[present].astype(int), weights[present], len(levels)).astype(float)
    seen, spellings = int(np.count_nonzero(counts)), [] if at in table.declared else levels
    return LevelSummary(table.names[at], not present.all(), len(values), levels, counts, seen, counts.sum(), spellings)


def _refuse_numbers_as_text(name: str, levels: list[str]) -> None:
    """One stray `<0.1` makes a reader keep a whole column of measurements as text."""
    sample = [parse_number(level) for level in levels[:: max(1, len(levels) // 1000)]]
    numbers = [number for number in sample if number is not None]
    stray = next((level for level in levels if parse_number(level) is None), None) if numbers else None
    if len(numbers) >= 0.9 * len(sample) and (stray or any(number % 1 for number in numbers)):
        cause = "holds numbers as text" + (f", because of {quoted(stray)}" if stray else "")
        raise InputError(cause, "Convert it to numbers, or give it a categorical type", column=name)


def _numbers(table: Table, at: int, column: Column) -> Floats:
    values, kind = table.values[:, at], table.kinds[at]
    if kind == column.kind or np.isnan(values).all():
        return values
    if kind != "category":
        raise table.error(at, f"holds {kind}s, where the model was fitted on {column.kind}s")
    numbers = [
        BOOLEAN_LEVELS.index(text) if text in BOOLEAN_LEVELS else parse_number(text) for text in table.levels[at]
    ]
    for text, number in zip(table.levels[at], numbers, strict=True):
        if number is None or np.isinf(number) or column.kind == "date":
            raise table.error(at, f"holds the text {quoted(text)}, where {column.kind}s are needed")
    return _looked_up(values, numbers)


def _level_codes(table: Table, at: int, column: Column) -> Floats:
    """Each row's place in the column's levels: -1 for any other level, NaN for a gap."""
    values, levels = table.values[:, at], table.levels.get(at)
    if levels is None:
        distinct = np.unique(values[~np.isnan(values)])
        levels = [level_text(value) for value in distinct.tolist()]
        values = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
    code_of = {level: code for code, level in enumerate(column.levels)}
    if set(column.levels) <= set(BOOLEAN_LEVELS):
        code_of |= {str(BOOLEAN_LEVELS.index(level)): code for level, code in code_of.items()}
    return _looked_up(values, [code_of.get(level, -1) for level in levels])


def _looked_up(codes: Floats, meanings: list) -> Floats:
    return np.array([*meanings, np.nan])[np.nan_to_num(codes, nan=-1).astype(int)]
