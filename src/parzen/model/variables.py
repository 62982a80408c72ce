"""Which numbers and categories each part of a learned model looks at."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from parzen.engine import Floats, Indices
from parzen.model.constraints import UNCONSTRAINED, Constraints
from parzen.model.level_means import MANY_LEVELS
from parzen.model.prototypes import coarsened
from parzen.tables import statistics
from parzen.tables.columns import Column
from parzen.tables.encoding import Encoding, Part, plain_part
from parzen.tables.schema import Schema

MOST_FLAGS = 300
"""Among the one-column units, for all categories together."""

_MOST_FLAGS_IN_AN_AVERAGE = 6  # for one category; beyond that, its mean target does as well in far less time
_UNKNOWN, _CONSTANT = 0, 1  # in place of a digest


@dataclass(frozen=True, eq=False)
class Variables:
    """Selections are of the `encoding`'s coordinates. They leave out those that are constant, or repeat another."""

    schema: Schema
    points: Floats
    counts: Floats
    sizes: Floats  # the separate observations at each point
    groups: Indices | None = None  # of the points, if the model is for new groups
    constraints: Constraints = UNCONSTRAINED
    further_counts: Mapping[int, Floats] = field(default_factory=dict)  # `level_counts` of rows beyond a sample

    @cached_property
    def encoding(self) -> Encoding:
        """The plain coordinates, and then the derived values."""
        parts = [plain_part(at, self._with_neutral_fill(at)) for at in range(len(self.schema.used))]
        for at in range(len(parts), self.schema.width):
            median = float(np.nanmedian(self.points[:, at]))
            parts.append(Part(at, [None], [median], [0.0]))
        return Encoding.of(parts)

    def _with_neutral_fill(self, at: int) -> Column:
        """Among two values, a gap takes their mean. The median would be one of them."""
        column = self.schema.used[at]
        if not column.has_gaps:
            return column
        is_present = ~np.isnan(self.points[:, at])
        values = self.points[is_present, at]
        if len(np.unique(values)) != 2:
            return column
        return replace(column, fill=float(np.average(values, weights=self.counts[is_present])))

    @cached_property
    def categories(self) -> Indices:
        """The stored columns of more than two levels."""
        return np.flatnonzero(self._levels > 2)

    def for_lines(self) -> Indices:
        """The numbers. A category of few levels has a flag for each, and needs no mean target."""
        is_wanted = self._levels <= 2
        for table, first in zip(self.schema.level_tables, self.schema.table_starts, strict=True):
            has_many_levels = self._levels[table.sources[0, 0]] >= MANY_LEVELS
            is_wanted[first : first + table.width] = has_many_levels or self._is_crowded
        return self._distinct(is_wanted)

    @cached_property
    def numbers(self) -> Indices:
        """With the pairs of levels only as their mean."""
        return self._distinct((self._levels <= 2) & ~self._is_single_pair)

    @cached_property
    def for_kernels(self) -> Indices:
        return self._free(self.numbers)

    def for_averages(self, needs_matches: bool) -> Indices:
        """As for kernels, with flags for few levels; and for all if the averages are to tell exact matches."""
        is_wanted = (self._levels <= _MOST_FLAGS_IN_AN_AVERAGE) | needs_matches
        return self._free(self._distinct(is_wanted & ~self._is_single_pair))

    @cached_property
    def directions(self) -> Floats:
        """For each value of a point: 1 or -1 if the model must be monotone in it, and otherwise 0."""
        return self.constraints.directions_in(self.schema)

    def _free(self, selected: Indices) -> Indices:
        """No kernel is monotone, so none may look at a column that has to be."""
        return selected[self.directions[self.encoding.sources[selected]] == 0]

    def without_level_means(self) -> "Variables":
        """Those of the training points are cross-fitted, so they differ from a query's at the same level."""
        return replace(self, schema=replace(self.schema, level_tables=(), known_points=None))

    def on(self, kept: Indices) -> "Variables":
        """At some of the points."""
        if len(kept) == len(self.points):
            return self
        groups = None if self.groups is None else self.groups[kept]
        return replace(self, points=self.points[kept], counts=self.counts[kept], sizes=self.sizes[kept], groups=groups)

    def values(self, selected: Indices) -> Floats:
        """Units take their knots from these, so a compact model's are coarsened."""
        values = self.encoding(self.points, selected)
        if self.constraints.is_compact:
            for column in values.T:
                column[:] = coarsened(column)
        return values

    @cached_property
    def _levels(self) -> Indices:
        """Of each stored column; none for a number."""
        derived = [0] * (self.schema.width - len(self.schema.used))
        return np.array([len(column.levels) for column in self.schema.used] + derived)

    @cached_property
    def _is_crowded(self) -> bool:
        """Whether even the short lists have more levels than there are flags."""
        return bool(self._levels[self._levels < MANY_LEVELS].sum() > 2 * MOST_FLAGS)

    @cached_property
    def _is_single_pair(self) -> np.ndarray:
        is_single = np.zeros(self.schema.width, bool)
        for table, first in zip(self.schema.level_tables, self.schema.table_starts, strict=True):
            is_single[first : first + table.width - table.values.shape[1]] = True
        return is_single

    def _distinct(self, is_wanted: np.ndarray) -> Indices:
        selected = np.flatnonzero(is_wanted[self.encoding.sources])
        digests = self._digests
        for part, values in self.encoding.in_blocks(self.points, selected[digests[selected] == _UNKNOWN]):
            is_constant = statistics.is_constant(values.min(axis=0), values.max(axis=0))
            own = [hash(column.tobytes()) for column in values.T]
            digests[part] = np.where(is_constant, _CONSTANT, own)
        varying = selected[digests[selected] != _CONSTANT]
        _, firsts = np.unique(digests[varying], return_index=True)
        return varying[np.sort(firsts)]

    @cached_property
    def _digests(self) -> Indices:
        """Of each coordinate's values, as they are needed."""
        return np.full(self.encoding.width, _UNKNOWN)
