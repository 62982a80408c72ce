"""One target as a Gaussian process, for choosing what to measure next.

It is on the target's own scale: near an optimum, a root or a logarithm would make a smooth response sharp.
"""

from dataclasses import dataclass, replace
from typing import Self

from parzen.engine import Engine, Floats
from parzen.model.training import Training
from parzen.network.process import Process, fit_process
from parzen.targets.stack import TargetStack
from parzen.targets.warp import Warp, linear_warps, on_scale

_MOST_POINTS = 200


@dataclass(frozen=True, eq=False)
class Surrogate:
    stack: TargetStack
    engine: Engine
    target: int
    warp: Warp  # to standard scores
    process: Process
    is_on_a_sample: bool  # then the stack, which has all the rows, gives the means

    @classmethod
    def of(cls, stack: TargetStack, engine: Engine, target: int) -> Self:
        rows = stack.rows
        is_left_out = stack.rng().permutation(len(rows.points)) >= _MOST_POINTS
        sample = replace(rows, given_targets=rows.given_targets[:, [target]]).without(is_left_out)
        training = Training.as_stored(sample, engine, stack.rng())
        warps = linear_warps(sample)
        means, scatter = on_scale(training, warps)
        process = fit_process(training.variables.without_level_means(), means, scatter)
        return cls(stack, engine, target, warps[0], process, bool(is_left_out.any()))

    @property
    def noise(self) -> float:
        return self.process.covariance.noise

    @property
    def values_per_query(self) -> int:
        return self.stack.values_per_query + self.process.values_per_query

    def moments(self, points: Floats) -> tuple[Floats, Floats]:
        """Means and variances."""
        outputs, variances = self.process.moments(points)
        if not self.is_on_a_sample:
            return outputs[:, 0], variances
        return self.warp(self.stack.answers(self.engine, points)[:, self.target]), variances

    def after_measuring(self, points: Floats) -> Self:
        """As if each came out as predicted, which lowers the variances near them and moves no mean."""
        return replace(self, process=self.process.believing(points))
