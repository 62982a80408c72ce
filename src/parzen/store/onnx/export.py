"""The graph's inputs, outputs and file."""

import json
import os
from collections.abc import Collection
from importlib.util import find_spec
from typing import Any

from parzen import __version__
from parzen.compact.stacks import Compact
from parzen.errors import InputError
from parzen.estimators.state import on_a_snapshot, require_fitted
from parzen.io.atomic import atomic_output
from parzen.tables.columns import Column
from parzen.tables.table import label_texts

OUTPUTS = "prediction", "probabilities"


@on_a_snapshot
def to_onnx(model: Any, path: str | os.PathLike, *, inputs: Collection[Any] = ()) -> None:
    """Write a compact classifier or regressor for ONNX Runtime, with its encoding, priors and costs.

    There is a one-dimensional input for each column in use, under its name: doubles with NaN for a gap (dates in
    seconds since 1970), or strings with "". `inputs` are files that must not be replaced.
    """
    check_onnx_is_installed()
    require_fitted(model)
    if not isinstance(getattr(model, "model_", None), Compact):
        raise InputError("only a compact classifier or regressor can be written as ONNX", "Call its compact() first")
    for column in model.schema_.columns:
        check_column(column)
    from parzen.store.onnx.graph import graph_of  # it needs the extra

    graph = graph_of(model)
    graph.producer_name, graph.producer_version = "parzen", __version__
    facts = {"fitted_by": model.provenance_.version, "training_digest": model.provenance_.digest}
    if hasattr(model, "classes_"):
        facts["classes"] = json.dumps(label_texts(model.classes_))
    for key, value in facts.items():
        graph.metadata_props.add(key=key, value=value)
    with atomic_output(path, inputs) as file:
        file.write(graph.SerializeToString())


def check_onnx_is_installed() -> None:
    if find_spec("spox") is None:
        raise ImportError("Writing ONNX needs spox. Install it with: pip install 'parzen[onnx]'")


def check_column(column: Column) -> None:
    if column.kind == "text":
        raise InputError("is text, which ONNX cannot read as the model does", "Fit without it", column=column.name)
    if column.kind != "ignored" and column.is_hashed:
        raise InputError("has levels that the model knows only as hashes", "Fit without it", column=column.name)
    if column.kind != "ignored" and column.name in ("", *OUTPUTS):
        raise InputError("cannot name an ONNX input", "Rename it, and fit again", column=column.name)
