"""How much a model relies on each of the user's columns."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parzen import progress
from parzen.engine import Engine, Floats
from parzen.memo import once_per_model
from parzen.model.stack import Stack
from parzen.model.sums import shares_of
from parzen.tables import statistics
from parzen.tables.schema import Schema
from parzen.validation.holdout import Holdout

_ROWS, _SHUFFLED_QUERIES = 3000, 40_000


@once_per_model
def importances(stack: Stack, engine: Engine) -> Floats:
    """`shuffled_shares` of leave-one-out predictions, on a bounded sample of the training rows."""
    rng = stack.rng()
    sample = Holdout.of(stack.rows, _ROWS, rng, engine).alone().rows
    n_queries = max(64, _SHUFFLED_QUERIES // len(stack.schema.columns))
    holdout = Holdout.of(sample, n_queries, rng, engine)
    rows = holdout.rows
    # A point of separate observations stays whole: it is most of what such a table knows.
    leave_out = np.where(holdout.remaining.any(axis=1), -1, holdout.ids)
    on_sample = replace(stack, shards=(rows,))
    spreads = target_spreads(stack.rows.targets, stack.rows.weights)

    def predict(points: Floats) -> Floats:
        answers = on_sample.answers(engine, points, leave_out)
        return answers / spreads if stack.n_targets else shares_of(answers)

    chances = rows.weights / rows.weights.sum()
    donors = rows.points[rng.choice(len(rows.points), len(leave_out), p=chances)]
    return shuffled_shares(predict, stack.schema, holdout.points, donors, holdout.counts)


def shuffled_shares(
    predict: Callable[[Floats], Floats], schema: Schema, points: Floats, donors: Floats, counts: Floats
) -> Floats:
    """sum_q counts_q |predict(point_q with its donor's value in column i) - predict(point_q)|^2, as shares over i."""
    usual = predict(schema.with_derived(points))
    movements = np.zeros(len(schema.columns))
    places = np.unique(schema.places)
    with progress.steps("Weighing the columns", len(places)) as advance:
        for place in places:
            at = slice(*schema.places.searchsorted([place, place + 1]))  # a text's scores move together
            if not np.array_equal(points[:, at], donors[:, at], equal_nan=True):
                shuffled = points.copy()
                shuffled[:, at] = donors[:, at]
                changes = predict(schema.with_derived(shuffled)) - usual
                movements[place] = counts @ (changes**2).sum(axis=1)
            advance()
    return movements / movements.sum() if movements.any() else movements


def target_spreads(targets: Floats, weights: Floats) -> Floats:
    """What makes several targets' movements comparable."""
    _, spreads = statistics.centre_and_spread(targets, weights)
    return spreads
