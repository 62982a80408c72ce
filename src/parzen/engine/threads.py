"""Runs serial, GIL-free work on threads.

Numba's own `prange` kills forked children (OpenMP) or aborts under concurrent callers (workqueue).
Threads that live for one call survive both.
"""

import os
from collections import deque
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
    results, waiting = {}, deque(range(len(slices)))

    def take_turns(report: Callable[[float], None]) -> None:
        try:
            while (index := _next_of(waiting)) is not None:
                results[index] = work(slices[index])
                report(len(results) / len(slices))
        finally:
            waiting.clear()  # an error or Ctrl-C stops the other threads too

    # The caller works as well. Were it to wait, the system might start two workers on one core.
    helpers = min(threads, len(slices)) - 1
    with ThreadPoolExecutor(helpers) as pool:
        others = [pool.submit(take_turns, lambda _: None) for _ in range(helpers)]
        take_turns(progress.report)
    for other in others:
        other.result()
    progress.report(1.0)
    return [results[index] for index in range(len(slices))]


def _next_of(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
