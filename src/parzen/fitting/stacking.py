"""The experts' weights in a stack."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from parzen.engine import Floats

_PARTS, _PULL = 10, 5.0


def stack_weights(held_out_loss: Callable[[Floats], float], count: int) -> Floats:
    """The tenths w that minimise held_out_loss(w) - 5 sum log w, which draws them towards equal."""
    cuts = combinations(range(1, _PARTS), count - 1)
    candidates = (np.diff([0, *each, _PARTS]) / _PARTS for each in cuts)
    return min(candidates, key=lambda weights: held_out_loss(weights) - _PULL * np.log(weights).sum())
