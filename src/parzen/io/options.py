"""What a user can say about a table file. Each field is the command-line option of the same name."""

import codecs
from dataclasses import dataclass
from typing import Literal

from parzen.errors import InputError, listed, quoted

Kind = Literal["number", "date", "category"]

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

    def __post_init__(self) -> None:
        for option, value, choices in [
            ("--decimal", self.decimal, DECIMAL_MARKS),
            ("--date-order", self.date_order, DATE_ORDERS),
        ]:
            if value is not None and value not in choices:
                raise InputError(f"{option} cannot be {quoted(value)}", f"Use one of {listed(list(choices))}")
        if self.header_row is not None and self.header_row < 1:
            raise InputError("--header-row counts from 1")
        if self.last_year is not None and not 1100 <= self.last_year <= 9999:
            raise InputError("--last-year must be a year in full, such as 2050")
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError("--separator must be one character other than a quote, or 'tab'")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise InputError(f"--encoding {quoted(self.encoding)} is not a known encoding") from None
