"""Numbers such as -9999, which instruments and surveys write where they have no value."""

import re

import numpy as np

from parzen.engine import Floats

_REPEATED_DIGIT = re.compile(r"-?(9{2,}(\.9*|\.25)?|8{4,}|7{4,})")  # -999.25 is the well logs' code
_INTEGER_LIMITS = -(2**31), -(2**15), 1 - 2**15, 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1
_MOST_WILD = 3  # values at each end; more are a part of the measurements
_VALUES_FOR_A_WILD_ONE = 20


def every_code() -> Floats:
    """All the numbers that look like one, for a program that can only compare with a list."""
    nines = [float(f"{'9' * whole}.{'9' * part}") for whole in range(2, 8) for part in range(8 - whole)]
    others = [float(f"{'9' * whole}.25") for whole in range(2, 6)]
    others += [float(digit * whole) for digit in "87" for whole in range(4, 8)]
    return np.array(_like_codes(np.r_[nines, others, np.negative(nines + others), _INTEGER_LIMITS]))


def are_codes(values: Floats, low: float, high: float) -> np.ndarray:
    """Whether each looks like a code, and is far from the measurements between `low` and `high`.

    Far is 1 + 500 / 10^n ranges, for n digits and minus signs, since 99 is far likelier than -9999 to be real.
    """
    is_code = np.zeros(len(values), bool)
    for value in _like_codes(values):
        length = len(str(int(value))) if abs(value) < 1e10 else 10
        if ranges_away(value, low, high) > 1 + 500 / 10**length:
            is_code |= values == value
    return is_code


def ranges_away(value: float, low: float, high: float) -> float:
    """Where the rest are all equal, the value is just the column's other one."""
    return max(low - value, value - high) / (high - low) if high > low else 0.0


def measured_range(values: Floats) -> tuple[float, float]:
    """The least and the greatest value that is no gap, not like a code, and not so wild that it would hide one."""
    ordered = np.sort(values[~np.isnan(values)])
    if codes := _like_codes(ordered):
        ordered = ordered[~np.isin(ordered, codes)]
    if not len(ordered):
        return 0.0, 0.0
    return -_greatest_tame(-ordered[::-1]), _greatest_tame(ordered)


def _greatest_tame(ordered: Floats) -> float:
    """The greatest k values are wild if they lie over 10^k ranges of the rest beyond the next."""
    most = min(_MOST_WILD, len(ordered) // _VALUES_FOR_A_WILD_ONE)
    least = float(ordered[most])  # that end may be wild too
    for count in range(most, 0, -1):
        greatest = float(ordered[-count - 1])
        jump = float(ordered[-count]) - greatest
        if greatest > least and jump > 10**count * (greatest - least):
            return greatest
    return float(ordered[-1])


def _like_codes(values: Floats) -> list[float]:
    """Those that are all nines, eights or sevens, or the limit of an integer type."""
    large = values[np.abs(values) >= 99]
    if not len(large):
        return []
    large = np.unique(large)
    sizes = np.abs(large)
    with np.errstate(invalid="ignore", over="ignore"):
        ninths = 10 ** np.ceil(np.log10(sizes)) / 9
        is_near = -sizes % ninths < 1.01
    repeated = [value for value in large[is_near].tolist() if _REPEATED_DIGIT.fullmatch(f"{value:.7g}")]
    limits = large[(large[:, None] == _INTEGER_LIMITS).any(axis=1)]
    return repeated + limits.tolist()
