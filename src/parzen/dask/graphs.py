"""Lays a job's steps out over the partitions of a Dask array or DataFrame."""

from collections.abc import Callable
from functools import partial
from itertools import chain, count
from typing import Any
from uuid import uuid4

import dask.array as da
import dask.dataframe as dd
import pandas as pd
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from parzen.dask.answers import Job, joined

_NO_BOXES = pd.Series(dtype=object)
_AS_GIVEN: dict[str, Any] = {"enforce_metadata": False, "transform_divisions": False}


def over_array(job: Job, X: da.Array, groups: da.Array | None) -> da.Array:
    name = f"{job.question.method}-{uuid4().hex}"
    serial = count()
    graph: dict = {future.key: future for future in chain([job.model], *job.shards)}  # keeps them alive

    def step(function: Callable[..., Any], *arguments: Any) -> TaskRef:
        label = function.__name__.lstrip("_")
        task = Task((f"{label}-{name}", next(serial)), function, *arguments)
        graph[task.key] = task
        return task.ref()

    row_shape = job.blank.shape[1:]
    other_axes = (0,) * len(row_shape)
    for number, length in enumerate(X.chunks[0]):
        key = (name, number, *other_axes)
        rows = TaskRef((X.name, number, 0))
        told = None if groups is None else TaskRef((groups.name, number))
        answers = job.answers(step, rows, told, number, length)
        graph[key] = Task(key, joined, job.blank, rows, *answers)

    sources: list[Any] = [X] if groups is None else [X, groups]
    layers = HighLevelGraph.from_collections(name, graph, sources)
    chunks = (X.chunks[0], *((size,) for size in row_shape))
    return da.Array(layers, name, chunks, meta=job.blank)


def over_frame(job: Job, X: dd.DataFrame, groups: dd.Series | None) -> dd.DataFrame | dd.Series:
    """Every step is a map over partitions, which tells Dask that the result lines up with X.

    Otherwise `X.assign(p=result)` would match rows by their index, which Parquet files often repeat.
    Between steps, each partition is a box: a Series whose one item is the step's result.
    """
    number = X.map_partitions(_boxed_number, meta=_NO_BOXES, **_AS_GIVEN)
    told = None if groups is None else groups.map_partitions(_box, meta=_NO_BOXES, **_AS_GIVEN)
    answers = job.answers(_frame_step, X, told, number)
    return X.map_partitions(partial(_joined_boxes, job.blank), *answers, meta=job.blank, **_AS_GIVEN)


def _frame_step(function: Callable[..., Any], *arguments: Any) -> dd.Series:
    place = next(at for at, each in enumerate(arguments) if isinstance(each, dd.DataFrame | dd.Series))
    others = [*arguments[:place], *arguments[place + 1 :]]
    boxes = arguments[place].map_partitions(_boxed_call, place, function, *others, meta=_NO_BOXES, **_AS_GIVEN)
    # Dask fuses plain maps into one task, which would fetch every shard to one worker and hold all the sums
    # at once. It does not fuse across an overlap, even one of no rows.
    return boxes.map_overlap(_unchanged, 0, 0, meta=_NO_BOXES, align_dataframes=False, **_AS_GIVEN)


def _boxed_call(partition: Any, place: int, function: Callable[..., Any], *others: Any) -> pd.Series:
    """A map passes its own partition first, and the function wants it at `place`."""
    arguments = [*others[:place], partition, *others[place:]]
    result = function(*map(_unboxed, arguments))
    return _box(result)


def _boxed_number(_: pd.DataFrame, partition_info: dict[str, Any]) -> pd.Series:
    return _box(partition_info["number"])


def _joined_boxes(blank: Any, rows: pd.DataFrame, *answers: pd.Series) -> Any:
    return joined(blank, rows, *map(_unboxed, answers))


def _box(value: Any) -> pd.Series:
    box = pd.Series([None], dtype=object)
    box.array[0] = value  # pandas would unpack a sequence
    return box


def _unboxed(argument: Any) -> Any:
    return argument.iloc[0] if isinstance(argument, pd.Series) else argument


def _unchanged(box: pd.Series) -> pd.Series:
    return box
