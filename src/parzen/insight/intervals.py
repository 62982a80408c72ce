"""Prediction intervals from leave-one-out residuals."""

import numpy as np

from parzen.engine import Engine, Floats
from parzen.experts.stack import Stack
from parzen.memo import once_per_model
from parzen.validation.holdout import Holdout

_QUERIES, _OBSERVATIONS = 4000, 16_000


def half_widths(stack: Stack, engine: Engine, coverage: float) -> Floats:
    """For each target, the size of residual that a new row stays within with this probability."""
    sizes, counts = _residuals(stack, engine)
    result = np.full(sizes.shape[1], np.inf)
    for target, size in enumerate(sizes.T):
        order = np.argsort(size)
        # The new row is one more draw, hence the + 1. Too few rows for the coverage give no finite bound.
        place = np.searchsorted(np.cumsum(counts[order]), coverage * (counts.sum() + 1) - 1e-9)
        if place < len(order):
            result[target] = size[order[place]]
    return result


@once_per_model
def _residuals(stack: Stack, engine: Engine) -> tuple[Floats, Floats]:
    """The sizes of single observations' held-out residuals, and their counts."""
    holdout = Holdout.of(stack.rows, _QUERIES, stack.rng(), engine)
    residuals, counts = holdout.residuals(*stack.held_out(engine, holdout), _OBSERVATIONS, stack.rng())
    return np.abs(residuals), counts
