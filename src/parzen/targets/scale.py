"""Chooses the scale on which a target is fitted."""

import numpy as np

from parzen.engine import Floats
from parzen.network.additive import Additive
from parzen.tables import statistics
from parzen.targets.warp import POWERS, Warp, standard_warp, warped

_FAVOURS = {1.0: 0.0, 0.5: 0.05, 0.0: 0.0}  # nats a row; where the scales are close, the middle one is the safest
_WORSE_MEANS, _LOST_GAIN = 0.03, 0.2  # shares of the linear scale's error, and of its gain over a constant


def likeliest_warp(targets: Floats, additive: Additive) -> Warp:
    """The least log(RMS error) - mean log(d warp / d target), which is Box and Cox's likelihood.

    That favours a logarithm wherever many targets tie at the least.
    So a scale must also give means that are about as good as the linear one's.
    """
    counts = additive.counts
    warps = tuple(standard_warp(power, targets, counts) for power in POWERS)
    if not np.ptp(targets):
        return warps[0]
    on_scales = warped(warps, np.tile(targets[:, None], len(warps)))
    shares = counts / counts.sum()
    losses = []
    errors = []
    for warp, on_scale, predicted in zip(warps, on_scales.T, additive.held_out(on_scales).T, strict=True):
        residuals = on_scale - predicted
        log_slopes = (warp.power - 1) * np.log(np.maximum((targets - warp.origin) / warp.unit, 1e-300))
        log_error = np.log(shares @ residuals**2 + 1e-12) / 2
        losses.append(log_error + np.log(warp.unit * warp.spread) - shares @ log_slopes - _FAVOURS[warp.power])
        means = warp.smeared(predicted, targets, counts).mean(predicted).clip(targets.min(), targets.max())
        errors.append(np.sqrt(shares @ ((means - targets) / warp.unit) ** 2) * warp.unit)
    explained = max(statistics.std(targets[:, None], counts).item() - errors[0], 0)
    has_good_means = np.array(errors) <= errors[0] + min(_WORSE_MEANS * errors[0], _LOST_GAIN * explained)
    return warps[np.argmin(np.where(has_good_means, losses, np.inf))]
