"""A number derived from two columns, such as their difference or their ratio."""

from typing import NamedTuple

import numpy as np

from parzen.checks import require
from parzen.engine import Floats
from parzen.tables.grain import to_grain

_LARGEST = 1e100


class Pair(NamedTuple):
    """u(a) + factor u(b), for the values a and b of two stored columns.

    u is the value itself. With `floors`, it is log(value + that column's floor), so a factor of -1 gives a ratio.
    """

    first: int
    second: int
    factor: float
    floors: Floats  # two, or none

    def check(self) -> None:
        require(self.floors.shape in ((0,), (2,)) and (self.floors > 0).all(), "a pair of columns is not valid")

    def __call__(self, points: Floats) -> Floats:
        """(points, 1)"""
        values = points[:, [self.first, self.second]].clip(-_LARGEST, _LARGEST)
        if len(self.floors):
            values = logarithms(values, self.floors)
        combined = values[:, :1] + self.factor * values[:, 1:]
        return to_grain(combined) if len(self.floors) else combined

    def formula(self, first: str, second: str) -> str:
        """In these names of its columns."""
        size = f"{abs(self.factor):.3g}"
        if len(self.floors):
            power = "" if size == "1" else f"^{size}"
            return f"{first} {'/' if self.factor < 0 else '*'} {second}{power}"
        multiple = "" if size == "1" else f"{size} * "
        return f"{first} {'-' if self.factor < 0 else '+'} {multiple}{second}"


def logarithms(values: Floats, floors: Floats) -> Floats:
    return np.log(np.maximum(values, 0) + floors)
