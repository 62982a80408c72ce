"""Settles "auto": by a rule for the density, and otherwise by leave-one-out on a bounded sample of queries.

One search, for the largest k, serves every candidate. Ties go to the first candidate.
"""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from parzen.engine import Engine, Floats
from parzen.srde.index import Balls, SearchIndex
from parzen.srde.models import ClassModel, DensityModel, ValueModel, blend, check_temperature, class_scores
from parzen.srde.radial import Radial
from parzen.tables import statistics
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout

CLASS_NEIGHBOURS = (1, 2, 3, 5, 8, 12, 20, 32, 50)
VALUE_NEIGHBOURS = (*CLASS_NEIGHBOURS, 80, 128)
DEGREES = (0, 1, 2)
TEMPERATURES = tuple(2 ** (-step / 2) for step in range(15))

_FEWEST_QUERIES = 1_000
_MOST_QUERIES = 4_000
_MOST_BALLS = 50_000
_TIE = 1e-9  # losses this close, relatively, differ only by rounding


class RadialSettings(NamedTuple):
    """The user's parameters, as given."""

    n_neighbors: Any
    degree: Any
    power: Any
    alpha: Any

    def candidates(self, index: SearchIndex, neighbours: list[int]) -> list[Radial]:
        """By increasing k and then degree. `neighbours` are the values of k that "auto" stands for."""
        most = int(index.totals.max())
        if not _is(self.n_neighbors, "auto"):
            neighbours = [most if _is(self.n_neighbors, "all") else self.n_neighbors]
        degrees = DEGREES if _is(self.degree, "auto") else [self.degree]
        given = [Radial(k, degree, self.power, self.alpha) for k, degree in product(neighbours, degrees)]  # checks them

        possible = set()
        for radial in given:
            k = min(int(radial.n_neighbors), most)
            if radial.degree < k or len(degrees) == 1:
                possible.add((k, int(radial.degree)))
        return [Radial(k, degree, int(self.power), float(self.alpha)) for k, degree in sorted(possible)]


def density_model(index: SearchIndex, request: RadialSettings) -> DensityModel:
    Radial(1, request.degree, request.power, request.alpha)  # refuses degree="auto"
    by_rule = round(3 * math.sqrt(index.totals[0]))
    return DensityModel(index, request.candidates(index, [by_rule])[0])


def class_model(
    index: SearchIndex, rows: Rows, request: RadialSettings, temperature: Any, engine: Engine, rng: np.random.Generator
) -> ClassModel:
    """The k, degree and temperature with the least Brier score."""
    temperatures = TEMPERATURES if _is(temperature, "auto") else (temperature,)
    check_temperature(temperatures[0])
    n_queries = min(max(_MOST_BALLS // rows.n_classes, _FEWEST_QUERIES), _MOST_QUERIES)
    holdout = Holdout.of(rows, n_queries, rng, engine, caps_weights=False)
    radials = request.candidates(index, _in_rows(CLASS_NEIGHBOURS, holdout))

    def brier_scores(balls: Balls) -> Floats:
        labels = holdout.labels[balls.queries]
        losses = np.empty((len(radials), len(temperatures)))
        for at, radial in enumerate(radials):
            scores, has_zero_radius = class_scores(balls, radial, index.dimension, engine.threads)
            scores[np.isinf(scores).all(axis=1)] = 0.0  # nothing is left of the table
            for place, each in enumerate(temperatures):
                errors = softmax(scores * np.where(has_zero_radius, 1.0, each), axis=1)
                errors[np.arange(len(labels)), labels] -= 1
                losses[at, place] = np.einsum("q,qc,qc->", holdout.counts[balls.queries], errors, errors)
        return losses

    best = 0
    if len(radials) * len(temperatures) > 1:
        by_batch = index.around_held_out(engine, holdout, radials[-1].n_neighbors, brier_scores)
        best = _first_least(by_batch)
    at, place = divmod(best, len(temperatures))
    return ClassModel(index, radials[at], float(temperatures[place]))


def value_model(
    index: SearchIndex, rows: Rows, request: RadialSettings, engine: Engine, rng: np.random.Generator
) -> ValueModel:
    """The k and degree with the least squared error, in units of each target's standard deviation."""
    holdout = Holdout.of(rows, _MOST_QUERIES, rng, engine, caps_weights=False)
    radials = request.candidates(index, _in_rows(VALUE_NEIGHBOURS, holdout))
    spreads = statistics.std(rows.given_targets, rows.given_weights)
    spreads[spreads == 0] = 1.0
    remaining = holdout.remaining[:, 0]
    mean_shifts = np.divide(holdout.left_out, remaining, out=np.zeros_like(remaining), where=remaining > 0)
    scatter = (holdout.scatter / spreads / spreads).sum(axis=1)

    def squared_errors(balls: Balls) -> Floats:
        part = balls.queries
        targets = holdout.rows.targets[balls.rows[:, 0]]
        losses = np.empty(len(radials))
        for at, radial in enumerate(radials):
            shares = radial.shares(balls.squared, balls.counts, engine.threads)[:, 0]
            residuals = (blend(shares, targets) - holdout.targets[part]) / spreads
            # A row that leaves its point moves the mean away from itself, by `mean_shifts` times its deviation.
            errors = (residuals**2).sum(axis=1) + scatter[part] * (1 + shares[:, 0] * mean_shifts[part]) ** 2
            losses[at] = (holdout.counts[part] * errors).sum()
        return losses

    best = 0
    if len(radials) > 1:
        by_batch = index.around_held_out(engine, holdout, radials[-1].n_neighbors, squared_errors, len(spreads))
        best = _first_least(by_batch)
    return ValueModel(index, radials[best], rows.targets)


def _in_rows(neighbours: tuple[int, ...], holdout: Holdout) -> list[int]:
    """The candidates count observations, and in a table that was copied whole each is several rows."""
    copies = int(np.where(holdout.own > 0, holdout.own, holdout.rows.weights).min())
    return [k * copies for k in neighbours]


def _first_least(parts: list[Floats]) -> int:
    losses = np.sum(parts, axis=0)
    return int(np.argmax(losses <= losses.min() * (1 + _TIE)))


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word
