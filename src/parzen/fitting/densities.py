"""The density's recipe."""

import numpy as np

from parzen.bandwidth.likelihood import likelihood
from parzen.bandwidth.narrowing import narrowed_gaussians
from parzen.bandwidth.spread import class_spreads
from parzen.experts.averages import DensityAverage
from parzen.experts.history import History
from parzen.experts.stacks import DensityStack
from parzen.experts.windows import Windows
from parzen.fitting.request import Request
from parzen.fitting.rules import by_rule
from parzen.tables.rows import Rows


def fit_density(rows: Rows, request: Request) -> DensityStack:
    windows = _learned(rows, request) if request.rule == "auto" else by_rule(rows, request).windows
    fields = request.stack_fields(rows, History.of(rows) if request.rule == "auto" else None)
    return DensityStack(experts=(DensityAverage(windows),), weights=np.ones(1), **fields)


def _learned(rows: Rows, request: Request) -> Windows:
    windows = likelihood(rows, class_spreads(rows, keep_constant=True), request.engine, request.rng)
    if request.population is None:
        return windows
    return narrowed_gaussians(windows, rows, request.population.growth(rows))
