"""Maps a function over a folder of Parquet files, one task for each file."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from distributed import Client

from parzen.dask.tasks import shipped, submit
from parzen.errors import InputError
from parzen.io.atomic import PathName, check_output, local_path

Result = TypeVar("Result")


def map_files(
    function: Callable[[str, str], Result], folder: PathName, output: PathName, client: Client
) -> dict[Path, Result]:
    """What `function(source, target)` returns for each Parquet file, by the file's path within `folder`.

    The target has that same path within `output`. The workers must see both folders where the caller does.
    Each fetches `function` once, so it may hold a model.
    """
    folder = local_path(folder)
    output = local_path(output)
    sources = _parquet_files(folder, output)
    names = [source.relative_to(folder) for source in sources]
    _prepare(sources, [output / name for name in names])
    on_workers = shipped(function, client)
    jobs = {name: submit(client, _map_file, on_workers, folder / name, output / name) for name in names}
    try:
        return client.gather(jobs)
    finally:
        client.cancel(list(jobs.values()))  # after an error, the files not yet started


def _map_file(function: Callable[[str, str], Result], source: Path, target: Path) -> Result:
    return function(str(source), str(target))


def _parquet_files(folder: Path, output: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError("is not a folder", "Name the folder that holds the Parquet files", file=folder)
    if output.is_relative_to(folder):  # there, an earlier result could not be told from an input
        raise InputError("is among the inputs", "Choose an output folder outside theirs", file=output)
    found = [path for path in sorted(folder.rglob("*")) if _is_input(path, folder)]
    if not found:
        raise InputError("holds no .parquet files", file=folder)
    return found


def _is_input(path: Path, folder: Path) -> bool:
    if path.suffix.lower() not in (".parquet", ".pq") or path.is_dir():
        return False
    # Spark and Arrow keep their own unfinished files and notes under such names.
    return not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)


def _prepare(sources: list[Path], targets: list[Path]) -> None:
    """Refuse every unusable output before any is written. A link can make one an input under another name."""
    try:
        by_inode = {source.stat().st_ino: source for source in sources}
        for target in targets:
            target.parent.mkdir(parents=True, exist_ok=True)
            same = by_inode.get(target.stat().st_ino) if target.exists() else None
            check_output(target, [same] if same else [])
    except OSError as error:
        raise InputError(f"cannot be used ({error.strerror})", file=error.filename) from error
