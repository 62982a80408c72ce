"""What all six estimators share: tags, progress and the way that queries are answered."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags

from parzen import progress
from parzen.engine import Engine, Floats
from parzen.engine.blas import one_blas_thread
from parzen.estimators.batches import Batches
from parzen.estimators.notices import warn_of_queries
from parzen.estimators.provenance import training_digest
from parzen.estimators.state import engine_of, fitted_of, is_learned, on_a_snapshot, query_table, require_target
from parzen.insight.provenance import Provenance
from parzen.model.grouping import Grouping, check_told
from parzen.tables.labels import read_groups
from parzen.tables.schema import Schema
from parzen.tables.table import RawTable, read_training_table

_FEWEST_TO_LIMIT = 32  # rows: for fewer, limiting BLAS costs more than it saves


class TableEstimator(BaseEstimator):
    """Fitted state is the frozen record `model_`, `grouping_` for related rows, and scikit-learn's usual attributes."""

    dtype: str
    n_jobs: int | None
    random_state: Any
    device: str
    verbose: bool

    model_: Any
    grouping_: Grouping | None
    version_: str  # of the library that fitted it

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = is_learned(self) or not isinstance(self, DensityMixin)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def schema_(self) -> Schema:
        """How each column is read."""
        return self.model_.schema

    @property
    def group_columns_(self) -> list[str]:
        """The columns by which a query's group is known. There are none in a table of independent rows."""
        if self.grouping_ is None:
            return []
        return [self.schema_.used[at].name for at in self.grouping_.key]

    @property
    def provenance_(self) -> Provenance:
        """The `version` of the library that fitted the model, and a `digest` of its training data."""
        return Provenance(self.version_, training_digest(self.model_))

    def _reporting(self) -> AbstractContextManager[None]:
        return progress.on_terminal() if self.verbose else nullcontext()

    def _training_table(self, X: Any, y: Any) -> RawTable:
        require_target(self, y)
        return read_training_table(X)

    def _answers(self, X: Any, groups: Any = None) -> Floats:
        def of_points(model: Any, engine: Engine, points: Floats) -> Floats:
            return model.answers(engine, points)

        return self._in_batches(X, of_points, groups, are_light=True)

    @on_a_snapshot
    def _in_batches(
        self,
        X: Any,
        answer: Callable[[Any, Engine, Floats], Any],
        groups: Any = None,
        extra: int = 0,
        are_light: bool = False,
    ) -> Any:
        """`answer(model, engine, points)` over the rows of X, a bounded number at a time.

        `extra` is how many numbers a query needs beyond the model's own. A named tuple is joined field by field.
        """
        table = query_table(self, X)
        query_groups = read_groups(groups, len(table.values))
        if query_groups is not None:
            check_told(self.grouping_)
        batches = Batches(fitted_of(self), answer, table, query_groups)

        is_brief = are_light and len(table.values) < _FEWEST_TO_LIMIT
        blas_limit = nullcontext() if is_brief else one_blas_thread()
        with self._reporting(), blas_limit:
            found = batches.answered(engine_of(self), self.model_.values_per_query + extra, are_light)
        warn_of_queries(batches.surprises)
        return found
