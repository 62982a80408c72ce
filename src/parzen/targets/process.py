"""The exact process as an expert on targets."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parzen.checks import require
from parzen.engine import Engine, Floats, Indices
from parzen.model.interface import Candidate, Expert, HeldOut, Influence, Nothing, Sizes
from parzen.model.training import Training
from parzen.network.expert import shared_among_rows, with_others_at_point
from parzen.network.process import Process, fit_process
from parzen.tables.rows import Rows, check_range
from parzen.targets.warp import Warp, means_of, on_scale, smeared
from parzen.validation.holdout import Holdout
from parzen.validation.observations import Observations


@dataclass(frozen=True, eq=False)
class TargetProcess(Expert):
    process: Process
    observations: Observations
    warps: tuple[Warp, ...]  # one for each target
    limits: Floats  # (2, targets): how far a trend is followed
    usual_variance: float = 1.0  # of a held-out row, with the noise, in units of the noise's

    def check_sizes(self, sizes: Sizes) -> None:
        require(
            len(self.warps) == sizes.outputs == self.process.targets.shape[1], "the scales do not match the targets"
        )
        require(self.observations.counts.shape == self.process.counts.shape, "the process does not match its rows")
        require(not sizes.given or len(self.observations.point_of_given) <= sizes.given, "the process's rows are gone")
        require(self.usual_variance >= 1, "a variance is not valid")
        check_range(self.limits, sizes.outputs)
        self.process.features.check_columns(sizes.columns)

    @property
    def follows_trends(self) -> bool:
        return True

    @property
    def values_per_query(self) -> int:
        return self.process.values_per_query

    def partial(self, engine: Engine, shard: Rows, queries: Floats, leave_out: Indices | None = None) -> Nothing:
        return Nothing()

    def finish(self, engine: Engine, whole: Nothing, queries: Floats, totals: Floats) -> Floats:
        return self.answers(self.process.outputs(queries))

    def answers(self, outputs: Floats) -> Floats:
        return means_of(self.warps, outputs).clip(*self.limits)

    def widths(self, rows: Rows) -> Floats:
        return self.process.widths()[None, : rows.schema.plain.width]

    def relative_variances(self, queries: Floats) -> Floats:
        variances = self.process.moments(queries)[1] / self.process.covariance.noise
        return (1 + variances) / self.usual_variance

    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        outputs, leverage, variances = self.held_out_outputs(holdout)
        return HeldOut(self.answers(outputs), leverage, variances / self.usual_variance)

    def held_out_outputs(self, holdout: Holdout) -> HeldOut:
        process = self.process
        points = self.observations.of_rows(holdout.rows)[holdout.queries]
        without_point = process.left_out(points)
        left_out, leverage = with_others_at_point(
            without_point, process.targets[points], process.counts[points], holdout
        )
        return HeldOut(left_out.means, leverage, 1 + left_out.variances)

    def influence(self, engine: Engine, rows: Rows, queries: Floats, whole: Any, factors: Floats) -> Influence:
        return shared_among_rows(self.process.point_weights(queries), self.observations, rows, factors)

    def influence_size(self, rows: Rows) -> int:
        return len(rows.merged_into)


def fit_target_process(training: Training, warps: tuple[Warp, ...], limits: Floats) -> Candidate:
    holdout = training.holdout
    process = fit_process(training.variables, *on_scale(training, warps))
    expert = TargetProcess(process, training.observations, warps, limits)
    outputs, leverage, variances = expert.held_out_outputs(holdout)
    usual_variance = float(np.exp(np.average(np.log(variances), weights=holdout.counts)))
    expert = replace(expert, warps=smeared(warps, outputs, holdout), usual_variance=usual_variance)
    return Candidate(expert, HeldOut(expert.answers(outputs), leverage, variances / usual_variance))
