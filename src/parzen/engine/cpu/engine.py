"""Splits queries among threads, and takes each through the forms of the distance until it is accurate."""

import math
from collections.abc import Callable
from dataclasses import replace
from threading import get_ident
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from parzen.engine.arrays import Floats, Indices, contiguous
from parzen.engine.base import Engine, wanted_in_gradient
from parzen.engine.basis import Basis
from parzen.engine.cpu import blocks
from parzen.engine.cpu.geometry import BATCH, BLOCK, PANEL_BYTES, SHAPE, TILE, aligned
from parzen.engine.cpu.gradient import KernelGradient
from parzen.engine.cpu.grid_sums import log_sums_on_grids
from parzen.engine.cpu.left_out import find_left_out
from parzen.engine.cpu.near_sums import NearSums
from parzen.engine.cpu.nearest import SPARE_CANDIDATES, Nearest
from parzen.engine.cpu.pack import packed
from parzen.engine.cpu.sums import ABSOLUTE_ERROR, RELATIVE_ERROR, LogSums, WeightedMoments
from parzen.engine.cpu.tile import DIFFERENCE, EXACT, PRODUCT, scratch_for
from parzen.engine.cpu.units import packed_units
from parzen.engine.cpu.walk import Job, find_homes, sweep
from parzen.engine.jit import compiled
from parzen.engine.mixture import Gradient, Mixture, Moments, Neighbours
from parzen.engine.threads import map_slices

Result = TypeVar("Result")

_NEGLECT = {"float32": 5e-5, "float64": 1e-13}
# Bounds on one task, in multiply-adds: worth a thread's start, and over soon after Ctrl-C.
_LEAST_WORK = 1.5e7
_MOST_WORK = 6e9
_TASKS = 32


class CpuEngine(Engine):
    def _summing(self, mixture: Mixture) -> Any:
        return self if mixture.tiling is None else NearSums(self.dtype, self.threads, self.slack)

    def _log_sums(self, mixture: Mixture, queries: Floats, leave_out: Indices) -> Floats:
        def row_by_row(mixture: Mixture, queries: Floats, is_exact: bool = False) -> Floats:
            engine = replace(self, dtype="float64") if is_exact else self
            return engine._log_sums_by_tiles(mixture, queries, np.full(len(queries), -1))

        if self.dtype == "float32" and not (leave_out >= 0).any():
            on_grids = log_sums_on_grids(mixture, queries, row_by_row)
            if on_grids is not None:
                return on_grids
        return self._log_sums_by_tiles(mixture, queries, leave_out)

    def _log_sums_by_tiles(self, mixture: Mixture, queries: Floats, leave_out: Indices) -> Floats:
        result = np.empty((len(queries), mixture.n_classes))

        def work(rows: Indices) -> None:
            sums = np.full((len(rows), mixture.n_classes), -np.inf)
            reduction = LogSums(sums, aligned((BLOCK,), float))
            self._reduce(mixture, queries[rows], leave_out[rows], lambda _: reduction, sums=sums)
            result[rows] = sums

        self._in_parts(mixture, queries, work)
        return result

    def _moments(self, mixture: Mixture, queries: Floats, leave_out: Indices, leading: int) -> Moments:
        height = 1 + leading
        width = height + mixture.values.shape[1]
        result = Moments(np.empty(len(queries)), np.empty((len(queries), height, width)))

        def work(rows: Indices) -> None:
            sums = np.full((len(rows), 1), -np.inf)
            means = np.zeros((len(rows), height, width))

            def reduction(dtype: type) -> WeightedMoments:
                return WeightedMoments(sums, means, aligned((width, TILE), dtype))

            self._reduce(mixture, queries[rows], leave_out[rows], reduction)
            result.log_sums[rows] = sums[:, 0]
            result.means[rows] = means

        self._in_parts(mixture, queries, work, extra=height * width)
        return result

    def _gradient(
        self,
        mixture: Mixture,
        queries: Floats,
        leave_out: Indices,
        log_sums: Floats,
        by_class: Floats,
        by_value: Floats,
    ) -> Gradient:
        features = mixture.n_features
        wanted = wanted_in_gradient(log_sums, by_class, by_value)

        def work(rows: Indices) -> Gradient:
            part = Gradient(np.zeros(features), np.zeros(mixture.n_classes))

            def reduction(dtype: type) -> KernelGradient:
                panel = PANEL_BYTES // np.dtype(dtype).itemsize
                partial = aligned((features, panel), dtype)
                return KernelGradient(log_sums[rows], by_class[rows], by_value[rows], *part, partial)

            self._reduce(mixture, queries[rows], leave_out[rows], reduction, wanted=wanted[rows])
            return part

        total = Gradient(np.zeros(features), np.zeros(mixture.n_classes))
        for part in self._in_parts(mixture, queries, work, extra=2 * features):
            total = Gradient(total.log_scales + part.log_scales, total.log_sharpness + part.log_sharpness)
        return total

    def _nearest(self, mixture: Mixture, queries: Floats, leave_out: Indices, k: int) -> Neighbours:
        whole = (len(queries), mixture.n_classes, k)
        result = Neighbours(np.empty(whole), np.empty(whole, np.intp))

        def work(rows: Indices) -> None:
            shape = (len(rows), mixture.n_classes, k)
            heap_shape = (min(BLOCK, len(rows)), k + SPARE_CANDIDATES)
            reduction = Nearest(
                squared_distances=np.full(shape, np.inf),
                rows=np.full(shape, -1),
                centres=contiguous(mixture.centres),
                heap_distances=np.empty(heap_shape),
                heap_rows=np.empty(heap_shape, np.intp),
            )
            self._reduce(mixture, queries[rows], leave_out[rows], lambda _: reduction)
            result.squared_distances[rows] = reduction.squared_distances
            result.rows[rows] = reduction.rows

        heap_work = 2000 * k * mixture.n_classes / max(len(mixture.centres), 1)
        self._in_parts(mixture, queries, work, extra=heap_work)
        return result

    def _kernel_block(self, basis: Basis, queries: Floats) -> np.ndarray:
        block = np.empty((len(queries), basis.n_units), self.dtype)

        def work(part: slice) -> None:
            self._run_block_loop(blocks.write_kernels, basis, basis.n_units, queries[part], block[part])

        self._in_slices(basis, basis.n_units, queries, work)
        return block

    def _unit_sums(self, basis: Basis, queries: Floats, coefficients: Floats) -> Floats:
        starts = np.array([0, basis.n_units])  # one tile of all the units
        tiles = np.zeros(len(queries), np.intp)
        return self._tile_sums(basis, starts, tiles, queries, coefficients)

    def _tile_sums(
        self, basis: Basis, starts: Indices, tiles: Indices, queries: Floats, coefficients: Floats
    ) -> Floats:
        sums = np.empty((len(queries), coefficients.shape[1]))
        tile_sizes = starts[1:] - starts[:-1]
        longest = int(tile_sizes.max())

        def work(part: slice) -> None:
            arrays = starts, tiles[part], queries[part], coefficients, sums[part]
            self._run_block_loop(blocks.write_sums, basis, longest, *arrays)

        self._in_slices(basis, longest, queries, work, extra=sums.shape[1])
        return sums

    def _block_gradient(self, basis: Basis, queries: Floats, factors: np.ndarray) -> Floats:
        def work(part: slice) -> Floats:
            gradient = np.zeros(basis.n_features)
            own_factors = np.require(factors[part], self.dtype, ["C", "A", "W"])
            self._run_block_loop(blocks.add_gradient, basis, basis.n_units, queries[part], own_factors, gradient)
            return gradient

        parts = self._in_slices(basis, basis.n_units, queries, work, extra=basis.n_features)
        return sum(parts, np.zeros(basis.n_features))

    def _in_slices(
        self, basis: Basis, n_met: int, queries: Floats, work: Callable[[slice], Result], extra: int = 0
    ) -> list[Result]:
        """Run `work` on equal slices of the queries. The slices do not depend on the threads."""
        packed_units(basis, self.dtype)  # once, before the threads ask for it
        total = len(queries) * n_met * (basis.n_features + 8 + extra)
        tasks = min(total // _LEAST_WORK, _TASKS)
        tasks = max(tasks, total // _MOST_WORK + 1)
        step = BATCH * max(math.ceil(len(queries) / tasks / BATCH), 1)
        return map_slices(work, len(queries), step, self.threads)

    def _run_block_loop(self, loop: Callable[..., None], basis: Basis, n_met: int, *arrays: np.ndarray) -> None:
        units = packed_units(basis, self.dtype)
        n_panels, _, panel = units.panels.shape
        positions = min(math.ceil(n_met / panel) + 1, n_panels) * panel  # a tile may start within a panel
        strip = blocks.strip_for(get_ident(), basis.n_features, positions, self.dtype)
        compiled(loop, f"{self.dtype}_{SHAPE}")(units, strip, *arrays)

    def _in_parts(
        self, mixture: Mixture, queries: Floats, work: Callable[[Indices], Result], extra: float = 0
    ) -> list[Result]:
        """Run `work` on lists of queries that lie close together. The lists do not depend on the threads."""
        cost = (len(mixture.centres) + 64 * mixture.n_classes) * (mixture.n_features + 8 + extra)
        step = max(len(queries) / _TASKS, min(len(queries) / 8, BLOCK), _LEAST_WORK / cost)
        step = min(step, _MOST_WORK / cost, 4096)
        unit = BLOCK if step >= BLOCK else BATCH
        step = math.ceil(step / unit) * unit
        order = self._spatial_order(mixture, queries)
        return map_slices(lambda part: work(order[part]), len(queries), step, self.threads)

    def _spatial_order(self, mixture: Mixture, queries: Floats) -> Indices:
        """The queries by their leaf in the largest class's tree, if there are enough of both to gain by it."""
        if len(queries) <= BLOCK:
            return np.arange(len(queries))
        counts = np.diff(mixture.starts)
        if counts.max() <= 2 * TILE:
            return np.arange(len(queries))

        tree, _ = packed(mixture, np.dtype(self.dtype).type)
        homes = np.empty(len(queries), np.intp)
        compiled(find_homes)(tree, int(counts.argmax()), queries, homes)
        narrowest = np.min_scalar_type(len(tree.after))  # NumPy sorts short integers by radix
        return np.argsort(homes.astype(narrowest), kind="stable")

    def _reduce(
        self,
        mixture: Mixture,
        queries: Floats,
        leave_out: Indices,
        reduction: Callable[[type], Any],
        wanted: NDArray[np.bool_] | bool = True,
        sums: Floats | None = None,
    ) -> None:
        """Try ever more precise forms until every error is within the contract.

        Given the `sums`, a class far below a query's best may have a proportionally larger error.
        """
        has_rows = mixture.starts[1:] > mixture.starts[:-1]
        pending = np.ones((len(queries), mixture.n_classes), bool) & wanted & has_rows
        errors = np.where(pending, np.inf, 0.0)
        log2_neglect = math.log2(_NEGLECT[self.dtype])
        allowed = self.slack * ABSOLUTE_ERROR

        for form in self._forms(mixture):
            dtype = np.float64 if form == EXACT else np.float32
            tree, pack = packed(mixture, dtype)
            scratch = scratch_for(get_ident(), mixture.n_features, tree.box_features.shape[1], dtype)
            left_out = find_left_out(mixture, tree, leave_out)
            job = Job(tree, pack, scratch, form, queries, left_out, pending, errors, log2_neglect, allowed)
            state = reduction(dtype)
            variant = f"{type(state).__name__}_{dtype.__name__}_{SHAPE}"
            compiled(sweep, variant)(job, state)

            pending &= ~(errors <= allowed)
            if sums is not None and pending.any():
                with np.errstate(invalid="ignore"):
                    below_best = (sums - errors).max(axis=1, keepdims=True) - (sums + errors)
                    pending &= ~(errors <= allowed + RELATIVE_ERROR * below_best)
            if not pending.any():
                break

    def _forms(self, mixture: Mixture) -> list[int]:
        if self.dtype != "float32":
            return [EXACT]
        if mixture.kernel == "gaussian":
            return [PRODUCT, DIFFERENCE, EXACT]
        return [DIFFERENCE, EXACT]  # a square root would magnify the product form's error near zero
