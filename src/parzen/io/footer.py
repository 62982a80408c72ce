"""Tells the notes below a table from its last rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from parzen.io.grid import JOIN, is_figure, tidy
from parzen.io.missing import NO_VALUE

_MOST_NOTES = 50
_WORD = re.compile(r"[^\W\d_]{3}")
_HEADING = re.compile(r"^[#*]+ |[^\W\d]:(\s|$)")
_PROSE = re.compile(rf"{_HEADING.pattern}|^[#*]|\w \w+ \w")


@dataclass(frozen=True)
class Footer:
    """Notes come after an empty row, end the file, and could not be rows of the table."""

    width: int
    first_rows: list[list[str]]  # of the table

    def cut(self, batches: Iterable[pl.DataFrame], top: int, on_notes: Callable[[int], None]) -> Iterator[pl.DataFrame]:
        """The batches of numbered records without the notes, whose first row number goes to `on_notes`."""
        held = None
        last = top
        for batch in batches:
            rows = batch if held is None else pl.concat([held, batch])
            end = len(rows)
            first_candidate = max(len(rows) - _MOST_NOTES, 0)
            for at in reversed(range(first_candidate, len(rows))):
                if not self._is_note(rows["record"][at]):
                    break
                above = rows["row"][at - 1] if at else last
                if rows["row"][at] > above + 1 and above > top:
                    end = at
            held = rows[end:]
            if end:
                last = rows["row"][end - 1]
                yield rows[:end]
        if held is not None and len(held):
            on_notes(held["row"][0])

    def _is_note(self, record: str) -> bool:
        cells = list(map(tidy, record.split(JOIN)))
        filled = {at: cell for at, cell in enumerate(cells) if cell}
        if self.width == 1 or not filled:
            return False

        under_figures = [cell for at, cell in filled.items() if self._holds_figures(at)]
        has_fitting_figure = any(map(is_figure, under_figures))
        could_be_a_row = len(cells) == self.width and (len(filled) == self.width or has_fitting_figure)
        opening = _HEADING if could_be_a_row else _PROSE
        if opening.search(cells[0]) and not any(opening.search(row[0]) for row in self.first_rows):
            return len(filled) <= 2 or not any(map(is_figure, cells))

        if len(filled) > 2 or has_fitting_figure:
            return False
        if len(cells) < self.width:
            return True
        return any(_WORD.search(cell) and cell.lower() not in NO_VALUE for cell in under_figures)

    def _holds_figures(self, at: int) -> bool:
        cells = [row[at] for row in self.first_rows if at < len(row) and row[at]]
        return 2 * sum(map(is_figure, cells)) > len(cells)
