"""Bayesian ridge regression on a design: the solve, leave-one-out answers, and each point's weight in an answer.

The targets are z = U b + noise, whose covariance is proportional to M = diag(1 / precisions) + the local units'
variance times their kernels within each tile. So b = A^-1 U' M^-1 z, with A = U' M^-1 U + diag(penalties), and the
local units' coefficients are that variance times M^-1 (z - U b).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve

from parzen.engine import Floats, Indices
from parzen.experts.design import Design, inverse_triangle, root_of

_LEAST_FREEDOM = 0.005  # a point's leverage counts as at most 1 less this
_FOLDS = 10
_ROUNDING = 3e-6  # of the Gram matrix's diagonal, in float32


class LeftOut(NamedTuple):
    """The posterior at some points, had nothing been observed at each."""

    means: Floats  # (points, outputs)
    variances: Floats  # (points,), in units of the noise's


class _Whitener:
    """R with R' R = M^-1, for one chunk."""

    def __init__(self, design: Design, precisions: Floats, chunk: slice) -> None:
        self._roots: list[tuple[slice, np.ndarray]] = []
        self._scales = np.sqrt(precisions[chunk])[:, None].astype(design.engine.dtype)
        if (local := design.local) is not None:
            for at in range(*np.searchsorted(local.starts, [chunk.start, chunk.stop])):
                tile, basis = local.tiles[at], local.bases[at]
                root = root_of(
                    local.variance * design.serial.kernel_block(basis, basis.centres), 1 / precisions[tile] + 1e-4
                )
                self._roots.append((slice(tile.start - chunk.start, tile.stop - chunk.start), inverse_triangle(root)))

    def whitened(self, values: np.ndarray) -> np.ndarray:
        """R values"""
        if not self._roots:
            return self._scales * values
        return np.vstack([root @ values[rows] for rows, root in self._roots])

    def solved(self, values: np.ndarray, wanted: Indices | slice = slice(None)) -> np.ndarray:
        """Some rows of M^-1 values. `wanted` is increasing."""
        if not self._roots:
            return self._scales[wanted] ** 2 * values[wanted]
        is_wanted = np.zeros(len(values), bool)
        is_wanted[wanted] = True
        return np.vstack([(root.T[is_wanted[rows]] @ root) @ values[rows] for rows, root in self._roots])

    def diagonal(self) -> Floats:
        """Of M^-1."""
        if not self._roots:
            return self._scales[:, 0].astype(float) ** 2
        return np.concatenate([(root.astype(float) ** 2).sum(axis=0) for _, root in self._roots])


@dataclass(frozen=True, eq=False)
class NormalEquations:
    design: Design
    precisions: Floats  # (points,)
    targets: Floats  # (points, outputs)
    gram: Floats  # U' M^-1 U
    moments: Floats  # U' M^-1 z
    squares: float  # z' M^-1 z

    @classmethod
    def of(cls, design: Design, precisions: Floats, targets: Floats) -> Self:
        def of_chunk(chunk: slice, units: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
            whitener = _Whitener(design, precisions, chunk)
            units, values = whitener.whitened(units), whitener.whitened(targets[chunk])
            return units.T @ units, units.T @ values.astype(units.dtype), float((values**2).sum())

        count = design.ends[-1]
        gram, moments, squares = np.zeros((count, count)), np.zeros((count, targets.shape[1])), 0.0
        for part in design.map(of_chunk):
            gram += part[0]
            moments += part[1]
            squares += part[2]
        return cls(design, precisions, targets, gram, moments, squares)

    def solved(self, penalties: Floats) -> "Posterior":
        penalties = penalties + _ROUNDING * self.gram.diagonal() + 1e-6
        root = root_of(self.gram.T, penalties)
        coefficients = cho_solve((root, True), self.moments, check_finite=False)
        return Posterior(self, penalties, root.astype(self.design.engine.dtype), coefficients)


@dataclass(frozen=True, eq=False)
class Posterior:
    equations: NormalEquations
    penalties: Floats
    root: np.ndarray  # L with L L' = A
    coefficients: Floats

    @cached_property
    def _inverse_root(self) -> np.ndarray:
        return inverse_triangle(self.root)

    def times(self, factor: float) -> "Posterior":
        """For targets that are this many times as large."""
        equations = self.equations
        larger = {"targets": factor * equations.targets, "moments": factor * equations.moments}
        equations = replace(equations, squares=factor**2 * equations.squares, **larger)  # type: ignore[arg-type]
        return replace(self, equations=equations, coefficients=factor * self.coefficients)

    def degrees_of_freedom(self) -> Floats:
        """1 - penalty_i (A^-1)_ii: how far the data, and not the prior, settled each coefficient."""
        return 1 - self.penalties * np.einsum("ij,ij->j", self._inverse_root, self._inverse_root)

    def residual_squares(self) -> float:
        """(z - U b)' M^-1 (z - U b)"""
        equations, coefficients = self.equations, self.coefficients
        explained = np.sum(coefficients * (equations.moments + self.penalties[:, None] * coefficients))
        return max(equations.squares - explained, 0.0)

    def local_coefficients(self) -> Floats:
        def of_chunk(chunk: slice, units: np.ndarray) -> Floats:
            return self._whitener(chunk).solved(self._residuals(chunk, units))

        design = self.equations.design
        return np.vstack(list(design.map(of_chunk))) * (0 if design.local is None else design.local.variance)

    def left_out(self, points: Indices, groups: Indices | None = None) -> LeftOut:
        """`groups` numbers every point's group, if those are to leave whole. There must be no local units then."""
        return self._left_out_alone(points) if groups is None else self._left_out_in_folds(points, groups % _FOLDS)

    def _left_out_in_folds(self, points: Indices, folds: Indices) -> LeftOut:
        """Each fold's part is taken off the normal equations, which are then solved again."""
        equations, means = self.equations, np.empty((len(points), self.coefficients.shape[1]))
        for fold in np.unique(folds[points]):
            own, is_wanted = folds == fold, folds[points] == fold
            part = NormalEquations.of(equations.design.on(own), equations.precisions[own], equations.targets[own])
            root = root_of((equations.gram - part.gram).T, self.penalties)
            coefficients = cho_solve((root, True), equations.moments - part.moments, check_finite=False)
            means[is_wanted] = part.design.times(coefficients)[np.cumsum(own)[points[is_wanted]] - 1]
        return LeftOut(means, np.zeros(len(points)))

    def _left_out_alone(self, points: Indices) -> LeftOut:
        """Mean z_i - (M^-1 (z - U b))_i / d_i and variance 1 / d_i - 1 / precision_i.

        Here d_i = (M^-1 - M^-1 U A^-1 U' M^-1)_ii. Chunks without any of the points cost nothing more.
        """
        wanted, places = np.unique(points, return_inverse=True)
        equations, inverse_root = self.equations, self._inverse_root

        def of_chunk(chunk: slice, units: np.ndarray) -> tuple[Floats, Floats]:
            whitener, inside = self._whitener(chunk), wanted[(wanted >= chunk.start) & (wanted < chunk.stop)]
            rows = inside - chunk.start
            spread = whitener.solved(units, rows) @ inverse_root.T
            diagonal = whitener.diagonal()[rows]
            freedom = np.maximum(diagonal - np.einsum("ru,ru->r", spread, spread), _LEAST_FREEDOM * diagonal)
            means = equations.targets[inside] - whitener.solved(self._residuals(chunk, units), rows) / freedom[:, None]
            return means, np.maximum(1 / freedom - 1 / equations.precisions[inside], 0)

        means, variances = zip(*equations.design.map(of_chunk), strict=True)
        return LeftOut(np.vstack(means)[places], np.concatenate(variances)[places])

    def point_weights(self, queries: Floats) -> Floats:
        """(queries, points): k' M^-1 + (u - U' M^-1 k)' A^-1 U' M^-1, for a query's units u and local kernels k."""
        design, inverse_root = self.equations.design, self._inverse_root
        units, weights = design.at(queries), np.zeros((len(queries), len(design.points)))
        if (local := design.local) is not None:
            features = local.kernels.features(queries)
            for at, visitors in local.visits(features):
                tile, kernels = local.tiles[at], design.engine.kernel_block(local.bases[at], features[visitors])
                weights[visitors, tile] = local.variance * self._whitener(tile).solved(kernels.T).T
                units[visitors] -= weights[visitors, tile] @ design.at(design.points[tile])
        directions = inverse_root.T @ (inverse_root @ units.T)

        def add_chunk(chunk: slice, units: np.ndarray) -> None:
            weights[:, chunk] += self._whitener(chunk).solved(units @ directions).T

        list(design.map(add_chunk))
        return weights

    def _whitener(self, chunk: slice) -> _Whitener:
        return _Whitener(self.equations.design, self.equations.precisions, chunk)

    def _residuals(self, chunk: slice, units: np.ndarray) -> Floats:
        return self.equations.targets[chunk] - units @ self.coefficients.astype(units.dtype)
