"""One of the user's columns as a model knows it, and how its values are stored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from parzen.checks import require
from parzen.engine import Floats
from parzen.errors import quoted
from parzen.tables.table import BOOLEAN_LEVELS, Table, level_text, parse_number

OTHER = -1
"""The code of a level that the column does not list."""


@dataclass(frozen=True)
class Column:
    """A number is stored as it is, a date in seconds, and a level as its place in `levels`. A gap is NaN.

    Its plain coordinates, in which fixed widths and the papers' rules measure distance, are:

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

    def check(self) -> None:
        require(bool(self.levels) == (self.kind == "category"), "a column's levels do not match its kind")

    @property
    def value_width(self) -> int:
        """How many plain coordinates come before the flags for gaps and other levels."""
        if self.kind == "ignored":
            return 0
        return len(self.levels) if len(self.levels) > 2 else 1

    @property
    def coordinate_names(self) -> list[str]:
        names = [f"{self.name}={level}" for level in self.levels] if self.value_width > 1 else [self.name]
        flags = [f"{self.name} is missing"] * self.has_gaps + [f"{self.name} is other"] * (self.kind == "category")
        return names[: self.value_width] + flags

    def stored(self, table: Table, at: int) -> Floats:
        """The table's column `at`, as this column's values."""
        return self._codes(table, at) if self.kind == "category" else self._numbers(table, at)

    def sort_keys(self, values: Floats) -> list[np.ndarray]:
        """Arrays without NaN, the weightiest first, that order stored values as their plain coordinates would."""
        gaps = np.isnan(values)
        if self.kind != "category":
            return [np.where(gaps, self.fill, values), gaps] if gaps.any() else [values]
        if self.value_width == 1:
            return [np.select([gaps, values == OTHER], [self.fill + 0.25, 0.5], values)]
        return [-np.select([gaps, values == OTHER], [len(self.levels), len(self.levels) + 1], values)]

    def _numbers(self, table: Table, at: int) -> Floats:
        values, kind = table.values[:, at], table.kinds[at]
        if kind == self.kind or np.isnan(values).all():
            return values
        if kind != "category":
            raise table.error(at, f"holds {kind}s, where the model was fitted on {self.kind}s")
        numbers = [
            BOOLEAN_LEVELS.index(text) if text in BOOLEAN_LEVELS else parse_number(text) for text in table.levels[at]
        ]
        for text, number in zip(table.levels[at], numbers, strict=True):
            if number is None or np.isinf(number) or self.kind == "date":
                raise table.error(at, f"holds the text {quoted(text)}, where {self.kind}s are needed")
        return looked_up(values, numbers)

    def _codes(self, table: Table, at: int) -> Floats:
        places, levels = as_levels(table, at)
        return looked_up(places, [self._code_of.get(level, OTHER) for level in levels])

    @cached_property
    def _code_of(self) -> dict[str, int]:
        code_of = {level: code for code, level in enumerate(self.levels)}
        if set(self.levels) <= set(BOOLEAN_LEVELS):
            code_of |= {str(BOOLEAN_LEVELS.index(level)): code for level, code in code_of.items()}
        return code_of


def as_levels(table: Table, at: int) -> tuple[Floats, list[str]]:
    """Any column as a category: each row's place among the levels, and the levels."""
    values = table.values[:, at]
    if at in table.levels:
        return values, table.levels[at]
    distinct = np.unique(values[~np.isnan(values)])
    places = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
    return places, [level_text(value) for value in distinct.tolist()]


def looked_up(places: Floats, meanings: list) -> Floats:
    """The meaning at each place. Gaps stay gaps."""
    return np.array([*meanings, np.nan])[np.where(np.isnan(places), -1, places).astype(int)]
