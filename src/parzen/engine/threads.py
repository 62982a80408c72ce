"""Runs serial, GIL-free work on threads.

Numba's own `prange` kills forked children (OpenMP) or aborts under concurrent callers (workqueue).
Threads that live for one call survive both.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from parzen import progress

Result = TypeVar("Result")


def usable_cores() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) > 0 else cores


def map_slices(work: Callable[[slice], Result], count: int, step: int, threads: int) -> list[Result]:
    """`work` on consecutive slices of range(count), in order. Short steps keep Ctrl-C prompt."""
    slices = [slice(first, min(first + step, count)) for first in range(0, count, step)]
    if threads == 1 or len(slices) < 2:
        return [work(part) for part in progress.track(slices, len(slices))]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(progress.track(pool.map(work, slices), len(slices)))
    finally:
        pool.shutdown(cancel_futures=True)
