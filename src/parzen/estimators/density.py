"""Kernel density estimation."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin

from parzen.bandwidth.paper import RULES
from parzen.bandwidth.spread import RULES_OF_THUMB
from parzen.engine import Floats
from parzen.errors import InputError
from parzen.estimators.state import adopt, fitted_of, on_a_snapshot, one_at_a_time, query_table, require_fitted, update
from parzen.estimators.windows import WindowEstimator
from parzen.experts.stacks import DensityStack
from parzen.fitting.densities import fit_density
from parzen.fitting.growing import Batch
from parzen.tables.labels import read_groups


class ParzenDensity(DensityMixin, WindowEstimator):
    """The mean of a Gaussian on each training row, with one width for each column.

    Parameters
    ----------
    bandwidth : "auto", "scott", "silverman", "std", "grid", "spacing", "spacing-search", number or array
        "auto" maximises the leave-one-out likelihood. "scott" and "silverman" are rules of thumb, and the
        next four are Zhong et al.'s options, searched by likelihood. A number, or an array for each column,
        is the standard deviation in the data's own units.
    dtype, n_jobs, random_state, device, verbose
        Shared by all estimators: see docs/api.md.
    """

    bandwidth_rules = ("auto", *RULES_OF_THUMB, *RULES)
    recipe = fit_density

    model_: DensityStack

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Weights are counts. `groups` labels related rows, which are also recognised unaided. `y` is ignored."""
        table = self._training_table(X, y)
        batch = Batch(table, groups=read_groups(groups, len(table.values)))
        adopt(self, X, self._fitted(*self._first_rows(batch, sample_weight), batch.groups))
        return self

    @one_at_a_time
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Add rows. The first call is `fit`, and learned widths are learned again as the rows grow."""
        if not hasattr(self, "model_"):
            return self.fit(X, y, sample_weight, groups=groups)
        table = query_table(self, X)
        batch = Batch(table, groups=read_groups(groups, len(table.values)))
        update(self, self._extended(fitted_of(self), batch, sample_weight))
        return self

    def score_samples(self, X: Any) -> Floats:
        """The log density at each row."""
        return self._answers(X)[:, 0]

    def score(self, X: Any, y: Any = None) -> float:
        """The total log likelihood."""
        return float(self.score_samples(X).sum())

    @on_a_snapshot
    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draws from the density, with dates as seconds since 1970. Without a seed, each call differs."""
        require_fitted(self)
        if not isinstance(n_samples, Integral) or n_samples < 0:
            raise InputError(f"n_samples must be a whole number from 0 up, not {n_samples!r}")
        rng, rows = np.random.default_rng(random_state), self.model_.rows
        chosen = rng.choice(len(rows.points), n_samples, p=rows.weights / rows.weights.sum())
        return rng.normal(rows.points[chosen], self.bandwidth_)
