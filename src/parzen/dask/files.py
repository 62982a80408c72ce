"""Predicts a folder of Parquet files, one task for each file."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import polars as pl
from distributed import Client
from sklearn.utils.validation import check_is_fitted

from parzen.dask.sharded import ShardedModel
from parzen.dask.tasks import for_worker, shipped, submit
from parzen.errors import InputError
from parzen.io.atomic import PathName, check_output
from parzen.io.options import Kind, ReadOptions
from parzen.io.output import write_table
from parzen.io.stream import Batch, stream_table

PredictFrame = Callable[[Any, pl.DataFrame], pl.DataFrame]


def predict_folder(
    model: Any,
    folder: PathName,
    output: PathName,
    predict_frame: PredictFrame,
    client: Client,
    *,
    keep: Collection[str] = (),
    options: ReadOptions | None = None,
) -> int:
    """Write `predict_frame(model, batch)` for each Parquet file under `folder`, and count the rows.

    Each result has its source's name under `output`, and starts with the `keep` columns. The workers must
    see both folders at the same paths as the caller.
    """
    if isinstance(model, ShardedModel):
        raise TypeError("A sharded model cannot stream files. Pass a Dask DataFrame to parzen.dask.predict.")
    check_is_fitted(model)
    if os.fspath(output) == "-":
        raise InputError("a cluster cannot write to standard output", "Name a folder for the results")
    folder, output = Path(folder).resolve(), Path(output).resolve()
    sources = _parquet_files(folder, output)
    targets = [output / source.relative_to(folder) for source in sources]
    _prepare(sources, targets)
    on_workers = shipped(for_worker(model), client)
    jobs = [
        submit(client, _predict_file, on_workers, source, target, predict_frame, list(keep), options)
        for source, target in zip(sources, targets, strict=True)
    ]
    try:
        return sum(client.gather(jobs))
    finally:
        client.cancel(jobs)  # after an error, the files not yet started


def _parquet_files(folder: Path, output: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError("is not a folder", "Name the folder that holds the Parquet files", file=folder)
    if output.is_relative_to(folder):  # there, an earlier result could not be told from an input
        raise InputError("is among the inputs", "Choose an output folder outside theirs", file=output)
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (".parquet", ".pq")
        and not path.is_dir()
        # Spark and Arrow keep their own unfinished files and notes under such names.
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise InputError("holds no .parquet files", file=folder)
    return found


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


def _predict_file(
    model: Any, source: Path, target: Path, predict_frame: PredictFrame, keep: list[str], options: ReadOptions | None
) -> int:
    columns = model.schema_.columns
    named = hasattr(model, "feature_names_in_")  # otherwise columns go by position, the ignored ones too
    kinds: dict[str, Kind] = {
        column.name: "category" if column.kind == "ignored" else column.kind
        for column in columns
        if column.kind != "ignored" or not named
    }
    levels = {column.name: column.levels for column in columns}

    def predicted(batch: Batch) -> pl.DataFrame:
        # A file without rows still gets the right columns, from a row of zeros that is then dropped.
        frame = batch.frame if len(batch.frame) else pl.DataFrame(dict.fromkeys(kinds, (0,))).cast(batch.frame.schema)
        gaps = pl.repeat(None, len(frame), dtype=pl.Float64, eager=True)
        whole = pl.DataFrame({each.name: frame[each.name] if each.name in kinds else gaps for each in columns})
        try:
            result = predict_frame(model, whole).head(len(batch.frame))
        except InputError as error:
            first = batch.rows.min()
            cause = error.cause + f" (position 0 is row {first!r})" * ("position" in error.cause)
            raise InputError(cause, error.remedy, file=source, column=error.column) from None
        for name in sorted(set(batch.kept.columns) & set(result.columns)):
            raise InputError("cannot be kept, since a result has this name", file=source, column=name)
        return pl.DataFrame([*batch.kept, *result])

    batches = stream_table(source, kinds, levels, options, keep=keep, unnamed=[] if named else list(kinds))
    return write_table(map(predicted, batches), target, [source])
