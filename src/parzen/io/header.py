"""Finds, among a file's first rows, the one where its table starts: the header, or else the first case."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise, takewhile
from statistics import median_high, mode

from parzen.errors import InputError
from parzen.io.first_row import Verdict, is_series, verdict_on
from parzen.io.grid import POSITIONAL, Expected, is_figure, name_key
from parzen.io.sample import Columns, Row, counts_rows, is_unit, main_stretch

_FARTHEST_NAMED = 30  # rows below the first full one, where no figures show which rows are cases


@dataclass(frozen=True)
class HeaderSearch:
    """A header is words where the rows below have figures. Where the evidence is even, the expected names decide."""

    rows: list[Row]
    file: str
    expected: Expected

    def start(self, header_row: int | None) -> tuple[Row, bool]:
        """The row, and whether it is a header. `header_row` is the user's: the first of the rows, or 0 for none."""
        if header_row:
            return self.rows[0], True
        top = self._first_full_row()
        if header_row == 0:
            return self._checked(self._first_case(top)), False
        if named := self._named_row(top):
            return named, True

        verdict = self._verdict(top)
        is_heading = verdict == "names" and self._columns.is_heading(top)
        if is_heading and not self._columns.is_like_units(top):
            return top, True
        first = top if verdict == "names" else self._first_case(top)
        commented = self._commented_header(first)
        is_all_text = verdict == "names" and not self._columns.with_figures  # where only the first line is likelier
        if commented and (commented is self.rows[0] or not is_all_text):
            return commented, True
        if verdict == "either":
            remedy = f"Give --header-row {top.number} if they are names, or --header-row 0 if the file has none"
            raise InputError("this row could hold column names or values", remedy, file=self.file, row=top.number)
        return (top, True) if verdict == "names" else (self._checked(first), False)

    @cached_property
    def _uncommented(self) -> list[Row]:
        return [row for row in self.rows if not row.is_comment] or self.rows

    @cached_property
    def _stretch(self) -> list[Row]:
        return main_stretch(self._uncommented)

    @cached_property
    def _columns(self) -> Columns:
        return Columns(self._stretch, levels=self.expected.levels)

    @cached_property
    def _length(self) -> int:
        """Of a case, in cells."""
        return len(self._stretch[0].cells)

    def _first_full_row(self) -> Row:
        """Titles are narrow, or are prose that is cut into more cells than a case has."""
        rows = self._uncommented
        typical = median_high(row.n_filled for row in self._stretch)
        if rows[0].cells[0] == "" and len(rows[0].cells) == 2 == typical:
            return rows[0]  # one named column beside a data frame's unnamed index
        longer = (len(row.cells) for row in rows if len(row.cells) > self._length and self._columns.is_case(row))
        longest = max(longer, default=self._length)
        full = [row for row in rows if 2 * row.n_filled > typical and row.width <= longest]
        top = self._last_heading(full)

        # Settings, a line of text, and then values without a header.
        settings = [row for row in full if top.number <= row.number < self._stretch[0].number]
        have_values = sum(bool(row.figures) for row in settings) > 1
        are_apart = have_values and self._is_break(settings[-1], self._stretch[0])
        if are_apart and not any(map(self._columns.is_case, settings)):
            return self._stretch[0]
        return top

    def _last_heading(self, full: list[Row]) -> Row:
        """Export details and group names give way to a heading that is fuller, or that starts a new block."""
        columns = self._columns
        is_used = [any(cells) for cells in zip(*(row.cells for row in self._stretch), strict=True)]

        def fullness(row: Row) -> int:
            return sum(map(bool, compress(row.cells, is_used)))

        def is_case(row: Row) -> bool:
            return len(row.cells) == self._length and columns.is_case(row)

        top = full[0]
        fullest = fullness(top)
        has_cases = is_case(top)
        has_ended = bool(top.figures) or top.cells[0].endswith((":", "=")) or not columns.is_heading(top)
        for before, row in pairwise(full):
            if not columns.is_heading(row):
                has_ended = True
                has_cases = has_cases or is_case(row)
            else:
                has_ended = has_ended or self._is_break(before, row)
                starts_block = has_ended and not has_cases and columns.could_be_names(row)
                if fullness(row) > fullest or (starts_block and fullness(row) >= fullness(top)):
                    top = row
                    has_ended = has_cases = False
            fullest = max(fullest, fullness(row))
        return top

    def _is_break(self, before: Row, after: Row) -> bool:
        """Whether a line of text lies between them, or more empty rows than lie between two cases."""
        between = [row for row in self.rows if before.number < row.number < after.number]
        if between:
            return any(len(row.cells) != self._length for row in between)
        steps = [later.number - row.number for row, later in pairwise(self._stretch)]
        return after.number - before.number > mode(steps or [1])

    def _named_row(self, top: Row) -> Row | None:
        """The row with the expected names. Text above the table may list them too, but seldom in as many cells."""
        keys = set(map(name_key, self.expected.names))
        named = [row for row in self.rows if row.has_names(keys)]
        named = [row for row in named if 0 <= self._length - len(row.cells) <= 1] or named
        named = [row for row in named if 2 * row.n_filled > top.n_filled] or named
        named = [row for row in named if not row.is_comment] or named
        if not named or not self.expected.whole:
            return named[0] if named else None

        # A typed name may be a value, or a position, by mistake. A header's names are words that do not recur.
        row = named[0]
        if len(named) > 1 or all(map(is_figure, self.expected.names)):
            return None
        if row.number <= top.number:
            return row if row.n_filled > 1 or self._length == 1 else None
        is_near = self.rows.index(row) - self.rows.index(top) < _FARTHEST_NAMED
        return row if self._columns.is_heading(row) or (is_near and not row.figures) else None

    def _verdict(self, row: Row) -> Verdict:
        """By the rows below it, and then by the names that are expected."""
        below = [other for other in self.rows if other.number > row.number]
        if not row.figures:  # files that were joined repeat their header
            below = [other for other in below if other.cells != row.cells]
        verdict = verdict_on(row, below, self.expected.levels)

        names = self.expected.names
        is_positional = bool(names) and all(map(POSITIONAL.fullmatch, names))
        if is_positional and all(row.cells[: row.width]) and not self._columns.is_heading(row):
            return "values" if verdict == "either" or not self.expected.whole else verdict
        keys = {name_key(name) for name in names if not is_figure(name)}
        is_surely_values = verdict == "values" and (bool(row.figures) or row.has_repeats)
        return "names" if row.has_names(keys) and not is_surely_values else verdict

    def _first_case(self, top: Row) -> Row:
        """If `top` is a case. Those that have many gaps, or start like a comment, were passed over."""
        for row in reversed(self._above(top)):
            is_of_gaps = not row.words and not row.figures and row.n_filled > 1
            is_like_a_case = (self._columns.is_case(row) or is_of_gaps) and not self._columns.strangers(row)
            if len(row.cells) != len(top.cells) or not is_like_a_case:
                break
            top = row
        return top

    def _checked(self, first: Row) -> Row:
        """The first case of a table without a header, if what stands right above it cannot be one too."""
        row = next((row for row in self.rows if row.number == first.number - 1), None)
        if row is None or len(row.cells) != len(first.cells) or self._columns.strangers(row):
            return first
        if self._columns.could_be_case(row):
            remedy = "Delete it if it is a title, or add a row of column names"
            raise InputError("this row could be a title or a case", remedy, file=self.file, row=row.number)
        return first

    def _commented_header(self, first: Row) -> Row | None:
        """The names may be the last line of comment, or the last but for units."""
        columns = self._columns
        has_row_names = counts_rows(self._stretch)

        def fits(row: Row) -> bool:
            if has_row_names and len(row.cells) == len(first.cells) - 1:
                row = row.shifted()
            is_as_wide = len(row.cells) == len(first.cells) and 2 * row.n_filled > first.n_filled
            return is_as_wide and (columns.is_heading(row) or is_series(row) or not columns.with_figures)

        above = [row for row in self._above(first) if row.n_filled > 1 or len(row.cells[0]) > 1]
        comments = list(takewhile(lambda row: row.is_comment and fits(row), reversed(above)))
        names = [row for row in comments if not row.has_repeats and not any(map(is_unit, row.cells))]
        return (names or comments[::-1])[0] if comments else None

    def _above(self, row: Row) -> list[Row]:
        return [other for other in self.rows if other.number < row.number]
