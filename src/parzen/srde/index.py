"""The training rows as the radial fits see them: distinct points with counts, and a distance between them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np

from parzen import progress
from parzen.checks import require, require_places, require_shape
from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.memo import once_per_model
from parzen.tables import statistics
from parzen.tables.rows import Rows, check_starts
from parzen.tables.schema import Schema
from parzen.validation.holdout import Holdout

Result = TypeVar("Result")

_NEIGHBOURS_AT_ONCE = 1_000_000
_LARGEST = np.finfo(float).max


class Balls(NamedTuple):
    """Each class's distinct rows around some queries, nearest first. Padding has a count of zero."""

    queries: slice
    squared: Floats  # (queries, classes, depth)
    counts: Floats  # (queries, classes, depth)
    rows: Indices  # (queries, classes, depth): places in the index's points


@dataclass(frozen=True, eq=False)
class SearchIndex:
    """A point lies at (its plain coordinates[selected] - origins) / spans, and differences are times `scales`.

    The first step only recodes two-valued columns. Scaling the others after the subtraction keeps equal
    distances exactly equal.
    """

    schema: Schema
    selected: Indices  # (dimension,)
    origins: Floats  # (dimension,)
    spans: Floats  # (dimension,)
    scales: Floats  # (dimension,)
    points: Floats  # (distinct, used columns): as stored, sorted by class
    counts: Floats  # (distinct,): the user's rows at each
    starts: Indices  # (classes + 1,)

    @classmethod
    def of(cls, rows: Rows, standardize: bool) -> Self:
        """A density keeps its constant columns."""
        schema = rows.schema
        centres, spreads, is_two_valued = statistics.standard(schema.plain(rows.points), rows.weights)
        is_scaled = (spreads > 0) & standardize
        selected = np.flatnonzero((spreads > 0) | schema.numbers_only)

        is_recoded = is_scaled & is_two_valued
        origins = np.where(is_recoded, centres, 0.0)[selected]
        spans = np.where(is_recoded, spreads, 1.0)[selected]
        units = np.where(is_scaled & ~is_two_valued, spreads, 1.0)[selected]
        scales = 1 / np.maximum(units, np.finfo(float).tiny)
        return cls(schema, selected, origins, spans, scales, rows.points, rows.weights, rows.starts)

    def check(self) -> None:
        self.schema.check_points(self.points)
        check_starts(self.starts, len(self.points))
        require_places(self.selected, self.schema.plain.width, "a coordinate of the training rows")
        require_shape((self.dimension,), "the training rows", self.origins, self.spans, self.scales)
        require_shape((len(self.points),), "the training rows", self.counts)
        are_counts = ((self.counts >= 1) & (self.counts <= 2**53) & (self.counts % 1 == 0)).all()
        require(are_counts and np.diff(self.starts).all(), "the training rows have impossible counts")
        require((self.spans > 0) & (self.scales > 0), "the training rows have impossible scales")

    @property
    def dimension(self) -> int:
        return len(self.selected)

    @property
    def totals(self) -> Floats:
        """Each class's number of rows."""
        return np.add.reduceat(self.counts, self.starts[:-1])

    @property
    def log_jacobian(self) -> float:
        """Turns a log density in the scaled units into one in the data's own."""
        return float(np.sum(np.log(self.scales) - np.log(self.spans)))

    def positions(self, points: Floats) -> Floats:
        with np.errstate(over="ignore"):
            positions = (self.schema.plain(points, self.selected) - self.origins) / self.spans
        return positions.clip(-_LARGEST, _LARGEST, out=positions)

    def around(
        self, engine: Engine, queries: Floats, k: int, answer: Callable[[Balls], Result], targets: int = 1
    ) -> list[Result]:
        """`answer` for the queries' k nearest rows in each class, in batches of bounded size."""
        return self._around(engine, _searchable(self), queries, None, k, answer, targets)

    def around_held_out(
        self, engine: Engine, holdout: Holdout, k: int, answer: Callable[[Balls], Result], targets: int = 1
    ) -> list[Result]:
        """As `around`, with what stays at each query's own point as its first neighbour."""

        def with_own_point(balls: Balls) -> Result:
            own_rows = holdout.rows_at_point[balls.queries]
            squared = np.dstack([np.zeros(own_rows.shape), balls.squared])
            counts = np.dstack([holdout.remaining[balls.queries], balls.counts])
            rows = np.dstack([own_rows, balls.rows])
            return answer(Balls(balls.queries, squared, counts, rows))

        rows = holdout.rows  # near copies are merged in these
        merged = replace(self, points=rows.points, counts=rows.weights, starts=rows.starts)
        searchable = _Searchable.of(merged, rows.leave_ids)
        return merged._around(engine, searchable, holdout.points, holdout.ids, k, with_own_point, targets)

    def _around(
        self,
        engine: Engine,
        searchable: "_Searchable",
        queries: Floats,
        leave_out: Indices | None,
        k: int,
        answer: Callable[[Balls], Result],
        targets: int,
    ) -> list[Result]:
        mixture, least_count, largest_class = searchable
        depth = min(math.ceil(k / least_count), largest_class)
        step = math.ceil(_NEIGHBOURS_AT_ONCE / (mixture.n_classes * depth * targets))
        firsts = range(0, len(queries), step)
        results = []
        with progress.steps("Fitting to neighbours", len(firsts)) as advance:
            for first in firsts:
                part = slice(first, first + step)
                ids = None if leave_out is None else leave_out[part]
                squared, rows = engine.nearest(mixture, self.positions(queries[part]), depth, ids)
                counts = np.where(rows >= 0, self.counts[rows], 0.0)
                results.append(answer(Balls(part, squared, counts, rows)))
                advance()
        return results


class _Searchable(NamedTuple):
    mixture: Mixture
    least_count: float
    largest_class: int  # in distinct rows

    @classmethod
    def of(cls, index: SearchIndex, ids: Indices | None = None) -> Self:
        mixture = Mixture.of(index.positions(index.points), index.scales, starts=index.starts, ids=ids)
        class_sizes = np.diff(index.starts)
        return cls(mixture, index.counts.min(), int(class_sizes.max()))


_searchable = once_per_model(_Searchable.of)  # so that the rows are packed once
