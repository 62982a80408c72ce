"""Several Gaussians over the same few columns, at points that may have gaps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parzen.checks import require, require_shape
from parzen.chunking import VALUES_IN_CACHE
from parzen.engine import Floats, Indices

_WIDEST_BLOCK = 128  # columns: see `in_blocks`
_LOG_TWO_PI = math.log(2 * math.pi)


class _Gaps(NamedTuple):
    """Points with equally many gaps. Under precision P, the missing offsets m have precision P_mm and mean
    -P_mm^-1 P_mo o, for the other offsets o.
    """

    offsets: Floats  # (..., columns): from the mean, with those means in the gaps
    roots: np.ndarray  # (..., gaps, gaps): L with L L' = P_mm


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
        for points, gaps in _by_gaps(values, parts * width):
            if gaps.size:
                found = self._filled(np.arange(parts)[:, None], values[points] - self.means[:, None], gaps)
                whitened = self.whiteners @ found.offsets.mT
                integrals = gaps.shape[1] / 2 * _LOG_TWO_PI - _log_determinants(found.roots)
            else:
                whitened = self.whiteners @ (values[points].T - self.means[:, :, None])
                integrals = np.zeros(len(points))
            result[:, points] = integrals - np.einsum("kip,kip->kp", whitened, whitened) / 2
        return result + self.log_peaks[:, None]

    def fill(self, scores: Floats, parts: Indices, rng: np.random.Generator | None) -> None:
        """Writes in each gap a draw from the point's part or, without `rng`, the mean."""
        offsets = scores[:, self.columns] - self.means[parts]
        for points, gaps in _by_gaps(offsets, len(self.columns)):
            if gaps.size:
                found = self._filled(parts[points], offsets[points], gaps)
                filled = np.take_along_axis(found.offsets + self.means[parts[points]], gaps, axis=1)
                if rng is not None:
                    noise = rng.normal(size=(*gaps.shape, 1))
                    filled += np.linalg.solve(found.roots.mT, noise)[:, :, 0]
                scores[points[:, None], self.columns[gaps]] = filled

    def _filled(self, parts: Indices, offsets: Floats, gaps: Indices) -> _Gaps:
        offsets = np.nan_to_num(offsets)
        points = np.arange(len(gaps))[:, None]
        rows = self._precisions[parts[..., None], gaps]
        among = self._precisions[parts[..., None, None], gaps[:, :, None], gaps[:, None]]
        offsets[..., points, gaps] = -np.linalg.solve(among, rows @ offsets[..., None])[..., 0]
        return _Gaps(offsets, np.linalg.cholesky(among))


def in_blocks(width: int) -> list[Indices]:
    """A covariance costs the square of its columns, so a very wide table has several."""
    if not width:
        return []
    return np.array_split(np.arange(width), math.ceil(width / _WIDEST_BLOCK))


def _log_determinants(triangles: Floats) -> Floats:
    return np.log(np.diagonal(triangles, 0, -2, -1)).sum(axis=-1)


def _by_gaps(values: Floats, cost: int) -> Iterator[tuple[Indices, Indices]]:
    """A bounded number of points that have equally many gaps, and the (points, gaps) columns of those."""
    is_gap = np.isnan(values)
    counts = np.count_nonzero(is_gap, axis=1) if is_gap.any() else np.zeros(len(values), np.intp)
    for count in np.flatnonzero(np.bincount(counts)).tolist():
        alike = np.flatnonzero(counts == count)
        step = max(VALUES_IN_CACHE // (cost * (1 + count) + 1), 16)
        for first in range(0, len(alike), step):
            points = alike[first : first + step]
            if count:
                _, columns = np.nonzero(is_gap[points])
                yield points, columns.reshape(len(points), count)
            else:
                yield points, np.empty(0, np.intp)
