"""Chooses the scale on which each target is fitted, and puts an estimate in place of each wild one."""

from typing import NamedTuple

import numpy as np

from parzen.engine import Engine, Floats
from parzen.experts.warp import Warp
from parzen.fitting.additive import Additive, Trial, standard_warp
from parzen.fitting.training import Training
from parzen.fitting.wild_targets import confirmed, suspects

_REFITS = 2
_FAVOURS = {1.0: 0.0, 0.5: 0.05, 0.0: 0.0}  # nats a row; where the scales are close, the middle one is the safest
_FEW_VALUES, _WORSE_MEANS = 10, 1.03


class Scales(NamedTuple):
    warps: tuple[Warp, ...]
    given_targets: Floats  # with an estimate in place of each wild one


def target_scales(training: Training, engine: Engine) -> Scales:
    """The suspects are replaced first, since one alone could make a logarithm likeliest."""
    additive, given = Additive.of(training, engine), training.observations.given
    by_target, are_suspect = _trials_without_suspects(additive)
    warps, tamed = [], training.rows.given_targets.copy()
    for at, (trials, is_suspect) in enumerate(zip(by_target, are_suspect, strict=True)):
        warp = _likeliest(trials, additive.counts)
        is_wild = confirmed(warp, tamed[given, at], is_suspect)
        tamed[given[is_wild], at] = trials[0].targets[is_wild]
        warps.append(standard_warp(warp.power, tamed[given, at], additive.counts))
    return Scales(tuple(warps), tamed)


def _trials_without_suspects(additive: Additive) -> tuple[list[list[Trial]], np.ndarray]:
    """And (targets, rows): which were replaced. It takes rounds, since one wild target can hide another."""
    tamed, given = additive.training.rows.given_targets.copy(), additive.training.observations.given
    by_target, are_suspect = additive.trials(tamed), np.zeros(tamed[given].T.shape, bool)
    for _ in range(_REFITS):
        for at, (linear, *_) in enumerate(by_target):
            are_suspect[at] = found = suspects(linear, additive.counts, additive.is_far_out, are_suspect[at])
            others = linear.targets[~found]
            tamed[given[found], at] = linear.warp.inverse(linear.predicted[found]).clip(others.min(), others.max())
        if are_suspect.any():
            by_target = additive.trials(tamed)
    return by_target, are_suspect


def _likeliest(trials: list[Trial], counts: Floats) -> Warp:
    """The least log(RMS error) - mean log(d warp / d target), which is Box and Cox's likelihood.

    That is a density's, so it cannot judge a target of few values; and it favours a logarithm wherever many targets
    tie at the least. So a scale must also give means that are about as good as the linear one's.
    """
    targets = trials[0].targets
    if len(np.unique(targets)) <= _FEW_VALUES:
        return trials[0].warp
    shares, losses, errors = counts / counts.sum(), [], []
    for warp, _, predicted in trials:
        residuals = warp(targets) - predicted
        log_slopes = (warp.power - 1) * np.log(np.maximum((targets - warp.origin) / warp.unit, 1e-300))
        log_error = np.log(shares @ residuals**2 + 1e-12) / 2
        losses.append(log_error + np.log(warp.unit * warp.spread) - shares @ log_slopes - _FAVOURS[warp.power])
        means = warp.smeared(residuals, counts).mean(predicted).clip(targets.min(), targets.max())
        errors.append(np.sqrt(shares @ ((means - targets) / warp.unit) ** 2) * warp.unit)
    return trials[int(np.argmin(np.where(np.array(errors) <= _WORSE_MEANS * errors[0], losses, np.inf)))].warp
