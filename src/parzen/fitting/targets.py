"""The regressor's recipe."""

from dataclasses import replace

import numpy as np

from parzen import progress
from parzen.bandwidth.learned import QUERIES
from parzen.bandwidth.learned_targets import STEPS, learned_averages, log_error
from parzen.bandwidth.narrowing import narrowed_learned
from parzen.engine import Floats
from parzen.experts.averages import TargetAverage
from parzen.experts.stacks import TargetStack
from parzen.fitting.request import Request
from parzen.fitting.rules import by_rule
from parzen.fitting.stacking import stack_weights
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout


def fit_targets(rows: Rows, request: Request) -> TargetStack:
    if request.rule == "auto":
        averages, weights = _learned(rows, request)
    else:
        averages, weights = [TargetAverage.of(by_rule(rows, request).windows, rows)], np.ones(1)
    fields = request.stack_fields(rows)
    return TargetStack(experts=tuple(averages), weights=weights, target_range=rows.target_range, **fields)


def _learned(rows: Rows, request: Request) -> tuple[list[TargetAverage], Floats]:
    holdout = Holdout.of(rows, QUERIES, request.rng, request.engine)
    with progress.steps("Learning the widths", STEPS) as advance:
        found = learned_averages(rows, holdout, request.engine, request.rng, advance)
    averages, residuals = [each.expert for each in found], np.array([each.residuals for each in found])
    scatter = holdout.scatter / averages[0].scaling.spread ** 2
    weights = stack_weights(
        lambda each: log_error(np.tensordot(each, residuals, 1) ** 2 + scatter, holdout), len(found)
    )
    if request.population is not None:
        growth = request.population.growth(rows)
        averages = [replace(each, windows=narrowed_learned(each.windows, rows, growth)) for each in averages]
    return averages, weights
