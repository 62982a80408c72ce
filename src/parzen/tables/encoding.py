"""From stored points, with their codes and gaps, to numbers that have distances."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from parzen.checks import require, require_places, require_shape
from parzen.chunking import VALUES_AT_ONCE
from parzen.engine import Floats, Indices
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled
from parzen.tables.columns import SHORT_CODE, Column
from parzen.tables.limits import ABOVE_MARK, BELOW_MARK, MARK_BITS

AS_IT_IS = -1
"""In place of a table's size, for a coordinate that is its column's own number."""

UNMARKED, IS_BELOW, IS_ABOVE = -2, -3, -4
"""Likewise, for a number that may be a detection limit, and for its flags."""


class Part(NamedTuple):
    """Some coordinates of one stored column. Each is a table of a value for each level, or None for the number.

    An integer is one of the other sizes that stand for no table.
    """

    source: int
    tables: Sequence[Floats | int | None]
    for_gaps: Sequence[float] | Floats
    for_others: Sequence[float] | Floats  # for a value that the table lacks


@dataclass(frozen=True, eq=False)
class Encoding:
    """For the stored value v in column sources[i], coordinate i is:

    for_gaps[i]             if v is NaN
    v                       if sizes[i] is AS_IT_IS
    v without its mark      if sizes[i] is UNMARKED
    1 or 0, by v's mark     if sizes[i] is IS_BELOW or IS_ABOVE
    tables[firsts[i] + v]   if 0 <= v < sizes[i]
    for_others[i]           otherwise
    """

    sources: Indices
    sizes: Indices
    firsts: Indices
    for_gaps: Floats
    for_others: Floats
    tables: Floats

    @classmethod
    def of(cls, parts: Sequence[Part]) -> Self:
        tables = [table for part in parts for table in part.tables]
        sizes = np.array([_size_of(table) for table in tables], np.intp)
        lengths = np.maximum(sizes, 0)
        return cls(
            sources=np.array([part.source for part in parts for _ in part.tables], np.intp),
            sizes=sizes,
            firsts=np.cumsum(lengths) - lengths,
            for_gaps=np.array([value for part in parts for value in part.for_gaps], float),
            for_others=np.array([value for part in parts for value in part.for_others], float),
            tables=np.concatenate([np.empty(0), *(table for table in tables if isinstance(table, np.ndarray))]),
        )

    def check(self) -> None:
        arrays = self.sources, self.sizes, self.firsts, self.for_gaps, self.for_others
        require_shape((self.sources.size,), "an encoding", *arrays)
        require(self.tables.ndim == 1 and (self.sizes >= IS_ABOVE).all(), "an encoding's tables are not valid")
        for ends in (self.firsts, self.firsts + np.maximum(self.sizes, 0)):
            require_places(ends, len(self.tables) + 1, "a table of levels")

    def check_columns(self, n_columns: int) -> None:
        require_places(self.sources, n_columns, "an encoding's column")

    @property
    def width(self) -> int:
        return len(self.sources)

    @cached_property
    def _is_plain_numbers(self) -> bool:
        return bool((self.sizes == AS_IT_IS).all()) and np.array_equal(self.sources, np.arange(self.width))

    def keeping(self, selected: Indices) -> "Encoding":
        sizes = self.sizes[selected]
        lengths = np.maximum(sizes, 0)
        firsts = np.cumsum(lengths) - lengths
        shifts = np.repeat(self.firsts[selected] - firsts, lengths)
        tables = self.tables[shifts + np.arange(lengths.sum())]
        return Encoding(
            self.sources[selected], sizes, firsts, self.for_gaps[selected], self.for_others[selected], tables
        )

    def followed_by(self, other: "Encoding") -> "Encoding":
        shifted = replace(other, firsts=other.firsts + len(self.tables))
        return Encoding(*map(np.concatenate, zip(self._arrays, shifted._arrays, strict=True)))

    def __call__(self, points: Floats, selected: Indices | None = None) -> Floats:
        """The `selected` coordinates in a new array; or all of them, perhaps in the points' own."""
        if selected is not None:
            return self.keeping(selected).encoded(points)
        if self._is_plain_numbers and points.shape[1] == self.width and not np.isnan(points).any():
            return points
        return self.encoded(points)

    def in_blocks(self, points: Floats, selected: Indices) -> Iterator[tuple[Indices, Floats]]:
        """A few of the selected coordinates at a time, and their values, each of which is contiguous."""
        n_blocks = len(points) * len(selected) // VALUES_AT_ONCE + 1
        for part in np.array_split(selected, n_blocks):
            yield part, np.asfortranarray(self(points, part))

    def encoded(self, points: Floats) -> Floats:
        """In a new array."""
        result = np.empty((len(points), self.width))
        compiled(_encode)(contiguous(points), *self._arrays, result)
        return result

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        arrays = self.sources, self.sizes, self.firsts, self.for_gaps, self.for_others, self.tables
        return tuple(np.require(each, requirements=["C", "W"]) for each in arrays)


def _size_of(table: Floats | int | None) -> int:
    if table is None:
        return AS_IT_IS
    return table if isinstance(table, int) else len(table)


def plain_part(source: int, column: Column) -> Part:
    """The coordinates that `Column` describes."""
    tables: list[Floats | int | None] = []
    for_gaps: list[float] = []
    for_others: list[float] = []

    def add(table: Floats | int | None, for_gap: float = 0.0, for_other: float = 0.0) -> None:
        tables.append(table)
        for_gaps.append(for_gap)
        for_others.append(for_other)

    n_levels = len(column.levels)
    if column.kind != "category":
        add(UNMARKED if column.limits == "flagged" else None, for_gap=column.fill)
    elif column.value_width == 1:
        add(np.arange(n_levels, dtype=float), for_gap=column.fill, for_other=0.5)
    else:
        by_coordinate = _short_codes(source, n_levels).T if column.has_short_codes else np.eye(n_levels)
        for table in by_coordinate:
            add(table)

    if column.has_gaps:
        add(np.empty(0), for_gap=1.0)
    if column.limits == "flagged":
        add(IS_BELOW)
        add(IS_ABOVE)
    if column.kind == "category":
        add(np.zeros(n_levels), for_other=1.0)
    return Part(source, tables, for_gaps, for_others)


def _short_codes(source: int, count: int) -> Floats:
    """Scattered on the unit sphere, where two are typically as far apart as two flags."""
    codes = np.random.default_rng(source).normal(size=(count, SHORT_CODE))
    return codes / np.linalg.norm(codes, axis=1, keepdims=True)


def _encode(
    points: Floats,
    sources: Indices,
    sizes: Indices,
    firsts: Indices,
    for_gaps: Floats,
    for_others: Floats,
    tables: Floats,
    result: Floats,
) -> None:
    for row in range(len(points)):
        for at in range(len(sources)):
            value = points[row, sources[at]]
            if math.isnan(value):
                value = for_gaps[at]
            elif sizes[at] == UNMARKED:
                value = np.int64(np.float64(value).view(np.int64) & ~MARK_BITS).view(np.float64)
            elif sizes[at] < UNMARKED:
                mark = np.float64(value).view(np.int64) & MARK_BITS
                value = 1.0 if mark == (BELOW_MARK if sizes[at] == IS_BELOW else ABOVE_MARK) else 0.0
            elif sizes[at] != AS_IT_IS:
                value = tables[firsts[at] + int(value)] if 0 <= value < sizes[at] else for_others[at]
            result[row, at] = value
