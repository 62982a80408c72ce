"""What a compact model remembers of its training rows, for explanations, novelty and drift."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from parzen.checks import require, require_shape
from parzen.engine import Engine, Floats, Indices
from parzen.insight.explain import Explanation
from parzen.insight.importances import importances
from parzen.insight.profile import Profile
from parzen.model.coordinates import Coordinates, Scaling
from parzen.model.prototypes import clusters_of, typical_points
from parzen.model.stack import Stack
from parzen.tables import statistics
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.validation.folds import deal
from parzen.validation.holdout import observations_of

_MOST_PROTOTYPES, _MOST_VALUES = 500, 60_000
_FOLDS, _SCORES = 5, 1000
_NOVELTY_SCALE, _EXPLANATION_SCALE = 6.0, 8.0  # the kernels are exp(-scale * distance)


@dataclass(frozen=True, eq=False)
class Summary:
    prototypes: Floats  # (prototypes, columns in use): each is typical of ten or more rows
    counts: Floats  # (prototypes,): their weight
    outcomes: Floats  # (prototypes, outputs): their classes' shares, or their mean targets
    coordinates: Coordinates  # every plain one, at unit variance
    relevance: Floats  # (coordinates,): the factors by which explanations stretch them
    scores: Floats  # increasing: log densities of training rows, under prototypes that they had no part in
    importances: Floats  # (the user's columns,)
    profile: Profile
    n_rows: int
    digest: str  # of the training data

    @classmethod
    def of(cls, stack: Stack, engine: Engine, digest: str, n_rows: int) -> Self:
        """From a stack that still has its rows, or a sample of its `n_rows`."""
        rows = stack.rows
        shares = importances(stack, engine)
        coordinates = _even_coordinates(rows)
        relevance = _relevance(rows.schema, shares)

        places = coordinates(rows.points)
        stretches = np.sqrt(relevance**2 + 0.5 / len(relevance))  # novelty also needs the columns that tell little
        cutter = _Cutter(rows, places * stretches, observations_of(rows))
        clusters, prototypes, counts = cutter.prototypes(np.arange(len(places)))
        outcomes = rows.targets if stack.n_targets else np.eye(rows.n_classes)[rows.labels]
        outcomes = statistics.sums_by(clusters, rows.weights[:, None] * outcomes) / counts[:, None]

        scores = _held_out_scores(cutter, coordinates, places, stack.rng())
        counts = counts * (stack.totals.sum() / rows.totals.sum())
        profile = Profile.of(stack, engine)
        return cls(prototypes, counts, outcomes, coordinates, relevance, scores, shares, profile, n_rows, digest)

    def check_sizes(self, schema: Schema, n_outputs: int) -> None:
        count = self.counts.size
        require(count > 0 and (self.counts > 0).all() and self.scores.ndim == 1, "the prototypes are not valid")
        require_shape((count, len(schema.used)), "the prototypes", self.prototypes)
        require_shape((count, n_outputs), "the prototypes", self.outcomes)
        require_shape((self.coordinates.width,), "the prototypes' metric", self.relevance)
        require_shape((len(schema.columns),), "the importances", self.importances)
        self.coordinates.encoding.check_columns(len(schema.used))
        self.profile.check_sizes(len(schema.used), n_outputs)

    @property
    def values_per_query(self) -> int:
        return 4 * len(self.counts) + 2 * self.coordinates.width

    @cached_property
    def _places(self) -> Floats:
        return self.coordinates(self.prototypes)

    def explain(self, queries: Floats, k: int) -> Explanation:
        """The prototypes' shares of a kernel sum, in which each column counts as far as the model relies on it."""
        distances = cdist(self._places_of(queries) * self.relevance, self._places * self.relevance)
        shares = softmax(np.log(self.counts) - _EXPLANATION_SCALE * distances, axis=1)
        largest = np.argsort(-shares, axis=1, kind="stable")[:, :k]
        return Explanation(largest, np.take_along_axis(shares, largest, axis=1))

    def p_values(self, queries: Floats) -> Floats:
        """(1 + the training rows' scores that are at most the query's) / (1 + all of them)"""
        scores = _log_densities(self._places_of(queries), self._places, self.counts)
        return (1 + np.searchsorted(self.scores, scores + 1e-9)) / (1 + len(self.scores))

    def _places_of(self, queries: Floats) -> Floats:
        return self.coordinates(queries[:, : self.prototypes.shape[1]])


@dataclass(frozen=True, eq=False)
class _Cutter:
    """Cuts any subset of the training rows into prototypes."""

    rows: Rows
    places: Floats  # where likeness is measured
    sizes: Floats  # in observations

    def prototypes(self, members: Indices) -> tuple[Indices, Floats, Floats]:
        """Each of these rows' cluster; and each cluster's prototype and weight."""
        schema = self.rows.schema
        width = len(schema.used)
        most = min(_MOST_PROTOTYPES, _MOST_VALUES // width + 1)
        clusters = clusters_of(self.places[members], self.sizes[members], most)
        points = self.rows.points[members, :width]
        prototypes = typical_points(points, schema.is_category, self.sizes[members], clusters)
        return clusters, prototypes, np.bincount(clusters, self.rows.weights[members]).astype(float)


def _even_coordinates(rows: Rows) -> Coordinates:
    """In one that never varied, any change is far. A rare flag counts for less, since no prototype raises it."""
    encoding = rows.schema.plain
    values = encoding(rows.points)
    centre = statistics.mean(values, rows.weights)
    spread = statistics.std(values, rows.weights)
    is_flag = ((values == 0) | (values == 1)).all(axis=0)
    least = np.where(is_flag, 0.3, 0)
    spread = np.where(spread > 0, np.maximum(spread, least), 1e-3 * np.where(centre, np.abs(centre), 1))
    return Coordinates(encoding, np.arange(encoding.width), scaling=Scaling(centre, spread), is_softened=True)


def _relevance(schema: Schema, importances: Floats) -> Floats:
    """The squares share out each column's importance among its values' coordinates."""
    places = schema.places[schema.plain.sources]
    n_values = np.bincount(places, ~schema.is_flag)
    return np.sqrt(importances[places] / n_values[places].clip(1))


def _held_out_scores(cutter: _Cutter, coordinates: Coordinates, places: Floats, rng: np.random.Generator) -> Floats:
    """At even steps of weight."""
    rows = cutter.rows
    folds = deal(rows.leave_ids, _FOLDS, rng)
    scores, weights = np.empty(0), np.empty(0)
    for fold in np.unique(folds):
        others = np.flatnonzero(folds != fold)
        if len(scores) >= 2 * _SCORES or not len(others):
            break
        held = rng.permutation(np.flatnonzero(folds == fold))[: 4 * _SCORES]
        _, prototypes, counts = cutter.prototypes(others)
        scores = np.r_[scores, _log_densities(places[held], coordinates(prototypes), counts)]
        weights = np.r_[weights, rows.weights[held]]
    count = min(len(scores), _SCORES)
    return statistics.quantiles(scores, weights, (np.arange(count) + 0.5) / count) if count else scores


def _log_densities(places: Floats, centres: Floats, counts: Floats) -> Floats:
    return logsumexp(np.log(counts / counts.sum()) - _NOVELTY_SCALE * cdist(places, centres), axis=1)
