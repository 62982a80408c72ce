"""Kernel density estimation."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin

from parzen.bandwidth import spread
from parzen.bandwidth.likelihood import likelihood
from parzen.bandwidth.paper import RULES, paper_rule
from parzen.engine import Engine, Floats
from parzen.errors import InputError
from parzen.estimators.windows import WindowEstimator
from parzen.kernels.model import Selection
from parzen.kernels.view import View
from parzen.tables.rows import Rows, effective_count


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

    bandwidth_rules = ("auto", *spread.RULES_OF_THUMB, *RULES)
    _numbers_only = True

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Weights are counts. `y` is ignored."""
        schema, rows, unit = self._first_rows(self._training_table(X, y), sample_weight)
        self._adopt(X, schema, self._first_model(schema, rows, unit, count=effective_count(rows.given_weights, unit)))
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, keeping the widths. The first call is `fit`."""
        if not hasattr(self, "model_"):
            return self.fit(X, y, sample_weight)
        self.model_ = self._extended(self.model_, self._query_table(X), sample_weight)
        return self

    def score_samples(self, X: Any) -> Floats:
        """The log density at each row."""
        return self._in_batches(X, lambda engine, points: self.model_.log_densities(self.model_.sums(engine, points)))

    def score(self, X: Any, y: Any = None) -> float:
        """The total log likelihood."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draws from the density, with dates as seconds since 1970. Without a seed, each call differs."""
        self._check_fitted()
        if not isinstance(n_samples, Integral) or n_samples < 0:
            raise InputError(f"n_samples must be a whole number from 0 up, not {n_samples!r}")
        rng, rows = np.random.default_rng(random_state), self.model_.rows
        chosen = rng.choice(len(rows.points), n_samples, p=rows.weights / rows.weights.sum())
        return rng.normal(rows.points[chosen], self.bandwidth_)

    def _apply_rule(self, rows: Rows, engine: Engine, rng: np.random.Generator, **extra: Any) -> Selection:
        columns, spreads = spread.class_spreads(rows, keep_constant=True)
        if self.bandwidth == "auto":
            return likelihood(rows, spreads[0], engine, rng)
        if self.bandwidth in spread.RULES_OF_THUMB:
            factor = spread.RULES_OF_THUMB[self.bandwidth](extra["count"], len(columns))
            return Selection((View.gaussian(columns, factor * spreads),))
        return paper_rule(self.bandwidth, rows, columns, spreads, engine, rng)
