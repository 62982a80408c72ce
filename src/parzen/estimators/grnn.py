"""The general regression neural network."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from parzen.engine import Engine, Floats, Indices
from parzen.errors import InputError
from parzen.estimators.state import adopt, fitted_of, one_at_a_time, query_table, require_fitted, update
from parzen.estimators.supervised import SupervisedWindowEstimator
from parzen.recipes.growing import GivenRows
from parzen.recipes.targets import fit_targets, refitted
from parzen.tables.labels import read_groups, read_targets
from parzen.targets.quantiles import quantiles_of
from parzen.targets.stack import TargetStack


class Interval(NamedTuple):
    lower: Floats
    upper: Floats


class GRNNRegressor(MultiOutputMixin, RegressorMixin, SupervisedWindowEstimator):
    """Kernel regression, for one target or several.

    Parameters
    ----------
    bandwidth : "auto", number or array
        "auto" stacks a radial basis network and a kernel-weighted plane, and follows a trend for up to half the
        targets' range beyond it. A number, or an array for each column, is the Gaussian's standard deviation in
        the data's own units, and gives the plain weighted mean.
    dtype, n_jobs, random_state, device, verbose
        Shared by all estimators: see docs/api.md.
    """

    bandwidth_rules = ("auto",)
    recipe = fit_targets

    model_: TargetStack
    target_shape_: tuple[int, ...]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Weights are counts. `groups` labels related rows, which are also recognised unaided."""
        table = self._training_table(X, y)
        targets = read_targets(y, len(table.values))
        groups = read_groups(groups, len(table.values))
        batch = GivenRows(table, targets=targets.reshape(len(targets), -1), groups=groups)

        rows, unit = self._first_rows(batch, sample_weight)
        fitted = self._fitted(rows, unit, groups)
        adopt(self, X, fitted, target_shape_=targets.shape[1:])
        return self

    @one_at_a_time
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Add rows. The first call is `fit`, and a learned model is fitted afresh as the rows grow."""
        if not hasattr(self, "model_"):
            self.fit(X, y, sample_weight, groups=groups)
            self._remember_identifiers(X)
            return self
        table = query_table(self, X)
        targets = read_targets(y, len(table.values))
        targets = targets.reshape(len(targets), -1)
        if targets.shape[1] != self.model_.n_targets:
            raise InputError(f"y has {targets.shape[1]} targets, and the model has {self.model_.n_targets}")
        batch = GivenRows(table, targets=targets, groups=read_groups(groups, len(targets)))
        update(self, self._extended(fitted_of(self), batch, sample_weight))
        return self

    def predict(self, X: Any, *, groups: Any = None) -> Floats:
        """One value for each row, or one for each row and target. `groups` tells each row's group, as in `fit`."""
        return self._as_predicted(self._answers(X, groups))

    def predict_quantiles(self, X: Any, quantiles: Any, *, groups: Any = None) -> Floats:
        """For each row, the values that its target falls below with these probabilities. They never cross.

        The shape is (rows, quantiles), or (rows, targets, quantiles).
        """
        levels = np.atleast_1d(np.asarray(quantiles, float))
        if levels.ndim != 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
            raise InputError(f"quantiles must be a list of numbers between 0 and 1, not {quantiles!r}")

        def of_points(stack: TargetStack, engine: Engine, points: Floats) -> Floats:
            return quantiles_of(stack, engine, points, levels, partial(refitted, stack, engine))

        require_fitted(self)
        working_values = 8 * len(levels) * self.model_.n_targets
        found = self._in_batches(X, of_points, groups, extra=working_values)
        return found.reshape(-1, *self.target_shape_, len(levels))

    def predict_interval(self, X: Any, coverage: float = 0.9, *, groups: Any = None) -> Interval:
        """Bounds that hold each row's target with this probability, and are as likely to be too high as too low."""
        if not 0 < coverage < 1:
            raise InputError(f"coverage must lie between 0 and 1, not {coverage!r}")
        bounds = self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2], groups=groups)
        return Interval(bounds[..., 0], bounds[..., 1])

    @property
    def wild_rows_(self) -> Indices:
        """The positions of the training rows whose targets were taken for extreme, or for a code such as -9999."""
        return np.union1d(self.model_.extremes.rows, self.model_.coded_rows)

    def _as_predicted(self, answers: Floats) -> Floats:
        return answers.reshape(-1, *self.target_shape_)
