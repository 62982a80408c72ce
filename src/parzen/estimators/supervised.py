"""What the Parzen classifier and regressor share: how much each column counts, in all and for one row."""

import math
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
_COMPUTED_ON_USE = "feature_importances_", "background_rows_"


class SupervisedWindowEstimator(WindowEstimator):
    def __init__(
        self,
        bandwidth: Any = "auto",
        *,
        text: Any = None,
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
        places, owners = np.unique(schema.places, return_inverse=True)
        n_tasks = math.ceil(len(table.values) / _QUERIES_IN_A_TASK)

        background = self.model_.rows.points[self._background(), :width]
        first_answer = self.model_.answers(engine, schema.with_derived(background[:1]))
        prediction_shape = self._as_predicted(first_answer).shape[1:]

        threads_per_task = max(engine.threads // n_tasks, 1)
        answer = self._answering(replace(engine, threads=threads_per_task))
        of_background = answer(background)

        surprises: list[Surprise] = []
        parts = np.zeros((len(table.values), len(schema.columns), of_background.shape[1]))
        with self._reporting(), one_blas_thread(), progress.steps("Finding reasons", n_tasks) as advance:

            def work(rows: slice) -> None:
                part = table.rows_from(rows.start, rows.stop - rows.start)
                queries = schema.encode(part)[:, :width]
                surprises.extend(surprises_in(part, queries, schema))
                parts[rows, places] = shapley_values(
                    answer, queries, background, of_background, self.model_.seed, owners
                )
                advance()

            map_slices(work, len(parts), _QUERIES_IN_A_TASK, engine.threads)
        warn_of_queries(surprises)

        baseline = of_background.mean(axis=0).reshape(prediction_shape)[()]  # a number, for a single target
        return Contributions(parts.reshape(*parts.shape[:2], *prediction_shape), baseline)

    def _background(self) -> Indices:
        """It is chosen by the model's own answers, so that priors do not change it."""
        model = self.model_
        engine = engine_of(self)
        return background_of(model, lambda points: model.answers(engine, model.schema.with_derived(points)))

    def _answering(self, engine: Engine) -> Answer:
        def answer(points: Floats) -> Floats:
            derived = self.schema_.with_derived(points)
            answers = routed(fitted_of(self), derived, lambda model, own: model.answers(engine, own))
            return self._as_predicted(answers).reshape(len(points), -1)

        return answer
