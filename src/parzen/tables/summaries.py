"""What a column holds, in a form that merges over partitions, and the `Column` that follows from it."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.errors import InputError, quoted
from parzen.tables.columns import Column
from parzen.tables.limits import parse_number_or_limit
from parzen.tables.spelling import Clock
from parzen.tables.statistics import quantiles
from parzen.tables.table import Kind, RawTable, parse_date

MOST_LEVELS = 1_000_000
"""The learned default tells a category's commonest levels apart, and pools the rest."""

MOST_FLAGGED_LEVELS = 256
"""So do the other models, in which each level has a coordinate."""

_FEW_LEVELS = 10  # so few are all kept, however rare
_MOST_FLAGS = 5e7  # bounds a category's memory in a long table
_SURELY_RECURRING = 5  # rows, even if they are alike in every column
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


@dataclass(frozen=True, eq=False)
class NumberSummary:
    name: str
    kind: Kind
    has_gaps: bool
    median: float  # NaN for an empty column
    serials: int = 0  # the rows, if it `may_be_identifier` and each has a whole number of its own
    clock: Clock = "either"
    has_limits: bool = False

    def column(self, every_level: bool) -> Column:
        if np.isnan(self.median):
            return Column.ignored(self.name, "empty", "empty")
        if self.serials >= 20:
            return Column.ignored(self.name, "identifier", "an identifier")
        column = Column(self.name, self.kind, fill=self.median, has_gaps=self.has_gaps, clock=self.clock)
        return replace(column, limits="flagged") if self.has_limits else column


@dataclass(frozen=True, eq=False)
class LevelSummary:
    name: str
    has_gaps: bool
    rows: int
    levels: list[str]  # sorted; at least the commonest that a column can keep
    counts: Floats  # (levels,)
    seen: int  # the levels with any weight, listed or not
    total: float  # their weight
    recurring: float  # the weight of those that recur: see `LevelCounts`
    spellings: list[str]  # the levels to check for numbers as text; none if the type is categorical

    def column(self, every_level: bool) -> Column:
        name, counts, seen = self.name, self.counts, self.seen
        if not seen:
            return Column.ignored(name, "empty", "empty")
        kept = np.flatnonzero(counts)
        if seen > _FEW_LEVELS:
            _refuse_numbers_as_text(name, self.spellings)
            _refuse_dates_as_text(name, self.spellings)
            kept = self._every_level() if every_level else self._flagged_levels()
        if not len(kept):
            return Column.ignored(name, "identifier", f"an identifier or free text, with {seen:,} different values")
        fill = float(quantiles(np.arange(2.0), counts[kept], 0.5)) if len(kept) == 2 else 0.0
        note = f"its {seen - len(kept):,} rarest levels are pooled" if len(kept) < seen else ""
        column = Column.of_every_level(name, tuple(self.levels[code] for code in kept), self.has_gaps)
        column = replace(column, fill=fill, note=note, has_pooled_levels=len(kept) < seen)
        return column if every_level else replace(column, has_short_codes=False)

    @property
    def is_identifier(self) -> bool:
        return self.recurring < 0.1 * self.total

    def _every_level(self) -> Indices:
        kept = self._commonest(0 if self.is_identifier else MOST_LEVELS)
        return kept[self.counts[kept] > 0]

    def _flagged_levels(self) -> Indices:
        """Those that are common enough for a coordinate; none if they would cover too little."""
        most = int(np.clip(_MOST_FLAGS / self.rows, 32, MOST_FLAGGED_LEVELS))
        kept = self._commonest(most)
        least_count = 2 if self.seen <= most else 5
        kept = kept[self.counts[kept] >= least_count]
        is_mostly_unique = self.seen > self.total / 2
        covers_little = self.counts[kept].sum() < 0.2 * self.total
        return kept[:0] if is_mostly_unique or covers_little else kept

    def _commonest(self, count: int) -> Indices:
        return np.sort(np.argsort(-self.counts, kind="stable")[:count])


class LevelCounts(NamedTuple):
    """For each level. Over partitions the first two add up, and the others are the least and the greatest."""

    weights: Floats
    rows: Indices
    least_hash: np.ndarray  # of its rows
    greatest_hash: np.ndarray

    @classmethod
    def of(cls, table: RawTable, at: int, weights: Floats) -> Self:
        used = ~np.isnan(table.values[:, at]) & (weights > 0)
        count = len(table.levels.get(at, ()))
        places = table.values[used, at].astype(np.intp)
        least = np.full(count, np.iinfo(np.uint64).max, np.uint64)
        greatest = np.zeros(count, np.uint64)
        np.minimum.at(least, places, table.row_hashes[used])
        np.maximum.at(greatest, places, table.row_hashes[used])
        totals = np.bincount(places, weights[used], count).astype(float)
        return cls(totals, np.bincount(places, minlength=count), least, greatest)

    def recurring(self, is_only_column: bool) -> float:
        """The weight of the levels that are on different rows. A copy or a weight repeats an identifier too."""
        if is_only_column:
            return float(self.weights[self.weights >= 2].sum())
        recurs = (self.least_hash < self.greatest_hash) | (self.rows >= _SURELY_RECURRING)
        return float(self.weights[recurs].sum())


def may_be_identifier(table: RawTable, at: int) -> bool:
    """Whether a column of numbers is named like one."""
    return table.kinds[at] == "number" and len(table.names) > 1 and _is_named_like_an_identifier(table.names[at])


def _is_named_like_an_identifier(name: str) -> bool:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)  # camelCase is two words
    words = re.findall(r"[^\W\d_]+", spaced.lower())
    # "Sample no." is one. "Reynolds no.", the gas "NO" and a wavelength are not.
    is_numbering = set(words) <= _NUMBERING_WORDS and name != "NO" and (bool(words) or name in ("", "#"))
    return is_numbering or "id" in words[:1] + words[-1:]


def are_serials(values: Floats) -> bool:
    are_whole = bool((values == np.round(values)).all())
    return are_whole and len(np.unique(values)) == len(values)


def summarise(table: RawTable, at: int, weights: Floats) -> NumberSummary | LevelSummary:
    """Of the rows that have weight."""
    used = slice(None) if weights.all() else weights > 0
    name = table.names[at]
    values = table.values[used, at]
    present = ~np.isnan(values)
    if table.kinds[at] == "category":
        levels = table.levels[at]
        counts = LevelCounts.of(table, at, weights)
        return LevelSummary(
            name,
            has_gaps=not present.all(),
            rows=len(values),
            levels=levels,
            counts=counts.weights,
            seen=int(np.count_nonzero(counts.rows)),
            total=counts.weights.sum(),
            recurring=counts.recurring(is_only_column=len(table.names) == 1),
            spellings=[] if at in table.declared else levels,
        )
    median = float(quantiles(values[present], weights[used][present], 0.5)) if present.any() else np.nan
    serials = len(values) if may_be_identifier(table, at) and are_serials(values) else 0
    return NumberSummary(
        name, table.kinds[at], not present.all(), median, serials, table.clock(at), at in table.limited
    )


def _refuse_numbers_as_text(name: str, levels: list[str]) -> None:
    """One stray `ND` makes a reader keep a whole column of measurements as text."""
    sample = [parse_number_or_limit(level) for level in levels[:: max(1, len(levels) // 1000)]]
    numbers = [number for number in sample if number is not None]
    stray = next((level for level in levels if parse_number_or_limit(level) is None), None) if numbers else None
    if len(numbers) >= 0.9 * len(sample) and (stray or any(number % 1 for number in numbers)):
        cause = "holds numbers as text" + (f", because of {quoted(stray)}" if stray else "")
        raise InputError(cause, "Convert it to numbers, or give it a categorical type", column=name)


def _refuse_dates_as_text(name: str, levels: list[str]) -> None:
    """One impossible date would make the whole column an identifier, to be ignored."""
    sample = levels[:: max(1, len(levels) // 100)]
    n_dates = sum(parse_date(level) is not None for level in sample)
    if n_dates < max(0.9 * len(sample), 1):
        return
    stray = next((level for level in levels if parse_date(level) is None), None)
    if stray is not None:
        cause = f"holds dates, and also {quoted(stray)}"
        raise InputError(cause, "Correct it or leave it empty, or give the column a categorical type", column=name)
