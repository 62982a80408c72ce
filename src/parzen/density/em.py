"""Grows a mixture by splitting its parts in two, with a few rounds of expectation-maximisation after each split."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from parzen.density.gaussians import Gaussians, in_blocks
from parzen.density.parts import Parts, drawn_from
from parzen.density.space import Levels, Seen
from parzen.engine import Floats, Indices

_ROUNDS = 8
_ROUNDS_TO_A_DRAW = 3  # of the gaps
_TOLERANCE = 1e-3  # nats a point, for each root of the number of axes
_FEWEST_POINTS = 3.0  # in a part
_RADIAL_SHARE = 0.25  # of the splits are into a core and a fringe, which is how a mixture learns heavy tails
_FLAT = 1e-3  # of a unit variance

# The priors' strengths, in observations: see `_shrunk`.
_SHAPE_PRIOR = 0.6  # for each axis
_POOLED_PRIOR = 0.005
_LEVEL_PRIOR = 1.0  # for each discrete variable
_WIDENING = 2.0


@dataclass
class Growth:
    seen: Seen
    counts: Floats
    levels: Levels
    rng: np.random.Generator

    def __post_init__(self) -> None:
        slots = self.seen.slots
        n_points, n_variables = slots.shape
        values = np.repeat(self.counts, n_variables)
        starts = np.arange(n_points + 1) * n_variables
        by_point = csr_array((values, slots.ravel(), starts), (n_points, self.levels.count + 1))
        self._by_slot = by_point[:, :-1].T.tocsr()  # the last slot is for a variable that is not looked at
        self._overall = self._shares(self._by_slot.sum(axis=1)[None] + 0.1)
        self._complete = self.seen._replace(scores=np.nan_to_num(self.seen.scores))

    def mixtures(self) -> Iterator[Parts]:
        """With one part, and then about twice as many each time."""
        shares = np.ones((1, len(self.counts)))
        scores = self._complete.scores
        is_gap = np.isnan(self.seen.scores)
        scores[is_gap] = self.rng.normal(size=is_gap.sum())
        has_gaps = is_gap.any()
        if has_gaps:
            for _ in range(4):
                self._draw_gaps(self._maximised(shares))

        tolerance = _TOLERANCE * max(1, scores.shape[1]) ** 0.5
        while True:
            last = -np.inf
            for done in range(_ROUNDS if len(shares) > 1 else 1):
                parts = self._maximised(shares)
                if has_gaps and done % _ROUNDS_TO_A_DRAW == 1:
                    self._draw_gaps(parts)
                shares, likelihood = self._expected(parts, self._complete)
                fewest = min(_FEWEST_POINTS, self.counts.sum() / len(shares) / 2)
                shares = shares[shares @ self.counts >= fewest]
                if abs(likelihood - last) < tolerance:
                    break
                last = likelihood
            yield parts
            shares = np.vstack([self._halves(each) for each in shares])

    def _expected(self, parts: Parts, seen: Seen) -> tuple[Floats, float]:
        """Each part's share of each point, and the mean log likelihood."""
        shares = parts.log_joints(seen)
        top = shares.max(axis=0)
        shares -= top
        np.maximum(shares, -100, out=shares)
        np.exp(shares, out=shares)
        totals = shares.sum(axis=0)
        shares /= totals
        return shares, float(self.counts @ (top + np.log(totals)) / self.counts.sum())

    def _draw_gaps(self, parts: Parts) -> None:
        """The rounds work on one completed table, drawn afresh now and then, which costs far less than averaging."""
        incomplete = np.flatnonzero(np.isnan(self.seen.scores).any(axis=1))
        seen = self.seen.only(incomplete)
        logs = parts.log_joints(seen)
        chances = np.exp(logs - logs.max(axis=0))
        chosen = drawn_from(chances.T, self.rng)
        self._complete.scores[incomplete] = parts.filled(seen.scores, chosen, self.rng)

    def _maximised(self, shares: Floats) -> Parts:
        width = self.seen.scores.shape[1]
        weights = shares * self.counts
        totals = weights.sum(axis=1)
        blocks = tuple(self._gaussians(columns, weights, totals) for columns in in_blocks(width))
        chances = self._shares((self._by_slot @ shares.T).T + _LEVEL_PRIOR * self._overall)
        return Parts(totals / totals.sum(), blocks, chances)

    def _gaussians(self, columns: Indices, weights: Floats, totals: Floats) -> Gaussians:
        width = len(columns)
        values = np.ascontiguousarray(self._complete.scores[:, columns].T)
        means = weights @ values.T / totals[:, None]
        scatters = np.empty((len(totals), width, width))
        for own, mean, scatter in zip(weights, means, scatters, strict=True):
            members = np.flatnonzero(own > 1e-4 * own.max())
            offsets = values.take(members, axis=1) - mean[:, None]
            np.matmul(offsets * own[members], offsets.T, out=scatter)
        return Gaussians(columns, means, _shrunk(scatters, totals))

    def _shares(self, counts: Floats) -> Floats:
        """Within each discrete variable."""
        starts = self.levels.starts
        totals = np.add.reduceat(counts, starts[:-1], axis=1)
        return counts / np.repeat(totals, np.diff(starts), axis=1)

    def _halves(self, shares: Floats) -> Floats:
        """By the nearer of two of its points; or, for some parts, into a core and a fringe."""
        scores, slots, _ = self._complete
        weights = shares * self.counts
        total = weights.sum()
        if total < 4 * _FEWEST_POINTS:
            return shares[None]

        offsets = scores - weights @ scores / total
        offsets /= np.sqrt(weights @ offsets**2 / total) + 1e-12
        if offsets.size and self.rng.random() < _RADIAL_SHARE:
            along = np.einsum("pi,pi->p", offsets, offsets)
        else:
            first, second = self.rng.choice(len(weights), 2, p=weights / total)
            along = offsets @ (offsets[first] - offsets[second])
            along += (slots == slots[first]).sum(axis=1) - (slots == slots[second]).sum(axis=1)
        along = along + 1e-3 * self.rng.normal(size=len(along))

        order = np.argsort(along)
        middle = np.searchsorted(np.cumsum(weights[order]), total / 2)
        is_upper = along > along[order[middle]]
        return shares * np.where([is_upper, ~is_upper], 0.98, 0.02)


def _shrunk(scatters: Floats, totals: Floats) -> Floats:
    """(S + 0.6 D shaped + 0.005 pooled) / (n + 0.6 D + 0.005) (1 + 2 / n), for a part's n points on D axes.

    `shaped` has the parts' pooled correlations and the part's own variances, so that a narrow part stays narrow,
    and is as flat as the pooled covariance wherever that lies in a plane. With few points for each axis, all
    correlations fade.
    """
    width = scatters.shape[1]
    totals = totals[:, None, None]
    pooled = scatters.sum(axis=0) / totals.sum() + np.eye(width) * (1e-12 + 1 / totals.sum() ** 4)
    spreads = np.sqrt(pooled.diagonal())
    own_variances = np.diagonal(scatters / totals, 0, 1, 2)
    ratios = np.sqrt(own_variances + 1e-12) / spreads
    shaped = ratios[:, :, None] * ratios[:, None] * pooled

    variances, directions = flat_directions(pooled / np.outer(spreads, spreads))
    if len(variances) and totals.sum() > 3 * width:
        normals = directions / spreads[:, None]
        across = shaped @ normals
        among_normals = normals.T @ across + np.diag(variances.clip(1e-10))
        shaped -= across @ np.linalg.solve(among_normals, across.mT)

    shape_prior = _SHAPE_PRIOR * width
    result = (scatters + shape_prior * shaped + _POOLED_PRIOR * pooled) / (totals + shape_prior + _POOLED_PRIOR)
    widening = 1 + _WIDENING / totals.clip(1)
    fading = np.clip(width / totals.sum() - 0.1, 0, 1)
    return result * widening * (1 - fading + (fading + 1e-8) * np.eye(width))


def flat_directions(correlations: Floats) -> tuple[Floats, Floats]:
    """The variances along the directions in which there is next to none, and those directions, as columns."""
    variances, directions = np.linalg.eigh(correlations)
    return variances[variances < _FLAT], directions[:, variances < _FLAT]
