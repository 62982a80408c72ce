"""The network's units at its training points, a chunk at a time, as the solves need them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.engine.threads import in_turn, map_slices, side_by_side
from parzen.engine.triangles import inverted, root_of, times_transposed
from parzen.network.boxes import Boxes
from parzen.network.column_units import ColumnUnits
from parzen.network.kernel_units import KernelUnits, LocalUnits, weighted_units

Result = TypeVar("Result")

_CHUNK = 2560  # rows
_MOST_KEPT = 40_000_000  # values
_SAMPLE = 500
_JITTER = 2e-5  # above float32's rounding in a block of kernels


@dataclass(frozen=True, eq=False)
class Design:
    """A constant, the one-column units, the boxes, and each set of kernel units times L^-T, for their own block L L'.

    That makes a ridge on the coefficients the kernel's own norm. All but the constant are centred. The *plain* units
    are without either step, which is far cheaper, and both are linear, so they can often wait for a smaller array.
    """

    engine: Engine
    columns: ColumnUnits
    points: Floats  # in the tiles' order, if there are local units
    boxes: Boxes = field(default_factory=Boxes.none)
    kernels: tuple[KernelUnits, ...] = ()
    local: LocalUnits | None = None
    _kept: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    @cached_property
    def ends(self) -> list[int]:
        """Of the constant, the one-column units, the boxes and each set of kernel units."""
        return np.cumsum([1, self.columns.count, self.boxes.count, *(each.count for each in self.kernels)]).tolist()

    @cached_property
    def serial(self) -> Engine:
        """For work inside `map`, which has the threads."""
        return replace(self.engine, threads=1)

    @cached_property
    def _inverse_roots(self) -> list[np.ndarray]:
        blocks = (self.engine.kernel_block(each.basis, each.basis.centres) for each in self.kernels)
        roots = (root_of(block, np.full(len(block), _JITTER), float) for block in blocks)
        return [inverted(root).astype(self.engine.dtype) for root in roots]

    @cached_property
    def sample(self) -> np.ndarray:
        """The uncentred units of a few points."""
        return self._decorrelated(self.plain_at(self.points[:: -(-len(self.points) // _SAMPLE)]))

    @cached_property
    def _means(self) -> np.ndarray:
        means = self.sample.mean(axis=0)
        means[0] = 0
        return means

    def on(self, kept: np.ndarray) -> "Design":
        """The very same units, without the local ones, at some of the points."""
        return self.at_other_points(self.points[kept], self.engine)

    def at_other_points(self, points: Floats, engine: Engine) -> "Design":
        part = replace(self, points=points, engine=engine, local=None)
        vars(part).update(_inverse_roots=self._inverse_roots, _means=self._means)
        return part

    def at(self, chunk: slice, wanted: Indices | slice = slice(None)) -> np.ndarray:
        """(points, units) for some points of a chunk, in a new array of the engine's precision."""
        plain = np.array(self.plain_of(chunk)[wanted]) if self._is_kept else self.plain_at(self.points[chunk][wanted])
        units = self._decorrelated(plain)
        units -= self._means
        return units

    def plain_of(self, chunk: slice) -> np.ndarray:
        """Not to be written to. A fit passes over them many times, so a small design keeps them."""
        if not self._is_kept:
            return self.plain_at(self.points[chunk])
        if chunk.start not in self._kept:
            self._kept[chunk.start] = self.plain_at(self.points[chunk])
        return self._kept[chunk.start]

    @cached_property
    def _is_kept(self) -> bool:
        return len(self.points) * self.ends[-1] <= _MOST_KEPT

    def plain_at(self, points: Floats) -> np.ndarray:
        units = np.zeros((len(points), self.ends[-1]), self.engine.dtype)
        units[:, 0] = 1
        self.columns.write(points, units, 1)
        units[:, self.ends[1] : self.ends[2]] = self.boxes(points)
        for each, span in zip(self.kernels, self._spans, strict=True):
            units[:, span] = self.serial.kernel_block(each.basis, each.features(points))
        return units

    def from_plain(self, sums: np.ndarray) -> np.ndarray:
        """Weighted sums of rows of the design, from the same sums of plain units, which are written over."""
        units = self._decorrelated(sums)
        units -= units[:, :1] * self._means
        return units

    def _decorrelated(self, units: np.ndarray) -> np.ndarray:
        for span, inverse_root in zip(self._spans, self._inverse_roots, strict=True):
            times_transposed(units[:, span], inverse_root.astype(units.dtype, copy=False))
        return units

    @cached_property
    def _spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.ends[2:])]

    def plain_coefficients(self, coefficients: Floats) -> Floats:
        """The coefficients on the plain units, from those on the design."""
        plain = coefficients.copy()
        plain[0] -= self._means.astype(float) @ coefficients
        for span, inverse_root in zip(self._spans, self._inverse_roots, strict=True):
            plain[span] = inverse_root.T @ coefficients[span]
        return plain

    @cached_property
    def chunks(self) -> list[slice]:
        """They hold whole tiles, are of about one size, and do not depend on the threads."""
        count = len(self.points)
        starts = np.linspace(0, count, -(-count // _CHUNK) + 1).astype(np.intp)
        if self.local is not None:
            starts = self.local.starts[np.searchsorted(self.local.starts, starts)]
        return [slice(*ends) for ends in pairwise(starts.tolist())]

    def map(self, work: Callable[[slice], Result]) -> list[Result]:
        """`work(chunk)` for each chunk."""
        return side_by_side(self._for_each_chunk(work), self.engine.threads)

    def add_up(self, work: Callable[[slice], Sequence[Any]], *totals: Floats) -> None:
        """Adds each of the results of `work(chunk)` to its total, in an order that the threads do not change."""

        def add(parts: Sequence[Any]) -> None:
            for total, part in zip(totals, parts, strict=True):
                total += part

        in_turn(self._for_each_chunk(work), add, self.engine.threads)

    def _for_each_chunk(self, work: Callable[[slice], Result]) -> list[Callable[[], Result]]:
        _ = self._means  # made before the threads ask for it
        return [partial(work, chunk) for chunk in self.chunks]

    def times(self, coefficients: Floats, wanted: Indices | slice = slice(None)) -> Floats:
        """Some rows of design @ coefficients."""
        plain = self.plain_coefficients(coefficients)
        if self._kept and isinstance(wanted, slice):
            narrow = plain.astype(self.engine.dtype)
            return np.vstack(self.map(lambda chunk: self.plain_of(chunk) @ narrow), dtype=float)[wanted]
        points = self.points[wanted]

        def of_part(part: slice) -> Floats:
            return weighted_units(self.serial, self.columns, self.boxes, self.kernels, points[part], plain)

        return np.vstack([plain[:0], *map_slices(of_part, len(points), _CHUNK, self.engine.threads)])

    def transposed_times(self, values: Floats) -> Floats:
        """design' @ values"""
        narrow = values.astype(self.engine.dtype)
        parts = self.map(lambda chunk: (narrow[chunk].T @ self.plain_of(chunk)).astype(float))
        return self.from_plain(np.ascontiguousarray(sum(parts))).T
