"""One of the user's columns as a model knows it, and how its values are stored."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from parzen.checks import require
from parzen.engine import Floats
from parzen.errors import quoted
from parzen.tables.limits import Limits, side_of, without_marks
from parzen.tables.spelling import Clock, parse_clock
from parzen.tables.table import (
    BOOLEAN_LEVELS,
    BOOLEAN_TEXTS,
    RawTable,
    level_text,
    looked_up,
    parse_date,
    parse_measurement,
    parse_number,
)
from parzen.text.reader import Reader, places_among

OTHER = -1
"""The code of a level that the column does not list."""

SHORT_CODE = 4
"""How many coordinates stand in for the flags of a long list of levels."""

Reason = Literal["", "empty", "identifier", "group"]
"""Why a column is ignored."""

_MOST_LEARNED_FLAGS = 12  # with more levels, the learned default uses short codes
_AFTER_EVERY_CODE = 2.0**32


@dataclass(frozen=True)
class Column:
    """A number is stored as it is, a date in seconds, and a level as its place in `levels`. A gap is NaN.

    Its plain coordinates, in which fixed widths and the papers' rules measure distance, are:

    number, date            the value, with `fill` in its gaps; a flag for gaps if `has_gaps`
    number with limits      the same; then a flag for a value below its limit, and one for above
    category of two levels  as a number, for the values 0 and 1; then a flag for any other level
    other category          a flag for each level; one for gaps if `has_gaps`; one for any other level
    with `has_short_codes`  the same, with a point on a sphere in place of the levels' flags
    ignored                 none

    A column with a `reader` is stored as several: see `as_stored`. The levels of text are the cells that recur.
    """

    name: str
    kind: Literal["number", "date", "category", "text", "ignored"]
    levels: tuple[str, ...] = ()
    fill: float = 0.0
    has_gaps: bool = False
    note: str = ""  # why it is ignored, or how many levels were pooled
    has_short_codes: bool = False
    later_levels: tuple[str, ...] = ()  # from partial fits: their codes follow on, and they count as other levels
    is_hashed: bool = False  # it was taken for an identifier at first, so its levels are known only by `digest_name`
    ignored_as: Reason = ""
    has_pooled_levels: bool = False
    low: float = 0.0  # a number's measurements lie between these two, if the model looks for codes
    high: float = 0.0
    codes: tuple[float, ...] = ()  # numbers in training that were taken for gaps
    clock: Clock = "either"
    limits: Limits = ""
    reader: Reader | None = field(default=None, compare=False, repr=False)  # of text, or of a category's spellings
    n_cut: int = 0  # cells of text in training that were too long to be read whole

    @classmethod
    def ignored(cls, name: str, reason: Reason, note: str) -> Self:
        return cls(name, "ignored", note=note, ignored_as=reason)

    @classmethod
    def of_every_level(cls, name: str, levels: tuple[str, ...], has_gaps: bool = False) -> Self:
        """A category as the learned default has it."""
        return cls(name, "category", levels, has_gaps=has_gaps, has_short_codes=len(levels) > _MOST_LEARNED_FLAGS)

    @classmethod
    def of_text(cls, name: str, recurring: Floats, reader: Reader) -> Self:
        """`recurring` are digests, in order."""
        column = cls.of_every_level(name, tuple(digest_name(each) for each in recurring))
        return replace(column, kind="text", reader=reader, is_hashed=True)

    def check(self) -> None:
        is_matched = self.kind == "text" or bool(self.levels) == (self.kind == "category")
        require(is_matched, "a column's levels do not match its kind")
        require(self.kind == "number" or not self.limits, "only numbers have limits")
        require(bool(self.levels) or not self.has_short_codes, "only a category has codes")
        if self.kind != "category":
            require((self.reader is not None) == (self.kind == "text"), "a column's reader does not match its kind")

    @property
    def as_stored(self) -> tuple["Column", ...]:
        """Its values in a point. With a reader they are the level's code, if there are levels, and then the scores."""
        if self.reader is None:
            return () if self.kind == "ignored" else (self,)
        numbers = range(1, self.reader.width + 1)
        scores = tuple(Column(f"{self.name}, score {number}", "number", has_gaps=self.has_gaps) for number in numbers)
        return (replace(self, kind="category", reader=None), *scores) if self.levels else scores

    def hashed(self) -> Self:
        """With the digests of its levels in their place."""
        return replace(self, levels=tuple(digest_name(digest(level)) for level in self.levels), is_hashed=True)

    @property
    def value_width(self) -> int:
        """How many plain coordinates come before the flags for gaps and other levels."""
        if self.kind == "ignored":
            return 0
        if self.has_short_codes:
            return SHORT_CODE
        return len(self.levels) if len(self.levels) > 2 else 1

    @property
    def is_identifier(self) -> bool:
        return self.ignored_as == "identifier"

    @property
    def knows_its_levels(self) -> bool:
        """Whether another level is a surprise. Pooled ones are forgotten, and new groups are to be expected."""
        return self.kind == "category" and not (self.has_pooled_levels or self.is_hashed)

    @property
    def coordinate_names(self) -> list[str]:
        if self.has_short_codes:
            names = [f"{self.name}, code {at + 1}" for at in range(SHORT_CODE)]
        elif self.value_width > 1:
            names = [f"{self.name}={level}" for level in self.levels]
        else:
            names = [] if self.kind == "ignored" else [self.name]
        if self.has_gaps:
            names.append(f"{self.name} is missing")
        if self.limits == "flagged":
            names += [f"{self.name} is below its limit", f"{self.name} is above its limit"]
        if self.kind == "category":
            names.append(f"{self.name} is other")
        return names

    def stored(self, table: RawTable, at: int) -> Floats:
        """The table's column `at`, as this column's values."""
        return self._codes(table, at) if self.kind == "category" else self._numbers(table, at)

    def codes_of(self, digests: Floats) -> Floats:
        """Of some cells of text."""
        return np.where(np.isnan(digests), np.nan, places_among(digests, self._level_digests))

    @cached_property
    def _level_digests(self) -> Floats:
        return np.array([named_digest(level) for level in self.levels], float)

    def digests(self, stored: Floats) -> Floats:
        """The `digest` of each value's text. All gaps and other levels share one."""
        distinct, places = np.unique(stored, return_inverse=True)
        values = distinct.tolist()
        if self.kind == "category":
            texts = dict(enumerate(self.levels + self.later_levels))
        else:
            texts = {value: level_text(value) for value in values}
        read = named_digest if self.is_hashed else digest
        digests = [read(texts[value]) if value in texts else 0 for value in values]
        return np.array(digests, float)[places]

    def sort_keys(self, values: Floats) -> list[np.ndarray]:
        """Arrays without NaN, the primary key first, that order stored values as their plain coordinates would."""
        gaps = np.isnan(values)
        if self.kind != "category":
            return [np.where(gaps, self.fill, values), gaps] if gaps.any() else [values]
        if self.value_width == 1:
            return [np.select([gaps, values == OTHER], [self.fill + 0.25, 0.5], values)]
        return [-np.select([gaps, values == OTHER], [_AFTER_EVERY_CODE, _AFTER_EVERY_CODE + 1], values)]

    def with_later_levels(self, table: RawTable, at: int) -> "Column":
        """The column with a code for each level of the table that it lacks."""
        _, levels = self._levels_in(table, at)
        new = [level for level in levels if level not in self.code_of_level]
        return replace(self, later_levels=(*self.later_levels, *new)) if new else self

    def _numbers(self, table: RawTable, at: int) -> Floats:
        values, kind = table.values[:, at], table.kinds[at]
        if kind == self.kind or np.isnan(values).all():
            return without_marks(values) if at in table.limited and self.limits != "flagged" else values
        if kind != "category":
            raise table.error(at, f"holds {kind}s, where the model was fitted on {self.kind}s")
        parse = parse_date if self.kind == "date" else self._as_number
        numbers = [parse(text) for text in table.levels[at]]
        for text, number in zip(table.levels[at], numbers, strict=True):
            if number is None or np.isinf(number):
                raise table.error(at, f"holds the text {quoted(text)}, where {self.kind}s are needed")
        return looked_up(values, numbers)

    def _as_number(self, text: str) -> float | None:
        if self.limits or side_of(text):
            return parse_measurement(text, with_mark=self.limits == "flagged")
        return _as_number(text)

    def _codes(self, table: RawTable, at: int) -> Floats:
        places, levels = self._levels_in(table, at)
        return looked_up(places, [self.code_of_level.get(level, OTHER) for level in levels])

    def _levels_in(self, table: RawTable, at: int) -> tuple[Floats, list[str]]:
        places, levels = as_levels(table, at)
        if self.is_hashed:
            levels = [digest_name(digest(level)) for level in levels]
        return places, levels

    @cached_property
    def code_of_level(self) -> dict[str, int]:
        code_of = {level: code for code, level in enumerate(self.levels + self.later_levels)}
        for text, level in BOOLEAN_TEXTS.items():  # Dask turns booleans with a gap among them into text
            code = code_of.get(level, code_of.get(text))
            if code is not None:
                code_of.setdefault(text, code)
                code_of.setdefault(level, code)
        if set(self.levels) <= set(BOOLEAN_LEVELS):
            for number, level in enumerate(BOOLEAN_LEVELS):  # a query may give 0 and 1
                if level in code_of:
                    code_of[str(number)] = code_of[level]
        return code_of


def _as_number(text: str) -> float | None:
    if ":" in text:
        return parse_clock(text)
    level = BOOLEAN_TEXTS.get(text, text)
    return BOOLEAN_LEVELS.index(level) if level in BOOLEAN_LEVELS else parse_number(text)


def as_levels(table: RawTable, at: int) -> tuple[Floats, list[str]]:
    """Any column as a category: each row's place among the levels, and the levels."""
    values = table.values[:, at]
    if at in table.levels:
        return values, table.levels[at]
    distinct = np.unique(values[~np.isnan(values)])
    places = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
    return places, [level_text(value) for value in distinct.tolist()]


def level_counts(column: Column, codes: Floats, counts: Floats) -> Floats:
    """Of each of a category's levels, of those that came later, and then of its gaps."""
    n_levels = len(column.levels) + len(column.later_levels)
    places = np.where(np.isnan(codes), n_levels, codes).astype(np.intp)
    is_counted = places > OTHER
    return np.bincount(places[is_counted], counts[is_counted], n_levels + 1).astype(float)


def digest(level: str) -> int:
    """48 bits, which a float holds exactly."""
    hashed = hashlib.blake2b(level.encode(errors="replace"), digest_size=6)
    return int.from_bytes(hashed.digest())


def digest_name(number: float) -> str:
    return f"#{int(number):012x}"


def named_digest(name: str) -> int:
    return int(name[1:], 16)
