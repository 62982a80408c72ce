"""Training rows in a canonical form: identical ones merged, weightless ones dropped, and the rest sorted.

So an integer weight is the same as repeating a row, and the order of the user's table changes nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.errors import InputError


@dataclass(frozen=True, eq=False)
class Rows:
    """Distinct (class, coordinates) rows, and how the user's rows map onto them."""

    points: Floats  # (distinct, coordinates), sorted by class and then by coordinates
    starts: Indices  # (classes + 1,); without labels there is one class
    cells: Indices  # (distinct,): the same number for the same coordinates, whatever the class
    merged_into: Indices  # (given,): each user row's distinct row, or -1 if its weight is zero
    given_weights: Floats  # (given,)
    given_targets: Floats  # (given, targets)

    def __post_init__(self) -> None:
        distinct, given = len(self.points), len(self.merged_into)
        if not (
            (self.points.ndim, self.starts.ndim, self.merged_into.ndim, self.given_targets.ndim) == (2, 1, 1, 2)
            and len(self.starts) > 1
            and (self.starts[0], self.starts[-1]) == (0, distinct)
            and (np.diff(self.starts) >= 0).all()
            and (self.cells.shape, self.given_weights.shape, len(self.given_targets)) == ((distinct,), (given,), given)
        ):
            raise ValueError("The arrays of the training rows disagree in shape.")

    @classmethod
    def of(
        cls,
        points: Floats,
        weights: Floats | None = None,
        labels: Indices | None = None,
        n_classes: int = 1,
        targets: Floats | None = None,
    ) -> Self:
        weights = np.ones(len(points)) if weights is None else weights
        order, cells = _sorted_cells(points, np.flatnonzero(weights))
        sorted_labels = np.zeros(len(order), np.intp) if labels is None else labels[order]
        if n_classes > 1:
            by_label = np.argsort(sorted_labels.astype(np.min_scalar_type(n_classes)), kind="stable")
            order, cells, sorted_labels = order[by_label], cells[by_label], sorted_labels[by_label]
        is_new = (np.diff(cells, prepend=-1) != 0) | (np.diff(sorted_labels, prepend=-1) != 0)
        merged_into = np.full(len(points), -1)
        merged_into[order] = np.cumsum(is_new) - 1
        starts = np.searchsorted(sorted_labels[is_new], np.arange(n_classes + 1))
        targets = np.empty((len(points), 0)) if targets is None else np.array(targets)
        distinct = np.ascontiguousarray(points[order[is_new]])
        return cls(distinct, starts, cells[is_new], merged_into, np.array(weights), targets)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """As if the parts' tables had been given one after the other."""
        if len(parts) == 1:
            return parts[0]
        filled = [part for part in parts if len(part.points)]
        firsts = np.cumsum([0, *(len(part.points) for part in parts)])
        places = np.concatenate(
            [np.where(p.merged_into < 0, 0, p.merged_into + at) for p, at in zip(parts, firsts, strict=False)]
        )
        return cls.of(
            np.concatenate([part.points for part in filled])[places],
            np.concatenate([part.given_weights for part in parts]),
            np.concatenate([part.labels for part in filled])[places],
            parts[0].n_classes,
            np.concatenate([part.given_targets for part in parts]),
        )

    def with_classes(self, places: Indices, n_classes: int) -> Self:
        """The same rows among more classes, where `places` (increasing) are the present ones' new numbers."""
        sizes = np.zeros(n_classes + 1, np.intp)
        sizes[places + 1] = np.diff(self.starts)
        return replace(self, starts=np.cumsum(sizes))

    @property
    def n_classes(self) -> int:
        return len(self.starts) - 1

    def members(self, label: int) -> slice:
        return slice(self.starts[label], self.starts[label + 1])

    @cached_property
    def labels(self) -> Indices:
        return np.repeat(np.arange(self.n_classes), np.diff(self.starts))

    @cached_property
    def weights(self) -> Floats:
        return self.merged_sum(self.given_weights)

    @cached_property
    def totals(self) -> Floats:
        """Each class's weight."""
        return np.bincount(self.labels, self.weights, self.n_classes).astype(float)

    @property
    def priors(self) -> Floats:
        return self.totals / self.totals.sum()

    @cached_property
    def targets(self) -> Floats:
        """Each distinct row's mean target: exactly the common value, where its copies agree."""
        means = np.empty((len(self.points) + 1, self.given_targets.shape[1]))
        means[self.merged_into] = self.given_targets
        for mean, given in zip(means.T, self.given_targets.T, strict=True):
            mean[:-1] += self.merged_sum(self.given_weights * (given - mean[self.merged_into])) / self.weights
        return means[:-1]

    @cached_property
    def scatter(self) -> Floats:
        """The variance of the targets merged into each distinct row."""
        squares = self.given_weights * (self.given_targets - self.targets[self.merged_into]).T ** 2
        return np.reshape([self.merged_sum(each) / self.weights for each in squares], self.targets.shape[::-1]).T

    def merged_sum(self, by_given_row: Floats) -> Floats:
        return np.bincount(self.merged_into + 1, by_given_row, len(self.points) + 1)[1:].astype(float)


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, and the table has {n_rows:,} rows")
    wrong = ~(np.isfinite(weights) & (weights >= 0))
    if wrong.any():
        at = wrong.argmax()
        raise InputError(f"sample_weight is {weights[at]} at position {at}; weights must be finite and not negative")
    return weights


def are_whole(weights: Floats) -> bool:
    """Whether the weights can be counts, allowing for the rounding in dividing them by their unit."""
    return bool(weights.max() < 2**53 and np.allclose(weights, np.round(weights), rtol=1e-12, atol=0))


def effective_count(weights: Floats, unit: float) -> float:
    """How many rows the weights, in `unit`s, are worth: their sum if they are counts, else Kish's estimate."""
    if are_whole(weights) and (unit == 1 or weights.max() <= 1000):
        return float(weights.sum())
    return float(1 / np.sum((weights / weights.sum()) ** 2))


def weight_unit(weights: Floats) -> float:
    """The weight that counts as one row: 1, or the smallest if that is less."""
    if not weights.any():
        raise InputError("every sample weight is zero", "Give at least one row a non-zero weight")
    return max(min(float(weights[weights > 0].min()), 1.0), float(weights.max()) * 1e-250)


def _sorted_cells(points: Floats, order: Indices) -> tuple[Indices, Indices]:
    """Sort the rows `order` by their coordinates, and number the runs of equal ones.

    Each column sorts only the rows still tied, so a continuous table needs one sort.
    """
    is_first = np.zeros(len(order) + 1, bool)
    is_first[[0, -1]] = True
    tied = np.arange(len(order))
    for index, column in enumerate(points.T):
        if not len(tied):
            break
        values = column[order[tied]]
        by_value = np.lexsort((values, np.cumsum(is_first[tied]))) if index else np.argsort(values)
        order[tied], values = order[tied[by_value]], values[by_value]
        is_first[tied[1:]] |= values[1:] != values[:-1]
        tied = tied[~(is_first[tied] & is_first[tied + 1])]
    return order, np.cumsum(is_first[:-1]) - 1
