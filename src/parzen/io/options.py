"""What a user can say about a table file. Each field is the command-line option of the same name."""

import codecs
import re
from dataclasses import dataclass
from typing import Literal

from parzen.errors import InputError, listed, quoted

Kind = Literal["number", "date", "category"]

SPACES = "spaces"  # as a separator: any run of spaces and tabs
DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
CONVENTION_NAMES = {",": "decimal comma", "dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left as None is settled from the file."""

    sheet: str | None = None
    header_row: int | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    not_missing: tuple[str, ...] = ()
    last_year: int | None = None
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for option, value, choices in [
            ("--decimal", self.decimal, DECIMAL_MARKS),
            ("--date-order", self.date_order, DATE_ORDERS),
        ]:
            if value is not None and value not in choices:
                raise InputError(f"{option} cannot be {quoted(value)}", f"Use one of {listed(list(choices))}")
        if self.header_row is not None and self.header_row < 0:
            raise InputError("--header-row counts from 1, and is 0 for a file without a header")
        if self.last_year is not None and not 1100 <= self.last_year <= 9999:
            raise InputError("--last-year must be a year in full, such as 2050")
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator == "space":
            object.__setattr__(self, "separator", SPACES)
        if self.separator not in (None, SPACES) and not re.fullmatch(r'[^"\r\n]', self.separator or ""):
            raise InputError("--separator must be one character other than a quote, 'tab' or 'spaces'")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise InputError(f"--encoding {quoted(self.encoding)} is not a known encoding") from None
