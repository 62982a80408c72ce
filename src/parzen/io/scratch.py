"""Temporary files and folders that go even when the process is stopped in the middle of its work."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_present: set[Path] = set()


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """Whatever is at `path` after the block is removed."""
    _present.add(path)
    try:
        yield path
    finally:
        _remove(path)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with scratch(Path(tempfile.mkdtemp(prefix="parzen-"))) as folder:
        yield folder


def discard_all() -> None:
    """For a process that is about to end without leaving its blocks."""
    for path in list(_present):
        _remove(path)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
    _present.discard(path)
