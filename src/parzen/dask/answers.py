"""The steps that answer one partition of queries."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from distributed import Future
from sklearn.base import is_classifier

from parzen.chunking import VALUES_AT_ONCE
from parzen.dask.sharded import Shard
from parzen.dask.tasks import in_partition, in_tree
from parzen.engine import Floats
from parzen.estimators.decision import DecisionRule
from parzen.estimators.notices import warn_of_queries
from parzen.estimators.state import engine_of, query_table
from parzen.model.interface import Partial
from parzen.model.stack import merged
from parzen.model.stand_ins import Filled
from parzen.tables.surprises import surprises_in

_MOST_BLOCKS_OF_UNKNOWN_LENGTH = 32


@dataclass(frozen=True, eq=False)
class Job:
    method: str
    model: Future
    blank: Any  # the result for no rows: an array, or for a DataFrame a pandas object
    shards: tuple[Future, ...] = ()
    columns: int = 1  # of a query
    partial_size: int = 1  # of a query's results from one shard

    def answers(self, step: Callable[..., Any], rows: Any, number: Any, length: float = math.nan) -> list[Any]:
        """The lazy answers, block by block, for partition `number`, which has `length` rows if that is known.

        `step(function, *arguments)` makes a task of a call, and returns what stands for its result.
        """
        if not self.shards:
            return [step(_answer, self.model, self.method, rows, number)]
        points = step(_encode, self.model, rows, number)
        blocks = self._blocks(length)
        answers = []
        for block in range(blocks):
            queries = step(_block, self.model, points, block, blocks)
            by_shard = [step(_partials, self.model, shard, queries) for shard in self.shards]
            partials = in_tree(partial(step, merged), by_shard)
            answers.append(step(_finish, self.model, self.method, queries, partials))
        return answers

    def _blocks(self, length: float) -> int:
        """Bounds a block's sums: by a constant or, for an unknown length, by the queries' own size."""
        if math.isnan(length):
            count = math.ceil(self.partial_size / max(self.columns, 8))
            return min(count, _MOST_BLOCKS_OF_UNKNOWN_LENGTH)
        return max(math.ceil(length * self.partial_size / VALUES_AT_ONCE), 1)


def _answer(model: Any, method: str, rows: Any, number: int) -> np.ndarray | None:
    with in_partition(number):
        return getattr(model, method)(rows) if len(rows) else None


def _encode(head: Any, rows: Any, number: int) -> Floats:
    if not len(rows):
        return np.empty((0, head.schema_.width))
    with in_partition(number):
        table = query_table(head, rows)
        points = head.schema_.encode(table)
    warn_of_queries(surprises_in(table, points, head.schema_))
    return points


def _block(head: Any, points: Floats, block: int, blocks: int) -> tuple[Floats, Filled]:
    queries = np.ascontiguousarray(np.array_split(points, blocks)[block])
    return queries, Filled.of(queries, head.model_.stand_ins, head.schema_)


def _partials(head: Any, shard: Shard, block: tuple[Floats, Filled]) -> list[Partial]:
    queries, filled = block
    return shard.stack.partials(engine_of(head), filled.points) if len(queries) else []


def _finish(head: Any, method: str, block: tuple[Floats, Filled], partials: list[Partial]) -> np.ndarray | None:
    if not partials:
        return None
    queries, filled = block
    stack, grouping = head.model_, head.grouping_
    engine = engine_of(head)
    answers = stack.finish(engine, partials, filled.points)
    if stack.has_first_gaps(queries).any():
        answers = stack.averaged(answers, filled)

    # The model for new groups has its own bounded sample of the rows.
    if grouping:
        is_new = grouping.is_for_second(queries, None)
        if is_new.any():
            points = grouping.for_second(queries[is_new], None, grouping.second.schema)
            answers[is_new] = grouping.second.answers(engine, points)

    if not is_classifier(head):
        return answers.reshape(-1, *getattr(head, "target_shape_", ()))
    log_proba = DecisionRule.of_fitted(head).log_posteriors(answers)
    return head.decide(log_proba) if method == "predict" else np.exp(log_proba)


def joined(blank: Any, rows: Any, *answers: np.ndarray | None) -> Any:
    given = [answer for answer in answers if answer is not None]
    values = np.concatenate(given) if given else np.asarray(blank)
    if isinstance(blank, pd.DataFrame):
        return pd.DataFrame(values, rows.index, blank.columns)
    if isinstance(blank, pd.Series):
        return pd.Series(values, rows.index, blank.dtype, blank.name)
    return values
