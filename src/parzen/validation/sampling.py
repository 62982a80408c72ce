"""Bounded samples of the rows, which are what keep fitting linear."""

import numpy as np

from parzen.engine import Floats, Indices


def stratified_sample(starts: Indices, limit: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """About `limit` rows, in order, and how many each stands for. Rare classes get extra places.

    `starts` tells where each class begins among the rows.
    """
    sizes = np.diff(starts)
    if sizes.sum() <= limit:
        return np.arange(sizes.sum()), np.ones(sizes.sum())
    n_present = int(np.count_nonzero(sizes))
    least_per_class = max(2, min(50, limit // (2 * n_present)))
    least = np.minimum(sizes, least_per_class)
    spare = max(limit - least.sum(), 0) / max((sizes - least).sum(), 1)
    taken = least + (spare * (sizes - least)).astype(int)

    draws = []
    for first, size, take in zip(starts, sizes, taken, strict=False):
        chosen = rng.choice(size, take, replace=False)
        draws.append(first + np.sort(chosen))
    boosts = sizes / np.maximum(taken, 1)
    return np.concatenate(draws), np.repeat(boosts, taken)


def is_in_sample(groups: Floats, share: float) -> np.ndarray:
    """About this share of the groups, whole, but no fewer than 100. Digests are in no order, so any will do."""
    numbers = np.unique(groups, return_inverse=True)[1]
    return numbers < max(100, (numbers.max() + 1) * share)


def by_weight(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """`count` draws, in order, at even steps through the weight: a row comes as often as it is due, to within one."""
    running = np.cumsum(weights)
    steps = (np.arange(count) + rng.random()) / count
    return np.searchsorted(running[:-1], steps * running[-1], side="right")
