"""The coordinates in which a classifier's widths are learned: standardised, and then either ranked or whitened.

Ranks make a column's scale and outliers harmless. Whitening rotates onto the directions that separate the classes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from parzen.engine import Floats, Indices
from parzen.model.coordinates import Coordinates, Scaling
from parzen.model.ranks import Ranks
from parzen.tables import statistics
from parzen.tables.distinct import Distinct
from parzen.tables.encoding import Encoding
from parzen.tables.rows import Rows
from parzen.validation.sampling import stratified_sample

SAMPLE = 20_000
"""Rows enough for quantiles and covariances."""

_KNOTS = 201


def standardised(rows: Rows, encoding: Encoding, selected: Indices) -> Coordinates:
    """Those of the selected coordinates that vary, at unit variance. A two-valued one becomes 0 and 1."""
    blocks = [statistics.standard(values, rows.weights) for _, values in encoding.in_blocks(rows.points, selected)]
    centre = np.concatenate([block.centre for block in blocks])
    spread = np.concatenate([block.spread for block in blocks])
    varying = np.flatnonzero(spread)
    return Coordinates(encoding, selected[varying], scaling=Scaling(centre[varying], spread[varying]))


def ranked(rows: Rows, standard: Coordinates, rng: np.random.Generator) -> Coordinates:
    """Each value's rank, interpolated between quantiles and then standardised."""
    sample, boosts = stratified_sample(rows.starts, SAMPLE, rng)
    weights = np.r_[rows.weights[sample] * boosts, 0, 0]  # the two extremes are knots, but have no weight
    curves = []
    for _, values in standard.encoding.in_blocks(rows.points, standard.selected):
        sampled = np.vstack([values[sample], values.min(axis=0), values.max(axis=0)])
        curves.append(_rank_curves(Distinct.of(sampled, weights), min(len(sampled), _KNOTS)))
    knots, ranks = map(np.vstack, zip(*curves, strict=True))
    return Coordinates(standard.encoding, standard.selected, Ranks(knots, ranks))


def _rank_curves(distinct: Distinct, n_knots: int) -> tuple[Floats, Floats]:
    """Knots, and their mid-ranks F(v) - P(v) / 2 at mean 0 and unit variance. Two values get 0 and 1."""
    scores = (distinct.ranks - 0.5) / distinct.repeated(distinct.spreads(distinct.ranks))
    scores = np.where(distinct.repeated(distinct.sizes == 2), distinct.places, scores)
    is_knot = distinct.evenly(distinct.cumulative, n_knots) | distinct.repeated(distinct.sizes <= n_knots)
    knots = distinct.chosen(is_knot, n_knots)
    return distinct.values[knots], scores[knots]


class _Classes(NamedTuple):
    labels: Indices  # (rows,)
    shares: Floats  # (rows,): of the whole weight
    priors: Floats  # (classes,)
    means: Floats  # (classes, width): about the overall mean
    residuals: Floats  # (rows, width): about each row's class's mean


def whitened(rows: Rows, standard: Coordinates, relevance: Floats, rng: np.random.Generator) -> Coordinates:
    """`relevance` stretches each coordinate first, which the shrinkage then respects."""
    if standard.width < 2:
        return standard.stretched(relevance)
    sample, boosts = stratified_sample(rows.starts, SAMPLE, rng)
    points = standard(rows.points[sample]) * relevance
    classes = _by_class(points, rows.labels[sample], rows.weights[sample] * boosts, rows.n_classes)
    return replace(standard, rotation=relevance[:, None] * _discriminants(classes))


def _by_class(points: Floats, labels: Indices, weights: Floats, n_classes: int) -> _Classes:
    shares = weights / weights.sum()
    priors = np.bincount(labels, shares, n_classes).astype(float)
    means = np.zeros((n_classes, points.shape[1]))
    np.add.at(means, labels, (shares / priors[labels])[:, None] * points)
    return _Classes(labels, shares, priors, means - priors @ means, points - means[labels])


def _within_covariance(classes: _Classes) -> Floats:
    """(1 - s) W + (s trace(W) / D + 0.001) I, for the pooled covariance W and Ledoit and Wolf's shrinkage s."""
    from sklearn.covariance import ledoit_wolf_shrinkage  # slow to import, and a prediction does not need it

    count, width = classes.residuals.shape
    weighted = classes.residuals * np.sqrt(count * classes.shares)[:, None]
    pooled = weighted.T @ weighted / count
    shrinkage = ledoit_wolf_shrinkage(weighted, assume_centered=True) if pooled.any() else 1.0
    return (1 - shrinkage) * pooled + (shrinkage * np.trace(pooled) / width + 1e-3) * np.eye(width)


def _discriminants(classes: _Classes) -> Floats:
    """The v with B v = lambda W v, for the covariances B between classes and W within, at a mean variance of 1."""
    between = (classes.means.T * classes.priors) @ classes.means
    values, vectors = eigh(between + 1e-4 * np.eye(len(between)), _within_covariance(classes))
    return vectors / np.sqrt(np.mean(1 + values))
