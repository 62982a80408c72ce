"""The classifier's recipe."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parzen import progress
from parzen.bandwidth import spaces
from parzen.bandwidth.learned import QUERIES, STEPS
from parzen.bandwidth.learned_classes import is_wide, learned_averages
from parzen.bandwidth.narrowing import narrowed_learned
from parzen.bandwidth.search import Validation
from parzen.engine import Floats
from parzen.experts.averages import ClassAverage
from parzen.experts.stacks import ClassStack
from parzen.experts.sums import shares_of
from parzen.fitting.request import Request
from parzen.fitting.rules import by_rule
from parzen.fitting.stacking import stack_weights
from parzen.tables.rows import Rows
from parzen.validation.folds import deal
from parzen.validation.holdout import Holdout

_FOLDS = 3


def fit_classes(rows: Rows, request: Request, validation: Validation | None = None) -> ClassStack:
    if request.rule != "auto":
        windows, spacings = by_rule(rows, request, validation)
        fields = request.stack_fields(rows)
        return ClassStack(experts=(ClassAverage(windows),), weights=np.ones(1), spacings=spacings, **fields)
    needs_folds = _FOLDS * 4 <= len(rows.points) < QUERIES and is_wide(rows, spaces.standardised(rows))
    with progress.steps("Learning the widths", 2 * STEPS * (1 + needs_folds * _FOLDS)) as advance:
        averages, weights = _learned(rows, request, advance)
        if needs_folds:
            averages = _tempered(averages, _deserved_contrast(rows, request, advance))
    if request.population is not None:
        growth = request.population.growth(rows)
        averages = [replace(each, windows=narrowed_learned(each.windows, rows, growth)) for each in averages]
    return _stack(averages, weights, rows, request)


def _stack(averages: list[ClassAverage], weights: Floats, rows: Rows, request: Request) -> ClassStack:
    return ClassStack(experts=tuple(averages), weights=weights, padding=1.0, **request.stack_fields(rows))


def _learned(rows: Rows, request: Request, advance: Callable[[], None]) -> tuple[list[ClassAverage], Floats]:
    holdout = Holdout.of(rows, QUERIES, request.rng, request.engine)
    averages, likelihoods = zip(*learned_averages(rows, holdout, request.engine, request.rng, advance), strict=True)
    return list(averages), stack_weights(lambda weights: -holdout.counts @ np.log(weights @ likelihoods), len(averages))


def _deserved_contrast(rows: Rows, request: Request, advance: Callable[[], None]) -> float:
    """The factor f on every contrast with the least log loss + 2 (1 - f)^2 when the whole recipe is run on folds.

    With few rows for each weight, leave-one-out is too kind to the weights.
    """
    folds, trials = deal(rows.point_ids, _FOLDS, request.rng), []
    for fold in np.unique(folds):
        held, rest = folds == fold, rows.without(folds == fold)
        averages, weights = _learned(rest, request, advance)
        sums = _stack(averages, weights, rest, request).partials(request.engine, rows.points[held])
        trials.append((held, rest, averages, weights, sums))

    def loss(factor: float) -> float:
        total = 0.0
        for held, rest, averages, weights, sums in trials:
            stack = _stack(_tempered(averages, factor), weights, rest, request)
            posteriors = shares_of(stack.combined(stack.by_expert(request.engine, sums, rows.points[held])))
            own = posteriors[np.arange(len(posteriors)), rows.labels[held]]
            total -= rows.weights[held] @ np.log(own + 1e-6) / rows.weights[held].mean()
        return total + 2 * (1 - factor) ** 2

    return min(np.linspace(1, 0.05, 20).tolist(), key=loss)


def _tempered(averages: list[ClassAverage], factor: float) -> list[ClassAverage]:
    return [replace(each, contrast=each.contrast * factor) for each in averages]
