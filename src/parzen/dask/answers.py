"""The steps that answer one partition of queries."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from distributed import Future

from parzen.dask.sharded import Shard
from parzen.dask.tasks import in_partition, in_tree
from parzen.engine import Floats
from parzen.estimators.classifier import normalised
from parzen.kernels.sums import Sums

_CELLS_AT_ONCE = 4_000_000
_MOST_BLIND_BLOCKS = 32


@dataclass(frozen=True, eq=False)
class Job:
    method: str
    model: Future
    blank: Any  # the result for no rows: an array, or for a DataFrame a pandas object
    shards: tuple[Future, ...] = ()
    coordinates: int = 1  # of a query
    sum_cells: int = 1  # of a query's sums over one shard

    def answers(self, step: Callable[..., Any], rows: Any, number: Any, length: float = math.nan) -> list[Any]:
        """The lazy answers, block by block, for partition `number`, which has `length` rows if that is known.

        `step(function, *arguments)` makes a task of a call, and returns what stands for its result.
        """
        if not self.shards:
            return [step(_answer, self.model, self.method, rows, number)]
        points, blocks = step(_encode, self.model, rows, number), self._blocks(length)
        answers = []
        for block in range(blocks):
            queries = step(_block, points, block, blocks)
            parts = [step(_shard_sums, self.model, shard, queries) for shard in self.shards]
            answers.append(step(_finish, self.model, self.method, in_tree(partial(step, _merge), parts)))
        return answers

    def _blocks(self, length: float) -> int:
        """Bounds a block's sums: by a constant or, for an unknown length, by the queries' own size."""
        if math.isnan(length):
            return min(math.ceil(self.sum_cells / max(self.coordinates, 8)), _MOST_BLIND_BLOCKS)
        return max(math.ceil(length * self.sum_cells / _CELLS_AT_ONCE), 1)


def _answer(model: Any, method: str, rows: Any, number: int) -> np.ndarray | None:
    with in_partition(number):
        return getattr(model, method)(rows) if len(rows) else None


def _encode(head: Any, rows: Any, number: int) -> Floats:
    with in_partition(number):
        return head.schema_.encode(head._query_table(rows)) if len(rows) else np.empty((0, 0))


def _block(points: Floats, block: int, blocks: int) -> Floats:
    return np.ascontiguousarray(np.array_split(points, blocks)[block])


def _shard_sums(head: Any, shard: Shard, points: Floats) -> list[Sums]:
    return shard.model.sums(head._engine(), points) if len(points) else []


def _merge(*parts: list[Sums]) -> list[Sums]:
    return [reduce(Sums.merged, by_shard) for by_shard in zip(*parts, strict=True)]


def _finish(head: Any, method: str, sums: list[Sums]) -> np.ndarray | None:
    if not sums:
        return None
    if method == "score_samples":
        return head.model_.log_densities(sums)
    if not hasattr(head, "classes_"):
        return head.model_.targets(sums).reshape(-1, *head.target_shape_)
    log_proba = normalised(head.model_.log_joints(sums) + head._class_log_factors())
    return head.decide(log_proba) if method == "predict" else np.exp(log_proba)


def joined(blank: Any, rows: Any, *answers: np.ndarray | None) -> Any:
    given = [answer for answer in answers if answer is not None]
    values = np.concatenate(given) if given else np.asarray(blank)
    if isinstance(blank, pd.DataFrame):
        return pd.DataFrame(values, rows.index, blank.columns)
    return pd.Series(values, rows.index, blank.dtype, blank.name) if isinstance(blank, pd.Series) else values
