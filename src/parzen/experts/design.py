"""The network's units at its training points, a chunk at a time, as the solves need them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np
from scipy.linalg import LinAlgError, cholesky, get_lapack_funcs

from parzen.engine import Engine, Floats
from parzen.engine.threads import map_slices
from parzen.experts.column_units import ColumnUnits
from parzen.experts.kernel_units import KernelUnits, LocalUnits

Result = TypeVar("Result")

_CHUNK, _TILES_IN_A_CHUNK = 1024, 4
_KEPT_BYTES = 200e6  # further chunks are computed again at each pass
_SAMPLE = 500
_JITTER = 2e-5  # above float32's rounding in a block of kernels


@dataclass(frozen=True, eq=False)
class Design:
    """A constant, the one-column units, and each set of kernel units times L^-T, where L L' is their own block.

    That makes a ridge on the coefficients the kernel's own norm. All but the constant are centred.
    """

    engine: Engine
    columns: ColumnUnits
    kernels: tuple[KernelUnits, ...]
    local: LocalUnits | None
    points: Floats  # in the tiles' order, if there are local units
    _kept: dict[int, np.ndarray] = field(default_factory=dict)

    @cached_property
    def ends(self) -> list[int]:
        """Of the constant, the one-column units and each set of kernel units."""
        return np.cumsum([1, self.columns.count, *(each.count for each in self.kernels)]).tolist()

    @cached_property
    def serial(self) -> Engine:
        """For work inside `map`, which has the threads."""
        return replace(self.engine, threads=1)

    @cached_property
    def _decorrelations(self) -> list[Floats]:
        blocks = (self.engine.kernel_block(each.basis, each.basis.centres).astype(float) for each in self.kernels)
        return [inverse_triangle(root_of(block, np.full(len(block), _JITTER))).T for block in blocks]

    @cached_property
    def sample(self) -> np.ndarray:
        """The uncentred units of a few points."""
        return self._uncentred(self.points[:: -(-len(self.points) // _SAMPLE)])

    @cached_property
    def _means(self) -> np.ndarray:
        means = self.sample.mean(axis=0)
        means[0] = 0
        return means

    def on(self, is_kept: np.ndarray) -> "Design":
        """The very same units, without the local ones, at some of the points."""
        part = Design(self.engine, self.columns, self.kernels, None, self.points[is_kept])
        vars(part).update(_decorrelations=self._decorrelations, _means=self._means)
        return part

    def at(self, points: Floats) -> np.ndarray:
        """(points, units), in the engine's precision."""
        units = self._uncentred(points)
        units -= self._means
        return units

    def _uncentred(self, points: Floats) -> np.ndarray:
        units = np.empty((len(points), self.ends[-1]), self.engine.dtype)
        constant, columns, *kernels = np.split(units, self.ends[:-1], axis=1)
        constant[:] = 1
        self.columns.write(points, columns)
        for each, decorrelation, out in zip(self.kernels, self._decorrelations, kernels, strict=True):
            block = self.serial.kernel_block(each.basis, each.features(points))
            np.matmul(block, decorrelation.astype(block.dtype), out=out)
        return units

    def plain_coefficients(self, coefficients: Floats) -> Floats:
        """The coefficients on the units as they are, from those on the design."""
        constant, columns, *kernels = np.split(coefficients, self.ends[:-1])
        of_kernels = (each @ part for each, part in zip(self._decorrelations, kernels, strict=True))
        return np.vstack([constant - self._means.astype(float) @ coefficients, columns, *of_kernels])

    @cached_property
    def chunks(self) -> list[slice]:
        """They hold whole tiles."""
        count = len(self.points)
        starts = range(0, count, _CHUNK) if self.local is None else self.local.starts[:-1:_TILES_IN_A_CHUNK].tolist()
        return [slice(*ends) for ends in pairwise([*starts, count])]

    def map(self, work: Callable[[slice, np.ndarray], Result]) -> Iterator[Result]:
        """`work(chunk, its units)` for each chunk, in order, with only a few results in hand at a time."""
        threads, _ = self.engine.threads, self._means  # made before the threads ask for it
        for first in range(0, len(self.chunks), threads):
            chunks = self.chunks[first : first + threads]

            def on_one(at: slice, chunks: list[slice] = chunks) -> Result:
                return work(chunks[at.start], self._of_chunk(chunks[at.start]))

            yield from map_slices(on_one, len(chunks), 1, threads)

    def _of_chunk(self, chunk: slice) -> np.ndarray:
        units = self._kept.get(chunk.start)
        if units is None:
            units = self.at(self.points[chunk])
            if chunk.stop * units[0].nbytes <= _KEPT_BYTES:
                self._kept[chunk.start] = units
        return units

    def times(self, coefficients: Floats) -> Floats:
        narrow = coefficients.astype(self.engine.dtype)
        return np.vstack(list(self.map(lambda _, units: units @ narrow))).astype(float)


def root_of(matrix: np.ndarray, diagonal: Floats) -> np.ndarray:
    """The lower L with L L' = matrix + diag(diagonal). Where rounding forbids that, the diagonal grows."""
    while True:
        shifted = matrix.copy(order="F")
        shifted[np.diag_indices_from(shifted)] += diagonal
        try:
            return cholesky(shifted, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            if not np.isfinite(diagonal).all():
                raise
            diagonal = 2 * diagonal + 1e-5 * matrix.diagonal()


def inverse_triangle(lower: np.ndarray) -> np.ndarray:
    return get_lapack_funcs("trtri", (lower,))(lower, lower=True)[0]
