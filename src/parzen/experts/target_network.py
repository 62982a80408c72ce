"""The network as an expert on targets."""

from dataclasses import dataclass

import numpy as np

from parzen.checks import require
from parzen.engine import Floats
from parzen.experts.interface import Sizes
from parzen.experts.network_expert import NetworkExpert
from parzen.experts.warp import Warp, warped
from parzen.tables.rows import Rows, check_range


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
