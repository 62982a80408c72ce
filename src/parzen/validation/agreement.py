"""How far rows that share a value agree in a response, beyond what smooth functions of the columns explain."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata

from parzen.engine import Floats, Indices
from parzen.engine.triangles import root_of, solved_with
from parzen.tables.statistics import mid_ranks, sums_by

FEW_VALUES = 12
"""A column with no more, such as a month, is a factor with an effect for each value. It never names a subject."""

_MOST_TERMS = 200
_FOLDS = 5
_RIDGE = 1.0
_TAIL = 0.005  # of the values at each end are pulled in, so that no single row decides
_LEAST_NOISE = 0.003  # of a response's variance: in a table without noise, a fit's own error is no sign of groups
_DOUBT = 1.5  # standard errors. One step or spike in a curve cannot outweigh them, and many groups' effects do.


class Agreement(NamedTuple):
    """Each is an array over the responses."""

    share: Floats  # of the residuals' variance that lies between groups
    least_share: Floats  # allowing for its standard error
    significance: Floats  # in standard errors, if the rows were independent

    @classmethod
    def of(cls, residuals: Floats, groups: Indices, places: Floats | None) -> Self:
        """For each group, the mean product of two of its residuals, less the part that its neighbours explain.

        That part is m (4 m1 - m2) / 3, for its own mean m, that of its two nearest groups m1, and that of the next
        two m2. It cancels any cubic trend. `places` has a row for each group, or is None if they have no order.
        """
        residuals = residuals - residuals.mean(axis=0)
        sizes = np.bincount(groups)[:, None]
        sums = sums_by(groups, residuals)
        pairs = sizes * (sizes - 1)
        products = (sums**2 - sums_by(groups, residuals**2)) / np.maximum(pairs, 1)
        if places is not None:
            means = sums / sizes
            products -= means * _from_neighbours(means, places)

        has_pairs = sizes[:, 0] > 1
        if np.count_nonzero(has_pairs) <= FEW_VALUES:
            return cls(*np.zeros((3, residuals.shape[1])))
        shares = products[has_pairs] / (residuals.var(axis=0) + _LEAST_NOISE)
        weights = sizes[has_pairs] / sizes[has_pairs].sum()
        share = np.sum(weights * shares, axis=0)
        error = np.sqrt(np.sum(weights**2 * (shares - share) ** 2, axis=0))
        error_by_chance = np.sqrt(np.sum(weights**2 * 3 / pairs[has_pairs]))
        return cls(share, share - _DOUBT * error, share / error_by_chance)


def _from_neighbours(means: Floats, places: Floats) -> Floats:
    ranks = rankdata(places, axis=0)
    _, nearest = KDTree(ranks).query(ranks, 5)
    nearest = nearest.clip(max=len(ranks) - 1)
    near = means[nearest[:, 1:3]].mean(axis=1)
    farther = means[nearest[:, 3:]].mean(axis=1)
    return (4 * near - farther) / 3


def standard_scores(values: Floats) -> Floats:
    """Of each column, with its tails pulled in. A gap, which is infinite, becomes 0."""
    scores = np.zeros(values.shape)
    for score, column in zip(scores.T, values.T, strict=True):
        is_present = np.isfinite(column)
        if is_present.any():
            score[is_present] = _standardised(column[is_present])
    return scores


def _standardised(column: Floats) -> Floats:
    n_pulled_in = math.ceil(_TAIL * (len(column) - 1))
    low, high = np.sort(column)[[n_pulled_in, -1 - n_pulled_in]]
    if high <= low:
        return np.zeros(len(column))
    within = (column.clip(low, high) / 2 - low / 2) / (high / 2 - low / 2)  # halved, against overflow
    return (within - within.mean()) / within.std()


def smooth_terms(table: Floats, are_numbers: np.ndarray, responses: Floats) -> Floats:
    """A flag for each value of a factor; and for any other number, a line and a cubic in its rank.

    They are too stiff to single out a subject. In a wide table, only those that follow the responses most stay.
    """
    blocks: list[np.ndarray] = [np.empty((len(table), 0))]
    for column, is_number in zip(table.T, are_numbers, strict=True):
        values, places, ranks = mid_ranks(column)
        if len(values) <= FEW_VALUES:
            blocks.append(places[:, None] == np.arange(1, len(values)))
        elif is_number:
            cubic = np.polynomial.legendre.legvander(2 * ranks - 1, 3)[places, 1:]
            blocks += [standard_scores(column[:, None]), cubic]
    terms = np.hstack(blocks)
    terms -= terms.mean(axis=0)
    strengths = ((terms.T @ responses) ** 2).sum(axis=1) / (terms**2).sum(axis=0).clip(1e-9)
    return terms[:, np.argsort(-strengths, kind="stable")[:_MOST_TERMS]]


def unexplained(terms: Floats, responses: Floats, groups: Indices | None = None) -> Floats:
    """The residuals of a ridge regression. With `groups`, each is from a fit without the row's group."""
    gram = terms.T @ terms
    moments = terms.T @ responses
    if groups is None:
        return responses - terms @ _ridge_solved(gram, moments)
    residuals = responses.copy()
    for fold in range(_FOLDS):
        is_held = groups % _FOLDS == fold
        held = terms[is_held]
        coefficients = _ridge_solved(gram - held.T @ held, moments - held.T @ responses[is_held])
        residuals[is_held] -= held @ coefficients
    return residuals


def _ridge_solved(gram: Floats, moments: Floats) -> Floats:
    return solved_with(root_of(gram, np.full(len(gram), _RIDGE)), moments)
