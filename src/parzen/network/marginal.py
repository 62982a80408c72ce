"""The columns' weights in a network's kernel, by the marginal likelihood of small blocks of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from parzen.engine import Basis, Engine, Floats, Indices, triangles

STEPS = 50
NARROWING = 8
"""The narrow kernel has this many times the weights, so a Laplace kernel's is its eighth power."""

_ROWS_PER_COLUMN, _SMALLEST_BLOCK, _LARGEST_BLOCK = 15, 200, 300  # a step costs the cube of a block's rows
_MANY_POINTS = 10_000
_MOST_EVIDENCE = 3000  # the rows' worth by which the likelihood can outweigh the prior
_MOST_CANDIDATES = 30_000
_NEIGHBOURHOODS_AT_ONCE = 4  # they share one pass over the candidates
_LEAST_LOG_NOISE = -11.0
_MOST_LOCAL_VARIANCE = 10.0


class Marginal(NamedTuple):
    weights: Floats
    local_variance: float  # the narrow kernel's, over the noise's
    roughness: float  # the narrow kernel's variance and the noise's, over the kernel's


def column_weights(likelihood: "BlockLikelihood", rng: np.random.Generator, advance: Callable[[], None]) -> Marginal:
    """Adam on the targets' likelihood as a Gaussian process, with a fresh block of the points at each step.

    The weight of column i is exp(a_i + s) / 2D. In units of the kernel's variance, a narrow copy of it has
    0.1 exp(u), and the noise has 0.3 exp(v) / count.
    """
    width = likelihood.points.n_features
    degree = _degree(likelihood.points)
    parameters, mean, square = np.zeros((3, width + 3))  # a, s, u and v
    rates = 0.3 * np.r_[np.full(width, np.sqrt(degree)), 1, 1.5, 1.5]

    def weights() -> Floats:
        return 0.5 / width * np.exp(parameters[:width] + parameters[width])

    def variances() -> Floats:
        return np.array([0.1 * likelihood.has_narrow_kernel, 0.3]) * np.exp(parameters[-2:])

    neighbourhoods: list[Indices] = []
    for step in range(STEPS):
        # Random rows show the broad shape, and one row's neighbours the detail.
        is_local = step >= STEPS // 4 and step % 2 == 1
        if is_local and not neighbourhoods:
            neighbourhoods = likelihood.neighbourhoods(weights(), rng)
        block = neighbourhoods.pop() if is_local else likelihood.random_block(rng)
        by_weights, by_variances = likelihood.gradient(block, weights(), *variances())
        gradient = np.r_[by_weights, by_weights.sum(), by_variances] + _prior_gradient(parameters, degree)
        mean = 0.7 * mean + 0.3 * gradient
        square = 0.9 * square + 0.1 * gradient**2
        direction = mean / (1 - 0.7 ** (step + 1)) / (np.sqrt(square / (1 - 0.9 ** (step + 1))) + 1)
        parameters -= rates * min(1, 2 * (1 - step / STEPS)) * direction
        parameters[-1] = max(parameters[-1], _LEAST_LOG_NOISE)
        advance()
    narrow, noise = variances()
    return Marginal(weights(), min(float(narrow / noise), _MOST_LOCAL_VARIANCE), float(narrow + noise))


def _degree(basis: Basis) -> int:
    """The power of a difference that a weight multiplies."""
    return 1 if basis.kernel == "laplace" else 2


def _prior_gradient(parameters: Floats, degree: int) -> Floats:
    """Of sum (a - mean a)^2 / (4.5 p) + (s + mean a)^2 / (8 p^2), with the second term taken to act on s alone."""
    log_weights, log_scale = parameters[:-3], parameters[-3]
    mean = log_weights.mean()
    return np.r_[(log_weights - mean) / (2.25 * degree), (log_scale + mean) / (4 * degree**2), 0, 0]


@dataclass
class BlockLikelihood:
    engine: Engine
    points: Basis
    targets: Floats
    counts: Floats
    sizes: Floats  # the separate observations at each point. A weight does not make a row less noisy.
    has_narrow_kernel: bool = False
    groups: Indices | None = None  # a block has only as many of a group's points as it has effective ones
    variance: float | None = None  # the kernel's, as a running mean over the blocks

    @property
    def size(self) -> int:
        """Of a block. A long table can afford larger ones, which show finer interactions."""
        size = np.clip(_ROWS_PER_COLUMN * self.points.n_features, _SMALLEST_BLOCK, _LARGEST_BLOCK)
        return int(size * np.clip(self.points.n_units / _MANY_POINTS, 1, 4) ** 0.5)

    def random_block(self, rng: np.random.Generator, size: int = 0) -> Indices:
        count, size = self.points.n_units, size or self.size
        if self.groups is None:
            return np.arange(count) if count <= size else rng.choice(count, size, replace=False)
        drawn = rng.choice(count, min(count, _MOST_CANDIDATES), replace=False)
        order = np.argsort(self.groups[drawn], kind="stable")
        groups = self.groups[drawn[order]]
        turns = np.arange(len(groups)) - np.searchsorted(groups, groups)
        allowed = np.bincount(self.groups, self.counts).round().clip(1)
        kept = np.sort(order[turns < allowed[groups]])
        return drawn[kept[:size]]

    def neighbourhoods(self, weights: Floats, rng: np.random.Generator) -> list[Indices]:
        candidates = self.random_block(rng, _MOST_CANDIDATES)
        if len(candidates) <= self.size:
            return [candidates]
        # Scaled down, so that no far row's kernel is rounded to zero.
        basis = replace(self.points, centres=self.points.centres[candidates], weights=weights / max(weights.sum(), 1))
        middles = rng.integers(len(candidates), size=_NEIGHBOURHOODS_AT_ONCE)
        kernels = self.engine.kernel_block(basis, basis.centres[middles])
        nearest = np.argpartition(-kernels, self.size)[:, : self.size]
        return list(candidates[np.sort(nearest)])

    def gradient(self, block: Indices, weights: Floats, narrow: float, noise: float) -> tuple[Floats, Floats]:
        """Of (log |C| + z' C^-1 z / variance) / 2 with C = K + narrow K^8 + noise / count, over the parameters' logs.

        It is trace((C^-1 - a a' / variance) dC) / 2 with a = C^-1 z, scaled up from the block to the evidence.
        """
        basis = replace(self.points, centres=self.points.centres[block], weights=weights)
        targets = self.targets[block]
        noises = noise * self.sizes.mean() / np.maximum(self.sizes[block], 0.01 * self.sizes.mean())
        dtype = triangles.safe_dtype(noises, len(block) / 10, self.engine.dtype)
        kernels = self.engine.kernel_block(basis, basis.centres).astype(dtype, copy=False)
        narrows = float(narrow) * _eighth_power(kernels) if narrow else 0.0
        root = triangles.root_of(kernels + narrows, noises + 1e-5)
        solved = triangles.solved_with(root, targets)
        found = np.sum(solved * targets) / len(block) + 1e-12
        self.variance = found if self.variance is None else 0.7 * self.variance + 0.3 * found
        lower = triangles.inverse_from(root)
        along = solved / np.sqrt(self.variance)
        # Twice one triangle of the inverse will do for both, and a kernel's own diagonal has no derivative.
        pulls = np.dot(-along.astype(dtype), along.T.astype(dtype))
        pulls += lower
        pulls += lower
        by_narrow = float(np.vdot(pulls, narrows) - narrow * np.trace(lower)) if narrow else 0.0
        if narrow:
            pulls *= 1 + NARROWING * narrows / np.maximum(kernels, 1e-2)
        by_weights = self.engine.block_gradient(basis, basis.centres, pulls)
        by_noise = noises @ (lower.diagonal() - (along**2).sum(axis=1))
        n_observations = min(self.points.n_units, self.counts.sum(), _MOST_EVIDENCE)
        evidence = np.clip(targets.shape[1] - 1, 1, 3) * n_observations / len(block)
        return evidence * by_weights / 2, evidence * np.array([by_narrow, by_noise]) / 2


def _eighth_power(kernels: np.ndarray) -> np.ndarray:
    """Small values are raised first, since their powers would be subnormal, which is slow."""
    power = np.maximum(kernels, 1e-2)
    for _ in range(3):
        power *= power
    return power
