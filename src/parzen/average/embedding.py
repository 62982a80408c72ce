"""Learns a whole metric for a kernel average, where a weight for each column is not enough.

The rows are mapped to x R + layers(x). As with the widths, the map minimises the leave-one-out loss of the average,
here within random batches. The method follows Ye, Yin and Zhan's ModernNCA (arXiv:2407.03257).
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from parzen.average.descent import BATCH, descended
from parzen.engine import Floats, Indices
from parzen.model.context import FitContext
from parzen.model.coordinates import Coordinates
from parzen.model.layers import Layers
from parzen.model.ranks import Ranks
from parzen.model.training import Training
from parzen.model.variables import Variables
from parzen.model.windows import REACH, Windows
from parzen.tables import statistics

_RAMPS, _MOST_RAMPS_EACH = 128, 16
_MOST_NUMBERS, _MOST_FLAGS = 64, 96
_SAMPLE = 10_000  # points enough for quantiles
_LONG_ENOUGH, _BOXES_ENOUGH = (2000, 6000), (30, 110)  # the steps fade in between each pair
_FEWEST_STEPS, _USUAL_STEPS, _MOST_STEPS, _POINTS_PER_STEP = 100, 500, 2000, 45
_SET_ASIDE = 0.17
_NARROWING = 1.4  # all the rows lie closer together than a batch


class _Input(NamedTuple):
    """It rises evenly by `height`, as a coordinate goes from `low` to `high`."""

    coordinate: int
    low: float
    high: float
    height: float


class Embedding(NamedTuple):
    """The plan for one."""

    steps: int
    importances: Floats  # of each value of a point


def planned_embedding(
    training: Training, n_boxes: int, importances: Floats, rng: np.random.Generator
) -> tuple[Training, Embedding | None]:
    """It pays on a long table whose columns keep interacting, and is not worth its time on others.

    The map can learn its rows by heart. So the holdout shrinks to rows that it never sees, to weigh the experts.
    """
    count = round(training.growth * len(training.counts))
    is_long = statistics.ramp(count, *_LONG_ENOUGH)
    is_tangled = statistics.ramp(n_boxes, *_BOXES_ENOUGH)
    steps = int(np.clip(count / _POINTS_PER_STEP, _USUAL_STEPS, _MOST_STEPS) * is_long * is_tangled)
    if steps < _FEWEST_STEPS or training.variables.groups is not None:
        return training, None
    if training.n_elsewhere:  # it will see none of these rows
        return training, Embedding(steps, importances)
    set_aside = training.holdout.fewer(int(_SET_ASIDE * len(training.counts)), rng)
    return replace(training, holdout=set_aside), Embedding(steps, importances)


def embedded_windows(embedding: Embedding, training: Training, targets: Floats, rng: np.random.Generator) -> Windows:
    """`targets` are each point's class shares, or standard scores. The holdout's queries take no part."""
    if training.n_elsewhere:
        return training.searched_elsewhere(partial(_from_every_point, embedding), rng)
    held_out = training.observations.of_rows(training.holdout.rows)[training.holdout.queries]
    free = np.setdiff1d(np.arange(len(targets)), held_out)
    return _learned(embedding, training, targets, free, rng)


def _from_every_point(embedding: Embedding, training: Training, targets: Floats, context: FitContext) -> Windows:
    if training.rows.n_classes > 1:
        targets = training.observations.class_shares(training.rows)
    return _learned(embedding, training, targets, np.arange(len(targets)), context.rng)


def _learned(
    embedding: Embedding, training: Training, targets: Floats, free: Indices, rng: np.random.Generator
) -> Windows:
    steps, importances = embedding
    n_classes = training.rows.n_classes
    free = rng.permutation(free)[: steps * BATCH]

    coordinates = _inputs(training.variables, importances, rng)
    parts = np.array_split(training.points[free], 8)  # so that they are never all in float64
    inputs = np.vstack([coordinates(part).astype(np.float32) for part in parts])
    counts = training.counts[free, None] / training.counts.mean()
    found = descended(inputs, targets[free].astype(np.float32), counts.astype(np.float32), n_classes > 1, steps, rng)

    gates, rotation, first, *others = (each.astype(float) for each in found)
    layers = Layers(gates[:, None] * first, *others)
    coordinates = replace(coordinates, rotation=gates[:, None] * rotation, layers=layers)
    return replace(Windows.exponential(coordinates, n_classes, _NARROWING), reach=REACH)


def _inputs(variables: Variables, importances: Floats, rng: np.random.Generator) -> Coordinates:
    """Flags for the commonest levels, and ramps along the most important numbers; all centred."""
    encoding = variables.encoding
    sample = rng.permutation(len(variables.points))[:_SAMPLE]
    points = variables.points[sample]

    flags = np.setdiff1d(variables.for_averages(needs_matches=True), variables.for_kernels)
    flags = _leading(flags, encoding(points, flags).mean(axis=0), _MOST_FLAGS)
    inputs = [_Input(flag, 0.0, 1.0, 1.0) for flag in flags]

    numbers = variables.for_kernels
    numbers = _leading(numbers, importances[encoding.sources[numbers]], _MOST_NUMBERS)
    n_ramps = int(np.clip(_RAMPS // max(len(numbers), 1), 2, _MOST_RAMPS_EACH))
    for number, column in zip(numbers, encoding(points, numbers).T, strict=True):
        inputs += _ramps(number, column, n_ramps)

    selected, lows, highs, heights = map(np.array, zip(*inputs, strict=True))
    ranks = Ranks(np.column_stack([lows, highs]), np.outer(heights, [0, 1]))
    uncentred = Coordinates(encoding, selected, ranks)
    means = uncentred(points).mean(axis=0)
    return replace(uncentred, ranks=Ranks(ranks.knots, ranks.ranks - means[:, None]))


def _leading(coordinates: Indices, scores: Floats, count: int) -> Indices:
    best = np.argsort(-scores, kind="stable")[:count]
    return coordinates[np.sort(best)]


def _ramps(number: int, column: Floats, count: int) -> list[_Input]:
    """One between each two quantiles; and a standard score, within 3 of the median's."""
    edges = np.unique(np.quantile(column, np.linspace(0, 1, count + 1)))
    height = min(2 / np.sqrt(count), 0.7)
    ramps = [_Input(number, low, high, height) for low, high in pairwise(edges)]
    if len(ramps) < 2:
        return ramps
    spread = column.std()
    low = max(np.median(column) - 3 * spread, edges[0])
    high = min(np.median(column) + 3 * spread, edges[-1])
    return [*ramps, _Input(number, low, high, (high - low) / spread)]
