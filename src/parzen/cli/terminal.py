"""Results for standard output, and notes and progress for standard error. Users' text stays text."""

import json
import math
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import Any

from numba.core import event
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from parzen import progress
from parzen.errors import printable
from parzen.report.metrics import Score

MOST_LINES = 100


def say(line: str = "") -> None:
    print(printable(line), flush=True)


def note(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def show_warnings(lines: list[str]) -> None:
    """They are results, so they go to standard output, and stand apart."""
    if lines:
        say()
    for line in lines:
        say(line)


def listed_rows(rows: list[int], most: int, count: int = 0) -> str:
    """Such as "rows 3, 8 and others". `count` is needed if `rows` are only the first."""
    count = max(count, len(rows))
    noun = "rows" if count > 1 else "row"
    numbers = ", ".join(map(str, rows[:most]))
    rest = " and others" if count > most else ""
    return f"{noun} {numbers}{rest}"


def counted(count: int, noun: str) -> str:
    if count != 1:
        noun += "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}"


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]], left: Collection[int] = (0,)) -> None:
    """Columns are aligned right, except those at the positions in `left`."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="left" if at in left else "right", overflow="fold")
    for row in rows[:MOST_LINES]:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 240)
    with console.capture() as drawn:
        console.print(table)
    lines = [line.rstrip() for line in drawn.get().splitlines()]
    print("\n".join(lines), flush=True)
    if len(rows) > MOST_LINES:
        say(f"... and {len(rows) - MOST_LINES:,} more, which --json lists.")


def keyed_scores(scores: Iterable[Score]) -> dict[str, dict[str, Any]]:
    """Scores as JSON has them."""
    return {score.key: asdict(score) for score in scores}


def show_json(results: dict[str, Any]) -> None:
    print(json.dumps(_plain(results), allow_nan=False), flush=True)


def _plain(value: Any) -> Any:
    """JSON has no arrays of NumPy's, and no NaN."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def working(title: str, bar: bool = True) -> Iterator[Callable[[str], None]]:
    """Show progress on a terminal, and announce compiling anywhere. Call the result to change the title."""
    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", _COMPILING))
        if not (bar and sys.stderr.isatty()):
            yield lambda _: None
            return
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        line = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        task = line.add_task(title, total=None)

        def show(stage: str, share: float) -> None:
            # Rich stops the clock of a task that has once been complete.
            line.update(task, description=f"{title} ({stage.lower()})", total=1, completed=min(share, 0.99))

        def rename(new: str) -> None:
            nonlocal title
            title = new
            line.update(task, description=title)

        with line, progress.listening(show):
            yield rename


class _Compiling(event.Listener):
    """Numba sends this event only for a loop that its cache lacks."""

    def __init__(self) -> None:
        self._first = threading.Lock()

    def on_start(self, _: event.Event) -> None:
        if self._first.acquire(blocking=False):
            note("Compiling for this processor. Later runs reuse the result.")

    def on_end(self, _: event.Event) -> None:
        pass


_COMPILING = _Compiling()


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the seconds that it took besides compiling and loading loops."""
    compiling: list[float] = []
    start = time.perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        result = work()
    return result, time.perf_counter() - start - sum(compiling)
