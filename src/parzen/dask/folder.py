"""A sharded model on disk: a file for each shard, and a head file that lists them.

A shard's file is named by its contents and the head is replaced last, so an older copy stays whole until
the new one is. The workers and the client must see the folder at the same path.
"""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import Client, Future, wait

from parzen.checks import require
from parzen.dask.sharded import SAMPLE_ROWS, Shard, ShardedModel
from parzen.dask.tasks import await_all, current_client, shipped, submit
from parzen.engine import Floats
from parzen.errors import InputError
from parzen.estimators.windows import WindowEstimator
from parzen.io.atomic import PathName, local_path
from parzen.model.stack import Stack
from parzen.store.archive import reading, write_archive
from parzen.store.codecs import ANY_FLOATS, INTEGER, TEXT, Many
from parzen.store.model_file import dump_estimator, load_estimator
from parzen.store.shard_file import SHARD_NAME, read_shard, write_shard

HEAD = "sharded-model.parzen"

_SHARED = "The client and every worker must see the same folder"


def save(model: ShardedModel, folder: PathName) -> None:
    """Each worker writes its own shards. Other files in the folder are left alone."""
    if not isinstance(model, ShardedModel):
        raise TypeError(f"A {type(model).__name__} is not sharded. Save it with parzen.save.")
    client = current_client()
    folder = local_path(folder)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be made a folder ({error.strerror})", file=folder) from error

    older = _shard_files(folder)
    written = [submit(client, _write_shard, shard, folder) for shard in (*model.shards, *model.second_shards)]
    try:
        wait(written)  # even after an error, so that nothing is written behind the clearing up
        names = client.gather(written)
        if not _shard_files(folder).issuperset(names):
            raise InputError("lacks shards that the workers wrote", _SHARED, file=folder)
        contents: dict[str, Any] = dump_estimator(model.head) | {
            "shards": names[: len(model.shards)],
            "second_shards": names[len(model.shards) :],
            "bandwidth": model.bandwidth_,
            "sample_rows": int(model.sample_rows),
        }
        contents["provenance"]["digest"] = hashlib.sha256(" ".join(names).encode()).hexdigest()
        write_archive(folder / HEAD, contents)
    except Exception:
        _clear(folder, but=older)
        raise
    _clear(folder, but=names)


def load(folder: PathName) -> ShardedModel:
    """The workers read and check the shards, and read a shard again if its worker dies."""
    client = current_client()
    folder = local_path(folder)
    if not (folder / HEAD).is_file():
        raise InputError(f"is not a folder with a {HEAD}", "Use parzen.load for a model file", file=folder)
    with reading(folder / HEAD) as contents:
        head = load_estimator(contents)
        names = Many(TEXT).load(contents["shards"])
        bandwidth = ANY_FLOATS.load(contents["bandwidth"])
        second_names = Many(TEXT).load(contents.get("second_shards", []))
        sample_rows = INTEGER.load(contents.get("sample_rows", SAMPLE_ROWS))
        are_shards = bool(names) and all(map(SHARD_NAME.fullmatch, [*names, *second_names]))
        require(isinstance(head, WindowEstimator) and are_shards, "the list of shards is not valid")
        require(sample_rows > 0, "the size of a sample is not valid")

    head.model_, shards = _with_shards(client, head.model_, folder, names)
    second_shards: tuple[Future, ...] = ()
    if head.grouping_ is not None and head.grouping_.second is not None:
        second, second_shards = _with_shards(client, head.grouping_.second, folder, second_names)
        head.grouping_ = replace(head.grouping_, second=second)
    return ShardedModel(head, shards, bandwidth, second_shards, sample_rows)


def _with_shards(client: Client, stack: Stack, folder: Path, names: Sequence[str]) -> tuple[Stack, tuple[Future, ...]]:
    """The stack without rows, and its shards. In formats 1 and 2, the head file has the second model's rows."""
    head = replace(stack, shards=())
    on_workers = shipped(head, client)
    shards = [shipped(Shard.of(head, rows), client) for rows in stack.shards]
    shards += [submit(client, _read_shard, on_workers, folder / name) for name in names]
    await_all(shards)
    totals = client.gather([submit(client, _totals, shard) for shard in shards])
    if not head.adds_up(totals):
        raise InputError("the model is damaged: its shards do not add up to its totals", file=folder)
    return head, tuple(shards)


def _shard_files(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir() if SHARD_NAME.fullmatch(path.name)}


def _clear(folder: Path, but: Collection[str]) -> None:
    for name in _shard_files(folder).difference(but):
        with suppress(OSError):
            (folder / name).unlink()


def _write_shard(shard: Shard, folder: Path) -> str:
    if not folder.is_dir():
        raise InputError("is not there for a worker", _SHARED, file=folder)
    return write_shard(shard.rows, folder)


def _read_shard(head: Stack, path: Path) -> Shard:
    if not path.is_file():
        raise InputError("this shard is missing", _SHARED, file=path)
    return Shard.of(head, read_shard(path, head))


def _totals(shard: Shard) -> Floats:
    return shard.rows.totals
