"""Which numbers of a wide table follow the targets beyond chance, and what head start their lines get."""

import numpy as np
from scipy.special import chdtri

from parzen.engine import Floats, Indices
from parzen.tables import statistics

_FALSE_LEADS = 3.0  # columns of noise that are expected to pass for strong ones
_FEW_STRONG, _HEAD_START = 10, 5.0


def strongest_first(strengths: Floats) -> Indices:
    """Those that follow the targets beyond chance; and then the rest, in an order that owes nothing to the targets.

    The best of many columns of noise would seem to predict even a held-out row, since it helped to choose them.
    """
    keys = np.where(strengths > 0, -strengths, np.random.default_rng(0).random(len(strengths)))
    return np.argsort(keys, kind="stable")


def strengths_of(values: Floats, targets: Floats, counts: Floats) -> Floats:
    """How far each column's chi-square for following the targets is beyond what chance gives a few of so many."""
    centre, spread = statistics.centre_and_spread(values, counts)
    centred = targets - statistics.mean(targets, counts)
    products = ((values - centre) / spread).T @ (counts[:, None] * centred)
    by_chance = max(np.sum(counts**2 @ centred**2), 1e-300)
    freedom = max(targets.shape[1] - 1, 1)
    strengths = freedom * (products**2).sum(axis=1) / by_chance
    return np.maximum(strengths - chdtri(freedom, _FALSE_LEADS / values.shape[1]), 0)


def stretches_for(strengths: Floats, n_observations: float) -> Floats:
    """A taller line has a wider prior. The strong lines share a variance that grows with what they explain."""
    explained = strengths / max(strengths.sum(), n_observations)
    return np.sqrt(1 + _HEAD_START * sparsity(strengths) * len(strengths) * explained)


def sparsity(strengths: Floats) -> float:
    """1 while only a few columns are strong, and falling to 0 as many are."""
    return _FEW_STRONG / max(int(np.count_nonzero(strengths)), _FEW_STRONG)
