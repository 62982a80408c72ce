"""Compiles loops with Numba, and keeps them on disk."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys

from parzen.engine.compiler import OPTIONS, EntryCompiler, make_callable

Function = TypeVar("Function", bound=Callable[..., Any])

# These shape the loops in other folders too.
_SHARED_SOURCES = ("compiler.py", "jit.py", "mixture.py", "records.py", "tiling.py")
_UNUSABLE_FILE = OSError, EOFError, pickle.UnpicklingError


def cpu_features() -> str:
    """The instruction sets that Numba compiles for."""
    chosen = vars(numba.config)["CPU_FEATURES"]
    return get_host_cpu_features() if chosen is None else chosen


def inner(function: Function) -> Function:
    """A loop that only other loops call."""
    make_callable(function, is_inlined=True)
    return function


def out_of_line(function: Function) -> Function:
    """An inner loop that is not forced into its caller."""
    make_callable(function, is_inlined=False)
    return function


class _OptionalCache(FunctionCache):
    """With a full disk, or a file that a crash left empty or cut short, the loop is compiled again and still runs."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # Numba's own method would also import its whole compiler
        try:
            return self._load_overload(sig, target_context)
        except _UNUSABLE_FILE:
            with suppress(OSError):
                self.flush()  # saving reads the index too
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(*_UNUSABLE_FILE):
            super().save_overload(sig, data)


@cache
def compiled(function: Any, variant: str = "") -> Any:
    """A GIL-free entry point for one set of argument types, compiled at its first call.

    Numba notices edits to the entry point's own file only, and its index is not safe when processes add
    different signatures at once. So each variant gets its own cache file, named by the sources beside it.
    """
    entry = FunctionType(function.__code__, function.__globals__, function.__name__)
    folder = Path(function.__code__.co_filename).parent
    entry.__qualname__ = f"{function.__name__}_{variant}_{_digest(folder)}"
    loop = numba.jit(nogil=True, pipeline_class=EntryCompiler, **OPTIONS)(entry)
    with suppress(RuntimeError):  # nowhere is writable: each process compiles for itself
        loop._cache = _OptionalCache(entry)
    return loop


@cache
def _digest(folder: Path) -> str:
    shared = [Path(__file__).with_name(name) for name in _SHARED_SOURCES]
    digest = hashlib.sha256(cpu_features().encode())
    for source in shared + sorted(folder.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]
