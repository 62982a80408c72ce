"""Holds BLAS to one thread while the engine has the cores. Its own threads would spin on them, and ignore `n_jobs`.

OpenBLAS has one pool for the whole process, unless it is built on OpenMP. That build and MKL have a limit for each
thread, which only that thread can lift.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

Sizes = list[tuple[LibController, int]]

_lock = Lock()
_holders = 0
_shared_sizes: Sizes = []  # as the first holder found them


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On a shared pool the first caller in sets the limit, and the last one out lifts it."""
    global _holders, _shared_sizes
    with _lock:
        if not _holders:
            _shared_sizes = [(library, library.num_threads) for library in _libraries() if _is_shared(library)]
            _resize_shared([(library, 1) for library, _ in _shared_sizes])
        _holders += 1
    try:
        with one_blas_thread_here():
            yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _resize_shared(_shared_sizes)


@contextmanager
def one_blas_thread_here() -> Iterator[None]:
    """The limits that are this thread's own. One that is 1 already may be another caller's, and is left to it."""
    sizes = [(library, library.num_threads) for library in _libraries() if not _is_shared(library)]
    unlimited = [(library, size) for library, size in sizes if size != 1]
    for library, _ in unlimited:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, size in unlimited:
            library.set_num_threads(size)


@cache
def _libraries() -> list[LibController]:
    """Finding them takes longer than a small fit."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _is_shared(library: LibController) -> bool:
    return isinstance(library, OpenBLASController) and library.threading_layer != "openmp"


def _resize_shared(sizes: Sizes) -> None:
    """threadpoolctl heeds only the thread that set the last limit, until that claim is cleared."""
    OpenBLASController.clear_controlling_thread(force=True)
    for library, size in sizes:
        library.set_num_threads(size)
    OpenBLASController.clear_controlling_thread()
