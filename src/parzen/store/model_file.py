"""Saves and loads fitted estimators, without pickle."""

import math
import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

import parzen
from parzen.checks import require
from parzen.density.stack import DensityStack
from parzen.engine import Indices
from parzen.estimators.base import TableEstimator
from parzen.estimators.decision import DecisionRule
from parzen.estimators.state import engine_of, on_a_snapshot, plain_look, update
from parzen.model.grouping import Fitted
from parzen.srde.models import DensityModel
from parzen.store import layout
from parzen.store.archive import reading, write_archive
from parzen.store.codecs import BOOLEAN, INDICES, INTEGER, PLAIN, TEXT, Choice, Many, Maybe, Record
from parzen.store.migrations import current_model
from parzen.targets.stack import TargetStack

ESTIMATORS = ("PNNClassifier", "GRNNRegressor", "ParzenDensity", "SRDEClassifier", "SRDERegressor", "SRDEDensity")


@dataclass(frozen=True, eq=False)
class Origin:
    """Where the command line found the training rows."""

    file: str
    target: str  # the column's name; empty for a density
    rows: Indices  # each training row's number in that file
    caveats: tuple[str, ...] = ()  # from held-out rows: that the model is no better than guessing
    further_targets: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # all of that file's, in order

    @property
    def targets(self) -> list[str]:
        return [self.target, *self.further_targets] if self.target else []


_TEXTS = Many(TEXT)
_ORIGIN = Maybe(
    Record(
        Origin,
        {
            "file": TEXT,
            "target": TEXT,
            "rows": INDICES,
            "caveats": _TEXTS,
            "further_targets": _TEXTS,
            "columns": _TEXTS,
        },
    )
)
_SHAPE = Many(INTEGER)


def save(model: Any, path: str | os.PathLike, *, origin: Origin | None = None, inputs: Collection[Any] = ()) -> None:
    """Write a fitted estimator, with its training rows unless it is compact.

    An existing file is replaced only by a complete one. `inputs` are files that must not be replaced.
    """
    write_archive(path, dump_estimator(model) | {"origin": _ORIGIN.dump(origin)}, inputs)


def load(path: str | os.PathLike) -> Any:
    """Read an estimator that `save` wrote. It runs on the CPU until its `device` is set."""
    return load_with_origin(path)[0]


def load_with_origin(path: str | os.PathLike) -> tuple[Any, Origin | None]:
    with reading(path) as contents:
        contents = current_model(contents)
        estimator = load_estimator(contents)
        origin = _ORIGIN.load(contents["origin"])
        given = estimator.model_.n_given
        second = estimator.grouping_ and estimator.grouping_.second
        require(given > 0 and (second is None or second.n_given > 0), "it has no training rows")
        require(origin is None or origin.rows.shape == (given,), "the row numbers do not match the rows")
        return estimator, origin


@on_a_snapshot
def dump_estimator(estimator: Any) -> dict[str, Any]:
    name = type(estimator).__name__
    if name not in ESTIMATORS or not isinstance(estimator, TableEstimator):
        raise TypeError(f"Only parzen's own estimators can be saved, not a {name}.")
    check_is_fitted(estimator)
    return {
        "estimator": name,
        "parameters": {key: PLAIN.dump(value) for key, value in _parameters(estimator).items()},
        "provenance": estimator.provenance_._asdict(),
        "named_columns": hasattr(estimator, "feature_names_in_"),
        "classes": PLAIN.dump(getattr(estimator, "classes_", None)),
        "target_shape": Maybe(_SHAPE).dump(getattr(estimator, "target_shape_", None)),
        **layout.WithSchema(name).dump(estimator.model_),
        "look": layout.LOOK.dump(getattr(estimator, "look_", None)),
        "grouping": layout.grouping(name).dump(estimator.grouping_),
    }


def load_estimator(contents: dict[str, Any]) -> Any:
    """From a file of any version. Each record checks itself, and here they are checked against the estimator."""
    contents = current_model(contents)
    name = Choice(ESTIMATORS).load(contents["estimator"])
    parameters = {key: PLAIN.load(value) for key, value in contents["parameters"].items()}
    estimator = getattr(parzen, name)(**parameters).set_params(device="cpu")
    engine_of(estimator)  # refuses a wrong dtype or n_jobs

    model = layout.WithSchema(name).load(contents)
    grouping = layout.grouping(name).load(contents["grouping"])
    schema = model.schema
    models = [model]
    is_fixed_density = isinstance(model, DensityModel) or (isinstance(model, DensityStack) and not model.is_learned)
    require(schema.numbers_only == is_fixed_density, "the columns do not match the estimator")
    if grouping is not None:
        grouping.check_against(schema)
        if grouping.second is not None:
            models.append(grouping.second)

    update(estimator, Fitted(model, grouping), version_=TEXT.load(contents["provenance"]["version"]))
    estimator.n_features_in_ = len(schema.columns)
    if BOOLEAN.load(contents["named_columns"]):
        estimator.feature_names_in_ = np.array([column.name for column in schema.columns], dtype=object)
    if isinstance(model, DensityStack | TargetStack):
        estimator.look_ = layout.LOOK.load(contents["look"]) or plain_look(estimator)
        estimator.look_.check_against(schema)
    if is_classifier(estimator):
        estimator.classes_ = np.asarray(PLAIN.load(contents["classes"]))
        is_matched = all(estimator.classes_.shape == each.priors.shape for each in models)
        require(is_matched, "the classes do not match the rows")
        DecisionRule.of_fitted(estimator)  # refuses wrong priors or costs
    if is_regressor(estimator):
        shape = _SHAPE.load(contents["target_shape"])
        estimator.target_shape_ = shape
        is_matched = all(math.prod(shape) == each.n_targets for each in models)
        require(len(shape) < 2 and is_matched, "the rows do not match the targets")
    return estimator


def _parameters(estimator: Any) -> dict[str, Any]:
    parameters = estimator.get_params() | {"device": "cpu", "dtype": str(np.dtype(estimator.dtype))}
    if isinstance(estimator.random_state, np.random.RandomState | np.random.Generator):
        parameters["random_state"] = None
    if hasattr(parameters.get("costs"), "loc"):
        parameters["costs"] = DecisionRule.of_fitted(estimator).costs
    return parameters
