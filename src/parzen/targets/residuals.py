"""A regressor's errors on training rows that it did not see."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.model.stack import Stack
from parzen.tables.rows import Rows
from parzen.targets.stack import TargetStack
from parzen.validation.folds import deal, needs_outer_folds
from parzen.validation.holdout import Holdout, Residuals
from parzen.validation.later import forecasts

Refit = Callable[[Rows], Stack]
"""The model's own recipe, on other rows."""

_QUERIES, _OBSERVATIONS, _FOLDS = 8000, 16_000, 5
_MOST_REFITTED = 20_000


class Predicted(NamedTuple):
    """Each is (points, targets)."""

    means: Floats
    doubts: Floats  # how far the experts disagree

    @classmethod
    def of(cls, stack: Stack, engine: Engine, points: Floats) -> Self:
        return cls.pooled(stack, stack.by_expert(engine, stack.partials(engine, points), points))

    @classmethod
    def pooled(cls, stack: Stack, answers: list[Floats]) -> Self:
        return cls(stack.combined(answers), np.ptp(answers, axis=0))

    def of_target(self, at: int) -> Floats:
        """(points, 2)"""
        return np.column_stack([self.means[:, at], self.doubts[:, at]])


class Sample(NamedTuple):
    points: Floats
    predicted: Predicted
    residuals: Residuals
    groups: Indices | None  # of the points, if whole groups were left out


def held_out_sample(stack: TargetStack, engine: Engine, refit: Refit) -> Sample:
    """By leave-one-out; or by refitting on folds, where the tuning has so few rows that it would flatter those."""
    holdout = Holdout.of(stack.rows, _QUERIES, stack.rng(), engine)
    answers, leverages = zip(*(expert.held_out(engine, holdout) for expert in stack.experts), strict=True)
    predicted, leverage = Predicted.pooled(stack, list(answers)), stack.weights @ leverages
    if stack.is_learned and needs_outer_folds(rows := holdout.rows):
        folds, leverage = deal(rows.leave_ids, _FOLDS, stack.rng()), np.zeros_like(leverage)
        for fold in np.unique(folds):
            is_held, model = folds[holdout.queries] == fold, refit(rows.without(folds == fold))
            points = model.schema.with_derived(holdout.points[is_held])
            predicted.means[is_held], predicted.doubts[is_held] = Predicted.of(model, engine, points)
    if len(stack.extremes.rows):
        targets = stack.targets_as_given.clip(*stack.target_range)
        holdout = holdout.with_rows(replace(holdout.rows, given_targets=targets))
    residuals = holdout.residuals(predicted.means, leverage, _OBSERVATIONS, stack.rng())
    return Sample(holdout.points, predicted, residuals, holdout.ids if stack.rows.leaves_groups else None)


def forecast_errors(stack: TargetStack, engine: Engine, refit: Refit) -> tuple[Floats, Floats, Floats]:
    """Rows that were predicted from earlier ones only, their horizons as `Timeline` has them, and their residuals."""
    rows, timeline, found = stack.rows, stack.timeline, []
    assert timeline is not None
    chosen = stack.rng().permutation(len(rows.points))[:_MOST_REFITTED]
    dates = rows.points[chosen, timeline.source]
    for earlier, later in forecasts(dates):
        model = refit(rows.without(~np.isin(np.arange(len(rows.points)), chosen[earlier])))
        points, horizons = rows.points[chosen[later]], dates[later] - dates[earlier].max()
        residuals = rows.targets[chosen[later]] - model.answers(engine, model.schema.with_derived(points))
        found.append((points, horizons / (timeline.last - timeline.first), residuals))
    points, horizons, residuals = map(np.concatenate, zip(*found, strict=True))
    return points, horizons, residuals
