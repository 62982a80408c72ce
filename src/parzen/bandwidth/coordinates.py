"""The coordinates in which widths are learned: standardised, ranked or whitened."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh
from scipy.special import chdtri
from sklearn.covariance import ledoit_wolf_shrinkage

from parzen.engine import Floats
from parzen.kernels.view import Transform
from parzen.tables import statistics
from parzen.tables.holdout import stratified_sample
from parzen.tables.rows import Rows

_SAMPLE, _KNOTS = 20_000, 200
_WIDEST_TO_ROTATE = 1000  # the rotation costs the cube of the width


def standardised(rows: Rows) -> Transform:
    """Columns that vary, at unit variance. A two-valued column becomes 0 and 1, however it was coded."""
    low, high = rows.points.min(axis=0), rows.points.max(axis=0)
    columns = np.flatnonzero(high > low)
    two_valued = ((rows.points == low) | (rows.points == high)).all(axis=0)
    centre = np.where(two_valued, low, statistics.mean(rows.points, rows.weights))
    spread = np.where(two_valued, high - low, statistics.std(rows.points, rows.weights))
    return Transform(columns, centre=centre[columns], spread=spread[columns])


def ranked(rows: Rows, standard: Transform, rng: np.random.Generator) -> Transform:
    """Each value's rank, interpolated between quantiles and then standardised."""
    sample, boosts = stratified_sample(rows, _SAMPLE, rng)
    points, weights = rows.points[sample][:, standard.columns], rows.weights[sample] * boosts
    low, high = (extreme(rows.points, axis=0)[standard.columns] for extreme in (np.min, np.max))
    knots, ranks = np.empty((2, len(low), _KNOTS + 1))
    for index, column in enumerate(points.T):
        values, place = np.unique(np.r_[column, low[index], high[index]], return_inverse=True)
        mass = np.bincount(place, np.r_[weights, 0, 0]) / weights.sum()
        below = np.cumsum(mass)
        chosen = np.searchsorted(below, np.linspace(0, 1, _KNOTS + 1) - 1e-9)
        if len(values) <= _KNOTS:
            chosen = np.minimum(np.arange(_KNOTS + 1), len(values) - 1)
        chosen[-1] = len(values) - 1
        knots[index], middle = values[chosen], below - mass / 2
        spread = np.sqrt(mass @ (middle - 0.5) ** 2)
        if len(values) == 2:
            ranks[index] = chosen
        else:
            ranks[index] = (middle[chosen] - 0.5) / (spread if spread > 0 else 1.0)
    return Transform(standard.columns, knots, ranks, np.zeros(len(low)), np.ones(len(low)))


def screened(rows: Rows, transform: Transform) -> Transform:
    """Stretches the coordinates whose class means differ by more than the best of pure noise would.

    Among hundreds of columns, the gradient alone is slow to single out the few that matter.
    """
    points = transform(rows.points)
    points -= statistics.mean(points, rows.weights)
    classes = np.flatnonzero(rows.totals).tolist()
    means = np.array([statistics.mean(points[rows.members(c)], rows.weights[rows.members(c)]) for c in classes])
    explained = rows.priors[classes] @ means**2 / statistics.mean(points**2, rows.weights)
    by_chance = chdtri(max(len(classes) - 1, 1), 1 / transform.width) / len(points)
    squares = 1 + transform.width * np.maximum(explained - by_chance, 0)
    return replace(transform, spread=transform.spread / np.sqrt(squares / squares.mean()))


def whitened(
    rows: Rows, standard: Transform, relevance: Floats, rng: np.random.Generator
) -> tuple[Transform, Floats | None]:
    """Rotated onto the directions that best part the classes, against the pooled scatter within them.

    Every training row has pulled its class's mean towards itself, so the classes look further apart than new
    rows will find them: in a wide table, even pure noise does. The second result is that part of each mean.
    """
    width = standard.width
    if not 1 < width <= _WIDEST_TO_ROTATE:
        return replace(standard, spread=standard.spread / relevance), None
    sample, boosts = stratified_sample(rows, _SAMPLE, rng)
    points, labels = standard(rows.points[sample]) * relevance, rows.labels[sample]
    shares = rows.weights[sample] * boosts
    shares /= shares.sum()
    priors = np.bincount(labels, shares, rows.n_classes)
    in_class = shares / priors[labels]
    means = np.zeros((rows.n_classes, width))
    np.add.at(means, labels, in_class[:, None] * points)
    residuals = points - means[labels]
    weighted = residuals * np.sqrt(len(points) * shares)[:, None]
    within = weighted.T @ weighted / len(points)
    shrinkage = ledoit_wolf_shrinkage(weighted, assume_centered=True) if within.any() else 1.0
    within = (1 - shrinkage) * within + (shrinkage * np.trace(within) / width + 1e-3) * np.eye(width)
    means -= priors @ means
    values, vectors = eigh((means.T * priors) @ means + 1e-4 * np.eye(width), within)
    vectors /= np.sqrt(np.mean(1 + values))
    means = means @ vectors
    # James-Stein: the squared length that sampling noise alone would give each mean, over the length it has.
    noise = np.bincount(labels, in_class**2 * ((residuals @ vectors) ** 2).sum(axis=1), rows.n_classes)
    flattery = np.minimum(noise * (1 - priors) / np.maximum((means**2).sum(axis=1), 1e-300), 1)
    return replace(standard, rotation=relevance[:, None] * vectors), flattery[:, None] * means
