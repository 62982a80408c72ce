"""One way of measuring distance between rows, with its kernel and widths."""

import math
from dataclasses import dataclass, field, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from parzen.engine import Floats, Indices, Kernel, Mixture
from parzen.engine.jit import compiled
from parzen.engine.mixture import contiguous
from parzen.kernels.ranks import interpolate
from parzen.tables import statistics
from parzen.tables.rows import Rows

_LARGEST_COORDINATE = 1e100  # its square, and sums of them, stay finite


@dataclass(frozen=True, eq=False)
class Transform:
    """From the schema's coordinates to a view's: select, rank, standardise, rotate. Empty steps are skipped."""

    columns: Indices  # (selected,)
    knots: Floats = field(default_factory=lambda: np.empty((0, 0)))  # (selected, knots), increasing
    ranks: Floats = field(default_factory=lambda: np.empty((0, 0)))  # the rank at each knot
    centre: Floats = field(default_factory=lambda: np.empty(0))  # (selected,)
    spread: Floats = field(default_factory=lambda: np.empty(0))
    rotation: Floats = field(default_factory=lambda: np.empty((0, 0)))  # (selected, width)

    def __post_init__(self) -> None:
        selected = len(self.columns)
        steps = self.knots, self.centre, self.rotation
        if (
            [step.ndim for step in (self.columns, *steps)] != [1, 2, 1, 2]
            or any(len(step) not in (0, selected) for step in steps)
            or (self.ranks.shape, self.spread.shape) != (self.knots.shape, self.centre.shape)
        ):
            raise ValueError("The arrays of a view's transform disagree in shape.")

    @property
    def width(self) -> int:
        return self.rotation.shape[1] if len(self.rotation) else len(self.columns)

    def __call__(self, points: Floats) -> Floats:
        if not len(self.centre) and np.array_equal(self.columns, np.arange(points.shape[1])):
            return points
        result = contiguous(points.take(self.columns, axis=1))
        if self.knots.size:
            compiled(interpolate)(result, contiguous(self.knots), contiguous(self.ranks))
        if len(self.centre):
            with np.errstate(over="ignore"):
                result -= self.centre
                result /= self.spread
            result.clip(-_LARGEST_COORDINATE, _LARGEST_COORDINATE, out=result)
        return result @ self.rotation if len(self.rotation) else result

    def keeping(self, coordinates: Indices) -> Self:
        """The transform that gives only these coordinates, in this order."""
        if len(self.rotation):
            return replace(self, rotation=self.rotation[:, coordinates])
        steps = self.knots, self.ranks, self.centre, self.spread
        return type(self)(self.columns[coordinates], *(step[coordinates] if len(step) else step for step in steps))


@dataclass(frozen=True, eq=False)
class View:
    """The fields from `kernel` to `offsets` mean what they do in a `Mixture`."""

    transform: Transform
    kernel: Kernel
    scales: Floats  # (classes, width)
    sharpness: Floats  # (classes,)
    offsets: Floats  # (classes,)
    share: float = 1.0  # its weight in the model's mean
    contrast: float = 1.0  # classes: the power to which their densities are raised
    leading: int = 0  # regression: the first coordinates, on which a slope is fitted
    ridge: float = 0.0  # regression: the penalty on those slopes
    # Regression: targets are standardised, so that float32 keeps their differences.
    target_centre: Floats = field(default_factory=lambda: np.empty(0))
    target_spread: Floats = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        if (
            self.scales.shape != (len(self.offsets), self.transform.width)
            or (self.sharpness.shape, self.target_spread.shape) != (self.offsets.shape, self.target_centre.shape)
            or not 0 <= self.leading <= self.transform.width
        ):
            raise ValueError("The arrays of a view disagree in shape.")

    @classmethod
    def gaussian(cls, columns: Indices, widths: Floats) -> Self:
        """Normalised Gaussians with standard deviations `widths` (classes, columns), in the data's own units."""
        offsets = -np.log(widths).sum(axis=1) - len(columns) / 2 * math.log(2 * math.pi)
        return cls(Transform(columns), "gaussian", 1 / widths, np.ones(len(widths)), offsets)

    @classmethod
    def exponential(cls, transform: Transform, rows: Rows, scale: float = 1.5) -> Self:
        """The exponential kernel at one scale for every class and coordinate."""
        ones = np.ones(rows.n_classes)
        return cls(transform, "exponential", np.full((rows.n_classes, transform.width), scale), ones, 0 * ones)

    def with_classes(self, places: Indices, n_classes: int, priors: Floats) -> Self:
        """The view for more classes, the present ones at `places`. New ones get the pooled widths."""

        def extended(logs: Floats) -> Floats:
            result = np.full((n_classes, *logs.shape[1:]), priors @ logs)
            result[places] = logs
            return result

        scales, sharpness = np.exp(extended(np.log(self.scales))), np.exp(extended(np.log(self.sharpness)))
        scales[places], sharpness[places] = self.scales, self.sharpness
        return replace(self, scales=scales, sharpness=sharpness, offsets=extended(self.offsets))

    def for_targets(self, rows: Rows) -> Self:
        """The view with its targets standardised about their medians, which one wild target cannot move."""
        centre = np.array([statistics.quantiles(target, rows.weights, 0.5) for target in rows.targets.T])
        spread = np.maximum(statistics.std(rows.targets, rows.weights), 1e-12 * np.ptp(rows.targets, axis=0))
        return replace(self, target_centre=centre, target_spread=np.where(spread > 0, spread, 1.0))

    def log_joints(self, log_sums: Floats, priors: Floats) -> Floats:
        """log(prior * density^contrast), up to a constant in each row."""
        return self.contrast * log_sums + (1 - self.contrast) * np.log(np.where(priors > 0, priors, 1))

    def steps(self, rows: Rows) -> Floats:
        """(classes, width): the typical change in the data's units behind one unit of an unrotated coordinate."""
        if not len(self.transform.centre):
            return np.ones_like(self.scales)
        before, after = rows.points[:, self.transform.columns], self.transform(rows.points)
        return statistics.std(before, rows.weights) / statistics.std(after, rows.weights) / self.sharpness[:, None]

    def standardised(self, targets: Floats) -> Floats:
        return (targets - self.target_centre) / self.target_spread

    def mixture(self, rows: Rows) -> Mixture:
        """The rows as this view sees them. It is kept while both live, so back ends pack it once."""
        made = _mixtures.setdefault(self, WeakKeyDictionary())
        if rows not in made:
            made[rows] = Mixture.of(
                self.transform(rows.points),
                self.scales,
                weights=rows.weights,
                starts=rows.starts,
                kernel=self.kernel,
                sharpness=self.sharpness,
                offsets=self.offsets,
                values=self.standardised(rows.targets) if len(self.target_centre) else None,
            )
        return made[rows]


_mixtures: WeakKeyDictionary[View, WeakKeyDictionary[Rows, Mixture]] = WeakKeyDictionary()
