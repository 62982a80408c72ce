"""Lines whose cells stand apart by runs of spaces or tabs."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass
from typing import Self

import polars as pl

from parzen.io.grid import JOIN, is_figure

Span = tuple[int, int]

# These suit both Python's regular expressions and polars'.
_QUOTED = r'"(?:[^"\\]|\\.|"")*"'
_WORD = r"(?:[<>]=? [-.0-9])?\S+|\S+"
_PATTERNS = (
    rf"{_QUOTED}|{_WORD}",
    rf"{_QUOTED}|[0-9]+[-/.][0-9]+[-/.][0-9]+ [0-9]+:\S+(?: [AP]M\b)?|{_WORD}",  # a date keeps its time
    rf"{_QUOTED}|\S+ [(\[][^)\]]{{1,30}}[)\]]|{_WORD}",  # a name keeps its unit
    rf"{_QUOTED}|\S+(?: \S+)*",  # only a wider space ends a cell
)
_TWO_NUMBERS = re.compile(r"-?[\d.,]+ -?[\d.,]+( |$)")


def cell_pattern(lines: list[str]) -> str:
    """The first of those that cut the most lines into the same number of cells."""

    def agreeing(pattern: str) -> int:
        rows = [cells_in(line, pattern) for line in lines]
        width = _usual_width(rows)
        alike = [cells for cells in rows if len(cells) == width]
        joins_numbers = any(_TWO_NUMBERS.match(cell) for cells in alike for cell in cells)
        return 0 if joins_numbers else len(alike)

    return max(_PATTERNS, key=agreeing)


def cells_in(line: str, pattern: str) -> list[str]:
    return re.findall(pattern, line)


@dataclass(frozen=True)
class Spacing:
    """Where the columns are aligned, a line with too few or too many cells is cut by their positions."""

    pattern: str  # of a cell
    width: int
    spans: list[Span]  # the characters that each column covers; none if the columns are not aligned

    @classmethod
    def of(cls, head: list[str]) -> Self:
        lines = [line for line in head if line.strip()]
        pattern = cell_pattern(lines)
        rows = [cells_in(line, pattern) for line in lines]
        width = _usual_width(rows)
        cases = [line for line, row in zip(lines, rows, strict=True) if len(row) == width and any(map(is_figure, row))]
        return cls(pattern, width, _spans(cases[len(cases) // 4 :], pattern))

    def records(self, lines: pl.Series) -> pl.Series:
        cells = lines.str.extract_all(self.pattern)
        lengths = cells.list.len()
        records = cells.list.join(JOIN)
        odd = ((lengths != self.width) & (lengths > 0)).arg_true()
        if self.spans and len(odd):
            records = records.scatter(odd, [JOIN.join(self._by_position(line)) for line in lines.gather(odd)])
        if records.str.contains('"', literal=True).any():
            records = _unquoted(records)
        return records.replace("", None)

    def _by_position(self, line: str) -> list[str]:
        """The line's own cells, if they do not keep to the columns. Words in the right margin become a comment."""
        cells = [""] * len(self.spans)
        starts, ends = zip(*self.spans, strict=True)
        at, last_end = 0, -2
        line = line.expandtabs()
        for match in re.finditer(self.pattern, line):
            is_in_margin = match.start() > max(ends[-1], last_end + 1) and match[0][0].isalpha()
            is_comment = line.startswith("# ", match.start()) and bool(cells[-1])
            if is_comment or (is_in_margin and is_figure(cells[-1])):
                return [*cells, f"# {line[match.start() :]}"]
            under = range(bisect_right(ends, match.start()), bisect_left(starts, match.end()))
            runs_on = not under and match.start() == last_end + 1 and not is_figure(match[0])
            if len(under) != 1 and not runs_on:
                return cells_in(line, self.pattern)
            at = under[0] if under else at
            cells[at] = f"{cells[at]} {match[0]}".lstrip()
            last_end = match.end()
        return cells_in(line, self.pattern) if line.startswith("#") else cells


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(widths, key=widths.__getitem__, default=1)


def _spans(lines: list[str], pattern: str) -> list[Span]:
    """None unless the lines are padded, and a clear strip runs down between each two columns."""
    if not any("  " in line.strip() for line in lines):
        return []
    by_line = [[match.span() for match in re.finditer(pattern, line.expandtabs())] for line in lines]
    spans: list[Span] = []
    for column in zip(*by_line, strict=False):
        starts, ends = zip(*column, strict=True)
        if spans and min(starts) <= spans[-1][1]:
            return []
        spans.append((min(starts), max(ends)))
    return spans


def _unquoted(records: pl.Series) -> pl.Series:
    """R writes a quote within quotes as \\" or as two."""
    cell = pl.element()
    inner = cell.str.extract(r'^"(.*)"$').str.replace_all(r'\\"|""', '"')
    return records.str.split(JOIN).list.eval(inner.fill_null(cell)).list.join(JOIN)
