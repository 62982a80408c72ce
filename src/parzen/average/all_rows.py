"""A kernel average's held-out answers and widths, against a sample and the rest of the rows. Their sums add up."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, cast

import numpy as np

from parzen.average.experts import ClassAverage, KernelAverage
from parzen.average.search import Objective, Parameters, continued, learn
from parzen.bandwidth.narrowing import narrowing_of
from parzen.engine import Engine, Floats, Gradient, Indices, Mixture, Moments
from parzen.model.context import FitContext
from parzen.model.interface import Expert, HeldOut
from parzen.model.parts import Parts, added
from parzen.model.rest import Part
from parzen.model.stack import merged_parts
from parzen.model.sums import LogSums, Means, normalised
from parzen.model.training import Training
from parzen.model.windows import Windows

_MOST_QUERIES = 6000


class _Kernel(NamedTuple):
    """What a search changes in a mixture."""

    scales: Floats
    sharpness: Floats
    offsets: Floats


@dataclass(frozen=True, eq=False)
class _AllRows:
    """It stands in for the engine, and adds the rest's sums to those of the sample's mixture."""

    engine: Engine
    mixtures: Parts

    @classmethod
    def of(cls, engine: Engine, average: KernelAverage, training: Training) -> Self:
        assert training.rest is not None
        return cls(engine, training.rest.parts.map(_mixture, average))

    def log_sums(self, mixture: Mixture, queries: Floats, leave_out: Indices) -> Floats:
        return self._whole(merged_parts, _log_sums, mixture, queries, leave_out).log_sums

    def moments(self, mixture: Mixture, queries: Floats, leading: int, leave_out: Indices) -> Moments:
        log_sums, means = self._whole(merged_parts, _means, mixture, queries, leading, leave_out)
        return Moments(log_sums[:, 0], means)

    def gradient(self, mixture: Mixture, queries: Floats, log_sums: Floats, *factors: Any) -> Gradient:
        return self._whole(added, _gradient, mixture, queries, log_sums, *factors)

    def _whole(self, merge: Any, work: Any, mixture: Mixture, *arguments: Any) -> Any:
        kernel = _Kernel(mixture.scales, mixture.sharpness, mixture.offsets)
        of_rest = self.mixtures.merged(merge, _under_kernel, kernel, work, self.mixtures.engine, *arguments)
        return merge(work(mixture, self.engine, *arguments), of_rest)


def _mixture(part: Part, average: KernelAverage) -> Mixture:
    return replace(average.windows.mixture(part.rows, average.values(part.rows)), ids=part.ids)


def _under_kernel(mixture: Mixture, kernel: _Kernel, work: Any, *arguments: Any) -> Any:
    return work(replace(mixture, **kernel._asdict()), *arguments)


def _log_sums(mixture: Mixture, engine: Engine, *arguments: Any) -> LogSums:
    return LogSums(engine.log_sums(mixture, *arguments))


def _means(mixture: Mixture, engine: Engine, *arguments: Any) -> Means:
    log_sums, means = engine.moments(mixture, *arguments)
    return Means(log_sums[:, None], means)


def _gradient(mixture: Mixture, engine: Engine, *arguments: Any) -> Gradient:
    return engine.gradient(mixture, *arguments)


def learned_on_all(
    objective_of: Callable[[Training, FitContext], Objective], training: Training, context: FitContext
) -> tuple[Windows, float]:
    """The windows and the contrast. With a rest, the search starts on the most rows that are in one place.

    It goes on against all rows, first narrowed as theory has it. If the sample's queries are fewer than those that
    weighed the coordinates, they leave those weights alone.
    """
    objective = objective_of(training, context)
    if training.n_elsewhere:
        found = training.searched_elsewhere(partial(_learned_there, objective_of), context.rng)
    else:
        found = learn(objective, context.rng)
    if training.rest is not None:
        growth = context.growth * len(training.counts) / (training.n_elsewhere or len(training.counts))
        narrowing = narrowing_of(objective.windows(found), training.rows, max(growth, 1))
        found = found._replace(log_scale=found.log_scale + np.log(narrowing))
        found = _against_all_rows(objective, found, training, context)
    return objective.windows(found), float(np.exp(found.log_contrast))


def _learned_there(
    objective_of: Callable[[Training, FitContext], Objective], training: Training, _: Floats, context: FitContext
) -> Parameters:
    return learn(objective_of(training, context), context.rng)


def _against_all_rows(objective: Objective, found: Parameters, training: Training, context: FitContext) -> Parameters:
    """The objective takes its priors from the sample, which has more than its share of a rare class."""
    holdout = objective.holdout
    holdout = replace(holdout, counts=holdout.counts / training.boosts[holdout.labels])
    average = replace(objective.base, windows=objective.windows(found))
    engine = cast(Engine, _AllRows.of(context.engine, average, training))
    objective = replace(objective, engine=engine, holdout=holdout.fewer(_MOST_QUERIES, context.rng))

    def offsets_for_priors(at: Parameters) -> Floats:
        return (1 - np.exp(-at.log_contrast)) * np.log(training.boosts)

    start = found._replace(offsets=found.offsets + offsets_for_priors(found))
    best = continued(objective, start, with_weights=not training.n_elsewhere)
    return best._replace(offsets=best.offsets - offsets_for_priors(best))


def held_out_of(expert: Expert, training: Training, engine: Engine) -> HeldOut:
    """For the holdout's queries, against every row. Where there is a rest, the expert must be a kernel average."""
    if training.rest is None:
        return expert.held_out(engine, training.holdout)
    assert isinstance(expert, KernelAverage)
    held_out = expert.held_out(cast(Engine, _AllRows.of(engine, expert, training)), training.holdout)
    if isinstance(expert, ClassAverage):  # its contrast was about the sample's priors
        log_factors = (expert.contrast - 1) * np.log(training.boosts)
        return held_out._replace(answers=normalised(held_out.answers + log_factors))
    return held_out
