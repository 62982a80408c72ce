"""How unlike the training rows a query is, as a p-value against their leave-one-out densities.

A model that predicts a target may ignore a column, so one more view looks at every column alike. A row is
judged by the view in which it ranks lowest, and that rank is itself ranked among the training rows', so
using several views raises no more false alarms than using one.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from parzen.engine import Engine, Floats
from parzen.kernels.memo import once_per_model
from parzen.kernels.model import KernelModel
from parzen.kernels.sums import log_peaks
from parzen.kernels.view import Transform, View
from parzen.tables import statistics
from parzen.tables.holdout import Holdout
from parzen.tables.rows import Rows

_QUERIES = 4000
_TIE = 1e-3  # log densities this close are equal, as far as the engine can tell


class _Ranking(NamedTuple):
    scores: Floats  # increasing
    counts_below: Floats  # one longer: from 0 to the whole count

    @classmethod
    def of(cls, scores: Floats, counts: Floats) -> "_Ranking":
        order = np.argsort(scores)
        return cls(scores[order], np.r_[0, np.cumsum(counts[order])])

    def at_or_below(self, scores: Floats) -> Floats:
        return self.counts_below[np.searchsorted(self.scores, scores, side="right")]


def p_values(model: KernelModel, engine: Engine, points: Floats, supervised: bool) -> Floats:
    views, by_view, overall = _calibration(model, engine, supervised)
    ranks = []
    for view, ranking in zip(views, by_view, strict=True):
        log_sums = engine.log_sums(view.mixture(model.rows), view.transform(points))
        ranks.append(ranking.at_or_below(_log_densities(log_sums, model.totals.sum()) + _TIE))
    return (1 + overall.at_or_below(np.min(ranks, axis=0))) / (1 + overall.counts_below[-1])


@once_per_model
def _calibration(model: KernelModel, engine: Engine, supervised: bool) -> tuple[list[View], list[_Ranking], _Ranking]:
    rows = model.rows
    views = [*model.views, _even_view(rows)] if supervised else list(model.views)
    holdout = Holdout.of(rows, _QUERIES, model.rng(), engine)
    rankings, ranks = [], []
    for view in views:
        mixture = view.mixture(holdout.rows)
        outside = engine.log_sums(mixture, mixture.centres[holdout.queries], holdout.skip)
        whole = np.logaddexp(outside, holdout.log_remaining + log_peaks(mixture))
        scores = _log_densities(whole, np.maximum(model.totals.sum() - holdout.left_out, 1e-300))
        rankings.append(_Ranking.of(scores, holdout.counts))
        ranks.append(rankings[-1].at_or_below(scores + _TIE))
    return views, rankings, _Ranking.of(np.min(ranks, axis=0), holdout.counts)


def _log_densities(log_sums: Floats, total: Floats | float) -> Floats:
    return logsumexp(log_sums, axis=1) - np.log(total)


def _even_view(rows: Rows) -> View:
    """Every coordinate at unit variance. In one that never varied, any change is far."""
    centre, spread = statistics.mean(rows.points, rows.weights), statistics.std(rows.points, rows.weights)
    spread = np.where(spread > 0, spread, 1e-3 * np.where(centre, np.abs(centre), 1))
    return View.exponential(Transform(np.arange(len(centre)), centre=centre, spread=spread), rows, scale=3.0)
