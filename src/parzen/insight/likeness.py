"""The values that each column of a density's rows can have, so that made-up ones look like them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from parzen.density.axis import Axis
from parzen.density.stack import DensityStack
from parzen.engine import Floats
from parzen.insight.spikes import Spikes
from parzen.memo import once_per_model
from parzen.tables import statistics
from parzen.validation.holdout import observations_of

_HOUR, _DAY = 3600, 86_400
_SHORT_TABLE = 10  # rows
_LARGEST_SET = 100  # values
_MOST_UNSEEN = 0.05  # the chance of a new value, under which a set is taken to be complete


class _LocalDays(NamedTuple):
    """Whole days in a zone with summer time, as a `Lattice`. Each has the time of day of the nearest in training."""

    known: Floats
    step: float = _DAY
    decimals: int = 0

    @classmethod
    def of(cls, distinct: Floats) -> Self | None:
        shifts = (distinct - distinct[0] + _DAY / 2) % _DAY - _DAY / 2
        are_days = len(np.unique(shifts)) == 2 and np.ptp(shifts) == _HOUR and np.diff(distinct).min() > _HOUR
        return cls(distinct) if are_days else None

    def nearest(self, values: Floats, low: float, high: float) -> Floats:
        beside = self.known[np.searchsorted(self.known[:-1] / 2 + self.known[1:] / 2, values)]
        return (beside + _DAY * np.rint((values - beside) / _DAY)).clip(low, high)


@dataclass(frozen=True, eq=False)
class Numbers:
    """One column of numbers or dates."""

    axis: Axis  # for its bounds, step and period
    limits: Floats  # (2,): within the bounds, and half the training range beyond it, since far tails make absurd rows
    members: Floats  # its values, in order, if they are a small and complete set; otherwise empty
    shares: Floats  # of each member
    lattice: statistics.Lattice | _LocalDays | None
    spikes: Spikes
    period_start: float = 0.0
    ends_on_the_period: bool = False  # as months do

    @classmethod
    def of(cls, stack: DensityStack, source: int, axis: Axis, observations: Floats) -> Self:
        rows = stack.rows
        is_present = ~np.isnan(rows.points[:, source])
        distinct, places = np.unique(rows.points[is_present, source], return_inverse=True)
        spikes = Spikes.of(rows, source, axis.step)
        if not len(distinct):
            return cls(axis, axis.bounds, distinct, distinct, None, spikes)

        limits = axis.bounds
        if stack.is_learned and not axis.period:
            limits = _limits(distinct, axis, len(rows.points))
        members = shares = np.empty(0)
        if _is_complete(np.bincount(places, observations[is_present])):
            members = distinct
            shares = np.bincount(places, rows.weights[is_present]) / rows.weights[is_present].sum()
        days = _LocalDays.of(distinct) if stack.schema.used[source].kind == "date" else None
        lattice = days or (statistics.lattice(distinct) if len(distinct) > 1 else None)
        start = 0.0 if distinct[0] >= 0 else -axis.period / 2
        ends_on_the_period = distinct[0] > start and distinct[-1] == start + axis.period
        return cls(axis, limits, members, shares, lattice, spikes, start, bool(ends_on_the_period))

    def plausible(self, values: Floats) -> Floats:
        """The nearest that a training row could have had."""
        if len(self.members):
            places = np.searchsorted(self.members[:-1] / 2 + self.members[1:] / 2, self.among_members(values))
            return self.members[places]
        return self.rounded(values.clip(*self.limits))

    def rounded(self, values: Floats) -> Floats:
        spikes = self.spikes.nearest(values)
        if self.lattice is not None:
            values = self.lattice.nearest(values, *self.axis.bounds)
        return self.wrapped(np.where(np.isnan(spikes), values, spikes))

    def wrapped(self, values: Floats) -> Floats:
        """Within the period."""
        period, start = self.axis.period, self.period_start
        if not period:
            return values
        values = _from(start, period, values)
        return np.where(self.ends_on_the_period & (values == start), start + period, values)

    def among_members(self, values: Floats) -> Floats:
        """A circle is cut open midway between the last member and the first."""
        period = self.axis.period
        if not period:
            return values
        return _from((self.members[0] + self.members[-1] - period) / 2, period, values)

    def next_to(self, values: Floats, side: int, is_strict: bool) -> Floats:
        """The nearest plausible ones above, for a side of 1, or below, for -1; as far as the column reaches."""
        if len(self.members):
            after = np.searchsorted(self.members, values, "right" if is_strict == (side > 0) else "left")
            places = after if side > 0 else after - 1
            return self.members[places.clip(0, len(self.members) - 1)]
        if self.lattice is None:
            least_step = np.maximum(self.axis.step, np.spacing(np.abs(values)))
            return (values + is_strict * side * least_step).clip(*self.axis.bounds)
        step = self.lattice.step / 10**self.lattice.decimals
        nearest = self.lattice.nearest(values, -np.inf, np.inf)
        margins = side * (nearest - values) / step
        falls_short = margins < 1e-3 if is_strict else margins < 0
        return self.lattice.nearest(nearest + falls_short * side * step, *self.axis.bounds)


class Likeness(NamedTuple):
    numbers: dict[int, Numbers]  # by stored column
    observations: Floats  # of each distinct row: copies are one
    gap_weights: Floats  # (columns,)


@once_per_model
def likeness_of(stack: DensityStack) -> Likeness:
    rows = stack.rows
    space = stack.experts[-1].as_mixture(rows).space
    observations = observations_of(rows)
    numbers = {}
    for source, axis in zip(space.sources.tolist(), space.axes, strict=True):
        numbers[source] = Numbers.of(stack, source, axis, observations)
    return Likeness(numbers, observations, rows.weights @ np.isnan(rows.points))


def _is_complete(counts: np.ndarray) -> bool:
    """By Good and Turing, a new value is about as likely as one that was seen once."""
    n_singles = np.count_nonzero(counts < 1.5)
    return len(counts) <= 2 or (len(counts) <= _LARGEST_SET and n_singles + 1 <= _MOST_UNSEEN * counts.sum())


def _limits(distinct: Floats, axis: Axis, n_rows: int) -> Floats:
    """A short table has shown less of its range."""
    low, high = distinct[[0, -1]]
    is_finely_measured = high - low > n_rows * axis.step
    reach = max(0.5, _SHORT_TABLE / n_rows) if is_finely_measured else 0.5
    margin = reach * (high - low) + axis.step
    return np.array([low - margin, high + margin]).clip(*axis.bounds)


def _from(start: float, period: float, values: Floats) -> Floats:
    return values - period * np.floor((values - start) / period)
