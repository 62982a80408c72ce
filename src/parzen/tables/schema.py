"""How each column becomes numbers. It is settled at fit, and never changes afterwards."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from parzen.engine import Floats, Indices
from parzen.errors import InputError, quoted
from parzen.tables.statistics import quantiles
from parzen.tables.table import BOOLEAN_LEVELS, Table, level_text, parse_number

MOST_LEVELS = 256
"""A category's commonest levels get a coordinate each, and the rest share one."""

MOST_COORDINATES = 50_000

_FEW_LEVELS = 10  # so few are all kept, however rare
_LEVEL_CELLS = 5e7  # bounds a category's memory in a long table
_IDENTIFIER_NAME = re.compile(
    r"(^|[\W_])(id|index|no\.?|nr\.?|row)$|^id[\W_]|^#?$|^unnamed: \d+$", re.IGNORECASE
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
        flags = [f"{self.name} is missing"] * self.has_gaps + [f"{self.name} is other"] * (
            self.kind == "category"
        )
        return names[: self.value_width] + flags


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]
    numbers_only: bool = False  # the densities': no text, no gaps, and nothing ignored

    @classmethod
    def fit(cls, table: Table, weights: Floats, numbers_only: bool = False) -> Self:
        if numbers_only:
            kinds = zip(table.names, table.kinds, strict=True)
            return cls(
                tuple(Column(name, "date" if kind == "date" else "number") for name, kind in kinds), True
            )
        used = slice(None) if weights.all() else weights > 0
        fit = {"category": _fit_category, "number": _fit_number, "date": _fit_number}
        schema = cls(
            tuple(
                fit[kind](table, at, table.values[used, at], weights[used])
                for at, kind in enumerate(table.kinds)
            )
        )
        if len(schema.sources) > MOST_COORDINATES:
            cause = f"the table's levels need {len(schema.sources):,} coordinates; the limit is {MOST_COORDINATES:,}"
            raise InputError(cause, "Leave out some text columns")
        if not len(schema.sources):
            first = schema.columns[0]
            raise InputError(f"no column is left to learn from: {quoted(first.name)} is {first.note}")
        return schema

    @cached_property
    def coordinate_names(self) -> list[str]:
        return [name for column in self.columns for name in column.coordinate_names]

    @cached_property
    def sources(self) -> Indices:
        """The user's column behind each coordinate."""
        return np.repeat(
            np.arange(len(self.columns)), [len(column.coordinate_names) for column in self.columns]
        )

    @cached_property
    def is_flag(self) -> NDArray[np.bool_]:
        """The coordinates that only say "missing" or "some other level"."""
        return np.array(
            [at >= each.value_width for each in self.columns for at in range(len(each.coordinate_names))]
        )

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


def _fit_number(table: Table, at: int, values: Floats, weights: Floats) -> Column:
    name, present = table.names[at], ~np.isnan(values)
    if not present.any():
        return Column(name, "ignored", note="empty")
    if _IDENTIFIER_NAME.search(re.sub("(?<=[a-z])(?=I[dD]$)", "_", name)) and len(table.names) > 1:
        counts_rows = len(np.unique(values)) == len(values) >= 20 and (values == np.round(values)).all()
        if counts_rows and table.kinds[at] == "number":
            return Column(name, "ignored", note="an identifier")
    fill = float(quantiles(values[present], weights[present], 0.5))
    return Column(name, table.kinds[at], fill=fill, has_gaps=not present.all())


def _fit_category(table: Table, at: int, values: Floats, weights: Floats) -> Column:
    name, levels, present = table.names[at], table.levels[at], ~np.isnan(values)
    counts = np.bincount(values[present].astype(int), weights[present], len(levels))
    seen = kept = np.flatnonzero(counts)
    if not len(seen):
        return Column(name, "ignored", note="empty")
    if len(seen) > _FEW_LEVELS:
        if at not in table.declared:
            _refuse_numbers_as_text(table, at)
        most = int(np.clip(_LEVEL_CELLS / len(values), 32, MOST_LEVELS))
        kept = np.sort(np.argsort(-counts, kind="stable")[:most])
        kept = kept[counts[kept] >= (2 if len(seen) <= most else 5)]
        if len(seen) > counts.sum() / 2 or counts[kept].sum() < 0.2 * counts.sum():
            return Column(
                name, "ignored", note=f"an identifier or free text, with {len(seen):,} different values"
            )
    fill = float(quantiles(np.arange(2.0), counts[kept], 0.5)) if len(kept) == 2 else 0.0
    note = f"its {len(seen) - len(kept):,} rarest levels are pooled" if len(kept) < len(seen) else ""
    return Column(name, "category", tuple(levels[code] for code in kept), fill, not present.all(), note)


def _refuse_numbers_as_text(table: Table, at: int) -> None:
    """One stray `<0.1` makes a reader keep a whole column of measurements as text."""
    levels = table.levels[at]
    sample = [parse_number(level) for level in levels[:: max(1, len(levels) // 1000)]]
    numbers = [number for number in sample if number is not None]
    stray = next((level for level in levels if parse_number(level) is None), None) if numbers else None
    if len(numbers) >= 0.9 * len(sample) and (stray or any(number % 1 for number in numbers)):
        cause = "holds numbers as text" + (f", because of {quoted(stray)}" if stray else "")
        raise table.error(at, cause, "Convert it to numbers, or give it a categorical type")


def _numbers(table: Table, at: int, column: Column) -> Floats:
    values, kind = table.values[:, at], table.kinds[at]
    if kind == column.kind or np.isnan(values).all():
        return values
    if kind != "category":
        raise table.error(at, f"holds {kind}s, where the model was fitted on {column.kind}s")
    numbers = [
        BOOLEAN_LEVELS.index(text) if text in BOOLEAN_LEVELS else parse_number(text)
        for text in table.levels[at]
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
