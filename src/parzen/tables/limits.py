"""Detection limits, such as <0.8 and >7.4, among a column's numbers.

The limit stands in for the value, and is stored as one number like any other. So rows are merged, shuffled and saved
with no further array, as they are with NaN for a gap. The number's last 24 bits are a mark for the side that the value
was on, in which no number of six decimals or fewer ends. The encoding turns the mark into a flag, and drops those bits.
"""

import math
import re
from typing import Literal

import numpy as np

Limits = Literal["", "flagged", "unflagged"]
"""Whether a column had any in training, and whether the model tells them from the same number measured."""

BELOW, ABOVE = -1, 1
SIDES = {"<": BELOW, "≤": BELOW, ">": ABOVE, "≥": ABOVE}

MARK_BITS = 2**24 - 1
BELOW_MARK, ABOVE_MARK = 0xA5, 0xDB

_DIGITS = r"\d+\.?\d*|\.\d+|0,\d+|\d+,(?:\d\d?|\d{4,})"
_NUMBER = re.compile(rf"\s*(?:([{''.join(SIDES)}])=?\s*)?([-+]?(?:{_DIGITS})(?:[eE][-+]?\d+)?)\s*")


def parse_number_or_limit(text: str, with_mark: bool = False) -> float | None:
    """A comma is a decimal mark wherever it cannot separate thousands."""
    match = _NUMBER.fullmatch(text)
    if match is None:
        return None
    sign, digits = match.groups()
    number = float(digits.replace(",", "."))
    if not math.isfinite(number):
        return None
    return _marked(number, SIDES[sign]) if sign and with_mark else number


def side_of(text: str) -> int:
    """BELOW, ABOVE, or 0 for text that is no limit."""
    side = SIDES.get(text.lstrip()[:1], 0)
    return side if side and _NUMBER.fullmatch(text) else 0


def without_marks(values: np.ndarray) -> np.ndarray:
    """Each marked value as its limit again, to the seven digits that the mark leaves."""
    is_marked = np.isin(values.view(np.int64) & MARK_BITS, [BELOW_MARK, ABOVE_MARK])
    distinct, places = np.unique(values[is_marked].view(np.int64) & ~MARK_BITS, return_inverse=True)
    limits = np.array([float(f"{value:.7g}") for value in distinct.view(float)])
    plain = values.copy()
    plain[is_marked] = limits[places]
    return plain


def _marked(limit: float, side: int) -> float:
    bits = np.float64(limit).view(np.int64) & ~MARK_BITS
    return float((bits | (ABOVE_MARK if side == ABOVE else BELOW_MARK)).view(np.float64))
