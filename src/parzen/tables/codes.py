"""Numbers such as -9999, which instruments and surveys write where they have no value."""

import re

import numpy as np

from parzen.engine import Floats

_NINES = re.compile(r"-?9{2,}(\.9*|\.25)?")  # -999.25 is the well logs' code


def are_codes(values: Floats, low: float, high: float) -> np.ndarray:
    """Whether each is all nines, and far from the measurements between `low` and `high`.

    Far is 1 + 500 / 10^n ranges, for n nines and minus signs, since 99 is far likelier than -9999 to be real.
    """
    is_code = np.zeros(len(values), bool)
    for value in _all_nines(values):
        length = len(f"{value:.7g}".partition(".")[0])
        if ranges_away(value, low, high) > 1 + 500 / 10**length:
            is_code |= values == value
    return is_code


def ranges_away(value: float, low: float, high: float) -> float:
    """Where the rest are all equal, the value is just the column's other one."""
    return max(low - value, value - high) / (high - low) if high > low else 0.0


def measured_range(values: Floats) -> tuple[float, float]:
    """The least and the greatest value that is neither a gap nor all nines."""
    measured = values[~np.isnan(values) & ~np.isin(values, _all_nines(values))]
    return (float(measured.min()), float(measured.max())) if len(measured) else (0.0, 0.0)


def _all_nines(values: Floats) -> list[float]:
    sizes = np.abs(values)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        next_powers = 10 ** np.ceil(np.log10(sizes))
        is_near = (sizes >= 99) & (next_powers - sizes <= 1)
    candidates = np.unique(values[is_near]).tolist()
    return [value for value in candidates if _NINES.fullmatch(f"{value:.7g}")]
