"""What the three Parzen-window estimators share."""

from abc import ABC, abstractmethod
from functools import cache
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import ThreadpoolController

from parzen.bandwidth.fixed import fixed
from parzen.engine import Engine, Floats, Indices
from parzen.errors import InputError
from parzen.estimators.base import TableEstimator
from parzen.kernels import novelty
from parzen.kernels.explain import Explanation, explain
from parzen.kernels.importance import importances
from parzen.kernels.model import KernelModel, Selection
from parzen.tables.rows import Rows, read_weights, weight_unit
from parzen.tables.schema import Schema
from parzen.tables.table import Table

_thread_pools = cache(ThreadpoolController)  # finding the libraries takes longer than a small fit


class WindowEstimator(TableEstimator, ABC):
    model_: KernelModel

    bandwidth_rules: ClassVar[tuple[str, ...]]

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

    @abstractmethod
    def _apply_rule(self, rows: Rows, engine: Engine, rng: np.random.Generator, **extra: Any) -> Selection:
        """Run the selector that `bandwidth` names."""

    def explain(self, X: Any, k: int = 5) -> Explanation:
        """The k training rows with the largest shares of each prediction's kernel weight.

        Returns `rows`, their positions in the table that was fitted, and `shares`, each of shape (queries, k).
        """
        self._check_fitted()
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a positive integer, not {k!r}")
        factors = self._class_log_factors()
        return self._in_batches(X, lambda engine, points: explain(self.model_, engine, points, k, factors), k)

    def novelty(self, X: Any) -> Floats:
        """A p-value for each row: the share of training rows that, left out, look at least as unusual."""
        self._check_fitted()

        def p_values(engine: Engine, points: Floats) -> Floats:
            return novelty.p_values(self.model_, engine, points, supervised=not self._numbers_only)

        return self._in_batches(X, p_values, len(self.model_.totals))

    @property
    def bandwidth_(self) -> Floats:
        """The kernels' widths in the data's own units; infinite for a column that is dropped.

        One for each of `schema_.coordinate_names`, which for a table of numbers are its columns, and in the
        classifier one row for each class. They are the Gaussians' standard deviations, except that learned
        views are only summarised: by the typical step that counts as distance 1 in the first view.
        """
        self._check_fitted()
        view = self.model_.views[0]
        widths = np.full((len(view.scales), len(self.schema_.sources)), np.inf)
        widths[:, view.transform.columns] = view.steps(self.model_.shards[0]) / view.scales
        return widths if hasattr(self, "classes_") else widths[0]

    def _importances(self) -> Floats:
        self._check_fitted()
        with self._reporting():
            columns = self.schema_.sources, len(self.schema_.columns)
            return importances(self.model_, self._engine(), *columns).copy()

    def _class_log_factors(self) -> Floats:
        return np.zeros(1)

    def _check_rule(self) -> None:
        if isinstance(self.bandwidth, str) and self.bandwidth not in self.bandwidth_rules:
            rules = ", ".join(map(repr, self.bandwidth_rules))
            raise InputError(f"bandwidth must be a number, an array or one of {rules}, not {self.bandwidth!r}")

    def _first_rows(self, table: Table, sample_weight: Any, **responses: Any) -> tuple[Schema, Rows, float]:
        self._check_rule()
        weights = read_weights(sample_weight, len(table.values))
        unit = weight_unit(weights)
        schema = Schema.fit(table, weights / unit, self._numbers_only)
        return schema, Rows.of(schema.encode(table), weights / unit, **responses), unit

    def _first_model(self, schema: Schema, rows: Rows, unit: float, **extra: Any) -> KernelModel:
        engine, rng = self._engine(), self._rng()
        seed = int(rng.integers(2**31))
        if not isinstance(self.bandwidth, str):
            return KernelModel.of(fixed(self.bandwidth, rows, schema), rows, unit, seed)
        # The matrices here are small, and BLAS's idle threads would spin on the engine's cores.
        with self._reporting(), _thread_pools().limit(limits=1, user_api="blas"):
            return KernelModel.of(self._apply_rule(rows, engine, rng, **extra), rows, unit, seed)

    def _extended(
        self,
        model: KernelModel,
        table: Table,
        sample_weight: Any,
        labels: Indices | None = None,
        targets: Floats | None = None,
    ) -> KernelModel:
        weights = read_weights(sample_weight, len(table.values)) / model.weight_unit
        rows = Rows.of(self.schema_.encode(table), weights, labels, len(model.totals), targets)
        if not any(view.transform.width for view in model.views) and (rows.points != model.shards[0].points[0]).any():
            cause = "no column varied in the first fit, so the model has no widths to keep"
            raise InputError(cause, "Call fit with more rows, or give a fixed bandwidth")
        return model.with_rows(rows)
