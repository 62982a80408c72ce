"""The experts that sum a kernel over the training rows: for classes and for targets."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from parzen.average.influence import KernelShares, NearWeights
from parzen.average.planes import levers, local_plane
from parzen.checks import require, require_shape
from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.memo import once_per_pair
from parzen.model.coordinates import Scaling
from parzen.model.interface import ClassExpert, Expert, HeldOut, Influence, Sizes
from parzen.model.sums import LogSums, Means, held_out_log_sums, held_out_means, normalised, own_shares
from parzen.model.windows import Windows
from parzen.tables import statistics
from parzen.tables.rows import Rows, check_range
from parzen.validation.holdout import Holdout


@dataclass(frozen=True, eq=False)
class KernelAverage(Expert):
    windows: Windows

    def mixture(self, rows: Rows) -> Mixture:
        """Kept while both live, so that back ends pack it once."""
        return _mixture(self, rows)

    def values(self, rows: Rows) -> Floats | None:
        """What the kernels average."""
        return None

    def partial(self, engine: Engine, shard: Rows, queries: Floats, leave_out: Indices | None = None) -> Any:
        return LogSums(engine.log_sums(self.mixture(shard), self.windows.coordinates(queries), leave_out))

    def influence(self, engine: Engine, rows: Rows, queries: Floats, whole: Any, factors: Floats) -> Influence:
        with np.errstate(divide="ignore"):
            log_shares = np.log(factors) + self._log_class_shares(whole.log_sums, rows)
        if self.windows.is_bounded_on(len(rows.points)):
            return self._near_weights(engine, rows, queries, np.exp(log_shares), np.empty((len(queries), 0)))
        return KernelShares.of(engine, self.windows, rows, queries, whole.log_sums, log_shares)

    def influence_size(self, rows: Rows) -> int:
        return self._near_size(rows) if self.windows.is_bounded_on(len(rows.points)) else 0

    def _near_size(self, rows: Rows) -> int:
        return self.windows.n_met(len(rows.points)) * 12

    def _near_weights(self, engine: Engine, rows: Rows, queries: Floats, factors: Floats, tilts: Floats) -> Influence:
        return NearWeights.of(engine, self.mixture(rows), rows, self.windows.coordinates(queries), factors, tilts)

    def _log_class_shares(self, log_sums: Floats, rows: Rows) -> Floats:
        return np.zeros_like(log_sums)

    def kernel_sums(self, rows: Rows) -> list[tuple[Windows, Mixture]]:
        if self.windows.coordinates.layers is not None:  # they pull the rows that they saw closer than a new one
            return []
        return [(self.windows, self.mixture(rows))]

    def widths(self, rows: Rows) -> Floats:
        return self.windows.widths(rows)

    @property
    def partial_size(self) -> int:
        return self.windows.n_classes

    @property
    def values_per_query(self) -> int:
        return super().values_per_query + self.windows.coordinates.values_per_query

    def bytes_derived_from(self, shard: Rows) -> int:
        coordinates = self.windows.coordinates
        no_points = shard.points[:0]
        is_copied = coordinates(no_points) is not no_points
        bytes_per_value = 4 + 8 if is_copied else 4  # the engine's float32, and any float64 copy
        return len(shard.points) * coordinates.width * bytes_per_value

    def check_sizes(self, sizes: Sizes) -> None:
        self.windows.coordinates.encoding.check_columns(sizes.columns)
        require(self.windows.n_classes == sizes.classes, "the windows do not match the classes")


@once_per_pair
def _mixture(average: KernelAverage, rows: Rows) -> Mixture:
    return average.windows.mixture(rows, average.values(rows))


@dataclass(frozen=True, eq=False)
class ClassAverage(KernelAverage, ClassExpert):
    """Bayes' rule on each class's kernel sum: the probabilistic neural network."""

    contrast: float = 1.0

    def check(self) -> None:
        require(self.contrast > 0, "a contrast is not positive")

    def finish(self, engine: Engine, whole: LogSums, queries: Floats, totals: Floats) -> Floats:
        return normalised(log_joints(whole.log_sums, totals, self.contrast))

    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        log_sums, _ = held_out_log_sums(engine, self.mixture(holdout.rows), holdout)
        answers = self.finish(engine, LogSums(log_sums), holdout.points, holdout.rows.totals)
        return HeldOut(answers, np.zeros(len(answers)))

    def _log_class_shares(self, log_sums: Floats, rows: Rows) -> Floats:
        return normalised(log_joints(log_sums, rows.priors, self.contrast))

    def with_classes(self, places: Indices, n_classes: int, priors: Floats) -> Self:
        return replace(self, windows=self.windows.with_classes(places, n_classes, priors))


def log_joints(log_sums: Floats, priors: Floats, contrast: float) -> Floats:
    """log(prior (sum / prior)^contrast), which is the log posterior up to a constant in each row.

    So the priors need not add up to 1.
    """
    log_priors = np.log(np.where(priors == 0, 1.0, priors))
    return contrast * log_sums + (1 - contrast) * log_priors


@dataclass(frozen=True, eq=False)
class TargetAverage(KernelAverage):
    """The kernel-weighted mean of the targets, or a kernel-weighted plane through them."""

    scaling: Scaling  # of the targets, so that float32 keeps their differences
    leading: int = 0  # the first coordinates, on which a slope is fitted
    ridge: float = 0.0  # the penalty on those slopes
    limits: Floats | None = None  # (2, targets): they hold a wild target that came after the fit

    @classmethod
    def of(cls, windows: Windows, rows: Rows) -> Self:
        """The targets are standardised about their medians, which one wild target cannot move."""
        centre = np.array([statistics.quantiles(target, rows.weights, 0.5) for target in rows.targets.T])
        spread = np.maximum(statistics.std(rows.targets, rows.weights), 1e-12 * np.ptp(rows.targets, axis=0))
        return cls(windows, Scaling(centre, np.where(spread > 0, spread, 1.0)))

    def check(self) -> None:
        require(0 <= self.leading <= self.windows.coordinates.width, "the slopes do not match the coordinates")
        require(self.ridge > 0 or not self.leading, "a ridge is not positive")
        require(self.scaling.spread > 0, "a target's spread is not positive")

    def check_sizes(self, sizes: Sizes) -> None:
        super().check_sizes(sizes)
        require_shape((sizes.outputs,), "the targets' scaling", *self.scaling)
        if self.limits is not None:
            check_range(self.limits, sizes.outputs)

    def values(self, rows: Rows) -> Floats:
        targets = rows.targets if self.limits is None else rows.targets.clip(*self.limits)
        return (targets - self.scaling.centre) / self.scaling.spread

    def partial(self, engine: Engine, shard: Rows, queries: Floats, leave_out: Indices | None = None) -> Means:
        coordinates = self.windows.coordinates(queries)
        log_sums, means = engine.moments(self.mixture(shard), coordinates, self.leading, leave_out)
        return Means(log_sums[:, None], means)

    def finish(self, engine: Engine, whole: Means, queries: Floats, totals: Floats) -> Floats:
        return self.scaling.centre + self.scaling.spread * local_plane(whole.means, self.ridge)

    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        mixture = self.mixture(holdout.rows)
        whole, _ = held_out_means(engine, mixture, holdout, self.leading)
        answers = self.finish(engine, whole, holdout.points, holdout.rows.totals)
        return HeldOut(answers, own_shares(whole.log_sums, mixture, holdout))

    def influence(self, engine: Engine, rows: Rows, queries: Floats, whole: Means, factors: Floats) -> Influence:
        """A row's share of the kernel weight, times 1 - lever . (its offset - the mean offset)."""
        if not self.leading:
            return super().influence(engine, rows, queries, whole, factors)
        return self._near_weights(engine, rows, queries, factors, levers(whole.means, self.ridge))

    def influence_size(self, rows: Rows) -> int:
        return self._near_size(rows) if self.leading else super().influence_size(rows)

    @property
    def partial_size(self) -> int:
        return 1 + (1 + self.leading) * (1 + self.leading + len(self.scaling.centre))
