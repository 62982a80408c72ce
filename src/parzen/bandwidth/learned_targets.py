"""The widths and local plane of a regressor's kernel average, by leave-one-out squared error."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from parzen.bandwidth.learned import Loss, Objective, learn
from parzen.engine import Engine, Floats, Mixture
from parzen.experts.averages import TargetAverage
from parzen.experts.sums import held_out_means, own_shares
from parzen.validation.holdout import Holdout

_MOST_SLOPES = 12  # each pair of rows costs their square
_WIDENING = 0.5  # in logs: a plane bears wider kernels than a mean
_RIDGE = 0.1


@dataclass(frozen=True)
class SquaredError(Objective):
    """`_log_error` of (mean - target)^2 + scatter (1 + leverage)^2.

    A point's own scatter costs more, the more the prediction leans on that point.
    """

    base: TargetAverage

    def loss(self, mixture: Mixture, contrast: float) -> Loss:
        holdout = self.holdout
        (log_sums, means), elsewhere = held_out_means(self.engine, mixture, holdout)
        scatter, predictions = _scaled_scatter(holdout, self.base), means[:, 0, 1:]
        residuals = predictions - mixture.values[holdout.queries]
        leverage = own_shares(log_sums, mixture, holdout)[:, None]
        squares = residuals**2 + scatter * (1 + leverage) ** 2
        factors = holdout.counts[:, None] / _mean_error(squares, holdout) / squares.shape[1]
        by_log_sum = -(factors * scatter * (1 + leverage) * leverage).sum(axis=1, keepdims=True)
        by_mean = factors * residuals
        by_class = by_log_sum - (by_mean * predictions).sum(axis=1, keepdims=True)
        queries = mixture.centres[holdout.queries]
        return Loss(_log_error(squares, holdout), queries, log_sums, elsewhere, by_log_sum, by_class, by_mean)


def learned_average(
    start: TargetAverage, holdout: Holdout, engine: Engine, rng: np.random.Generator, advance: Callable[[], None]
) -> TargetAverage:
    """The widths are learned for the weighted mean, and the plane is added afterwards."""
    objective = SquaredError(engine, start, holdout, advance)
    mean = replace(start, windows=objective.windows(learn(objective, rng)))
    mean = _weightiest_first(mean, holdout)
    windows = replace(mean.windows, sharpness=np.exp([-_WIDENING]))
    return replace(mean, windows=windows, leading=min(_MOST_SLOPES, windows.coordinates.width), ridge=_RIDGE)


def _scaled_scatter(holdout: Holdout, average: TargetAverage) -> Floats:
    return holdout.scatter / average.scaling.spread / average.scaling.spread  # the square could overflow


def _log_error(squares: Floats, holdout: Holdout) -> float:
    """n/2 log(mean square), which is a Gaussian's negative log likelihood up to a constant."""
    return holdout.counts.sum() * np.log(_mean_error(squares, holdout)) / 2


def _mean_error(squares: Floats, holdout: Holdout) -> float:
    return holdout.counts @ squares.mean(axis=1) / holdout.counts.sum() + 1e-10


def _weightiest_first(average: TargetAverage, holdout: Holdout) -> TargetAverage:
    windows = average.windows
    order = np.argsort(-windows.scales[0] * windows.coordinates(holdout.points).std(axis=0), kind="stable")
    ordered = replace(windows, coordinates=windows.coordinates.keeping(order), scales=windows.scales[:, order])
    return replace(average, windows=ordered)
