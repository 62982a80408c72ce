"""A density's widths, by leave-one-out likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from parzen import progress
from parzen.bandwidth.optimise import descend, minimise
from parzen.bandwidth.spread import Spreads, scott_factor, typical_spreads
from parzen.engine import Engine, Floats
from parzen.experts.coordinates import Coordinates
from parzen.experts.sums import held_out_log_sums
from parzen.experts.windows import Windows
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout

_QUERIES, _EVALUATIONS = 2000, 15
_OUTLIER_NATS = 50.0  # a row this much less likely than a flat density no longer widens the kernels
_SHAPE_PENALTY = 2.0


def likelihood(rows: Rows, spreads: Spreads, engine: Engine, rng: np.random.Generator) -> Windows:
    """From Scott's rule, learn a common factor on the widths, and then a penalised factor for each."""
    spans, holdout = np.ptp(rows.points, axis=0), Holdout.of(rows, _QUERIES, rng, engine)
    varies, (typical, steps) = spans > 0, typical_spreads(rows, spreads.by_class[0], rng)
    log_scott = np.log(typical * scott_factor(len(rows.points), len(spans)))
    if not varies.any():
        return _windows(spreads.coordinates, log_scott)
    # On rounded data the likelihood grows without limit as the kernels shrink onto the grid.
    log_least = np.log(np.maximum(steps / 2, 1e-12 * typical))
    log_floors = _log_floors(holdout, np.where(varies, spans, typical))

    def shifted(shift: float) -> Floats:
        return np.maximum(log_scott + shift * varies, log_least)

    with progress.steps("Learning the widths", _EVALUATIONS + 4) as advance:
        objective = _Objective(engine, spreads.coordinates, holdout, log_floors, log_scott, varies, advance)
        start = shifted(descend(lambda shift: objective(shifted(shift), False)[0], 0.0, -0.7, 30))
        log_most = np.maximum(np.log(2 * np.maximum(spans, typical)), start)
        _, best = minimise(objective, start, _EVALUATIONS, varies * 1.0, log_least, log_most, tolerance=1e-7)
    return _windows(spreads.coordinates, best)


@dataclass(frozen=True)
class _Objective:
    """-mean_q log(1 + S_q / floor_q) + the shape's penalty, for held-out sums S, as a function of the log widths."""

    engine: Engine
    coordinates: Coordinates
    holdout: Holdout
    log_floors: Floats
    log_scott: Floats
    varies: NDArray[np.bool_]
    advance: Callable[[], None]

    def __call__(self, log_widths: Floats, with_gradient: bool = True) -> tuple[float, Floats]:
        holdout, mixture = self.holdout, _windows(self.coordinates, log_widths).mixture(self.holdout.rows)
        shares = holdout.counts / holdout.counts.sum()
        log_sums, elsewhere = held_out_log_sums(self.engine, mixture, holdout)
        floored = np.logaddexp(log_sums[:, 0], self.log_floors)
        cost, gradient = self._shape_penalty(log_widths)
        gradient += shares @ np.exp(log_sums[:, 0] - floored)  # from the kernels' normalising factor
        if with_gradient:
            factors = shares[:, None] * np.exp(elsewhere - floored[:, None])
            gradient += self.engine.gradient(mixture, holdout.points, elsewhere, factors, None, holdout.ids).log_scales
        self.advance()
        return float(shares @ (self.log_floors - floored) + cost), gradient

    def _shape_penalty(self, log_widths: Floats) -> tuple[float, Floats]:
        """2 sum_i (a_i - mean(a))^2 / n and its gradient, where a is the log of each width over Scott's."""
        shape = (log_widths - self.log_scott) * self.varies
        shape -= shape.sum() / self.varies.sum() * self.varies
        strength = _SHAPE_PENALTY / self.holdout.counts.sum()
        return strength * shape @ shape, 2 * strength * shape


def _log_floors(holdout: Holdout, spans: Floats) -> Floats:
    """The log sum that a flat density over the spans would give, less 50 and 1 for each column."""
    return np.log(holdout.staying) - np.log(spans).sum() - _OUTLIER_NATS - len(spans)


def _windows(coordinates: Coordinates, log_widths: Floats) -> Windows:
    return Windows.gaussian(coordinates, np.exp(log_widths)[None])
