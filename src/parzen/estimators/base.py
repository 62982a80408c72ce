"""What all six estimators share: reading tables, the engine, seeds and batches."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from parzen import progress
from parzen.engine import Engine, Floats, make_engine
from parzen.errors import InputError
from parzen.tables.schema import Schema
from parzen.tables.table import Table, read_table

_CELLS_AT_ONCE = 4_000_000


class TableEstimator(BaseEstimator):
    """Fitted state is `schema_`, the frozen record `model_`, and scikit-learn's usual attributes."""

    dtype: str
    n_jobs: int | None
    random_state: Any
    device: str
    verbose: bool

    schema_: Schema
    model_: Any

    _numbers_only: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not self._numbers_only
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's checks are slow beside a single prediction
            check_is_fitted(self)

    def _engine(self) -> Engine:
        return make_engine(self.device, self.dtype, self.n_jobs)

    def _rng(self) -> np.random.Generator:
        if isinstance(self.random_state, Integral | np.random.Generator):
            return np.random.default_rng(self.random_state)  # type: ignore[arg-type]
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _reporting(self) -> AbstractContextManager[None]:
        return progress.on_terminal() if self.verbose else nullcontext()

    def _adopt(self, X: Any, schema: Schema, model: Any, **attributes: Any) -> None:
        """The last step of a fit, so that one that fails leaves the estimator as it was."""
        validate_data(self, X, skip_check_array=True)
        self.__dict__.update(attributes, schema_=schema, model_=model)

    def _training_table(self, X: Any, y: Any) -> Table:
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return read_table(X)

    def _query_table(self, X: Any) -> Table:
        self._check_fitted()
        table, is_frame = read_table(X), hasattr(X, "columns")
        if is_frame or hasattr(self, "feature_names_in_") or len(table.names) != len(self.schema_.columns):
            validate_data(self, X if is_frame else table.values, reset=False, skip_check_array=True)
        if is_frame:  # scikit-learn compares only names that are text, and wavelengths are not
            fitted = [column.name for column in self.schema_.columns]
            if table.names != fitted and set(table.names) == set(fitted):
                raise InputError("the columns must be in the same order as they were in fit")
        return table

    def _in_batches(self, X: Any, answer: Callable[[Engine, Floats], Any], cells: int = 0) -> Any:
        """`answer(engine, coordinates)` over the rows of X, a bounded number at a time.

        `cells` is what one query needs besides its coordinates. A named tuple is joined field by field.
        """
        table, engine = self._query_table(X), self._engine()
        step = math.ceil(_CELLS_AT_ONCE / (len(self.schema_.sources) + cells))
        firsts = range(0, len(table.values), step)
        with self._reporting():
            if len(firsts) == 1:
                return answer(engine, self.schema_.encode(table))
            parts = []
            with progress.steps("Predicting", len(firsts)) as advance:
                for first in firsts:
                    parts.append(answer(engine, self.schema_.encode(table.rows_from(first, step))))
                    advance()
        if isinstance(parts[0], tuple):
            return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
        return np.concatenate(parts)
