"""Where dates fall in the day, the week and the year."""

from typing import Literal, NamedTuple

import numpy as np

from parzen.engine import Floats
from parzen.tables.grain import to_grain

Period = Literal["day", "week", "year"]

_DAY = 86_400.0
SECONDS: dict[Period, float] = {"day": _DAY, "week": 7 * _DAY, "year": 365.2425 * _DAY}
_LEAST_TURNS = 1.5  # with fewer, a cycle cannot be told from a trend
FIRST_WEEKDAY = 3  # 1 January 1970 was a Thursday


class Cycle(NamedTuple):
    source: int  # the stored column of dates
    period: Period
    is_rounded: bool = True  # not in a model file of version 2

    @property
    def width(self) -> int:
        return 1 if self.period == "week" else 3

    def __call__(self, points: Floats) -> Floats:
        """The weekday from Monday; or the share p of the day or year that has passed, cos 2 pi p and sin 2 pi p."""
        seconds = points[:, self.source, None]
        if self.period == "week":
            return (seconds // _DAY + FIRST_WEEKDAY) % 7
        phase = seconds % SECONDS[self.period] / SECONDS[self.period]
        waves = np.hstack([np.cos(2 * np.pi * phase), np.sin(2 * np.pi * phase)])
        return np.hstack([phase, to_grain(waves) if self.is_rounded else waves])


def cycles_in(points: Floats, source: int) -> list[Cycle]:
    """Those that the dates span, and within which they vary."""
    dated = points[~np.isnan(points[:, source])]
    span = np.ptp(dated[:, source])
    cycles = [Cycle(source, period) for period, seconds in SECONDS.items() if span >= _LEAST_TURNS * seconds]
    return [cycle for cycle in cycles if np.ptp(cycle(dated)[:, 0]) > 0]
