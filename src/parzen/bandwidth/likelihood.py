"""A density's widths, by leave-one-out likelihood."""

import numpy as np

from parzen import progress
from parzen.bandwidth.optimise import descend, minimise
from parzen.bandwidth.spread import scott_factor
from parzen.engine import Engine, Floats
from parzen.kernels.model import Selection
from parzen.kernels.sums import held_out_sums
from parzen.kernels.view import View
from parzen.tables import statistics
from parzen.tables.holdout import Holdout, stratified_sample
from parzen.tables.rows import Rows

_QUERIES, _EVALUATIONS = 2000, 15
_OUTLIER_NATS = 50.0  # a row this much less likely than a flat density no longer widens the kernels
_SHAPE_PENALTY = 2.0


def likelihood(rows: Rows, spreads: Floats, engine: Engine, rng: np.random.Generator) -> Selection:
    """Learn a common factor on each feature's spread, and a penalised factor for each feature."""
    columns, spans = np.arange(len(spreads)), np.ptp(rows.points, axis=0)
    varies, holdout = spans > 0, Holdout.of(rows, _QUERIES, rng, engine)
    typical, resolution = typical_spreads(rows, spreads, rng)
    log_start = np.log(typical * scott_factor(len(rows.points), len(columns)))
    # On rounded data the likelihood grows without limit as the kernels shrink onto the grid.
    log_least = np.log(np.maximum(resolution / 2, 1e-12 * typical))
    counts, remaining = (holdout.counts / holdout.counts.sum(), np.maximum(rows.totals[0] - holdout.left_out, 1e-300))
    floor = np.log(remaining) - np.log(np.where(varies, spans, typical)).sum() - _OUTLIER_NATS - len(columns)
    penalty = _SHAPE_PENALTY / holdout.counts.sum()

    def view_at(log_widths: Floats) -> View:
        return View.gaussian(columns, np.exp(log_widths)[None])

    def objective(log_widths: Floats, with_gradient: bool = True) -> tuple[float, Floats]:
        mixture = view_at(log_widths).mixture(holdout.rows)
        whole, outside = (sums.log_sums for sums in held_out_sums(engine, mixture, holdout))
        floored = np.logaddexp(whole[:, 0], floor)
        shape = (log_widths - log_start) * varies
        shape -= shape.sum() / varies.sum() * varies
        gradient = 2 * penalty * shape + counts @ np.exp(whole[:, 0] - floored)
        if with_gradient:
            factors = counts[:, None] * np.exp(outside - floored[:, None])
            gradient += engine.gradient(mixture, holdout.points, outside, factors, skip=holdout.skip).log_scales
        advance()
        return float(counts @ (floor - floored) + penalty * shape @ shape), gradient

    def shifted(shift: float) -> Floats:
        return np.maximum(log_start + shift * varies, log_least)

    if not varies.any():
        return Selection((view_at(log_start),))
    with progress.steps("Learning the widths", _EVALUATIONS + 4) as advance:
        start = shifted(descend(lambda shift: objective(shifted(shift), False)[0], 0.0, -0.7, 30))
        log_most = np.maximum(np.log(2 * np.maximum(spans, typical)), start)
        _, best = minimise(objective, start, _EVALUATIONS, varies * 1.0, log_least, log_most, tolerance=1e-7)
    return Selection((view_at(best),))


def typical_spreads(rows: Rows, spreads: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each feature's spread, unmoved by outliers, and the step that it was rounded to (0 if it was not)."""
    sample, _ = stratified_sample(rows, 20_000, rng)
    typical, resolution = spreads.copy(), np.zeros(len(spreads))
    for index, column in enumerate(rows.points[sample].T):
        between = np.ptp(statistics.quantiles(column, rows.weights[sample], [0.25, 0.75])) / 1.349
        typical[index] = min(typical[index], between) if between > 0 else typical[index]
        steps = np.diff(np.unique(column))
        if len(steps):
            resolution[index] = np.quantile(steps, 0.1, method="lower")
    return typical, resolution
