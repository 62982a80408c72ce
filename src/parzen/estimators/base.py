"""What all six estimators share: tags, progress and batches."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags

from parzen import progress
from parzen.engine import Engine, Floats
from parzen.estimators.state import engine_of, query_table, require_fitted, require_target
from parzen.tables.schema import Schema
from parzen.tables.table import Table, read_training_table

_VALUES_AT_ONCE = 4_000_000


class TableEstimator(BaseEstimator):
    """Fitted state is the frozen record `model_`, and scikit-learn's usual attributes."""

    dtype: str
    n_jobs: int | None
    random_state: Any
    device: str
    verbose: bool

    model_: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not isinstance(self, DensityMixin)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def schema_(self) -> Schema:
        """How each column is read."""
        return self.model_.schema

    def _reporting(self) -> AbstractContextManager[None]:
        return progress.on_terminal() if self.verbose else nullcontext()

    def _training_table(self, X: Any, y: Any) -> Table:
        require_target(self, y)
        return read_training_table(X)

    def _answers(self, X: Any) -> Floats:
        require_fitted(self)
        return self._in_batches(X, self.model_.answers)

    def _in_batches(self, X: Any, answer: Callable[[Engine, Floats], Any], extra: int = 0) -> Any:
        """`answer(engine, points)` over the rows of X, a bounded number at a time.

        `extra` is how many numbers a query needs beyond the model's own. A named tuple is joined field by field.
        """
        table, engine, schema = query_table(self, X), engine_of(self), self.schema_
        step = math.ceil(_VALUES_AT_ONCE / (self.model_.values_per_query + extra))
        firsts = range(0, len(table.values), step)
        with self._reporting():
            if len(firsts) == 1:
                return answer(engine, schema.encode(table))
            parts = []
            with progress.steps("Predicting", len(firsts)) as advance:
                for first in firsts:
                    parts.append(answer(engine, schema.encode(table.rows_from(first, step))))
                    advance()
        if isinstance(parts[0], tuple):
            return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
        return np.concatenate(parts)
