"""What the one-column units leave unexplained. Pairs of columns and boxes are looked for in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from parzen.engine import Engine, Floats, Indices
from parzen.model.context import FitContext
from parzen.model.training import Training
from parzen.model.variables import Variables
from parzen.network.additive import additive_fit
from parzen.network.column_units import column_units
from parzen.network.design import Design
from parzen.network.evidence import Prior, logistic
from parzen.network.link import fit_link, linked
from parzen.network.ridge import Posterior
from parzen.tables import statistics
from parzen.tables.schema import Schema

RIDGE = 3.0
"""On a step, in units of precision."""

_MOST_POINTS = 30_000
_RAMPS, _SWEEPS = 200, 4


@dataclass(eq=False)
class Residuals:
    """Of a sample of the points. A search moves the `outputs` as it finds effects."""

    points: Floats
    counts: Floats
    targets: Floats  # (points, outputs): in units of the noise, or classes' shares
    outputs: Floats  # for classes, the log odds of each against the rest
    is_logistic: bool
    importances: Floats  # (the points' width,): the spread of each value's own effect

    @classmethod
    def of(cls, training: Training, targets: Floats, context: FitContext) -> Self:
        kept = np.sort(context.rng.permutation(len(targets))[:_MOST_POINTS])
        variables = training.variables.on(kept)
        is_logistic = training.rows.n_classes > 1
        fit: Callable[[Variables, Floats, Engine], _Fit]
        if not is_logistic:
            fit = _of_amounts
        elif targets.shape[1] == 1:
            fit = _of_two_classes
        else:
            fit = _of_many_classes
        posterior, targets, outputs = fit(variables, targets[kept], context.engine)
        importances = _importances(posterior, variables.schema.width)
        return cls(variables.points, variables.counts, targets, outputs, is_logistic, importances)

    def with_pairs(self, schema: Schema) -> Self:
        """Each of the schema's new pairs counts as important as its columns."""
        of_pairs = [self.importances[[pair.first, pair.second]].mean() for pair in schema.pairs]
        importances = np.insert(self.importances, schema.pair_start, of_pairs)
        return replace(self, points=schema.with_pairs_inserted(self.points), importances=importances)

    def pulls(self, rows: Indices | slice = slice(None), outputs: Indices | slice = slice(None)) -> Floats:
        """(rows, outputs, 3): the log likelihood's gradient g, its curvature h, and the variance of g.

        That variance is the mean of h and g^2, so that neither an outlier nor a noisy corner passes for an effect.
        """
        counts, predicted = self.counts[rows, None], self.outputs[rows][:, outputs]
        errors = self.targets[rows][:, outputs] - (expit(predicted) if self.is_logistic else predicted)
        slopes = expit(predicted) * expit(-predicted) if self.is_logistic else np.ones_like(errors)
        return counts[:, :, None] * np.stack([errors, slopes, (slopes + errors**2) / 2], axis=-1)


class _Fit(NamedTuple):
    posterior: Posterior
    targets: Floats
    outputs: Floats


def _of_two_classes(variables: Variables, shares: Floats, engine: Engine) -> _Fit:
    counts = variables.counts
    units = column_units(variables, shares, _RAMPS)
    design = Design(engine, units, variables.points)
    start = logit(statistics.mean(shares, counts).clip(1e-6, 1 - 1e-6))[None]
    prior = Prior.of_columns(units, 0.6, 1.0)
    posterior, _ = logistic(design, counts, shares, start, prior, _SWEEPS + 1)
    return _Fit(posterior, shares, design.times(posterior.coefficients))


def _of_many_classes(variables: Variables, shares: Floats, engine: Engine) -> _Fit:
    """Least squares on the shares, and then a link to log odds, without which its misfit would pass for effects."""
    counts = variables.counts
    spread = np.sqrt(np.mean(statistics.std(shares, counts) ** 2)) or 1.0
    posterior, _ = additive_fit(engine, variables, shares / spread, counts, n_ramps=_RAMPS, sweeps=_SWEEPS)
    fitted = spread * posterior.equations.design.times(posterior.coefficients)
    link = fit_link(fitted[::3], shares[::3].argmax(axis=1), counts[::3])
    posteriors = np.exp(linked(link, fitted))
    return _Fit(posterior, shares, logit(posteriors.clip(1e-5, 1 - 1e-5)))


def _of_amounts(variables: Variables, targets: Floats, engine: Engine) -> _Fit:
    counts = variables.counts
    centre, spread = statistics.centre_and_spread(targets, counts)
    scores = (targets - centre) / spread
    posterior, _ = additive_fit(engine, variables, scores, counts, n_ramps=_RAMPS, sweeps=_SWEEPS)
    outputs = posterior.equations.design.times(posterior.coefficients)
    noise = np.maximum(statistics.std(scores - outputs, counts), 0.02)
    return _Fit(posterior, scores / noise, outputs / noise)


def _importances(posterior: Posterior, width: int) -> Floats:
    design = posterior.equations.design
    sources = design.columns.sources
    units = design.sample[:, 1:]
    importances = np.zeros(width)
    for source in np.unique(sources):
        is_own = sources == source
        effects = units[:, is_own] @ posterior.coefficients[1:][is_own]
        importances[source] = np.sqrt(effects.var(axis=0).sum())
    return importances
