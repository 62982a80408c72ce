"""Zhong et al.'s option c: widths from the typical spacing of each class's rows, in linear time."""

import math
from typing import NamedTuple

import numpy as np

from parzen.bandwidth.spread import Spreads
from parzen.engine import Engine, Floats, Mixture
from parzen.model.class_stack import Spacings
from parzen.model.windows import Windows
from parzen.tables.rows import Rows


class Spacing(NamedTuple):
    distance: float  # to the 2D-th neighbour, in standard deviations
    intrinsic_dimension: float  # NaN where the class is too small to tell


def spacing(
    rows: Rows,
    spreads: Spreads,
    engine: Engine,
    rng: np.random.Generator,
    anchor_factor: float = 8,
    sample_factor: float = 4,
    max_doublings: int = 4,
) -> tuple[Windows, Spacings]:
    """width = min(4 * spacing, 0.5) * spread. The last three arguments are the paper's F_M, F_N and K_max."""
    sizes = anchor_factor, sample_factor, max_doublings
    coordinates, by_class = spreads
    found = []
    for label, spread in enumerate(by_class):
        points = coordinates(rows.points[rows.members(label)])
        found.append(estimate_spacing(points, spread, engine, rng, *sizes))
    spacings = Spacings(*np.array(found).T)
    return Windows.gaussian(coordinates, spacing_factors(spacings.distances)[:, None] * by_class), spacings


def spacing_factors(distances: Floats) -> Floats:
    """The widths in standard deviations. A class with no spacing (NaN) gets the cap."""
    return np.where(distances > 0, np.minimum(4 * distances, 0.5), 0.5)


def sample_sizes(count: int, anchor_factor: float, sample_factor: float, max_doublings: int) -> tuple[int, list[int]]:
    """How many anchors, and how many other rows each meets at each level."""

    def times_root(factor: float) -> int:
        return int(np.clip(math.sqrt(factor**2 * count), 1, count))

    anchors = times_root(anchor_factor)
    first = times_root(sample_factor)
    doublings = min(max_doublings, (count // first).bit_length() - 1)
    if not doublings:
        return anchors, [count - 1]
    return anchors, [min(first * 2**level, count - 1) for level in range(doublings + 1)]


def estimate_spacing(
    points: Floats,
    spread: Floats,
    engine: Engine,
    rng: np.random.Generator,
    anchor_factor: float = 8,
    sample_factor: float = 4,
    max_doublings: int = 4,
) -> Spacing:
    """Measure the spacing in samples of distinct `points` that double in size, and extrapolate to them all."""
    if not (anchor_factor > 0 and sample_factor > 0 and max_doublings >= 0):
        raise ValueError("The spacing rule needs positive factors, and a number of doublings from 0 up.")
    count, features = points.shape
    if count < 2 or not features:
        return Spacing(np.nan, np.nan)
    n_anchors, sizes = sample_sizes(count, anchor_factor, sample_factor, max_doublings)
    shuffled = rng.permutation(count)
    anchors = rng.choice(count, n_anchors, replace=False)
    rank = min(2 * features, sizes[0])
    distances = []
    for size in sizes:
        # One spare row stands in for an anchor that is itself in the sample.
        sample = Mixture.of(points[shuffled[: size + 1]], 1 / spread)
        found = engine.nearest(sample, points[shuffled[anchors]], rank, np.minimum(anchors, size))
        distances.append(math.sqrt(found.squared_distances[:, 0, -1].mean()))
    return extrapolate(count, sizes, distances)


def extrapolate(count: int, sizes: list[int], distances: list[float]) -> Spacing:
    """Fit log distance = log(count / size) / dimension + log spacing."""
    if len(set(sizes)) == 1 or not min(distances) > 0:
        return Spacing(distances[-1], np.nan)
    slope, intercept = np.polyfit(np.log(count / np.array(sizes)), np.log(distances), 1)
    return Spacing(math.exp(intercept), 1 / slope if slope > 0 else np.inf)
