"""The network's units that look at one column each. They add up small effects, and find thresholds and trends."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parzen.checks import require, require_shape
from parzen.engine import Floats, Indices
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

    @property
    def count(self) -> int:
        return self.lines.width + len(self.heights) + self.n_flags

    @property
    def n_active(self) -> int:
        """How many terms `sums` adds for a query."""
        return self.lines.width + self.positions.width + self.levels.width

    @cached_property
    def _ramp_counts(self) -> Indices:
        return np.diff(self.ramp_starts)

    def is_beyond_a_fence(self, points: Floats) -> np.ndarray:
        """Whether some number of each point is so far out that its line has stopped."""
        lines = self.lines
        values = lines.encoding(points, lines.selected)
        fences = np.empty((0, 2)) if lines.ranks is None else lines.ranks.knots
        return np.count_nonzero((values < fences[:, 0]) | (values > fences[:, -1]), axis=1) > 0

    def write(self, points: Floats, out: np.ndarray) -> None:
        """Every unit's value, into `out` of shape (points, count)."""
        lines, ramps, flags = np.split(out, [self.lines.width, self.count - self.n_flags], axis=1)
        lines[:] = self.lines(points)
        numbers = np.arange(len(self.heights)) - np.repeat(self.ramp_starts[:-1], self._ramp_counts)
        along = np.repeat(self.positions(points).astype(out.dtype), self._ramp_counts, axis=1)
        along -= numbers.astype(out.dtype)
        np.multiply(along.clip(0, 1, out=along), self.heights.astype(out.dtype), out=ramps)
        raised = self.levels(points).astype(np.intp)
        rows, columns = np.nonzero(raised < self.n_flags)
        flags[:] = 0
        flags[rows, raised[rows, columns]] = 1

    def sums(self, points: Floats, coefficients: Floats) -> Floats:
        """units @ coefficients, at a cost that follows the columns and not the units."""
        of_lines, of_ramps, of_flags = np.split(coefficients, [self.lines.width, self.count - self.n_flags])
        rises, firsts, positions = of_ramps * self.heights[:, None], self.ramp_starts[:-1], self.positions(points)
        before = np.cumsum(rises, axis=0) - rises
        passed = positions.clip(0, self._ramp_counts - 1).astype(np.intp)
        ramps = before[firsts + passed] - before[firsts] + (positions - passed)[:, :, None] * rises[firsts + passed]
        flags = np.vstack([of_flags, np.zeros(coefficients.shape[1])])[self.levels(points).astype(np.intp)]
        return np.einsum("qi,io->qo", self.lines(points), of_lines) + ramps.sum(axis=1) + flags.sum(axis=1)
