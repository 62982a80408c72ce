"""A target's quantiles and spread: the errors that held-out rows had in such a place, widened by the model's doubt."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from parzen.engine import Engine, Floats
from parzen.model.interface import Partial
from parzen.model.stand_ins import Filled
from parzen.targets.calibration import Pooled, calibration_of
from parzen.targets.errors import Errors
from parzen.targets.stack import TargetStack


class _Forecast(NamedTuple):
    """Of one target. A query with a first gap is several points, and all that is given out is for the queries."""

    filled: Filled
    errors: Errors
    edges: Floats
    predictions: Floats  # (points, 2)
    factors: Floats  # (points, 1)
    doubts: Floats  # (points, 1): standard deviations that held-out rows could not show

    @classmethod
    def for_each_target(cls, stack: TargetStack, engine: Engine, filled: Filled, partials: list[Partial]) -> list[Self]:
        points = filled.points
        calibration = calibration_of(stack, engine)
        answers = stack.by_expert(engine, partials, points)
        pooled = Pooled.of(stack, answers, [expert.relative_variances(points) for expert in stack.experts])
        variances = calibration.doubt(points) * calibration.doubt.noise
        on_scale = np.broadcast_to(np.sqrt(variances), pooled.means.shape)

        forecasts = []
        for at, (errors, warp) in enumerate(zip(calibration.errors, calibration.warps, strict=True)):
            doubts = warp.spread_around(pooled.means[:, [at]], on_scale[:, [at]])
            forecasts.append(cls(filled, errors, stack.edges[:, at], pooled.predictions(at), pooled.factors, doubts))
        return forecasts

    def spreads(self) -> Floats:
        """(queries, 1)"""
        usual = self.errors.spreads(self.filled.points, self.predictions)[:, None]
        return np.hypot(self.filled.mean(self.factors * usual), self._whole_doubts)

    def quantiles(self, levels: Floats) -> Floats:
        """(queries, levels). Each one's distance from the median is the hypotenuse of the errors' and the doubt's."""
        offsets = self.errors.quantiles(self.filled.points, self.predictions, np.r_[0.5, levels])
        medians, others = np.split(self.filled.mean(self.factors * offsets), [1], axis=1)
        distances = np.hypot(others - medians, self._whole_doubts * ndtri(levels))
        distances[:, ~self.errors.can_tell(levels)] = np.inf
        quantiles = self._means + medians + np.copysign(distances, levels - 0.5)

        floor, ceiling = self.edges
        on_floor, on_ceiling = self.errors.shares_on_edges(self._means)
        return np.select([levels < on_floor, levels > 1 - on_ceiling], self.edges, quantiles.clip(floor, ceiling))

    @property
    def _means(self) -> Floats:
        return self.filled.mean(self.predictions[:, :1])

    @property
    def _whole_doubts(self) -> Floats:
        """With the spread of a first gap's stand-ins."""
        deviations = self.predictions[:, :1] - self._means[self.filled.owners]
        return np.hypot(self.filled.mean(self.doubts), np.sqrt(self.filled.mean(deviations**2)))


class Summed(NamedTuple):
    """Some queries, and the experts' partial results for them over all shards, which were summed elsewhere."""

    filled: Filled
    partials: list[Partial]


def spreads_of(stack: TargetStack, engine: Engine, points: Floats, summed: Summed | None = None) -> Floats:
    """(points, targets): the standard deviation of a new measurement about the prediction."""
    return _by_target(stack, engine, points, summed, _Forecast.spreads)[:, :, 0]


def quantiles_of(
    stack: TargetStack, engine: Engine, points: Floats, levels: Floats, summed: Summed | None = None
) -> Floats:
    """(points, targets, levels). They are infinite at a level that so few rows cannot tell."""
    return _by_target(stack, engine, points, summed, lambda forecast: forecast.quantiles(levels))


def _by_target(
    stack: TargetStack, engine: Engine, points: Floats, summed: Summed | None, ask: Callable[[_Forecast], Floats]
) -> Floats:
    by_model = []
    for model in stack.by_target:
        own_points = points if model is stack else model.schema.with_derived(points)
        summed_batches = [summed] if summed and model is stack else _summed_batches(model, engine, own_points)
        batches = []
        for batch in summed_batches:
            forecasts = _Forecast.for_each_target(model, engine, *batch)
            batches.append(np.stack([ask(each) for each in forecasts], axis=1))
        by_model.append(np.concatenate(batches))
    return np.concatenate(by_model, axis=1)


def _summed_batches(stack: TargetStack, engine: Engine, points: Floats) -> Iterator[Summed]:
    for filled in stack.filled_batches(points):
        yield Summed(filled, stack.partials(engine, filled.points))
