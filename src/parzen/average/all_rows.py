"""A kernel average's held-out answers and widths, against a sample and the rest of the rows. Their sums add up."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, cast

import numpy as np

from parzen.average.experts import ClassAverage, KernelAverage
from parzen.average.search import Objective, Parameters, continued
from parzen.bandwidth.narrowing import narrowing_of
from parzen.engine import Engine, Floats, Gradient, Indices, Mixture, Moments
from parzen.model.context import FitContext
from parzen.model.interface import Expert, HeldOut
from parzen.model.rest import Part, Parts, added
from parzen.model.stack import merged_parts
from parzen.model.sums import LogSums, Means, normalised
from parzen.model.training import Training

_MOST_QUERIES = 6000
_ROUNDS = 2  # better scales make for better neighbourhoods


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


def for_all_rows(objective: Objective, found: Parameters, training: Training, context: FitContext) -> Parameters:
    """The search goes on from the sample's result, first narrowed as theory has it. Without a rest, that stands.

    A sample has more than its share of a rare class. Meanwhile the sums are scaled to those shares, like the queries.
    """
    if training.rest is None:
        return found
    narrowing = narrowing_of(objective.windows(found), training.rows, context.growth)
    log_boosts = np.log(training.boosts)
    found = found._replace(log_scale=found.log_scale + np.log(narrowing), offsets=found.offsets + log_boosts)
    holdout = objective.holdout.fewer(_MOST_QUERIES, context.rng)
    for _ in range(_ROUNDS):
        average = replace(objective.base, windows=objective.windows(found))
        engine = cast(Engine, _AllRows.of(context.engine, average, training))
        found = continued(replace(objective, engine=engine, holdout=holdout), found)
    return found._replace(offsets=found.offsets - log_boosts)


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
