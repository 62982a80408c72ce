"""How a user's table becomes stored points: one value for each column in use."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from parzen.checks import require, require_places
from parzen.engine import Floats, Indices
from parzen.errors import InputError, quoted
from parzen.tables.calendar import Cycle
from parzen.tables.cells import with_scores
from parzen.tables.codes import are_codes
from parzen.tables.columns import OTHER, Column, digest
from parzen.tables.encoding import Encoding, plain_part
from parzen.tables.level_tables import KnownPoints, LevelTable, joined, with_their_mean
from parzen.tables.pairs import Pair
from parzen.tables.problems import Problems
from parzen.tables.spelling import Clock, Spelling, check_clocks
from parzen.tables.summaries import LevelSummary, NumberSummary, summarise
from parzen.tables.table import RawTable

MOST_COORDINATES = 50_000

Reading = Literal["numbers", "flags", "every level"]
"""How a model takes a table: numbers and dates without gaps; a flag for each common level; or all that it holds."""


@dataclass(frozen=True, eq=False)
class Schema:
    """A point holds the columns in use, and then the numbers that `cycles`, `pairs` and `level_tables` derive."""

    columns: tuple[Column, ...]
    numbers_only: bool = False  # for a density that is not learned: no text, no gaps, and nothing ignored
    cycles: tuple[Cycle, ...] = ()
    pairs: tuple[Pair, ...] = ()
    level_tables: tuple[LevelTable, ...] = ()
    known_points: KnownPoints | None = None
    spellings: tuple[Spelling, ...] = ()  # of a training file's columns, the target among them

    @classmethod
    def fit(cls, table: RawTable, weights: Floats, reading: Reading = "flags") -> Self:
        if reading == "numbers":
            kinds = zip(table.names, table.kinds, strict=True)
            columns = tuple(Column(name, "date" if kind == "date" else "number") for name, kind in kinds)
            columns = tuple(
                replace(column, limits="unflagged") if at in table.limited else column
                for at, column in enumerate(columns)
            )
            return cls(columns, numbers_only=True)
        summaries = (summarise(table, at, weights) for at in range(len(table.names)))
        return cls.of(summaries, reading)

    @classmethod
    def of(cls, summaries: Iterable[NumberSummary | LevelSummary], reading: Reading) -> Self:
        """From a summary of each column, which may have been merged over many partitions."""
        columns = []
        problems = Problems()
        for summary in summaries:
            with problems.of(summary.name):
                columns.append(summary.column(every_level=reading == "every level"))
        problems.raise_any()

        schema = cls(tuple(columns))
        needed = len(schema.coordinate_names)
        if needed > MOST_COORDINATES:
            cause = f"the table's levels need {needed:,} coordinates; the limit is {MOST_COORDINATES:,}"
            raise InputError(cause, "Leave out some text columns")
        if reading != "every level":  # the learned models may yet find a use for text
            schema.check_has_columns()
        return schema

    def check_has_columns(self) -> None:
        if not self.used:
            first = self.columns[0]
            raise InputError(
                f"no column is left to learn from: {quoted(first.name)} is {first.note}",
                "Add a column of measurements or categories",
            )

    @classmethod
    def of_numbers(cls, count: int) -> Self:
        columns = tuple(Column(f"x{at}", "number") for at in range(count))
        return cls(columns, numbers_only=True)

    def check(self) -> None:
        require(bool(self.used), "no column is in use")
        require_places(np.array([cycle.source for cycle in self.cycles], np.intp), len(self.used), "a cycle's column")
        for pair in self.pairs:
            require_places(np.array([pair.first, pair.second]), len(self.used), "a pair's column")
        for table in self.level_tables:
            table.check_columns(len(self.used))
            require(len(table.sources) == 1 or table is self.level_tables[-1], "the tables of levels are out of order")
        if self.known_points is not None:
            self.known_points.check_sizes(len(self.used), sum(table.width for table in self.level_tables))

    def check_points(self, points: Floats) -> None:
        require(points.shape[1:] == (self.width,), "the training rows do not match the columns")
        require(not (self.numbers_only and np.isnan(points).any()), "the training rows have gaps")
        for column, values in zip(self.used, points.T, strict=False):
            if column.kind == "category":
                codes = np.arange(OTHER, len(column.levels) + len(column.later_levels))
                require(np.isin(values[~np.isnan(values)], codes), "a level of the training rows is unknown")

    @cached_property
    def _all_levels(self) -> LevelTable:
        return joined(self.level_tables)

    @cached_property
    def width(self) -> int:
        """Of a point."""
        return self.pair_start + len(self.pairs) + sum(table.width for table in self.level_tables)

    @property
    def pair_start(self) -> int:
        """Where the values of the `pairs` begin in a point."""
        return len(self.used) + sum(cycle.width for cycle in self.cycles)

    @property
    def pair_formulas(self) -> list[str]:
        return [pair.formula(self.used[pair.first].name, self.used[pair.second].name) for pair in self.pairs]

    @property
    def table_starts(self) -> list[int]:
        """Where the values of each of the `level_tables` begin in a point."""
        first = self.pair_start + len(self.pairs)
        return np.cumsum([first, *(table.width for table in self.level_tables)])[:-1].tolist()

    @cached_property
    def identifiers(self) -> Indices:
        """Their places among the user's columns, and those of text, whose rows are known by their digests too."""
        return np.flatnonzero([column.is_identifier or column.kind == "text" for column in self.columns])

    @cached_property
    def places(self) -> Indices:
        """Where each column in use is among the user's. Those that come of one column with a reader share a place."""
        return np.repeat(np.arange(len(self.columns)), [len(column.as_stored) for column in self.columns])

    @cached_property
    def used(self) -> tuple[Column, ...]:
        """The stored columns: numbers, dates and categories. Text is among them as its scores."""
        return tuple(stored for column in self.columns for stored in column.as_stored)

    @cached_property
    def read_columns(self) -> list[int]:
        """The places of the user's columns that have a reader."""
        return [at for at, column in enumerate(self.columns) if column.reader is not None]

    @cached_property
    def is_score(self) -> NDArray[np.bool_]:
        """For each column in use, whether a reader gives it."""
        return np.isin(self.places, self.read_columns) & ~self.is_category

    def scores_of(self, place: int) -> Indices:
        """The columns in use that are the scores of the user's column at this place."""
        return np.flatnonzero(self.is_score & (self.places == place))

    def has_lone_text(self, points: Floats) -> NDArray[np.bool_]:
        """Whether each point has a cell of text that is not among those that recur."""
        found = np.zeros(len(points), bool)
        for at in self.read_columns:
            column = self.columns[at]
            if column.kind == "text":
                first = points[:, self.places.searchsorted(at)]
                found |= first == OTHER if column.levels else ~np.isnan(first)
        return found

    @cached_property
    def plain(self) -> Encoding:
        """The plain coordinates, which `Column` describes."""
        return Encoding.of([plain_part(at, column) for at, column in enumerate(self.used)])

    @cached_property
    def coordinate_names(self) -> list[str]:
        """Of the plain coordinates."""
        return [name for column in self.used for name in column.coordinate_names]

    @cached_property
    def is_flag(self) -> NDArray[np.bool_]:
        """The plain coordinates that only say "missing", "beyond a limit" or "some other level"."""
        flags: list[bool] = []
        for column in self.used:
            flags += [at >= column.value_width for at in range(len(column.coordinate_names))]
        return np.array(flags)

    @cached_property
    def _kinds(self) -> list[str]:
        return [column.kind for column in self.columns]

    @cached_property
    def is_category(self) -> NDArray[np.bool_]:
        """For each column in use."""
        return np.array([column.kind == "category" for column in self.used], bool)

    @cached_property
    def _nearest_codes(self) -> Floats:
        """(2, columns in use): no number between these is a code."""
        low, high = np.array([(column.low, column.high) for column in self.used]).reshape(-1, 2).T
        with np.errstate(over="ignore"):
            return np.where(high > low, [2 * low - high, 2 * high - low], [[-np.inf], [np.inf]])

    @cached_property
    def clocks(self) -> dict[int, Clock]:
        """Of the columns of dates. A file's offsets are gone before the model sees it, so its spelling tells."""
        spelled = {spelling.column: spelling.clock for spelling in self.spellings if spelling.clock != "either"}
        dates = {at: column for at, column in enumerate(self.columns) if column.kind == "date"}
        return {at: spelled.get(column.name, column.clock) for at, column in dates.items()}

    def encode(self, table: RawTable) -> Floats:
        """The point of each row. May be the table's own array, so it is not to be written to."""
        return self.with_derived(self.stored(table))

    def stored(self, table: RawTable) -> Floats:
        """The same, without the derived values."""
        for at, clock in self.clocks.items():
            check_clocks(clock, table.clock(at), table.names[at])
        if not table.levels and not table.limited and table.kinds == self._kinds:
            points = table.values
        else:
            points = np.empty((len(table.values), len(self.used)))
            for column, at, values in zip(self.used, self.places.tolist(), points.T, strict=True):
                if self.columns[at].reader is None:
                    values[:] = column.stored(table, at)
            for at in self.read_columns:
                points[:, self.places == at] = with_scores(self.columns[at], table, at)
        if self.numbers_only and np.isnan(points).any():
            at, row = np.argwhere(np.isnan(points.T))[0]
            cause = f"a gap (NaN) at position {table.first + row}, and this density needs every value"
            raise table.error(at, cause, "Fill the gaps, or use the default ParzenDensity")
        return self._without_codes(points)

    def _without_codes(self, points: Floats) -> Floats:
        lowest, highest = self._nearest_codes
        is_far = (points < lowest) | (points > highest)
        if not is_far.any():
            return points
        points = points.copy()
        for at in np.flatnonzero(is_far.any(axis=0)):
            column = self.used[at]
            points[are_codes(points[:, at], column.low, column.high), at] = np.nan
        return points

    def with_derived(self, points: Floats) -> Floats:
        """The points, with what follows from their columns in use made anew."""
        if self.width == len(self.used):
            return points
        parts = [points[:, : len(self.used)]]
        parts += [cycle(points) for cycle in self.cycles]
        parts += [pair(points) for pair in self.pairs]
        if self.level_tables:
            by_entry = self._all_levels.by_entry(points)
            parts.append(with_their_mean(by_entry, len(self.level_tables[-1].sources)))
        points = np.concatenate(parts, axis=1)
        if self.known_points is not None:
            self.known_points.apply(points)
        return points

    def with_pairs_inserted(self, points: Floats) -> Floats:
        """For points that have all else. Their level means stay as they are."""
        before, after = np.split(points, [self.pair_start], axis=1)
        return np.hstack([before, *(pair(points) for pair in self.pairs), after])

    def with_groups_hashed(self, groups: Floats) -> Self:
        """A category whose levels name these groups, which are digests, keeps only the digests too."""
        digests = set(groups.tolist())

        def hashed(column: Column) -> Column:
            if not column.levels or not all(digest(level) in digests for level in column.levels):
                return column
            return column.hashed()

        return replace(self, columns=tuple(map(hashed, self.columns)))

    def with_later_levels(self, table: RawTable) -> Self:
        """The same coordinates, but with a code of its own for each new level of the table."""
        columns = tuple(
            column.with_later_levels(table, at) if column.kind == "category" else column
            for at, column in enumerate(self.columns)
        )
        is_same = all(new is old for new, old in zip(columns, self.columns, strict=True))
        return self if is_same else replace(self, columns=columns)
