"""The general regression neural network."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from parzen.engine import Engine, Floats, Indices
from parzen.engine.blas import one_blas_thread
from parzen.errors import InputError
from parzen.estimators.notices import warn_of_queries, warn_of_targets
from parzen.estimators.state import (
    adopt,
    engine_of,
    fitted_of,
    on_a_snapshot,
    one_at_a_time,
    query_table,
    require_fitted,
    update,
)
from parzen.estimators.suggesting import checked_count, checked_goal, checked_target, rows_of, with_results
from parzen.estimators.supervised import SupervisedWindowEstimator
from parzen.insight.suggestions import Region, best_candidates, best_points
from parzen.model.grouping import routed
from parzen.recipes.growing import GivenRows
from parzen.recipes.targets import fit_targets
from parzen.tables.labels import read_groups, read_targets
from parzen.tables.looks import Look
from parzen.tables.surprises import surprises_in
from parzen.tables.weights import read_weights
from parzen.targets.quantiles import quantiles_of, spreads_of
from parzen.targets.stack import TargetStack
from parzen.targets.surrogate import Surrogate

_RESULTS = "prediction", "lower", "upper"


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
    text : None, False, list of columns, or mapping from columns to booleans
        By default, text is read where held-out rows show that it helps. A listed column is read as text in any
        case. False keeps a column, or all, from that.
    monotonic_cst : None, mapping by column, or array with an entry for each
        1 where the prediction may only rise with the column, -1 where it may only fall, and 0 for neither.
    dtype, n_jobs, random_state, device, verbose
        Shared by all estimators: see docs/api.md.
    """

    bandwidth_rules = ("auto",)
    recipe = fit_targets

    model_: TargetStack
    target_shape_: tuple[int, ...]
    look_: Look

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Weights are counts. `groups` labels related rows, which are also recognised unaided.

        Several targets may have gaps. Each then uses the rows that have it.
        """
        table = self._training_table(X, y)
        targets = read_targets(y, len(table.values), allows_gaps=True)
        warn_of_targets(y)
        groups = read_groups(groups, len(table.values))
        batch = GivenRows(table, targets=targets.reshape(len(targets), -1), groups=groups)

        rows, unit = self._first_rows(batch, _weights_for(batch, sample_weight))
        fitted = self._fitted(rows, unit, groups, self._sources(table, rows))
        adopt(self, X, fitted, target_shape_=targets.shape[1:], look_=Look.of(X, fitted.model.schema))
        return self

    @one_at_a_time
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Add rows. The first call is `fit`, and a learned model is fitted afresh as the rows grow."""
        if not hasattr(self, "model_"):
            self.fit(X, y, sample_weight, groups=groups)
            self._remember_identifiers(X)
            return self
        self._require_rows("partial_fit")
        table = query_table(self, X)
        targets = read_targets(y, len(table.values), allows_gaps=True)
        warn_of_targets(y)
        targets = targets.reshape(len(targets), -1)
        if targets.shape[1] != self.model_.n_targets:
            raise InputError(f"y has {targets.shape[1]} targets, and the model has {self.model_.n_targets}")
        batch = GivenRows(table, targets=targets, groups=read_groups(groups, len(targets)))
        update(self, self._extended(fitted_of(self), batch, _weights_for(batch, sample_weight)))
        return self

    @on_a_snapshot
    def predict(self, X: Any, return_std: bool = False, *, groups: Any = None) -> Any:
        """One value for each row, or one for each row and target. `groups` tells each row's group, as in `fit`.

        With `return_std`, also the standard deviation of a new measurement about each, noise included.
        """
        if not return_std:
            return self._as_predicted(self._answers(X, groups))

        def of_points(stack: TargetStack, engine: Engine, points: Floats) -> Floats:
            return np.stack([stack.answers(engine, points), spreads_of(stack, engine, points)], axis=-1)

        found = self._in_batches(X, of_points, groups)
        return self._as_predicted(found[..., 0]), self._as_predicted(found[..., 1])

    def predict_quantiles(self, X: Any, quantiles: Any, *, groups: Any = None) -> Floats:
        """For each row, the values that its target falls below with these probabilities. They never cross.

        The shape is (rows, quantiles), or (rows, targets, quantiles).
        """
        levels = checked_levels(quantiles)

        def of_points(stack: TargetStack, engine: Engine, points: Floats) -> Floats:
            return quantiles_of(stack, engine, points, levels)

        require_fitted(self)
        working_values = 8 * len(levels) * self.model_.n_targets
        found = self._in_batches(X, of_points, groups, extra=working_values)
        return found.reshape(-1, *self.target_shape_, len(levels))

    def predict_interval(self, X: Any, coverage: float = 0.9, *, groups: Any = None) -> Interval:
        """Bounds that hold each row's target with this probability, and are as likely to be too high as too low."""
        bounds = self.predict_quantiles(X, tails_of(coverage), groups=groups)
        return Interval(bounds[..., 0], bounds[..., 1])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared. Among several targets, the mean of each one's over the rows that have it."""
        from sklearn.metrics import r2_score  # slow to import, and a prediction does not need it

        predictions = self.predict(X)
        targets = read_targets(y, len(predictions), allows_gaps=True)
        if not np.isnan(targets).any():
            return float(r2_score(targets, predictions, sample_weight=sample_weight))
        weights = read_weights(sample_weight, len(targets))
        scores = []
        for truth, predicted in zip(targets.T, predictions.T, strict=True):
            has_it = ~np.isnan(truth)
            scores.append(r2_score(truth[has_it], predicted[has_it], sample_weight=weights[has_it]))
        return float(np.mean(scores))

    @on_a_snapshot
    def suggest(
        self, n: int = 1, candidates: Any = None, goal: Any = "max", *, target: Any = None, coverage: float = 0.9
    ) -> Any:
        """The n rows to measure next, as a table with the further columns `prediction`, `lower` and `upper`.

        `goal` is "max", "min", a wanted value, or "explore" to learn the most. They are among the `candidates`, or
        else within the training table's ranges and levels. Among several targets, `target` is one's position.
        """
        if isinstance(candidates, str):
            raise InputError(f"candidates must be a table, not {candidates!r}", "Give a goal as goal=")
        if candidates is not None:
            positions, results = self._chosen_among(candidates, n, goal, target, coverage)
            return with_results(rows_of(candidates, positions), results)
        require_fitted(self)
        with one_blas_thread():
            surrogate, region = self._surrogate(target)
            points = best_points(surrogate, region, checked_goal(goal), checked_count(n, None))
            stored = points[:, : len(self.schema_.used)]
            results = routed(
                fitted_of(self), self.schema_.with_derived(stored), partial(self._results, target, coverage)
            )
        return with_results(self.look_.table(stored, self.schema_), dict(zip(_RESULTS, results.T, strict=True)))

    def _chosen_among(
        self, candidates: Any, n: int, goal: Any, target: Any, coverage: float
    ) -> tuple[Indices, dict[str, Floats]]:
        table = query_table(self, candidates)
        count = checked_count(n, len(table.values))
        points = self.schema_.encode(table)
        warn_of_queries(surprises_in(table, points, self.schema_))
        with one_blas_thread():
            surrogate, region = self._surrogate(target, for_new_groups=False)
            positions = best_candidates(
                surrogate, region, checked_goal(goal), region.schema.with_derived(points), count
            )
            results = routed(fitted_of(self), points[positions], partial(self._results, target, coverage))
        return positions, dict(zip(_RESULTS, results.T, strict=True))

    def _results(self, target: Any, coverage: float, stack: TargetStack, points: Floats) -> Floats:
        """(points, 3): the prediction and its bounds."""
        engine, at = engine_of(self), checked_target(target, stack.n_targets)
        bounds = quantiles_of(stack, engine, points, tails_of(coverage))
        return np.column_stack([stack.answers(engine, points)[:, at], bounds[:, at]])

    def _surrogate(self, target: Any, for_new_groups: bool = True) -> tuple[Surrogate, Region]:
        """A row that is made up belongs to no known group, unless a column names the groups."""
        self._require_rows("suggest")
        stack, grouping = fitted_of(self)
        at = checked_target(target, stack.n_targets)
        if for_new_groups and grouping is not None and len(grouping.key) and not len(grouping.hidden):
            stack = grouping.second or stack
        if len(stack.by_target) > 1:
            stack, at = stack.by_target[at], 0
        if not stack.rows.n_varying:
            raise InputError("no column varies, so there is nothing to choose", "Fit on rows with different settings")
        region = Region.of(stack.rows, stack.schema, self.look_.are_whole[self.schema_.places])
        return Surrogate.of(stack, engine_of(self), at), region

    @property
    def wild_rows_(self) -> Indices:
        """The positions of the training rows whose targets were taken for extreme, or that a code left out."""
        return np.union1d(self.model_.extremes.rows, self.model_.coded_rows)

    def _as_predicted(self, answers: Floats) -> Floats:
        return answers.reshape(-1, *self.target_shape_)


def checked_levels(quantiles: Any) -> Floats:
    levels = np.atleast_1d(np.asarray(quantiles, float))
    if levels.ndim != 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
        raise InputError(f"quantiles must be a list of numbers between 0 and 1, not {quantiles!r}")
    return levels


def tails_of(coverage: float) -> Floats:
    if not 0 < coverage < 1:
        raise InputError(f"coverage must lie between 0 and 1, not {coverage!r}")
    return np.array([1 - coverage, 1 + coverage]) / 2


def _weights_for(batch: GivenRows, sample_weight: Any) -> Floats:
    """A row with no target at all has none."""
    assert batch.targets is not None
    weights = read_weights(sample_weight, len(batch.targets))
    return np.where(np.isnan(batch.targets).all(axis=1), 0, weights)
