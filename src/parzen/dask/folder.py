"""A sharded model on disk: a file for each shard, and a head file that lists them.

A shard's file is named by its contents and the head is replaced last, so an older copy stays whole until
the new one is. The workers and the client must see the folder at the same path.
"""

import hashlib
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from distributed import wait

from parzen.dask.sharded import Shard, ShardedModel
from parzen.dask.tasks import await_all, current_client, shipped, submit
from parzen.engine import Floats
from parzen.errors import InputError
from parzen.estimators.windows import WindowEstimator
from parzen.io.archive import reading, writing
from parzen.io.atomic import PathName
from parzen.io.model_file import check_record, read_estimator, write_estimator
from parzen.io.records import read_record, write_value
from parzen.tables.rows import Rows

HEAD = "sharded-model.parzen"

_SHARD_NAME = re.compile(r"rows-[0-9a-f]{32}\.parzen")
_SHARED = "The client and every worker must see the same folder"


def save(model: ShardedModel, folder: PathName) -> None:
    """Each worker writes its own shards. Other files in the folder are left alone."""
    if not isinstance(model, ShardedModel):
        raise TypeError(f"A {type(model).__name__} is not sharded. Save it with parzen.save.")
    client, folder = current_client(), Path(folder).resolve()
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be made a folder ({error.strerror})", file=folder) from error
    wanted = _shard_files(folder)
    written = [submit(client, _write_shard, shard, folder) for shard in model.shards]
    try:
        wait(written)  # even after an error, so that nothing is written behind the clearing up
        names = client.gather(written)
        if not _shard_files(folder).issuperset(names):
            raise InputError("lacks shards that the workers wrote", _SHARED, file=folder)
        with writing(folder / HEAD) as writer:
            writer.manifest |= write_estimator(model._head, writer)
            writer.manifest |= {"shards": names, "bandwidth": write_value(model.bandwidth_, writer)}
    except Exception:
        _clear(folder, wanted)
        raise
    _clear(folder, names)


def load(folder: PathName) -> ShardedModel:
    """The workers read and check the shards, and read a shard again if its worker dies."""
    client, folder = current_client(), Path(folder).resolve()
    if not (folder / HEAD).is_file():
        raise InputError(f"is not a folder with a {HEAD}", "Use parzen.load for a model file", file=folder)
    with reading(folder / HEAD) as reader:
        head, names = read_estimator(reader.manifest, reader), list(reader.manifest["shards"])
        bandwidth = read_record(Floats, reader.manifest["bandwidth"], reader)
        if not isinstance(head, WindowEstimator) or not names or not all(map(_SHARD_NAME.fullmatch, names)):
            raise ValueError("the list of shards is not valid")
    on_workers = shipped(head, client)
    shards = [submit(client, _read_shard, on_workers, folder / name) for name in names]
    await_all(shards)
    totals = np.sum(client.gather([submit(client, _totals, shard) for shard in shards]), axis=0)
    if not np.allclose(totals, head.model_.totals, rtol=1e-6, atol=0):
        raise InputError("the model is damaged: its shards do not add up to its totals", file=folder)
    return ShardedModel(head, tuple(shards), bandwidth)


def _shard_files(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir() if _SHARD_NAME.fullmatch(path.name)}


def _clear(folder: Path, but: Collection[str]) -> None:
    for name in _shard_files(folder).difference(but):
        with suppress(OSError):
            (folder / name).unlink()


def _name(rows: Rows) -> str:
    digest = hashlib.sha256()
    for field in fields(rows):
        array = getattr(rows, field.name)
        digest.update(repr(array.shape).encode())
        digest.update(np.ravel(array).data)
    return f"rows-{digest.hexdigest()[:32]}.parzen"


def _write_shard(shard: Shard, folder: Path) -> str:
    if not folder.is_dir():
        raise InputError("is not there for a worker", _SHARED, file=folder)
    name = _name(shard.rows)
    with writing(folder / name) as writer:
        writer.manifest["rows"] = write_value(shard.rows, writer)
    return name


def _read_shard(head: Any, path: Path) -> Shard:
    if not path.is_file():
        raise InputError("this shard is missing", _SHARED, file=path)
    with reading(path) as reader:
        rows = read_record(Rows, reader.manifest["rows"], reader)
        if _name(rows) != path.name:
            raise ValueError("these are not the rows that were saved")
        check_record(rows, head)
        return Shard.of(head.model_, rows)


def _totals(shard: Shard) -> Floats:
    return shard.rows.totals
