"""`parzen compact`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from parzen.cli.answers import beside
from parzen.cli.models import TABLE_SUFFIXES, SavedModel, class_names, used_columns
from parzen.cli.terminal import counted, note, show_json, working
from parzen.errors import InputError
from parzen.io.atomic import check_output
from parzen.io.output import write_table
from parzen.store.model_file import save
from parzen.store.onnx.export import check_column, check_onnx_is_installed, to_onnx


def compact(saved: SavedModel, output: str, prototypes: str | None, as_json: bool) -> None:
    is_onnx = output.lower().endswith(".onnx")
    _check(saved, output, prototypes, is_onnx)
    with working("Compacting"):
        small = saved.estimator.compact()
        if prototypes is not None:
            write_table([_prototypes(replace(saved, estimator=small))], prototypes, [saved.file])
        if not saved.named:
            del small.feature_names_in_
        if is_onnx:
            to_onnx(small, output, inputs=[saved.file])
        else:
            numbers = np.arange(1, small.model_.n_given + 1)
            origin = saved.origin and replace(saved.origin, rows=numbers)
            save(small, output, origin=origin, inputs=[saved.file])

    size = Path(output).stat().st_size
    if as_json:
        show_json({"model": output, "bytes": size, "prototypes": small.model_.n_given})
        return
    note(f"Saved {output}, of {counted(size, 'byte')}. It holds no training row, which is no guarantee of privacy.")


def _check(saved: SavedModel, output: str, prototypes: str | None, is_onnx: bool) -> None:
    if not hasattr(saved.estimator, "compact"):
        name = type(saved.estimator).__name__
        raise InputError(f"a {name} cannot be made compact", "Fit with a --target and --method pnn", file=saved.file)
    check_output(output, [saved.file])
    if output == "-" or output.lower().endswith(TABLE_SUFFIXES):
        raise InputError(
            "-o names a model file, not a table", "Use a name like small.parzen or small.onnx", file=output
        )
    if prototypes is not None:
        check_output(prototypes, [saved.file, output])
    if is_onnx:
        try:
            check_onnx_is_installed()
        except ImportError as error:
            raise InputError("ONNX needs an extra", "Install 'parzen[onnx]'") from error
        for column in saved.estimator.schema_.columns:
            if column.kind == "text":
                check_column(column)


def _prototypes(saved: SavedModel) -> pl.DataFrame:
    """Numbered as `predict --explain` numbers them."""
    model = saved.estimator
    table, counts, outcomes = model.prototypes_
    if saved.task == "classify":
        names = [f"share_{name}" for name in class_names(model)]
    else:
        names = ["mean_target"] if outcomes.ndim == 1 else [f"mean_target_{at + 1}" for at in range(outcomes.shape[1])]
    facts = {"prototype": np.arange(1, len(counts) + 1), "rows": counts}
    facts |= dict(zip(names, outcomes.reshape(len(counts), -1).T, strict=True))
    shown = [column.name for column in used_columns(model) if column.kind != "text"]
    return beside(table[shown], pl.DataFrame(facts))
