"""How a user's table becomes stored points: one value for each column in use."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from parzen.checks import require
from parzen.engine import Floats, Indices
from parzen.errors import InputError, quoted
from parzen.tables.columns import OTHER, Column
from parzen.tables.encoding import Encoding, plain_part
from parzen.tables.summaries import LevelSummary, NumberSummary, summarise
from parzen.tables.table import Table

MOST_COORDINATES = 50_000


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]
    numbers_only: bool = False  # the densities': no text, no gaps, and nothing ignored

    @classmethod
    def fit(cls, table: Table, weights: Floats, numbers_only: bool = False) -> Self:
        if numbers_only:
            kinds = zip(table.names, table.kinds, strict=True)
            return cls(tuple(Column(name, "date" if kind == "date" else "number") for name, kind in kinds), True)
        return cls.of(summarise(table, at, weights) for at in range(len(table.names)))

    @classmethod
    def of(cls, summaries: Iterable[NumberSummary | LevelSummary]) -> Self:
        """From a summary of each column, which may have been merged over many partitions."""
        schema = cls(tuple(summary.column() for summary in summaries))
        if (needed := len(schema.coordinate_names)) > MOST_COORDINATES:
            cause = f"the table's levels need {needed:,} coordinates; the limit is {MOST_COORDINATES:,}"
            raise InputError(cause, "Leave out some text columns")
        if not schema.used:
            first = schema.columns[0]
            raise InputError(
                f"no column is left to learn from: {quoted(first.name)} is {first.note}",
                "Add a column of measurements or categories",
            )
        return schema

    @classmethod
    def of_numbers(cls, count: int) -> Self:
        return cls(tuple(Column(f"x{at}", "number") for at in range(count)), True)

    def check(self) -> None:
        require(bool(self.used), "no column is in use")

    def check_points(self, points: Floats) -> None:
        require(points.shape[1:] == (len(self.used),), "the training rows do not match the columns")
        require(not (self.numbers_only and np.isnan(points).any()), "the training rows have gaps")
        for column, values in zip(self.used, points.T, strict=True):
            if column.kind == "category":
                codes = values[~np.isnan(values)]
                require(np.isin(codes, np.arange(OTHER, len(column.levels))), "a level of the training rows is unknown")

    @cached_property
    def places(self) -> Indices:
        """Where each column in use is among the user's."""
        return np.flatnonzero([column.kind != "ignored" for column in self.columns])

    @cached_property
    def used(self) -> tuple[Column, ...]:
        return tuple(self.columns[at] for at in self.places)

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
        """The plain coordinates that only say "missing" or "some other level"."""
        return np.array([at >= each.value_width for each in self.used for at in range(len(each.coordinate_names))])

    @cached_property
    def _kinds(self) -> list[str]:
        return [column.kind for column in self.columns]

    def encode(self, table: Table) -> Floats:
        """The point of each row. May be the table's own array, so it is not to be written to."""
        if not table.levels and table.kinds == self._kinds:
            points = table.values
        else:
            points = np.array([self.columns[at].stored(table, at) for at in self.places]).T
        if self.numbers_only and np.isnan(points).any():
            at, row = np.argwhere(np.isnan(points.T))[0]
            cause = f"a gap (NaN) at position {table.first + row}, and a density needs every value"
            raise table.error(at, cause, "Fill the gaps or drop those rows")
        return points
