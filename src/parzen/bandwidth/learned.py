"""Learns a view's parameters by leave-one-out, whatever the loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from parzen.bandwidth.optimise import minimise
from parzen.engine import Engine, Floats, Mixture
from parzen.kernels.sums import Sums, held_out_sums, log_peaks
from parzen.kernels.view import View
from parzen.tables.holdout import Holdout

QUERIES = 2000
_EVALUATIONS, _MOST_EVALUATIONS_ON_ALL_ROWS = 20, 8
_SHARPER_STARTS = (1.0, 2.0, 3.0, 4.5)
STEPS = _EVALUATIONS + len(_SHARPER_STARTS) + _MOST_EVALUATIONS_ON_ALL_ROWS
"""About how often learning one view reports progress."""

# For the log scale, the log weights, the log sharpness, the offsets and the log contrast.
_PENALTIES = (0.3, 4.0, 5.0, 0.2, 2.0)
_STEPS = (1.0, 3.0, 1.0, 5.0, 1.0)
_LOWER = (-12.0, -6.0, -4.0, -200.0, 0.0)  # a falling contrast would fade the weights' gradient
_UPPER = (12.0, 6.0, 4.0, 200.0, 2.0)
_KNEE = 0.5  # a weight's penalty turns from square to linear here, so a useless column can be switched off


class Loss(NamedTuple):
    """A sum over the queries, and its derivatives."""

    value: float
    by_log_sum: Floats  # (queries, classes), with the weighted means held still
    by_mean: Floats  # (queries, targets)
    by_log_contrast: float = 0.0


@dataclass(frozen=True)
class Objective:
    """The penalised mean loss of a view, as a function of one vector that changes `base`:

    a log scale, a log weight for each coordinate, for each class a log sharpness and an offset, and a log contrast.
    """

    engine: Engine
    base: View
    holdout: Holdout
    loss: Callable[[Sums, Mixture, Holdout, View], Loss]
    advance: Callable[[], None] = lambda: None
    flattery: Floats | None = None  # (classes, width): taken off each query, see `coordinates.whitened`

    @property
    def _sizes(self) -> list[int]:
        return [1, self.base.transform.width, len(self.base.offsets), len(self.base.offsets), 1]

    def joined(self, *values: float) -> Floats:
        """The vector with one value for each of the five kinds; those left off are zero."""
        return np.repeat(np.pad(np.array(values, float), (0, 5 - len(values))), self._sizes)

    def view(self, parameters: Floats) -> View:
        scale, weights, sharpness, offsets, contrast = np.split(parameters, np.cumsum(self._sizes[:-1]))
        scales, contrast = self.base.scales * np.exp(scale + weights), np.exp(contrast).item()
        return replace(self.base, scales=scales, sharpness=np.exp(sharpness), offsets=offsets, contrast=contrast)

    def sums(self, view: View) -> tuple[Mixture, Floats, Sums, Sums]:
        """The view's mixture, the queries, and what `held_out_sums` gives for them."""
        holdout, changes = (self.holdout, {"scales": view.scales, "sharpness": view.sharpness, "offsets": view.offsets})
        mixture = replace(self.base.mixture(holdout.rows), **changes)  # type: ignore[arg-type]
        queries = mixture.centres[holdout.queries]
        if self.flattery is not None:
            queries -= self.flattery[holdout.labels]
        return mixture, queries, *held_out_sums(self.engine, mixture, holdout, queries=queries)

    def __call__(self, parameters: Floats, with_gradient: bool = True) -> tuple[float, Floats]:
        mixture, queries, whole, outside = self.sums(view := self.view(parameters))
        loss = self.loss(whole, mixture, self.holdout, view)
        penalty, gradient = self._penalty(parameters)
        if with_gradient:
            gradient += self._chain_rule(mixture, queries, whole, outside, loss)
        self.advance()
        return (loss.value + penalty) / self.holdout.counts.sum(), gradient / self.holdout.counts.sum()

    def _penalty(self, parameters: Floats) -> tuple[float, Floats]:
        strengths = self.joined(*_PENALTIES)
        softening = np.hypot(1, parameters * self.joined(0, 1 / _KNEE))
        return strengths @ (2 * parameters**2 / (1 + softening)), 2 * strengths * parameters / softening

    def _chain_rule(self, mixture: Mixture, queries: Floats, whole: Sums, outside: Sums, loss: Loss) -> Floats:
        with np.errstate(invalid="ignore"):
            from_outside = np.nan_to_num(np.exp(outside.log_sums - whole.log_sums))
        by_group, by_value = loss.by_log_sum.copy(), None
        if whole.means.size:
            by_group[:, 0] -= (loss.by_mean * whole.means[:, 0, 1:]).sum(axis=1)
            by_value = loss.by_mean * from_outside
        else:  # most queries are sure about most classes, and those sums need no second pass
            by_group[np.abs(by_group) < 1e-3 * self.holdout.counts[:, None]] = 0
        found = self.engine.gradient(
            mixture, queries, outside.log_sums, by_group * from_outside, by_value, self.holdout.skip
        )
        in_cell = (loss.by_log_sum * (1 - from_outside)).sum(axis=0) * (log_peaks(mixture) - mixture.offsets)
        return np.r_[
            found.log_scales.sum(),
            found.log_scales,
            found.log_sharpness + in_cell,
            loss.by_log_sum.sum(axis=0),
            loss.by_log_contrast,
        ]


def learn(objective: Objective) -> View:
    """Optimise on the holdout's queries against each other, then briefly against all rows."""
    on_sample = replace(objective, holdout=objective.holdout.alone())
    several_classes = len(objective.base.offsets) > 1
    steps = objective.joined(*_STEPS) * objective.joined(1, 1, *[several_classes] * 3)
    optimise = partial(minimise, steps=steps, lower=objective.joined(*_LOWER), upper=objective.joined(*_UPPER))
    # Wide kernels give a gradient for every column, where narrow ones are stuck on the nearest row.
    loss, best = optimise(on_sample, objective.joined(), _EVALUATIONS)
    # But a fine pattern, such as a chessboard, looks flat to them.
    starts = [objective.joined(scale) for scale in _SHARPER_STARTS]
    losses = [on_sample(start, with_gradient=False)[0] for start in starts]
    if min(losses) < loss:
        _, best = optimise(on_sample, starts[np.argmin(losses)], _EVALUATIONS)
    if on_sample.holdout is not objective.holdout:
        growth = len(objective.holdout.rows.points) / QUERIES
        best[0] = min(best[0] + np.log(growth) / 8, _UPPER[0])  # more rows afford narrower kernels
        _, best = optimise(objective, best, min(3 + int(growth / 4), _MOST_EVALUATIONS_ON_ALL_ROWS))
    return objective.view(best)


def mixed(views: list[View], loss_of_mix: Callable[[float], float]) -> tuple[View, ...]:
    """Two views with the shares that give the least summed loss, drawn towards halves."""
    share = min(np.linspace(0.1, 0.9, 9).tolist(), key=lambda x: loss_of_mix(x) - 5 * np.log(x * (1 - x)))
    return replace(views[0], share=share), replace(views[1], share=1 - share)
