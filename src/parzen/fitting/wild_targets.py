"""Finds the few targets that are mistakes: a slip of the decimal point, or 999 for "not measured"."""

import re

import numpy as np

from parzen.engine import Floats
from parzen.experts.warp import Warp
from parzen.fitting.additive import Trial
from parzen.tables import statistics

_FAR = 8.0  # times the 95th percentile of the errors
_FEW, _MOST, _MOST_SHARE = 2, 10, 0.02  # more than these are a real tail, and belong in the mean
_MOST_CODES = 0.1


def suspects(linear: Trial, counts: Floats, is_far_out: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The `known` ones, codes, and those far from their predictions and outside the others' range by that range.

    A target is spared if its row is far out itself, and is predicted to be in the outer tenth on the same side.
    """
    targets = linear.targets
    if (codes := _codes(targets, counts)).any():
        return known | codes
    predicted, errors = linear.predicted, linear.warp(targets) - linear.predicted
    is_near = np.abs(errors) <= _FAR * statistics.quantiles(np.abs(errors), counts, 0.95)
    if not np.ptp(targets[is_near]):
        return known
    low, high = (statistics.quantiles(predicted, counts, share) for share in (0.1, 0.9))
    is_spared = is_far_out & np.where(errors > 0, predicted > high, predicted < low)
    found = _is_outside(targets, is_near, 1.0) & ~is_spared
    one = counts.max(where=found, initial=1)
    return known | found & (counts[found].sum() <= np.clip(_MOST_SHARE * counts.sum(), _FEW * one, _MOST * one))


def _codes(targets: Floats, counts: Floats) -> np.ndarray:
    """An extreme that is all nines and far from the rest may be common, and is still no measurement."""
    ends = [end for end in (targets.min(), targets.max()) if re.fullmatch(r"-?9{2,}(\.9*)?", f"{end:.12g}")]
    is_code = np.isin(targets, ends)
    if counts[is_code].sum() > _MOST_CODES * counts.sum() or not np.ptp(targets[~is_code]):
        return np.zeros_like(is_code)
    return _is_outside(targets, ~is_code, 1.0)


def confirmed(warp: Warp, targets: Floats, is_suspect: np.ndarray) -> np.ndarray:
    """The suspects that stand apart on the target's own scale too, as a long tail does not."""
    is_below_the_scale = (targets < warp.origin) & (warp.power != 1)
    return is_suspect & (_is_outside(warp(targets), ~is_suspect, 0.5) | is_below_the_scale)


def _is_outside(values: Floats, is_tame: np.ndarray, spans: float) -> np.ndarray:
    low, high = values[is_tame].min(), values[is_tame].max()
    return (values < low - spans * (high - low)) | (values > high + spans * (high - low))
