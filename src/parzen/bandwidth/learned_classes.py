"""`bandwidth="auto"` for the classifier: two views of the table, each tuned for leave-one-out log loss."""

import numpy as np

from parzen import progress
from parzen.bandwidth import coordinates
from parzen.bandwidth.learned import QUERIES, STEPS, Loss, Objective, learn, mixed
from parzen.engine import Engine, Floats, Mixture
from parzen.kernels.model import Selection
from parzen.kernels.sums import Sums, shares_of
from parzen.kernels.view import Transform, View
from parzen.tables.holdout import Holdout
from parzen.tables.rows import Rows

_LEAST_RELEVANCE = 0.1


def learned_classes(rows: Rows, engine: Engine, rng: np.random.Generator) -> Selection:
    holdout, standard = Holdout.of(rows, QUERIES, rng), coordinates.standardised(rows)
    views, own_shares = [], []

    def add_view(transform: Transform, flattery: Floats | None = None) -> None:
        objective = Objective(engine, View.exponential(transform, rows), holdout, log_loss, advance, flattery)
        views.append(learn(objective))
        own_shares.append(_own(shares_of(objective.sums(views[-1])[2].log_sums), holdout))

    with progress.steps("Learning the widths", 2 * STEPS) as advance:
        add_view(coordinates.ranked(rows, standard, rng))
        # A rotation would stir useless columns in with the rest, so the first view's weights sift them out.
        weights = views[0].scales[0]
        relevance = weights * np.sqrt((weights**2).sum() / max((weights**4).sum(), 1e-300))
        kept = np.flatnonzero(relevance > _LEAST_RELEVANCE)
        add_view(*coordinates.whitened(rows, standard.keeping(kept), np.sqrt(relevance[kept]), rng))
    first, second = own_shares
    return Selection(
        mixed(views, lambda x: -holdout.counts @ np.log(x * first + (1 - x) * second)), learned=True
    )


def log_loss(sums: Sums, mixture: Mixture, holdout: Holdout) -> Loss:
    shares, own = shares_of(sums.log_sums), (np.arange(len(holdout.labels)), holdout.labels)
    padded = _own(shares, holdout)
    pull = holdout.counts * shares[own] / padded
    shares[own] -= 1
    return Loss(-holdout.counts @ np.log(padded), pull[:, None] * shares, np.empty((len(shares), 0)))


def _own(shares: Floats, holdout: Holdout) -> Floats:
    """The share of each query's own class, plus a little of its prior, which bounds a hopeless query's cost."""
    priors = holdout.rows.totals / holdout.rows.totals.sum()
    return shares[np.arange(len(shares)), holdout.labels] + priors[holdout.labels] / holdout.counts.sum()
