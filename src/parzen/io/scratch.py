"""Temporary files and folders that go even when the process is stopped in the middle of its work."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_present: set[Path] = set()
_open: dict[Path, BinaryIO] = {}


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


@contextmanager
def scratch_file(path: Path) -> Iterator[BinaryIO]:
    """A new file, open for writing."""
    with scratch(path), path.open("xb") as stream:
        _open[path] = stream
        yield stream


def discard_all() -> None:
    """For a process that is about to end without leaving its blocks."""
    for path in list(_present):
        _remove(path)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    stream = _open.pop(path, None)
    with suppress(OSError):
        if stream is not None and sys.platform == "win32":  # where an open file cannot be removed
            stream.close()
        path.unlink()
    _present.discard(path)
