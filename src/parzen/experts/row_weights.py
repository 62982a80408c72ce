"""An influence that is known for every row at once, as that of a linear smoother is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.tables.rows import Rows


@dataclass(frozen=True, eq=False)
class RowWeights:
    weights: Floats  # (queries, given rows), of either sign
    is_present: np.ndarray  # (given rows,): whether each has a sample weight

    @classmethod
    def of(cls, rows: Rows, weights: Floats, factors: Floats) -> Self:
        """`factors`, of shape (queries, classes), multiply the weights of each class's rows."""
        weights *= factors if rows.n_classes == 1 else factors[:, rows.labels[rows.merged_into]]
        return cls(weights, rows.merged_into >= 0)

    def leading(self, count: int) -> tuple[Indices, Floats]:
        present = np.flatnonzero(self.is_present)
        if count >= len(present):
            return np.tile(present, (len(self.weights), 1)), np.zeros(len(self.weights))
        weights = np.where(self.is_present, self.weights, -np.inf)
        order = np.argpartition(weights, -count - 1, axis=1)[:, -count - 1 :]
        return order[:, 1:], np.take_along_axis(weights, order[:, :1], axis=1)[:, 0]

    def of_rows(self, positions: Indices) -> Floats:
        return np.take_along_axis(self.weights, positions, axis=1) * (positions >= 0)

    def only(self, queries: Indices) -> "RowWeights":
        return RowWeights(self.weights[queries], self.is_present)
