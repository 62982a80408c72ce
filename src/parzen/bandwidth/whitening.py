"""Coordinates rotated onto the directions that best part the classes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from parzen.bandwidth.spaces import SAMPLE
from parzen.engine import Floats, Indices
from parzen.experts.coordinates import Coordinates
from parzen.tables.rows import Rows
from parzen.validation.sampling import stratified_sample

_WIDEST_TO_ROTATE = 1000  # the rotation costs the cube of the width


class _Classes(NamedTuple):
    labels: Indices  # (rows,)
    shares: Floats  # (rows,): of the whole weight
    priors: Floats  # (classes,)
    means: Floats  # (classes, width): about the overall mean
    residuals: Floats  # (rows, width): about each row's class's mean


def whitened(rows: Rows, standard: Coordinates, relevance: Floats, rng: np.random.Generator) -> Coordinates:
    """`relevance` stretches each coordinate first, which the shrinkage then respects."""
    if not 1 < standard.width <= _WIDEST_TO_ROTATE:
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
