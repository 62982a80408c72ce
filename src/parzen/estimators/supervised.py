"""What the Parzen classifier and regressor share: how much each column counts, in all and for one row."""

import math
from abc import abstractmethod
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from parzen import progress
from parzen.chunking import VALUES_AT_ONCE
from parzen.compact.fit import compacted, is_exact_in_float32
from parzen.compact.stacks import Compact
from parzen.engine import Engine, Floats, Indices
from parzen.engine.blas import one_blas_thread
from parzen.engine.threads import map_slices
from parzen.errors import InputError
from parzen.estimators.notices import warn_of_queries
from parzen.estimators.state import engine_of, fitted_of, on_a_snapshot, plain_look, query_table, require_fitted, update
from parzen.estimators.windows import WindowEstimator, request_of
from parzen.insight.contributions import Contributions, Shapley, background_of
from parzen.insight.drift import Drift, column_drift
from parzen.insight.importances import importances
from parzen.insight.profile import profile_of
from parzen.model.grouping import Fitted, routed
from parzen.tables.surprises import Surprise, surprises_in

_QUERIES_IN_A_TASK = 32
_COMPUTED_ON_USE = "feature_importances_", "background_rows_"


class Prototypes(NamedTuple):
    """What a compact model has in place of its training rows. Each is typical of ten or more."""

    table: Any  # their mean numbers and commonest levels
    counts: Floats  # their weight
    outcomes: Floats  # their classes' shares, or their mean targets


class SupervisedWindowEstimator(WindowEstimator):
    def __init__(
        self,
        bandwidth: Any = "auto",
        *,
        text: Any = None,
        monotonic_cst: Any = None,
        dtype: str = "float32",
        n_jobs: int | None = None,
        random_state: Any = 0,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        super().__init__(
            bandwidth, dtype=dtype, n_jobs=n_jobs, random_state=random_state, device=device, verbose=verbose
        )
        self.text = text
        self.monotonic_cst = monotonic_cst

    @abstractmethod
    def _as_predicted(self, answers: Floats) -> Floats:
        """From the model's answers to the probabilities or the targets, in the shape that the user gets."""

    def __dir__(self) -> list[str]:
        """Without the attributes that take work: scikit-learn reads every name here, as a notebook's display does."""
        names = (name for name in object.__dir__(self) if name not in _COMPUTED_ON_USE)
        return [name for name in names if hasattr(self, name)]

    @property
    def feature_importances_(self) -> Floats:
        """How far predictions move when each column is shuffled, as shares. Computed on first use."""
        require_fitted(self)
        if isinstance(self.model_, Compact):
            return self.model_.summary.importances.copy()
        with self._reporting(), one_blas_thread():
            return importances(self.model_, engine_of(self)).copy()

    @property
    def background_rows_(self) -> Indices:
        """The positions of the training rows against which `contributions` measures. A heavy row may recur."""
        require_fitted(self)
        rows = self.model_.rows
        positions = np.arange(len(rows.merged_into))
        return rows.by_distinct(positions)[self._background()]

    @on_a_snapshot
    def contributions(self, X: Any) -> Contributions:
        """Each column's Shapley value in each prediction, and the baseline from which they count.

        `parts` is (rows, columns), with one more axis for classes or several targets. `parts.sum(axis=1) + baseline`
        is `predict`, or for a classifier `predict_proba`.
        """
        table = query_table(self, X)
        schema = self.schema_
        engine = engine_of(self)
        width = len(schema.used)
        places = np.unique(schema.places)
        in_a_task = min(math.ceil(len(table.values) / engine.threads), _QUERIES_IN_A_TASK)
        n_tasks = math.ceil(len(table.values) / in_a_task)

        shapley = self._shapley(replace(engine, threads=max(engine.threads // n_tasks, 1)))
        prediction_shape = self._as_predicted(np.zeros((1, self.model_.n_outputs))).shape[1:]
        baseline = shapley.baseline.reshape(prediction_shape)[()]  # a number, for a single target

        surprises: list[Surprise] = []
        parts = np.zeros((len(table.values), len(schema.columns), self.model_.n_outputs))
        with self._reporting(), one_blas_thread(), progress.steps("Finding reasons", n_tasks) as advance:

            def work(rows: slice) -> None:
                part = table.rows_from(rows.start, rows.stop - rows.start)
                queries = schema.encode(part)[:, :width]
                surprises.extend(surprises_in(part, queries, schema))
                parts[rows, places] = shapley.values(queries)
                advance()

            map_slices(work, len(parts), in_a_task, engine.threads)
        warn_of_queries(surprises)
        return Contributions(parts.reshape(*parts.shape[:2], *prediction_shape), baseline)

    @on_a_snapshot
    def drift(self, X: Any) -> Drift:
        table = query_table(self, X)
        points = self.schema_.encode(table)
        warn_of_queries(surprises_in(table, points, self.schema_))
        model, engine = self.model_, engine_of(self)
        on_one_thread = replace(engine, threads=1)

        def total_of(rows: slice) -> Floats:
            answers = routed(fitted_of(self), points[rows], lambda own, batch: own.answers(on_one_thread, batch))
            return self._as_predicted(answers).sum(axis=0)

        with self._reporting(), one_blas_thread():
            profile = model.summary.profile if isinstance(model, Compact) else profile_of(model, engine)
            totals = map_slices(total_of, len(points), VALUES_AT_ONCE // model.values_per_query + 1, engine.threads)
        before = profile.shares @ self._as_predicted(profile.answers)
        after = np.sum(totals, axis=0) / len(points)
        return column_drift(profile.histograms, points, self.schema_)._replace(before=before, after=after)

    drift.__doc__ = WindowEstimator.drift.__doc__

    @on_a_snapshot
    def compact(self) -> Self:
        """An estimator like this one that holds no training row, and whose size does not grow with them.

        Its kernels sit on means of ten or more rows, and rare levels are pooled. That is no guarantee of privacy.
        """
        require_fitted(self)
        model = self.model_
        if isinstance(model, Compact):
            return self  # the snapshot, which is a new estimator
        if not model.is_learned:
            raise InputError("only the learned model can be made compact", "Fit with bandwidth='auto'")
        learner = copy(self).set_params(bandwidth="auto")
        request = request_of(learner, model.rows, model.weight_unit)
        with self._reporting(), one_blas_thread():
            small = compacted(fitted_of(self), type(self).recipe, request, self.provenance_.digest)
            if not is_exact_in_float32(small, request.engine):
                self.dtype = "float64"
        update(self, Fitted(small, None))
        if hasattr(self, "look_"):
            self.look_ = plain_look(self)  # a frame's types may list every level
        return self

    @property
    def prototypes_(self) -> Prototypes:
        """Of a compact model. The positions that its `explain` and `background_rows_` give are among these."""
        require_fitted(self)
        if not isinstance(self.model_, Compact):
            raise AttributeError("Only a compact model has prototypes.")
        summary = self.model_.summary
        outcomes = summary.outcomes.reshape(-1, *getattr(self, "target_shape_", summary.outcomes.shape[1:]))
        table = plain_look(self).table(summary.prototypes, self.schema_)
        return Prototypes(table, summary.counts * self.model_.weight_unit, outcomes.copy())

    @property
    def bandwidth_(self) -> Floats:
        if isinstance(getattr(self, "model_", None), Compact):
            raise AttributeError("A compact model has no kernel average, and so no widths.")
        return super().bandwidth_

    def _require_rows(self, method: str) -> None:
        if isinstance(self.model_, Compact):
            raise InputError(f"{method} needs the training rows, which a compact model lacks", "Use the full model")

    def _background(self) -> Indices:
        """It is chosen by the model's own answers, so that priors do not change it."""
        model = self.model_
        engine = engine_of(self)
        return background_of(model, lambda points: model.answers(engine, model.schema.with_derived(points)))

    def _shapley(self, engine: Engine) -> Shapley:
        model, schema = self.model_, self.schema_
        guides = [expert.guide(schema.width) for expert in model.experts]
        quick = next(filter(None, guides), None)

        def answer(points: Floats) -> Floats:
            return routed(fitted_of(self), schema.with_derived(points), lambda own, rows: own.answers(engine, rows))

        def guide(points: Floats, is_start: np.ndarray) -> Floats:
            assert quick is not None
            return model.sharpness * quick(schema.with_derived(points), is_start)

        def predicted(answers: Floats) -> Floats:
            return self._as_predicted(answers).reshape(answers.shape)

        background = model.rows.points[self._background(), : len(schema.used)]
        _, owners = np.unique(schema.places, return_inverse=True)
        return Shapley(answer, guide if quick else None, predicted, background, owners, model.seed, model.n_given)
