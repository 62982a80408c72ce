"""The network's units that look at one column each. They add up small effects, and find thresholds and trends."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parzen.checks import require, require_shape
from parzen.engine import Floats, Indices
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled
from parzen.model.coordinates import Coordinates
from parzen.model.ranks import Ranks
from parzen.model.variables import MOST_FLAGS, Variables
from parzen.network.screening import sparsity, strengths_of, stretches_for, strongest_first
from parzen.tables import statistics
from parzen.tables.columns import level_counts
from parzen.tables.distinct import Distinct
from parzen.tables.encoding import AS_IT_IS, Encoding, Part

_MOST_LINES, _MOST_RAMPED = 1500, 250  # numbers; in a wider table, those that follow the targets most
_LINES_PER_POINT, _FEW_LINES, _FEW_RAMPED = 3, 150, 30  # a short table has fewer. The kernels see all its columns.
_FEWEST_RAMPS, _MOST_RAMPS = 4, 64  # for one number
_RAMPS_OF_A_SCORE = 8  # a text's score was fitted to the targets, so its effect is smooth
_KNOTS = 257
_PARABOLA = np.linspace(-1, 1, 33)
_TAIL = 0.01
FENCE = 0.5
"""How far a line goes on beyond the central values, in their span."""

FEW_LEVELS = 12
"""A number with no more values was probably set to them, as in a designed experiment."""

_FEWEST_IN_A_TAIL, _LONGEST_TAIL = 3, 100  # points; spans of the fence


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

    @property
    def sources(self) -> Indices:
        """Each unit's place in a point."""
        of_flags = np.zeros(self.n_flags + 1, np.intp)
        of_flags[self.levels.tables.astype(np.intp)] = self.levels.sources.repeat(self.levels.sizes)
        of_flags[self.levels.for_gaps.astype(np.intp)] = self.levels.sources
        of_ramps = self.positions.encoding.sources.repeat(np.diff(self.ramp_starts))
        return np.concatenate([self.lines.encoding.sources, of_ramps, of_flags[:-1]])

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
            ramps = units[lines.shape[1] + starts[number] :]
            own = heights[starts[number] : starts[number + 1]]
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


class _Ramps(NamedTuple):
    positions: Ranks
    starts: Indices
    heights: Floats


_Curve = tuple[Floats, Floats]
"""Knots, and the height at each."""


def column_units(variables: Variables, targets: Floats, n_ramps: int, has_tails: bool = True) -> ColumnUnits:
    """With about `n_ramps` in all."""
    selected = variables.for_lines()
    values = variables.values(selected)
    most_lines = min(max(_LINES_PER_POINT * len(values), _FEW_LINES), _MOST_LINES)
    most_ramped = _most_ramped(variables)
    is_crowded = are_screened(variables)
    strengths = strengths_of(values, targets, variables.counts) if is_crowded else np.zeros(len(selected))
    strongest = strongest_first(strengths) if is_crowded else np.arange(len(selected))
    lined = np.sort(strongest[:most_lines])
    is_two_valued = statistics.is_two_valued(values)
    ramped = np.sort(strongest[~is_two_valued[strongest]][:most_ramped])

    stretches = stretches_for(strengths[lined], variables.counts.sum())
    lines, tails = _lines_and_tails(values.T[lined], is_two_valued[lined], stretches)
    if not has_tails:
        tails = {}

    affordable = min(n_ramps // max(len(ramped), 1), len(values) // 10)
    ramps_each = int(np.clip(affordable, _FEWEST_RAMPS, _MOST_RAMPS))
    is_score = np.isin(variables.encoding.sources[selected[ramped]], np.flatnonzero(variables.schema.is_score))
    distinct = Distinct.of(values[:, ramped])
    ramps = _ramps(distinct, np.where(is_score, min(ramps_each, _RAMPS_OF_A_SCORE), ramps_each))
    with_few_levels = np.flatnonzero(distinct.sizes <= FEW_LEVELS).tolist()
    parabolas = {ramped[at]: _parabola(distinct, at) for at in with_few_levels}

    with_lines = selected[[*lined, *lined[list(tails)], *parabolas]]
    return ColumnUnits(
        curves(variables.encoding, with_lines, [*lines, *tails.values(), *parabolas.values()]),
        Coordinates(variables.encoding.keeping(selected[ramped]), np.arange(len(ramped)), ramps.positions),
        ramps.starts,
        ramps.heights,
        *_flags(variables),
    )


def are_screened(variables: Variables) -> bool:
    """Whether the targets have a say in which units there are."""
    return len(variables.for_lines()) > _most_ramped(variables)


def _most_ramped(variables: Variables) -> int:
    return min(max(len(variables.points), _FEW_RAMPED), _MOST_RAMPED)


def curves(encoding: Encoding, selected: Indices, through: list[tuple[Floats, Floats]]) -> Coordinates:
    """Each selected coordinate along its own broken line, which is flat beyond its ends."""
    most = max((len(knots) for knots, _ in through), default=1)
    knots, heights = np.empty((2, len(through), most))
    for at, (own_knots, own_heights) in enumerate(through):
        places = np.minimum(np.arange(most), len(own_knots) - 1)
        knots[at], heights[at] = own_knots[places], own_heights[places]
    return Coordinates(encoding.keeping(selected), np.arange(len(selected)), Ranks(knots, heights))


def share_of_signal(units: ColumnUnits, variables: Variables, targets: Floats) -> float:
    """How much of what these units explain on their own is likely to be theirs.

    Where a signal is spread over thousands of numbers, the few that have lines only stand in for the rest.
    """
    selected = variables.for_lines()
    if units.lines.width >= len(selected):
        return 1.0
    strengths = strengths_of(variables.values(selected), targets, variables.counts)
    return max(units.lines.width / len(selected), sparsity(strengths))


def _lines_and_tails(
    columns: Floats, is_two_valued: np.ndarray, stretches: Floats
) -> tuple[list[_Curve], dict[int, _Curve]]:
    """A standard score, up to a fence half the central 98% beyond that part. Two values become -1 and 1.

    `columns` is (numbers, points), and is written over. A number has a tail if enough values lie beyond its fence.
    """
    columns.sort(axis=1)
    ends = columns[:, [0, -1]]
    central = statistics.quantiles_of_sorted(columns, np.array([_TAIL, 1 - _TAIL]))
    is_coarse = is_two_valued | (central[:, 1] <= central[:, 0])
    central[is_coarse] = ends[is_coarse]
    low = central[:, :1]
    span = central[:, 1:] - low

    fence = np.array([-FENCE, 1 + FENCE])
    with np.errstate(over="ignore"):
        knots = np.where(is_two_valued[:, None], ends, np.nan_to_num(low + fence * span))
    n_beyond = np.count_nonzero((columns < knots[:, :1]) | (columns > knots[:, 1:]), axis=1)
    columns -= low
    columns /= span
    fenced = columns.clip(*fence, out=columns)
    scores = (fence - fenced.mean(axis=1, keepdims=True)) / fenced.std(axis=1, keepdims=True)
    heights = stretches[:, None] * np.where(is_two_valued[:, None], [-1, 1], scores)

    with_tails = np.flatnonzero(n_beyond >= _FEWEST_IN_A_TAIL).tolist()
    tails = {at: _tail(ends[at], knots[at], heights[at]) for at in with_tails}
    return list(zip(knots, heights, strict=True)), tails


def _tail(ends: Floats, fence: Floats, heights: Floats) -> _Curve:
    """What a line would add beyond its fence, as far as the training values go."""
    span = fence[1] - fence[0]
    longest = _LONGEST_TAIL * span
    below, above = np.clip([fence[0] - ends[0], ends[1] - fence[1]], 1e-6 * longest, longest)
    knots = np.array([fence[0] - below, *fence, fence[1] + above])
    return knots, (heights[1] - heights[0]) / span * np.array([-below, 0, 0, above])


def _parabola(distinct: Distinct, at: int) -> _Curve:
    """For a number that was set to a few levels. Between them, the ramps could only draw straight lines."""
    levels = distinct.values[distinct.column(at)]
    return np.interp(_PARABOLA, [-1, 1], levels[[0, -1]]), 2 * _PARABOLA**2 - 1


def _ramps(distinct: Distinct, counts: Indices) -> _Ramps:
    """Even steps in a blend of two ranks: among the points, and among the distinct values, so that ties leave room.

    A ramp's height is sqrt(6 width), which makes their sum a Brownian motion along the ranks.
    """
    ranks = 0.75 * distinct.ranks + 0.25 * distinct.places / distinct.repeated(distinct.sizes)
    is_edge = distinct.evenly(ranks, distinct.repeated(counts) + 1)
    edges = np.flatnonzero(is_edge)
    first_edges = np.searchsorted(edges, distinct.starts)
    widths = np.diff(ranks[edges], append=np.inf)

    knots = distinct.chosen(is_edge | distinct.evenly(ranks, _KNOTS))
    below = np.searchsorted(edges, knots, side="right") - 1
    positions = below - first_edges[:-1, None] + (ranks[knots] - ranks[edges[below]]) / widths[below]
    heights = np.sqrt(6 * np.delete(widths, first_edges[1:] - 1))
    return _Ramps(Ranks(distinct.values[knots], positions), first_edges - np.arange(len(first_edges)), heights)


def _flags(variables: Variables) -> tuple[Encoding, int]:
    """For the commonest levels of all categories, if they have more than one observation. A gap is a level."""
    by_column = []
    for at in variables.categories:
        own = level_counts(variables.schema.used[at], variables.points[:, at], variables.counts)
        by_column.append(own + variables.further_counts.get(at, 0))
    counts = np.concatenate([np.empty(0), *by_column])
    most = min(max(MOST_FLAGS, 4 * len(by_column)), _MOST_LINES)
    least = max(np.sort(counts)[-most - 1], 1.5) if len(counts) > most else 1.5
    is_flagged = counts > least + 1e-9
    n_flags = int(is_flagged.sum())
    flags = np.where(is_flagged, np.cumsum(is_flagged) - 1, n_flags).astype(float)
    ends = np.cumsum([len(each) for each in by_column], dtype=np.intp)
    parts = [
        Part(int(at), [own[:-1]], own[-1:], [n_flags])
        for at, own in zip(variables.categories, np.split(flags, ends[:-1]), strict=False)
    ]
    return Encoding.of(parts), n_flags
