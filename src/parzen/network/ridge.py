"""Bayesian ridge regression on a design: the solve, and leave-one-out answers.

The targets are z = U b + noise, whose covariance is proportional to M = diag(1 / precisions) + the local units'
variance times their kernels within each tile. So b = A^-1 U' M^-1 z, with A = U' M^-1 U + diag(penalties), and the
local units' coefficients are that variance times M^-1 (z - U b).
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices, triangles
from parzen.network.design import Design

_LEAST_FREEDOM = 0.005  # a point's leverage counts as at most 1 less this
_FOLDS = 10
_MOST_WHITENED = 100_000  # points whose tiles' roots are kept, at up to 1 kB each
_ROUNDING = 3e-6  # of the Gram matrix's diagonal, in float32


class LeftOut(NamedTuple):
    """The posterior at some points, had nothing been observed at each."""

    means: Floats  # (points, outputs)
    variances: Floats  # (points,), in units of the noise's


def linearised(
    targets: Floats, counts: Floats, outputs: Floats, expected: Floats, slopes: Floats
) -> tuple[Floats, Floats]:
    """Precisions count * slope and targets output + (target - expected) / slope, whose ridge is a Newton step."""
    return counts * slopes, outputs + (targets - expected) / slopes[:, None]


class Whitener:
    """R with R' R = M^-1, for one chunk."""

    def __init__(self, design: Design, precisions: Floats, chunk: slice) -> None:
        self._roots: list[tuple[slice, np.ndarray]] = []
        self._scales = np.sqrt(precisions[chunk])[:, None].astype(design.engine.dtype)
        if (local := design.local) is not None:
            for at in range(*np.searchsorted(local.starts, [chunk.start, chunk.stop])):
                tile, basis = local.tiles[at], local.bases[at]
                kernels = local.variance * design.serial.kernel_block(basis, basis.centres)
                root = triangles.inverted(triangles.root_of(kernels, 1 / precisions[tile] + 1e-4, design.engine.dtype))
                self._roots.append((slice(tile.start - chunk.start, tile.stop - chunk.start), root))

    def whitened(self, values: np.ndarray) -> np.ndarray:
        """R values, written over them."""
        if not self._roots:
            values *= self._scales
        for rows, root in self._roots:
            triangles.lower_times(root.astype(values.dtype, copy=False), values[rows])
        return values

    def solved(self, values: np.ndarray) -> np.ndarray:
        """M^-1 values"""
        if not self._roots:
            return self._scales**2 * values
        return np.vstack([root.T @ (root @ values[rows]) for rows, root in self._roots])

    def rows_of_solved(self, values: np.ndarray, wanted: Indices) -> tuple[np.ndarray, Floats]:
        """Some rows of M^-1 values, and of M^-1's diagonal. There are local units, and `wanted` is increasing."""
        is_wanted = np.zeros(len(values), bool)
        is_wanted[wanted] = True
        parts = [(root.T[is_wanted[rows]], root, values[rows]) for rows, root in self._roots]
        diagonal = np.concatenate([(columns.astype(float) ** 2).sum(axis=1) for columns, _, _ in parts])
        return np.vstack([columns @ root @ part for columns, root, part in parts]), diagonal


@dataclass(frozen=True, eq=False)
class NormalEquations:
    design: Design
    precisions: Floats  # (points,)
    targets: Floats  # (points, outputs)
    gram: Floats  # the lower triangle of U' M^-1 U
    moments: Floats  # U' M^-1 z
    squares: float  # z' M^-1 z
    whiteners: dict[int, Whitener] = field(default_factory=dict)  # of the first chunks, by their starts

    @classmethod
    def of(cls, design: Design, precisions: Floats, targets: Floats) -> Self:
        whiteners = {}

        def of_chunk(chunk: slice) -> tuple[np.ndarray, np.ndarray, float]:
            whitener = Whitener(design, precisions, chunk)
            if chunk.stop <= _MOST_WHITENED:
                whiteners[chunk.start] = whitener
            units = whitener.whitened(design.at(chunk))
            values = whitener.whitened(np.array(targets[chunk], order="C"))
            return triangles.lower_gram(units), units.T @ values.astype(units.dtype), float((values**2).sum())

        count = design.ends[-1]
        gram = np.zeros((count, count))
        moments = np.zeros((count, targets.shape[1]))
        squares = np.zeros(1)
        design.add_up(of_chunk, gram, moments, squares)
        return cls(design, precisions, targets, gram, moments, squares.item(), whiteners)

    def for_targets(self, targets: Floats) -> Self:
        """Others at the same points, at a small part of the cost. There are no local units."""
        moments = self.design.transposed_times(self.precisions[:, None] * targets)
        return replace(self, targets=targets, moments=moments, squares=float(np.sum(self.precisions @ targets**2)))

    def with_pulls(self, coefficients: Floats, outputs: Floats, pulls: Floats) -> Self:
        """For the targets outputs + pulls / precisions, at a small part of the cost. There are no local units."""
        targets = outputs + pulls / self.precisions[:, None]
        moments = triangles.symmetric_times(self.gram, coefficients) + self.design.transposed_times(pulls)
        return replace(self, targets=targets, moments=moments, squares=float(np.sum(self.precisions @ targets**2)))

    def solved(self, penalties: Floats) -> "Posterior":
        diagonal = self.gram.diagonal()
        wanted = self.design.engine.dtype
        penalties = penalties + _ROUNDING * diagonal + 1e-6
        root = triangles.root_of(self.gram, penalties, triangles.safe_dtype(penalties[1:], diagonal[1:], wanted))
        coefficients = triangles.solved_with(root, self.moments)
        if root.dtype != float:  # a step of refinement wins back its rounding
            reached = triangles.symmetric_times(self.gram, coefficients) + penalties[:, None] * coefficients
            coefficients += triangles.solved_with(root, self.moments - reached)
        return Posterior(self, penalties, root, coefficients)


@dataclass(frozen=True, eq=False)
class Posterior:
    equations: NormalEquations
    penalties: Floats
    root: np.ndarray  # L with L L' = A
    coefficients: Floats

    @cached_property
    def inverse_root(self) -> np.ndarray:
        return triangles.inverted(self.root.astype(self.equations.design.engine.dtype))

    def times(self, factor: float) -> "Posterior":
        """For targets that are this many times as large."""
        equations = self.equations
        larger = {"targets": factor * equations.targets, "moments": factor * equations.moments}
        equations = replace(equations, squares=factor**2 * equations.squares, **larger)  # type: ignore[arg-type]
        return replace(self, equations=equations, coefficients=factor * self.coefficients)

    def degrees_of_freedom(self) -> Floats:
        """1 - penalty_i (A^-1)_ii: how far the data, and not the prior, settled each coefficient."""
        return 1 - self.penalties * np.einsum("ij,ij->j", self.inverse_root, self.inverse_root)

    def covariance(self, units: Indices) -> Floats:
        """Their rows and columns of A^-1."""
        columns = triangles.inverted(self.root.astype(float))[:, units]
        return columns.T @ columns

    def residual_squares(self) -> float:
        """(z - U b)' M^-1 (z - U b)"""
        equations, coefficients = self.equations, self.coefficients
        explained = np.sum(coefficients * (equations.moments + self.penalties[:, None] * coefficients))
        return max(equations.squares - explained, 0.0)

    def local_coefficients(self, variance: float) -> Floats:
        residuals = self._residuals
        parts = self.equations.design.map(lambda chunk: self._whitener(chunk).solved(residuals[chunk]))
        return variance * np.vstack(parts)

    def left_out(self, points: Indices, groups: Indices | None = None) -> LeftOut:
        """`groups` numbers every point's group, if those are to leave whole. There must be no local units then."""
        return self._left_out_alone(points) if groups is None else self._left_out_in_folds(points, groups % _FOLDS)

    def _left_out_in_folds(self, points: Indices, folds: Indices) -> LeftOut:
        means = np.empty((len(points), self.coefficients.shape[1]))
        for fold in np.unique(folds[points]):
            coefficients = self._coefficients_without(folds == fold)
            is_wanted = folds[points] == fold
            means[is_wanted] = self.equations.design.times(coefficients, points[is_wanted])
        return LeftOut(means, np.zeros(len(points)))

    def _coefficients_without(self, is_out: np.ndarray) -> Floats:
        """These points' part is taken off the normal equations, which are then solved again."""
        equations = self.equations
        part = NormalEquations.of(equations.design.on(is_out), equations.precisions[is_out], equations.targets[is_out])
        rest = np.subtract(equations.gram, part.gram, out=part.gram)
        root = triangles.root_of(rest, self.penalties, self.root.dtype)
        return triangles.solved_with(root, equations.moments - part.moments)

    def _left_out_alone(self, points: Indices) -> LeftOut:
        """Mean z_i - (M^-1 (z - U b))_i / d_i and variance 1 / d_i - 1 / precision_i.

        Here d_i = (M^-1 - M^-1 U A^-1 U' M^-1)_ii.
        """
        wanted, places = np.unique(points, return_inverse=True)
        equations = self.equations
        inverse_root = self.inverse_root
        design = self.equations.design
        residuals = None if design.local is None else self._residuals

        def of_chunk(chunk: slice) -> tuple[Floats, Floats]:
            inside = wanted[(wanted >= chunk.start) & (wanted < chunk.stop)]
            if residuals is None:
                diagonal = equations.precisions[inside]
                units = design.at(chunk, inside - chunk.start)
                pulls = diagonal[:, None] * (equations.targets[inside] - units @ self.coefficients.astype(units.dtype))
                units *= diagonal[:, None].astype(units.dtype)
            else:
                whitener = self._whitener(chunk)
                rows = inside - chunk.start
                plain, diagonal = whitener.rows_of_solved(design.plain_of(chunk), rows)
                units = design.from_plain(plain)
                pulls = whitener.solved(residuals[chunk])[rows]
            spread = triangles.times_transposed(units, inverse_root)
            freedom = np.maximum(diagonal - np.einsum("ru,ru->r", spread, spread), _LEAST_FREEDOM * diagonal)
            variances = np.maximum(1 / freedom - 1 / equations.precisions[inside], 0)
            return equations.targets[inside] - pulls / freedom[:, None], variances

        means, variances = zip(*design.map(of_chunk), strict=True)
        return LeftOut(np.vstack(means)[places], np.concatenate(variances)[places])

    @cached_property
    def _residuals(self) -> Floats:
        return self.equations.targets - self.equations.design.times(self.coefficients)

    def _whitener(self, chunk: slice) -> Whitener:
        equations = self.equations
        return equations.whiteners.get(chunk.start) or Whitener(equations.design, equations.precisions, chunk)
