"""A file's first rows as figures, words and gaps: the evidence for where its table starts."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from typing import Self

from parzen.io.grid import COMMENT, is_figure, name_key
from parzen.tables.limits import parse_number_or_limit
from parzen.tables.missing import NAMES_LIKE_MISSING, is_gap_word

# What laboratories and programs write in place of a number. It is neither a name nor a unit.
_RESULT = re.compile(r"ND|nd|(?i:n\.d\.?|b\.?d\.?l\.?|lo[dq]|-?inf|[<>].*[^>]|-?\d*[.,]\d.*)")
_POWER_OF_TEN = re.compile(r"1(?:[, ]?000)*|1[eE]-?\d+")
_UNIT_SIGN = re.compile(r"\W*[%‰°$€£]\W*|\[?#\]?")
_UNIT = re.compile(r"#?\s?(?:[(\[].*[)\]]|[^\s(\[]{0,6}[/%°][^\s)\]]{0,6})")


@dataclass(frozen=True)
class Row:
    number: int
    cells: list[str]
    figures: frozenset[int]  # the positions of numbers, dates and times
    words: frozenset[int]  # the positions of all else but gaps

    @classmethod
    def of(cls, number: int, cells: list[str], missing: Collection[str]) -> Self:
        figures = frozenset(at for at, cell in enumerate(cells) if is_figure(cell))
        others = (at for at, cell in enumerate(cells) if cell and at not in figures and cell not in missing)
        words = frozenset(at for at in others if _is_word(cells[at]))
        return cls(number, cells, figures, words)

    @cached_property
    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @cached_property
    def width(self) -> int:
        return filled_width(self.cells)

    @property
    def is_comment(self) -> bool:
        return bool(COMMENT.match(self.cells[0]))

    @property
    def has_repeats(self) -> bool:
        return len({self.cells[at] for at in self.words}) < len(self.words)

    def has_names(self, keys: set[str]) -> bool:
        """Whether these are among its cells, as `name_key` spells them."""
        others = {name_key(cell) for at, cell in enumerate(self.cells) if at not in self.figures}
        absent = keys - others
        if not keys or not all(map(is_figure, absent)):  # the quick way out for a case, which is mostly figures
            return False
        return absent <= {name_key(self.cells[at]) for at in self.figures}

    def shifted(self) -> Self:
        """With an empty cell in front."""
        figures = frozenset(at + 1 for at in self.figures)
        words = frozenset(at + 1 for at in self.words)
        return type(self)(self.number, ["", *self.cells], figures, words)


class Columns:
    """What some rows of a table hold in each column.

    `texts` are the positions of columns that are known to be categories, and `levels` are known to be values.
    """

    def __init__(self, rows: Sequence[Row], texts: Collection[int] = (), levels: Collection[str] = ()) -> None:
        self._rows = rows
        self._levels = levels
        self._counted: dict[int, Counter[str]] = {}
        n_figures = Counter(chain.from_iterable(row.figures for row in rows))
        n_words = Counter(chain.from_iterable(row.words for row in rows if row.figures))
        self.with_figures = frozenset(at for at in n_figures if n_figures[at] >= n_words[at] and at not in texts)

    def has(self, at: int, cell: str) -> bool:
        return cell in self._counts(at) or cell in self._levels

    def has_few_levels(self, at: int) -> bool:
        counts = self._counts(at)
        return bool(counts) and (2 * len(counts) <= counts.total() or any(cell in self._levels for cell in counts))

    def strangers(self, row: Row) -> list[int]:
        """Where the row has a word in a column of figures, and no other row has that word."""
        above_figures = row.words & self.with_figures
        return [at for at in above_figures if not self.has(at, row.cells[at]) and not _RESULT.fullmatch(row.cells[at])]

    def recurring(self, row: Row) -> list[int]:
        return [at for at in row.words if self.has(at, row.cells[at])]

    def is_case(self, row: Row) -> bool:
        """Whether its values outnumber the words that stand where figures should."""
        n_values = len(row.figures & self.with_figures) + len(self.recurring(row))
        return n_values > len(self.strangers(row))

    def is_heading(self, row: Row) -> bool:
        """Whether it has words above the figures, as names and units do, and no value."""
        if not all(self._is_scale(row, at) for at in row.figures & self.with_figures):
            return False
        return len(self.strangers(row)) > len(self.recurring(row))

    def is_like_units(self, row: Row) -> bool:
        """Names do not repeat."""
        return row.has_repeats or self._has_units(row)

    def is_foreign(self, row: Row) -> bool:
        """Whether it has only words, and none of them is a level of its column."""
        if row.figures or not row.words or row.words & self.with_figures:
            return False
        return all(self.has_few_levels(at) and not self.has(at, row.cells[at]) for at in row.words)

    def could_be_names(self, row: Row) -> bool:
        return not self.could_be_case(row) and not self.is_like_units(row)

    def could_be_case(self, row: Row) -> bool:
        """Whether anything in a heading speaks for a row in which every measurement failed."""
        above_figures = row.words & self.with_figures
        if self.recurring(row) or len(self.strangers(row)) < len(above_figures):
            return True
        if self._has_units(row):
            return False
        units = {row.cells[at] for at in above_figures}
        labels = [at for at in (row.words | row.figures) - self.with_figures if row.cells[at] not in units]
        return any(self._is_like_its_labels(at, row.cells[at]) for at in labels)

    def is_unlike(self, at: int, cell: str) -> bool:
        """Whether a number lies more than the column's range outside it."""
        value = parse_number_or_limit(cell)
        parsed = map(parse_number_or_limit, self._counts(at))
        numbers = [number for number in parsed if number is not None]
        if value is None or not numbers:
            return False
        low, high = min(numbers), max(numbers)
        return not 2 * low - high <= value <= 2 * high - low

    def has_decimals(self, at: int) -> bool:
        counts = self._counts(at)
        n_decimals = sum(count for cell, count in counts.items() if "." in cell or "," in cell)
        return 2 * n_decimals > counts.total()

    def _has_units(self, row: Row) -> bool:
        are_units = [is_unit(row.cells[at]) for at in row.words & self.with_figures]
        return any(are_units) and 2 * sum(are_units) >= len(are_units)

    def _is_scale(self, row: Row, at: int) -> bool:
        """The unit of a ratio is written 1, and that of thousands 1000."""
        cell = row.cells[at]
        if not _POWER_OF_TEN.fullmatch(cell) or self.has(at, cell):
            return False
        return self._has_units(row) or (cell == "1" and self.has_decimals(at))

    def _is_like_its_labels(self, at: int, cell: str) -> bool:
        """Among names or codes that do not recur, W1 is like W27."""
        return not self.has_few_levels(at) and _shape(cell) in map(_shape, self._counts(at))

    def _counts(self, at: int) -> Counter[str]:
        """Of a column's cells, gaps aside."""
        if at not in self._counted:
            self._counted[at] = Counter(row.cells[at] for row in self._rows if at in row.figures or at in row.words)
        return self._counted[at]


def main_stretch(rows: Sequence[Row]) -> list[Row]:
    """The consecutive rows of one form that are likeliest to be the table's.

    Text above a table may be longer than the table, and notes below it are short. So it is the last with much in it.
    """

    def form(row: Row) -> tuple[int, bool]:
        return len(row.cells), bool(row.figures) and row.n_filled > 1

    def content(stretch: list[Row]) -> int:
        return sum(min(row.n_filled - 1, 2) + min(len(row.figures), 3) for row in stretch)

    stretches = [list(stretch) for _, stretch in groupby(rows, form)]
    most = max(map(content, stretches))
    return next(stretch for stretch in reversed(stretches) if 3 * content(stretch) >= most)


def filled_width(cells: Sequence[str]) -> int:
    """Up to the last cell that holds anything."""
    return next((position for position in range(len(cells), 0, -1) if cells[position - 1]), 0)


def counts_rows(rows: Sequence[Row]) -> bool:
    """Whether the first column runs 0, 1, 2 or 1, 2, 3."""
    labels = [row.cells[0] for row in rows if 0 in row.figures]
    runs = [[str(first + at) for at in range(len(labels))] for first in (0, 1)]
    return len(labels) > 2 and labels in runs


def is_unit(cell: str) -> bool:
    """Whether it is wholly in brackets, or like m/s."""
    return bool(_UNIT.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return not is_gap_word(cell) or cell in NAMES_LIKE_MISSING or bool(_UNIT_SIGN.fullmatch(cell))


def _shape(cell: str) -> str:
    kinds = ("9" if char.isdigit() else "A" if char.isupper() else "a" if char.isalpha() else char for char in cell)
    return "".join(kind for kind, _ in groupby(kinds))
