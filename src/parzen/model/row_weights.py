"""An influence that is known for every row at once, as that of a linear smoother is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.tables.rows import Rows


@dataclass(frozen=True, eq=False)
class RowWeights:
    weights: np.ndarray  # (queries, given rows), of either sign
    queries: Indices  # those that are asked about
    present: Indices  # the given rows that have a sample weight
    factors: Floats  # (queries, classes): they multiply the weights of each class's rows
    labels: Indices  # (given rows,)

    @classmethod
    def of(cls, rows: Rows, weights: np.ndarray, factors: Floats) -> Self:
        queries = np.arange(len(weights))
        present = np.flatnonzero(rows.merged_into >= 0)
        return cls(weights, queries, present, factors, rows.given_labels)

    def leading(self, count: int) -> tuple[Indices, Floats]:
        n_queries = len(self.queries)
        if count >= len(self.present):
            return np.tile(self.present, (n_queries, 1)), np.zeros(n_queries)
        positions = np.empty((n_queries, count), np.intp)
        bounds = np.empty(n_queries)
        labels = self.labels[self.present]
        for at, query in enumerate(self.queries):  # one at a time, to stay in the cache
            weights = self.weights[query].take(self.present) * self.factors[query].take(labels)
            order = np.argpartition(weights, -count - 1)[-count - 1 :]
            positions[at] = self.present[order[1:]]
            bounds[at] = weights[order[0]]
        return positions, bounds

    def of_rows(self, positions: Indices) -> Floats:
        queries = self.queries[:, None]
        weights = self.weights[queries, positions] * self.factors[queries, self.labels[positions]]
        return np.where(positions >= 0, weights, 0.0)

    def only(self, queries: Indices) -> Self:
        return replace(self, queries=self.queries[queries])

    def in_full(self) -> Self:
        return self
