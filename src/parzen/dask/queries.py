"""Lazy predictions for a Dask array or DataFrame."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted, validate_data

from parzen.dask.answers import Job, Question
from parzen.dask.graphs import over_array, over_frame
from parzen.dask.sharded import ShardedModel, calibrated_head
from parzen.dask.tasks import current_client, for_worker, in_chunks_of, in_whole_rows, shipped
from parzen.errors import InputError
from parzen.estimators.base import TableEstimator
from parzen.estimators.classifier import BayesClassifier
from parzen.estimators.decision import DecisionRule
from parzen.estimators.grnn import GRNNRegressor, Interval, checked_levels, tails_of
from parzen.model.grouping import check_told
from parzen.tables.table import label_texts


def predict(model: Any, X: Any, return_std: bool = False, *, groups: Any = None) -> Any:
    """Each row's class or target: an array for an array, else a Series or DataFrame with X's index.

    With `return_std`, a regressor gives two of those, as on one machine. `groups` is partitioned like X.
    """
    found = _lazy(model, Question("predict", return_std), X, groups)
    return _as_pair(model, found, ("prediction", "std")) if return_std else found


def predict_proba(model: Any, X: Any, *, groups: Any = None) -> Any:
    """Each row's posteriors, with a column for each of `model.classes_`. A frame names them as text."""
    return _lazy(model, Question("predict_proba"), X, groups)


def predict_quantiles(model: Any, X: Any, quantiles: Any, *, groups: Any = None) -> Any:
    """An array of shape (rows, quantiles) or (rows, targets, quantiles).

    A frame has a column for each, named as "0.9", or as "1:0.9" for the second of several targets.
    """
    return _lazy(model, Question("predict_quantiles", levels=checked_levels(quantiles)), X, groups)


def predict_interval(model: Any, X: Any, coverage: float = 0.9, *, groups: Any = None) -> Interval:
    """The `lower` and `upper` bounds, each in the form of `predict`'s result."""
    bounds = predict_quantiles(model, X, tails_of(coverage), groups=groups)
    return Interval(*_as_pair(model, bounds, Interval._fields))


def score_samples(model: Any, X: Any) -> Any:
    """Each row's log density."""
    return _lazy(model, Question("score_samples"), X, None)


def _lazy(model: Any, question: Question, X: Any, groups: Any) -> Any:
    estimator = _checked(model, question)
    X = in_whole_rows(X)
    is_frame = isinstance(X, dd.DataFrame)
    if is_frame or not np.isnan(X.shape[1]):
        header = make_meta(X) if is_frame else np.empty((0, X.shape[1]))
        validate_data(estimator, header, reset=False, skip_check_array=True)
    if groups is not None:
        check_told(estimator.grouping_)
        groups = _partitioned_like(X, groups)
    if isinstance(model, ShardedModel) and _is_about_errors(question):
        estimator = calibrated_head(model)

    index = make_meta(X).index if is_frame else None
    on_workers = shipped(for_worker(estimator), current_client())
    job = Job(question, on_workers, _blank(estimator, question, index))
    if isinstance(model, ShardedModel):
        stack = estimator.model_
        shards = (model.shards, model.second_shards) if model.second_shards else (model.shards,)
        job = replace(job, shards=shards, columns=len(stack.schema.used), partial_size=stack.partial_size)
    return over_frame(job, X, groups) if is_frame else over_array(job, X, groups)


def _checked(model: Any, question: Question) -> Any:
    """The estimator, once it is known to have an answer."""
    estimator = model.head if isinstance(model, ShardedModel) else model
    if not isinstance(estimator, TableEstimator):
        raise TypeError(f"The model must be one of parzen's, not a {type(model).__name__}.")
    if not hasattr(estimator, question.method):
        raise TypeError(f"A {type(estimator).__name__} has no {question.method}.")
    if question.return_std and not isinstance(estimator, GRNNRegressor):
        raise TypeError(f"A {type(estimator).__name__} has no return_std.")
    check_is_fitted(estimator)
    if isinstance(estimator, BayesClassifier):
        DecisionRule.of_fitted(estimator)  # refuses wrong priors or costs now, and not on a worker
    return estimator


def _is_about_errors(question: Question) -> bool:
    return question.return_std or question.levels is not None


def _partitioned_like(X: Any, groups: Any) -> Any:
    if isinstance(X, dd.DataFrame):
        if not isinstance(groups, dd.Series):
            raise TypeError(f"groups must be a Dask Series, partitioned like X, not a {type(groups).__name__}.")
    else:
        groups = in_chunks_of(X, groups, "groups")
        if not isinstance(groups, da.Array) or groups.ndim != 1:
            raise TypeError("groups must be a one-dimensional Dask array, chunked like X.")
    if groups.npartitions != X.npartitions:
        cause = f"X has {X.npartitions:,} partitions and groups has {groups.npartitions:,}"
        raise InputError(cause, "Take both from the same DataFrame")
    return groups


def _as_pair(model: Any, both: Any, names: Sequence[str]) -> tuple[Any, Any]:
    """From a result that has two values for each target."""
    if isinstance(both, da.Array):
        return both[..., 0], both[..., 1]
    columns = both.columns.tolist()
    if not model.target_shape_:
        return both[columns[0]].rename(names[0]), both[columns[1]].rename(names[1])
    places = {column: at // 2 for at, column in enumerate(columns)}
    return both[columns[::2]].rename(columns=places), both[columns[1::2]].rename(columns=places)


def _blank(estimator: Any, question: Question, index: pd.Index | None) -> Any:
    """The result for no rows, from which Dask learns its type and shape."""
    method = question.method
    target_shape = getattr(estimator, "target_shape_", ())
    columns = None
    if method == "predict_proba":
        columns = label_texts(estimator.classes_)  # Parquet takes only text for names
        values = np.empty((0, len(columns)))
    elif method == "predict" and is_classifier(estimator):
        values = estimator.classes_
    elif _is_about_errors(question):
        names = ["prediction", "std"] if question.levels is None else list(map(str, question.levels.tolist()))
        values = np.empty((0, *target_shape, len(names)))
        columns = [f"{at}:{name}" for at in range(target_shape[0]) for name in names] if target_shape else names
    else:
        values = np.empty((0, *target_shape))

    if index is None:
        return values[:0]
    if values.ndim > 1:
        return pd.DataFrame(values.reshape(0, math.prod(values.shape[1:])), index, columns)
    name = "prediction" if method == "predict" else "log_density"
    return pd.Series(values, name=name)[:0].set_axis(index)
