"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from parzen.errors import InputError
from parzen.io.scratch import scratch_file

PathName = str | os.PathLike[str]


def local_path(path: PathName) -> Path:
    """Resolved. A URL is refused, since it would pass for a folder called "s3:"."""
    if re.match(r"[A-Za-z][\w+.-]+:[/\\]", os.fspath(path)):
        raise InputError("is a URL", "Name a path on this computer, or on a mounted drive", file=os.fspath(path))
    return Path(os.path.realpath(path))


def check_output(path: PathName, inputs: Iterable[PathName] = ()) -> None:
    """Refuse an output that is an input or cannot be written; worth calling before long work."""
    file = "standard output" if os.fspath(path) == "-" else os.fspath(path)
    output = _identity(path, sys.stdout)
    for source in inputs:
        if output is not None and output == _identity(source, sys.stdin):
            raise InputError("is also an input, and would be lost", "Choose another name for the output", file=file)
    if os.fspath(path) == "-":
        return
    target = local_path(path)
    if os.path.isdir(target):
        raise InputError("is a folder", "Name a file in it", file=file)
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise InputError("is read-only", "Choose another name for the output", file=file)
    if not os.path.exists(path) and not os.path.isdir(target.parent):
        raise InputError("its folder does not exist", "Create it, or choose another", file=file)


@contextmanager
def atomic_output(path: PathName, inputs: Iterable[PathName] = ()) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` if the block succeeds. "-" is standard output."""
    check_output(path, inputs)
    if os.fspath(path) == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or device must not be replaced
            with open(path, "wb") as stream:
                yield stream
            return
        target = local_path(path)  # a link keeps pointing at the result
        partial = target.with_name(f".parzen-{secrets.token_hex(6)}.partial")
        with scratch_file(partial) as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
            file.close()
            partial.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror or error})", file=os.fspath(path)) from error


def _identity(path: PathName, standard: object) -> tuple[int, int] | None:
    """What a regular file's every name and link has in common."""
    with suppress(OSError, ValueError, AttributeError):
        file = standard.fileno() if os.fspath(path) == "-" else path  # type: ignore[attr-defined]
        if os.path.isfile(file):
            status = os.stat(file)
            return status.st_dev, status.st_ino
    return None
