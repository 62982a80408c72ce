"""Runs a command as a process: exit codes, one-line errors and Ctrl-C."""

import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from types import FrameType
from typing import Any

from parzen.errors import DataWarning, InputError, printable
from parzen.io.scratch import discard_all

_STOPS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # no system has all four
_SHOW_CURSOR = b"\x1b[?25h\n"
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # at Python's 700, a fifth of the start-up goes on searching the libraries


def main() -> None:
    """The work runs on a second thread, since Python handles no signal while its first is in a compiler."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for stop in signal.Signals:
        if stop.name in _STOPS and signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, _stop)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    codes: list[int] = []
    worker = threading.Thread(target=lambda: codes.append(run(sys.argv[1:])))
    worker.start()
    while worker.is_alive():
        worker.join(0.05)  # polars makes waits restart after a signal, so a plain one would never see it
    gc.freeze()  # a last search for garbage among the libraries would take a third of a second
    sys.exit(codes[0] if codes else 1)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    import typer

    from parzen.cli.app import app

    usage_error: Any = typer.BadParameter.__base__  # Typer gives it no public name
    try:
        # The commands give these as notes of their own, with the file's row numbers, and not once for each fold.
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return app(list(arguments) or ["--help"], "parzen", standalone_mode=False) or 0
    except usage_error as error:
        message = error.format_message()
        if message[-1] not in ".?":
            message += "."
        return _fail(f"{message} See --help.", error.exit_code)
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("there is not enough memory. Use fewer rows or columns.")


def _fail(message: str, code: int = 1) -> int:
    print(f"parzen: {printable(message)}", file=sys.stderr)
    return code


def _stop(number: int, _: FrameType | None) -> None:
    discard_all()
    if os.isatty(2):  # not sys.stderr, which a progress bar takes over
        with suppress(OSError):  # the terminal may be what went away
            os.write(2, _SHOW_CURSOR)
    # Dying of the signal itself waits for no thread, and stops a shell's loop too.
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
