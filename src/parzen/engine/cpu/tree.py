"""Orders each class's rows into spatial tiles, under a tree of bounding boxes."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.cpu.geometry import BOX_FEATURES, PANEL_BYTES, TILE
from parzen.engine.mixture import Mixture
from parzen.engine.records import by_reference

_SPREAD_SAMPLE = 64


@by_reference
class Tree(NamedTuple):
    """Nodes in depth-first order, so a walk needs no stack: enter a node with +1, pass it with `after`.

    A *position* is a place in the packed order, in which each class is padded to whole panels.
    """

    roots: Indices  # (classes + 1,)
    after: Indices  # (nodes,): the next node outside this one; a leaf's is its own number plus 1
    first: Indices  # (nodes,): the first position
    size: Indices  # (nodes,): rows inside
    split_feature: Indices  # (nodes,)
    split_value: Floats  # (nodes,)
    box_features: Indices  # (classes, box width)
    lower: Floats  # (nodes, box width), in the data's own units
    upper: Floats
    row_at: Indices  # (positions,): padding repeats the class's last row
    position_of: Indices  # (rows,)


@dataclass(slots=True)
class _Node:
    """The fields are as in `Tree`."""

    first: int
    size: int
    after: int = 0
    split_feature: int = 0
    split_value: float = math.inf
    lower: Floats = field(init=False)
    upper: Floats = field(init=False)


def build_tree(mixture: Mixture) -> Tree:
    width = min(mixture.n_features, BOX_FEATURES)
    panel = PANEL_BYTES // 4
    box_features = np.zeros((mixture.n_classes, width), np.intp)
    position_of = np.empty(len(mixture.centres), np.intp)
    row_at = [np.empty(0, np.intp)]
    nodes: list[_Node] = []
    roots = [0]

    first = 0
    for label in range(mixture.n_classes):
        centres = mixture.centres[mixture.members(label)]
        scales = mixture.scales[label]
        if len(centres):
            features = np.argsort(-_spreads(centres.T, scales), kind="stable")[:width]
            box_features[label] = features
            order = np.arange(mixture.starts[label], mixture.starts[label + 1])
            _split(np.ascontiguousarray(centres.T[features]), order, first, scales[features], features, nodes)

            position_of[order] = np.arange(first, first + len(order))
            padding = np.full(-len(order) % panel, order[-1])
            row_at += [order, padding]
            first += len(order) + len(padding)
        roots.append(len(nodes))

    return Tree(
        roots=np.array(roots),
        after=np.array([node.after for node in nodes], np.intp),
        first=np.array([node.first for node in nodes], np.intp),
        size=np.array([node.size for node in nodes], np.intp),
        split_feature=np.array([node.split_feature for node in nodes], np.intp),
        split_value=np.array([node.split_value for node in nodes], float),
        box_features=box_features,
        lower=np.array([node.lower for node in nodes], float).reshape(len(nodes), width),
        upper=np.array([node.upper for node in nodes], float).reshape(len(nodes), width),
        row_at=np.concatenate(row_at),
        position_of=position_of,
    )


def _split(columns: Floats, order: Indices, first: int, scales: Floats, features: Indices, nodes: list[_Node]) -> _Node:
    """Append the subtree over `columns` (features x rows), sorting `order` in place; return its root."""
    count = len(order)
    node = _Node(first, count)
    nodes.append(node)
    if count <= TILE:
        node.lower = columns.min(axis=1)
        node.upper = columns.max(axis=1)
    else:
        n_tiles = math.ceil(count / TILE)
        half = n_tiles // 2 * TILE  # every tile but a class's last is full
        by_value = np.arange(count)
        if len(features):
            widest = _spreads(columns, scales).argmax()
            by_value = np.argpartition(columns[widest], half)
            node.split_feature = features[widest]
            node.split_value = columns[widest, by_value[half]]
        order[:] = order[by_value]

        left = _split(columns.take(by_value[:half], 1), order[:half], first, scales, features, nodes)
        right = _split(columns.take(by_value[half:], 1), order[half:], first + half, scales, features, nodes)
        node.lower = np.minimum(left.lower, right.lower)
        node.upper = np.maximum(left.upper, right.upper)
    node.after = len(nodes)
    return node


def _spreads(columns: Floats, scales: Floats) -> Floats:
    """Each feature's scaled sum of absolute deviations, over a sample of the rows."""
    step = max(1, columns.shape[1] // _SPREAD_SAMPLE)
    sample = columns[:, ::step]
    means = sample.sum(axis=1, keepdims=True) / sample.shape[1]
    return np.abs(sample - means).sum(axis=1) * scales
