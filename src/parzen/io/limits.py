"""How much of a file is accepted. docs/files.md states the same figures."""

from parzen.errors import InputError

COLUMNS = 20_000
LINE_BYTES = 16 * 2**20
EMPTY_ROWS = 2_000_000  # in one run; a spreadsheet can export a million

# A table that is read whole. Streaming has no such limits.
TABLE_BYTES = 2 * 2**30
TABLE_CELLS = 250_000_000
LABEL_SPELLINGS = 50_000

# A sheet is always held whole.
WORKBOOK_BYTES = 2**30
SHEET_CELLS = 50_000_000

# So is a file of Weka, Stata or SPSS, whose cells pass through Python's own objects.
HELD_CELLS = 50_000_000


def check(amount: int, limit: int, what: str, file: str, remedy: str = "Use a smaller table") -> None:
    if amount > limit:
        raise InputError(f"over the limit of {limit:,} {what}", remedy, file=file)
