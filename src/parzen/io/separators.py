"""Tells from a text file's first lines what separates its cells."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from parzen.io.dates import read_dates
from parzen.io.grid import JOIN, is_figure, name_key
from parzen.io.options import SPACES
from parzen.io.spaced import cell_pattern, cells_in

SEPARATORS = "\t;|,"  # a tie goes to the earlier one, since commas also occur in numbers and names

_COMMA_NUMBER = re.compile(r"[^\w,;|.]*+[\d.]++(?:\s\d{3})*(,\d+)*[^\w,;|]*")
_NUMBER = re.compile(r"[<>]?=? ?[-+]?(\d++([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_NUMBERS_APART = re.compile(r"\d\.\d* +-?\d*\.\d|\d {2,}-?[\d.]")


class _Cut(NamedTuple):
    """The most lines that a separator cuts into the same number of cells."""

    separator: str
    lines: list[int]
    rows: list[list[str]]

    @classmethod
    def of(cls, separator: str, rows: Iterable[tuple[int, list[str]]]) -> "_Cut":
        by_width = defaultdict(list)
        with suppress(csv.Error):  # reported with its row when the file is read
            for line, cells in rows:
                if len(cells) > 1:
                    by_width[len(cells)].append((line, cells))
        agreeing = max(by_width.values(), key=len, default=[])
        return cls(separator, [line for line, _ in agreeing], [cells for _, cells in agreeing])

    @property
    def has_figures(self) -> bool:
        rows = self.rows[-20:]
        return 2 * sum(any(is_figure(cell.strip()) for cell in row) for row in rows) > len(rows)

    def is_text_above(self, other: "_Cut") -> bool:
        is_above = bool(self.lines) and len(other.lines) > 2 and self.lines[-1] < other.lines[0]
        return is_above and other.has_figures and not self.has_figures


def separator_of(head: list[str], names: Collection[str]) -> str:
    """SPACES for runs of spaces, and JOIN for a single column. `names` are expected in the header."""
    lines = [line for line in head if line.strip()]
    cuts = [_cut_at(separator, lines) for separator in SEPARATORS]
    tables = [cut for cut in cuts if not any(cut.is_text_above(other) for other in cuts)]
    naming = [cut for cut in cuts if _finds_names(cut.separator, lines, names)]
    best = max(naming or tables, key=lambda cut: (len(cut.lines), cut.has_figures))

    spaced = _cut_at_spaces(lines)
    are_spaces_naming = _finds_names(SPACES, lines, names)
    if naming and not are_spaces_naming:
        return best.separator
    if are_spaces_naming and not naming and not best.lines:
        return SPACES
    if _is_spaced_table(spaced, lines, names) and _beats(spaced, best, lines):
        return SPACES
    return best.separator if naming or (best.lines and not _is_one_column(best, lines)) else JOIN


def is_padded(head: list[str], separator: str) -> bool:
    """Whether a space follows the separator: before an opening quote, or in every line that has one."""
    padded = f"{separator} "
    before_quotes = (line.partition('"')[0] for line in head if '"' in line)
    if any(text.endswith(padded) for text in before_quotes):
        return True
    return all(padded in line for line in head if separator in line)


def _finds_names(separator: str, lines: list[str], names: Collection[str]) -> bool:
    """Whether it cuts a line into the names, of which there are several. That settles it for a file of few rows."""
    keys = set(map(name_key, names))
    if len(keys) < 2:
        return False
    first = min(keys)
    rows = (line.split(None if separator == SPACES else separator) for line in lines if first in line.lower())
    return any(keys <= {name_key(cell.strip(' "')) for cell in cells} for cells in rows)


def _cut_at(separator: str, lines: list[str]) -> _Cut:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    has_it = any(separator in line for line in lines)
    return _Cut.of(separator, ((reader.line_num - 1, cells) for cells in reader) if has_it else ())


def _cut_at_spaces(lines: list[str]) -> _Cut:
    """Of the lines that have no other separator, but in quotes or as a decimal comma."""

    def has_separator(cell: str) -> bool:
        is_quoted = cell[0] == cell[-1] == '"'
        return not is_quoted and any(mark in cell for mark in ",;|") and not _COMMA_NUMBER.fullmatch(cell)

    spaced = {at: line for at, line in enumerate(lines) if len(line.split(maxsplit=1)) > 1}
    pattern = cell_pattern(list(spaced.values()))
    rows = ((at, cells_in(line, pattern)) for at, line in spaced.items())
    return _Cut.of(SPACES, ((at, cells) for at, cells in rows if not any(map(has_separator, cells))))


def _is_spaced_table(cut: _Cut, lines: list[str], names: Collection[str]) -> bool:
    """And not one column of names, dates or amounts that have spaces in them."""
    if not cut.lines or 2 * len(cut.lines) <= cut.lines[-1] - cut.lines[0]:
        return False
    first = cut.lines[0]
    if {name_key(line) for line in lines[: first + 1]} & set(map(name_key, names)):
        return False

    middle = len(cut.lines) // 2
    line = lines[cut.lines[middle]].strip()
    numbers = [cell for cell in cut.rows[middle] if _NUMBER.fullmatch(cell)]
    n_decimals = sum("." in number or "," in number for number in numbers)
    if n_decimals > 1 or re.search(r'  |\t|" | "', line):
        return True
    if read_dates(pl.Series([line]), "dmy")[0] is not None:
        return False
    width = len(cut.rows[0])
    has_short_header = first > 0 and len(lines[first - 1].split()) == width - 1 > 1
    is_headed = first == 0 or has_short_header or not any(map(is_figure, cut.rows[0]))
    is_all_alike = width > 2 and len(cut.lines) >= len(lines) - 1 > 2
    return is_headed and (bool(numbers) or is_all_alike)


def _beats(spaced: _Cut, other: _Cut, lines: list[str]) -> bool:
    if other.separator == "\t" and set(spaced.lines) & set(other.lines):
        # Tabs are spaces too. They lose where they leave numbers together, or are doubled in some lines.
        if not set(other.lines) <= set(spaced.lines) and len(other.lines) > len(spaced.lines):
            return False
        is_doubled = any("\t\t" in lines[at] for at in set(spaced.lines) - set(other.lines))
        return is_doubled or any(_NUMBERS_APART.search(cell) for cell in other.rows[-1] if len(cell) < 200)
    if not other.lines or other.is_text_above(spaced):
        return True
    return len(spaced.lines) >= len(other.lines) and (spaced.lines[-1] >= other.lines[-1] or not other.has_figures)


def _is_one_column(cut: _Cut, lines: list[str]) -> bool:
    """Of text that has a comma here and there, or of numbers with decimal commas."""
    separator = cut.separator
    if separator in lines[0]:
        return False
    if all(_COMMA_NUMBER.fullmatch(line) for line in lines if separator in line):
        return True
    cuts_last_two = sum(separator in line for line in lines[-2:]) == 2
    is_a_block = len(cut.lines) > 2 and cut.lines[-1] - cut.lines[0] < len(cut.lines) + 2 and cut.has_figures
    return 2 * len(cut.lines) < len(lines) and not cuts_last_two and not is_a_block
