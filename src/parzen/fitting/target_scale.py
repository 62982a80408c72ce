"""Chooses the scale on which each target is fitted, and finds the few targets that are wild on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.experts.design import Design
from parzen.experts.warp import POWERS, Warp, warped
from parzen.fitting.column_units import column_units
from parzen.fitting.evidence import Prior, Scatter, least_squares
from parzen.fitting.training import Training
from parzen.fitting.variables import Variables
from parzen.tables import statistics

_RAMPS, _SWEEPS, _ROUNDS = 200, 5, 3
_FAVOURS = {1.0: 0.0, 0.5: 0.05, 0.0: 0.0}  # nats a row; where the scales are close, the middle one is the safest
_FEW_VALUES, _WORSE_MEANS = 10, 1.03
_FAR = 8.0  # times the 95th percentile of the residuals
_FEW_WILD, _WILD_SHARE = 2, 0.02


class Scales(NamedTuple):
    warps: tuple[Warp, ...]
    given_targets: Floats  # with an estimate in place of each wild one


def target_scales(training: Training, engine: Engine) -> Scales:
    """By the leave-one-out errors of the one-column units.

    Targets that are wild in their own units are replaced first, since one alone could make a logarithm likeliest.
    Those that the chosen scale finds ordinary are then put back.
    """
    rows, given = training.rows, training.observations.given
    additive, tamed = _Additive.of(training, engine), rows.given_targets.copy()
    counts, is_suspect = additive.counts, np.zeros(tamed[given].shape, bool)
    for attempt in range(_ROUNDS):
        trials = additive.trials(tamed)
        for at, (linear, *_) in enumerate(trials if attempt < _ROUNDS - 1 else []):
            target = tamed[given, at]
            is_suspect[:, at] |= _wild(linear, target, counts, additive.is_usual)
            tame, suspects = target[~is_suspect[:, at]], is_suspect[:, at]
            tamed[given[suspects], at] = linear.warp.inverse(linear.predicted[suspects]).clip(tame.min(), tame.max())
        if not is_suspect.any():
            break
    warps = []
    for at, of_target in enumerate(trials):
        warp, target = _likeliest(of_target, tamed[given, at], counts), rows.given_targets[given, at]
        is_ordinary = ~_is_outside(warp(target), ~is_suspect[:, at], 0.5)
        tamed[given[is_ordinary], at] = target[is_ordinary]
        warps.append(_warp(warp.power, tamed[given, at], counts))
    return Scales(tuple(warps), tamed)


class _Trial(NamedTuple):
    warp: Warp
    predicted: Floats  # on that scale, for each given row that has weight, with its point left out


@dataclass(frozen=True, eq=False)
class _Additive:
    """The one-column units alone."""

    training: Training
    design: Design
    points: Indices  # of the given rows that have weight
    counts: Floats

    @classmethod
    def of(cls, training: Training, engine: Engine) -> Self:
        rows, observations = training.rows, training.observations
        variables = Variables(rows.schema, training.points, training.counts)
        columns = column_units(variables, observations.means(rows, rows.given_targets), _RAMPS)
        points = observations.point_of_given[observations.given]
        counts = observations.counts[points] * observations.shares(rows)
        return cls(training, Design(engine, columns, (), None, training.points), points, counts)

    @cached_property
    def is_usual(self) -> np.ndarray:
        """A far target may be right for a row that is far out itself."""
        return ~self.design.columns.is_beyond_a_fence(self.training.points)[self.points]

    def trials(self, given_targets: Floats) -> list[list[_Trial]]:
        """For each target and each of the `POWERS`, from one solve."""
        training, observations = self.training, self.training.observations
        warps = [_warp(power, each, self.counts) for each in given_targets[observations.given].T for power in POWERS]
        means = observations.means(training.rows, warped(tuple(warps), np.repeat(given_targets, len(POWERS), axis=1)))
        prior = Prior.of_columns(self.design.columns, signal=0.3, noise=0.3)
        posterior, _ = least_squares(self.design, training.counts, means, Scatter(), prior, _SWEEPS)
        trials = list(map(_Trial, warps, posterior.left_out(self.points).means.T))
        return [trials[first : first + len(POWERS)] for first in range(0, len(trials), len(POWERS))]


def _warp(power: float, targets: Floats, counts: Floats) -> Warp:
    """To mean 0 and variance 1. A root or log of targets that are not all positive starts a little below the least."""
    least, above = targets.min(), float(counts / counts.sum() @ (targets - targets.min()))
    if not above > 0:
        return Warp(1.0, float(least), 1.0)
    if power == 1:
        warp = Warp(power, float(least), above)
    else:
        origin = 0.0 if least > 0 else least - 0.1 * above
        warp = Warp(power, float(origin), float(least - origin + above))
    values = warp(targets)[:, None]
    centre, spread = statistics.mean(values, counts).item(), statistics.std(values, counts).item()
    return replace(warp, centre=centre, spread=spread or 1.0)


def _likeliest(trials: list[_Trial], targets: Floats, counts: Floats) -> Warp:
    """The least log(RMS error) - mean log(d warp / d target), which is Box and Cox's likelihood.

    That is a density's, so it cannot judge a target of few values; and it favours a logarithm wherever many targets
    tie at the least. So a scale must also give means that are about as good as the linear one's.
    """
    if len(np.unique(targets)) <= _FEW_VALUES:
        return trials[0].warp
    shares, losses, errors = counts / counts.sum(), [], []
    for warp, predicted in trials:
        residuals = warp(targets) - predicted
        log_slopes = (warp.power - 1) * np.log(np.maximum((targets - warp.origin) / warp.unit, 1e-300))
        log_error = np.log(shares @ residuals**2 + 1e-12) / 2
        losses.append(log_error + np.log(warp.unit * warp.spread) - shares @ log_slopes - _FAVOURS[warp.power])
        means = warp.smeared(residuals, counts).mean(predicted).clip(targets.min(), targets.max())
        errors.append(np.sqrt(shares @ ((means - targets) / warp.unit) ** 2) * warp.unit)
    return trials[int(np.argmin(np.where(np.array(errors) <= _WORSE_MEANS * errors[0], losses, np.inf)))].warp


def _wild(linear: _Trial, targets: Floats, counts: Floats, is_usual: np.ndarray) -> np.ndarray:
    """Those far from their predictions and far outside the others' range, unless there are more than a few."""
    errors = np.abs(linear.warp(targets) - linear.predicted)
    is_far = (errors > _FAR * statistics.quantiles(errors, counts, 0.95)) & is_usual
    if not is_far.any() or not np.ptp(targets[~is_far]):
        return np.zeros(len(targets), bool)
    is_wild = is_far & _is_outside(targets, ~is_far, 1.0)
    most = max(_FEW_WILD * counts.max(where=is_wild, initial=1), _WILD_SHARE * counts.sum())
    return is_wild & (counts[is_wild].sum() <= most)


def _is_outside(values: Floats, is_tame: np.ndarray, spans: float) -> np.ndarray:
    low, high = values[is_tame].min(), values[is_tame].max()
    return (values < low - spans * (high - low)) | (values > high + spans * (high - low))
