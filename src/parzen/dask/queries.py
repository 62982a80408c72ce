"""Lazy predictions for a Dask array or DataFrame."""

from dataclasses import replace
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted, validate_data

from parzen.dask.answers import Job
from parzen.dask.graphs import over_array, over_frame
from parzen.dask.sharded import ShardedModel
from parzen.dask.tasks import current_client, for_worker, in_whole_rows, shipped
from parzen.estimators.base import TableEstimator
from parzen.estimators.classifier import BayesClassifier
from parzen.estimators.decision import DecisionRule
from parzen.tables.table import label_texts


def predict(model: Any, X: Any) -> Any:
    """Each row's class or target: an array for an array, else a Series or DataFrame with X's index."""
    return _lazy(model, "predict", X)


def predict_proba(model: Any, X: Any) -> Any:
    """Each row's posteriors, with a column for each of `model.classes_`. A frame names them as text."""
    return _lazy(model, "predict_proba", X)


def score_samples(model: Any, X: Any) -> Any:
    """Each row's log density."""
    return _lazy(model, "score_samples", X)


def _lazy(model: Any, method: str, X: Any) -> Any:
    estimator = model.head if isinstance(model, ShardedModel) else model
    if not isinstance(estimator, TableEstimator):
        raise TypeError(f"The model must be one of parzen's, not a {type(model).__name__}.")
    if not hasattr(estimator, method):
        raise TypeError(f"A {type(estimator).__name__} has no {method}.")
    check_is_fitted(estimator)
    if isinstance(estimator, BayesClassifier):
        DecisionRule.of_fitted(estimator)  # refuses wrong priors or costs now, and not on a worker

    X = in_whole_rows(X)
    is_frame = isinstance(X, dd.DataFrame)
    if is_frame or not np.isnan(X.shape[1]):
        header = make_meta(X) if is_frame else np.empty((0, X.shape[1]))
        validate_data(estimator, header, reset=False, skip_check_array=True)

    index = make_meta(X).index if is_frame else None
    on_workers = shipped(for_worker(estimator), current_client())
    job = Job(method, on_workers, _blank(estimator, method, index))
    if isinstance(model, ShardedModel):
        stack = estimator.model_
        job = replace(job, shards=model.shards, columns=len(stack.schema.used), partial_size=stack.partial_size)
    return over_frame(job, X) if is_frame else over_array(job, X)


def _blank(estimator: Any, method: str, index: pd.Index | None) -> Any:
    """The result for no rows, from which Dask learns its type and shape."""
    columns = None
    if method == "predict_proba":
        columns = label_texts(estimator.classes_)  # Parquet takes only text for names
        values = np.empty((0, len(columns)))
    elif method == "predict" and is_classifier(estimator):
        values = estimator.classes_
    else:
        values = np.empty((0, *getattr(estimator, "target_shape_", ())))

    if index is None:
        return values[:0]
    if values.ndim == 2:
        return pd.DataFrame(values, index, columns)
    name = "prediction" if method == "predict" else "log_density"
    return pd.Series(values, name=name)[:0].set_axis(index)
