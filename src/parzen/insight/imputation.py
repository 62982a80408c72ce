"""Fills the gaps of stored points with what a learned density expects there.

The weights that make a density likeliest are not those that predict a cell best. So on a bounded sample of training
rows, each cell is predicted from the row's others, by mixtures that have not seen the row. That weighs the mixtures
afresh for each column, and leaves residuals. A kernel average of those adds the detail that the mixtures miss.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

from parzen.chunking import VALUES_AT_ONCE
from parzen.density.stack import DensityStack
from parzen.engine import Engine, Floats, Indices
from parzen.engine.threads import map_slices
from parzen.insight.expectations import Expecting, Outputs
from parzen.insight.likeness import likeness_of
from parzen.insight.remoteness import even_windows
from parzen.insight.rules import rules_of
from parzen.memo import once_per_model
from parzen.model.coordinates import Coordinates
from parzen.validation.sampling import by_weight

_MOST_ROWS, _FEWEST_ROWS = 4000, 30  # in the sample
_MOST_PREDICTIONS = 1e7  # of a member for an output, which bounds the sample's memory
_MOST_TERMS = 2e7  # of a part for a column, which bounds its time
_FLATTENING = 0.3  # the power of an expert's weight in the density that it starts from
_PULL = 25.0  # towards those usual weights, in observations
_USUAL_SHARE, _SHARE_PULL = 0.3, 3.0  # of the mean residual that is added; and its weight, over a residual's variance
_MOST_PAIRS = 4e7  # of rows, over all columns, from which those shares are learned
_SOFTENING = 1e-3  # of a squared distance


class _Neighbours(NamedTuple):
    """The sample's residuals, and where its rows lie."""

    coordinates: Coordinates
    places: Floats  # (rows, coordinates), with the gaps filled
    residuals: np.ndarray  # (rows, outputs), times the counts
    counts: Floats  # (rows, outputs); zero for a gap

    def mean_residuals(self, points: Floats) -> np.ndarray:
        return self._means(self._squares(points), slice(None))

    def shrunk(self, points: Floats, sources: Indices, rng: np.random.Generator) -> Self:
        """Each column's residuals times the slope with which their means predict them, left out. `points` are its own.

        Where the mixtures have missed nothing, the means are only noise.
        """
        n_queries = int(_MOST_PAIRS / (len(points) * points.shape[1])) + 1
        queries = rng.permutation(len(points))[: min(n_queries, VALUES_AT_ONCE // len(points))]
        squares = self._squares(points[queries])
        squares[np.arange(len(queries)), queries] = np.inf

        residuals = self.residuals.copy()
        for source in range(points.shape[1]):
            outputs = np.flatnonzero(sources == source)
            is_present = ~np.isnan(points[queries, source])
            places = self.places[:, self.coordinates.encoding.sources == source]
            asking = queries[is_present]
            means = self._means(squares[is_present] - cdist(places[asking], places, "sqeuclidean"), outputs)
            own, counts = self.residuals[np.ix_(asking, outputs)], self.counts[np.ix_(asking, outputs)]
            pull = _SHARE_PULL * np.sum(np.abs(own) ** 2 / counts) / max(counts.sum(), 1) + 1e-300
            products = np.vdot(means, own).real + pull * _USUAL_SHARE
            residuals[:, outputs] *= np.clip(products / (np.sum(counts * np.abs(means) ** 2) + pull), 0, 1)
        return self._replace(residuals=residuals)

    def _squares(self, points: Floats) -> Floats:
        """(points, rows): the squared distances, on the columns that each point has."""
        is_present = ~np.isnan(points)[:, self.coordinates.encoding.sources]
        places = self.coordinates(points) * is_present
        squares = is_present @ self.places.T**2 - 2 * places @ self.places.T
        return squares + (places**2).sum(axis=1, keepdims=True)

    def _means(self, squares: Floats, outputs: Indices | slice) -> np.ndarray:
        """Under Shepard's kernel, distance^-3, which needs no bandwidth."""
        softened = squares + _SOFTENING
        kernels = 1 / (softened * np.sqrt(softened))
        return kernels @ self.residuals[:, outputs] / np.maximum(kernels @ self.counts[:, outputs], 1e-300)


class _Imputer(NamedTuple):
    outputs: Outputs
    experts: list[Expecting]
    weights: list[Floats]  # for each expert: (members, outputs)
    neighbours: _Neighbours | None = None

    def expected(self, points: Floats) -> Floats:
        found = sum(expert.in_gaps(points, own) for expert, own in zip(self.experts, self.weights, strict=True))
        if self.neighbours is not None:
            found = found + self.neighbours.mean_residuals(points)
        return self.outputs.as_points(np.asarray(found))

    def filled(self, points: Floats, threads: int) -> Floats:
        is_gap = np.isnan(points)
        places = np.flatnonzero(is_gap.any(axis=1))
        n_parts = max(len(each.expert.parts.weights) for each in self.experts)
        n_neighbours = 0 if self.neighbours is None else len(self.neighbours.places)
        step = max(VALUES_AT_ONCE // (2 * (n_parts + n_neighbours + self.outputs.width)), 16)

        filled = points.copy()
        if len(places):
            found = map_slices(lambda some: self.expected(points[places[some]]), len(places), step, threads)
            filled[places] = np.concatenate(found)
        return np.where(is_gap, filled, points)

    def weighed(self, weights: Floats) -> Self:
        ends = np.cumsum([len(own) for own in self.weights])
        return self._replace(weights=np.split(weights, ends[:-1]))


def expected_points(stack: DensityStack, engine: Engine, points: Floats) -> Floats:
    """With each gap at its mean, rounded as the training rows were, or at its likeliest level."""
    is_gap = np.isnan(points)
    filled = _imputer(stack, engine).filled(points, engine.threads)
    for source, numbers in likeness_of(stack).numbers.items():
        rows = np.flatnonzero(is_gap[:, source])
        if len(rows):
            filled[rows, source] = numbers.plausible(filled[rows, source])
    rules_of(stack).mend(filled, is_gap)
    return filled


@once_per_model
def _imputer(stack: DensityStack, engine: Engine) -> _Imputer:
    rows = stack.rows
    expert_weights, mixtures = stack.mixtures
    outputs = Outputs.of(mixtures[0].space, rows, likeness_of(stack).numbers)
    usual = [weight**_FLATTENING * each.member_weights for weight, each in zip(expert_weights, mixtures, strict=True)]
    total = sum(own.sum() for own in usual)
    weights = [np.outer(own / total, np.ones(outputs.width)) for own in usual]
    imputer = _Imputer(outputs, [Expecting.of(each, outputs) for each in mixtures], weights)
    if not mixtures[0].has_folds:
        return imputer

    rng = stack.rng()
    sample, counts = _sample(stack, imputer, rng)
    points = rows.points[sample]
    given = rows.by_distinct(np.arange(len(rows.merged_into)))[sample]
    errors = _held_out(imputer, points, mixtures[0].folds_of(given), engine.threads)
    errors -= outputs.of_points(points)
    np.nan_to_num(errors, copy=False)

    by_member = np.vstack(weights)
    sources = outputs.sources
    is_present = ~np.isnan(points)
    for source in range(points.shape[1]):
        own = np.flatnonzero(sources == source)
        best = _best_weights(errors[:, :, own], counts * is_present[:, source], by_member[:, own[0]])
        by_member[:, own] = best[:, None]
    imputer = imputer.weighed(by_member)

    coordinates = even_windows(rows, rng).coordinates
    places = coordinates(imputer.filled(points, engine.threads))
    residuals = -np.einsum("mo,mro->ro", by_member, errors) * counts[:, None]
    neighbours = _Neighbours(coordinates, places, residuals, counts[:, None] * is_present[:, sources])
    return imputer._replace(neighbours=neighbours.shrunk(points, sources, rng))


def _sample(stack: DensityStack, imputer: _Imputer, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Distinct rows, and what each counts for, which is 1 on average."""
    rows = stack.rows
    n_members = sum(len(own) for own in imputer.weights)
    n_parts = sum(len(each.expert.without_fold(0).weights) for each in imputer.experts)
    by_memory = _MOST_PREDICTIONS / (n_members * imputer.outputs.width)
    by_time = _MOST_TERMS / (n_parts * rows.schema.width)
    most = int(np.clip(min(by_memory, by_time), _FEWEST_ROWS, _MOST_ROWS))
    if len(rows.points) <= most:
        return np.arange(len(rows.points)), rows.weights / rows.weights.mean()
    sample, counts = np.unique(by_weight(rows.weights, most, rng), return_counts=True)
    return sample, counts / counts.mean()


def _held_out(imputer: _Imputer, points: Floats, folds: Indices, threads: int) -> np.ndarray:
    """(members, points, outputs)"""
    by_expert = []
    for expert in imputer.experts:
        step = max(VALUES_AT_ONCE // (8 * len(expert.expert.without_fold(0).weights) * points.shape[1]), 8)
        by_fold = [_in_fold(expert, points[folds == fold], fold, step, threads) for fold in np.unique(folds).tolist()]
        by_expert.append(np.hstack(by_fold))
    order = np.argsort(np.argsort(folds, kind="stable"))
    return np.concatenate(by_expert)[:, order]


def _in_fold(expert: Expecting, points: Floats, fold: int, step: int, threads: int) -> np.ndarray:
    return np.hstack(map_slices(lambda some: expert.held_out(points[some], fold), len(points), step, threads))


def _best_weights(errors: np.ndarray, counts: Floats, usual: Floats) -> Floats:
    """The shares w with the least sum(count |w . errors|^2) / the usual weights' mean square + 25 |w - usual|^2."""
    flat = (errors * np.sqrt(counts)[:, None]).reshape(len(errors), -1)
    products = (flat @ flat.conj().T).real
    usual_sum = usual @ products @ usual
    if not usual_sum > 1e-200:
        return usual
    firmness = 1e3 * counts.sum()  # with which they add up to 1
    quadratic = products * counts.sum() / usual_sum + _PULL * np.eye(len(usual)) + firmness
    root = np.linalg.cholesky(quadratic)
    weights, _ = nnls(root.T, np.linalg.solve(root, _PULL * usual + firmness))
    return weights / weights.sum()
