"""What a text's scores are fitted to: the classes or targets, and what the other columns leave of them."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from parzen.engine import Floats, Indices
from parzen.tables import statistics
from parzen.tables.rows import Rows
from parzen.text.ridge import Problem, best_fits, n_folds_for, product

_MOST_OUTPUTS = 64
_MOST_OTHERS = 20  # columns
_ROWS_ENOUGH = 25_000  # to fit a sum over those
_KNOTS = np.linspace(0, 1, 9)
_SATURATION = 0.3  # the share of the noise that the rows of one cell are taken to have in common


def outputs_of(rows: Rows) -> Floats:
    """(given rows, outputs), centred."""
    weights = rows.given_weights
    if rows.given_targets.size:
        scores = np.column_stack([_normal_scores(target, weights) for target in rows.given_targets.T])
        outputs = scores @ directions(scores.shape[1], are_classes=False)
    else:
        present = np.flatnonzero(rows.totals)
        outputs = directions(len(present), are_classes=True)[present[:-1].searchsorted(rows.given_labels)]
    return outputs - statistics.mean(outputs, weights)


def _normal_scores(target: Floats, weights: Floats) -> Floats:
    """Neither a wild value nor a code can swamp those. A gap takes the middle."""
    scores = np.zeros(len(target))
    has_it = ~np.isnan(target) & (weights > 0)
    _, places, ranks = statistics.mid_ranks(target[has_it], weights[has_it])
    scores[has_it] = ndtri(ranks.clip(1e-4, 1 - 1e-4))[places]
    return scores


def directions(n_responses: int, are_classes: bool) -> Floats:
    """(responses, outputs), with orthonormal columns. Two classes need one output, and very many share theirs."""
    if are_classes and n_responses == 2:
        return np.array([[-1.0], [1.0]]) / np.sqrt(2)
    if n_responses <= _MOST_OUTPUTS:
        return np.eye(n_responses)
    scattered = np.random.default_rng(0).normal(size=(n_responses, _MOST_OUTPUTS))
    return np.linalg.qr(scattered).Q


def evidence(weights: Floats) -> Floats:
    """n / (1 + r (n - 1)): what n rows are worth if their noise has the correlation r."""
    return weights / (1 + _SATURATION * (weights - 1))


class Terms(NamedTuple):
    """One column as a sparse design: a flag for each level, or a broken line through a number's quantiles."""

    places: Indices  # (rows,): the first of the two terms that each row has
    shares: Floats  # of the second

    @classmethod
    def of(cls, values: Floats, is_category: bool, weights: Floats) -> Self:
        is_present = ~np.isnan(values)
        if is_category or not is_present.any():
            positions = values + 1  # any other level comes first
        else:
            knots = np.unique(statistics.quantiles(values[is_present], weights[is_present], _KNOTS))
            positions = np.interp(values, knots, np.arange(len(knots)))
        places, shares = np.divmod(np.where(is_present, positions + 1, 0), 1)
        return cls(places.astype(np.intp), shares)

    def strength(self, outputs: Floats, weights: Floats) -> float:
        """The outputs' sum of squares between the terms, beyond what chance gives."""
        weighted = weights[:, None] * outputs
        totals = np.bincount(self.places, weights).clip(1e-300)
        between = np.sum(statistics.sums_by(self.places, weighted) ** 2 / totals[:, None])
        return float(between - np.sum(weighted**2 / totals[self.places, None]))


def leading_terms(points: Floats, is_category: np.ndarray, outputs: Floats, weights: Floats) -> dict[int, Terms]:
    """Of the columns that tell most of the outputs, by their places in a point."""
    found: dict[int, tuple[float, Terms]] = {}
    for at, values in enumerate(points.T):
        terms = Terms.of(np.ascontiguousarray(values), is_category[at], weights)
        found[at] = terms.strength(outputs, weights), terms
        if len(found) > _MOST_OTHERS:
            del found[min(found, key=lambda place: found[place][0])]
    return {at: terms for at, (_, terms) in found.items()}


def design_of(columns: list[Terms], n_rows: int) -> csr_array:
    """Each row has a length of about 1."""
    firsts = np.cumsum([0, *(terms.places.max() + 2 for terms in columns)])
    places = np.empty((len(columns), 2, n_rows), np.int32)
    values = np.empty(places.shape, np.float32)
    for at, terms in enumerate(columns):
        places[at] = firsts[at] + terms.places + np.arange(2)[:, None]
        values[at] = 1 - terms.shares, terms.shares
    values /= np.sqrt(max(len(columns), 1))
    starts = 2 * len(columns) * np.arange(n_rows + 1)
    design = csr_array(
        (values.transpose(2, 0, 1).ravel(), places.transpose(2, 0, 1).ravel(), starts), shape=(n_rows, firsts[-1])
    )
    design.eliminate_zeros()
    return design


def for_each_fold(outputs: Floats) -> np.ndarray:
    """(rows, folds, outputs)"""
    return outputs.astype(np.float32)[:, None].repeat(n_folds_for(outputs.shape[1]), axis=1)


def residuals_by_fold(others: csr_array, outputs: Floats, weights: Floats, folds: Indices) -> np.ndarray:
    """(rows, folds, outputs): what a sum over the other columns leaves, when it is fitted without each fold.

    Residuals from one fit to all rows would pass a row's target to the rows that are like it, and so to its own score.
    """
    targets = for_each_fold(outputs)
    some = slice(None, None, len(targets) // _ROWS_ENOUGH + 1)
    fits = best_fits(Problem(others[some], targets[some], evidence(weights[some]), folds[some]))
    return targets - product(others, fits.coefficients)
