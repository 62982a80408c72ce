"""What lies under a header: a column of row names that it leaves out, and rows of units before the first case."""

import re
from collections.abc import Collection

from parzen.errors import InputError
from parzen.io.grid import Expected, is_figure, name_key
from parzen.io.sample import Columns, Row, counts_rows

_DASHES = re.compile(r"[+: ]*[-=_][-=_+: ]*|\[-\]|\(-\)")
_RULE_LENGTH = 3
_CUT_NUMBER = re.compile(r"(^|,)-?\d+,\d+(,|$)|\d,\d{3}\.")


def has_row_names(header: Row, body: list[Row], has_commas: bool) -> bool:
    """R names every column but the first, which holds a different name or number for each row.

    Where a file `has_commas`, a cell too many may as well come of one in a number or a name.
    """
    longer = _one_cell_longer(header, body)
    if not longer or len(longer[0].cells) == len(header.cells):
        return False
    if has_commas:
        return counts_rows(body) and not any(_CUT_NUMBER.search(",".join(row.cells[1:])) for row in longer)
    labels = [row.cells[0] for row in longer]
    return len(set(labels)) == len(labels) and all(label.isdigit() or not is_figure(label) for label in labels)


def refuse_shifted_names(header: Row, body: list[Row], file: str) -> None:
    """A spreadsheet fills out R's short header at the wrong end."""
    if len(header.cells) > header.width and _one_cell_longer(header, body) and counts_rows(body):
        cause = "the last column has no name and the first counts the rows, so the names may be one cell off"
        remedy = f"Move them to the right, or give --header-row {header.number} if they are in place"
        raise InputError(cause, remedy, file=file, row=header.number)


def _one_cell_longer(header: Row, body: list[Row]) -> list[Row]:
    """The rows that are, if most cases are."""
    cases = [row for row in body if row.figures] or body
    longer = [row for row in cases if row.width == header.width + 1]
    return longer if header.cells[0] and 2 * len(longer) > len(cases) else []


def count_units(header: Row, body: list[Row], expected: Expected) -> int:
    """The rows before the first case: words above the figures, such as units and formats; comments; and rules."""
    text_keys = set(map(name_key, expected.texts))
    texts = [at for at, name in enumerate(header.cells) if name_key(name) in text_keys]
    count = 0
    for at, row in enumerate(body):
        below = body[at + 1 :]
        filled = {cell for cell in row.cells if cell}
        if all(map(_DASHES.fullmatch, filled)):
            if _is_no_case(filled, header, below):
                count = at + 1
        elif _is_units(row, header, Columns(below, texts, expected.levels), follows_units=count > 0):
            count = at + 1
        else:
            break
    return count


def _is_no_case(dashes: Collection[str], header: Row, below: list[Row]) -> bool:
    """They are a rule or say "no unit", unless the file writes its gaps so. One or two short ones are gaps."""
    are_gaps_too = any(cell in dashes for row in below if row.figures for cell in row.cells)
    return (header.width > 2 or max(map(len, dashes)) >= _RULE_LENGTH) and not are_gaps_too


def _is_units(row: Row, header: Row, columns: Columns, follows_units: bool) -> bool:
    if len(row.cells) == 1 < header.width:  # it may be a case that is cut short
        return bool(row.words) and (row.is_comment or columns.is_like_units(row))
    if follows_units and columns.is_foreign(row):
        return True
    return columns.is_heading(row) and not columns.could_be_case(row)


def refuse_doubtful_case(header: Row, cases: list[Row], file: str) -> None:
    """Where gaps are dashes, a row of them may be units or a case. Years under a wide heading may be names."""
    row, *below = cases
    if header.width > 2 and not "".join(row.cells).strip("-"):
        raise InputError("holds only dashes, like a row of units", "Delete it", file=file, row=row.number)

    columns = Columns(below)
    if not columns.recurring(row) and any(row.cells[at] == "%" for at in columns.strangers(row)):
        raise InputError("holds % as a row of units would, beside numbers", "Delete it", file=file, row=row.number)

    names = header.cells[1 : row.width]
    has_spans = len(set(names) - {""}) < len(names)
    has_only_figures = len(row.figures) > 1 and not row.words and not row.cells[0]
    if has_spans and has_only_figures and all(columns.is_unlike(at, row.cells[at]) for at in row.figures):
        remedy = f"Give --header-row {row.number} if it holds the names, or name every column above it"
        raise InputError("this row looks like part of the header", remedy, file=file, row=row.number)
