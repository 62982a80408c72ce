"""The experts that sum a kernel over the training rows: for classes, for targets and for a density."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from parzen.checks import require, require_shape
from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.engine.mixture import log_kernel
from parzen.experts.coordinates import Scaling
from parzen.experts.interface import ClassExpert, Expert, HeldOut, Influence, Sizes
from parzen.experts.kernel_shares import KernelShares
from parzen.experts.row_weights import RowWeights
from parzen.experts.sums import LogSums, Means, held_out_log_sums, held_out_means, normalised, own_shares, shares_of
from parzen.experts.windows import Windows
from parzen.memo import once_per_pair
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
        return KernelShares.of(engine, self.windows, rows, queries, whole.log_sums, log_shares)

    def _log_class_shares(self, log_sums: Floats, rows: Rows) -> Floats:
        return np.zeros_like(log_sums)

    def kernel_sums(self, rows: Rows) -> list[tuple[Windows, Mixture]]:
        return [(self.windows, self.mixture(rows))]

    def widths(self, rows: Rows) -> Floats:
        return self.windows.widths(rows)

    @property
    def partial_size(self) -> int:
        return self.windows.n_classes

    def bytes_derived_from(self, shard: Rows) -> int:
        coordinates, no_points = self.windows.coordinates, shard.points[:0]
        is_copied = coordinates(no_points) is not no_points
        return len(shard.points) * coordinates.width * (4 + 8 * is_copied)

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
        return normalised(log_joints(whole.log_sums, totals / totals.sum(), self.contrast))

    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        log_sums, _ = held_out_log_sums(engine, self.mixture(holdout.rows), holdout)
        answers = self.finish(engine, LogSums(log_sums), holdout.points, holdout.rows.totals)
        return HeldOut(answers, np.zeros(len(answers)))

    def _log_class_shares(self, log_sums: Floats, rows: Rows) -> Floats:
        return normalised(log_joints(log_sums, rows.priors, self.contrast))

    def with_classes(self, places: Indices, n_classes: int, priors: Floats) -> Self:
        return replace(self, windows=self.windows.with_classes(places, n_classes, priors))


def log_joints(log_sums: Floats, priors: Floats, contrast: float) -> Floats:
    """log(prior (sum / prior)^contrast), which is the log posterior up to a constant in each row."""
    return contrast * log_sums + (1 - contrast) * np.log(np.where(priors > 0, priors, 1))


@dataclass(frozen=True, eq=False)
class DensityAverage(KernelAverage):
    """The weighted mean of normalised kernels."""

    def finish(self, engine: Engine, whole: LogSums, queries: Floats, totals: Floats) -> Floats:
        return whole.log_sums - np.log(totals.sum())

    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        log_sums, _ = held_out_log_sums(engine, self.mixture(holdout.rows), holdout)
        return HeldOut(log_sums - np.log(holdout.staying)[:, None], np.zeros(len(log_sums)))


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
        mixture, scales = self.mixture(rows), self.windows.scales[0]
        centres, queries = mixture.centres * scales, self.windows.coordinates(queries) * scales
        log_kernels = mixture.sharpness * log_kernel(cdist(queries, centres, "sqeuclidean"), mixture.kernel)
        shares, levers = shares_of(log_kernels + np.log(rows.weights)), _levers(whole.means, self.ridge)[:, :, 0]
        heights = levers @ centres[:, : self.leading].T
        shares *= 1 - heights + (shares * heights).sum(axis=1, keepdims=True)
        given = rows.merged_into
        return RowWeights.of(rows, shares[:, given] * (rows.given_weights / rows.weights[given]), factors)

    def influence_size(self, rows: Rows) -> int:
        return len(rows.merged_into) if self.leading else 0

    @property
    def partial_size(self) -> int:
        return 1 + (1 + self.leading) * (1 + self.leading + len(self.scaling.centre))


def local_plane(means: Floats, ridge: float) -> Floats:
    """mean(y) - lever . cov(d, y), for offsets d from the query with mean m.

    That is the kernel-weighted least-squares plane's value at the query, and without slopes the weighted mean.
    The further the query is from the weighted rows, the flatter the plane, so extrapolation stays bounded.
    """
    leading = means.shape[1] - 1
    offset, target = means[:, 0, 1 : 1 + leading], means[:, 0, 1 + leading :]
    if not leading:
        return target
    covariances = means[:, 1:, 1 + leading :] - offset[:, :, None] * target[:, None]
    return target - (_levers(means, ridge) * covariances).sum(axis=1)


def _levers(means: Floats, ridge: float) -> Floats:
    """(cov(d) + (ridge + |m|^2 / 1000) I)^-1 m, as columns."""
    leading = means.shape[1] - 1
    offset = means[:, 1:, :1]
    penalty = ridge + 1e-3 * (offset**2).sum(axis=1, keepdims=True)
    covariance = means[:, 1:, 1 : 1 + leading] - offset * means[:, :1, 1 : 1 + leading]
    return np.linalg.solve(covariance + penalty * np.eye(leading), offset)
