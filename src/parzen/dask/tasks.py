"""How models reach the workers, and how partial results come together.

Nothing is scattered: scattered data dies with its worker, whereas the scheduler can run a task again.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from distributed import Client, Future, as_completed, get_client
from distributed.protocol import pickle

from parzen.errors import InputError

_LEAST_FAN_IN = 8


def current_client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise InputError("no Dask cluster is connected", "Create a distributed.Client first") from None


def in_whole_rows(X: Any) -> da.Array | dd.DataFrame:
    """X with every column in each partition."""
    if isinstance(X, dd.DataFrame):
        return X
    if not isinstance(X, da.Array):
        raise TypeError(
            f"X must be a Dask array or DataFrame, not a {type(X).__name__}. "
            "Wrap data in memory with dask.array.from_array or dask.dataframe.from_pandas."
        )
    if X.ndim != 2:
        raise InputError(f"X must have rows and columns, and it has shape {X.shape}")
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def in_chunks_of(X: Any, values: Any, name: str) -> Any:
    """Values for each row, cut as X is, where both are arrays of known lengths. Otherwise they stay as they are."""
    if not isinstance(X, da.Array) or np.isnan(X.shape[0]) or isinstance(values, dd.Series | dd.DataFrame):
        return values
    values = values if isinstance(values, da.Array) else da.from_array(np.asarray(values), chunks=-1)
    if not values.ndim or np.isnan(values.shape[0]):
        return values
    if len(values) != len(X):
        raise InputError(f"X has {len(X):,} rows and {name} has {len(values):,}")
    return values.rechunk({0: X.chunks[0]})


def for_worker(estimator: Any) -> Any:
    """A quiet copy on one thread, since a worker already runs a task on each of its cores."""
    return copy.copy(estimator).set_params(n_jobs=1, verbose=False)


def shipped(value: Any, client: Client) -> Future:
    """One task that gives `value`. A worker fetches it once, for all the tasks that depend on it."""
    # Dask's warning about large graphs recommends scattering.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return submit(client, _unpack_model, pickle.dumps(value))


def _unpack_model(packed: bytes) -> Any:
    return pickle.loads(packed)


def submit(client: Client, function: Callable[..., Any], *arguments: Any) -> Future:
    return client.submit(function, *arguments, pure=False)


def merged_on_workers(client: Client, merge: Callable[..., Any], parts: Sequence[Future]) -> Future:
    return in_tree(partial(submit, client, merge), parts)


def in_tree(merge: Callable[..., Any], parts: Sequence[Any]) -> Any:
    """Merge a few parts at a time. The order is fixed, so a task that runs again changes no rounding.

    Many parts take two levels and no more, since Dask plans a DataFrame's whole graph anew for each merge.
    """
    two_levels = math.ceil(math.sqrt(len(parts)))
    fan_in = max(_LEAST_FAN_IN, two_levels)
    while len(parts) > 1:
        parts = [merge(*parts[first : first + fan_in]) for first in range(0, len(parts), fan_in)]
    return parts[0]


@contextmanager
def in_partition(number: int) -> Iterator[None]:
    """Names the partition in an error, whose positions count from that partition's start."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.remedy, file=f"partition {number}", column=error.column) from None


def await_all(futures: Sequence[Future]) -> None:
    """Raises the first error, and fetches no result."""
    for future in as_completed(futures):
        if future.status in ("error", "cancelled"):
            future.result()
