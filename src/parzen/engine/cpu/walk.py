"""Takes blocks of queries through each class's tree, and hands the tiles they reach to a reduction.

A query visits its home leaf first, which sets its cutoff, and then every other leaf within that cutoff, in
the tree's order. Nothing in that depends on the other queries, so neither does its result.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from parzen.engine.arrays import Floats, Indices
from parzen.engine.cpu import simd
from parzen.engine.cpu.geometry import BATCH, BLOCK
from parzen.engine.cpu.left_out import LeftOut
from parzen.engine.cpu.pack import Pack
from parzen.engine.cpu.tile import Scratch, batch_slots, run_tile
from parzen.engine.cpu.tree import Tree
from parzen.engine.jit import inner
from parzen.engine.records import by_reference

_SLACK = 1 + 1e-12  # a box and its rows round differently


@by_reference
class Job(NamedTuple):
    """One pass over some queries, in one form of the distance."""

    tree: Tree
    pack: Pack
    scratch: Scratch
    form: int
    queries: Floats  # (queries, features)
    left_out: LeftOut
    pending: NDArray[np.bool_]  # (queries, classes): what this pass should try
    errors: Floats  # (queries, classes): the reduction's bound on its error; untouched if it declines
    log2_neglect: float  # the share of a sum that pruning may drop
    allowed_error: float  # from rounding, in a log sum


class Reduction(Protocol):
    """What is done with the distances: a named tuple of arrays, passed by reference, with `inner` methods."""

    def begin_query(self, job: Job, label: int, slot: int) -> bool:
        """Prepare a slot, and say whether the job's form is worth trying for it."""

    def absorb_tile(self, job: Job, label: int, leaf: int, at: int, size: int) -> None:
        """Take in the tile loop's results for the slots `active[at:at + size]`, and tighten their cutoffs."""

    def finish_query(self, job: Job, label: int, slot: int) -> None:
        """Write the slot's result and error."""


def find_homes(tree: Tree, label: int, queries: Floats, homes: Indices) -> None:
    for query in range(len(queries)):
        homes[query] = _home(tree, label, queries, query)


def sweep(job: Job, reduction: Reduction) -> None:
    queries, classes = job.pending.shape
    for label in range(classes):
        query = 0
        while query < queries:
            size = 0
            while query < queries and size < BLOCK:
                if job.pending[query, label]:
                    _load_query(job, label, query, size)
                    if reduction.begin_query(job, label, size):
                        size += 1
                query += 1
            _walk(job, reduction, label, size)
            for slot in range(size):
                reduction.finish_query(job, label, slot)


@inner
def _home(tree: Tree, label: int, queries: Floats, query: int) -> int:
    node = tree.roots[label]
    while tree.after[node] > node + 1:
        left = not queries.shape[1] or queries[query, tree.split_feature[node]] < tree.split_value[node]
        node = node + 1 if left else tree.after[node + 1]
    return node


@inner
def _load_query(job: Job, label: int, query: int, slot: int) -> None:
    tree, pack, scratch = job.tree, job.pack, job.scratch
    norm = 0.0
    for feature in range(job.queries.shape[1]):
        value = job.queries[query, feature]
        if simd.itemsize(pack.panels) == 4:
            value = (value - pack.origins[label, feature]) * pack.scales[label, feature]
        scratch.points[slot, feature] = value
        scratch.doubled[slot, feature] = -2 * value
        norm += value * value
    for side in range(tree.box_features.shape[1]):
        scratch.corners[side, slot] = job.queries[query, tree.box_features[label, side]]

    scratch.query_at[slot] = query
    scratch.norms[slot] = norm
    scratch.homes[slot] = _home(tree, label, job.queries, query)
    scratch.references[slot] = np.inf
    scratch.cutoffs[slot] = np.inf


@inner
def _walk(job: Job, reduction: Reduction, label: int, size: int) -> None:
    """Visit the home leaves, and then the rest. One loop does both, so that `_visit` is compiled once."""
    tree, scratch = job.tree, job.scratch
    root = tree.roots[label]
    end = tree.roots[label + 1]
    at_homes = True
    last_home = -1
    node = root
    while node < end:
        if at_homes:
            leaf, count = _next_home(scratch, size, last_home, end)
            at_homes = leaf < end
            last_home = leaf
            if not at_homes and end == root + 1:
                break
        else:
            leaf = node
            count = _within_cutoff(job, label, node, size)
            node = node + 1 if count else tree.after[node]
            if tree.after[leaf] > leaf + 1:
                continue
        if count:
            _visit(job, reduction, label, leaf, count)


@inner
def _next_home(scratch: Scratch, size: int, previous: int, end: int) -> tuple[int, int]:
    """The first home leaf after `previous`, and how many slots it makes active."""
    leaf = end
    for slot in range(size):
        if scratch.homes[slot] > previous:
            leaf = min(leaf, scratch.homes[slot])

    count = 0
    for slot in range(size):
        scratch.active[count] = slot
        if scratch.homes[slot] == leaf:
            count += 1
    return leaf, count


@inner
def _within_cutoff(job: Job, label: int, node: int, size: int) -> int:
    """Make active the slots whose cutoff reaches the node's box, and count them."""
    tree, scratch = job.tree, job.scratch
    gaps = scratch.gaps
    for slot in range(size):
        gaps[slot] = 0.0
    for side in range(tree.box_features.shape[1]):
        lower = tree.lower[node, side]
        upper = tree.upper[node, side]
        scale = job.pack.scales[label, tree.box_features[label, side]]
        for slot in range(size):
            corner = scratch.corners[side, slot]
            nearest = lower if corner < lower else corner
            nearest = upper if nearest > upper else nearest
            gap = (corner - nearest) * scale
            gaps[slot] += gap * gap

    count = 0
    for slot in range(size):
        scratch.active[count] = slot
        is_active = (gaps[slot] <= scratch.cutoffs[slot] * _SLACK) & (scratch.homes[slot] != node)
        count += is_active  # a branch would mispredict
    return count


@inner
def _visit(job: Job, reduction: Reduction, label: int, leaf: int, count: int) -> None:
    pack, scratch = job.pack, job.scratch
    first = job.tree.first[leaf]
    rows = job.tree.size[leaf]
    for spare in range(count, count + BATCH):
        scratch.active[spare] = scratch.active[0]
    for at in range(0, count, BATCH):
        size = min(BATCH, count - at)
        if size > 2:
            run_tile(pack, scratch, batch_slots(scratch, at), 0, job.form, label, first, rows)
        else:
            for out in range(size):
                run_tile(pack, scratch, (scratch.active[at + out],), out, job.form, label, first, rows)
        reduction.absorb_tile(job, label, leaf, at, size)
