"""What the Parzen classifier and regressor share: how much each column counts, in all and for one row."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from parzen import progress
from parzen.engine import Engine, Floats, Indices
from parzen.engine.blas import one_blas_thread
from parzen.engine.threads import map_slices
from parzen.estimators.notices import warn_of_queries
from parzen.estimators.state import engine_of, fitted_of, on_a_snapshot, query_table, require_fitted
from parzen.estimators.windows import WindowEstimator
from parzen.insight.contributions import Answer, Contributions, background_of, shapley_values
from parzen.insight.importances import importances
from parzen.model.grouping import routed
from parzen.tables.surprises import Surprise, surprises_in

_QUERIES_IN_A_TASK = 32


class SupervisedWindowEstimator(WindowEstimator):
    @abstractmethod
    def _as_predicted(self, answers: Floats) -> Floats:
        """From the model's answers to the probabilities or the targets, in the shape that the user gets."""

    @property
    def feature_importances_(self) -> Floats:
        """How far predictions move when each column is shuffled, as shares. Computed on first use."""
        require_fitted(self)
        with self._reporting(), one_blas_thread():
            return importances(self.model_, engine_of(self)).copy()

    @property
    def background_rows_(self) -> Indices:
        """The positions of the training rows against which `contributions` measures. A heavy row may recur."""
        require_fitted(self)
        rows = self.model_.rows
        return rows.by_distinct(np.arange(len(rows.merged_into)))[self._background()]

    @on_a_snapshot
    def contributions(self, X: Any) -> Contributions:
        """Each column's Shapley value in each prediction, and the baseline from which they count.

        `parts` is (rows, columns), with one more axis for classes or several targets. `parts.sum(axis=1) + baseline`
        is `predict`, or for a classifier `predict_proba`.
        """
        table, schema, engine = query_table(self, X), self.schema_, engine_of(self)
        width, starts = len(schema.used), range(0, len(table.values), _QUERIES_IN_A_TASK)
        background = self.model_.rows.points[self._background(), :width]
        shape = self._as_predicted(self.model_.answers(engine, schema.with_derived(background[:1]))).shape[1:]
        answer = self._answering(replace(engine, threads=max(engine.threads // len(starts), 1)))
        of_background = answer(background)
        surprises: list[Surprise] = []
        parts = np.zeros((len(table.values), len(schema.columns), of_background.shape[1]))
        with self._reporting(), one_blas_thread(), progress.steps("Finding reasons", len(starts)) as advance:

            def work(rows: slice) -> None:
                part = table.rows_from(rows.start, rows.stop - rows.start)
                queries = schema.encode(part)[:, :width]
                surprises.extend(surprises_in(part, queries, schema))
                parts[rows, schema.places] = shapley_values(
                    answer, queries, background, of_background, self.model_.seed
                )
                advance()

            map_slices(work, len(parts), _QUERIES_IN_A_TASK, engine.threads)
        warn_of_queries(surprises)
        return Contributions(parts.reshape(*parts.shape[:2], *shape), of_background.mean(axis=0).reshape(shape)[()])

    def _background(self) -> Indices:
        """It is chosen by the model's own answers, so that priors do not change it."""
        model, engine = self.model_, engine_of(self)
        return background_of(model, lambda points: model.answers(engine, model.schema.with_derived(points)))

    def _answering(self, engine: Engine) -> Answer:
        def answer(points: Floats) -> Floats:
            answers = routed(
                fitted_of(self), self.schema_.with_derived(points), lambda model, own: model.answers(engine, own)
            )
            return self._as_predicted(answers).reshape(len(points), -1)

        return answer
