"""The network as an expert on targets."""

from dataclasses import dataclass, replace

from parzen.checks import require
from parzen.engine import Floats
from parzen.model.context import FitContext
from parzen.model.interface import Candidate, HeldOut, Sizes
from parzen.model.training import Training
from parzen.network.boxes import Boxes
from parzen.network.expert import NetworkExpert
from parzen.network.fit import least_squares_network
from parzen.network.placing import Kernels
from parzen.tables.rows import Rows, check_range
from parzen.targets.warp import Warp, means_of, on_scale, smeared, warped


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
        return means_of(self.warps, outputs).clip(*self.limits)


def fit_target_network(
    training: Training, warps: tuple[Warp, ...], boxes: Boxes, kernels: Kernels, limits: Floats, context: FitContext
) -> Candidate:
    means, scatter = on_scale(training, warps)
    network, posterior = least_squares_network(training, means, scatter, boxes, kernels, context.engine)
    expert = TargetNetwork(network, warps, limits)
    outputs, leverage, _ = expert.held_out_outputs(posterior, training.holdout)
    expert = replace(expert, warps=smeared(warps, outputs, training.holdout))
    return Candidate(expert, HeldOut(expert.answers(outputs), leverage))
