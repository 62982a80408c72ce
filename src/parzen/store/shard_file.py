"""One shard of a cluster's model, in a file that is named by its contents."""

import hashlib
import re
from pathlib import Path
from typing import Any

import numpy as np

from parzen.checks import require
from parzen.model.stack import Stack
from parzen.store import layout
from parzen.store.archive import reading, write_archive
from parzen.store.migrations import current_shard
from parzen.tables.rows import Rows

SHARD_NAME = re.compile(r"rows-[0-9a-f]{32}\.parzen")


def write_shard(rows: Rows, folder: Path) -> str:
    """Returns the file's name."""
    arrays = layout.rows(rows.schema).dump(rows)
    name = _name(arrays)
    write_archive(folder / name, {"rows": arrays})
    return name


def read_shard(path: Path, head: Stack) -> Rows:
    with reading(path) as contents:
        require(_name(contents["rows"]) == path.name, "these are not the rows that were saved")
        contents = current_shard(contents, head.schema)
        rows = layout.rows(head.schema).load(contents["rows"])
        head.check_shard(rows)
        return rows


def _name(arrays: dict[str, Any]) -> str:
    digest = hashlib.sha256()
    for entry in arrays.values():
        parts = entry if isinstance(entry, list) else [entry]  # a long table is a list of its columns
        for part in parts:
            if isinstance(part, np.ndarray):
                digest.update(repr(part.shape).encode())
                digest.update(np.ravel(part).data)
    return f"rows-{digest.hexdigest()[:32]}.parzen"
