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
from threading import Condition, Event
from typing import TypeVar

from parzen import progress
from parzen.engine.blas import one_blas_thread_here

Result = TypeVar("Result")

_POLL_SECONDS = 0.1  # between checks on whether the work is cancelled


class _Team:
    """The threads that work for one call. Nested work gets another thread only when a permit is free."""

    def __init__(self, permits: int) -> None:
        self.errors: list[BaseException] = []
        self._permits = permits
        self._change = Condition()

    def add_permits(self, count: int) -> None:
        with self._change:
            self._permits += count
            self._change.notify_all()

    def acquire_permit(self, waiting: deque[int]) -> None:
        """When one is free, or no work is left."""
        with self._change:
            self._change.wait_for(lambda: self._permits > 0 or not waiting)
            self._permits -= 1


_team: ContextVar[_Team | None] = ContextVar("team", default=None)


def usable_cores() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:
        return min(cores, int(limit))
    return cores


def map_slices(work: Callable[[slice], Result], count: int, step: int, threads: int) -> list[Result]:
    """`work` on consecutive slices of range(count), in order. Short steps keep Ctrl-C prompt."""
    if 0 < count <= step:
        _raise_if_cancelled()
        return [work(slice(0, count))]
    parts = [slice(first, min(first + step, count)) for first in range(0, count, step)]
    return side_by_side([partial(work, part) for part in parts], threads)


def side_by_side(works: Sequence[Callable[[], Result]], threads: int) -> list[Result]:
    """Each one's result, in order. An error or Ctrl-C in any stops the others, and whatever they started."""
    if threads == 1 or len(works) < 2:
        return [_unless_cancelled(work) for work in progress.track(works, len(works))]

    results = {}
    waiting = deque(range(len(works)))
    team = _team.get() or _Team(threads - 1)

    def drain_queue(report: Callable[[float], None]) -> None:
        token = _team.set(team)
        with _collecting(team.errors):
            while (index := _next_of(waiting)) is not None:
                results[index] = _unless_cancelled(works[index])
                report(len(results) / len(works))
        _team.reset(token)
        waiting.clear()
        team.add_permits(1)

    def worker() -> None:
        team.acquire_permit(waiting)
        with one_blas_thread_here():
            drain_queue(lambda _: None)

    # The caller works as well. Were it to wait, the system might start two workers on one core.
    n_workers = min(threads, len(works)) - 1
    with ThreadPoolExecutor(n_workers) as pool, _collecting(team.errors):
        others = [pool.submit(worker) for _ in range(n_workers)]
        drain_queue(progress.report)
        wait(others)
        team.add_permits(-1)
    if team.errors:
        raise team.errors[0]
    progress.report(1.0)
    return [results[index] for index in range(len(works))]


def in_turn(works: Sequence[Callable[[], Result]], take: Callable[[Result], None], threads: int) -> None:
    """The works run side by side, and `take` gets their results in order, so that only a few are in hand at a time."""
    are_taken = [Event() for _ in works]

    def work_and_wait(index: int) -> None:
        result = works[index]()
        if index > 0:
            wait_for_previous = partial(are_taken[index - 1].wait, _POLL_SECONDS)
            while not _unless_cancelled(wait_for_previous):
                pass
        take(result)
        are_taken[index].set()

    side_by_side([partial(work_and_wait, index) for index in range(len(works))], threads)


def _raise_if_cancelled() -> None:
    team = _team.get()
    if team is not None and team.errors:
        raise CancelledError


def _unless_cancelled(work: Callable[[], Result]) -> Result:
    _raise_if_cancelled()
    return work()


@contextmanager
def _collecting(errors: list[BaseException]) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        errors.append(error)


def _next_of(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
