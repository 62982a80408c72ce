"""Several Gaussians over the same few columns, at points that may have gaps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parzen.checks import require, require_shape
from parzen.chunking import VALUES_IN_CACHE
from parzen.density.conditioning import conditioned
from parzen.engine import Floats, Indices

_WIDEST_BLOCK = 128  # columns: see `in_blocks`
_LOG_TWO_PI = math.log(2 * math.pi)


class Cells(NamedTuple):
    """The distribution of each score given the point's other scores, under each part: (parts, points, columns)."""

    means: Floats
    variances: Floats

    @classmethod
    def joined(cls, by_block: "list[Cells]", shape: tuple[int, ...]) -> "Cells":
        """`shape` is that of one column."""
        if len(by_block) == 1:
            return by_block[0]
        no_columns = np.empty((*shape, 0))
        means = np.concatenate([no_columns, *(each.means for each in by_block)], axis=-1)
        variances = np.concatenate([no_columns, *(each.variances for each in by_block)], axis=-1)
        return cls(means, variances)


@dataclass(frozen=True, eq=False)
class Gaussians:
    columns: Indices  # among the axes
    means: Floats  # (parts, columns)
    covariances: Floats  # (parts, columns, columns)

    def check(self) -> None:
        require(self.columns.ndim == 1 and self.means.shape[1:] == self.columns.shape, "the Gaussians are not valid")
        require_shape((*self.means.shape, len(self.columns)), "the Gaussians", self.covariances)
        require(np.isfinite(self.whiteners), "a covariance is not valid")

    @cached_property
    def whiteners(self) -> Floats:
        """W with W' W = the precision."""
        return np.linalg.inv(np.linalg.cholesky(self.covariances))

    @cached_property
    def log_peaks(self) -> Floats:
        return _log_determinants(self.whiteners) - len(self.columns) / 2 * _LOG_TWO_PI

    @property
    def variances(self) -> Floats:
        return np.diagonal(self.covariances, 0, 1, 2)

    @cached_property
    def _precisions(self) -> Floats:
        return self.whiteners.mT @ self.whiteners

    def keeping(self, axes: Indices) -> "Gaussians":
        """The marginals on those of its columns that are among the increasing `axes`, numbered as they are there."""
        kept = np.flatnonzero(np.isin(self.columns, axes))
        covariances = self.covariances[:, kept[:, None], kept]
        return Gaussians(np.searchsorted(axes, self.columns[kept]), self.means[:, kept], covariances)

    def log_densities(self, scores: Floats) -> Floats:
        """(parts, points), of the values that are present."""
        values = scores[:, self.columns]
        parts, width = self.means.shape
        result = np.empty((parts, len(values)))
        n_gaps = np.count_nonzero(np.isnan(values), axis=1)
        for points in _in_pieces(n_gaps == 0, parts * width):
            whitened = self.whiteners @ (values[points].T - self.means[:, :, None])
            result[:, points] = -np.einsum("kip,kip->kp", whitened, whitened) / 2
        for points in _in_pieces(n_gaps > 0, 2 * parts * width):
            found = conditioned(values[points], self._every_part(len(points)), self.means, self._precisions)
            whitened = self.whiteners @ found.offsets.mT
            integrals = n_gaps[points] / 2 * _LOG_TWO_PI - found.log_roots
            result[:, points] = integrals - np.einsum("kip,kip->kp", whitened, whitened) / 2
        return result + self.log_peaks[:, None]

    def fill(self, scores: Floats, parts: Indices, rng: np.random.Generator | None) -> None:
        """Writes in each gap a draw from the point's part or, without `rng`, the mean."""
        values = scores[:, self.columns]
        noise = None if rng is None else rng.normal(size=(1, *values.shape))
        found = conditioned(values, parts[None], self.means, self._precisions, noise)
        scores[:, self.columns] = np.where(np.isnan(values), found.offsets[0] + self.means[parts], values)

    def cells(self, scores: Floats) -> Cells:
        """For offsets o with the gaps at their means, and the variance v: mean + o - v P o."""
        parts = self._every_part(len(scores))
        found = conditioned(scores[:, self.columns], parts, self.means, self._precisions, with_variances=True)
        pulls = found.variances * (found.offsets @ self._precisions)
        return Cells(self.means[:, None] + found.offsets - pulls, found.variances)

    def gaps(self, scores: Floats, parts: Indices) -> Cells:
        """Under each point's own part, so they are (points, columns). Only those of gaps mean anything."""
        found = conditioned(scores[:, self.columns], parts[None], self.means, self._precisions, with_variances=True)
        return Cells(self.means[parts] + found.offsets[0], found.variances[0])

    def _every_part(self, n_points: int) -> Indices:
        return np.repeat(np.arange(len(self.means))[:, None], n_points, axis=1)


def in_blocks(width: int) -> list[Indices]:
    """A covariance costs the square of its columns, so a very wide table has several."""
    if not width:
        return []
    return np.array_split(np.arange(width), math.ceil(width / _WIDEST_BLOCK))


def _log_determinants(triangles: Floats) -> Floats:
    return np.log(np.diagonal(triangles, 0, -2, -1)).sum(axis=-1)


def _in_pieces(is_chosen: np.ndarray, cost: int) -> Iterator[Indices]:
    """The places of the chosen points, a bounded number at a time."""
    chosen = np.flatnonzero(is_chosen)
    step = max(VALUES_IN_CACHE // (cost + 1), 16)
    for first in range(0, len(chosen), step):
        yield chosen[first : first + step]
