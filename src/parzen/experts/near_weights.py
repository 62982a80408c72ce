"""An influence that is known for every row that a query meets, as that of a bounded neighbourhood is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from parzen.engine import Floats, Indices
from parzen.memo import once_per_model
from parzen.tables.rows import Rows


@dataclass(frozen=True, eq=False)
class NearWeights:
    weights: csr_array  # (queries, given rows), of either sign
    present: Indices  # the given rows that have a sample weight

    @classmethod
    def of(cls, rows: Rows, places: Indices, weights: Floats, factors: Floats) -> Self:
        """`weights` are of the distinct rows at `places`. `factors`, of shape (queries, classes), multiply them."""
        weights = weights * np.take_along_axis(factors, rows.labels[places], axis=1)
        starts, shape = np.arange(0, places.size + 1, places.shape[1]), (len(places), len(rows.points))
        by_distinct, parts = csr_array((weights.ravel(), places.ravel().clip(0), starts), shape), _parts(rows)
        return cls((by_distinct @ parts).sorted_indices(), parts.indices)

    def leading(self, count: int) -> tuple[Indices, Floats]:
        weights = self.weights
        sizes, shape = np.diff(weights.indptr), (weights.shape[0], count + 1)
        queries = np.repeat(np.arange(len(sizes)), sizes)
        order = np.lexsort((-weights.data, queries))
        ranks = np.arange(len(order)) - weights.indptr[queries]
        is_kept = ranks <= count
        positions, largest = np.full(shape, -1), np.zeros(shape)
        places, kept = (queries[is_kept], ranks[is_kept]), order[is_kept]
        positions[places], largest[places] = weights.indices[kept], weights.data[kept]
        spare = np.tile(self.present[:count], (len(sizes), 1))  # in case more are wanted than have any weight
        return np.hstack([positions[:, :-1], spare]), np.maximum(largest[:, -1], 0)

    def of_rows(self, positions: Indices) -> Floats:
        queries = np.repeat(np.arange(len(positions)), positions.shape[1])
        return self.weights[queries, positions.ravel().clip(0)].reshape(positions.shape) * (positions >= 0)

    def only(self, queries: Indices) -> Self:
        return replace(self, weights=self.weights[queries])


@once_per_model
def _parts(rows: Rows) -> csr_array:
    """(distinct, given): each given row's part of its distinct row's weight."""
    given = np.flatnonzero(rows.merged_into >= 0)
    distinct, shape = rows.merged_into[given], (len(rows.points), len(rows.merged_into))
    return csr_array((rows.given_weights[given] / rows.weights[distinct], (distinct, given)), shape)
