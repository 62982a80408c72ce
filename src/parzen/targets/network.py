"""The network as an expert on targets."""

from dataclasses import dataclass, replace

import numpy as np

from parzen.checks import require
from parzen.engine import Floats
from parzen.model.context import FitContext
from parzen.model.interface import Candidate, HeldOut, Sizes
from parzen.model.training import Training
from parzen.network.expert import NetworkExpert
from parzen.network.fit import least_squares_network
from parzen.network.placing import Kernels
from parzen.tables.rows import Rows, check_range
from parzen.targets.warp import Warp, warped


@dataclass(frozen=True, eq=False)
class TargetNetwork(NetworkExpert):
    warps: tuple[Warp, ...]  # one for each target
    limits: Floats  # (2, targets): how far a trend is followed

    def check_sizes(self, sizes: Sizes) -> None:
        require(len(self.warps) == sizes.outputs, "the scales do not match the targets")
        check_range(self.limits, sizes.outputs)
        self.network.check_sizes(sizes, sizes.outputs)

    @property
    def follows_trends(self) -> bool:
        return True

    @property
    def values_per_query(self) -> int:
        return super().values_per_query + 3 * len(self.warps[0].residuals)

    def targets(self, rows: Rows) -> Floats:
        return self.network.observations.means(rows, warped(self.warps, rows.given_targets))

    def answers(self, outputs: Floats) -> Floats:
        means = [warp.mean(each) for warp, each in zip(self.warps, outputs.T, strict=True)]
        return np.column_stack(means).clip(*self.limits)


def fit_target_network(
    training: Training, warps: tuple[Warp, ...], kernels: Kernels, limits: Floats, context: FitContext
) -> Candidate:
    rows = training.rows
    observations = training.observations
    holdout = training.holdout
    on_scale = warped(warps, rows.given_targets)
    means = observations.means(rows, on_scale)
    variances = observations.means(rows, on_scale**2) - means**2
    scatter = training.scatter(variances.sum(axis=1), len(warps))
    network, posterior = least_squares_network(training, means, scatter, kernels, context.engine)

    expert = TargetNetwork(network, warps, limits)
    outputs, leverage = expert.held_out_outputs(posterior, holdout)
    smeared = []
    for warp, held_out, targets in zip(warps, outputs.T, holdout.targets.T, strict=True):
        smeared.append(warp.smeared(held_out, targets, holdout.counts))
    expert = replace(expert, warps=tuple(smeared))
    return Candidate(expert, HeldOut(expert.answers(outputs), leverage))
