"""Finds the rows of a tile that a query leaves out.

The packed positions are listed by id, and in order within an id. A query's rows are then one run of that
list, and those in a tile are a shorter run, found by bisection.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from parzen.engine.arrays import Indices
from parzen.engine.cpu import simd
from parzen.engine.cpu.tree import Tree
from parzen.engine.jit import inner, out_of_line
from parzen.engine.mixture import Mixture
from parzen.engine.records import by_reference


@by_reference
class LeftOut(NamedTuple):
    """Query q leaves out positions[starts[q]:stops[q]], which ascend."""

    positions: Indices
    starts: Indices  # (queries,)
    stops: Indices  # (queries,)


_cache: WeakKeyDictionary[Mixture, tuple[Indices, Indices]] = WeakKeyDictionary()


def find_left_out(mixture: Mixture, tree: Tree, leave_out: Indices) -> LeftOut:
    if leave_out.max(initial=-1) < 0:  # spares the sort
        empty_runs = np.zeros_like(leave_out)
        return LeftOut(np.empty(0, np.intp), empty_runs, empty_runs)
    if mixture not in _cache:
        _cache[mixture] = _listed_by_id(mixture.ids, tree)
    ids, positions = _cache[mixture]
    return LeftOut(positions, ids.searchsorted(leave_out, "left"), ids.searchsorted(leave_out, "right"))


def _listed_by_id(ids: Indices, tree: Tree) -> tuple[Indices, Indices]:
    """The rows' ids and positions, sorted by both. One joint key sorts several times as fast as `lexsort`."""
    order = ids.argsort()
    sorted_ids = ids[order]
    ranks = np.cumsum(np.diff(sorted_ids, prepend=-1) > 0)
    key_offsets = ranks * len(tree.row_at)
    keys = np.sort(key_offsets + tree.position_of[order])
    return sorted_ids, keys - key_offsets


@inner
def left_out_run(left_out: LeftOut, query: int, first: int, count: int) -> tuple[int, int]:
    """The start and stop of the query's run of `left_out.positions` within first:first + count."""
    positions = left_out.positions
    start = left_out.starts[query]
    stop = left_out.stops[query]
    if start == stop or (positions[stop - 1] < first) | (positions[start] >= first + count):
        return 0, 0
    return _bisect(positions, start, stop, first), _bisect(positions, start, stop, first + count)


@out_of_line
def _bisect(positions: Indices, start: int, stop: int, position: int) -> int:
    """The first place in start:stop that holds `position` or a later one."""
    simd.never_inline()
    while start < stop:
        middle = (start + stop) >> 1
        if positions[middle] < position:
            start = middle + 1
        else:
            stop = middle
    return start
