"""Looks for what a few columns do together, before the experts are fitted."""

from typing import NamedTuple

from parzen.engine import Floats
from parzen.model.context import FitContext
from parzen.model.training import Training
from parzen.network.box_search import find_boxes
from parzen.network.boxes import Boxes
from parzen.network.pair_search import find_pairs
from parzen.network.residuals import Residuals


class Interactions(NamedTuple):
    training: Training  # with pairs of columns derived, for every expert
    boxes: Boxes
    importances: Floats  # of each value of a point, on its own


def with_interactions(training: Training, targets: Floats, context: FitContext) -> Interactions:
    residuals = Residuals.of(training, targets, context)
    pairs = find_pairs(residuals, training.variables, context.rng)
    if pairs:
        training = training.with_pairs(pairs)
        residuals = residuals.with_pairs(training.rows.schema)
    boxes = find_boxes(training.variables, residuals, context.rng)
    return Interactions(training, boxes, residuals.importances)
