"""Looks for what a few columns do together, before the experts are fitted."""

from typing import NamedTuple

from parzen.engine import Floats
from parzen.model.context import FitContext
from parzen.model.training import Training
from parzen.network.box_search import find_boxes
from parzen.network.boxes import Boxes
from parzen.network.pair_search import find_pairs
from parzen.network.placing import Kernels, kernel_units
from parzen.network.residuals import Residuals
from parzen.tables.pairs import Pair


class Interactions(NamedTuple):
    training: Training  # with pairs of columns derived, for every expert
    boxes: Boxes
    kernels: Kernels
    importances: Floats  # of each value of a point, on its own


def with_interactions(training: Training, targets: Floats, context: FitContext) -> Interactions:
    if training.n_elsewhere:
        pairs, found = training.searched_elsewhere(_without_rows, context.rng)
        return Interactions(training.with_pairs(pairs) if pairs else training, *found)
    residuals = Residuals.of(training, targets, context)
    pairs = find_pairs(residuals, training.variables, context.rng)
    if pairs:
        training = training.with_pairs(pairs)
        residuals = residuals.with_pairs(training.rows.schema)

    variables = training.variables
    is_logistic = training.rows.n_classes > 1 and targets.shape[1] == 1
    kernels, boxes = context.side_by_side(
        lambda own: kernel_units(variables, targets, own, with_local=not is_logistic),
        lambda own: find_boxes(variables, residuals, own.rng),
    )
    return Interactions(training, boxes, kernels, residuals.importances)


def _without_rows(training: Training, targets: Floats, context: FitContext) -> tuple[tuple[Pair, ...], tuple]:
    training, *found = with_interactions(training, targets, context)
    return training.rows.schema.pairs, tuple(found)
