"""Takes a table of queries through a model, a bounded number of rows at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from parzen import progress
from parzen.chunking import VALUES_AT_ONCE
from parzen.engine import Engine, Floats
from parzen.engine.threads import map_slices
from parzen.model.grouping import Fitted, concatenated, routed
from parzen.tables.surprises import Surprise, surprises_in
from parzen.tables.table import RawTable

_FEWEST_IN_A_BATCH = 4000
_PARALLEL_BATCHES = 16


@dataclass(frozen=True, eq=False)
class Batches:
    """A *block* of several batches is read at once, since each of its levels is looked up only once."""

    fitted: Fitted
    answer: Callable[[Any, Engine, Floats], Any]
    table: RawTable
    groups: Floats | None
    surprises: list[Surprise] = field(default_factory=list)

    def answered(self, engine: Engine, values_per_query: int, are_light: bool) -> Any:
        """Batches that `are_light` cost little but their rows, and go side by side, so every step has the threads."""
        count = len(self.table.values)
        batch_size = _batch_size(count, values_per_query, are_light)
        if batch_size == count:
            return self._answered(engine, self._stored(self.table), 0, slice(0, count))

        n_batches = math.ceil(count / batch_size)
        threads = engine.threads if are_light else 1
        if threads > 1:  # packs the model once, before the threads ask for it
            self._answered(engine, self.fitted.model.schema.stored(self.table.rows_from(0, 1)), 0, slice(0, 1))
            engine = replace(engine, threads=math.ceil(threads / n_batches))
        batches_in_memory = VALUES_AT_ONCE // (batch_size * len(self.fitted.model.schema.used))
        block_size = batch_size * max(batches_in_memory, threads)

        found = []
        with progress.steps("Predicting", n_batches) as advance:

            def of_batch(stored: Floats, first: int, rows: slice) -> Any:
                answers = self._answered(engine, stored, first, rows)
                advance()
                return answers

            for first in range(0, count, block_size):
                stored = self._stored(self.table.rows_from(first, block_size))
                found += map_slices(partial(of_batch, stored, first), len(stored), batch_size, threads)
        return concatenated(found)

    def _stored(self, block: RawTable) -> Floats:
        schema = self.fitted.model.schema
        stored: Floats = schema.stored(block)
        self.surprises.extend(surprises_in(block, stored, schema))
        return stored

    def _answered(self, engine: Engine, stored: Floats, first: int, rows: slice) -> Any:
        """For some rows of the block that starts at row `first`."""
        points = self.fitted.model.schema.with_derived(stored[rows])
        groups = None if self.groups is None else self.groups[first:][rows]
        return routed(self.fitted, points, lambda model, own: self.answer(model, engine, own), groups)


def _batch_size(count: int, values_per_query: int, is_shared_out: bool) -> int:
    n_batches = math.ceil(count * values_per_query / VALUES_AT_ONCE)
    if is_shared_out:
        n_pairs = count // (2 * _FEWEST_IN_A_BATCH)  # an even number of batches divides evenly among two threads
        n_batches = max(n_batches, min(2 * n_pairs, _PARALLEL_BATCHES))
    return math.ceil(count / n_batches)
