"""Sums over bounded neighbourhoods: splits the queries among threads, and redoes in float64 what float32 missed."""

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
from parzen.engine.jit import compiled
from parzen.engine.mixture import Gradient, Mixture, Moments
from parzen.engine.threads import map_slices
from parzen.engine.tiling import BEAM, TILE, Tiling

_QUERIES_IN_A_TASK = 512


@dataclass(frozen=True)
class NearSums:
    dtype: str
    threads: int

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

        parts = [arrays(), *self._visit(near.near_gradient, mixture, queries, leave_out, arrays)]
        return Gradient(*(np.sum([part[at] for part in parts], axis=0) for at in (-2, -1)))

    def _nearest_tiles(self, tiling: Tiling, queries: Floats) -> Indices:
        tiles, tree = np.empty((len(queries), tiling.reach), np.intp), (tiling.means, tiling.first_parents)

        def work(part: slice) -> None:
            room = _room(get_ident(), 2, max(BEAM * TILE, len(tiling.scales)), np.float32)
            arrays = queries[part], room, np.empty((2, TILE + 1), np.intp), tiles[part]
            compiled(search, SHAPE)(*tree, tiling.origin, tiling.scales, *arrays)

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
        tiling, dtypes = mixture.tiling, dict.fromkeys([np.dtype(self.dtype).type, np.float64])
        assert tiling is not None
        tiles, pending = self._nearest_tiles(tiling, queries), np.ones(len(queries), bool)

        def work(part: slice) -> tuple:
            own, waiting = arrays(), order[part]
            for dtype in dtypes:
                room = _room(get_ident(), 3 + n_terms, max(tiling.reach * TILE, mixture.n_features), dtype)
                visits = near.Visits(queries, tiles, leave_out, pending, waiting)
                compiled(loop, f"{dtype.__name__}_{SHAPE}")(packed_near(mixture, dtype), room, visits, *own)
                if not len(waiting := waiting[pending[waiting]]):
                    break
            return own

        packed_near(mixture, next(iter(dtypes)))  # once, before the threads ask for it
        order = tiles[:, tiling.reach // 2].argsort(kind="stable")  # neighbours find their tiles in the cache
        return map_slices(work, len(queries), _QUERIES_IN_A_TASK, self.threads)


@lru_cache(maxsize=32)
def _room(thread: int, height: int, length: int, dtype: type) -> np.ndarray:
    """Rows of an odd number of tiles do not compete for the same lines of the cache."""
    return aligned((height, (-(-length // TILE) | 1) * TILE), dtype)
