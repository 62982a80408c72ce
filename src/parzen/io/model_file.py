"""Saves and loads fitted estimators, without pickle."""

import os
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, get_type_hints

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

import parzen
from parzen.engine import Indices, make_engine
from parzen.estimators.base import TableEstimator
from parzen.io.archive import Reader, Writer, reading, writing
from parzen.io.records import read_record, read_value, records_in, write_value
from parzen.kernels.view import Transform, View
from parzen.srde.cloud import Cloud
from parzen.srde.models import ValueModel
from parzen.tables.rows import Rows

ESTIMATORS = ("PNNClassifier", "GRNNRegressor", "ParzenDensity", "SRDEClassifier", "SRDERegressor", "SRDEDensity")

_UNKNOWN_FOR_SMALL_CLASSES = {"spacing", "intrinsic_dimension"}


@dataclass(frozen=True, eq=False)
class Origin:
    """Where the command line found the training rows."""

    file: str
    target: str  # the column's name; empty for a density
    rows: Indices  # each training row's number in that file


def save(model: Any, path: str | os.PathLike, *, origin: Origin | None = None, inputs: Collection[Any] = ()) -> None:
    """Write a fitted estimator, training rows included. An existing file is replaced only by a complete one.

    `inputs` are files that must not be replaced.
    """
    with writing(path, inputs) as writer:
        writer.manifest |= write_estimator(model, writer) | {"origin": write_value(origin, writer)}


def load(path: str | os.PathLike) -> Any:
    """Read an estimator that `save` wrote. It runs on the CPU until its `device` is set."""
    return load_with_origin(path)[0]


def load_with_origin(path: str | os.PathLike) -> tuple[Any, Origin | None]:
    with reading(path) as reader:
        model, saved = read_estimator(reader.manifest, reader), reader.manifest["origin"]
        origin = None if saved is None else read_record(Origin, saved, reader)
        given = sum(map(_given_rows, records_in(model.model_)))
        _require(given > 0, "it has no training rows")
        _require(origin is None or origin.rows.shape == (given,), "the row numbers do not match the rows")
        return model, origin


def write_estimator(model: Any, writer: Writer) -> dict[str, Any]:
    name = type(model).__name__
    if name not in ESTIMATORS or not isinstance(model, TableEstimator):
        raise TypeError(f"Only parzen's own estimators can be saved, not a {name}.")
    check_is_fitted(model)
    parameters = model.get_params() | {"device": "cpu", "dtype": str(np.dtype(model.dtype))}
    if isinstance(model.random_state, np.random.RandomState | np.random.Generator):
        parameters["random_state"] = None
    if hasattr(parameters.get("costs"), "loc"):
        parameters["costs"] = model._cost_matrix(model.classes_)
    fitted = ("schema_", "model_", "classes_", "target_shape_", "feature_names_in_")
    return {
        "estimator": name,
        "parameters": {key: write_value(value, writer) for key, value in parameters.items()},
        "fitted": {key: write_value(getattr(model, key), writer) for key in fitted if hasattr(model, key)},
    }


def read_estimator(manifest: dict[str, Any], reader: Reader) -> Any:
    _require(manifest["estimator"] in ESTIMATORS, "the estimator is unknown")
    kind, fitted = getattr(parzen, manifest["estimator"]), manifest["fitted"]
    model = kind(**{key: read_value(value, reader) for key, value in dict(manifest["parameters"]).items()})
    make_engine("cpu", model.dtype, model.n_jobs)
    hints, model.device = get_type_hints(kind), "cpu"
    for key in ["schema_", "model_", *["target_shape_"] * is_regressor(model)]:
        setattr(model, key, read_record(hints[key], fitted[key], reader))
    model.n_features_in_ = len(model.schema_.columns)
    if "feature_names_in_" in fitted:
        model.feature_names_in_ = np.array([column.name for column in model.schema_.columns], dtype=object)
    if is_classifier(model):
        model.classes_ = np.asarray(read_value(fitted["classes_"], reader))
        _require(model.classes_.shape == model.model_.priors.shape, "the classes do not match the rows")
        try:
            model._check_decision_rule(model.classes_)
        except ValueError as error:
            raise ValueError(error) from None
    for record in records_in(model.model_):
        check_record(record, model)
    return model


def check_record(record: Any, model: Any) -> None:
    """What a record cannot check alone, or only at a cost that fitting should not pay."""
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, np.ndarray | float) and field.name not in _UNKNOWN_FOR_SMALL_CLASSES:
            _require(np.isfinite(value).all(), f"{field.name} is not finite")
    width = len(model.schema_.sources)
    targets = int(np.prod(model.target_shape_)) if is_regressor(model) else 0
    if isinstance(record, Rows):
        _require(record.points.shape[1] == width > 0, "the rows do not match the columns")
        _require(record.given_targets.shape[1] == targets, "the rows do not match the targets")
        _require(is_classifier(model) or record.n_classes == 1, "the rows have classes")
        places = record.merged_into
        _require(((places >= -1) & (places < len(record.points))).all(), "a row's number is out of range")
        _require(len(places) >= len(record.points) and (record.weights > 0).all(), "a row has no weight")
    if isinstance(record, ValueModel):
        _require(record.targets.shape[1] == targets, "the rows do not match the targets")
    if isinstance(record, Transform | Cloud):
        _require(((record.columns >= 0) & (record.columns < width)).all(), "a view names a column that is not there")
    if isinstance(record, View):
        positive = (
            record.scales,
            record.sharpness,
            record.target_spread,
            record.transform.spread,
            record.share,
            record.contrast,
        )
        _require(all(np.greater(each, 0).all() for each in positive), "a width is not positive")


def _given_rows(record: Any) -> int:
    if isinstance(record, Cloud):
        return int(record.counts.sum())
    return len(record.merged_into) if isinstance(record, Rows) else 0


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
