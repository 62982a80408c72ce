"""An estimator's settings and fitted state, for its own methods, for Dask and for the model file."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from numbers import Integral
from threading import Lock
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from parzen import __version__
from parzen.engine import Engine, make_engine
from parzen.errors import InputError
from parzen.estimators.notices import warn_of_fit
from parzen.model.grouping import Fitted
from parzen.model.stack import Stack
from parzen.tables.looks import Look
from parzen.tables.schema import Reading
from parzen.tables.spelling import Spelling
from parzen.tables.table import RawTable, in_memory, read_table

Method = TypeVar("Method", bound=Callable[..., Any])

_locks: WeakKeyDictionary[Any, Lock] = WeakKeyDictionary()


def engine_of(estimator: Any) -> Engine:
    return make_engine(estimator.device, estimator.dtype, estimator.n_jobs)


def rng_of(estimator: Any) -> np.random.Generator:
    if isinstance(estimator.random_state, Integral | np.random.Generator):
        return np.random.default_rng(estimator.random_state)  # type: ignore[arg-type]
    seed = check_random_state(estimator.random_state).randint(2**31)
    return np.random.default_rng(seed)


def takes_numbers_only(estimator: Any) -> bool:
    return not get_tags(estimator).input_tags.allow_nan


def is_learned(estimator: Any) -> bool:
    bandwidth = getattr(estimator, "bandwidth", None)
    return isinstance(bandwidth, str) and bandwidth == "auto"


def reading_of(estimator: Any) -> Reading:
    if takes_numbers_only(estimator):
        return "numbers"
    return "every level" if is_learned(estimator) else "flags"


def require_target(estimator: Any, y: Any) -> None:
    if y is None and get_tags(estimator).target_tags.required:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")


def require_fitted(estimator: Any) -> None:
    if not hasattr(estimator, "model_"):  # scikit-learn's checks are slow beside a single prediction
        check_is_fitted(estimator)


def adopt(estimator: Any, X: Any, fitted: Fitted, **attributes: Any) -> None:
    """The last step of a fit, so that one that fails leaves the estimator as it was. Only X's header is read."""
    warn_of_fit(fitted)
    validate_data(estimator, in_memory(X), skip_check_array=True)
    vars(estimator).update(attributes | {"model_": fitted.model, "grouping_": fitted.grouping, "version_": __version__})


def update(estimator: Any, fitted: Fitted, **attributes: Any) -> None:
    """In one step, so that a snapshot has all of the change or none. The spellings outlast a fresh schema."""
    model = fitted.model
    spellings = estimator.schema_.spellings if hasattr(estimator, "model_") else ()
    if spellings and not model.schema.spellings:
        model = with_spellings(model, spellings)
    vars(estimator).update({"version_": __version__} | attributes | {"model_": model, "grouping_": fitted.grouping})


def with_spellings(model: Any, spellings: tuple[Spelling, ...]) -> Any:
    schema = replace(model.schema, spellings=spellings)
    if isinstance(model, Stack):
        shards = tuple(replace(rows, schema=schema) for rows in model.shards)
        return replace(model, schema=schema, shards=shards)
    return replace(model, index=replace(model.index, schema=schema))


def plain_look(estimator: Any) -> Look:
    """For tables that follow the schema alone: frames if it was fitted on named columns, and otherwise arrays."""
    return Look.plain(estimator.schema_, "polars" if hasattr(estimator, "feature_names_in_") else "numpy")


def fitted_of(estimator: Any) -> Fitted:
    return Fitted(estimator.model_, estimator.grouping_)


def on_a_snapshot(method: Method) -> Method:
    """For a method that reads the fitted state more than once, while another thread may be changing it."""

    @wraps(method)
    def reading(estimator: Any, *args: Any, **kwargs: Any) -> Any:
        snapshot = object.__new__(type(estimator))
        snapshot.__dict__ = vars(estimator).copy()
        return method(snapshot, *args, **kwargs)

    return cast(Method, reading)


def one_at_a_time(method: Method) -> Method:
    """For a method that builds on the fitted state. The lock is kept apart, so that the estimator still pickles."""

    @wraps(method)
    def writing(estimator: Any, *args: Any, **kwargs: Any) -> Any:
        with _locks.setdefault(estimator, Lock()):
            return method(estimator, *args, **kwargs)

    return cast(Method, writing)


def query_table(estimator: Any, X: Any) -> RawTable:
    """X, once its columns are known to be the fitted ones."""
    require_fitted(estimator)
    X = in_memory(X)
    table = read_table(X)
    columns = estimator.schema_.columns
    is_frame = hasattr(X, "columns")
    has_names = hasattr(estimator, "feature_names_in_")

    if is_frame and has_names and table.names == estimator.feature_names_in_.tolist():
        return table  # scikit-learn's check is slow beside a single prediction
    if is_frame or has_names or len(table.names) != len(columns):
        validate_data(estimator, X if is_frame else table.values, reset=False, skip_check_array=True)
    if is_frame:  # scikit-learn compares only names that are text, and wavelengths are not
        fitted = [column.name for column in columns]
        if table.names != fitted and set(table.names) == set(fitted):
            raise InputError("the columns must be in the same order as they were in fit")
    return table
