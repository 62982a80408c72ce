"""Lets long work report how far it is, to whoever is listening."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, float], None]
"""Called with the name of a stage and the share of it that is done."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_stage: ContextVar[str] = ContextVar("stage", default="Summing kernels")


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Name the work tracked inside."""
    token = _stage.set(name)
    try:
        yield
    finally:
        _stage.reset(token)


@contextmanager
def steps(name: str, total: int) -> Iterator[Callable[[], None]]:
    """A stage that counts its own steps: call the result after each. Work inside stays silent."""
    listener, done, lock = _listener.get(), 0, Lock()

    def advance() -> None:
        nonlocal done
        with lock:
            done += 1
            if listener:
                listener(name, min(done / total, 1.0))

    with listening(None):
        yield advance
    if listener:
        listener(name, 1.0)


def report(share: float) -> None:
    """Say how much of the present stage is done."""
    if listener := _listener.get():
        listener(_stage.get(), share)


def track(items: Iterable[Item], total: int) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        yield item
        if total > 1:
            report(done / total)


@contextmanager
def on_terminal() -> Iterator[None]:
    """Show each stage as a bar on standard error."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False) as bars:
        tasks = {}

        def show(name: str, share: float) -> None:
            if name not in tasks:
                tasks[name] = bars.add_task(name, total=1.0)
            bars.update(tasks[name], completed=share)

        with listening(show):
            yield
