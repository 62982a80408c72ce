"""What a learned density's mixtures expect in a cell: a number's mean, or the chance of each of a category's slots.

These are the *outputs*: one for each axis, and then one for each slot. A number's is scaled to about unit size, and
an angle's is a point on the complex unit circle, so that it can be averaged.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from parzen.chunking import VALUES_IN_CACHE
from parzen.density.cellwise import Cellwise, seen_in
from parzen.density.mixtures import Mixtures
from parzen.density.parts import Parts
from parzen.density.space import Space
from parzen.engine import Floats, Indices
from parzen.insight.likeness import Numbers
from parzen.tables.rows import Rows

_GRID = 1025  # scores at which each axis's inverse is tabled
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(4)
_LEAST_SHARE = 1e-3  # of a mixture; a part with less is passed over
_FENCE = 3.0  # spans of the central 98%


class Outputs(NamedTuple):
    space: Space  # any expert's, since they have the same columns and slots
    fences: Floats  # (axes, 2): a number counts as no farther out, so that a typing error cannot drag the means
    periods: Floats

    @classmethod
    def of(cls, space: Space, rows: Rows, numbers: dict[int, Numbers]) -> Self:
        periods = np.array([axis.period for axis in space.axes])
        fences = np.empty((len(space.axes), 2))
        for at, (axis, source) in enumerate(zip(space.axes, space.sources.tolist(), strict=True)):
            values = np.unique(rows.points[~np.isnan(rows.points[:, source]), source])
            if axis.period or not len(values):
                fences[at] = axis.centre + np.array([-1.5, 1.5]) * (axis.period or axis.spread)
                continue
            n_outer = -(-len(values) // 100) if len(values) > 10 else 0
            low, high = values[[n_outer, -1 - n_outer]]
            margin = _FENCE * (high - low) + (axis.step or 1)
            fences[at] = np.clip([low - margin, high + margin], *numbers[source].limits)
        return cls(space, fences, periods)

    @property
    def width(self) -> int:
        return len(self.sources)

    @property
    def sources(self) -> Indices:
        """The stored column of each."""
        levels = self.space.levels
        sizes = np.diff(levels.starts)[: levels.n_categories]
        return np.r_[self.space.sources, np.repeat(levels.log_shares.sources, sizes)]

    def of_numbers(self, values: Floats) -> np.ndarray:
        """For (any, axes) values."""
        low, high = self.fences.T
        scaled = (values.clip(low, high) - low) / (high - low)
        if not self.periods.any():
            return scaled
        turns = values / np.where(self.periods, self.periods, np.inf)
        return np.where(self.periods, np.exp(2j * np.pi * turns), scaled)

    def of_points(self, points: Floats) -> np.ndarray:
        """NaN for a gap."""
        levels = self.space.levels
        flags = np.zeros((len(points), levels.count + 1))
        np.put_along_axis(flags, levels.slots_of(points, with_gaps=False), 1, axis=1)
        outputs = np.hstack([self.of_numbers(points[:, self.space.sources]), flags])[:, : self.width]
        return np.where(np.isnan(points[:, self.sources]), np.nan, outputs)

    def as_points(self, outputs: np.ndarray) -> Floats:
        """With each category's likeliest level."""
        space, levels = self.space, self.space.levels
        of_numbers = outputs[:, : len(space.axes)]
        of_slots = outputs[:, len(space.axes) :].real
        low, high = self.fences.T
        angles = np.angle(of_numbers) / (2 * np.pi) * self.periods

        points = np.empty((len(outputs), len(space.axes) + levels.n_categories))
        points[:, space.sources] = np.where(self.periods, angles, low + of_numbers.real * (high - low))
        for variable, source in enumerate(levels.log_shares.sources):
            codes, shares = levels.commonest(variable)
            chances = np.maximum(of_slots[:, levels.slots_in(variable)], 1e-9) * shares
            points[:, source] = codes[chances.round(12).argmax(axis=1)]
        return points


@dataclass(frozen=True, eq=False)
class Expecting:
    """One expert. Each of its mixtures answers by itself, since their mean errs less than their likeliest."""

    expert: Mixtures
    ends: Floats  # (2, axes): the scores at the fences
    table: np.ndarray  # (grid, axes): the outputs at even steps between them

    @classmethod
    def of(cls, expert: Mixtures, outputs: Outputs) -> Self:
        axes = expert.space.axes
        ends = np.empty((2, len(axes)))
        values = np.empty((_GRID, len(axes)))
        for at, (axis, fences) in enumerate(zip(axes, outputs.fences, strict=True)):
            ends[:, at], _ = axis(np.nextafter(fences, fences.mean()))  # on a bound itself, an axis would move it
            values[:, at] = axis.inverse(np.linspace(ends[0, at], ends[1, at], _GRID))
        return cls(expert, ends, outputs.of_numbers(values))

    def in_gaps(self, points: Floats, weights: Floats) -> np.ndarray:
        """(points, outputs), summed under the members' (members, outputs) weights. Only those of gaps mean anything."""
        expert = self.expert
        parts, n_axes = expert.parts, len(expert.space.axes)
        seen = seen_in(expert.space, points)
        shares = _within_mixtures(parts.log_joints(seen), expert.mixture_starts)
        by_part = weights[expert.part_members] / expert.n_folds

        of_numbers = np.zeros(seen.scores.shape, self.table.dtype)
        is_gap = np.isnan(seen.scores)
        pairs = np.argwhere((shares > 0) & is_gap.any(axis=1))
        step = VALUES_IN_CACHE // (n_axes + 1) + 1
        for first in range(0, len(pairs), step):
            part, point = pairs[first : first + step].T
            means, variances = parts.gaps(seen.scores[point], part)
            pair, axis = np.nonzero(is_gap[point])
            found = self._means(means[pair, axis], np.sqrt(variances[pair, axis]), axis)
            part, point = part[pair], point[pair]
            np.add.at(of_numbers.ravel(), point * n_axes + axis, found * shares[part, point] * by_part[part, axis])

        n_slots = weights.shape[1] - n_axes
        of_slots = shares.T @ (parts.chances[:, :n_slots] * by_part[:, n_axes:])
        return np.hstack([of_numbers, of_slots])

    def held_out(self, points: Floats, fold: int) -> np.ndarray:
        """(members, points, outputs): of each cell, given the others, from the mixtures that have not seen the fold."""
        expert = self.expert
        parts = expert.without_fold(fold)
        members = expert.part_members[expert.part_folds == fold]
        starts = np.flatnonzero(np.diff(members, prepend=-1))
        cells = Cellwise.of(expert.space, parts, points)

        shares = _within_mixtures(cells.without_numbers(), starts)
        counted = np.nonzero(shares)
        terms = np.zeros(shares.shape, self.table.dtype)
        terms[counted] = shares[counted] * self._means(cells.means[counted], cells.spreads[counted], counted[2])
        found = [np.add.reduceat(terms, starts)]
        for variable in range(expert.space.levels.n_categories):
            found.append(self._chances(cells, parts, variable, starts))
        return np.dstack(found)

    def _chances(self, cells: Cellwise, parts: Parts, variable: int, starts: Indices) -> Floats:
        shares = _within_mixtures(cells.without_level(parts, variable), starts)
        chances = parts.chances[:, self.expert.space.levels.slots_in(variable)]
        by_mixture = zip(np.split(shares, starts[1:]), np.split(chances, starts[1:]), strict=True)
        return np.array([own_shares.T @ own_chances for own_shares, own_chances in by_mixture])

    def _means(self, means: Floats, spreads: Floats, axes: Indices) -> np.ndarray:
        """Of the outputs, for Gaussian scores on these axes, by Gauss-Hermite quadrature."""
        low, high = self.ends
        per_score = ((_GRID - 1) / np.maximum(high - low, 1e-100))[axes]
        middles = (means - low[axes]) * per_score
        steps = spreads * per_score
        flat = self.table.ravel()
        width = self.table.shape[1]

        total = np.zeros(len(means), flat.dtype)
        for node, weight in zip(_NODES, _NODE_WEIGHTS / _NODE_WEIGHTS.sum(), strict=True):
            places = (middles + node * steps).clip(0, _GRID - 1 - 1e-9)
            below = places.astype(np.intp)
            first = flat.take(below * width + axes)
            second = flat.take((below + 1) * width + axes)
            total += weight * (first + (places - below) * (second - first))
        return total


def _within_mixtures(logs: Floats, starts: Indices) -> Floats:
    """Each part's share of its own mixture, down the first axis. The negligible ones are zero."""
    shares = np.empty(logs.shape)
    for own_logs, own in zip(np.split(logs, starts[1:]), np.split(shares, starts[1:]), strict=True):
        np.exp(np.maximum(own_logs - own_logs.max(axis=0), -50), out=own)
        own -= _LEAST_SHARE
        np.maximum(own, 0, out=own)
        own /= own.sum(axis=0)
    return shares
