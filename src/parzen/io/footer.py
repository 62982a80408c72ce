"""Tells the notes below a table, and comments within it, from its rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from parzen.io.grid import JOIN, is_figure, tidy
from parzen.io.sample import Columns, Row, filled_width
from parzen.tables.missing import NO_VALUE, is_gap_word

_MOST_NOTES = 50
_WORD = re.compile(r"[^\W\d_]{3}")
_HEADING = re.compile(r"^[#*]+ |[^\W\d]:(\s|$)")
_PROSE = re.compile(rf"{_HEADING.pattern}|^[#*]|\w \w+ \w")
_RULE = re.compile(r"[-_=*]{4,}|```")
_COMMENT = r"^##?(\s|\x00|$)"


@dataclass(frozen=True)
class Footer:
    """Notes end the file and could not be rows of the table. An empty row, a rule or a heading sets them apart."""

    width: int
    first_rows: list[Row]  # of the table

    def cut(self, batches: Iterable[pl.DataFrame], top: int, note: Callable[[str], None]) -> Iterator[pl.DataFrame]:
        """The batches of numbered records without notes and comments, of which `note` is told."""
        held = None
        last = top
        for batch in batches:
            batch = self._without_comments(batch, note)
            rows = batch if held is None else pl.concat([held, batch])
            end = len(rows)
            first_candidate = max(len(rows) - _MOST_NOTES, 0)
            for at in reversed(range(first_candidate, len(rows))):
                if not self._is_note(rows["record"][at]):
                    break
                above = rows["row"][at - 1] if at else last
                is_apart = rows["row"][at] > above + 1 or self._opens_notes(rows["record"][at])
                if is_apart and above > top:
                    end = at
            held = rows[end:]
            if end:
                last = rows["row"][end - 1]
                yield rows[:end]
        if held is not None and len(held):
            note(f"The notes below the table, from row {held['row'][0]}, are skipped.")

    def _without_comments(self, rows: pl.DataFrame, note: Callable[[str], None]) -> pl.DataFrame:
        is_marked = rows["record"].str.starts_with("#")
        if self.width == 1 or not is_marked.any() or self._are_rows_marked:
            return rows
        marked = rows.filter(is_marked, pl.col("record").str.contains(_COMMENT))
        comments = [row for row, record in marked.iter_rows() if self._is_comment(record)]
        if not comments:
            return rows
        note("Lines of comment among the rows, which start with #, are skipped.")
        return rows.filter(~pl.col("row").is_in(comments))

    @cached_property
    def _are_rows_marked(self) -> bool:
        return 2 * sum(row.cells[0].startswith("#") for row in self.first_rows) > len(self.first_rows)

    def _is_comment(self, record: str) -> bool:
        """And not a row with a # for a gap, or in its label."""
        cells = list(map(tidy, record.split(JOIN)))
        under_figures = [cell for at, cell in enumerate(cells) if cell and at in self._figure_columns]
        is_misshapen = len(cells) < self.width or filled_width(cells) > self.width
        if is_misshapen and not any(map(is_figure, under_figures)):
            return True
        return not any(cells[1:]) or any(not is_figure(cell) and not is_gap_word(cell) for cell in under_figures)

    def _opens_notes(self, record: str) -> bool:
        """Of a record that is like a note. Without an empty row above it, it may as well be a row that is cut short."""
        first, *others = map(tidy, record.split(JOIN))
        is_prose = _PROSE.search(first) or (not others and _WORD.search(first))
        is_prose_among_figures = is_prose and 0 in self._figure_columns
        return not any(others) and bool(_RULE.fullmatch(first) or _HEADING.search(first) or is_prose_among_figures)

    def _is_note(self, record: str) -> bool:
        cells = list(map(tidy, record.split(JOIN)))
        filled = {at: cell for at, cell in enumerate(cells) if cell}
        if self.width == 1 or not filled:
            return False
        if len(filled) == 1 and _RULE.fullmatch(cells[0]):
            return True

        under_figures = [cell for at, cell in filled.items() if at in self._figure_columns]
        has_fitting_figure = any(map(is_figure, under_figures))
        could_be_a_row = len(cells) == self.width and (len(filled) == self.width or has_fitting_figure)
        opening = _HEADING if could_be_a_row else _PROSE
        if opening.search(cells[0]) and not any(opening.search(row.cells[0]) for row in self.first_rows):
            return len(filled) <= 2 or not any(map(is_figure, cells))

        if len(filled) > 2 or has_fitting_figure:
            return False
        if len(cells) < self.width:
            return True
        return any(_WORD.search(cell) and cell.lower() not in NO_VALUE for cell in under_figures)

    @cached_property
    def _figure_columns(self) -> frozenset[int]:
        return Columns(self.first_rows).with_figures
