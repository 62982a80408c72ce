"""The record that every engine operation reads, and the records they return."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from parzen.engine.arrays import Floats, Indices, contiguous, whole_numbers
from parzen.engine.tiling import Tiling

Kernel = Literal["gaussian", "exponential"]

SOFTENING = 0.01
"""Rounds the exponential kernel's peak, so that its gradient exists at distance zero."""

FARTHEST = 1e300
"""Squared distances saturate here, so that log sums stay finite for any finite query."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """Weighted kernels in classes. For a query q and a centre x of class c:

        D     = sum_i (scales[c, i] * (q_i - x_i))^2
        log K = sharpness[c] * (-D / 2)                      "gaussian"
              = sharpness[c] * (-2 sqrt(D + SOFTENING))      "exponential"

    With a `tiling`, a query's sums and moments are over its neighbourhood alone. The kernel is then exponential, with
    the first class's scales for all. Mixtures that share a tiling may differ only in scales, sharpness and offsets.

    Back ends cache their own copies by this record's identity, so its arrays must not change.
    """

    centres: Floats  # (rows, features), sorted by class
    weights: Floats  # (rows,), positive
    starts: Indices  # (classes + 1,): class c is centres[starts[c]:starts[c + 1]], which may be empty
    scales: Floats  # (classes, features): one over the bandwidth, positive
    kernel: Kernel
    sharpness: Floats  # (classes,)
    offsets: Floats  # (classes,): added to each class's log sum
    values: Floats  # (rows, targets): what `moments` averages
    ids: Indices  # (rows,), non-negative: rows that share one are left out together
    tiling: Tiling | None = None

    def __post_init__(self) -> None:
        # Compiled code checks no bounds, so every shape is checked here.
        rows, features = self.centres.shape
        classes = self.n_classes
        if (
            self.weights.shape != (rows,)
            or self.ids.shape != (rows,)
            or self.scales.shape != (classes, features)
            or self.sharpness.shape != (classes,)
            or self.offsets.shape != (classes,)
            or self.values.shape[:-1] != (rows,)
            or self.starts[0] != 0
            or self.starts[-1] != rows
            or (np.diff(self.starts) < 0).any()
        ):
            raise ValueError("The arrays of a mixture disagree in shape.")
        if self.ids.dtype != np.intp or self.ids.min(initial=0) < 0:
            raise ValueError("The ids of a mixture must be non-negative integers.")
        if self.tiling is not None:
            has_same_shape = self.tiling.n_rows == rows and len(self.tiling.scales) == features
            if self.kernel != "exponential" or not has_same_shape:
                raise ValueError("The tiling does not suit the mixture.")

    @classmethod
    def of(
        cls,
        centres: ArrayLike,
        scales: ArrayLike = 1.0,
        *,
        weights: ArrayLike = 1.0,
        starts: ArrayLike | None = None,
        kernel: Kernel = "gaussian",
        sharpness: ArrayLike = 1.0,
        offsets: ArrayLike = 0.0,
        values: ArrayLike | None = None,
        ids: ArrayLike | None = None,
    ) -> Self:
        """Build a mixture, broadcasting whatever is the same for all rows, classes or features."""
        centres = contiguous(centres)
        rows, features = centres.shape
        starts = np.array([0, rows] if starts is None else starts, dtype=np.intp)
        classes = len(starts) - 1
        return cls(
            centres,
            np.full(rows, weights, dtype=float),
            starts,
            np.full((classes, features), scales, dtype=float),
            kernel,
            np.full(classes, sharpness, dtype=float),
            np.full(classes, offsets, dtype=float),
            np.empty((rows, 0)) if values is None else contiguous(values),
            np.arange(rows) if ids is None else whole_numbers(ids),
        )

    @property
    def n_classes(self) -> int:
        return len(self.starts) - 1

    @property
    def n_features(self) -> int:
        return self.centres.shape[1]

    def members(self, label: int) -> slice:
        return slice(self.starts[label], self.starts[label + 1])


class Moments(NamedTuple):
    """Kernel-weighted means of z_i * z_j, where z = (1, leading scaled offsets x - q, values)."""

    log_sums: Floats  # (queries,)
    means: Floats  # (queries, 1 + leading, 1 + leading + targets); zero where there is no weight


class Gradient(NamedTuple):
    log_scales: Floats  # (features,): for a factor on that feature's scale in every class
    log_sharpness: Floats  # (classes,)


class Neighbours(NamedTuple):
    """Nearest first, ties by row. A class with too few rows is padded with infinity and -1."""

    squared_distances: Floats  # (queries, classes, k)
    rows: Indices  # (queries, classes, k): positions in the mixture's centres


def log_kernel(squared_distances: Floats, kernel: Kernel) -> Floats:
    """The log kernel at sharpness 1."""
    capped = np.minimum(squared_distances, FARTHEST)
    return -0.5 * capped if kernel == "gaussian" else -2 * np.sqrt(capped + SOFTENING)
