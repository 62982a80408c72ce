"""Sample weights, which are counts."""

from typing import Any

import numpy as np

from parzen.engine import Floats
from parzen.errors import InputError


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, and the table has {n_rows:,} rows")
    wrong = ~(np.isfinite(weights) & (weights >= 0))
    if wrong.any():
        at = wrong.argmax()
        raise InputError(f"sample_weight is {weights[at]} at position {at}; weights must be finite and not negative")
    return weights


def are_whole(weights: Floats) -> bool:
    """Whether the weights can be counts, allowing for the rounding in dividing them by their unit."""
    inexact = weights[weights != np.rint(weights)]
    return bool(weights.max() < 2**53 and np.allclose(inexact, np.rint(inexact), rtol=1e-12, atol=0))


def effective_count(weights: Floats, unit: float) -> float:
    """The effective sample size of the weights, in `unit`s: their sum if they are counts, else Kish's estimate."""
    if are_whole(weights) and (unit == 1 or weights.max() <= 1000):
        return float(weights.sum())
    return float(1 / np.sum((weights / weights.sum()) ** 2))


def weight_unit(weights: Floats) -> float:
    """The weight that counts as one row: 1, or the smallest if that is less."""
    if not weights.any():
        raise InputError("every sample weight is zero", "Give at least one row a non-zero weight")
    smallest = float(weights.min(where=weights > 0, initial=1.0))
    return max(smallest, float(weights.max()) * 1e-250)  # so that no weight overflows in this unit
