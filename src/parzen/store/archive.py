"""The model file's container: a ZIP of a JSON manifest and `.npy` arrays. docs/model-file.md describes it."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from parzen.errors import InputError
from parzen.io.atomic import atomic_output

FORMAT, VERSION = "parzen-model", 3
MANIFEST_BYTES = 64 * 2**20
ENTRIES = 100_000

_MANIFEST = "manifest.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TokenError,  # NumPy tokenises an array's header
    TypeError,
    ValueError,
)


def write_archive(path: str | os.PathLike, contents: dict[str, Any], inputs: Collection[Any] = ()) -> None:
    """`contents` is what JSON can hold, with arrays anywhere in it."""
    with atomic_output(path, inputs) as file, zipfile.ZipFile(file, "w") as archive:

        def stored(array: np.ndarray) -> dict[str, str]:
            name = f"arrays/{len(archive.filelist)}.npy"
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, np.ascontiguousarray(array), version=(1, 0), allow_pickle=False)
            return {"array": name}

        manifest = {"format": FORMAT, "version": VERSION, **contents}
        text = json.dumps(manifest, allow_nan=False, default=stored).encode()
        if len(text) > MANIFEST_BYTES:
            raise InputError(f"the model's names and levels are over the limit of {MANIFEST_BYTES:,} bytes", file=path)
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)


@contextmanager
def reading(path: str | os.PathLike) -> Iterator[dict[str, Any]]:
    """The contents, with their `version`. Whatever goes wrong with them inside this block is reported as damage."""
    with Path(path).open("rb") as file, _reporting_damage(path):
        if file.read(2) != b"PK":
            raise InputError("this is not a parzen model file", file=path)
        with zipfile.ZipFile(file) as archive:
            manifest = _manifest(archive, path)
            unread = {entry.filename: entry for entry in archive.infolist()}
            contents = _with_arrays(manifest, archive, unread)
        yield contents


@contextmanager
def _reporting_damage(path: str | os.PathLike) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, InputError) and error.file is not None:
            raise
        detail = str(error)[:200].rstrip(".")
        cause = f"the model file is damaged ({type(error).__name__}: {detail})"
        raise InputError(cause, "Copy it again, or fit the model again", file=path) from error


def _with_arrays(node: Any, archive: zipfile.ZipFile, unread: dict[str, zipfile.ZipInfo]) -> Any:
    """Each array is read once, so a small manifest cannot ask for much memory."""
    if isinstance(node, list):
        return [_with_arrays(item, archive, unread) for item in node]
    if not isinstance(node, dict):
        return node
    if list(node) == ["array"]:
        return _array(archive, unread.pop(node["array"]))
    return {key: _with_arrays(item, archive, unread) for key, item in node.items()}


def _array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> np.ndarray:
    """Read only if its header claims no more than its entry holds."""
    with archive.open(info) as entry:
        np.lib.format.read_magic(entry)
        shape, _, dtype = np.lib.format.read_array_header_1_0(entry)
        size = info.file_size - entry.tell()
        claimed_size = math.prod(shape) * dtype.itemsize
        if claimed_size != size or max(shape, default=0) > 2**31 or not dtype.itemsize:
            raise ValueError(f"{info.filename} is not the size that its header gives")
    with archive.open(info) as entry:
        return np.lib.format.read_array(entry, allow_pickle=False)


def _manifest(archive: zipfile.ZipFile, path: str | os.PathLike) -> dict[str, Any]:
    entries = archive.infolist()
    if _MANIFEST not in archive.namelist():
        raise InputError("this is not a parzen model file", file=path)

    # We store without compression, so only a file made elsewhere can expand at all.
    limit = MANIFEST_BYTES + 4 * Path(path).stat().st_size
    expanded = sum(entry.file_size for entry in entries)
    if expanded > limit or len(entries) > ENTRIES or archive.getinfo(_MANIFEST).file_size > MANIFEST_BYTES:
        raise InputError(
            f"the model file is oversized: {len(entries):,} entries expand to {expanded:,} bytes", file=path
        )
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise ValueError("unknown compression")

    with archive.open(_MANIFEST) as entry:
        manifest = json.loads(entry.read(MANIFEST_BYTES))
    if manifest["format"] != FORMAT or not manifest["version"] >= 1:
        raise InputError("this is not a parzen model file", file=path)
    if manifest["version"] > VERSION:
        cause = f"the model file has format version {manifest['version']}, and this parzen reads up to {VERSION}"
        raise InputError(cause, "Upgrade parzen", file=path)
    return manifest
