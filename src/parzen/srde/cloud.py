"""The training rows as the radial fits see them: distinct points with counts, and a distance between them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from parzen import progress
from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.tables import statistics
from parzen.tables.holdout import Holdout
from parzen.tables.rows import Rows

Result = TypeVar("Result")

_NEIGHBOURS_AT_ONCE = 1_000_000
_LARGEST = np.finfo(float).max


class Balls(NamedTuple):
    """Each class's distinct rows around some queries, nearest first. Padding has a count of zero."""

    queries: slice
    squared: Floats  # (queries, classes, depth)
    counts: Floats  # (queries, classes, depth)
    rows: Indices  # (queries, classes, depth): places in the cloud's centres


@dataclass(frozen=True, eq=False)
class Cloud:
    """A point is (coordinates[columns] - origins) / spans, and differences of points are times `scales`.

    The first step only recodes two-valued columns. Scaling the others after the subtraction keeps equal
    distances exactly equal.
    """

    columns: Indices  # (dimension,)
    origins: Floats  # (dimension,)
    spans: Floats  # (dimension,)
    scales: Floats  # (dimension,)
    centres: Floats  # (distinct, dimension): points, sorted by class
    counts: Floats  # (distinct,): the user's rows at each
    starts: Indices  # (classes + 1,)

    def __post_init__(self) -> None:
        distinct, dimension, classes = self.counts.size, self.columns.size, self.starts.size - 1
        if not (
            is_array(self.columns, (dimension,), "i")
            and all(is_array(each, (dimension,)) for each in (self.origins, self.spans, self.scales))
            and is_array(self.centres, (distinct, dimension))
            and is_array(self.counts, (distinct,))
            and is_array(self.starts, (classes + 1,), "i")
        ):
            raise ValueError("The arrays of the training rows disagree in shape or type, or are not finite.")
        if not (
            classes > 0
            and (self.starts[0], self.starts[-1]) == (0, distinct)
            and (self.starts[1:] > self.starts[:-1]).all()
            and (self.columns >= 0).all()
            and ((self.spans > 0) & (self.scales > 0)).all()
            and ((self.counts >= 1) & (self.counts <= 2**53) & (self.counts % 1 == 0)).all()
        ):
            raise ValueError("The arrays of the training rows hold impossible values.")

    @classmethod
    def of(cls, rows: Rows, standardize: bool, keep_constant: bool = False) -> Self:
        low, high = rows.points.min(axis=0), rows.points.max(axis=0)
        scaled = (high > low) & standardize
        two_valued = scaled & ((rows.points == low) | (rows.points == high)).all(axis=0)
        spreads = np.where(scaled & ~two_valued, statistics.std(rows.points, rows.weights), 1.0)
        columns = np.flatnonzero((high > low) | keep_constant)
        origins = np.where(two_valued, low, 0.0)[columns]
        spans = np.where(two_valued, high - low, 1.0)[columns]
        scales = 1 / np.maximum(spreads[columns], np.finfo(float).tiny)
        centres = (rows.points.take(columns, axis=1) - origins) / spans
        return cls(columns, origins, spans, scales, centres, rows.weights, rows.starts)

    @property
    def dimension(self) -> int:
        return len(self.columns)

    @property
    def totals(self) -> Floats:
        """Each class's number of rows."""
        return np.add.reduceat(self.counts, self.starts[:-1])

    @property
    def log_jacobian(self) -> float:
        """Turns a log density in the scaled units into one in the data's own."""
        return float(np.sum(np.log(self.scales) - np.log(self.spans)))

    def _points(self, coordinates: Floats) -> Floats:
        with np.errstate(over="ignore"):
            points = (coordinates.take(self.columns, axis=1) - self.origins) / self.spans
        return points.clip(-_LARGEST, _LARGEST, out=points)

    def around(
        self,
        engine: Engine,
        coordinates: Floats,
        k: int,
        answer: Callable[[Balls], Result],
        skip: Indices | None = None,
        targets: int = 1,
    ) -> list[Result]:
        """`answer` for the queries' k nearest rows in each class, in batches of bounded size."""
        mixture, least_count, largest_class = _searchable(self)
        depth = min(math.ceil(k / least_count), largest_class)
        step = math.ceil(_NEIGHBOURS_AT_ONCE / (mixture.n_groups * depth * targets))
        firsts, results = range(0, len(coordinates), step), []
        with progress.steps("Fitting to neighbours", len(firsts)) as advance:
            for first in firsts:
                part = slice(first, first + step)
                points = self._points(coordinates[part])
                squared, rows = engine.nearest(mixture, points, depth, None if skip is None else skip[part])
                results.append(answer(Balls(part, squared, self.counts[rows] * (rows >= 0), rows)))
                advance()
        return results

    def around_held_out(
        self, engine: Engine, holdout: Holdout, k: int, answer: Callable[[Balls], Result], targets: int = 1
    ) -> list[Result]:
        """As `around`, with what stays of each query's own cell as its first neighbour."""

        def with_own_cell(balls: Balls) -> Result:
            remaining, own = holdout.remaining[balls.queries], holdout.skip[balls.queries]
            pairs = zip((np.zeros(own.shape), remaining, own), balls[1:], strict=True)
            return answer(Balls(balls.queries, *(np.dstack(pair) for pair in pairs)))

        rows = holdout.rows  # near copies are merged in these
        cloud = replace(self, centres=self._points(rows.points), counts=rows.weights, starts=rows.starts)
        return cloud.around(engine, holdout.points, k, with_own_cell, holdout.skip, targets)


def is_array(value: Any, shape: tuple[int, ...], kind: str = "f") -> bool:
    """Whether a record's field is a finite array of this shape, of floats ("f") or integers ("i")."""
    is_shaped = isinstance(value, np.ndarray) and (value.shape, value.dtype.kind) == (shape, kind)
    return is_shaped and bool(np.isfinite(value).all())


_derived: WeakKeyDictionary[Cloud, tuple[Mixture, float, int]] = WeakKeyDictionary()


def _searchable(cloud: Cloud) -> tuple[Mixture, float, int]:
    """The mixture, least count and most distinct rows in a class. Kept, so that rows are packed once."""
    if cloud not in _derived:
        mixture = Mixture.of(cloud.centres, cloud.scales, starts=cloud.starts)
        _derived.setdefault(cloud, (mixture, cloud.counts.min(), int(np.diff(cloud.starts).max())))
    return _derived[cloud]
