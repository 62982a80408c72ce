"""What a column holds, in a form that merges over partitions, and the `Column` that follows from it."""

import re
from dataclasses import dataclass

import numpy as np

from parzen.engine import Floats
from parzen.errors import InputError, quoted
from parzen.tables.columns import Column
from parzen.tables.statistics import quantiles
from parzen.tables.table import Kind, Table, parse_number

MOST_LEVELS = 256
"""A category's commonest levels get a coordinate each, and the rest share one."""

_FEW_LEVELS = 10  # so few are all kept, however rare
_MOST_FLAGS = 5e7  # bounds a category's memory in a long table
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
            most = int(np.clip(_MOST_FLAGS / self.rows, 32, MOST_LEVELS))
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


def summarise(table: Table, at: int, weights: Floats) -> NumberSummary | LevelSummary:
    """Of the rows that have weight."""
    used = slice(None) if weights.all() else weights > 0
    of_kind = _summarise_levels if table.kinds[at] == "category" else _summarise_numbers
    return of_kind(table, at, table.values[used, at], weights[used])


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
