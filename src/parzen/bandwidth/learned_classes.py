"""`bandwidth="auto"` for the classifier: two views of the table, each tuned for leave-one-out log loss."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parzen import progress
from parzen.bandwidth import coordinates
from parzen.bandwidth.learned import QUERIES, STEPS, Loss, Objective, learn, mixed
from parzen.engine import Engine, Floats, Mixture
from parzen.kernels.model import KernelModel, Selection
from parzen.kernels.sums import Sums, shares_of
from parzen.kernels.view import Transform, View
from parzen.tables.holdout import Holdout
from parzen.tables.rows import Rows

_LEAST_RELEVANCE = 0.1
_ROWS_PER_WEIGHT, _FOLDS = 5, 3


def learned_classes(rows: Rows, engine: Engine, rng: np.random.Generator) -> Selection:
    is_wide = _is_wide(rows) and _FOLDS * 4 <= len(rows.points) < QUERIES
    with progress.steps("Learning the widths", 2 * STEPS * (1 + is_wide * _FOLDS)) as advance:
        views = _learn_views(rows, engine, rng, advance)
        if is_wide:
            views = _tempered(views, _deserved_contrast(rows, engine, rng, advance))
    return Selection(views, learned=True)


def _is_wide(rows: Rows) -> bool:
    return len(rows.points) < _ROWS_PER_WEIGHT * int(np.count_nonzero(np.ptp(rows.points, axis=0)))


def _learn_views(rows: Rows, engine: Engine, rng: np.random.Generator, advance: Callable[[], None]) -> tuple[View, ...]:
    holdout, standard = Holdout.of(rows, QUERIES, rng, engine), coordinates.standardised(rows)

    def learn_view(transform: Transform, flattery: Floats | None = None) -> tuple[View, Floats]:
        objective = Objective(engine, View.exponential(transform, rows), holdout, log_loss, advance, flattery)
        view = learn(objective)
        return view, _posteriors(objective.sums(view)[2], holdout, view)[1]

    ranks = coordinates.ranked(rows, standard, rng)
    ranked, first = learn_view(coordinates.screened(rows, ranks) if _is_wide(rows) else ranks)
    # A rotation would stir useless columns in with the rest, so the first view's weights sift them out.
    weights = ranked.scales[0] / ranked.transform.spread
    relevance = weights * np.sqrt((weights**2).sum() / max((weights**4).sum(), 1e-300))
    kept = np.flatnonzero(relevance > _LEAST_RELEVANCE)
    whitened, second = learn_view(*coordinates.whitened(rows, standard.keeping(kept), np.sqrt(relevance[kept]), rng))
    return mixed([ranked, whitened], lambda x: _summed(x * first + (1 - x) * second, holdout))


def log_loss(sums: Sums, mixture: Mixture, holdout: Holdout, view: View) -> Loss:
    errors, padded = _posteriors(sums, holdout, view)
    own = np.arange(len(errors)), holdout.labels
    pull = holdout.counts * errors[own] / padded
    errors[own] -= 1
    by_log_sum = view.contrast * pull[:, None] * errors
    log_densities = np.nan_to_num(sums.log_sums, neginf=0) - np.log(np.maximum(holdout.rows.priors, 1e-300))
    return Loss(_summed(padded, holdout), by_log_sum, np.empty((len(errors), 0)), (by_log_sum * log_densities).sum())


def _summed(own_posteriors: Floats, holdout: Holdout) -> float:
    return float(-holdout.counts @ np.log(own_posteriors))


def _posteriors(sums: Sums, holdout: Holdout, view: View) -> tuple[Floats, Floats]:
    """All classes', and the query's own plus a little of its prior, which bounds a hopeless query's cost."""
    rows, labels = holdout.rows, holdout.labels
    # A class of one observation can only ever be wrong here, which would teach the model to suppress it.
    can_win = np.bincount(labels, np.isfinite(sums.log_sums[np.arange(len(labels)), labels]), rows.n_classes) > 0
    shares = shares_of(np.where(can_win, view.log_joints(sums.log_sums, rows.priors), -np.inf))
    return shares, shares[np.arange(len(labels)), labels] + rows.priors[labels] / holdout.counts.sum()


def _deserved_contrast(rows: Rows, engine: Engine, rng: np.random.Generator, advance: Callable[[], None]) -> float:
    """With few rows for each weight, leave-one-out flatters the weights. So test the whole recipe on folds."""
    folds, trials = rng.permutation(rows.cells.max() + 1)[rows.cells] % _FOLDS, []
    for fold in np.unique(folds):
        rest, held = (Rows.of(rows.points, rows.weights * (folds != fold), rows.labels, rows.n_classes), folds == fold)
        model = KernelModel.of(Selection(_learn_views(rest, engine, rng, advance), learned=True), rest)
        trials.append((model, model.sums(engine, rows.points[held]), rows.labels[held], rows.weights[held]))

    def loss(factor: float) -> float:
        total = 0.0
        for model, sums, labels, weights in trials:
            tempered = replace(model, selection=Selection(_tempered(model.views, factor), learned=True))
            posteriors = shares_of(tempered.log_joints(sums))[np.arange(len(labels)), labels]
            total -= weights @ np.log(posteriors + 1e-6) / rows.weights.mean()
        return total + 2 * (1 - factor) ** 2

    return min(np.linspace(1, 0.05, 20).tolist(), key=loss)


def _tempered(views: tuple[View, ...], factor: float) -> tuple[View, ...]:
    return tuple(replace(view, contrast=view.contrast * factor) for view in views)
