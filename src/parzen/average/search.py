"""Learns the widths of a kernel average by leave-one-out, whatever the loss."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from parzen.average.experts import KernelAverage
from parzen.average.optimise import minimise
from parzen.bandwidth.narrowing import narrowing
from parzen.engine import Engine, Floats, Mixture, Tiling
from parzen.model.sums import log_peaks
from parzen.model.windows import REACH, Windows
from parzen.validation.holdout import Holdout

_QUERIES_PER_PARAMETER = 80
_FEWEST_QUERIES, _MOST_QUERIES = 1100, 2000  # enough for neighbourhoods, so that a long table needs no other loops
_ROWS_PER_QUERY, _ROWS_PER_EVALUATION = 12, 4000  # in a long table
_MOST_LATER_EVALUATIONS = 10
_EVALUATIONS = 20
_MANY_COORDINATES, _LEAST_EFFORT = 50, 0.3
_QUERIES_OF_A_TRIAL = 500
_ROWS_FOR_RETILING = (16_000, 128_000)  # one more search past each: better scales make for better neighbourhoods
_SHARPER_STARTS = (1.0, 2.0, 3.0, 4.5)
_SLACK = 100.0  # on the sums' worst-case error: a rough loss will do, and spares the float64 loop
_ASSUMED_DIMENSION = 4  # it only sets the start of the last search
STEPS = _EVALUATIONS + len(_SHARPER_STARTS) + 9
"""About how often learning one average reports progress."""


class Parameters(NamedTuple):
    """What is learned, or one setting for each. A single number stands for every coordinate or class."""

    log_scale: Any = 0.0
    log_weights: Any = 0.0  # (coordinates,)
    log_sharpness: Any = 0.0  # (classes,)
    offsets: Any = 0.0  # (classes,)
    log_contrast: Any = 0.0


_STEPS_FOR_CLASSES = Parameters(log_scale=1, log_weights=3, log_sharpness=1, offsets=5, log_contrast=1)
_STEPS_FOR_ONE_CLASS = Parameters(log_scale=1, log_weights=3)
# A contrast below 1 would fade the weights' gradient.
_LOWER = Parameters(log_scale=-12, log_weights=-6, log_sharpness=-4, offsets=-200, log_contrast=0)
_UPPER = Parameters(log_scale=12, log_weights=6, log_sharpness=4, offsets=200, log_contrast=2)


def penalty(at: Parameters) -> tuple[float, Parameters]:
    """0.3 s^2 + 2 sum(sqrt(1 + 4 a^2) - 1) + sum(5 c^2 + 0.2 b^2) + 2 log^2 t, and its gradient.

    The term for the log weights a is pseudo-Huber: it turns linear, so a useless column can be switched off.
    """
    root = np.hypot(1, 2 * at.log_weights)
    by_class = 5 * at.log_sharpness**2 + 0.2 * at.offsets**2
    value = 0.3 * at.log_scale**2 + 2 * (root - 1).sum() + by_class.sum() + 2 * at.log_contrast**2
    return value, Parameters(
        log_scale=0.6 * at.log_scale,
        log_weights=8 * at.log_weights / root,
        log_sharpness=10 * at.log_sharpness,
        offsets=0.4 * at.offsets,
        log_contrast=4 * at.log_contrast,
    )


class Loss(NamedTuple):
    """A sum over the held-out queries, and what its gradient needs."""

    value: float
    queries: Floats
    log_sums: Floats  # (queries, classes)
    log_sums_elsewhere: Floats  # their part from other points than the query's
    by_log_sum: Floats  # (queries, classes), with the weighted means held still
    by_class: Floats  # with `by_value`, the factors of `Engine.gradient`
    by_value: Floats | None = None
    by_log_contrast: float = 0.0


@dataclass(frozen=True)
class Objective(ABC):
    """The penalised mean loss of `base` under changed parameters, as a function of them in one vector."""

    engine: Engine
    base: KernelAverage
    holdout: Holdout
    advance: Callable[[], None]
    tiling: Tiling | None = None  # it stays as it is while the scales change, which keeps the loss smooth

    @abstractmethod
    def loss(self, mixture: Mixture, contrast: float) -> Loss: ...

    def __call__(self, vector: Floats, with_gradient: bool = True) -> tuple[float, Floats]:
        at = self.parameters(vector)
        mixture = self.mixture(at)
        loss = self.loss(mixture, np.exp(at.log_contrast))
        cost, slopes = penalty(at)
        gradient = self.vector(slopes)
        if with_gradient:
            gradient += self.vector(self._gradient(mixture, loss))
        self.advance()
        total = self.holdout.counts.sum()
        return (loss.value + cost) / total, gradient / total

    def vector(self, parameters: Parameters) -> Floats:
        pairs = zip(self._sizes, parameters, strict=True)
        return np.concatenate([np.full(size, each, float) for size, each in pairs])

    def parameters(self, vector: Floats) -> Parameters:
        parts = Parameters(*np.split(vector, np.cumsum(self._sizes[:-1])))
        return parts._replace(log_scale=parts.log_scale.item(), log_contrast=parts.log_contrast.item())

    def windows(self, at: Parameters) -> Windows:
        scales = self.base.windows.scales * np.exp(at.log_scale + at.log_weights)
        sharpness = np.exp(at.log_sharpness)
        return replace(self.base.windows, scales=scales, sharpness=sharpness, offsets=at.offsets, reach=REACH)

    def mixture(self, at: Parameters) -> Mixture:
        windows = self.windows(at)
        centres = self.base.mixture(self.holdout.rows)
        changed: dict[str, Any] = {"scales": windows.scales, "sharpness": windows.sharpness, "offsets": windows.offsets}
        return replace(centres, tiling=self.tiling, **changed)

    def tiled_for(self, vector: Floats) -> Self:
        centres = self.base.mixture(self.holdout.rows).centres
        windows = self.windows(self.parameters(vector))
        return replace(self, tiling=windows.tiling(centres))

    @property
    def _sizes(self) -> Parameters:
        classes, width = self.base.windows.scales.shape
        return Parameters(log_scale=1, log_weights=width, log_sharpness=classes, offsets=classes, log_contrast=1)

    def _gradient(self, mixture: Mixture, loss: Loss) -> Parameters:
        """The engine differentiates the sums over other points. The query's own depends on the sharpness alone."""
        with np.errstate(invalid="ignore"):
            elsewhere = np.nan_to_num(np.exp(loss.log_sums_elsewhere - loss.log_sums))
        by_value = None if loss.by_value is None else loss.by_value * elsewhere
        found = self.engine.gradient(
            mixture, loss.queries, loss.log_sums_elsewhere, loss.by_class * elsewhere, by_value, self.holdout.ids
        )
        at_point = (loss.by_log_sum * (1 - elsewhere)).sum(axis=0) * (log_peaks(mixture) - mixture.offsets)
        return Parameters(
            log_scale=found.log_scales.sum(),
            log_weights=found.log_scales,
            log_sharpness=found.log_sharpness + at_point,
            offsets=loss.by_log_sum.sum(axis=0),
            log_contrast=loss.by_log_contrast,
        )


def queries_for(windows: Windows) -> int:
    """As many as the parameters need."""
    n_parameters = windows.coordinates.width + 2 * windows.n_classes
    return int(np.clip(_QUERIES_PER_PARAMETER * n_parameters, _FEWEST_QUERIES, _MOST_QUERIES))


def learn(objective: Objective, rng: np.random.Generator) -> Parameters:
    """Optimise on some queries against each other, and then against all rows, or their neighbourhoods."""
    objective = replace(objective, engine=replace(objective.engine, slack=_SLACK))
    holdout = objective.holdout
    n_rows = len(holdout.rows.points)
    n_queries = queries_for(objective.base.windows)

    on_sample = replace(objective, holdout=holdout.fewer(n_queries, rng).alone())
    # Wide kernels give a gradient for every column, where narrow ones are stuck on the nearest row.
    best = _from_any_start(on_sample, objective.vector(Parameters()), _EVALUATIONS, rng)
    if n_rows <= n_queries:
        return objective.parameters(best)

    found = objective.parameters(best)
    log_narrowing = np.log(narrowing(n_rows / n_queries, _ASSUMED_DIMENSION))
    log_scale = min(found.log_scale + log_narrowing, _UPPER.log_scale)
    start = objective.vector(found._replace(log_scale=log_scale))

    # A long table has fine patterns that the sample cannot show, so it needs a search of its own.
    more_queries = max(n_queries, n_rows // _ROWS_PER_QUERY)
    on_all = replace(objective, holdout=holdout.fewer(more_queries, rng))
    evaluations = min(3 + n_rows // _ROWS_PER_EVALUATION, _MOST_LATER_EVALUATIONS)
    best = _from_any_start(on_all, start, evaluations, rng)
    for least_rows in _ROWS_FOR_RETILING:
        if n_rows > least_rows:
            best = _descended(on_all.tiled_for(best), best, evaluations)
    return objective.parameters(best)


def continued(objective: Objective, found: Parameters, with_weights: bool) -> Parameters:
    """One more search, from where another ended."""
    start = objective.vector(found).clip(objective.vector(_LOWER), objective.vector(_UPPER))
    best = _descended(objective.tiled_for(start), start, _MOST_LATER_EVALUATIONS, with_weights)
    return objective.parameters(best)


def _from_any_start(objective: Objective, start: Floats, evaluations: int, rng: np.random.Generator) -> Floats:
    """A fine pattern, such as a chessboard, looks flat to wide kernels, so narrow ones are tried as they are.

    Among very many coordinates, even ones could not show it.
    """
    tiled = objective.tiled_for(start)
    best = _descended(tiled, start, evaluations)
    if _effort(objective) < 2 * _LEAST_EFFORT:
        return best

    starts = [objective.vector(Parameters(log_scale=log_scale)) for log_scale in _SHARPER_STARTS]
    even = objective.tiled_for(starts[0])
    judges = objective.holdout.fewer(_QUERIES_OF_A_TRIAL, rng)

    def judged(under: Objective, vector: Floats) -> float:
        return replace(under, holdout=judges)(vector, with_gradient=False)[0]

    losses = [judged(even, each) for each in starts]
    if min(losses) < judged(tiled, best):
        return _descended(even, starts[np.argmin(losses)], evaluations)
    return best


def _effort(objective: Objective) -> float:
    """The share of the evaluations that is spent. Each coordinate adds to their cost, and less to their gain."""
    width = objective.base.windows.coordinates.width
    return max(np.sqrt(_MANY_COORDINATES / max(width, _MANY_COORDINATES)), _LEAST_EFFORT)


def _descended(objective: Objective, start: Floats, evaluations: int, with_weights: bool = True) -> Floats:
    steps = _STEPS_FOR_CLASSES if objective.base.windows.n_classes > 1 else _STEPS_FOR_ONE_CLASS
    if not with_weights:
        steps = steps._replace(log_weights=0)
    lower = objective.vector(_LOWER)
    upper = objective.vector(_UPPER)
    budget = math.ceil(_effort(objective) * evaluations)
    _, best = minimise(objective, start, budget, objective.vector(steps), lower, upper)
    return best
