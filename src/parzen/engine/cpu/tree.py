"""Orders each class's rows into spatial tiles, under a tree of bounding boxes."""

from typing import NamedTuple

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.cpu.geometry import BOX_FEATURES, PANEL_BYTES, TILE
from parzen.engine.mixture import Mixture

_SPREAD_SAMPLE = 64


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


def build_tree(mixture: Mixture) -> Tree:
    width, padding = min(mixture.n_features, BOX_FEATURES), PANEL_BYTES // 4
    box_features = np.zeros((mixture.n_classes, width), np.intp)
    position_of = np.empty(len(mixture.centres), np.intp)
    nodes: list[list] = []
    roots, row_at, first = [0], [np.empty(0, np.intp)], 0
    for label in range(mixture.n_classes):
        centres, scales = mixture.centres[mixture.members(label)], mixture.scales[label]
        if len(centres):
            features = box_features[label] = np.argsort(-_spreads(centres.T, scales), kind="stable")[:width]
            order = np.arange(mixture.starts[label], mixture.starts[label + 1])
            _split(np.ascontiguousarray(centres.T[features]), order, first, scales[features], features, nodes)
            position_of[order] = np.arange(first, first + len(order))
            row_at += [order, np.full(-len(order) % padding, order[-1])]
            first += len(order) + len(row_at[-1])
        roots.append(len(nodes))
    after, firsts, counts, features = (np.array([node[at] for node in nodes], np.intp) for at in range(4))
    values, lower, upper = (np.array([node[at] for node in nodes], float) for at in range(4, 7))
    boxes = lower.reshape(len(nodes), width), upper.reshape(len(nodes), width)
    layout = np.concatenate(row_at), position_of
    return Tree(np.array(roots), after, firsts, counts, features, values, box_features, *boxes, *layout)


def _split(columns: Floats, order: Indices, first: int, scales: Floats, features: Indices, nodes: list) -> list:
    """Append the subtree over `columns` (features x rows), sorting `order` in place; return its root."""
    count = len(order)
    node: list = [0, first, count, 0, np.inf, None, None]
    nodes.append(node)
    if count <= TILE:
        node[5:] = columns.min(axis=1), columns.max(axis=1)
    else:
        half = -(-count // TILE) // 2 * TILE  # every tile but a class's last is full
        by_value = np.arange(count)
        if len(features):
            widest = _spreads(columns, scales).argmax()
            by_value = np.argpartition(columns[widest], half)
            node[3:5] = features[widest], columns[widest, by_value[half]]
        order[:] = order[by_value]
        left = _split(columns.take(by_value[:half], 1), order[:half], first, scales, features, nodes)
        right = _split(columns.take(by_value[half:], 1), order[half:], first + half, scales, features, nodes)
        node[5:] = np.minimum(left[5], right[5]), np.maximum(left[6], right[6])
    node[0] = len(nodes)
    return node


def _spreads(columns: Floats, scales: Floats) -> Floats:
    sample = columns[:, :: max(1, columns.shape[1] // _SPREAD_SAMPLE)]
    return np.abs(sample - sample.sum(axis=1, keepdims=True) / sample.shape[1]).sum(axis=1) * scales
