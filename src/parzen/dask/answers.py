"""The steps that answer one partition of queries."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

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
from parzen.estimators.state import engine_of, fitted_of, query_table
from parzen.model.grouping import routed
from parzen.model.interface import Partial
from parzen.model.stack import merged
from parzen.model.stand_ins import Filled
from parzen.tables.labels import read_groups
from parzen.tables.surprises import surprises_in
from parzen.targets.quantiles import Summed, quantiles_of, spreads_of

_MOST_BLOCKS_OF_UNKNOWN_LENGTH = 32


@dataclass(frozen=True, eq=False)
class Question:
    """One of the estimators' methods. With `return_std`, a last axis holds the mean and the standard deviation."""

    method: str
    return_std: bool = False
    levels: Floats | None = None  # for quantiles


class _Encoded(NamedTuple):
    points: Floats
    told: Floats | None  # their groups' digests


class _Block(NamedTuple):
    queries: _Encoded
    by_model: tuple[Filled, ...]  # those that go to the main model, and to any second


@dataclass(frozen=True, eq=False)
class Job:
    question: Question
    model: Future
    blank: Any  # the result for no rows: an array, or for a DataFrame a pandas object
    shards: tuple[tuple[Future, ...], ...] = ()  # of the main model, and of any second
    columns: int = 1  # of a query
    partial_size: int = 1  # of a query's results from one shard

    def answers(
        self, step: Callable[..., Any], rows: Any, groups: Any, number: Any, length: float = math.nan
    ) -> list[Any]:
        """The lazy answers, block by block, for partition `number`, which has `length` rows if that is known.

        `step(function, *arguments)` makes a task of a call, and returns what stands for its result.
        """
        if not self.shards:
            return [step(_answer, self.model, rows, groups, number, self.question)]
        encoded = step(_encode, self.model, rows, groups, number)
        blocks = self._blocks(length)
        answers = []
        for block in range(blocks):
            queries = step(_block, self.model, encoded, block, blocks)
            by_model = []
            for at, shards in enumerate(self.shards):
                by_shard = [step(_partials, self.model, shard, queries, at) for shard in shards]
                by_model.append(in_tree(partial(step, merged), by_shard))
            answers.append(step(_finish, self.model, self.question, queries, *by_model))
        return answers

    def _blocks(self, length: float) -> int:
        """Bounds a block's sums: by a constant or, for an unknown length, by the queries' own size."""
        if math.isnan(length):
            count = math.ceil(self.partial_size / max(self.columns, 8))
            return min(count, _MOST_BLOCKS_OF_UNKNOWN_LENGTH)
        return max(math.ceil(length * self.partial_size / VALUES_AT_ONCE), 1)


def _answer(model: Any, rows: Any, groups: Any, number: int, question: Question) -> np.ndarray | None:
    if not len(rows):
        return None
    told = {} if groups is None else {"groups": groups}
    with in_partition(number):
        if question.return_std:
            return np.stack(model.predict(rows, return_std=True, **told), axis=-1)
        if question.levels is not None:
            return model.predict_quantiles(rows, question.levels, **told)
        return getattr(model, question.method)(rows, **told)


def _encode(head: Any, rows: Any, groups: Any, number: int) -> _Encoded:
    if not len(rows):
        return _Encoded(np.empty((0, head.schema_.width)), None)
    with in_partition(number):
        table = query_table(head, rows)
        points = head.schema_.encode(table)
        told = read_groups(groups, len(points))
    warn_of_queries(surprises_in(table, points, head.schema_))
    return _Encoded(points, told)


def _block(head: Any, encoded: _Encoded, block: int, blocks: int) -> _Block:
    points = np.ascontiguousarray(np.array_split(encoded.points, blocks)[block])
    told = None if encoded.told is None else np.array_split(encoded.told, blocks)[block]
    stack, grouping = fitted_of(head)
    by_model = [(stack, points)]
    if grouping is not None and grouping.second is not None:
        is_second = grouping.is_for_second(points, told)
        of_second = np.empty((0, grouping.second.schema.width))
        if is_second.any():
            groups = None if told is None else told[is_second]
            of_second = grouping.for_second(points[is_second], groups, grouping.second.schema)
        by_model = [(stack, points[~is_second]), (grouping.second, of_second)]
    filled = tuple(Filled.of(own, model.stand_ins, model.schema) for model, own in by_model)
    return _Block(_Encoded(points, told), filled)


def _partials(head: Any, shard: Shard, block: _Block, model: int) -> list[Partial]:
    points = block.by_model[model].points
    return shard.stack.partials(engine_of(head), points) if len(points) else []


def _finish(head: Any, question: Question, block: _Block, *by_model: list[Partial]) -> np.ndarray | None:
    points, told = block.queries
    if not len(points):
        return None
    engine = engine_of(head)

    def answer(stack: Any, own: Floats) -> Floats:
        at = 0 if stack is head.model_ else 1
        summed = Summed(block.by_model[at], by_model[at])
        if question.levels is not None:
            return quantiles_of(stack, engine, own, question.levels, summed)
        answers = stack.finish(engine, summed.partials, summed.filled.points)
        if stack.has_first_gaps(own).any():
            answers = stack.averaged(answers, summed.filled)
        if question.return_std:
            return np.stack([answers, spreads_of(stack, engine, own, summed)], axis=-1)
        return answers

    answers = routed(fitted_of(head), points, answer, told)
    if not is_classifier(head):
        return answers.reshape(len(answers), *getattr(head, "target_shape_", ()), *answers.shape[2:])
    log_proba = DecisionRule.of_fitted(head).log_posteriors(answers)
    return head.decide(log_proba) if question.method == "predict" else np.exp(log_proba)


def joined(blank: Any, rows: Any, *answers: np.ndarray | None) -> Any:
    given = [answer for answer in answers if answer is not None]
    values = np.concatenate(given) if given else np.asarray(blank)
    if isinstance(blank, pd.DataFrame):
        return pd.DataFrame(values.reshape(len(rows), blank.shape[1]), rows.index, blank.columns)
    if isinstance(blank, pd.Series):
        return pd.Series(values, rows.index, blank.dtype, blank.name)
    return values
