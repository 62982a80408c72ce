"""Runs serial, GIL-free work on threads.

Numba's own `prange` kills forked children (OpenMP) or aborts under concurrent callers (workqueue).
Threads that live for one call survive both.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Event
from typing import TypeVar

from parzen import progress

Result = TypeVar("Result")

_PATIENCE = 0.1  # seconds between looks at whether the work is abandoned
_errors: ContextVar[list[BaseException]] = ContextVar("errors")  # of all the threads that work for one call


def usable_cores() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) > 0 else cores


def map_slices(work: Callable[[slice], Result], count: int, step: int, threads: int) -> list[Result]:
    """`work` on consecutive slices of range(count), in order. Short steps keep Ctrl-C prompt."""
    if 0 < count <= step:
        return [_unless_abandoned(partial(work, slice(0, count)))]
    firsts = range(0, count, step)
    return side_by_side([partial(work, slice(first, min(first + step, count))) for first in firsts], threads)


def side_by_side(works: Sequence[Callable[[], Result]], threads: int) -> list[Result]:
    """Each one's result, in order. An error or Ctrl-C in any stops the others, and whatever they started."""
    if threads == 1 or len(works) < 2:
        return [_unless_abandoned(work) for work in progress.track(works, len(works))]
    results, waiting, errors = {}, deque(range(len(works))), _errors.get([])

    def take_turns(report: Callable[[float], None]) -> None:
        token = _errors.set(errors)
        with _noting(errors):
            while (index := _next_of(waiting)) is not None:
                results[index] = _unless_abandoned(works[index])
                report(len(results) / len(works))
        _errors.reset(token)

    # The caller works as well. Were it to wait, the system might start two workers on one core.
    helpers = min(threads, len(works)) - 1
    with ThreadPoolExecutor(helpers) as pool, _noting(errors):
        others = [pool.submit(take_turns, lambda _: None) for _ in range(helpers)]
        take_turns(progress.report)
        wait(others)
    if errors:
        raise errors[0]
    progress.report(1.0)
    return [results[index] for index in range(len(works))]


def in_turn(works: Sequence[Callable[[], Result]], take: Callable[[Result], None], threads: int) -> None:
    """The works run side by side, and `take` gets their results in order, so that only a few are in hand at a time."""
    are_taken = [Event() for _ in works]

    def work_and_wait(index: int) -> None:
        result = works[index]()
        while index and not _unless_abandoned(partial(are_taken[index - 1].wait, _PATIENCE)):
            pass
        take(result)
        are_taken[index].set()

    side_by_side([partial(work_and_wait, index) for index in range(len(works))], threads)


def _unless_abandoned(work: Callable[[], Result]) -> Result:
    if _errors.get(None):
        raise CancelledError
    return work()


@contextmanager
def _noting(errors: list[BaseException]) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        errors.append(error)


def _next_of(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
