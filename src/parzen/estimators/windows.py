"""What the three Parzen-window estimators share."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import DensityMixin

from parzen.bandwidth.population import Population
from parzen.bandwidth.search import Validation
from parzen.compact.stacks import Compact
from parzen.engine import Floats
from parzen.engine.blas import one_blas_thread
from parzen.errors import InputError
from parzen.estimators.base import TableEstimator
from parzen.estimators.columns import stated_of, text_wishes
from parzen.estimators.constraints import constraints_of, with_monotone_values_kept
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
from parzen.insight import novelty
from parzen.insight.drift import Drift, column_drift
from parzen.insight.explain import Explanation, explain
from parzen.insight.profile import histograms_of
from parzen.model.grouping import Fitted
from parzen.model.parts import Parts
from parzen.model.stack import Stack
from parzen.recipes.backlogs import with_first_batch
from parzen.recipes.groups import fit_for_groups
from parzen.recipes.growing import GivenRows, extended
from parzen.recipes.request import Request
from parzen.recipes.texts import Source, read_texts, sources_in
from parzen.tables.restoring import digests_of, without_limit_flags
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import RawTable
from parzen.tables.weights import read_weights, weight_unit
from parzen.targets.codes import others_without_codes, without_codes

_TUNED = ("auto", "grid", "spacing-search")


class WindowEstimator(TableEstimator):
    bandwidth_rules: ClassVar[tuple[str, ...]]
    recipe: ClassVar[Callable[[Rows, Request], Stack]]
    """From `parzen.recipes`."""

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
        A compact model's are positions among its `prototypes_`.
        """
        require_fitted(self)
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a positive integer, not {k!r}")
        if isinstance(self.model_, Compact):
            summary = self.model_.summary
            return self._in_batches(
                X, lambda _, __, points: summary.explain(points, k), groups, summary.values_per_query
            )
        factors = self._class_log_factors()
        return self._in_batches(X, partial(explain, k=k, log_factors=factors), groups, extra=k)

    def novelty(self, X: Any, *, groups: Any = None) -> Floats:
        """A p-value for each row: the share of training rows that, left out, look at least as unusual.

        A row of the training table is left out itself, so scoring that table finds its outliers.
        """
        require_fitted(self)
        if isinstance(self.model_, Compact):
            extra = self.model_.summary.values_per_query
            return self._in_batches(X, lambda model, _, points: model.p_values(points), groups, extra)
        return self._in_batches(X, novelty.p_values, groups)

    @on_a_snapshot
    def drift(self, X: Any) -> Drift:
        """Whether these rows differ from the training rows, in which columns, and how far the predictions moved.

        A batch like the training rows has a `p_value` below 0.05 about one time in twenty.
        """
        points = self.schema_.encode(query_table(self, X))
        return column_drift(histograms_of(self.model_), points, self.schema_)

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

    def _first_rows(self, batch: GivenRows, sample_weight: Any, n_classes: int = 1) -> tuple[Rows, float]:
        check_rule(self)
        table = batch.table
        weights = read_weights(sample_weight, len(table.values))
        unit = weight_unit(weights)
        counts = weights / unit

        as_text = {at for at, is_wanted in text_wishes(self, table.names).items() if is_wanted}
        schema = Schema.fit(replace(table, declared=table.declared | as_text), counts, reading_of(self))
        if batch.groups is not None:
            schema = schema.with_groups_hashed(batch.groups)
        rows = Rows.of(schema.encode(table), counts, batch.labels, n_classes, batch.targets, schema)
        return rows, unit

    def _sources(self, table: RawTable, rows: Rows) -> list[Source]:
        return list(sources_in(table, rows.schema, text_wishes(self, table.names)))

    def _fitted(
        self,
        rows: Rows,
        unit: float,
        groups: Floats | None,
        sources: Sequence[Source] = (),
        validation: Validation | None = None,
    ) -> Fitted:
        with self._reporting():
            return fit_estimator(self, rows, unit, groups, sources, validation=validation)

    def _remember_identifiers(self, X: Any) -> None:
        """After the first of some partial fits, since a later batch may show one to be a category, or text."""
        model = self.model_
        if not model.is_learned:
            return
        table = query_table(self, X)
        if len(model.schema.identifiers):
            rows = replace(model.rows, digests=digests_of(table, model.schema))
            model = replace(model, shards=(rows,))
        has_given_groups = self.grouping_ is not None and self.grouping_.are_given
        self.model_ = with_first_batch(model, table, text_wishes(self, table.names), has_given_groups)

    def _extended(self, fitted: Fitted, batch: GivenRows, sample_weight: Any) -> Fitted:
        weights = read_weights(sample_weight, len(batch.table.values))
        learner = copy(self).set_params(bandwidth="auto")
        grown = extended(fitted, batch, weights, learner._fitted, text_wishes(learner, batch.table.names))
        warn_of_fit(grown, before=fitted)
        return grown


def check_rule(estimator: WindowEstimator) -> None:
    bandwidth, rules = estimator.bandwidth, estimator.bandwidth_rules
    if isinstance(bandwidth, str) and bandwidth not in rules:
        names = ", ".join(map(repr, rules))
        raise InputError(f"bandwidth must be a number, an array or one of {names}, not {bandwidth!r}")


def request_of(estimator: WindowEstimator, rows: Rows, unit: float) -> Request:
    rng = rng_of(estimator)
    seed = int(rng.integers(2**31))
    stated = stated_of(estimator, rows.schema)
    constraints = constraints_of(estimator, rows)
    return Request(estimator.bandwidth, engine_of(estimator), rng, seed, unit, stated=stated, constraints=constraints)


def fit_estimator(
    estimator: WindowEstimator,
    rows: Rows,
    unit: float,
    groups: Floats | None,
    sources: Sequence[Source] = (),
    population: Population | None = None,
    validation: Validation | None = None,
) -> Fitted:
    """The estimator's recipe, under its settings. The estimator itself is left as it is."""
    engine = engine_of(estimator)
    with one_blas_thread():
        scored = read_texts(rows, sources, engine.threads)
    is_density = isinstance(estimator, DensityMixin)
    rows = without_limit_flags(scored.rows) if is_density else scored.rows
    constraints = constraints_of(estimator, rows)

    others = None if population is None else population.others

    def fit(rows: Rows, others: Parts | None = None) -> Stack:
        request = request_of(estimator, rows, unit)
        request = replace(request, population=population, others=others, validation=validation)
        return type(estimator).recipe(scored.for_model(rows), request)

    # Groups matter only to a rule that leaves rows out, so no other looks for them.
    leaves_rows_out = isinstance(estimator.bandwidth, str) and estimator.bandwidth in _TUNED and validation is None
    with one_blas_thread():
        if not leaves_rows_out and groups is None:
            return Fitted(fit(rows), None)
        if is_density or not is_learned(estimator):
            return fit_for_groups(rows, groups, fit, is_learned(estimator), is_density, others_under=others)
        rows, codes = without_codes(rows, engine)
        rows = with_monotone_values_kept(rows, constraints)
        monotone = np.flatnonzero(constraints.directions_in(rows.schema)).tolist()
        others = others and partial(others_without_codes, others, codes)
        fitted = fit_for_groups(rows, groups, fit, is_learned=True, never_keys=monotone, others_under=others)
    if len(codes):
        return fitted.changed(lambda stack: replace(stack, target_codes=codes))
    return fitted


def named_widths(estimator: WindowEstimator, by_class: Floats) -> Floats:
    """As `bandwidth_` has them: only a classifier's have a row for each class."""
    return by_class if hasattr(estimator, "classes_") else by_class[0]
