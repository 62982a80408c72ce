"""How much the model relies on each of the user's columns."""

import numpy as np

from parzen import progress
from parzen.engine import Engine, Floats, Indices
from parzen.kernels.memo import once_per_model
from parzen.kernels.model import KernelModel
from parzen.kernels.sums import shares_of, take_sums
from parzen.tables.holdout import Holdout

_ROWS, _SHUFFLED_QUERIES = 3000, 40_000


@once_per_model
def importances(model: KernelModel, engine: Engine, sources: Indices, n_columns: int) -> Floats:
    """How far leave-one-out predictions move when a column is shuffled: mean squares that add up to 1."""
    rng = model.rng()
    rows = Holdout.of(model.rows, _ROWS, rng, engine).alone().rows
    holdout = Holdout.of(rows, max(64, _SHUFFLED_QUERIES // n_columns), rng, engine)
    rows = holdout.rows
    # A cell of independent repeats stays whole: it is most of what such a table knows.
    skip = np.where(holdout.remaining.any(axis=1, keepdims=True), -1, holdout.skip)

    def predictions(points: Floats) -> Floats:
        sums = [
            take_sums(engine, view.mixture(rows), view.transform(points), view.leading, skip) for view in model.views
        ]
        if model.target_range.size:
            return model.targets(sums) / model.views[0].target_spread
        return shares_of(model.log_joints(sums))

    movements = np.zeros(n_columns)
    donors = rows.points[rng.choice(len(rows.points), len(skip), p=rows.weights / rows.weights.sum())]
    varying = np.unique(sources[np.ptp(rows.points, axis=0) > 0])
    with progress.steps("Weighing the columns", len(varying)) as advance:
        usual = predictions(holdout.points)
        for column in varying:
            shuffled = predictions(np.where(sources == column, donors, holdout.points))
            movements[column] = holdout.counts @ ((shuffled - usual) ** 2).sum(axis=1)
            advance()
    return movements / movements.sum() if movements.any() else movements
