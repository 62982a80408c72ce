"""Sums over bounded neighbourhoods: splits the queries among threads, and redoes in float64 what float32 missed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from threading import get_ident

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.cpu import near
from parzen.engine.cpu.geometry import SHAPE, aligned
from parzen.engine.cpu.near_pack import packed_near
from parzen.engine.cpu.near_search import search
from parzen.engine.cpu.sums import ABSOLUTE_ERROR
from parzen.engine.jit import compiled
from parzen.engine.mixture import Gradient, Mixture, Moments
from parzen.engine.threads import map_slices
from parzen.engine.tiling import BEAM, TILE, Tiling

_QUERIES_IN_A_TASK = 512


@dataclass(frozen=True)
class NearSums:
    dtype: str
    threads: int
    slack: float

    def _log_sums(self, mixture: Mixture, queries: Floats, leave_out: Indices) -> Floats:
        result = np.empty((len(queries), mixture.n_classes))
        self._visit(near.near_log_sums, mixture, queries, leave_out, lambda: (result,))
        return result

    def _moments(self, mixture: Mixture, queries: Floats, leave_out: Indices, leading: int) -> Moments:
        width = 1 + leading + mixture.values.shape[1]
        result = Moments(np.empty(len(queries)), np.zeros((len(queries), 1 + leading, width)))
        self._visit(near.near_moments, mixture, queries, leave_out, lambda: result, width + near.SPARE_TERMS)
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
        def arrays() -> tuple:
            return log_sums, by_class, by_value, np.zeros(mixture.n_features), np.zeros(mixture.n_classes)

        parts = [arrays()]  # zeros, in case there are no queries
        parts += self._visit(near.near_gradient, mixture, queries, leave_out, arrays)
        log_scales = np.sum([part[-2] for part in parts], axis=0)
        log_sharpness = np.sum([part[-1] for part in parts], axis=0)
        return Gradient(log_scales, log_sharpness)

    def _nearest_tiles(self, tiling: Tiling, queries: Floats) -> Indices:
        tiles = np.empty((len(queries), tiling.reach), np.intp)
        length = max(BEAM * TILE, len(tiling.scales))

        def work(part: slice) -> None:
            scratch = _scratch_for(get_ident(), 2, length, np.float32)
            beams = np.empty((2, TILE + 1), np.intp)
            loop = compiled(search, SHAPE)
            loop(
                tiling.means,
                tiling.first_parents,
                tiling.origin,
                tiling.scales,
                queries[part],
                scratch,
                beams,
                tiles[part],
            )

        map_slices(work, len(queries), _QUERIES_IN_A_TASK, self.threads)
        return tiles

    def _visit(
        self,
        loop: Callable[..., None],
        mixture: Mixture,
        queries: Floats,
        leave_out: Indices,
        arrays: Callable[[], tuple],
        n_terms: int = 0,
    ) -> list[tuple]:
        """Runs the loop with a task's own `arrays()`, which are returned. The tasks do not depend on the threads."""
        tiling = mixture.tiling
        assert tiling is not None
        tiles = self._nearest_tiles(tiling, queries)
        order = tiles[:, tiling.reach // 2].argsort(kind="stable")  # neighbours find their tiles in the cache
        pending = np.ones(len(queries), bool)
        dtypes = [np.float32, np.float64] if self.dtype == "float32" else [np.float64]
        length = max(tiling.reach * TILE, mixture.n_features)

        def work(part: slice) -> tuple:
            task_arrays = arrays()
            waiting = order[part]
            for dtype in dtypes:
                scratch = _scratch_for(get_ident(), 3 + n_terms, length, dtype)
                visits = near.Visits(queries, tiles, leave_out, pending, waiting, self.slack * ABSOLUTE_ERROR)
                compiled(loop, f"{dtype.__name__}_{SHAPE}")(packed_near(mixture, dtype), scratch, visits, *task_arrays)
                waiting = waiting[pending[waiting]]
                if not len(waiting):
                    break
            return task_arrays

        packed_near(mixture, dtypes[0])  # once, before the threads ask for it
        return map_slices(work, len(queries), _QUERIES_IN_A_TASK, self.threads)


@lru_cache(maxsize=32)
def _scratch_for(thread: int, height: int, length: int, dtype: type) -> np.ndarray:
    """Rows of an odd number of tiles do not compete for the same lines of the cache."""
    n_tiles = math.ceil(length / TILE)
    if n_tiles % 2 == 0:
        n_tiles += 1
    return aligned((height, n_tiles * TILE), dtype)
