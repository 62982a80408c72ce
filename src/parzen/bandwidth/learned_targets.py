"""`bandwidth="auto"` for the regressor: two views tuned for leave-one-out squared error, then local planes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parzen import progress
from parzen.bandwidth import coordinates
from parzen.bandwidth.learned import QUERIES, STEPS, Loss, Objective, learn, mixed
from parzen.engine import Engine, Floats, Mixture
from parzen.kernels.model import Selection
from parzen.kernels.sums import Sums, held_out_sums, local_fit, own_shares
from parzen.kernels.view import View
from parzen.tables.holdout import Holdout
from parzen.tables.rows import Rows

_MOST_SLOPES = 12  # each pair of rows costs their square
_WIDENINGS = (0.0, 0.35, 0.7, 1.1)  # a plane bears wider kernels than a mean
_RIDGES = (0.003, 0.03, 0.3, 10.0)


def learned_targets(rows: Rows, engine: Engine, rng: np.random.Generator) -> Selection:
    holdout, standard = Holdout.of(rows, QUERIES, rng, engine), coordinates.standardised(rows)
    views, residuals = [], []
    with progress.steps("Learning the widths", 2 * (STEPS + len(_WIDENINGS))) as advance:
        for transform in standard, coordinates.ranked(rows, standard, rng):
            base = View.exponential(transform, rows).for_targets(rows)
            scatter = holdout.scatter / base.target_spread**2
            view = learn(Objective(engine, base, holdout, squared_error, advance))
            view, errors = _with_plane(view, engine, holdout, scatter, advance)
            views.append(view)
            residuals.append(errors)
    first, second = residuals
    return Selection(mixed(views, lambda x: _log_error((x * first + (1 - x) * second) ** 2 + scatter, holdout)), True)


def squared_error(sums: Sums, mixture: Mixture, holdout: Holdout, view: View) -> Loss:
    scatter = holdout.scatter / view.target_spread**2
    residuals = sums.means[:, 0, 1:] - mixture.values[holdout.queries]
    # A cell's own scatter costs more, the more the prediction leans on that cell.
    leverage = own_shares(sums, mixture, holdout)[:, None]
    squares = residuals**2 + scatter * (1 + leverage) ** 2
    factors = holdout.counts[:, None] / _mean_error(squares, holdout) / squares.shape[1]
    by_log_sum = -(factors * scatter * (1 + leverage) * leverage).sum(axis=1, keepdims=True)
    return Loss(_log_error(squares, holdout), by_log_sum, factors * residuals)


def _mean_error(squares: Floats, holdout: Holdout) -> float:
    return holdout.counts @ squares.mean(axis=1) / holdout.counts.sum() + 1e-10


def _log_error(squares: Floats, holdout: Holdout) -> float:
    """For each query, half the log of the mean squared error: a Gaussian log likelihood."""
    return holdout.counts.sum() * np.log(_mean_error(squares, holdout)) / 2


def _with_plane(
    view: View, engine: Engine, holdout: Holdout, scatter: Floats, advance: Callable[[], None]
) -> tuple[View, Floats]:
    """Add slopes on the weightiest coordinates, with the best widening and ridge. Also returns the residuals."""
    order = np.argsort(-view.scales[0] * view.transform(holdout.points).std(axis=0), kind="stable")
    leading = min(_MOST_SLOPES, len(order))
    view = replace(view, transform=view.transform.keeping(order), scales=view.scales[:, order], leading=leading)
    candidates = []
    for widening in _WIDENINGS:
        mixture = replace(view.mixture(holdout.rows), sharpness=np.exp([-widening]))
        sums, values = held_out_sums(engine, mixture, holdout, leading)[0], mixture.values
        leverage = own_shares(sums, mixture, holdout)[:, None]
        for ridge in _RIDGES:
            fits = np.clip(local_fit(sums.means, ridge), values.min(axis=0), values.max(axis=0))
            residuals = fits - values[holdout.queries]
            loss = _log_error(residuals**2 + scatter * (1 + leverage) ** 2, holdout)
            candidates.append((loss, replace(view, sharpness=mixture.sharpness, ridge=ridge), residuals))
        advance()
    return min(candidates, key=lambda candidate: candidate[0])[1:]
