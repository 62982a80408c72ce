"""What the three Parzen-window estimators share."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import DensityMixin

from parzen.engine import Floats
from parzen.engine.blas import one_blas_thread
from parzen.errors import InputError
from parzen.estimators.base import TableEstimator
from parzen.estimators.columns import stated_of
from parzen.estimators.notices import warn_of_fit
from parzen.estimators.state import (
    engine_of,
    is_learned,
    on_a_snapshot,
    query_table,
    reading_of,
    require_fitted,
    rng_of,
)
from parzen.experts.stack import Stack
from parzen.fitting.coded_gaps import target_codes, with_coded_gaps
from parzen.fitting.grouping import Fitted, fit_for_groups
from parzen.fitting.growing import Batch, extended
from parzen.fitting.population import Population
from parzen.fitting.request import Request
from parzen.insight import novelty
from parzen.insight.explain import Explanation, explain
from parzen.tables.restoring import digests_of
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.weights import read_weights, weight_unit

_TUNED = ("auto", "grid", "spacing-search")


class WindowEstimator(TableEstimator):
    bandwidth_rules: ClassVar[tuple[str, ...]]
    recipe: ClassVar[Callable[..., Stack]]
    """From `parzen.fitting`."""

    def __init__(
        self,
        bandwidth: Any = "auto",
        *,
        dtype: str = "float32",
        n_jobs: int | None = None,
        random_state: Any = 0,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self.bandwidth = bandwidth
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    @on_a_snapshot
    def explain(self, X: Any, k: int = 5, *, groups: Any = None) -> Explanation:
        """The k training rows with the largest shares of each prediction's weight.

        Returns `rows`, their positions in the table that was fitted, and `shares`, each of shape (queries, k).
        """
        require_fitted(self)
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a positive integer, not {k!r}")
        factors = self._class_log_factors()
        return self._in_batches(X, partial(explain, k=k, log_factors=factors), groups, extra=k)

    def novelty(self, X: Any, *, groups: Any = None) -> Floats:
        """A p-value for each row: the share of training rows that, left out, look at least as unusual.

        A row of the training table is left out itself, so scoring that table finds its outliers.
        """
        return self._in_batches(X, novelty.p_values, groups)

    @property
    def bandwidth_(self) -> Floats:
        """The kernels' widths in the data's own units; infinite for a column that is dropped.

        One for each of `schema_.coordinate_names`, which for a table of numbers are its columns, and in the
        classifier one row for each class. They are the Gaussians' standard deviations, except that learned
        ones are only summarised: by the typical step that counts as distance 1 in the first kernel average.
        """
        require_fitted(self)
        return named_widths(self, self.model_.widths(self.model_.shards[0]))

    def _class_log_factors(self) -> Floats:
        return np.zeros(1)

    def _first_rows(self, batch: Batch, sample_weight: Any, n_classes: int = 1) -> tuple[Rows, float]:
        check_rule(self)
        table, weights = batch.table, read_weights(sample_weight, len(batch.table.values))
        unit = weight_unit(weights)
        schema = Schema.fit(table, weights / unit, reading_of(self))
        schema = schema if batch.groups is None else schema.with_groups_hashed(batch.groups)
        return Rows.of(schema.encode(table), weights / unit, batch.labels, n_classes, batch.targets, schema), unit

    def _fitted(self, rows: Rows, unit: float, groups: Floats | None, **extra: Any) -> Fitted:
        with self._reporting():
            return fit_stacks(self, rows, unit, groups, **extra)

    def _remember_identifiers(self, X: Any) -> None:
        """After the first of some partial fits, since a later batch may show one to be a category."""
        model = self.model_
        if model.history is not None and len(model.schema.identifiers):
            rows = replace(model.rows, digests=digests_of(query_table(self, X), model.schema))
            self.model_ = replace(model, shards=(rows,))

    def _extended(self, fitted: Fitted, batch: Batch, sample_weight: Any) -> Fitted:
        weights = read_weights(sample_weight, len(batch.table.values))
        grown = extended(fitted, batch, weights, copy(self).set_params(bandwidth="auto")._fitted)
        warn_of_fit(grown, before=fitted)
        return grown


def check_rule(estimator: WindowEstimator) -> None:
    bandwidth, rules = estimator.bandwidth, estimator.bandwidth_rules
    if isinstance(bandwidth, str) and bandwidth not in rules:
        names = ", ".join(map(repr, rules))
        raise InputError(f"bandwidth must be a number, an array or one of {names}, not {bandwidth!r}")


def fit_stacks(estimator: WindowEstimator, rows: Rows, unit: float, groups: Floats | None, **extra: Any) -> Fitted:
    """Groups matter only to a rule that leaves rows out, so no others look for them."""
    is_tuned = isinstance(estimator.bandwidth, str) and estimator.bandwidth in _TUNED and not extra.get("validation")
    fit: Callable[[Rows], Stack] = partial(fit_stack, estimator, unit=unit, **extra)
    if not is_tuned and groups is None:
        return Fitted(fit(rows), None)
    is_density = isinstance(estimator, DensityMixin)
    with one_blas_thread():
        if is_learned(estimator) and not is_density:
            rows = with_coded_gaps(rows)
            if len(codes := target_codes(rows, engine_of(estimator))):
                rows = rows.without_targets(codes)
                fit = partial(_with_target_codes, fit, codes)
        return fit_for_groups(rows, groups, fit, is_learned(estimator), is_density)


def _with_target_codes(fit: Callable[[Rows], Any], codes: Floats, rows: Rows) -> Any:
    return replace(fit(rows), target_codes=codes)


def fit_stack(
    estimator: WindowEstimator, rows: Rows, unit: float, population: Population | None = None, **extra: Any
) -> Stack:
    """The estimator's recipe, under its settings. The estimator itself is left as it is."""
    rng, stated = rng_of(estimator), stated_of(estimator, rows.schema)
    request = Request(
        estimator.bandwidth, engine_of(estimator), rng, int(rng.integers(2**31)), unit, population, stated
    )
    with one_blas_thread():
        return type(estimator).recipe(rows, request, **extra)


def named_widths(estimator: WindowEstimator, by_class: Floats) -> Floats:
    """As `bandwidth_` has them: only a classifier's have a row for each class."""
    return by_class if hasattr(estimator, "classes_") else by_class[0]
