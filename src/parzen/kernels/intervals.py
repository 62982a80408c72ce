"""Prediction intervals from leave-one-out residuals."""

import numpy as np

from parzen.engine import Engine, Floats
from parzen.kernels.memo import once_per_model
from parzen.kernels.model import KernelModel
from parzen.kernels.sums import held_out_sums, own_shares
from parzen.tables.holdout import Holdout

_QUERIES, _OBSERVATIONS = 4000, 16_000


def half_widths(model: KernelModel, engine: Engine, coverage: float) -> Floats:
    """For each target, the size of residual that a new row stays within with this probability."""
    sizes, counts = _residuals(model, engine)
    result = np.full(sizes.shape[1], np.inf)
    for target, size in enumerate(sizes.T):
        order = np.argsort(size)
        # The new row is one more draw, hence the + 1. Too few rows for the coverage give no finite bound.
        place = np.searchsorted(np.cumsum(counts[order]), coverage * (counts.sum() + 1) - 1e-9)
        if place < len(order):
            result[target] = size[order[place]]
    return result


@once_per_model
def _residuals(model: KernelModel, engine: Engine) -> tuple[Floats, Floats]:
    holdout = Holdout.of(model.rows, _QUERIES, model.rng(), engine)
    sums, leverage = [], np.zeros(len(holdout.queries))
    for view in model.views:
        mixture = view.mixture(holdout.rows)
        sums.append(held_out_sums(engine, mixture, holdout, view.leading)[0])
        # The sums hold a cell's mean target. Taking one observation out moves that mean away from it.
        leverage += view.share * own_shares(sums[-1], mixture, holdout)
    queries, deviations, counts = holdout.deviations(_OBSERVATIONS, model.rng())
    residuals = (holdout.targets - model.targets(sums))[queries] + deviations * (1 + leverage[queries, None])
    return np.abs(residuals), counts
