"""The network's units that look at one column each. They add up small effects, and find thresholds and trends."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parzen.checks import require, require_shape
from parzen.engine import Floats, Indices
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled
from parzen.experts.coordinates import Coordinates
from parzen.tables.encoding import AS_IT_IS, Encoding


@dataclass(frozen=True, eq=False)
class ColumnUnits:
    """Lines, then ramps, then flags.

    A line is a number, held within a fence. Ramp k of a number is height * clip(position - k, 0, 1). A flag is 1
    for one level of a category.
    """

    lines: Coordinates
    positions: Coordinates  # from 0 to the number's count of ramps
    ramp_starts: Indices  # (positions.width + 1,): where each number's ramps begin among all
    heights: Floats  # (ramps,)
    levels: Encoding  # the flag that each category raises, or `n_flags` for none
    n_flags: int

    def check(self) -> None:
        require_shape((self.positions.width + 1,), "the ramps", self.ramp_starts)
        require_shape((self.ramp_starts[-1],), "the ramps", self.heights)
        require(self.ramp_starts[0] == 0 and (np.diff(self.ramp_starts) > 0).all(), "the ramps are not valid")
        require(self.lines.is_bounded and self.positions.is_bounded, "a unit is not bounded")
        flags = np.r_[self.levels.tables, self.levels.for_gaps, self.levels.for_others]
        are_known = self.n_flags >= 0 and ((flags >= 0) & (flags <= self.n_flags)).all()
        require(are_known and (self.levels.sizes != AS_IT_IS).all(), "a level's flag is unknown")

    def check_columns(self, n_columns: int) -> None:
        for encoding in self.lines.encoding, self.positions.encoding, self.levels:
            encoding.check_columns(n_columns)

    @cached_property
    def count(self) -> int:
        return self.lines.width + len(self.heights) + self.n_flags

    @property
    def n_active(self) -> int:
        """How many terms `sums` adds for a query."""
        return self.lines.width + self.positions.width + self.levels.width

    def write(self, points: Floats, zeros: np.ndarray, first: int) -> None:
        """Every unit's value, into the columns of `zeros` from `first` on."""
        if len(zeros) != len(points) or zeros.shape[1] < first + self.count:
            raise ValueError("There is no room for the units.")
        compiled(_write, zeros.dtype.name)(*self._arguments(points), first, zeros)

    def sums(self, points: Floats, coefficients: Floats) -> Floats:
        """coefficients[0] + units @ the following ones, at a cost that follows the columns and not the units."""
        if len(coefficients) <= self.count:
            raise ValueError("There are too few coefficients.")
        before, sums = (np.empty((len(each), coefficients.shape[1])) for each in (self.heights, points))
        compiled(_sum)(*self._arguments(points), contiguous(coefficients), before, sums)
        return sums

    def _arguments(self, points: Floats) -> tuple:
        by_point = self.lines(points), self.positions(points), self.levels(points)
        return *map(contiguous, by_point), self.ramp_starts, self.heights, self.n_flags


def _write(
    lines: Floats,
    positions: Floats,
    flags: Floats,
    starts: Indices,
    heights: Floats,
    n_flags: int,
    first: int,
    zeros: np.ndarray,
) -> None:
    for point in range(len(zeros)):
        units = zeros[point, first:]
        for line in range(lines.shape[1]):
            units[line] = lines[point, line]
        for number in range(positions.shape[1]):
            ramps, own = units[lines.shape[1] + starts[number] :], heights[starts[number] : starts[number + 1]]
            for ramp in range(len(own)):
                ramps[ramp] = own[ramp] * min(max(positions[point, number] - ramp, 0.0), 1.0)
        for flag in flags[point]:
            if flag < n_flags:
                units[lines.shape[1] + len(heights) + int(flag)] = 1


def _sum(
    lines: Floats,
    positions: Floats,
    flags: Floats,
    starts: Indices,
    heights: Floats,
    n_flags: int,
    coefficients: Floats,
    before: Floats,
    sums: Floats,
) -> None:
    """`before` gets, for each ramp, the sum of its number's earlier ramps at their full heights."""
    first_ramp, outputs = 1 + lines.shape[1], sums.shape[1]
    for number in range(positions.shape[1]):
        for output in range(outputs):
            total = 0.0
            for ramp in range(starts[number], starts[number + 1]):
                before[ramp, output] = total
                total += heights[ramp] * coefficients[first_ramp + ramp, output]
    for point in range(len(sums)):
        for output in range(outputs):
            total = coefficients[0, output]
            for line in range(lines.shape[1]):
                total += lines[point, line] * coefficients[1 + line, output]
            for number in range(positions.shape[1]):
                passed = min(max(int(positions[point, number]), 0), starts[number + 1] - starts[number] - 1)
                ramp = starts[number] + passed
                rise = (positions[point, number] - passed) * heights[ramp]
                total += before[ramp, output] + rise * coefficients[first_ramp + ramp, output]
            for flag in flags[point]:
                if flag < n_flags:
                    total += coefficients[first_ramp + len(heights) + int(flag), output]
            sums[point, output] = total
