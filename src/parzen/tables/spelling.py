"""How a file wrote a column, and the spelling of times that files and frames share."""

import re
from dataclasses import dataclass
from typing import Literal

from parzen.errors import InputError

PER_CENT, CLOCK = "%", "hours and minutes"
"""The units that are not currencies."""

Clock = Literal["either", "plain", "zoned"]
"""Whether times have no zone, or have offsets from UTC. Times in UTC itself go with both."""

_CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? \+?)?(?P<minus>-)?(?:(?P<hours>\d{1,9}):)??"
    r"(?P<first>\d{1,9}):(?P<second>[0-5]\d)(?P<fraction>[.,]\d+)?(?: ?(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
_MARGIN = 2  # how many times larger or smaller than any in training a plausible number may be


@dataclass(frozen=True)
class Spelling:
    """It settles what a later file leaves open."""

    column: str
    convention: str = ""  # the decimal mark or the date order, if the file showed one
    unit: str = ""  # PER_CENT, CLOCK or a currency
    smallest: float = 0.0  # of the numbers' sizes, zero aside
    largest: float = 0.0
    last_year: int | None = None  # that two digits can mean, if the user gave it
    clock: Clock = "either"
    zone: str = ""  # of zoned times: its name, or their commonest offset, as in UTC+09:00
    missing: tuple[str, ...] = ()  # the user's own words for a gap

    @property
    def plausible_sizes(self) -> tuple[float, float]:
        return self.smallest / _MARGIN, self.largest * _MARGIN


def check_clocks(fitted: Clock, found: Clock, column: str, file: str | None = None) -> None:
    """09:00 on a clock somewhere is not 09:00 in UTC, and nothing tells which is meant."""
    if (fitted, found) == ("zoned", "plain"):
        cause = "has no time zone, and in training it had one"
        raise InputError(cause, "Give the times their zone or offset", file=file, column=column)
    if (fitted, found) == ("plain", "zoned"):
        cause = "has a time zone, and in training it had none"
        raise InputError(cause, "Give the times as they were in training", file=file, column=column)


def clock_text(seconds: float) -> str:
    """As a spreadsheet shows a duration: 26:00:05, or -1:30:00."""
    minutes, rest = divmod(round(abs(seconds), 6), 60)
    text = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:09.6f}".rstrip("0").removesuffix(".")
    return f"-{text}" if seconds < 0 else text


def parse_clock(text: str) -> float | None:
    """The seconds in a time of day or a duration. 6:30 is hours and minutes, and 6:30.5 minutes and seconds."""
    parts = _CLOCK.fullmatch(text.strip())
    if parts is None:
        return None
    if parts["hours"] or parts["fraction"]:
        fraction = float((parts["fraction"] or "0").replace(",", "."))
        hours = int(parts["hours"] or 0)
        minutes = int(parts["first"])
        seconds = int(parts["second"]) + fraction
    else:
        hours = int(parts["first"])
        minutes = int(parts["second"])
        seconds = 0.0
    if parts["half"]:
        if hours > 12:
            return None
        hours = hours % 12 + (12 if parts["half"].lower() == "p" else 0)
    time = 3600 * hours + 60 * minutes + seconds
    return 86_400 * int(parts["days"] or 0) + (-time if parts["minus"] else time)
