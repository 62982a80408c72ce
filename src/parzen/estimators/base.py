"""What all six estimators share: tags, progress and batches."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags

from parzen import progress
from parzen.chunking import VALUES_AT_ONCE
from parzen.engine import Engine, Floats
from parzen.engine.blas import one_blas_thread
from parzen.engine.threads import map_slices
from parzen.estimators.notices import warn_of_queries
from parzen.estimators.provenance import training_digest
from parzen.estimators.state import engine_of, fitted_of, is_learned, on_a_snapshot, query_table, require_target
from parzen.insight.provenance import Provenance
from parzen.model.grouping import Grouping, check_told, concatenated, routed
from parzen.tables.labels import read_groups
from parzen.tables.schema import Schema
from parzen.tables.surprises import Surprise, surprises_in
from parzen.tables.table import RawTable, read_training_table

_FEWEST_IN_A_BATCH = 4000
_PARALLEL_BATCHES = 16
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
        Batches that `are_light` cost little but their rows, and go side by side, so that every step has the threads.
        """
        table = query_table(self, X)
        engine = engine_of(self)
        count = len(table.values)
        threads = engine.threads if are_light else 1

        query_groups = read_groups(groups, count)
        if query_groups is not None:
            check_told(self.grouping_)
        schema = self.schema_
        batch_size = _batch_size(count, self.model_.values_per_query + extra, are_light)
        n_batches = math.ceil(count / batch_size)
        # Each level is looked up once for every block, so blocks are as long as memory allows.
        block_size = batch_size * max(VALUES_AT_ONCE // (batch_size * len(schema.used)), threads)
        shared_engine = (
            engine if min(n_batches, threads) == 1 else replace(engine, threads=math.ceil(threads / n_batches))
        )
        surprises: list[Surprise] = []

        def of_block(first: int, advance: Callable[[], None]) -> list[Any]:
            block = table if count <= block_size else table.rows_from(first, block_size)
            stored = schema.stored(block)
            surprises.extend(surprises_in(block, stored, schema))
            told = None if query_groups is None else query_groups[first : first + block_size]

            def of_rows(rows: slice, engine: Engine) -> Any:
                points = schema.with_derived(stored[rows])
                own_groups = None if told is None else told[rows]
                return routed(fitted_of(self), points, lambda model, own: answer(model, engine, own), own_groups)

            def of_batch(rows: slice) -> Any:
                found = of_rows(rows, shared_engine)
                advance()
                return found

            if first == 0 and n_batches > 1 and threads > 1:
                of_rows(slice(0, 1), engine)  # packs the model once, before the threads ask for it
            return map_slices(of_batch, len(stored), batch_size, threads)

        is_brief = are_light and count < _FEWEST_TO_LIMIT
        blas_limit = nullcontext() if is_brief else one_blas_thread()
        with self._reporting(), blas_limit:
            if n_batches == 1:
                (found,) = of_block(0, lambda: None)
            else:
                with progress.steps("Predicting", n_batches) as advance:
                    blocks = (of_block(first, advance) for first in range(0, count, block_size))
                    found = concatenated([batch for block in blocks for batch in block])
        warn_of_queries(surprises)
        return found


def _batch_size(count: int, values_per_query: int, is_shared_out: bool) -> int:
    n_batches = math.ceil(count * values_per_query / VALUES_AT_ONCE)
    if is_shared_out:
        n_pairs = count // (2 * _FEWEST_IN_A_BATCH)  # an even number of batches divides evenly among two threads
        n_batches = max(n_batches, min(2 * n_pairs, _PARALLEL_BATCHES))
    return math.ceil(count / n_batches)
