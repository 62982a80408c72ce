"""The general regression neural network."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.estimators.state import adopt, engine_of, query_table
from parzen.estimators.windows import WindowEstimator
from parzen.experts.stacks import TargetStack
from parzen.fitting.growing import Batch
from parzen.fitting.targets import fit_targets
from parzen.insight.intervals import half_widths
from parzen.tables.labels import read_targets


class Interval(NamedTuple):
    lower: Floats
    upper: Floats


class GRNNRegressor(MultiOutputMixin, RegressorMixin, WindowEstimator):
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Weights are counts."""
        table = self._training_table(X, y)
        targets = read_targets(y, len(table.values))
        rows, unit = self._first_rows(table, sample_weight, targets=targets.reshape(len(targets), -1))
        adopt(self, X, self._first_model(rows, unit), target_shape_=targets.shape[1:])
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The first call is `fit`, and a learned model is fitted afresh as the rows grow."""
        if not hasattr(self, "model_"):
            self.fit(X, y, sample_weight)._remember_identifiers(X)
            return self
        table = query_table(self, X)
        targets = read_targets(y, len(table.values)).reshape(len(table.values), -1)
        if targets.shape[1] != self.model_.n_targets:
            raise InputError(f"y has {targets.shape[1]} targets, and the model has {self.model_.n_targets}")
        self.model_ = self._extended(self.model_, Batch(table, targets=targets), sample_weight)
        return self

    def predict(self, X: Any) -> Floats:
        """One value for each row, or one for each row and target."""
        return self._answers(X).reshape(-1, *self.target_shape_)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Interval:
        """Bounds that hold a new row's target with this probability, on average over rows like the training ones."""
        if not 0 < coverage < 1:
            raise InputError(f"coverage must lie between 0 and 1, not {coverage!r}")
        centres = self.predict(X)
        widths = half_widths(self.model_, engine_of(self), coverage).reshape(self.target_shape_)
        return Interval(centres - widths, centres + widths)

    @property
    def wild_rows_(self) -> Indices:
        """The positions of the training rows whose targets were taken for wild, and replaced by an estimate."""
        history = self.model_.history
        return np.empty(0, np.intp) if history is None else history.wild_rows.copy()

    @property
    def feature_importances_(self) -> Floats:
        """How far predictions move when each column is shuffled, as shares. Computed on first use."""
        return self._importances()
