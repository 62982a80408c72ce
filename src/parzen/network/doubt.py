"""Works out a model's doubt from the one-column units, whose prior says how each column's effect may go on.

The ramps are a Brownian motion, and their learned variance is its rate. Along a column whose values span 1, with an
effect that has a linear part a and a parabolic part b, the variance of the effect is

    at h beyond the values      walk(h) + (what the parabola and the line would add, had they gone on)^2
    at g and h within a gap     1 / (1 / walk(g) + 1 / walk(h)) + (bend g h)^2, for a bend that follows a and b
    at a new level              the mean square of the known levels' effects

where walk(h) = rate h (1 + h) is the Brownian motion's own variance, and that of the slope which it left unsure.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from parzen.engine import Engine, Floats
from parzen.model.doubt import Doubt
from parzen.model.training import Scatter, Training
from parzen.model.variables import Variables
from parzen.network.additive import additive_fit
from parzen.network.column_units import FENCE, FEW_LEVELS, ColumnUnits, curves
from parzen.tables import statistics
from parzen.tables.columns import OTHER
from parzen.tables.distinct import Distinct
from parzen.tables.encoding import Encoding, Part
from parzen.tables.schema import Schema

_MOST_POINTS, _MOST_COLUMNS = 3000, 40
_GAPS = 12  # the widest in each column. Smaller ones are like those that held-out rows had.
_WITHIN = np.linspace(0, 1, 7)[1:-1]
_NEAR_AN_EDGE = 0.004 * 4.0 ** np.arange(4)  # a random walk soon leaves the noise behind, however wide the gap
_BEYOND = np.geomspace(0.004, 4, 13)
_KNEE = 2.5  # in spans of the central values: beyond it, distances count logarithmically
_BEND_OF_A_LINE, _BEND_OF_A_PARABOLA = 0.5, 1.5
_ROUGHNESS_OF_A_DESIGN = 0.4  # the ramps' rate is overstated where they span a smooth effect in a few steps
_CURVING = 5.0  # 6 would be a parabola that never lets up
_UNSEEN_BEND = 0.3
_MANY_ALONE = 0.1
_NEGLIGIBLE = 0.05


class _Curve(NamedTuple):
    part: Part
    knots: Floats
    variances: Floats
    by_output: Floats  # how much each output varies with the column


def fit_doubt(training: Training, scores: Floats, scatter: Scatter, engine: Engine, within: float = 1.0) -> Doubt:
    """`scores` have a row for each point. `within` is the share of the doubt within gaps that no expert has itself."""
    variables = training.variables
    some = np.arange(0, len(scores), -(-len(scores) // _MOST_POINTS))
    sample = variables.on(some)
    if not (len(sample.numbers) or len(sample.categories)):
        return Doubt.none()
    share = len(some) / len(scores)
    scatter = Scatter(share * scatter.squares, share * scatter.freedom)
    posterior, prior = additive_fit(engine, sample, scores[some], sample.counts, scatter, sweeps=8)
    design = posterior.equations.design
    effects = _Effects(design.columns, design.plain_coefficients(posterior.coefficients), sample)
    rates = dict(zip(design.columns.positions.encoding.sources.tolist(), prior.brownian_rates, strict=True))

    found = []
    for at in effects.columns(rates):
        if variables.schema.used[at].kind == "category":
            found.append(effects.at_a_new_level(at, variables.points[:, at]))
        else:
            found.append(effects.along(at, variables.points[:, at], rates.get(at, 0.0), within))
    found = [each for each in found if each.variances.max() > _NEGLIGIBLE * prior.noise]
    if not found:
        return Doubt.none()
    encoding = Encoding.of([each.part for each in found])
    through = [(each.knots, each.variances / prior.noise) for each in found]
    by_output = np.array([each.by_output for each in found]) + 1e-12
    shares = by_output / by_output.mean(axis=1, keepdims=True)
    return Doubt(curves(encoding, np.arange(len(found)), through), shares, prior.noise)


def class_doubt(training: Training, shares: Floats, engine: Engine) -> Doubt:
    """One for all classes, from their `shares` at each point. Its noise is that of those shares."""
    variances = (shares * (1 - shares)).sum(axis=1)
    unit = np.sqrt(np.mean(statistics.std(shares, training.counts) ** 2)) or 1.0
    scatter = training.scatter(variances / unit**2, shares.shape[1])
    doubt = fit_doubt(training, shares / unit, scatter, engine)
    return replace(doubt, shares=np.ones((doubt.curves.width, 1)), noise=doubt.noise * unit**2)


class _Effects(NamedTuple):
    """The fitted one-column units."""

    units: ColumnUnits
    coefficients: Floats
    variables: Variables

    def columns(self, rates: dict[int, float]) -> list[int]:
        """The user's own columns that vary. Of many numbers, those with the largest effects."""
        variables, lines = self.variables, self.units.lines
        squares = (self.coefficients[1 : 1 + lines.width] ** 2).mean(axis=1)
        sizes = np.bincount(lines.encoding.sources, squares, variables.schema.width).astype(float)
        sizes[list(rates)] += list(rates.values())
        largest = np.argsort(-sizes[: len(variables.schema.used)], kind="stable")[:_MOST_COLUMNS]
        found = np.union1d(largest, variables.categories)
        values = variables.points[:, found]
        return found[np.fmax.reduce(values) > np.fmin.reduce(values)].tolist()

    def at_a_new_level(self, at: int, column: Floats) -> _Curve:
        """A few levels understate the spread of all. Where many rows have a level to themselves, or a pooled
        one, the held-out ones have shown what a new level costs.
        """
        schema, points = self.variables.schema, self.variables.points.copy()
        known = self.units.sums(points, self.coefficients)
        counts = np.unique(column, return_counts=True)[1]
        points[:, at] = OTHER
        unknown = np.where(_derived_from(schema, at), schema.with_derived(points), points)
        by_output = ((known - self.units.sums(unknown, self.coefficients)) ** 2).mean(axis=0)
        variance = by_output.mean() * (len(counts) + 1) / (len(counts) - 1)
        n_alone = np.count_nonzero(counts == 1) + np.count_nonzero(column == OTHER)
        variance *= 1 - statistics.ramp(n_alone / len(column), 0, _MANY_ALONE)
        part = Part(at, [np.zeros(len(schema.used[at].levels))], [0.0], [1.0])
        return _Curve(part, np.arange(2.0), np.array([0, variance]), by_output)

    def along(self, at: int, column: Floats, rate: float, within: float) -> _Curve:
        distinct = Distinct.of(column[~np.isnan(column), None])
        values = distinct.values
        metric = _Metric.of(values, distinct.ranks)
        places = metric(values)

        probes = np.flatnonzero(distinct.evenly(distinct.ranks, 33))
        points = np.tile(self.variables.points[0], (len(probes), 1))
        points[:, at] = values[probes]
        effect = self.units.sums(points, self.coefficients)
        linear, parabolic = _linear_and_parabolic(values[probes], effect)

        gaps = np.diff(places)
        widest = np.sort(np.argsort(-gaps, kind="stable")[:_GAPS])
        widths = gaps[widest, None]
        near = np.minimum(_NEAR_AN_EDGE, widths * _WITHIN[0] / 2)
        left = np.hstack([0 * widths, near, widths * _WITHIN, widths - near[:, ::-1], widths])
        right = widths - left
        bend = _BEND_OF_A_LINE * _size(linear) * np.minimum(widths, 1) + _BEND_OF_A_PARABOLA * _size(parabolic)
        roughness = rate if len(values) > FEW_LEVELS else _ROUGHNESS_OF_A_DESIGN * rate
        from_left, from_right = left * (1 + left), right * (1 + right)
        bridge = roughness * from_left * from_right / (from_left + from_right).clip(1e-300)
        inside = within * (bridge + (bend * left.clip(max=1) * right.clip(max=1)) ** 2)

        below, above = (_outside(rate, side * linear, parabolic) for side in (-1, 1))

        knots = np.r_[places[0] - _BEYOND[::-1], places[0], (places[widest, None] + left).ravel(), places[-1]]
        knots = np.maximum.accumulate(metric.inverse(np.r_[knots, places[-1] + _BEYOND]))
        variances = np.r_[below[::-1], 0, inside.ravel(), 0, above]
        return _Curve(Part(at, [None], [values[0]], [0.0]), knots, variances, effect.var(axis=0))


def _derived_from(schema: Schema, at: int) -> np.ndarray:
    """Whether each value of a point is a level mean of this stored column."""
    is_derived = np.zeros(schema.width, bool)
    for table, first in zip(schema.level_tables, schema.table_starts, strict=True):
        is_derived[first : first + table.width] = at in table.sources
    return is_derived


def _outside(rate: float, linear: Floats, parabolic: Floats) -> Floats:
    h = _BEYOND[:, None]
    unfollowed = _CURVING * parabolic * h * (1 + h) + 2 * linear * np.maximum(h - FENCE, 0)
    unseen = _UNSEEN_BEND * linear * h**2
    return (rate * h * (1 + h) + unfollowed**2 + unseen**2).mean(axis=1)


def _size(by_output: Floats) -> float:
    return float(np.sqrt(np.mean(by_output**2)))


def _linear_and_parabolic(values: Floats, effect: Floats) -> Floats:
    """(2, outputs): the effect's Legendre coefficients of degree 1 and 2, over the central values."""
    if len(values) > FEW_LEVELS:
        values, effect = values[1:-1], effect[1:-1]
    within = 2 * (values - values[0]) / (values[-1] - values[0]) - 1
    terms = legendre.legvander(within, 2)
    terms[:, 2] *= len(values) > 2
    coefficients: Floats = np.linalg.lstsq(terms, effect)[0].astype(float)
    return coefficients[1:]


class _Metric(NamedTuple):
    """asinh((x - centre) / knee) / length, along which the values span 1, not counting a hole or a stray value."""

    centre: float
    knee: float
    length: float = 1.0

    @classmethod
    def of(cls, values: Floats, ranks: Floats) -> "_Metric":
        low, centre, high = np.interp([0.05, 0.5, 0.95], ranks, values)
        metric = cls(centre, _KNEE * (high - low))
        gaps = np.diff(metric(values))
        widest = np.ptp(metric(np.array([low, high]))) / min(len(gaps), 20) * 2
        return metric._replace(length=np.minimum(gaps, widest).sum())

    def __call__(self, values: Floats) -> Floats:
        return np.arcsinh((values - self.centre) / self.knee) / self.length

    def inverse(self, places: Floats) -> Floats:
        return self.centre + self.knee * np.sinh(np.clip(places * self.length, -300, 300))
