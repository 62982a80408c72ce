"""What a learned density sees of a point: its numbers' scores, its levels, and where it has gaps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import NamedTuple, Self

import numpy as np

from parzen.checks import require, require_places, require_shape
from parzen.density.axis import Axis
from parzen.engine import Floats, Indices
from parzen.tables.encoding import Encoding

MOST_PERIODS = 8
"""Each circular column doubles the work."""


class Seen(NamedTuple):
    scores: Floats  # (points, numbers); NaN for a gap
    slots: Indices  # (points, discrete variables); `Levels.count` where one is not looked at
    log_factors: Floats  # (points,): from a density of these to one of the user's values

    def only(self, points: np.ndarray | slice) -> "Seen":
        return Seen(self.scores[points], self.slots[points], self.log_factors[points])


@dataclass(frozen=True, eq=False)
class Levels:
    """The discrete variables: each category, and then whether there is a gap in each column that had any.

    Their values are numbered together as *slots*. A category's rarest levels share one, with those never seen.
    """

    slots: Encoding  # within each variable; -1 for a category's gap
    log_shares: Encoding  # of the categories: each level's share of its slot
    starts: Indices  # (variables + 1,)

    def check(self) -> None:
        require_shape((self.slots.width + 1,), "the levels", self.starts)
        require(self.starts[0] == 0 and (np.diff(self.starts) > 0).all(), "the levels are not valid")
        require(np.array_equal(self.log_shares.sources, self.slots.sources[: self.n_categories]), "the levels differ")

    @property
    def count(self) -> int:
        return int(self.starts[-1])

    @property
    def n_categories(self) -> int:
        return self.log_shares.width

    def slots_of(self, points: Floats, with_gaps: bool) -> Indices:
        own = self.slots(points).clip(-1, np.diff(self.starts) - 1).astype(np.intp)
        if not with_gaps:
            own[:, self.n_categories :] = -1
        return np.where(own < 0, self.count, self.starts[:-1] + own)

    def slots_in(self, variable: int) -> slice:
        return slice(self.starts[variable], self.starts[variable + 1])

    def of_codes(self, variable: int, codes: Floats) -> tuple[Indices, Floats]:
        """The slots of a category's codes, counted within it, and their log shares of those."""
        only = np.array([variable])
        slots, log_shares = (
            replace(encoding.keeping(only), sources=np.zeros(1, np.intp))(codes[:, None])[:, 0]
            for encoding in (self.slots, self.log_shares)
        )
        return slots.clip(-1, np.diff(self.starts)[variable] - 1).astype(np.intp), log_shares

    def of_levels(self, variable: int) -> tuple[Indices, Floats]:
        """The same, for each level that the category had at the fit."""
        return self.of_codes(variable, np.arange(self.slots.sizes[variable], dtype=float))

    def commonest(self, variable: int) -> tuple[Indices, Floats]:
        """The code of the commonest level in each of a category's slots, and its share there: zero if it has none."""
        slots, log_shares = self.of_levels(variable)
        rarest_first = np.argsort(log_shares, kind="stable")
        codes = np.zeros(np.diff(self.starts)[variable], np.intp)
        codes[slots[rarest_first]] = rarest_first
        return codes, np.where(slots[codes] == np.arange(len(codes)), np.exp(log_shares[codes]), 0)

    def keeping(self, columns: Indices) -> tuple["Levels", Indices]:
        """For a table of these stored columns; and the slots that remain."""
        is_kept = np.isin(self.slots.sources, columns)
        kept = np.flatnonzero(is_kept)

        def renumbered(encoding: Encoding) -> Encoding:
            return replace(encoding, sources=places_among(encoding.sources, columns))

        slots = renumbered(self.slots.keeping(kept))
        log_shares = renumbered(self.log_shares.keeping(kept[kept < self.n_categories]))
        sizes = np.diff(self.starts)
        starts = np.cumsum(np.r_[0, sizes[kept]])
        return Levels(slots, log_shares, starts), np.flatnonzero(np.repeat(is_kept, sizes))


@dataclass(frozen=True, eq=False)
class Space:
    sources: Indices  # the stored columns of numbers and dates
    axes: tuple[Axis, ...]
    levels: Levels

    def check(self) -> None:
        require_shape((len(self.axes),), "the axes", self.sources)
        require(len(self._circular) <= MOST_PERIODS, "too many columns are circular")

    def check_columns(self, n_columns: int) -> None:
        require_places(self.sources, n_columns, "an axis's column")
        self.levels.slots.check_columns(n_columns)

    @property
    def _circular(self) -> list[int]:
        return [at for at, axis in enumerate(self.axes) if axis.period]

    def __call__(self, points: Floats, with_gaps: bool = False, far: tuple[int, ...] = ()) -> Seen:
        """Without `with_gaps`, the gaps are only passed over. The circular axes in `far` take their second image."""
        scores = np.empty((len(points), len(self.axes)))
        log_factors = self.levels.log_shares(points).sum(axis=1)
        for at, (axis, source) in enumerate(zip(self.axes, self.sources.tolist(), strict=True)):
            scores[:, at], log_slopes = axis(axis.unwrapped(points[:, source], at in far))
            is_gap = np.isnan(points[:, source])
            log_factors += np.where(is_gap, -np.inf if at in far else 0, log_slopes)
        return Seen(scores, self.levels.slots_of(points, with_gaps), log_factors)

    def images(self, points: Floats, with_gaps: bool = False) -> Iterator[Seen]:
        """A density on a circle is the sum of one on the line over an angle's images, of which two count."""
        circular = self._circular
        for are_far in product([False, True], repeat=len(circular)):
            yield self(points, with_gaps, far=tuple(compress(circular, are_far)))

    def keeping(self, columns: Indices) -> tuple[Self, Indices, Indices]:
        """For a table of these stored columns; and the axes and the slots that remain."""
        kept = np.flatnonzero(np.isin(self.sources, columns))
        sources = places_among(self.sources[kept], columns)
        axes = tuple(self.axes[at] for at in kept)
        levels, slots = self.levels.keeping(columns)
        return type(self)(sources, axes, levels), kept, slots


def places_among(sources: Indices, columns: Indices) -> Indices:
    order = np.argsort(columns)
    return order[np.searchsorted(columns, sources, sorter=order)]
